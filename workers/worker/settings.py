"""The worker's settings."""

from dataclasses import dataclass, field
from typing import Literal

from textcls.labels.building import LabelSettings
from textcls.terminal.settings import setting
from workers.messages.documents import DocumentSettings
from workers.runtime.logs import LogSettings
from workers.runtime.settings import KafkaSettings, Names, StartupSettings
from workers.store.registry import RegistrySettings


@dataclass(frozen=True)
class ReviewSettings:
    audit_rate: float = setting(
        0.01, "Share of documents, drawn by id, that go to the review topic.", min=0, max=1
    )
    uncertain_rate: float = setting(
        0.01, "Share of documents, the least confident, that go there too.", min=0, max=1
    )


@dataclass(frozen=True)
class LabellingSettings:
    documents: DocumentSettings = field(default_factory=DocumentSettings)
    labels: LabelSettings = field(default_factory=LabelSettings)
    review: ReviewSettings = field(default_factory=ReviewSettings)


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
