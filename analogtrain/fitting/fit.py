"""Fitting by Levenberg-Marquardt, with the noise and prior learnt by evidence maximisation."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.board import BoardSpec
from analogtrain.errors import InputError
from analogtrain.fitting import tuning
from analogtrain.fitting.posterior import Posterior
from analogtrain.fitting.readings import Batch, Readings
from analogtrain.models.base import Instance, Model
from analogtrain.models.jacobian import Jacobian
from analogtrain.models.perceptron import BoardModel, Perceptron
from analogtrain.state import Stateful


class Fit(Stateful):
    """The most probable values so far. `improve` carries on from them as readings arrive."""

    def __init__(self, model: Model, start: Floats | None = None) -> None:
        self._model, self._prior = model, model.prior
        self.values: Floats = np.zeros(self._prior.size) if start is None else start
        self.prior_std: Floats = np.maximum(self._prior.std, np.abs(self.values))  # as learnt
        self.scales: Floats = np.ones(
            self._prior.groups.max(initial=0) + 1
        )  # of each group's variance
        self.noise: Floats = np.square(tuning.FIRST_NOISE)  # variances: of an output, of a weight
        self.damping = 1.0
        self.residual = 0.0  # root mean square, over the readings
        self.cost = 0.0  # -2 log evidence, to compare fits to the same readings

    @property
    def instance(self) -> Instance:
        return self._model.at(self.values)

    @property
    def exact(self) -> bool:
        """Whether the model is small enough for an exact posterior, and steps are cheap."""
        return len(self.values) <= tuning.DENSE_PARAMETERS

    @property
    def read_noise(self) -> float:
        return float(np.sqrt(self.noise[0]))

    @property
    def weight_noise(self) -> float:
        return float(np.sqrt(self.noise[1]))

    def improve(self, batch: Batch, steps: int) -> Posterior:
        """Take up to `steps` steps, then learn the noise and the prior from the result."""
        model, width, tempering = self._model, batch.outputs.shape[-1], np.inf
        features = model.features(batch.nominal)
        # Readings of one write share its weight noise, so they are not independent.
        shared = tuning.WRITE_CORRELATION * (batch.write_sizes - 1) * width / model.spec.weights
        for step in range(steps):
            jacobian = model.jacobian(self.values, batch.nominal, batch.inputs, width, features)
            residuals = batch.residuals(jacobian.outputs)
            # A reading at the rail says little of a prediction that lies far beyond it.
            beyond = jacobian.outputs - batch.outputs + residuals
            relevance = 1 / (1 + (beyond / tuning.RAIL_REACH) ** 2)
            # Tempering: extra variance in the first steps lets the fit leave a local minimum.
            tempering = min(tuning.COOLING * tempering, batch.mean_square(residuals))
            if step == steps - 1 or tempering < tuning.LAST_TEMPERING * self.noise[0]:
                tempering = 0.0
            sensitivity = jacobian.weight_sensitivity()
            variance = tempering + self.noise[0] + self.noise[1] * sensitivity
            precision = batch.trust / (variance + self.noise[1] * sensitivity * shared)
            deviations = np.abs(residuals) * np.sqrt(precision)
            precision /= np.maximum(deviations / tuning.HUBER_THRESHOLD, 1)
            posterior = Posterior(jacobian, precision * relevance, self.prior_std)
            residuals, gain = self._descend(batch, features, jacobian, posterior, precision)
            if gain < tuning.LEAST_GAIN and not tempering:
                break
        self.residual = batch.mean_square(residuals) ** 0.5
        self.cost = posterior.log_determinant() + float(
            np.sum(batch.trust * residuals**2 / variance + (batch.trust > 0) * np.log(variance))
            + np.sum((self.values / self.prior_std) ** 2)
            + np.sum(np.log(self.prior_std / self._prior.std))
        )
        determined = 1 - posterior.variances()
        self._learn_noise(batch, relevance, residuals, sensitivity, float(determined.sum()))
        self._learn_prior(determined)
        return posterior

    def _descend(
        self,
        batch: Batch,
        features: Floats | None,
        jacobian: Jacobian,
        posterior: Posterior,
        precision: Floats,
    ) -> tuple[Floats, float]:
        """One Levenberg-Marquardt step. Returns the residuals after it, and what it gained."""
        std, present = self.prior_std, batch.residuals(jacobian.outputs)

        def cost(values: Floats, residuals: Floats) -> float:
            return float(np.sum(precision * residuals**2) + np.sum((values / std) ** 2))

        before = cost(self.values, present)
        gradient = std * jacobian.transposed_times(precision * present) - self.values / std
        for _ in range(tuning.MOST_FAILURES):
            trial = self._model.at(self.values + std * posterior.solve(gradient, self.damping))
            weights = trial.weights(batch.nominal, features)
            residuals = batch.residuals(trial.run(weights, batch.inputs).outputs)
            if (after := cost(trial.values, residuals)) < before:
                self.values, self.damping = trial.values, tuning.DAMPING_DOWN * self.damping
                return residuals, before - after
            self.damping = tuning.DAMPING_UP * self.damping + tuning.DAMPING_ADDED
        self.damping = 1.0
        return present, 0.0

    def _learn_noise(
        self, batch: Batch, relevance: Floats, residuals: Floats, sensitivity: Floats, used: float
    ) -> None:
        """Estimate both variance components, given the degrees of freedom that the fit `used`."""
        counted, squares = (batch.trust > 0) * relevance, batch.trust * residuals**2
        free = max(1 - used / (float(counted.sum()) + 1e-9), tuning.LEAST_FREE_SHARE[self.exact])
        sources = np.stack([np.ones_like(sensitivity), sensitivity]) * counted
        first, pseudo_count = np.square(tuning.FIRST_NOISE), tuning.NOISE_PSEUDO_COUNT
        for _ in range(tuning.NOISE_ITERATIONS):
            variance = self.noise[0] + self.noise[1] * sensitivity
            shares = (sources / variance).reshape(2, -1) * self.noise[:, None]
            seen = self.noise * (shares @ (squares / variance).ravel())
            noise = (seen + pseudo_count * first) / (free * shares.sum(1) + pseudo_count)
            limits = [batch.noise_limit, batch.weight_noise_limit]
            self.noise = np.maximum(np.minimum(noise, limits), np.square(tuning.LEAST_NOISE))

    def _learn_prior(self, determined: Floats) -> None:
        """MacKay's update of each group's scale, then an EM step for each Student prior."""
        groups, stated, learns = self._prior.groups, self._prior.std, ~self._prior.fixed
        pseudo_count, degrees = tuning.SCALE_PSEUDO_COUNT, tuning.STUDENT_DEGREES
        seen = self.scales * np.bincount(groups, learns * (self.values / self.prior_std) ** 2)
        scales = (seen + pseudo_count) / (np.bincount(groups, learns * determined) + pseudo_count)
        self.scales = scales.clip(tuning.LEAST_SCALE[self.exact], tuning.MOST_SCALE)
        squares = self.values**2 + (1 - determined) * self.prior_std**2
        learnt = np.sqrt((degrees * self.scales[groups] * stated**2 + squares) / (degrees + 1))
        self.prior_std = np.where(learns, learnt, stated)


def one_thread() -> AbstractContextManager[object]:
    """Threads slow matrices this small, and make results depend on the number of cores."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1)
    return limit


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (it brings a pool of its own)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def fit_model(spec: BoardSpec, codes: Ints, inputs: Floats, outputs: Floats) -> BoardModel:
    """The most probable perceptron of a board, given a row of each array for every reading.

    `codes` may also be one set for all. `outputs` may hold just the board's first outputs.
    Readings under the same codes are fitted fastest when they are adjacent.
    """
    codes, inputs, outputs = np.asarray(codes), np.asarray(inputs), np.asarray(outputs)
    count = len(inputs)
    if not (
        count
        and inputs.shape == (count, spec.inputs)
        and codes.shape in ((spec.weights,), (count, spec.weights))
        and outputs.ndim == 2
        and len(outputs) == count
        and 0 < outputs.shape[1] <= spec.outputs
    ):
        raise InputError(
            f"each reading needs {spec.weights} codes, {spec.inputs} inputs and up to "
            f"{spec.outputs} outputs, but the shapes are {codes.shape}, {inputs.shape} "
            f"and {outputs.shape}"
        )
    if not (np.isfinite(inputs).all() and np.isfinite(outputs).all()):
        raise InputError("the readings hold values that are not finite")
    fit = Fit(Perceptron(spec))
    readings = Readings(spec, outputs.shape[1], count)
    readings.add(codes, inputs, outputs)
    batch = readings.batch()
    with one_thread():
        for _ in range(tuning.MOST_ROUNDS):
            before = fit.residual
            fit.improve(batch, tuning.ROUND_STEPS)
            if abs(before - fit.residual) < tuning.CONVERGED * fit.residual + 1e-6:
                break
    return BoardModel(spec, fit.values)
