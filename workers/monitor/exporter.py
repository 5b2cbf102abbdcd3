"""The monitor's Prometheus metrics.

Gauges come from Redis and Kafka, so every monitor gives the same: take `max` across monitors.
Counters of messages are each monitor's own: `sum` them. A figure without data has no series.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import Metric
from prometheus_client.registry import Collector

from textcls.documents import lineage
from textcls.evaluation.metrics import Scores
from workers.messages.tasks import task_field
from workers.monitor.catalog import Baseline
from workers.monitor.drift import label_drift
from workers.monitor.intake import Intake
from workers.monitor.lag import LagWatcher
from workers.monitor.observer import Snapshot
from workers.monitor.quality import UNKNOWN, Quality
from workers.monitor.task import MonitorTask
from workers.monitor.traffic import Traffic
from workers.store.tasks import PerTask

HELP = {
    "precision": "Share of the documents given a class that are of it.",
    "recall": "Share of a class's documents that were given it. An abstention is a miss.",
    "f1": "Harmonic mean of a class's precision and recall.",
    "verdicts": "Verdicts behind a class's recall.",
    "overall_precision": "Micro or macro average of precision.",
    "overall_recall": "Micro or macro average of recall. With one label, micro recall is accuracy.",
    "overall_f1": "Micro or macro average of F1.",
    "overall_accuracy": "Share of the documents with a verdict that got just their true labels.",
    "overall_verdicts": "Verdicts behind a model's averages.",
    "overall_abstention_ratio": "Share of the documents with a verdict that it abstained on.",
    "unmatched_feedback": "Feedback whose label has not been seen.",
    "window_documents": "Documents that a model labelled or abstained on.",
    "window_opinions": "Documents that a model scored while the other model of a rollout served.",
    "abstention_ratio": "Share of the documents that a model scored and abstained on.",
    "untagged_ratio": "Share of them to which a multi-label model said that no label applies.",
    "window_ruled": "Documents whose answer a rule decided.",
    "estimated_accuracy": "Mean confidence of the likeliest label, where no rule decided.",
    "unknown_terms_ratio": "Mean share of a document's words that the model doesn't know.",
    "label_ratio": "A class's share of the labels given.",
    "label_drift": "Share of labels that would have to change to give the mix in training.",
    "training_accuracy": "A model's out-of-fold accuracy in training.",
    "training_f1": "A multi-label model's out-of-fold micro F1 in training.",
    "training_abstention_ratio": "Share of unseen training text that a model abstained on.",
    "training_unknown_terms_ratio": "Share of unknown words in unseen training text.",
    "deployed_model_info": "1 for the active, the candidate and the previous model.",
    "deployed_idf_epoch": "The IDF epoch that the active model should serve.",
    "idf_epochs_total": "IDF epochs that were published or refused, by all monitors.",
    "rollout_traffic_ratio": "Share of documents that the candidate scores.",
    "rollout_pairs": "Paired verdicts in the running rollout.",
    "rollout_accuracy": "Each model's accuracy on those, or its mean F1 with sets or paths.",
    "rollout_difference": "The candidate's accuracy less the active model's, and its bounds.",
    "rollout_disagreement_ratio": "How often the two models give different classes, and the limit.",
    "rollout_decision_timestamp_seconds": "When a rollout last ended in this way.",
    "join_entries": "Ids that the feedback join holds.",
    "join_sample_ratio": "Share of ids that the join keeps: under 1 past its size limit.",
    "consumer_lag": "Records that a group has not committed.",
    "consumer_offset_total": "A group's committed offset.",
    "offsets_lost_total": "Records deleted unread, by retention or with their topic.",
    "monitor_labels_total": "Label messages that this monitor consumed.",
    "feedback_total": "Feedback messages that this monitor consumed, by what became of them.",
    "kafka_up": "1 if Kafka answers.",
    "redis_up": "1 if Redis answers.",
}

_Point = tuple[str, dict[str, str], float | None]


@dataclass(eq=False)
class Exporter(Collector):
    intake: Intake
    lag: LagWatcher
    tasks: PerTask[MonitorTask]
    most_classes: int

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {}
        for name, labels, value in self._points():
            if value is None or math.isnan(value):
                continue
            if name not in families:
                kind = "counter" if name.endswith("_total") else "gauge"
                families[name] = Metric(f"textcls_{name}".removesuffix("_total"), HELP[name], kind)
            families[name].add_sample(f"textcls_{name}", labels, value)
        yield from families.values()

    def _points(self) -> Iterator[_Point]:
        yield "kafka_up", {}, self.lag.problem is None
        yield "redis_up", {}, self.tasks.main.observer.snapshot is not None
        for outcome, count in self.intake.labels.items():
            yield "monitor_labels_total", {"outcome": outcome}, count
        for group, count in self.lag.lost.items():
            yield "offsets_lost_total", {"group": group}, count
        for group, lags in self.lag.lags.items():
            for (topic, partition), lag in lags.items():
                place = {"group": group, "topic": topic, "partition": str(partition)}
                yield "consumer_lag", place, lag.waiting
                yield "consumer_offset_total", place, lag.committed or 0
        for task, state in self.tasks.current.items():
            for outcome, count in state.feedback.items():
                yield "feedback_total", {"outcome": outcome} | task_field(task), count
            if snapshot := state.observer.snapshot:
                for name, labels, value in snapshot_points(snapshot, self.most_classes):
                    yield name, labels | task_field(task), value


def snapshot_points(snapshot: Snapshot, most_classes: int) -> Iterator[_Point]:
    yield from _windows(snapshot, _exported_classes(snapshot, most_classes))
    yield from _models(snapshot)
    yield from _rollout(snapshot)
    for pool, shelf in snapshot.pools.items():
        yield "join_entries", {"pool": pool}, shelf.size
        yield "join_sample_ratio", {"pool": pool}, 0.5**shelf.level


def _exported_classes(snapshot: Snapshot, most: int) -> set[str]:
    """Return the deployed models' commonest classes in training, which are the same at each scrape.

    A class that a reload dropped leaves no series behind, not even the old model's.
    """
    deployment = snapshot.deployment
    versions = filter(None, (deployment.active, deployment.candidate)) if deployment else ()
    baselines = [snapshot.baselines[version] for version in versions]
    mixes: list[Mapping[str, float]] = [_node_shares(each) for each in baselines if each]
    if not (baselines and all(baselines)):
        # Without a model's file, its classes are those that have been seen.
        day = snapshot.windows["24h"]
        seen = [t.labels for t in day.traffic.values()] + [q.verdicts for q in day.quality.values()]
        mixes.append(sum(seen, Counter[str]()))
    ranked = (sorted((-share, label) for label, share in mix.items()) for mix in mixes)
    return {UNKNOWN} | {label for mix in ranked for _, label in mix[:most]}


def _node_shares(baseline: Baseline) -> Mapping[str, float]:
    """A hierarchy's parent ranks above its children."""
    shares: defaultdict[str, float] = defaultdict(float)
    for label, share in baseline.label_shares.items():
        for node in lineage(label, baseline.classes.separator):
            shares[node] += share
    return shares


