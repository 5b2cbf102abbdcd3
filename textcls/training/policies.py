"""Give a model a policy, without training it again."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import sqrt
from typing import Any

import msgspec
import numpy as np

from textcls.config import Config
from textcls.documents import Document
from textcls.errors import InputError
from textcls.evaluation.results import check_labels
from textcls.features.labels import are_true, flag_labels
from textcls.kernels.arrays import F32, Bool
from textcls.model.familiarity import Familiarity
from textcls.model.fitted import Model, Profile
from textcls.model.held_out import HeldOut
from textcls.model.predictions import Predictions
from textcls.model.rules import Rule, compile_rules
from textcls.training.corpus import Corpus, count_terms
from textcls.training.familiar_text import fit_familiarity
from textcls.training.folds import score_out_of_fold, threads, validate_stacker
from textcls.training.thresholds import Aims, choose_policy, unmet_targets

_TARGETS = "min_precision", "min_recall", "class_precision", "class_recall"


def adjust(
    model: Model,
    config: Config,
    rules: Iterable[Rule] | None = None,
    documents: Sequence[Document] = (),
) -> Model:
    """Take the policy in `config`, and `rules` in place of the model's own.

    Targets are set on labelled `documents`, or else on the held-out scores that the model keeps.
    """
    changes: dict[str, Any] = {"familiarity": _familiarity(model, config, documents)}
    if rules is not None:
        changes["rules"] = compile_rules(rules, model.labels, model.hierarchy, model.normaliser)
    if documents:
        changes["held_out"] = _score(model, documents)
    adjusted = replace(model, config=config, **changes, version="")
    if not documents and all(getattr(config, t) == getattr(model.config, t) for t in _TARGETS):
        return adjusted
    if adjusted.held_out is None:
        raise InputError(
            "the model keeps no held-out scores to set a target on: give labelled documents "
            "(--data), or train it again"
        )
    return with_targets(adjusted, adjusted.held_out.probabilities, adjusted.held_out.truths)


def with_targets(model: Model, probabilities: F32, members: Bool) -> Model:
    """Meet the targets in the model's config, and warn of each that can't be met."""
    tree, classes = model.policy.hierarchy, len(model.classes)
    aims, truths = Aims.of(model.config, model.labels, classes), tree.with_ancestors(members)
    policy = choose_policy(probabilities, truths, tree, aims)
    for problem in unmet_targets(policy, probabilities, truths, aims, model.labels):
        warnings.warn(problem, stacklevel=4)
    given = policy.flags(probabilities)
    if model.multi_label:
        said = tree.with_ancestors(given)[:, :classes]
        hits, total = (said & truths[:, :classes]).sum(), said.sum() + truths[:, :classes].sum()
        figures = {"f1": float(2 * hits / max(int(total), 1))}
    else:
        figures = {"coverage": float(given.any(axis=1).mean())}
        # Drift counts a withheld label as given.
        withheld = np.flatnonzero(~given.any(axis=1))
        given[withheld, probabilities[withheld].argmax(axis=1)] = True
    shares = given.T @ _row_weights(model, members)
    profile = msgspec.structs.replace(
        model.profile,
        label_shares=tuple((shares / max(float(shares.sum()), 1)).tolist()),
        **figures,
    )
    return replace(
        model, thresholds=policy.thresholds, boosts=policy.boosts, profile=profile, version=""
    )


def _row_weights(model: Model, members: Bool) -> F32:
    """A small class that counts more is expected to be that much commoner in the stream."""
    weights = [model.config.stacker.class_weights.get(name, 1) for name in model.classes]
    return np.asarray((members * np.array(weights, np.float32)).max(axis=1, initial=1))


def _familiarity(model: Model, config: Config, documents: Sequence[Document]) -> Familiarity | None:
    if config.max_unfamiliar == model.config.max_unfamiliar:
        return model.familiarity
    if not config.max_unfamiliar:
        return None
    if model.familiarity:
        return model.familiarity.refusing(config.max_unfamiliar)
    if not documents:
        raise InputError("the model has no test of familiar text: give its training file (--data)")
    return fit_familiarity(Corpus.of(documents, multi_label=model.multi_label), config)


def _score(model: Model, documents: Sequence[Document]) -> HeldOut:
    """A model is too sure of the rows that it was trained on, so those are cross-validated."""
    check_labels(model, documents)
    truths = flag_labels([document.label for document in documents], model.classes)
    found = model.classify(documents)
    if not _seem_seen(model.profile, found, truths):
        return HeldOut.of(found.probabilities, truths)
    seen = "the model does too well on these rows for them to be new to it"
    if model.held_out:
        warnings.warn(f"{seen}: targets are set on its own held-out scores instead", stacklevel=4)
        return model.held_out
    order = {name: number for number, name in enumerate(model.classes)}
    known = [document for document in documents if document.label in order]
    corpus = Corpus.of(known, class_order=order.__getitem__)
    if corpus.names != model.classes:
        raise InputError(f"{seen}: give its whole training file, or rows that it has not seen")
    with threads() as pool:
        config = model.config
        counted = count_terms(corpus, config, model.lexicon)
        scored = score_out_of_fold(config, corpus, counted, config.models, pool)
        probabilities, labels, _ = validate_stacker(config.stacker, scored, pool)
    return HeldOut.of(probabilities, np.equal.outer(labels, np.arange(len(order))))


def _seem_seen(profile: Profile, found: Predictions, truths: Bool) -> bool:
    """Whether a model knows nearly all the words of some rows, or is right far too often."""
    right, usual = are_true(truths, found.probabilities.argmax(axis=1)).mean(), profile.accuracy
    doubt = sqrt(usual * (1 - usual) * (1 / len(truths) + 1 / max(profile.documents, 1)))
    knows_all = 1 - found.known.mean() < (1 - profile.known_share) / 4
    return bool(knows_all or right > usual + max(2 * doubt, (1 - usual) / 4))
