"""Takes the desk's answers from Redis to the feedback topic, at least once."""

from collections.abc import Callable, Iterable

from textcls.errors import TextclsError
from workers.kafka import open_producer
from workers.kafka.cluster import Cluster
from workers.kafka.port import Producer
from workers.runtime.background import Background
from workers.runtime.settings import KafkaSettings
from workers.store.desk import DeskStore


class Courier(Background):
    """Runs with no page open too, and connects to Kafka only once there is an answer to send."""

    def __init__(
        self, kafka: KafkaSettings, topic: str, stores: Callable[[], Iterable[DeskStore]]
    ) -> None:
        super().__init__("courier", 1.0)
        self.problem: str | None = None
        self._kafka, self._topic, self._stores = kafka, topic, stores
        self._cluster = Cluster(kafka)
        self._producer: Producer | None = None

    def step(self) -> None:
        try:
            waiting = [store for store in self._stores() if store.has_unsent()]
            if not waiting:
                self.problem = None
            for store in waiting:
                if store.due():
                    self._send(store)
        except TextclsError as error:
            self.problem = str(error)
            self.finish()

    def finish(self) -> None:
        self._cluster.close()
        if self._producer:
            self._producer.close()
        self._producer = None

    def _send(self, store: DeskStore) -> None:
        # First, so that during an outage answers stay untried, and can be taken back.
        self._cluster.require(self._topic)
        producer = self._producer = self._producer or open_producer(self._kafka)
        answers = store.claim()
        keys = [answer.key.encode() for answer in answers]
        producer.send(self._topic, keys, [answer.feedback.encode() for answer in answers])
        producer.flush()
        store.confirm(answers)
        self.problem = None
