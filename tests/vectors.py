"""Word vectors for the sample corpus, and the files that people download them as."""

import functools

import numpy as np

from tests.corpora import sample_rows
from textcls.text.dictionary import standard_lexicon
from textcls.text.normaliser import standard_normaliser
from textcls.text.segmenter import cut


@functools.cache
def sample_vectors():
    """Each word of the training rows lies near the classes that use it, as a real one would."""
    rows, chance = sample_rows("train"), np.random.default_rng(0)
    centres = {label: chance.normal(size=16) for label in sorted({row["label"] for row in rows})}
    texts = cut(standard_normaliser(), standard_lexicon(), [row["text"] for row in rows])
    places = {}
    for row, words in zip(rows, texts, strict=True):
        for word in words:
            places.setdefault(word, []).append(centres[row["label"]])
    return {
        word: (np.mean(found, axis=0) + chance.normal(0, 0.3, 16)).round(3).astype("<f4")
        for word, found in places.items()
    }


def as_text(vectors, *, header=True, end="\n"):
    lines = [f"{word} {' '.join(map(str, vector))}" for word, vector in vectors.items()]
    first = [f"{len(vectors)} {len(next(iter(vectors.values())))}"] * header
    return "".join(line + end for line in first + lines).encode()


def as_binary(vectors, *, end=b"\n"):
    entries = (word.encode() + b" " + vector.tobytes() + end for word, vector in vectors.items())
    return f"{len(vectors)} {len(next(iter(vectors.values())))}\n".encode() + b"".join(entries)
