"""Several worker processes behind one set of endpoints."""

import logging
import multiprocessing
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from multiprocessing.connection import Connection

from prometheus_client import CollectorRegistry, Metric
from prometheus_client.registry import Collector

from textcls.errors import TextclsError
from workers.endpoints import Health
from workers.signals import stop_on_signals

Expose = Callable[[CollectorRegistry, Callable[[], Health]], AbstractContextManager[object]]
Service = Callable[[threading.Event, Expose], None]

_ANSWER_SECONDS = 2.0
_STOP_SECONDS = 60.0

log = logging.getLogger(__name__)


def supervise(service: Service, processes: int, stop: threading.Event, expose: Expose) -> None:
    """Run copies of a picklable service. A killed one is replaced; one that fails ends all."""
    family = _Family()
    registry = CollectorRegistry()
    registry.register(family)
    try:
        with expose(registry, family.health):
            family.children.extend(_Child(service) for _ in range(processes))
            while not stop.wait(0.5):
                for number, child in enumerate(family.children):
                    status = child.process.exitcode
                    if status is not None and status > 0:
                        raise TextclsError(child.last_words())
                    if status is not None and not stop.is_set():
                        log.warning("replacing a process", extra={"status": status})
                        family.children[number] = _Child(service)
    finally:
        family.stop()


class _Child:
    def __init__(self, service: Service) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._errors = context.SimpleQueue()
        self.process = context.Process(target=_serve, args=(service, theirs, self._errors.put))
        self.process.start()
        theirs.close()
        self._lock = threading.Lock()
        self._owes_answer = False
        self._has_answered = False

    def report(self) -> tuple[Health, list[Metric]]:
        with self._lock, suppress(OSError, EOFError):
            if self._owes_answer and self._pipe.poll():
                self._pipe.recv()
                self._owes_answer = False
            if not self._owes_answer:
                self._pipe.send_bytes(b"")
                self._owes_answer = True
            if self._pipe.poll(_ANSWER_SECONDS if self._has_answered else 0.2):
                answer: tuple[Health, list[Metric]] = self._pipe.recv()
                self._owes_answer, self._has_answered = False, True
                return answer
            if self._has_answered:
                return Health(False, False, "a process doesn't answer"), []
        return Health(True, False, "starting"), []

    def last_words(self) -> str:
        return "a worker process failed" if self._errors.empty() else str(self._errors.get())


class _Family(Collector):
    def __init__(self) -> None:
        self.children: list[_Child] = []

    def health(self) -> Health:
        """Return the worst."""
        return min((c.report()[0] for c in self.children), default=Health(True, False, "starting"))

    def collect(self) -> Iterator[Metric]:
        merged: dict[str, Metric] = {}
        for number, child in enumerate(self.children):
            for metric in child.report()[1]:
                empty = Metric(metric.name, metric.documentation, metric.type)
                merged.setdefault(metric.name, empty).samples.extend(
                    sample._replace(labels={**sample.labels, "process": str(number)})
                    for sample in metric.samples
                )
        yield from merged.values()

    def stop(self) -> None:
        for child in self.children:
            child.process.terminate()
        for child in self.children:
            child.process.join(_STOP_SECONDS)
            child.process.kill()


def _serve(service: Service, pipe: Connection, report_error: Callable[[str], None]) -> None:
    stop = stop_on_signals()

    def answer(registry: CollectorRegistry, health: Callable[[], Health]) -> None:
        with suppress(EOFError, OSError):
            while True:
                pipe.recv_bytes()
                pipe.send((health(), list(registry.collect())))
        stop.set()  # the supervisor is gone

    @contextmanager
    def expose(registry: CollectorRegistry, health: Callable[[], Health]) -> Iterator[None]:
        threading.Thread(target=answer, args=(registry, health), daemon=True).start()
        yield

    try:
        service(stop, expose)
    except TextclsError as error:
        report_error(str(error))
        raise SystemExit(1) from None
