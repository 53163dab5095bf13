"""The probes that methods measure through: weights in, errors or outputs back."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.board import BoardSpec
from analogtrain.state import Stateful
from analogtrain.tasks.readout import Readout
from analogtrain.tasks.task import ALL, LossName, Rows, Task
from analogtrain.training.measurement import Measurer, NoReading
from analogtrain.training.screening import Screening, worst_outputs
from analogtrain.training.swing import Swing
from analogtrain.training.verification.readout_fit import MOST_ROWS
from analogtrain.training.verification.sampling import confirms_by_sample
from analogtrain.training.verification.verifier import Verification, Verifier

UNASKED_SHARE = 0.3  # of all reads, at most, for confirming what no method asked to confirm
REFIT_PASSES, REFIT_ROWS = 2, 256  # between refits of the read-out: passes, of so many rows at most


class Finished(Exception):
    """The goal is confirmed, or the verification that missed it was the last one in the budget."""

    def __init__(self, verification: Verification) -> None:
        self.verification = verification


class Probe(Stateful):
    """An `OutputProbe`. It also keeps the latest outputs of each row, to estimate progress.

    Where only a whole pass has an error, any call reads one, and each row's error is the pass's.

    At weights that give no reading, errors are the worst possible, and outputs raise `NoReading`.

    Under a read-out, the errors of a whole pass are those of the best layer for that pass. Those of
    some rows go by the layer in force, which changes only in `adapt` and in a confirmation.
    """

    def __init__(
        self,
        measurer: Measurer,
        verifier: Verifier,
        screening: Screening,
        spec: BoardSpec,
        task: Task,
    ) -> None:
        self.latest = np.full(task.targets.shape, np.nan)
        self.latest_error = math.inf  # while `latest` is one whole pass, only a better replaces it
        self.latest_raw = np.full((task.rows if task.readout_from else 0, spec.outputs), np.nan)
        self.reads_since_refit = 0  # that went through the layer in force
        self.worst_error = 0.0  # of a whole pass
        self.swing = Swing(task)
        self._readout = verifier.readout
        self._measurer, self._verifier, self._screening = measurer, verifier, screening
        self._spec, self._task = spec, task

    @property
    def reads(self) -> int:
        return self._measurer.reads

    @property
    def task(self) -> Task:
        return self._task

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self._follow_swing()

    def _follow_swing(self) -> None:
        if self._task.gain != self.swing.gain:
            self._task = replace(self._task, gain=self.swing.gain)

    def error(self, x: Floats, rows: Rows = ALL, loss: LossName = "hinge") -> float:
        try:
            if rows is ALL or self._task.goal.whole:
                return self._whole_pass(x, loss)[1]
            residuals = self._task.residuals(self.outputs(x, rows), rows, loss)
        except NoReading:
            return float(self._worst_errors(x, rows, loss).mean())
        return float(np.vdot(residuals, residuals)) / len(residuals)

    def errors(self, x: Floats, rows: Rows = ALL, loss: LossName = "hinge") -> Floats:
        if self._task.goal.whole:
            return np.full(self._task.rows, self.error(x))[rows]
        try:
            outputs = self._whole_pass(x, loss)[0] if rows is ALL else self.outputs(x, rows)
            return self._task.errors(outputs, rows, loss)
        except NoReading:
            return self._worst_errors(x, rows, loss)

    def _worst_errors(self, x: Floats, rows: Rows, loss: LossName) -> Floats:
        """They grow with the weights, which shows a search the likeliest way back."""
        size = float(np.abs(x).mean()) / self._spec.weight_range
        if self._task.goal.whole:
            return np.full(self._task.rows, (1 + size) * max(self.worst_error, 1.0))
        return (1 + size) * self._task.errors(worst_outputs(self._task, rows), rows, loss)

    def outputs(self, x: Floats, rows: Rows = ALL) -> Floats:
        layer, raw = self.readout, self.raw_outputs(x, rows)  # a whole pass may refit the layer
        if layer is None:
            return raw
        self.reads_since_refit += len(raw)
        return layer(raw)

    def raw_outputs(self, x: Floats, rows: Rows = ALL) -> Floats:
        if rows is ALL or self._task.goal.whole:
            return self._whole_pass(x, "hinge")[2][rows].copy()
        raw = self._read(self._spec.to_codes(x), rows)
        self._keep(rows, raw)
        return raw

    def raw_at(self, x: Floats, inputs: Floats) -> Floats:
        codes = self._spec.to_codes(x)
        outputs = self._measure(codes, inputs)
        self._screening.accept(codes, inputs, outputs)
        return outputs

    def outputs_at_best(self, x: Floats, rows: Rows = ALL) -> Floats:
        raw = self.raw_outputs(x, rows)
        return self._readout.fitted(raw, rows)(raw) if self._readout else raw

    def _keep(self, rows: Rows, raw: Floats) -> None:
        if self._readout:
            self.latest_raw[rows], raw = raw, self._readout.layer(raw)
        self.latest[rows], self.latest_error = raw, math.inf

    @property
    def readout(self) -> Readout | None:
        return self._readout.layer if self._readout else None

    @property
    def read_noise(self) -> Floats:
        return self._readout.noise if self._readout else np.zeros(self._task.board_outputs)

    def adapt(self) -> bool:
        """Between steps, bring the loss up to date with the readings. Says whether it changed."""
        noise = math.sqrt(self._verifier.noise.variance)
        if self.swing.review(self.reads / self._spec.samples, self.latest, noise):
            self._follow_swing()
            self.latest_error = math.inf
            return True
        due = REFIT_PASSES * min(self._task.rows, REFIT_ROWS)
        if not self._readout or self.reads_since_refit < due:
            return False
        self._readout.set(self._fit_to_latest()[1])
        self.reads_since_refit = 0
        return True

    def _fit_to_latest(self) -> tuple[Ints, Readout]:
        assert self._readout
        rows = np.flatnonzero(~np.isnan(self.latest_raw[:, 0]))
        rows = rows[:: 1 + len(rows) // MOST_ROWS]
        return rows, self._readout.fitted(self.latest_raw[rows], rows)

    def confirm(self, x: Floats) -> tuple[Ints, Floats]:
        try:
            rows, outputs = self.confirm_outputs(x)
        except NoReading:
            return np.arange(self._task.rows), self._worst_errors(x, ALL, "hinge")
        return rows, self._task.errors(outputs, rows)

    def confirm_outputs(self, x: Floats) -> tuple[Ints, Floats]:
        verification = self._confirm(self._spec.to_codes(x))
        return verification.rows, verification.outputs

    def confirm_raw(self, x: Floats) -> tuple[Ints, Floats]:
        verification = self._confirm(self._spec.to_codes(x))
        return verification.rows, verification.raw

    def verify(self, codes: Ints, prompt: Floats | None = None) -> Verification:
        whole = not confirms_by_sample(self._task)
        with self._measurer.stage("confirming", self._task.rows, exact=whole):
            return self._verifier.verify(codes, prompt)

    def _confirm(self, codes: Ints, prompt: Floats | None = None) -> Verification:
        try:
            verification = self.verify(codes, prompt)
        except NoReading as failure:
            self._screening.blame_weights(failure)
            raise
        if verification.solved or self._verifier.was_last:
            raise Finished(verification)
        self._screening.accept(codes, self._task.inputs[verification.rows], verification.raw)
        self._keep(verification.rows, verification.raw)
        self.reads_since_refit = 0
        return verification

    @property
    def rows_seen(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.latest[:, 0])))

    def estimate(self) -> tuple[float, float | None]:
        """The hinge error and the accuracy of the latest readings. NaN before there are any."""
        rows = np.flatnonzero(~np.isnan(self.latest[:, 0]))
        if not len(rows):
            return math.nan, None
        outputs = self.latest[rows]
        if self._readout and math.isinf(self.latest_error):  # the layer in force may be stale
            rows, layer = self._fit_to_latest()
            outputs = layer(self.latest_raw[rows])
        return float(self._task.errors(outputs, rows).mean()), self._task.accuracy(outputs, rows)

    def _measure(self, codes: Ints, inputs: Floats) -> Floats:
        try:
            return self._measurer.read(codes, inputs)
        except NoReading as failure:
            self._screening.blame_weights(failure)
            raise

    def _read(self, codes: Ints, rows: Rows) -> Floats:
        inputs = self._task.inputs[rows]
        outputs = self._measure(codes, inputs)
        self._verifier.observe(codes, rows, outputs)
        self._screening.accept(codes, inputs, outputs)
        return outputs

    def _whole_pass(self, x: Floats, loss: LossName) -> tuple[Floats, float, Floats]:
        """The task's outputs, their mean error, and the board's outputs."""
        task, codes = self._task, self._spec.to_codes(x)
        outputs = raw = self._read(codes, ALL)
        if self._readout:
            self.latest_raw[:], outputs = raw, self._readout.fitted(raw, ALL)(raw)
        residuals = task.residuals(outputs, ALL, loss)
        error = float(np.vdot(residuals, residuals)) / len(residuals)
        self.worst_error = max(self.worst_error, error)
        if error < self.latest_error:
            self.latest, self.latest_error = outputs, error
        if self._verifier.reads <= UNASKED_SHARE * self._measurer.reads and task.met(outputs):
            self._confirm(codes, raw)
        return outputs, error, raw
