"""From a file or standard input to its text: unpacked, decoded, and a piece at a time."""

import io
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from textcls.errors import InputError
from textcls.files.source import HEAD_BYTES, PIECE_BYTES, Source
from textcls.files.unpacking import MAX_EXPANSION, packing_of, unpack


class OpenFile(Source):
    def __init__(
        self, file: io.BufferedReader, name: str, encoding: str | None, max_expansion: int
    ) -> None:
        self._file, self._size = file, os.fstat(file.fileno()).st_size
        packing = packing_of(file.peek(4))
        # For readers that must jump about in the file.
        self.seekable = file if file.seekable() and not packing else None
        if packing:
            pieces = unpack(file, name, packing, max_expansion)
        else:
            # From a pipe, this takes what has arrived: its writer may be waiting for our answer.
            pieces = iter(lambda: file.read1(PIECE_BYTES), b"")
        head = bytearray()
        for piece in pieces:
            head += piece
            if len(head) >= HEAD_BYTES or (b"\n" in piece and not (packing or file.seekable())):
                break
        super().__init__(bytes(head), pieces, name, encoding)

    @property
    def share_read(self) -> float:
        return self._file.tell() / self._size if self._size and self._file.seekable() else 0


@contextmanager
def open_source(
    path: str | Path, encoding: str | None = None, max_expansion: int = MAX_EXPANSION
) -> Iterator[OpenFile]:
    """Open a file, or standard input for "-"."""
    is_stdin = str(path) == "-"
    try:
        with open(0 if is_stdin else path, "rb", closefd=not is_stdin) as file:
            yield OpenFile(file, name_of(path), encoding, max_expansion)
    except OSError as error:
        raise InputError(f"can't read {name_of(path)}: {error.strerror or error}") from None


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for writing. Leave either the old one or the whole new one, whatever happens."""
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with partial.open("x+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def name_of(path: str | Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def read_text(path: str | Path, encoding: str | None = None) -> str:
    """Return a file's text, without a BOM and with line feeds for line ends."""
    with open_source(path, encoding) as source:
        return "".join(source.texts()).replace("\r\n", "\n").replace("\r", "\n")
