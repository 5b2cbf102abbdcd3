"""The record of how rollouts ended, and on what evidence."""

import logging
from typing import Literal

import msgspec
from redis import OutOfMemoryError

from workers.store.connection import reaching
from workers.store.deployment import Deployment, Mode
from workers.store.registry import Registry
from workers.store.windows import key_prefix

log = logging.getLogger(__name__)

_KEPT = 100

Action = Literal["promoted", "aborted", "rolled back"]
Finding = Literal["worse", "better", "undecided"]
Standing = Literal["too few", "plausible", "overruled", "active drifts", "broken"]


class Disagreement(msgspec.Struct, frozen=True):
    """How often two models gave different classes, of those that both have."""

    window: str
    documents: int
    share: float
    limit: float  # the most that a candidate as good as the active model could give
    standing: Standing

    @property
    def is_suspect(self) -> bool:
        return self.standing in ("active drifts", "broken")

    def __str__(self) -> str:
        return (
            f"disagrees on {self.share:.1%} of {self.documents:,} documents "
            f"(limit {self.limit:.1%})"
        )


class Evidence(msgspec.Struct, frozen=True):
    """A comparison's figures as they stood. Accuracies are None without a paired verdict."""

    pairs: int
    only_active: int
    only_candidate: int
    active_accuracy: float | None
    candidate_accuracy: float | None
    difference: float | None
    low: float
    high: float
    finding: Finding  # of the paired verdicts
    disagreement: Disagreement | None = None
    # With F1, each accuracy is a mean of documents' F1, and `only_` counts where a model led.
    measure: Literal["accuracy", "F1"] = "accuracy"

    @property
    def condemns(self) -> bool:
        broken = self.disagreement is not None and self.disagreement.standing == "broken"
        return broken or self.finding == "worse"


class Decision(msgspec.Struct, frozen=True):
    time: float
    action: Action
    rollout: str
    active: str
    candidate: str
    mode: Mode
    percent: float
    evidence: Evidence


def end_rollout(registry: Registry, during: Deployment, action: Action, evidence: Evidence) -> bool:
    """End a rollout, and record why. Return False if it had already ended."""
    rollout, candidate = during.rollout, during.candidate
    if not (rollout and candidate and during.mode):
        return False
    setting = rollout, during.active, candidate, during.mode, during.percent
    record = msgspec.json.encode(Decision(registry.now(), action, *setting, evidence))
    redis, key = registry.redis, _key(registry)
    with reaching(redis):
        try:
            # Recorded first, so that no crash leaves a rollback without its evidence.
            redis.lpush(key, record)
        except OutOfMemoryError:
            log.warning("Redis has no room to record why the rollout ended")
        ended = registry.end_rollout(rollout, promote=action == "promoted")
        # Redis allows these two however full it is.
        if not ended:
            redis.lrem(key, 1, record.decode())
        redis.ltrim(key, 0, _KEPT - 1)
    return ended


def decisions(registry: Registry, deployment: Deployment | None) -> list[Decision]:
    """Return those that took effect, newest first."""
    with reaching(registry.redis):
        values = registry.redis.lrange(_key(registry), 0, -1)
    latest: dict[str, Decision] = {}
    for value in values:
        decision = msgspec.json.decode(value, type=Decision)
        if not deployment or decision.rollout != deployment.rollout:
            latest.setdefault(decision.rollout, decision)
    return list(latest.values())


def _key(registry: Registry) -> str:
    return f"{key_prefix(registry.namespace)}decisions"
