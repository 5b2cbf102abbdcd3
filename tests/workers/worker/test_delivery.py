"""At least once: what counts as committed while the broker's answers are late or missing."""

import pytest

from workers.kafka.port import KafkaError
from workers.worker import delivery as module
from workers.worker.delivery import AtLeastOnce

PLACE = "documents", 0


class SilentBroker:
    """A consumer and a producer. No started commit is confirmed unless the test says so."""

    def __init__(self):
        self.confirmed, self.held = {}, {PLACE}
        self.started, self.awaited = [], []
        self.refuses = set()

    def flush(self):
        if "write" in self.refuses:
            raise KafkaError("write refused")

    def start_commit(self, offsets):
        self.started.append(offsets[PLACE])

    def commit(self, offsets, timeout):
        if "commit" in self.refuses:
            raise KafkaError("commit refused")
        self.awaited.append(offsets[PLACE])

    def assignment(self):
        return self.held


@pytest.fixture
def broker():
    return SilentBroker()


@pytest.fixture
def delivery(broker, monkeypatch):
    monkeypatch.setattr(module, "_CONFIRM_SECONDS", 600)
    return AtLeastOnce(broker, broker)


def deliver(delivery, count):
    """Commit batches of one record, and return the list of those that come to be counted."""
    counted = []
    for offset in range(count):
        delivery.commit({PLACE: offset + 1}, lambda _, offset=offset: counted.append(offset))
        delivery.settle()
    return counted


def test_a_batch_is_counted_once_and_only_when_its_commit_is_confirmed(delivery, broker):
    counted = deliver(delivery, 3)
    assert (broker.started, counted) == ([1, 2, 3], [])
    # The first commit's answer is lost, but the second covers it.
    broker.confirmed[PLACE] = 2
    delivery.settle()
    delivery.settle()
    assert (counted, broker.awaited) == ([0, 1], [])


def test_a_refused_write_starts_no_commit(delivery, broker):
    broker.refuses.add("write")
    with pytest.raises(KafkaError, match="write refused"):
        deliver(delivery, 1)
    assert broker.started == []


def test_no_more_than_eight_batches_are_unconfirmed(delivery, broker):
    assert deliver(delivery, 9) == list(range(8))
    assert broker.awaited == [8]


def test_an_overdue_commit_is_made_again(delivery, broker, monkeypatch):
    counted = deliver(delivery, 2)
    monkeypatch.setattr(module, "_CONFIRM_SECONDS", -1)
    delivery.settle()
    assert (counted, broker.awaited) == ([0, 1], [2])


def test_a_refused_commit_counts_nothing(delivery, broker):
    counted = deliver(delivery, 2)
    broker.refuses.add("commit")
    with pytest.raises(KafkaError, match="commit refused"):
        delivery.finish()
    assert counted == []


def test_a_partition_that_was_lost_is_not_committed_again(delivery, broker):
    counted = deliver(delivery, 2)
    broker.held = set()
    with pytest.raises(KafkaError, match="changed hands"):
        delivery.finish()
    assert (counted, broker.awaited) == ([], [])
