import { html, show } from "./dom.js";
import * as panels from "./panels.js";

const view = document.getElementById("view");
const trial = document.getElementById("try");
let latestRequest = 0;

async function ask(path, options) {
  const response = await fetch(path, { signal: AbortSignal.timeout(30_000), ...options });
  return response.json();
}

function showChoices(select, first, others) {
  const values = ["", ...others];
  if (String(values) === String([...select.options].map((option) => option.value))) return;
  const chosen = select.value;
  select.replaceChildren(...values.map((value) => html("option", { value }, value || first)));
  select.value = values.includes(chosen) ? chosen : "";
}

async function refresh() {
  const request = ++latestRequest;
  const state = await ask(`api/state?${new URLSearchParams(new FormData(view))}`).catch(() => null);
  if (request !== latestRequest) return;
  document.body.classList.toggle("stale", !state);
  if (!state) return panels.showServers({ "The monitor": false });
  show("namespace", `namespace ${state.namespace}`);
  document.getElementById("to-desk").hidden = !state.desk;
  const { task, model } = view.elements;
  task.hidden = state.tasks.length < 2;
  showChoices(task, "Main task", state.tasks.slice(1));
  showChoices(model, "Active model", state.models.filter((m) => m.role !== "active").map((m) => m.version));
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
  const path = `api/explain?${new URLSearchParams({ task: view.elements.task.value })}`;
  panels.showExplanation(await ask(path, request).catch(() => ({ error: "The monitor did not answer." })));
});

trial.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) trial.requestSubmit();
});

for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resume) => setTimeout(resume, 1000));
}
