"""`Ensemble`: draws from the posterior of a model, run together."""

import numpy as np

from analogtrain.arrays import Floats
from analogtrain.methods.twin.tuning import FLAT_SPOT, LINEARISATION
from analogtrain.models.base import Model, Trace
from analogtrain.tasks.task import Rows, Task


class Ensemble:
    """The fitted model, and one member for each row of `errors`: of the values, then the weights.

    Weights are (candidates, 1, weights), and outputs (candidates, members, patterns, outputs).
    Members are linearised, as the posterior is: at full distance they would not fit the readings.
    """

    def __init__(self, model: Model, values: Floats, errors: Floats, width: int) -> None:
        moves = np.vstack([np.zeros(errors.shape[1]), LINEARISATION * errors])
        self._alone = not len(errors)
        self._stack = model.at(values + moves[:, : len(values)])
        self._noise, self._width = moves[:, len(values) :], width

    def run(self, x: Floats, inputs: Floats, features: Floats | None) -> tuple[Floats, Trace]:
        """The fitted model's outputs, then each member's, not yet limited to -1..1."""
        trace = self._stack.run(self._stack.weights(x, features) + self._noise, inputs)
        outputs = trace.outputs[..., : self._width]
        if self._alone:
            return outputs, trace
        return outputs[:, :1] + (outputs - outputs[:, :1]) * (1 / LINEARISATION), trace

    def gradient(self, trace: Trace, by_outputs: Floats) -> Floats:
        """By the nominal weights, given the gradient by the outputs of `run`."""
        through = np.zeros(trace.outputs.shape)
        through[..., : self._width] = by_outputs * (1 if self._alone else 1 / LINEARISATION)
        if not self._alone:
            through[:, 0, :, : self._width] += (1 - 1 / LINEARISATION) * by_outputs.sum(axis=1)
        # A straight-through estimate of the weight law keeps its sign and crosses flat stretches.
        by_weight = self._stack.gradient(trace, through, FLAT_SPOT) * self._stack.gains
        total: Floats = by_weight.sum(axis=1)
        return total


def risk(task: Task, outputs: Floats, rows: Rows) -> Floats:
    """The rows' mean smooth cost, as the ADC would read them. Leading axes remain."""
    seen = outputs if task.readout_from else (task.gain * outputs).clip(-1, 1)
    mean: Floats = task.goal.risks(seen, task.targets[rows]).mean(axis=-1)
    return mean
