"""The sample of a large table's rows on which a random search compares its tries."""

import math

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.methods.base import ErrorProbe, Problem
from analogtrain.methods.step_shape import StepShape
from analogtrain.state import Stateful
from analogtrain.tasks.goals import RMSE, Accuracy
from analogtrain.tasks.task import LossName

# Tuned constants.
LARGE_TABLE = 64  # rows; a smaller table is read whole
ROWS_PER_ROOT_COST = 4  # bounds the first sample, which has a row for each read that a write costs
STEPS_A_SAMPLE = 6  # which share one reading of the incumbent
EXPLORATION = 0.5  # of the mean chance, added to each row's, since its error may be stale
SCORE_POWERS = 0.5, 0.25  # of a row's error: in a regression, and in a classification
MOVE_SHARE = 0.2  # of a step of the usual gain, times the fourth root of the first size
MOST_GAIN = 3  # times the usual one; more counts no more
SETTLING_STEPS = 3  # for each weight; after these, moves shrink as the root of the steps
AVERAGED_SHARE = 0.08  # of the samples so far, over which the weights to verify are averaged
CHECK_SHARE, CHECK_ROWS = 0.3, 32  # of the reads, for verifying; the rows that a plain miss takes
TINY = 1e-12


def first_size(problem: Problem) -> int:
    """All rows where the table is small, or where some rows say nothing of the others."""
    if problem.rows <= LARGE_TABLE or not isinstance(problem.goal, Accuracy | RMSE):
        return problem.rows
    cost = max(problem.spec.write_cost, 1)
    return round(min(cost, ROWS_PER_ROOT_COST * math.sqrt(cost)))


class RowSample(Stateful):
    """Rows drawn by their last error. A score is the sum of a root of their errors.

    The root keeps a row that was drawn for its large error from counting twice for it.
    """

    def __init__(self, problem: Problem, size: int, loss: LossName) -> None:
        self.size = size
        self.last_errors: Floats = np.full(problem.rows if size < problem.rows else 0, np.nan)
        self.rows: Ints = np.empty(0, np.int64)
        self.first_share = min(MOVE_SHARE * size**0.25, 1.0)
        self.average: Floats | None = None  # of the latest incumbents, which is steadier than any
        self.moves: Floats = np.zeros(problem.spec.weights)  # won on these rows, and not yet made
        self.shape = StepShape(problem.spec.weights if self.in_use else 0)
        self.steps = self.steps_left = self.samples = self.check_reads = 0
        self._loss, self._problem = loss, problem
        self._power = SCORE_POWERS[isinstance(problem.goal, Accuracy)]

    @property
    def in_use(self) -> bool:
        return self.size < len(self.last_errors)

    @property
    def _to_beat(self) -> Floats:
        scores: Floats = self.last_errors[self.rows] ** self._power
        return scores

    def mean_error(self) -> float:
        return float(np.nanmean(self.last_errors))

    def advance(
        self, probe: ErrorProbe, x: Floats, rng: np.random.Generator
    ) -> tuple[Floats, float]:
        """The incumbent for one more step, and its score. It moves when the rows change."""
        if not (self.steps_left and len(self.rows)):
            x, self.moves = self._problem.clip(x + self.moves), np.zeros_like(x)
            self._follow(probe, x)
            self._draw(probe, x, rng)
            self.steps_left, self.samples = STEPS_A_SAMPLE, self.samples + 1
        self.steps, self.steps_left = self.steps + bool(len(self.rows)), self.steps_left - 1
        return x, float(self._to_beat.sum())

    def credit(self, step: Floats, score: float) -> None:
        """The incumbent is to move by a share of this step, which has won with that score."""
        age = self.steps / (SETTLING_STEPS * len(step))
        gain = min((self._to_beat.sum() - score) / (self.shape.response + TINY), MOST_GAIN)
        self.moves = self.moves + step * (gain * self.first_share / math.sqrt(1 + age))

    def _draw(self, probe: ErrorProbe, x: Floats, rng: np.random.Generator) -> None:
        """Read new rows. Those with no error are left out of the tries."""
        unread = np.nanmax(self.last_errors, initial=TINY)
        chances = np.sqrt(np.where(np.isnan(self.last_errors), unread, self.last_errors))
        chances += EXPLORATION * chances.mean() + TINY
        # The shortest of exponential waits are a weighted draw without repeats.
        rows = np.argpartition(rng.exponential(size=len(chances)) / chances, self.size)[: self.size]
        errors = self.last_errors[rows] = probe.errors(x, rows, self._loss)
        self.rows = rows[errors > 0]

    def score(self, probe: ErrorProbe, x: Floats) -> float:
        """A try's score. One that trails on half of the rows has lost, and is read no further."""
        to_beat, half = self._to_beat, (len(self.rows) + 1) // 2
        if not half:
            return 0.0
        behind = probe.errors(x, self.rows[:half], self._loss) ** self._power - to_beat[:half]
        if half < len(to_beat) and behind.sum() <= 0:
            errors = probe.errors(x, self.rows[half:], self._loss)
            behind = np.append(behind, errors**self._power - to_beat[half:])
        change = float(behind.mean()) * len(to_beat)
        self.shape.learn(change)
        return float(to_beat.sum()) + change

    def _follow(self, probe: ErrorProbe, x: Floats) -> None:
        """Average the incumbents, and verify that now and then: no sample shows the goal met."""
        last = x if self.average is None else self.average
        self.average = last + (x - last) / (1 + AVERAGED_SHARE * self.samples)
        if self.check_reads + CHECK_ROWS <= CHECK_SHARE * (before := probe.reads):
            rows, errors = probe.confirm(self.average)
            self.check_reads += probe.reads - before
            if self._loss == "hinge":
                self.last_errors[rows] = errors
