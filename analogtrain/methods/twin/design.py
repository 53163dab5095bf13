"""Robust design: weights that meet the goal on every board that the posterior allows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.fitting import Fit
from analogtrain.methods.twin import tuning
from analogtrain.methods.twin.descent import Pace, descend, limited
from analogtrain.methods.twin.ensemble import Ensemble, risk
from analogtrain.methods.twin.output_stage import OutputStage
from analogtrain.models import Model
from analogtrain.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Forecast:
    """What is expected of some weights on the designer's rows."""

    x: Floats
    outputs: Floats  # (rows, outputs) by the fitted model
    members: Floats  # (members, rows, the task's outputs) by the validation ensemble
    noise: float  # of a reading of the task's outputs
    risk: float  # the mean of the goal's smooth costs
    chance: float  # of meeting the goal
    plausible: bool  # the fitted model itself meets the goal
    hopeful: bool = True  # so do enough members, if repeated readings take the noise away

    def borne_out(self, task: Task, measured: Floats, asked: Ints, rows: Ints) -> bool:
        """Whether readings of the task's `rows`, which are its own `asked`, cost as it foresaw."""
        if task.goal.whole:
            return False
        foreseen = task.costs(self.members[:, asked], rows).mean()
        return bool(task.costs(measured, rows).mean() <= foreseen + task.limit)


