import { ask } from "./api.js";
import { lasting } from "./storage.js";

const KEY = "textcls token";

export const logIn = (token) => lasting.set(KEY, token.trim());
export const logOut = () => lasting.delete(KEY);
export const hasToken = () => lasting.get(KEY) !== null;

// A header takes only ASCII, and so does a token: anything else is sent as a wrong one.
export const askAsEditor = (path, body = {}, seconds = 20) =>
  ask(path, { body, seconds, token: lasting.get(KEY)?.replace(/[^!-~]/g, "?") });

// The printed link carries the token, which must not stay in the address bar.
export function takeTokenFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  logIn(token);
  history.replaceState(null, "", location.pathname + location.search);
}
