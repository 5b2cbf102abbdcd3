"""Excel workbooks."""

import io
from collections.abc import Iterator
from contextlib import suppress
from zipfile import BadZipFile, ZipFile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from textcls.documents import to_label
from textcls.errors import InputError, quote_all
from textcls.files.source import Source
from textcls.files.unpacking import check_expansion
from textcls.inputs.columns import parts_named
from textcls.inputs.names import CONTENT
from textcls.inputs.options import Reading, ReadOptions
from textcls.inputs.rows import Batch
from textcls.inputs.tables import Cells, find_header, find_layout, table_batches

_SAMPLE_ROWS = _GROUP_ROWS = 1000


def read_workbook(source: Source, options: Reading) -> Iterator[Batch]:
    sheets = _load_sheets(source, options)
    if not sheets:
        return iter(())
    name = _choose_sheet(source, sheets, options)
    table = sheets[name]

    def error(row: int, problem: object) -> InputError:
        return InputError(f'{source.name}, sheet "{name}", row {row}: {problem}')

    layout = find_layout(table[:_SAMPLE_ROWS], options, error, loose=False)
    groups = (table[start : start + _GROUP_ROWS] for start in range(0, len(table), _GROUP_ROWS))
    return table_batches(groups, layout, options, None, error)


def _load_sheets(source: Source, options: ReadOptions) -> dict[str, list[Cells]]:
    """Return the sheet that was asked for, or else each visible one that has any cells."""
    content = b"".join(source.raw())
    with suppress(BadZipFile), ZipFile(io.BytesIO(content)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_expansion(source.name, len(content), unpacked, options.max_expansion)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if options.sheet is not None and options.sheet not in workbook.sheet_names:
            among = quote_all(workbook.sheet_names)
            raise InputError(f'{source.name}: no sheet "{options.sheet}" among {among}')
        names = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        tables = {
            name: _cells(workbook.get_sheet_by_name(name, load_merged_cells=True))
            for name in (names if options.sheet is None else [options.sheet])
        }
    except CalamineError as error:
        raise InputError(
            f"{source.name}: not a workbook that can be read ({error}); "
            "if it is a zip archive, unpack it first"
        ) from None
    return {name: table for name, table in tables.items() if table}


def _choose_sheet(source: Source, sheets: dict[str, list[Cells]], options: ReadOptions) -> str:
    def has_documents(table: list[Cells]) -> bool:
        header = find_header(table[:_SAMPLE_ROWS], options)
        return bool(header and parts_named(header.names, options).keys() & CONTENT)

    likely = [name for name, table in sheets.items() if has_documents(table)] or list(sheets)
    if len(likely) > 1:
        raise InputError(
            f"{source.name}: the sheets {quote_all(likely)} could each hold the documents: "
            "choose with --sheet"
        )
    return likely[0]


def _cells(sheet: CalamineSheet) -> list[Cells]:
    if sheet.start is None:
        return []
    top, left = sheet.start
    rows = [[_spell(value) for value in row] for row in sheet.to_python()]
    # A cell merged down several rows, as a class's name often is, belongs to each of them.
    for (first, column), (last, _) in sheet.merged_cell_ranges:
        if top <= first < top + len(rows) and 0 <= column - left < len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                if any(row):
                    row[column - left] = rows[first - top][column - left]
    return list(enumerate(rows, top + 1))


def _spell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()  # as the sheet shows it, and as its CSV export spells it
    return to_label(value) or "" if isinstance(value, float) else str(value)
