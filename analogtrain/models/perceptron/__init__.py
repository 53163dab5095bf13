"""The model of a board that states its `layers`: a dense network with analog imperfections."""

from functools import cached_property

import numpy as np

from analogtrain import network
from analogtrain.arrays import Bools, Floats, Ints
from analogtrain.board import BoardSpec
from analogtrain.models.base import Instance, Model, Trace
from analogtrain.models.perceptron.board_model import BoardModel
from analogtrain.models.perceptron.jacobian import FactoredJacobian
from analogtrain.models.perceptron.layout import layout_of, stated_layers
from analogtrain.models.prior import Prior

__all__ = ["BoardModel", "Perceptron"]

MOST = {"weights": 50_000, "neurons": 2000, "outputs": 200}  # that can be fitted
START_GAIN = 1.5  # the std of a random neuron's sum, for inputs of size one


class Perceptron(Model):
    differenced = False

    def __init__(self, spec: BoardSpec) -> None:
        self.spec, self.layers = spec, stated_layers(spec)

    @cached_property
    def prior(self) -> Prior:  # type: ignore[override]  # made on demand: few methods need it
        return layout_of(self.spec).prior

    def predict(self, p: dict[str, Floats], weights: Floats, inputs: Floats) -> Floats:
        board = BoardModel.from_arrays(self.spec, p)
        return board.run(board.weights(weights), inputs[:, None]).outputs[:, 0]

    def at(self, values: Floats) -> BoardModel:
        return BoardModel(self.spec, values)

    def schematic(self) -> Instance:
        return IdealNetwork(self)

    def features(self, nominal: Floats) -> Floats:
        return layout_of(self.spec).law_terms(nominal)

    def jacobian(
        self, values: Floats, nominal: Floats, inputs: Floats, width: int, features: Floats | None
    ) -> FactoredJacobian:
        law_terms = self.features(nominal) if features is None else features
        return FactoredJacobian(self.at(values), nominal, inputs, width, law_terms)

    def other_starts(self) -> list[Floats]:
        """Every layer inverts, or one does. No descent crosses the dead cells on the way there."""
        layout = layout_of(self.spec)
        layer = layout.layer_of[layout.neuron_of]
        inverted = [layer >= 0, *(layer == each for each in range(len(self.layers) - 1))]
        starts = np.zeros((len(inverted), layout.size))
        starts[:, layout.parts["gain"]] = -2.0 * np.array(inverted)
        return list(starts)

    def too_large(self) -> str | None:
        counts = self.spec.weights, sum(self.layers[1:]), self.spec.outputs
        limits = zip(MOST.items(), counts, strict=True)
        return next((f"{most:,} {name}" for (name, most), count in limits if count > most), None)

    def floats_per_reading(self, outputs: int) -> int:
        neurons = sum(self.layers[1:])
        return 3 * outputs * (2 * self.spec.outputs + neurons + 100) + 70 * neurons

    def weight_groups(self) -> Ints:
        return layout_of(self.spec).neuron_of

    def output_weights(self) -> Bools:
        width, cells = network.matrix_shapes(self.layers, self.spec.bias)[-1]
        return np.arange(self.spec.weights)[::-1] < width * cells

    def unsaturated_shares(self) -> Floats:
        layout = layout_of(self.spec)
        shares: Floats = 2.0 / (self.spec.highs * np.sqrt(layout.fan_ins[layout.neuron_of]))
        self.spec.split(shares)[0][:, : self.spec.inputs] = 1
        return np.minimum(shares, 1)

    def useful_weight(self) -> float:
        return layout_of(self.spec).unit

    def random_weights(self, rng: np.random.Generator, count: int) -> Floats:
        layout, spec = layout_of(self.spec), self.spec
        std = np.minimum(START_GAIN / np.sqrt(layout.fan_ins[layout.neuron_of]), layout.units / 2)
        std = np.maximum(std, spec.code_steps / 4)
        x = rng.normal(0, std, (count, spec.weights))
        return (np.abs(x) if spec.unipolar else x).clip(spec.lows, spec.highs)

    def initial_std(self) -> float:
        gain = 2.0 if self.spec.neurons[0].unipolar else 1.0
        return float(min(gain, self.spec.weight_range) / np.sqrt(self.spec.inputs))


class IdealNetwork(Instance):
    """The perceptron with no imperfections, in exact and faster arithmetic."""

    def __init__(self, model: Perceptron) -> None:
        super().__init__(model, np.empty(0))
        self._neurons = model.spec.neurons

    def run(self, weights: Floats, inputs: Floats) -> Trace:
        matrices = self.spec.split(weights)
        signals, sums = network.forward(matrices, inputs, self._neurons)
        return Trace(self._neurons[-1].to_outputs(signals[-1]), (matrices, signals, sums))

    def gradient(self, trace: Trace, by_outputs: Floats, flat_spot: float = 0.0) -> Floats:
        matrices, signals, sums = trace.saved
        layers = zip(self._neurons, sums, signals[1:], strict=True)
        slopes = [neuron.slope(z, y) + flat_spot for neuron, z, y in layers]
        by_signal = 2 * by_outputs if self._neurons[-1].unipolar else by_outputs
        deltas = network.backward(matrices, slopes, by_signal)
        return network.weight_gradient(signals, deltas, self.spec.bias)
