// A request fails with its cause in words, and with the monitor's own status if it was the one to refuse.

export class Failure extends Error {
  constructor(message, status = null) {
    super(message);
    this.status = status;
  }
}

export async function ask(path, { body, token, seconds = 30 } = {}) {
  const headers = { ...(body && { "Content-Type": "application/json" }), ...(token && { "X-Textcls-Token": token }) };
  const request = body ? { method: "POST", body: JSON.stringify(body, wellFormed) } : {};
  let response, text;
  try {
    response = await fetch(path, { ...request, headers, redirect: "manual", signal: AbortSignal.timeout(1000 * seconds) });
    text = await response.text();
  } catch (error) {
    throw new Failure(error.name === "TypeError" ? "The monitor is unreachable." : `The monitor has not answered for ${seconds} s.`);
  }
  if (response.type === "opaqueredirect") throw new Failure("A proxy redirects the page's requests. Reload to log in again.");
  const answer = response.headers.has("X-Textcls") ? parsed(text) : null;
  if (answer && response.ok) return answer;
  if (answer?.error) throw new Failure(answer.error, response.status);
  if (response.ok) throw new Failure("The answer is not the monitor's JSON. If a proxy wants a login, reload.");
  const advice = [401, 403].includes(response.status) ? " Reload to log in again." : "";
  throw new Failure(`The server answers with status ${response.status}.${advice}`);
}

const wellFormed = (_, value) => (typeof value === "string" ? (value.toWellFormed?.() ?? value) : value);

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
