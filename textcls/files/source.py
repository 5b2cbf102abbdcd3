"""From a file's bytes to its text, a piece at a time."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain

lazy import chardet
lazy import numpy as np

from textcls.documents import MAX_MESSAGE_BYTES
from textcls.errors import ConfigError, InputError

HEAD_BYTES = 4 * 2**20
_SAMPLE_BYTES = 2**18
PIECE_BYTES = 2**18
# What Chinese and English are saved in. Fewer candidates make short files safer to detect.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5hkscs", "cp1252"),
)
_SURE_ENOUGH = 0.05  # chardet's confidence: a few characters of GBK or Big5 get less
_UNDECODED = re.compile("[\udc80-\udcff]")


class Source:
    """Can be read through once. `sample` shows its beginning without using it up.

    Bytes that don't fit the encoding are kept as lone surrogates, so that they spoil one row and
    not the file. Whoever takes text from here must pass it through `fault_in`.
    """

    def __init__(self, head: bytes, rest: Iterator[bytes], name: str, encoding: str | None) -> None:
        self.name, self.head, self._rest = name, head, rest
        self.has_faults = self._is_block_used = False
        encoding, self.is_encoding_sure = (encoding, True) if encoding else _detect(head)
        try:
            self.encoding = codecs.lookup(encoding).name
            text = self.head[:_SAMPLE_BYTES].decode(self.encoding, "replace").lstrip("\ufeff")
        except LookupError:
            raise ConfigError(f"unknown encoding {encoding!r}: try utf-8 or gb18030") from None
        self.is_binary = "\0\0" in text and "\ufffd" in text[:-1]
        self._is_utf8 = self.encoding in ("utf-8", "utf-8-sig")
        lines = list(io.StringIO(text, newline="\n" if "\n" in text else None))
        self.sample = lines[:-1] if len(lines) > 50 else lines  # The last one may be cut.

    def error(self, line: int, problem: object) -> InputError:
        return InputError(f"{self.name}, line {line}: {problem}")

    def raw(self) -> Iterator[bytes]:
        """Yield the bytes in pieces that are cut anywhere."""
        for start in range(0, len(self.head), PIECE_BYTES):
            yield self.head[start : start + PIECE_BYTES]
        yield from self._rest

    def texts(self, errors: str = "strict") -> Iterator[str]:
        """Yield the text in pieces that are cut anywhere."""
        line = 1
        try:
            for index, text in enumerate(codecs.iterdecode(self.raw(), self.encoding, errors)):
                line += text.count("\n")
                yield text if index else text.removeprefix("\ufeff")
                self._is_block_used = True
        except UnicodeDecodeError as error:
            line += error.object.count(b"\n", 0, error.start)
            raise self.error(line, self._undecodable) from None

    def blocks(self) -> Iterator[tuple[range, bytes]]:
        """Yield runs of whole lines in UTF-8, each ending in a line feed, with their numbers."""
        recoded = (text.encode(errors="surrogatepass") for text in self.texts("surrogateescape"))
        pieces = self.raw() if self._is_utf8 else recoded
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

    def decode(self, block: bytes) -> str:
        try:
            return block.decode()
        except UnicodeDecodeError:
            self.has_faults = True
            return block.decode(errors="surrogateescape" if self._is_utf8 else "surrogatepass")

    def fault_in(self, text: str) -> str | None:
        """Say what is wrong with a text that holds undecoded bytes."""
        return self._undecodable if self.has_faults and _UNDECODED.search(text) else None

    @property
    def _undecodable(self) -> str:
        return f"not {self.encoding} text: mend the line, or name the encoding with --encoding"

    def _runs_of_lines(self) -> Iterator[list[str]]:
        for _, block in self.blocks():
            try:
                lines = list(map(bytes.decode, io.BytesIO(block)))
            except UnicodeDecodeError:
                lines = list(map(self.decode, io.BytesIO(block)))
            yield lines[:-1]
            self._is_block_used = True
            yield lines[-1:]


def _detect(head: bytes) -> tuple[str, bool]:
    """Return the encoding, and whether it is sure."""
    found = chardet.detect(
        head,
        max_bytes=HEAD_BYTES,
        include_encodings=_ENCODINGS,
        no_match_encoding="utf-8",
        compat_names=False,
    )
    # An ASCII head says nothing of the rest, and UTF-8 refuses what it can't read rightly.
    name = "utf-8" if found["encoding"] in (None, "ascii") else str(found["encoding"])
    return name, name not in ("gb18030", "big5hkscs") or found["confidence"] >= _SURE_ENOUGH
