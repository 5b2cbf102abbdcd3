"""End a worker whose loop has hung, so that its partitions go to the others."""

import logging
import os
import sys
import threading
import traceback
from collections.abc import Callable

from workers.runtime.background import Background

log = logging.getLogger(__name__)

_TICK_SECONDS = 1.0


class Watchdog(Background):
    """Watches the thread that made it, through a value that changes while that thread works.

    A client that hangs in a call still sends heartbeats, and only the process's end stops them.
    """

    def __init__(self, progress: Callable[[], float], seconds: float) -> None:
        super().__init__("watchdog", _TICK_SECONDS)
        self._progress, self._most_ticks = progress, seconds / _TICK_SECONDS
        self._watched = threading.get_ident()
        self._last_seen = progress()
        # Ticks, not the clock: a process that was frozen as a whole has not hung.
        self._ticks = 0

    def step(self) -> None:
        seen = self._progress()
        self._ticks = self._ticks + 1 if seen == self._last_seen else 0
        self._last_seen = seen
        if self._ticks > self._most_ticks:
            frames = traceback.extract_stack(sys._current_frames()[self._watched], limit=4)
            places = [f"{frame.filename}:{frame.lineno}" for frame in frames]
            log.error("the loop has hung; exiting", extra={"where": places})
            os._exit(1)
