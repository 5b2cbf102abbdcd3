"""Measure what bursts and floods do to each class's recall, with raw and with guarded live IDF.

    python -m benchmarks.live_idf [--corpus thucnews_titles] [--model FILE] [--validation]

Streams are drawn from the held-out documents on which recall is measured: the test set, or with
--validation a fifth of the training set. Exits with 1 if a class loses more than 1 point.
"""

import argparse
import random
import statistics
import sys
from collections import defaultdict

from tests.bursts import raw_idf, recall_loss, served_idf, streams
from tests.corpora import as_documents, shared_rows
from textcls.model.file import read_model
from textcls.training import train


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--corpus", default="thucnews_titles")
    parser.add_argument("--model", help="a model of the same training rows, to save training one")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--validation", action="store_true")
    options = parser.parse_args()
    rows, held_out = (shared_rows(options.corpus, split) for split in ("train", "test"))
    if rows is None:
        return f"../shared/data has no corpus {options.corpus}"
    if options.validation:
        random.Random(1).shuffle(rows)
        held_out, rows = rows[: len(rows) // 5], rows[len(rows) // 5 :]
    model = (
        read_model(options.model)
        if options.model
        else train(as_documents(rows), preset=options.preset)
    )
    held_out = [row for row in held_out if row["label"] in model.labels]
    loss, results = recall_loss(model, held_out), defaultdict(list)
    for kind, stream in streams(model, held_out):
        idf, step = served_idf(model, stream)
        results[kind].append((loss(raw_idf(model, stream)), loss(idf), step))
    print("| Stream | Trials | Worst loss of recall, raw | Guarded | Median step | Refused |")
    print("|---" * 6 + "|")
    for kind, trials in results.items():
        raw, guarded, steps = zip(*trials, strict=True)
        print(
            f"| {kind} | {len(trials)} | {max(raw):.1f} | {max(guarded):.1f} "
            f"| {statistics.median(steps):.0%} | {steps.count(0)} |"
        )
    return int(any(guarded > 1 for trials in results.values() for _, guarded, _ in trials))


if __name__ == "__main__":
    sys.exit(main())
