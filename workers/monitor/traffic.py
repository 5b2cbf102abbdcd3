"""What a model's labels say of its health before any feedback arrives."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import fsum
from typing import NamedTuple

from textcls.documents import label_set, lineage
from textcls.evaluation.metrics import ratio
from textcls.labels import message
from workers.messages.feedback import LabelRecord
from workers.monitor.classes import Classes, FindClasses
from workers.store.windows import (
    SCALE,
    Agreement,
    Cell,
    ConfidenceSum,
    Counts,
    KnownSum,
    Labelled,
    Opinion,
    OpinionConfidenceSum,
    Remark,
)

_Said = LabelRecord | message.Opinion


class Traffic(NamedTuple):
    """What a model said in a window, served or not. A figure without data is NaN."""

    documents: int  # that it served
    opinions: int  # on documents that the other model of a rollout served
    labels: Counter[str]  # a document can add several
    # A calibrated confidence is the chance of being right, so its mean estimates accuracy.
    # A multi-label model's is of its likeliest label, given or not. Ruled answers are left out.
    estimated_accuracy: float
    unknown_share: float  # of the documents that it served
    abstained: int = 0
    untagged: int = 0  # a multi-label model said that no label applies
    ruled: int = 0

    @property
    def scored(self) -> int:
        return self.documents + self.opinions

    @property
    def abstention(self) -> float:
        return ratio(self.abstained, self.scored)


def count_traffic(records: Sequence[LabelRecord]) -> dict[Cell, int]:
    cells: dict[Cell, int] = {}
    for model, own in _by_model(records).items():
        cells |= _count_labels(model, own, served=True)
        cells[KnownSum(model)] = round(fsum([record.known for record in own]) * SCALE)
    for model, others in _by_model([r.other for r in records if r.other]).items():
        cells |= _count_labels(model, others, served=False)
    return cells


def _by_model[R: (LabelRecord, message.Opinion)](records: Sequence[R]) -> dict[str, list[R]]:
    by_model = defaultdict(list)
    for record in records:
        by_model[record.model].append(record)
    return by_model


def _count_labels(model: str, records: Sequence[_Said], *, served: bool) -> dict[Cell, int]:
    label_cell, sum_cell = (Labelled, ConfidenceSum) if served else (Opinion, OpinionConfidenceSum)
    labels = Counter([record.label for record in records])
    cells: dict[Cell, int] = {label_cell(model, label): n for label, n in labels.items()}
    unruled = [record for record in records if record.rule is None]
    answered = [r for r in unruled if r.label is not None or _answer(r) is not None]
    cells[sum_cell(model)] = round(fsum([record.confidence for record in answered]) * SCALE)
    if len(unruled) < len(records):
        cells |= Counter(
            Remark(model, served, "ruled out" if _answer(record) is None else "ruled")
            for record in records
            if record.rule is not None
        )
    sets = [_answer(record) for record in records if record.labels is not None]
    further = Counter([label for labels in sets if labels for label in labels[1:]])
    cells |= {Remark(model, served, "further", label): n for label, n in further.items()}
    if untagged := sets.count(()):
        cells[Remark(model, served, "untagged")] = untagged
    return cells


def _answer(said: _Said) -> tuple[str, ...] | None:
    """Return the labels given, likeliest first, or None for an abstention."""
    if said.labels is None:
        return label_set(said.label) or None
    if said.reason:
        return None
    return tuple([each if isinstance(each, str) else each.label for each in said.labels])


def count_agreement(
    records: Sequence[LabelRecord], rollouts: Mapping[frozenset[str], str], classes: FindClasses
) -> Counter[Cell]:
    """A rule, or a class that only one model has, may be why the candidate was made: skip them."""
    cells: Counter[Cell] = Counter()
    for models, rollout in rollouts.items():
        first, second = map(classes, models)
        if not (first and second):
            continue
        shared = Classes(first & second, separator=first.separator or second.separator)
        answers = Counter(
            (_answer(r), _answer(r.other))
            for r in records
            if r.other and r.model in models and r.other.model in models
            if r.rule is None and r.other.rule is None
        )
        for (ours, theirs), count in answers.items():
            if ours is not None and theirs is not None and shared.issuperset(ours + theirs):
                cells[Agreement(rollout, _overlap(ours, theirs, shared.separator))] += count
    return cells


def _overlap(ours: Sequence[str], theirs: Sequence[str], separator: str) -> bool:
    """Say whether two answers have a label in common. A parent agrees with its child.

    >>> _overlap(["a", "b"], ["b"], ""), _overlap([], [], ""), _overlap(["a"], [], "")
    (True, True, False)
    >>> _overlap(["a/x"], ["a"], "/"), _overlap(["a", "a/x"], ["a", "a/y"], "/")
    (True, False)
    """
    for one, other in ((ours, theirs), (theirs, ours)):
        above = {node for label in one for node in lineage(label, separator)[:-1]}
        if any(set(lineage(label, separator)) & (set(one) - above) for label in other):
            return True
    return not (ours or theirs)


def measure_traffic(cells: Counts) -> dict[str, Traffic]:
    sums: defaultdict[str, Counter[str]] = defaultdict(Counter)
    labels: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for cell, count in cells.items():
        match cell:
            case Labelled(model, label) | Opinion(model, label):
                sums[model]["documents" if isinstance(cell, Labelled) else "opinions"] += count
                sums[model]["abstained" if label is None else "estimated"] += count
                if label is not None:
                    labels[model][label] += count
            case ConfidenceSum(model) | OpinionConfidenceSum(model):
                sums[model]["confidence"] += count
            case Remark(model, _, "further", str(label)):
                labels[model][label] += count
            case Remark(model, _, "untagged"):
                sums[model].update(untagged=count, estimated=count, abstained=-count)
            case Remark(model, _, "ruled" | "ruled out" as kind):
                sums[model].update(ruled=count, estimated=-count * (kind == "ruled"))
    return {
        model: Traffic(
            own["documents"],
            own["opinions"],
            labels[model],
            ratio(own["confidence"] / SCALE, own["estimated"]),
            1 - ratio(cells.get(KnownSum(model), 0) / SCALE, own["documents"]),
            own["abstained"],
            own["untagged"],
            own["ruled"],
        )
        for model, own in sums.items()
        if own["documents"] or own["opinions"]
    }
