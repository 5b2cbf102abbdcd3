"""Fit the model that a config describes."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from itertools import count

import numpy as np

from textcls.config import Config
from textcls.features.labels import memberships
from textcls.features.rows import TermRows
from textcls.features.statistics import tally
from textcls.kernels.arrays import I64
from textcls.learners.bases import Scorer
from textcls.learners.ensemble import Ensemble, fit_stacker
from textcls.model.fitted import Model, Profile
from textcls.model.held_out import HeldOut
from textcls.model.hierarchy import with_inner_nodes
from textcls.text.lexicon import Lexicon
from textcls.text.normaliser import standard_normaliser
from textcls.training.corpus import Corpus, Counted, count_terms
from textcls.training.familiar_text import fit_familiarity
from textcls.training.folds import fit_bases, score_out_of_fold, validate_stacker
from textcls.training.notes import describe, warn_of_weak_classes
from textcls.training.policies import with_targets
from textcls.training.small_classes import with_small_classes_kept
from textcls.training.space import Space, fit_space

Progress = Callable[[str, int, int], None]
_SAMPLE_ENTRIES, _SAMPLE_PER_CLASS = 1_500_000, 2_000
_MOST_UNROUNDED = 32


def fit_model(
    config: Config,
    corpus: Corpus,
    lexicon: Lexicon,
    pool: Executor,
    progress: Progress,
    notes: Sequence[str] = (),
    *,
    weigh_classes: bool = False,
) -> Model:
    steps, total = count(), config.folds + len(config.models) + 2

    def step() -> None:
        progress("Fitting", next(steps), total)

    step()
    counted = count_terms(corpus, config, lexicon)
    space = fit_space(config, corpus, counted, np.arange(len(corpus.labels)))
    step()

    def fit_on_all_rows() -> tuple[Scorer, ...]:
        bases, labels, classes = [], corpus.labels, len(corpus.names)
        for base in fit_bases(config.models, space, labels, classes, config.seed, final=True):
            bases.append(base)
            step()
        return tuple(bases)

    bases = pool.submit(fit_on_all_rows)
    scored = score_out_of_fold(config, corpus, counted, config.models, pool, done=step)
    if weigh_classes:
        config, validation = with_small_classes_kept(config, corpus, scored, pool)
    else:
        validation = validate_stacker(config.stacker, scored, pool)
    stacker = fit_stacker(config.stacker, scored.data.take(scored.for_fitting(config.stacker)))
    probabilities, labels, calibration = validation
    members = memberships(labels, len(corpus.names))
    nodes = with_inner_nodes(corpus.names, config.hierarchy)
    profile = Profile(
        documents=len(labels),
        accuracy=validation.accuracy,
        coverage=1.0,
        known_share=float(scored.data.features[:, 1].mean()),
        label_shares=(0.0,) * len(nodes),
        notes=(*notes, *describe(config, len(space.kept), scored.data)),
    )
    has_many_classes = len(corpus.names) > _MOST_UNROUNDED
    model = Model(
        config,
        nodes,
        standard_normaliser(),
        lexicon,
        counted.vocabulary.take(space.kept),
        space.statistics,
        space.weighting.scale,
        Ensemble(bases.result(), stacker, calibration, counted.usual_words, has_many_classes),
        np.zeros(len(nodes), np.float32),
        _sample(config, corpus, counted, space),
        profile,
        fit_familiarity(corpus, config),
        held_out=HeldOut.of(probabilities, members),
    )
    warn_of_weak_classes(model, probabilities, members)
    model = with_targets(model, probabilities, members)
    step()
    return model


def _sample(config: Config, corpus: Corpus, counted: Counted, space: Space) -> TermRows:
    """Take equally many documents of each class, without the terms that only they supplied."""
    rows, classes = space.training, len(corpus.names)
    each = _SAMPLE_ENTRIES * len(rows) // max(len(rows.ids) * classes, 1)
    each = min(max(each, 1), _SAMPLE_PER_CLASS)
    strata = corpus.strata
    picked: I64 = np.concatenate([np.flatnonzero(strata == c)[:each] for c in np.unique(strata)])
    frequencies = tally(rows, len(space.kept), occurrences=False).counts
    shared = frequencies > config.terms.min_documents
    sample = space.rows_of(counted, picked)
    sample = sample.take(
        np.arange(len(picked)), np.where(shared, np.arange(len(shared)), -1).astype(np.int32)
    )
    # Sorted, so that the order of the words is not kept.
    order = np.lexsort((sample.ids, np.repeat(np.arange(len(picked)), np.diff(sample.offsets))))
    return TermRows(
        sample.offsets, sample.ids[order], sample.counts[order], sample.words, sample.known
    )
