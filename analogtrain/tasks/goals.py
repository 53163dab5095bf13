"""Goals: when a task is solved. Outputs and targets are (..., rows, outputs) and broadcast."""

import math
from typing import ClassVar, Final, Literal, Self

import numpy as np

from analogtrain.arrays import Bools, Floats
from analogtrain.errors import InputError
from analogtrain.tasks.default_goals import USUAL_MARGIN

BEST: Final = "best"
StatedGoal = float | Literal["best"]

RISK_SHARPNESS = 20.0  # of the smooth step from a right row to a wrong one, for a slack of 1
RISK_SLOPE = 0.05  # of the softplus that still tells a narrow miss from a wide one
SAMPLED_ROWS = 500  # above this an accuracy is confirmed on a sample; below, that saves too little
AMPLE_RISK = 0.3  # of the share of rows that may be wrong
GAP = 6  # times the read noise, between the classes of a truth table under a read-out
BOUNDARY_WIDTH, FAR_FROM_BOUNDARY = 2.0, 0.01  # in standard deviations; the weight of other rows


class Goal(float):
    """The number that the user states, and its meaning: a bound on the rows' mean cost."""

    kind: ClassVar[str]  # its name in run folders and exports
    every_row: ClassVar[bool] = False  # a truth table: all its rows are known, and none may fail
    smooth: ClassVar[bool] = True  # every small gain in the outputs lowers the cost
    whole: ClassVar[bool] = False  # only a whole pass, in order, has an error
    margin = 0.0  # by which an output must be on the right side
    ideal: ClassVar[float] = 1e-4  # what a run aims at when it is asked for the best
    best = False  # a run that stops short of this goal, having done what it can, has succeeded

    @classmethod
    def of(cls, stated: StatedGoal) -> Self:
        if isinstance(stated, str) and stated == BEST:
            goal = cls(cls.ideal)
            goal.best = True
            return goal
        try:
            number = float(stated)
        except (TypeError, ValueError):
            raise InputError(f"a goal is a number or {BEST!r}, not {stated!r:.60}") from None
        return cls(number)

    def restated(self, stated: StatedGoal) -> Self:
        """The same kind of goal with another value."""
        return self.of(stated)

    @property
    def stated(self) -> StatedGoal:
        return BEST if self.best else float(self)

    def costs(self, outputs: Floats, targets: Floats) -> Floats:
        raise NotImplementedError

    def limit(self, rows: int) -> float:
        """The most that the mean cost may be, in a task of that many rows."""
        raise NotImplementedError

    def risks(self, outputs: Floats, targets: Floats) -> Floats:
        """The costs, made smooth so that they can rank designs."""
        return self.costs(outputs, targets)

    def misses_allowed(self, rows: int) -> int:
        """How many rows may be wrong with the goal still met."""
        return 0

    def met(self, outputs: Floats, targets: Floats) -> bool:
        """Whether these outputs, taken at face value, meet the goal."""
        return bool(self.costs(outputs, targets).mean() <= self.limit(len(targets)))

    def met_on_sample(self, outputs: Floats, targets: Floats, rows: int, noise: float) -> Bools:
        """Whether a task of `rows` rows would be met, judged on these, read with that noise."""
        met: Bools = self.costs(outputs, targets).mean(axis=-1) + noise**2 <= self.limit(rows)
        return met

    def is_ample(self, risk: float) -> bool:
        """Whether a design that meets the goal at this mean risk needs no more work."""
        return True

    def disagreement(self, members: Floats, targets: Floats, noise: float) -> Floats:
        """(members, rows, any) deviations within an ensemble's outputs that bear on the goal."""
        deviations: Floats = members - members.mean(axis=0)
        return deviations

    def describe(self) -> str:
        raise NotImplementedError


class RMSE(Goal):
    """A row's cost is its mean squared error."""

    kind = "regress"

    def __new__(cls, value: float) -> Self:
        if not 0 < value < math.inf:
            raise InputError(f"the RMSE must be above 0, not {value}")
        return super().__new__(cls, value)

    def costs(self, outputs: Floats, targets: Floats) -> Floats:
        costs: Floats = np.mean((outputs - targets) ** 2, axis=-1)
        return costs

    def limit(self, rows: int) -> float:
        return self**2

    def describe(self) -> str:
        return f"RMSE {self:g}"


