"""When enough is new to train again. Each trial spends some of the risk, so they are spaced."""

from collections.abc import Mapping, Sequence

from workers.learner.lessons import LEAST_OF_A_CLASS, Row
from workers.store.learning import Attempt

_LEAST_NEW, _MOST_NEW = 20, 5_000
_GROWTH = 0.25
_OLD_SECONDS = 86_400  # after which any new verdicts are enough


def verdicts_lacking(
    last: Attempt, verdicts: Sequence[Row], new_classes: Mapping[str, int], now: float
) -> int:
    """Return how many more verdicts the next training waits for."""
    for label, count in new_classes.items():
        if count >= max(LEAST_OF_A_CLASS, 2 * last.new_classes.get(label, 0)):
            return 0
    # A ruling on a label, or a deletion, changes the number and no timestamp.
    new = max(
        sum(row.timestamp > last.newest for row in verdicts), abs(len(verdicts) - last.verdicts)
    )
    if new and last.time and now - last.time > _OLD_SECONDS:
        return 0
    return max(min(_LEAST_NEW + round(_GROWTH * last.verdicts), _MOST_NEW) - new, 0)
