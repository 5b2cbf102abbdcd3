"""Choose the word vectors that a corpus needs, and match them to its terms."""

from os import PathLike

import numpy as np

from textcls.config import Bayes, Config, changed
from textcls.errors import InputError
from textcls.features.statistics import tally
from textcls.inputs.word_vectors import WordVectors, read_word_vectors
from textcls.text.dictionary import jieba_entries
from textcls.text.lexicon import Lexicon
from textcls.training.corpus import Corpus, count_terms

_MOST_OF_CORPUS, _MOST_OTHERS = 100_000, 80_000
_LEAST_COVERED = 0.2
_COMMON_SHARE = 3e-4  # a word that is this share of all Chinese text counts half


def vectors_for(corpus: Corpus, lexicon: Lexicon, path: str | PathLike[str]) -> WordVectors:
    """Read the vectors of the corpus's words, and of its language's other common words."""
    views = {"terms.body": ["words", "characters"], "models": [Bayes(unlabelled=True)]}
    counted = count_terms(corpus, changed(Config(), views), lexicon)
    uses = tally(counted.rows, len(counted.vocabulary), occurrences=False).counts
    common = np.argsort(-uses, kind="stable")[:_MOST_OF_CORPUS]
    own = [counted.vocabulary.spell(term) for term in common.tolist()]
    is_chinese = np.average([max(word) >= "\u2e80" for word in own], weights=uses[common]) > 0.2
    entries, total = jieba_entries() if is_chinese else ({}, 1)
    general = sorted(entries, key=lambda word: -entries[word].frequency)[:_MOST_OTHERS]
    ranks = {word: rank for rank, word in enumerate(dict.fromkeys(general + own))}
    words, table = read_word_vectors(path, ranks, others=0 if is_chinese else _MOST_OTHERS)

    covered = np.average([*map(set(words).__contains__, own)], weights=uses[common])
    if covered < _LEAST_COVERED:
        raise InputError(
            f"{path} has vectors for only {covered:.0%} of the words in the training text: "
            "are they for another language, or not in UTF-8?"
        )
    # What all words share says nothing of a class, and a vector's length follows its frequency.
    table -= table.mean(axis=0)
    table /= np.maximum(np.sqrt(np.einsum("wd,wd->w", table, table)), 1e-9)[:, None]
    # The IDF of a few rows can't tell the language's commonest words from telling ones.
    shares = np.array([entries[word].frequency if word in entries else 0 for word in words]) / total
    table *= (_COMMON_SHARE / (_COMMON_SHARE + shares)).astype(np.float32)[:, None]
    return WordVectors(words, table)
