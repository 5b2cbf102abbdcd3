"""What the console shows, as JSON-ready data. NaN, for no data, is encoded as null."""

from collections import Counter
from typing import Any

import msgspec

from workers.monitor.catalog import Baseline
from workers.monitor.drift import label_drift
from workers.monitor.observer import Snapshot, WindowView
from workers.monitor.quality import UNKNOWN, Quality, Sample
from workers.monitor.traffic import Traffic

_MATRIX_CLASSES = 12
_DECISIONS = 3


def describe(
    snapshot: Snapshot | None, window: str, sample: Sample, model: str | None
) -> dict[str, Any]:
    """Describe one model in one window: the active model, unless another is named."""
    if snapshot is None:
        nothing = dict.fromkeys(("model", "quality", "traffic", "unmatched", "rollout"))
        return nothing | {"models": [], "decisions": [], "throughput": []}
    if model not in snapshot.baselines:
        model = next(iter(snapshot.baselines), "")
    view = snapshot.windows[window]
    quality, traffic = view.quality.get((model, sample)), view.traffic.get(model)
    return {
        "model": model or None,
        "quality": quality and _quality(quality),
        "traffic": traffic and _traffic(traffic, snapshot.baselines[model]),
        "unmatched": view.unmatched,
        "rollout": _rollout(snapshot),
        "models": [_model(snapshot, view, sample, version) for version in snapshot.baselines],
        "decisions": snapshot.decisions[:_DECISIONS],
        "throughput": snapshot.throughput,
    }


def _quality(quality: Quality) -> dict[str, Any]:
    summary = quality.summary
    labels = sorted(summary.classes, key=lambda label: label == UNKNOWN)
    return {
        "verdicts": quality.documents,
        "accuracy": summary.accuracy,
        "micro": summary.micro,
        "macro": summary.macro,
        "classes": [
            {"label": label, "verdicts": quality.verdicts[label]}
            | msgspec.structs.asdict(summary.classes[label])
            for label in labels
        ],
        "confusion": _matrix(quality, labels),
    }


def _matrix(quality: Quality, labels: list[str]) -> dict[str, Any]:
    errors = Counter(dict.fromkeys(labels, 0))
    for (truth, predicted), count in quality.confusion.items():
        if predicted is not None and predicted != truth:
            errors.update({truth: count, predicted: count})
    worst = dict(errors.most_common(_MATRIX_CLASSES))
    truths = [label for label in labels if label in worst]
    given: list[str | None] = [label for label in truths if label != UNKNOWN]
    if quality.summary.coverage < 1:
        given.append(None)
    return {
        "truths": truths,
        "given": given,
        "counts": [[quality.confusion.get((t, g), 0) for g in given] for t in truths],
        "totals": [quality.summary.classes[truth].support for truth in truths],
        "partial": len(truths) < len(labels),
    }


def _traffic(traffic: Traffic, baseline: Baseline | None) -> dict[str, Any]:
    return {
        "documents": traffic.documents,
        "abstention": traffic.abstention,
        "estimated_accuracy": traffic.estimated_accuracy,
        "unknown_share": traffic.unknown_share,
        "training_unknown_share": baseline and baseline.unknown_share,
        "label_drift": baseline and label_drift(traffic, baseline),
    }


def _model(snapshot: Snapshot, view: WindowView, sample: Sample, version: str) -> dict[str, Any]:
    baseline, traffic = snapshot.baselines[version], view.traffic.get(version)
    quality = view.quality.get((version, sample))
    return {
        "version": version,
        "role": snapshot.deployment and snapshot.deployment.role(version),
        "documents": traffic.documents if traffic else 0,
        "training_accuracy": baseline and baseline.accuracy,
        "accuracy": quality and quality.summary.accuracy,
    }


def _rollout(snapshot: Snapshot) -> dict[str, Any] | None:
    deployment = snapshot.deployment
    if not (deployment and snapshot.evidence):
        return None
    return {
        "candidate": deployment.candidate,
        "mode": deployment.mode,
        "percent": deployment.percent,
        "evidence": snapshot.evidence,
    }
