import { ask } from "./api.js";
import { showBanners, showFreshness } from "./banners.js";
import { showClasses, showConfusion } from "./classes.js";
import { html, show, showOptions } from "./dom.js";
import { showExplanation } from "./explanation.js";
import { showLearner } from "./learner.js";
import { showModels, showRollout } from "./models.js";
import { showFigures, showThroughput } from "./tiles.js";

const form = document.getElementById("view");
const trial = document.getElementById("try");
const DEFAULTS = { task: "", model: "", sample: "all", window: "5m", find: "", classes: "-mistakes", confusions: "-count" };

// The address holds the filters, so that a reload or a link shows the same.
const address = new URLSearchParams(location.search);
const view = Object.fromEntries(Object.entries(DEFAULTS).map(([name, usual]) => [name, address.get(name) ?? usual]));
for (const name of ["sample", "window", "find"]) {
  form.elements[name].value = view[name];
  view[name] = form.elements[name].value; // a radio group ignores a value that it lacks
}

let state = null;
let failure = null;
let heardAt = performance.now();
let latestRequest = 0;

function change(changes) {
  Object.assign(view, changes);
  const query = new URLSearchParams(Object.entries(view).filter(([name, value]) => value !== DEFAULTS[name]));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  refresh();
}

function showChoices() {
  const { task, model } = form.elements;
  const others = (state.models ?? []).filter((m) => m.role !== "active").map((m) => m.version);
  task.hidden = state.tasks.length < 2;
  showOptions(task, [["", "Main task"], ...state.tasks.slice(1).map((name) => [name, name])], state.task === "main" ? "" : state.task);
  showOptions(model, [["", "Active model"], ...others.map((version) => [version, version])], others.includes(view.model) ? view.model : "");
  const link = document.getElementById("to-desk");
  link.hidden = !state.desk;
  link.search = task.value && new URLSearchParams({ task: task.value });
  show("namespace", state.namespace);
}

const checkFreshness = () => showFreshness(state, failure, (performance.now() - heardAt) / 1000);

async function refresh() {
  const request = ++latestRequest;
  const answer = await ask(`api/state?${new URLSearchParams(view)}`, { seconds: 15 }).catch((error) => error);
  if (request !== latestRequest) return;
  failure = answer instanceof Error ? answer : null;
  if (!failure) {
    [state, heardAt] = [answer, performance.now()];
    showChoices();
    const panels = [showBanners, showThroughput, showFigures, showClasses, showConfusion, showModels, showRollout, showLearner];
    for (const panel of panels) panel(state, view);
  }
  checkFreshness();
}

for (const type of ["input", "change", "compositionend"]) {
  document.addEventListener(type, ({ target, isComposing }) => {
    if (target.form === form && !isComposing && view[target.name] !== target.value) change({ [target.name]: target.value });
  });
}
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", ({ target }) => {
  const { table, order } = target.closest("[data-order]")?.dataset ?? {};
  if (table) change({ [table]: order });
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());

trial.addEventListener("submit", async (event) => {
  event.preventDefault();
  const path = `api/explain?${new URLSearchParams({ task: form.elements.task.value })}`;
  try {
    showExplanation(await ask(path, { body: { text: trial.elements.text.value }, seconds: 120 }));
  } catch (error) {
    show("explanation", html("p", { class: "error" }, error.message));
  }
});

trial.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) trial.requestSubmit();
});

// By the clock, since a frozen monitor neither answers nor refuses.
setInterval(() => document.hidden || checkFreshness(), 250);
for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resume) => setTimeout(resume, 1000));
}
