"""`Pulsed`: read, fit the weights that the cells hold, retrain from those, and nudge."""

import math

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.methods.adam import Adam
from analogtrain.methods.base import RETREAT, Findings, Method, OutputProbe, Problem
from analogtrain.methods.pulsed import tuning
from analogtrain.methods.pulsed.cells import Cells
from analogtrain.plateau import Plateau
from analogtrain.tasks.readout import Readout
from analogtrain.tasks.task import Task


class Pulsed(Method):
    """It never counts on having earlier weights again, and moves as few cells as it can.

    It also suits cells that can be set, but whose writes are noisy.
    """

    sees_outputs = True

    def __init__(self, problem: Problem, rng: np.random.Generator, options: object = None) -> None:
        super().__init__(problem, rng, options)
        assert problem.model is not None
        self._model, rows = problem.model, problem.rows
        size = tuning.ROUND_SOLVES * problem.spec.weights // problem.outputs
        self._size = min(max(size, tuning.FEWEST_ROWS), tuning.MOST_ROWS, rows)
        self.cells = Cells(self._model)
        self.x = self.cells.x if problem.start is None else problem.start.copy()
        self.unread = problem.start is not None  # `x` is to be written as it is, and read
        self.same: Ints = np.empty(0, np.int64)  # rows that every round reads
        self.unconfirmed = 0  # reads since the last confirmation
        self.rounds, self.plateau, self.settled = 0, Plateau(tuning.GAIN), False

    def begin(self, x: Floats) -> None:
        """Go on from these nominal weights."""
        self.x, self.unread = x, True

    def begin_settable(self, x: Floats, noise: float) -> None:
        """The same for cells that can be set, but miss by that std at each write."""
        spec = self._problem.spec
        self.cells.settable, self.cells.noise = True, noise / np.max(spec.highs - spec.lows) * 2
        self.cells.stds *= tuning.LASTING
        self.begin(x)

    def step(self, probe: OutputProbe) -> None:
        task, cells, width = probe.task, self.cells, self._problem.outputs
        layer = probe.readout if task.readout_from else Readout.identity(width, width)
        assert layer is not None
        x = self.x if self.unread else cells.nominal_for(self._design(task, layer))
        rows, drawn = self._rows(task, layer, cells.held + cells.move_for(x))
        self.x, self.unread = x, True  # the run may end at this reading
        outputs = probe.raw_outputs(x, rows)
        cells.add(x, task.inputs[rows], outputs, len(self.same), self.rng)
        self.unread = False
        self.unconfirmed += len(rows)
        if task.goal.best and not task.goal.every_row:
            self._watch_progress(task, layer)
            if not task.readout_from:
                return  # the closing pass gives the score
        # A confirmation fits the read-out.
        if task.readout_from or _looks_met(task, outputs[:drawn], rows[:drawn]) or self._due(task):
            self.unconfirmed = 0
            probe.confirm(x)

    def _watch_progress(self, task: Task, layer: Readout) -> None:
        """Settle once rounds gain little, and on one of the best states, which may not return."""
        rows = np.arange(0, task.rows, 1 if task.goal.whole else 1 + task.rows // tuning.POOL_ROWS)
        outputs = self.cells.predict(self.cells.held, task.inputs[rows])[:, : self._problem.outputs]
        risk = float(task.goal.risks(layer(outputs), task.targets[rows]).mean())
        risk += 0 if task.goal.smooth else tuning.RISK_FLOORS[self.cells.settable]
        self.rounds += 1
        wait = tuning.FLAT_ROUNDS[self.cells.settable]
        self.settled = self.plateau.settles(risk, self.rounds, wait)

    def resigned(self) -> bool:
        return self.settled

    def _due(self, task: Task) -> bool:
        """A sample may stay unlucky, so after a pass's worth of reads the fit may speak too."""
        if not self._size < task.rows <= self.unconfirmed:
            return False
        return task.met(self.cells.predict(self.cells.held, task.inputs)[:, : task.board_outputs])

    def _rows(self, task: Task, layer: Readout, weights: Floats) -> tuple[Ints, int]:
        """Rows at random and then those forecast to fare worst, and the count of the former."""
        if self._size == task.rows or task.goal.whole:
            self.same = np.arange(task.rows)
            return self.same, task.rows
        if not len(self.same):
            self.same = self.rng.permutation(task.rows)[: math.ceil(tuning.SAME_SHARE * self._size)]
        pool = self.rng.permutation(np.setdiff1d(np.arange(task.rows), self.same))
        drawn = self._size - int(tuning.WORST_SHARE * self._size)
        fresh, pool = np.split(pool[: tuning.POOL_ROWS], [drawn - len(self.same)])
        outputs = self.cells.predict(weights, task.inputs[pool])[:, : self._problem.outputs]
        worst = pool[np.argsort(-task.errors(layer(outputs), pool))[: self._size - drawn]]
        return np.r_[self.same, fresh, worst], drawn

    def _design(self, task: Task, layer: Readout) -> Floats:
        """The move that lowers the loss most, on average over what may come of it."""
        spec, cells, rng, mend = self._problem.spec, self.cells, self.rng, bool(self.cells.inputs)
        held, unknown, steps = cells.held, cells.unknown**2, tuning.STEPS[mend]
        low, high = (cells.move_for(end) for end in spec.weight_bounds())
        rows = np.arange(task.rows)
        sampled = task.rows > tuning.BATCH and not task.goal.whole
        work = min(tuning.BATCH, task.rows) * spec.weights
        shape = min(1 + tuning.STEP_WORK // work, tuning.MOST_DRAWS), spec.weights
        move = np.zeros(spec.weights) if mend else self._model.random_weights(rng, 1)[0] - held
        adam = Adam(spec.weights, pooling=0.3)
        for step in range(steps):
            rows = rng.integers(task.rows, size=tuning.BATCH) if sampled else rows
            std = tuning.INJECTED[mend] * np.sqrt(unknown + cells.std_of(move, cells.noise) ** 2)
            boards = held + move + std * rng.standard_normal(shape)
            gradient = self._gradient(task, layer, boards, rows, tuning.FLAT_SPOTS[mend])
            stride = tuning.RATES[mend] * (spec.highs - spec.lows) * min(0.5, 1 - step / steps)
            move -= stride * adam.uphill(gradient)
            move -= move.clip(-tuning.PULLS[mend] * stride, tuning.PULLS[mend] * stride)
            if mend and step == steps // 2 and not spec.rewrites_all:
                # The cells that do move then make up for those that are not worth moving.
                stays = np.abs(move) < np.minimum(cells.least_move, np.abs(move).max() / 2)
                low[stays] = high[stays] = 0
            move = move.clip(low, high)
        return move

    def _gradient(
        self, task: Task, layer: Readout, boards: Floats, rows: Ints, flat_spot: float
    ) -> Floats:
        board, width = self.cells.board, self._problem.outputs
        trace = board.run(boards, task.inputs[rows])
        outputs, targets = layer(trace.outputs[..., :width]), task.targets[rows]
        if task.readout_from:  # its outputs have no rails
            by_task = task.gradient(outputs, rows)
        else:
            by_task = task.loss.smoothed_gradient(outputs, targets, tuning.SOFTNESS)
            own_sign = task.by_argmax * tuning.OWN_SIGNS[self.cells.settable]
            by_task += own_sign * (outputs.clip(-1, 1) - targets)
        by_outputs = np.zeros_like(trace.outputs)
        by_outputs[..., :width] = by_task @ layer.matrix
        gradient: Floats = board.gradient(trace, by_outputs, flat_spot).mean(axis=0)
        return gradient

    def retreat(self) -> None:
        self.begin(RETREAT * self.x)

    def board_changed(self) -> None:
        self.unread = self.unread or bool(self.cells.inputs)

    def findings(self) -> Findings:
        return Findings(False)

    def smallest_step(self) -> tuple[int, int]:
        return self._size, 1

    def patience(self) -> int:
        return tuning.PATIENCE_ROUNDS * (self._size + min(self._problem.rows, tuning.MOST_ROWS))


def _looks_met(task: Task, outputs: Floats, rows: Ints) -> bool:
    """With a little to spare, since a narrow miss takes a whole pass to show."""
    costs = task.costs(outputs, rows)
    error = costs.std() * math.sqrt(1 / len(rows) - 1 / task.rows)
    return bool(costs.mean() + tuning.SPARE * error <= task.limit)
