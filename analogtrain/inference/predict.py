"""Running a table of new rows through the board, in the user's own units and labels."""

import os
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from analogtrain.arrays import Floats
from analogtrain.errors import InputError
from analogtrain.inference.reader import check_repeats, reading
from analogtrain.inference.setup import Setup
from analogtrain.runs.output import csv_bytes
from analogtrain.tables.cells import quoted, tidy
from analogtrain.tables.features import read_new_features, source_columns
from analogtrain.tables.formats.files import open_table
from analogtrain.tables.table import Table
from analogtrain.tasks.dataset import Dataset, Scaling
from analogtrain.tasks.unipolar import driven
from analogtrain.text import counted

Columns = dict[str, list[Any]]


@dataclass(frozen=True)
class Prediction:
    table: Table
    predicted: Columns  # by target name
    clipped: list[bool]  # rows with an input past the training range
    notes: list[str]
    reads: int
    writes: int
    identity: str

    def summary(self) -> dict[str, Any]:
        """The predictions and their cost, as JSON values."""
        counts = {"rows": len(self.clipped), "clipped_rows": sum(self.clipped)}
        return counts | {"reads": self.reads, "writes": self.writes, "predicted": self.predicted}

    def to_csv(self) -> bytes:
        """The table's own columns, and then the predictions."""
        columns = {name: _cells(self.table, place) for place, name in enumerate(self.table.names)}
        added: Columns = {"clipped": list(map(int, self.clipped))} if any(self.clipped) else {}
        added |= {f"predicted_{name}": values for name, values in self.predicted.items()}
        for name, values in added.items():
            while name in columns:
                name += "_new"
            columns[name] = values
        return csv_bytes(columns)


def predict(
    setup: Setup,
    dataset: Dataset,
    path: "str | os.PathLike[str] | pd.DataFrame",
    *,
    repeats: int = 1,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Prediction:
    """The whole table is read and checked before the board is touched."""
    scaling = dataset.scaling_for(setup.spec.outputs)
    task = setup.task_of(dataset)
    names = source_columns(scaling.input_names, scaling.categories)
    with open_table(path, names, sheet, decimal, verbatim=True) as table:
        values = read_new_features(table, names, scaling.categories, scaling.target_names)
    low_level = -1
    if task.goal.every_row and np.isin(values, (0, 1)).all():
        values, low_level = np.where(np.equal(scaling.input_low, -1), 2 * values - 1, values), 0
    outside = (values < scaling.input_low) | (values > scaling.input_high)
    check_repeats(repeats, len(values), setup.spec)
    with reading(setup) as board:
        readings = board.read(
            driven(scaling.scale_inputs(values), dataset.task, setup.spec), repeats
        )
    outputs = setup.task_outputs(readings.mean(axis=0), task)

    if task.classes:
        labels = [task.classes[index] for index in task.predicted(outputs).tolist()]
        name = scaling.target_names[0] if len(scaling.target_names) == 1 else "class"
        predicted = {name: labels}
    elif task.goal.every_row:
        levels = scaling.target_levels or ((low_level, 1),) * len(scaling.target_names)
        predicted = {
            name: [spelt[high] for high in (column > 0).tolist()]
            for name, spelt, column in zip(scaling.target_names, levels, outputs.T, strict=True)
        }
    else:
        answers = map(_rounded, scaling.unscale_targets(outputs).T, scaling.target_units())
        predicted = dict(zip(scaling.target_names, answers, strict=True))
    notes, clipped = list(table.notes), np.asarray(outside.any(axis=1))
    if clipped.any():
        row, column = np.argwhere(outside)[0]
        notes.append(
            f"{clipped.sum():,} of {counted(len(values), 'row')} had inputs past the training "
            f"range, which were clipped to it. The first is row {table.row_numbers[row]}: "
            f"{quoted(scaling.input_names[column])} is {values[row, column]:g}, outside "
            f"{scaling.input_low[column]:g} to {scaling.input_high[column]:g}"
        )
    return Prediction(
        table,
        predicted,
        clipped.tolist(),
        notes,
        board.measurer.reads,
        board.measurer.writes,
        board.identity,
    )


def as_table(rows: Any, scaling: Scaling) -> Any:
    """An array or a list of rows as a DataFrame. A flat list is one row, or the one column."""
    if not isinstance(rows, np.ndarray | list | tuple):
        return rows
    names = source_columns(scaling.input_names, scaling.categories)
    cells = rows if isinstance(rows, np.ndarray) else np.array(rows, object)
    if cells.ndim == 1 and len(names) in (1, len(cells)):
        cells = cells.reshape(-1, len(names))
    if cells.ndim != 2 or cells.shape[1] != len(names):
        raise InputError(f"each row needs {counted(len(names), 'value')}; got shape {cells.shape}")
    return pd.DataFrame(cells, columns=names).infer_objects()


def _rounded(values: Floats, full_scale: float) -> Any:
    """To a millionth of the range: finer than any board reads, without seventeen digits."""
    if not full_scale:
        return values.tolist()
    places = 6 - int(np.floor(np.log10(full_scale)))
    return [round(value, places) for value in values.tolist()]


def _cells(table: Table, place: int) -> Any:
    """A column as it was written, with line ends that the CSV writer knows to quote."""
    words = table.words(place)
    texts = [
        re.sub("\r\n?", "\n", cell.strip()) if isinstance(cell, str) else tidy(cell)
        for cell in words.cells
    ]
    return np.array(texts, object)[words.index].tolist()
