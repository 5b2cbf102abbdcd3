"""What the console shows, as JSON-ready data. NaN, for no data, is encoded as null."""

import math
from collections import defaultdict
from heapq import nlargest
from typing import Any, NamedTuple
from unicodedata import normalize

import msgspec

from textcls.evaluation.metrics import ClassScores, ratio
from workers.monitor.catalog import Baseline
from workers.monitor.drift import label_drift
from workers.monitor.observer import Snapshot, WindowView
from workers.monitor.quality import UNKNOWN, Quality, Sample
from workers.monitor.traffic import Traffic

_MATRIX_CLASSES = 8  # with more, a list of the commonest confusions reads better
_CONFUSIONS = 200
_DECISIONS = 3


class View(NamedTuple):
    window: str
    sample: Sample
    model: str | None  # the active one, unless another is named
    find: str  # a part of the names of the classes to list


def describe(snapshot: Snapshot | None, view: View) -> dict[str, Any]:
    """Without a snapshot `models` is None, which is not the same as there being none."""
    if snapshot is None:
        nothing = dict.fromkeys(("model", "models", "quality", "traffic", "unmatched", "rollout"))
        return nothing | {"decisions": [], "throughput": []}
    model = view.model or ""
    if model not in snapshot.baselines:
        model = next(iter(snapshot.baselines), "")
    window, baseline = snapshot.windows[view.window], snapshot.baselines.get(model)
    quality, traffic = window.quality.get((model, view.sample)), window.traffic.get(model)
    return {
        "model": model or None,
        "multi_label": _is_multi_label(baseline, quality),
        "quality": quality and _quality(quality, view.find),
        "traffic": traffic and _traffic(traffic, baseline),
        "unmatched": window.unmatched,
        "rollout": _rollout(snapshot, window),
        "models": [_model(snapshot, window, view.sample, each) for each in snapshot.baselines],
        "decisions": snapshot.decisions[:_DECISIONS],
        "throughput": snapshot.throughput,
    }


def _is_multi_label(baseline: Baseline | None, quality: Quality | None) -> bool:
    return baseline.classes.multi_label if baseline else bool(quality and not quality.confusion)


def _right_of_labelled(quality: Quality) -> float:
    return ratio(quality.summary.accuracy, quality.summary.coverage)


def _quality(quality: Quality, find: str) -> dict[str, Any]:
    summary = quality.summary
    wanted = {label for label in summary.classes if _folded(find) in _folded(label)}
    return {
        "verdicts": quality.documents,
        "accuracy": summary.accuracy,
        "coverage": summary.coverage,
        "right_of_labelled": _right_of_labelled(quality),
        "micro": summary.micro,
        "macro": summary.macro,
        "classes": [
            {"label": label, "verdicts": quality.verdicts[label]} | _scores(scores)
            for label, scores in summary.classes.items()
            if label in wanted
        ],
        "confusions": _confusions(quality, wanted),
        "matrix": None if find else _matrix(quality),
    }


def _folded(text: str) -> str:
    return normalize("NFKC", text).casefold().strip()


def _scores(scores: ClassScores) -> dict[str, float]:
    right = 0 if math.isnan(scores.recall) else round(scores.recall * scores.support)
    mistakes = {"missed": scores.support - right, "wrongly_given": scores.predicted - right}
    return msgspec.structs.asdict(scores) | mistakes


def _confusions(quality: Quality, wanted: set[str]) -> list[dict[str, Any]]:
    pairs = [
        (count, truth, given)
        for (truth, given), count in quality.confusion.items()
        if truth != given and not wanted.isdisjoint((truth, given))
    ]
    totals = _totals(quality)
    return [
        {"truth": truth, "given": given, "count": count, "share": ratio(count, totals[truth])}
        for count, truth, given in nlargest(_CONFUSIONS, pairs, key=lambda pair: pair[0])
    ]


def _totals(quality: Quality) -> dict[str, float]:
    totals: defaultdict[str, float] = defaultdict(int)
    for (truth, _), count in quality.confusion.items():
        totals[truth] += count
    return totals


def _matrix(quality: Quality) -> dict[str, Any] | None:
    named = {label for pair in quality.confusion for label in pair if label is not None}
    if not 0 < len(named) <= _MATRIX_CLASSES:
        return None
    truths = sorted(named, key=lambda label: (label == UNKNOWN, label))
    given: list[str | None] = [label for label in truths if label != UNKNOWN]
    if quality.summary.coverage < 1:
        given.append(None)
    counts = [[quality.confusion.get((t, g), 0) for g in given] for t in truths]
    return {"truths": truths, "given": given, "counts": counts}


def _traffic(traffic: Traffic, baseline: Baseline | None) -> dict[str, Any]:
    return {
        "documents": traffic.documents,
        "abstention": traffic.abstention,
        "untagged": ratio(traffic.untagged, traffic.scored),
        "estimated_accuracy": traffic.estimated_accuracy,
        "unknown_share": traffic.unknown_share,
        "training_unknown_share": baseline and baseline.unknown_share,
        "label_drift": baseline and label_drift(traffic, baseline),
    }


def _model(snapshot: Snapshot, view: WindowView, sample: Sample, version: str) -> dict[str, Any]:
    """`training` and `live` are one measure: micro F1 of tags, or else right of those labelled."""
    baseline, traffic = snapshot.baselines[version], view.traffic.get(version)
    quality = view.quality.get((version, sample))
    tags = _is_multi_label(baseline, quality)
    return {
        "version": version,
        "role": snapshot.deployment and snapshot.deployment.role(version),
        "multi_label": tags,
        "scored": traffic.scored if traffic else 0,
        "training_coverage": baseline and 1 - baseline.abstention,
        "coverage": traffic and 1 - traffic.abstention,
        "training": baseline and _served_score(baseline),
        "target": baseline and baseline.min_precision,
        "live": quality and (quality.summary.micro.f1 if tags else _right_of_labelled(quality)),
    }


def _served_score(baseline: Baseline) -> float | None:
    if baseline.classes.multi_label:
        return baseline.f1
    return None if baseline.has_thresholds else baseline.accuracy


def _rollout(snapshot: Snapshot, view: WindowView) -> dict[str, Any] | None:
    deployment = snapshot.deployment
    if not (deployment and deployment.candidate and snapshot.evidence):
        return None
    traffic = view.traffic.get(deployment.candidate)
    return {
        "candidate": deployment.candidate,
        "mode": deployment.mode,
        "percent": deployment.percent,
        "started_at": deployment.started_at,
        "scored": traffic.scored if traffic else 0,
        "evidence": snapshot.evidence,
    }
