"""Reading rows after chosen patterns, for carry-over that only some pairs of patterns show.

A saturated network hides a slow input until the blend of two patterns crosses its boundary.
"""

import math

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.training.measurement import Measurer
from analogtrain.training.verification.carry_over import walk
from analogtrain.training.verification.tally import Tally

# A shortfall is how far a reading lies below its row's best. Under these shares of the row's slack
# it leaves the pair far from the boundary: as first seen, and after the earlier pattern is held.
HARMLESS, HARMLESS_HELD = 0.02, 0.1
OUTLIER, LEAST_OUTLIER = 6.0, 0.13  # a shortfall that noise hardly gives: in medians, in outputs
RECHECKS, RECURS = 2, 0.75  # a shortfall is no noise if this share of it comes back each time
SUSPECT_COST = 3 * RECHECKS  # readings
HOLD = 3  # readings of the earlier pattern, so that it settles
REPEATS = 8  # of a failing pair
UNSETTLED = 0.5  # of the harm that a pattern does: what it may add if it is held for longer
PROOF = 5.0  # standard errors of the harm
FEWEST_PAIRS, MOST_PAIRS = 12, 64  # that are worth a test


class Pairs:
    """Tests of one verification's codes, whose rows each have a slack."""

    def __init__(self, measurer: Measurer, codes: Ints, readings: Tally) -> None:
        self._measurer, self._codes, self._readings = measurer, codes, readings
        self._task = readings.task

    def suspect(self) -> Ints | None:
        """The pair that read farthest below its row's best, if it does so again."""
        order, readings = self._readings.order, self._readings
        slack = readings.values(order, readings.sequence)[:, 0]
        best = np.full(self._task.rows, -np.inf)
        np.maximum.at(best, order, slack)
        shortfalls = (best[order] - slack)[1:] * (order[1:] != order[:-1])
        worst = int(shortfalls.argmax())
        pair = order[worst : worst + 2]
        if shortfalls[worst] <= HARMLESS * abs(top := best[pair[1]]):
            return None
        usual = float(np.median(shortfalls[readings.counts[order[1:]] > 1]))
        level = min(RECURS * shortfalls[worst], max(OUTLIER * usual, LEAST_OUTLIER))
        level = max(level, HARMLESS_HELD * abs(top))
        for _ in range(RECHECKS):
            if top - self._slack(pair[[0, 0, 1]])[-1] <= level:
                return None
        return pair

    def harm(self, patterns: float, rng: np.random.Generator) -> float:
        """Try pairs in so many readings. If one makes a row wrong, by how much it moves it."""
        if self._task.rows < 2 or patterns <= HOLD * FEWEST_PAIRS:
            return 0.0
        rows = walk(self._task.rows, int(min(MOST_PAIRS, (patterns - 1) / HOLD)), rng)
        slack = self._slack(np.repeat(rows, HOLD)[: 1 - HOLD])[HOLD::HOLD]
        left = slack - UNSETTLED * (self._readings.means()[rows[1:], 0] - slack)
        if left[worst := int(left.argmin())] > 0:
            return 0.0
        # In turn after that pattern and after itself, so that slow noise cancels.
        before, row = rows[worst : worst + 2]
        turns = np.tile([*[before] * HOLD, *[row] * (HOLD + 2)], REPEATS)
        harmed, usual = self._slack(turns)[HOLD :: HOLD + 1].reshape(-1, 2).T
        harm = usual - harmed
        proven = harm.mean() > PROOF * harm.std(ddof=1) / math.sqrt(REPEATS)
        return float(harm.mean()) if proven and harmed.mean() <= UNSETTLED * harm.mean() else 0.0

    def _slack(self, rows: Ints) -> Floats:
        return self._task.slack(self._measurer.read(self._codes, self._task.inputs[rows]), rows)
