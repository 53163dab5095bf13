"""`Model`, a family of boards, and `Instance`, one member of it.

A new model gives only `prior` and `predict`. It is then fitted as a plain function, by finite
differences. A model with derivatives of its own is not `differenced`, and gives `jacobian`.
"""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from analogtrain.arrays import Bools, Floats, Ints
from analogtrain.board import BoardSpec
from analogtrain.models.jacobian import Jacobian
from analogtrain.models.prior import Prior
from analogtrain.models.trial import try_out

SWING_ROWS, LEAST_SWING = 64, 1e-3
DIFFERENCE_STEP = 1e-4  # as a share of the weight range
PREDICTED_VALUES = 1_000_000  # weights held at once while predicting
MOST_DIFFERENCED = 1000  # parameters, and weights: each adds a prediction to every derivative


class Model(ABC):
    """What a board would read, as a function of unknown parameters."""

    prior: Prior
    spec: BoardSpec  # set by `for_board`
    differenced = True  # it has no derivatives of its own, so it is fitted as a plain function
    fault: str | None = None  # how `predict` first failed during a run

    @abstractmethod
    def predict(self, p: dict[str, Floats], weights: Floats, inputs: Floats) -> Floats:
        """(readings, outputs), from nominal (readings, weights) and (readings, inputs)."""

    def unguarded(self, p: dict[str, Floats], weights: Floats, inputs: Floats) -> Any:
        """`predict` with its mistakes left in, where a model hides them from a run."""
        return self.predict(p, weights, inputs)

    def for_board(self, spec: BoardSpec) -> "Model":
        """A copy that knows the board's spec, or an error if `predict` does not suit it."""
        model = copy(self)
        model.spec = spec
        try_out(model.unguarded, model.prior, spec)
        return model

    def at(self, values: Floats) -> "Instance":
        return Instance(self, values)

    def schematic(self) -> "Instance":
        """The board as it was designed."""
        return self.at(np.zeros(self.prior.size))

    def features(self, nominal: Floats) -> Floats | None:
        """Whatever is worth computing once from weights that many instances will be run on."""
        return None

    def jacobian(
        self, values: Floats, nominal: Floats, inputs: Floats, width: int, features: Floats | None
    ) -> Jacobian:
        """Of the first `width` outputs, at (groups, weights) and (groups, patterns, inputs)."""
        raise NotImplementedError("a model that is not `differenced` gives its own")

    def other_starts(self) -> list[Floats]:
        """Values to fit from when the schematic's lead nowhere."""
        return []

    def too_large(self) -> str | None:
        """The limit on fitting that this model is past, if any."""
        if max(self.prior.size, self.spec.weights) > MOST_DIFFERENCED:
            return f"{MOST_DIFFERENCED:,} parameters and weights of a model without derivatives"
        return None

    def floats_per_reading(self, outputs: int) -> int:
        """The memory that fitting takes for each reading of that many outputs."""
        raise NotImplementedError("a model that is not `differenced` gives its own")

    @property
    def phases(self) -> Ints:
        """Which parameters are angles that may lie anywhere on the circle."""
        return np.flatnonzero(self.prior.circular if self.differenced else [])

    def swing(self) -> float:
        """The std of the schematic's outputs, over random weights and inputs."""
        rng, spec = np.random.default_rng(0), self.spec
        inputs = rng.uniform(spec.lowest_input, 1, (SWING_ROWS, spec.inputs))
        p = self.prior.parameters(self.prior.draw_phases(rng))
        outputs = self.predict(p, self.random_weights(rng, SWING_ROWS), inputs)
        return float(np.clip(np.std(outputs, axis=0).mean(), LEAST_SWING, 1))

    def weight_groups(self) -> Ints:
        """The group of each weight. Those of a group act together, as a neuron's do."""
        return np.arange(self.spec.weights)

    def output_weights(self) -> Bools:
        """The weights nearest to the outputs."""
        return np.ones(self.spec.weights, bool)

    def unsaturated_shares(self) -> Floats:
        """Each weight's size, as a share of the range, at which small inputs saturate nothing."""
        return np.ones(self.spec.weights)

    def useful_weight(self) -> float:
        """How far a weight is worth moving; it scales the steps of a design."""
        return (self.spec.weight_range - self.spec.lowest) / 2

    def random_weights(self, rng: np.random.Generator, count: int) -> Floats:
        """(count, weights) to start a design from."""
        return rng.uniform(self.spec.lowest, self.spec.weight_range, (count, self.spec.weights))

    def initial_std(self) -> float:
        """Of the weights from which the schematic is trained."""
        return self.useful_weight()


