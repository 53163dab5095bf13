"""Trying a user's prediction function out, so that its mistakes show before the board is used."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from analogtrain.arrays import Floats
from analogtrain.board import BoardSpec
from analogtrain.controls import Control
from analogtrain.errors import InputError, where_raised
from analogtrain.models.prior import Prior

ROWS = 7, 1  # the first is unlike any usual size, so that a transposed answer shows
TOLERANCE = 1e-4  # leaves room for float32 and for a solver that iterates


def try_out(predict: Callable[..., Any], prior: Prior, spec: BoardSpec) -> None:
    """Raise an `InputError` unless `predict` is a pure function that works a row at a time."""
    rng = np.random.default_rng(0)
    values = prior.draw_phases(rng)
    weights = rng.uniform(spec.lowest, spec.weight_range, (ROWS[0], spec.weights))
    inputs = rng.uniform(spec.lowest_input, 1, (ROWS[0], spec.inputs))
    first, again, last = (
        _call(predict, prior.parameters(values), weights[-rows:], inputs[-rows:], spec.outputs)
        for rows in (ROWS[0], *ROWS)
    )
    tolerance = TOLERANCE * np.abs(first).max()
    if np.abs(first - again).max() > tolerance:
        raise InputError("the model gave two answers to the same arguments; leave noise out of it")
    if np.abs(first[-1:] - last).max() > tolerance:
        raise InputError(
            "the model's answer for one reading depends on the others; each row of weights "
            "belongs to the same row of inputs, and rows must not mix"
        )


def unit_doubt(controls: Sequence[Control], spec: BoardSpec) -> str | None:
    """A warning where a model may be written in the weights' units, which it does not get."""
    other = next((each for each in controls if each.span != (spec.lowest, spec.weight_range)), None)
    if not other or spec.weight_range != BoardSpec.weight_range:  # a stated range is meant
        return None
    first, last = other.span
    advice = "convert them in the model"
    if last > 0 and first in (0, -last):
        advice = f"state weight_range={last:g}" + " and unipolar" * (first == 0)
    return (
        f"the model is given weights from {spec.lowest:g} to {spec.weight_range:g}, while "
        f"{other.name} goes from {first:g} to {f'{last:g} {other.unit}'.strip()}; "
        f"if it is written in those units, {advice}"
    )


def _call(
    predict: Callable[..., Any], p: dict[str, Floats], weights: Floats, inputs: Floats, width: int
) -> Floats:
    given = {"weights": weights, "inputs": inputs} | {f"p[{name!r}]": p[name] for name in p}
    copies = [np.array(each) for each in given.values()]
    try:
        with np.errstate(all="ignore"):
            answer = predict(dict(zip(p, copies[2:], strict=True)), *copies[:2])
        outputs = np.asarray(answer)
    except Exception as error:
        raise InputError(
            f"the board's model cannot predict from weights of shape {weights.shape} and inputs of "
            f"shape {inputs.shape}, a row for each reading: {where_raised(error)}"
        ) from error
    for (name, before), after in zip(given.items(), copies, strict=True):
        if not np.array_equal(before, after):
            raise InputError(f"the model changes its argument {name}; work on a copy")
    if outputs.shape != (shape := (len(inputs), width)):
        got = "None" if answer is None else outputs.shape
        raise InputError(f"the model must predict shape (readings, outputs) = {shape}, not {got}")
    if outputs.dtype.kind not in "fiu" or not np.isfinite(outputs).all():
        got = "NaN or infinity" if outputs.dtype.kind == "f" else f"{outputs.dtype} values"
        raise InputError(f"the model must predict finite, real outputs, but it gave {got}")
    return outputs.astype(np.float64)
