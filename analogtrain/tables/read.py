"""From a file to the samples to train on."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from analogtrain.arrays import Floats, Ints
from analogtrain.tables.columns import choose_columns
from analogtrain.tables.features import read_features
from analogtrain.tables.formats.files import open_table
from analogtrain.tables.samples import Samples, TableKind
from analogtrain.tables.targets import read_targets
from analogtrain.tables.truth import counted_bits, read_bits


def read_samples(
    path: "str | os.PathLike[str] | pd.DataFrame",
    target: Sequence[str],
    ignore: Sequence[str],
    sheet: str | None,
    decimal: str | None,
    kind: TableKind | None,
    allow_logic: bool,
    allow_wild: bool,
) -> Samples:
    """`allow_logic` lets a truth table be one, and `allow_wild` takes wild targets as true."""
    names = [name for name in (*target, *ignore) if not name.isdecimal()]
    with open_table(path, names, sheet, decimal) as table:
        input_columns, target_columns = choose_columns(table, target, ignore, allow_logic)
        inputs, input_names, categories = read_features(table, input_columns)
        target_names = tuple(table.names[column] for column in target_columns)
        patterns, complete = _patterns(inputs), counted_bits(inputs) > 0
        if allow_logic and complete and (bits := read_bits(table, target_columns)):
            signs, levels = bits
            first = np.unique(patterns, return_index=True)[1]
            if np.array_equal(signs[first][patterns], signs):  # repeated rows agree
                logic = Samples(inputs[first], signs[first], input_names, target_names, categories)
                return replace(logic, target_levels=levels, complete=True, notes=tuple(table.notes))
        targets = read_targets(table, target_columns, kind, inputs, allow_wild)
    samples = Samples(
        inputs, targets, input_names, target_names, categories, test_rows=table.test_rows
    )
    return replace(samples, patterns=patterns, complete=complete, notes=tuple(table.notes))


def _patterns(inputs: Floats) -> Ints:
    """Number the different rows in the order of their first appearance."""
    hashes = np.zeros(len(inputs), np.uint64)
    for column in inputs.T:
        # Adding zero turns -0.0 into 0.0.
        hashes = pd.util.hash_array(hashes ^ np.add(column, 0.0, dtype=np.float64).view(np.uint64))
    return np.asarray(pd.factorize(hashes)[0], np.int64)
