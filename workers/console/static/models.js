import { count, empty, html, percent, points, show } from "./dom.js";
import { cell, code, note, row, unknown, when } from "./parts.js";

export function showModels({ models }) {
  if (!models) return show("models", unknown());
  if (!models.length) return show("models", empty("No model is published. Run textcls publish MODEL."));
  const kinds = new Set(models.map((model) => (model.multi_label ? "Micro F1" : "Right, of those")));
  const heading = (text, colspan = 1) => html("th", { colspan }, text);
  // Training measures a model with thresholds only as if it never abstained, which is not what runs.
  const trained = ({ training, target }) => (training == null && target ? `aim ${percent(target)}` : percent(training));
  const line = (model) =>
    row(html("th", {}, code(model.version), model.role && html("span", { class: `badge ${model.role}` }, model.role)),
      [count(model.scored), percent(model.training_coverage), percent(model.coverage), trained(model), percent(model.live)].map((text) => cell(text)));
  show("models", html("table", {},
    html("thead", {},
      html("tr", { class: "groups" }, heading("", 2), heading("Answered", 2), heading([...kinds].join(" or "), 2)),
      row(["Model", "Scored", "Training", "Live", "Training", "Live"].map((text) => heading(text)))),
    html("tbody", {}, models.map(line))));
}

function intervalPlot({ low, high, difference, finding }) {
  const reach = Math.min(1, Math.max(0.02, 1.3 * Math.abs(low), 1.3 * Math.abs(high)));
  const place = (value) => `${50 + (50 * value) / reach}%`;
  return html("div", { class: `interval ${finding}`, "--low": place(low), "--high": place(high), "--at": place(difference) },
    html("i"), html("b"), html("span", {}, "worse"), html("span", {}, "equal"), html("span", {}, "better"));
}

const FINDINGS = { worse: "Significantly worse", better: "Significantly better", undecided: "No clear difference yet" };

const STANDINGS = {
  broken: "The candidate looks broken",
  "active drifts": "Past the limit, but the active model drifts",
  overruled: "Past the limit, but paired verdicts overrule it",
};

export const finding = (e) => (e.pairs ? FINDINGS[e.finding] : "Waiting for paired verdicts");
export const lead = (e) => `${points(e.difference)} points (${points(e.low)} to ${points(e.high)}) on ${count(e.pairs)} paired verdicts`;
export const disagreement = (d) => `on ${percent(d.share)} of ${count(d.documents)} documents (limit ${percent(d.limit)})`;

function running({ evidence: e, mode, percent: share }) {
  const d = e.disagreement;
  const measure = e.measure === "F1" ? "Each document's F1" : "Accuracy, with abstentions as wrong";
  return [
    html("p", {}, html("strong", { class: e.finding }, finding(e)), html("span", { class: "note" }, `${mode} on ${share}% of documents`)),
    e.pairs > 0 && intervalPlot(e),
    e.pairs > 0 && note(`${measure}: candidate ${percent(e.candidate_accuracy)}, active ${percent(e.active_accuracy)}; ${lead(e)}.`),
    d?.standing in STANDINGS && html("p", {}, html("strong", { class: d.standing === "broken" ? "worse" : "" }, STANDINGS[d.standing])),
    d && note(`In the last ${d.window}, the models disagree ${disagreement(d)}.`),
  ];
}

export function showRollout({ models, rollout, decisions }) {
  if (!models?.length) return show("rollout");
  const past = ({ candidate, action, time, evidence: e }) =>
    html("li", {}, code(candidate), ` ${action}, ${when(time)}`, e.pairs > 0 && `: ${lead(e)}`, e.disagreement && `; disagreed ${disagreement(e.disagreement)}`);
  show("rollout",
    rollout ? running(rollout) : note("No rollout is running. Start one with ", code("textcls publish MODEL --canary 10"), "."),
    decisions.length > 0 && html("ul", { class: "note" }, decisions.map(past)));
}
