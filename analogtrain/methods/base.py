"""What a method is, what it is told, and the probes through which it measures."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Protocol

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.board import BoardSpec
from analogtrain.methods.offline import train_offline
from analogtrain.models import Model, model_for
from analogtrain.state import Stateful
from analogtrain.tasks.goals import Goal
from analogtrain.tasks.losses import Loss
from analogtrain.tasks.readout import Readout
from analogtrain.tasks.task import ALL, LossName, Rows, Task
from analogtrain.validation import Settings

RETREAT = 0.85  # of weights that gave no reading


class ErrorProbe(Protocol):
    """Scalar errors and nothing else. Weights are rounded to codes, and written if they changed.

    Any call may end the run by raising, so a method's state must be usable at each of them.
    A reading of `ALL` rows that meets the goal is confirmed without being asked.
    """

    @property
    def reads(self) -> int:
        """Reads spent so far."""

    def error(self, x: Floats, rows: Rows = ALL, loss: LossName = "hinge") -> float:
        """The mean error over those rows; one read each. Rows may repeat."""

    def errors(self, x: Floats, rows: Rows = ALL, loss: LossName = "hinge") -> Floats:
        """The error of each of those rows."""

    def confirm(self, x: Floats) -> tuple[Ints, Floats]:
        """End the run if `x` meets the goal; else return the rows read and their hinge errors.

        Rows that were last wrong may go first, then the rest at random, until a plain miss.
        """


class OutputProbe(ErrorProbe, Protocol):
    """Also offers the task and the board's outputs."""

    @property
    def task(self) -> Task: ...

    def outputs(self, x: Floats, rows: Rows = ALL) -> Floats:
        """The task's outputs for those rows."""

    def confirm_outputs(self, x: Floats) -> tuple[Ints, Floats]:
        """As `confirm`, but returns the rows' outputs."""

    def raw_outputs(self, x: Floats, rows: Rows = ALL) -> Floats:
        """The board's own outputs: all of them under a read-out, and else the same as `outputs`."""

    def raw_at(self, x: Floats, inputs: Floats) -> Floats:
        """As `raw_outputs`, for any patterns in the board's range. Not where rows go whole."""

    def outputs_at_best(self, x: Floats, rows: Rows = ALL) -> Floats:
        """As `outputs`, but through a read-out fitted to these readings, to compare weights by."""

    def confirm_raw(self, x: Floats) -> tuple[Ints, Floats]:
        """As `confirm`, but returns the rows' raw outputs."""

    @property
    def readout(self) -> Readout | None:
        """The read-out in force, which `outputs` go through."""

    @property
    def read_noise(self) -> Floats:
        """Under a read-out, the standard deviation of each raw output, as measured; else zeros."""


class ScalarProbe:
    """The same probe, with the outputs and the targets out of reach."""

    def __init__(self, probe: ErrorProbe) -> None:
        self.error, self.errors, self.confirm = probe.error, probe.errors, probe.confirm
        self._reads: Callable[[], int] = lambda: probe.reads

    @property
    def reads(self) -> int:
        return self._reads()


@dataclass(frozen=True, eq=False)
class EarlierReadings:
    """Readings of this board from before the run: a row each, oldest first, and all valid.

    A few were read again and agreed, but the board may have drifted: fresh readings overrule them.
    """

    codes: Ints  # (readings, spec.weights)
    inputs: Floats  # (readings, spec.inputs)
    outputs: Floats  # (readings, spec.outputs): all of the board's, whatever the task uses


