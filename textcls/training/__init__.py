"""Train a model: search for a config unless one is given, then fit it."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import sklearn  # noqa: F401  (loads the BLAS libraries that are limited below)
from threadpoolctl import threadpool_limits

from textcls.config import Config, changed, to_config
from textcls.documents import Document
from textcls.inputs.wordlists import read_user_words
from textcls.kernels.arrays import F32
from textcls.model.fitted import Model
from textcls.text.dictionary import lexicon_with, standard_lexicon
from textcls.training.corpus import Corpus, count_terms
from textcls.training.fit import Progress, fit_model
from textcls.training.folds import score_out_of_fold, validate_stacker
from textcls.training.helps import choose_helps
from textcls.training.search import PRESETS, preset_named, search
from textcls.training.vectors import vectors_for

# Each thread holds a fold's matrices.
_MOST_THREADS = 4
_FEW_LABELS = 1000


def train(
    documents: Sequence[Document],
    *,
    unlabelled: Iterable[Document] = (),
    vectors: str | os.PathLike[str] | None = None,
    config: Config | None = None,
    preset: str = "default",
    min_precision: float | None = None,
    max_unfamiliar: float | None = None,
    class_order: Callable[[str], Any] = str,
    progress: Progress | None = None,
) -> Model:
    """The same documents give the same model, in any order and on any number of cores."""
    effort, report = preset_named(preset), progress or _quietly
    policy = {"min_precision": min_precision, "max_unfamiliar": max_unfamiliar}
    given = {key: value for key, value in policy.items() if value is not None}
    chosen = changed(to_config(config or Config()), given)
    corpus = Corpus.of(documents, unlabelled, class_order)
    lexicon = lexicon_with(read_user_words(chosen.dictionaries))
    if vectors is not None:
        report("Reading word vectors", 0, 1)
        corpus = replace(corpus, vectors=vectors_for(corpus, lexicon, vectors))
    searches = config is None or chosen.search
    with _threads() as pool:
        helps = partial(choose_helps, corpus=corpus, lexicon=lexicon, pool=pool, report=report)
        if not searches:
            chosen, notes = helps(chosen)
            return fit_model(chosen, corpus, lexicon, pool, report, notes)

        start = changed(chosen, {"search": False, "models": Config().models})
        # On few labelled rows, the search would fit its choices to them and not to the helps.
        helps_first = len(documents) < _FEW_LABELS
        first_effort = PRESETS["fast"] if helps_first else effort
        chosen, notes = search(start, first_effort, corpus, lexicon, pool, report)
        chosen, gains = helps(chosen)
        if helps_first and not (chosen.uses_unlabelled or chosen.uses_vectors):
            chosen, notes = search(start, effort, corpus, lexicon, pool, report)
        return fit_model(chosen, corpus, lexicon, pool, report, notes + gains, weigh_classes=True)


def cross_validate(
    documents: Sequence[Document], *, preset: str = "fast", progress: Progress | None = None
) -> tuple[tuple[str, ...], F32]:
    """Return the classes, and each document's probabilities from models that never saw it."""
    corpus, lexicon, report = Corpus.of(documents), standard_lexicon(), progress or _quietly
    with _threads() as pool:
        config, _ = search(Config(), preset_named(preset), corpus, lexicon, pool, report)
        counted, folds = count_terms(corpus, config, lexicon), count(1)

        def done() -> None:
            report("Cross-validating", next(folds), config.folds)

        scored = score_out_of_fold(config, corpus, counted, config.models, pool, done=done)
        probabilities = validate_stacker(config.stacker, scored, pool).probabilities
    return corpus.names, probabilities[corpus.places[scored.rows].argsort()]


@contextmanager
def _threads() -> Iterator[Executor]:
    pool = ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MOST_THREADS))
    try:
        # BLAS sums in another order on several threads.
        with threadpool_limits(1):
            yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _quietly(stage: str, done: int, total: int) -> None:
    pass
