"""Word vectors as people download them: word2vec's text or binary form, fastText's or GloVe's."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import batched, chain
from os import PathLike
from typing import IO, Any, NamedTuple

import numpy as np

from textcls.errors import InputError
from textcls.files.unpacking import DAMAGED, open_packed, packing_of
from textcls.kernels.arrays import F32
from textcls.text.normaliser import standard_normaliser

_FASTTEXT_MODEL = b"\xba\x16O/"
_HEADER = re.compile(rb"\s*(\d+)\s+(\d+)\s*")
_NUMBER = re.compile(rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_LONGEST_LINE, _LONGEST_WORD, _MOST_DIMENSIONS = 2**18, 2000, 4096
_WORDS_AT_ONCE = 4096

type _Entry = tuple[bytes, bytes]  # a word, and its vector as the file spells it


class WordVectors(NamedTuple):
    """Normalised words, the most useful first, each with its row of `table`."""

    words: list[str]
    table: F32


def read_word_vectors(
    path: str | PathLike[str], wanted: Mapping[str, int], others: int = 0
) -> WordVectors:
    """Keep the `wanted` words, by rank, and the file's first `others` that are not Chinese.

    So memory follows those, and not the file.
    """
    found: dict[str, F32] = {}
    try:
        with _unpacked(path) as file:
            entries, is_binary = _entries(file)
            for group in batched(entries, _WORDS_AT_ONCE, strict=False):
                given = [word.decode(errors="replace") for word, _ in group]
                words = standard_normaliser().strings(given)
                for word, spelling, (_, vector) in zip(words, given, group, strict=True):
                    if word in found:
                        is_kept = spelling == word  # "apple" is a better guide than "APPLE"
                    elif not (is_kept := word in wanted) and others:
                        is_kept = word.isalpha() and max(word) < "\u2e80"
                        others -= is_kept
                    if is_kept:
                        found[word] = _parse(word, vector, is_binary)
    except FileNotFoundError:
        raise InputError(f"can't read {path}: no such file") from None
    except (*DAMAGED, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, cut short or can't be read: {error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    words = sorted(found, key=lambda word: wanted.get(word, len(wanted)))
    return WordVectors(words, np.array([found.pop(word) for word in words], np.float32))


@contextmanager
def _unpacked(path: str | PathLike[str]) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        file = stack.enter_context(open(path, "rb"))
        start = file.peek(8)
        if start.startswith(b"PK\x03\x04"):
            archive = stack.enter_context(zipfile.ZipFile(file))
            # Some archives hold the same words at several widths; the largest is the best.
            yield stack.enter_context(archive.open(max(archive.infolist(), key=_size)))
        elif packing := packing_of(start):
            yield stack.enter_context(open_packed(file, packing))
        else:
            yield file


def _size(member: zipfile.ZipInfo) -> int:
    return member.file_size


def _entries(stream: IO[bytes]) -> tuple[Iterator[_Entry], bool]:
    """Return the entries, and whether their vectors are binary."""
    file = io.BufferedReader(stream, _LONGEST_LINE)  # type: ignore[type-var]
    first = file.readline(_LONGEST_LINE).removeprefix(b"\xef\xbb\xbf")
    if first.startswith(_FASTTEXT_MODEL):
        raise InputError("this is a fastText model: give the .vec file that comes with it")
    header = _HEADER.fullmatch(first)
    count, width = map(int, header.groups()) if header else (None, len(first.split()) - 1)
    if not 1 < width <= _MOST_DIMENSIONS or not (header or _NUMBER.fullmatch(first.split()[1])):
        raise InputError("not word vectors: expected a word and its numbers on each line")
    sample = file.peek(_LONGEST_LINE).lstrip().partition(b"\n")[0].split()[1:3]
    if count and sample and not (len(sample) == 2 and all(map(_NUMBER.fullmatch, sample))):
        return _binary_entries(file, count, width), True
    lines = iter(lambda: file.readline(_LONGEST_LINE), b"")
    return _text_entries(chain([b"" if header else first], lines), count, width), False


def _text_entries(lines: Iterator[bytes], count: int | None, width: int) -> Iterator[_Entry]:
    seen = 0
    for number, line in enumerate(lines, 1):
        word, _, vector = line.rstrip().replace(b"\t", b" ").partition(b" ")
        if not (word or vector):
            continue
        seen += 1
        if vector.count(b" ") + 1 == width:
            yield word, vector
            continue
        values = vector.split()
        if len(values) == width:
            yield word, vector
        # A longer line may start with a phrase, which is no term.
        elif len(values) < width or _NUMBER.fullmatch(values[0]):
            cause = "the file mixes widths" if line.endswith(b"\n") else "the file is cut short"
            raise InputError(f"line {number:,} has {len(values):,} numbers, not {width}: {cause}")
    if count and seen < count:
        raise InputError(f"it is cut short: it has {seen:,} of its {count:,} words")


def _binary_entries(file: io.BufferedReader[Any], count: int, width: int) -> Iterator[_Entry]:
    size, block, at = 4 * width, b"", 0
    for seen in range(count):
        if len(block) - at < _LONGEST_WORD + size:
            block, at = block[at:] + file.read(_LONGEST_LINE), 0
        space = block.find(b" ", at, at + _LONGEST_WORD)
        if space < 0 or space + size >= len(block):
            raise InputError(f"it is cut short or damaged after {seen:,} of its {count:,} words")
        yield block[at:space].lstrip(b"\n"), block[space + 1 : space + 1 + size]
        at = space + 1 + size
    if (block[at:] + file.read(_LONGEST_LINE)).strip():
        raise InputError(f"it holds more than {count:,} words of width {width}, as its header says")


def _parse(word: str, vector: bytes, is_binary: bool) -> F32:
    try:
        values = np.frombuffer(vector, "<f4") if is_binary else np.array(vector.split(), np.float32)
        if np.abs(values).max() < 1e6:
            return values
    except ValueError:
        pass
    raise InputError(f"the vector of {word[:40]!r} holds something other than ordinary numbers")
