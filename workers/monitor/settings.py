"""Settings of the join and of rollouts."""

from dataclasses import dataclass

from redis import Redis

from textcls.terminal.settings import setting
from workers.store.join import JoinStore


@dataclass(frozen=True)
class QualitySettings:
    join_hours: float = setting(
        24.0, "Least time for which labels and feedback wait for each other.", min=0.001
    )
    join_capacity: int = setting(
        2_000_000,
        "The most ids that the join keeps, for all tasks. Past it, it samples.",
        min=1_000,
    )
    auto_rollback: bool = setting(True, "Withdraw a canary that is significantly worse, or broken.")
    metric_classes: int = setting(
        200, "The most classes of a model that get their own Prometheus series.", min=0
    )

    def open_join(self, redis: Redis, namespace: str) -> JoinStore:
        seconds = round(self.join_hours * 3_600)
        return JoinStore(redis, namespace, seconds=seconds, capacity=self.join_capacity)
