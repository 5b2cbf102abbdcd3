"""Several worker processes behind one set of endpoints."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from ctypes import c_uint64
from multiprocessing.connection import Connection

from prometheus_client import CollectorRegistry, Metric
from prometheus_client.registry import Collector

from textcls.errors import TextclsError
from workers.runtime.endpoints import Health
from workers.runtime.signals import stop_on_signals

Expose = Callable[[CollectorRegistry, Callable[[], Health]], AbstractContextManager[object]]
Service = Callable[[threading.Event, Expose], None]

_ANSWER_SECONDS = 2.0
_TICK_SECONDS = 0.5
# How long a process may show no sign of life: once it runs, and while Python starts it.
_SILENT_SECONDS, _STARTING_SECONDS = 15.0, 120.0
# The manual asks for 30 s between SIGTERM and SIGKILL.
_STOP_SECONDS = 25.0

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
    def __init__(self, service: Service) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._errors = context.SimpleQueue()
        self._pulse = context.RawValue(c_uint64)
        self._last_pulse = self._silent_ticks = 0
        arguments = service, theirs, self._errors.put, self._pulse
        self.process = context.Process(target=_serve, args=arguments)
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

    def check(self) -> int | None:
        """Call once a tick. Return the exit status of a process that needs replacing."""
        status, pulse = self.process.exitcode, self._pulse.value
        if status is None:
            # Ticks, not the clock: processes that were frozen with their supervisor have not hung.
            self._silent_ticks = self._silent_ticks + 1 if pulse == self._last_pulse else 0
            self._last_pulse = pulse
            if self._silent_ticks * _TICK_SECONDS > (
                _SILENT_SECONDS if pulse else _STARTING_SECONDS
            ):
                log.warning("killing a silent process", extra={"child": self.process.pid})
                self.process.kill()
        elif not self._errors.empty():
            raise TextclsError(self._errors.get())
        elif status > 0 and not pulse:
            raise TextclsError("a worker process could not start")
        return status

    def ask_to_stop(self) -> None:
        if self.process.pid and self.process.is_alive():
            self.process.terminate()
            os.kill(self.process.pid, signal.SIGCONT)  # a stopped process handles no signal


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
            child.ask_to_stop()
        deadline = time.monotonic() + _STOP_SECONDS
        for child in self.children:
            child.process.join(max(0, deadline - time.monotonic()))
            child.process.kill()


def _serve(
    service: Service, pipe: Connection, report_error: Callable[[str], None], pulse: c_uint64
) -> None:
    stop = stop_on_signals()

    def show_life() -> None:
        while True:
            pulse.value += 1
            time.sleep(_TICK_SECONDS)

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

    threading.Thread(target=show_life, daemon=True).start()
    try:
        service(stop, expose)
    except TextclsError as error:
        report_error(str(error))
        raise SystemExit(1) from None
    except Exception as error:
        report_error(f"a worker process failed ({type(error).__name__})")
        raise
