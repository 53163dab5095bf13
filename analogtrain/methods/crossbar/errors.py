"""What the cells of the written designs truly hold, as far as their readings tell."""

import numpy as np

from analogtrain import network
from analogtrain.arrays import Floats, Ints
from analogtrain.board import BoardSpec
from analogtrain.methods.adam import Adam
from analogtrain.methods.crossbar import tuning
from analogtrain.methods.crossbar.chip import Chip
from analogtrain.state import Stateful


class Errors(Stateful):
    """The likeliest gain and offset of each neuron and each cell, under Gaussian priors.

    A cell whose writes are noisy gets another offset whenever it is rewritten. The fit also
    corrects the chip's neuron shapes, since the survey saw them only under random weights.
    """

    def __init__(self, spec: BoardSpec, chip: Chip, inputs: Floats) -> None:
        self._chip, self._inputs, self._bias = chip, inputs, spec.bias
        matrices = spec.split(np.arange(spec.weights, dtype=np.float64))
        self._sizes = [matrix.shape[1] for matrix in matrices for _ in matrix]
        biases = [m[:, fan_in:].ravel() for m, fan_in in zip(matrices, chip.fan_ins, strict=True)]
        self._biases = np.concatenate(biases).astype(np.int64)
        self._ends = np.cumsum(
            [chip.shapes.size, len(self._sizes), len(self._biases), spec.weights]
        )
        # In stds of the priors: shapes, neurons' gains and offsets, cells' gains and offsets.
        self.unknowns: Floats = np.zeros(self._ends[-1], np.float32)
        self.meant: list[Floats] = []  # for each write, what the law makes of its codes
        self.places: list[Ints] = []  # and where each cell's offset is among the unknowns
        self.rows: list[Ints] = []
        self.readings: list[Floats] = []

    def add(self, x: Floats, rows: Ints, readings: Floats) -> None:
        meant, places, drawn = self._chip.true(x), np.arange(len(x)), np.full(len(x), True)
        if self.meant:
            places = self.places[-1].copy()
            drawn = (meant != self.meant[-1]) & bool(self._chip.write_noise)
        count = int(drawn.sum())
        places[drawn] = len(self.unknowns) + np.arange(count)
        self.unknowns = np.pad(self.unknowns, (0, count))
        self.meant, self.places = [*self.meant, meant], [*self.places, places]
        self.rows, self.readings = [*self.rows, rows], [*self.readings, readings]

    def held(self) -> Floats:
        scales, gains, offsets = self._parts()
        return scales * (gains * self.meant[-1] + offsets + self._own_offsets(self.places[-1]))

    def lasting(self) -> Floats:
        """Each cell's gain, and the part of its offset that outlasts a rewrite."""
        scales, gains, offsets = self._parts()
        if not self._chip.write_noise:
            offsets = offsets + self._own_offsets(self.places[-1])
        return np.array([scales * gains, scales * offsets])

    def _own_offsets(self, places: Ints) -> Floats:
        return self._chip.cell_errors() * self.unknowns[places]

    def _parts(self) -> tuple[Floats, Floats, Floats]:
        """For each cell: its neuron's gain, its own, and its neuron's offset if it is a bias."""
        _, scales, shifts, gains, _ = np.split(self.unknowns, self._ends)
        offsets = np.zeros_like(gains)
        offsets[self._biases] = tuning.NEURON_OFFSET * shifts
        scales = np.repeat(np.exp(tuning.NEURON_GAIN * scales), self._sizes)
        return scales, 1 + self._chip.mismatch * gains, offsets

    def fit(self, widths: list[float]) -> None:
        chip, adam = self._chip, Adam(len(self.unknowns), pooling=1.0)
        adam.mean, adam.square = np.zeros((2, len(self.unknowns)), np.float32)
        firsts, spreads = np.cumsum(self._sizes) - self._sizes, chip.cell_errors()
        inputs = [self._inputs[rows].astype(np.float32) for rows in self.rows]
        shape_prior = np.tile(tuning.SHAPE_PRIOR, len(chip.shapes))
        # The errors that remain unknown blur each hidden neuron, so it is fitted as a softer one.
        blurs = [max(1.0, tuning.BLUR * width) for width in widths]
        writes = list(zip(self.meant, self.places, inputs, self.readings, strict=True))
        for step in range(tuning.ERROR_STEPS):
            gradient = self.unknowns.copy()
            by_shapes, by_scales, by_shifts, by_gains, _ = np.split(gradient, self._ends)
            scales, gains, offsets = self._parts()
            for meant, places, patterns, readings in writes:
                true = scales * (gains * meant + offsets + spreads * self.unknowns[places])
                by_true, by_shape = self._gradients(true, patterns, readings, blurs)
                by_shapes += shape_prior * by_shape
                by_scales += tuning.NEURON_GAIN * np.add.reduceat(by_true * true, firsts)
                by_true *= scales
                by_shifts += tuning.NEURON_OFFSET * by_true[self._biases]
                by_gains += chip.mismatch * meant * by_true
                gradient[places] += spreads * by_true
            change = tuning.ERROR_RATE * (step / tuning.ERROR_STEPS - 1) * adam.uphill(gradient)
            self.unknowns += change
            chip.shapes += (shape_prior * change[: len(shape_prior)]).reshape(chip.shapes.shape)

    def _gradients(
        self, true: Floats, inputs: Floats, readings: Floats, blurs: list[float]
    ) -> tuple[Floats, Floats]:
        """Of the readings' squared misses: by the true weights, and by the neurons' shapes."""
        chip, used, matrices = self._chip, readings.shape[1], self._chip.split(true)
        signals, sums = network.forward(matrices, inputs, chip.neuron)
        misses = np.zeros_like(sums[-1])
        misses[:, :used] = chip.to_outputs(signals[-1])[:, :used] - readings
        misses /= tuning.OUTPUT_ERROR**2
        by_sums = misses * chip.slope(len(sums) - 1, sums[-1], tuning.OUTPUT_BLUR)
        deltas = chip.deltas(matrices, sums, blurs, by_sums)
        fed = zip(deltas[1:], matrices[1:], chip.fan_ins[1:], strict=True)
        by_signals = [*(delta @ matrix[:, :fan_in] for delta, matrix, fan_in in fed), misses]
        by_shapes = [
            np.vdot(term, by_signal)
            for layer, by_signal in enumerate(by_signals)
            for term in chip.shape_terms(layer, sums[layer])
        ]
        return network.weight_gradient(signals, deltas, self._bias), np.array(by_shapes)
