"""Five writes that show a board's zero code, weight law, neuron shapes and noise."""

from collections.abc import Callable

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.board import BoardSpec
from analogtrain.methods.crossbar import tuning
from analogtrain.methods.crossbar.chip import Chip
from analogtrain.state import Stateful

COMBS, WRITES = 2, 5  # two combs, two random networks, and the first of those again


class Survey(Stateful):
    """Each step makes one write, reads the same rows, and brings the chip up to date."""

    def __init__(self, spec: BoardSpec, chip: Chip, rows: Ints) -> None:
        self._spec, self._chip = spec, chip
        self.rows = rows
        self.reach = 1.0  # shrinks the weights, on a board that gives no reading at large ones
        self.written: list[Floats] = []  # nominal weights
        self.readings: list[Floats] = []

    @property
    def done(self) -> bool:
        return len(self.written) == WRITES

    def step(
        self, read: Callable[[Floats, Ints], Floats], table: Floats, rng: np.random.Generator
    ) -> None:
        """`read(weights, rows)` gives the board's outputs for those rows of the inputs `table`."""
        inputs, number = table[self.rows].astype(np.float32), len(self.written)
        last = number == WRITES - 1
        draw = self._comb if number < COMBS else self._random
        x = self.written[COMBS] if last else draw(rng)
        outputs = read(x, self.rows)
        again = read(x, self.rows[: tuning.REPEATED_ROWS]) if last else None
        self.written.append(x)
        self.readings.append(outputs)
        if number == COMBS - 1:
            self._find_zero(inputs)
        elif number == COMBS:
            self._fit(inputs)
        elif again is not None:
            reread = float(np.mean((again - outputs[: len(again)]) ** 2))
            for _ in range(tuning.FITS):
                self._size_errors(inputs, reread, rng)
                self._fit(inputs)
            self._size_errors(inputs, reread, rng)

    def _comb(self, rng: np.random.Generator) -> Floats:
        """A small error of the zero, times hundreds of inputs, saturates a neuron.

        So each neuron gets another guess at the zero, and those that guess well follow the inputs.
        """
        true = rng.normal(0, tuning.COMB_SPREAD, self._spec.weights)
        first = self._chip.split(true)[0]
        first += np.linspace(-tuning.ZERO_REACH, tuning.ZERO_REACH, len(first))[:, None]
        return self._chip.nominal(self.reach * self._spec.highs * true)

    def _random(self, rng: np.random.Generator) -> Floats:
        chip, spec, true = self._chip, self._spec, rng.standard_normal(self._spec.weights)
        matrices, steps = chip.split(true), chip.split(np.full(spec.weights, spec.code_steps))
        matrices[0] *= chip.ranges[0] * rng.uniform(*tuning.FIRST_SPREADS, (len(matrices[0]), 1))
        for layer, matrix in enumerate(matrices[1:], 1):
            # Outputs may rail, but their signs still tell. Write noise would drown smaller weights.
            matrix *= np.maximum(tuning.LATER_SUMS / np.sqrt(matrix.shape[1]), steps[layer])
        return self._chip.nominal(self.reach * true)

    def _expected(self, inputs: Floats) -> Floats:
        chip, width = self._chip, self.readings[0].shape[1]
        return np.array([chip.expected(chip.true(x), inputs)[:, :width] for x in self.written])

    def _misses(self, inputs: Floats) -> Floats:
        """An output's mean miss counts as one reading, since one offset may explain it."""
        misses: Floats = self._expected(inputs) - np.array(self.readings)
        misses -= (1 - len(inputs) ** -0.5) * misses.mean(axis=1, keepdims=True)
        return misses

    def _find_zero(self, inputs: Floats) -> None:
        """By correlation: under a squared error, a forecast of no change at all may win."""
        zeros, fits = np.linspace(-tuning.ZERO_REACH, tuning.ZERO_REACH, tuning.ZERO_GRID), []
        for zero in zeros:
            self._chip.law[0] = zero
            expected = self._expected(inputs)
            fits.append(np.vdot(expected, self.readings) / (np.linalg.norm(expected) + 1e-9))
        self._chip.law[0] = zeros[np.argmax(fits)]

    def _fit(self, inputs: Floats) -> None:
        from scipy.optimize import approx_fprime, least_squares

        chip, terms = self._chip, len(self._chip.law)
        prior = np.r_[tuning.LAW_PRIOR, np.tile(tuning.SHAPE_PRIOR, len(chip.shapes))]

        def residuals(scaled: Floats) -> Floats:
            values = scaled * prior
            chip.law, chip.shapes = values[:terms], values[terms:].reshape(chip.shapes.shape)
            return np.concatenate([self._misses(inputs).ravel() / tuning.MISFIT, scaled])

        found = least_squares(
            residuals,
            np.r_[chip.law, chip.shapes.ravel()] / prior,
            lambda scaled: approx_fprime(scaled, residuals, tuning.DIFFERENCE),
            max_nfev=tuning.FIT_EVALUATIONS,
        )
        residuals(found.x)

    def _size_errors(self, inputs: Floats, reread: float, rng: np.random.Generator) -> None:
        """Find the errors under which simulated boards differ as much as the readings do."""
        chip, first, second = self._chip, self.readings[COMBS], self.readings[-1]
        true, used = chip.true(self.written[COMBS]), np.s_[..., : first.shape[1]]
        draws = rng.standard_normal((2, tuning.SIMULATED_BOARDS, len(true)), np.float32)

        def rewrites(size: float) -> float:
            boards = true + size * self._spec.highs * draws
            return _unlike(*chip.outputs(boards, inputs)[used])

        def mismatches(size: float) -> float:
            boards = true * (1 + size * draws[0]) + chip.cell_errors() * draws[1]
            return _scatter((chip.outputs(boards, inputs) - chip.outputs(true, inputs))[used])

        change = _scatter(first - second)
        if change > tuning.ABOVE_READ_NOISE * reread + tuning.LEAST_CHANGE**2:
            unlike = _unlike(first, second) * (1 - reread / change)
            chip.write_noise = _matching(rewrites, unlike, tuning.WRITE_NOISES)
        missed = _scatter(np.array([first, second]) - chip.outputs(true, inputs)[used])
        chip.mismatch = _matching(mismatches, missed, tuning.MISMATCHES)


def _scatter(gaps: Floats) -> float:
    """The variance over rows. The mean would tell little: there is only one for each output."""
    return float(gaps.var(axis=-2).mean())


def _unlike(these: Floats, those: Floats) -> float:
    """From 0 to about 1 for unrelated outputs. Unlike their gap, it grows on at the rails."""
    return _scatter(these - those) / (_scatter(these) + _scatter(those) + 1e-12)


def _matching(
    effect: Callable[[float], float], seen: float, grid: tuple[float, float, int]
) -> float:
    sizes = np.geomspace(*grid)
    effects = np.maximum.accumulate([effect(size) for size in sizes.tolist()])
    return float(np.interp(np.sqrt(seen), np.sqrt(effects), sizes))
