"""What RO, BRO and IBRO share: the incumbent, and the aids that a real board needs."""

import math
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from analogtrain.arrays import Floats
from analogtrain.methods.base import ErrorProbe, Method, Problem
from analogtrain.methods.row_sample import RowSample, first_size
from analogtrain.plateau import Plateau
from analogtrain.tasks.task import ALL, LossName
from analogtrain.validation import Settings

# Tuned constants. Sigma is the standard deviation of each weight's step.
FIRST_STEP = 0.4  # the length of a whole first step, in weight ranges
LARGEST_SIGMA = 0.25  # in weight ranges
SHORTEST_STEP = 2  # the length of a whole step, in codes, so that some weight changes
MOST_SHRINKAGE = 6  # from the first sigma: any finer, and noise decides each comparison
GROW, SHRINK = 1.15, 0.93  # of sigma: in balance when a third of the steps succeed
REMEASURE_AFTER = 4  # failures in a row
GAIN = 0.93  # an error below this much of the record counts as progress
STALL_STEPS, STALL_STEPS_A_WEIGHT = 30, 5  # without progress, before a restart
LEAST_PATIENCE, PATIENCE_PASSES_A_WEIGHT = 30_000, 1500  # in reads, and in passes over the rows
SPREAD = 0.2  # of a random start, in weight ranges
# On samples of a large table. A stall doubles the sample, until it is the whole table.
SAMPLED_SPREAD, SAMPLED_STALL = 0.07, 2  # the latter multiplies the steps without progress
STALL_ROWS = 4  # a smaller sample is given as many reads as one of this size
# On a truth table with coarse weights, where a step moves a few weights by one code.
COARSE_LEVELS = 32
CODE_SPREAD, CODE_STALL = 0.4, 6
WEIGHTS_A_MOVE, FEWEST_MOVED = 25, 1.5  # on average
TEMPERATURE = 0.4  # the mean share of the incumbent's error by which a try may be worse


class SearchOptions(Settings):
    variance: float | None = Field(None, gt=0, description="of each weight's step, at the start")
    loss: LossName = Field("hinge", description="the paper uses `squared`")
    bare: bool = Field(False, description="the paper's steps alone: turns off all the aids below")
    batch: Annotated[int, Field(ge=1)] | Literal["all"] | None = Field(
        None, description="rows that judge a step at first; by default a few of a large table"
    )
    adapt: bool = Field(True, description="grow the step on success, and shrink it on failure")
    min_step: bool = Field(True, description="keep the step from vanishing below one code")
    anneal: bool = Field(True, description="with coarse weights, take some steps uphill")
    remeasure: bool = Field(True, description="measure a long-standing incumbent again")
    restarts: bool = Field(True, description="start afresh when the error stops falling")


