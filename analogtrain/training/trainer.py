"""The loop: step a method until the goal is confirmed, the budget is spent or progress stops."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.board import Backend
from analogtrain.methods.base import Method, ScalarProbe
from analogtrain.state import Stateful
from analogtrain.tasks.chance import is_below_constant
from analogtrain.tasks.task import Task
from analogtrain.training.liveness import Liveness, flat_readings
from analogtrain.training.measurement import BudgetSpent, Measurer, NoReading
from analogtrain.training.monitor import Monitor
from analogtrain.training.notes import Notes
from analogtrain.training.probe import Finished, Probe
from analogtrain.training.readout import WOULD_HELP, would_help
from analogtrain.training.result import Progress, Reason, Result, Stop, measured
from analogtrain.training.scoring import read_held_out, score_fields, training_outputs
from analogtrain.training.screening import Screening
from analogtrain.training.selection import Selection
from analogtrain.training.session import Interrupts
from analogtrain.training.settings import TrainSettings
from analogtrain.training.verification import sampling
from analogtrain.training.verification.verifier import Verification, Verifier

Callback = Callable[[Progress], object]
# Seconds past max_time for the closing verification, or a quarter of max_time if that is more.
OVERTIME = 5.0
PLATEAU_SHARE = 0.3  # of the reads, without gain: earlier weights may then be the better ones
LARGEST_MARGIN = 0.1  # of a budget, for the steps between two looks
BRIEF_PATIENCE = 60  # reads for each weight, beside one pass, under the goal "best"
USEFUL_SHARE = 0.95  # of a constant output's cost: the best that a board can do must be below it
LIMITS: tuple[Reason, ...] = ("reads", "writes", "time", "stalled")
START, RECORD = "the starting weights", "earlier weights"


class Training(Stateful):
    """One run on an open board. Its state, with the board's, is a checkpoint."""

    def __init__(
        self,
        backend: Backend,
        interrupts: Interrupts,
        task: Task,
        method: Method,
        plan: TrainSettings,
        *,
        verify_first: bool = False,
        seconds_spent: float = 0.0,
    ) -> None:
        spec = self._spec = backend.spec  # a property may be unreadable once the board is closed
        self._backend, self._interrupts, self._task, self._plan = backend, interrupts, task, plan
        self._max_reads = plan.read_budget(spec, task)
        self._limits = np.array(
            [self._max_reads / spec.samples, plan.max_writes or math.inf, plan.max_time or math.inf]
        )
        self._began = time.monotonic() - seconds_spent
        time_left = plan.max_time and plan.max_time - seconds_spent
        self.measurer = Measurer(
            backend,
            interrupts,
            self._max_reads,
            plan.max_writes,
            time_left,
            task.board_outputs,
            plan.max_cell_writes,
        )
        if task.goal.whole:
            self.measurer.keep_batches_whole()
        self._release_held_out = self.measurer.reserve(sampling.held_out_rows(task))
        # Going safe may take a read and a write, and may be needed at any moment.
        self.measurer.reserve(1, writes=int(spec.safe_codes is not None))
        verifier_rng, liveness_rng = np.random.default_rng([plan.seed, 1]).spawn(2)
        self.notes = Notes()
        self.verifier = Verifier(self.measurer, task, verifier_rng, self.notes)
        self.screening = Screening(self.measurer, spec, self.notes, task.goal.whole)
        self.probe = Probe(self.measurer, self.verifier, self.screening, spec, task)
        self.selection = Selection(
            self.measurer, task, plan.seed, self.notes, self.verifier.readout
        )
        self.monitor = Monitor(self.measurer, self.probe)
        self.liveness = Liveness(self.measurer, self.probe, spec, liveness_rng, self.notes)
        self.use(method)
        self.verify_first = verify_first  # given weights may meet the goal as they are
        self.earlier_link_counts: dict[str, int] = {}
        self._link_at_start = self._link_now = Counter(backend.link_counts())

    def use(self, method: Method) -> None:
        self.method = method
        method.on_note(self.notes.add)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def link_counts(self) -> dict[str, int]:
        """This run's share of the link's totals, over all its sittings."""
        with suppress(Exception):  # a dead or closed link must not keep the run from being saved
            self._link_now = Counter(self._backend.link_counts())
        return dict(self._link_now - self._link_at_start + Counter(self.earlier_link_counts))

    def cost(self) -> dict[str, Any]:
        measurer, faults = self.measurer, self.link_counts()
        exchanges = faults.pop("exchanges", measurer.calls)
        if measurer.bad_readings:
            faults["invalid readings"] = measurer.bad_readings
        return {
            "reads": measurer.reads,
            "writes": measurer.writes,
            "cell_writes": int(measurer.cell_writes.max()),
            "changed_weights": measurer.changed_weights,
            "exchanges": exchanges,
            "seconds": self.seconds,
            "faults": faults,
        }

    def count_going_safe(self) -> None:
        """The safe codes are a write, and a plain driver parks its inputs with a read."""
        self.measurer.count_unseen_writes(self._spec.safe_codes is not None)
        self.measurer.reads += self._spec.samples * self._backend.capabilities.parks_by_reading

    def best_codes(self) -> Ints:
        return self._spec.to_codes(self.method.best())

    def restore(self, state: dict[str, Any], board_state: dict[str, Any] | None) -> None:
        self.set_state(state)
        if board_state is not None:
            self._backend.set_state(board_state)
        else:  # time has passed on a real board, which may hold anything by now
            self.measurer.codes = None
            self.probe.latest_error = math.inf
            self.method.board_changed()

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"earlier_link_counts": self.link_counts()}

    def run(self, callbacks: Sequence[Callback] = ()) -> Result:
        reason: Reason
        verification = closing = None
        try:
            reason, closing = self._search(callbacks)
        except BudgetSpent as spent:
            reason = spent.args[0]
        except Stop:
            reason = "stopped"
        except Finished as finished:
            reason, verification = "reads", finished.verification
        if reason == "writes" and self.measurer.wear_is_tighter:
            reason = "wear"
        if verification is None and closing is None:
            closing = self.best_codes()
            if self._writes_repeat:
                closing = self.selection.choose(closing, self._pace)
        with self.measurer.overtime(max(OVERTIME, (self._plan.max_time or 0) / 4)):
            if verification is None:
                assert closing is not None
                self.verifier.make_last()
                try:
                    verification = self.probe.verify(closing)
                except NoReading:
                    verification = self.probe.verify(self.screening.readable)
            result = self._result(verification, "goal" if verification.solved else reason)
        stalled = result.reason == "stalled" and not self._task.goal.best
        if stalled and (why := self.method.diagnose(self.probe.task)):
            self.notes.add(why)
        return replace(result, notes=list(self.notes.texts))

    @property
    def _writes_repeat(self) -> bool:
        """Whether earlier weights can be had again, at no harm to the board."""
        return not self._spec.writes_wear and self.method.findings().writes_repeat

    @property
    def _patience(self) -> int:
        """Patterns without gain that end the run. With no goal to reach, it waits less."""
        task, usual = self._task, self.method.patience()
        if not task.goal.best or task.goal.every_row:
            return usual
        brief = BRIEF_PATIENCE * self._spec.weights + min(task.rows, sampling.CLOSING_ROWS)
        return min(usual, brief)

    @property
    def _pace(self) -> float:
        """Seconds for each pattern read so far."""
        return self.seconds * self._spec.samples / (self.measurer.reads + 1) + 1e-9

    def _spent(self) -> Floats:
        """Patterns, writes and seconds."""
        return np.array(
            [self.measurer.reads / self._spec.samples, self.measurer.writes, self.seconds]
        )

    def _search(self, callbacks: Sequence[Callback]) -> tuple[Reason, Ints | None]:
        """Returns why the search ended, and the codes to keep if that is already decided."""
        measurer, monitor = self.measurer, self.monitor
        probe = self.probe if self.method.sees_outputs else ScalarProbe(self.probe)
        if self.verify_first:
            self.selection.rivals[START] = self.best_codes()
            probe.confirm(self.method.best())
            if not self._writes_repeat:
                self.selection.score_held()
            self.verify_first = False
        elif self._task.readout_from and not self.probe.rows_seen:
            probe.confirm(self.method.best())  # the read-out alone may meet the goal
        at_last_look = self._spent()
        while True:
            self._interrupts.check()
            if limit := self._limit_to_stake():
                return limit, measurer.codes
            try:
                self.method.step(probe)
            except NoReading:
                self.method.retreat()
            else:
                if self.screening.stuck:
                    self.method.retreat()
            if self.probe.adapt():
                self.method.loss_changed()
            if self.method.exhausted() or (self.method.resigned() and not self._plan.patience):
                return "stalled", None if START in self.selection.rivals else self.best_codes()
            if measurer.reads >= monitor.next_look:
                if ending := self._look(self._spent() - at_last_look):
                    return ending
                at_last_look = self._spent()
            if callbacks:
                spent = float((self._spent() / self._limits).max())
                if most := self._plan.max_cell_writes:
                    spent = max(spent, int(measurer.cell_writes.max()) / most)
                progress = Progress(
                    measurer.reads,
                    measurer.writes,
                    self.seconds,
                    monitor.error,
                    monitor.accuracy,
                    spent,
                )
                for callback in callbacks:
                    callback(progress)

    def _limit_to_stake(self) -> Reason | None:
        """The budget, if any, that is too short for the method to leave the board's state."""
        if not any(stake := self.method.stake()) or self._writes_repeat:
            return None
        short = np.array(self.measurer.left()) < (*stake, stake[0] * self._pace)
        if not short.any():
            return None
        self.notes.add("stopping early: too little is left to win back what more writes would lose")
        return LIMITS[short.argmax()]

    def _look(self, stride: Floats) -> tuple[Reason, Ints | None] | None:
        """Review the run, which has spent `stride` since the last look, and say if it must end."""
        measurer, monitor, selection = self.measurer, self.monitor, self.selection
        monitor.look(self.seconds)
        if monitor.plateau.since == measurer.reads:
            selection.rivals[RECORD] = self.best_codes()
        self.liveness.review(monitor.error, self._writes_repeat)
        # Tests of the writes would draw such cells afresh, unknown to the method.
        self.verifier.lag.rewrites_differ |= not self.method.findings().writes_repeat
        stall = monitor.stall(self._plan.patience or self._patience * self._spec.samples)
        if stall > 1:
            return "stalled", None
        if not self._writes_repeat:
            spent = self._spent()
            shares = np.r_[spent / (spent + np.maximum(measurer.left(), 1e-9)), stall]
            if selection.holds_its_best(float(shares.max()), measurer.reads / self._spec.samples):
                return LIMITS[shares.argmax()], measurer.codes
        elif (
            START in selection.rivals
            or monitor.plateau.since < (1 - PLATEAU_SHARE) * measurer.reads
        ):
            margin = np.minimum(2 * stride, LARGEST_MARGIN * self._limits)
            short = np.array(measurer.left()) < selection.reserve(self._limits, self._pace) + margin
            if selection.rivals and short.any():
                return LIMITS[short.argmax()], None
        return None

    def _result(self, verification: Verification, reason: Reason) -> Result:
        task, findings = self._task, self.method.findings()
        rows, outputs = verification.rows, training_outputs(task, verification)
        self._release_held_out()
        test_outputs = read_held_out(task, self.measurer, verification.codes, self._plan.seed)
        readout = self.probe.readout
        scores = score_fields(measured(task, outputs, readout))
        solved = verification.solved
        if outputs is not None:
            if task.goal.best and not solved:
                solved = task.goal.whole or is_below_constant(
                    task, verification.outputs, rows, USEFUL_SHARE
                )
            error = float(self.probe.task.errors(verification.outputs, rows).mean())
            error = error if verification.error is None else verification.error
            self.monitor.record(self.seconds, error, scores["accuracy"])
            if would_help(task, verification.codes, rows, verification.raw, self.measurer):
                self.notes.add(WOULD_HELP)
            if not solved and (flat := flat_readings(outputs)):
                self.notes.add(flat)
        return Result(
            solved=solved,
            reason=reason,
            method=self._plan.method,
            used=self.method.used() or self._plan.method,
            **self.cost(),
            **scores,
            **score_fields(measured(task.held_out, test_outputs, readout), "test_"),
            codes=verification.codes,
            outputs=outputs,
            test_outputs=test_outputs,
            history=self.monitor.history,
            spec=self._spec,
            task=task,
            write_noise=findings.write_noise,
            rewrite_chance=findings.rewrite_chance,
            error=verification.error,
            readout=readout,
        )
