"""Tells a file's format, and reads it in batches."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from stat import S_ISDIR
from typing import Any

import msgspec

from textcls.documents import Document
from textcls.errors import InputError
from textcls.files import OpenFile, name_of, open_source
from textcls.files.unpacking import unpacked_suffix
from textcls.inputs.delimited import looks_delimited, read_delimited
from textcls.inputs.folders import read_folder
from textcls.inputs.json_files import read_json, read_json_lines
from textcls.inputs.label_cells import tidy_labels
from textcls.inputs.lines import FASTTEXT_LABEL, read_fasttext, read_lines
from textcls.inputs.options import Reading, ReadOptions
from textcls.inputs.parquet import read_parquet
from textcls.inputs.parts import Partition, find_parts, read_part
from textcls.inputs.rows import Batch
from textcls.inputs.workbooks import read_workbook

_READERS: dict[str, Callable[[OpenFile, Reading], Iterator[Batch]]] = {
    "jsonl": read_json_lines,
    "json": read_json,
    "csv": read_delimited,
    "tsv": read_delimited,
    "xlsx": read_workbook,
    "parquet": read_parquet,
    "fasttext": read_fasttext,
    "lines": read_lines,
}
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1\x15"
_OTHER_TABLES = frozendict(
    {b"Obj\x01": "Avro", b"ARROW1\0": "Arrow IPC", b"SEQ\x06": "SequenceFile"}
)
_OBJECT = re.compile(r"""\s*(\{\s*["'}]|"\{\s*\\")""")  # the latter is encoded twice
_ARRAY = re.compile(r'\s*\[\s*(\{\s*["}]|\]\s*$|"(?:[^"\\]|\\.)*+"\s*(,|\]\s*$))')
_PAGE = re.compile(r"\s*<(!doctype html|html[\s>])", re.IGNORECASE)


type Paths = str | Path | Sequence[str | Path] | None


def listed(paths: Paths) -> list[str | Path]:
    """Standard input, "-", stands in for no path at all."""
    return [paths] if isinstance(paths, str | Path) else list(paths or ["-"])


def read_batches(paths: Paths, options: ReadOptions | None = None, **needs: Any) -> Iterator[Batch]:
    """Read files, folders or standard input, in order. `needs` are those of `Reading`."""
    reading = Reading(**vars(options or ReadOptions()), **needs)
    files = [part for path in listed(paths) for part in _parts(path)]
    sizes = [1 if str(path) == "-" else max(Path(path).stat().st_size, 1) for path, _ in files]
    done, total = 0, sum(sizes)
    for (path, partition), size in zip(files, sizes, strict=True):
        for batch in read_part(partition, reading, partial(_read, path)):
            tidy_labels(batch.documents, reading.label_separator)
            bad_row = batch.bad_row if reading.skips_bad_rows else None
            if batch.documents or bad_row:
                progress = (done + batch.progress * size) / total
                yield batch._replace(file=name_of(path), bad_row=bad_row, progress=progress)
            if batch.bad_row and not bad_row:
                raise InputError(str(batch.bad_row.problem))
        done += size


def _parts(path: str | Path) -> Sequence[tuple[str | Path, Partition]]:
    """Find each file before any is read, so that a wrong name costs no time."""
    try:
        is_folder = str(path) != "-" and S_ISDIR(Path(path).stat().st_mode)
        parts = find_parts(Path(path)) if is_folder else None
    except OSError as error:
        raise InputError(f"can't read {error.filename}: {error.strerror}") from None
    return [(path, {})] if parts is None else parts


def _read(path: str | Path, options: Reading) -> Iterator[Batch]:
    if str(path) != "-" and Path(path).is_dir():
        yield from read_folder(Path(path), options)
        return
    with open_source(path, options.encoding, options.max_expansion) as source:
        format = options.format or _format_of(source, options)
        if format not in ("xlsx", "parquet"):
            _check_text(source)
        for batch in _READERS[format](source, options):
            yield batch._replace(progress=batch.progress or source.share_read)


def _check_text(source: OpenFile) -> None:
    kinds = [kind for start, kind in _OTHER_TABLES.items() if source.head.startswith(start)]
    if kinds or source.is_binary:
        what = f"in {kinds[0]} format" if kinds else "not a text file"
        raise InputError(f"{source.name} is {what}: save it as Parquet, CSV or JSON Lines")
    if not source.is_encoding_sure:
        warnings.warn(
            f"{source.name} has too little Chinese to tell GBK from Big5, and is read as "
            f"{source.encoding}: name its encoding with --encoding",
            stacklevel=1,
        )


def _format_of(source: OpenFile, options: ReadOptions) -> str:
    """Go by the content first: files are often given the wrong extension."""
    if source.head.startswith(_WORKBOOK):
        return "xlsx"
    if source.head.startswith(_PARQUET):
        return "parquet"
    suffix = unpacked_suffix(source.name)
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
