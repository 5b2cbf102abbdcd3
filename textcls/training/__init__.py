"""Train a model: search for a config unless one is given, then fit it."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import sklearn  # noqa: F401  (loads the BLAS libraries that are limited below)
from threadpoolctl import threadpool_limits

from textcls.config import Config, changed, to_config
from textcls.documents import Document
from textcls.inputs.wordlists import read_user_words
from textcls.model.fitted import Model
from textcls.text.dictionary import lexicon_with
from textcls.training.corpus import Corpus
from textcls.training.fit import Progress, fit_model
from textcls.training.search import preset_named, search

# Each thread holds a fold's matrices.
_MOST_THREADS = 4


def train(
    documents: Sequence[Document],
    *,
    config: Config | None = None,
    preset: str = "default",
    min_precision: float | None = None,
    max_unfamiliar: float | None = None,
    progress: Progress | None = None,
) -> Model:
    """The same documents give the same model, in any order and on any number of cores."""
    effort, report = preset_named(preset), progress or (lambda stage, done, total: None)
    policy = {"min_precision": min_precision, "max_unfamiliar": max_unfamiliar}
    given = {key: value for key, value in policy.items() if value is not None}
    chosen = changed(to_config(config or Config()), given)
    corpus = Corpus.of(documents)
    lexicon = lexicon_with(read_user_words(chosen.dictionaries))
    pool = ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MOST_THREADS))
    notes: list[str] = []
    try:
        # BLAS sums in another order on several threads.
        with threadpool_limits(1):
            if config is None or chosen.search:
                start = changed(chosen, {"search": False})
                chosen, notes = search(start, effort, corpus, lexicon, pool, report)
            return fit_model(chosen, corpus, lexicon, pool, report, notes)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
