"""The worker on real Kafka, beside what a team would run in its place.

    python -m benchmarks.worker [--only headlines|articles] [--rounds 5] [--seconds 3]

Each contender drains the same backlog on one core, with the broker on the others. Figures are
medians of interleaved runs. It needs Linux, two cores and the public corpora.
"""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.harness import default_model_file, table, verdict
from benchmarks.peers import fasttext_file
from benchmarks.worker_runs import OTHER_CORES, Arena, Run, peer, worker
from tests.corpora import as_documents, shared_rows
from tests.pipeline import CLIENTS
from tests.servers import KafkaServer, RedisServer
from textcls.model.file import read_model
from textcls.training import train

CORPORA = {"headlines": ("thucnews_titles", 2_000_000), "articles": ("sogou_reduced", 200_000)}
LATENCY_ROUNDS = 3
LOOP, COPY = "confluent-kafka + fastText", "kafka-python copy loop"
# Ours, the other, the measure, and the target for their ratio on headlines and on articles.
COMPARISONS = [
    ("confluent", LOOP, "rate", 1.6, 4),
    ("kafka-python", LOOP, "rate", None, 1.5),
    ("kafka-python", COPY, "rate", 0.8, 0.8),
    ("confluent, exactly-once", "confluent", "rate", 0.85, 0.85),
    ("kafka-python, exactly-once", "kafka-python", "rate", 0.85, 0.85),
    ("confluent, two processes", "confluent", "cpu", 1.1, 1.1),
    ("confluent, all shadowed", "confluent", "rate", None, None),
    ("confluent, five terms", "confluent", "rate", 0.7, None),
]


def contenders(fasttext_model):
    exactly_once = "--guarantee", "exactly-once"
    return [
        worker("confluent", "confluent"),
        peer(LOOP, "fasttext", fasttext_model),
        worker("confluent, exactly-once", "confluent", *exactly_once),
        worker("kafka-python", "kafka-python"),
        peer(COPY, "copy"),
        worker("kafka-python, exactly-once", "kafka-python", *exactly_once),
        worker("confluent, two processes", "confluent", "--processes", "2", one_core=False),
        worker("confluent, all shadowed", "confluent", shadow=True),
        worker("confluent, five terms", "confluent", "--top-terms", "5"),
    ]


def measure(arena, field, options):
    runs = defaultdict(list)
    for contender in field * options.rounds:
        runs[contender.name].append(arena.throughput(contender, options.seconds))
        print(f"  {contender.name}: {runs[contender.name][-1].rate:,.0f}/s", file=sys.stderr)
    return {name: Run(*np.median(found, axis=0)) for name, found in runs.items()}


def report(kind, medians):
    rows = [(n, f"{r.rate:,.0f}", f"{r.cpu:.1f}", f"{r.memory:.0f}") for n, r in medians.items()]
    table([kind.title(), "Documents a second", "CPU µs a document", "MB a process"], rows)
    rows = []
    for ours, other, measure, *targets in COMPARISONS:
        if ours in medians and other in medians:
            ratio = getattr(medians[ours], measure) / getattr(medians[other], measure)
            outcome = ""
            if target := targets[list(CORPORA).index(kind)]:
                met = ratio <= target if measure == "cpu" else ratio >= target
                outcome = verdict(target, met)
            rows.append((ours, other, measure, f"{ratio:.2f}", outcome))
    table(["Worker", "Beside", "Measure", "Ratio", "Target"], rows)


def report_latency(arena, medians, options):
    clients = filter(medians.__contains__, CLIENTS)
    runs = {(client, rate): [] for client in clients for rate in (20, medians[client].rate / 2)}
    for client, rate in [*runs] * min(options.rounds, LATENCY_ROUNDS):
        waits = arena.latencies(worker(client, client), rate, options.latency_seconds)
        runs[client, rate].append(np.percentile(waits, [50, 99]))
    rows = []
    for (client, rate), found in runs.items():
        median, p99 = np.median(found, axis=0)
        each = ", ".join(f"{run[1]:.0f}" for run in found)
        rows.append(
            (client, f"{rate:,.0f}", f"{median:.0f}", f"{p99:.0f} ({each})", verdict(50, p99 < 50))
        )
    table(["Worker", "Documents a second", "Median ms", "p99 ms (each run)", "Target"], rows)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--only", choices=CORPORA)
    parser.add_argument("--contender", action="append", help="run only this one; may be repeated")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3, help="timed in each run")
    parser.add_argument("--latency-seconds", type=float, default=6, help="0 skips latency")
    parser.add_argument("--backlog", type=int, help="documents in the topic")
    parser.add_argument("--model", type=Path, help="with --only: in place of the default model")
    options = parser.parse_args()
    for kind in [options.only] if options.only else CORPORA:
        corpus, backlog = CORPORA[kind]
        texts = [row["text"] for row in shared_rows(corpus, "test")]
        model = read_model(options.model or default_model_file(corpus))
        # The candidate has the same design, and so about the same cost.
        rows = as_documents(shared_rows(corpus, "train")[::10])
        models = model, train(rows, config=model.config)
        field = contenders(fasttext_file(corpus))
        field = [c for c in field if not options.contender or c.name in options.contender]
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, OTHER_CORES)
        with (
            tempfile.TemporaryDirectory() as folder,
            KafkaServer(Path(folder, "kafka"), quick_start=False) as kafka,
            RedisServer(Path(folder, "redis")) as redis,
        ):
            arena = Arena(
                kafka, redis, Path(folder, kind), texts, options.backlog or backlog, *models
            )
            medians = measure(arena, field, options)
            report(kind, medians)
            if options.latency_seconds:
                report_latency(arena, medians, options)
        os.sched_setaffinity(0, cores)


if __name__ == "__main__":
    main()
