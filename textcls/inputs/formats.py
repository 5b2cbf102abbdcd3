"""Tells a file's format, and reads it in batches."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from textcls.documents import Document
from textcls.errors import InputError
from textcls.files import Source, open_source
from textcls.inputs.delimited import looks_delimited, read_delimited
from textcls.inputs.folders import read_folder
from textcls.inputs.json_files import read_json, read_json_lines
from textcls.inputs.lines import FASTTEXT_LABEL, read_fasttext, read_lines
from textcls.inputs.options import ReadOptions
from textcls.inputs.rows import Batch
from textcls.inputs.workbooks import read_workbook

_READERS: dict[str, Callable[[Source, ReadOptions, bool], Iterator[Batch]]] = {
    "jsonl": read_json_lines,
    "json": read_json,
    "csv": read_delimited,
    "tsv": read_delimited,
    "xlsx": read_workbook,
    "fasttext": read_fasttext,
    "lines": read_lines,
}
_OBJECT = re.compile(r"""\s*\{\s*["'}]""")
_ARRAY = re.compile(r'\s*\[\s*(\{\s*["}]|\]\s*$|"(?:[^"\\]|\\.)*+"\s*(,|\]\s*$))')
_PAGE = re.compile(r"\s*<(!doctype html|html[\s>])", re.IGNORECASE)


def read_batches(
    path: str | Path | None, options: ReadOptions | None = None, *, labelled: bool = False
) -> Iterator[Batch]:
    """Read a file, a folder, or standard input for None or "-", a part at a time.

    With `labelled`, doubt about which column is the label is an error.
    """
    options = options or ReadOptions()
    file = None if path is None or str(path) == "-" else Path(path)
    if file is not None and file.is_dir():
        yield from read_folder(file, options)
        return
    with open_source(file, options.encoding) as source:
        yield from _READERS[options.format or _format_of(source, options)](
            source, options, labelled
        )


def _format_of(source: Source, options: ReadOptions) -> str:
    """Go by the content first: files are often given the wrong extension."""
    if source.is_workbook:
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
    if any(FASTTEXT_LABEL.search(line) for line in lines[:1] + lines[1:3] * (suffix != ".csv")):
        return "fasttext"
    if suffix in (".csv", ".tsv") or looks_delimited(source, options):
        return "csv"
    return "jsonl" if any(map(_OBJECT.match, lines[:3])) else "lines"


def read_documents(
    path: str | Path | None, options: ReadOptions | None = None
) -> Iterator[Document]:
    """Yield a document for each row of a file, a folder, or standard input for None or "-"."""
    for batch in read_batches(path, options):
        yield from batch.documents


def read_messages(
    path: str | Path | None, options: ReadOptions | None = None
) -> Iterator[tuple[Document, bytes]]:
    """Yield each row's document, and the same as a message with the default field names."""
    for batch in read_batches(path, options):
        for index, document in enumerate(batch.documents):
            message = {
                "id": document.id,
                "title": document.title or None,
                "text": document.text,
                "html": batch.extras[index].html if index in batch.extras else None,
                "label": document.label,
            }
            given = {name: value for name, value in message.items() if value is not None}
            yield document, msgspec.json.encode((document.copied or {}) | given)
