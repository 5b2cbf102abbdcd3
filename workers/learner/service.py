"""One learner process. It works in rounds, and only while it holds its task's lease."""

import logging
import threading
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from prometheus_client import CollectorRegistry, ProcessCollector

from textcls.errors import TextclsError
from textcls.model.fitted import Model
from textcls.training import retrain
from workers.kafka.cluster import Cluster
from workers.kafka.port import KafkaError
from workers.learner.archive import Archive
from workers.learner.coach import Coach, Overtaken
from workers.learner.intake import Intake
from workers.learner.lessons import FirstFile, Row
from workers.learner.metrics import LearnerMetrics
from workers.learner.settings import LearnerSettings
from workers.learner.texts import TextFinder
from workers.learner.unlabelled import RecentTraffic
from workers.messages.documents import DocumentReader
from workers.runtime.background import Background
from workers.runtime.endpoints import LEARNER_PORT, Health, serve_endpoints
from workers.runtime.memory import release_freed_memory
from workers.store.connection import StoreError
from workers.store.learning import LEASE_SECONDS, Learning, LearningStore, LeaseLostError
from workers.store.registry import Registry, open_registry
from workers.store.tasks import find_task

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2.0


class _Stopped(Exception):
    """Ends a training early."""


class _Lease(Background):
    def __init__(self, store: LearningStore, holder: str) -> None:
        super().__init__("lease", LEASE_SECONDS / 5)
        self._hold = partial(store.hold_lease, holder)

    def step(self) -> None:
        with suppress(StoreError):
            self._hold()

    def finish(self) -> None:
        with suppress(StoreError):
            self._hold(0)


class Learner:
    def __init__(
        self, settings: LearnerSettings, task: str, first: FirstFile, stop: threading.Event
    ) -> None:
        self._settings, self._task, self._first, self._stop = settings, task, first, stop
        self._name = uuid.uuid4().hex
        self._main = open_registry(settings.registry, settings.names.namespace)
        names, learning = settings.names, settings.learning
        self._cluster = cluster = Cluster(settings.kafka)
        reader = DocumentReader(settings.documents)
        finder = TextFinder(cluster, names, reader, learning.search_depth)
        self._archive = Archive(cluster, settings.kafka, names, task)
        self._intake = Intake(cluster, names, self._archive, finder, learning.learn_interval)
        self._traffic = RecentTraffic(cluster, names, reader, learning.unlabelled_sample)
        self._state: Learning | None = None  # while it leads
        self._last_state: dict[str, Learning] = {}
        self._problem: str | None = "starting"
        self._coach_problem: str | None = None

    def health(self) -> Health:
        state = self._state.activity if self._state else "standing by for another learner"
        return Health(True, not self._problem, self._problem or state)

    def run(self) -> None:
        metrics = CollectorRegistry()
        metrics.register(
            LearnerMetrics(self._task, lambda: self._state, lambda: bool(self._problem))
        )
        ProcessCollector(registry=metrics)
        endpoints = serve_endpoints(self._settings.endpoints, LEARNER_PORT, metrics, self.health)
        with endpoints, self._cluster, suppress(_Stopped):
            self._wait_for_servers()
            while not self._stop.is_set():
                try:
                    self._lead(find_task(self._main, self._task))
                except LeaseLostError:
                    self._problem = None
                except TextclsError as error:
                    self._report(error)
                self._state = None
                self._stop.wait(_RETRY_SECONDS)

    def _wait_for_servers(self) -> None:
        """Give up only on a server that has never answered: its address is likely wrong."""
        deadline = time.monotonic() + self._settings.startup.startup_timeout
        while not self._stop.is_set():
            try:
                self._main.now()
                self._cluster.partitions(self._settings.names.feedback)
                return
            except TextclsError as error:
                if time.monotonic() > deadline:
                    raise
                self._report(error)
                self._stop.wait(_RETRY_SECONDS)

    def _lead(self, registry: Registry) -> None:
        """Work until the lease is lost, Redis fails, or the task is removed."""
        store, learning = LearningStore(registry), self._settings.learning
        if not store.hold_lease(self._name):
            raise LeaseLostError
        # If Redis has lost the state, our own shadow would pass for a person's.
        state = store.read() or self._last_state.get(registry.namespace) or Learning()
        self._state, self._last_state = state, {registry.namespace: state}

        def save() -> None:
            state.updated_at, state.problem = registry.now(), self._problem
            store.write(self._name, state)

        coach = Coach(registry, self._first, self._train, state, save, promote=learning.promote)
        with _Lease(store, self._name):
            while find_task(self._main, self._task).namespace == registry.namespace:
                if not store.hold_lease(self._name):
                    raise LeaseLostError
                self._round(coach)
                save()
                if self._stop.wait(learning.learn_interval):
                    return

    def _round(self, coach: Coach) -> None:
        try:
            self._archive.create()
            self._intake.collect()
            self._problem = self._coach_problem  # which stands while a training is tried again
            try:
                coach.step(self._archive.examples.values())
            except Overtaken as error:
                log.info("%s", error)
            except TextclsError as error:
                self._coach_problem = str(error)
                raise
            self._problem = self._coach_problem = None
        except LeaseLostError, StoreError:
            self._coach_problem = None
            raise
        except TextclsError as error:
            self._report(error)

    def _train(self, like: Model, rows: Sequence[Row], *, plain: bool = False) -> Model:
        def check(*_: object) -> None:
            if self._stop.is_set():
                raise _Stopped

        documents, learning = [row.document for row in rows], self._settings.learning
        if plain:
            return retrain(like, documents, preset="fast", progress=check)
        sample = self._traffic.sample(self._archive.deleted)
        if self._state:
            self._state.unlabelled = len(sample) + len(self._first.unlabelled)
        try:
            return retrain(
                like,
                documents,
                unlabelled=chain(self._first.unlabelled, sample),
                vectors=learning.vectors,
                preset=learning.preset,
                progress=check,
            )
        finally:
            release_freed_memory()

    def _report(self, error: TextclsError) -> None:
        if isinstance(error, KafkaError):
            self._cluster.close()
        if str(error) != self._problem:
            log.warning("%s; trying again", error)
        self._problem = str(error)
