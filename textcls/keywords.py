"""A document's keywords: what it is about, whatever its label."""

import math
from collections.abc import Sequence
from itertools import pairwise

from textcls.arrays import F32
from textcls.config import Config, Factors, Terms
from textcls.documents import Document
from textcls.features.extractor import Extractor
from textcls.features.vocabulary import UNKNOWN, VocabularyBuilder
from textcls.model import Model
from textcls.text.batch import chunks

Weighted = list[tuple[str, float]]

_RULES = Config(
    terms=Terms(body=("words",)),
    factors=Factors(
        part_of_speech="nouns_verbs",
        title=3,
        heading=2,
        first_paragraph=1.5,
        first_sentence=1.5,
        summary=1.5,
        first_location=0.5,
        deviation=0.5,
    ),
)
# A word inside a longer keyword stays only if it weighs this many times as much.
_INSIDE_RATIO = 2.0
_TWO_CHARACTER_SHARE = 3 / 5


def keywords(
    model: Model, documents: Sequence[str | Document], idf: F32, count: int
) -> list[Weighted]:
    """Weigh nouns and verbs by place, IDF and length. Unknown words count as the rarest."""
    extractor = Extractor(_RULES, model.normaliser, model.lexicon)
    rarest, found = float(idf.max()), []
    for chunk in chunks(documents):
        reading, builder = extractor.read(chunk), VocabularyBuilder()
        ids = builder.add(reading.text.codes, reading.found, extractor.sources)
        rows = extractor.count(reading, ids, builder.size)
        names, weights = [], []
        if builder.size:
            words = builder.finish()
            for word, term in enumerate(model.vocabulary.ids_of(words.keys).tolist()):
                source = int(words.sources[word])
                name = "" if source else extractor.name(source, words.spell(word))
                length = math.log(min(len(name), 6)) if len(name) > 1 and not name.isdigit() else 0
                names.append(name)
                weights.append(length * (rarest if term == UNKNOWN else float(idf[term])))
        for start, end in pairwise(rows.offsets.tolist()):
            entries = zip(
                rows.ids[start:end].tolist(), rows.counts[start:end].tolist(), strict=True
            )
            weighted = [(names[w], math.log1p(tf) * weights[w]) for w, tf in entries if weights[w]]
            found.append(choose_keywords(weighted, count))
    return found


def choose_keywords(candidates: Weighted, count: int) -> Weighted:
    """Drop words that a longer keyword covers, and allow 3 two-character words in 5.

    >>> choose_keywords([("银行", 3.0), ("人民银行", 2.0), ("利率", 1.0)], 5)
    [('人民银行', 2.0), ('利率', 1.0)]
    """
    ranked = sorted(candidates, key=lambda candidate: -candidate[1])
    chosen: Weighted = []
    short_left = math.ceil(count * _TWO_CHARACTER_SHARE)
    for word, weight in ranked:
        if len(chosen) == count:
            break
        covered = not word.isascii() and any(
            word in longer and word != longer and weight < _INSIDE_RATIO * other
            for longer, other in ranked[:count]
        )
        if not covered and (len(word) > 2 or short_left):
            short_left -= len(word) == 2
            chosen.append((word, weight))
    return chosen
