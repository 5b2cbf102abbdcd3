"""What `textcls status` would say, and the learners' reports, kept fresh while a page is open.

Each server has a thread, so that one that hangs delays no news of the other.
"""

from contextlib import suppress
from typing import Any

from textcls.errors import TextclsError
from workers.console.demand import OnDemand
from workers.console.learning import describe_learner
from workers.kafka.cluster import Cluster, NotAuthorisedError
from workers.messages.tasks import about_task
from workers.monitor.service import Monitor
from workers.runtime.settings import KafkaSettings
from workers.status.drift import drift_warnings
from workers.status.redis import check_redis
from workers.status.topics import check_topics

_PATIENCE_SECONDS = 30


class _OwnView(Cluster):
    """A monitor's ACLs need not show it every topic. One that they hide is taken to exist."""

    def partitions(self, topic: str) -> list[int]:
        try:
            return super().partitions(topic)
        except NotAuthorisedError:
            return [0]


class TopicLookout(OnDemand):
    def __init__(self, kafka: KafkaSettings, monitor: Monitor) -> None:
        super().__init__("topic lookout", 3.0, _PATIENCE_SECONDS)
        self._cluster, self._monitor = _OwnView(kafka), monitor
        self.rest()

    def rest(self) -> None:
        self.problems: list[str] = []
        self._cluster.close()

    def work(self) -> None:
        registry = self._monitor.tasks.main.reloader.registry
        try:
            _, self.problems = check_topics(self._monitor.names, self._cluster, registry)
        except TextclsError as error:
            self._cluster.close()
            self.problems = [] if self._monitor.lag.problem else [str(error)]


class RedisLookout(OnDemand):
    def __init__(self, monitor: Monitor) -> None:
        super().__init__("Redis lookout", 2.0, _PATIENCE_SECONDS)
        self._tasks = monitor.tasks
        self.rest()

    def rest(self) -> None:
        self.problems: list[str] = []
        self.warnings: list[str] = []
        self.learners: dict[str, dict[str, Any] | None] = {}

    def work(self) -> None:
        self.problems = check_redis(self._tasks.main.reloader.registry).problems
        warnings = []
        for name, task in self._tasks.current.items():
            with suppress(TextclsError):  # which is among the problems
                self.learners[name] = describe_learner(task.reloader.registry)
                found = drift_warnings(task.reloader.registry, task.reloader)
                warnings += [about_task(name, warning) for warning in found]
        self.warnings = warnings