@dataclass(frozen=True, eq=False)
class Trace:
    """A forward pass, with what `Instance.gradient` needs of it."""

    outputs: Floats  # before the ADC limits them to -1..1
    saved: Any


class Instance:
    """A model with a value for each parameter.

    `values` may be (members, parameters): a stack, whose axis is the weights' last leading one.
    """

    gains: Floats = np.ones(())  # the slope of `weights`

    def __init__(self, model: Model, values: Floats) -> None:
        self._model, self.spec, self.values = model, model.spec, values

    def weights(self, nominal: Floats, features: Floats | None = None) -> Floats:
        """The effective weights, which `run` takes and write noise acts on."""
        return nominal + np.zeros((*self.values.shape[:-1], 1))

    def run(self, weights: Floats, inputs: Floats) -> Trace:
        """(..., weights) and (..., patterns, inputs) give (..., patterns, outputs)."""
        return Trace(self._outputs(self.values, weights, inputs), (weights, inputs))

    def gradient(self, trace: Trace, by_outputs: Floats, flat_spot: float = 0.0) -> Floats:
        """By the effective weights, summed over patterns, given the gradient by the outputs.

        A model that saturates may add `flat_spot` to its slopes, to let a descent move there.
        """
        total: Floats = (by_outputs[..., None] * self.by_weight(trace)).sum(axis=(-3, -2))
        return total

    def true_weights(self, codes: Ints) -> Floats:
        """The effective weights that these codes give."""
        return self.weights(self.spec.to_weights(codes))

    def predict(self, codes: Ints, inputs: Floats) -> Floats:
        """(patterns, outputs), under one set of codes or under a set for each pattern."""
        codes, inputs = np.asarray(codes), np.asarray(inputs, np.float64)
        if codes.ndim == 1:
            return self.run(self.true_weights(codes), inputs).outputs.clip(-1, 1)
        rows = max(1, PREDICTED_VALUES // self.spec.weights)
        pieces = [
            self.run(self.true_weights(codes[at : at + rows]), inputs[at : at + rows, None]).outputs
            for at in range(0, len(inputs), rows)
        ]
        return np.concatenate(pieces)[:, 0].clip(-1, 1)

    def _outputs(self, values: Floats, weights: Floats, inputs: Floats) -> Floats:
        if values.ndim == 2:
            members = zip(values, np.moveaxis(weights, -2, 0), strict=True)
            return np.stack([self._outputs(*member, inputs) for member in members], axis=-3)
        shape = np.broadcast_shapes((*weights.shape[:-1], 1), inputs.shape[:-1])
        rows = (
            np.broadcast_to(each, (*shape, each.shape[-1])).reshape(-1, each.shape[-1])
            for each in (weights[..., None, :], inputs)
        )
        outputs = self._model.predict(self._model.prior.parameters(values), *rows)
        return np.reshape(outputs, (*shape, -1))

    def by_weight(self, trace: Trace) -> Floats:
        """(..., patterns, outputs, weights). Steps go inwards, where the model surely holds."""
        spec, outputs, (weights, inputs) = self.spec, trace.outputs, trace.saved
        weights = np.broadcast_to(weights, (*outputs.shape[:-2], spec.weights))
        inwards = np.where(weights > (spec.lowest + spec.weight_range) / 2, -1, 1)
        steps = DIFFERENCE_STEP * spec.weight_range * inwards
        moved = np.moveaxis(weights[..., None, :] + steps[..., None] * np.eye(spec.weights), -2, 0)
        rises = np.moveaxis(self.run(moved, inputs).outputs - outputs, 0, -1)
        slopes: Floats = rises / steps[..., None, None, :]
        return slopes
