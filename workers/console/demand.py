"""Work that is done only while a page is open."""

import math
import time
from abc import abstractmethod

from workers.runtime.background import Background


class OnDemand(Background):
    """Works every `seconds`, until `patience` seconds after the last `want`."""

    def __init__(self, name: str, seconds: float, patience: float) -> None:
        super().__init__(name, 0.2)
        self._interval, self._patience = seconds, patience
        self._wanted_until = self._next_at = -math.inf

    @abstractmethod
    def work(self) -> None: ...

    @abstractmethod
    def rest(self) -> None:
        """Let go of connections, and of all that would be out of date by the next `want`."""

    def want(self) -> None:
        self._wanted_until = time.monotonic() + self._patience

    def step(self) -> None:
        if time.monotonic() > self._wanted_until:
            self.rest()
        elif time.monotonic() > self._next_at:
            self.work()
            self._next_at = time.monotonic() + self._interval

    def finish(self) -> None:
        self.rest()
