"""Tells a file's format, and reads it in batches."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from textcls.documents import Document
from textcls.errors import InputError
from textcls.files import Source, name_of, open_source
from textcls.inputs.delimited import looks_delimited, read_delimited
from textcls.inputs.folders import read_folder
from textcls.inputs.json_files import read_json, read_json_lines
from textcls.inputs.lines import FASTTEXT_LABEL, read_fasttext, read_lines
from textcls.inputs.options import Reading, ReadOptions
from textcls.inputs.rows import Batch
from textcls.inputs.workbooks import read_workbook

_READERS: dict[str, Callable[[Source, Reading], Iterator[Batch]]] = {
    "jsonl": read_json_lines,
    "json": read_json,
    "csv": read_delimited,
    "tsv": read_delimited,
    "xlsx": read_workbook,
    "fasttext": read_fasttext,
    "lines": read_lines,
}
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OBJECT = re.compile(r"""\s*\{\s*["'}]""")
_ARRAY = re.compile(r'\s*\[\s*(\{\s*["}]|\]\s*$|"(?:[^"\\]|\\.)*+"\s*(,|\]\s*$))')
_PAGE = re.compile(r"\s*<(!doctype html|html[\s>])", re.IGNORECASE)


type Paths = str | Path | Sequence[str | Path] | None


def listed(paths: Paths) -> list[str | Path]:
    """Standard input, "-", stands in for no path at all."""
    return [paths] if isinstance(paths, str | Path) else list(paths or ["-"])


def read_batches(paths: Paths, options: ReadOptions | None = None, **needs: Any) -> Iterator[Batch]:
    """Read files, folders or standard input, in order. `needs` are those of `Reading`."""
    reading = Reading(**vars(options or ReadOptions()), **needs)
    for path in listed(paths):
        for batch in _read(path, reading):
            yield batch._replace(file=name_of(path))


def _read(path: str | Path, options: Reading) -> Iterator[Batch]:
    if str(path) != "-" and Path(path).is_dir():
        yield from read_folder(Path(path), options)
        return
    with open_source(path, options.encoding) as source:
        yield from _READERS[options.format or _format_of(source, options)](source, options)


def _format_of(source: Source, options: ReadOptions) -> str:
    """Go by the content first: files are often given the wrong extension."""
    if source.head.startswith(_WORKBOOK):
        return "xlsx"
    suffix = Path(source.name.lower().removesuffix(".gz")).suffix
    lines = [line for line in source.sample[:200] if line.strip()]
    if not lines:
        return "lines" if suffix in ("", ".txt") else "jsonl"
    start = "".join(lines[:5])
    if _ARRAY.match(start) or (_OBJECT.match(start) and lines[0].strip()[-1] in "{["):
        return "json"
    if suffix in (".json", ".jsonl", ".ndjson") or _OBJECT.match(start):
        return "jsonl"
    if _PAGE.match(start) or suffix in (".html", ".htm"):
        raise InputError(f"{source.name} is an HTML page: put pages in a folder, and give that")
    if options.columns or options.delimiter or options.text_column:
        return "csv"
    # Labels may begin below a title line, but in a .csv file that line is a header.
    opening = lines[:1] if suffix == ".csv" else lines[:3]
    if any(map(FASTTEXT_LABEL.search, opening)):
        return "fasttext"
    if suffix in (".csv", ".tsv") or looks_delimited(source, options):
        return "csv"
    return "jsonl" if any(map(_OBJECT.match, lines[:3])) else "lines"


def read_messages(
    paths: Paths, options: ReadOptions | None = None
) -> Iterator[tuple[Document, bytes]]:
    """Yield each row's document, and the same as a message with the default field names."""
    for batch in read_batches(paths, options, keeps_pages=True):
        for document in batch.documents:
            message = {
                "id": document.id,
                "title": document.title or None,
                "text": document.text,
                "label": document.label,
            }
            given = {name: value for name, value in message.items() if value is not None}
            yield document, msgspec.json.encode((document.copied or {}) | given)
