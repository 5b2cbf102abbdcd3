"""One monitor beside one worker at full speed, and the join's memory in Redis.

    python -m benchmarks.monitor [MODEL CORPUS]

The worker drains a backlog of documents, and then the monitor drains its labels, so that neither
takes the other's core. The join is large enough to keep every id, which is its slowest case.
"""

import argparse
import tempfile
import time
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np

from benchmarks.harness import default_model_file
from tests.corpora import SHARED
from tests.pipeline import CLIENTS, Pipeline
from tests.servers import Cli, KafkaServer, RedisServer
from textcls.inputs.labelled import read_labelled

CORPUS = "thucnews_titles"
FEEDBACK_SHARE = 0.02  # what the review topic asks for by default


def drain(service, counter, total, redis):
    """Return messages a second, and the service's and Redis's CPU microseconds a message.

    The clock starts when the first tenth is done, which leaves out starting up.
    """

    def reach(count):
        service.wait_until(lambda: service.metric(counter) >= count, timeout=900, interval=0.25)
        done, now, cpu = service.metric(counter), time.perf_counter(), redis.info("cpu")
        own = service.metric("process_cpu_seconds_total")
        return np.array([done, now, own, cpu["used_cpu_user"] + cpu["used_cpu_sys"]])

    start = reach(total / 10)
    done, seconds, own, in_redis = reach(total) - start
    return done / seconds, 1e6 * own / done, 1e6 * in_redis / done


def measure(cli, kafka, redis, documents, count, client, truth):
    cli.env["TEXTCLS_KAFKA_CLIENT"] = client
    pipeline = Pipeline(kafka, cli.namespace)
    rows = list(enumerate(islice(cycle(documents), count)))
    for start in range(0, count, 50_000):
        pipeline.send(
            {"id": f"d{n}", "text": d.title + d.text} | ({"label": d.label} if truth else {})
            for n, d in rows[start : start + 50_000]
        )
    if not truth:
        verdicts = [{"id": f"d{n}", "label": d.label} for n, d in rows[:: int(1 / FEEDBACK_SHARE)]]
        pipeline.send(verdicts, topic=pipeline.names.feedback)

    with redis.client() as connection:
        worker = cli.start("worker")
        worker_speed = drain(worker, "textcls_documents_total", count, connection)
        worker.stop()
        monitor = cli.start("monitor", "--no-console", "--join-capacity", 2 * count)
        monitor_speed = drain(monitor, "textcls_monitor_labels_total", count, connection)
        monitor.stop()
        before = connection.info("memory")["used_memory"]
        connection.delete(*connection.keys(f"{cli.namespace}:quality:*:join:*"))
        used = before - connection.info("memory")["used_memory"]
    return worker_speed, monitor_speed, used / count


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path, nargs="?", help="by default, the headline model")
    parser.add_argument("corpus", type=Path, nargs="?", default=SHARED / CORPUS / "test.jsonl.gz")
    parser.add_argument("--documents", type=int, default=1_000_000)
    parser.add_argument("--client", choices=CLIENTS, action="append")
    options = parser.parse_args()
    model, documents = options.model or default_model_file(CORPUS), read_labelled(options.corpus)
    print("| Client | Verdicts | Worker, a second | Monitor | Ratio ", end="")
    print("| CPU µs: worker; monitor + Redis | Redis MB a million ids |\n" + "|---" * 7 + "|")
    with (
        tempfile.TemporaryDirectory() as folder,
        KafkaServer(Path(folder, "kafka"), quick_start=False) as kafka,
        RedisServer(Path(folder, "redis")) as redis,
    ):
        for client, truth in product(options.client or CLIENTS, (False, True)):
            with Cli(folder, kafka, redis) as cli:
                cli.run("publish", model.resolve())
                worker, monitor, size = measure(
                    cli, kafka, redis, documents, options.documents, client, truth
                )
            verdicts = "in every document" if truth else f"feedback on {FEEDBACK_SHARE:.0%}"
            rates = f"{worker[0]:,.0f} | {monitor[0]:,.0f} | {monitor[0] / worker[0]:.2f}"
            cpu = f"{worker[1]:.1f}; {monitor[1]:.1f} + {monitor[2]:.1f}"
            print(f"| {client} | {verdicts} | {rates} | {cpu} | {size:.0f} |", flush=True)


if __name__ == "__main__":
    main()
