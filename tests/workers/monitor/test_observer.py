import time
from collections import Counter

from tests.corpora import sample_rows
from tests.workers.monitor.joining import label
from tests.workers.monitor.observing import Observing, labels_of
from workers.monitor.exporter import snapshot_points
from workers.monitor.quality import UNKNOWN


def classes_with_series(snapshot, most):
    return {
        labels["label"] for _, labels, _ in snapshot_points(snapshot, most) if "label" in labels
    }


def test_a_monitor_whose_clock_is_ahead_erases_nothing(registry, model, monkeypatch):
    registry.publish(model)
    monitor = Observing(registry)
    monitor.add(labels_of(model, sample_rows("test")))
    before, ahead = monitor.snapshot(), time.time() + 3 * 86_400
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: ahead)
        Observing(registry).snapshot()
    after = monitor.snapshot()
    assert after.pools == before.pools
    for view in after.windows.values():
        assert view.traffic[model.version].documents == len(sample_rows("test"))


def test_only_the_commonest_classes_in_training_get_series(registry, model):
    registry.publish(model)
    monitor = Observing(registry)
    monitor.add(labels_of(model, sample_rows("test")))
    snapshot = monitor.snapshot()
    assert classes_with_series(snapshot, 200) == set(model.labels)
    shares = Counter(snapshot.baselines[model.version].label_shares)
    assert classes_with_series(snapshot, 2) == {name for name, _ in shares.most_common(2)}


def test_series_are_capped_for_a_model_that_is_not_published_and_averages_stay_whole(registry):
    monitor = Observing(registry)
    monitor.add(label(n, f"c{n}", truth=f"c{n}", review="audit") for n in range(2_000))
    snapshot = monitor.snapshot()
    assert len(classes_with_series(snapshot, 200) - {UNKNOWN}) == 200
    points = list(snapshot_points(snapshot, 200))
    assert len(points) < 28 * 200
    assert {value for name, _, value in points if name == "overall_verdicts"} == {2_000}
