"""From scores to a probability for each label apart, where a document may have several."""

from typing import NamedTuple

import numpy as np

from textcls.kernels.arrays import F32, F64, Bool, require
from textcls.kernels.compiling import kernel
from textcls.kernels.exponentials import exponentiate
from textcls.learners.softmax import minimise

_INPUTS = 8
_WEIGHT_RIDGE, _BIAS_RIDGE = 10.0, 5.0
_MOST_CELLS = 2_000_000
_SUREST = np.float32(30)


class LabelCalibration(NamedTuple):
    """A label's log odds, from its own score and its best rival's.

    Labels compete, if not as strictly as under a softmax: a weak score that leads its document is
    far likelier to be right than the same score in second place.
    """

    weights: F32
    bias: F32

    def check(self, classes: int) -> None:
        require(self.weights.shape == (_INPUTS,) and self.bias.shape == (classes,), "calibration")

    def probabilities(self, scores: F32, features: F32) -> F32:
        return _sigmoid(_log_odds(scores, features, self.weights, self.bias))


def fit_label_calibration(scores: F32, features: F32, members: Bool) -> LabelCalibration:
    every = slice(None, None, max(1, scores.size // _MOST_CELLS))
    scores, features, members = scores[every].copy(), features[every].copy(), members[every]
    classes = scores.shape[1]
    no_bias = np.zeros(classes, np.float32)
    units = np.eye(_INPUTS, dtype=np.float32)
    inputs = np.stack([_log_odds(scores, features, unit, no_bias).ravel() for unit in units])
    # The inputs are much alike; whitening them saves most of the iterations.
    sample = inputs[:, scores.ravel() > -6].astype(np.float64)
    gram = (sample @ sample.T * 0.1 + _WEIGHT_RIDGE * units) / max(len(scores), 1)
    whitening = np.linalg.inv(np.linalg.cholesky(gram)).T
    bias_scale = np.sqrt(max(len(scores), 1) / (0.2 * members.sum(axis=0) + _BIAS_RIDGE))

    def parts(point: F64) -> tuple[F64, F64]:
        return whitening @ point[:_INPUTS], bias_scale * point[_INPUTS:]

    def objective(point: F64) -> tuple[float, F64]:
        change, bias = parts(point)
        logits = ((units[0] + change).astype(np.float32) @ inputs).reshape(scores.shape)
        loss, gradient = binary_log_loss(logits + bias.astype(np.float32), members)
        by_weight = whitening.T @ (inputs @ gradient.ravel() + _WEIGHT_RIDGE * change)
        by_bias = bias_scale * (np.einsum("dc->c", gradient) + _BIAS_RIDGE * bias)
        penalty = _WEIGHT_RIDGE * change @ change + _BIAS_RIDGE * bias @ bias
        return loss + float(penalty) / 2, np.append(by_weight, by_bias)

    change, bias = parts(minimise(objective, np.zeros(_INPUTS + classes), len(scores)))
    return LabelCalibration((units[0] + change).astype(np.float32), bias.astype(np.float32))


def binary_log_loss(logits: F32, members: Bool) -> tuple[float, F32]:
    """Return the loss, summed over documents and labels, and its gradient."""
    signs = np.where(members, np.float32(-1), np.float32(1))
    odds_against = np.exp(np.clip(logits * signs, -_SUREST, _SUREST))
    loss = np.log1p(odds_against).sum(dtype=np.float64)
    return float(loss), signs * odds_against / (1 + odds_against)


@kernel
def _sigmoid(logits: F32) -> F32:
    """In place."""
    flat = logits.reshape(-1)
    for i in range(len(flat)):
        flat[i] = min(-flat[i], _SUREST)
    exponentiate(flat)
    for i in range(len(flat)):
        flat[i] = np.float32(1) / (np.float32(1) + flat[i])
    return logits


@kernel
def _log_odds(scores: F32, features: F32, weights: F32, bias: F32) -> F32:
    logits, zero = np.empty_like(scores), np.float32(0)
    for row in range(len(scores)):
        first = second = np.float32(-np.inf)
        for label in range(len(bias)):
            second = max(second, min(first, scores[row, label]))
            first = max(first, scores[row, label])
        length = features[row, 0]
        slope, level = weights[0] + weights[1] * length, weights[2] + weights[3] * length
        for label in range(len(bias)):
            own = scores[row, label]
            rival = second if own == first else first
            logits[row, label] = (
                (level + bias[label] + slope * own + weights[4] * max(own, zero))
                + (weights[5] * rival + weights[6] * max(rival, zero))
                + weights[7] * max(own - rival, zero)
            )
    return logits
