"""Whether writing the same codes again gives the same weights, measured without any model.

A poor forecast has three causes that need different answers. If the outputs change after cells
have gone one code away and back, writes are noisy. If they change much more after a long way there
and back, the cells are pulsed: their weights depend on the history of writes. If they change
after neither, the model is at fault.
"""

from functools import partial
from typing import Literal

import numpy as np

from analogtrain.arrays import Bools, Floats
from analogtrain.methods.base import OutputProbe
from analogtrain.methods.twin import tuning
from analogtrain.methods.twin.output_stage import OutputStage
from analogtrain.models import Model
from analogtrain.models.perceptron import Perceptron
from analogtrain.state import Stateful
from analogtrain.tasks.chance import FEWEST_ROWS, beats_a_constant

Writes = Literal["untested", "repeatable", "noisy", "pulsed"]


class Repeatability(Stateful):
    def __init__(self, model: Model, outputs: int, stage: OutputStage) -> None:
        self._model, self._width, self._stage = model, outputs, stage
        self.writes: Writes = "pulsed" if model.spec.pulsed else "untested"
        self.noise = 0.0  # the standard deviation of a written weight
        self.design_worked = False  # the tested weights did far better than chance

    def measure(self, probe: OutputProbe, x: Floats, rng: np.random.Generator) -> None:
        spec, task = self._model.spec, probe.task
        pool = rng.permutation(task.rows)[:FEWEST_ROWS]
        read = partial(self._stage.read, probe)
        outputs = read(x, pool)
        layer = self._stage.to_task(task, outputs, pool, probe.read_noise)
        self.design_worked = beats_a_constant(task, layer(outputs), pool)
        # The test spoils the cells that it moves, and those nearest the outputs mend fastest.
        moved = self._model.output_weights()
        if isinstance(self._model, Perceptron):  # small weights keep the outputs off the rails
            unbounded = not all(neuron.saturates for neuron in spec.neurons[:-1])
            x = spec.rounded(np.where(moved | unbounded, tuning.OFF_RAILS * x, x))
            outputs = read(x, pool[: tuning.TEST_ROWS])
            if len(pool) > len(outputs) and np.abs(outputs).mean() > tuning.NEAR_RAILS:
                outputs = np.vstack([outputs, read(x, pool[len(outputs) :])])  # a zero is off
        chosen = np.argsort(np.abs(outputs).mean(axis=-1), kind="stable")[: tuning.TEST_ROWS]
        rows, codes = pool[chosen], spec.to_codes(x)
        first, held = outputs[chosen], read(x, rows)
        read_variance = float(np.mean((first - held) ** 2)) / 2
        floor = tuning.ABOVE_READ_NOISE * read_variance + tuning.LEAST_CHANGE**2

        inwards = np.where(codes > spec.tops // 2, -1, 1) * moved
        distances = 1, np.maximum(tuning.LONG_WAY_CODES, np.rint(tuning.LONG_WAY_SHARE * spec.tops))
        variances, (low, high), seen = np.zeros(2), tuning.CLEAR_RATIOS, [held]
        for trial in range(1, tuning.MOST_TRIALS + 1):
            for way, distance in enumerate(distances):
                read(spec.to_weights(codes + distance * inwards), rows[:1])
                seen.append(read(x, rows))
                variances[way] += (np.mean((seen[-1] - seen[-2]) ** 2) / 2 - variances[way]) / trial
            short, long = np.maximum(variances - read_variance, 1e-12)
            sized = trial * self._width >= 2  # one output's two changes say too little of the size
            if variances.max() < floor or (sized and not low < long / short < high):
                break
        if variances.max() < floor:
            self.writes = "repeatable"
        elif long / short > tuning.PULSED_RATIO:
            self.writes = "pulsed"
        else:
            levels = np.geomspace(*tuning.NOISE_LEVELS) * spec.weight_range
            simulated = [self._simulate(x, task.inputs[rows], moved, s, rng) for s in levels]
            self.writes = "noisy"
            found = _change_off_rails(np.array(seen[:-1]), np.array(seen[1:])) - read_variance
            self.noise = float(np.interp(found, np.sort(simulated), levels))

    def _simulate(
        self, x: Floats, inputs: Floats, moved: Bools, noise: float, rng: np.random.Generator
    ) -> float:
        """The variance that the test would find on the schematic with writes this noisy."""
        errors, new_errors = rng.normal(0, noise, (2, tuning.SIMULATED_BOARDS, len(x)))
        weights = x + np.array(
            [errors, np.where(moved | self._model.spec.rewrites_all, new_errors, errors)]
        )
        outputs = self._model.schematic().run(weights, inputs).outputs
        before, after = outputs[..., : self._width].clip(-1, 1)
        return _change_off_rails(before, after)


def _change_off_rails(before: Floats, after: Floats) -> float:
    """Half the mean squared change. A board may rail where its schematic does not, and the reverse,
    so only outputs far from the rails compare.
    """
    weights = (1 - before.clip(-1, 1) ** 2) ** 4 + 1e-9
    return float(np.average((after - before) ** 2, weights=weights)) / 2
