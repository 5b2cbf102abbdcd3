"""jieba's dictionary and the user's words, made into a lexicon."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from textcls.errors import InputError
from textcls.text.lexicon import MAX_WORD_LENGTH, Entry, Lexicon, Meaning, build_lexicon
from textcls.text.normaliser import standard_normaliser
from textcls.text.segmenter import cut

_ALL_HAN = re.compile("[\u3400-\u9fff\U00020000-\U0003ffff]+").fullmatch
_NEW_WORD = Entry(False, 1, Meaning("nz"))

Groups = tuple[tuple[str, ...], ...]


class UserWord(NamedTuple):
    word: str
    frequency: int | None = None
    tag: str = ""


class UserWords(NamedTuple):
    """A group's first word is its name."""

    words: tuple[UserWord, ...] = ()
    synonyms: Groups = ()
    classes: Groups = ()


@cache
def standard_lexicon() -> Lexicon:
    """Compile jieba's dictionary. Only training calls this."""
    return build_lexicon(*jieba_entries())


@lru_cache(maxsize=1)
def lexicon_with(user: UserWords) -> Lexicon:
    if not any(user):
        return standard_lexicon()
    standard, total = jieba_entries()
    synonyms = _names(user.synonyms, "synonym groups", with_name=True)
    classes = _names(user.classes, "word classes", with_name=False)
    given = dict(zip(_folded([word.word for word in user.words]), user.words, strict=True))
    words = sorted({*given, *synonyms, *classes})
    entries = dict(standard)
    for word, enough in zip(words, _frequencies_to_stay_whole(words), strict=True):
        _, frequency, tag = given.get(word, UserWord(word))
        known = entries.pop(word, _NEW_WORD)
        if frequency == 0:  # jieba's way to remove a word
            continue
        synonym = synonyms.get(word, "")
        word_class = classes.get(word) or classes.get(synonym, "")
        entries[word] = Entry(
            not _ALL_HAN(word),
            min(frequency or enough, total),
            Meaning(tag or known.meaning.tag, synonym, word_class, True),
        )
    return build_lexicon(entries, total)


def _folded(words: Sequence[str]) -> Iterator[str]:
    for word, folded in zip(words, standard_normaliser().strings(words), strict=True):
        if not 0 < len(folded) <= MAX_WORD_LENGTH:
            raise InputError(
                f"the dictionary word {word[:80]!r} must have 1 to {MAX_WORD_LENGTH} "
                "visible characters"
            )
        yield folded


def _names(groups: Groups, plural: str, *, with_name: bool) -> dict[str, str]:
    """Map each word to the name of its group."""
    names: dict[str, str] = {}
    for group in groups:
        name, *members = _folded(group)
        for word in [name, *members] if with_name else members:
            if names.setdefault(word, name) != name:
                raise InputError(f"{word!r} is in two {plural}: {names[word]!r} and {name!r}")
    return names


def _frequencies_to_stay_whole(words: Sequence[str]) -> list[int]:
    """For each word, a frequency that beats the pieces which it would be cut into."""
    entries, total = jieba_entries()
    return [
        int(total * math.prod(entries.get(p, _NEW_WORD).frequency / total for p in pieces)) + 1
        for pieces in cut(standard_normaliser(), standard_lexicon(), words)
    ]


@cache
def jieba_entries() -> tuple[dict[str, Entry], int]:
    # Read as a file: importing jieba would set up its global tokenizer and logger.
    lines = Path(str(distribution("jieba").locate_file("jieba/dict.txt"))).read_text("utf-8")
    entries: dict[str, Entry] = {}
    shared: dict[str, Entry] = {}
    total = 0
    for line in lines.splitlines():
        word, _, rest = line.partition(" ")
        entry = shared.get(rest)
        if entry is None:
            frequency, tag = rest.split()
            entry = shared[rest] = Entry(False, int(frequency), Meaning(tag))
        total += entry.frequency
        if _ALL_HAN(word):
            entries[word] = entry
        else:
            entries[next(_folded([word]))] = entry._replace(fixed=True)
    return entries, total
