"""How soon a worse canary is rolled back, and how often an equal one is.

    python -m benchmarks.rollouts ../shared/data/thucnews_titles

Models are trained on parts of the training set. Each rollout draws verdicts from the test set with
replacement, and is checked after every one.
"""

import random
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from textcls.arrays import Bool
from textcls.documents import Document
from textcls.readers import read_labelled
from textcls.training import train
from workers.monitor.comparison import Comparison

ROLLOUTS = 200


def rolled_back_after(active_right: Bool, candidate_right: Bool) -> int | None:
    """Return the number of verdicts at which the candidate is first found worse, if it is."""
    losses = wins = 0
    for position in np.flatnonzero(active_right != candidate_right).tolist():
        if candidate_right[position]:
            wins += 1
            continue
        losses += 1
        if losses > wins and Comparison(0, losses, wins, 0).finding == "worse":
            return int(position) + 1
    return None


def simulate(active_right: Bool, candidate_right: Bool, verdicts: int) -> list[int]:
    """Return when each of the rollouts that were rolled back was."""
    draws = np.random.default_rng(0).integers(len(active_right), size=(ROLLOUTS, verdicts))
    stops = (rolled_back_after(active_right[rows], candidate_right[rows]) for rows in draws)
    return [stop for stop in stops if stop is not None]


def made_equal(first: Bool, second: Bool) -> tuple[Bool, Bool]:
    """Count each document both ways round: the models disagree as often, and neither is better."""
    return np.concatenate([first, second]), np.concatenate([second, first])


def right_answers(training: Sequence[Document], test: Sequence[Document]) -> Bool:
    model = train(training, preset="fast")
    best = model.classify(test).best.tolist()
    return np.array([model.labels[b] == d.label for b, d in zip(best, test, strict=True)])


def three_points_apart(training: list[Document], test: list[Document]) -> tuple[Bool, Bool]:
    """Return what a model gets right, and one trained on just so much less as to lose 3 points."""
    training = random.Random(0).sample(training, len(training))
    active = candidate = right_answers(training, test)
    low, high = 0.02, 1.0
    for _ in range(8):
        share = (low * high) ** 0.5
        candidate = right_answers(training[: int(share * len(training))], test)
        gap = active.mean() - candidate.mean()
        if abs(gap - 0.03) < 0.001:
            break
        low, high = (share, high) if gap > 0.03 else (low, share)
    return active, candidate


def main(corpus: Path) -> None:
    training, test = (read_labelled(corpus / f"{split}.jsonl.gz") for split in ("train", "test"))
    active, candidate = three_points_apart(training, test)
    print(
        f"Accuracy: {active.mean():.1%} and {candidate.mean():.1%}; one alone is right on", end=" "
    )
    print(f"{(active != candidate).mean():.1%} of documents\n")
    print(f"| Candidate | Paired verdicts | Rolled back, of {ROLLOUTS} | Median verdicts |")
    print("|---|---|---|---|")
    cases = [("worse", (active, candidate), 2_000)]
    cases += [("equal", made_equal(active, candidate), n) for n in (2_000, 20_000)]
    for name, models, verdicts in cases:
        stops = simulate(*models, verdicts)
        median = f"{np.median(stops):,.0f}" if stops and name == "worse" else ""
        print(f"| {name} | {verdicts:,} | {len(stops)} | {median} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
