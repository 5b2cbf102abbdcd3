"""A document a line: plain, or with fastText's labels."""

import re
from collections.abc import Iterator

from textcls.documents import Document
from textcls.files import Source
from textcls.inputs.options import Reading
from textcls.inputs.rows import Batch, in_groups, read_rows

# The comma after a label is left by fastText's own scripts for preparing corpora.
FASTTEXT_LABEL = re.compile(r"(?<!\S)\ufeff?__label__(\S+)(?:\s+,(?!\S))?")


def read_lines(source: Source, options: Reading) -> Iterator[Batch]:
    """Every line is a document, an empty one too, so that output lines match input lines."""
    for numbers, block in source.blocks():
        text = source.decode(block, numbers.start)
        if options.labelled and not text.isspace():
            raise source.error(
                1,
                "found neither a header nor labels: use a CSV file with text and label columns, "
                "JSON Lines or label<TAB>text lines, or name the --format",
            )
        lines = text.replace("\r\n", "\n").split("\n")[:-1]
        yield Batch(numbers, list(map(Document, lines)))


def read_fasttext(source: Source, options: Reading) -> Iterator[Batch]:
    for group in in_groups(enumerate(source.lines(), 1), source.ends_block):
        yield from read_rows(group, _fasttext_document, source.error)


def _fasttext_document(line: str) -> Document | None:
    if line.isspace():
        return None
    parts = FASTTEXT_LABEL.split(line)
    labels = {label.removesuffix(",") for label in parts[1::2]}
    document = Document(" ".join(parts[::2]).strip(), several_labels=len(labels) > 1)
    if len(labels) == 1:
        document.label = labels.pop() or None
    return document
