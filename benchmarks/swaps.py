"""Swap models 100 times under load, and report pauses, rebalances, mixed batches and memory.

    python -m benchmarks.swaps [FIRST.model SECOND.model] [--client confluent]

Without files, it takes the default model of thucnews_titles, and a like one of half its rows.
Exits with 1 if a limit is passed.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import default_model_file
from tests.corpora import as_documents, sample_rows, shared_rows
from tests.pipeline import CLIENTS, Pipeline
from tests.reloading import run_swaps
from tests.servers import Cli, KafkaServer, RedisServer
from textcls.model.file import read_model
from textcls.training import train


def parse(description, **numbers):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("models", type=Path, nargs="*")
    parser.add_argument("--client", choices=CLIENTS, action="append")
    for name, default in numbers.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    return parser.parse_args()


def headline_rows(split):
    return shared_rows("thucnews_titles", split) or sample_rows(split)


def two_models(paths):
    if paths:
        return [read_model(path) for path in paths]
    model = read_model(default_model_file("thucnews_titles"))
    rows = as_documents(shared_rows("thucnews_titles", "train")[::2])
    return [model, train(rows, config=model.config)]


def main():
    options = parse(__doc__, swaps=100, rate=5000, workers=1)
    models, texts = two_models(options.models), [row["text"] for row in headline_rows("test")]
    print(
        "| Client | Documents | Lost | Rebalances | Mixed batches | Wrong labels "
        "| Swap, median and worst | Longest pause (without swaps) | Memory, second and last tenth |"
        f"\n{'|---' * 9}|"
    )
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with (
            KafkaServer(folder / "kafka", quick_start=False) as kafka,
            RedisServer(folder / "redis") as redis,
        ):
            for client in options.client or CLIENTS:
                with Cli(folder, kafka, redis) as cli:
                    cli.env["TEXTCLS_KAFKA_CLIENT"] = client
                    load = {name: getattr(options, name) for name in ("swaps", "rate", "workers")}
                    pipeline = Pipeline(kafka, cli.namespace)
                    r = run_swaps(cli, pipeline, models, texts, quiet_seconds=10, **load)
                tenth = max(options.swaps // 10, 1)
                early, late = max(r.memory_mb[tenth : 2 * tenth]), max(r.memory_mb[-tenth:])
                faults = r.lost, r.rebalances, r.changes_inside_a_batch, r.wrong_labels
                print(
                    f"| {client} | {r.documents:,} | {' | '.join(map(str, faults))} "
                    f"| {statistics.median(r.swap_seconds):.2f} s, {max(r.swap_seconds):.2f} s "
                    f"| {r.pause_ms} ms ({r.quiet_pause_ms} ms) | {early:.0f} MB, {late:.0f} MB |",
                    flush=True,
                )
                failed |= (
                    any(faults) or r.pause_ms > 100 or max(r.swap_seconds) > 2 or late > 1.1 * early
                )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
