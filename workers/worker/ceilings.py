"""Finding what an output topic takes, when that is less than it says or it won't say."""

import time
from collections.abc import Sequence

from workers.kafka.port import SizeLimits
from workers.worker.delivery import OutputLimits

# After this long a larger record is tried again, in case the topic's limit was raised.
CEILING_SECONDS = 300.0
_SMALLEST = 2048


class Ceilings:
    """A ceiling for each topic that refused a write, which halves at each further refusal."""

    def __init__(self, topics: Sequence[str]) -> None:
        self._topics = topics
        self._found: dict[str, tuple[int, float]] = {}  # bytes, and when they expire

    def limits(self, stated: OutputLimits) -> OutputLimits:
        now = time.monotonic()
        live = {topic: size for topic, (size, expiry) in self._found.items() if now < expiry}
        pairs = zip(self._topics, stated, strict=True)
        return OutputLimits(*(min(limit, live.get(topic, limit)) for topic, limit in pairs))

    def producer_limits(self, stated: OutputLimits) -> SizeLimits:
        """Batches stay small after a ceiling expires: that loses nothing, and a refusal repeats."""
        return SizeLimits.within([*stated, *(size for size, _ in self._found.values())])

    def lower(self, topic: str, stated: OutputLimits) -> bool:
        """Return whether there was room to."""
        limit = self.limits(stated)[self._topics.index(topic)]
        self._found[topic] = max(limit // 2, _SMALLEST), time.monotonic() + CEILING_SECONDS
        return limit > _SMALLEST
