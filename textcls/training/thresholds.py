"""Confidence thresholds that buy precision with coverage."""

import numpy as np

from textcls.kernels.arrays import F32, I64

NEVER = 2.0


def choose_thresholds(probabilities: F32, labels: I64, min_precision: float) -> F32:
    """Give each class the lowest threshold at which its precision holds, or NEVER.

    Precision is taken one standard error low (Wilson's bound), so that it holds on new
    documents too, and not only on those that chose the threshold.
    """
    thresholds = np.zeros(probabilities.shape[1], np.float32)
    best, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    for label in range(len(thresholds) if min_precision else 0):
        given = np.flatnonzero(best == label)
        given = given[np.argsort(-confidence[given], kind="stable")]
        count, right = np.arange(1, len(given) + 1), np.cumsum(labels[given] == label)
        low = (right + 0.5 - np.sqrt(right * (count - right) / count + 0.25)) / (count + 1)
        # A threshold can't part documents of equal confidence.
        can_cut = np.diff(confidence[given], append=-1) < 0
        good = given[(low >= min_precision) & can_cut]
        thresholds[label] = confidence[good[-1]] if len(good) else NEVER
    return thresholds
