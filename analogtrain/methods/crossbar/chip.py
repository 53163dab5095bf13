"""The few things about a large board that move its outputs, and its arithmetic in float32."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from analogtrain import network
from analogtrain.arrays import Floats
from analogtrain.board import BoardSpec
from analogtrain.methods.crossbar import tuning
from analogtrain.models.perceptron.layout import stated_layers
from analogtrain.state import Stateful

TAIL = network.ACTIVATIONS["diode"]  # what a neuron that never quite saturates adds
LAW_POINTS = 257
# Twelve equally likely values of a standard normal.
QUANTILES = np.array([[[NormalDist().inv_cdf((n + 0.5) / 12)]] for n in range(12)], np.float32)


class Chip(Stateful):
    """A weight law, a neuron shape for each layer, and the sizes of the errors of single cells.

    Nominal weights are those that codes stand for; true weights are what the cells then hold.
    """

    def __init__(self, spec: BoardSpec) -> None:
        self._spec, self._layers = spec, stated_layers(spec)
        self._stated = spec.neurons
        self._ranges = network.for_each_layer(spec.layer_ranges or spec.weight_range, self._layers)
        self._steps = [float(m.flat[0]) for m in spec.split(np.full(spec.weights, spec.code_steps))]
        self._highs = spec.highs.astype(np.float32) if spec.layer_ranges else spec.highs
        self.law: Floats = np.zeros(3)  # the error of all codes, a bow and an S-curve
        self.shapes: Floats = np.zeros((len(self._layers) - 1, 3))  # extra swing, tail and level
        self.write_noise = 0.0  # a share of the range
        self.mismatch = tuning.USUAL_MISMATCH  # a share of each weight

    @property
    def fan_ins(self) -> tuple[int, ...]:
        return self._layers[:-1]

    @property
    def ranges(self) -> tuple[float, ...]:
        return self._ranges

    @property
    def output_scale(self) -> float:
        """The size of the last sums at which outputs near their rails, beside that of tanh's."""
        return 1.0 if self._stated[-1].saturates else tuning.LINEAR_SCALE

    def split(self, weights: Floats) -> list[Floats]:
        return self._spec.split(weights)

    def true(self, nominal: Floats) -> Floats:
        true: Floats = self._highs * self.bent(nominal.astype(np.float32) / self._highs)
        return true

    def bent(self, place: Floats) -> Floats:
        """The law, in shares of the range."""
        zero, bow, curve = self.law.tolist()
        bent: Floats = zero + (1 - place * place) * (bow + curve * place)
        return place + bent

    def nominal(self, true: Floats) -> Floats:
        """The inverse of `true`, on the nearest codes."""
        spec = self._spec
        grid = np.linspace(spec.lowest / spec.weight_range, 1, LAW_POINTS)
        law = np.maximum.accumulate(self.bent(grid.astype(np.float32)))
        return spec.rounded(spec.highs * np.interp(true / spec.highs, law, grid))

    def cell_error(self, layer: int) -> float:
        """The std of a true weight about its law, apart from the mismatch of its gain."""
        error = self._ranges[layer] * np.hypot(self.write_noise, tuning.CELL_ERROR)
        return float(np.hypot(error, self._steps[layer] / np.sqrt(12)))

    def cell_errors(self) -> Floats:
        """The same, for each weight."""
        errors = [self.cell_error(layer) for layer in range(len(self._ranges))]
        return np.asarray(self._spec.each_weight(errors), np.float32)

    def sum_errors(self, layer: int, matrix: Floats, signal: Floats) -> Floats:
        """(rows, neurons): the std that the cells' errors give each sum."""
        cells = self.cell_error(layer) ** 2 + self.mismatch**2 * np.mean(matrix * matrix, axis=1)
        return np.outer(np.sqrt(np.vecdot(signal, signal) + 1), np.sqrt(cells))

    def neuron(self, layer: int, sums: Floats) -> Floats:
        swing, tail, level = self.shapes[layer].tolist()
        signal: Floats = (1 + swing) * self._stated(layer, sums) + tail * TAIL.shape(sums) + level
        return signal

    def shape_terms(self, layer: int, sums: Floats) -> tuple[Floats, Floats, Floats]:
        """The neuron's derivatives by its `shapes`."""
        return self._stated(layer, sums), TAIL.shape(sums), np.ones_like(sums)

    def slope(self, layer: int, sums: Floats, width: float) -> Floats:
        """The neuron's slope, spread over `width` so that saturated neurons still learn."""
        swing, tail, _ = self.shapes[layer].tolist()
        near = sums / width
        stated = self._stated[layer].slope(near, self._stated(layer, near))
        stated = stated.astype(sums.dtype, copy=False)
        slope: Floats = (1 + swing) * stated + tail * TAIL.slope(near, near)
        return slope / width

    def to_outputs(self, signal: Floats) -> Floats:
        return self._stated[-1].to_outputs(signal).clip(-1, 1)

    def outputs(self, true: Floats, inputs: Floats) -> Floats:
        inputs = inputs.astype(np.float32, copy=False)
        return self.to_outputs(network.forward(self.split(true), inputs, self.neuron)[0][-1])

    def expected(self, true: Floats, inputs: Floats) -> Floats:
        """The mean outputs over the cells' errors, which make every neuron look softer."""
        signal, variance = inputs, None
        for layer, matrix in enumerate(self.split(true)):
            errors = self.sum_errors(layer, matrix, signal)
            if variance is not None:
                errors = np.sqrt(errors**2 + variance @ matrix[:, : variance.shape[1]].T ** 2)
            spread = self.neuron(layer, network.weighted_sums(matrix, signal) + QUANTILES * errors)
            signal, variance = spread.mean(axis=0), spread.var(axis=0)
        mean: Floats = self.to_outputs(spread).mean(axis=0)
        return mean

    def deltas(
        self,
        matrices: Sequence[Floats],
        sums: list[Floats],
        widths: Sequence[float],
        by_last_sums: Floats,
    ) -> list[Floats]:
        """A gradient by each layer's sums, passed back through slopes of those widths."""
        slopes = [self.slope(n, z, widths[n]) for n, z in enumerate(sums[:-1])]
        return network.backward(matrices, [*slopes, np.ones_like(by_last_sums)], by_last_sums)
