"""Fold width, case and Traditional script, and drop invisible characters, by table."""

import sys
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
lazy from opencc import OpenCC

from textcls.kernels.arrays import I64, U8, U32, Bool, are_indices, are_offsets, offsets_of, require
from textcls.kernels.compiling import kernel
from textcls.kernels.positions import positions

# Kinds of character. Those up to SYMBOL make up words.
HAN, LETTER, MARK, SYMBOL, PUNCTUATION, SPACE, BREAK, END = range(8)
CODE_POINTS = sys.maxunicode + 1

# A table entry packs the folded code point (or its place in `targets`), a length and a kind.
_VALUE_SHIFT, _LENGTH_SHIFT, _LENGTH_MASK, _KIND_MASK = 8, 3, 31, 7
# Unicode's stream-safe limit. Composing a longer run of marks takes quadratic time.
_MAX_MARKS = 30
_ONE, _NEW_LINE = np.uint64(1), np.uint32(ord("\n"))
_LINE_BREAKS = "\n\r\v\f\x85\u2028\u2029"
# Variation selectors, fillers and the grapheme joiner: invisible, though not of category Cf.
_INVISIBLE = ("VARIATION SELECTOR", "HANGUL FILLER", "SEONG FILLER", "GRAPHEME JOINER")


class Text(NamedTuple):
    """Normalised strings, end to end. Each closes with one END character, of code 0."""

    codes: U32
    kinds: U8
    offsets: I64

    def span(self, start: int, end: int) -> str:
        return to_string(self.codes[start:end])


def to_codes(string: str) -> U32:
    return np.array([string]).view(np.uint32)[: len(string)]


def to_string(codes: U32) -> str:
    return codes.tobytes().decode("utf-32-le", "replace")


@dataclass(frozen=True)
class Normaliser:
    """Code point `sources[i]` becomes `targets[offsets[i]:offsets[i + 1]]`; the rest stay."""

    kinds: U8
    sources: U32
    offsets: I64
    targets: U32

    def __post_init__(self) -> None:
        require(self.kinds.shape == (CODE_POINTS,) and self.kinds.max() < END, "character kinds")
        require(
            are_indices(self.sources, CODE_POINTS)
            and are_indices(self.targets, CODE_POINTS)
            and are_offsets(self.offsets, len(self.targets))
            and len(self.offsets) == len(self.sources) + 1
            and len(self.targets) < 1 << 24
            and (np.diff(self.offsets) <= _LENGTH_MASK).all(),
            "character folding",
        )

    @cached_property
    def _tables(self) -> tuple[U32, U32]:
        plain = np.arange(CODE_POINTS, dtype=np.uint32) << _VALUE_SHIFT
        plain[(self.kinds == SPACE) | (self.kinds == BREAK)] = ord(" ") << _VALUE_SHIFT
        plain |= self.kinds | np.uint32(1 << _LENGTH_SHIFT)
        expansions = plain[self.targets]
        starts, lengths = self.offsets[:-1], np.diff(self.offsets)
        folded = (starts << _VALUE_SHIFT | lengths << _LENGTH_SHIFT).astype(np.uint32)
        folded[lengths == 1] = expansions[starts[lengths == 1]]
        plain[self.sources] = folded
        return plain.astype(np.uint32, copy=False), expansions.astype(np.uint32, copy=False)

    def __call__(self, strings: Sequence[str], lengths: I64 | None = None) -> Text:
        """Normalise a batch. A run of white space becomes one space, and none at either end."""
        text, has_marks = self._fold(strings, lengths)
        composed = {}
        for i in has_marks.nonzero()[0].tolist():
            start, end = text.offsets[i], text.offsets[i + 1] - 1
            folded = to_string(
                np.where(text.kinds[start:end] == BREAK, _NEW_LINE, text.codes[start:end])
            )
            if (normal := unicodedata.normalize("NFC", folded)) != folded:
                composed[i] = normal
        if composed:  # seldom: most marks, as in emoticons, compose with nothing
            text, _ = self._fold(list(map(composed.get, range(len(strings)), strings, strict=True)))
        return text

    def strings(self, strings: Sequence[str]) -> list[str]:
        text = self(strings)
        return text.span(0, len(text.codes)).split("\0")[:-1]

    def _fold(self, strings: Sequence[str], lengths: I64 | None = None) -> tuple[Text, Bool]:
        raw = to_codes("".join(strings))
        if lengths is None:
            lengths = np.fromiter(map(len, strings), np.int64, len(strings))
        codes, kinds, offsets, has_marks = _fold(raw, lengths, *self._tables)
        return Text(codes, kinds, offsets), has_marks


