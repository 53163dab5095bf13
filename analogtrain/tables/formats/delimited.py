"""CSV, TSV and other tables kept as text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from analogtrain.errors import InputError
from analogtrain.tables.cells import proven_marks, readings
from analogtrain.tables.layout import HEAD_ROWS, find_layout, sample
from analogtrain.tables.limits import MAX_CELLS, MAX_ROWS, check_shape
from analogtrain.tables.table import Table, Words, narrowed
from analogtrain.text import decode

_SEPARATORS = "\t;|, "  # in order of preference where several fit equally
_BLOCK_CELLS = 2**22  # parsed at a time, since pandas gives each number eight bytes
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_PADDED_NUMBER = re.compile(r"0\d+")  # a label such as 007 keeps its zeros
_POINT_OR_THOUSANDS = re.compile(r"\.\d{3}(?!\d)")


def read_delimited(
    data: bytes, expected: Sequence[str], decimal: str | None, verbatim: bool
) -> Table:
    decoded = decode(data)
    if decoded is None:
        raise InputError(
            "this is not text in the UTF-8, UTF-16 or Windows-1252 encoding; "
            "save it as CSV UTF-8, xlsx or npz"
        )
    # pandas would cut a cell short at a NUL.
    text = str(decoded).replace("\0", " ")
    try:
        separator = _separator(text, decimal)
        head = list(islice(_rows(text, separator), HEAD_ROWS))
        check_shape(1, max(map(len, head), default=0))
        if separator == " ":
            head = [row[1:] if row[:1] == ["#"] else row for row in head]
        layout = find_layout(head, expected)
        marks = proven_marks(cell for row in head[layout.start :] for cell in row)
        wordy = {
            place
            for row in sample(head[layout.start :])
            for place, cell in enumerate(row)
            if cell.isalpha() or _PADDED_NUMBER.fullmatch(cell)
        }
        # pandas would take 1.250 for 1.25, and forget how it was written.
        in_doubt = not decimal and len(marks) != 1 and _POINT_OR_THOUSANDS.search(text)
        options = {
            "sep": separator,
            "decimal": decimal or ("," if marks == {","} else "."),
            "dtype": object if verbatim or in_doubt else dict.fromkeys(wordy, object),
        }
        above = _first_rows(text, separator, layout.start)
        is_plain = decoded.encoding in ("ascii", "utf_8") and not decoded.bom and b"\0" not in data
        rest = io.BytesIO(data if is_plain else text.encode())
        rest.seek(len(above.encode()))
        try:
            body = _parse(rest, max(map(len, head[max(layout.start - 1, 0) :])), options)
        except pd.errors.ParserError:  # a later row is wider than any in the head
            rest.seek(len(above.encode()))
            body = _parse(rest, max(map(len, _rows(text, separator))), options)
    except (csv.Error, pd.errors.ParserError):
        raise InputError(_unreadable(text)) from None
    table = Table.from_body(body, layout)
    table.marks, table.expects_commas = marks, separator == ";"
    if decoded.encoding == "cp1252":
        table.notes.append("read as Windows-1252; if names look wrong, save it as CSV UTF-8")
    _refuse_swallowed_rows(table, separator)
    return table


def _lines(text: str) -> Iterator[str]:
    return (line.group() for line in _LINE.finditer(text))


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)


def _separator(text: str, decimal: str | None) -> str:
    """The separator that turns the largest share of the cells into numbers."""
    lines = sample(list(islice(_lines(text), HEAD_ROWS)))

    def fit(separator: str) -> tuple[bool, float, bool]:
        rows = [next(_rows(line[:2000], separator)) for line in lines]
        cells = [cell for row in rows for cell in row if cell.strip()]
        share = sum(bool(readings(cell)) for cell in cells) / max(len(cells), 1)
        splits = 2 * sum(len(row) > 1 for row in rows) > len(rows)
        if separator == " ":  # the spaces of "5 V,red" are inside a cell
            joined = sum(bool(re.search("[\t;|,]", c)) and not readings(c) for c in cells)
            if joined >= len(rows):
                return False, 0, False
        # "0,5" alone on a line is two cells, unless the comma is the stated decimal mark.
        return splits and share > 0 and separator != decimal, share, splits and separator != decimal

    return max((s for s in _SEPARATORS if s == "\t" or any(s in line for line in lines)), key=fit)


def _first_rows(text: str, separator: str, rows: int) -> str:
    """A quoted cell can span lines, so the parser counts them."""
    reader: Any = _rows(text, separator)
    for _ in islice(reader, rows):
        pass
    return "".join(islice(_lines(text), reader.line_num))


def _parse(data: io.BytesIO, width: int, options: dict[str, Any]) -> list[Any]:
    """The columns."""
    check_shape(1, width)
    frames = pd.read_csv(
        data,
        header=None,
        names=range(width),
        nrows=min(MAX_ROWS, MAX_CELLS // width) + 1,
        chunksize=_BLOCK_CELLS // width,
        skipinitialspace=True,
        skip_blank_lines=False,  # so that rows keep their numbers
        keep_default_na=False,
        na_values=[""],
        **options,
    )
    with frames:
        blocks = [[narrowed(frame[place].to_numpy()) for place in frame] for frame in frames]
    check_shape(sum(len(block[0]) for block in blocks), width)
    return [np.concatenate(pieces) for pieces in zip(*blocks, strict=True)]


def _unreadable(text: str) -> str:
    for number, line in enumerate(_lines(text), 1):
        if line.count('"') % 2:
            return f"line {number} opens a quote that is never closed"
    return "this is not a table: it cannot be split into rows and cells"


def _refuse_swallowed_rows(table: Table, separator: str) -> None:
    """Two stray quotes turn all the rows between them into one cell."""
    for place, column in enumerate(table.columns):
        if isinstance(column, Words):
            swallowed = [
                isinstance(cell, str)
                and ("\n" in cell or "\r" in cell)
                and any(readings(part) for part in re.split(f"[\r\n{separator}]", cell)[1:])
                and cell.count(separator) >= len(table.columns) - 1
                for cell in column.cells
            ]
            if any(swallowed):
                where = table.where(column.first_row(swallowed), place)
                raise InputError(f"{where}: a stray quote makes one cell of several rows")
