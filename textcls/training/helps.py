"""Decide by cross-validation whether unlabelled text and word vectors help, alone or together.

A help adds base models beside those of the labelled rows, so the stacker sets how much it counts.
"""

from concurrent.futures import Executor
from itertools import count, product
from typing import NamedTuple

import numpy as np

from textcls.config import SVM, BaseModel, Bayes, Config, Embedding, Rocchio, changed
from textcls.errors import ConfigError
from textcls.text.lexicon import Lexicon
from textcls.training.corpus import Corpus, count_terms
from textcls.training.fit import Progress
from textcls.training.folds import Validation, score_out_of_fold, validate_stacker
from textcls.training.self_training import STUDENT
from textcls.training.small_classes import weights_for_the_stream

_STAGE = "Trying unlabelled text and vectors"
# Fewer unlabelled documents than this, or than this share of the labelled, can teach nothing.
_FEWEST_UNLABELLED, _LEAST_UNLABELLED_SHARE = 20, 0.02
# Either help gains far more often than it loses, so a little doubt goes its way.
_ERRORS_EXCUSED = 1.0


class _Choice(NamedTuple):
    unlabelled: bool
    vectors: bool

    @property
    def name(self) -> str:
        names = ["unlabelled text"] * self.unlabelled + ["word vectors"] * self.vectors
        return " and ".join(names)


def choose_helps(
    config: Config, corpus: Corpus, lexicon: Lexicon, pool: Executor, report: Progress
) -> tuple[Config, list[str]]:
    """Return the config with the helps that pay, and a line on what each gained.

    A config that names its own helps is taken as it is.
    """
    if config.uses_unlabelled and not corpus.unlabelled:
        raise ConfigError("the config has models with unlabelled = true: give --unlabelled")
    if config.uses_vectors and corpus.vectors is None:
        raise ConfigError('the config has a model of kind "embedding": give --vectors')
    if config.uses_unlabelled or config.uses_vectors:
        return config, []
    fewest = max(_FEWEST_UNLABELLED, _LEAST_UNLABELLED_SHARE * len(corpus.labels))
    has_text = len(corpus.unlabelled) >= fewest
    notes = ["Unlabelled text: too little to learn from"] * (0 < len(corpus.unlabelled) < fewest)
    offered = product(range(1 + has_text), range(1 + (corpus.vectors is not None)))
    choices = [_Choice(bool(text), bool(vectors)) for text, vectors in offered]
    if len(choices) == 1:
        return config, notes

    steps, total = count(), len(choices) * config.folds

    def step() -> None:
        report(_STAGE, next(steps), total)

    step()
    configs = {choice: _with_helps(config, choice) for choice in choices}
    stream = weights_for_the_stream(config, corpus, lexicon) if has_text else {}
    results: dict[_Choice, Validation] = {}
    for choice, tried in configs.items():
        # All are judged under the same weights, and in the same order of rows.
        stacker = changed(tried, {"stacker.class_weights": stream}).stacker
        counted = count_terms(corpus, tried, lexicon)
        scored = score_out_of_fold(tried, corpus, counted, tried.models, pool, done=step)
        results[choice], weights = validate_stacker(stacker, scored, pool), scored.weights(stacker)

    best = plain = choices[0]
    for choice in choices[1:]:
        gains = (results[best].losses - results[choice].losses) * weights
        if gains.mean() > -_ERRORS_EXCUSED * gains.std() / np.sqrt(len(gains)):
            best = choice
    for choice in choices[1:]:
        before, after = (np.average(results[c].right, weights=weights) for c in (plain, choice))
        notes.append(f"With {choice.name}: accuracy {before:.1%} to {after:.1%}")
    notes.append(f"Using {best.name}" if any(best) else "Not used: there was no gain")
    if best.unlabelled and stream:
        return changed(configs[best], {"stacker.class_weights": stream}), notes
    return configs[best], notes


def _with_helps(config: Config, choice: _Choice) -> Config:
    if not any(choice):
        return config
    models: list[BaseModel] = [m for m in config.models if isinstance(m, SVM | Bayes | Rocchio)]
    models += [Embedding()] * choice.vectors
    if choice.unlabelled:
        models += [STUDENT, Bayes(smoothing=1, unlabelled=True)]
        models += [Embedding(ridge=30, unlabelled=True)] * choice.vectors
    form = "pooled" if config.stacker.form == "best_base" else config.stacker.form
    # What is chosen by the labelled rows alone would silence every term that they lack.
    open_to_new_terms = {"selection.method": "none", "factors.discrimination": 0}
    return changed(config, {"models": models, "stacker.form": form, **open_to_new_terms})