class RowGoal(Goal):
    """Each row is right or wrong, and a wrong row costs 1."""

    smooth = False

    def slack(self, outputs: Floats, targets: Floats) -> Floats:
        """By how much each row is right; zero or less where it is wrong."""
        slack: Floats = (outputs * targets).min(axis=-1) - self.margin
        return slack

    def costs(self, outputs: Floats, targets: Floats) -> Floats:
        return (self.slack(outputs, targets) <= 0) * 1.0

    def limit(self, rows: int) -> float:
        return self.misses_allowed(rows) / rows

    def risks(self, outputs: Floats, targets: Floats) -> Floats:
        short = -RISK_SHARPNESS * self.slack(outputs, targets)
        risks: Floats = 0.5 + 0.5 * np.tanh(short / 2) + RISK_SLOPE * np.logaddexp(0, short)
        return risks

    def met(self, outputs: Floats, targets: Floats) -> bool:
        right = int(np.count_nonzero(self.slack(outputs, targets) > 0))
        return len(targets) - right <= self.misses_allowed(len(targets))

    def met_on_sample(self, outputs: Floats, targets: Floats, rows: int, noise: float) -> Bools:
        allowed = self.misses_allowed(rows) * len(targets) / rows
        allowed -= np.sqrt(allowed * (1 - len(targets) / rows))  # the standard error of a sample
        met: Bools = np.sum(self.slack(outputs, targets) <= noise, axis=-1) <= max(allowed, 0)
        return met

    def disagreement(self, members: Floats, targets: Floats, noise: float) -> Floats:
        """Those of the slack, weighted towards rows that may be wrong."""
        slack = self.slack(members, targets)
        mean, std = slack.mean(axis=0), slack.std(axis=0) + noise
        weight = np.exp(-((np.maximum(mean, 0) / std / BOUNDARY_WIDTH) ** 2)) + FAR_FROM_BOUNDARY
        deviations: Floats = (slack - mean) * np.sqrt(weight / std)
        return deviations[..., None]


class Margin(RowGoal):
    """Every output of every row is beyond the margin, on its target's side."""

    kind, every_row, ideal = "logic", True, USUAL_MARGIN

    def __new__(cls, value: float) -> Self:
        if not 0 <= value < 1:
            raise InputError(f"the margin must be at least 0 and below 1, not {value}")
        goal = super().__new__(cls, value)
        goal.margin = float(value)
        return goal

    def describe(self) -> str:
        return f"every output beyond {self:g} on the right side"


class Gap(Margin):
    """A margin behind a read-out, whose gain is held so low that the margin implies a gap."""

    def describe(self) -> str:
        return f"a gap of {GAP} times the read noise between the classes"


class Accuracy(RowGoal):
    """The largest output, or the sign of a lone one, is right on this share of the rows."""

    kind, ideal = "classify", 1.0

    def __new__(cls, value: float) -> Self:
        if not 0 < value <= 1:
            meant = f"; did you mean {value:g}%, which is {value / 100:g}?" * (1 < value <= 100)
            raise InputError(f"the accuracy is a fraction such as 0.97, not {value:g}{meant}")
        return super().__new__(cls, value)

    def slack(self, outputs: Floats, targets: Floats) -> Floats:
        if targets.shape[-1] == 1:
            return super().slack(outputs, targets)
        right = np.maximum(targets, 0.0)
        lead: Floats = np.vecdot(outputs, right) - np.where(right, -np.inf, outputs).max(-1)
        return lead

    def misses_allowed(self, rows: int) -> int:
        return int((1 - self) * rows + 1e-9)

    def is_ample(self, risk: float) -> bool:
        return risk < AMPLE_RISK * (1 - self)

    def met(self, outputs: Floats, targets: Floats) -> bool:
        # Training asks this of every pass, so the usual answer, no, comes by a quicker count.
        misplaced = np.count_nonzero(outputs.argmax(axis=1) != targets.argmax(axis=1))
        return bool(
            misplaced <= self.misses_allowed(len(targets)) and super().met(outputs, targets)
        )

    def describe(self) -> str:
        return f"accuracy {100 * self:g}%"