def _windows(snapshot: Snapshot, classes: Collection[str]) -> Iterator[_Point]:
    for window, view in snapshot.windows.items():
        yield "unmatched_feedback", {"window": window}, view.unmatched
        for (model, sample), quality in view.quality.items():
            labels = {"model": model, "window": window, "sample": sample}
            yield from _quality(quality, labels, classes)
        for model, traffic in view.traffic.items():
            labels = {"model": model, "window": window}
            yield from _traffic(traffic, labels, classes)
            if baseline := snapshot.baselines[model]:
                yield "label_drift", labels, label_drift(traffic, baseline)
                if baseline.classes.multi_label:
                    yield "untagged_ratio", labels, traffic.untagged / traffic.scored


def _quality(
    quality: Quality, labels: dict[str, str], classes: Collection[str]
) -> Iterator[_Point]:
    summary = quality.summary
    for label, scores in summary.classes.items():
        if label in classes:
            yield from _scores("", scores, labels | {"label": label})
            yield "verdicts", labels | {"label": label}, quality.verdicts[label]
    yield from _scores("overall_", summary.micro, labels | {"average": "micro"})
    yield from _scores("overall_", summary.macro, labels | {"average": "macro"})
    yield "overall_accuracy", labels, summary.accuracy
    yield "overall_verdicts", labels, quality.documents
    yield "overall_abstention_ratio", labels, 1 - summary.coverage


