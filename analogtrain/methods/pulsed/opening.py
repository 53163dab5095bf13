"""The first weights of a classifier on cells that wear, whose writes are seldom exact."""

import math

import numpy as np

from analogtrain.arrays import Floats
from analogtrain.methods.base import OutputProbe, Problem
from analogtrain.methods.crossbar import Crossbar
from analogtrain.methods.crossbar.chip import Chip
from analogtrain.methods.crossbar.design import Design
from analogtrain.methods.pulsed import tuning


def has_opening(problem: Problem) -> bool:
    other_plans = problem.earlier or problem.readout or problem.spec.rewrites_all
    return problem.spec.writes_wear and not (other_plans or Crossbar.unsuited(problem))


def opening(problem: Problem, probe: OutputProbe, rng: np.random.Generator) -> Floats | None:
    """A design that resists the usual write noise, unless the start reads about as well."""
    spec, task = problem.spec, probe.task
    chip = Chip(spec)
    chip.write_noise, chip.mismatch = tuning.USUAL_WRITE_NOISE, tuning.USUAL_MISMATCH
    design = Design(spec, chip, task.inputs)
    design.begin(rng)
    while not design.done:
        design.advance(task, rng)
    if problem.start is not None:
        pool = rng.permutation(task.rows)[: tuning.POOL_ROWS]
        draws = rng.standard_normal((tuning.SIMULATED_BOARDS, spec.weights))
        outputs = chip.outputs(design.weights + chip.cell_errors() * draws, task.inputs[pool])
        expected = task.costs(outputs[..., : problem.outputs], pool).mean()
        rows = pool[: tuning.START_ROWS]
        wrong = task.costs(probe.outputs(problem.start, rows), rows)
        error = math.sqrt((wrong.var() + 1 / len(rows)) / len(rows))
        if wrong.mean() - tuning.CLEARLY_WORSE * error < expected:
            return None
    return chip.nominal(design.weights)
