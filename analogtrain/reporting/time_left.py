"""How long work has to go: a forecast where one can be had, and a bound that is called one."""

import math

import numpy as np

from analogtrain.tasks.goals import RowGoal
from analogtrain.tasks.task import Task
from analogtrain.text import counted, duration
from analogtrain.training.result import Progress
from analogtrain.training.stage import Stage

WINDOW = 4  # the trend is that since the run had made one in so many of its reads
SPACING = 1.02  # between the points of a trend, in reads, so that a long run keeps few
FEWEST_POINTS, CLEAR = 10, 0.9  # and the correlation, for a trend to count
FARTHEST = 4  # times the reads so far; a trend is not followed beyond that


def describe_stage(stage: Stage) -> str:
    if stage.done >= stage.rows:  # the doubtful rows of a check are read again
        return f"{stage.name}: {counted(stage.done, 'reading')}"
    left = duration(stage.seconds * (stage.rows - stage.done) / stage.done)
    of, about = ("of", "about") if stage.exact else ("of up to", "at most about")
    return f"{stage.name}: {stage.done:,} {of} {stage.rows:,} rows, {about} {left} for the rest"


class TimeLeft:
    """Of a training run. It knows only what `add` is given, and never looks at a clock."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._first: Progress | None = None  # a resumed run does not start at 0
        self._points: list[tuple[int, float]] = []  # reads, and the cost that the goal bounds

    def add(self, now: Progress) -> None:
        self._first = self._first or now
        if not self._points or now.reads > SPACING * self._points[-1][0]:
            self._points.append((now.reads, self._cost(now)))

    def describe(self, now: Progress) -> str:
        """The end of a line of progress."""
        first = self._first or now
        if not first.spent < now.spent < 1 or now.reads == first.reads:
            return ""
        seconds = now.seconds - first.seconds
        bound = seconds * (1 - now.spent) / (now.spent - first.spent)
        forecast = seconds * self.reads_to_goal(now.reads) / (now.reads - first.reads)
        trend = f", goal in roughly {duration(forecast)}" if forecast < bound else ""
        return f"{trend}, at most {duration(bound)} left in the budget"

    def reads_to_goal(self, reads: int) -> float:
        """By a power law through the latest costs. Infinite where there is no clear trend."""
        task = self._task
        points = [(at, cost) for at, cost in self._points if at > reads / WINDOW and cost > 0]
        if len(points) < FEWEST_POINTS or task.goal.best or task.goal.whole or task.limit <= 0:
            return math.inf
        x, y = np.log(points).T
        if np.ptp(y) == 0 or np.corrcoef(x, y)[0, 1] > -CLEAR:
            return math.inf
        slope, intercept = np.polyfit(x, y, 1)
        growth = (math.log(task.limit) - intercept) / slope - math.log(reads)
        return reads * math.expm1(growth) if 0 < growth < math.log(FARTHEST) else math.inf

    def _cost(self, now: Progress) -> float:
        if isinstance(self._task.goal, RowGoal):
            return math.nan if now.accuracy is None else 1 - now.accuracy
        return now.error / int(self._task.targets.shape[1])