class RandomSearch(Method):
    Options: ClassVar[type[Settings]] = SearchOptions

    def __init__(self, problem: Problem, rng: np.random.Generator, options: SearchOptions) -> None:
        super().__init__(problem, rng, options)
        spec, aided = problem.spec, not options.bare
        self._loss = options.loss
        self._adapt, self._min_step = aided and options.adapt, aided and options.min_step
        self._remeasure, self._restarts = aided and options.remeasure, aided and options.restarts
        self._batch = first_size(problem) if aided else problem.rows
        if aided and options.batch:
            self._batch = problem.rows if options.batch == "all" else options.batch
        self._by_codes = self._min_step and problem.goal.every_row and spec.levels <= COARSE_LEVELS
        self._anneal = self._by_codes and options.anneal
        self._first_sigma = (
            math.sqrt(options.variance)
            if options.variance
            else FIRST_STEP * spec.weight_range / math.sqrt(spec.weights)
        )
        self._max_sigma = max(self._first_sigma, LARGEST_SIGMA * spec.weight_range)
        # Where layers differ, each takes steps to suit its own range and its own codes.
        self._shares = spec.highs / spec.weight_range
        shortest = spec.code_steps * min(1, SHORTEST_STEP / math.sqrt(spec.weights))
        self._shortest = shortest * self._min_step if np.ndim(shortest) else None
        finest = float(np.min(shortest / self._shares))
        self._min_sigma = max(finest, self._first_sigma / MOST_SHRINKAGE)
        self._stall_steps = STALL_STEPS + STALL_STEPS_A_WEIGHT * spec.weights
        self._stall_steps *= CODE_STALL if self._anneal else 1
        self.plateau = Plateau(GAIN)
        self.steps = 0
        self._begin(problem.start)
        self.kept_x, self.kept_error = self.x, math.inf  # the best of the earlier incumbents

    def _begin(self, x: Floats | None) -> None:  # step 1
        self.sample = RowSample(self._problem, self._batch, self._loss)
        if x is None:
            usual = CODE_SPREAD if self._by_codes else SPREAD
            x = self._problem.random_weights(
                self.rng, SAMPLED_SPREAD if self.sample.in_use else usual
            )
        self.x = x
        self.bias: Floats = np.zeros_like(x)
        self.sigma = self._first_sigma
        self.error = math.inf
        self.readings = 0  # how many `error` is the mean of
        self.failures = 0
        self.plateau.reset(self.steps)

    def f(self, probe: ErrorProbe, x: Floats) -> float:
        if self.sample.in_use:
            return self.sample.score(probe, x)
        return probe.error(x, ALL, self._loss)

    def incumbent_error(self, probe: ErrorProbe) -> float:
        """The paper's a0, which a try must beat. It is remembered, unless the rows change."""
        self.steps += 1
        self.plateau.improved(self.error, self.steps)
        self._respond_to_stall()
        if self.sample.in_use:
            self.x, score = self.sample.advance(probe, self.x, self.rng)
            self.error = self.sample.mean_error()
            return score
        if self.readings == 0:
            self.error, self.readings = self.f(probe, self.x), 1
        elif self._remeasure and self.failures >= REMEASURE_AFTER * self.readings:
            # The reading that won is biased low, so it is dropped and the later ones averaged.
            self.error += (self.f(probe, self.x) - self.error) / self.readings
            self.readings += 1
        if self._anneal:
            return self.error * (1 + TEMPERATURE * self.rng.exponential())
        return self.error

    def _respond_to_stall(self) -> None:
        stall = self.plateau.length(self.steps) / self._stall_steps
        if self.sample.in_use and stall * min(self.sample.size / STALL_ROWS, 1) > SAMPLED_STALL:
            latest = self._latest()
            self.sample.size *= 2
            self.plateau.reset(self.steps)
            if not self.sample.in_use:
                self.x, self.bias, self.readings = latest, np.zeros_like(latest), 0
        elif not self.sample.in_use and self._restarts and stall > 1:
            self._keep_if_best()
            self._begin(None)

    def _keep_if_best(self) -> None:
        if self.error < self.kept_error:
            self.kept_x, self.kept_error = self.x, self.error

    def draw(self) -> Floats:
        """A Gaussian step whose mean is the bias."""
        if self._min_step:
            self.sigma = max(self.sigma, self._min_sigma)
        if self._by_codes:
            return self._code_step()
        if self.sample.in_use:  # a few rows tell neither a good bias nor a good sigma
            finer = self._first_sigma * math.sqrt(self._batch / self.sample.size)
            self.sigma = max(finer, self._min_sigma * self._min_step)
            xi = self.sigma * self.sample.shape.shaped(self.rng.standard_normal(len(self.x)))
        else:
            xi = self.rng.normal(0, self.sigma, len(self.x))
        if self._shortest is not None:
            xi *= np.maximum(self._shares, self._shortest / self.sigma)
        return xi if self.sample.in_use else xi + self.bias

    def _code_step(self) -> Floats:
        """One code up or down in a few weights. A Gaussian step would round to many, or to none."""
        count = len(self.x)
        moved = min(self.rng.geometric(1 / max(FEWEST_MOVED, count / WEIGHTS_A_MOVE)), count)
        signs = np.zeros(count)
        signs[self.rng.permutation(count)[:moved]] = 2 * self.rng.integers(2, size=moved) - 1
        step: Floats = signs * self._problem.spec.code_steps
        return step

    def move(self, x: Floats, error: float, full_step: bool = True) -> None:
        if self._anneal:
            self._keep_if_best()
        if self.sample.in_use:
            self.sample.credit(x - self.x, error)
            return
        self.x, self.error, self.readings, self.failures = self._problem.clip(x), error, 1, 0
        if self._adapt:
            self.sigma = min(self.sigma * (GROW if full_step else SHRINK), self._max_sigma)

    def stay(self) -> None:
        self.failures += 1
        if self._adapt:
            self.sigma *= SHRINK

    def _latest(self) -> Floats:
        average = self.sample.average
        return average if self.sample.in_use and average is not None else self.x

    def best(self) -> Floats:
        return self._latest() if self.error <= self.kept_error else self.kept_x

    def board_changed(self) -> None:
        self.readings = 0

    def patience(self) -> int:
        """Some tens of restarts: on parity, most starts end in a local minimum."""
        passes = PATIENCE_PASSES_A_WEIGHT * self._problem.spec.weights
        return max(LEAST_PATIENCE, passes * self._problem.rows)

    def smallest_step(self) -> tuple[int, int]:
        return 4 * min(self._batch, self._problem.rows), 4
