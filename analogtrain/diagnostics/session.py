"""An open board, as `check` and `calibrate` read it: counted, journaled and left safe."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.board import BoardSpec
from analogtrain.diagnostics.survey import Survey
from analogtrain.errors import BoardError, InputError, whole
from analogtrain.tasks.task import Task
from analogtrain.tasks.unipolar import on_board
from analogtrain.training.journal.resumable import ResumableBoard
from analogtrain.training.measurement import BudgetSpent, Measurer, require_write_budget
from analogtrain.training.session import Interrupts, connected, stated_spec, untouched

LONGEST_SLEEP = 0.1  # seconds between looks for a signal
OnCounts = Callable[[int, int], object] | None  # is given the reads and the writes so far


def task_inputs(task: Task, spec: BoardSpec) -> Floats:
    """As the board takes them. It may have too few outputs, since training can add a read-out."""
    needs_readout = task.targets.shape[1] > spec.outputs and not task.goal.whole
    return on_board(task, spec, needs_readout).inputs


class Session:
    """`board` is the journaled board, and `driver` the user's own backend behind it."""

    def __init__(
        self, board: ResumableBoard, interrupts: Interrupts, seed: int, progress: OnCounts
    ) -> None:
        self.board, self.driver, self.spec = board, board.board, board.spec
        self.rng = np.random.default_rng([seed, 0xC4EC])
        self.peak = 0.0  # the largest magnitude read
        self.first_failure: BoardError | None = None  # kept as a finding, not raised
        self._interrupts, self._progress = interrupts, progress
        self.measurer = Measurer(board, interrupts)

    def read(self, codes: Ints | None, inputs: Floats, *, separately: bool = False) -> Floats:
        """With `separately`, the codes go by `write_weights`, and not by `measure`."""
        if separately and codes is not None:
            self._interrupts.check()
            self.board.write_weights(codes.copy())
            self.measurer.codes = codes
        with self.board.together():
            outputs = self.measurer.read(codes, inputs)
        self.peak = max(self.peak, float(np.abs(outputs).max()))
        if self._progress:
            self._progress(self.board.reads, self.board.writes)
        return outputs

    def survey(self, codes: Ints, inputs: Floats) -> Survey:
        """Read each point in turn, as far as the budget goes."""
        outputs: list[Floats] = []
        rows = len(inputs) * inputs.shape[1]
        with suppress(BudgetSpent), self.measurer.stage("surveying", rows):
            for point in zip(codes, inputs, strict=True):
                outputs.append(self.read(*point))
        shape = (len(outputs), inputs.shape[1], self.spec.outputs)
        return Survey(codes[: len(outputs)], inputs[: len(outputs)], np.reshape(outputs, shape))

    def affords(self, points: float, patterns: int) -> bool:
        """Whether the budget holds so many writes, each read on so many patterns."""
        patterns_left, writes_left = self.board.room()
        affordable = min(patterns_left / patterns, writes_left)
        return points <= max(affordable, 0) + self.board.journal.unused_rows // patterns

    def heed_signals(self) -> None:
        """For long work between readings, which Ctrl-C would otherwise wait for."""
        self._interrupts.check()

    def wait(self, seconds: float) -> None:
        if self.driver.capabilities.simulated_clock:
            self.driver.pass_time(seconds)
            return
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self._interrupts.check()
            time.sleep(min(left, LONGEST_SLEEP))


@contextmanager
def open_session(
    board: ResumableBoard,
    seed: int,
    task: Task | None,
    require: Callable[[BoardSpec], tuple[int, int]],
    progress: OnCounts = None,
) -> Iterator[Session]:
    """Open the board, and leave it safe however the block ends. Bad input leaves it untouched.

    `require` gives the fewest patterns and writes that the work takes, or refuses the board.
    """
    seed = whole("seed", seed, 0)

    def admit(spec: BoardSpec) -> None:
        require_write_budget(spec, board.max_writes)
        patterns, writes = require(spec)
        if task is not None:
            task_inputs(task, spec)
        for name, given, needed in (  # with what it takes to go safe
            ("max_reads", board.max_reads, (patterns + 1) * spec.samples),
            ("max_writes", board.max_writes, writes + (spec.safe_codes is not None)),
        ):
            if given is not None and whole(name, given, 1) < needed:
                raise InputError(f"{name} = {given:,} is too small: this takes at least {needed:,}")

    if spec := stated_spec(board):
        admit(spec)
    with connected(board) as interrupts:
        with untouched():
            admit(board.spec)
        session = Session(board, interrupts, seed, progress)
        yield session
        interrupts.shield()
        try:
            board.make_safe()
        except BoardError as error:  # often a mere consequence, which must not hide the cause
            raise session.first_failure or error from None
