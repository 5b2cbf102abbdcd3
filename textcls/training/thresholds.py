"""Set a policy's thresholds and boosts on held-out scores, so that it meets its targets.

Precision and recall are taken one standard error low (Wilson's bound), so that a target holds on
new documents too, and not only on those that chose the threshold.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from textcls.config import Config
from textcls.errors import ConfigError, quote_all
from textcls.kernels.arrays import F32, F64, Bool
from textcls.model.hierarchy import Hierarchy
from textcls.model.policy import NEVER, Policy

_ROUNDS, _MOST_BOOST = 30, 1e8
_TINY = np.float32(1e-30)
_LEAST_THRESHOLD = 0.1
_SPARE = 1.02  # a boost must outweigh the rounding of the scores that a model keeps
_TOO_FEW = ": too few examples to vouch for it"


class Aims(NamedTuple):
    """Each label's targets; 0 where it has none."""

    precision: F64
    recall: F64
    recall_first: Bool  # a class's own target outranks one for all classes

    @classmethod
    def of(cls, config: Config, labels: Sequence[str], classes: int) -> Aims:
        precise, complete = config.class_precision, config.class_recall
        if unknown := sorted({*precise, *complete}.difference(labels)):
            raise ConfigError(
                f"a target names {quote_all(unknown, 5)}, but the labels are {quote_all(labels)}"
            )
        general = [config.min_recall * (number < classes) for number in range(len(labels))]
        return cls(
            np.array([precise.get(label, config.min_precision) for label in labels]),
            np.array(list(map(complete.get, labels, general, strict=True))),
            np.array([label in complete and label not in precise for label in labels]),
        )


def choose_policy(probabilities: F32, truths: Bool, tree: Hierarchy, aims: Aims) -> Policy:
    """`truths` flags each document's labels with their ancestors."""
    likelihoods, below = tree.likelihoods(probabilities), tree.below
    rows, classes = probabilities.shape
    needed = list(map(_rows_needed, truths.sum(axis=0).tolist(), aims.recall.tolist(), strict=True))
    boosts = None
    if not tree.exclusive:
        thresholds, contends = _best_for_f1(likelihoods, truths, classes), np.ones_like(truths)
    else:
        boosts = _boosts(probabilities, truths, below[:, :classes], needed) if any(needed) else None
        winners = (probabilities if boosts is None else probabilities * boosts).argmax(axis=1)
        thresholds, contends = np.zeros(len(below), np.float32), below.T[winners]
    # A parent is given only where none of its children is, so it is judged on those documents.
    is_settled = np.zeros((rows, len(below)), np.bool_)
    for label in np.argsort(-below.sum(axis=0), kind="stable").tolist():
        scores, true, settled = likelihoods[:, label], truths[:, label], is_settled[:, label]
        is_open = contends[:, label] & ~settled
        floor, ceiling = 0.0, NEVER
        if aims.precision[label]:
            floor = _lowest_precise(scores[is_open], true[is_open], aims.precision[label])
        if (missing := needed[label] - int((true & settled).sum())) > 0:
            ceiling = float(np.sort(scores[is_open & true])[-missing:].min(initial=1))
        threshold = max(min(thresholds[label], ceiling), floor)
        thresholds[label] = min(threshold, ceiling) if aims.recall_first[label] else threshold
        is_settled[:, below[:, label]] |= (is_open & (scores >= thresholds[label]))[:, None]
    return Policy(tree, thresholds, boosts)


