"""`Survey`: readings under random weights, until a model's phases are known."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from analogtrain.arrays import Floats
from analogtrain.board import BoardSpec
from analogtrain.fitting import Readings, one_thread
from analogtrain.fitting.function import FunctionFit, PhaseSearch
from analogtrain.fitting.function.phases import standardised
from analogtrain.fitting.function.sample import Sample
from analogtrain.methods.function import tuning
from analogtrain.models import Model
from analogtrain.state import Stateful

if TYPE_CHECKING:
    from analogtrain.methods.base import OutputProbe


class Survey(Stateful):
    """A step searches, then reads. It ends when a search has foretold new readings."""

    def __init__(self, model: Model) -> None:
        self._model, self._phases = model, model.phases.size
        self.search = PhaseSearch(model)
        self.rounds = 0
        self.found = not self._phases
        self.tried: Floats = np.zeros(model.spec.weights)

    @property
    def over(self) -> bool:
        rounds = tuning.LEAST_ROUNDS + tuning.ROUNDS_PER_PAIR * self._phases**2
        return self.found or self.rounds >= min(rounds, tuning.MOST_ROUNDS)

    def reopen(self) -> None:
        """A later forecast was far out, so the phases may be only partly right."""
        self.found = not self._phases

    def step(self, probe: "OutputProbe", readings: Readings, rng: np.random.Generator) -> None:
        self.rounds += 1
        if (first := tuning.FIRST_VALUES * self._phases) > readings.outputs.size:
            while readings.outputs.size < min(first, readings.capacity):
                self.read(probe, readings, rng)
            if readings.outputs.size >= first:
                return
        self.search.improve(readings, rng)
        rows = 0
        width = readings.outputs.shape[1]
        # Beyond what a search looks at, readings only test it.
        growing = len(readings) < self.search.most_readings(width)
        wanted = tuning.GROWTH * readings.outputs.size * growing
        while True:
            rows += self.read(probe, readings, rng)
            self.found = self._agreement(readings, rows) > tuning.FOUND
            if rows * width >= (tuning.TEST_VALUES if self.found else wanted):
                return

    def read(self, probe: "OutputProbe", readings: Readings, rng: np.random.Generator) -> int:
        """Read under one random write. Returns the number of rows."""
        spec, task = self._model.spec, probe.task
        self.tried = self._model.random_weights(rng, 1)[0]
        if task.goal.whole:
            rows = rng.choice(task.rows, min(task.rows, tuning.MOST_ROWS), replace=False)
            inputs, outputs = task.inputs[rows], probe.raw_outputs(self.tried, rows)
        else:
            # A write tests every phase anew, and another row under it only adds detail.
            count = round(tuning.ROWS_PER_ROOT_COST * math.sqrt(1 + spec.write_cost / spec.samples))
            inputs = rng.permutation(_lone_inputs(spec))[: min(count, tuning.MOST_ROWS)]
            outputs = probe.raw_at(self.tried, inputs)
        readings.add(spec.to_codes(self.tried), inputs, outputs)
        return len(inputs)

    def _agreement(self, readings: Readings, latest: int) -> float:
        """The correlation of the search's forecast with the latest readings."""
        every = Sample.of(self._model, readings, np.arange(len(readings)))
        pair = standardised(np.array([every.predict(self.search.values), every.outputs]))
        forecast, measured = pair[:, -latest:].reshape(2, -1)
        norms = np.linalg.norm(forecast) * np.linalg.norm(measured)
        return float(forecast @ measured / (norms + 1e-12))


def _lone_inputs(spec: BoardSpec) -> Floats:
    """One input at a time, or none. Fewer paths then interfere, so the misfit has fewer minima."""
    ends = [level * np.eye(spec.inputs) for level in (1, spec.lowest_input) if level]
    return np.vstack([np.zeros(spec.inputs), *ends])


class Phasing(Stateful):
    """A survey and one fit, for a method that needs a model's phases but does not go on fitting."""

    def __init__(self, model: Model, outputs: int) -> None:
        self._model, self.survey = model, Survey(model)
        self.readings = Readings(model.spec, outputs, tuning.MOST_READINGS)
        self.fit = FunctionFit(model, outputs) if model.phases.size else None

    def step(self, probe: "OutputProbe", rng: np.random.Generator) -> None:
        with one_thread():
            self.survey.step(probe, self.readings, rng)
            if self.survey.over and self.fit:
                self.fit.restart(self.survey.search.values, self.readings)

    @cached_property
    def _known(self) -> Model:
        return (
            self.fit.model.known_as(self.fit.values, self.fit.model.prior.std)
            if self.fit
            else self._model
        )

    def model(self) -> Model:
        """As fitted, once the survey is over."""
        assert self.survey.over
        return self._known
