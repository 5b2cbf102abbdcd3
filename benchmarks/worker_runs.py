"""Runs of one consumer on real Kafka, timed from outside by the growth of its output topic."""

import os
import sys
import time
from contextlib import closing, contextmanager
from itertools import cycle, islice
from typing import NamedTuple

import msgspec
import numpy as np
import psutil
from kafka import KafkaConsumer

from tests.pipeline import Pipeline, publish
from tests.servers import Cli
from tests.servers.cli import PROGRAM
from tests.servers.processes import ROOT
from workers.kafka import open_producer

PARTITIONS = 6
# The contender has the last core to itself. The broker and this process have the others.
*OTHER_CORES, CORE = sorted(os.sched_getaffinity(0))


class Contender(NamedTuple):
    name: str
    command: tuple
    one_core: bool = True
    shadow: bool = False


class Run(NamedTuple):
    rate: float  # documents a second
    cpu: float  # microseconds a document
    memory: float  # megabytes resident, at most


def worker(name, client, *options, **kinds):
    return Contender(name, (PROGRAM, "worker", "--kafka-client", client, *options), **kinds)


def peer(name, *arguments):
    return Contender(name, (sys.executable, "-m", "benchmarks.worker_peers", *arguments))


class Arena:
    """A corpus's texts, in a topic that each contender reads from its start."""

    def __init__(self, kafka, redis, folder, texts, backlog, model, candidate):
        self._servers, self._folder = (kafka, redis), folder
        self._texts, self._backlog = texts, backlog
        self._model, self._candidate = model, candidate
        self._source = Pipeline(kafka, f"source-{folder.name}", PARTITIONS)
        folder.mkdir()
        messages = (_message(f"d{n}", text) for n, text in enumerate(cycle(texts)))
        for _ in range(0, backlog, 20_000):
            self._source.send(list(islice(messages, 20_000)))

    def throughput(self, contender, seconds):
        """Time the output's growth for `seconds`, after a warm-up, or until the backlog is thin."""
        with self._running(contender, self._source.names.documents) as (pipeline, service):
            parent = psutil.Process(service.process.pid)
            with pipeline.cluster() as cluster:
                places = list(cluster.ends(pipeline.names.labels))
            with KafkaConsumer(bootstrap_servers=pipeline.settings.kafka_bootstrap) as watcher:

                def written():
                    return sum(watcher.end_offsets(places).values())

                service.wait_until(written, "the first label")
                if not contender.one_core:
                    service.wait_ready()
                time.sleep(1)
                samples, warm = [], written()
                while len(samples) < 10 or samples[-1][0] - samples[0][0] < seconds:
                    assert service.running, service.log
                    processes = [parent, *parent.children()]
                    count, cpu = written(), sum(sum(p.cpu_times()[:2]) for p in processes)
                    if count >= self._backlog:
                        break
                    memory = max(process.memory_info().rss for process in processes)
                    # Only growth is sampled, so that a slow contender is timed over many bursts.
                    if count > (samples[-1][1] if samples else warm):
                        samples.append((time.monotonic(), count, cpu, memory))
                    time.sleep(0.05)
        if len(samples) < 10:
            raise SystemExit(f"{contender.name} ran out of documents: raise --backlog")
        times, counts, cpu, memory = np.transpose(samples)
        # Output comes in bursts, which a fitted line evens out.
        rate, load = (np.polyfit(times - times[0], series, 1)[0] for series in (counts, cpu))
        return Run(rate, 1e6 * load / rate, memory.max() / 1e6)

    def latencies(self, contender, rate, seconds):
        """Return milliseconds from each document's `produce` to its label's append to the log."""
        with self._running(contender) as (pipeline, service):
            pipeline.configure(pipeline.names.labels, {"message.timestamp.type": "LogAppendTime"})
            service.wait_until(lambda: service.metric("textcls_assigned_partitions"))
            texts, sent, started = cycle(self._texts), 0, time.time()
            with closing(open_producer(pipeline.settings)) as producer:
                while (now := time.time()) < started + 2 + seconds:
                    due = int((now - started) * rate) - sent
                    values = [_message(str(now), text) for text in islice(texts, due)]
                    producer.send(pipeline.names.documents, [b"%d" % sent] * due, values)
                    producer.flush()
                    sent += due
                    time.sleep(0.002)
            pipeline.drain(service)
            with pipeline.cluster() as cluster:
                return [
                    appended - 1000 * produced
                    for batch in cluster.read(pipeline.names.labels)
                    for appended, value in zip(batch.timestamps, batch.values, strict=True)
                    if (produced := float(msgspec.json.decode(value)["id"])) > started + 2
                ]

    @contextmanager
    def _running(self, contender, topic=None):
        with Cli(self._folder, *self._servers) as cli:
            pipeline = Pipeline(self._servers[0], cli.namespace, PARTITIONS)
            publish(cli, self._model)
            if contender.shadow:
                publish(cli, self._candidate, "shadow", 100)
            cores = [CORE] if contender.one_core else [*OTHER_CORES, CORE]
            program = ("taskset", "-c", ",".join(map(str, cores)), *contender.command)
            env = {"TEXTCLS_DOCUMENTS_TOPIC": topic, "PYTHONPATH": ROOT}
            service = cli.start(program=program, env=env)
            yield pipeline, service
            service.close()
            with pipeline.cluster() as cluster:
                cluster.delete_topics(pipeline.names.topics)


def _message(id_, text):
    return msgspec.json.encode({"id": id_, "text": text})
