"""Spreadsheets: xlsx, and also xls and ods."""

import io
import re
import zipfile
from collections.abc import Sequence

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from analogtrain.errors import InputError, unknown
from analogtrain.tables.cells import name_key, proven_marks, quoted, readings
from analogtrain.tables.layout import HEAD_ROWS, find_layout, sample
from analogtrain.tables.limits import MAX_SHEET_BYTES, MAX_SHEET_CELLS, check_bytes, check_shape
from analogtrain.tables.table import Table

_ERROR_CELL = re.compile(rb'<c r="[A-Z]+(\d+)"[^>]* t="e"')
_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


def check_extents(archive: zipfile.ZipFile) -> None:
    """Refuse by the size that each sheet states, since reading one fills in all its empty cells."""
    check_bytes(sum(member.file_size for member in archive.infolist()), MAX_SHEET_BYTES)
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            with archive.open(name) as sheet:
                extent = _EXTENT.search(sheet.read(4096))
            if extent:
                letters = reversed(extent[1])
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(letters))
                check_shape(int(extent[2]) - 1, columns, MAX_SHEET_CELLS)


def read_workbook(data: bytes, expected: Sequence[str], sheet: str | None) -> Table:
    """The sheet of that name, or else the only visible one that holds a table of numbers."""
    check_bytes(len(data), MAX_SHEET_BYTES)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is None:
            names = [
                entry.name
                for entry in book.sheets_metadata
                if entry.typ == SheetTypeEnum.WorkSheet
                and entry.visible == SheetVisibleEnum.Visible
            ]
        else:
            names = [name for name in book.sheet_names if name_key(name) == name_key(sheet)]
            if not names:
                raise InputError(unknown("sheet", sheet, book.sheet_names))
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        if len(names) > 1:
            heads = {name: sheets[name].to_python(nrows=HEAD_ROWS) for name in names}
            names = [name for name in names if _has_numbers(heads[name])] or names[:1]
        if len(names) != 1:
            raise InputError(
                f"choose a sheet with `sheet`: {', '.join(map(quoted, names or book.sheet_names))}"
            )
        check_shape(sheets[names[0]].height - 1, sheets[names[0]].width, MAX_SHEET_CELLS)
        rows = sheets[names[0]].to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"this is not a spreadsheet that can be read ({error})") from None
    layout = find_layout(rows[:HEAD_ROWS], expected)
    body = rows[layout.start :]
    table = Table.from_body([_column(cells) for cells in zip(*body, strict=True)], layout)
    table.marks = proven_marks(cell for row in body[:HEAD_ROWS] for cell in row)
    for number in _rows_with_errors(data, book.sheet_names.index(names[0])):
        if number > layout.start and not any(
            any(map(str, row)) for row in rows[number - 1 : number]
        ):
            raise InputError(f"row {number} holds only error values, such as #N/A")
    if len(sheets) > 1:
        table.notes.append(f"read the sheet {quoted(names[0])}")
    return table


def _rows_with_errors(data: bytes, sheet: int) -> list[int]:
    """calamine reads an error value as empty, so a row of them would pass for a blank row."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            cells = archive.read(f"xl/worksheets/sheet{sheet + 1}.xml")
    except (KeyError, zipfile.BadZipFile):  # not xlsx
        return []
    return [int(row) for row in _ERROR_CELL.findall(cells)] if b't="e"' in cells else []


def _has_numbers(head: Sequence[Sequence[object]]) -> bool:
    rows = sample(head)
    with_numbers = sum(any(readings(cell) for cell in row) for row in rows)
    return len(rows) > 0 and 2 * with_numbers > len(rows)


def _column(cells: tuple[object, ...]) -> np.typing.NDArray[np.generic]:
    return np.array(cells, np.float64 if set(map(type, cells)) <= {int, float} else object)
