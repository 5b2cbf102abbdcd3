import { count, html, percent, plural, show, svg } from "./dom.js";
import { facts, figure, note } from "./parts.js";

const CHART_SECONDS = 120;

export function showThroughput({ throughput: history, lag, kafka_up: readable }) {
  const time = history.at(-1)?.[0];
  const throughput = history.filter(([at]) => time - at <= CHART_SECONDS);
  // Without Kafka the monitor counts no labels, whatever the workers do.
  show("rate", count(readable ? throughput.at(-1)?.[1] : null));
  show("lag", lag != null && `${count(lag)} waiting for a worker`);
  if (throughput.length < 2) return show("chart");
  const peak = Math.max(...throughput.map(([, rate]) => rate));
  const span = time - throughput[0][0];
  if (!peak) return show("chart", note(`No label was read in the last ${count(span)} s.`));
  const x = (at) => (100 - (100 * (time - at)) / span).toFixed(2);
  const line = throughput.map(([at, rate]) => `${x(at)},${(100 - (92 * rate) / peak).toFixed(2)}`).join(" ");
  show(
    "chart",
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": "Recent throughput" },
      svg("polygon", { points: `0,100 ${line} 100,100` }),
      svg("polyline", { points: line })),
    html("p", { class: "axis" }, [`${count(span)} s earlier`, `peak ${peak < 10 ? peak.toFixed(1) : count(peak)}`, "latest"].map((text) => html("span", {}, text))),
  );
}

// The estimate covers only the labels given, so the figure beside it does too.
export function showFigures({ quality, traffic, unmatched, models, multi_label: tags }) {
  const abstains = quality?.coverage < 1;
  const verdicts = quality && plural(quality.verdicts, "verdict");
  show("measure", tags ? "Micro F1" : "Accuracy");
  show(
    "accuracy",
    quality
      ? figure(percent(tags ? quality.micro.f1 : quality.right_of_labelled), abstains && !tags ? `of the labels given, on ${verdicts}` : `${tags ? "on" : "of"} ${verdicts}`)
      : figure(percent(null), models ? "no verdicts yet" : "not known"),
    facts(
      (tags || abstains) && [tags ? "Every tag right" : "With abstentions as wrong", percent(quality?.accuracy)],
      ["Macro F1", percent(quality?.macro.f1)],
      ["Abstained", percent(traffic?.abstention)],
      ["Unmatched feedback", count(unmatched)],
    ),
  );
  const scope = tags ? " of the likeliest tag" : abstains || traffic?.abstention > 0 ? " of the labels given" : "";
  show(
    "warnings",
    figure(percent(traffic?.estimated_accuracy), `estimated accuracy${scope}`),
    facts(
      tags && ["Given no tag", percent(traffic?.untagged)],
      ["Unknown words", percent(traffic?.unknown_share)],
      ["Unknown in training", percent(traffic?.training_unknown_share)],
      ["Drift in the mix of labels", percent(traffic?.label_drift)],
    ),
  );
}
