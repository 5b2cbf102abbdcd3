"""From scores to probabilities, and the fitting of what leads to them."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np
lazy from scipy import optimize

from textcls.features.rows import TermRows
from textcls.kernels.arrays import F32, F64, I64, require
from textcls.kernels.compiling import kernel
from textcls.kernels.exponentials import exponentiate

DOCUMENT_FEATURES = 2
_SLOPE_RIDGE = 20.0


def document_features(rows: TermRows, usual_words: tuple[float, float]) -> F32:
    """The logarithm of each document's length in words, and the share of them that is known.

    Length is held to the usual range. Else what it says among headlines would decide an article.
    """
    return _document_features(rows.words, rows.known, *usual_words)


class Calibration(msgspec.Struct, frozen=True):
    """A softmax whose sharpness varies by document. It never changes the order of the classes.

    log sharpness = intercept + slopes · document features + peak · log(1 + top - mean score)
    """

    intercept: float
    slopes: F32
    peak: float

    def __post_init__(self) -> None:
        require(self.slopes.shape == (DOCUMENT_FEATURES,), "calibration")

    def probabilities(self, scores: F32, features: F32) -> F32:
        return _softmax(scores, features, self.intercept, self.slopes, self.peak)


def fit_calibration(scores: F32, features: F32, labels: I64, trust: float = 5.0) -> Calibration:
    """Make the best label's probability match how often it is right: that is what users route on.

    `trust` is how firmly the scores are held to be calibrated as they are.
    """
    below, right = _below_maximum(scores), scores.argmax(axis=1) == labels
    peaks = np.log1p(-below.mean(axis=1))
    standard, mean, spread = standardised(np.column_stack([features, peaks]))
    inputs = np.column_stack([np.ones(len(labels)), standard])
    ridge = np.array([trust, *[_SLOPE_RIDGE] * len(mean)])

    def objective(weights: F64) -> tuple[float, F64]:
        logits = below * np.exp(np.clip(inputs @ weights, -10, 10)).astype(np.float32)[:, None]
        odds = np.exp(logits)
        confidence = np.clip(1 / odds.sum(axis=1, dtype=np.float64), 1e-6, 1 - 1e-6)
        rise = -np.einsum("dc,dc->d", odds, logits) * confidence**2
        likelihood = np.where(right, confidence, 1 - confidence)
        slope = (np.where(right, -rise, rise) / likelihood) @ inputs
        return ridge @ weights**2 / 2 - np.log(likelihood).sum(), slope + ridge * weights

    weights = minimise(objective, np.zeros(len(ridge)), len(labels))
    slopes = weights[1:] / spread
    intercept = float(weights[0] - slopes @ mean)
    return Calibration(intercept, slopes[:-1].astype(np.float32), float(slopes[-1]))


def standardised(features: F32) -> tuple[F32, F64, F64]:
    """Return the features, their means and their spreads, which are kept from being tiny."""
    mean = features.sum(axis=0, dtype=np.float64) / max(len(features), 1)
    spread = np.sqrt(np.square(features - mean).sum(axis=0) / max(len(features), 1)).clip(0.1)
    return ((features - mean) / spread).astype(np.float32), mean, spread


def minimise(
    objective: Callable[[F64], tuple[float, F64]],
    start: F64,
    rows: int,
    bounds: Sequence[tuple[float | None, float | None]] | None = None,
) -> F64:
    """Minimise a sum over `rows` documents, given its value and gradient."""

    def mean(point: F64) -> tuple[float, F64]:
        value, gradient = objective(point)
        return value / max(rows, 1), gradient / max(rows, 1)

    options = {"maxiter": 60, "ftol": 1e-6}
    result = optimize.minimize(
        mean, start, jac=True, bounds=bounds, method="L-BFGS-B", options=options
    )
    return np.asarray(result.x)


def log_loss(logits: F32, labels: I64, noise: float) -> tuple[float, F32]:
    """Return the summed loss and its gradient, if a share `noise` of labels is random."""
    exponentials = _below_maximum(logits)
    return _finish_loss(np.exp(exponentials, out=exponentials), labels, noise), exponentials


@kernel
def _below_maximum(logits: F32) -> F32:
    shifted = np.empty_like(logits)
    for row in range(len(logits)):
        highest = logits[row, 0]
        for label in range(logits.shape[1]):
            highest = max(highest, logits[row, label])
        for label in range(logits.shape[1]):
            shifted[row, label] = max(logits[row, label] - highest, np.float32(-40))
    return shifted


@kernel
def _finish_loss(exponentials: F32, labels: I64, noise: float) -> float:
    loss, classes = 0.0, exponentials.shape[1]
    for row, truth in enumerate(labels):
        total = np.float32(0)
        for label in range(classes):
            total += exponentials[row, label]
        genuine = (1 - noise) * exponentials[row, truth] / total
        loss -= np.log(genuine + noise / classes)
        belief = genuine / (genuine + noise / classes)
        for label in range(classes):
            exponentials[row, label] *= np.float32(belief / total)
        exponentials[row, truth] -= belief
    return loss


@kernel
def _document_features(words: F32, known: F32, fewest: float, most: float) -> F32:
    features = np.empty((len(words), DOCUMENT_FEATURES), np.float32)
    for row in range(len(words)):
        length = np.float32(max(min(words[row], most), fewest, 0) + 1)
        features[row, 0], features[row, 1] = np.log(length), known[row]
    return features


@kernel
def _softmax(scores: F32, features: F32, intercept: float, slopes: F32, peak: float) -> F32:
    probabilities = _below_maximum(scores)
    for row in range(len(scores)):
        height = np.float32(0)
        for label in range(scores.shape[1]):
            height -= probabilities[row, label]
        exponent = intercept + peak * np.log(np.float32(1 + height / scores.shape[1]))
        exponent += slopes[0] * features[row, 0] + slopes[1] * features[row, 1]
        sharpness = np.exp(np.float32(min(max(exponent, -10), 10)))
        for label in range(scores.shape[1]):
            probabilities[row, label] *= sharpness
    exponentiate(probabilities)
    for row in range(len(scores)):
        total = np.float32(0)
        for label in range(scores.shape[1]):
            total += probabilities[row, label]
        for label in range(scores.shape[1]):
            probabilities[row, label] /= total
    return probabilities
