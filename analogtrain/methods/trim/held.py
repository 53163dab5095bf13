"""`Held`: the weights that a small board with noisy writes now holds, by a Kalman filter."""

import numpy as np

from analogtrain.arrays import Bools, Floats
from analogtrain.fitting.readings import misfit
from analogtrain.methods.trim import tuning
from analogtrain.models.base import Instance
from analogtrain.state import Stateful


class Held(Stateful):
    """Each cell has two errors about the model: one that lasts, and one that each write draws."""

    def __init__(self) -> None:
        self.x: Floats = np.empty(0)  # nominal, as last written
        self.errors: Floats = np.empty(0)  # the lasting ones, then those of the writes
        self.covariance: Floats = np.empty((0, 0))
        self.read_variance = tuning.FIRST_READ_NOISE**2  # with what the model cannot explain
        self.squares = self.draws = 0.0  # of the writes' errors, as far as readings showed them

    def begin(self, x: Floats, write_std: float) -> None:
        self.x, self.errors = x.copy(), np.zeros(2 * len(x))
        if not self.draws:
            self.squares, self.draws = tuning.TEST_DRAWS * write_std**2, tuning.TEST_DRAWS
        lasting = (tuning.LASTING_STD * self.write_std) ** 2 + (tuning.LASTING_GAIN * x) ** 2
        self.covariance = np.diag(np.r_[lasting, np.full(len(x), self.write_std**2)])

    @property
    def write_std(self) -> float:
        return float(np.sqrt(self.squares / self.draws))

    def weights(self, board: Instance) -> Floats:
        weights: Floats = board.weights(self.x) + self.errors.reshape(2, -1).sum(axis=0)
        return weights

    def _aims(self, board: Instance, x: Floats) -> Floats:
        """The mean weights of cells that are written as `x`."""
        return board.weights(x) + self.errors[: len(x)]

    def reach(self, board: Instance) -> Floats:
        """The lowest and the highest of those."""
        return np.sort([self._aims(board, end) for end in board.spec.weight_bounds()], axis=0)

    def nominal(self, board: Instance, weights: Floats) -> Floats:
        """What to write for these weights. No code is the present one, which would not be sent."""
        spec, x = board.spec, self.x
        for _ in range(tuning.INVERSE_STEPS):
            x = (x + (weights - self._aims(board, x)) / board.gains).clip(spec.lows, spec.highs)
        codes, present = spec.to_codes(x), spec.to_codes(self.x)
        beside = np.where((x > self.x) | (present == 0), 1, -1)
        return spec.to_weights(np.where(codes == present, codes + beside, codes))

    def variances(self, slopes: Floats) -> Floats:
        """Of quantities with these derivatives by the weights."""
        both = np.tile(slopes, 2)
        variances: Floats = np.vecdot(both @ self.covariance, both)
        return variances

    def write(self, x: Floats) -> Bools:
        """Returns which of the `errors` were drawn anew."""
        drawn: Bools = np.r_[np.full(len(x), False), x != self.x]
        self.errors[drawn] = self.covariance[drawn, :] = self.covariance[:, drawn] = 0
        # The model is less sure of a cell that has gone far.
        added = np.r_[(tuning.LASTING_GAIN * (x - self.x)) ** 2, (x != self.x) * self.write_std**2]
        self.x, self.covariance = x.copy(), self.covariance + np.diag(added)
        return drawn

    def update(self, board: Instance, inputs: Floats, readings: Floats, drawn: Bools) -> None:
        """An iterated extended Kalman update, which also learns both noises."""
        before, variance = self.errors, self.write_std**2
        prior = self.covariance + tuning.PROCESS_NOISE**2 * variance * np.eye(len(before))
        for _ in range(tuning.KALMAN_ITERATIONS):
            outputs, slopes = linearised(board, self.weights(board), inputs, readings.shape[1])
            slopes = np.tile(slopes.reshape(readings.size, -1), 2)
            spread, noise = slopes @ prior, self.read_variance * np.eye(readings.size)
            gain = np.linalg.solve(spread @ slopes.T + noise, spread).T
            innovation = misfit(readings, outputs).ravel() + slopes @ (self.errors - before)
            self.errors = before + gain @ innovation
        covariance = prior - gain @ spread
        self.covariance = (covariance + covariance.T) / 2
        if drawn.sum() == 1:  # after larger changes, the model's errors would count as noise
            shown = 1 - self.covariance.diagonal()[drawn].item() / variance
            square = min(self.errors[drawn].item() ** 2, tuning.LARGEST_DRAW**2 * variance)
            if shown > tuning.SHOWN:
                self.squares, self.draws = self.squares + square, self.draws + shown
        left = innovation - slopes @ (self.errors - before)
        free = max(readings.size - float(np.vdot(gain, slopes.T)), 1.0)
        rate = free / (free + tuning.NOISE_MEMORY)
        found = max(float(left @ left) / free, tuning.LEAST_READ_NOISE**2)
        self.read_variance += rate * (found - self.read_variance)


def linearised(
    board: Instance, weights: Floats, inputs: Floats, width: int
) -> tuple[Floats, Floats]:
    """The first `width` outputs, and their derivatives (rows, outputs, weights)."""
    trace = board.run(weights, inputs[:, None, None])
    each = np.eye(board.spec.outputs)[:width, None]
    return trace.outputs[:, 0, 0, :width], board.gradient(trace, each)
