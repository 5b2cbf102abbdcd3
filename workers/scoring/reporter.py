"""What a worker tells Redis, off its hot path: a heartbeat, and the counts of committed batches."""

import contextlib
import os
import socket
import threading
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from textcls.features.rows import TermRows, join_rows
from textcls.model.fitted import Model
from workers.runtime.background import Background
from workers.store.connection import StoreError
from workers.store.heartbeats import HTTP_MARK, Heartbeat, beat, forget
from workers.store.reloader import Reloader
from workers.store.stream import Stream

REPORT_SECONDS = 2.0
# Terms that one report may hold. Past it the stream is sampled, so that cost and memory stay flat.
MAX_TERMS = 500_000


class Scored(NamedTuple):
    """A batch's terms for one model, with a partition and an offset for each row."""

    model: Model
    terms: TermRows
    topic: str
    partitions: Sequence[int]
    offsets: Sequence[int]
    topic_id: str = ""
    rows: Sequence[int] = ()  # each document's number in its message, if messages have rows


class Reporter(Background):
    def __init__(self, reloader: Reloader, *, over_http: bool = False) -> None:
        super().__init__("reporter", REPORT_SECONDS)
        self._reloader, self._registry = reloader, reloader.registry
        self._name = f"{socket.gethostname()}:{os.getpid()}{HTTP_MARK if over_http else ''}"
        self._lock = threading.Lock()
        self._waiting: list[Scored] = []
        self._size = 0
        self.worker_problem: Callable[[], str | None] = lambda: None

    @property
    def wants_counts(self) -> bool:
        """While this is false, a batch need not keep its terms."""
        return self._size < MAX_TERMS

    def count(self, batch: Scored) -> None:
        """Hand over a batch, once it is committed."""
        with self._lock:
            if self._waiting and self._waiting[0].model is not batch.model:
                # Waiting counts would keep each replaced model in memory until the next report.
                self._waiting, self._size = [], 0
            if self.wants_counts and len(batch.terms):
                self._waiting.append(batch)
                self._size += len(batch.terms.ids) + len(batch.terms) + 100

    def step(self) -> None:
        # The reloader reports an outage.
        with contextlib.suppress(StoreError):
            # First, since a full Redis takes a heartbeat but refuses counts.
            beat(self._registry, self._heartbeat())
            self._send_counts()

    def finish(self) -> None:
        with contextlib.suppress(StoreError):
            forget(self._registry, self._name)
            self._send_counts()

    def _send_counts(self) -> None:
        with self._lock:
            waiting, self._waiting, self._size = self._waiting, [], 0
        waiting.sort(key=lambda batch: batch.topic)
        for (topic, topic_id), run in groupby(waiting, lambda batch: (batch.topic, batch.topic_id)):
            batches = list(run)
            Stream(self._registry, batches[0].model).add(
                join_rows([batch.terms for batch in batches]),
                topic,
                np.concatenate([batch.partitions for batch in batches], dtype=np.int64),
                np.concatenate([batch.offsets for batch in batches], dtype=np.int64),
                topic_id,
                np.concatenate([b.rows or np.zeros_like(b.offsets) for b in batches]),
            )

    def _heartbeat(self) -> Heartbeat:
        now = self._registry.now()
        serving = self._reloader.current()
        problem = self._reloader.problem or self.worker_problem()
        if serving is None:
            return Heartbeat(self._name, now, problem=problem)
        active = serving.active
        candidate = serving.candidate.model.version if serving.candidate else None
        return Heartbeat(self._name, now, active.model.version, active.epoch, candidate, problem)
