"""`BoardModel`: what a board with given imperfections would read."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from analogtrain import network
from analogtrain.arrays import Floats, Ints
from analogtrain.board import BoardSpec
from analogtrain.errors import InputError
from analogtrain.models.base import Instance, Trace
from analogtrain.models.perceptron.layout import GRID, GRID_STEP, blend, input_terms, layout_of


class Pass(NamedTuple):
    """What derivatives need of a forward pass, layer by layer."""

    matrices: list[Floats]
    signals: list[Floats]
    sums: list[Floats]
    slopes: list[Floats]


class BoardModel(Instance):
    """A perceptron with a value for each parameter of its `Layout`; the schematic by default."""

    def __init__(self, spec: BoardSpec, values: Floats | None = None) -> None:
        self.spec = spec
        self.layout = layout = layout_of(spec)
        self.values = layout.schematic if values is None else values
        log_slopes = self.part("slope") + self.part("layer_slope")[..., layout.layer_of]
        self.scales = np.exp(log_slopes.clip(-8, 8))[..., layout.neuron_of]
        self.gains = self.scales * (1 + self.part("gain"))
        self.offsets = self.scales * self.part("offset")
        self.swings = 1 + self.part("output_gain")[..., None, :]

        stack, depth = self.values.shape[:-1], len(layout.middles)
        own = self.part("layer_shape").reshape(*stack, depth, -1)
        self.amounts, self.shares = blend(own + self.part("shape")[..., None, :])
        self._lines = []  # of each layer: the slope and the intercept in each interval of `GRID`
        for layer, terms in enumerate(layout.shape_terms):
            table = self.amounts[..., layer, :] @ terms
            slopes = (table[..., 1:] - table[..., :-1]) * (1 / GRID_STEP)
            intercepts = table[..., :-1] - slopes * GRID[:-1] + layout.middles[layer]
            self._lines.append((slopes.ravel(), intercepts.ravel()))
        self._law = self.part("law")[..., None, :].astype(np.float32)
        self._table_starts = (len(GRID) - 1) * np.arange(*stack)[:, None, None] if stack else 0

    def part(self, name: str) -> Floats:
        """The values of one kind of parameter, such as "gain"."""
        return self.values[..., self.layout.parts[name]]

    def weights(self, nominal: Floats, features: Floats | None = None) -> Floats:
        """With each neuron's slope and offset folded in."""
        weights: Floats = self.gains * self.typical(nominal, features) + self.offsets
        return weights

    def typical(self, nominal: Floats, law_terms: Floats | None = None) -> Floats:
        """What a typical cell makes of these nominal weights."""
        terms = self.layout.law_terms(nominal) if law_terms is None else law_terms
        departure: Floats = (self._law @ terms)[..., 0, :]
        return nominal + departure

    def curve(self, layer: int, sums: Floats) -> Floats:
        """The shape of one layer's neurons. The model must not be a stack."""
        slopes, intercepts = (part.take(grid_cells(sums)) for part in self._lines[layer])
        signals: Floats = slopes * sums + intercepts
        return signals

    def run(self, weights: Floats, inputs: Floats) -> Trace:
        slopes, unbiased = [], self.layout.unbiased

        def neuron(layer: int, sums: Floats) -> Floats:
            if layer in unbiased:
                sums = sums + self.part(unbiased[layer])[..., None, :]
            cells = grid_cells(sums) + self._table_starts
            slope, intercept = self._lines[layer]
            slopes.append(slope.take(cells))
            signal: Floats = slopes[-1] * sums
            signal += intercept.take(cells)
            return signal

        terms = input_terms(inputs)
        bent = (self.part("input_bend") @ terms.reshape(len(terms), -1)).reshape(
            *self.values.shape[:-1], *inputs.shape
        )
        bent += inputs
        matrices = self.spec.split(weights)
        signals, sums = network.forward(matrices, bent, neuron)
        outputs = signals[-1] * self.swings + self.part("output_offset")[..., None, :]
        return Trace(outputs, Pass(matrices, signals, sums, slopes))

    def gradient(self, trace: Trace, by_outputs: Floats, flat_spot: float = 0.0) -> Floats:
        matrices, signals, _, slopes = trace.saved
        slopes = [*slopes[:-1], slopes[-1] + flat_spot]
        deltas = network.backward(matrices, slopes, by_outputs * self.swings)
        return network.weight_gradient(signals, deltas, self.spec.bias)

    def to_arrays(self) -> dict[str, Floats]:
        return {name: self.part(name).copy() for name in self.layout.parts}

    @classmethod
    def from_arrays(cls, spec: BoardSpec, arrays: Mapping[str, Floats]) -> "BoardModel":
        """The model that gave these arrays. Other keys are ignored."""
        parts = layout_of(spec).parts
        for name, part in parts.items():
            if name not in arrays or np.shape(arrays[name]) != (part.stop - part.start,):
                raise InputError(f"this is not a model of this board: its {name!r} does not fit")
        values = np.concatenate([np.asarray(arrays[name], np.float64) for name in parts])
        if not np.isfinite(values).all():
            raise InputError("the model holds values that are not finite")
        return cls(spec, values)


def grid_cells(sums: Floats) -> Ints:
    """The interval of `GRID` that each sum falls in, or the nearest one."""
    places = sums * (1 / GRID_STEP)
    places += len(GRID) // 2
    np.minimum(np.maximum(places, 0, out=places), len(GRID) - 2, out=places)
    return places.astype(np.int64)
