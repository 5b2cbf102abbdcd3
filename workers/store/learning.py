"""What a task's learner is doing and has decided, and what people have said of new labels."""

from typing import Literal

import msgspec
from redis.client import Pipeline

from textcls.errors import InputError, TextclsError
from workers.messages.feedback import MAX_LABEL_CHARACTERS
from workers.store.connection import reaching, transact
from workers.store.registry import Registry

LEASE_SECONDS = 15

Action = Literal["started", "promoted", "dropped", "replaced", "rejected", "ended"]

_LEASE_LUA = """
if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end
redis.call('DEL', KEYS[1])
if ARGV[2] ~= '0' then redis.call('SET', KEYS[1], ARGV[1], 'EX', ARGV[2]) end
return 1
"""


class LeaseLostError(TextclsError):
    """Another learner has taken over the task."""


class TrialEvidence(msgspec.Struct, frozen=True):
    """Two models on the audit verdicts that neither was trained on."""

    verdicts: int = 0
    discounted: int = 0  # further ones, from stretches that hardly ever confirm the active model
    wins: int = 0  # on which the candidate did better
    losses: int = 0
    # For a multi-label model, the mean of each document's F1. None without a verdict.
    active_accuracy: float | None = None
    candidate_accuracy: float | None = None
    progress: float = 0.0  # from 0 to 1: the share of the evidence that promotion needs
    risk: float = 0.0  # of this trial's promoting a model that is no better
    held_out: int = 0  # rows of the first file
    held_out_lead: float | None = None  # the candidate's, on those rows


class Trial(msgspec.Struct):
    candidate: str
    active: str
    started_at: float
    rows: int  # labelled ones that the candidate was trained on
    number: int  # among the trials against this active model
    rollout: str | None = None  # None until the shadow is known to be published
    evidence: TrialEvidence = TrialEvidence()


class LearnerDecision(msgspec.Struct, frozen=True):
    time: float
    action: Action
    candidate: str
    active: str
    reason: str
    evidence: TrialEvidence


class HeldLabel(msgspec.Struct, frozen=True):
    """A label that editors gave and that no model knows."""

    label: str
    verdicts: int
    closest: str | None = None  # the class that it may be a typo of


class NewClass(msgspec.Struct, frozen=True):
    """A class that was accepted, and is not served yet."""

    label: str
    verdicts: int
    reason: str


class ExampleCounts(msgspec.Struct, frozen=True):
    usable: int = 0
    held: int = 0  # for their label
    searching: int = 0  # for their text
    gone: int = 0  # whose text was not found
    unusable: int = 0  # with an ignored label, or several where the model gives one


class Attempt(msgspec.Struct, frozen=True):
    """What there was to learn from at the last training."""

    time: float = 0.0
    verdicts: int = 0
    newest: int = 0  # the latest verdict's timestamp
    new_classes: dict[str, int] = {}
    active: str = ""
    trials: int = 0  # against that active model


class Learning(msgspec.Struct):
    """The learner alone writes it."""

    updated_at: float = 0.0
    activity: str = "starting"  # what it does or waits for, as a clause for people
    problem: str | None = None
    examples: ExampleCounts = ExampleCounts()
    unlabelled: int = 0
    trial: Trial | None = None
    decisions: list[LearnerDecision] = []  # newest first
    totals: dict[Action, int] = {}
    held: list[HeldLabel] = []  # commonest first
    new_classes: list[NewClass] = []
    classes: list[str] = []  # those that a label can be mapped to
    attempt: Attempt = Attempt()


class LearningStore:
    """Methods raise `StoreError` if Redis fails."""

    def __init__(self, registry: Registry) -> None:
        self._redis = registry.redis
        self._state, self._lease, self._rulings, self._trained = (
            registry.key("learning", 1, name) for name in ("state", "lease", "rulings", "trained")
        )

    def read(self) -> Learning | None:
        """Return None if no learner has ever run. A label that was just ruled on is not held."""
        with reaching(self._redis):
            data = self._redis.get(self._state)
        if not isinstance(data, bytes):
            return None
        state, ruled = msgspec.json.decode(data, type=Learning), self.rulings()
        state.held = [held for held in state.held if held.label not in ruled]
        return state

    def is_running(self) -> bool:
        with reaching(self._redis):
            return bool(self._redis.exists(self._lease))

    def rulings(self) -> dict[str, str | None]:
        """Return the class that each label stands for: itself if accepted, None if ignored."""
        with reaching(self._redis):
            found = self._redis.hgetall(self._rulings)
        return {_text(label): _text(target) or None for label, target in found.items()}

    def accept(self, label: str) -> None:
        """Let a label become a class."""
        self._rule(label, label.strip())

    def map(self, label: str, target: str) -> None:
        """Count a label's verdicts, past and future, for a class that is known or accepted."""
        state, rulings = self.read(), self.rulings()
        if rulings.get(target, target) != target or not (
            target in rulings or (state and target in state.classes)
        ):
            raise InputError(f"{target!r} is not a class that the learner knows: accept it first")
        self._rule(label, target)

    def ignore(self, label: str) -> None:
        """Learn nothing from the verdicts that have a label."""
        self._rule(label, "")

    def _rule(self, label: str, target: str) -> None:
        if not 0 < len(label := label.strip()) <= MAX_LABEL_CHARACTERS:
            raise InputError(f"a label has from 1 to {MAX_LABEL_CHARACTERS} characters")
        with reaching(self._redis):
            self._redis.hset(self._rulings, label, target)

    def hold_lease(self, learner: str, seconds: int = LEASE_SECONDS) -> bool:
        """Become or stay the task's one learner, unless another is. 0 seconds gives it up."""
        with reaching(self._redis):
            return bool(self._redis.eval(_LEASE_LUA, 1, self._lease, learner, seconds))

    def write(self, learner: str, state: Learning) -> None:
        def body(writes: Pipeline) -> None:
            if self._redis.get(self._lease) != learner.encode():
                raise LeaseLostError("another learner has taken over")
            writes.set(self._state, msgspec.json.encode(state))

        transact(self._redis, [self._lease], body)

    def trained_on(self, version: str) -> bytes | None:
        """Return the fingerprints of a model's labelled texts, if a learner trained it."""
        with reaching(self._redis):
            data = self._redis.hget(self._trained, version)
        return data if isinstance(data, bytes) else None

    def note_trained_on(self, version: str, fingerprints: bytes, keep: set[str]) -> None:
        """Also forget those of all models but `keep`."""
        with reaching(self._redis):
            for old in set(map(_text, self._redis.hkeys(self._trained))) - keep:
                self._redis.hdel(self._trained, old)
            self._redis.hset(self._trained, version, fingerprints)


def _text(value: bytes | str) -> str:
    return value.decode() if isinstance(value, bytes) else value
