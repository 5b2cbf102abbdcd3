import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.workers.monitor.joining import HOUR, Joining, encoded, label
from textcls.errors import InputError
from workers.messages.feedback import decode_feedback, decode_labels
from workers.monitor.comparison import Comparison
from workers.monitor.quality import UNKNOWN
from workers.monitor.traffic import measure_traffic
from workers.store.join import Pool
from workers.store.windows import Verdict


@pytest.fixture
def redis(redis_server):
    with redis_server.client() as client:
        yield client


@pytest.fixture
def join(redis):
    return Joining(redis)


def test_feedback_joins_in_either_order(join):
    join.labels(label("late", "a"))
    outcomes = join.feedback({"id": "late", "label": "a"}, {"id": "early", "label": "b"})
    assert outcomes == {"matched": 1, "waiting": 1}
    assert (join.confusion(), join.unmatched()) == ({("a", "a"): 1}, 1)

    join.labels(label("early", "c"))
    assert (join.confusion(), join.unmatched()) == ({("a", "a"): 1, ("b", "c"): 1}, 0)


def test_repeats_count_once_within_a_batch_and_across_batches(join):
    for _ in range(2):
        join.labels(*[label("x", "a"), label("y", "b", truth="b")] * 2)
        outcomes = join.feedback(*[{"id": "x", "label": "c"}] * 2)
    assert outcomes == {"repeated": 2}
    assert join.confusion() == {("c", "a"): 1, ("b", "b"): 1}


def test_a_correction_replaces_the_verdict_and_an_older_one_does_not(join):
    join.labels(label("x", "a", truth="c"))
    join.feedback({"id": "x", "label": "b"}, timestamp=10)
    assert join.feedback({"id": "x", "label": "a"}, timestamp=30) == {"corrected": 1}
    join.feedback({"id": "x", "label": "b"}, timestamp=20)
    join.labels(label("x", "a", truth="c"))
    assert join.confusion() == {("a", "a"): 1}


def test_a_verdict_falls_in_the_window_of_its_arrival(join):
    join.labels(label("x", "a"), label("y", "b", truth="b"))
    join.now += 3 * HOUR
    join.feedback({"id": "x", "label": "a"})
    assert join.confusion("5m") == join.confusion("1h") == {("a", "a"): 1}
    join.now += 300
    assert join.confusion("5m") == {("a", "a"): 1}
    join.now += 10
    assert join.cells("5m") == {}
    assert join.confusion("1h") == {("a", "a"): 1}
    assert join.confusion("24h") == {("a", "a"): 1, ("b", "b"): 1}


def test_correcting_a_verdict_that_left_a_window_takes_nothing_from_it(join):
    join.labels(label("x", "a", truth="a"))
    join.now += 1_000
    join.labels(label("y", "a", truth="a"))
    assert join.confusion("5m") == {("a", "a"): 1}
    join.feedback({"id": "x", "label": "b"})
    assert join.confusion("5m") == join.confusion("1h") == {("a", "a"): 1, ("b", "a"): 1}


def test_each_model_that_labels_an_id_is_judged_once(join):
    join.labels(label("x", "a"))
    join.feedback({"id": "x", "label": "a"})
    join.labels(label("x", "b", "m2"), label("x", "a"))
    assert (join.confusion(), join.confusion(model="m2")) == ({("a", "a"): 1}, {("a", "b"): 1})
    join.feedback({"id": "x", "label": "b"})
    assert (join.confusion(), join.confusion(model="m2")) == ({("b", "a"): 1}, {("b", "b"): 1})


def test_an_audit_verdict_that_outlives_its_label_stays_in_the_audit_sample(join):
    join.labels(label("x", "b", review="audit"), label("y", "b", review="uncertain"))
    join.now += 72 * HOUR
    join.store.tidy(join.now)
    assert join.feedback({"id": "x", "label": "a"}) == {"waiting": 1}
    echo = {"label": "a", "predicted": "b", "model": "m1"}
    join.feedback(
        {"id": "x", "review": "audit", **echo}, {"id": "y", "review": "uncertain", **echo}
    )
    assert join.confusion() == {("a", "b"): 2}
    assert join.confusion(sample="audit") == {("a", "b"): 1}


def test_feedback_that_echoes_the_label_needs_no_join_and_counts_once(join):
    echo = {"id": "x", "label": "a", "predicted": "b", "model": "m1"}
    assert join.feedback(echo, echo) == {"matched": 1, "repeated": 1}
    assert join.confusion() == {("a", "b"): 1}
    join.labels(label("x", "b", review="audit"))
    assert join.confusion() == join.confusion(sample="audit") == {("a", "b"): 1}


