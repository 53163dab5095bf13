"""`auto`, the default: `twin` while a model of the board helps, then `surrogate`, then `race`.

A large perceptron goes to `crossbar` instead, for the whole run.
"""

from collections.abc import Callable

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.methods.base import Findings, Method, OutputProbe, Problem, ScalarProbe
from analogtrain.methods.crossbar import Crossbar
from analogtrain.methods.crossbar.tuning import LARGE
from analogtrain.methods.race import Race
from analogtrain.methods.surrogate import Surrogate
from analogtrain.methods.twin import Twin, TwinOptions
from analogtrain.tasks.task import Task

RACE_SHARE = 8  # reads that the others get for each of twin's, before twin may try again
TWIN_TURNS = 3
WEAR_FACTOR = 10  # lengthens twin's turns where race's many writes would wear the board
COMPARED_ROWS = 1024
COMPARISON_SPACING = 20  # race's reads between comparisons, for each row compared


class Auto(Method):
    """A verdict against the model can be wrong, so `twin` may get two more short turns."""

    Options = TwinOptions
    sees_outputs = True

    def __init__(self, problem: Problem, rng: np.random.Generator, options: TwinOptions) -> None:
        super().__init__(problem, rng, options)
        self.twin = None if Twin.unsuited(problem) else Twin(problem, rng, options)
        # With race alone, auto takes the very path that race would.
        self.race = Race(
            problem, rng.spawn(1)[0] if self.twin else rng, Race.Options.model_validate({})
        )
        large = problem.spec.weights >= LARGE and not Crossbar.unsuited(problem)
        self.crossbar = Crossbar(problem, rng.spawn(1)[0], Crossbar.Options()) if large else None
        self.surrogate = None
        if not Surrogate.unsuited(problem):
            self.surrogate = Surrogate(problem, rng.spawn(1)[0], Surrogate.Options())
        self.racing = self.twin is None  # twin is not in charge
        self.wants_surrogate = self.twin is None
        self.turns = 0  # that twin has finished
        self.twin_reads = self.race_reads = 0  # twin's are as of the end of its last turn
        # What a sound model designed is hard to beat, so race's weights must prove better.
        self.champion: Floats | None = None
        self.compared_rows: Ints = np.empty(0, np.int64)
        self.next_comparison = 0  # in race's reads

    def on_note(self, listener: Callable[[str], None]) -> None:
        super().on_note(listener)
        for method in self._methods:
            method.on_note(listener)

    @property
    def _methods(self) -> list[Method]:
        return [each for each in (self.crossbar, self.twin, self.surrogate, self.race) if each]

    @property
    def _sole(self) -> Crossbar | None:
        """`crossbar`, unless this run was saved by a version that began it with another method."""
        return (
            None if self.race_reads or (self.twin and self.twin.status().reads) else self.crossbar
        )

    @property
    def _fallback(self) -> Method:
        """The method that runs while twin does not."""
        if self.surrogate and self.wants_surrogate and not self.race_reads:
            return self.surrogate
        return self.race

    @property
    def _in_charge(self) -> Method:
        if self._sole:
            return self._sole
        return self.twin if self.twin and not self.racing else self._fallback

    def step(self, probe: OutputProbe) -> None:
        if not self._sole:
            self._review(probe)
        elif not self._sole.steps:
            self._note(f"using crossbar, which suits perceptrons of {LARGE:,} weights or more")
        if (method := self._in_charge) is not self.race:
            method.step(probe)
            return
        before = probe.reads
        self.race.step(ScalarProbe(probe))
        self.race_reads += (probe.reads - before) // self._problem.spec.samples
        if self.champion is not None and self.race_reads >= self.next_comparison:
            self._challenge(self.race.best(), probe)

    @property
    def _other_reads(self) -> int:
        return self.race_reads + (self.surrogate.reads if self.surrogate else 0)

    def _review(self, probe: OutputProbe) -> None:
        """Change methods if it is time to, and say why."""
        problem, twin, surrogate = self._problem, self.twin, self.surrogate
        if not twin and not self._other_reads:
            why = f"twin {Twin.unsuited(problem)}"
            why += "" if surrogate else f", and surrogate {Surrogate.unsuited(problem)}"
            self._note(f"using {self._name}, which takes more reads: {why}")
        if surrogate and surrogate is self._in_charge and surrogate.reads >= surrogate.allowance:
            self._challenge(surrogate.best(), probe)
            start = None if problem.goal.every_row else self.champion  # it may be a local minimum
            self.race.restart_from(start, trust_wiring=False)
            self.wants_surrogate = False
            self._note(
                f"changing from surrogate to race after {probe.reads:,} reads without success"
            )
        elif twin and self.racing and self._deserves_another_turn(twin):
            self._note(f"{self._name} has not met the goal, so twin gets turn {self.turns + 1}")
            self.racing = False
        elif twin and not self.racing and self._turn_is_over(twin):
            self._hand_over(twin, probe)

    @property
    def _name(self) -> str:
        return type(self._in_charge).__name__.lower()

    def _deserves_another_turn(self, twin: Twin) -> bool:
        if self.turns >= TWIN_TURNS:
            return False
        status = twin.status()
        return status.luck_matters and self._other_reads >= RACE_SHARE * status.reads

    def _turn_is_over(self, twin: Twin) -> bool:
        status, factor = twin.status(), WEAR_FACTOR if self._problem.spec.writes_wear else 1
        return status.learning_reads >= max(factor * status.allowance, 2 * self.twin_reads)

    def _hand_over(self, twin: Twin, probe: OutputProbe) -> None:
        status = twin.status()
        why = "its model forecasts well, but has found no weights that meet the goal"
        if status.model_fails:
            why = "its model cannot forecast the readings, so the stated wiring is probably wrong"
            if self.turns == 0:
                self.race.restart_from(self._problem.start, trust_wiring=False)
                if self.surrogate:
                    self.surrogate.adopt(twin.readings())
                    self.wants_surrogate = True
        self.racing, self.twin_reads = True, status.learning_reads
        self.turns += 1
        twin.pause()
        self._note(f"changing from twin to {self._name} after {probe.reads:,} reads: {why}")
        if self.surrogate and self._in_charge is self.surrogate:
            self.surrogate.consider(probe, twin.best())
        elif self._challenge(twin.best(), probe) and not status.model_fails:
            self.race.restart_from(twin.best())

    def _challenge(self, x: Floats, probe: OutputProbe) -> bool:
        """Make `x` the champion if it reads better, and say whether it did."""
        if self.champion is None:
            count = self._problem.rows
            self.compared_rows = self.rng.choice(count, min(count, COMPARED_ROWS), replace=False)
            if self._problem.goal.whole:
                self.compared_rows = np.arange(count)
        rows, task = self.compared_rows, probe.task
        spacing = COMPARISON_SPACING * len(rows)
        self.next_comparison = self.race_reads + max(spacing, self.race_reads // 4)

        def score(weights: Floats) -> tuple[float, float]:
            outputs = probe.outputs_at_best(weights, rows)
            return -(task.accuracy(outputs, rows) or 0.0), float(task.errors(outputs, rows).mean())

        # Both are read afresh, as the board may have drifted.
        if won := self.champion is None or score(x) < score(self.champion):
            self.champion = x.copy()
        return won

    def best(self) -> Floats:
        if self.champion is not None:
            return self.champion
        if self._fallback is self.surrogate:
            return self._fallback.best()  # it has weighed twin's
        return self._in_charge.best()

    def board_changed(self) -> None:
        for method in self._methods:
            method.board_changed()

    def loss_changed(self) -> None:
        self.race.loss_changed()

    def reuses(self) -> bool:
        return self._in_charge.reuses()

    def exhausted(self) -> bool:
        return self._in_charge.exhausted()

    def resigned(self) -> bool:
        return self._in_charge.resigned()

    def stake(self) -> tuple[int, int]:
        return self._in_charge.stake()

    def diagnose(self, task: Task) -> str | None:
        return self._in_charge.diagnose(task)

    def smallest_step(self) -> tuple[int, int]:
        return self._in_charge.smallest_step()

    def patience(self) -> int:
        stays = self._sole or (not self.turns and not self.findings().writes_repeat)
        return (self._in_charge if stays else self.race).patience()

    def retreat(self) -> None:
        if self._in_charge is self.race:
            self.champion = None  # it may be what gave no reading
        self._in_charge.retreat()

    def findings(self) -> Findings:
        return (self._sole or self.twin or self.race).findings()

    def used(self) -> str:
        if self._sole:
            return "crossbar"
        ran = {
            "twin": self.twin,
            "surrogate": self.surrogate and self.surrogate.reads,
            "race": self.race_reads,
        }
        return ", then ".join(name for name in ran if ran[name] or name == self._name)
