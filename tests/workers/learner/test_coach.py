"""The learner's decisions, with real models and Redis."""

import functools
import random
import time
import warnings

import pytest

from tests.corpora import as_documents, sample_rows, train_fast
from textcls.config import Config
from textcls.training import retrain, train
from workers.learner.coach import Coach, Overtaken
from workers.learner.lessons import FirstFile
from workers.messages.examples import Example
from workers.store.heartbeats import Heartbeat, beat, forget
from workers.store.learning import Learning, LearningStore, LeaseLostError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = sample_rows("train") + sample_rows("test")
CLASSES = sorted({row["label"] for row in ROWS})


@functools.cache
def start(size=30, without=None):
    rows = [row for row in ROWS[:size] if row["label"] != without]
    return FirstFile(as_documents(rows)), train_fast(rows)


def verdicts(rows):
    now = int(time.time() * 1000) + 1000
    return [
        Example(
            "main",
            row["id"],
            row["label"],
            now + n,
            text=row["text"],
            title=row.get("title", ""),
            audit=True,
        )
        for n, row in enumerate(rows)
    ]


class Run:
    """A learner that is killed, and starts again from Redis, before every step."""

    def __init__(self, registry, **first):
        self.registry, self.store = registry, LearningStore(registry)
        self.first, self.model = start(**first)
        self.while_training = lambda: None
        registry.publish(self.model)

    def train(self, like, rows, plain=False):
        self.while_training()
        return retrain(like, [row.document for row in rows], preset="fast")

    def step(self, examples, promote=True, name="one"):
        self.store.hold_lease(name, 600)
        state = self.store.read() or Learning()
        save = functools.partial(self.store.write, name, state)
        Coach(self.registry, self.first, self.train, state, save, promote=promote).step(examples)
        return self.store.read()

    @property
    def active(self):
        return self.registry.deployment().active


@pytest.fixture
def run(registry):
    return Run(registry)


def actions(state):
    return [decision.action for decision in reversed(state.decisions)]


def test_a_better_model_is_shadowed_promoted_and_not_brought_back_after_a_rollback(run, registry):
    examples = verdicts(ROWS[30:])
    assert run.step(examples[:10]).activity == "waiting for 10 more verdicts to train on"
    candidate = run.step(examples[:300]).trial.candidate
    assert (registry.deployment().candidate, registry.deployment().mode) == (candidate, "shadow")

    # It is promising, so a newer model that has less evidence does not replace it.
    run.train = lambda like, rows, plain=False: start(31)[1]
    state = run.step(examples[:500], promote=False)
    del run.train
    assert "textcls rollout promote" in state.activity and actions(state) == ["started", "rejected"]
    assert state.trial.evidence.verdicts == 500 - (state.trial.rows - len(run.first.training))
    beat(registry, Heartbeat("w", registry.now(), run.model.version))
    assert "not every worker" in run.step(examples[:500]).activity
    forget(registry, "w")
    assert actions(run.step(examples[:500])) == ["started", "rejected", "promoted"]
    assert run.active == candidate

    registry.rollback()
    assert run.step(examples[:500]).trial is None
    later = verdicts(ROWS[30:])
    assert run.step(later).trial
    assert "after a rollback" in run.step(later).activity
    assert run.active == run.model.version


def test_only_the_candidates_training_may_warn(run):
    def train_and_warn(like, rows, plain=False):
        warnings.warn("of the reference" if plain else "of the candidate", stacklevel=1)
        return start(31)[1]

    run.train = train_and_warn
    with pytest.warns(UserWarning, match="of the candidate") as given:
        run.step(verdicts(ROWS[30:130]))
    assert "of the reference" not in [str(warning.message) for warning in given]


def test_a_persons_rollout_is_left_alone(run, registry, model):
    examples = verdicts(ROWS[30:330])
    run.while_training = lambda: registry.publish(model, "canary", 10)
    with pytest.raises(Overtaken):
        run.step(examples)
    assert "a person's rollout" in run.step(examples).activity
    assert registry.deployment().candidate == model.version

    run.while_training = lambda: None
    registry.end_rollout(registry.deployment().rollout, promote=False)
    ours = registry.load_model(run.step(examples).trial.candidate)
    registry.publish(ours, "canary", 10)
    assert actions(run.step(examples)) == ["started", "ended"]
    assert (run.active, registry.deployment().mode) == (run.model.version, "canary")


def test_a_learner_that_lost_its_lease_while_training_publishes_nothing(run, registry):
    def take_over():
        run.store.hold_lease("one", 0)
        assert run.store.hold_lease("two") and not run.store.hold_lease("one")

    run.while_training = take_over
    with pytest.raises(LeaseLostError):
        run.step(verdicts(ROWS[30:130]))
    assert registry.deployment().candidate is None


def test_editors_who_mislead_never_change_the_served_model(registry):
    run, chance = Run(registry, size=300), random.Random(0)
    swapped = dict(zip(CLASSES, CLASSES[1:] + CLASSES[:1], strict=True))
    for relabel in (swapped.get, lambda _: chance.choice(CLASSES)):
        registry.redis.delete(registry.key("learning", 1, "state"))
        examples = verdicts([row | {"label": relabel(row["label"])} for row in ROWS[300:]])
        for example in examples[:260]:
            example.audit = False
        run.step(examples)
        state = run.step(examples)
        assert run.active == run.model.version
        assert "held-out rows" in state.decisions[0].reason or "no evidence" in state.activity


def test_an_accepted_class_is_served_or_the_state_says_why_not(registry):
    new = CLASSES[0]
    run = Run(registry, size=300, without=new)
    examples = verdicts(ROWS[300:])
    state = run.step(examples)
    assert [held.label for held in state.held] == [new]
    assert new not in registry.load_model(state.trial.candidate).labels

    run.store.accept(new)
    run.store.accept("unused")
    assert run.store.read().held == []
    reasons = {each.label: each.reason for each in run.step(examples).new_classes}
    assert "needs 5 verdicts" in reasons["unused"] and "as a shadow" in reasons[new]
    run.step(examples)
    assert new in registry.load_model(run.active).labels
    assert sum(example.label == new for example in examples) < 100


def test_a_first_file_that_lacks_the_active_models_classes_trains_nothing(registry, model):
    run = Run(registry, size=300, without=CLASSES[0])
    registry.publish(model)
    state = run.step(verdicts([row for row in ROWS[300:] if row["label"] != CLASSES[0]]))
    assert CLASSES[0] in state.activity and state.trial is None


def test_a_hierarchy_and_a_precision_target_carry_over_to_the_promoted_model(run, registry):
    rows = [row | {"label": f"{CLASSES.index(row['label']) % 2}/{row['label']}"} for row in ROWS]
    documents, policy = (
        as_documents(rows[:30]),
        Config(search=True, hierarchy="/", min_precision=0.9),
    )
    run.first = FirstFile(documents)
    registry.publish(first := train(documents, config=policy, preset="fast"))
    examples = verdicts(rows[30:])
    run.step(examples)
    assert actions(run.step(examples)) == ["started", "promoted"]
    promoted = registry.load_model(run.active)
    assert (promoted.hierarchy, promoted.config.min_precision) == ("/", 0.9)
    assert promoted.labels == first.labels
