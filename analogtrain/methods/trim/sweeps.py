"""Trimming a regression on cells that miss their mark by a new amount each time they are written.

No model of the codes can foresee that error, but it stays put until the cell is written again.
So a sweep takes the cells in turn, those that move the outputs most first. It writes one, reads how
it fell, and plans the later cells anew to make up for that. Where they cannot, it tries again.
"""

import math

import numpy as np

from analogtrain.arrays import Bools, Floats, Ints
from analogtrain.methods.base import OutputProbe
from analogtrain.methods.trim import tuning
from analogtrain.methods.trim.held import Held, linearised
from analogtrain.methods.trim.plan import replan
from analogtrain.models.base import Instance
from analogtrain.plateau import Plateau
from analogtrain.state import Stateful
from analogtrain.tasks.task import Task


class Trim(Stateful):
    def __init__(self) -> None:
        self.active = self.settled = False
        self.cells = Held()
        self.pool: Ints = np.empty(0, np.int64)  # the rows that plans are made on
        self.free: Bools = np.empty(0, bool)  # the cells that this sweep may still write
        self.tries: Ints = np.empty(0, np.int64)  # of each, in this sweep
        self.plan: Floats = np.empty(0)  # effective weights
        self.unread = False  # what the board holds is to be read before anything is written
        self.refusals = 0  # by confirmations, since the last write
        self.error = math.inf  # mean square, without the read noise
        self.sweeps, self.plateau = 0, Plateau(tuning.SWEEP_GAIN)
        self.spent, self.dearest = [0, 0], [0, 0]  # reads and writes: of this sweep, and of any

    def begin(self, x: Floats, rows: int, write_std: float, rng: np.random.Generator) -> None:
        self.cells.begin(x, write_std)
        self.pool = np.sort(rng.permutation(rows)[: tuning.POOL_ROWS])
        self.free, self.active, self.unread = np.full(len(x), False), True, True
        self.plateau.reset(self.sweeps)

    def stop(self) -> None:
        self.active = self.settled = False

    @property
    def stake(self) -> tuple[int, int]:
        """A sweep leaves a good state, and is only as good again near its end."""
        reads, writes = self.dearest if self.active and not self.free.any() else (0, 0)
        return reads, writes

    def step(self, probe: OutputProbe, board: Instance, rng: np.random.Generator) -> None:
        task, cells, self.settled = probe.task, self.cells, False
        x, sweeping = cells.x, False
        if self.unread:
            count = max(tuning.MOST_READS, tuning.FIRST_SOLVES * len(x) // task.targets.shape[1])
        elif self._worth_confirming(task):
            self.refusals += 1
            rows, readings = probe.confirm_outputs(x)
            kept = rng.permutation(len(rows))[: tuning.MOST_READS]
            cells.update(board, task.inputs[rows[kept]], readings[kept], cells.write(x))
            self.error = self._look(task, board)[0]
            return
        else:
            if not self.free.any():
                self._begin_sweep(task, board, rng)
            (x, tolerance), sweeping = self._next_write(task, board), True
            self.tries += x != cells.x
            needed = tuning.PRECISION * cells.read_variance / tolerance
            count = int(np.clip(needed, tuning.FEWEST_READS, tuning.MOST_READS))
        drawn = cells.write(x)
        self.refusals *= not drawn.any()
        self.spent = [self.spent[0] + count, self.spent[1] + int(drawn.any())]
        uncertainty = self._look(task, board)[1] * rng.random(len(self.pool))
        rows = np.resize(self.pool[np.argsort(-uncertainty)], count)
        self.unread = True  # the run may end at this reading
        cells.update(board, task.inputs[rows], probe.outputs(x, rows), drawn)
        self.unread, self.error = False, self._look(task, board)[0]
        if sweeping and not self.free.any():
            self._end_sweep(task)

    def _look(self, task: Task, board: Instance) -> tuple[float, Floats]:
        """The expected mean squared error, and the variance of each row's outputs."""
        targets, weights = task.targets[self.pool], self.cells.weights(board)
        outputs, slopes = linearised(board, weights, task.inputs[self.pool], targets.shape[1])
        variances = self.cells.variances(slopes).mean(axis=1)
        return float(np.mean((outputs.clip(-1, 1) - targets) ** 2) + variances.mean()), variances

    def _worth_confirming(self, task: Task) -> bool:
        """With room to spare, or else before another sweep would lose the state."""
        roomy = self.error + self._noise(task) < tuning.ROOM * task.limit
        # The attempts may average ever more passes, and their readings correct the estimate.
        tries = tuning.MOST_REFUSALS if self.error < tuning.ROOM * task.limit else 1
        due = roomy or (self.error < task.limit and not self.free.any())
        return due and self.refusals < tries

    def _noise(self, task: Task) -> float:
        """What read noise adds to the score: a confirmation averages most of it away."""
        return self.cells.read_variance * (1 if task.goal.best else tuning.CONFIRMED_NOISE)

    def _begin_sweep(self, task: Task, board: Instance, rng: np.random.Generator) -> None:
        """Plan from the present weights, and from others if those lead to a local minimum."""
        ends, now = self.cells.reach(board), self.cells.weights(board)
        self.free, self.tries, self.spent = ends[0] < ends[1], np.zeros(len(now), np.int64), [0, 0]
        self.plan, _, least = self._replan(task, board, now, tuning.FIRST_STEPS)
        for _ in range(tuning.OTHER_STARTS if least > tuning.ROOM * task.limit else 0):
            start = now.std() * rng.standard_normal(len(now))
            plan, _, error = self._replan(task, board, start, tuning.FIRST_STEPS)
            if error < tuning.LEAP * least:
                self.plan, least = plan, error

    def _replan(
        self, task: Task, board: Instance, plan: Floats, steps: int
    ) -> tuple[Floats, Floats, float]:
        return replan(task, self.pool, board, self.cells, plan, self.free, steps, self._noise(task))

    def _end_sweep(self, task: Task) -> None:
        """Settle once sweeps gain little, and on one of the best states, which may not return."""
        self.sweeps += 1
        self.dearest = [max(pair) for pair in zip(self.dearest, self.spent, strict=True)]
        now = self.error + self._noise(task)
        near = now < tuning.NEAR_GOAL * task.limit
        self.settled = self.plateau.settles(now, self.sweeps, tuning.FLAT_SWEEPS[near])

    def _next_write(self, task: Task, board: Instance) -> tuple[Floats, float]:
        """Fix the cells that are near enough to the plan, up to one whose write needs a look.

        Also returns the tolerance: how much each may add to the mean squared error.
        """
        cells, places = self.cells, np.flatnonzero(self.free)
        now, x = cells.weights(board), cells.x.copy()
        self.plan, curvature, error = self._replan(task, board, self.plan, tuning.LATER_STEPS)
        spare = tuning.SPARE * (tuning.ROOM * task.limit - error) / max(len(places), 1)
        tolerance = max(tuning.TOLERANCE * error, spare)
        lucky = tuning.LUCKY * cells.write_std * tuning.LESS_LUCKY**self.tries
        lucky = np.maximum(lucky, board.spec.code_steps / 2)
        inverse = np.linalg.inv(curvature)
        for index in np.argsort(-curvature.diagonal()):
            # The error that a miss adds, once the later cells have made up for it, is this stiff.
            cell, stiffness = places[index], 1 / inverse[index, index]
            miss, shares = now[cell] - self.plan[cell], inverse[index] * stiffness
            if stiffness * miss**2 < tolerance or abs(miss) < lucky[cell]:
                self.free[cell] = False
                self.plan[places] += shares * miss
            else:
                x[cell] = cells.nominal(board, self.plan)[cell]
                if stiffness * cells.write_std**2 > tolerance:
                    break
            inverse -= np.outer(shares, inverse[index])
        return x, tolerance
