"""Cross-validation: scores from models that never saw the documents which they score."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import sklearn  # noqa: F401  (loads the BLAS libraries that are limited below)
from threadpoolctl import threadpool_limits

from textcls.config import BaseModel, Config, Stacker
from textcls.features.labels import Labels, are_true, class_sizes, main_classes, memberships
from textcls.kernels.arrays import F32, I64, Bool
from textcls.learners.bases import Scorer, fit_base
from textcls.learners.ensemble import calibrate, fit_stacker
from textcls.learners.examples import Examples
from textcls.learners.sigmoid import LabelCalibration
from textcls.learners.softmax import Calibration, document_features
from textcls.learners.stacker import Scored
from textcls.training.corpus import Corpus, Counted
from textcls.training.self_training import with_guesses
from textcls.training.space import Space, fit_space

_MOST_STACKER_ROWS = 100_000
_MOST_THREADS = 4  # each holds a fold's matrices


class OutOfFold(NamedTuple):
    data: Scored
    rows: I64  # of the corpus
    folds: I64
    learnable: I64  # the places of those whose class had examples outside their fold
    names: tuple[str, ...]

    def weights(self, options: Stacker) -> I64:
        """How many times each row counts."""
        weights = [options.class_weights.get(name, 1) for name in self.names]
        return np.array([*weights, 1])[main_classes(self.data.labels)]

    def for_fitting(self, options: Stacker, without_fold: int = -1) -> I64:
        """Return the places that a stacker is fitted on, each as often as it counts."""
        places = self.learnable[self.folds[self.learnable] != without_fold]
        places = np.repeat(places, self.weights(options)[places])
        # A stacker has few weights, so an even sample of a very large corpus fits it as well.
        return places[:: max(1, math.ceil(len(places) / _MOST_STACKER_ROWS))]


class Validation(NamedTuple):
    """What the whole stack says of each document, out of fold at both levels."""

    probabilities: F32
    labels: Labels
    calibration: Calibration | LabelCalibration

    @property
    def right(self) -> Bool:
        """Whether each document's likeliest label is true."""
        return are_true(self.labels, self.probabilities.argmax(axis=1))

    @property
    def accuracy(self) -> float:
        return float(self.right.mean())

    @property
    def losses(self) -> F32:
        """Each document's Brier score. It tracks accuracy, but varies far less between samples."""
        errors = self.probabilities - memberships(self.labels, self.probabilities.shape[1])
        return np.asarray(np.einsum("dc,dc->d", errors, errors))


def fit_bases(
    models: Sequence[BaseModel],
    space: Space,
    labels: Labels,
    classes: int,
    seed: int,
    *,
    final: bool,
) -> Iterator[Scorer]:
    """Fit on a space's rows. Guessed labels are made here, so none is made from outside a fold."""
    everything = space.weigh(space.training)
    has_unlabelled = everything.documents > len(labels)
    own = everything.take(np.arange(len(labels))) if has_unlabelled else everything
    labelled = Examples(own, labels, classes, seed, final, space.embedding)
    extended = with_guesses(labelled, everything) if has_unlabelled else labelled
    del everything
    return (fit_base(model, extended if model.unlabelled else labelled) for model in models)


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

    def score(fold: int) -> tuple[F32, F32, I64, Bool]:
        inside, outside = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if not len(inside):  # every document is a copy of one text
            inside = outside
        space, labels = fit_space(config, corpus, counted, inside), corpus.labels[inside]
        rows = space.rows_of(counted, outside)
        vectors = space.weigh(rows)
        bases = fit_bases(models, space, labels, classes, config.seed, final=False)
        scores = np.stack([base.scores(vectors) for base in bases])
        done()
        unseen = class_sizes(labels, classes) == 0
        learnable = ~memberships(corpus.labels[outside], classes)[:, unseen].any(axis=1)
        return scores, document_features(rows, counted.usual_words), outside, learnable

    scores, features, rows, learnable = zip(*pool.map(score, np.unique(folds)[:only]), strict=True)
    order = np.concatenate(rows)
    data = Scored(np.concatenate(scores, axis=1), np.concatenate(features), corpus.labels[order])
    places = np.flatnonzero(np.concatenate(learnable))
    return OutOfFold(data, order, folds[order], places, corpus.names)


def validate_stacker(options: Stacker, scored: OutOfFold, pool: Executor) -> Validation:
    def score(fold: int) -> F32:
        held_out = scored.data.take(np.flatnonzero(scored.folds == fold))
        stacker = fit_stacker(options, scored.data.take(scored.for_fitting(options, fold)))
        return stacker.combine(held_out.scores, held_out.features)

    parts: Iterable[F32] = pool.map(score, np.unique(scored.folds))
    scores, (_, features, labels) = np.concatenate([*parts]), scored.data
    rows = scored.for_fitting(options)
    # A logistic stacker's scores are nearly log probabilities already. An SVM's margins and
    # AdaBoost's votes are not, so their calibration is left freer to rescale them.
    trust = 5.0 if options.kind == "logistic" else 0.5
    calibration = calibrate(scores[rows], features[rows], labels[rows], trust)
    return Validation(calibration.probabilities(scores, features), labels, calibration)


@contextmanager
def threads() -> Iterator[Executor]:
    pool = ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MOST_THREADS))
    try:
        # BLAS sums in another order on several threads.
        with threadpool_limits(1):
            yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
