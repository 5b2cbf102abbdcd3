import { NO_DATA, count, empty, html, meter, percent, points, show, svg } from "./dom.js";

const CHART_SECONDS = 120;
const NO_VERDICTS = "No verdicts in this window. They come from feedback, and from documents that carry their true label.";

const row = (...cells) => html("tr", {}, cells.flat());
const head = (...names) => html("thead", {}, row(names.map((name) => html("th", {}, name))));
const cell = (...children) => html("td", {}, ...children);
const name = (text, attributes = {}) => html("th", { title: text, ...attributes }, text);
const figure = (value, unit) => html("p", { class: "figure" }, html("b", {}, value), ` ${unit}`);
const facts = (...pairs) =>
  html("dl", {}, pairs.flatMap(([term, value]) => [html("dt", {}, term), html("dd", {}, value)]));

export function showServers(servers) {
  const item = ([server, up]) => html("li", { class: up ? "up" : "down" }, up ? server : `${server} is unreachable`);
  show("servers", Object.entries(servers).map(item));
}

export function showThroughput({ throughput: history, lag }) {
  const time = history.at(-1)?.[0];
  const throughput = history.filter(([at]) => time - at <= CHART_SECONDS);
  show("rate", count(throughput.at(-1)?.[1]));
  show("lag", `${count(lag)} waiting for a worker`);
  if (throughput.length < 2) return show("chart");
  const peak = Math.max(1, ...throughput.map(([, rate]) => rate));
  const span = time - throughput[0][0];
  const x = (at) => (100 - (100 * (time - at)) / span).toFixed(2);
  const line = throughput.map(([at, rate]) => `${x(at)},${(100 - (92 * rate) / peak).toFixed(2)}`).join(" ");
  show(
    "chart",
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": "Recent throughput" },
      svg("polygon", { points: `0,100 ${line} 100,100` }),
      svg("polyline", { points: line })),
    html("p", {}, html("span", {}, `${count(span)} s ago`), html("span", {}, `peak ${count(peak)}`), html("span", {}, "now")),
  );
}

export function showFigures({ quality, traffic, unmatched }) {
  show(
    "accuracy",
    figure(percent(quality?.accuracy), quality ? `of ${count(quality.verdicts)} verdicts` : "no verdicts yet"),
    facts(
      ["Macro F1", percent(quality?.macro.f1)],
      ["Abstained", percent(traffic?.abstention)],
      ["Unmatched feedback", count(unmatched)],
    ),
  );
  show(
    "warnings",
    figure(percent(traffic?.estimated_accuracy), "estimated accuracy"),
    facts(
      ["Unknown words", percent(traffic?.unknown_share)],
      ["Unknown in training", percent(traffic?.training_unknown_share)],
      ["Drift in the mix of labels", percent(traffic?.label_drift)],
    ),
  );
}

export function showClasses({ quality }) {
  if (!quality) return show("classes", empty(NO_VERDICTS));
  const line = (label, scores, verdicts) =>
    row(name(label), cell(meter(scores.precision, "precision")), cell(meter(scores.recall, "recall")),
      cell(percent(scores.f1)), cell(count(verdicts)));
  show("classes", html("table", {},
    head("Class", "Precision", "Recall", "F1", "Verdicts"),
    html("tbody", {}, quality.classes.map((each) => line(each.label, each, each.verdicts))),
    html("tfoot", {}, line("Micro", quality.micro, quality.verdicts), line("Macro", quality.macro, quality.verdicts))));
}

