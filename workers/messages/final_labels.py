"""The final-labels topic: the last record with a key holds that document's label for good."""

from typing import Literal

import msgspec

from textcls.documents import label_set
from workers.messages.feedback import Feedback, LabelRecord, id_in_topic
from workers.messages.tasks import MAIN


class FinalLabel(msgspec.Struct, gc=False, omit_defaults=True):
    id: str
    label: str | None
    source: Literal["model", "editor"]
    labels: list[str] | None = None
    model: str | None = None
    confidence: float | None = None
    task: str | None = None
    topic: str | None = None

    @classmethod
    def from_model(cls, task: str, message: LabelRecord) -> FinalLabel:
        labels = None if message.labels is None else [score.label for score in message.labels]
        about = message.model, message.confidence, None if task == MAIN else task, message.topic
        return cls(str(message.id), message.label, "model", labels, *about)

    @classmethod
    def from_editor(cls, id_: str, feedback: Feedback) -> FinalLabel:
        """It always has `labels`: one verdict doesn't tell whether its task gives several."""
        labels, task = [*label_set(feedback.truth)], feedback.task
        about = None if task == MAIN else task, feedback.topic
        return cls(id_, labels[0] if labels else None, "editor", labels, None, None, *about)

    def record(self) -> tuple[bytes, bytes]:
        name = id_in_topic(self.id, self.topic)
        return (f"{name}\0{self.task}" if self.task else name).encode(), msgspec.json.encode(self)
