"""A file or standard input, unpacked and turned into UTF-8, a piece at a time."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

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


class Source:
    """Can be read through once. `sample` shows its beginning without using it up."""

    def __init__(self, stream: io.BufferedIOBase, name: str, encoding: str | None) -> None:
        self.name, self._stream = name, stream
        self._is_block_used = False
        # From a pipe, take what has arrived: its writer may be waiting for our answer.
        self._read = stream.read if stream.seekable() else stream.read1
        self.head = self._read(_HEAD_BYTES)
        if b"\n" not in self.head:
            self.head += stream.readline(_HEAD_BYTES)
        try:
            self.encoding = codecs.lookup(encoding or _detect(self.head)).name
            text = self.head[:_SAMPLE_BYTES].decode(self.encoding, "replace").lstrip("\ufeff")
        except LookupError:
            raise ConfigError(f"unknown encoding {encoding!r}: try utf-8 or gb18030") from None
        lines = list(io.StringIO(text, newline="\n" if "\n" in text else None))
        self.sample = lines[:-1] if len(lines) > 50 else lines  # The last one may be cut.

    def error(self, line: int, problem: object) -> InputError:
        return InputError(f"{self.name}, line {line}: {problem}")

    def raw(self) -> Iterator[bytes]:
        """Yield the bytes in pieces that are cut anywhere."""
        for start in range(0, len(self.head), _PIECE_BYTES):
            yield self.head[start : start + _PIECE_BYTES]
        while piece := self._read(_PIECE_BYTES):
            yield piece

    def texts(self) -> Iterator[str]:
        """Yield the text in pieces that are cut anywhere."""
        line = 1
        try:
            for index, text in enumerate(codecs.iterdecode(self.raw(), self.encoding)):
                line += text.count("\n")
                yield text if index else text.removeprefix("\ufeff")
                self._is_block_used = True
        except UnicodeDecodeError as error:
            raise self._undecodable(line, error) from None

    def blocks(self) -> Iterator[tuple[range, bytes]]:
        """Yield runs of whole lines in UTF-8, each ending in a line feed, with their numbers."""
        is_utf8 = self.encoding in ("utf-8", "utf-8-sig")
        pieces = self.raw() if is_utf8 else map(str.encode, self.texts())
        if b"\r" in self.head and b"\n" not in self.head:
            pieces = (piece.replace(b"\r", b"\n") for piece in pieces)
        line, rest = 1, bytearray()
        for piece in pieces:
            if end := piece.rfind(b"\n") + 1:
                block = b"".join((rest, memoryview(piece)[:end]))
                rest.clear()
                # Five times as fast as bytes.count.
                count = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
                yield range(line, line + count), block.removeprefix(codecs.BOM_UTF8)
                line += count
            rest += piece[end:]
            if len(rest) > MAX_MESSAGE_BYTES:
                raise self.error(line, f"a line may have at most {MAX_MESSAGE_BYTES:,} bytes")
        if rest:
            yield range(line, line + 1), bytes(rest).removeprefix(codecs.BOM_UTF8) + b"\n"

    def lines(self) -> Iterator[str]:
        """Give each line with its line end. Only a line feed ends one: U+2028 is text."""
        return chain.from_iterable(self._runs_of_lines())

    def ends_block(self, _row: object) -> bool:
        """Whether a block was used up since the last call: the next may come late."""
        is_used, self._is_block_used = self._is_block_used, False
        return is_used

    def decode(self, block: bytes, first_line: int) -> str:
        try:
            return block.decode()
        except UnicodeDecodeError as error:
            raise self._undecodable(first_line, error) from None

    def _runs_of_lines(self) -> Iterator[list[str]]:
        for numbers, block in self.blocks():
            lines: list[str] = []
            try:
                lines.extend(map(bytes.decode, io.BytesIO(block)))
            except UnicodeDecodeError as error:
                raise self._undecodable(numbers[len(lines)], error) from None
            yield lines[:-1]
            self._is_block_used = True
            yield lines[-1:]

    def _undecodable(self, first_line: int, error: UnicodeDecodeError) -> InputError:
        if b"\0\0" in self.head and not self.encoding.startswith(("utf-16", "utf-32")):
            return InputError(f"{self.name} is not a text file: save it as CSV or JSON Lines")
        return self.error(
            first_line + error.object.count(b"\n", 0, error.start),
            f"not {self.encoding} text: mend the line, or name the file's encoding with --encoding",
        )


@contextmanager
def open_source(path: str | Path, encoding: str | None = None) -> Iterator[Source]:
    """Open a file, or standard input for "-", whether it is packed by gzip or not."""
    name = name_of(path)
    try:
        with open(0 if str(path) == "-" else path, "rb", closefd=str(path) != "-") as file:
            is_packed = file.peek(2).startswith(b"\x1f\x8b")
            yield Source(gzip.GzipFile(fileobj=file) if is_packed else file, name, encoding)
    except EOFError, zlib.error, gzip.BadGzipFile:
        raise InputError(f"{name}: the gzip file is damaged or cut short") from None
    except OSError as error:
        raise InputError(f"can't read {name}: {error.strerror}") from None


def name_of(path: str | Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def read_text(path: str | Path, encoding: str | None = None) -> str:
    """Return a file's text, without a BOM and with line feeds for line ends."""
    with open_source(path, encoding) as source:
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
