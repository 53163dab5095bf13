"""`Optimum`: a thorough search for the best weights of one board that is taken as known."""

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.methods.twin import tuning
from analogtrain.methods.twin.descent import Pace, descend
from analogtrain.methods.twin.ensemble import risk
from analogtrain.models.base import Instance, Model
from analogtrain.tasks.task import Task


class Optimum:
    """Adam from many starts, Levenberg-Marquardt for a smooth goal, then the best codes nearby."""

    def __init__(
        self, model: Model, board: Instance, task: Task, rows: Ints, rng: np.random.Generator
    ) -> None:
        self._model, self._board, self._spec = model, board, model.spec
        self._task, self._rows, self._rng = task, rows, rng
        self._low, self._high = model.spec.weight_bounds()
        work = min(len(rows), tuning.BATCH_ROWS) * self._spec.weights
        self.starts = int(
            np.clip(tuning.REACH_WORK[task.goal.every_row] // work, 1, tuning.REACH_STARTS)
        )
        self._small = len(rows) * self._spec.weights**2 <= tuning.POLISH_WORK
        self.polishes = self._small and task.goal.smooth

    def outputs(self, x: Floats) -> Floats:
        trace = self._board.run(self._board.weights(x), self._task.inputs[self._rows])
        return trace.outputs[..., : self._task.targets.shape[1]].clip(-1, 1)

    def unrounded(self, start: Floats | None = None) -> list[Floats]:
        """The few best weights that were found, as if they could take any value in their range."""
        x = self._model.random_weights(self._rng, self.starts)
        x = self._descend(x if start is None else np.vstack([start, x]))
        x = x[np.argsort([self.risk(each) for each in x])[: tuning.REACH_FINALISTS]]
        return [self._least_squares(each) if self.polishes else each for each in x]

    def on_codes(self, x: Floats) -> Floats:
        """Good codes near `x`: other weights make up for the rounding of each where they can."""
        if not self._small:
            return self._spec.rounded(x)
        if self.polishes:
            curvature = self._linearised(x)[0] + tuning.ROUNDING_DAMPING * np.eye(len(x))
            x = self._round_in_turn(x, curvature)
        x = self._spec.rounded(x)
        steps = self._spec.code_steps * np.eye(len(x))
        for _ in range(len(x)):
            tried = self._spec.rounded(np.vstack([x, x + steps, x - steps]))
            if not (best := self.risk(tried).argmin()):
                break
            x = tried[best]
        return x

    def nearby(self, x: Floats) -> list[Floats]:
        """Codes after a short and a longer Gauss-Newton step, which the model foresees well."""
        curvature, gradient = self._linearised(x)
        damped = (curvature + damping * np.eye(len(x)) for damping in tuning.STEP_DAMPINGS)
        return [self._round_in_turn(x - np.linalg.solve(each, gradient), each) for each in damped]

    def best(self, candidates: list[Floats]) -> Floats:
        def rank(x: Floats) -> tuple[float, float]:
            return self._task.costs(self.outputs(x), self._rows).mean(), float(self.risk(x))

        return min(candidates, key=rank)

    def risk(self, x: Floats) -> Floats:
        return risk(self._task, self.outputs(x), self._rows)

    def _descend(self, x: Floats) -> Floats:
        task, board, width = self._task, self._board, self._task.targets.shape[1]
        pace = Pace(*tuning.REACH)
        softnesses = np.geomspace(tuning.SEARCH_SOFTNESS, tuning.POLISH_SOFTNESS, pace.steps)

        def gradient(step: int, x: Floats, features: Floats | None) -> Floats:
            rows = self._rows
            if len(rows) > tuning.BATCH_ROWS:
                rows = self._rng.choice(rows, tuning.BATCH_ROWS)
            trace = board.run(board.weights(x, features), task.inputs[rows])
            by_outputs = np.zeros_like(trace.outputs)
            by_outputs[..., :width] = task.loss.smoothed_gradient(
                task.gain * trace.outputs[..., :width], task.targets[rows], softnesses[step]
            )
            return board.gradient(trace, by_outputs, tuning.FLAT_SPOT)[:, 0] * board.gains

        return descend(self._model, x, pace, gradient)

    def _linearised(self, x: Floats) -> tuple[Floats, Floats]:
        """The Gauss-Newton curvature and the gradient of the squared residuals, by differences."""
        steps = tuning.POLISH_DIFFERENCE * np.where(x > 0, -1, 1) * self._spec.highs
        outputs = self.outputs(np.vstack([x, x + np.diag(steps)]))
        residuals = self._task.residuals(outputs, self._rows).reshape(len(outputs), -1)
        slopes = (residuals[1:] - residuals[0]) * ((self._low < self._high) / steps)[:, None]
        return slopes @ slopes.T / len(self._rows), slopes @ residuals[0] / len(self._rows)

    def _least_squares(self, x: Floats) -> Floats:
        damping, now = tuning.ROUNDING_DAMPING, self.risk(x)
        for _ in range(tuning.LEAST_SQUARES_STEPS):
            curvature, gradient = self._linearised(x)
            step = np.linalg.solve(curvature + damping * np.eye(len(x)), gradient)
            tried = (x - step).clip(self._low, self._high)
            if (after := self.risk(tried)) < now:
                x, now, damping = tried, after, max(damping / 3, 1e-9)
            else:
                damping *= 10
        return x

    def _round_in_turn(self, x: Floats, curvature: Floats) -> Floats:
        """Babai's nearest plane: round the weights that matter most first, and refit the rest."""
        inverse, x = np.linalg.inv(curvature), x.copy()
        for index in np.argsort(-curvature.diagonal()):
            shares = inverse[index] / inverse[index, index]
            x += shares * (self._spec.rounded(x)[index] - x[index])
            inverse -= np.outer(shares, inverse[index])
        return self._spec.rounded(x)
