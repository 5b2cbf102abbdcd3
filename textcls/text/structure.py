"""Find where each word stands: its block, paragraph and sentence."""

import numpy as np

from textcls.documents import Role
from textcls.kernels.arrays import I64, U8, U16, U32, offsets_of
from textcls.kernels.compiling import kernel
from textcls.kernels.positions import positions
from textcls.text.normaliser import BREAK, LETTER, PUNCTUATION, SPACE, Text, to_codes
from textcls.text.segmenter import Words

# A word's place has bit i set for PLACES[i]. Each is also the name of a factor in the config.
PLACES = (
    "title",
    "heading",
    "emphasis",
    "minor",
    "first_paragraph",
    "last_paragraph",
    "first_sentence",
    "last_sentence",
    "question",
    "exclamation",
    "summary",
)
_BITS = [1 << bit for bit in range(len(PLACES))]
_TITLE, _HEADING, _EMPHASIS, _MINOR, _FIRST_PARAGRAPH, _LAST_PARAGRAPH = _BITS[:6]
_FIRST_SENTENCE, _LAST_SENTENCE, _QUESTION, _EXCLAMATION, _SUMMARY = _BITS[6:]
_BY_ROLE = {Role.TITLE: _TITLE, Role.HEADING: _HEADING, Role.EMPHASIS: _EMPHASIS}
_ROLE_PLACES = np.array([(_BY_ROLE | {Role.MINOR: _MINOR}).get(r, 0) for r in Role], np.uint16)

_CUES = (
    *("总之", "总而言之", "综上", "总的来说", "总的来看", "总体来看", "由此可见", "简而言之"),
    *("in conclusion", "in summary", "in short", "to sum up", "to conclude", "overall"),
)
_CUE_CODES, _CUE_OFFSETS = to_codes("".join(_CUES)).copy(), offsets_of([*map(len, _CUES)])
_CUE_INITIALS = np.unique(_CUE_CODES[_CUE_OFFSETS[:-1]])
_NUMERALS = to_codes("一二三四五六七八九十0123456789").copy()
_AFTER_NUMERAL = to_codes("、.)").copy()
_PAUSES = to_codes("。.?!,;:").copy()
_FULL_STOP, _DOT, _ASK, _EXCLAIM, _ZERO, _NINE = map(ord, "。.?!09")
_SHORT_LINE_WORDS, _NUMBERED_LINE_WORDS = 8, 20


def places(text: Text, words: Words, roles: U8, documents: I64) -> U16:
    """`documents` holds the offsets of each document's strings."""
    return _places(text.codes, text.kinds, *words, _ROLE_PLACES[roles], documents)


@kernel
def _places(
    codes: U32, kinds: U8, starts: U32, ends: U32, offsets: I64, blocks: U16, documents: I64
) -> U16:
    found = np.zeros(len(starts), np.uint16)
    before_gaps, gap = _before_possible_stops(codes, kinds, starts, ends), 0
    for document in range(len(documents) - 1):
        last_first = last_end = 0
        for string in range(documents[document], documents[document + 1]):
            first = sentence = offsets[string]
            after_pause = True
            while gap < len(before_gaps) and before_gaps[gap] < offsets[string + 1]:
                word, gap = int(np.int64(before_gaps[gap])), gap + 1
                closing = word + 1 == offsets[string + 1]
                mark, line_end = _gap(codes, kinds, int(ends[word]))
                if mark >= 0 or line_end:
                    place = max(mark, 0) | _FIRST_SENTENCE * (sentence == first)
                    if _is_in(codes[starts[sentence]], _CUE_INITIALS):
                        place |= _SUMMARY * _is_cue(codes, kinds, starts[sentence])
                    _add(found, sentence, word + 1, place | _LAST_SENTENCE * (line_end > 0))
                    sentence = word + 1
                if not line_end:
                    continue
                paused = _is_in(codes[line_end - 1], _PAUSES) or mark >= 0
                count = word + 1 - first
                # The end of a hard-wrapped sentence is short too, but follows no pause.
                heading = not closing and (
                    (count <= _SHORT_LINE_WORDS and after_pause and not paused)
                    or (count <= _NUMBERED_LINE_WORDS and _is_numbered(codes, starts[first]))
                )
                if blocks[string] or heading:
                    for i in range(first, word + 1):
                        found[i] &= _QUESTION | _EXCLAMATION | _SUMMARY
                    _add(found, first, word + 1, blocks[string] if blocks[string] else _HEADING)
                else:
                    _add(found, first, word + 1, _FIRST_PARAGRAPH * (last_end == 0))
                    last_first, last_end = first, word + 1
                first, after_pause = word + 1, paused or heading
        _add(found, last_first, last_end, _LAST_PARAGRAPH)
    return found


@kernel
def _before_possible_stops(codes: U32, kinds: U8, starts: U32, ends: U32) -> U32:
    """Find the words that may end a sentence or a line. A lone comma or space ends neither."""
    flags = np.ones(len(starts), np.bool_)
    for word in range(len(starts) - 1):
        flags[word] = ends[word] != starts[word + 1]
    for word in positions(flags[:-1]):
        end, code = ends[word], codes[ends[word]]
        stops = (code == _FULL_STOP) | (code == _ASK) | (code == _EXCLAIM) | (kinds[end] >= BREAK)
        flags[word] = stops | (starts[word + 1] - end > 1)
    return positions(flags)


@kernel
def _gap(codes: U32, kinds: U8, end: int) -> tuple[int, int]:
    """Read the punctuation after a word.

    Return the place that it gives the sentence that it ends (-1 if it ends none), and the
    position where it ends the line (0 if it does not).
    """
    mark, at = -1, end
    while PUNCTUATION <= kinds[at] < BREAK:
        code = codes[at]
        if code in (_ASK, _EXCLAIM):
            mark = max(mark, 0) | (_QUESTION if code == _ASK else _EXCLAMATION)
        elif code == _FULL_STOP or (code == _DOT and kinds[at + 1] >= SPACE):
            mark = max(mark, 0)
        at += 1
    return mark, at if kinds[at] >= BREAK else 0


@kernel
def _is_cue(codes: U32, kinds: U8, start: int) -> bool:
    for cue in range(len(_CUE_OFFSETS) - 1):
        at, i = np.int64(start), _CUE_OFFSETS[cue]
        while i < _CUE_OFFSETS[cue + 1] and codes[at] == _CUE_CODES[i]:
            at, i = at + 1, i + 1
        if i == _CUE_OFFSETS[cue + 1] and not kinds[at - 1] == kinds[at] == LETTER:
            return True
    return False


@kernel
def _is_numbered(codes: U32, start: int) -> bool:
    """Match 一、 and (二) and 3. but not 3.5."""
    at = np.int64(start)
    while _is_in(codes[at], _NUMERALS):
        at += 1
    return bool(
        0 < at - start <= 3
        and _is_in(codes[at], _AFTER_NUMERAL)
        and not _ZERO <= codes[at + 1] <= _NINE
    )


@kernel
def _is_in(code: int, choices: U32) -> bool:
    found = False
    for choice in choices:
        found |= code == choice
    return found


@kernel
def _add(found: U16, start: int, end: int, place: int) -> None:
    for i in range(np.uint64(start), np.uint64(end)):
        found[i] |= place
