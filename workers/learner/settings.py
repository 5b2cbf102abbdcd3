"""The learner's settings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from textcls.terminal.settings import setting
from workers.messages.documents import DocumentSettings
from workers.runtime.endpoints import EndpointSettings
from workers.runtime.settings import KafkaSettings, Names, StartupSettings
from workers.store.registry import RegistrySettings


@dataclass(frozen=True)
class LearningSettings:
    learn_interval: float = setting(60.0, "Seconds between two looks at new verdicts.", min=0.1)
    promote: bool = setting(True, "Make a shadow active once it has proved better.")
    vectors: Path | None = setting(None, "Word vectors: word2vec, fastText .vec or GloVe.")
    preset: Literal["fast", "default", "best"] = setting(
        "default", "How far each training searches for features and models."
    )
    unlabelled_sample: int = setting(
        50_000, "The most recent documents to learn from without labels.", min=0, max=100_000
    )
    search_depth: int = setting(
        100_000, "Records to read back, for each verdict, in search of its text.", min=1
    )


@dataclass(frozen=True)
class LearnerSettings:
    learning: LearningSettings
    names: Names
    kafka: KafkaSettings
    registry: RegistrySettings
    documents: DocumentSettings
    endpoints: EndpointSettings
    startup: StartupSettings
