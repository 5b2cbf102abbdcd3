"""Choose a config by cross-validation, one change at a time.

A change stays if it lowers the Brier score by more than its noise and its price.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import islice
from typing import NamedTuple

import msgspec
import numpy as np

from textcls.config import BaseModel, Config, Terms, changed
from textcls.errors import ConfigError, InputError
from textcls.kernels.arrays import F32
from textcls.learners.ensemble import calibrate
from textcls.learners.stacker import Scored, fit_pooled
from textcls.text.batch import chunks
from textcls.text.lexicon import Lexicon
from textcls.text.normaliser import HAN, LETTER, standard_normaliser
from textcls.training import moves
from textcls.training.corpus import Corpus, Counted, count_terms
from textcls.training.cost import Size, fitting_cost, serving_cost
from textcls.training.fit import Progress
from textcls.training.folds import OutOfFold, Validation, score_out_of_fold, validate_stacker
from textcls.training.space import room_for_terms


class Preset(NamedTuple):
    trials: int  # how many changes of terms and weights to try, beside base models and stackers
    # A change that makes serving k times as slow must lower the Brier score by price * ln(k).
    price: float
    ceiling: float  # the slowest serving allowed, as a multiple of a model of words alone
    # What one trial may spend on fitting, in `fitting_cost`'s units. A large corpus gets fewer
    # folds, and a change that would cost twice this is skipped.
    work: float
    # A trial scores no further folds once it has this many rows: they seldom change its outcome.
    rows: int = 4_000
    weights: int = 4_000_000  # terms times classes: bounds the model's memory
    slow_to_fit: bool = False  # whether to try networks, trees and the other stackers


PRESETS = {
    "fast": Preset(0, 0, 0, 0),
    "default": Preset(24, 0.008, 3, 3e9),
    "best": Preset(100, 0, 20, 5e9, 100_000, 8_000_000, slow_to_fit=True),
}
# The search reads no more of a corpus than this; the final fit reads all of it.
_MOST_DOCUMENTS, _MOST_CHARACTERS = 100_000, 24_000_000
# With fewer documents, cross-validation would choose by chance.
_FEWEST_DOCUMENTS = 100
_SAMPLE_DOCUMENTS = 300
_LEAST_GAIN = 0.0002


class Trial(NamedTuple):
    config: Config
    losses: F32  # each document's Brier score
    accuracy: float
    cost: float


def preset_named(name: str) -> Preset:
    if name not in PRESETS:
        raise ConfigError(f"unknown preset {name!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[name]


def search(
    start: Config,
    preset: Preset,
    corpus: Corpus,
    lexicon: Lexicon,
    pool: Executor,
    report: Progress,
) -> tuple[Config, list[str]]:
    """Return the chosen config, and a line for each change that was kept."""
    # The corpus is in order of fingerprint, so its beginning is a fair sample.
    sample = corpus.take(np.arange(min(len(corpus.labels), _SAMPLE_DOCUMENTS)))
    plain = Size.of(count_terms(sample, start, lexicon))
    traits = _traits(corpus, sample, plain)
    room = room_for_terms(preset.weights, traits.classes)
    guess = changed(start, moves.first_guess(traits) | {"terms.max_terms": room})
    if not preset.trials or traits.documents < _FEWEST_DOCUMENTS:
        return guess, []
    most = min(_MOST_DOCUMENTS, int(_MOST_CHARACTERS / plain.characters))
    part = corpus.take(np.arange(min(traits.documents, most)))
    ceiling = preset.ceiling * serving_cost(start, plain, traits.classes)
    run = _Search(preset, part, sample, lexicon, pool, ceiling, guess)

    term_moves = [*islice(moves.term_moves(traits), preset.trials)]
    steps: list[Callable[[], None]] = [
        run.tune_models,
        *(partial(run.try_terms, move) for move in term_moves),
        run.tune_models,
        partial(run.choose_stack, traits),
    ]
    for done, step in enumerate(steps):
        report("Searching", done, len(steps))
        step()
    report("Searching", len(steps), len(steps))
    return run.best.config, [f"Searched {run.trials} trials.", *run.notes]


class _Search:
    def __init__(
        self,
        preset: Preset,
        corpus: Corpus,
        sample: Corpus,
        lexicon: Lexicon,
        pool: Executor,
        ceiling: float,
        guess: Config,
    ) -> None:
        self._preset, self._corpus, self._sample = preset, corpus, sample
        self._lexicon, self._pool, self._ceiling = lexicon, pool, ceiling
        self.trials = 0
        self.notes: list[str] = []
        self._counted = count_terms(corpus, guess, lexicon)
        self._size = Size.of(count_terms(sample, guess, lexicon))
        self._terms = min(len(self._counted.vocabulary), guess.terms.max_terms)
        affordable = min(guess.folds, max(2, int(preset.work / self._work(self._size))))
        self._most_work = 2 * max(preset.work / affordable, self._work(self._size))
        enough = math.ceil(guess.folds * preset.rows / len(corpus.labels))
        self._folds = min(affordable, max(2, enough))
        scored = self._score(guess, self._counted, guess.models, self._folds)
        self.best = self._pooled_trial(guess, scored.data, self._size)

    def try_terms(self, move: moves.Move) -> None:
        changes = move(self.best.config)
        config = changed(self.best.config, changes)
        try:
            # Rare terms are priced too: the sample is too small to tell which are rare.
            priced = changed(config, {"terms.min_documents": Terms().min_documents})
            size = Size.of(count_terms(self._sample, priced, self._lexicon))
            if config == self.best.config or not self._affordable(config, size):
                return
            if self._work(size) > self._most_work:
                return
            recount = any(not key.startswith(_AFTER_COUNTING) for key in changes)
            counted = count_terms(self._corpus, config, self._lexicon) if recount else self._counted
        except InputError:  # the change leaves no terms
            return
        scored = self._score(config, counted, config.models, self._folds)
        if self._offer(self._pooled_trial(config, scored.data, size), changes):
            self._counted, self._size = counted, size

    def tune_models(self) -> None:
        config = self.best.config
        choices = moves.model_choices(config)
        models = [*config.models, *(model for group in choices for model in group)]
        data = self._score(config, self._counted, models, self._folds).data
        for place, group in enumerate(choices):
            for model in group:
                chosen = [*self.best.config.models]
                chosen[place] = model
                trial = self._pooled_trial(
                    changed(config, {"models": chosen}), _of(data, models, chosen), self._size
                )
                self._offer(trial, {model.kind: _options(model)})

    def choose_stack(self, traits: moves.Traits) -> None:
        """Choose the stacker's form, then any further base models, on every fold."""
        config, slow = self.best.config, self._preset.slow_to_fit
        extras = [
            model
            for model in moves.extra_models(config, slow_to_fit=slow)
            if self._affordable(changed(config, {"models": [*config.models, model]}), self._size)
        ]
        models = [*config.models, *extras]
        scored = self._score(config, self._counted, models, None)

        def validate(config: Config) -> Trial:
            chosen = scored._replace(data=_of(scored.data, models, config.models))
            validation = validate_stacker(config.stacker, chosen, self._pool)
            return self._trial(config, validation, self._size)

        self.best = validate(config)
        for changes in moves.stacker_moves(traits, slow_to_fit=slow):
            other = changed(config, changes)
            if other != config and self._affordable(other, self._size):
                self._offer(validate(other), changes)
        for model in extras:
            other = changed(self.best.config, {"models": [*self.best.config.models, model]})
            self._offer(validate(other), {f"added {model.kind}": _options(model)})

    def _score(
        self, config: Config, counted: Counted, models: Sequence[BaseModel], only: int | None
    ) -> OutOfFold:
        return score_out_of_fold(config, self._corpus, counted, models, self._pool, only=only)

    def _work(self, size: Size) -> float:
        return fitting_cost(size, len(self._corpus.labels), self._terms, len(self._corpus.names))

    def _affordable(self, config: Config, size: Size) -> bool:
        return serving_cost(config, size, len(self._corpus.names)) <= self._ceiling

    def _pooled_trial(self, config: Config, data: Scored, size: Size) -> Trial:
        scores = fit_pooled(data).combine(data.scores, data.features)
        calibration = calibrate(scores, data.features, data.labels)
        probabilities = calibration.probabilities(scores, data.features)
        return self._trial(config, Validation(probabilities, data.labels, calibration), size)

    def _trial(self, config: Config, validation: Validation, size: Size) -> Trial:
        self.trials += 1
        cost = serving_cost(config, size, len(self._corpus.names))
        return Trial(config, validation.losses, validation.accuracy, cost)

    def _offer(self, trial: Trial, changes: moves.Changes) -> bool:
        gains, dearer = self.best.losses - trial.losses, trial.cost / self.best.cost
        noise = float(gains.std()) / math.sqrt(len(gains))
        price = self._preset.price * math.log(dearer)
        # A saving can excuse a gain that may be noise, but never a loss.
        if gains.mean() <= max(max(noise, _LEAST_GAIN) + price, 0):
            return False
        what = ", ".join(f"{key} = {_spelled(value)}" for key, value in changes.items())
        self.notes.append(
            f"Kept {what}: Brier score {-gains.mean():+.4f}, "
            f"accuracy {trial.accuracy - self.best.accuracy:+.2%}, serving cost {dearer - 1:+.0%}"
        )
        self.best = trial
        return True


_AFTER_COUNTING = (
    *("weighting", "selection", "terms.min_documents", "terms.lead_weight", "terms.tail_weight"),
    *("factors.entropy", "factors.word_length", "factors.discrimination"),
)


def _of(data: Scored, models: Sequence[BaseModel], chosen: Sequence[BaseModel]) -> Scored:
    return data._replace(scores=data.scores[[models.index(model) for model in chosen]])


def _options(model: BaseModel) -> list[str]:
    options = msgspec.structs.asdict(model)
    return [f"{name} {value}" for name, value in options.items() if name != "unlabelled"]


def _spelled(value: object) -> str:
    return f"[{', '.join(value)}]" if isinstance(value, list) else str(value)


def _traits(corpus: Corpus, sample: Corpus, size: Size) -> moves.Traits:
    kinds = np.concatenate(
        [standard_normaliser()(c.strings).kinds for c in chunks(sample.documents)]
    )
    han, letters = int((kinds == HAN).sum()), int((kinds == LETTER).sum())
    return moves.Traits(
        len(corpus.labels),
        len(corpus.names),
        size.words,
        han / max(han + letters, 1),
        any(d.blocks or (d.title and d.text) for d in sample.documents),
    )
