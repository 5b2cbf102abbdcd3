"""How soon a bad canary is rolled back, and how often a sound one is.

    python -m benchmarks.rollouts ../shared/data/thucnews_titles
    python -m benchmarks.rollouts --no-feedback ../shared/data/{thucnews_titles,waimai}

Models are trained on parts of the training set. Each rollout draws from the test set with
replacement, and is checked after every verdict or, without feedback, every 100 documents.
"""

import random
import sys
from collections import Counter
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from textcls.documents import Document
from textcls.inputs.labelled import read_labelled
from textcls.kernels.arrays import Bool
from textcls.labels.building import LabelSettings, label_messages
from textcls.labels.message import LabelCore, Opinion, encode_label
from textcls.training import train
from workers.messages.feedback import decode_labels
from workers.monitor.catalog import Baseline
from workers.monitor.comparison import Comparison
from workers.monitor.disagreement import judge
from workers.monitor.traffic import count_agreement, count_traffic
from workers.store.windows import WINDOWS, Cell

ROLLOUTS = 200
PAIRED_DOCUMENTS, CHECKED_EVERY = 5_000, 100
# A candidate further under the active model than this is not sound, and may rightly go.
SOUND_GAP = 0.1
TRAINING_ROWS = (40, 100, 300, 1_000, 3_000, 9_000)


def rolled_back_after(active_right: Bool, candidate_right: Bool) -> int | None:
    """Return the number of verdicts at which the candidate is first found worse, if it is."""
    losses = wins = 0
    for position in np.flatnonzero(active_right != candidate_right).tolist():
        if candidate_right[position]:
            wins += 1
            continue
        losses += 1
        if losses > wins and Comparison.of_counts(0, losses, wins, 0).finding == "worse":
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


def splits(corpus: Path) -> tuple[list[Document], list[Document]]:
    return read_labelled(corpus / "train.jsonl.gz"), read_labelled(corpus / "test.jsonl.gz")


def with_feedback(corpus: Path) -> None:
    active, candidate = three_points_apart(*splits(corpus))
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


class Scored(NamedTuple):
    """A model, and what it said of the test set."""

    version: str
    baseline: Baseline
    records: list[LabelCore]
    accuracy: float

    @classmethod
    def of(cls, training: Sequence[Document], test: Sequence[Document]) -> Scored:
        model = train(training, preset="fast")
        messages = label_messages(model, test, model.classify(test), LabelSettings())
        records = decode_labels(encode_label(replace(message, id=0)) for message in messages)
        accuracy = sum(record.label == record.truth for record in records) / len(records)
        return cls(model.version, Baseline.of(model), records, accuracy)


def shifted(documents: Sequence[Document]) -> list[Document]:
    """Give each document the next class after its own."""
    names = sorted({document.label or "" for document in documents})
    following = dict(zip(names, names[1:] + names[:1], strict=True))
    return [replace(document, label=following[document.label or ""]) for document in documents]


def withdrawn_after(active: Scored, candidate: Scored, rng: random.Random) -> int | None:
    """Run a canary on half of the documents. Return how many it served before it was withdrawn."""
    paired = [
        replace(served, other=Opinion(other.model, other.label, other.confidence))
        for served, other in zip(candidate.records, active.records, strict=True)
    ]
    rollouts = {frozenset((active.version, candidate.version)): "rollout"}
    classes = {model.version: model.baseline.classes for model in (active, candidate)}
    cells, no_verdicts = Counter[Cell](), Comparison().evidence()
    windows = dict.fromkeys(WINDOWS, cells)
    for served in range(CHECKED_EVERY, PAIRED_DOCUMENTS + 1, CHECKED_EVERY):
        batch = rng.choices(paired, k=CHECKED_EVERY) + rng.choices(active.records, k=CHECKED_EVERY)
        cells.update(count_traffic(batch) | count_agreement(batch, rollouts, classes.get))
        found = judge(windows, "rollout", active.version, active.baseline, no_verdicts)
        if found and found.standing == "broken":
            return served
    return None


def without_feedback(corpora: list[Path]) -> None:
    rng = random.Random(0)
    print("| Corpus | Candidate | Active | Rollouts | Withdrawn | Most paired documents |")
    print("|---|---|---|---|---|---|")
    for corpus in corpora:
        training, test = splits(corpus)
        samples = [rng.sample(training, min(rows, len(training))) for rows in TRAINING_ROWS * 2]
        taught = [Scored.of(sample, test) for sample in samples]
        broken = [Scored.of(shifted(sample), test) for sample in samples[: len(TRAINING_ROWS)]]
        gaps = [(a, c, a.accuracy - c.accuracy) for a, c in permutations(taught, 2)]
        sound = [(a, c) for a, c, gap in gaps if gap <= SOUND_GAP]
        drawn = rng.choices(sound, k=ROLLOUTS // len(corpora))
        cases = {
            "Shifted labels": [(a, c) for a in taught if a.accuracy > 0.75 for c in broken],
            "Sound, and at least as good": [(a, c) for a, c in drawn if c.accuracy >= a.accuracy],
            "Sound, but weaker": [(a, c) for a, c in drawn if c.accuracy < a.accuracy],
            "Over 10 points weaker": [(a, c) for a, c, gap in gaps if gap > SOUND_GAP],
        }
        for name, pairs in cases.items():
            stops = [withdrawn_after(*pair, rng) for pair in pairs]
            ended = [stop for stop in stops if stop]
            accuracies = [active.accuracy for active, _ in pairs]
            span = f"{min(accuracies):.0%} to {max(accuracies):.0%}" if pairs else ""
            most = f"{max(ended):,}" if ended else ""
            print(f"| {corpus.name} | {name} | {span} | {len(pairs)} | {len(ended)} | {most} |")


if __name__ == "__main__":
    if sys.argv[1] == "--no-feedback":
        without_feedback([Path(name) for name in sys.argv[2:]])
    else:
        with_feedback(Path(sys.argv[1]))
