import { NO_DATA, alertLine, count, html, meter, percent, show } from "./dom.js";
import { cell, figure, name, row } from "./parts.js";

function answer({ reason, labels, label, rule, confidence }) {
  if (reason) return figure(NO_DATA, `abstains: ${reason.replaceAll("_", " ")}`);
  if (labels) return figure(labels.join(", ") || "No tag", rule ? `with the rule for “${rule}”` : "");
  return figure(label, rule ? `by the rule for “${rule}”` : `${percent(confidence)} confident`);
}

export function showExplanation(result) {
  const strongest = Math.max(...[...result.supporting, ...result.opposing].map(([, weight]) => Math.abs(weight)));
  const terms = (title, list, kind) => list.length > 0 && html("div", { class: `terms ${kind}` },
    html("h3", {}, `${title} ${result.explained}`),
    list.map(([term, weight]) => html("span", { "--shade": Math.abs(weight) / strongest || 0, title: weight.toFixed(3) }, term)));
  const likeliest = result.top_labels.slice(0, Math.max(3, (result.labels?.length ?? 0) + 1));
  show(
    "explanation",
    result.cut_at && alertLine("notice", `The text is too long: only its first ${count(result.cut_at)} characters were read, as a worker would.`),
    html("div", {}, answer(result), html("table", {}, likeliest.map(([label, share]) => row(name(label), cell(meter(share, "precision")))))),
    html("div", {}, terms("For", result.supporting, "right"), terms("Against", result.opposing, "wrong")),
  );
}
