"""A folder for each class, with a file for each document."""

import os
from collections.abc import Iterator
from pathlib import Path

from textcls.documents import Document
from textcls.errors import InputError
from textcls.files import read_text
from textcls.files.unpacking import unpacked_suffix
from textcls.inputs.options import Reading
from textcls.inputs.rows import Batch, RowReader, read_rows

_BATCH_FILES = 64
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
_PAGES = {".html", ".htm", ".shtml", ".xhtml"}
_NOT_ONE_TEXT = {
    ".csv",
    ".tsv",
    ".jsonl",
    ".parquet",
    ".xlsx",
    ".xls",
    ".doc",
    ".docx",
    ".pdf",
    ".zip",
}


def read_folder(folder: Path, options: Reading) -> Iterator[Batch]:
    reader = RowReader(Reading(keeps_pages=options.keeps_pages))

    def read(name: str) -> Document:
        suffix = unpacked_suffix(name)
        if suffix in _NOT_ONE_TEXT:
            raise InputError("in a folder, each file must be one document, as text or HTML")
        part = "html" if suffix in _PAGES else "text"
        content = read_text(folder / name, options.encoding)
        return reader.document({part: content, "id": name, "label": name.rpartition("/")[0]})

    def error(name: str, problem: object) -> InputError:
        return InputError(f"{folder / name}: {str(problem).removeprefix(f'{folder / name}, ')}")

    names = list(_names(folder))
    for start in range(0, len(names), _BATCH_FILES):
        rows = [(name, name) for name in names[start : start + _BATCH_FILES]]
        for batch in read_rows(rows, read, error):
            yield batch._replace(unit="file", progress=start / len(names))


def _names(folder: Path) -> Iterator[str]:
    for entry in entries(folder):
        for file in entries(entry) if entry.is_dir() else [entry]:
            if file.is_dir():
                raise InputError(
                    f"{file} is a folder inside a class: give the folder that holds a folder for "
                    "each class, each with only files in it"
                )
            yield _in_utf8(file.relative_to(folder))


def entries(folder: Path) -> list[Path]:
    found = sorted(folder.iterdir())
    return [each for each in found if each.name[0] != "." and each.name.lower() not in _CLUTTER]


def _in_utf8(path: Path) -> str:
    try:
        return os.fsencode(path).decode()
    except UnicodeDecodeError:
        raise InputError(
            f"{str(path)!a}: the name is not UTF-8: rename it, or unpack its archive with the "
            "right encoding (unzip -O gbk)"
        ) from None
