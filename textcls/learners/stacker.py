"""The second level: combine base models' scores, of shape (bases, documents, classes)."""

import warnings
from typing import NamedTuple

import msgspec
import numpy as np
lazy from sklearn.svm import LinearSVC

from textcls.config import Stacker
from textcls.features.labels import Labels, are_several, are_true, memberships
from textcls.kernels.arrays import F32, F64, I64, require
from textcls.learners.linear import add_product
from textcls.learners.sigmoid import binary_log_loss
from textcls.learners.softmax import DOCUMENT_FEATURES, log_loss, minimise, standardised

# Some labels are wrong. A plain log loss would let those few choose the weights.
_LABEL_NOISE = 0.02
# With little data the stack stays near its best base model, at this weight.
_PRIOR_WEIGHT, _PRIOR_RIDGE, _BIAS_RIDGE = 2.0, 2.0, 5.0
# In a larger sample, a class that is far smaller than the others really is rare.
_FEW_ROWS = 500


class Scored(NamedTuple):
    """Documents, as scored by base models that did not see them."""

    scores: F32
    features: F32
    labels: Labels

    def take(self, rows: I64) -> Scored:
        return Scored(self.scores.take(rows, axis=1), self.features[rows], self.labels[rows])


class LinearStacker(msgspec.Struct, frozen=True, tag=True):
    pooled: F32  # one weight a base model
    mixing: F32  # (bases, classes, classes), or no bases at all: one class's say in another's
    features: F32  # (document features, classes)
    bias: F32
    # For several labels: what each base model's mean score, over the classes, adds to them all.
    levels: F32 | None = None

    def check(self, bases: int, classes: int) -> None:
        require(
            self.pooled.shape == (bases,)
            and self.mixing.shape in ((0, classes, classes), (bases, classes, classes))
            and self.features.shape == (DOCUMENT_FEATURES, classes)
            and self.bias.shape == (classes,)
            and (self.levels is None or self.levels.shape == (bases,)),
            "stacker",
        )

    def add_base(self, total: F32, base: int, scores: F32) -> None:
        """Add one base model's part. It is linear, so it serves to fold weights too."""
        total += self.pooled[base] * scores
        if self.levels is not None:
            total += self.levels[base] * scores.mean(axis=1, keepdims=True)
        if len(self.mixing):
            add_product(total, scores, self.mixing[base])

    def combine(self, scores: F32, features: F32) -> F32:
        total = np.tile(self.bias, (len(features), 1))
        add_product(total, features, self.features)
        for base in range(len(scores)):
            self.add_base(total, base, scores[base])
        return total


def centred(scores: F32) -> F32:
    return np.asarray(scores - scores.mean(axis=2, keepdims=True))


def spreads(scores: F32) -> F32:
    """The usual size of each base model's centred scores."""
    squares = np.einsum("bdc,bdc->b", scores, scores, dtype=np.float64)
    return np.asarray(np.sqrt(squares / max(scores[0].size, 1)).clip(0.005), np.float32)


def evened_shares(sizes: F64) -> F64:
    """Return shares without the unevenness that chance alone gives a sample of this size."""
    even = (sizes > 0) / np.count_nonzero(sizes)
    chi_square = np.square(sizes - even * sizes.sum()).sum() / (even.max() * sizes.sum())
    chance = min(1.0, (np.count_nonzero(sizes) - 1) / max(chi_square, 1e-9))
    return np.asarray(chance * even + (1 - chance) * sizes / sizes.sum())


def without_chance_bias(stacker: LinearStacker, labels: Labels) -> LinearStacker:
    """A logistic stacker learns the classes' shares, of which a small sample says little."""
    if are_several(labels):
        return stacker
    sizes = np.bincount(labels, minlength=len(stacker.bias)).astype(np.float64)
    seen, bias = sizes > 0, stacker.bias.copy()
    if 0 < len(labels) < _FEW_ROWS:
        bias[seen] += np.log(evened_shares(sizes)[seen] * len(labels) / sizes[seen])
    return msgspec.structs.replace(stacker, bias=bias)


