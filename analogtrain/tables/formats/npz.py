"""NumPy archives. Each array gives one column, or one for each of its own columns."""

import io
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogtrain.errors import InputError
from analogtrain.tables.cells import quoted, tidy
from analogtrain.tables.limits import FLOAT32_CELLS, check_shape
from analogtrain.tables.table import Table, as_column

_TARGET_NAMES = {"y", "label", "labels", "target", "targets", "outputs"}
_INPUT_NAMES = {"x", "inputs", "data", "features"}
_PART = re.compile(r"(?i)_(train|test)$|^(train|test)_")


def read_npz(data: bytes) -> Table:
    arrays, notes = {}, []
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        for key in archive.files:
            name = tidy(key)
            if name.endswith("_names"):
                notes.append(f"the array {quoted(name)} was passed over")
                continue
            try:
                array = np.asarray(archive[key])
            except (ValueError, MemoryError) as error:
                raise InputError(
                    f"the array {quoted(name)} cannot be read ({error}); pickles are never "
                    "loaded, so save it with .astype(float) or .astype(str)"
                ) from None
            if array.dtype.kind not in "biufUS":
                raise InputError(f"the array {quoted(name)} holds {array.dtype}, not real numbers")
            if array.ndim == 0:
                notes.append(f"the single value {quoted(name)} was passed over")
            else:
                arrays[name] = array
    return table_of_arrays(arrays, notes)


def table_of_arrays(arrays: dict[str, NDArray[Any]], notes: list[str]) -> Table:
    """Pairs such as x_train and x_test are joined, with the test rows last."""
    arrays, test_rows = _joined(arrays)
    lengths = {len(array) for array in arrays.values()}
    if len(lengths) != 1 or not all(array.size for array in arrays.values()):
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(f"every array needs the same number of rows; found {shapes or 'none'}")
    rows = lengths.pop()
    check_shape(rows, sum(array.size // rows for array in arrays.values()))

    table = Table([], [], np.arange(1, rows + 1), notes=notes, test_rows=test_rows)
    # The targets go last, where a table has them.
    for name in sorted(arrays, key=_place):
        array = arrays[name].reshape(rows, -1)
        if array.dtype.kind == "S":
            array = np.char.decode(array, "utf-8", "replace")
        elif array.dtype.kind == "b" and array.shape[1] > 1 and array.size > FLOAT32_CELLS:
            array = array.view(np.uint8)
        width = array.shape[1]
        table.groups[name] = list(range(len(table.names), len(table.names) + width))
        table.names += [name] if width == 1 else [f"{name}{n + 1}" for n in range(width)]
        table.columns += [as_column(column) for column in array.T]
    return table


def _joined(arrays: dict[str, NDArray[Any]]) -> tuple[dict[str, NDArray[Any]], int]:
    """The arrays, and how many of their rows are test rows."""
    parts: dict[str, dict[str, NDArray[Any]]] = {"train": {}, "test": {}}
    for name, array in arrays.items():
        if not (found := _PART.search(name)):
            return arrays, 0
        parts[(found[1] or found[2]).lower()][_PART.sub("", name)] = array
    train, test = parts.values()
    test_rows = {len(array) for array in test.values()}
    if train.keys() != test.keys() or len(test_rows) != 1:
        return arrays, 0
    for name in train:
        if train[name].shape[1:] != test[name].shape[1:]:
            raise InputError(
                f"{quoted(name)} has shape {train[name].shape} for training, "
                f"but {test[name].shape} for testing"
            )
    return {name: np.concatenate([train[name], test[name]]) for name in train}, test_rows.pop()


def _place(name: str) -> int:
    return (name.lower() in _TARGET_NAMES) - (name.lower() in _INPUT_NAMES)
