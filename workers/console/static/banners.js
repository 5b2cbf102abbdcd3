// The top of the page: whether the figures are live, what is wrong, and what a reader must not miss.

import { alertLine, count, html, plural, show } from "./dom.js";
import { trialProgress } from "./learner.js";
import { disagreement, finding, lead } from "./models.js";
import { code, sentence, when } from "./parts.js";
import { lasting } from "./storage.js";

const STALE_SECONDS = 4;
const WINDOWS = { "5m": "5 minutes", "1h": "hour", "24h": "24 hours" };
const duration = (seconds) => (seconds < 120 ? `${count(seconds)} s` : `${count(seconds / 60)} min`);

// `silence` is the seconds since the monitor gave `state`.
export function showFreshness(state, failure, silence) {
  const cutOff = failure?.message ?? (silence > STALE_SECONDS ? `The monitor has not answered for ${duration(silence)}.` : null);
  const age = state?.age == null ? null : state.age + silence;
  const late = state?.age > STALE_SECONDS ? `Redis has given no figures for ${duration(age)}.` : null;
  const down = state?.stale_because?.startsWith("can't use Redis") ? "Redis is down: " : "";
  const cause = cutOff ?? (state?.stale_because ? down + state.stale_because : late);
  document.body.classList.toggle("stale", Boolean(cause));
  show("stale", cause && alertLine("problem",
    html("strong", {}, age == null ? "No figures. " : `Stale: these figures are ${duration(age)} old. `), sentence(cause)));

  const light = (text, kind) => html("li", { class: kind }, text);
  const server = (name, up, doubted) =>
    doubted ? light(`${name} unknown`, "undecided") : light(up ? name : `${name} is unreachable`, up ? "up" : "down");
  show("servers", (state || cutOff) && [server("Kafka", state?.kafka_up, cutOff), server("Redis", state?.redis_up, cutOff || (late && state.redis_up))]);
}

const dismissal = (rollout) => `textcls dismissed ${rollout}`;

document.getElementById("news").addEventListener("click", ({ target }) => {
  if (!target.dataset.rollout) return;
  lasting.set(dismissal(target.dataset.rollout), true);
  target.parentElement.remove();
});

function rollback({ task, decision: d }) {
  const { evidence } = d;
  return !lasting.get(dismissal(d.rollout)) && alertLine("notice rollback",
    html("button", { class: "plain", "data-rollout": d.rollout }, "Dismiss"),
    html("strong", {}, "Canary ", code(d.candidate), `${task === "main" ? "" : ` of task ${task}`} was rolled back`),
    ` on ${when(d.time)}. `,
    evidence.pairs > 0 && `Against the active model: ${lead(evidence)}. `,
    evidence.disagreement && `The two disagreed ${disagreement(evidence.disagreement)}.`);
}

function running({ rollout, learner }, view) {
  const { candidate, evidence, mode } = rollout;
  const trial = learner?.trial?.candidate === candidate && learner.trial;
  return alertLine("running",
    html("strong", {}, mode === "shadow" ? "Shadow " : "Canary ", code(candidate), " is running"),
    ` on ${rollout.percent}% of documents${rollout.started_at ? `, since ${when(rollout.started_at)}` : ""}. `,
    `It scored ${count(rollout.scored)} in the last ${WINDOWS[view.window]}. `,
    trial ? `The learner has ${trialProgress(trial)}.` : `${finding(evidence)}${evidence.pairs ? `: ${lead(evidence)}` : ""}.`);
}

export function showBanners(state, view) {
  const lines = (kind, clauses) => clauses.map((clause) => alertLine(kind, sentence(clause)));
  const held = state.learner?.held.length;
  show("problems", lines("problem", state.problems));
  show("news",
    state.rollbacks.map(rollback),
    lines("notice", state.warnings),
    held > 0 && alertLine("notice", `The learner holds ${plural(held, "label")} that no model knows. `, html("a", { href: "#learner" }, "Accept or map")),
    state.rollout && running(state, view));
}
