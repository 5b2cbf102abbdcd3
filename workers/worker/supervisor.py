"""Several worker processes behind one set of endpoints."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from multiprocessing.connection import Connection

from prometheus_client import CollectorRegistry, Metric
from prometheus_client.registry import Collector

from textcls.errors import TextclsError
from workers.kafka.waits import in_background
from workers.runtime.endpoints import Health
from workers.runtime.signals import stop_on_signals

Expose = Callable[[CollectorRegistry, Callable[[], Health]], AbstractContextManager[object]]
Service = Callable[[threading.Event, Expose], None]
Report = tuple[Health, list[Metric]]

_TICK_SECONDS = 0.25
_LATE_SECONDS = 2.0
# How long a process may show no sign of life: once it runs, and while Python starts it.
_SILENT_SECONDS, _STARTING_SECONDS = 15.0, 120.0
# The manual asks for 30 s between SIGTERM and SIGKILL.
_STOP_SECONDS = 25.0
_STARTING = Health(True, False, "starting")

log = logging.getLogger(__name__)


def supervise(service: Service, processes: int, stop: threading.Event, expose: Expose) -> None:
    """Run copies of a picklable service. Replace one that dies or hangs; an error ends all."""
    family = _Family()
    registry = CollectorRegistry()
    registry.register(family)
    try:
        with expose(registry, family.health):
            family.children.extend(_Child(service) for _ in range(processes))
            while not stop.wait(_TICK_SECONDS):
                for number, child in enumerate(family.children):
                    status = child.check()
                    if status is not None and not stop.is_set():
                        log.warning("replacing a process", extra={"status": status})
                        family.children[number] = _Child(service)
    finally:
        family.stop()


class _Child:
    """Sends its health and metrics at each tick, and the message of an error that ends it."""

    def __init__(self, service: Service) -> None:
        context = multiprocessing.get_context("spawn")
        pipe, theirs = context.Pipe(duplex=False)
        self.process = context.Process(target=_serve, args=(service, theirs))
        self.process.start()
        theirs.close()
        self._report: Report | None = None
        # Counted in ticks: processes that were frozen with their supervisor have not hung.
        self._silence = 0.0
        self._last_words = in_background(lambda: self._listen(pipe))

    def report(self) -> Report:
        if self._report and self._silence > _LATE_SECONDS:
            return Health(False, False, "a process doesn't answer"), []
        return self._report or (_STARTING, [])

    def check(self) -> int | None:
        """Call once a tick. Return the exit status of a process that needs replacing."""
        if (status := self.process.exitcode) is None:
            self._silence += _TICK_SECONDS
            if self._silence > (_SILENT_SECONDS if self._report else _STARTING_SECONDS):
                log.warning("killing a silent process", extra={"child": self.process.pid})
                self.process.kill()
        elif error := self._last_words.result():
            raise TextclsError(error)
        elif status > 0 and not self._report:
            raise TextclsError("a worker process could not start")
        return status

    def _listen(self, pipe: Connection) -> str | None:
        with pipe, suppress(EOFError, OSError):
            while not isinstance(message := pipe.recv(), str):
                self._report, self._silence = message, 0.0
            return message
        return None

    def ask_to_stop(self) -> None:
        if self.process.pid and self.process.is_alive():
            self.process.terminate()
            os.kill(self.process.pid, signal.SIGCONT)  # a stopped process handles no signal


class _Family(Collector):
    def __init__(self) -> None:
        self.children: list[_Child] = []

    def health(self) -> Health:
        """Return the worst."""
        return min((c.report()[0] for c in self.children), default=_STARTING)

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
            child.ask_to_stop()
        deadline = time.monotonic() + _STOP_SECONDS
        for child in self.children:
            child.process.join(max(0, deadline - time.monotonic()))
            child.process.kill()


def _serve(service: Service, pipe: Connection) -> None:
    stop, sending = stop_on_signals(), threading.Lock()

    def send(message: Report | str) -> None:
        try:
            with sending:
                pipe.send(message)
        except OSError:
            stop.set()  # the supervisor is gone

    def report(registry: CollectorRegistry, health: Callable[[], Health]) -> None:
        while True:
            send((health(), list(registry.collect())))
            time.sleep(_TICK_SECONDS)

    def expose(registry: CollectorRegistry, health: Callable[[], Health]) -> nullcontext[None]:
        threading.Thread(target=report, args=(registry, health), daemon=True).start()
        return nullcontext()

    try:
        service(stop, expose)
    except TextclsError as error:
        send(str(error))
        raise SystemExit(1) from None
    except Exception as error:
        send(f"a worker process failed ({type(error).__name__})")
        raise
