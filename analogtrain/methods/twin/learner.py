"""`Learner`: twin's readings, the model fitted to them, and how well it has been forecasting."""

from dataclasses import replace

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.fitting import Fit, Readings
from analogtrain.fitting.function import FunctionFit
from analogtrain.fitting.readings import misfit
from analogtrain.methods.base import EarlierReadings
from analogtrain.methods.function.survey import Survey
from analogtrain.methods.twin import tuning
from analogtrain.models import Model
from analogtrain.state import Stateful


class Learner(Stateful):
    def __init__(self, model: Model, outputs: int, memory: int) -> None:
        self._model = model
        self.fit = FunctionFit(model, outputs) if model.differenced else Fit(model)
        if not model.differenced:  # a function's fit chooses among the readings
            memory = min(memory, tuning.FITTED_FLOATS // model.floats_per_reading(outputs))
        self.readings = Readings(model.spec, outputs, memory)
        self.forecast_error = 0.0  # recent, as a share of the outputs' variance
        self.survey = Survey(model)  # for unknown phases

    @property
    def forecasts_poorly(self) -> bool:
        return self.forecast_error > tuning.USELESS_ERROR

    @property
    def room(self) -> int:
        """The most readings that one round may add, so that it displaces few others."""
        return int(tuning.STORE_SHARE * self.readings.capacity)

    def recall(self, earlier: EarlierReadings) -> None:
        """Store readings from before the run, as the oldest, so that fresh ones displace them."""
        readings, count = self.readings, len(earlier.inputs)
        most = min(count, int(tuning.EARLIER_SHARE * readings.capacity))
        kept, width = np.linspace(0, count - 1, most).astype(np.int64), readings.outputs.shape[1]
        readings.add(earlier.codes[kept], earlier.inputs[kept], earlier.outputs[kept, :width])

    def refit(self, rounds: int, write_noise: float, rng: np.random.Generator) -> Floats:
        """Bring the fit up to date, and return draws of its error and of the weight noise."""
        fit, shape = self.fit, (tuning.DRAWS, self._model.spec.weights)
        assert isinstance(fit, Fit)
        if not len(self.readings):
            draws = fit.prior_std * rng.standard_normal((tuning.DRAWS, len(fit.values)))
            return np.hstack([draws, np.zeros(shape)])
        batch = self.readings.batch()
        if write_noise:
            batch = replace(batch, weight_noise_limit=(tuning.NOISE_MARGIN * write_noise) ** 2)
        for _ in range(1 if rounds else tuning.EARLIER_PASSES):  # the first has only earlier ones
            posterior = fit.improve(batch, tuning.FIT_STEPS[fit.exact])
        restart, since = divmod(rounds, tuning.RESTART_PERIOD[fit.exact])
        if fit.residual > tuning.POOR_FIT and not since:
            starts = [None, *(self._model.other_starts() if fit.residual > tuning.LOST_FIT else [])]
            fresh = Fit(self._model, starts[restart % len(starts)])
            posteriors = [fresh.improve(batch, steps) for steps in tuning.RESTART_STEPS]
            if fresh.cost < fit.cost:
                self.fit, posterior = fresh, posteriors[-1]
        errors = posterior.draw(rng, tuning.DRAWS)
        return np.hstack([errors, rng.normal(0, self.fit.weight_noise, shape)])

    def review(self, measured: Floats, forecast: Floats) -> float:
        """Compare a forecast with the readings that followed, and return its share of error."""
        error, readings = float(np.mean(misfit(measured, forecast) ** 2)), self.readings
        noise = readings.repeat_variances.mean() if len(readings.repeat_variances) else 0.0
        share = np.clip((error - noise) / (readings.outputs.var() + 1e-9), 0, tuning.LARGEST_ERROR)
        self.forecast_error += tuning.ERROR_SMOOTHING * (float(share) - self.forecast_error)
        return float(share)

    def add_pass(
        self, codes: Ints, inputs: Floats, outputs: Floats, rng: np.random.Generator
    ) -> None:
        """Store a confirmation's readings; of a long one, mostly those that were forecast worst."""
        count, kept = len(inputs), np.arange(len(inputs))
        if count > self.room:
            kept = rng.choice(count, min(count, tuning.STORE_CANDIDATES * self.room), replace=False)
            predicted = self.fit.instance.predict(codes, inputs[kept])
            errors = misfit(outputs[kept], predicted[:, : outputs.shape[1]])
            kept = kept[np.argsort(-np.vecdot(errors, errors) * rng.random(len(kept)))[: self.room]]
        self.readings.add(codes, inputs[kept], outputs[kept])

    def discount_readings(self) -> None:
        trust = self.readings.trust * tuning.STALE_TRUST
        self.readings.trust = np.maximum(trust, tuning.LEAST_TRUST)