class Designer:
    """Designs weights on one fit, on the host. Each round makes a new one."""

    def __init__(
        self,
        model: Model,
        task: Task,
        fit: Fit,
        errors: Floats,
        rng: np.random.Generator,
        size_limit: float,
        stage: OutputStage,
        read_noise: Floats,
    ) -> None:
        """`errors` are draws from the posterior. `size_limit` bounds the weights' L1 norm."""
        self._model, self._spec, self._task, self._rng = model, model.spec, task, rng
        self._noise, self._size_limit = fit.read_noise, size_limit
        self._stage, self._read_noise = stage, read_noise
        pool = rng.choice(task.rows, min(task.rows, tuning.POOL_ROWS), replace=False)
        self.rows: Ints = np.sort(pool)
        self._ensemble = partial(Ensemble, model, fit.values, width=task.board_outputs)
        self._validation = self._ensemble(errors[: tuning.VALIDATION_SIZE])
        self._training_draws = errors[tuning.VALIDATION_SIZE :]
        kind = "long" if task.rows > tuning.LONG_TASK else task.goal.kind
        paces = tuning.PACES.get(kind, tuning.PACES["regress"])
        self._search_pace, self._robust_pace = (Pace(*each) for each in paces)
        self._room = tuning.DESIGN_WORK / (min(task.rows, tuning.BATCH_ROWS) * self._spec.weights)

    @cached_property
    def _training(self) -> list[Ensemble]:
        return list(map(self._ensemble, np.split(self._training_draws, tuning.TRAINING_ENSEMBLES)))

    def refine(self, held: Forecast) -> Forecast:
        """The best of `held` and of what lies downhill from it."""
        starts = np.array([held.x] * (2 if self._room > tuning.ROOM_FOR_TWO else 1))
        return self.best([held], self._make_robust(starts))

    def search(self, held: Forecast, effort: int) -> Forecast:
        """The best of `held` and of a multistart descent on the fitted model alone."""
        count = max(1, int(min(self._room, tuning.SEARCH_STARTS) * effort))
        fitted = [self._ensemble(self._training_draws[:0])]
        x = self._model.random_weights(self._rng, count)
        x = self._descend(x, fitted, self._search_pace.longer(effort), tuning.SEARCH_SOFTNESS)
        outputs = self._for_task(self._outputs(fitted[0], x), self.rows)[0]
        risks = risk(self._task, outputs, self.rows)[:, 0]
        x = x[np.argsort(risks, kind="stable")[: tuning.FINALISTS]]
        pace = Pace(*tuning.POLISH).longer(effort)
        polished = self._descend(x[:1], fitted, pace, tuning.POLISH_SOFTNESS)
        return self.best([held], [*polished, *self._make_robust(x)])

    def explore(self, x: Floats) -> Forecast:
        """Weights that differ enough from `x`, and saturate little enough, to test the model."""
        other = self._model.random_weights(self._rng, 1)[0]
        return self.forecast(tuning.EXPLORE_KEPT * x + tuning.EXPLORE_RANDOM * other)

    def forecast(self, x: Floats) -> Forecast:
        task, x = self._task, self._spec.rounded(limited(x, self._size_limit))
        outputs, targets = self._outputs(self._validation, x[None])[0], task.targets[self.rows]
        mapped, matrix = self._for_task(outputs, self.rows)
        # The fit's noise takes in what the model misses, which a read-out would amplify too far.
        noise = self._read_noise / self._stage.swing if task.readout_from else self._noise
        members, noise = mapped[1:], float(np.linalg.norm(matrix * noise, axis=-1).max())
        chance = float(task.goal.met_on_sample(members, targets, task.rows, noise).mean())
        plausible = bool(task.goal.met_on_sample(mapped[0], targets, task.rows, 0.0))
        hopeful = chance > tuning.FAIR_CHANCE or bool(
            task.goal.met_on_sample(members, targets, task.rows, 0.0).mean() > tuning.FAIR_CHANCE
        )
        mean_risk = self._risk(members)
        return Forecast(x, outputs[0], members, noise, mean_risk, chance, plausible, hopeful)

    def _for_task(self, outputs: Floats, rows: Ints) -> tuple[Floats, Floats]:
        """An ensemble's (..., members, rows, outputs) as the task's, and the matrix that maps them.

        A read-out is the best for the fitted model, and each member may have offsets of its own.
        """
        if self._stage.plain:
            return outputs, np.eye(1)
        fitted = outputs[..., :1, :, :]
        layer = self._stage.to_task(self._task, fitted, rows, self._read_noise)
        if self._task.readout_from:
            outputs = outputs - (outputs - fitted).mean(axis=-2, keepdims=True)
        return layer(outputs), layer.matrix

    def _loss_gradient(self, outputs: Floats, rows: Ints, softness: Floats | float) -> Floats:
        task, (mapped, matrix) = self._task, self._for_task(outputs, rows)
        if task.readout_from:  # its outputs have no rails, and its gain keeps the kink far off
            gradient: Floats = task.gradient(mapped, rows) @ matrix
        elif task.goal.whole:  # differences are dear, so all members take the fitted model's
            gradient = task.gradient(mapped[:, :1].clip(-1, 1)).repeat(mapped.shape[1], axis=1)
        else:
            return task.loss.smoothed_gradient(task.gain * mapped, task.targets[rows], softness)
        # Neither has a set scale.
        gradient /= np.abs(gradient).max(axis=(-3, -2, -1), keepdims=True) + 1e-30
        return gradient

    def best(self, known: list[Forecast], others: Iterable[Floats]) -> Forecast:
        # A design that may meet the goal beats one of lower risk that surely misses it.
        forecasts = known + [self.forecast(x) for x in others]
        return min(forecasts, key=lambda each: (not each.plausible, each.risk))

    def _outputs(self, ensemble: Ensemble, x: Floats) -> Floats:
        inputs = self._task.inputs[self.rows]
        pieces = np.array_split(inputs, 1 + len(inputs) // tuning.BATCH_ROWS)
        features = self._model.features(x[:, None])
        outputs = [ensemble.run(x[:, None], piece, features)[0] for piece in pieces]
        return np.concatenate(outputs, axis=-2).clip(-1, 1)

    def _risk(self, outputs: Floats) -> float:
        return float(risk(self._task, outputs, self.rows).mean())

    def _make_robust(self, x: Floats) -> Floats:
        jitter = self._rng.uniform(-tuning.SOFTNESS_JITTER, tuning.SOFTNESS_JITTER, len(x))
        softness = tuning.ROBUST_SOFTNESS * np.exp(jitter).reshape(-1, 1, 1, 1)
        return self._descend(x, self._training, self._robust_pace, softness)

    def _descend(
        self, x: Floats, turns: list[Ensemble], pace: Pace, softness: Floats | float
    ) -> Floats:
        """On each ensemble in turn."""

        def gradient(step: int, x: Floats, features: Floats | None) -> Floats:
            ensemble, rows = turns[step % len(turns)], self.rows
            if len(rows) > tuning.BATCH_ROWS:
                rows = self._rng.integers(self._task.rows, size=tuning.BATCH_ROWS)
            outputs, trace = ensemble.run(x, self._task.inputs[rows], features)
            return ensemble.gradient(trace, self._loss_gradient(outputs, rows, softness))

        return descend(self._model, x, pace, gradient, self._size_limit)
