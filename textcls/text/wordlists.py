"""Read the user's dictionaries, synonyms and word classes."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from textcls.config import Dictionaries
from textcls.errors import InputError
from textcls.readers import read_text
from textcls.text.dictionary import UserWord, UserWords

_JIEBA_LINE = re.compile(r"(.+?)(?: +([0-9]+))?(?: +([a-z]+))?")
_TAG = re.compile(r"eng|nrfg|nrt|[a-z]|[adfmnrtuv][dfgijlnqrstvz]|zg")
_SEPARATORS = re.compile(r"[\t,，、;；=]")


def read_user_words(files: Dictionaries) -> UserWords:
    return UserWords(
        tuple(word for path in files.words for word in read_dictionary(path)),
        tuple(group for path in files.synonyms for group in read_groups(path)),
        tuple(group for path in files.classes for group in read_groups(path)),
    )


def read_dictionary(path: str) -> list[UserWord]:
    """Read lines of `word [frequency] [tag]`, parted by spaces as in jieba, or by tabs."""
    return [
        _tabbed(line, place) if "\t" in line else _spaced(line.strip(), place)
        for place, line in _lines(path)
    ]


def read_groups(path: str) -> list[tuple[str, ...]]:
    """Read lines of `name, word, word...`: a group of synonyms, or a word class."""
    groups = []
    for place, line in _lines(path):
        cells = _SEPARATORS.split(line) if _SEPARATORS.search(line) else line.split()
        group = tuple(cell.strip() for cell in cells if cell.strip())
        if len(group) == 1:
            raise InputError(f"{place}: a line needs a name and its words, parted by commas")
        if group:
            groups.append(group)
    return groups


def _lines(path: str) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(read_text(Path(path)).splitlines(), 1):
        if line.strip():
            yield f"{path}, line {number}", line


def _tabbed(line: str, place: str) -> UserWord:
    word, *rest = [cell.strip() for cell in line.split("\t") if cell.strip()]
    frequency = int(rest.pop(0)) if rest and rest[0].isdecimal() else None
    if len(rest) > 1 or (rest and not (rest[0].isascii() and rest[0].isalpha())):
        raise InputError(f"{place}: expected a word, then an optional frequency and tag")
    return UserWord(word, frequency, rest[0].lower() if rest else "")


def _spaced(line: str, place: str) -> UserWord:
    match = _JIEBA_LINE.fullmatch(line)
    assert match is not None  # the first group takes any line
    word, frequency, tag = match.groups()
    if tag and not _TAG.fullmatch(tag) and word.isascii():
        return UserWord(line)  # `machine learning` and `mate 60 pro` are phrases
    if frequency and not tag and word.isascii():
        warnings.warn(
            f"{place}: read as the word {word!r} with frequency {frequency}. "
            "To make the number part of the word, end the line with a tab",
            stacklevel=1,
        )
    return UserWord(word, int(frequency) if frequency else None, tag or "")
