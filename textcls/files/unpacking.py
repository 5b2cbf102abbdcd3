"""Packed files, and the limit on how far any file may expand."""

import bz2
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Iterator
from compression import zstd
from pathlib import Path
from typing import Any

from textcls.errors import InputError
from textcls.files.source import PIECE_BYTES

MAX_EXPANSION = 500
# Any file may expand to this size, however small it is.
_ALWAYS_ALLOWED = 256 * 2**20
# Ordinary text expands less. A file that passes this is measured whole before it is read on.
_USUAL_EXPANSION = 20
_SUSPICIOUS_EXPANSION = 100
# How each kind of packed file begins, and what opens it.
_PACKINGS: frozendict[str, tuple[bytes, Any]] = frozendict(
    gzip=(rb"\x1f\x8b", gzip.open),
    zstd=(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", zstd.open),
    bzip2=(rb"BZh[1-9]1AY&SY", bz2.open),
    xz=(rb"\xfd7zXZ", lzma.open),
)
DAMAGED = EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError


def unpacked_suffix(path: str | Path) -> str:
    """Return a file's extension, less that of its packing.

    >>> unpacked_suffix("news.CSV.zst")
    '.csv'
    """
    return Path(re.sub(r"\.(gz|zstd?|bz2|xz)$", "", str(path).lower())).suffix


def packing_of(start: bytes) -> str | None:
    return next((name for name, (magic, _) in _PACKINGS.items() if re.match(magic, start)), None)


def open_packed(file: Any, packing: str) -> Any:
    return _PACKINGS[packing][1](file, "rb")


def most_unpacked(packed: int, max_expansion: int) -> int:
    return max(_ALWAYS_ALLOWED, max_expansion * packed)


def check_expansion(name: str, packed: int, unpacked: int, max_expansion: int) -> None:
    if unpacked > most_unpacked(packed, max_expansion):
        raise InputError(
            f"{name} expands to more than {max_expansion:,} times its size: "
            "if it really holds so much, raise --max-expansion"
        )


class _Counter:
    """Counts the bytes that are read through it, since a pipe has no position."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file, self.count = file, 0

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        self.count += len(data)
        return data


def unpack(file: io.BufferedReader, name: str, packing: str, max_expansion: int) -> Iterator[bytes]:
    """Yield the content in pieces. A bomb is refused before its rows can fill the memory."""
    return (_from_file if file.seekable() else _from_pipe)(file, name, packing, max_expansion)


def _from_file(
    file: io.BufferedReader, name: str, packing: str, max_expansion: int
) -> Iterator[bytes]:
    is_measured = False
    for piece, packed, unpacked in _pieces(file, name, packing):
        if not is_measured and unpacked > _USUAL_EXPANSION * packed:
            is_measured, place, size = True, file.tell(), file.seek(0, os.SEEK_END)
            file.seek(0)
            for _, _, total in _pieces(file, name, packing):
                check_expansion(name, size, total, max_expansion)
            file.seek(place)
        yield piece


def _from_pipe(
    file: io.BufferedReader, name: str, packing: str, max_expansion: int
) -> Iterator[bytes]:
    """A pipe can't be read twice, so what expands suspiciously is held until it is cleared."""
    held: list[bytes] = []
    for piece, packed, unpacked in _pieces(file, name, packing):
        check_expansion(name, packed, unpacked, max_expansion)
        held.append(piece)
        if unpacked <= _SUSPICIOUS_EXPANSION * packed or len(held) * PIECE_BYTES > _ALWAYS_ALLOWED:
            yield from held
            held.clear()
    yield from held


def _pieces(file: io.BufferedReader, name: str, packing: str) -> Iterator[tuple[bytes, int, int]]:
    """Yield each piece, with the bytes that have gone in and come out so far."""
    packed, unpacked = _Counter(file), 0
    try:
        with open_packed(packed, packing) as stream:
            while piece := stream.read(PIECE_BYTES):
                unpacked += len(piece)
                yield piece, packed.count, unpacked
    except DAMAGED as error:
        raise InputError(f"{name}: the {packing} file is damaged or cut short ({error})") from None
