"""Cross-validation: scores from models that never saw the documents which they score."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from textcls.config import BaseModel, Config, Stacker
from textcls.kernels.arrays import F32, I64
from textcls.learners.bases import fit_base
from textcls.learners.ensemble import fit_stacker
from textcls.learners.examples import Examples
from textcls.learners.softmax import Calibration, document_features, fit_calibration
from textcls.learners.stacker import Scored
from textcls.training.corpus import Corpus, Counted
from textcls.training.space import fit_space

_MOST_STACKER_ROWS = 100_000


class OutOfFold(NamedTuple):
    data: Scored
    folds: I64
    learnable: I64  # rows whose class had examples outside their fold


class Validation(NamedTuple):
    """What the whole stack says of each document, out of fold at both levels."""

    probabilities: F32
    labels: I64
    calibration: Calibration

    @property
    def accuracy(self) -> float:
        return float((self.probabilities.argmax(axis=1) == self.labels).mean())


def score_out_of_fold(
    config: Config,
    corpus: Corpus,
    counted: Counted,
    models: Sequence[BaseModel],
    pool: Executor,
    *,
    only: int | None = None,
    done: Callable[[], None] = lambda: None,
) -> OutOfFold:
    """Score every fold, or `only` the first few."""
    folds, classes = corpus.folds(config.folds, config.seed), len(corpus.names)

    def score(fold: int) -> tuple[F32, F32, I64, I64]:
        inside, outside = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if not len(inside):  # every document is a copy of one text
            inside = outside
        space = fit_space(config, corpus, counted, inside)
        examples = Examples(
            space.weigh(space.training), corpus.labels[inside], classes, config.seed, final=False
        )
        rows = space.rows_of(counted, outside)
        vectors = space.weigh(rows)
        scores = np.stack([fit_base(model, examples).scores(vectors) for model in models])
        done()
        return scores, document_features(rows, counted.usual_words), outside, examples.labels

    scores, features, rows, seen = zip(*pool.map(score, np.unique(folds)[:only]), strict=True)
    learnable = [np.isin(corpus.labels[r], labels) for r, labels in zip(rows, seen, strict=True)]
    order = np.concatenate(rows)
    return OutOfFold(
        Scored(np.concatenate(scores, axis=1), np.concatenate(features), corpus.labels[order]),
        folds[order],
        np.flatnonzero(np.concatenate(learnable)),
    )


def stacker_rows(scored: OutOfFold, without_fold: int = -1) -> Scored:
    rows = scored.learnable[scored.folds[scored.learnable] != without_fold]
    # A stacker has few weights, so an even sample of a very large corpus fits it as well.
    step = max(1, math.ceil(len(rows) / _MOST_STACKER_ROWS))
    return scored.data.take(rows[::step])


def validate_stacker(options: Stacker, scored: OutOfFold, pool: Executor) -> Validation:
    def score(fold: int) -> F32:
        held_out = scored.data.take(np.flatnonzero(scored.folds == fold))
        stacker = fit_stacker(options, stacker_rows(scored, fold))
        return stacker.combine(held_out.scores, held_out.features)

    parts: Iterable[F32] = pool.map(score, np.unique(scored.folds))
    scores, (_, features, labels) = np.concatenate([*parts]), scored.data
    rows = scored.learnable
    # A logistic stacker's scores are nearly log probabilities already. An SVM's margins and
    # AdaBoost's votes are not, so their calibration is left freer to rescale them.
    trust = 5.0 if options.kind == "logistic" else 0.5
    calibration = fit_calibration(scores[rows], features[rows], labels[rows], trust)
    return Validation(calibration.probabilities(scores, features), labels, calibration)
