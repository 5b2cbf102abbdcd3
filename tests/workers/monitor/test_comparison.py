import numpy as np
import pytest

from benchmarks.rollouts import ROLLOUTS, made_equal, simulate
from workers.monitor.comparison import RISK, Comparison
from workers.store.windows import Pair


def answers(both, only_active, only_candidate, neither):
    counts = both, only_active, only_candidate, neither
    return np.repeat([True, True, False, False], counts), np.repeat([True, False] * 2, counts)


def test_pairs_are_read_from_the_candidates_side_whichever_model_served():
    pairs = {
        Pair("r", "new", True, False): 1,
        Pair("r", "old", False, True): 2,
        Pair("r", "old", True, False): 10,
        Pair("r", "new", True, True): 80,
        Pair("r", "old", False, False): 7,
    }
    evidence = Comparison.of(pairs, "new").evidence()
    assert (evidence.pairs, evidence.only_candidate, evidence.only_active) == (100, 3, 10)
    assert (evidence.active_accuracy, evidence.candidate_accuracy) == (0.9, 0.83)
    assert evidence.low < evidence.difference == -0.07 < evidence.high


def test_no_verdicts_are_no_evidence():
    evidence = Comparison().evidence()
    assert (evidence.difference, evidence.low, evidence.high) == (None, -1, 1)
    assert evidence.finding == "undecided"


def test_the_finding_is_the_side_of_zero_on_which_the_interval_lies():
    findings = set()
    for losses in range(0, 120, 3):
        evidence = Comparison.of_counts(900, losses, 50, 40).evidence()
        side = "worse" if evidence.high < 0 else "better" if evidence.low > 0 else "undecided"
        assert evidence.finding == side
        findings.add(side)
    assert len(findings) == 3


@pytest.mark.slow
@pytest.mark.parametrize("disagreements", [2, 10, 40])
def test_an_equal_model_is_seldom_rolled_back_though_checked_after_every_verdict(disagreements):
    models = made_equal(*answers(100 - disagreements, disagreements, 0, 0))
    assert len(simulate(*models, verdicts=3_000)) <= 0.05 * ROLLOUTS


def test_a_model_three_points_worse_is_rolled_back_within_2000_verdicts():
    assert len(simulate(*answers(87, 5, 2, 6), verdicts=2_000)) >= 0.95 * ROLLOUTS


def test_the_interval_holds_the_true_difference_throughout_a_rollout():
    rng, truth, misses = np.random.default_rng(0), -0.03, 0
    for _ in range(100):
        counts = rng.multinomial(150, [0.87, 0.05, 0.02, 0.06], size=12).cumsum(axis=0)
        seen = [Comparison.of_counts(*row).evidence() for row in counts.tolist()]
        misses += any(not evidence.low <= truth <= evidence.high for evidence in seen)
    assert misses <= 100 * 2 * RISK
    assert seen[-1].high - seen[-1].low < 0.05
