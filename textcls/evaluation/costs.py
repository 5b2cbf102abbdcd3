"""What a policy costs in coverage, precision and recall."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from textcls.documents import Document
from textcls.evaluation.metrics import Counts, Scores, Summary, ratio
from textcls.features.labels import flag_labels
from textcls.kernels.arrays import Bool
from textcls.model.fitted import Model
from textcls.model.held_out import HeldOut


def cost_on_held_out(model: Model, held_out: HeldOut) -> Summary:
    return _summary(model, model.policy.flags(held_out.probabilities), held_out.truths)


def cost_on_documents(model: Model, documents: Sequence[Document]) -> Summary:
    given = flag_labels(model.answers(model.classify(documents)), model.labels)
    return _summary(model, given, flag_labels([each.label for each in documents], model.labels))


def rule_effects(model: Model, documents: Sequence[Document]) -> tuple[int, int, int]:
    """Count the documents that rules decide, and those that they put right and wrong."""
    predictions, free = model.classify(documents), replace(model, rules=None)
    truths = [document.label for document in documents]
    ruled, unruled = (
        np.array([answer == truth for answer, truth in zip(answers, truths, strict=True)])
        for answers in (model.answers(predictions), free.answers(free.classify(documents)))
    )
    fired = sum(map(bool, model.rules_fired(predictions)))
    return fired, int((ruled & ~unruled).sum()), int((unruled & ~ruled).sum())


def _summary(model: Model, given: Bool, members: Bool) -> Summary:
    """A parent counts as right, but does not find its child. Coverage needs at least one label."""
    tree = model.policy.hierarchy
    truths, reached = tree.with_ancestors(members), tree.with_ancestors(given)
    counts = Counts(len(given), answered=int(given.any(axis=1).sum()))
    totals = counts.right, counts.predicted, counts.support
    for total, flags in zip(totals, (reached & truths, reached, truths), strict=True):
        total.update(zip(model.labels, flags.sum(axis=0).tolist(), strict=True))
    summary, own = counts.summary(model.labels), members.shape[1]
    precision = ratio(int((given & truths).sum()), int(given.sum()))
    recall = ratio(int((reached[:, :own] & members).sum()), int(members.sum()))
    micro = Scores(precision, recall, ratio(2 * precision * recall, precision + recall))
    return structs.replace(summary, micro=micro)
