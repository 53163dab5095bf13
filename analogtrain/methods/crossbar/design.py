"""Training on the host, on all the rows, with the board's errors injected into every sum."""

import math

import numpy as np

from analogtrain import network
from analogtrain.arrays import Bools, Floats
from analogtrain.board import BoardSpec
from analogtrain.methods.adam import Adam
from analogtrain.methods.crossbar import tuning
from analogtrain.methods.crossbar.chip import Chip
from analogtrain.state import Stateful
from analogtrain.tasks.task import Task


class Design(Stateful):
    """One descent at a time, made in short pieces. Its weights are true weights, in float32."""

    def __init__(self, spec: BoardSpec, chip: Chip, inputs: Floats) -> None:
        self._spec, self._chip, self._inputs = spec, chip, inputs
        self._fan_ins = chip.fan_ins
        self._damping: tuple[Floats, Floats] | None = None
        self.weights: Floats = np.zeros(spec.weights, np.float32)
        self.held: Floats | None = None  # in a mend, what the cells hold
        self.lasting: Floats = np.empty((2, 0))  # and the gain and offset of each
        self.widths = [1.0] * len(self._fan_ins)  # the scale of each layer's sums
        self.by_signs = False  # whether the outputs are meant to lie at their rails
        self.noise = 0.0  # the share of the chip's errors that is injected
        self.adam, self.steps = Adam(0), 0

    @property
    def done(self) -> bool:
        return self.adam.steps >= self.steps

    def begin(self, rng: np.random.Generator, ideal: bool = False) -> None:
        """From random weights. An `ideal` design is for the schematic, with no errors."""
        self.held, self.noise = None, float(not ideal)
        self._choose_widths(ideal)
        self.weights = tuning.START_SPREAD * self._scales()
        self.weights *= rng.standard_normal(len(self.weights), np.float32)
        self._restart(tuning.REFERENCE_SHARE if ideal else 1)

    def begin_mend(self, held: Floats, lasting: Floats) -> None:
        """From the weights that the board holds.

        Where writes are noisy or wear the cells, only the biases and the last layer move.
        """
        self.held, self.weights, self.noise = held, held.copy(), tuning.UNKNOWN_SHARE
        self.lasting = lasting
        self._restart(tuning.MEND_SHARE)

    def _restart(self, share: float) -> None:
        steps = tuning.EPOCHS * len(self._inputs) / tuning.BATCH
        fewest = np.clip(tuning.LEAST_WORK / len(self.weights), *tuning.FEWEST_STEPS)
        self.steps = int(share * np.clip(steps, fewest, tuning.MOST_STEPS))
        self.adam = Adam(len(self.weights))
        self.adam.mean, self.adam.square = np.zeros((2, len(self.weights)), np.float32)

    def _choose_widths(self, ideal: bool) -> None:
        """Sums must be large beside their errors, but outputs at a rail cannot be told apart.

        Where the errors alone would drive them there, only their signs can tell the class.
        """
        scale = self._chip.output_scale
        *hidden, last = self._widths(0.0 if ideal else tuning.WIDTH, 0.0)
        self.by_signs = last > tuning.RAILED_OUTPUT * scale
        if self.by_signs:
            self.widths = self._widths(tuning.WIDTH, tuning.SIGNS_ERROR)
        else:
            self.widths = [*hidden, float(np.clip(last, scale, tuning.WIDEST_OUTPUT * scale))]

    def _widths(self, stds: float, least_error: float) -> list[float]:
        chip, size, widths = self._chip, math.sqrt(np.mean(self._sample() ** 2)), []
        for layer, fan_in in enumerate(self._fan_ins):
            error, saturates = chip.cell_error(layer), self._spec.neurons[layer].saturates
            hidden = layer + 1 < len(self._fan_ins)
            # Mismatch grows with the weights, so only a hidden neuron's saturation can hide it.
            if saturates and hidden:
                error = math.hypot(error, tuning.TYPICAL_WEIGHT * chip.mismatch)
            else:
                error = max(error, least_error * chip.ranges[layer])
            widths.append(max(float(hidden), stds * error * size * math.sqrt(fan_in)))
            size = 1.0 if saturates else tuning.UNBOUNDED_SIZE * widths[-1]
        return widths

    def _sample(self) -> Floats:
        return self._inputs[:: 1 + len(self._inputs) // tuning.DAMPING_ROWS].astype(np.float32)

    def _scales(self) -> Floats:
        """The size of weight that moves each layer's sums by their width."""
        scales = np.empty(self._spec.weights, np.float32)
        size = 1.0  # of the signals
        for layer, matrix in enumerate(self._chip.split(scales)):
            width = self.widths[layer]
            matrix[:] = min(width / size / math.sqrt(matrix.shape[1]), self._chip.ranges[layer])
            size = 1.0 if self._spec.neurons[layer].saturates else width
        return scales

    def _bounds(self) -> tuple[Floats, Floats]:
        spec, chip = self._spec, self._chip
        low, high = (chip.true(end) for end in spec.weight_bounds())
        if self.held is not None:
            low, high = np.sort(self.lasting[0] * [low, high] + self.lasting[1], axis=0)
        spares_cells = (chip.write_noise or spec.writes_wear) and not spec.rewrites_all
        if self.held is not None and spares_cells:
            fixed = low == high
            for matrix, fan_in in zip(chip.split(fixed)[:-1], self._fan_ins, strict=False):
                matrix[:, :fan_in] = True
            low[fixed] = high[fixed] = self.held[fixed]
        return low, high

    def advance(self, task: Task, rng: np.random.Generator) -> None:
        (low, high), rates = self._bounds(), tuning.RATE * self._scales()
        if self.held is not None:
            rates *= tuning.MEND_RATE
        for _ in range(min(tuning.STEP_WORK // len(rates), self.steps - self.adam.steps)):
            rate = rates * (1 - self.adam.steps / self.steps)
            self.weights -= rate * self.adam.uphill(self._gradient(task, rng))
            if self.held is not None and self._chip.write_noise:
                # Each rewrite is a new error, so a soft threshold keeps most cells as they are.
                shrinkage = tuning.RELUCTANCE * rate
                self.weights -= (self.weights - self.held).clip(-shrinkage, shrinkage)
            np.minimum(np.maximum(self.weights, low, out=self.weights), high, out=self.weights)

    def _gradient(self, task: Task, rng: np.random.Generator) -> Floats:
        chip, rows = self._chip, rng.integers(task.rows, size=tuning.BATCH)
        matrices = chip.split(self.weights)
        signals, sums = [self._inputs[rows].astype(np.float32, copy=False)], []
        for layer, matrix in enumerate(matrices):
            signal = signals[-1]
            z = network.weighted_sums(matrix, signal)
            if self.noise:
                errors = chip.sum_errors(layer, matrix, signal) * rng.standard_normal(
                    z.shape, np.float32
                )
                zeros = rng.standard_normal(len(z), np.float32) * chip.ranges[layer]
                z += self.noise * (errors + (tuning.ZERO_ERROR * zeros * signal.sum(1))[:, None])
            sums.append(z)
            signals.append(chip.neuron(layer, z))
        by_sums, width = np.zeros_like(sums[-1]), task.targets.shape[1]
        loss = _sign_gradient if self.by_signs else _loss_gradient
        by_sums[:, :width] = loss(sums[-1][:, :width] / self.widths[-1], task.targets[rows] > 0)
        deltas = chip.deltas(matrices, sums, self.widths, by_sums)
        gradient = network.weight_gradient(signals, deltas, self._spec.bias)
        self._damp(chip.split(gradient)[0][:, : self._spec.inputs])
        return gradient

    def _damp(self, gradient: Floats) -> None:
        """Shrink the few directions in which inputs are strong, or they would limit the rate."""
        if self._damping is None:
            sample = self._sample()
            _, strengths, directions = np.linalg.svd(sample, full_matrices=False)
            kept = strengths[: tuning.DAMPED] + np.float32(1e-6)
            self._damping = directions[: tuning.DAMPED], 1 - kept[-1] / kept
        directions, shares = self._damping
        gradient -= (gradient @ directions.T * shares) @ directions


def _loss_gradient(logits: Floats, right: Bools) -> Floats:
    """Of a mix of two cross-entropies: of each output's own sign, and of the softmax."""
    chances = 0.5 + 0.5 * np.tanh(logits / 2)
    if logits.shape[1] > 1:
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        chances += (1 - tuning.OWN_SIGN) * (odds / odds.sum(axis=1, keepdims=True) - chances)
    return chances - right


def _sign_gradient(logits: Floats, right: Bools) -> Floats:
    """A row needs every sign right. Doubtful rows count less, so that they commit to one class."""
    chances = 0.5 + 0.5 * np.tanh(logits / 2)
    all_right = np.where(right, chances, 1 - chances).prod(axis=1, keepdims=True)
    gradient: Floats = (chances - right) * np.sqrt(all_right + tuning.LEAST_CHANCE)
    return gradient