def _scores(prefix: str, scores: Scores, labels: dict[str, str]) -> Iterator[_Point]:
    yield f"{prefix}precision", labels, scores.precision
    yield f"{prefix}recall", labels, scores.recall
    yield f"{prefix}f1", labels, scores.f1


def _traffic(
    traffic: Traffic, labels: dict[str, str], classes: Collection[str]
) -> Iterator[_Point]:
    yield "window_documents", labels, traffic.documents
    yield "window_opinions", labels, traffic.opinions
    yield "abstention_ratio", labels, traffic.abstention
    yield "window_ruled", labels, traffic.ruled
    yield "estimated_accuracy", labels, traffic.estimated_accuracy
    yield "unknown_terms_ratio", labels, traffic.unknown_share
    total = traffic.labels.total()
    for label, count in traffic.labels.items():
        if label in classes:
            yield "label_ratio", labels | {"label": label}, count / total


def _models(snapshot: Snapshot) -> Iterator[_Point]:
    deployment = snapshot.deployment
    for model, baseline in snapshot.baselines.items():
        if baseline:
            yield "training_accuracy", {"model": model}, baseline.accuracy
            if baseline.f1 is not None:
                yield "training_f1", {"model": model}, baseline.f1
            yield "training_abstention_ratio", {"model": model}, baseline.abstention
            yield "training_unknown_terms_ratio", {"model": model}, baseline.unknown_share
        if deployment and (role := deployment.role(model)):
            yield "deployed_model_info", {"model": model, "role": role}, 1
    if deployment:
        active = deployment.active
        yield "deployed_idf_epoch", {"model": active}, deployment.models[active].epoch
        yield "idf_epochs_total", {"outcome": "published"}, deployment.epochs_published
        yield "idf_epochs_total", {"outcome": "refused"}, deployment.epochs_refused


def _rollout(snapshot: Snapshot) -> Iterator[_Point]:
    for action, decision in {d.action: d for d in reversed(snapshot.decisions)}.items():
        labels = {"action": action.replace(" ", "_"), "candidate": decision.candidate}
        yield "rollout_decision_timestamp_seconds", labels, decision.time
    deployment, evidence = snapshot.deployment, snapshot.evidence
    if not (deployment and deployment.candidate and deployment.mode and evidence):
        return
    labels = {"candidate": deployment.candidate}
    yield "rollout_traffic_ratio", labels | {"mode": deployment.mode}, deployment.percent / 100
    yield "rollout_pairs", labels, evidence.pairs
    if found := evidence.disagreement:
        for kind, share in {"observed": found.share, "limit": found.limit}.items():
            yield "rollout_disagreement_ratio", labels | {"kind": kind}, share
    if evidence.pairs:
        yield "rollout_accuracy", labels | {"role": "active"}, evidence.active_accuracy
        yield "rollout_accuracy", labels | {"role": "candidate"}, evidence.candidate_accuracy
        estimates = {"low": evidence.low, "mean": evidence.difference, "high": evidence.high}
        for estimate, value in estimates.items():
            yield "rollout_difference", labels | {"estimate": estimate}, value
