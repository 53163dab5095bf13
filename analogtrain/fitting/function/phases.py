"""Finding phases that may lie anywhere on the circle, by basin hopping.

The misfit has a great many local minima. A hop redraws a share of the phases, sweeps each phase
once round its circle, and descends from there. The other unknowns stay at their means.
"""

import numpy as np

from analogtrain.arrays import Floats
from analogtrain.fitting.function import tuning
from analogtrain.fitting.function.least_squares import minimise
from analogtrain.fitting.function.sample import Sample, rows_within, unrelated
from analogtrain.fitting.readings import Readings
from analogtrain.models import Model
from analogtrain.state import Stateful

THIRD = 2 * np.pi / 3
_GRID = np.linspace(0, 2 * np.pi, tuning.ANGLES, endpoint=False)
_HARMONICS = np.stack([np.cos(_GRID) - 1, np.sin(_GRID)])


class PhaseSearch(Stateful):
    def __init__(self, model: Model) -> None:
        self._model, self._phases = model, model.phases
        self._calls = 0
        self.best: Floats = np.zeros(len(self._phases))
        self.chain: Floats = self.best
        self.misfit = 1.0  # of `best`: one less its correlation with the readings

    @property
    def values(self) -> Floats:
        return self._values(self.best)

    def most_readings(self, width: int) -> int:
        """That a search looks at. With many phases they are fewer, so that a hop stays quick."""
        count = len(self._phases)
        affordable = rows_within(self._model.spec, tuning.SEARCH_WORK // (tuning.LEAST_HOP * count))
        least, most = (values * count // width + 1 for values in tuning.SEARCH_VALUES)
        return int(np.clip(affordable, least, most))

    def improve(self, readings: Readings, rng: np.random.Generator) -> None:
        most = self.most_readings(readings.outputs.shape[1])
        sample = Sample.of(self._model, readings, unrelated(self._model.spec, readings, most))
        self._calls = tuning.SEARCH_WORK // sample.work
        # There are new readings, so the old misfits no longer compare.
        spare = self._calls > tuning.CALLS_TO_SPARE * len(self.best)
        self.best, self.misfit = self._descend(sample, self.best, tuning.HOP_STEPS * spare)
        self.chain, cost = self._descend(sample, self.chain, 0)
        returns = 0
        while returns < tuning.RETURNS:
            redrawn = rng.random(len(self.best)) < rng.uniform(*tuning.REDRAWN_SHARES)
            start = np.where(redrawn, rng.uniform(-np.pi, np.pi, len(redrawn)), self.chain)
            found, misfit = self._descend(sample, self._sweep(sample, start, rng))
            if misfit < tuning.HOP_SLACK * cost:
                self.chain, cost = found, misfit
            returns = returns + 1 if abs(misfit - self.misfit) < tuning.SAME_MISFIT else 0
            if misfit < self.misfit:
                self.best, self.misfit = found, misfit
            if self._calls < 2 * len(self.best):
                return

    def _values(self, phases: Floats) -> Floats:
        values = np.zeros(self._model.prior.size)
        values[self._phases] = phases
        return values

    def _predict(self, sample: Sample, phases: Floats) -> Floats:
        self._calls -= 1
        return sample.predict(self._values(phases))

    def _sweep(self, sample: Sample, phases: Floats, rng: np.random.Generator) -> Floats:
        """Move each phase to its best angle. A field or a power is a sinusoid in any one phase,
        so two more predictions give the whole circle. Elsewhere this is only a guess.
        """
        phases, present = phases.copy(), self._predict(sample, phases)
        measured = standardised(sample.outputs)
        for index in rng.permutation(len(phases)):
            turn = THIRD * (np.arange(len(phases)) == index)
            ahead, behind = (self._predict(sample, phases + each) for each in (turn, -turn))
            terms = np.stack([(2 * present - ahead - behind) / 3, (ahead - behind) / 3**0.5], -1)
            circle = present + np.moveaxis(terms @ _HARMONICS, -1, 0)
            best = np.argmax((standardised(circle) * measured).sum(axis=(1, 2)))
            phases[index], present = phases[index] + _GRID[best], circle[best]
        return phases

    def _descend(
        self, sample: Sample, phases: Floats, most: int = tuning.HOP_STEPS
    ) -> tuple[Floats, float]:
        measured, step = standardised(sample.outputs), np.pi * tuning.DIFFERENCE_STEP

        def residuals(phases: Floats) -> Floats:
            return (standardised(self._predict(sample, phases)) - measured).ravel()

        def linearise(phases: Floats, present: Floats) -> tuple[Floats, Floats]:
            moved = [self._predict(sample, each) for each in phases + step * np.eye(len(phases))]
            after = (standardised(np.array(moved)) - measured).reshape(len(phases), -1)
            return (after - present) / step, present

        steps = min(most, max(1, self._calls // len(phases)))
        phases, cost = minimise(residuals, linearise, phases, steps, tuning.HOP_TOLERANCE)
        return (phases + np.pi) % (2 * np.pi) - np.pi, cost / (2 * measured.size)


def standardised(outputs: Floats) -> Floats:
    """Each output of (..., readings, outputs) at mean 0 and std 1: its gain is not yet known."""
    mean = np.full((1, outputs.shape[-2]), 1 / outputs.shape[-2])  # a product is the quickest sum
    centred = outputs - mean @ outputs
    scaled: Floats = centred / np.sqrt(mean @ centred**2 + 1e-18)
    return scaled
