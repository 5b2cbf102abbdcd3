"""Compare two models on the same documents, with bounds that stay valid however often one looks.

Each document scores +1 if only the candidate is right, -1 if only the active model is, and else 0;
the mean is the difference in accuracy. To test "the mean is at least m", a gambler stakes a fixed
share of a fortune of 1 against it on every document. If the claim holds the game is at best fair,
and by Ville's inequality the fortune *ever* reaches 1/RISK with probability at most RISK. That is
also true of an average over several gamblers, which spares us from choosing the stake.
"""

from collections.abc import Mapping

import msgspec
import numpy as np

from workers.store.connection import reaching
from workers.store.deployment import Deployment
from workers.store.registry import Registry
from workers.store.rollouts import Evidence, Finding
from workers.store.windows import Pair, Windows

RISK = 0.025  # of each bound's ever being wrong during a rollout

# At m = 0, the best stake against a candidate that loses a share p of the disagreements is 2p - 1.
_STAKES = np.array([0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.8])


class Comparison(msgspec.Struct, frozen=True):
    """Paired verdicts, by which models were right."""

    both: int = 0
    only_active: int = 0
    only_candidate: int = 0
    neither: int = 0

    @classmethod
    def of(cls, pairs: Mapping[Pair, int], candidate: str) -> Comparison:
        counts = [0, 0, 0, 0]
        for pair, count in pairs.items():
            active_right, candidate_right = pair.served_right, pair.other_right
            if pair.served_by == candidate:
                active_right, candidate_right = candidate_right, active_right
            counts[2 * (not active_right) + (not candidate_right)] += count
        return cls(*counts)

    def evidence(self) -> Evidence:
        """The difference is the candidate's accuracy less the active model's."""
        wins, losses, ties = self.only_candidate, self.only_active, self.both + self.neither
        pairs = wins + losses + ties
        return Evidence(
            pairs=pairs,
            only_active=losses,
            only_candidate=wins,
            active_accuracy=(self.both + losses) / pairs if pairs else None,
            candidate_accuracy=(self.both + wins) / pairs if pairs else None,
            difference=(wins - losses) / pairs if pairs else None,
            low=-_upper_bound(losses, wins, ties),
            high=_upper_bound(wins, losses, ties),
            finding=self.finding,
        )

    @property
    def finding(self) -> Finding:
        """Say on which side of zero the interval lies.

        >>> Comparison(both=900, only_active=60, only_candidate=20).finding
        'worse'
        >>> Comparison(both=900, only_active=6, only_candidate=2).finding
        'undecided'
        """
        if _refuted(0.0, self.only_candidate, self.only_active, 0):
            return "worse"
        if _refuted(0.0, self.only_active, self.only_candidate, 0):
            return "better"
        return "undecided"


def compare(registry: Registry, deployment: Deployment | None) -> Evidence | None:
    """Return the evidence so far on the running rollout, if there is one."""
    if not (deployment and deployment.rollout and deployment.candidate):
        return None
    with reaching(registry.redis):
        pairs = Windows(registry.redis, registry.namespace).pairs(deployment.rollout)
    return Comparison.of(pairs, deployment.candidate).evidence()


def log_fortune(mean: float, wins: int, losses: int, ties: int) -> float:
    """The evidence against the scores' mean being at least `mean`: -log of the risk of error."""
    log_fortunes = sum(
        count * np.log1p(_STAKES * (mean - score) / (1 - mean))
        for score, count in ((1, wins), (-1, losses), (0, ties))
    )
    return float(np.logaddexp.reduce(log_fortunes) - np.log(len(_STAKES)))


def _refuted(mean: float, wins: int, losses: int, ties: int) -> bool:
    return bool(log_fortune(mean, wins, losses, ties) >= -np.log(RISK))


def _upper_bound(wins: int, losses: int, ties: int) -> float:
    low, high = -1.0, 1.0
    for _ in range(24):
        middle = (low + high) / 2
        if _refuted(middle, wins, losses, ties):
            high = middle
        else:
            low = middle
    return high
