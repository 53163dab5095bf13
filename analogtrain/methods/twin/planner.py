"""`Planner`: which design a round goes on with, and how hard to search for a better one."""

import math

import numpy as np

from analogtrain.arrays import Floats
from analogtrain.fitting import Fit
from analogtrain.fitting.function import FunctionFit
from analogtrain.methods.base import OutputProbe, Problem
from analogtrain.methods.twin import tuning
from analogtrain.methods.twin.design import Designer, Forecast
from analogtrain.methods.twin.function import FunctionDesigner
from analogtrain.methods.twin.learner import Learner
from analogtrain.methods.twin.output_stage import OutputStage
from analogtrain.methods.twin.reach import Reach
from analogtrain.methods.twin.schedule import Schedule
from analogtrain.methods.twin.write_errors import WriteErrors
from analogtrain.state import Stateful
from analogtrain.tasks.task import Task

AnyDesigner = Designer | FunctionDesigner


class Planner(Stateful):
    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        learner: Learner,
        stage: OutputStage,
        schedule: Schedule,
        writes: WriteErrors,
    ) -> None:
        assert problem.model
        self._problem, self._model, self._rng = problem, problem.model, rng
        self._learner, self._stage, self._schedule, self._writes = learner, stage, schedule, writes
        self.failed_searches = 0
        self.size_limit = math.inf  # of the weights' L1 norm, once some gave no reading
        self.reach = Reach(self._model, int(tuning.FIRST_REVIEW[problem.goal.best] * schedule.turn))

    def designer(self, probe: OutputProbe) -> AnyDesigner:
        """Bring the fit up to date, and return what designs on it."""
        task, learner = probe.task, self._learner
        if isinstance(fit := learner.fit, FunctionFit):
            posterior = fit.improve(learner.readings)
            return FunctionDesigner(task, fit, posterior, self._rng, self.size_limit)
        if self._stage.found_small(probe, learner.readings.outputs):
            learner.readings.outputs = self._stage.to_model(learner.readings.outputs)
            learner.fit, learner.forecast_error = Fit(self._model), 0.0
        errors = learner.refit(self._schedule.rounds, self._writes.repeatability.noise, self._rng)
        assert isinstance(learner.fit, Fit)
        common = self._model, task, learner.fit, errors, self._rng, self.size_limit
        return Designer(*common, self._stage, probe.read_noise)

    def choose(self, task: Task, designer: AnyDesigner, x: Floats) -> Forecast:
        """The design that follows `x`; now and then, after a thorough search for a better one."""
        fit, reach, reads = self._learner.fit, self.reach, self._schedule.learning_reads
        if not (isinstance(designer, Designer) and isinstance(fit, Fit) and self._judges_reach):
            return self._design(designer, x)
        if self._polishing:
            trial = reach.polish(task, fit, designer, x, self._rng)
        else:
            trial = self._design(designer, x)
        exact = self._learner.forecast_error < tuning.GOOD_ERROR and self._writes.kind != "noisy"
        # A regression that was refused only just meets its goal, and needs its last digits.
        refused = task.goal.smooth and self._schedule.confirmed_at > self._schedule.surveyed
        due = reads >= reach.next_review and not trial.plausible
        if not (exact and (due or (refused and reach.x is None))):
            return trial
        reach.next_review = 2 * reads
        return reach.review(task, fit, designer, trial, self._rng)

    def to_read(self, designer: AnyDesigner, trial: Forecast) -> Forecast:
        """`trial`, or other weights: to read one failing design again and again teaches nothing."""
        late = self._schedule.rounds > tuning.EXPLORE_AFTER
        failing = late and not (trial.plausible or self._polishing)
        if failing and self._rng.random() < tuning.EXPLORE_SHARE and self._writes.may_explore():
            return designer.explore(trial.x)
        return trial

    def diagnose(self, task: Task, x: Floats) -> str | None:
        fit, known = self._learner.fit, self.reach.settled or self._writes.only_noisy
        if known and self._judges_reach and isinstance(fit, Fit):
            return self.reach.diagnose(task, fit, x, self._rng)
        return None

    @property
    def _polishing(self) -> bool:
        return self.reach.polishing and self._writes.kind != "noisy"

    @property
    def _judges_reach(self) -> bool:
        """Whether the fitted model alone gives the task's score."""
        return self._stage.plain and not self._problem.goal.whole

    def _design(self, designer: AnyDesigner, x: Floats) -> Forecast:
        held, goal, schedule = designer.forecast(x), self._problem.goal, self._schedule
        if schedule.rounds == 0:
            # Given weights may suit this board already, which a model of no readings cannot know.
            given = self._problem.start is not None and not schedule.surveyed
            return held if given else designer.search(held, 1)
        if schedule.keeps(held):
            return held
        held = designer.refine(held)
        # Only a truth table has so many local minima that searching stays worth its time.
        eager = goal.every_row or self.failed_searches < tuning.EAGER_FAILURES
        period = tuning.EAGER_PERIOD if eager and self._learner.fit.exact else tuning.SEARCH_PERIOD
        if not held.plausible and schedule.rounds % period == 0 and self._writes.may_explore():
            effort = 1 + self.failed_searches // tuning.FAILURES_PER_EFFORT
            held = designer.search(held, min(effort, tuning.MOST_EFFORT))
            self.failed_searches += not held.plausible
        return held
