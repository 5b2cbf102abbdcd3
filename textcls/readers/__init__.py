"""The one reader of users' files, for every command that takes one."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from textcls.documents import Document
from textcls.readers.formats import read_batches
from textcls.readers.labelled import CorpusWarning, read_labelled
from textcls.readers.options import ReadOptions
from textcls.readers.source import read_text

__all__ = [
    "CorpusWarning",
    "ReadOptions",
    "read_batches",
    "read_documents",
    "read_labelled",
    "read_messages",
    "read_text",
]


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
