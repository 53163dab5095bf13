"""A pandas DataFrame as a table."""

from typing import Any

import numpy as np
import pandas as pd

from analogtrain.errors import InputError
from analogtrain.tables.cells import tidy
from analogtrain.tables.layout import Layout
from analogtrain.tables.limits import check_shape
from analogtrain.tables.table import Table


def read_frame(frame: pd.DataFrame) -> Table:
    """Cells mean what they would in a CSV file. The index is left out; rows count from 0."""
    check_shape(*frame.shape)
    if frame.empty:
        raise InputError("the table is empty")
    body = [_cells(column) for _, column in frame.items()]
    table = Table.from_body(body, Layout([tidy(str(name)) for name in frame.columns], 0, []))
    table.row_numbers = table.row_numbers - 1
    return table


def _cells(column: pd.Series) -> Any:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return column.to_numpy()
    return column.astype(str).where(column.notna(), "").to_numpy(object)
