from workers.worker import ceilings as module
from workers.worker.ceilings import Ceilings
from workers.worker.delivery import OutputLimits

STATED = OutputLimits(80_000, 80_000, 80_000)


def test_a_ceiling_halves_for_one_topic_and_expires(monkeypatch):
    ceilings = Ceilings(["labels", "review", "dead-letters"])
    ceilings.lower("dead-letters", STATED)
    assert ceilings.limits(STATED) == (80_000, 80_000, 40_000)
    monkeypatch.setattr(module, "CEILING_SECONDS", 0)
    ceilings.lower("dead-letters", STATED)
    assert ceilings.limits(STATED) == STATED
    assert ceilings.producer_limits(STATED) == (80_000, 10_000)
