"""The changes that the search tries, the likeliest to pay first."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from textcls.config import SVM, BaseModel, Bayes, Config, Neighbours, Network, Rocchio, Tree

Changes = dict[str, Any]
Move = Callable[[Config], Changes]
_SHORT_WORDS = 60
# Beyond this, a full stacker has more weights than there are documents to fit them on.
_MOST_CLASSES_TO_MIX = 50


class Traits(NamedTuple):
    """What decides which changes can matter."""

    documents: int
    classes: int
    words: float  # in a mean document
    han: float  # share of the characters
    titled: bool

    @property
    def chinese(self) -> bool:
        return self.han > 0.2

    @property
    def short(self) -> bool:
        return self.words < _SHORT_WORDS


def first_guess(traits: Traits) -> Changes:
    if traits.short:
        extra = ["characters", "bigrams"] if traits.chinese else ["stems", "pairs"]
        terms: Changes = {"terms.body": ["words", *extra, "punctuation"]}
    else:
        terms = {"terms.lead": ["words"], "terms.tail": ["words"]}
    svm = SVM(c=0.6 if traits.short else 2.0)
    form = "full" if traits.classes <= _MOST_CLASSES_TO_MIX else "pooled"
    shrinkage = 50 if traits.documents > 5_000 else 200
    return terms | {
        "models": [svm, Bayes(), Rocchio()],
        "stacker.form": form,
        "stacker.shrinkage": shrinkage,
    }


def term_moves(traits: Traits) -> Iterator[Move]:
    """Changes of views, weighting, factors and selection."""
    if traits.short:  # a headline's first and last words say more than the rest
        edges = {"lead": ["words"], "tail": ["words"], "lead_weight": 0.25, "tail_weight": 0.25}
        yield _set({f"terms.{key}": value for key, value in (edges | {"edge_words": 1}).items()})
    if traits.chinese:
        yield _toggle("body", "characters")
        if traits.short:
            yield _toggle("body", "tags")
        else:
            yield _toggle("lead", "characters", "bigrams")
            yield _toggle("tail", "characters", "bigrams")
        yield _toggle("body", "bigrams")
    if traits.short or traits.han < 0.7:
        yield _toggle("body", "stems")
        yield _toggle("body", "subwords")
    yield _toggle("body", "pairs")
    yield _set({"weighting": "idf"})
    if traits.titled:
        yield _set({"factors.title": 3, "factors.heading": 2})
    if not traits.short:
        yield _toggle("tail", "words")
        yield _set({"terms.edge_words": 12})
        yield _set({"terms.lead_weight": 0.8})
        yield _set({"terms.edge_words": 50})
        yield _set({"terms.tail_weight": 0.6})
    yield _set({"factors.discrimination": 0.25})
    yield _toggle("body", "punctuation")
    yield _set({"factors.first_location": 1})
    yield _set({"weighting": "tfiwf"})
    yield _set({"factors.word_length": 0.5})
    yield _set({"terms.min_documents": 2})
    yield _set({"factors.first_paragraph": 2, "factors.first_sentence": 1.5})
    yield _set({"factors.part_of_speech": "content"})
    yield _set({"factors.entropy": True})
    yield _set({"selection.method": "chi_square"})
    yield _set({"weighting": "tfc"})
    yield _set({"factors.diameter": 1})
    yield _set({"factors.deviation": 1})
    yield _set({"factors.question": 0.5, "factors.exclamation": 0.5, "factors.summary": 2})


def model_choices(config: Config) -> list[list[BaseModel]]:
    """For each base model of a config, what might stand in its place."""
    svm, bayes, rocchio = config.models[:3]
    assert isinstance(svm, SVM) and isinstance(bayes, Bayes) and isinstance(rocchio, Rocchio)
    strengths = [replace(svm, c=round(svm.c * step, 3)) for step in (1 / 3, 3)]
    others = [replace(svm, prior=prior) for prior in ("none", "discrimination", "ratio")]
    return [
        [*strengths, *(other for other in others if other != svm)],
        [replace(bayes, smoothing=round(bayes.smoothing * step, 4)) for step in (1 / 4, 3)],
        [replace(rocchio, power=1.5 - rocchio.power)],
    ]


def extra_models(config: Config, *, slow_to_fit: bool) -> list[BaseModel]:
    svm = config.models[0]
    assert isinstance(svm, SVM)
    other = replace(svm, prior="none" if svm.prior == "ratio" else "ratio")
    return [other, Neighbours(), Network(), Tree()] if slow_to_fit else [other, Neighbours()]


def stacker_moves(traits: Traits, *, slow_to_fit: bool) -> Iterator[Changes]:
    yield {"stacker.form": "pooled"}
    yield {"stacker.form": "best_base"}
    if traits.classes <= _MOST_CLASSES_TO_MIX:
        for shrinkage in (200, 30):
            yield {"stacker.form": "full", "stacker.shrinkage": shrinkage}
        if slow_to_fit:
            yield {"stacker.kind": "svm", "stacker.shrinkage": 30}
    if slow_to_fit:
        yield {"stacker.kind": "adaboost"}


def _set(changes: Changes) -> Move:
    return lambda _config: changes


def _toggle(zone: str, *views: str) -> Move:
    def move(config: Config) -> Changes:
        present = getattr(config.terms, zone)
        rest = [view for view in present if view not in views]
        return {f"terms.{zone}": rest if views[0] in present else [*rest, *views]}

    return move
