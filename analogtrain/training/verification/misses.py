"""Seeing early that a verification will fail. An error here costs reads, never a false claim."""

import math

import numpy as np

from analogtrain.arrays import Ints
from analogtrain.tasks.task import ALL, Rows
from analogtrain.training.verification.carry_over import DUST
from analogtrain.training.verification.noise import Noise
from analogtrain.training.verification.tally import Tally

PLAIN = 2.5  # standard errors behind the goal


def plainly_missed(readings: Tally, noise: Noise, rows: Ints) -> bool:
    """Whether these rows, drawn at random, leave the whole table no hope."""
    task, unread = readings.task, 1 - len(rows) / readings.task.rows
    if not readings.by_rows:
        errors = np.mean((readings.means()[rows] - task.targets[rows]) ** 2, axis=1)
        allowance = PLAIN * errors.std() * math.sqrt(unread / len(rows))
        return bool(errors.mean() - allowance > task.goal**2 + noise_bound(readings, noise))
    expected = task.misses_allowed * (1 - unread)
    allowance = PLAIN * math.sqrt(expected * unread) + unread
    return (
        count_wrong(readings, noise) > task.misses_allowed
        or count_wrong(readings, noise, rows) > expected + allowance
    )


def noise_bound(readings: Tally, noise: Noise) -> float:
    """A variance on the high side of what the repeats show; zero only before there are any."""
    deviations, freedom = (float(each.sum()) for each in readings.scatter())
    if not (freedom := freedom + noise.freedom):
        return 0.0
    return (deviations + noise.scatter) / freedom * (1 + math.sqrt(2 / freedom)) + DUST


def count_wrong(readings: Tally, noise: Noise, rows: Rows = ALL) -> int:
    """Rows that are wrong by more than the noise."""
    wrong = readings.sums[rows, 0] <= -math.sqrt(noise.variance)
    return int(np.count_nonzero(wrong & (readings.counts[rows] > 0)))
