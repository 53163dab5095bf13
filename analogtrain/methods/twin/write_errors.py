"""`WriteErrors`: when twin tests the writes, and what it does about those that do not repeat."""

from collections.abc import Callable

import numpy as np

from analogtrain.arrays import Floats
from analogtrain.fitting import Fit
from analogtrain.methods.base import Findings, OutputProbe, Problem
from analogtrain.methods.pulsed import Pulsed
from analogtrain.methods.pulsed.opening import has_opening, opening
from analogtrain.methods.pulsed.tuning import USUAL_WRITE_NOISE
from analogtrain.methods.trim import Trim
from analogtrain.methods.twin import tuning
from analogtrain.methods.twin.design import Forecast
from analogtrain.methods.twin.learner import Learner
from analogtrain.methods.twin.output_stage import OutputStage
from analogtrain.methods.twin.repeatability import Repeatability, Writes
from analogtrain.methods.twin.schedule import Schedule
from analogtrain.state import Stateful
from analogtrain.tasks.goals import RMSE


class WriteErrors(Stateful):
    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        learner: Learner,
        stage: OutputStage,
        schedule: Schedule,
    ) -> None:
        assert problem.model
        self._problem, self._model, self._rng = problem, problem.model, rng
        self._learner, self._stage, self._schedule = learner, stage, schedule
        self.repeatability = Repeatability(self._model, problem.outputs, stage)
        self.wants_to_explore = False
        self.opened = False  # with a design for the usual noise of cells that wear
        self.rewrite_chance: float | None = None
        self.trim, self.trims_schematic = Trim(), False  # a regression on noisy cells
        self._first_trim = max(tuning.FIRST_TRIM, tuning.FIRST_TRIM_SOLVES * schedule.solve)
        self.pulsed = Pulsed(problem, rng)

    @property
    def kind(self) -> Writes:
        return self.repeatability.writes

    @property
    def model_fails(self) -> bool:
        """Whether forecasts are poor, and the writes are not the reason."""
        test, survey = self.repeatability, self._learner.survey
        # Noisy writes spoil every forecast, but cannot make a design work on the wrong wiring.
        explained = test.design_worked or test.noise > tuning.PLAIN_WEIGHT_NOISE
        to_blame = self.kind == "repeatable" or (self.kind == "noisy" and not explained)
        lost = survey.over and not survey.found
        return (to_blame or lost) and self._learner.forecasts_poorly

    @property
    def only_noisy(self) -> bool:
        """Whether writes are noisy, and the model is sound."""
        return self.kind == "noisy" and not self.model_fails

    @property
    def follows_cells(self) -> bool:
        return self.kind == "pulsed" or self.pulsed.cells.settable

    @property
    def _spares_cells(self) -> bool:
        """Whether a few noisy cells can be rewritten, and their effect be told from the outputs."""
        return not (self._problem.spec.rewrites_all or self.model_fails) and self._stage.plain

    @property
    def can_trim(self) -> bool:
        return (
            self.kind == "noisy"
            and isinstance(self._problem.goal, RMSE)
            and self._problem.spec.weights <= tuning.TRIM_WEIGHTS
            and self._spares_cells
        )

    def should_trim(self, trial: Forecast) -> bool:
        # A design gives up accuracy to resist noise; trimming wins it back.
        due = trial.chance < tuning.LIKELY and self._schedule.reads >= self._first_trim
        return due and self.can_trim

    def begin_trim(self, x: Floats) -> None:
        """A fit to noisy writes takes some noise for faults, so the schematic may be the truer."""
        batch, schematic = self._learner.readings.batch(), self._model.schematic()
        noise = self.repeatability.noise
        written = batch.nominal + self._rng.normal(0, noise, batch.nominal.shape)
        meant, other = (schematic.run(w, batch.inputs).outputs for w in (batch.nominal, written))
        explained = batch.mean_square((other - meant)[..., : self._problem.outputs])
        near = batch.mean_square(batch.residuals(meant)) < tuning.NEAR_SCHEMATIC * explained
        self.trims_schematic = near and not self._model.differenced
        self.trim.begin(x, self._problem.rows, noise, self._rng)

    def trim_once(self, probe: OutputProbe) -> None:
        board = self._model.schematic() if self.trims_schematic else self._learner.fit.instance
        self.trim.step(probe, board, self._rng)

    def should_open(self) -> bool:
        return not (self._schedule.reads or self.opened) and has_opening(self._problem)

    def open(self, probe: OutputProbe, x: Floats, note: Callable[[str], None]) -> Floats:
        """Returns the weights to go on with. Each of twin's rounds would draw every cell anew."""
        problem = self._problem
        if (design := opening(problem, probe, self._rng)) is None:
            # The test of the writes would spoil a good start.
            self.pulsed.begin_settable(x, USUAL_WRITE_NOISE * problem.spec.weight_range)
            return x
        if problem.start is not None:
            note("the start reads poorly, so it gives way to a design that resists noisy writes")
        self.opened = True
        return design

    def may_explore(self) -> bool:
        """A large board with noisy writes would lose its state to a trial, and learn little."""
        if self._model.differenced:
            return True
        self.wants_to_explore = True
        if self.kind == "untested":
            return self._problem.rows < tuning.LONG_TABLE
        return self.kind != "noisy" or self._learner.fit.exact

    def should_test(self) -> bool:
        schedule, noise = self._schedule, self._learner.fit.weight_noise
        if self.kind != "untested":
            return False
        if self.opened:
            return True
        if self._problem.earlier and schedule.learning_reads < tuning.EARLIER_TEST_AFTER:
            return False  # the board gave some of them again, so its writes are not far off
        due = min(tuning.WRITE_TEST_SOLVES * schedule.solve, tuning.LATEST_WRITE_TEST)
        overdue = schedule.learning_reads >= max(tuning.FAILING_TURN, due)
        return (
            # On a long table, the next round would leave working weights for a distant trial.
            (self.wants_to_explore and self._problem.rows >= tuning.LONG_TABLE)
            or noise > tuning.PLAIN_WEIGHT_NOISE
            or (noise > tuning.TRIM_NOISE and schedule.reads >= self._first_trim)
            or (self._learner.forecasts_poorly and overdue)
        )

    def test(self, probe: OutputProbe, x: Floats, note: Callable[[str], None]) -> None:
        problem, learner, before = self._problem, self._learner, probe.reads
        if self.opened and not problem.goal.best:
            probe.confirm(x)
        if problem.earlier:  # they may be why the model fits poorly
            learner.discount_readings()
        self.repeatability.measure(probe, x, self._rng)
        if self.kind == "repeatable":
            # The model is now on trial, and these reads must not use up its allowance.
            self._schedule.confirming_reads += (probe.reads - before) // problem.spec.samples
        elif self.kind == "noisy":
            if not learner.fit.exact:  # it has been explaining the noise by absurd gains
                learner.fit = Fit(self._model)
            note("the cells' writes are noisy: the same codes give other weights each time")
            # Each round would draw every cell afresh, and so lose the best state.
            wanted = self.repeatability.design_worked if self.opened else problem.goal.best
            if wanted and self._spares_cells and not self.can_trim:
                self.pulsed.begin_settable(x, self.repeatability.noise)
        elif self.kind == "pulsed":
            self.pulsed.begin(x)
            note(
                "the cells' weights depend on the history of writes, which no model of the codes "
                "can forecast; going on by following the weights that they hold"
            )

    def board_changed(self) -> None:
        self.pulsed.board_changed()
        if self.trim.active:
            self.trim.begin(
                self.trim.cells.x, self._problem.rows, self.repeatability.noise, self._rng
            )

    def findings(self) -> Findings:
        if self.kind != "noisy":
            return Findings(not self.follows_cells)
        noise = self.trim.cells.write_std if self.trim.cells.draws else self.repeatability.noise
        share = noise / self._problem.spec.weight_range
        return Findings(False, share, self.rewrite_chance)
