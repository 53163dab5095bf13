"""Where the cells that may still be written should go, given how the others fell."""

import numpy as np

from analogtrain.arrays import Bools, Floats, Ints
from analogtrain.methods.trim import tuning
from analogtrain.methods.trim.held import Held, linearised
from analogtrain.models.base import Instance
from analogtrain.tasks.task import Task


def replan(
    task: Task,
    rows: Ints,
    board: Instance,
    cells: Held,
    plan: Floats,
    free: Bools,
    steps: int,
    read_variance: float,
) -> tuple[Floats, Floats, float]:
    """Levenberg-Marquardt from `plan`, on the `free` cells, which are drawn back to it.

    Returns the effective weights, the curvature in those cells, and the mean squared error.
    """
    inputs, targets = task.inputs[rows], task.targets[rows]
    now, ends, damping = cells.weights(board), cells.reach(board), 1.0
    plan = first = np.where(free, plan.clip(*ends), now)

    def linear(weights: Floats) -> tuple[Floats, Floats]:
        outputs, slopes = linearised(board, weights, inputs, targets.shape[1])
        scale = targets.size**-0.5
        return scale * (outputs - targets).ravel(), scale * slopes.reshape(targets.size, -1)

    misses, slopes = linear(plan)
    # Read noise is taken to come from the cells, in proportion to their weights. Where it does not,
    # this only keeps the weights a little smaller.
    noise = read_variance / (np.sum((linear(now)[1] * now) ** 2) + 1e-12)

    def error(weights: Floats, misses: Floats, slopes: Floats) -> float:
        return float(misses @ misses + noise * np.sum((slopes * weights) ** 2))

    for _ in range(steps):
        curvature, before = slopes.T @ slopes, error(plan, misses, slopes)
        ridge = noise * curvature.diagonal()
        pull = tuning.TOLERANCE * before / (tuning.FREE_MOVE * cells.write_std) ** 2
        curvature = (curvature + np.diag(ridge + pull))[np.ix_(free, free)]
        gradient = misses @ slopes + ridge * plan + pull * (plan - first)
        damped, tried = curvature + damping * pull * np.eye(len(curvature)), plan.copy()
        tried[free] = (plan[free] - np.linalg.solve(damped, gradient[free])).clip(*ends[:, free])
        there = linear(tried)
        farther = np.sum((tried - first) ** 2 - (plan - first) ** 2)
        if error(tried, *there) + pull * farther < before:
            plan, (misses, slopes), damping = tried, there, damping / 3
        else:
            damping = 8 * damping + 1
    return plan, curvature, error(plan, misses, slopes)
