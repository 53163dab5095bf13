"""`WriteErrors`: when twin tests the writes, and what it does about those that do not repeat."""

from collections.abc import Callable

import numpy as np

from analogtrain.arrays import Floats
from analogtrain.fitting import Fit
from analogtrain.methods.base import Findings, OutputProbe, Problem
from analogtrain.methods.pulsed import Pulsed
from analogtrain.methods.twin import tuning
from analogtrain.methods.twin.design import Forecast
from analogtrain.methods.twin.learner import Learner
from analogtrain.methods.twin.output_stage import OutputStage
from analogtrain.methods.twin.repeatability import Repeatability, Writes
from analogtrain.methods.twin.schedule import Schedule
from analogtrain.methods.twin.trim import Trim
from analogtrain.state import Stateful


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
        self.rewrite_chance: float | None = None
        self.trim = Trim()  # for noisy writes
        self.next_trim = max(tuning.FIRST_TRIM, tuning.FIRST_TRIM_SOLVES * schedule.solve)  # reads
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
    def can_trim(self) -> bool:
        return (
            self.kind == "noisy"
            and self._learner.fit.weight_noise > tuning.TRIM_NOISE
            and self._problem.spec.weights <= tuning.TRIM_WEIGHTS
            and not self._problem.spec.rewrites_all
            and self._stage.plain
        )

    def should_trim(self, trial: Forecast) -> bool:
        # Under a smooth goal a design gives up accuracy to resist noise; trimming wins it back.
        unsure = (trial.plausible or self._problem.goal.smooth) and trial.chance < tuning.LIKELY
        return unsure and self._schedule.reads >= self.next_trim and self.can_trim

    def trim_once(self, probe: OutputProbe) -> Floats:
        x = self.trim.step(probe, self._learner.fit, self._rng)
        self.next_trim = int(self._schedule.reads * tuning.TRIM_SPACING)
        return x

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
        if self._problem.earlier and schedule.learning_reads < tuning.EARLIER_TEST_AFTER:
            return False  # the board gave some of them again, so its writes are not far off
        due = min(tuning.WRITE_TEST_SOLVES * schedule.solve, tuning.LATEST_WRITE_TEST)
        overdue = schedule.learning_reads >= max(tuning.FAILING_TURN, due)
        return (
            # On a long table, the next round would leave working weights for a distant trial.
            (self.wants_to_explore and self._problem.rows >= tuning.LONG_TABLE)
            or noise > tuning.PLAIN_WEIGHT_NOISE
            or (noise > tuning.TRIM_NOISE and schedule.reads >= self.next_trim)
            or (self._learner.forecasts_poorly and overdue)
        )

    def test(self, probe: OutputProbe, x: Floats, note: Callable[[str], None]) -> None:
        problem, learner, before = self._problem, self._learner, probe.reads
        if problem.earlier:  # they may be why the model fits poorly
            learner.discount_readings()
        # The best classifier drives its outputs to the rails, where no write noise would show.
        railed = problem.goal.best and not problem.goal.smooth
        tested = np.where(railed & self._model.output_weights(), tuning.OFF_RAILS * x, x)
        self.repeatability.measure(probe, tested, self._rng)
        if self.kind == "repeatable":
            # The model is now on trial, and these reads must not use up its allowance.
            self._schedule.confirming_reads += (probe.reads - before) // problem.spec.samples
        elif self.kind == "noisy":
            if not learner.fit.exact:  # it has been explaining the noise by absurd gains
                learner.fit = Fit(self._model)
            note("the cells' writes are noisy: the same codes give other weights each time")
            # Each round would draw every cell afresh, and so lose the best state.
            unfit = problem.spec.rewrites_all or self.model_fails or not self._stage.plain
            if problem.goal.best and not unfit:
                self.pulsed.begin_settable(x, self.repeatability.noise)
        elif self.kind == "pulsed":
            self.pulsed.begin(x)
            note(
                "the cells' weights depend on the history of writes, which no model of the codes "
                "can forecast; going on by following the weights that they hold"
            )

    def findings(self) -> Findings:
        if self.kind != "noisy":
            return Findings(self.kind != "pulsed")
        share = self.repeatability.noise / self._problem.spec.weight_range
        return Findings(False, share, self.rewrite_chance)
