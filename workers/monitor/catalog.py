"""What the monitor needs to know of published models, without keeping them in memory."""

import logging
from collections.abc import Mapping
from typing import NamedTuple

from textcls.errors import ModelFileError
from textcls.model.fitted import Model
from workers.monitor.classes import Classes
from workers.store.deployment import Deployment, RegistryError
from workers.store.reloader import Reloader

log = logging.getLogger(__name__)


class Baseline(NamedTuple):
    """A model's classes, and how it did on training documents that it had not seen."""

    classes: Classes
    documents: int
    accuracy: float
    abstention: float
    unknown_share: float
    label_shares: Mapping[str, float]
    f1: float | None = None  # micro F1, of a multi-label model
    has_thresholds: bool = False  # `accuracy` is measured before they apply
    min_precision: float = 0.0

    @classmethod
    def of(cls, model: Model) -> Baseline:
        profile = model.profile
        return cls(
            classes=Classes(model.labels, model.multi_label, model.hierarchy or ""),
            documents=profile.documents,
            accuracy=profile.accuracy,
            abstention=1 - profile.coverage,
            unknown_share=1 - profile.known_share,
            label_shares=dict(zip(model.labels, profile.label_shares, strict=True)),
            f1=profile.f1,
            has_thresholds=bool(model.thresholds.any()),
            min_precision=model.config.min_precision,
        )


class Catalog:
    def __init__(self, reloader: Reloader) -> None:
        self._reloader = reloader
        self._deployment: Deployment | None = None
        self._baselines: dict[str, Baseline] = {}
        self._unreadable: set[tuple[str, float]] = set()

    def refresh(self) -> Deployment | None:
        self._deployment = deployment = self._reloader.registry.deployment()
        return deployment

    def rollouts(self) -> dict[frozenset[str], str]:
        """Return the running rollout's id by its two models, as of now."""
        deployment = self.refresh()
        if not (deployment and deployment.candidate and deployment.rollout):
            return {}
        return {frozenset((deployment.active, deployment.candidate)): deployment.rollout}

    def classes(self, version: str) -> Classes | None:
        baseline = self.baseline(version)
        return baseline.classes if baseline else None

    def baseline(self, version: str) -> Baseline | None:
        if version not in self._baselines and (model := self._load(version)):
            self._baselines[version] = Baseline.of(model)
        return self._baselines.get(version)

    def _load(self, version: str) -> Model | None:
        serving, deployment = self._reloader.current(), self._deployment
        for served in (serving.active, serving.candidate) if serving else ():
            if served and served.model.version == version:
                return served.model
        stored = deployment.models.get(version) if deployment else None
        if stored is None or (version, stored.published_at) in self._unreadable:
            return None
        try:
            return self._reloader.registry.load_model(version)
        except (ModelFileError, RegistryError) as error:
            log.warning("can't read a model's classes: %s", error)
            self._unreadable.add((version, stored.published_at))
            return None
