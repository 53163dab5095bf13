"""`Sample`: readings a row each, and a function's predictions and slopes at them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.board import BoardSpec
from analogtrain.fitting.function import tuning
from analogtrain.fitting.readings import Readings
from analogtrain.models import Model


def span(spec: BoardSpec) -> float:
    return spec.weight_range - spec.lowest


def call_work(spec: BoardSpec, rows: int) -> int:
    return (rows + tuning.CALL_ROWS) * (spec.weights + tuning.CALL_WEIGHTS)


def rows_within(spec: BoardSpec, work: int) -> int:
    """The rows of a call that costs so much."""
    return work // (spec.weights + tuning.CALL_WEIGHTS) - tuning.CALL_ROWS


def distances(spec: BoardSpec, first: Floats, second: Floats) -> Floats:
    """Between two lists of weights, in units of the usual distance between random ones."""
    from scipy.spatial.distance import cdist

    found: Floats = cdist(first, second) / (span(spec) * np.sqrt(spec.weights / 6))
    return found


def inwards(spec: BoardSpec, weights: Floats) -> Floats:
    """A step for each weight that stays within its range, where the function surely holds."""
    step = tuning.DIFFERENCE_STEP * span(spec)
    return np.where(weights + step > spec.highs, -step, step)


def unrelated(spec: BoardSpec, readings: Readings, most: int) -> Ints:
    """Readings that are spread over the weights, the oldest first. Designs crowd together."""
    weights = spec.to_weights(readings.codes)
    apart = distances(spec, weights, weights) > tuning.SPREAD_DISTANCE
    kept = np.zeros(len(weights), bool)
    for write in range(len(weights)):
        kept[write] = apart[write, kept].all() or spec.weights < tuning.CROWDED_WEIGHTS
    place = np.arange(len(readings)) - np.searchsorted(readings.sets, readings.sets)
    return np.flatnonzero(kept[readings.sets] & (place < tuning.SPREAD_ROWS))[:most]


@dataclass(frozen=True, eq=False)
class Sample:
    model: Model
    weights: Floats
    inputs: Floats
    outputs: Floats  # the first of the board's

    @classmethod
    def of(cls, model: Model, readings: Readings, rows: Ints) -> Self:
        weights = model.spec.to_weights(readings.codes[readings.sets[rows]])
        return cls(model, weights, readings.inputs[rows], readings.outputs[rows])

    @property
    def work(self) -> int:
        """Of one prediction."""
        return call_work(self.model.spec, len(self.inputs))

    def predict(self, values: Floats) -> Floats:
        p = self.model.prior.parameters(values)
        return self.model.predict(p, self.weights, self.inputs)[:, : self.outputs.shape[1]]

    def by_weight(self, values: Floats) -> Floats:
        """(readings * outputs, weights)"""
        trace = (instance := self.model.at(values)).run(self.weights, self.inputs[:, None])
        return instance.by_weight(trace)[:, 0, : self.outputs.shape[1]].reshape(
            self.outputs.size, -1
        )
