"""Stream documents through workers while things break, then count what was lost or doubled."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from tests.corpora import sample_model, sample_rows
from tests.pipeline import Pipeline, publish
from tests.servers import Cli, wait_until
from tests.servers.cli import PROGRAM
from workers.dead_letters import Notes
from workers.kafka.cluster import Cluster
from workers.kafka.port import KafkaError

FAULTS = [
    "kill",
    "freeze",
    "scale_up",
    "scale_down",
    "restart_broker",
    "restart_redis",
    "swap_model",
    "refuse_labels",
]
# For a `KafkaCluster`: what happens to the broker that leads a partition of the documents.
FAILOVERS = ["freeze_leader", "kill_leader", "stop_leader"]
SESSION_SECONDS = 4
BAD_EVERY = 500


@dataclass
class Verdict:
    documents: int
    lost: int
    duplicates: int
    dead_letters: int
    models: int


def draw_faults(count, seed):
    """Return every kind once, then more at random, in a random order."""
    chance = random.Random(seed)
    faults = FAULTS + chance.choices(FAULTS, [4, 3, 1, 1, 1, 1, 1, 1], k=count - len(FAULTS))
    chance.shuffle(faults)
    return faults


def run_faults(
    kafka, redis, directory, setups, documents, faults, *, seed=0, workers=3, program=(PROGRAM,)
):
    """Return a verdict for each (client, guarantee). They run side by side, on the same servers."""
    chance = random.Random(seed)
    with ExitStack() as stack, ThreadPoolExecutor(2 * len(setups)) as pool:
        fleets = []
        for client, guarantee in setups:
            folder = directory / f"{client}-{guarantee}"
            folder.mkdir()
            cli = stack.enter_context(Cli(folder, kafka, redis))
            # Small batches put a worker between a write and a commit for most of a burst.
            cli.env["TEXTCLS_BATCH_SIZE"] = max(50, documents // len(faults) // 50)
            fleets.append(Fleet(cli, kafka, client, guarantee, program, seed))
        for fleet in fleets * workers:
            fleet.scale_up()
        for number, fault in enumerate(faults):
            for fleet in fleets:
                fleet.wait_ready()
            share = range(
                documents * number // len(faults), documents * (number + 1) // len(faults)
            )
            feeding = [pool.submit(fleet.feed, share, fault in FAILOVERS) for fleet in fleets]
            if fault.startswith("restart"):
                fleets[0].wait_until_busy()
                server = kafka if fault == "restart_broker" else redis
                chance.choice([server.kill, server.stop])()
                server.start()
            elif fault in FAILOVERS:
                leader = chance.choice(kafka.leaders(fleets[0].pipeline.names.documents))
                fleets[0].wait_until_busy()
                getattr(leader, fault.removesuffix("_leader"))()
                # The work must get done while the broker is away.
                wait(feeding)
                list(pool.map(Fleet.catch_up, fleets))
                if fault == "stop_leader":
                    check_replication(kafka, f"created-{number}")
                kafka.start()
            else:
                list(pool.map(Fleet.suffer, fleets, [fault] * len(fleets)))
            for future in feeding:
                future.result()
        return {setup: fleet.verdict() for setup, fleet in zip(setups, fleets, strict=True)}


def check_replication(kafka, namespace):
    """Topics get three replicas, and need two in sync, even if made while a broker is down."""
    topic = Pipeline(kafka, namespace).names.labels
    assert {len(partition["replica_nodes"]) for partition in kafka.partitions(topic)} == {3}
    assert kafka.setting(topic, "min.insync.replicas") == "2"


class Fleet:
    """The workers of one namespace."""

    def __init__(self, cli, kafka, client, guarantee, program, seed):
        cli.env |= {
            "TEXTCLS_KAFKA_CLIENT": client,
            "TEXTCLS_GUARANTEE": guarantee,
            "TEXTCLS_KAFKA_SESSION_TIMEOUT": SESSION_SECONDS,
            "TEXTCLS_KAFKA_TIMEOUT": SESSION_SECONDS,
            "TEXTCLS_STARTUP_TIMEOUT": 120,
        }
        self.cli, self.program, self.workers = cli, program, []
        self.chance = random.Random(seed)
        self.pipeline = Pipeline(kafka, cli.namespace, partitions=6)
        self.models = [sample_model("full"), sample_model("weak")]
        self.texts = [row["text"][:40] for row in sample_rows("test")]
        publish(cli, self.models[0])

    def feed(self, numbers, impatient):
        """Send in two bursts, so that the second meets the fault's aftermath."""
        send = self._send_until_taken if impatient else self.pipeline.send
        for burst in (numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]):
            send([self._message(n) for n in burst], keys=[b"%d" % n for n in burst])
            time.sleep(0.5)

    def _send_until_taken(self, messages, keys):
        """A producer waits for a frozen leader until it times out. A repeat is a new document."""

        def taken():
            with suppress(KafkaError):
                self.pipeline.send(messages, keys=keys, kafka_timeout=15)
                return True

        wait_until(taken, "the brokers to take a burst")

    def _message(self, number):
        if number % BAD_EVERY == 0:
            return b"{broken"
        return {"id": number, "text": self.texts[number % len(self.texts)]}

    def wait_ready(self):
        for worker in self.workers:
            worker.wait_ready()

    def wait_until_busy(self):
        """Return a worker that has just committed; after two seconds, any."""
        workers = self.chance.sample(self.workers, len(self.workers))
        before = [worker.metric("textcls_documents_total") for worker in workers]
        deadline = time.monotonic() + 2
        while time.monotonic() < deadline:
            for worker, count in zip(workers, before, strict=True):
                if worker.metric("textcls_documents_total") > count:
                    return worker
        return workers[0]

    def suffer(self, fault):
        if fault == "refuse_labels":
            self.refuse_labels()
        elif fault == "scale_up":
            self.scale_up()
        else:
            getattr(self, fault)(self.wait_until_busy())

    def scale_up(self):
        self.workers.append(self.cli.start("worker", program=self.program))

    def scale_down(self, worker):
        assert worker.stop() == 0, worker.log
        self.workers.remove(worker)
        if len(self.workers) < 2:
            self.scale_up()

    def kill(self, worker):
        worker.kill()
        self.workers.remove(worker)
        self.scale_up()

    def freeze(self, worker):
        worker.freeze()
        time.sleep(SESSION_SECONDS + 3)
        worker.thaw()

    def swap_model(self, _):
        self.models.reverse()
        publish(self.cli, self.models[0])
        for worker in self.workers:
            version = self.models[0].version
            worker.wait_until(lambda w=worker, v=version: w.metric("textcls_model_info", model=v))
        self.pipeline.send([self._message(1)] * 50)

    def refuse_labels(self):
        """Hold the refusal until a worker has met it."""
        before = self._errors()

        def met():
            self.pipeline.send([self._message(1)] * 50)
            return self._errors() > before

        with self.pipeline.refusing("WRITE", self.pipeline.names.labels):
            self.workers[0].wait_until(met, "a refused write", interval=0.5)

    def catch_up(self):
        def drained():
            # The check's own connection may be to the broker that failed.
            with suppress(KafkaError), Cluster(settings) as cluster:
                lags = cluster.lag(names.worker_group, [names.documents])
                return lags and not any(lag.waiting for lag in lags.values())

        names, settings = self.pipeline.names, replace(self.pipeline.settings, kafka_timeout=10)
        self.workers[0].wait_until(drained, "the lag to reach 0", timeout=240, interval=1)

    def _errors(self):
        return sum(worker.metric("textcls_kafka_errors_total") for worker in self.workers)

    def verdict(self):
        """Match each record of the documents topic, by its offset, with what came of it."""
        self.wait_ready()
        self.pipeline.drain(*self.workers, timeout=600)
        for worker in self.workers:
            assert worker.stop() == 0, worker.log
        names = self.pipeline.names
        # A killed worker's open transaction hides what follows it, until the broker aborts it.
        self.pipeline.wait_until_stable(names.labels, names.dead_letters)
        with self.pipeline.cluster() as cluster:
            sent = {
                place
                for batch in cluster.read(names.documents)
                for place in zip(batch.partitions, batch.offsets, strict=True)
            }
        labels = self.pipeline.labels()
        dead = [Notes.read(headers) for *_, headers in self.pipeline.records(names.dead_letters)]
        seen = Counter((label["partition"], label["offset"]) for label in labels)
        seen.update((notes.partition, notes.offset) for notes in dead)
        return Verdict(
            documents=len(sent),
            lost=len(sent - seen.keys()),
            duplicates=seen.total() - len(seen),
            dead_letters=len({(notes.partition, notes.offset) for notes in dead}),
            models=len({label["model"] for label in labels}),
        )