def test_numbers_and_strings_agree_in_labels_and_ids(join):
    big = 1234567890123456789
    join.labels(label(big, "1"), label("7", "1"), label(big + 1, "1"))
    join.feedback({"id": str(big), "label": 1}, {"id": 7, "label": "1"})
    assert join.confusion() == {("1", "1"): 2}


def test_made_up_labels_share_one_cell(join):
    join.labels(*(label(n, "a") for n in range(1_000)))
    join.feedback(*({"id": n, "label": f"made up {n}"} for n in range(1_000)))
    echo = {"label": "a", "model": "m1"}
    join.feedback(*({"id": f"e{n}", "predicted": f"made up {n}", **echo} for n in range(1_000)))
    assert join.confusion() == {(UNKNOWN, "a"): 1_000}
    assert sum(isinstance(cell, Verdict) for cell in join.cells()) == 1


def test_the_audit_sample_is_reported_apart(join):
    join.labels(label("x", "a", review="audit"), label("y", "a", review="uncertain"))
    join.feedback({"id": "x", "label": "a"}, {"id": "y", "label": "b"})
    assert join.confusion(sample="audit") == {("a", "a"): 1}
    assert join.confusion() == {("a", "a"): 1, ("b", "a"): 1}


def test_only_unbiased_verdicts_compare_two_models(join):
    paired = {"model": "m2", "other": {"model": "m1", "label": "b", "confidence": 0.5}}
    join.labels(
        label("audited", "a", review="audit", **paired),
        label("carried", "a", truth="a", **paired),
        label("corrected", "a", **paired),
        label("uncertain", "a", review="uncertain", **paired),
    )
    ids = ("audited", "carried", "corrected", "uncertain")
    join.feedback(*({"id": id_, "label": "b"} for id_ in ids))
    assert Comparison.of(join.windows.pairs("r1"), "m2") == Comparison.of_counts(0, 1, 1, 0)
    join.feedback({"id": "audited", "label": "c"})
    assert Comparison.of(join.windows.pairs("r1"), "m2") == Comparison.of_counts(0, 0, 1, 1)


def test_labels_wait_for_the_time_limit_and_then_leave_redis(join, redis):
    join.labels(label("x", "a"), label("y", "a"))
    join.now += 24 * HOUR
    assert join.feedback({"id": "x", "label": "a"}) == {"matched": 1}
    join.now += 24 * HOUR
    assert join.feedback({"id": "y", "label": "a"}) == {"waiting": 1}
    join.now += 48 * HOUR
    join.store.tidy(join.now)
    assert [join.cells(window) for window in ("5m", "1h", "24h")] == [{}, {}, {}]
    assert redis.keys() == [b"test:quality:1:totals"]


def test_past_the_size_limit_late_feedback_stays_unbiased(redis):
    """The early labels and the uncertain ones are the wrong ones: keeping either shows."""
    join = Joining(redis, capacity=6_000)
    total = 40_000
    reviews = dict.fromkeys(range(0, total, 20), "uncertain")
    reviews |= dict.fromkeys(range(1, total, 100), "audit")
    given = ["b" if n < 8_000 or reviews.get(n) == "uncertain" else "a" for n in range(total)]
    for start in range(0, total, 5_000):
        ids = range(start, start + 5_000)
        join.labels(*(label(n, given[n], review=reviews.get(n)) for n in ids))
        assert sum(redis.hlen(key) for key in redis.keys("*:join:*")) <= 6_000
    assert join.store.pool(Pool.REVIEW).size == len(reviews)
    assert join.store.pool(Pool.LABELS).level >= 3

    outcomes = Counter()
    for start in range(0, total, 5_000):
        outcomes += join.feedback(*({"id": n, "label": "a"} for n in range(start, start + 5_000)))
    quality = join.quality()
    assert outcomes["matched"] == quality.verdicts.total() < 6_000
    assert outcomes["unsampled"] == total - outcomes["matched"]
    assert join.unmatched() == 0
    assert quality.summary.documents == pytest.approx(total, rel=0.1)
    assert quality.summary.accuracy == pytest.approx(given.count("a") / total, abs=0.03)
    assert join.quality(sample="audit").summary.documents == 400
    assert measure_traffic(join.cells())["m1"].documents == total


