"""Improved bidirectional random optimization: table 2 of Choi, Oh and Marks."""

import numpy as np
from pydantic import Field

from analogtrain.arrays import Floats
from analogtrain.methods.base import ErrorProbe, Problem
from analogtrain.methods.bro import BRO, KEPT_ON_FAILURE, KEPT_ON_SUCCESS, STEP_SHARE
from analogtrain.methods.random_search import SearchOptions


class IBROOptions(SearchOptions):
    vertex: bool = Field(False, description="step 5 goes to the parabola's vertex: half of alpha")


class IBRO(BRO):
    """BRO's steps 1 to 4, then one more try between the two: `train(board, task, "ibro")`."""

    Options = IBROOptions

    def __init__(self, problem: Problem, rng: np.random.Generator, options: IBROOptions) -> None:
        super().__init__(problem, rng, options)
        self._scale = 0.5 if options.vertex else 1.0

    def both_failed(
        self, probe: ErrorProbe, xi: Floats, behind: float, here: float, ahead: float
    ) -> None:
        # The table asks for strict inequalities, which also rules out a flat denominator.
        # No weights lie between a code and the next.
        if behind > here and ahead > here and not self._by_codes:
            alpha = self._scale * (behind - ahead) / ((behind - here) + (ahead - here))  # step 5
            between_x = self.x + alpha * xi
            between = self.f(probe, between_x)
            if between < here:
                self.move(between_x, between, full_step=False)
                if alpha < 0:
                    self.bias = alpha * self.bias - STEP_SHARE * xi
                elif alpha > 0:
                    self.bias = KEPT_ON_SUCCESS * alpha * self.bias + STEP_SHARE * xi
                else:
                    self.bias = KEPT_ON_FAILURE * self.bias
                return
        super().both_failed(probe, xi, behind, here, ahead)
