from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from redis import ConnectionError
from redis.client import Pipeline

from tests.corpora import as_documents, sample_rows
from workers.store.connection import StoreError
from workers.store.stream import MAX_DELTAS, Stream

DAY = 86_400
DOCUMENTS = as_documents(sample_rows("test"))


@pytest.fixture
def stream(registry, model):
    return Stream(registry, model)


def terms(model, rows):
    return model.classify([DOCUMENTS[row] for row in rows], keep_terms=True).terms


def add(stream, model, rows):
    """Document n lies in partition n % 3, at offset n // 3."""
    rows = np.array(rows)
    return stream.add(terms(model, rows), "topic", rows % 3, rows // 3)


def assert_counted_once(counts, model, rows):
    expected = model.tally(terms(model, rows))
    assert counts.documents == len(rows)
    assert counts.statistics.total == pytest.approx(expected.total, rel=1e-3)
    np.testing.assert_allclose(counts.statistics.counts, expected.counts, rtol=1e-3)


def test_replays_with_other_boundaries_count_once(stream, model):
    batches = [range(40), range(25, 70), range(70), [*range(60, 90), *range(80, 100)]]
    assert [add(stream, model, batch) for batch in batches] == [40, 30, 0, 30]
    assert_counted_once(stream.fold(DAY), model, range(100))
    assert stream.fold(DAY) is None
    assert_counted_once(stream.read(), model, range(100))


def test_workers_and_monitors_that_race_count_once(stream, model):
    def work(_):
        for end in range(10, 161, 10):
            add(stream, model, range(end))
            stream.fold(DAY)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert_counted_once(stream.read(), model, range(160))


def test_a_write_whose_answer_was_lost_counts_once(stream, model, monkeypatch):
    execute = Pipeline.execute

    def lose_the_answer(pipeline):
        execute(pipeline)
        raise ConnectionError("lost")

    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(Pipeline, "execute", lose_the_answer)
        add(stream, model, range(30))
    assert add(stream, model, range(30)) == 0
    assert_counted_once(stream.fold(DAY), model, range(30))


def test_counts_halve_in_a_half_life(stream, registry, model, monkeypatch):
    add(stream, model, range(30))
    first = stream.fold(DAY)
    monkeypatch.setattr(registry, "now", lambda: first.at + DAY)
    add(stream, model, range(30, 60))
    new = model.tally(terms(model, range(30, 60)))
    total = stream.fold(DAY).statistics
    assert total.total == pytest.approx(first.statistics.total / 2 + new.total)
    np.testing.assert_allclose(total.counts, first.statistics.counts / 2 + new.counts)


def test_deltas_are_bounded_while_no_monitor_runs(stream, model):
    for row in range(MAX_DELTAS + 10):
        add(stream, model, [row])
    assert_counted_once(stream.fold(DAY), model, range(10, MAX_DELTAS + 10))


def test_a_topic_that_is_made_again_starts_without_marks(stream, model):
    def count(topic_id):
        return stream.add(terms(model, range(5)), "topic", np.zeros(5, int), np.arange(5), topic_id)

    # Marks that were stored without an id belong to the first topic seen.
    assert [count(topic_id) for topic_id in ("", "old", "new", "new")] == [5, 0, 5, 0]


def test_the_rows_of_one_message_count_once_each(stream, model):
    numbers = np.array([*range(12), *range(8, 12)])
    places = "topic", numbers * 0, numbers // 4, "", numbers % 4
    assert [stream.add(terms(model, numbers), *places) for _ in range(2)] == [12, 0]
    assert_counted_once(stream.fold(DAY), model, range(12))
