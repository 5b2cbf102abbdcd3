"""A table in a folder of parts, as Spark, Hive and their kind write it."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from textcls.errors import InputError
from textcls.files.unpacking import unpacked_suffix
from textcls.inputs.columns import find_name, match_names
from textcls.inputs.folders import entries
from textcls.inputs.messages import split_names
from textcls.inputs.options import Reading
from textcls.inputs.rows import Batch

type Partition = Mapping[str, str | None]  # from folders such as dt=2027-01-01

_PART = re.compile(r"part-(\w-)?\d{5}|\d{6}_\d+(_copy_\d+)?(\.gz|\.zst)?$|.*\.parquet$")
_PARTITION = re.compile(r"(\w+)=(.*)")
_TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx"}
_NULL = "__HIVE_DEFAULT_PARTITION__"
_TRANSACTION_LOGS = ("_delta_log", ".hoodie", "metadata/*.metadata.json")


def find_parts(folder: Path) -> list[tuple[Path, Partition]] | None:
    """Return the parts in order, or None for a folder with a file for each document."""
    if any(next(folder.glob(log), None) for log in _TRANSACTION_LOGS):
        raise InputError(
            f"{folder} is a Delta, Hudi or Iceberg table, whose files also hold deleted rows: "
            "export it as plain Parquet"
        )
    file, partition = next(_walk(folder, {}), (None, {}))
    if not (partition or (file and _PART.match(file.name)) or (folder / "_SUCCESS").exists()):
        files = (each for each in entries(folder) if not each.name.startswith("_"))
        if not (file and all(unpacked_suffix(each) in _TABLE_SUFFIXES for each in files)):
            return None
    return list(_walk(folder, {}))


def _walk(folder: Path, partition: Partition) -> Iterator[tuple[Path, Partition]]:
    for entry in sorted(entries(folder), key=_in_numeric_order):
        named = _PARTITION.fullmatch(entry.name) if entry.is_dir() else None
        if named:
            value = None if named[2] == _NULL else unquote(named[2])
            yield from _walk(entry, {**partition, named[1]: value})
        elif not entry.name.startswith("_"):  # _SUCCESS, _temporary and _metadata hold no rows.
            yield from _walk(entry, partition) if entry.is_dir() else [(entry, partition)]


def _in_numeric_order(path: Path) -> str:
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), path.name)


def read_part(
    partition: Partition, options: Reading, read: Callable[[Reading], Iterator[Batch]]
) -> Iterator[Batch]:
    """A part lacks the columns that the table is partitioned by: fill in a label, and copies."""
    keys = list(partition)
    label_key = match_names(keys, Reading(label_column=options.label_column), {}).get("label")
    wanted = {name: find_name(name, keys) for name in split_names(options.copy_columns)}
    copied = {key: partition[key] for key in wanted.values() if key and partition.get(key)}
    own = replace(options, copy_columns=",".join(name for name in wanted if not wanted[name]))
    for batch in read(replace(own, label_column=None, labelled=False) if label_key else own):
        if label_key and (options.label_column or not any(d.label for d in batch.documents)):
            for document in batch.documents:
                document.label = partition.get(label_key) or None
        for document in batch.documents if copied else ():
            document.copied = (document.copied or {}) | copied
        yield batch
