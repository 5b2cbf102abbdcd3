"""What a user can say of a file when the reader can't tell by itself."""

from dataclasses import dataclass
from typing import Any, Literal

from textcls.files.unpacking import MAX_EXPANSION
from textcls.terminal.settings import setting

Format = Literal["jsonl", "json", "csv", "tsv", "xlsx", "parquet", "fasttext", "lines"]


def _flag(help: str, metavar: str = "NAME") -> Any:
    # No variables: these describe one file, and would be wrong for the next.
    return setting(None, help, envvar=None, metavar=metavar)


@dataclass(frozen=True)
class ReadOptions:
    format: Format | None = setting(None, "The file's format, if it is mistaken.", envvar=None)
    encoding: str | None = _flag("The file's encoding, such as utf-8, gb18030 or big5.")
    delimiter: str | None = _flag("The character between a CSV file's cells, or 'tab'.", "CHAR")
    sheet: str | None = _flag("The workbook's sheet to read.")
    columns: str | None = _flag("Columns of a file without a header: id,label,text.", "NAMES")
    text_column: str | None = _flag("The column or JSON key (a.b if nested) of the text.")
    title_column: str | None = _flag("The column or key of the title.")
    html_column: str | None = _flag("The column or key of an HTML page.")
    label_column: str | None = _flag("The column or key of the true label.")
    label_separator: str | None = _flag("What parts several labels in a cell, or 'none'.", "SEP")
    flag_columns: str | None = _flag("Columns of 0 and 1, one for each label: a,b.", "NAMES")
    id_column: str | None = _flag("The column or key of the id.")
    copy_columns: str | None = _flag("Columns or keys to carry into the output: a,b.", "NAMES")
    max_expansion: int = setting(
        MAX_EXPANSION, "Refuse a file that unpacks to so many times its size.", envvar=None, min=1
    )

    def column_for(self, part: str) -> str | None:
        name: str | None = getattr(self, f"{part}_column")
        return name


@dataclass(frozen=True)
class Reading(ReadOptions):
    """The user's options, and what the command needs."""

    labelled: bool = False  # doubt about a label is an error
    needs_text: bool = True
    keeps_pages: bool = False  # a document's page stays among its copied fields, as "html"
    copies_all: bool = False  # every column is among a document's copied fields
    skips_bad_rows: bool = False  # a batch names its bad row, which is then no error
