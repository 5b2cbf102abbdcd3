"""The workers of one namespace in a fault run, and what can be done to them and their topics."""

import os
import random
import signal
import time
from contextlib import suppress
from dataclasses import replace
from itertools import batched, count, islice

from kafka import KafkaAdminClient, KafkaProducer

from tests.corpora import sample_model, sample_rows
from tests.ledger import Ledger
from tests.pipeline import Pipeline, publish, to_json
from tests.servers import wait_until
from workers.kafka.cluster import Cluster
from workers.kafka.port import KafkaError

SESSION_SECONDS = 4
BAD_EVERY = 500
PARTITIONS = 6
_FIRST_EXTRA_ID = 10**9


def recreate_topic(pipeline, topic, partitions=PARTITIONS):
    with pipeline.cluster() as cluster:
        cluster.delete_topics([topic])
        wait_until(lambda: cluster.create_topics([topic], partitions, replication=1))


class Fleet:
    def __init__(self, cli, kafka, client, guarantee, program, seed, rate):
        cli.env |= {
            "TEXTCLS_KAFKA_CLIENT": client,
            "TEXTCLS_GUARANTEE": guarantee,
            "TEXTCLS_KAFKA_SESSION_TIMEOUT": SESSION_SECONDS,
            "TEXTCLS_KAFKA_TIMEOUT": SESSION_SECONDS,
            "TEXTCLS_STARTUP_TIMEOUT": 120,
        }
        self.cli, self.program, self.rate, self.workers = cli, program, rate, []
        self.chance = random.Random(seed)
        self.pipeline = Pipeline(kafka, cli.namespace, PARTITIONS)
        self.ledger, self._extra_ids = Ledger(self.pipeline), count(_FIRST_EXTRA_ID)
        self.models = [sample_model("full"), sample_model("weak")]
        self.texts = [row["text"][:40] for row in sample_rows("test")]
        for model in reversed(self.models):
            publish(cli, model)

    def feed(self, numbers, impatient):
        """Send in two bursts, so that the second meets the fault's aftermath; or at `rate`."""
        send = self._send_until_taken if impatient else self.pipeline.send
        size = -(-(self.rate or len(numbers)) // 2)
        for burst in batched(numbers, size or 1, strict=False):
            send([self._message(n) for n in burst], keys=[b"%d" % n for n in burst])
            time.sleep(0.5)

    def send_extra(self, how_many=50):
        numbers = list(islice(self._extra_ids, how_many))
        self.pipeline.send(list(map(self._message, numbers)), keys=[b"%d" % n for n in numbers])

    def _send_until_taken(self, messages, keys):
        """A producer waits for a frozen leader until it times out. A repeat is a new document."""

        def taken():
            with suppress(KafkaError):
                self.pipeline.send(messages, keys=keys, kafka_timeout=15)
                return True

        wait_until(taken, "the brokers to take a burst")

    def _message(self, number):
        if number % BAD_EVERY == 0 and number < _FIRST_EXTRA_ID:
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
            for worker, earlier in zip(workers, before, strict=True):
                if worker.metric("textcls_documents_total") > earlier:
                    return worker
            time.sleep(0.1 if self.rate else 0)
        return workers[0]

    def scale_up(self):
        self.workers.append(self.cli.start("worker", program=self.program))

    def scale_down(self):
        worker = self.wait_until_busy()
        assert worker.stop() == 0, worker.log
        self.workers.remove(worker)
        if len(self.workers) < 2:
            self.scale_up()

    def kill(self):
        worker = self.wait_until_busy()
        worker.kill()
        self.workers.remove(worker)
        self.scale_up()

    def freeze(self):
        worker = self.wait_until_busy()
        worker.freeze()
        time.sleep(SESSION_SECONDS + 3)
        worker.thaw()

    def stop_child(self):
        """A worker with two processes joins, has one stopped until it is replaced, and leaves."""
        worker = self.cli.start("worker", "--processes", 2, program=self.program)
        worker.wait_until(lambda: len(worker.connected_processes()) == 2)

        def has_labelled():
            self.send_extra()
            return worker.metric("textcls_documents_total") > 0

        worker.wait_until(has_labelled, "a label", interval=0.5)
        self.send_extra()
        os.kill(self.chance.choice(worker.connected_processes()), signal.SIGSTOP)
        self.send_extra()
        worker.wait_until(lambda: len(worker.connected_processes()) == 3, "a new process")
        assert worker.stop() == 0, worker.log

    def swap_model(self):
        self.wait_until_busy()
        self._change_model(lambda: publish(self.cli, self.models[0]))

    def roll_back(self):
        self._change_model(self.cli.registry().rollback)

    def _change_model(self, change):
        self.models.reverse()
        change()
        for worker in self.workers:
            version = self.models[0].version
            worker.wait_until(lambda w=worker, v=version: w.metric("textcls_model_info", model=v))
        self.send_extra()

    def work_without_redis(self):
        for worker in self.workers:
            worker.wait_until(lambda w=worker: w.metric("textcls_redis_up") == 0, interval=0.2)
        self.send_extra()
        self.catch_up()

    def recreate_topic(self):
        self.ledger.note_topic(doomed=True)
        recreate_topic(self.pipeline, self.pipeline.names.documents)

    def recreate_topic_while_frozen(self):
        """The new topic outgrows the old, so that a worker's old positions look valid in it."""
        longest = self.ledger.note_topic(doomed=True)
        worker = self.chance.choice(self.workers)
        worker.freeze()
        recreate_topic(self.pipeline, self.pipeline.names.documents)
        self.send_extra(PARTITIONS * (longest + 50))
        worker.thaw()

    def add_partition(self):
        topic, bootstrap = self.pipeline.names.documents, self.pipeline.settings.kafka_bootstrap
        with (
            self.pipeline.cluster() as cluster,
            KafkaAdminClient(bootstrap_servers=bootstrap) as admin,
        ):
            wanted = len(cluster.partitions(topic)) + 1
            admin.create_partitions({topic: wanted})
            wait_until(lambda: len(cluster.partitions(topic)) == wanted)
        self.send_extra()

    def abort_transaction(self):
        """Nothing follows it, and the lag must still reach 0."""
        topic, bootstrap = self.pipeline.names.documents, self.pipeline.settings.kafka_bootstrap
        with KafkaProducer(bootstrap_servers=bootstrap, transactional_id=topic) as producer:
            producer.init_transactions()
            producer.begin_transaction()
            for number in islice(self._extra_ids, 50):
                producer.send(topic, to_json(self._message(number)), b"%d" % number)
            producer.flush()
            producer.abort_transaction()
        self.pipeline.wait_until_stable(topic)
        self.catch_up()

    def refuse_labels(self):
        """Hold the refusal until a worker has met it."""
        before = self._errors()

        def met():
            self.send_extra()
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
        self.wait_ready()
        self.pipeline.drain(*self.workers, timeout=600)
        for worker in self.workers:
            assert worker.stop() == 0, worker.log
        names = self.pipeline.names
        # A killed worker's open transaction hides what follows it, until the broker aborts it.
        self.pipeline.wait_until_stable(names.labels, names.dead_letters)
        return self.ledger.verdict()