def test_early_feedback_on_review_items_survives_sampling(redis):
    join = Joining(redis, capacity=1_000)
    join.labels(*(label(n, "a") for n in range(10_000)))
    join.feedback(*({"id": f"r{n}", "label": "a"} for n in range(50)))
    join.labels(*(label(f"r{n}", "a", review="audit") for n in range(50)))
    assert join.confusion(sample="audit") == {("a", "a"): 50}


def test_monitors_that_race_on_the_same_ids_agree_with_one_pass(redis_server):
    rng = random.Random(0)
    given = [rng.choice("abc") for _ in range(600)]
    truth = [rng.choice("abc") for _ in given]

    def monitor(seed):
        with redis_server.client() as redis:
            join, order = Joining(redis), random.Random(seed)
            steps = [(kind, start) for kind in range(3) for start in range(0, 600, 30)]
            for kind, start in order.sample(steps, len(steps)):
                ids = range(start, start + 30)
                if kind == 0:
                    join.labels(*(label(n, given[n]) for n in ids))
                else:
                    words = truth if kind == 2 else given
                    join.feedback(*({"id": n, "label": words[n]} for n in ids), timestamp=kind)
            return join

    with ThreadPoolExecutor(4) as pool:
        join, *_ = pool.map(monitor, range(4))
    assert join.confusion() == Counter(zip(truth, given, strict=True))
    assert join.unmatched() == 0


def test_traffic_needs_no_feedback(join):
    join.labels(
        label("x", "a", confidence=0.9),
        label("y", "b", confidence=0.6, known=0.5),
        label("z", None, confidence=0.1, known=0),
    )
    traffic = measure_traffic(join.cells())["m1"]
    assert traffic.labels == {"a": 1, "b": 1}
    figures = traffic.estimated_accuracy, traffic.unknown_share, traffic.abstention
    assert figures == pytest.approx((0.75, 0.5, 1 / 3))
    assert join.quality() is None


BROKEN = [None, b"", b"\xff\xfe\x00", b'{"id":', b"[]", b"42", b'{"id": "x"}', b'{"label": "a"}']


@pytest.mark.parametrize(
    "value", [*BROKEN, b'{"id": {}, "label": "a"}', b'{"id": 1, "label": "%s"}' % (b"a" * 501)]
)
def test_broken_feedback_is_refused(value):
    with pytest.raises(InputError):
        decode_feedback(value, 0)


def test_feedback_may_start_with_a_bom():
    id_, feedback = decode_feedback('\ufeff{"id": "x", "label": "财经"}'.encode(), 0)
    assert (id_, feedback.truth) == ("x", "财经")


def test_broken_labels_leave_their_neighbours():
    good = b'{"id": "x", "label": "a", "model": "m1", "confidence": 0.5}'
    records = decode_labels([good, *BROKEN, good.replace(b"0.5", b"1e300"), good])
    assert [record.id for record in records] == ["x", "x"]


def test_fields_that_the_monitor_does_not_use_may_hold_anything():
    odd = {"idf_epoch": "x", "partition": [], "top_labels": 5, "review": "by hand", "new": {}}
    bare = {"id": 1, "label": None, "model": "m1", "other": {"model": "m2", "label": "a"}}
    records = decode_labels(encoded([bare, bare | odd, bare | {"id": None}, bare | {"known": 2}]))
    assert [record.review for record in records] == [None, "by hand"]


def test_topics_may_share_ids_and_feedback_names_one_only_where_it_must(join, redis):
    join.labels(label(1, "a", topic="x"), label(1, "b", topic="y"), label(2, "c", topic="y"))
    outcomes = Joining(redis).feedback(
        {"id": 1, "topic": "x", "label": "a"},
        {"id": 1, "topic": "y", "label": "c"},
        {"id": 2, "label": "c"},
        {"id": 1, "label": "b"},
        {"id": 3, "topic": "x", "label": "b"},
    )
    assert outcomes == {"matched": 3, "waiting": 2}
    join.labels(label(3, "b", topic="x"))
    assert join.confusion() == {("a", "a"): 1, ("c", "b"): 1, ("c", "c"): 1, ("b", "b"): 1}
    assert join.unmatched() == 1


def test_a_field_called_topic_means_nothing_where_labels_have_none(join):
    join.labels(label(1, "a"))
    assert join.feedback({"id": 1, "topic": "sport", "label": "a"}) == {"matched": 1}
