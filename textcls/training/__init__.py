"""Train a model: search for a config unless one is given, then fit it."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count
from typing import Any

from textcls.config import Config, Targets, changed, to_config, with_policy
from textcls.documents import Document
from textcls.inputs.label_sets import is_multi_label, with_deepest_labels
from textcls.inputs.wordlists import read_user_words
from textcls.kernels.arrays import F32
from textcls.model.fitted import Model
from textcls.model.hierarchy import with_inner_nodes
from textcls.terminal.printing import counted
from textcls.text.dictionary import lexicon_with, standard_lexicon
from textcls.text.lexicon import Lexicon
from textcls.training.corpus import Corpus, count_terms
from textcls.training.fit import Progress, fit_model
from textcls.training.folds import score_out_of_fold, threads, validate_stacker
from textcls.training.helps import choose_helps
from textcls.training.policies import adjust
from textcls.training.search import PRESETS, preset_named, search
from textcls.training.thresholds import Aims
from textcls.training.vectors import vectors_for

_FEW_LABELS = 1000
_KEPT_BY_RETRAINING = (
    *("dictionaries", "hierarchy", "seed", "max_unfamiliar"),
    *("min_precision", "min_recall", "class_precision", "class_recall"),
)


def train(
    documents: Sequence[Document],
    *,
    unlabelled: Iterable[Document] = (),
    vectors: str | os.PathLike[str] | None = None,
    config: Config | None = None,
    preset: str = "default",
    multi_label: bool | None = None,
    hierarchy: str | None = None,
    min_precision: Targets | None = None,
    min_recall: Targets | None = None,
    max_unfamiliar: float | None = None,
    class_order: Callable[[str], Any] = str,
    lexicon: Lexicon | None = None,
    progress: Progress | None = None,
) -> Model:
    """The same documents give the same model, in any order and on any number of cores."""
    effort, report = preset_named(preset), progress or _quietly
    chosen = with_policy(to_config(config or Config()), min_precision, min_recall, max_unfamiliar)
    chosen = chosen if hierarchy is None else changed(chosen, {"hierarchy": hierarchy})
    documents = with_deepest_labels(documents, chosen.hierarchy)
    corpus = _corpus(documents, unlabelled, class_order, multi_label)
    # A target for a label that does not exist is refused before the work, not after it.
    Aims.of(chosen, with_inner_nodes(corpus.names, chosen.hierarchy), len(corpus.names))
    lexicon = lexicon or lexicon_with(read_user_words(chosen.dictionaries))
    if vectors is not None:
        report("Reading word vectors", 0, 1)
        corpus = replace(corpus, vectors=vectors_for(corpus, lexicon, vectors))
    searches = config is None or chosen.search
    with threads() as pool:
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


def retrain(model: Model, documents: Sequence[Document], **options: Any) -> Model:
    """Search and train afresh, keeping a model's kind, words and policy. Options are `train`'s."""
    kept = {name: getattr(model.config, name) for name in _KEPT_BY_RETRAINING}
    config = changed(Config(search=True), kept)
    trained = train(
        documents, config=config, multi_label=model.multi_label, lexicon=model.lexicon, **options
    )
    if model.rules is None:
        return trained
    return adjust(trained, trained.config, model.rules.listed(model.labels))


def cross_validate(
    documents: Sequence[Document],
    *,
    multi_label: bool = False,
    preset: str = "fast",
    progress: Progress | None = None,
) -> tuple[tuple[str, ...], F32]:
    """Return the classes, and each document's probabilities from models that never saw it."""
    corpus = Corpus.of(documents, multi_label=multi_label)
    lexicon, report = standard_lexicon(), progress or _quietly
    with threads() as pool:
        config, _ = search(Config(), preset_named(preset), corpus, lexicon, pool, report)
        terms, folds = count_terms(corpus, config, lexicon), count(1)

        def done() -> None:
            report("Cross-validating", next(folds), config.folds)

        scored = score_out_of_fold(config, corpus, terms, config.models, pool, done=done)
        probabilities = validate_stacker(config.stacker, scored, pool).probabilities
    return corpus.names, probabilities[corpus.places[scored.rows].argsort()]


def _corpus(
    documents: Sequence[Document],
    unlabelled: Iterable[Document],
    class_order: Callable[[str], Any],
    multi_label: bool | None,
) -> Corpus:
    if is_multi_label(documents) if multi_label is None else multi_label:
        return Corpus.of(documents, unlabelled, class_order, multi_label=True)
    others = [document for document in documents if isinstance(document.label, tuple)]
    if several := sum(bool(document.label) for document in others):
        warnings.warn(f"left out {counted(several, 'document')} with several labels", stacklevel=3)
    single = [document for document in documents if not isinstance(document.label, tuple)]
    return Corpus.of(single, chain((d for d in others if not d.label), unlabelled), class_order)


def _quietly(stage: str, done: int, total: int) -> None:
    pass
