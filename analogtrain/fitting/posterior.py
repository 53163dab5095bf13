"""The Laplace approximation of the posterior: a Gaussian about the most probable values.

Everything here is in units of the prior's std, so the prior's precision is the identity.
"""

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.fitting import tuning
from analogtrain.models.jacobian import Jacobian


class Posterior:
    """Exact for a small model. For a large one the Jacobian's blocks are taken as independent,
    except in `solve`, where they precondition conjugate gradients.
    """

    def __init__(self, jacobian: Jacobian, precision: Floats, prior_std: Floats) -> None:
        self._jacobian, self._precision, self._prior_std = jacobian, precision, prior_std
        self._exact = len(prior_std) <= tuning.DENSE_PARAMETERS
        blocks: list[tuple[Ints, Floats]]
        if self._exact:
            matrix = jacobian.dense()
            matrix *= np.sqrt(precision).reshape(-1, 1)
            blocks = [(np.arange(len(prior_std)), matrix.T @ matrix)]
        else:
            blocks = list(jacobian.blocks(precision))
        for block, gram in blocks:
            gram *= np.outer(prior_std[block], prior_std[block])
        self._blocks = blocks
        self._roots: list[Floats] = []

    def solve(self, gradient: Floats, damping: float) -> Floats:
        """The Levenberg-Marquardt step."""
        from scipy.linalg.lapack import dpotrs

        factors = self._factors(damping)

        def by_blocks(vector: Floats) -> Floats:
            result = np.empty_like(vector)
            for (block, _), factor in zip(self._blocks, factors, strict=True):
                result[block] = dpotrs(factor, vector[block])[0]
            return result

        def curvature(vector: Floats) -> Floats:
            weighted = self._precision * self._jacobian.times(self._prior_std * vector)
            return (
                self._prior_std * self._jacobian.transposed_times(weighted) + (1 + damping) * vector
            )

        if self._exact:
            return by_blocks(gradient)
        from scipy.sparse.linalg import LinearOperator, cg

        shape = (len(gradient), len(gradient))
        whole, blocks = (LinearOperator(shape, f, dtype=float) for f in (curvature, by_blocks))
        limits = {"rtol": tuning.CONJUGATE_TOLERANCE, "maxiter": tuning.CONJUGATE_STEPS}
        step: Floats = cg(whole, gradient, M=blocks, **limits)[0]
        return step

    def variances(self) -> Floats:
        """Of each parameter: one where the readings say nothing, near zero where they fix it."""
        result = np.empty(len(self._prior_std))
        for (block, _), root in zip(self._blocks, self._covariance_roots(), strict=True):
            result[block] = np.vecdot(root, root)
        return result

    def log_determinant(self) -> float:
        """Of the precision. It is the Occam factor of the evidence."""
        return -2 * sum(float(np.log(root.diagonal()).sum()) for root in self._covariance_roots())

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """(count, parameters) draws of the fit's error, in the parameters' own units."""
        result = rng.standard_normal((count, len(self._prior_std)))
        for (block, _), root in zip(self._blocks, self._covariance_roots(), strict=True):
            result[:, block] = result[:, block] @ root.T
        return result * self._prior_std

    def _covariance_roots(self) -> list[Floats]:
        from scipy.linalg.lapack import dtrtri

        self._roots = self._roots or [dtrtri(factor)[0] for factor in self._factors(0.0)]
        return self._roots

    def _factors(self, damping: float) -> list[Floats]:
        from scipy.linalg import cholesky

        factors = []
        for _, gram in self._blocks:
            # The last term outweighs rounding errors where readings are all but exact.
            lifted = gram.copy()
            lifted.flat[:: len(gram) + 1] += 1 + damping + 1e-12 * gram.trace()
            # It is symmetric, and LAPACK works on its transpose with no copy.
            factors.append(cholesky(lifted.T, overwrite_a=True, check_finite=False))
        return factors
