"""How documents are read, what their messages hold, and which go for review."""

from dataclasses import dataclass, field

from textcls.labels.building import LabelSettings
from textcls.terminal.settings import setting
from workers.messages.documents import DocumentSettings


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
