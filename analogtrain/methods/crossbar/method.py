"""`Crossbar`: survey the board, design on the host, write once, mend, and say what was reached."""

import math

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.errors import InputError
from analogtrain.fitting import one_thread
from analogtrain.methods.base import RETREAT, Findings, Method, OutputProbe, Problem
from analogtrain.methods.crossbar import survey, tuning
from analogtrain.methods.crossbar.chip import Chip
from analogtrain.methods.crossbar.design import Design
from analogtrain.methods.crossbar.errors import Errors
from analogtrain.models.perceptron import Perceptron
from analogtrain.tasks.goals import Accuracy
from analogtrain.tasks.task import Task
from analogtrain.validation import Settings


class Crossbar(Method):
    """A step does a little of the present `stage`, which names the method that does it."""

    sees_outputs = True

    def __init__(self, problem: Problem, rng: np.random.Generator, options: Settings) -> None:
        super().__init__(problem, rng, options)
        if reason := self.unsuited(problem):
            raise InputError(f"crossbar {reason}; use the method auto")
        spec = problem.spec
        self.rows: Ints = rng.permutation(problem.rows)[: tuning.RANDOM_ROWS]  # then close ones
        self.chip = Chip(spec)
        self.survey = survey.Survey(spec, self.chip, self.rows[: tuning.SURVEY_ROWS])
        self.design = Design(spec, self.chip, problem.inputs)
        self._schematic = Chip(spec)
        self.reference = Design(spec, self._schematic, problem.inputs)
        self.x = problem.random_weights(rng) if problem.start is None else problem.start.copy()
        self.written = self.x  # what the board holds
        self.readings: Floats | None = None  # of `rows` under `x`
        self.cells = Errors(spec, self.chip, problem.inputs)
        self.steps = self.mends = 0
        self.promised = 1.0  # the gain in accuracy that was forecast for the last mend
        self.stage = "survey" if problem.start is None else "weigh_start"

    @staticmethod
    def unsuited(problem: Problem) -> str | None:
        """Why crossbar cannot take this problem, if it cannot."""
        if type(problem.model) is not Perceptron:
            return "needs a board that states its layers, and no other model"
        if not isinstance(problem.goal, Accuracy):
            return "only trains classifiers"
        if problem.task_outputs > problem.outputs:
            return "needs an output for each class"
        if problem.spec.pulsed:
            return "needs cells that can be set, not only nudged"
        if problem.spec.unipolar:
            return "needs weights of both signs"
        if problem.spec.weights > tuning.MOST_WEIGHTS:
            return f"handles at most {tuning.MOST_WEIGHTS:,} weights"
        return None

    def step(self, probe: OutputProbe) -> None:
        self.steps += 1
        with one_thread():
            getattr(self, f"_{self.stage}")(probe)

    def _weigh_start(self, probe: OutputProbe) -> None:
        """Keep starting weights that can hardly be bettered: a survey would lose noisy cells."""
        if self._reference_is_ready(probe):
            self._try(probe, self.x)
            reached, floats = self._accuracy(probe.task)[0], self._in_floats(probe.task)
            keep = floats < probe.task.goal and reached >= floats - tuning.NEAR
            self.stage = "conclude" if keep else "survey"

    def _survey(self, probe: OutputProbe) -> None:
        self.survey.step(probe.raw_outputs, probe.task.inputs, self.rng)
        self.written = self.survey.written[-1]
        if self.survey.done:
            if noise := self.chip.write_noise:
                self._note(f"each write misses by about {noise:.1%} of the weight range")
            self.design.begin(self.rng)
            if self.design.by_signs:
                self._note(
                    "the cells' errors alone drive the outputs to their rails, so the design uses "
                    "only their signs; a wider output range would allow a better one"
                )
            self.stage = "design"

    def _design(self, probe: OutputProbe) -> None:
        if not self.design.done:
            self._advance(self.design, probe)
            if self.readings is None:
                self.x = self.chip.nominal(self.design.weights)
        else:
            kept = self._try(probe, self.chip.nominal(self.design.weights))
            self.stage = "review" if kept else "reread"

    def _reread(self, probe: OutputProbe) -> None:
        self.readings = None
        self._try(probe, self.x)
        self.stage = "review"

    def _review(self, probe: OutputProbe) -> None:
        """Confirm weights that may meet the goal. Else fit the cells' errors, for a mend."""
        assert self.readings is not None
        task, chip = probe.task, self.chip
        accuracy, error = self._accuracy(task)
        # A small sample is often lucky, but a board hardly ever beats its design.
        designed = self._on_host(task, chip, self.design.weights) if self.design.steps else 1.0
        plausible = min(accuracy + tuning.PLAUSIBLE * error, designed + tuning.NEAR) >= task.goal
        if plausible or self._problem.readout:  # a confirmation fits the read-out
            probe.confirm(self.x)
        # A driver that rewrites every cell would spoil the good ones along with the bad.
        spoils = self._problem.spec.rewrites_all and chip.write_noise
        hopeful = plausible or self.promised > tuning.WORTH_A_MEND
        if spoils or self.mends >= tuning.MOST_MENDS or not hopeful:
            self.stage = "conclude"
            return
        self.cells.add(self.x, self.rows, self.readings)
        self.cells.fit(self.design.widths)
        self.design.begin_mend(self.cells.held(), self.cells.lasting())
        self.stage = "mend"

    def _mend(self, probe: OutputProbe) -> None:
        if not self.design.done:
            self._advance(self.design, probe)
            return
        chip, wanted, held = self.chip, self.design.weights, self.cells.held()
        gains, offsets = self.cells.lasting()
        moves = np.abs(wanted - held) > chip.write_noise * self._problem.spec.highs
        x = np.where(moves, chip.nominal((wanted - offsets) / gains), self.x)
        before, after = (self._on_host(probe.task, chip, weights) for weights in (held, wanted))
        self.promised = after - before
        # New write errors would eat a small gain.
        worth = not chip.write_noise or self.promised >= tuning.NOISY_MEND * (1 - before)
        kept = worth and not np.array_equal(x, self.x) and self._try(probe, x)
        self.mends += 1
        self.stage = "review" if kept else "conclude"

    def _conclude(self, probe: OutputProbe) -> None:
        if not self._reference_is_ready(probe):
            return
        task = probe.task
        (reached, error), floats = self._accuracy(task), self._in_floats(task)
        scores = (
            f"the board reads {reached:.0%} ± {2 * error:.0%} on a sample, and its schematic, "
            f"trained in floats, reaches {floats:.1%}"
        )
        if reached < tuning.BROKEN * floats:
            scores += ", so the board is far from its schematic: check the stated wiring"
        elif not task.goal.best:
            scores += f", so {self._cause(floats >= task.goal)}"
        verdict = "" if task.goal.best else f"{task.describe_goal()} looks out of reach: "
        self._note(verdict + scores)
        self.stage = "end"

    def _cause(self, met_in_floats: bool) -> str:
        if not met_in_floats:
            return "the goal asks too much of a network of this size"
        spec, chip = self._problem.spec, self.chip
        errors = {
            "weights' bits are": np.mean(spec.code_steps) / math.sqrt(12),
            "cells' write noise is": chip.write_noise * np.mean(spec.highs),
            "cells' mismatch is": chip.mismatch * np.std(self.x),
        }
        return f"the {max(errors, key=lambda name: float(errors[name]))} the likely cause"

    def _end(self, probe: OutputProbe) -> None:
        """A finished run that is resumed has nothing more to try."""

    def _advance(self, design: Design, probe: OutputProbe) -> None:
        probe.raw_outputs(self.written, self.rows[:1])  # a run's limits are only checked at a read
        design.advance(probe.task, self.rng)

    def _reference_is_ready(self, probe: OutputProbe) -> bool:
        if not self.reference.steps:
            self.reference.begin(self.rng, ideal=True)
        if not self.reference.done:
            self._advance(self.reference, probe)
        return self.reference.done

    def _in_floats(self, task: Task) -> float:
        return self._on_host(task, self._schematic, self.reference.weights)

    def _on_host(self, task: Task, chip: Chip, weights: Floats) -> float:
        rows = np.arange(0, task.rows, 1 + task.rows // tuning.REFERENCE_ROWS)
        outputs = chip.outputs(weights, task.inputs[rows])
        return task.accuracy(outputs[:, : self._problem.task_outputs], rows) or 0.0

    def _try(self, probe: OutputProbe, x: Floats) -> bool:
        """Write `x`, and keep it unless the present weights read clearly better."""
        task, shared = probe.task, self.rows[: tuning.RANDOM_ROWS]
        rows = np.concatenate([shared, self._close_rows(task, x)])
        readings = probe.raw_outputs(x, rows)[:, : self._problem.task_outputs]
        self.written = x
        if self.readings is not None:
            new, old = (task.costs(r[: len(shared)], shared) for r in (readings, self.readings))
            # So few rows judge roughly, and going back is another write: it takes a clear loss.
            if np.sum(new - old) > tuning.CLEAR_LOSS * np.linalg.norm(new - old):
                self.written = self.x
                return False
        self.x, self.rows, self.readings = x, rows, readings
        return True

    def _close_rows(self, task: Task, x: Floats) -> Ints:
        """New rows near a boundary, whose outputs are off the rails and so tell most."""
        pool = self.rng.permutation(np.setdiff1d(np.arange(task.rows), self.rows))
        pool = pool[: tuning.POOL_ROWS]
        outputs = self.chip.outputs(self.chip.true(x), task.inputs[pool])
        distances = np.abs(task.slack(outputs[:, : self._problem.task_outputs], pool))
        closest: Ints = pool[np.argsort(distances)[: tuning.CLOSE_ROWS]]
        return closest

    def _accuracy(self, task: Task) -> tuple[float, float]:
        """Of `x` on the rows that were drawn at random, and its standard error."""
        assert self.readings is not None
        rows = self.rows[: tuning.RANDOM_ROWS]
        accuracy = task.accuracy(self.readings[: len(rows)], rows) or 0.0
        return accuracy, math.sqrt((accuracy * (1 - accuracy) + 1 / len(rows)) / len(rows))

    def exhausted(self) -> bool:
        return self.stage == "end"

    def stake(self) -> tuple[int, int]:
        if self.stage != "survey" or self.survey.written or self._problem.start is None:
            return 0, 0
        reads, writes = self.smallest_step()
        return reads + tuning.RANDOM_ROWS + tuning.CLOSE_ROWS, writes + 1

    def retreat(self) -> None:
        if self.stage == "survey":
            self.survey.reach *= RETREAT
        elif self.stage == "design":
            self.design.weights *= RETREAT
        elif self.stage == "mend":
            self.stage = "conclude"
        else:
            self.x = self.written = RETREAT * self.x
            self.board_changed()

    def board_changed(self) -> None:
        if self.stage in ("review", "mend"):
            self.cells = Errors(self._problem.spec, self.chip, self._problem.inputs)
            self.stage = "reread"

    def findings(self) -> Findings:
        noise = self.chip.write_noise
        return Findings(False, noise) if noise else Findings()

    def smallest_step(self) -> tuple[int, int]:
        return survey.WRITES * len(self.survey.rows) + tuning.REPEATED_ROWS, survey.WRITES
