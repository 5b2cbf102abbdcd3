import pytest

from tests.corpora import sample_model
from tests.workers.monitor.joining import label
from tests.workers.monitor.observing import Observing
from workers.monitor.comparison import compare
from workers.store.rollouts import decisions, end_rollout


@pytest.fixture
def start(registry, model, weak_model):
    """Start a rollout, in which the candidate alone is right `wins` times and wrong `losses`."""
    registry.publish(model)
    right, wrong = model.labels[:2]

    def start(mode, wins, losses, **options):
        name = registry.publish(weak_model, mode, 10).rollout
        answers = [(wrong, right)] * wins + [(right, wrong)] * losses + [(right, right)] * 100
        others = [{"model": weak_model.version, "label": theirs} for _, theirs in answers]
        monitor = Observing(registry, **options)
        monitor.add(
            label(f"{name}-{n}", ours, model.version, truth=right, other=others[n])
            for n, (ours, _) in enumerate(answers)
        )
        return monitor.snapshot()

    return start


def test_only_a_worse_canary_is_rolled_back_and_only_if_allowed(start, registry):
    for mode, wins, losses, options in [
        ("shadow", 0, 40, {}),
        ("canary", 0, 40, {"auto_rollback": False}),
        ("canary", 40, 0, {}),
        ("canary", 18, 22, {}),
    ]:
        snapshot = start(mode, wins, losses, **options)
        assert snapshot.evidence.pairs == 140
        assert registry.end_rollout(snapshot.deployment.rollout, promote=False)

    snapshot = start("canary", 0, 40)
    assert snapshot.deployment.candidate is None
    assert [(d.action, d.evidence.only_active) for d in snapshot.decisions] == [("rolled back", 40)]


def test_a_shadow_keeps_its_evidence_on_becoming_a_canary(start, registry, weak_model):
    start("shadow", 0, 40)
    registry.publish(weak_model, "canary", 5)
    assert Observing(registry).snapshot().decisions[0].action == "rolled back"


def test_of_two_who_end_a_rollout_only_the_first_is_recorded(start, registry, model):
    during = start("shadow", 0, 40).deployment
    evidence = compare(registry, during)
    assert end_rollout(registry, during, "aborted", evidence)
    assert not end_rollout(registry, during, "promoted", evidence)
    assert [d.action for d in decisions(registry, registry.deployment())] == ["aborted"]
    assert registry.deployment().active == model.version


def test_the_command_compares_and_promotes(start, rollout, registry, weak_model):
    assert "No rollout is running" in rollout()[1]
    assert rollout("promote")[0] == rollout("abort")[0] == 1
    registry.publish(weak_model, "shadow", 10)
    assert "No paired verdicts yet" in rollout()[1]

    start("shadow", 90, 10)
    _, shown = rollout()
    assert "55.0%" in shown and "95.0%" in shown
    assert "+40.0 points (between +" in shown and "significantly better" in shown
    assert rollout("promote")[0] == 0
    assert registry.deployment().active == weak_model.version
    assert f"shadow {weak_model.version} promoted: +40.0 points" in rollout()[1]


def test_promoting_without_evidence_needs_force(rollout, registry, model, weak_model):
    registry.publish(model)
    registry.publish(weak_model, "shadow", 10)
    status, shown = rollout("promote")
    assert (status, registry.deployment().active) == (1, model.version)
    assert "no evidence" in shown and "--force" in shown
    assert rollout("promote", "--force")[0] == 0
    assert registry.deployment().active == weak_model.version


def test_a_full_redis_does_not_stop_a_rollback_from_being_tried(start, registry, monkeypatch):
    rollout = start("canary", 0, 40, auto_rollback=False).deployment.rollout
    tried, later = [], registry.now() + 600
    monkeypatch.setattr(registry, "end_rollout", lambda rollout, promote: tried.append(rollout))
    # The 5m window then has a bucket to subtract, which is a write.
    monkeypatch.setattr(registry, "now", lambda: later)
    registry.redis.config_set("maxmemory", 1)
    snapshot = Observing(registry).snapshot()
    assert tried == [rollout]
    assert not snapshot.windows["5m"].traffic and snapshot.windows["1h"].traffic


def test_promoting_a_worse_model_needs_force(start, rollout, registry, model, weak_model):
    start("shadow", 0, 40)
    status, shown = rollout("promote")
    assert (status, registry.deployment().active) == (1, model.version)
    assert "significantly worse" in shown
    assert rollout("promote", "--force")[0] == 0
    assert registry.deployment().active == weak_model.version


def test_the_command_names_f1_where_answers_can_be_partly_right(rollout, registry, model):
    tagged, (first, second) = sample_model("tagged"), model.labels[:2]
    registry.publish(model)
    registry.publish(tagged, "shadow", 10)
    other = {"model": tagged.version, "label": first, "labels": [first, second]}
    Observing(registry).add(
        label(n, first, model.version, truth=[first, second], other=other) for n in range(100)
    )
    _, shown = rollout()
    assert "Mean F1" in shown and "66.7%" in shown and "+33.3 points of F1" in shown
    assert rollout("promote")[0] == 0