def unmet_targets(
    policy: Policy, probabilities: F32, truths: Bool, aims: Aims, labels: Sequence[str]
) -> Iterator[str]:
    """Say which targets the held-out documents can't vouch for."""
    given = policy.flags(probabilities)
    found, sizes = (policy.hierarchy.with_ancestors(given) & truths).sum(axis=0), truths.sum(axis=0)
    right, said = (given & truths).sum(axis=0), given.sum(axis=0)
    never = policy.thresholds == NEVER
    lacks_recall = (aims.recall > 0) & (_lower_bound(found, sizes) < aims.recall)
    too_few = _lower_bound(sizes, sizes) < aims.recall
    problems = {
        "precision": [
            f"{labels[c]} (never given)" if never[c] else f"{labels[c]} ({right[c] / said[c]:.1%})"
            for c in np.flatnonzero(never | (right < aims.precision * said)).tolist()
        ],
        "recall": [
            f"{labels[c]} ({found[c]:,} of {sizes[c]:,} found{_TOO_FEW * int(too_few[c])})"
            for c in np.flatnonzero(lacks_recall).tolist()
        ],
    }
    for measure, classes in problems.items():
        if classes:
            more = f" and {len(classes) - 10} more" if len(classes) > 10 else ""
            yield f"The {measure} target can't be met for {', '.join(classes[:10])}{more}"


def _lower_bound(right: Any, count: Any) -> Any:
    spread = np.sqrt(right * (count - right) / np.maximum(count, 1) + 0.25)
    return (right + 0.5 - spread) / (count + 1)


def _rows_needed(size: int, recall: float) -> int:
    """How many of a class's documents must be found: all, if even that can't show the recall."""
    bounds = _lower_bound(np.arange(size + 1), size)
    return min(int(np.searchsorted(bounds, recall)), size) if recall else 0


def _lowest_precise(scores: F32, true: Bool, precision: float) -> float:
    order = np.argsort(-scores, kind="stable")
    low = _lower_bound(np.cumsum(true[order]), np.arange(1, len(order) + 1))
    # A threshold can't part documents of equal confidence.
    can_cut = np.diff(scores[order], append=-1) < 0
    good = order[(low >= precision) & can_cut]
    return float(scores[good[-1]]) if len(good) else NEVER


def _best_for_f1(likelihoods: F32, truths: Bool, classes: int) -> F32:
    """Calibrated scores give their best F1 at a threshold of half that F1 (Lipton et al., 2014).

    That varies far less than a searched threshold does. Each label's lies midway between the one
    for its own F1 and the one for micro-F1. A parent that only stands in must be likelier than not.
    """

    def best_f1(scores: F32, true: Bool) -> float:
        likely = np.flatnonzero(scores >= _LEAST_THRESHOLD)
        right = np.cumsum(true[likely[np.argsort(-scores[likely], kind="stable")]])
        # As if two more documents had been found, which keeps a few from deciding much.
        return float(((2 * right + 2) / (np.arange(len(right)) + true.sum() + 4)).max(initial=0.5))

    scores, true = likelihoods[:, :classes], truths[:, :classes]
    each = np.array(list(map(best_f1, scores.T, true.T, strict=True)))
    thresholds = np.full(truths.shape[1], 0.5, np.float32)
    thresholds[:classes] = (each + best_f1(scores.ravel(), true.ravel())) / 4
    return thresholds


def _boosts(probabilities: F32, truths: Bool, families: Bool, needed: Sequence[int]) -> F32 | None:
    """Raise each class that lacks recall until it wins enough, which may cost another its own."""
    boosts = kept = np.ones(probabilities.shape[1], np.float32)
    least_missing = len(truths) * len(needed)
    own = {c: np.maximum(probabilities[truths[:, c]], _TINY) for c, n in enumerate(needed) if n}

    def handicaps(label: int) -> F32:
        """By what factor each of the label's documents is lost, from the least."""
        scores, family = own[label] * boosts, families[label]
        lost_to = scores[:, ~family].max(axis=1, initial=0)
        return np.asarray(np.sort(lost_to / scores[:, family].max(axis=1)))

    for _ in range(_ROUNDS):
        missing = sum(int((handicaps(c)[: needed[c]] >= 1).sum()) for c in own)
        if missing < least_missing:
            kept, least_missing = boosts, missing
        if not missing:
            break
        for label in own:
            factor = np.clip(_SPARE * handicaps(label)[needed[label] - 1], 1, _MOST_BOOST)
            boosts = np.where(families[label], boosts * factor, boosts)
            boosts = np.minimum(boosts / boosts.min(), _MOST_BOOST, dtype=np.float32)
    return None if kept.max() == 1 else kept
