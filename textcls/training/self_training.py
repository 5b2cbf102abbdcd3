"""Guess the labels of unlabelled text, well enough to learn from the guesses.

Models of the labelled rows make the first guess. Then, a few times, naive Bayes is fitted on all
rows and guesses again, which carries each class from the words of its examples to the words that
keep them company. The first guess keeps a say, and classes keep their shares: without either,
classes drift toward whatever clusters the text has, and large ones swallow small ones. Last, an
SVM refines the guesses. It would only repeat those that it was fitted on, so each half of the text
is guessed from the other.
"""

from dataclasses import replace

import numpy as np
lazy from scipy.optimize import nnls
lazy from scipy.special import softmax

from textcls.config import SVM, BaseModel, Bayes, Embedding, Rocchio
from textcls.features.labels import are_several, main_classes, memberships
from textcls.features.rows import Vectors
from textcls.kernels.arrays import F32, F64, I64, Bool
from textcls.learners.bases import fit_base
from textcls.learners.examples import Examples
from textcls.learners.linear import linear
from textcls.learners.stacker import evened_shares

STUDENT = SVM(c=0.2, unlabelled=True)
_BAYES_ROUNDS = _SVM_ROUNDS = 2
# What each model's standard scores weigh, beside 1 for those that they are added to.
_ROCCHIO_SAY, _VECTORS_SAY, _FIRST_GUESS_SAY, _SVM_SAY = 1.5, 2, 0.4, 1.5
_SHARPNESS = 3.0  # turns standard scores into probabilities
_KEPT_SHARE = 0.9  # of each class's guesses, the surest
# The unlabelled text has other shares of the classes only if they are this many errors away.
_SIGNIFICANT = 3.0


def with_guesses(labelled: Examples, everything: Vectors) -> Examples:
    """Add the surest guesses to the examples, which are the first rows of `everything`."""
    if are_several(labelled.labels):
        return _with_guessed_sets(labelled, everything)
    known = len(labelled.labels)
    shares = class_shares(labelled, everything)
    teacher = replace(labelled, final=False)

    def scores_of(model: BaseModel, examples: Examples) -> F32:
        return _standard(fit_base(model, examples).scores(everything)[known:])

    scores = scores_of(SVM(), teacher) + _ROCCHIO_SAY * scores_of(Rocchio(), teacher)
    if labelled.embedding:
        scores += _VECTORS_SAY * scores_of(Embedding(), teacher)
    scores = first = _standard(scores)
    for _ in range(_BAYES_ROUNDS):
        labels = np.append(labelled.labels, _balanced(scores, shares).argmax(axis=1))
        whole = replace(teacher, vectors=everything, labels=labels)
        scores = _standard(scores_of(Bayes(smoothing=1), whole) + _FIRST_GUESS_SAY * first)

    def with_surest(examples: Examples, among: Bool | bool) -> Examples:
        probabilities = _balanced(scores, shares)
        guesses = probabilities.argmax(axis=1)
        sure = np.flatnonzero(_are_sure(guesses, probabilities.max(axis=1)) & among)
        vectors = everything.take(np.append(np.arange(known), known + sure))
        return replace(examples, vectors=vectors, labels=np.append(labelled.labels, guesses[sure]))

    chance = np.random.default_rng(labelled.seed)
    for _ in range(_SVM_ROUNDS):
        half = chance.random(len(scores)) < 0.5
        by_half, by_rest = (scores_of(STUDENT, with_surest(teacher, h)) for h in (half, ~half))
        scores = _standard(scores + _SVM_SAY * _standard(np.where(half[:, None], by_rest, by_half)))
    return with_surest(labelled, True)


def _with_guessed_sets(labelled: Examples, everything: Vectors) -> Examples:
    """Guess each document's main class, and give it the labels that most of that class have."""
    kinds, mains = np.unique(main_classes(labelled.labels), return_inverse=True)
    if len(kinds) < 2:
        return labelled
    guessed = with_guesses(replace(labelled, labels=mains, classes=len(kinds)), everything)
    by_kind = memberships(mains, len(kinds)).T.astype(np.float32)
    usual = by_kind @ labelled.labels > by_kind.sum(axis=1, keepdims=True) / 2
    labels = np.concatenate([labelled.labels, usual[guessed.labels[len(mains) :]]])
    return replace(labelled, vectors=guessed.vectors, labels=labels)


def class_shares(labelled: Examples, everything: Vectors) -> F64:
    """Estimate each class's share of the unlabelled rows of `everything`.

    It is the mixture of the classes whose mean similarity to each class is that of those rows.
    That is noisy, so it replaces the labelled rows' shares only where it clearly differs.
    """
    labels, classes, vectors = labelled.labels, labelled.classes, labelled.vectors
    members = np.eye(classes)[labels]
    sizes = members.sum(axis=0)
    similarity = linear(labelled.sums).scores(everything).astype(np.float64)
    target = similarity[len(labels) :].mean(axis=0) / np.maximum(sizes, 1)
    owners = np.repeat(np.arange(len(labels)), np.diff(vectors.offsets))
    to_itself = np.bincount(owners, np.square(vectors.values), len(labels))[:, None] * members
    own = (similarity[: len(labels)] - to_itself) / np.maximum(sizes - members, 1)
    means = members.T @ own / np.maximum(sizes, 1)[:, None]

    noise = np.cov(own - means[labels], rowvar=False, ddof=0)
    noise += np.eye(classes) * max(0.1 * np.trace(noise) / classes, 1e-12)
    whitening = np.linalg.inv(np.linalg.cholesky(noise))
    # The last equation, with a large weight, makes the shares add up to 1.
    equations = np.vstack([whitening @ means.T, np.full(classes, 100.0)])
    mixture = nnls(equations, np.append(whitening @ target, 100.0))[0]
    spread = np.linalg.norm(np.linalg.pinv(equations)[:, :-1], axis=1)
    errors = spread * np.sqrt((mixture**2 / np.maximum(sizes, 1)).sum() + 1 / len(similarity))

    usual = evened_shares(sizes)
    gaps = mixture - usual
    trust = np.maximum(1 - (_SIGNIFICANT * errors) ** 2 / np.maximum(gaps**2, 1e-18), 0)
    moved = np.maximum(usual + trust * gaps, 0) * (sizes > 0)
    # The classes that did not move share what the others leave.
    stayed = trust == 0
    if usual[stayed].any():
        moved[stayed] *= max(1 - moved[~stayed].sum(), 0.01) / usual[stayed].sum()
    return np.asarray(moved / moved.sum(), np.float64)


def _standard(scores: F32) -> F32:
    centred = scores - scores.mean(axis=1, keepdims=True)
    centred -= centred.mean(axis=0)
    return np.asarray(centred / max(float(centred.std()), 1e-9), np.float32)


def _balanced(scores: F32, shares: F64) -> F32:
    """Return probabilities whose mean for each class is about its share."""
    odds = softmax(np.float32(_SHARPNESS) * scores, axis=1) + np.float32(1e-12)
    factors = np.ones(len(shares), np.float32)
    for _ in range(20):
        factors = (shares / ((1 / (odds @ factors)) @ odds)).astype(np.float32)
        factors /= factors.max()
    return np.asarray(odds * factors / (odds @ factors)[:, None], np.float32)


def _are_sure(guesses: I64, confidence: F32) -> Bool:
    order, ranks = np.lexsort((-confidence, guesses)), np.empty(len(guesses))
    ranks[order] = np.arange(len(order)) - np.searchsorted(guesses[order], guesses[order])
    return np.asarray(ranks < _KEPT_SHARE * np.bincount(guesses)[guesses])
