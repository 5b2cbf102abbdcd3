"""The worker's settings."""

from dataclasses import dataclass
from typing import Literal

from textcls.terminal.settings import setting
from workers.runtime.logs import LogSettings
from workers.runtime.settings import KafkaSettings, Names, StartupSettings
from workers.scoring.settings import LabellingSettings
from workers.store.registry import RegistrySettings


@dataclass(frozen=True)
class DeliverySettings:
    guarantee: Literal["at-least-once", "exactly-once"] = setting(
        "at-least-once", "exactly-once writes each batch and its offsets in one Kafka transaction."
    )
    batch_size: int = setting(
        10_000, "The most documents between two commits.", min=1, max=1_000_000
    )


@dataclass(frozen=True)
class WorkerSettings:
    names: Names
    kafka: KafkaSettings
    registry: RegistrySettings
    delivery: DeliverySettings
    labelling: LabellingSettings
    startup: StartupSettings
    logs: LogSettings
