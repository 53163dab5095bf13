"""The closing readings of a run, as a `Result` holds them: their outputs and their scores."""

from typing import Any

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.tasks.intervals import interval
from analogtrain.tasks.task import Task
from analogtrain.training.measurement import BudgetSpent, Measurer
from analogtrain.training.verification import sampling
from analogtrain.training.verification.verifier import Verification


def training_outputs(task: Task, verification: Verification) -> Floats | None:
    """What the closing verification read, or None if that is too little to score."""
    sampled = verification.solved or sampling.closing_rows(task) < task.rows
    needed = 1 if sampled else task.rows
    if len(verification.rows) < needed:
        return None
    return _by_row(task, verification.rows, verification.raw)


def read_held_out(task: Task, measurer: Measurer, codes: Ints, seed: int) -> Floats | None:
    """The outputs of the task's held-out rows, or of a sample where they are many."""
    if (held_out := task.held_out) is None:
        return None
    rows, count = np.arange(held_out.rows), sampling.held_out_rows(task)
    if count < held_out.rows:
        rows = np.random.default_rng([seed, 3]).permutation(rows)[:count]
    try:
        return _by_row(held_out, rows, measurer.read(codes, held_out.inputs[rows]))
    except BudgetSpent:  # out of time, or invalid readings used up what was set aside
        return None


def _by_row(task: Task, rows: Ints, outputs: Floats) -> Floats:
    """With a row for each of the task's, and NaN in those that were not read."""
    whole = np.full((task.rows, task.board_outputs), np.nan)
    whole[rows] = outputs
    return whole


def score_fields(read: tuple[Task, Floats] | None, prefix: str = "") -> dict[str, Any]:
    """The fields of a `Result` for its training rows or, with a prefix, its held-out rows."""
    scores: dict[str, Any] = {"accuracy": None, "rmse": None}
    if read and not read[0].goal.whole:
        task, outputs = read
        accuracy, ends = task.accuracy(outputs), interval(task, outputs)
        scores |= {"rmse": task.rmse(outputs)} if accuracy is None else {"accuracy": accuracy}
        scores |= {"rows_read": task.rows, "interval": ends and list(ends)}
    return {prefix + name: value for name, value in scores.items()}
