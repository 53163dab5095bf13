"""The readings of one verification: in the order read, and summed by row."""

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.tasks.goals import RowGoal
from analogtrain.tasks.task import ALL, Rows, Task

GLITCH = 2.0  # no sound reading is this far out, and one that is must not swamp the noise estimate
GRADED_NOISES, GRADED_SHARE = 8, 0.05  # clear of an extreme: in noises, and of the range
MOST_SHARE = 0.9  # of a reading that the next can be taken to keep


class Tally:
    """Running sums for each row: of its outputs, and of its slack where it has one."""

    def __init__(self, task: Task, source: Rows = ALL) -> None:
        self.task, self.source = task, source  # where its rows lie in the run's table
        self.by_rows = isinstance(task.goal, RowGoal)  # or else by the mean squared error
        self._reach = np.inf if task.readout_from else GLITCH  # a read-out's outputs have no rails
        self.order: Ints = np.empty(0, np.int64)
        self.sequence: Floats = np.empty((0, task.targets.shape[1]))  # the outputs, in that order
        self.counts = np.zeros(task.rows)
        self.outputs = np.zeros(task.targets.shape)
        self.sums = np.zeros((task.rows, 1) if self.by_rows else task.targets.shape)
        self.squares = np.zeros_like(self.sums)
        self.wrong = np.zeros(task.rows)

    def values(self, rows: Ints, outputs: Floats) -> Floats:
        values = self.task.slack(outputs, rows)[:, None] if self.by_rows else outputs
        return values.clip(-self._reach, self._reach)

    def add(self, rows: Ints, outputs: Floats) -> None:
        self.order = np.concatenate([self.order, rows])
        self.sequence = np.concatenate([self.sequence, outputs.clip(-self._reach, self._reach)])
        values = self.values(rows, outputs)
        np.add.at(self.wrong, rows, values[:, 0] <= 0)
        np.add.at(self.counts, rows, 1)
        np.add.at(self.outputs, rows, outputs)
        np.add.at(self.sums, rows, values)
        np.add.at(self.squares, rows, values**2)

    @property
    def graded(self) -> bool:
        """Whether some outputs lie clearly between their extremes, as no comparator's do."""
        deviations, freedom = self.scatter()
        low, high = self.sequence.min(axis=0), self.sequence.max(axis=0)
        noise = np.sqrt(deviations.sum() / freedom.sum())
        gap = np.maximum(GRADED_NOISES * noise, GRADED_SHARE * (high - low))
        return int(np.sum((self.sequence > low + gap) & (self.sequence < high - gap))) > 1

    def of_sample(self, misses_allowed: int) -> "Tally":
        """The rows read so far as a task of their own, whose accuracy allows that many misses."""
        rows = np.flatnonzero(self.counts)
        sample = Tally(self.task.take(rows).with_goal(1 - misses_allowed / len(rows)), rows)
        sample.add(np.searchsorted(rows, self.order), self.sequence)
        return sample

    def means(self) -> Floats:
        return self.sums / np.maximum(self.counts, 1)[:, None]

    def mean_outputs(self, rows: Rows = ALL) -> Floats:
        return self.outputs[rows] / self.counts[rows, None]

    def scores(self, variances: Floats) -> Floats:
        """By how many standard errors each row is right."""
        return self.means()[:, 0] / np.sqrt(variances / self.counts + 1e-30)

    def scatter(self) -> tuple[Floats, Floats]:
        """Each row's sum of squared deviations, and its degrees of freedom."""
        deviations = np.maximum(self.squares - self.sums * self.means(), 0).mean(axis=1)
        return deviations, np.maximum(self.counts - 1, 0)

    def at_worst(self, share: float) -> "Tally":
        """As if each had followed the most harmful pattern, where that share is carried over."""
        if not share or not len(self.order):
            return self
        share = min(max(share, -MOST_SHARE), MOST_SHARE)
        outputs, means = self.sequence, self.mean_outputs(np.flatnonzero(self.counts))
        # Readings in random order are drawn towards the middle, and settled ones lie further out.
        middle = means.mean(axis=0)
        levels = np.concatenate([outputs, middle + (means - middle) / (1 - share)])
        ends = np.array([levels.min(axis=0), levels.max(axis=0)])
        before = np.concatenate([outputs[:1], outputs[:-1]])
        low, high = np.sort(outputs + share * (ends[:, None] - before), axis=0)
        targets = self.task.targets[self.order]
        if not self.by_rows:
            sums = np.zeros_like(self.outputs)
            np.add.at(sums, self.order, (low + high) / 2 - targets)
            lower_is_worse = sums[self.order] < 0
        else:
            lower_is_worse = targets > 0
        worst = Tally(self.task, self.source)
        worst.add(self.order, high + lower_is_worse * (low - high))
        return worst
