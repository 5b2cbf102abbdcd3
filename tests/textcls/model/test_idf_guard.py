import random

import numpy as np
import pytest

from tests.bursts import raw_idf, recall_loss, served_idf, streams
from tests.corpora import sample_rows, shared_rows, train_fast
from textcls.features.statistics import Statistics
from textcls.model import idf_guard
from textcls.model.idf_guard import CLIP, MAX_CHANGED, guarded_idf, make_probes, target_idf


@pytest.fixture(scope="module")
def burst(model):
    return next(counts for kind, counts in streams(model, sample_rows("test")) if kind == "burst")


def test_a_stream_weighs_no_more_than_the_training_set(model, burst):
    larger = Statistics(burst.total * 1000, burst.counts * 1000)
    target = target_idf(model, burst)
    np.testing.assert_allclose(target_idf(model, larger), target, rtol=1e-6)
    assert (target / model.idf).min() == pytest.approx(1 / CLIP)
    assert 1 < (target / model.idf).max() <= CLIP


def test_the_step_is_the_longest_that_changes_little_against_epoch_zero(model, burst):
    probes, target = make_probes(model), target_idf(model, burst)
    before = model.probabilities(probes, model.idf).argmax(axis=1)

    def changed(idf):
        moved = model.probabilities(probes, idf).argmax(axis=1) != before
        return max(moved[before == label].mean() for label in range(len(model.labels)))

    result = guarded_idf(model, burst)
    assert changed(result.idf) == pytest.approx(result.changed)
    assert result.changed <= MAX_CHANGED
    assert result.step == 1 or changed(model.idf + 2 * (result.idf - model.idf)) > MAX_CHANGED
    np.testing.assert_allclose(result.idf, model.idf + result.step * (target - model.idf), 1e-6)


def test_a_refusal_names_the_class_that_would_suffer(model, burst, monkeypatch):
    harmful = np.where(burst.counts > 0, -1e3 * model.idf, model.idf)
    monkeypatch.setattr(idf_guard, "target_idf", lambda *_: harmful)
    assert any(label in guarded_idf(model, burst).reason for label in model.labels)


@pytest.mark.slow
def test_bursts_and_floods_of_real_headlines_cost_under_a_point():
    rows = shared_rows("thucnews_titles", "train")
    if rows is None:
        pytest.skip("needs ../shared/data/thucnews_titles")
    random.Random(0).shuffle(rows)
    model, held_out = train_fast(rows[:15_000]), rows[15_000:45_000]
    loss = recall_loss(model, held_out)
    (_, ordinary), *hostile = list(streams(model, held_out))[:9]
    assert served_idf(model, ordinary)[1] > 0
    assert max(loss(raw_idf(model, stream)) for _, stream in hostile) > 2
    assert max(loss(served_idf(model, stream)[0]) for _, stream in hostile) <= 1
