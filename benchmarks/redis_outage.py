"""Measure a saturated worker while Redis is down, frozen, or flushed over and over.

    python -m benchmarks.redis_outage [FIRST.model SECOND.model] [--client confluent] [--seconds 60]

Each rate is compared with the mean of the healthy spells before and after. Exits with 1 under 90%.
"""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.swaps import headline_rows, parse, two_models
from tests.pipeline import CLIENTS, Pipeline
from tests.reloading import (
    REDIS_FAULTS,
    Load,
    break_redis,
    labelled,
    wait_for_labels,
    wait_for_model,
)
from tests.servers import Cli, KafkaServer, RedisServer

BACKLOG = 400_000
FLUSH_SECONDS = 10
# Minutes at full speed would otherwise fill gigabytes.
RETENTION = {
    "log.retention.bytes": 200 << 20,
    "log.segment.bytes": 50 << 20,
    "log.retention.check.interval.ms": 5000,
    "log.segment.delete.delay.ms": 0,
}


def measure(worker, seconds, every_ten_seconds=lambda: None):
    started, before = time.monotonic(), labelled(worker)
    while (left := started + seconds - time.monotonic()) > 0:
        every_ten_seconds()
        time.sleep(min(left, FLUSH_SECONDS))
    return (labelled(worker) - before) / (time.monotonic() - started)


def run(cli, kafka, redis, models, seconds):
    """Yield each fault, the healthy rate, the rate under it, and the seconds to recover."""
    pipeline, texts = Pipeline(kafka, cli.namespace), [row["text"] for row in headline_rows("test")]
    cli.registry().publish(models[0])
    worker = cli.start("worker").wait_ready()

    def wanted():
        time.sleep(0.2)
        return labelled(worker) + BACKLOG

    def serve(model):
        cli.registry().publish(model)
        wait_for_model([worker], model)

    with Load(pipeline, texts, wanted):
        wait_for_labels(worker, 2 * BACKLOG)
        before = measure(worker, seconds / 3)
        for fault in REDIS_FAULTS:
            break_redis(redis, fault)
            rate = measure(worker, seconds, redis.flush if fault == "flushed" else lambda: None)
            redis.start()
            mended = time.monotonic()
            serve(models[1])
            recovery = time.monotonic() - mended
            serve(models[0])
            after = measure(worker, seconds / 3)
            yield fault, (before + after) / 2, rate, recovery
            before = after


def main():
    options = parse(__doc__, seconds=60)
    models = two_models(options.models)
    print("| Client | Redis | Healthy | Under the fault | Share | Next model served after |")
    print("|---" * 6 + "|")
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        kafka = KafkaServer(folder / "kafka", settings=RETENTION, quick_start=False)
        with kafka, RedisServer(folder / "redis") as redis:
            for client in options.client or CLIENTS:
                with Cli(folder, kafka, redis) as cli:
                    cli.env["TEXTCLS_KAFKA_CLIENT"] = client
                    for fault, healthy, rate, recovery in run(
                        cli, kafka, redis, models, options.seconds
                    ):
                        print(
                            f"| {client} | {fault} | {healthy:,.0f}/s | {rate:,.0f}/s "
                            f"| {rate / healthy:.0%} | {recovery:.1f} s |",
                            flush=True,
                        )
                        failed |= rate < 0.9 * healthy
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
