"""Read the user's dictionaries, synonyms and word classes."""

import csv
import re
import warnings
from pathlib import Path
from typing import NamedTuple

from textcls.config import Dictionaries
from textcls.errors import InputError
from textcls.files import read_text
from textcls.text.dictionary import UserWord, UserWords

_JIEBA_LINE = re.compile(r"(.+?)(?: +([0-9]+))?(?: +([a-z]+))?")
_TAG = re.compile(r"eng|nrfg|nrt|[a-z]|[adfmnrtuv][dfgijlnqrstvz]|zg")
_FREQUENCY = re.compile(r"([0-9]+)(?:\.0+)?")
_NOT_AN_ENTRY = re.compile(r'\s*#\s|"?sep=."?\s*$|```')
_HEADER = re.compile(
    r"\W*(?:words?|terms?|[词詞][语語条條]?|[单單][词詞])"
    r"(?:\W+(?:freq|frequency|count|tag|pos|[词詞][频頻性]|[频頻][率次]))+\W*",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"(?:(?:grand )?total|sum|[合总總共][计計])[:：]?", re.IGNORECASE)


class _Line(NamedTuple):
    place: str
    text: str
    after_gap: bool  # an empty row stands between it and the entry before


def read_user_words(files: Dictionaries) -> UserWords:
    return UserWords(
        tuple(word for path in files.words for word in read_dictionary(path)),
        tuple(group for path in files.synonyms for group in read_groups(path)),
        tuple(group for path in files.classes for group in read_groups(path)),
    )


def read_dictionary(path: str) -> list[UserWord]:
    """Read lines of `word [frequency] [tag]`: with spaces as in jieba, or as a table's cells."""
    lines = _lines(path)
    header = next((row for row, line in enumerate(lines[:2]) if _is_header(line)), None)
    lines = _without_title(lines) if header is None else lines[header + 1 :]
    words = []
    for place, line, _ in lines:
        delimiter = _delimiter(line)
        words.append(
            _of_cells(_cells(line, delimiter), place) if delimiter else _spaced(line, place)
        )
    return _without_total(words, lines[-1].place) if words else []


def read_groups(path: str) -> list[tuple[str, ...]]:
    """Read lines of `name, word, word...`: a group of synonyms, or a word class."""
    groups = []
    for place, line, _ in _without_title(_lines(path)):
        group = _cells(re.sub("[\t，、;；=]", ",", line), ",")
        if len(group) == 1:
            group = group[0].split()
        if len(group) == 1:
            raise InputError(f"{place}: a line needs a name and its words, parted by commas")
        groups.append(tuple(group))
    return groups


def _lines(path: str) -> list[_Line]:
    """Skip empty rows, comments, which start with `# `, and a spreadsheet's `sep=;` line."""
    lines, after_gap = [], False
    for number, text in enumerate(read_text(Path(path)).splitlines(), 1):
        if not re.search(r'[^\s,;"]', text):
            after_gap = True
        elif not _NOT_AN_ENTRY.match(text):
            lines.append(_Line(f"{path}, line {number}", text, after_gap))
            after_gap = False
    return lines


def _without_title(lines: list[_Line]) -> list[_Line]:
    """Any line could be an entry, so it takes two signs to drop the first. One gets a warning."""
    if len(lines) < 3:
        return lines
    first, second, *rest = lines
    apart = second.after_gap and not any(line.after_gap for line in rest)
    above_table = _width(first) == 1 and all(_width(line) > 1 for line in lines[1:])
    if above_table and second.after_gap:
        _warn(first.place, "left out as a title. To keep it, remove the empty row under it")
        return lines[1:]
    if apart or above_table:
        _warn(first.place, "read as an entry. If it is a title, start it with '# '")
    return lines


def _without_total(words: list[UserWord], place: str) -> list[UserWord]:
    *others, last = words
    if not (others and last.frequency and _TOTAL.fullmatch(last.word)):
        return words
    if last.frequency in (len(others), sum(word.frequency or 0 for word in others)):
        _warn(place, "left out as a total. To keep it, move it up")
        return others
    _warn(place, "read as a word. If it is a total, start it with '# '")
    return words


def _is_header(line: _Line) -> bool:
    """`word count` and `term frequency` are phrases, unless they are a table's cells."""
    in_table = _width(line) > 1 or not line.text.isascii()
    return in_table and bool(_HEADER.fullmatch(line.text))


def _width(line: _Line) -> int:
    delimiter = _delimiter(line.text)
    return len(_cells(line.text, delimiter)) if delimiter else 1


def _warn(place: str, message: str) -> None:
    warnings.warn(f"{place}: {message}", stacklevel=1)


def _delimiter(line: str) -> str | None:
    found = [mark for mark in "\t,;" if mark in line]
    return found[0] if found else "," if line.lstrip().startswith('"') else None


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
        _warn(
            place,
            f"read as the word {word!r} with frequency {frequency}. "
            "To make the number part of the word, end the line with a tab",
        )
    return UserWord(word, int(frequency) if frequency else None, tag or "")
