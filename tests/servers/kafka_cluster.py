"""Three Kafka nodes, each a broker and a controller. Any one may fail."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource

from tests.servers.kafka import KafkaServer
from tests.servers.processes import free_port, wait_until


class KafkaCluster:
    """`nodes` is by id. Kafka's own topics have three replicas."""

    def __init__(self, directory):
        controllers = {number: f"127.0.0.1:{free_port()}" for number in (1, 2, 3)}
        settings = {
            "controller.quorum.voters": ",".join(f"{n}@{at}" for n, at in controllers.items()),
            "authorizer.class.name": "",
            "controlled.shutdown.enable": "true",
            "offsets.topic.replication.factor": 3,
            "offsets.topic.num.partitions": 3,
            "transaction.state.log.replication.factor": 3,
            "transaction.state.log.min.isr": 2,
            "transaction.state.log.num.partitions": 3,
            "broker.session.timeout.ms": 9000,
            "leader.imbalance.check.interval.seconds": 5,
        }
        self.nodes = {
            n: KafkaServer(
                Path(directory, str(n)), controller=at, settings=settings | {"node.id": n}
            )
            for n, at in controllers.items()
        }
        self.bootstrap = ",".join(node.bootstrap for node in self.nodes.values())
        self.env = {"TEXTCLS_KAFKA_BOOTSTRAP": self.bootstrap}

    def partitions(self, *topics):
        """Describe the partitions of these topics, or of all."""
        with KafkaAdminClient(bootstrap_servers=self.bootstrap) as admin:
            found = admin.describe_topics(list(topics) or None)
        return [partition for topic in found for partition in topic["partitions"]]

    def setting(self, topic, name):
        with KafkaAdminClient(bootstrap_servers=self.bootstrap) as admin:
            found = admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
        return found["topic"][topic][name]["value"]

    def leaders(self, topic):
        return [self.nodes[partition["leader_id"]] for partition in self.partitions(topic)]

    def start(self):
        """Start the nodes that are down, and wait until every replica has caught up."""
        # A node answers only once there is a quorum.
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(KafkaServer.start, self.nodes.values()))
        wait_until(
            lambda: all(len(p["isr_nodes"]) == 3 for p in self.partitions()),
            "the replicas to catch up",
            interval=1,
        )
        return self

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        for node in self.nodes.values():
            node.kill()
