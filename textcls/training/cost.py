"""A static model of what a config costs to serve, so that the search never reads a clock.

The constants are nanoseconds on one server core. Only their ratios decide anything.
"""

from typing import NamedTuple

from textcls.config import Config, Neighbours, Network, Tree
from textcls.features import factors
from textcls.kernels.lanes import WIDTH, padded
from textcls.training.corpus import Counted


class Size(NamedTuple):
    """A mean document, under some config."""

    characters: float
    words: float
    occurrences: float
    entries: float  # distinct terms

    @classmethod
    def of(cls, counted: Counted) -> Size:
        rows = counted.rows
        totals = counted.characters, float(rows.words.sum()), counted.occurrences, len(rows.ids)
        return cls(*(total / len(rows) for total in totals))


def serving_cost(config: Config, size: Size, classes: int) -> float:
    cost = 150 + 10 * classes + 16 * size.characters + 11 * size.occurrences
    cost += size.entries * (8 + 4 * padded(classes) // WIDTH)
    cost += len(config.terms.body) * (10 + size.characters / 2)  # each view's own pass
    by_sense = config.factors.part_of_speech != "all" or bool(config.factors.tag_weights)
    by_place = factors.place_weights(config.factors) is not None
    by_spread = any(factors.spread_strengths(config.factors))
    if by_sense or "tags" in config.terms.body:
        cost += 12 * size.words
    if by_sense or by_place or by_spread:
        cost += (
            (5 + 10 * by_spread) * size.occurrences + 6 * size.entries + 8 * by_place * size.words
        )
    for model in config.models:
        if isinstance(model, Neighbours):
            cost += 2 * size.entries * model.postings + 30 * model.k + classes**2 / 4
        elif isinstance(model, Network):
            cost += size.entries * (3 + model.hidden / 8) + model.hidden * (4 + classes / 4)
        elif isinstance(model, Tree):
            cost += 3 * size.entries + 5 * model.depth + model.terms / 10 + classes**2 / 4
    if config.stacker.kind == "adaboost":
        cost += classes * (8 * config.stacker.rounds + 40 * len(config.models))
        cost += size.entries * 3 * len(config.models) * padded(classes) // WIDTH
    return cost


def fitting_cost(size: Size, documents: int, terms: int, classes: int) -> float:
    """The cost of one fold of one trial."""
    return documents * size.entries * (60 + 25 * padded(classes) // WIDTH) + 40 * terms * classes
