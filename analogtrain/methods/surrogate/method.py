"""`Surrogate`: what each round reads, when a design is confirmed, and when to start afresh."""

import math

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.errors import InputError
from analogtrain.fitting import Readings, one_thread
from analogtrain.methods.adam import Adam
from analogtrain.methods.base import RETREAT, EarlierReadings, Method, OutputProbe, Problem
from analogtrain.methods.surrogate import tuning
from analogtrain.methods.surrogate.design import Designer, Forecast, choose_rows
from analogtrain.models.surrogate.hyperparameters import Hyperparameters
from analogtrain.models.surrogate.process import Forecaster, GaussianProcess, Patterns
from analogtrain.plateau import Plateau
from analogtrain.tasks.chance import FEWEST_ROWS, beats_a_constant
from analogtrain.tasks.readout import Readout
from analogtrain.tasks.task import ALL
from analogtrain.validation import Settings


class Surrogate(Method):
    """A step is a round: fit, move the centre, and read a few rows at random points around it.

    Where only a whole pass has an error, the process takes a pass as one reading of many outputs,
    so that a row's outputs may depend on the rows before it.
    """

    sees_outputs = True

    def __init__(self, problem: Problem, rng: np.random.Generator, options: Settings) -> None:
        super().__init__(problem, rng, options)
        if reason := self.unsuited(problem):
            raise InputError(f"surrogate {reason}; use the method auto or race")
        spec, self._whole, self._logic = problem.spec, problem.goal.whole, problem.goal.every_row
        self._middle, self._half = (spec.highs + spec.lows) / 2, (spec.highs - spec.lows) / 2
        self._free = ~np.isin(np.arange(spec.weights), list(spec.frozen))
        self._inputs = np.zeros((1, spec.inputs)) if self._whole else problem.inputs
        self._usual = self._inputs[:: 1 + len(self._inputs) // tuning.STORED_READINGS]
        self._fewest_rows = tuning.ROWS_A_WRITE[self._logic]
        rows = round(self._fewest_rows * math.sqrt(max(spec.write_cost / spec.samples, 1)))
        self._rows_a_write = min(rows, len(self._inputs), tuning.KEPT_ROWS)
        width = problem.outputs * (problem.rows if self._whole else 1)
        self.readings = Readings(spec, width, tuning.STORED_READINGS)
        self.hyper = Hyperparameters(spec.weights, spec.inputs)
        self.adam = Adam(len(self.hyper.logs), warm_up=True, **tuning.ADAM)
        self.plateau = Plateau(tuning.GAIN)  # in writes
        self.reads = self.restarts = 0
        spread = tuning.FIRST_SPREAD[self._logic]
        self.begin(problem.random_weights(rng, spread) if problem.start is None else problem.start)
        self.champion, self.champion_cost = self.x, math.inf
        if problem.earlier:
            self._recall(problem.earlier)
            self.board_changed()

    @staticmethod
    def unsuited(problem: Problem) -> str | None:
        """Why surrogate cannot take this problem, if it cannot."""
        if problem.spec.weights > tuning.MOST_WEIGHTS:
            return f"handles at most {tuning.MOST_WEIGHTS} weights"
        if problem.spec.pulsed:
            return "needs weights that do not depend on the history of writes"
        if problem.goal.whole and problem.rows * problem.outputs > tuning.MOST_PASS_VALUES:
            return f"handles an error of your own over at most {tuning.MOST_PASS_VALUES} values"
        return None

    @property
    def allowance(self) -> int:
        """The reads after which it is unlikely to succeed."""
        usual = max(tuning.ALLOWANCE, tuning.ALLOWANCE_A_WEIGHT * self._problem.spec.weights)
        rows = self._problem.rows if self._whole else self._rows_a_write
        return int(usual * max(rows / self._fewest_rows, 1))

    def consider(self, probe: OutputProbe, x: Floats) -> None:
        """Read another method's best weights. If they are better, keep them and go on there."""
        task, rows = probe.task, np.arange(self._problem.rows)
        if not self._whole:
            rows = self.rng.permutation(rows)[:FEWEST_ROWS]
        raw = probe.raw_outputs(x, rows)
        self._keep(x, rows, raw)
        outputs = Readout.fit(raw, task.targets[rows], task.goal, 0)(raw) if probe.readout else raw
        if (cost := float(task.costs(outputs, rows).mean())) < self.champion_cost:
            self.champion, self.champion_cost = x.copy(), cost
            self.begin(x if self._whole or beats_a_constant(task, outputs, rows) else self.x)

    def adopt(self, earlier: EarlierReadings) -> None:
        """Take readings that were made for another method or task."""
        if len(earlier.inputs) and not self._whole:
            outputs = earlier.outputs[:, : self._problem.outputs]
            self.readings.add(earlier.codes, earlier.inputs, outputs)

    def _recall(self, earlier: EarlierReadings) -> None:
        self.adopt(earlier)
        if self._whole:  # those from before the run are whole passes
            codes = earlier.codes[:: self._problem.rows]
            outputs = earlier.outputs[:, : self._problem.outputs].reshape(len(codes), -1)
            self.readings.add(codes, self._inputs.repeat(len(codes), 0), outputs)

    def reuses(self) -> bool:
        return True

    def begin(self, x: Floats) -> None:
        """Search from there, with all that has been learnt."""
        self.x = x.copy()
        self.row_weights = np.ones(self._problem.rows if self._logic else 0)
        self.writes, self.loss = 0, math.inf  # since this start; its running mean
        self.plateau.reset()

    def step(self, probe: OutputProbe) -> None:
        before = probe.reads
        try:
            with one_thread():
                self._round(probe)
        finally:
            self.reads += (probe.reads - before) // self._problem.spec.samples

    def _round(self, probe: OutputProbe) -> None:
        rows = np.arange(self._problem.rows)
        if len(rows) > tuning.POOL_ROWS and not self._whole:
            rows = self.rng.choice(rows, tuning.POOL_ROWS, replace=False)
        if not self.writes:
            centred = self._patterns(rows).centred
            self._explore(probe, rows, 1 + centred @ centred.T, np.ones(len(centred)))
            return
        forecaster, designer = self._fit(probe, rows)
        forecaster.process.learn(lambda gradient: tuning.HYPER_RATE * self.adam.uphill(gradient))
        here = self._scaled(self.x)
        offset = designer.step((-1 - here) * self._free, (1 - here) * self._free)
        self.x = self.x + self._half * offset
        forecast = self._forecast(probe, designer, here)
        if forecast.cost < self.champion_cost:
            self.champion, self.champion_cost = self.x, forecast.cost
        if forecast.plausible:
            self._try(probe, rows, forecaster, forecast)
        if self._logic and (worst := designer.errors.max()) > 0:
            self.row_weights[rows] *= np.exp(tuning.BOOST * np.sqrt(designer.errors / worst))
            self.row_weights **= tuning.BOOST_MEMORY
            self.row_weights /= self.row_weights.mean()
        if self._has_stalled(designer.loss):
            self.restarts += 1
            spread = math.exp(self.rng.uniform(*np.log(tuning.SPREADS[self._logic])))
            self.begin(self._problem.random_weights(self.rng, spread))
        else:
            self._explore(probe, rows, forecaster.kernel, forecast.importance)

    def _scaled(self, x: Floats) -> Floats:
        scaled: Floats = (x - self._middle) / self._half
        return scaled

    def _patterns(self, rows: Ints) -> Patterns:
        return Patterns.scaled(self._inputs if self._whole else self._inputs[rows], self._usual)

    def _fit(self, probe: OutputProbe, rows: Ints) -> tuple[Forecaster, Designer]:
        """To the readings whose weights are nearest to the centre."""
        readings, spec = self.readings, self._problem.spec
        offsets = (spec.to_weights(readings.codes) - self.x) / self._half * self._free
        distances = np.linalg.norm(offsets / self.hyper.lengths, axis=1)[readings.sets]
        many = self._rows_a_write >= tuning.MANY_ROWS
        count = tuning.MORE_FITTED_READINGS if many else tuning.FITTED_READINGS
        kept = np.sort(np.argsort(distances, kind="stable")[:count])
        used, sets = np.unique(readings.sets[kept], return_inverse=True)
        patterns = Patterns.scaled(readings.inputs[kept], self._usual)
        process = GaussianProcess(
            self.hyper, offsets[used], sets, patterns, readings.outputs[kept], readings.trust[kept]
        )
        forecaster = Forecaster(process, self._patterns(rows))
        weights = self.row_weights[rows] if self._logic else np.ones(len(rows))
        return forecaster, Designer(forecaster, probe.task, rows, weights, self.rng)

    def _forecast(self, probe: OutputProbe, designer: Designer, centre: Floats) -> Forecast:
        written = self._scaled(self._problem.spec.rounded(self.x))
        return designer.forecast((written - centre) * self._free, probe.read_noise)

    def _try(self, probe: OutputProbe, rows: Ints, old: Forecaster, forecast: Forecast) -> None:
        """Confirm the centre, unless a few of its doubtful rows speak against it."""
        count = max(self._rows_a_write, tuning.DOUBTFUL_ROWS)
        if forecast.chance < tuning.LIKELY and len(rows) > count and not self._whole:
            doubtful = choose_rows(old.kernel, forecast.importance, count, self.rng)
            self._read(probe, self.x, rows[doubtful])
            forecast = self._forecast(probe, self._fit(probe, rows)[1], self._scaled(self.x))
            if forecast.chance < tuning.LIKELY:
                return
        read, raw = probe.confirm_raw(self.x)
        if not self._whole:
            errors = probe.task.errors(probe.readout(raw) if probe.readout else raw, read)
            worst = np.argsort(-errors, kind="stable")[: tuning.KEPT_ROWS]
            read, raw = read[worst], raw[worst]
        self._keep(self.x, read, raw)

    def _explore(self, probe: OutputProbe, rows: Ints, kernel: Floats, importance: Floats) -> None:
        spec, free, count = self._problem.spec, int(self._free.sum()), self._rows_a_write
        sizes = self.hyper.lengths * tuning.PROBE_RADIUS[self._logic] / math.sqrt(free)
        sizes = np.minimum(sizes, tuning.LARGEST_PROBE) * self._half
        share = tuning.PROBE_SHARE * math.sqrt(min(self._fewest_rows / count, 1))
        for _ in range(max(tuning.FEWEST_PROBES, round(share * free))):
            # Dither lets a move of less than one code count on average.
            dither = spec.code_steps * self.rng.uniform(-0.5, 0.5, spec.weights)
            x = self.x + sizes * self.rng.choice([-1, 1], spec.weights) + dither
            self._read(probe, x, rows[choose_rows(kernel, importance, count, self.rng)])

    def _read(self, probe: OutputProbe, x: Floats, rows: Ints) -> None:
        self._keep(x, rows, probe.raw_outputs(x, ALL if self._whole else rows))

    def _keep(self, x: Floats, rows: Ints, raw: Floats) -> None:
        inputs = self._inputs if self._whole else self._inputs[rows]
        self.readings.add(self._problem.spec.to_codes(x), inputs, raw.reshape(len(inputs), -1))
        self.writes += 1

    def _has_stalled(self, loss: float) -> bool:
        first = self.loss == math.inf
        self.loss = loss if first else self.loss + tuning.SMOOTHING * (loss - self.loss)
        self.plateau.improved(self.loss, self.writes)
        rows = min(self._problem.rows if self._whole else self._rows_a_write, tuning.STALL_ROWS)
        allowed = tuning.STALL[self._logic] * (self._free.sum() + tuning.STALL_EXTRA_WEIGHTS)
        growth = 1 + tuning.STALL_GROWTH * self.restarts
        return bool(self.plateau.length(self.writes) * rows > allowed * growth)

    def best(self) -> Floats:
        return self.champion

    def board_changed(self) -> None:
        self.readings.trust = np.minimum(self.readings.trust, tuning.STALE_TRUST)
        self.champion_cost = math.inf
        self.plateau.reset(self.writes)

    def retreat(self) -> None:
        self.x = self.champion = RETREAT * self.x
        self.champion_cost = math.inf

    def smallest_step(self) -> tuple[int, int]:
        return self._problem.rows if self._whole else self._rows_a_write, 1

    def patience(self) -> int:
        return 3 * self.allowance
