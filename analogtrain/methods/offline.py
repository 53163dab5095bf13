"""Gradients of a model's schematic, and training it on the host with no board."""

from collections.abc import Callable

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.fitting import fit_model
from analogtrain.methods.adam import Adam
from analogtrain.methods.function.design import nominal_designs
from analogtrain.models.base import Instance, Model
from analogtrain.models.perceptron import Perceptron
from analogtrain.tasks.readout import Readout
from analogtrain.tasks.task import ALL, LossName, Rows, Task

OFFLINE_BATCH, FITTED_READINGS = 256, 750
STEP_WORK, MOST_STARTS = 40_000, 8  # weights times rows in a step, shared among the starts
RATE, DECAY_SHARE = 0.25, 0.25  # times the starts' std; it falls over that last share of the steps
MISMATCH, READOUT_STEPS = 0.1, 4  # of the outputs' spread: the noise that a read-out is fitted for


def nominal_gradient(
    schematic: Instance,
    task: Task,
    x: Floats,
    rows: Rows,
    loss: LossName,
    measured: Floats | None = None,
    flat_spot: float = 0.0,
    readout: Readout | None = None,
) -> Floats:
    """The gradient of the rows' mean error, taken at `measured` outputs if there are any.

    Those have been through `readout`, where the task has one.
    """
    trace = schematic.run(x, task.inputs[rows])
    readout = readout or _nominal_readout(task, trace.outputs, rows)
    outputs = readout(trace.outputs) if measured is None else measured
    by_outputs = task.gradient(outputs, rows, loss) * (1 / outputs.shape[-2]) @ readout.matrix
    return schematic.gradient(trace, by_outputs, flat_spot)


def _nominal_readout(task: Task, outputs: Floats, rows: Rows) -> Readout:
    """The best one for these outputs or, where none is trained, one that drops spare outputs."""
    if not task.readout_from:
        return Readout.identity(task.targets.shape[1], outputs.shape[-1])
    noise = MISMATCH * float(outputs.std())
    return Readout.fit(outputs, task.targets[rows], task.goal, noise, READOUT_STEPS)


def fits_offline(model: Model | None) -> bool:
    return type(model) is Perceptron and not model.too_large()


def train_offline(
    model: Model,
    task: Task,
    rng: np.random.Generator,
    steps: int,
    loss: LossName = "squared",
    readings: tuple[Ints, Floats, Floats] | None = None,
) -> Floats:
    """Weights for the board as its schematic has it: the best of a few starts.

    A perceptron is first fitted to any `readings`, which are codes, inputs and outputs.
    """
    if model.differenced:
        return nominal_designs(model, task, rng)[0]
    spec, schematic, std = model.spec, model.schematic(), model.initial_std()
    held: Callable[[Floats], Floats] = np.asarray
    if readings and fits_offline(model):
        codes, inputs, outputs = readings
        kept = slice(None, None, -(-len(codes) // FITTED_READINGS))
        schematic = fit_model(spec, codes[kept], inputs[kept], outputs[kept])
        held = schematic.weights
    loss = "hinge" if task.readout_from else loss  # the one that a read-out is fitted to
    batch = task.rows if task.goal.whole else min(task.rows, OFFLINE_BATCH)
    starts = min(max(STEP_WORK // (batch * spec.weights), 1), MOST_STARTS)
    low, high = spec.weight_bounds()
    x = rng.normal(0, std, (starts, spec.weights)).clip(low, high)
    adam = Adam(x.shape)
    for step in range(steps):
        rows = ALL if batch == task.rows else rng.integers(task.rows, size=batch)
        gradient = nominal_gradient(schematic, task, held(x), rows, loss)
        uphill = adam.uphill(gradient * np.sign(schematic.gains))
        x = (x - RATE * std * min(1, (1 - step / steps) / DECAY_SHARE) * uphill).clip(low, high)
    outputs = schematic.run(held(x), task.inputs).outputs
    errors = task.errors(_nominal_readout(task, outputs, ALL)(outputs), ALL, loss).mean(axis=-1)
    best: Floats = x[errors.argmin()]
    return best
