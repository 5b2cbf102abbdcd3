"""A job that repeats on a thread of its own, for the length of a `with` block."""

import logging
import threading
from abc import ABC, abstractmethod
from typing import Self

log = logging.getLogger(__name__)


class Background(ABC):
    def __init__(self, name: str, seconds: float) -> None:
        self._seconds = seconds
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._repeat, name=name, daemon=True)

    @abstractmethod
    def step(self) -> None: ...

    def finish(self) -> None:  # noqa: B027
        """Runs once on the thread, after the last step."""

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        # A frozen Redis or a slow load must not hold up a shutdown.
        self._thread.join(timeout=2)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _repeat(self) -> None:
        while not self._stop.is_set():
            try:
                self.step()
            except Exception:
                log.exception("the %s failed, and will try again", self._thread.name)
                self._stop.wait(5)
            self._stop.wait(self._seconds)
        self.finish()
