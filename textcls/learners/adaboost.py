"""AdaBoost as the stacker.

It answers one question for every class of a document, "is this the label?", from how the base
models rank that class. So rare classes share what the common ones teach.
"""

import msgspec
import numpy as np
lazy from sklearn.ensemble import AdaBoostClassifier
lazy from sklearn.tree import DecisionTreeClassifier

from textcls.config import Stacker
from textcls.features.labels import memberships
from textcls.kernels.arrays import F32, require
from textcls.learners.forest import Forest, forest_of
from textcls.learners.softmax import DOCUMENT_FEATURES
from textcls.learners.stacker import LinearStacker, Scored, centred, fit_pooled

_RIVALS, _MOST_DOCUMENTS, _DEPTH = 3, 10_000, 2
# Trees give equal votes to many classes; the pooled score breaks those ties.
_TIE_BREAK = 0.02


class BoostedStacker(msgspec.Struct, frozen=True, tag=True):
    pooled: LinearStacker
    forest: Forest

    def check(self, bases: int, classes: int) -> None:
        self.pooled.check(bases, classes)
        require(len(self.forest.roots), "trees")
        self.forest.check(2 * (bases + 1) + DOCUMENT_FEATURES, 1)

    def combine(self, scores: F32, features: F32) -> F32:
        pooled = self.pooled.combine(scores, features)
        questions = _questions(scores, pooled, features)
        votes = self.forest.sums(questions.reshape(-1, questions.shape[2]))
        return np.asarray(votes.reshape(pooled.shape) + np.float32(_TIE_BREAK) * pooled)


def fit_adaboost(options: Stacker, data: Scored) -> BoostedStacker | LinearStacker:
    pooled = fit_pooled(data)
    if len(data.labels) < 2 * _RIVALS:  # too few to grow a tree on
        return pooled
    order = np.random.default_rng(0).permutation(len(data.labels))
    scores, features, labels = data.take(order[:_MOST_DOCUMENTS])
    logits = pooled.combine(scores, features)
    answers = memberships(labels, logits.shape[1])
    asked = answers | (np.argsort(np.argsort(-logits, axis=1), axis=1) < _RIVALS)
    questions = _questions(scores, logits, features * options.document_features)[asked]
    model = AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=_DEPTH),
        n_estimators=options.rounds,
        learning_rate=0.5,
        random_state=0,
    )
    try:
        model.fit(questions, answers[asked])
    except ValueError:  # its first tree was no better than chance
        return pooled
    trees = [estimator.tree_ for estimator in model.estimators_]
    says = 2 * model.estimator_weights_ / model.estimator_weights_.sum()
    votes = [
        say * (2 * tree.value[:, 0].argmax(axis=1) - 1)
        for tree, say in zip(trees, says, strict=False)
    ]
    return BoostedStacker(pooled, forest_of(trees, np.concatenate(votes)[:, None]))


def _questions(scores: F32, pooled: F32, features: F32) -> F32:
    """For each document and class: each model's score, its lead over the best rival, and more."""
    every = centred(np.concatenate([scores, pooled[None]]))
    second, first = np.split(np.partition(every, -2, axis=2)[:, :, -2:], 2, axis=2)
    leads = every - np.where(every == first, second, first)
    repeated = np.broadcast_to(features.T[:, :, None], (DOCUMENT_FEATURES, *pooled.shape))
    return np.ascontiguousarray(np.concatenate([every, leads, repeated]).transpose(1, 2, 0))
