"""Backpropagation in the loop: errors from the board, gradients from its schematic."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from analogtrain.arrays import Floats
from analogtrain.errors import InputError
from analogtrain.methods.adam import Adam
from analogtrain.methods.base import OutputProbe, Problem
from analogtrain.methods.descent import Descent, DescentOptions
from analogtrain.methods.function.survey import Phasing
from analogtrain.methods.offline import nominal_gradient, train_offline
from analogtrain.tasks.task import ALL, LossName, Rows, Task

HOPEFUL_SHARE, ROUTINE_SHARE = 0.5, 0.02  # of all reads, at most, for checks
RECENT_ROWS = 200
LOOKS_MET = 1.3  # times the goal's limit, on the recent rows


class BackpropOptions(DescentOptions):
    start: Literal["offline", "random"] = "offline"
    offline_steps: int = Field(300, ge=1, le=1_000_000)
    offline_loss: LossName = "squared"
    spread: float = Field(0.5, gt=0, description="a random start is uniform within +- this")
    update: Literal["adam", "plain"] = Field("adam", description="plain: rate times gradient")
    momentum: float = Field(0.5, ge=0, lt=1)
    flat_spot: float | None = Field(
        None, ge=0, description="added to each neuron's slope; 0.3 with adam, 0 with plain"
    )
    precision: Literal["full", "rounded", "truncated"] = Field(
        "full", description="of the weights that the host keeps between updates"
    )


class Backprop(Descent):
    """Physics-aware training: `train(board, task, "backprop")`. It needs a model."""

    Options = BackpropOptions
    sees_outputs = True

    def __init__(
        self, problem: Problem, rng: np.random.Generator, options: BackpropOptions
    ) -> None:
        spec = problem.spec
        if problem.model is None:
            raise InputError(
                "backprop needs the board's wiring: state its `layers` or `model`, or use `race`"
            )
        self._options, self._schematic = options, problem.model.schematic()
        self.phasing = Phasing(problem.model, problem.outputs)
        super().__init__(problem, rng, options)
        plain = options.update == "plain"
        usual = 0.4 * min(1, spec.weight_range / 2) / math.sqrt(spec.weights)
        self._rate = options.rate or (0.1 if plain else max(usual, spec.code_step / 16))
        self._flat_spot = (0 if plain else 0.3) if options.flat_spot is None else options.flat_spot
        self.recent: Floats = np.empty(0)  # how the latest rows fared, since the last check

    def draw_start(self) -> Floats:
        spread, spec = self._options.spread, self._problem.spec
        return self._problem.clip(self.rng.uniform(max(-spread, spec.lowest), spread, spec.weights))

    def begin(self, x: Floats | None, reads: int) -> None:
        super().begin(x, reads)
        self.adam = Adam(self.x.shape, self._options.momentum)
        self.needs_offline = x is None and self._options.start == "offline"

    def step(self, probe: OutputProbe) -> None:  # type: ignore[override]  # it sees outputs
        if self.phasing.survey.over:
            super().step(probe)
        else:  # gradients from the wrong phases would point anywhere
            self.phasing.step(probe, self.rng)

    def descend(self, probe: OutputProbe, rows: Rows) -> float:
        spec, task, options = self._problem.spec, probe.task, self._options
        if (model := self.phasing.model()).differenced:
            self._schematic = model.schematic()
        if self.needs_offline:  # only now are the targets known
            self.x = train_offline(
                model, task, self.rng, options.offline_steps, options.offline_loss
            )
            self.needs_offline = False
        readout = probe.readout if task.readout_from else None  # a confirmation may change it
        outputs = probe.outputs(self.x, rows)
        if rows is not ALL:  # the probe itself confirms a whole pass that meets the goal
            share = HOPEFUL_SHARE if self._looks_met(task, outputs, rows) else ROUTINE_SHARE
            if self.check(probe, share):
                self.recent = np.empty(0)
        written = spec.rounded(self.x)
        gradient = nominal_gradient(
            self._schematic, task, written, rows, self._loss, outputs, self._flat_spot, readout
        )
        if options.update == "plain":
            uphill = self.velocity = options.momentum * self.velocity + gradient
        else:
            uphill = self.adam.uphill(gradient)
        self.x = self._kept(self.x - self._rate / 2**self.halvings * uphill)
        return float(task.errors(outputs, rows, self._loss).sum()) / len(outputs)

    def _looks_met(self, task: Task, outputs: Floats, rows: Rows) -> bool:
        wanted = min(task.rows, RECENT_ROWS)
        self.recent = np.concatenate([self.recent, task.costs(outputs, rows)])[-wanted:]
        return len(self.recent) == wanted and bool(
            self.recent.sum() <= LOOKS_MET * task.limit * wanted
        )

    def _kept(self, x: Floats) -> Floats:
        spec, precision = self._problem.spec, self._options.precision
        if precision == "truncated":  # towards zero, as dropping digits does
            x = np.copysign(spec.rounded(np.abs(x), truncate=True), x)
        return self._problem.clip(x) if precision == "full" else spec.rounded(x)

    def stall_steps(self) -> int:
        return 100

    def smallest_step(self) -> tuple[int, int]:
        return self._batch, 1
