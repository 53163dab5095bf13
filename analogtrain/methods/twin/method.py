"""`Twin`: what each step does."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from analogtrain.arrays import Ints
from analogtrain.errors import InputError
from analogtrain.fitting import one_thread
from analogtrain.fitting.function import FunctionFit
from analogtrain.methods.base import (
    RETREAT,
    EarlierReadings,
    Findings,
    Method,
    OutputProbe,
    Problem,
)
from analogtrain.methods.twin import tuning
from analogtrain.methods.twin.acquisition import acquire
from analogtrain.methods.twin.design import Forecast
from analogtrain.methods.twin.learner import Learner
from analogtrain.methods.twin.output_stage import OutputStage
from analogtrain.methods.twin.planner import Planner
from analogtrain.methods.twin.schedule import Schedule
from analogtrain.methods.twin.write_errors import WriteErrors
from analogtrain.tasks.own_error import MOST_DIFFERENCED
from analogtrain.tasks.task import Task
from analogtrain.validation import Settings


class TwinOptions(Settings):
    memory: int = Field(1000, ge=16, le=100_000, description="readings that the model is fitted to")
    growth: float = Field(
        0.12, gt=0, le=1, description="reads in a round, as a share of those so far"
    )


class Status(NamedTuple):
    """How `Twin` is faring, for a method that may take over from it."""

    reads: int
    learning_reads: int  # those apart from confirmations and a passed test of the writes
    allowance: float  # learning reads after which it is unlikely to succeed
    model_fails: bool  # forecasts are so poor that the stated structure is probably wrong
    luck_matters: bool  # another try may end otherwise


class Twin(Method):
    """A step is a round: fit, design, write once, and read the most informative patterns.

    Beyond what every `Method` has, other methods may use `unsuited`, `status`, `readings` and
    `pause`.
    """

    Options = TwinOptions
    sees_outputs = True

    def __init__(self, problem: Problem, rng: np.random.Generator, options: TwinOptions) -> None:
        super().__init__(problem, rng, options)
        if (reason := self.unsuited(problem)) or problem.model is None:
            raise InputError(f"twin {reason}; use the method auto or race")
        self._model = problem.model
        self.learner = Learner(self._model, problem.outputs, options.memory)
        if problem.earlier:
            self.learner.recall(problem.earlier)
        self.x = problem.random_weights(rng) if problem.start is None else problem.start.copy()
        self.tried = self.x  # the weights that were last written
        self.stage = OutputStage(problem)
        self.schedule = Schedule(problem, self.learner, options.growth)
        shared = problem, rng, self.learner, self.stage, self.schedule
        self.writes = WriteErrors(*shared)
        self.planner = Planner(*shared, self.writes)

    @staticmethod
    def unsuited(problem: Problem) -> str | None:
        """Why twin cannot take this problem, if it cannot."""
        if problem.model is None:
            return "needs the board's wiring (its layers, or a model)"
        values = problem.rows * problem.outputs
        if problem.goal.whole and values > MOST_DIFFERENCED and not problem.model.differenced:
            return f"can follow an error of your own on at most {MOST_DIFFERENCED} outputs a pass"
        limit = None if problem.spec.pulsed else problem.model.too_large()
        return limit and f"handles at most {limit}"

    def status(self) -> Status:
        schedule, reach, goal = self.schedule, self.planner.reach, self._problem.goal
        reads = schedule.reads, schedule.learning_reads
        allowance = np.inf  # other methods rewrite every cell for each read
        if not self.learner.survey.over:
            return Status(*reads, allowance, False, True)
        if fails := self.writes.model_fails:
            allowance = max(tuning.FAILING_TURN, tuning.FAILING_TURN_SOLVES * schedule.solve)
        elif self.writes.findings().writes_repeat:
            # A review that may end the run is worth waiting for.
            waiting = reach.missed or (goal.best and reach.x is not None)
            allowance = schedule.surveyed + schedule.turn * (tuning.WAITING_TURNS if waiting else 1)
        return Status(*reads, allowance, fails, fails or goal.every_row or self.writes.can_trim)

    def readings(self) -> EarlierReadings:
        kept = self.learner.readings
        raw = self.stage.level + self.stage.swing * kept.outputs
        return EarlierReadings(kept.codes[kept.sets], kept.inputs, raw)

    def pause(self) -> None:
        """Something else is about to write to the board."""
        self.writes.trim.stop()

    def step(self, probe: OutputProbe) -> None:
        before, self.planner.reach.settled = probe.reads, False
        try:
            with one_thread():
                self._step(probe)
        finally:
            self.schedule.reads += (probe.reads - before) // self._problem.spec.samples
        if fault := self._model.fault:
            self._note(f"the model {fault}; it is taken to predict zero wherever it fails")

    def _step(self, probe: OutputProbe) -> None:
        writes = self.writes
        if not self.learner.survey.over:
            self._survey(probe)
        elif writes.follows_cells:
            if self.learner.survey.rounds:  # the schematic does not know the phases
                writes.pulsed.cells.values = self.learner.fit.values
            try:
                writes.pulsed.step(probe)
            finally:
                self.x = self.tried = writes.pulsed.x
        elif writes.trim.active:
            try:
                writes.trim_once(probe)
            finally:
                self.x = self.tried = writes.trim.cells.x
        elif writes.should_open():
            self.x = self.tried = writes.open(probe, self.x, self._note)
        elif writes.should_test():
            writes.test(probe, self.x, self._note)
        else:
            self._round(probe)

    def _survey(self, probe: OutputProbe) -> None:
        survey, learner, schedule = self.learner.survey, self.learner, self.schedule
        try:
            survey.step(probe, learner.readings, self.rng)
        finally:
            self.tried = survey.tried
        if survey.over:
            assert isinstance(learner.fit, FunctionFit)
            learner.fit.restart(survey.search.values, learner.readings)
            schedule.rounds, learner.forecast_error = 0, 0.0
            schedule.confirmed_at = schedule.surveyed = probe.reads // self._problem.spec.samples
            if not survey.found:
                learner.forecast_error = 1.0
                spec = self._problem.spec
                self._note(
                    "no values were found for the model's phases that explain the readings; check "
                    f"that it expects weights from {spec.lowest:g} to {spec.weight_range:g}"
                )

    def _round(self, probe: OutputProbe) -> None:
        planner, writes = self.planner, self.writes
        designer = planner.designer(probe)
        trial = planner.choose(probe.task, designer, self.x)
        if planner.reach.settled:
            return
        self.x = self.tried = trial.x
        writes.rewrite_chance = trial.chance
        self.schedule.rounds += 1
        planner.size_limit *= tuning.REGROWTH
        if writes.should_trim(trial):
            writes.begin_trim(trial.x)
        elif self.schedule.worth_confirming(trial, writes.only_noisy, writes.can_trim):
            self._confirm(probe)
        else:
            self._read(probe, planner.to_read(designer, trial), designer.rows)

    def _confirm(self, probe: OutputProbe) -> None:
        rows, raw = probe.confirm_raw(self.x)
        self.schedule.count_confirmation(len(rows))
        codes, inputs = self._model.spec.to_codes(self.x), probe.task.inputs[rows]
        self.learner.add_pass(codes, inputs, self.stage.to_model(raw), self.rng)

    def _read(self, probe: OutputProbe, trial: Forecast, rows: Ints) -> None:
        task, schedule, learner = probe.task, self.schedule, self.learner
        self.tried, size = trial.x, schedule.round_size(trial.chance >= tuning.LIKELY)
        asked = acquire(task, rows, trial.members, trial.noise, size, self.rng)
        if repeat := size >= tuning.REPEAT_FROM:
            asked[-1] = asked[0]
        outputs = self.stage.read(probe, trial.x, rows[asked])
        if repeat:
            learner.readings.note_repeat(outputs[0], outputs[-1])
        learner.readings.add(self._model.spec.to_codes(trial.x), task.inputs[rows[asked]], outputs)
        as_forecast = self.stage.plain and trial.borne_out(task, outputs, asked, rows[asked])
        schedule.count_round(size, trial, trial.x is self.x, as_forecast)
        informed = schedule.rounds > 1 or schedule.surveyed
        if informed and learner.review(outputs, trial.outputs[asked]) > tuning.USELESS_ERROR:
            learner.survey.reopen()

    def reuses(self) -> bool:
        return True

    def resigned(self) -> bool:
        writes = self.writes
        return self.planner.reach.settled or writes.pulsed.resigned() or writes.trim.settled

    def stake(self) -> tuple[int, int]:
        return self.writes.trim.stake

    def diagnose(self, task: Task) -> str | None:
        with one_thread():
            return self.planner.diagnose(task, self.x)

    def retreat(self) -> None:
        self.planner.size_limit = RETREAT * float(np.abs(self.tried).sum())
        self.x = self.tried = RETREAT * self.tried
        self.schedule.doubt()
        self.pause()
        if self.writes.follows_cells:
            self.writes.pulsed.retreat()

    def findings(self) -> Findings:
        return self.writes.findings()

    def board_changed(self) -> None:
        self.learner.discount_readings()
        self.writes.board_changed()
        self.schedule.doubt()

    def smallest_step(self) -> tuple[int, int]:
        if self.writes.kind == "pulsed":
            return self.writes.pulsed.smallest_step()
        return self.schedule.smallest_round, 1

    def patience(self) -> int:
        if self.writes.follows_cells:
            return self.writes.pulsed.patience()
        return self.schedule.patience * (tuning.TRIM_PATIENCE if self.writes.trim.active else 1)
