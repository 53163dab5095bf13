"""Whether fresh readings meet the goal beyond doubt, under every noise that fits them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.training.verification.noise import Noise
from analogtrain.training.verification.tally import Tally

SURE = 100.0  # standard errors that no spectrum can explain
FUTILITY = 0.5  # standard errors that a row must gain each time its readings double
ROUND_GROWTH = 0.1  # rows in a round, for each repeat so far: judging takes the host's time


class Verdict(NamedTuple):
    met: bool
    again: Ints  # if not, the rows that more readings could settle
    more_passes: int = 0  # that the verification may take beyond its allowance


def judge(readings: Tally, noise: Noise, risk: float) -> Verdict:
    """`risk` is the chance with which a wrong row, or too large an RMSE, may be accepted."""
    from scipy.special import stdtr

    task, (deviations, freedom) = readings.task, readings.scatter()
    pooled = max(deviations.sum() / freedom.sum(), noise.variance)
    wander = noise.wander.including(readings.order, readings.sequence)
    widening = wander.widening(readings.order, pooled)

    def sure(scores: Floats) -> Floats:
        """Student's t test, under each spectrum (the last axis), as far as that is plausible."""
        passed: Floats = (stdtr(freedom.sum(), -scores) * wander.plausibilities).max(axis=-1) < risk
        return passed

    if not readings.by_rows:
        overall = wander.widening(np.zeros_like(readings.order), pooled)[0] / len(readings.order)
        by_row = (widening / readings.counts[:, None]).mean(axis=0)
        return _judge_rmse(readings, pooled * by_row, pooled * overall, sure)
    # Noise can differ between rows, so a row that scatters more is judged by its own.
    variances = np.maximum(pooled, deviations / np.maximum(freedom, 1))
    noise.note_variances(variances)
    leaps = noise.jumps(deviations, freedom)
    scores = (
        _scores_despite_jumps(readings, variances, noise) if leaps else readings.scores(variances)
    )
    close = np.flatnonzero(scores < SURE)
    unsure = close[~sure(scores[close, None] / np.sqrt(widening[close])).astype(bool)]
    # A row that is right gains with each reading, so one that has not is given up.
    hopeful = unsure[scores[unsure] > FUTILITY * np.log2(readings.counts[unsure] / 2) - 1]
    lacking = len(unsure) - task.misses_allowed
    if lacking <= 0 or len(hopeful) < lacking:
        return Verdict(lacking <= 0, unsure[:0])
    count = max(2 * lacking, int(ROUND_GROWTH * freedom.sum()))
    chosen = hopeful[np.argsort(-scores[hopeful], kind="stable")[:count]]
    repeats = np.ceil(readings.counts[chosen] / 2).astype(np.int64)
    sign_test = math.ceil(-2 * math.log(risk))  # takes about this many readings
    return Verdict(False, np.repeat(chosen, repeats), sign_test * leaps)


def _scores_despite_jumps(readings: Tally, variances: Floats, noise: Noise) -> Floats:
    """Where readings can leap, a few that agree prove little, least of all of a row once wrong."""
    counts = readings.counts
    one_flip = np.minimum(noise.worst, 2 * readings.means()[:, 0] ** 2) / counts
    unseen = np.where(noise.seen_wrong[readings.source], noise.worst, one_flip)
    votes = (counts - 2 * readings.wrong) / np.sqrt(counts)  # a sign test suits any noise
    scores = np.maximum(readings.scores(np.maximum(variances, unseen)), votes)
    right = readings.task.slack(readings.mean_outputs()) > 0
    return np.where(right, scores, np.minimum(scores, 0))


def _judge_rmse(
    readings: Tally, by_row: Floats, overall: Floats, sure: Callable[[Floats], Floats]
) -> Verdict:
    """`by_row` and `overall` are each spectrum's variances: of a row's mean, and of all rows'."""
    task = readings.task
    errors = readings.means() - task.targets
    measured, offset = float(np.mean(errors**2)), float(np.mean(errors.mean(axis=0) ** 2))
    shared = np.maximum(overall - overall[0], 0)  # slow noise moves all rows together
    true = np.maximum(measured - np.maximum(by_row - shared, 0), 0)
    spread = np.sqrt(
        (4 * true * by_row + 2 * by_row**2) / errors.size + 4 * offset * shared + 6 * shared**2
    )
    scores = (task.goal**2 - true) / (spread + 1e-30)
    met = measured <= task.goal**2 and bool(sure(scores))
    # Where only slow noise is in doubt, another pass is cheaper than another verification.
    return Verdict(met, np.arange(task.rows if scores[0] > -1 else 0), int(scores[0] > 2) * 2)
