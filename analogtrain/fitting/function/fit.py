"""`FunctionFit`: the unknowns by generalised least squares, and the variances by their evidence."""

import numpy as np

from analogtrain.arrays import Floats
from analogtrain.fitting.function import discrepancy, tuning
from analogtrain.fitting.function.discrepancy import InputFeatures
from analogtrain.fitting.function.least_squares import minimise
from analogtrain.fitting.function.posterior import FunctionPosterior
from analogtrain.fitting.function.sample import Sample, rows_within, unrelated
from analogtrain.fitting.readings import Readings, misfit, railed
from analogtrain.models.base import Instance, Model
from analogtrain.models.scaled import GAIN, OFFSET, Scaled
from analogtrain.state import Stateful

NOISE, SCALING = -2, -1  # in `variances`, after the discrepancy's terms


class FunctionFit(Stateful):
    """The most probable values so far, with a gain and an offset for each output."""

    exact = True  # as of `Fit`: the posterior is whole

    def __init__(self, model: Model, outputs: int, thorough: bool = False) -> None:
        """Unless it is `thorough`, a large model takes fewer readings, to keep rounds short."""
        self._thorough, swing = thorough, model.swing()
        self._model = model if isinstance(model, Scaled) else Scaled(model)
        self._stated = self._model.stated
        self._features = InputFeatures(model.spec.inputs, outputs)
        stds = np.r_[discrepancy.first_stds(model.spec, swing), tuning.FIRST_NOISE * swing, 1]
        self._first_variances = stds**2
        self.variances: Floats = stds**2
        self.values: Floats = np.zeros(self._model.prior.size)

    @property
    def model(self) -> Scaled:
        return self._model

    @property
    def instance(self) -> Instance:
        return self._model.at(self.values)

    @property
    def noise(self) -> Floats:
        """The variances of an output and of a written weight."""
        return self.variances[[NOISE, discrepancy.WRITE_NOISE]]

    @property
    def read_noise(self) -> float:
        return float(np.sqrt(self.noise[0]))

    @property
    def weight_noise(self) -> float:
        return float(np.sqrt(self.noise[1]))

    def restart(self, stated: Floats, readings: Readings) -> None:
        """Fit anew from these values of the stated unknowns, with outputs scaled to suit."""
        self.values = np.r_[stated, np.zeros(len(self.values) - len(stated))]
        self.variances = self._first_variances.copy()
        sample = self._sample(readings)[0]
        predicted, parts = sample.predict(self.values), self._model.prior.parts
        measured, spread = sample.outputs.std(axis=0) + 1e-12, predicted.std(axis=0) + 1e-12
        gains = np.where(measured < tuning.LARGEST_GAIN * spread, measured / spread, 1)
        offsets = sample.outputs.mean(axis=0) - gains * predicted.mean(axis=0)
        for name, found in (GAIN, gains - 1), (OFFSET, offsets):
            self.values[parts[name]][: len(found)] = found
        scaling = (self.values / self._model.prior.std)[~self._stated]
        self.variances[SCALING] = max(1, np.mean(scaling**2))
        self.improve(readings)

    def improve(self, readings: Readings) -> FunctionPosterior:
        from scipy.linalg import cho_solve

        sample, trust = self._sample(readings)
        count, width = sample.outputs.shape
        by_feature = np.kron(self._features(sample.inputs), np.eye(width))
        by_weight, terms = self._terms(sample, trust, by_feature)
        residuals: Floats = np.empty(0)
        by_unknown: Floats = np.empty((0, len(self.values)))
        if count:
            residuals, by_unknown = self._descend(sample, _root(self._sum(terms)))
            # Forecasts use the slopes at the new values, and with others would miss the readings.
            by_weight, terms = self._terms(sample, trust, by_feature)
            self._learn_variances(terms, residuals, by_unknown)
        rest, scaled = self._sum(terms), by_unknown * self._prior_std
        return FunctionPosterior(
            self._model,
            self.values,
            self._prior_std,
            width,
            self._features,
            self.variances[:NOISE],
            sample.weights.repeat(width, axis=0),
            (by_unknown, by_weight, by_feature),
            cho_solve((_root(rest), True), residuals, check_finite=False),
            _root(rest + scaled @ scaled.T),
        )

    def _terms(
        self, sample: Sample, trust: Floats, by_feature: Floats
    ) -> tuple[Floats, list[Floats]]:
        """The slopes by the weights, and the covariances that `variances` scale."""
        spec, (count, width) = self._model.spec, sample.outputs.shape
        by_weight = sample.by_weight(self.values) if count else np.empty((0, spec.weights))
        grams = by_feature @ by_feature.T, by_weight @ by_weight.T
        kernels = discrepancy.correlations(spec, sample.weights, sample.weights)
        terms = [
            kernel.repeat(width, 0).repeat(width, 1) * grams[int(on_weights)]
            for kernel, on_weights in zip(kernels, discrepancy.ON_WEIGHTS, strict=True)
        ]
        # A reading at the rail is only a bound, so it must not pin the discrepancy.
        noises = np.where(railed(sample.outputs), tuning.RAILED_NOISE**2, 1) / trust[:, None]
        return by_weight, [*terms, np.diag(noises.ravel())]

    @property
    def _prior_std(self) -> Floats:
        return self._model.prior.std * np.where(self._stated, 1, self.variances[SCALING] ** 0.5)

    def _sum(self, terms: list[Floats]) -> Floats:
        return np.asarray(sum(v * term for v, term in zip(self.variances, terms, strict=False)))

    def _sample(self, readings: Readings) -> tuple[Sample, Floats]:
        """The latest readings, and those that are spread over the weights; and their trust."""
        unknowns, width = len(self.values), readings.outputs.shape[1]
        affordable = width * rows_within(self._model.spec, tuning.FIT_WORK // unknowns)
        values = tuning.FITTED_VALUES if self._thorough else min(tuning.FITTED_VALUES, affordable)
        values = max(values, int(tuning.VALUES_PER_UNKNOWN[self._thorough] * unknowns))
        most, rows = max(2, values // width), np.arange(len(readings))
        if len(rows) > most:
            spread = unrelated(self._model.spec, readings, most // 2)
            rows = np.union1d(spread, np.setdiff1d(rows, spread)[len(spread) - most :])
        return Sample.of(self._model, readings, rows), readings.trust[rows]

    def _descend(self, sample: Sample, root: Floats) -> tuple[Floats, Floats]:
        """Returns the residuals at the new values, and the last (values, unknowns) slopes."""
        from scipy.linalg import solve_triangular

        std, held = self._prior_std, ~self._model.prior.circular  # no angle is the likelier
        step, slopes = tuning.DIFFERENCE_STEP * self._model.prior.std, []

        def whitened(values: Floats) -> Floats:
            found: Floats = solve_triangular(root, values, lower=True, check_finite=False)
            return found

        def residuals(z: Floats) -> Floats:
            return np.concatenate(
                [-whitened(misfit(sample.outputs, sample.predict(z * std)).ravel()), held * z]
            )

        def linearise(z: Floats, present: Floats) -> tuple[Floats, Floats]:
            predicted = sample.predict(z * std)
            rises = np.array([sample.predict(each) for each in z * std + np.diag(step)]) - predicted
            # A reading at the rail says nothing of a prediction beyond it.
            rises *= misfit(sample.outputs, predicted) == sample.outputs - predicted
            slopes.append(rises.reshape(len(z), -1).T / step)
            return np.hstack([whitened(slopes[-1] * std).T, np.diag(1.0 * held)]), present

        steps = int(np.clip(tuning.FIT_WORK // (sample.work * len(std)), 1, tuning.FIT_STEPS))
        z, _ = minimise(
            residuals,
            linearise,
            self.values / std,
            steps,
            tuning.FIT_TOLERANCE,
            damping=tuning.FIT_DAMPING,
        )
        self.values = z * std
        return misfit(sample.outputs, sample.predict(self.values)).ravel(), slopes[-1]

    def _learn_variances(self, terms: list[Floats], residuals: Floats, slopes: Floats) -> None:
        """MacKay's updates, with the unknowns integrated out. Outliers get more noise."""
        from scipy.linalg.lapack import dpotri

        prior = self._model.prior
        from_means = residuals + slopes @ (self.values * ~prior.circular)
        stated, scaling = ((slopes * prior.std)[:, s] for s in (self._stated, ~self._stated))
        known, every = stated @ stated.T, [*terms, scaling @ scaling.T]
        for _ in range(tuning.EVIDENCE_STEPS):
            inverse = np.tril(dpotri(_root(known + self._sum(every)), lower=1)[0])
            inverse += np.tril(inverse, -1).T
            solved = inverse @ from_means
            seen = self.variances**2 * np.abs([solved @ term @ solved for term in every])
            degrees = self.variances * [np.vdot(inverse, term) for term in every]
            seen += tuning.PSEUDO_COUNT * self._first_variances
            self.variances = seen / (np.maximum(degrees, 0) + tuning.PSEUDO_COUNT)
            surprise = solved**2 / inverse.diagonal() / tuning.OUTLIER**2
            terms[-1][np.diag_indices(len(solved))] *= np.maximum(surprise, 1)


def _root(covariance: Floats) -> Floats:
    # The lift outweighs rounding errors where readings are all but exact.
    lift = 1e-12 * covariance.trace() * np.eye(len(covariance))
    return np.linalg.cholesky(covariance + lift)
