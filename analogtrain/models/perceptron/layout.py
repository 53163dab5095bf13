"""The perceptron's parameters and their prior.

For a nominal weight u:

    weight = exp(layer_slope + slope) * ((1 + gain) * (u + law terms) + offset)
    neuron = (1 + swing) * a blend of rising curves, mostly the stated one, + small ripples
    output = (1 + output_gain) * neuron + output_offset
"""

from functools import lru_cache

import numpy as np

from analogtrain import network
from analogtrain.arrays import Floats
from analogtrain.board import BoardSpec
from analogtrain.errors import InputError
from analogtrain.models.prior import Prior

# Neuron shapes are tables over these sums, and straight lines beyond.
GRID_STEP = 1 / 32
GRID = np.arange(-640, 641) * GRID_STEP
STEEPNESSES = np.array([0.08, 0.25, 0.6, 2.5])
# Each curve's share of a neuron that nothing is known of: the stated one, tanh at each steepness,
# a hard limiter, and two rectifiers. Shares stay positive, as a falling neuron traps the fit.
SHARES = np.array([0.7, 0.08, 0.1, 0.08, 0.05, 0.02, 0.02, 0.02])
RIPPLE_CENTRES = np.linspace(-3.3, 3.3, 12)  # in asinh(2 * sum), so they crowd near zero
LAW_DEGREES = np.arange(2, 7, dtype=np.float32)[:, None]
NEURON_OFFSET = 0.2  # the prior std, where no bias stands for it
USEFUL_WEIGHT = 4.0  # enough to saturate a neuron, however wide the stated range


def stated_layers(spec: BoardSpec) -> tuple[int, ...]:
    if spec.layers is None:
        raise InputError("a model of a board needs its wiring: state the board's layers")
    return spec.layers


