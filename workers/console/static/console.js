import { html, show } from "./dom.js";
import * as panels from "./panels.js";

const view = document.getElementById("view");
const trial = document.getElementById("try");
let latestRequest = 0;

async function ask(path, options) {
  const response = await fetch(path, { signal: AbortSignal.timeout(30_000), ...options });
  return response.json();
}

function showChoices(models) {
  const select = view.elements.model;
  const versions = ["", ...models.filter((m) => m.role !== "active").map((m) => m.version)];
  if (String(versions) === String([...select.options].map((option) => option.value))) return;
  const chosen = select.value;
  select.replaceChildren(...versions.map((value) => html("option", { value }, value || "Active model")));
  select.value = versions.includes(chosen) ? chosen : "";
}

async function refresh() {
  const request = ++latestRequest;
  const state = await ask(`api/state?${new URLSearchParams(new FormData(view))}`).catch(() => null);
  if (request !== latestRequest) return;
  document.body.classList.toggle("stale", !state);
  if (!state) return panels.showServers({ "The monitor": false });
  show("namespace", `namespace ${state.namespace}`);
  showChoices(state.models);
  panels.showServers({ Kafka: state.kafka_up, Redis: state.redis_up });
  panels.showThroughput(state);
  panels.showFigures(state);
  panels.showClasses(state);
  panels.showConfusion(state);
  panels.showModels(state);
  panels.showRollout(state);
}

view.addEventListener("change", refresh);

trial.addEventListener("submit", async (event) => {
  event.preventDefault();
  const body = JSON.stringify({ text: trial.elements.text.value });
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body };
  panels.showExplanation(await ask("api/explain", request).catch(() => ({ error: "The monitor did not answer." })));
});

trial.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) trial.requestSubmit();
});

for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resume) => setTimeout(resume, 1000));
}
