"""Lay documents out as strings, in chunks that bound the memory of each step."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from textcls.documents import MAX_CHARACTERS, Document, Role
from textcls.kernels.arrays import I64, U8, Bool, offsets_of

_CHUNK_CHARACTERS = 120_000


class Chunk(NamedTuple):
    """Document `d` has the strings from `offsets[d]` to `offsets[d + 1]`."""

    strings: Sequence[str]
    lengths: I64
    roles: U8
    offsets: I64
    truncated: Bool


def chunks(documents: Sequence[str | Document]) -> Iterator[Chunk]:
    """Yield at least one chunk, so that an empty batch has results of the right shape."""
    whole = _plain(documents) or _structured(documents)
    if len(documents) <= 1:
        yield whole
        return
    ends = np.cumsum(whole.lengths + 1)[whole.offsets[1:] - 1]
    first = 0
    for last in (*(np.flatnonzero(np.diff(ends // _CHUNK_CHARACTERS)) + 1).tolist(), len(ends)):
        start, end = whole.offsets[first], whole.offsets[last]
        yield Chunk(
            whole.strings[start:end],
            whole.lengths[start:end],
            whole.roles[start:end],
            whole.offsets[first : last + 1] - start,
            whole.truncated[first:last],
        )
        first = last


def _plain(documents: Sequence[str | Document]) -> Chunk | None:
    """The usual case: one string a document, and none too long."""
    count = len(documents)
    strings = cast(Sequence[str], documents)
    try:
        if count and isinstance(documents[0], Document):
            given = cast(Sequence[Document], documents)
            strings = [d.text for d in given if not (d.title or d.blocks)]
        if len(strings) != count:
            return None
        lengths = np.fromiter(map(len, strings), np.int64, count)
    except AttributeError, TypeError:  # strings and documents, mixed
        return None
    truncated = lengths > MAX_CHARACTERS
    if np.count_nonzero(truncated):
        return None
    return Chunk(strings, lengths, np.zeros(count, np.uint8), np.arange(count + 1), truncated)


def _structured(documents: Sequence[str | Document]) -> Chunk:
    strings: list[str] = []
    roles: list[int] = []
    counts, truncated = [], []
    title, body = Role.TITLE, Role.BODY
    for item in documents:
        document = Document(item) if isinstance(item, str) else item
        before, room = len(strings), MAX_CHARACTERS
        for role, string in ((title, document.title), (body, document.text), *document.blocks):
            strings.append(string[:room])
            roles.append(role)
            room -= len(string)
            if room < 0:
                break
        counts.append(len(strings) - before)
        truncated.append(room < 0)
    return Chunk(
        strings,
        np.fromiter(map(len, strings), np.int64, len(strings)),
        np.frombuffer(bytearray(roles), np.uint8),
        offsets_of(counts),
        np.array(truncated, np.bool_),
    )
