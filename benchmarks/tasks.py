"""What three tasks cost a worker, beside one: `python -m benchmarks.tasks`.

It times the worker's own work on articles, from records' bytes to labels' bytes, in the thread's
CPU time. The Kafka client is left out: it costs about the same for any number of tasks.
"""

import gzip
import time
from dataclasses import replace

from benchmarks.harness import default_model_file, table, verdict
from tests.corpora import SHARED
from textcls.model.file import read_model
from workers.messages.records import Batch
from workers.scoring.settings import LabellingSettings
from workers.store.reloader import Served, Serving
from workers.worker.delivery import OutputLimits
from workers.worker.labelling import Labeller

LIMITS = OutputLimits(10**6, 10**6, 10**6)
ROUNDS = 9
CASES = [
    ("sogou_reduced",) * 3,
    ("sogou_reduced", "fudan", "waimai"),
    ("fudan", "sogou_reduced", "waimai"),
]


def serving(corpus):
    """Read afresh, so that no two tasks share memory."""
    model = read_model(default_model_file(corpus)).for_serving()
    model.warm_up()
    return Serving(Served(model, 0, model.idf))


def articles():
    with gzip.open(SHARED / "sogou_reduced" / "test.jsonl.gz") as file:
        values = file.readlines()[:1000]
    zeros, nothing = [0] * len(values), [None] * len(values)
    batch = Batch(["documents"] * len(values), zeros, range(len(values)), zeros, nothing)
    return replace(batch, values=values, headers=nothing)


def microseconds(batch, setups):
    """Return each setup's best time for a document. They take turns, so noise meets them alike."""
    labeller, times = Labeller(LabellingSettings()), [[] for _ in setups]
    for _ in range(ROUNDS):
        for tasks, own in zip(setups, times, strict=True):
            started = time.thread_time()
            labeller.label(batch, tasks, LIMITS)
            own.append(time.thread_time() - started)
    return [1e6 * min(own) / len(batch) for own in times]


def main():
    batch, rows = articles(), []
    for corpora in CASES:
        models = list(map(serving, corpora))
        together = dict(zip(("main", "second", "third"), models, strict=True))
        *alone, three = microseconds(batch, [*({"main": model} for model in models), together])
        ratio = three / alone[0]
        figures = [f"{value:.0f}" for value in (alone[0], three, sum(alone))]
        rows.append([", ".join(corpora), *figures, f"{ratio:.2f}×", verdict("1.6×", ratio <= 1.6)])
    table(["Models of", "First alone, µs", "Together", "Apart", "Over the first", "Target"], rows)


if __name__ == "__main__":
    main()