@dataclass(frozen=True, eq=False)
class Problem:
    """What every method may know beforehand: the board's spec, the patterns and the goal."""

    spec: BoardSpec
    inputs: Floats  # (rows, spec.inputs)
    outputs: int  # how many of the board's outputs are read: all, under a read-out
    task_outputs: int
    loss: Loss
    goal: Goal
    start: Floats | None = None  # weights to begin from, which may be nearly right
    model: Model | None = None  # of the board, where its structure is known
    readout: bool = False  # whether a layer on the host is trained with the board
    # Weights trained on the model, as fitted to `earlier`, given a generator and a number of steps.
    design: Callable[[np.random.Generator, int], Floats] | None = None
    earlier: EarlierReadings | None = None  # at most 5,000, which cost this run nothing

    @classmethod
    def of(
        cls,
        spec: BoardSpec,
        task: Task,
        start: Floats | None = None,
        model: Model | None = None,
        earlier: EarlierReadings | None = None,
    ) -> "Problem":
        common = spec, task.inputs, task.board_outputs, task.targets.shape[1], task.loss, task.goal
        model = model_for(spec, model)
        design = None
        if model and task.has_gradient:
            known = (earlier.codes, earlier.inputs, earlier.outputs) if earlier else None
            design = partial(train_offline, model, task, readings=known)
        return cls(*common, start, model, bool(task.readout_from), design, earlier)

    @property
    def rows(self) -> int:
        return len(self.inputs)

    @property
    def misses_allowed(self) -> int:
        return self.goal.misses_allowed(self.rows)

    def clip(self, x: Floats) -> Floats:
        """The nearest weights within the board's range."""
        nearest: Floats = np.minimum(np.maximum(x, self.spec.lows), self.spec.highs)
        return nearest

    def random_weights(self, rng: np.random.Generator, spread: float = 0.2) -> Floats:
        """Weights about the middle code, with `spread` as a fraction of their range."""
        spec = self.spec
        middle, half_span = (spec.highs + spec.lows) / 2, (spec.highs - spec.lows) / 2
        return self.clip(
            rng.normal(middle, np.maximum(spread * half_span, spec.code_steps / 2), spec.weights)
        )


@dataclass(frozen=True)
class Findings:
    """What a method has learnt of the board's writes."""

    writes_repeat: bool = True  # writing earlier codes again gives the earlier weights
    write_noise: float | None = None  # as in `Result`
    rewrite_chance: float | None = None


class Method(Stateful, ABC):
    """A search whose state is plain arrays and a generator. It neither saves, stops nor retries.

    A method never sees the budget or the clock, so a resumed run takes the same path.
    """

    Options: ClassVar[type[Settings]] = Settings
    sees_outputs: ClassVar[bool] = False  # whether `step` gets an `OutputProbe`

    x: Floats  # the present weights

    def __init__(self, problem: Problem, rng: np.random.Generator, options: Any) -> None:
        self._problem = problem
        self.rng = rng
        self._note: Callable[[str], None] = lambda text: None  # tells the user

    def on_note(self, listener: Callable[[str], None]) -> None:
        self._note = listener

    @abstractmethod
    def step(self, probe: Any) -> None:
        """Measure a little and move. Runs are saved between steps."""

    def best(self) -> Floats:
        """The weights to leave on the board if the run ended now."""
        return self.x

    def board_changed(self) -> None:
        """The run was resumed, and the board may have drifted: distrust remembered errors."""

    def loss_changed(self) -> None:
        """The probe has refitted its read-out or its scale, so earlier errors do not compare."""
        if not self.sees_outputs:
            self.board_changed()

    def retreat(self) -> None:
        """The board gives no reading at the present weights, so draw them towards zero."""
        self.x = RETREAT * self.x
        self.board_changed()

    def exhausted(self) -> bool:
        """Whether more steps cannot help, so that the run should end now with `best()`."""
        return False

    def resigned(self) -> bool:
        """Whether it has just judged that more steps would buy little. A run may go on anyway."""
        return False

    def stake(self) -> tuple[int, int]:
        """The reads and writes that it needs to win back a state that its next step gives up.

        Where writes do not repeat, a run that has fewer left ends before that step.
        """
        return 0, 0

    def diagnose(self, task: Task) -> str | None:
        """Why the goal was missed, in a run that has stalled, where that can be told."""
        return None

    def findings(self) -> Findings:
        return Findings()

    def smallest_step(self) -> tuple[int, int]:
        """The reads and writes that the first step needs."""
        return 1, 1

    def patience(self) -> int:
        """How many reads without improvement mean that the run has stalled."""
        return max(50_000, 400 * self._problem.rows * self._problem.spec.weights)

    def reuses(self) -> bool:
        """Whether it learns from `Problem.earlier`. Only then is it made anew with them."""
        return False

    def used(self) -> str | None:
        """Which methods ran, where this one chooses between others."""
        return None
