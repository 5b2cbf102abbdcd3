import { count, empty, html, meter, percent, show } from "./dom.js";
import { cell, name, row, sortedTable, unknown } from "./parts.js";

const NO_VERDICTS = "No verdicts in this window. They come from feedback, and from documents that carry their true label.";
const phone = matchMedia("(max-width: 560px)");

const named = (key, title) => ({ key, title, show: (each) => name(each[key]) });
const counted = (key, title) => ({ key, title, first: "-", show: (each) => cell(count(each[key])) });
const metered = (key, title, kind = key) => ({ key, title, show: (each) => cell(meter(each[key], kind)) });
const given = (label) => label ?? "(abstained)";

function nothing({ quality, models }, view) {
  if (!quality) return models ? empty(NO_VERDICTS) : unknown();
  return quality.classes.length ? null : empty(`No class with “${view.find}” in its name has a verdict.`);
}

const withMistakes = (each) => ({ ...each, mistakes: each.missed + each.wrongly_given });

export function showClasses(state, view) {
  const { quality } = state;
  const columns = [
    named("label", "Class"), metered("precision", "Precision"), metered("recall", "Recall"),
    { key: "f1", title: "F1", show: (each) => cell(percent(each.f1)) }, counted("mistakes", "Mistakes"), counted("verdicts", "Verdicts"),
  ];
  const average = (label, scores) => ({ ...scores, label, verdicts: quality.verdicts });
  show("classes", nothing(state, view) ??
    sortedTable("classes", view.classes, columns, quality.classes.map(withMistakes), average("Micro", quality.micro), average("Macro", quality.macro)));
}

function matrix({ truths, given: labels, counts }) {
  const written = (n) => (n < 1e5 ? count(n) : n.toLocaleString("en", { notation: "compact" }));
  const square = (n, r, c) => {
    const right = truths[r] === labels[c];
    const share = n / (counts[r].reduce((sum, each) => sum + each) || 1);
    // Errors are small shares, so they are shaded on a steeper scale.
    const shade = right ? share : Math.min(1, Math.sqrt(2 * share));
    const kind = `${right ? "right" : "wrong"} ${right && shade > 0.6 ? "deep" : ""}`;
    const hint = `${truths[r]} → ${given(labels[c])}: ${count(n)}, or ${percent(share)}`;
    return html("td", { class: n ? kind : "none", "--shade": shade.toFixed(2), title: hint }, n ? written(n) : "·");
  };
  return html("table", { class: "matrix" },
    html("thead", {}, row(cell(), labels.map((label) => name(label ?? "none")))),
    html("tbody", {}, counts.map((line, r) => row(name(truths[r]), line.map((n, c) => square(n, r, c))))));
}

function confusion({ quality, multi_label: tags }, view) {
  if (tags) {
    const columns = [named("label", "Tag"), counted("missed", "Missed"), counted("wrongly_given", "Wrongly given"), counted("count", "Both")];
    const rows = quality.classes.map((each) => ({ ...each, count: withMistakes(each).mistakes })).filter((each) => each.count);
    return ["each tag's mistakes", rows.length ? sortedTable("confusions", view.confusions, columns, rows) : empty("No mistakes.")];
  }
  // A matrix has room only for short names.
  if (quality.matrix?.truths.every((label) => label.length <= 9) && !phone.matches) return ["truth down, label across", matrix(quality.matrix)];
  const columns = [named("truth", "True class"), named("given", "Taken for"), counted("count", "Times"), { ...metered("share", "Of the class", "wrong"), first: "-" }];
  const rows = quality.confusions.map((each) => ({ ...each, given: given(each.given) }));
  return ["the commonest pairs", rows.length ? sortedTable("confusions", view.confusions, columns, rows) : empty("No mistakes.")];
}

export function showConfusion(state, view) {
  const absent = nothing(state, view);
  const [caption, content] = absent ? ["", absent] : confusion(state, view);
  show("confusion-note", caption);
  show("confusion", content);
}
