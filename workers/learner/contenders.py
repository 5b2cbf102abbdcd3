"""The models in a trial: what each was trained on, and what each says of a labelled text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textcls.documents import Truth, label_set, with_ancestors
from textcls.kernels.arrays import F32
from textcls.model.fitted import Model
from workers.learner.judge import Answer, Case
from workers.learner.lessons import FirstFile, Row
from workers.store.deployment import Deployment
from workers.store.learning import LearningStore
from workers.store.registry import Registry


@dataclass(frozen=True)
class Contender:
    model: Model
    idf: F32
    trained_on: frozenset[int]
    # For a person's model, when it was published: it may have seen any verdict from before.
    cutoff: float | None = None

    @classmethod
    def of(cls, model: Model, rows: Sequence[Row]) -> Contender:
        return cls(model, model.idf, frozenset(row.fingerprint for row in rows))

    @property
    def fingerprints(self) -> bytes:
        return np.fromiter(self.trained_on, "<u8").tobytes()

    def unseen(self, rows: Sequence[Row]) -> list[Row]:
        since = 1000 * (self.cutoff or 0)
        return [r for r in rows if r.fingerprint not in self.trained_on and r.timestamp >= since]

    def answers(self, rows: Sequence[Row]) -> list[Answer]:
        """What a worker would serve: with abstentions, rules and the live IDF."""
        model, documents = self.model, [row.document for row in rows]
        if not documents:
            return []
        predictions = model.classify(documents, idf=self.idf)
        chances, confidence = predictions.probabilities, predictions.confidence
        if model.multi_label:
            confidence = np.maximum(chances, 1 - chances).prod(axis=1)
        return [
            Answer(frozenset(), 0.0, abstains=True)
            if given is None
            else Answer(self.nodes(given), sure)
            for given, sure in zip(model.answers(predictions), confidence.tolist(), strict=True)
        ]

    def nodes(self, labels: Truth) -> frozenset[str]:
        return frozenset(label_set(with_ancestors(labels, self.model.hierarchy)))


def cases(active: Contender, candidate: Contender, rows: Sequence[Row]) -> list[Case]:
    """Put both models to those of the rows that neither was trained on."""
    rows = candidate.unseen(active.unseen(rows))
    return [
        Case(active.nodes(row.labels), ours, theirs, row.editor)
        for row, ours, theirs in zip(
            rows, active.answers(rows), candidate.answers(rows), strict=True
        )
    ]


class Contenders:
    """Loads a deployed model once, and keeps it for as long as it has a role."""

    def __init__(self, registry: Registry, first: FirstFile) -> None:
        self._registry, self._first = registry, first
        self._models: dict[str, Model] = {}

    def get(self, deployment: Deployment, version: str) -> Contender:
        serving = deployment.active, deployment.candidate
        self._models = {v: model for v, model in self._models.items() if v in serving}
        if version not in self._models:
            self._models[version] = self._registry.load_model(version)
        model, stored = self._models[version], deployment.models[version]
        idf = self._registry.load_idf(model, stored.epoch)
        if (known := LearningStore(self._registry).trained_on(version)) is not None:
            return Contender(model, idf, frozenset(np.frombuffer(known, "<u8").tolist()))
        first = frozenset(row.fingerprint for row in self._first.rows)
        return Contender(model, idf, first, stored.first_published_at)
