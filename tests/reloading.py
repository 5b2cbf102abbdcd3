"""Workers under a steady load, while models change or Redis fails."""

import itertools
import struct
import threading
import time
from contextlib import closing
from dataclasses import dataclass

import msgspec
import numpy as np
import psutil

from tests.pipeline import to_json
from textcls.labels.message import LabelMessage
from workers.kafka import open_producer

REDIS_FAULTS = ["down", "frozen", "flushed"]


class Load(threading.Thread):
    """Sends texts in a loop, with ids from 0, until `wanted()` have been sent in all."""

    def __init__(self, pipeline, texts, wanted):
        super().__init__(daemon=True)
        self.sent = 0
        self._pipeline, self._wanted, self._done = pipeline, wanted, threading.Event()
        self._bodies = [to_json(text) for text in texts]

    @classmethod
    def steady(cls, pipeline, texts, rate):
        started = time.monotonic()
        return cls(pipeline, texts, lambda: int((time.monotonic() - started) * rate))

    def run(self):
        bodies, topic = self._bodies, self._pipeline.names.documents
        with closing(open_producer(self._pipeline.settings)) as producer:
            while not self._done.wait(0.005):
                ids = range(self.sent, min(self._wanted(), self.sent + 50_000))
                values = [b'{"id":%d,"text":%b}' % (n, bodies[n % len(bodies)]) for n in ids]
                producer.send(topic, [None] * len(ids), values)
                producer.flush()
                self.sent += len(ids)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self.join()


def labelled(*workers):
    return int(sum(worker.metric("textcls_documents_total") for worker in workers))


def wait_for_labels(worker, count):
    goal = labelled(worker) + count
    worker.wait_until(lambda: labelled(worker) >= goal, f"{count} more labels")


def wait_for_model(workers, model):
    for worker in workers:
        worker.wait_until(
            lambda w=worker: w.metric("textcls_model_info", model=model.version, role="active"),
            f"model {model.version}",
            interval=0.1,
        )


def break_redis(redis, fault):
    {"down": redis.kill, "frozen": redis.freeze, "flushed": redis.flush}[fault]()


def committed_offsets(pipeline):
    """Return each (partition, offset) that the workers ever committed: their batches' ends."""
    group = pipeline.names.worker_group.encode()
    prefix = struct.pack(">hh", 1, len(group)) + group
    return {
        (int.from_bytes(key[-4:]), int.from_bytes(value[2:10]))
        for key, value, _ in pipeline.records("__consumer_offsets")
        if value and key.startswith(prefix)
    }


@dataclass
class SwapReport:
    documents: int
    lost: int
    rebalances: int
    changes: int  # of model, from one offset of a partition to the next
    changes_inside_a_batch: int
    wrong_labels: int  # not what the model that they name gives offline
    swap_seconds: list[float]
    memory_mb: list[float]  # of the largest worker, after each swap
    pause_ms: int  # the longest time between two labels
    quiet_pause_ms: int  # the same, before the first swap


def run_swaps(cli, pipeline, models, texts, *, swaps, rate, workers=1, quiet_seconds=1):
    registry = cli.registry()
    # Publishing under load would pause the load, which runs in this process.
    for model in reversed(models):
        registry.publish(model)
    fleet = [cli.start("worker") for _ in range(workers)]

    def total(metric):
        return sum(worker.metric(metric) for worker in fleet)

    def settled():
        shares = [worker.metric("textcls_assigned_partitions") for worker in fleet]
        return all(shares) and sum(shares) == partitions

    with pipeline.cluster() as cluster:
        partitions = len(cluster.partitions(pipeline.names.documents))
    fleet[0].wait_until(settled, "the group to settle")
    swap_seconds, memory = [], []
    with Load.steady(pipeline, texts, rate) as load:
        wait_for_labels(fleet[0], rate // workers)
        quiet_from = time.time()
        time.sleep(quiet_seconds)
        swaps_from, assignments = time.time(), total("textcls_assignment_changes_total")
        for number in range(1, swaps + 1):
            model = models[number % len(models)]
            registry.activate(model.version)
            published = time.monotonic()
            wait_for_model(fleet, model)
            swap_seconds.append(time.monotonic() - published)
            wait_for_labels(fleet[0], 1)
            memory.append(max(psutil.Process(w.process.pid).memory_info().rss for w in fleet) / 1e6)
    pipeline.drain(*fleet)
    rebalances = int(total("textcls_assignment_changes_total") - assignments)

    decode = msgspec.json.Decoder(LabelMessage).decode
    with pipeline.cluster() as cluster:
        rows = [
            (decode(value), stamp)
            for batch in cluster.read(pipeline.names.labels)
            for value, stamp in zip(batch.values, batch.timestamps, strict=True)
        ]
    labels = sorted((label for label, _ in rows), key=lambda m: (m.partition, m.offset))
    changes = {
        (after.partition, after.offset)
        for before, after in itertools.pairwise(labels)
        if before.partition == after.partition and before.model != after.model
    }
    offline = {model.version: model.classify(texts).confidence for model in models}
    stamps = np.sort([stamp for _, stamp in rows])
    return SwapReport(
        documents=load.sent,
        lost=load.sent - len({label.id for label in labels}),
        rebalances=rebalances,
        changes=len(changes),
        changes_inside_a_batch=len(changes - committed_offsets(pipeline)),
        wrong_labels=sum(
            abs(m.confidence - offline[m.model][m.id % len(texts)]) > 1e-3
            for m in labels
            if m.label
        ),
        swap_seconds=swap_seconds,
        memory_mb=memory,
        pause_ms=_longest_gap(stamps, swaps_from, time.time()),
        quiet_pause_ms=_longest_gap(stamps, quiet_from, swaps_from),
    )


def _longest_gap(stamps, start, end):
    return int(np.diff(stamps[(stamps >= 1000 * start) & (stamps <= 1000 * end)]).max(initial=0))
