"""A file or standard input, unpacked and turned into UTF-8, a piece at a time."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import cast

lazy import chardet
lazy import numpy as np

from textcls.documents import MAX_MESSAGE_BYTES
from textcls.errors import ConfigError, InputError

_HEAD_BYTES = 4 * 2**20
_SAMPLE_BYTES = 2**18
_PIECE_BYTES = 2**18
# What Chinese and English are saved in. Fewer candidates make short files safer to detect.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5hkscs", "cp1252"),
)
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Source:
    """Can be read through once. `sample` shows its beginning without using it up."""

    def __init__(self, stream: io.BufferedIOBase, name: str, encoding: str | None) -> None:
        self.name = name
        self._is_block_used = False
        self._stream = stream
        self._given_encoding = encoding
        self._head = self._read_head()

    @property
    def is_workbook(self) -> bool:
        return self._head.startswith(_WORKBOOK_SIGNATURES)

    @cached_property
    def encoding(self) -> str:
        name = self._given_encoding or _detect(self._head)
        try:
            "".encode(name)
        except LookupError:
            raise ConfigError(f"unknown encoding {name!r}: try utf-8, gb18030 or big5") from None
        return codecs.lookup(name).name

    @cached_property
    def sample(self) -> list[str]:
        """The first lines, each with its line end."""
        text = self._head[:_SAMPLE_BYTES].decode(self.encoding, "replace").lstrip("\ufeff")
        lines = list(io.StringIO(text, newline="\n" if "\n" in text else None))
        return lines[:-1] if len(lines) > 50 else lines  # The last one may be cut.

    def error(self, line: int, problem: object) -> InputError:
        return InputError(f"{self.name}, line {line}: {problem}")

    def raw(self) -> bytes:
        return self._head + self._stream.read()

    def blocks(self) -> Iterator[tuple[range, bytes]]:
        """Yield runs of whole lines, each ending in a line feed, with their line numbers."""
        line, rest = 1, bytearray()
        for piece in self._utf8_pieces():
            end = piece.rfind(b"\n") + 1
            if end:
                block = b"".join((rest, memoryview(piece)[:end]))
                rest.clear()
                count = _count_lines(block)
                yield range(line, line + count), block
                line += count
            rest += piece[end:]
            if len(rest) > MAX_MESSAGE_BYTES:
                raise self.error(line, f"a line may have at most {MAX_MESSAGE_BYTES:,} bytes")
        if rest:
            yield range(line, line + 1), bytes(rest) + b"\n"

    def lines(self) -> Iterator[str]:
        """Give each line with its line end. Only a line feed ends one: U+2028 is text."""
        return chain.from_iterable(self._runs_of_lines())

    def ends_block(self, _row: object) -> bool:
        """Whether `lines` has finished a block since the last call: the next may come late."""
        is_used, self._is_block_used = self._is_block_used, False
        return is_used

    def texts(self) -> Iterator[str]:
        """Yield the text in pieces that are cut anywhere."""
        return self._decoded(self._raw_pieces())

    def decode(self, block: bytes, first_line: int) -> str:
        try:
            return block.decode()
        except UnicodeDecodeError as error:
            raise self._undecodable(first_line + block.count(b"\n", 0, error.start)) from None

    def _runs_of_lines(self) -> Iterator[list[str]]:
        for numbers, block in self.blocks():
            lines: list[str] = []
            try:
                lines.extend(map(bytes.decode, io.BytesIO(block)))
            except UnicodeDecodeError:
                raise self._undecodable(numbers[len(lines)]) from None
            yield lines[:-1]
            self._is_block_used = True
            yield lines[-1:]

    def _utf8_pieces(self) -> Iterator[bytes]:
        pieces = self._raw_pieces()
        if self.encoding in ("utf-8", "utf-8-sig"):
            pieces = chain([next(pieces, b"").removeprefix(codecs.BOM_UTF8)], pieces)
        else:
            pieces = (text.encode() for text in self._decoded(pieces))
        if b"\r" in self._head and b"\n" not in self._head:
            return (piece.replace(b"\r", b"\n") for piece in pieces)
        return pieces

    def _decoded(self, pieces: Iterator[bytes]) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(self.encoding)()
        line = 1
        for index, piece in enumerate(chain(pieces, [b""])):
            try:
                text = decoder.decode(piece, final=not piece)
            except UnicodeError as error:
                line += piece.count(b"\n", 0, getattr(error, "start", 0))
                raise self._undecodable(line) from None
            line += text.count("\n")
            yield text if index else text.removeprefix("\ufeff")

    def _undecodable(self, line: int) -> InputError:
        if b"\0\0" in self._head and not self.encoding.startswith(("utf-16", "utf-32")):
            return InputError(f"{self.name} is not a text file: save it as CSV or JSON Lines")
        return self.error(
            line,
            f"not {self.encoding} text: mend the line, or name the file's encoding with --encoding",
        )

    def _raw_pieces(self) -> Iterator[bytes]:
        for start in range(0, len(self._head), _PIECE_BYTES):
            yield self._head[start : start + _PIECE_BYTES]
        while piece := self._read(_PIECE_BYTES):
            yield piece

    def _read_head(self) -> bytes:
        pieces = [self._read(_HEAD_BYTES)]
        size = len(pieces[0])
        while pieces[-1] and b"\n" not in pieces[-1] and size < _HEAD_BYTES:
            pieces.append(self._read(_HEAD_BYTES))
            size += len(pieces[-1])
        return b"".join(pieces)

    def _read(self, size: int) -> bytes:
        # From a pipe, take what has arrived: its writer may be waiting for our answer.
        is_pipe = not isinstance(self._stream, gzip.GzipFile) and not self._stream.seekable()
        try:
            return self._stream.read1(size) if is_pipe else self._stream.read(size)
        except EOFError, zlib.error, gzip.BadGzipFile:
            raise InputError(f"{self.name}: the gzip file is damaged or cut short") from None


@contextmanager
def open_source(path: Path | None, encoding: str | None = None) -> Iterator[Source]:
    """Open a file, or standard input for None, whether it is packed by gzip or not."""
    with ExitStack() as stack:
        if path is None:
            stream = cast(io.BufferedIOBase, sys.stdin.buffer)
        else:
            try:
                stream = stack.enter_context(path.open("rb"))
            except OSError as error:
                raise InputError(f"can't read {path}: {error.strerror}") from None
        if not isinstance(stream, io.BufferedReader):
            stream = io.BufferedReader(cast(io.RawIOBase, stream))
            stack.callback(stream.detach)
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
        yield Source(stream, "standard input" if path is None else str(path), encoding)


def read_text(path: str | Path, encoding: str | None = None) -> str:
    """Return a file's text, without a BOM and with line feeds for line ends."""
    with open_source(Path(path), encoding) as source:
        return "".join(source.texts()).replace("\r\n", "\n").replace("\r", "\n")


def _detect(head: bytes) -> str:
    found = chardet.detect(
        head,
        max_bytes=_HEAD_BYTES,
        include_encodings=_ENCODINGS,
        no_match_encoding="utf-8",
        compat_names=False,
    )["encoding"]
    # An ASCII head says nothing of the rest, and UTF-8 refuses what it can't read rightly.
    return "utf-8" if found in (None, "ascii") else str(found)


def _count_lines(block: bytes) -> int:
    # Five times as fast as bytes.count.
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
