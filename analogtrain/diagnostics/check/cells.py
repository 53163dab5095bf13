"""Each weight cell's response to its code, with error bars, estimated from whole-board readings.

Unlike `analogtrain.fitting`, whose priors assume healthy cells, this model lets any cell be flat,
reversed or clipped, and reports the standard errors of its estimates.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import minimize

from analogtrain import network
from analogtrain.arrays import Floats, Ints
from analogtrain.diagnostics.survey import Survey, errors_within_rails
from analogtrain.models.perceptron import Perceptron

# A cell's terms, in nominal weights: its value at weight zero, its slope over the middle half of
# the codes, and the extra slope in the lowest and in the highest quarter.
OFFSET, GAIN, LOW, HIGH = range(4)
STEEPNESS = np.array([0.3, 1.0, 3.0], np.float32)  # of the tanh terms that correct a neuron
# The odd corrections sum to zero, or the fit could invert every neuron to hide a reversed bias.
MIXES = np.array([[1, -1, 0, 0], [0, -1, 1, 0], [0, 0, 0, 1.0]])
STEPS = 80  # of L-BFGS, between estimates of the noise
TOLERANCE = 0.03  # of its gradient, by values in their standard errors
JACOBIAN_VALUES = 1_000_000  # held at once

# Standard deviations of the priors.
CELL_PRIOR = np.array([0.25, 0.7, 0.4, 0.4])  # of those terms; the first is a share of the range
SHARED_PRIOR = np.array([0.1, 0.1, 0.03])  # shared by all cells: bow, S-curve, crosstalk
SHAPE_PRIOR, SWING_PRIOR = 0.3, 0.3  # the neurons' shape; the logarithm of each output's swing
SIGNAL_PRIOR, SUM_PRIOR = 0.03, 0.3  # the offset of each signal, and of each sum with no bias
CUT_OFF_GAIN, CUT_OFF_PRIOR = 0.2, 0.1  # outgoing gains under this narrow a neuron's priors so

FIRST_NOISE = 0.1  # of a reading, before it is estimated
VARIANCE_STEPS = 15
TERMS_USED, LEAST_FREE = 3, 0.05  # degrees of freedom that a cell takes; the share left at least
RAIL = 1.05  # an output that is forecast past this has no slope


class CellModel:
    def __init__(self, perceptron: Perceptron, activations: tuple[str, ...]) -> None:
        spec = self.spec = perceptron.spec
        self.perceptron, self.layers, self.activations = perceptron, perceptron.layers, activations
        self._neurons = network.Neurons.named(activations)
        self._cell_prior_sd = np.tile(CELL_PRIOR[:, None], spec.weights)
        self._cell_prior_sd[OFFSET] *= spec.highs
        biased = network.for_each_layer(spec.bias, self.layers)
        unbiased = np.where(biased, 0, self.layers[1:])  # neurons whose offset no bias can take
        prior_sds = [
            self._cell_prior_sd.ravel(),
            SHARED_PRIOR,
            np.full(len(MIXES), SHAPE_PRIOR),
            np.full(sum(self.layers), SIGNAL_PRIOR),
            np.full(unbiased.sum(), SUM_PRIOR),
            np.full(spec.outputs, SWING_PRIOR),
        ]
        self._ends = np.cumsum([len(part) for part in prior_sds])[:-1]
        self._prior_sd = np.concatenate(prior_sds)
        self._nominal = np.zeros(len(self._prior_sd))
        self._nominal[GAIN * spec.weights : (GAIN + 1) * spec.weights] = 1
        self._values = self._nominal.copy()
        parts = np.split(self._values, self._ends)
        cells, self._shared, self._shape, offsets, sum_offsets, self._swing = parts
        self._sum_offsets = np.split(sum_offsets, np.cumsum(unbiased)[:-1])
        self.cells = cells.reshape(4, spec.weights)  # views, which follow `_values`
        self._offsets = np.split(offsets, np.cumsum(self.layers)[:-1])
        self._assumed_healthy: list[tuple[Ints, Ints]] = []
        self.misfit = np.inf  # root mean square
        self._variances = np.array(
            [FIRST_NOISE**2, 0.0]
        )  # of a reading, and of a weight at each write

    def fit(self, survey: Survey, noise: float, passes: int = 2) -> None:
        """Find the maximum a posteriori terms. `noise` is a floor on a reading's error."""
        terms = self._terms(survey.codes)
        for _ in range(passes):
            self._maximise_posterior(survey, terms)
            self._estimate_variances(survey, terms, noise)

    def with_dead_outgoing(self, neurons: list[tuple[Ints, Ints]]) -> "CellModel":
        """A copy in which these hidden neurons are healthy, and the weights after them dead."""
        alternative = CellModel(self.perceptron, self.activations)
        alternative._values[:], alternative._variances = self._values, self._variances
        alternative._assumed_healthy = self._assumed_healthy + neurons
        for incoming, outgoing in neurons:
            alternative.cells[:, incoming] = alternative.cells[:, outgoing] = 0
            alternative.cells[GAIN, incoming] = 1
        return alternative

    def covariance(self, survey: Survey) -> Floats:
        """(weights, 4, 4): the posterior covariance of each cell's own terms."""
        terms = self._terms(survey.codes)
        own = terms[:4].transpose(2, 0, 1)
        precisions, weight_precision = self.information(survey.codes, survey.inputs)
        # Correct for the degrees of freedom that the fit has used.
        free_share = max(1 - TERMS_USED * self.spec.weights / survey.outputs.size, LEAST_FREE)
        # Widen the errors where a cell's gradients are overdispersed, as a sandwich estimate does.
        squares = (self._gradients(survey, terms, precisions)[1] ** 2).sum(0)
        dispersion = np.maximum(squares / (weight_precision.sum(0) + 1e-12), 1)
        precision = (own * (weight_precision * free_share**2 / dispersion).T[:, None]) @ own.mT
        covariance: Floats = np.linalg.inv(
            precision + np.eye(4) / self._cell_prior_sd.T[:, None] ** 2
        )
        return covariance

    def information(self, codes: Ints, inputs: Floats) -> tuple[Floats, Floats]:
        """For each point, the inverse covariance of its readings and the precision of its weights.

        Programming noise and model error correlate the readings that follow one write.
        """
        precisions, weight_precision = [], []
        for slopes in self._jacobians(codes, inputs):
            shared = self._variances[1] * (slopes @ slopes.mT)
            precisions.append(np.linalg.inv(shared + self._variances[0] * np.eye(slopes.shape[1])))
            weight_precision.append(np.einsum("prw,prw->pw", precisions[-1] @ slopes, slopes))
        return np.concatenate(precisions), np.concatenate(weight_precision).clip(0)

    def _jacobians(self, codes: Ints, inputs: Floats) -> Iterator[Floats]:
        """(points, readings, weights), for a few points at a time."""
        each = np.eye(self.spec.outputs)[:, None, None]
        size = max(1, JACOBIAN_VALUES // (inputs.shape[1] * self.spec.outputs * self.spec.weights))
        for at in range(0, len(codes), size):
            piece = slice(at, at + size)
            matrices, signals, slopes, _, outputs = self._run(
                self._terms(codes[piece]), inputs[piece]
            )
            last = each * self._output_scale() * (np.abs(outputs) < RAIL)
            deltas = network.backward(matrices, slopes, last)
            fed, felt = ([part[..., None, :] for part in parts] for parts in (signals, deltas))
            jacobian = network.weight_gradient(fed, felt, self.spec.bias).transpose(1, 2, 0, 3)
            yield jacobian.reshape(len(outputs), -1, self.spec.weights)

    def _estimate_variances(self, survey: Survey, terms: Floats, noise: float) -> None:
        """Maximum likelihood variances of a reading and of a write, by fixed-point iteration."""
        errors = errors_within_rails(self._run(terms, survey.inputs)[-1], survey.outputs)
        self.misfit = float(np.sqrt(np.mean(errors**2)))
        grams = [slopes @ slopes.mT for slopes in self._jacobians(survey.codes, survey.inputs)]
        eigenvalues, eigenvectors = np.linalg.eigh(np.concatenate(grams))
        squares = (errors.reshape(len(errors), 1, -1) @ eigenvectors).ravel() ** 2
        sources = np.array([np.ones(eigenvalues.size), eigenvalues.ravel().clip(0) + 1e-12])
        variances = (self.misfit**2 / 2 + 1e-12) / sources.mean(1)
        for _ in range(VARIANCE_STEPS):
            total = variances @ sources
            variances *= (sources @ (squares / total**2)) / (sources @ (1 / total))
            variances[0] = max(variances[0], noise**2)
        self._variances = variances

    def _terms(self, codes: Ints) -> Floats:
        """(7, points, weights): what multiplies a cell's own terms, and then the shared ones."""
        weights, place = self.spec.to_weights(codes), codes * (2 / self.spec.tops) - 1
        half_span = (self.spec.highs - self.spec.lows) / 2
        low, high = half_span * np.minimum(place + 0.5, 0), half_span * np.maximum(place - 0.5, 0)
        bow = half_span * (1 - place * place)
        padded = np.pad(weights, [(0, 0), (1, 1)])
        neighbours = padded[:, :-2] + padded[:, 2:]
        return np.array([np.ones_like(low), weights, low, high, bow, bow * place, neighbours])

    def _drive(self, terms: Floats) -> Floats:
        drive: Floats = terms[GAIN] + np.einsum("t,tpw->pw", self._shared, terms[4:])
        return drive

    def _output_scale(self) -> Floats:
        return np.exp(self._swing) * (2 if self._neurons[-1].unipolar else 1)

    def _run(
        self, terms: Floats, inputs: Floats
    ) -> tuple[list[Floats], list[Floats], list[Floats], list[Floats], Floats]:
        corrections: list[Any] = []
        # The corrections are small, and most of the work: single precision is enough, and faster.
        slopes, shape = [], (self._shape @ MIXES).astype(np.float32)

        def neuron(layer: int, sums: Floats) -> Floats:
            if self._sum_offsets[layer].size:
                sums = sums + self._sum_offsets[layer]
            if self.activations[layer] == "linear":  # there is no shape to correct
                corrections.append(np.zeros((len(shape), sums.size)))
                slopes.append(np.ones_like(sums))
                return sums + self._offsets[layer + 1]
            stated = self._neurons(layer, sums)
            terms = np.empty((len(shape), sums.size), np.float32)
            odd = np.multiply.outer(STEEPNESS, sums.astype(np.float32).ravel(), out=terms[:-1])
            squares = np.square(np.tanh(odd, out=odd))
            terms[-1] = squares[1]  # the last is lopsided
            corrections.append(terms)
            rates = shape[:-1] * STEEPNESS
            slope = rates.sum() - rates @ squares + 2 * shape[-1] * odd[1] * (1 - squares[1])
            slopes.append(self._neurons[layer].slope(sums, stated) + slope.reshape(sums.shape))
            signal: Floats = stated + (shape @ terms).reshape(sums.shape)
            signal += self._offsets[layer + 1]
            return signal

        offset, gain, low, high = self.cells
        weights = offset + gain * self._drive(terms) + low * terms[LOW] + high * terms[HIGH]
        matrices = self.spec.split(weights)
        signals, _ = network.forward(matrices, inputs + self._offsets[0], neuron)
        outputs = self._neurons[-1].to_outputs(signals[-1]) * np.exp(self._swing)
        return matrices, signals, slopes, corrections, outputs

    def _gradients(
        self, survey: Survey, terms: Floats, precisions: Floats
    ) -> tuple[float, Floats, Floats]:
        """Half of chi-square, and its gradient: by each point's weights, and by `_values`."""
        matrices, signals, slopes, corrections, outputs = self._run(terms, survey.inputs)
        plain = errors_within_rails(outputs, survey.outputs)
        errors = (precisions @ plain.reshape(len(plain), -1, 1)).reshape(plain.shape) * (plain != 0)
        last = errors * self._output_scale()
        deltas = network.backward(matrices, slopes, last)
        by_weight = network.weight_gradient(signals, deltas, self.spec.bias)
        by_signal = [d @ matrices[n][..., : self.layers[n]] for n, d in enumerate(deltas)] + [last]
        by_term = np.einsum("pw,tpw->tw", by_weight, terms)
        by_term[GAIN] += self._shared @ by_term[4:]
        gradient = [
            by_term[:4].ravel(),
            by_term[4:] @ self.cells[GAIN],
            MIXES
            @ sum(
                c @ g.ravel().astype(c.dtype)
                for c, g in zip(corrections, by_signal[1:], strict=True)
            ),
            *(np.einsum("prn->n", g) for g in by_signal),
            *(d[..., : len(self._sum_offsets[n])].sum((0, 1)) for n, d in enumerate(deltas)),
            (errors * outputs).sum((0, 1)),
        ]
        return float(np.vdot(plain, errors)) / 2, by_weight, np.hstack(gradient)

    def _maximise_posterior(self, survey: Survey, terms: Floats) -> None:
        # Diagonal preconditioning: each value is scaled by its standard error.
        precisions, weight_precision = self.information(survey.codes, survey.inputs)
        by_term = np.einsum("pw,tpw->tw", weight_precision, terms * terms)
        information = np.full(len(self._values), weight_precision.sum() / max(self.layers))
        information[: self._ends[1]] = np.append(by_term[:4], by_term[4:].sum(1))
        information[self._ends[2] :] = np.einsum("prr->", precisions) / self.spec.outputs
        prior_sd = self._prior_sd.copy()
        for incoming, outgoing in self._assumed_healthy:
            # Behind dead weights a neuron is free to fit noise, and would look faulty itself.
            if np.abs(self.cells[GAIN, outgoing]).max() < CUT_OFF_GAIN:
                prior_sd[: self._ends[0]].reshape(4, -1)[:, incoming] *= CUT_OFF_PRIOR
        scale = (information + prior_sd**-2.0) ** -0.5
        start = self._values.copy()

        def cost(move: Floats) -> tuple[float, Floats]:
            self._values[:] = start + scale * move
            error, _, gradient = self._gradients(survey, terms, precisions)
            z_scores = (self._values - self._nominal) / prior_sd
            slope = scale * (gradient + z_scores / prior_sd)
            return error + float(z_scores @ z_scores) / 2, slope

        options = {"maxiter": STEPS, "maxcor": 20, "gtol": TOLERANCE, "ftol": 0}
        best = minimize(cost, np.zeros_like(start), jac=True, method="L-BFGS-B", options=options)
        self._values[:] = start + scale * best.x
