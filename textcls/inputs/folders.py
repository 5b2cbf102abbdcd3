"""A folder for each class, with a file for each document."""

import os
from collections.abc import Iterator
from pathlib import Path

from textcls.errors import InputError
from textcls.files import read_text
from textcls.inputs.options import ReadOptions
from textcls.inputs.records import RecordDecoder
from textcls.inputs.rows import Batch, Row, in_batches, make_row

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
_PAGES = {".html", ".htm", ".shtml", ".xhtml"}
_NOT_ONE_TEXT = {".csv", ".tsv", ".jsonl", ".xlsx", ".xls", ".doc", ".docx", ".pdf", ".zip"}


def read_folder(folder: Path, options: ReadOptions) -> Iterator[Batch]:
    return in_batches(_rows(folder, options))


def _rows(folder: Path, options: ReadOptions) -> Iterator[Row]:
    for entry in _entries(folder):
        if not entry.is_dir():
            yield _row(entry, _name(entry), None, options)
            continue
        for file in _entries(entry):
            if file.is_dir():
                raise InputError(
                    f"{file} is a folder inside a class: give the folder that holds a folder for "
                    "each class, each with only files in it"
                )
            yield _row(file, f"{_name(entry)}/{_name(file)}", _name(entry), options)


def _row(file: Path, name: str, label: str | None, options: ReadOptions) -> Row:
    suffix = file.suffix.lower()
    if suffix in _NOT_ONE_TEXT:
        raise InputError(f"{file}: in a folder, each file must be one document, as text or HTML")
    part = "html" if suffix in _PAGES else "text"
    record = {part: read_text(file, options.encoding), "id": name, "label": label}
    try:
        return make_row(name, record, RecordDecoder({key: key for key in record}), labelled=True)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _entries(folder: Path) -> list[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"can't read {folder}: {error.strerror}") from None
    return [each for each in entries if each.name[0] != "." and each.name.lower() not in _CLUTTER]


def _name(path: Path) -> str:
    try:
        return os.fsencode(path.name).decode()
    except UnicodeDecodeError:
        raise InputError(
            f"{str(path)!a}: the name is not UTF-8: rename it, or unpack its archive with the "
            "right encoding (unzip -O gbk)"
        ) from None