export function showConfusion({ quality }) {
  show("confusion-note", quality?.confusion.partial ? "the most confused classes; truth down, label across" : "truth down, label across");
  if (!quality) return show("confusion", empty(NO_VERDICTS));
  const { truths, given, counts, totals } = quality.confusion;
  const dense = given.length * Math.max(5, ...truths.map((label) => label.length)) > 50;
  const written = (n) => (n < (dense ? 1e3 : 1e5) ? count(n) : n.toLocaleString("en", { notation: "compact" }));
  const title = (label) => label ?? "abstained";
  const square = (n, r, c) => {
    const right = truths[r] === given[c];
    const share = n / (totals[r] || 1);
    // Errors are small shares, so they are shaded on a steeper scale.
    const shade = right ? share : Math.min(1, Math.sqrt(2 * share));
    const kind = `${right ? "right" : "wrong"} ${right && shade > 0.6 ? "deep" : ""}`;
    const hint = `${truths[r]} → ${title(given[c])}: ${count(n)}, or ${percent(share)}`;
    return html("td", { class: n ? kind : "none", "--shade": shade.toFixed(2), title: hint }, n ? written(n) : "·");
  };
  const column = (label) => html("th", { title: title(label) }, html("span", {}, title(label)));
  show("confusion", html("table", { class: dense ? "dense" : "" },
    html("thead", {}, row(cell(), given.map(column))),
    html("tbody", {}, counts.map((line, r) => row(name(truths[r]), line.map((n, c) => square(n, r, c)))))));
}

export function showModels({ models }) {
  if (!models.length) return show("models", empty("No model is published. Run textcls publish MODEL."));
  const line = (model) =>
    row(html("th", {}, html("code", {}, model.version), model.role && html("span", { class: `badge ${model.role}` }, model.role)),
      cell(count(model.documents)), cell(percent(model.training_accuracy)), cell(percent(model.accuracy)));
  show("models", html("table", {}, head("Model", "Documents", "In training", "Live"), html("tbody", {}, models.map(line))));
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

export function showRollout({ rollout, decisions }) {
  const evidence = (e) => `${points(e.difference)} points (${points(e.low)} to ${points(e.high)}) on ${count(e.pairs)} paired verdicts`;
  const differing = (d) => `on ${percent(d.share)} of ${count(d.documents)} documents (limit ${percent(d.limit)})`;
  const past = (d) => html("li", {},
    html("code", {}, d.candidate), ` ${d.action}, ${new Date(1000 * d.time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" })}`,
    d.evidence.pairs ? `: ${evidence(d.evidence)}` : "",
    d.evidence.disagreement ? `; disagreed ${differing(d.evidence.disagreement)}` : "");
  const parts = [];
  if (!rollout) parts.push(html("p", { class: "note" }, "No rollout is running. Start one with ", html("code", {}, "textcls publish MODEL --canary 10"), "."));
  else {
    const e = rollout.evidence;
    parts.push(html("p", {},
      html("strong", { class: e.finding }, e.pairs ? FINDINGS[e.finding] : "Waiting for paired verdicts"),
      html("span", { class: "note" }, `${rollout.mode} on ${rollout.percent}% of documents`)));
    if (e.pairs) parts.push(intervalPlot(e), html("p", { class: "note" }, `Candidate ${percent(e.candidate_accuracy)}, active ${percent(e.active_accuracy)}: ${evidence(e)}.`));
    const d = e.disagreement;
    if (d?.standing in STANDINGS) parts.push(html("p", {}, html("strong", { class: d.standing === "broken" ? "worse" : "" }, STANDINGS[d.standing])));
    if (d) parts.push(html("p", { class: "note" }, `In the last ${d.window}, the models disagree ${differing(d)}.`));
  }
  show("rollout", parts, decisions.length > 0 && html("ul", { class: "note" }, decisions.map(past)));
}

export function showExplanation(result) {
  if (result.error) return show("explanation", html("p", { class: "error" }, result.error));
  const strongest = Math.max(...[...result.supporting, ...result.opposing].map(([, weight]) => Math.abs(weight)));
  const terms = (title, list, kind) => list.length > 0 && html("div", { class: `terms ${kind}` },
    html("h3", {}, title),
    list.map(([term, weight]) => html("span", { "--shade": Math.abs(weight) / strongest || 0, title: weight.toFixed(3) }, term)));
  show(
    "explanation",
    html("div", {},
      result.reason
        ? html("p", { class: "figure" }, html("b", {}, NO_DATA), ` abstains: ${result.reason.replaceAll("_", " ")}`)
        : figure(result.label, `${percent(result.confidence)} confident`),
      html("table", {}, result.top_labels.slice(0, 3).map(([label, share]) => row(name(label), cell(meter(share, "precision")))))),
    html("div", {}, terms("For", result.supporting, "right"), terms("Against", result.opposing, "wrong")),
  );
}