@kernel
def _fold(raw: U32, lengths: I64, table: U32, expansions: U32) -> tuple[U32, U8, I64, Bool]:
    entries = np.empty(len(raw) + 1, np.uint32)
    for i in range(len(raw)):
        entries[i] = table[raw[i]]
    entries[-1] = 0
    stops, size = _irregular(entries), len(lengths) + len(raw)
    for i in stops:
        size += entries[i] >> _LENGTH_SHIFT & _LENGTH_MASK
    codes, kinds = np.empty(size, np.uint32), np.empty(size, np.uint8)
    offsets = np.zeros(len(lengths) + 1, np.int64)
    has_marks = np.zeros(len(lengths), np.bool_)
    at = n = stop = np.uint64(0)
    for string in range(len(lengths)):
        first, end = n, at + np.uint64(lengths[string])
        last, marks = SPACE, 0  # as after a space, so that leading white space is dropped
        while at < end:
            stop += np.uint64(stops[stop] < at)
            entry = entries[at]
            if stops[stop] > at and min(entry & _KIND_MASK, last) < SPACE:
                run = min(np.uint64(stops[stop]), end) - at
                for i in range(run):
                    entry = entries[at + i]
                    codes[n + i], kinds[n + i] = entry >> _VALUE_SHIFT, entry & _KIND_MASK
                at, n = at + run, n + run
                last = kinds[n - _ONE]
                continue
            at += _ONE
            length = entry >> _LENGTH_SHIFT & _LENGTH_MASK
            for i in range(length):
                folded = entry if length == 1 else expansions[(entry >> _VALUE_SHIFT) + i]
                kind = folded & _KIND_MASK
                if kind == MARK:
                    has_marks[string], marks = True, marks + 1 if last == MARK else 1
                    if marks > _MAX_MARKS:
                        continue
                if min(kind, last) < SPACE:
                    codes[n], kinds[n], last = folded >> _VALUE_SHIFT, kind, kind
                    n += _ONE
                elif kind == BREAK and n > first:
                    kinds[n - _ONE] = BREAK
        if last >= SPACE and n > first:
            n -= _ONE
        codes[n], kinds[n] = 0, END
        n += _ONE
        offsets[string + 1] = n
    return codes[:n], kinds[:n], offsets, has_marks


@kernel
def _irregular(entries: U32) -> U32:
    """Find the entries that can't just be copied: white space after more of it, for one."""
    flags = np.ones(len(entries), np.bool_)
    for i in range(len(entries) - 1):
        before, kind = entries[i] & _KIND_MASK, entries[i + 1] & _KIND_MASK
        length = entries[i + 1] >> _LENGTH_SHIFT & _LENGTH_MASK
        flags[i + 1] = (length != 1) | (kind == MARK) | (min(before, kind) >= SPACE)
    return positions(flags)


@cache
def standard_normaliser() -> Normaliser:
    """Compile NFKC, case folding and OpenCC's character table. Only training calls this."""
    kinds = np.full(CODE_POINTS, SYMBOL, np.uint8)  # unassigned: most likely a newer emoji
    kinds[0x20000:0x40000] = HAN
    folds: dict[int, str] = {}
    han = []
    for code in (*range(0x32400), *range(0xE0000, 0xE1000)):
        character = chr(code)
        category = unicodedata.category(character)
        if category == "Cn":
            continue
        name = unicodedata.name(character, "")
        kinds[code] = _kind(character, category, name)
        if category in ("Cf", "Cs") or any(word in name for word in _INVISIBLE):
            folds[code] = ""
        elif (folded := _nfkc(_nfkc(character).casefold())) != character:
            folds[code] = folded
        elif kinds[code] == HAN:
            han.append(character)
    simplified = OpenCC("t2s").convert("\n".join(han)).split("\n")
    folds |= {ord(old): new for old, new in zip(han, simplified, strict=True) if old != new}
    # One fold can lead to another: a compatibility ideograph to a Traditional one, and on.
    sources = sorted(folds)
    targets = [folds[code].translate(folds).translate(folds) for code in sources]
    return Normaliser(
        kinds,
        np.array(sources, np.uint32),
        offsets_of([*map(len, targets)]),
        to_codes("".join(targets)).copy(),
    )


def _nfkc(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _kind(character: str, category: str, name: str) -> int:
    if character in _LINE_BREAKS:
        return BREAK
    if category[0] == "Z" or category in ("Cc", "Co") or character == "\ufffd":
        return SPACE
    if name.startswith(("CJK UNIFIED", "CJK COMPATIBILITY IDEOGRAPH")) or character == "〇":
        return HAN
    # Hangul vowels and final consonants compose with what stands before them, as marks do.
    if category[0] == "M" or name.startswith(("HANGUL JUNGSEONG", "HANGUL JONGSEONG")):
        return MARK
    if category[0] in "LN":
        return LETTER
    return SYMBOL if category == "So" else PUNCTUATION
