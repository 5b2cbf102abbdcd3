"""Suggested rows as JSON Lines, or as a sheet that an editor fills in and `train` reads back."""

import csv
import io
import re
from collections.abc import Iterator, Sequence

import msgspec
lazy from openpyxl import Workbook
lazy from openpyxl.styles import Alignment, Font
lazy from openpyxl.worksheet.datavalidation import DataValidation

from textcls.documents import Document, spell_truth
lazy from textcls.curation.suggestions import Suggestion

# What a spreadsheet would run as a formula, or rewrite as a number or a date. A tab that
# belongs to the text is guarded too, so that the guard can be told from it.
_NOT_TEXT = re.compile(r"\t|\s*[=+\-@＝＋－＠]|(?![1-9]\d{0,10}\Z)\d[\d\s.,:/%eE+-]*\Z")
# XML can't hold these, so a workbook spells them _xHHHH_. That makes such an underscore special.
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_CELL_UNITS = 32_767
_WIDTHS = frozendict(title=40, text=100)


def fits_a_sheet(document: Document) -> bool:
    """Excel would cut a longer cell short."""
    cells = document.title, _body(document), *_copied(document).values()
    long = (cell for cell in cells if len(cell) > _CELL_UNITS // 7)
    return all(
        len(_escaped(cell).encode("utf-16-le", "replace")) < 2 * _CELL_UNITS for cell in long
    )


def as_json_lines(suggestions: Sequence[Suggestion]) -> bytes:
    rows = []
    for each in suggestions:
        document = each.document
        row = {"id": document.id, "predicted": each.predicted, "confidence": each.confidence}
        rest = {"title": document.title, "text": _body(document), "fields": document.copied}
        rows.append(row | {name: value for name, value in rest.items() if value})
    return msgspec.json.Encoder().encode_lines(rows)


def as_csv(suggestions: Sequence[Suggestion]) -> bytes:
    """A tab before a cell makes Excel take it as text, and the BOM makes it read UTF-8."""
    file = io.StringIO()
    csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
        [f"\t{cell}" if _NOT_TEXT.match(cell) else cell for cell in row]
        for row in _table(suggestions)
    )
    return file.getvalue().encode("utf-8-sig")


def as_workbook(suggestions: Sequence[Suggestion], classes: Sequence[str]) -> bytes:
    """Each label's cell offers the classes, and also takes a new one."""
    book = Workbook()
    sheet, choices = book.worksheets[0], book.create_sheet("classes")
    sheet.title, sheet.freeze_panes, choices.sheet_state = "to label", "A2", "hidden"
    wrapped = Alignment(wrap_text=True, vertical="top")
    for page, rows in ((sheet, _table(suggestions)), (choices, ([name] for name in classes))):
        for line, row in enumerate(rows, 1):
            for column, value in enumerate(row, 1):
                cell = page.cell(line, column, _escaped(value))
                cell.data_type, cell.number_format, cell.alignment = "s", "@", wrapped
    for heading in sheet[1]:
        heading.font = Font(bold=True)
        sheet.column_dimensions[heading.column_letter].width = _WIDTHS.get(heading.value, 16)
    offer = DataValidation("list", f"classes!$A$1:$A${len(classes)}", showErrorMessage=False)
    offer.add(f"B2:B{len(suggestions) + 1}")
    sheet.add_data_validation(offer)
    book.save(file := io.BytesIO())
    return file.getvalue()


def _table(suggestions: Sequence[Suggestion]) -> Iterator[list[str]]:
    rows = [
        {"id": str(s.document.id), "title": s.document.title, "text": _body(s.document)}
        | {"predicted": spell_truth(s.predicted)}
        | _copied(s.document)
        for s in suggestions
    ]
    filled = dict.fromkeys(name for row in rows for name, value in row.items() if value)
    header = [*dict.fromkeys(["id", "label", *["title"] * ("title" in filled), "text", *filled])]
    yield header
    for row in rows:
        yield [row.get(name, "") for name in header]


def _body(document: Document) -> str:
    return "\n".join(filter(None, [document.text, *(text for _, text in document.blocks)]))


def _copied(document: Document) -> dict[str, str]:
    """The prefix keeps a copied "category" or "content" from being read as a label or a text."""
    return {
        f"fields.{name}": value if isinstance(value, str) else msgspec.json.encode(value).decode()
        for name, value in (document.copied or {}).items()
    }


def _escaped(text: str) -> str:
    return _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
