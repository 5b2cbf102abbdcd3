"""Compare two models on the same documents, with bounds that stay valid however often one looks.

Each document scores +1 if only the candidate is right, -1 if only the active model is, and else 0;
the mean is the difference in accuracy. Where an answer can be partly right, as a set of labels or a
path can, the score is the difference in that document's F1, which has the same bounds.

To test "the mean is at least m", a gambler stakes a fixed share of a fortune of 1 against it on
every document. If the claim holds the game is at best fair, and by Ville's inequality the fortune
*ever* reaches 1/RISK with probability at most RISK. That is also true of an average over several
gamblers, which spares us from choosing the stake.
"""

from collections import Counter
from collections.abc import Mapping
from math import fsum, log

import msgspec
import numpy as np

from textcls.kernels.arrays import F64
from workers.store.connection import reaching
from workers.store.deployment import Deployment
from workers.store.registry import Registry
from workers.store.rollouts import Evidence, Finding
from workers.store.windows import GradedPair, Pair, Windows

RISK = 0.025  # of each bound's ever being wrong during a rollout

# At m = 0, the best stake against a candidate that loses a share p of the disagreements is 2p - 1.
_STAKES = np.array([0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.8])


class Comparison(msgspec.Struct, frozen=True):
    """Paired verdicts, by how right the active model and the candidate were, from 0 to 1."""

    grades: Mapping[tuple[float, float], int] = frozendict()
    graded: bool = False

    @classmethod
    def of(cls, pairs: Mapping[Pair, int], candidate: str) -> Comparison:
        grades: Counter[tuple[float, float]] = Counter()
        for pair, count in pairs.items():
            served, other = pair.served_right, pair.other_right
            grades[(other, served) if pair.served_by == candidate else (served, other)] += count
        return cls(+grades, any(isinstance(pair, GradedPair) for pair in pairs))

    @classmethod
    def of_counts(
        cls, both: int = 0, only_active: int = 0, only_candidate: int = 0, neither: int = 0
    ) -> Comparison:
        """For answers that are right or wrong."""
        grades = {(1, 1): both, (1, 0): only_active, (0, 1): only_candidate, (0, 0): neither}
        return cls({(float(a), float(c)): count for (a, c), count in grades.items() if count})

    def evidence(self) -> Evidence:
        """The difference is the candidate's mean grade less the active model's."""
        leads, counts = self._leads()
        pairs = sum(self.grades.values())
        active, candidate = (fsum(g[side] * n for g, n in self.grades.items()) for side in (0, 1))
        return Evidence(
            pairs=pairs,
            only_active=int(counts[leads < 0].sum()),
            only_candidate=int(counts[leads > 0].sum()),
            active_accuracy=active / pairs if pairs else None,
            candidate_accuracy=candidate / pairs if pairs else None,
            difference=(candidate - active) / pairs if pairs else None,
            low=-_upper_bound(-leads, counts),
            high=_upper_bound(leads, counts),
            finding=self.finding,
            measure="F1" if self.graded else "accuracy",
        )

    @property
    def finding(self) -> Finding:
        """Say on which side of zero the interval lies.

        >>> Comparison.of_counts(both=900, only_active=60, only_candidate=20).finding
        'worse'
        >>> Comparison.of_counts(both=900, only_active=6, only_candidate=2).finding
        'undecided'
        """
        leads, counts = self._leads()
        if _refuted(0.0, leads, counts):
            return "worse"
        return "better" if _refuted(0.0, -leads, counts) else "undecided"

    @property
    def log_fortune(self) -> float:
        """The evidence that the candidate is better: minus the log of the risk of saying so."""
        leads, counts = self._leads()
        return _log_fortune(0.0, -leads, counts)

    def _leads(self) -> tuple[F64, F64]:
        """Return the scores, and how many documents had each."""
        leads = [candidate - active for active, candidate in self.grades]
        return np.array(leads, np.float64), np.array([*self.grades.values()], np.float64)


def compare(registry: Registry, deployment: Deployment | None) -> Evidence | None:
    """Return the evidence so far on the running rollout, if there is one."""
    if not (deployment and deployment.rollout and deployment.candidate):
        return None
    with reaching(registry.redis):
        pairs = Windows(registry.redis, registry.namespace).pairs(deployment.rollout)
    return Comparison.of(pairs, deployment.candidate).evidence()


def _log_fortune(mean: float, scores: F64, counts: F64) -> float:
    log_fortunes = counts @ np.log1p(np.outer((mean - scores) / (1 - mean), _STAKES))
    return float(np.logaddexp.reduce(log_fortunes) - np.log(len(_STAKES)))


def _refuted(mean: float, scores: F64, counts: F64) -> bool:
    """Whether the scores refute that their mean is at least `mean`."""
    return _log_fortune(mean, scores, counts) >= -log(RISK)


def _upper_bound(scores: F64, counts: F64) -> float:
    low, high = -1.0, 1.0
    for _ in range(24):
        middle = (low + high) / 2
        if _refuted(middle, scores, counts):
            high = middle
        else:
            low = middle
    return high
