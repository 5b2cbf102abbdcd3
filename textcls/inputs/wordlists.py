"""Read the user's dictionaries, synonyms and word classes."""

import csv
import re
import warnings

from textcls.config import Dictionaries
from textcls.errors import InputError
from textcls.files import read_text
from textcls.text.dictionary import UserWord, UserWords

_JIEBA_LINE = re.compile(r"(.+?)(?: +([0-9]+))?(?: +([a-z]+))?")
_TAG = re.compile(r"eng|nrfg|nrt|[a-z]|[adfmnrtuv][dfgijlnqrstvz]|zg")
_FREQUENCY = re.compile(r"([0-9]+)(?:\.0+)?")
_NOT_AN_ENTRY = re.compile(r'[\s,;"]*$|\s*#\s|"?sep=."?\s*$|```')
_HEADER = re.compile(
    r"\W*(?:words?|terms?|[词詞][语語条條]?|[单單][词詞])"
    r"(?:\W+(?:freq|frequency|count|tag|pos|[词詞][频頻性]|[频頻][率次]))+\W*",
    re.IGNORECASE,
)


def read_user_words(files: Dictionaries) -> UserWords:
    return UserWords(
        tuple(word for path in files.words for word in read_dictionary(path)),
        tuple(group for path in files.synonyms for group in read_groups(path)),
        tuple(group for path in files.classes for group in read_groups(path)),
    )


def read_dictionary(path: str) -> list[UserWord]:
    """Read lines of `word [frequency] [tag]`: with spaces as in jieba, or as a table's cells."""
    lines = _lines(path)
    # Entries begin below a header, which may have a title above it.
    start = next((row for row, (_, line) in enumerate(lines[:2], 1) if _is_header(line)), 0)
    return [_word(line, place) for place, line in lines[start:]]


def read_groups(path: str) -> list[tuple[str, ...]]:
    """Read lines of `name, word, word...`: a group of synonyms, or a word class."""
    groups = []
    for place, line in _lines(path):
        group = _cells(re.sub("[\t，、;；=]", ",", line), ",")
        if len(group) == 1:
            group = group[0].split()
        if len(group) == 1:
            raise InputError(f"{place}: a line needs a name and its words, parted by commas")
        groups.append(tuple(group))
    return groups


def _lines(path: str) -> list[tuple[str, str]]:
    """Return each line with its place, but for empty rows, `# ` comments and Excel's `sep=;`."""
    return [
        (f"{path}, line {number}", line)
        for number, line in enumerate(read_text(path).splitlines(), 1)
        if not _NOT_AN_ENTRY.match(line)
    ]


def _is_header(line: str) -> bool:
    """`word count` and `term frequency` are phrases, unless they are a table's cells."""
    in_table = re.search(r"[\t,;]\W*\w", line) or not line.isascii()
    return bool(in_table and _HEADER.fullmatch(line))


def _word(line: str, place: str) -> UserWord:
    delimiters = [mark for mark in "\t,;" if mark in line]
    if delimiters or line.lstrip().startswith('"'):
        return _of_cells(_cells(line, delimiters[0] if delimiters else ","), place)
    return _spaced(line, place)


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells if cell.strip()]


def _of_cells(cells: list[str], place: str) -> UserWord:
    word, *rest = cells
    number = _FREQUENCY.fullmatch(rest[0]) if rest else None
    tags = rest[1:] if number else rest
    if len(tags) > 1 or not all(tag.isascii() and tag.isalpha() for tag in tags):
        raise InputError(
            f"{place}: expected a word, then an optional frequency and tag. "
            "If the word holds a comma, end the line with a tab"
        )
    return UserWord(word, int(number[1]) if number else None, "".join(tags).lower())


def _spaced(line: str, place: str) -> UserWord:
    line = " ".join(line.split())
    match = _JIEBA_LINE.fullmatch(line)
    assert match is not None  # the first group takes any line
    word, frequency, tag = match.groups()
    in_letters = max(word) < "\u2e80"
    if tag and in_letters and not _TAG.fullmatch(tag):
        return UserWord(line)  # `machine learning` and `mate 60 pro` are phrases
    if frequency and in_letters and not tag:
        warnings.warn(
            f"{place}: read as the word {word!r} with frequency {frequency}. "
            "To make the number part of the word, end the line with a tab",
            stacklevel=1,
        )
    return UserWord(word, int(frequency) if frequency else None, tag or "")