def fit_pooled(data: Scored, *, best_base_only: bool = False) -> LinearStacker:
    """Fit one weight a base model, and a bias a class."""
    bases, rows, classes = data.scores.shape
    scores = centred(data.scores)
    spread = spreads(scores)
    flat = scores.reshape(bases, -1)
    # These move all of a document's scores alike, which a softmax would not notice.
    shifts = bases + 1 if are_several(data.labels) else 0
    means, usual, deviation = standardised(data.scores.mean(axis=2).T)
    common = np.column_stack([means, np.ones(rows, np.float32)])[:, :shifts]
    best = int(are_true(data.labels, scores.argmax(axis=2)).sum(axis=1).argmax())
    prior = np.zeros(bases + classes + shifts)
    prior[best] = _PRIOR_WEIGHT
    ridge = np.repeat([_PRIOR_RIDGE, _BIAS_RIDGE, _PRIOR_RIDGE], [bases, classes, shifts])

    def objective(point: F64) -> tuple[float, F64]:
        weights, bias, shift = np.split(point.astype(np.float32), [bases, bases + classes])
        logits = ((weights / spread) @ flat).reshape(rows, classes)
        logits += bias + (common @ shift)[:, None] if shifts else bias
        loss, gradient = _loss(logits, data.labels)
        slopes = [flat @ gradient.ravel() / spread, np.einsum("dc->c", gradient)]
        slope = np.concatenate(slopes + ([gradient.sum(axis=1) @ common] if shifts else []))
        return loss + ridge @ (point - prior) ** 2 / 2, slope + ridge * (point - prior)

    bounds: list[tuple[float | None, float | None]] = [(0, 0 if best_base_only else None)] * bases
    bounds[best] = (0.1, None)
    point = minimise(objective, prior, rows, bounds + [(None, None)] * (classes + shifts))
    weights, bias, shift = np.split(point, [bases, bases + classes])
    weights, levels = weights / spread, None
    if shifts:  # Undo the centring and scaling, so that the stacker reads raw scores.
        bias += shift[-1] - (shift[:-1] / deviation) @ usual
        levels = (shift[:-1] / deviation - weights).astype(np.float32)
    return LinearStacker(
        weights.astype(np.float32),
        np.zeros((0, classes, classes), np.float32),
        np.zeros((DOCUMENT_FEATURES, classes), np.float32),
        bias.astype(np.float32),
        levels,
    )


def fit_linear_stacker(options: Stacker, data: Scored) -> LinearStacker:
    pooled = fit_pooled(data, best_base_only=options.form == "best_base")
    if options.kind == "logistic" and options.form != "full":
        return pooled
    bases, _, classes = data.scores.shape
    if options.kind == "svm" and len(np.unique(data.labels, axis=0)) < 2:
        return pooled
    scores = centred(data.scores)
    spread = spreads(scores)
    standard, mean, deviation = standardised(data.features * options.document_features)
    inputs = np.hstack([*(scores / spread[:, None, None]), standard])
    if options.kind == "svm":
        weights, bias = _fit_svm(options, inputs, data.labels, classes)
        kept = np.zeros_like(pooled.pooled)
    else:
        weights = _fit_corrections(options, inputs, data, pooled)
        kept, bias = pooled.pooled, pooled.bias.astype(np.float64)
    # Undo the scaling, so that the stacker reads raw scores and features.
    mixing = weights[: bases * classes].reshape(bases, classes, classes) / spread[:, None, None]
    features = weights[bases * classes :] / deviation[:, None]
    return LinearStacker(
        kept,
        (mixing - mixing.mean(axis=1, keepdims=True)).astype(np.float32, order="C"),
        features.astype(np.float32, order="C"),
        (bias - mean @ features).astype(np.float32),
        None if options.kind == "svm" else pooled.levels,
    )


def _loss(logits: F32, labels: Labels) -> tuple[float, F32]:
    if are_several(labels):
        return binary_log_loss(logits, labels)
    return log_loss(logits, labels, _LABEL_NOISE)


def _fit_corrections(options: Stacker, inputs: F32, data: Scored, pooled: LinearStacker) -> F64:
    """Fit a full logistic regression, shrunk toward the pooled one and not toward zero."""
    start = pooled.combine(data.scores, data.features)
    # Base models agree closely; whitening their scores saves most of the iterations.
    gram = (inputs.T @ inputs).astype(np.float64) * 0.01 + options.shrinkage * np.eye(len(inputs.T))
    whitening = np.linalg.inv(np.linalg.cholesky(gram / max(len(inputs), 1))).T

    def objective(point: F64) -> tuple[float, F64]:
        weights = whitening @ point.reshape(len(whitening), -1)
        logits = inputs @ weights.astype(np.float32) + start
        loss, gradient = _loss(logits, data.labels)
        slope = whitening.T @ (inputs.T @ gradient + options.shrinkage * weights)
        return loss + options.shrinkage * np.square(weights).sum() / 2, slope.ravel()

    point = minimise(objective, np.zeros(len(whitening) * len(pooled.bias)), len(inputs))
    return np.asarray(whitening @ point.reshape(len(whitening), -1))


def _fit_svm(options: Stacker, inputs: F32, labels: Labels, classes: int) -> tuple[F64, F64]:
    model = LinearSVC(C=1 / options.shrinkage, dual=False, tol=1e-3, intercept_scaling=5)
    weights, bias = np.zeros((inputs.shape[1], classes)), np.full(classes, -1.0)
    for label, members in enumerate(memberships(labels, classes).T):
        if members.all():
            bias[label] = 1
        elif members.any():
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                model.fit(inputs, members)
            weights[:, label], bias[label] = model.coef_[0], model.intercept_[0]
    return weights, bias
