"""Base models, their stacker and its calibration, served together."""

from functools import cached_property

import msgspec
import numpy as np

from textcls.config import Stacker
from textcls.features.labels import Labels, are_several
from textcls.features.rows import TermRows, Vectors
from textcls.kernels.arrays import F32
from textcls.kernels.lanes import WIDTH, aligned_zeros, padded
from textcls.learners.adaboost import BoostedStacker, fit_adaboost
from textcls.learners.bases import Scorer
from textcls.learners.linear import Linear, Rounded, add_product
from textcls.learners.sigmoid import LabelCalibration, fit_label_calibration
from textcls.learners.softmax import Calibration, document_features, fit_calibration
from textcls.learners.stacker import LinearStacker, Scored, fit_linear_stacker, without_chance_bias

_ROWS_AT_ONCE = 8192


def fit_stacker(options: Stacker, data: Scored) -> LinearStacker | BoostedStacker:
    if options.kind == "adaboost":
        return fit_adaboost(options, data)
    stacker = fit_linear_stacker(options, data)
    return without_chance_bias(stacker, data.labels) if options.kind == "logistic" else stacker


def calibrate(
    scores: F32, features: F32, labels: Labels, trust: float = 5.0
) -> Calibration | LabelCalibration:
    if are_several(labels):
        return fit_label_calibration(scores, features, labels)
    return fit_calibration(scores, features, labels, trust)


class Ensemble(msgspec.Struct, frozen=True, dict=True):
    bases: tuple[Scorer, ...]
    stacker: LinearStacker | BoostedStacker
    calibration: Calibration | LabelCalibration
    usual_words: tuple[float, float]
    rounds_weights: bool = False  # to serve many classes faster. Format 1 never does

    @property
    def classes(self) -> int:
        linear = self.stacker if isinstance(self.stacker, LinearStacker) else self.stacker.pooled
        return linear.bias.size

    def check(self, terms: int) -> None:
        for base in self.bases:
            base.check(terms, self.classes)
        self.stacker.check(len(self.bases), self.classes)
        if isinstance(self.calibration, LabelCalibration):
            self.calibration.check(self.classes)

    @cached_property
    def folded(self) -> Linear | None:
        """All linear base models under a linear stacker, as one column a class."""
        linear = {i: base for i, base in enumerate(self.bases) if isinstance(base, Linear)}
        if not linear or not isinstance(self.stacker, LinearStacker):
            return None
        terms, classes = next(iter(linear.values())).weights.shape
        # Padded rows start on cache lines, so that none is fetched in two halves.
        weights = aligned_zeros(terms, padded(classes) if classes > WIDTH // 2 else classes)
        bias = self.stacker.bias[None].copy()
        for i, base in linear.items():
            self.stacker.add_base(bias, i, base.bias[None])
            for first in range(0, len(weights), _ROWS_AT_ONCE):
                rows = slice(first, first + _ROWS_AT_ONCE)
                self.stacker.add_base(weights[rows, :classes], i, base.weights[rows])
        return Linear(weights, bias[0])

    @cached_property
    def _served(self) -> Linear | Rounded | None:
        return Rounded.of(self.folded) if self.folded and self.rounds_weights else self.folded

    @cached_property
    def term_means(self) -> F32:
        """Each term's mean folded weight, over the classes."""
        assert self.folded
        return np.asarray(self.folded.weights[:, : self.classes].mean(axis=1))

    @property
    def is_linear(self) -> bool:
        return self.folded is not None and all(isinstance(base, Linear) for base in self.bases)

    def as_one_base(self) -> Ensemble:
        """An ensemble with the same scores, which holds only the folded weights."""
        folded, stacker = self.folded, self.stacker
        assert folded and self.is_linear and isinstance(stacker, LinearStacker)
        base = Linear(folded.weights[:, : len(folded.bias)], folded.bias)
        identity = LinearStacker(
            np.ones(1, np.float32), stacker.mixing[:0], stacker.features, np.zeros_like(folded.bias)
        )
        merged = msgspec.structs.replace(self, bases=(base,), stacker=identity)
        vars(merged)["folded"] = folded
        return merged

    def features(self, rows: TermRows) -> F32:
        return document_features(rows, self.usual_words)

    def base_scores(self, vectors: Vectors) -> F32:
        return np.stack([base.scores(vectors) for base in self.bases])

    def scores(self, vectors: Vectors, features: F32) -> F32:
        if self._served is None or not isinstance(self.stacker, LinearStacker):
            return self.stacker.combine(self.base_scores(vectors), features)
        total = self._served.scores(vectors)
        add_product(total, features, self.stacker.features)
        for i, base in enumerate(self.bases):
            if not isinstance(base, Linear):
                self.stacker.add_base(total, i, base.scores(vectors))
        return total

    def probabilities(self, vectors: Vectors, features: F32) -> F32:
        return self.calibration.probabilities(self.scores(vectors, features), features)
