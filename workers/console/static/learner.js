import { alertLine, count, empty, html, meter, percent, plural, points, show } from "./dom.js";
import { askAsEditor } from "./login.js";
import { code, note, sentence, when } from "./parts.js";

const dialog = document.getElementById("mapping");
const UNUSED = { held: "held", searching: "waiting for their text", gone: "whose text is gone", unusable: "unusable" };
let latest = null;

export const trialProgress = (trial) => `${percent(trial.evidence.progress)} of the evidence that promotion needs`;

function evidenceText(e) {
  return [
    e.verdicts > 0 && `On ${plural(e.verdicts, "audit verdict")}: candidate ${percent(e.candidate_accuracy)}, active ${percent(e.active_accuracy)}; better on ${count(e.wins)}, worse on ${count(e.losses)}.`,
    e.discounted > 0 && `${plural(e.discounted, "verdict")} left out, which hardly ever confirm the active model.`,
    e.held_out_lead != null && `On ${plural(e.held_out, "held-out row")} of the first file: ${points(e.held_out_lead)} points.`,
  ].filter(Boolean).join(" ");
}

function trialView(trial) {
  return html("div", { class: "trial" },
    html("p", {}, html("strong", {}, "On trial: "), code(trial.candidate), `, trained on ${plural(trial.rows, "row")}, since ${when(trial.started_at)}`),
    meter(trial.evidence.progress, "better"),
    note(`It has ${trialProgress(trial)}. ${evidenceText(trial.evidence)}`));
}

function heldLabel({ label, verdicts, closest }, desk) {
  const button = (text, action, target = "") => html("button", { "data-label": label, "data-action": action, "data-target": target }, text);
  return html("li", {},
    html("span", {}, html("b", {}, label), html("small", {}, ` ${plural(verdicts, "verdict")}`)),
    desk && html("span", { class: "rulings" },
      closest && button(`Map to ${closest}`, "map", closest), button("Map to…", "map"), button("Accept as a class", "accept"), button("Ignore", "ignore")));
}

const decision = (d) =>
  html("li", {},
    html("p", {}, html("span", { class: `badge ${d.action}` }, d.action), code(d.candidate), html("small", {}, when(d.time))),
    d.reason && html("p", {}, sentence(d.reason)), note(evidenceText(d.evidence)));

export function showLearner(state) {
  const { learner, desk } = (latest = state);
  document.getElementById("learner").hidden = document.getElementById("learner-past").hidden = !learner;
  if (!learner) return;
  const { examples, held } = learner;
  const unused = Object.entries(UNUSED).filter(([kind]) => examples[kind]).map(([kind, text]) => `${count(examples[kind])} ${text}`);
  show("examples", [plural(examples.usable, "example"), ...unused, `${count(learner.unlabelled)} unlabelled`].join(" · "));
  show("learning",
    !learner.running && alertLine("notice", `No learner is running. This is its report of ${when(learner.updated_at)}.`),
    learner.problem && alertLine("problem", sentence(learner.problem)),
    html("p", {}, sentence(learner.activity)),
    learner.trial && trialView(learner.trial),
    learner.new_classes.map((each) => html("p", { class: "new-class" },
      html("b", {}, each.label), ` is accepted, with ${plural(each.verdicts, "verdict")}, and not served yet: ${each.reason}.`)));
  show("held", held.length > 0 && [
    html("h3", {}, "Labels that no model knows"),
    html("ul", {}, held.map((each) => heldLabel(each, desk))),
    !desk && note("Accept or map them with ", code("textcls learning"), "."),
  ]);
  show("decisions", learner.decisions.length ? html("ul", {}, learner.decisions.map(decision)) : empty("None yet."));
}

async function rule(ruling) {
  const { label, action, target } = ruling;
  try {
    await askAsEditor("api/learner/rule", ruling);
    show("ruled", note(`“${label}” ${{ accept: "is a class now", map: `counts as “${target}” now`, ignore: "is ignored now" }[action]}.`));
  } catch (error) {
    show("ruled", error.status === 401
      ? alertLine("notice", "This needs a login. ", html("a", { href: "desk" }, "Log in at the review desk"), ", and come back.")
      : alertLine("problem", error.message));
  }
}

document.getElementById("held").addEventListener("click", ({ target: { dataset } }) => {
  if (!dataset.action) return;
  const ruling = { task: latest.task, ...dataset };
  if (ruling.action !== "map" || ruling.target) return rule(ruling);
  const form = dialog.querySelector("form");
  form.reset();
  show("mapped", `Count “${ruling.label}” as`);
  show("targets", latest.learner.classes.map((value) => html("option", { value })));
  form.onsubmit = ({ submitter }) => void (submitter.value && rule({ ...ruling, target: form.elements.target.value }));
  dialog.showModal();
});
