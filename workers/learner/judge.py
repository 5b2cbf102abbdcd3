"""Whether a candidate is better than the active model. No I/O."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from textcls.kernels.arrays import Bool
from workers.monitor.comparison import Comparison
from workers.monitor.entries import grade
from workers.store.learning import TrialEvidence

RISK = 0.05  # that an active model is ever replaced by one that is no better
_LEAST_CONFIRMATIONS = 10
_STRETCH = 20
# A stretch is no evidence if it confirms the active model this much less than its confidence says.
_HARDLY_EVER = 1 / 3


class Answer(NamedTuple):
    labels: frozenset[str]  # in a hierarchy, with their ancestors
    confidence: float = 1.0  # that they are all right
    abstains: bool = False


class Case(NamedTuple):
    """A labelled document that neither model was trained on."""

    truth: frozenset[str]
    active: Answer
    candidate: Answer
    editor: str = ""


class Judgement(NamedTuple):
    evidence: TrialEvidence
    fault: str | None = None  # why the candidate should be dropped
    lack: str | None = None  # why it can't be promoted yet


def risk_of(trial: int) -> float:
    """Share RISK out among any number of trials: these terms add up to it.

    >>> round(risk_of(1), 4), round(sum(map(risk_of, range(1, 100_000))), 4)
    (0.01, 0.05)
    """
    return RISK * 4 / ((trial + 3) * (trial + 4))


def judge(audited: Sequence[Case], trial: int) -> Judgement:
    """Weigh audit verdicts, oldest first. The risk holds however often this is asked."""
    cases = [case for case, kept in zip(audited, _are_evidence(audited), strict=True) if kept]
    grades, risk = Counter(map(_grades, cases)), risk_of(trial)
    comparison = Comparison(grades)
    progress = comparison.log_fortune / -math.log(risk)
    means = np.average([*grades], 0, [*grades.values()]).tolist() if cases else (None, None)
    evidence = TrialEvidence(
        verdicts=len(cases),
        discounted=len(audited) - len(cases),
        wins=sum(count for (old, new), count in grades.items() if new > old),
        losses=sum(count for (old, new), count in grades.items() if new < old),
        active_accuracy=means[0],
        candidate_accuracy=means[1],
        progress=min(max(progress, 0.0), 1.0),
        risk=risk,
    )
    if comparison.finding == "worse":
        return Judgement(evidence, "it is significantly worse on audit verdicts")
    if fault := _collapse(cases):
        return Judgement(evidence, f"{fault} audit verdicts")
    if evidence.discounted > len(cases):
        lack = "most audit verdicts hardly ever confirm the active model, so they are no evidence"
    elif not audited:
        lack = "no audit item that is new to both models has a verdict yet"
    elif progress < 1:
        lack = f"it has {evidence.progress:.0%} of the evidence that promotion needs"
    elif sum(case.truth == case.active.labels for case in cases) < _LEAST_CONFIRMATIONS:
        lack = "too few audit verdicts confirm the active model to show that editors confirm too"
    else:
        return Judgement(evidence)
    return Judgement(evidence, lack=lack)


def ground_held(held_out: Sequence[Case]) -> tuple[float | None, str | None]:
    """Return the candidate's lead on rows of the first file, and a fault if it is far behind."""
    if not held_out:
        return None, None
    gains = np.array([candidate - active for active, candidate in map(_grades, held_out)])
    lead, error = float(gains.mean()), math.sqrt((gains**2).sum()) / len(gains)
    if lead < -max(2 * error, 0.01):
        return lead, f"it is {-100 * lead:.1f} points behind on held-out rows of the first file"
    fault = _collapse(held_out)
    return lead, fault and f"{fault} held-out rows of the first file"


def _grades(case: Case) -> tuple[float, float]:
    _, active, candidate, _ = case
    return (
        _grade(case.truth, None if active.abstains else active.labels),
        _grade(case.truth, None if candidate.abstains else candidate.labels),
    )


@lru_cache(4096)
def _grade(truth: frozenset[str], given: frozenset[str] | None) -> float:
    return grade(tuple(truth), None if given is None else tuple(given), "")


def _collapse(cases: Sequence[Case]) -> str | None:
    """Name a class that has lost over half of its recall, by more than chance."""
    before, after, changed = Counter[str](), Counter[str](), Counter[str]()
    for truth, active, candidate, _ in cases:
        before.update(truth & active.labels)
        after.update(truth & candidate.labels)
        changed.update(truth & (active.labels ^ candidate.labels))
    for label, had in before.most_common():
        if 2 * after[label] < had and had - after[label] > 2.5 * math.sqrt(changed[label]):
            return f"class {label!r} collapses: it finds {after[label]}, against {had}, in"
    return None


def _are_evidence(cases: Sequence[Case]) -> Bool:
    """Leave out each stretch of an editor's verdicts that hardly ever confirms the active model.

    One who only corrects reports the candidate's wins and none of its losses. Leaving a stretch
    out for the active model's errors can only count against the candidate.
    """
    confirms = np.array([case.truth == case.active.labels for case in cases], float)
    # The active model can't be expected to find a class that it has never given.
    given = frozenset().union(*(case.active.labels for case in cases))
    expected = np.array([case.active.confidence * (case.truth <= given) for case in cases])
    sizes = Counter(case.editor for case in cases)
    editors = np.array([case.editor * (sizes[case.editor] >= _STRETCH) for case in cases])
    kept = np.ones(len(cases), np.bool_)
    for editor in set(editors.tolist()):
        rows = np.flatnonzero(editors == editor)
        stretch = np.ones(min(_STRETCH, len(rows)))
        shortfall = np.convolve(_HARDLY_EVER * expected[rows] - confirms[rows], stretch, "valid")
        kept[rows] = np.convolve(shortfall > 0, stretch) == 0
    return kept
