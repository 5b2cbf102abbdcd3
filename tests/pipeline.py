"""One namespace's topics, seen from outside."""

import json
from contextlib import closing, contextmanager
from dataclasses import replace

from kafka import KafkaConsumer, KafkaProducer
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ConfigResource,
    KafkaAdminClient,
    ResourcePattern,
    ResourceType,
)

from tests.servers import wait_until
from workers.kafka import open_producer
from workers.kafka.cluster import Cluster
from workers.kafka.port import SizeLimits
from workers.runtime.settings import KafkaSettings, Names

CLIENTS = ["kafka-python", "confluent"]
GUARANTEES = ["at-least-once", "exactly-once"]


class _NotUtf8(str):
    def encode(self, *_):
        return b"\xff"


# Only kafka-python's producer can be made to write such a name.
BAD_HEADERS = [("before", b"v"), (_NotUtf8("x"), b"v"), ("after", b"v")]


class Pipeline:
    """Creates the topics. Reads see committed records only."""

    def __init__(self, kafka, namespace, partitions=3):
        self.names = Names(namespace)
        self.settings = KafkaSettings(kafka.bootstrap, "confluent", kafka_timeout=240)
        with self.cluster() as cluster:
            cluster.create_topics(self.names.topics, partitions)

    def cluster(self):
        return Cluster(self.settings)

    def configure(self, topic, settings):
        """Change a topic's settings."""
        with self._admin() as admin:
            answer = admin.alter_configs([ConfigResource("topic", topic, settings)])
        assert answer["topic"][topic] == "OK", answer

    def settings_of(self, topic):
        with self._admin() as admin:
            found = admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
        return {name: each["value"] for name, each in found["topic"][topic].items()}

    def permit(self, user, operations, kind, name, *, permission="ALLOW", pattern="LITERAL"):
        """Add ACLs and return them. A resource that has any is closed to all others."""
        resource = ResourcePattern(ResourceType[kind], name, ACLResourcePatternType[pattern])
        acls = [
            ACL(f"User:{user}", "*", ACLOperation[each], ACLPermissionType[permission], resource)
            for each in operations.split()
        ]
        with self._admin() as admin:
            assert not admin.create_acls(acls)["failed"]
        return acls

    @contextmanager
    def refusing(self, operation, topic):
        """Make the broker refuse an operation on a topic, to clients that haven't logged in."""
        self.permit("ANONYMOUS", "ALL", "TOPIC", topic)
        denial = self.permit("ANONYMOUS", operation, "TOPIC", topic, permission="DENY")
        yield
        self.revoke(denial)

    def revoke(self, acls):
        with self._admin() as admin:
            admin.delete_acls(acls)

    def _admin(self):
        return KafkaAdminClient(bootstrap_servers=self.settings.kafka_bootstrap)

    def send(self, messages, *, topic=None, keys=None, headers=None, **settings):
        """Produce bytes as they are, and anything else as JSON."""
        values = [m if m is None or isinstance(m, bytes) else to_json(m) for m in messages]
        settings = replace(self.settings, **settings)
        with closing(open_producer(settings, SizeLimits(50_000_000))) as producer:
            producer.send(
                topic or self.names.documents, keys or [None] * len(values), values, headers
            )
            producer.flush()

    def send_with_bad_header(self, topic, messages, *, partition=0, codec=None, abort=False):
        """Write one stored batch, in which the middle record has a header name that isn't UTF-8."""
        with KafkaProducer(
            bootstrap_servers=self.settings.kafka_bootstrap,
            compression_type=codec,
            linger_ms=10_000,
            transactional_id=f"{topic}.sender",
        ) as producer:
            producer.init_transactions()
            producer.begin_transaction()
            for number, message in enumerate(messages):
                headers = BAD_HEADERS if number == len(messages) // 2 else [("trace", b"t")]
                producer.send(topic, to_json(message), None, headers, partition)
            producer.flush()
            (producer.abort_transaction if abort else producer.commit_transaction)()

    def records(self, topic):
        """Return (key, value, headers) for each record."""
        with self.cluster() as cluster:
            return [
                record
                for batch in cluster.read(topic)
                for record in zip(batch.keys, batch.values, batch.headers, strict=True)
            ]

    def messages(self, topic):
        return [json.loads(value) for _, value, _ in self.records(topic)]

    def labels(self):
        return self.messages(self.names.labels)

    def lag(self):
        with self.cluster() as cluster:
            lags = cluster.lag(self.names.worker_group, self.names.named_documents)
        return sum(lag.waiting for lag in lags.values())

    def wait_until_stable(self, *topics):
        """Wait until no open transaction hides a record of these topics."""
        with (
            self.cluster() as cluster,
            KafkaConsumer(bootstrap_servers=self.settings.kafka_bootstrap) as uncommitted,
        ):
            for topic in topics:
                ends = uncommitted.end_offsets(list(cluster.ends(topic)))
                wait_until(lambda t=topic, e=ends: all(cluster.ends(t)[p] >= e[p] for p in e))

    def drain(self, *workers, timeout=120):
        """Wait until the workers have committed every document."""
        wait = workers[0].wait_until if workers else wait_until
        wait(lambda: self.lag() == 0, "the lag to reach 0", timeout=timeout, interval=0.2)


def publish(cli, model, *rollout):
    """Publish to the Redis of `cli` from this process, which is quicker than the command."""
    registry = cli.registry()
    registry.publish(model, *rollout)
    return registry


def to_json(message):
    return json.dumps(message, ensure_ascii=False).encode()
