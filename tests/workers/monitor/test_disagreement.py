"""A broken canary is withdrawn without feedback, and a sound one is not."""

from itertools import count

import pytest

from tests.corpora import sample_model, sample_rows
from tests.workers.monitor.observing import Observing, labels_of
from workers.status.drift import drift_warnings

ROWS = [row | {"label": None} for row in sample_rows("test")] * 4


@pytest.fixture
def serve(registry, model, weak_model):
    """Publish a candidate, and have it serve `rows`, saying `answer(the active model's label)`."""
    registry.publish(model)
    ids = count()

    def serve(answer=None, rows=ROWS, mode="canary", candidate=weak_model, more=None, **options):
        registry.publish(candidate, mode, 100)
        messages = labels_of(candidate, rows, beside=model)
        for message in messages:
            message["id"] = next(ids)
            if answer:
                message["label"] = answer(message["other"]["label"])
            if more:
                message |= more(message)
        monitor = Observing(registry, **options)
        monitor.add(messages)
        return monitor.snapshot()

    return serve


@pytest.fixture
def shifted(model):
    return dict(zip(model.labels, model.labels[1:] + model.labels[:1], strict=True)).get


def standing(snapshot):
    """Of a rollout that must still be running."""
    return snapshot.evidence.disagreement.standing


def test_a_broken_canary_is_withdrawn_once_there_are_enough_documents(serve, shifted, rollout):
    assert standing(serve(shifted, ROWS[:250])) == "too few"
    snapshot = serve(shifted, ROWS[250:350])
    (decision,) = snapshot.decisions
    assert snapshot.deployment.candidate is None
    assert (decision.action, decision.evidence.pairs) == ("rolled back", 0)
    assert "rolled back: no paired verdicts; it disagrees on 100.0% of" in rollout()[1]


def test_a_sound_canary_stays(serve, rollout):
    snapshot = serve()
    assert standing(snapshot) == "plausible"
    assert f"disagrees on {snapshot.evidence.disagreement.share:.1%}" in rollout()[1]


@pytest.mark.parametrize("options", [{"mode": "shadow"}, {"auto_rollback": False}])
def test_an_exempt_candidate_is_only_warned_of(serve, shifted, options, registry, rollout):
    assert standing(serve(shifted, **options)) == "broken"
    assert any("disagrees on 100.0%" in warning for warning in drift_warnings(registry))
    assert "looks broken" in rollout()[1]
    status, shown = rollout("promote")
    assert status == 1 and "may be broken" in shown


def test_only_classes_that_both_models_have_count(serve, model):
    fewer = sample_model("fewer")
    (dropped,) = set(model.labels) - set(fewer.labels)
    silent = fewer.labels[0]
    answers = {dropped: silent, silent: None}
    found = serve(lambda given: answers.get(given, given), candidate=fewer).evidence.disagreement
    shared = [m for m in labels_of(model, ROWS) if m["label"] not in (dropped, silent, None)]
    assert (found.share, found.documents) == (0, len(shared))


def test_paired_verdicts_overrule_it(serve, shifted):
    def half_right(message):
        return {"truth": (message if message["id"] % 2 else message["other"])["label"]}

    serve(shifted, ROWS[:20], more=half_right)
    assert standing(serve(shifted)) == "overruled"


def test_verdicts_that_bear_it_out_do_not(serve, shifted):
    def mostly_wrong(message):
        return {"truth": (message if message["id"] == 0 else message["other"])["label"]}

    assert serve(shifted, ROWS[:11], more=mostly_wrong).evidence.finding == "undecided"
    assert serve(shifted).deployment.candidate is None


def test_while_the_active_model_drifts_it_only_warns(serve, shifted, registry, model, caplog):
    # Ordinary traffic from before the rollout hides the drift in the windows as a whole.
    Observing(registry).add(labels_of(model, ROWS) * 10)
    one_class = [row | {"label": None} for row in sample_rows("test") if row["label"] == "体育"]
    assert standing(serve(shifted, one_class * 30)) == "active drifts"
    assert "is left running" in caplog.text


def test_drift_that_is_over_does_not_count_against_a_canary(serve, shifted, registry, monkeypatch):
    one_class = [row | {"label": None} for row in sample_rows("test") if row["label"] == "体育"]
    assert standing(serve(shifted, one_class * 100)) == "active drifts"
    later = registry.now() + 2 * 3_600
    monkeypatch.setattr(registry, "now", lambda: later)
    assert standing(serve()) == "plausible"
