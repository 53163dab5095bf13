"""Twin's designer for a model that is only a function, with no derivatives."""

import numpy as np

from analogtrain.arrays import Floats
from analogtrain.fitting.function import FunctionFit
from analogtrain.fitting.function.posterior import FunctionPosterior
from analogtrain.fitting.function.sample import call_work
from analogtrain.methods.function import tuning as function_tuning
from analogtrain.methods.function.design import Design
from analogtrain.methods.twin import tuning
from analogtrain.methods.twin.descent import limited
from analogtrain.methods.twin.design import Forecast
from analogtrain.tasks.goals import RowGoal
from analogtrain.tasks.task import Task


class FunctionDesigner:
    """As `Designer`. It descends on the function plus the discrepancy at the present weights."""

    def __init__(
        self,
        task: Task,
        fit: FunctionFit,
        posterior: FunctionPosterior,
        rng: np.random.Generator,
        size_limit: float,
    ) -> None:
        self._task, self._posterior, self._rng = task, posterior, rng
        self._spec, self._noise, self._size_limit = posterior.model.spec, fit.read_noise, size_limit
        self._design = Design(posterior.model, posterior.outputs, task, rng, self._noise)
        self.rows = self._design.rows
        self._inputs, self._targets = task.inputs[self.rows], task.targets[self.rows]
        # The same draws judge every design, so that luck does not choose among them.
        self._normals = rng.standard_normal((tuning.VALIDATION_SIZE, posterior.latents))
        fitted = len(posterior.weights) // posterior.width
        slopes = call_work(self._spec, 2 * fitted * self._spec.weights)  # by weight, twice
        self._work = (
            tuning.ROUND_WORK - call_work(self._spec, fitted) * len(posterior.values) - slopes
        )

    def refine(self, held: Forecast) -> Forecast:
        """The best of `held` and of what lies downhill from it, near by and farther off."""
        if held.chance >= tuning.LIKELY:
            return held
        bare = self._bare(held.x)
        softness = tuning.NOISE_SOFTNESS * self._noise + tuning.STD_SOFTNESS * self._std(held)
        forecasts = [held]
        for reach in tuning.REACHES:
            self._design.work = tuning.REFINE_WORK
            x, _ = self._design.descend(held.x, softness, held.outputs - bare, reach)
            self._work -= tuning.REFINE_WORK - self._design.work
            forecasts.append(self.forecast(x))
            if self._work < tuning.REFINE_WORK:
                break
        best = _best(forecasts)
        # A design that only just meets the goal would otherwise be read for ever.
        marginal = best.plausible and self._is_settled(best)
        return self.search(best, 1) if marginal else best

    def search(self, held: Forecast, effort: int) -> Forecast:
        """The best of `held` and of a multistart descent. Effort comes from repeating it.

        It takes what is left of the round's work, which on a large model may be too little.
        """
        if self._work < tuning.ROUND_WORK // 3:
            return held
        std = tuning.SEARCH_STD * self._std(self.explore(held.x))
        found = self._design.search(std, int(tuning.SEARCH_SHARE * self._work))
        other = self.forecast(found[0])
        # Readings there would remove its errors, so a settled design must beat its promise.
        promise = self._judged(other.x, np.stack([self._bare(other.x)] * 2))
        if self._is_settled(held) and promise.risk < function_tuning.LEAP * held.risk:
            return other
        return _best([held, other])

    def explore(self, x: Floats) -> Forecast:
        return self.forecast(self._posterior.model.random_weights(self._rng, 1)[0])

    def forecast(self, x: Floats) -> Forecast:
        spec = self._spec
        x = spec.rounded(limited(x, self._size_limit))
        outputs = self._posterior.forecast(x, self._inputs, self._normals)
        self._work -= len(outputs) * call_work(spec, len(self.rows))
        return self._judged(x, outputs)

    def _bare(self, x: Floats) -> Floats:
        """The function's outputs, with no discrepancy."""
        return self._posterior.outputs(np.tile(x, (len(self.rows), 1)), self._inputs)

    def _is_settled(self, design: Forecast) -> bool:
        """Whether it is unlikely to pass, and so well known that more readings will not help."""
        return design.chance < tuning.FAIR_CHANCE and self._std(design) < self._noise

    def _judged(self, x: Floats, outputs: Floats) -> Forecast:
        """`outputs` are the mean, and then each member's."""
        task, goal, noise = self._task, self._task.goal, self._noise
        mapped = outputs = outputs.clip(-1, 1)
        if layer := self._design.readout(outputs[0]):  # it will be fitted anew, offsets first
            mapped = layer(outputs - (outputs - outputs[0]).mean(axis=1, keepdims=True))
            noise *= float(np.linalg.norm(layer.matrix, axis=1).max())
        members = mapped[1:]
        if isinstance(goal, RowGoal):  # on the scale of the noise, whatever the outputs' swing
            risk = np.mean(1 - np.tanh(goal.slack(members, self._targets) / (2 * noise) - 0.5)) / 2
        else:
            risk = goal.risks(members, self._targets).mean()
        chance = goal.met_on_sample(members, self._targets, task.rows, noise).mean()
        plausible = goal.met_on_sample(mapped[0], self._targets, task.rows, 0.0)
        return Forecast(x, outputs[0], members, noise, float(risk), float(chance), bool(plausible))

    def _std(self, forecast: Forecast) -> float:
        """The std of its outputs, on the board's own scale."""
        return float(np.sqrt(forecast.members.var(axis=0).mean())) * self._noise / forecast.noise


def _best(forecasts: list[Forecast]) -> Forecast:
    return min(forecasts, key=lambda each: (not each.plausible, each.risk))
