"""A clean stop on SIGTERM and Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Self

_STOP_SIGNALS = signal.SIGTERM, signal.SIGINT


def stop_on_signals() -> threading.Event:
    """Return an event that SIGTERM and SIGINT set."""
    stop = threading.Event()

    def handle(number: int, frame: FrameType | None) -> None:
        # The interrupted thread may hold the event's lock, inside `wait`.
        threading.Thread(target=stop.set).start()

    for number in _STOP_SIGNALS:
        signal.signal(number, handle)
    return stop


class Interruption:
    """Holds SIGTERM and SIGINT back, to raise KeyboardInterrupt only where it is `allowed`.

    A second signal raises it anywhere.
    """

    def __init__(self) -> None:
        self.received: signal.Signals | None = None
        self._allowed = False

    def __enter__(self) -> Self:
        self._handlers = {number: signal.signal(number, self._handle) for number in _STOP_SIGNALS}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        try:
            self._allowed = True
            if self.received:
                raise KeyboardInterrupt
            yield
        finally:
            self._allowed = False

    def _handle(self, number: int, frame: FrameType | None) -> None:
        earlier, self.received = self.received, signal.Signals(number)
        if self._allowed or earlier:
            raise KeyboardInterrupt
