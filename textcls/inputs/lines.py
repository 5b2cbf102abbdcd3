"""A document a line: plain, or with fastText's labels."""

import re
from collections.abc import Iterator

from textcls.documents import Document, to_truth
from textcls.files.source import Source
from textcls.inputs.options import Reading
from textcls.inputs.rows import BadRow, Batch, in_groups, mark_undecoded, read_rows

# The comma after a label is left by fastText's own scripts for preparing corpora.
FASTTEXT_LABEL = re.compile(r"(?<!\S)\ufeff?__label__(\S+)(?:\s+,(?!\S))?")
_NEXT_LABEL = re.compile(r"[,;|]?__label__")
# As a CSV writer leaves a row: a comma, and no space, between the label and the text.
_LABEL_AND_COMMA = re.compile(r"^(\ufeff?__label__[^\s,]+),(?!__label__)(?=\S)")
_OPENS_A_QUOTE = re.compile(r'(?:__label__\S+[\s,]+)*"(?:[^"]|"")*+\Z')
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_MOST_LINES = 10_000  # in one quoted text

type _Line = tuple[int, str | BadRow]


def read_lines(source: Source, options: Reading) -> Iterator[Batch]:
    """Every line is a document, an empty one too, so that output lines match input lines."""
    for numbers, block in source.blocks():
        text = source.decode(block)
        if options.labelled and not text.isspace():
            raise source.error(
                1,
                "found neither a header nor labels: use a CSV file with text and label columns, "
                "JSON Lines or label<TAB>text lines, or name the --format",
            )
        lines = text.replace("\r\n", "\n").split("\n")[:-1]
        if source.fault_in(text):
            rows: list[_Line] = list(zip(numbers, lines, strict=True))
            yield from read_rows(mark_undecoded(source, rows), Document, source.error)
        else:
            yield Batch(numbers, list(map(Document, lines)))


def read_fasttext(source: Source, options: Reading) -> Iterator[Batch]:
    lines = source.lines()
    # A class's name may hold a comma, but hardly the name of every class.
    labelled = [line for line in source.sample if FASTTEXT_LABEL.match(line)]
    if labelled and all(map(_LABEL_AND_COMMA.match, labelled)):
        lines = (_LABEL_AND_COMMA.sub("\\1\t", line) for line in lines)
    for group in in_groups(_whole_rows(lines), source.ends_block):
        yield from read_rows(mark_undecoded(source, group), _fasttext_document, source.error)


def _whole_rows(lines: Iterator[str]) -> Iterator[_Line]:
    """Join the lines of a quoted text. A quote that is still open at the next label is text."""
    held: list[tuple[int, str]] = []
    for number, line in enumerate(lines, 1):
        if held and (FASTTEXT_LABEL.match(line) or number - held[0][0] > _MOST_LINES):
            yield from held
            held = []
        if held:
            held.append((number, line))
            if line.count('"') % 2:
                yield held[0][0], "".join(text for _, text in held)
                held = []
        elif _OPENS_A_QUOTE.match(line) and "__label__" not in line.partition('"')[2]:
            held = [(number, line)]
        else:
            yield number, line
    yield from held


def _fasttext_document(row: str) -> Document | None:
    if row.isspace():
        return None
    parts = FASTTEXT_LABEL.split(row)
    text = " ".join(parts[::2]).strip()
    if ("\n" in text or "\t" in row) and (quoted := _QUOTED.fullmatch(text)):
        text = quoted[1].replace('""', '"')
    labels = [label for run in parts[1::2] for label in _NEXT_LABEL.split(run.removesuffix(","))]
    return Document(text, label=to_truth(labels or None))
