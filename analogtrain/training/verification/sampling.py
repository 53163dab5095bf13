"""Judging a large table from rows drawn at random: how many to read, and how many may be wrong."""

import math

import numpy as np

from analogtrain.tasks.goals import RMSE, SAMPLED_ROWS, Accuracy
from analogtrain.tasks.task import Task

LARGE_TABLE = 4000  # rows; up to this many, a missed goal is scored on every row
CLOSING_ROWS = 2000  # the sample that the budget keeps for the last verification
HELD_OUT_ROWS = 1000
FIRST_LOOK, GROWTH = 32, math.sqrt(2)  # rows; from look to look, and squared past CLOSING_ROWS
FIRST_CLAIM = 170  # rows; a smaller sample can only show a miss
CLOSING_SHARE = 0.5  # of an attempt's risk, for the look at CLOSING_ROWS in a large table
NOISE_SHARE = 0.2  # of a look's risk, that noise hides a wrong row; the rest is the draw's


def _can_sample(task: Task) -> bool:
    """A truth table is about every row, and a user's own class may hold more for each row."""
    return type(task) is Task and type(task.goal) in (Accuracy, RMSE)


def closing_rows(task: Task) -> int:
    """How many rows the last verification reads at least, so that a miss has its score."""
    return CLOSING_ROWS if _can_sample(task) and task.rows > LARGE_TABLE else task.rows


def confirms_by_sample(task: Task) -> bool:
    """An RMSE cannot be, as a few unread rows with large errors could outweigh all the others."""
    return isinstance(task.goal, Accuracy) and _can_sample(task) and task.rows > SAMPLED_ROWS


def held_out_rows(task: Task) -> int:
    """How many held-out rows a run reads."""
    rows = task.held_out.rows if task.held_out else 0
    is_large = _can_sample(task) and max(task.rows, rows) > LARGE_TABLE
    return min(rows, HELD_OUT_ROWS) if is_large else rows


def looks(task: Task) -> dict[int, float]:
    """The sizes at which a growing sample is judged, each with its share of the risk."""
    rows, closing = task.rows, closing_rows(task)
    first, last = (math.log(size / CLOSING_ROWS, GROWTH) for size in (FIRST_LOOK, rows))
    steps = (n for n in range(round(first), round(last)) if n < 0 or n % 2 == 0)
    sizes = [round(CLOSING_ROWS * GROWTH**n) for n in steps]
    claims = [size for size in sizes if size >= FIRST_CLAIM] + [rows]
    if closing == rows:
        return dict.fromkeys(sizes, 0.0) | dict.fromkeys(claims, 1 / len(claims))
    shares = dict.fromkeys(claims, (1 - CLOSING_SHARE) / (len(claims) - 1))
    return dict.fromkeys(sizes, 0.0) | shares | {closing: CLOSING_SHARE}


def misses_allowed(task: Task, size: int, risk: float) -> int:
    """The most wrong rows among `size` that confirm the goal; -1 if none are few enough.

    A table that misses its goal shows so few with a chance below `risk`, by the hypergeometric law.
    """
    from scipy.special import betaln

    if size == task.rows:
        return task.misses_allowed
    wrong = task.misses_allowed + 1
    seen = np.arange(max(0, size + wrong - task.rows), min(size, wrong) + 1)
    logs = -betaln(seen + 1, wrong - seen + 1)
    logs -= betaln(size - seen + 1, task.rows - wrong - size + seen + 1)
    chances = np.exp(logs - logs.max())
    rare = seen[np.cumsum(chances) < (1 - NOISE_SHARE) * risk * chances.sum()]
    return int(rare.max(initial=seen[0] - 1))


def row_risk(allowed: int, risk: float) -> float:
    """The chance for each wrong row to pass for right. Hundreds may lie at the boundary."""
    return NOISE_SHARE * risk / (allowed + 1)