class Layout:
    """The prior, and the neuron and layer that each weight belongs to."""

    def __init__(self, spec: BoardSpec) -> None:
        self.spec, self.layers = spec, stated_layers(spec)
        widths, depth = self.layers[1:], len(self.layers) - 1
        cells = [cells for _, cells in network.matrix_shapes(self.layers, spec.bias)]
        self.fan_ins = np.repeat(cells, widths)  # with any bias
        self.neuron_of = np.repeat(np.arange(sum(widths)), self.fan_ins)
        self.layer_of = np.repeat(np.arange(depth), widths)
        self.firsts = np.cumsum(self.fan_ins) - self.fan_ins  # each neuron's first weight
        self.biased = network.for_each_layer(spec.bias, self.layers)
        self.biases = (self.firsts + self.fan_ins - 1)[np.repeat(self.biased, widths)]
        self.half_span = (spec.highs - spec.lows) / 2
        self.units = np.minimum(self.half_span, USEFUL_WEIGHT)
        self.unit = float(self.units.max())
        self.middles, self.shape_terms = _shapes(spec.neurons)
        self._law_size = (self.units / USEFUL_WEIGHT).astype(np.float32)
        self._full_loads = self.fan_ins * np.broadcast_to(spec.highs, spec.weights)[self.firsts]

        offsets = np.full(spec.weights, 0.02 * self.units)
        offsets[self.biases] = 0.4  # also stands for the neuron's own offset
        # A neuron's swing, the logarithm of each curve's share, its level, and its ripples.
        counts = [1, len(SHARES), 1, len(RIPPLE_CENTRES)]
        # The first three belong to single neurons. The others are shared, and few.
        stds = {
            "gain": np.full(spec.weights, 0.3),
            "offset": offsets,
            "slope": np.full(sum(widths), 0.3),
            "layer_slope": np.full(depth, 0.25),
            "law": np.array([0.2, 0.15, 0.1, 0.03, 0.02, 0.02, 0.03, 0.02, 0.03, 0.03, 0.05]),
            "input_bend": np.full(2, 0.02),
            "shape": np.repeat([0.15, 1.0, 0.03, 0.01], counts),
            "layer_shape": np.tile(np.repeat([0.1, 0.3, 0.03, 0.005], counts), depth),
            "output_gain": np.full(spec.outputs, 0.05),
            "output_offset": np.full(spec.outputs, 0.03),
        }
        # Neurons that have no bias, whose offsets so need parameters of their own.
        self.unbiased = {
            layer: f"neuron_offset_{layer}" for layer in range(depth) if not self.biased[layer]
        }
        stds |= {name: np.full(widths[n], NEURON_OFFSET) for n, name in self.unbiased.items()}
        self.prior = prior = Prior(**{name: (0, std) for name, std in stds.items()})
        self.parts, self.size, self.local_size = prior.parts, prior.size, prior.parts["slope"].stop
        self.schematic = np.zeros(self.size)
        shares = self.parts["shape"].start + 1 + np.arange(len(SHARES))
        self.schematic[shares] = -30
        self.schematic[shares[0]] = -np.log(SHARES[0])

        # Biases have a scale of their own. The broad features of a neuron's shape keep their
        # stated one: they trade against each other, and a learnt scale would run away.
        prior.groups[self.parts["offset"].start + self.biases] = len(stds)
        shapes = slice(self.parts["shape"].start, self.parts["layer_shape"].stop)
        prior.fixed[shapes] = np.tile(np.repeat([True, True, False, False], counts), depth + 1)

    def law_terms(self, nominal: Floats) -> Floats:
        """(..., terms, weights): the ways in which all cells may depart from `nominal` alike."""
        place = (nominal - self.spec.lows) / self.half_span - 1
        terms = np.zeros((*place.shape[:-1], 11, place.shape[-1]), np.float32)
        terms[..., 0, :] = 1
        angle = np.arccos(place.clip(-1, 1), dtype=np.float32)
        terms[..., 1:6, :] = np.cos(angle[..., None, :] * LAW_DEGREES)
        # Sign-and-magnitude cells have a kink or a gap at zero.
        terms[..., 6, :] = np.abs(place)
        terms[..., 7, :] = np.sign(place)
        terms[..., :8, :] *= self._law_size
        # Crosstalk from either neighbour, and the load that a neuron's cells put on each other.
        terms[..., 8, 1:] = nominal[..., :-1]
        terms[..., 9, :-1] = nominal[..., 1:]
        load = np.add.reduceat(np.abs(nominal), self.firsts, axis=-1) / self._full_loads
        terms[..., 10, :] = nominal * load[..., self.neuron_of]
        return terms


@lru_cache(maxsize=8)
def layout_of(spec: BoardSpec) -> Layout:
    return Layout(spec)


def input_terms(inputs: Floats) -> Floats:
    """(2, ...): how the input stage may bend signals between its end points."""
    bulge = 1 - inputs * inputs
    return np.array([bulge, bulge * inputs])


def blend(values: Floats) -> tuple[Floats, Floats]:
    """From a neuron's values: the amount of each shape term, and each curve's share."""
    shares = SHARES * np.exp(np.minimum(values[..., 1 : 1 + len(SHARES)], 8))
    amounts = values[..., 1:].copy()
    amounts[..., : len(SHARES)] = shares * (1 + values[..., :1])
    return amounts, shares


def _shapes(neurons: network.Neurons) -> tuple[Floats, Floats]:
    """The middle of each layer's swing, and its terms (layers, terms, grid)."""
    middles = np.array([0.5 * neuron.unipolar for neuron in neurons[:-1]] + [0.0])
    return middles, (1 - middles[:, None, None]) * np.array([_curves(each) for each in neurons])


def _curves(activation: network.Activation) -> Floats:
    return np.vstack(
        [
            activation.to_outputs(activation.shape(GRID)),
            np.tanh(STEEPNESSES[:, None] * GRID),
            GRID.clip(-1, 1),
            np.tanh(np.maximum(GRID, 0)),
            np.tanh(np.minimum(GRID, 0)),
            np.ones_like(GRID),
            np.exp(-(((np.arcsinh(2 * GRID) - RIPPLE_CENTRES[:, None]) / 0.7) ** 2)),
        ]
    )
