"""The one path to a board: it counts, holds the budget, and lets no bad reading through."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.board import Backend, BoardSpec
from analogtrain.errors import BoardError, InputError
from analogtrain.state import Stateful
from analogtrain.training.session import Interrupts
from analogtrain.training.stage import Stage

READ_ATTEMPTS = 8
OVERLOAD = 1e6  # instruments report an overload as 9.9E37
NOT_A_NUMBER = 9.91e37  # in SCPI
# A slow batch goes in pieces, so that a signal or the time limit need not wait for all of it.
PIECE_SECONDS, FIRST_PIECE, SMALLEST_PIECE = 2.0, 256, 8


class BudgetSpent(Exception):
    """Raised in place of a measurement that would exceed a limit; `args[0]` names the limit."""


class NoReading(BoardError):
    """The board gave no valid reading for `pattern`, however often it was read."""

    pattern: Floats


def require_write_budget(spec: BoardSpec, max_writes: int | None) -> None:
    if spec.writes_wear and max_writes is None:
        raise InputError("writes wear this board, so say how many it may take: give `max_writes`")


class Measurer(Stateful):
    def __init__(
        self,
        backend: Backend,
        interrupts: Interrupts,
        max_reads: float | None = None,
        max_writes: float | None = None,
        max_seconds: float | None = None,
        outputs: int | None = None,
        max_cell_writes: float | None = None,
    ) -> None:
        """Only the first `outputs` of the board's outputs are looked at, and returned."""
        self.reads = self.writes = self.changed_weights = self.calls = 0
        self.cell_writes: Ints = np.zeros(backend.spec.weights, np.int64)  # each cell's wear
        self.bad_readings = 0
        self.attempts = READ_ATTEMPTS  # at one reading
        self.signed_overloads = False  # whether a negative overload has been seen
        self.codes: Ints | None = None  # what the board holds, where that is known
        self._backend, self._spec, self._interrupts = backend, backend.spec, interrupts
        self._max_reads = math.inf if max_reads is None else max_reads
        self._max_writes = math.inf if max_writes is None else max_writes
        self._watchdog = interrupts.watchdog
        self._end_at(math.inf if max_seconds is None else time.monotonic() + max_seconds)
        self._max_cell_writes = math.inf if max_cell_writes is None else max_cell_writes
        self._calls_per_write = 1 if backend.capabilities.one_exchange else 2
        self._width = outputs or self._spec.outputs
        # A simulator must replay exactly, so the host's clock never shapes its batches.
        self._paced = backend.get_state() is None
        self._piece, self._whole = FIRST_PIECE, False
        self._before_write: Callable[[], None] | None = None
        self._after_read: Callable[[Ints, Floats, Floats], None] | None = None
        self._stage: Stage | None = None

    def keep_batches_whole(self) -> None:
        """A batch is a sequence: never read it in pieces, and repeat all of it after a fault."""
        self._paced, self._whole = False, True

    def announce_writes(self, listener: Callable[[], None]) -> None:
        """Call `listener` once each write is counted, and before it is made."""
        self._before_write = listener

    def announce_readings(self, listener: Callable[[Ints, Floats, Floats], None]) -> None:
        """Give `listener` the codes, inputs and all outputs of each batch, valid or not."""
        self._after_read = listener

    @property
    def width(self) -> int:
        """How many of the board's outputs are looked at."""
        return self._width

    @property
    def writes_wear(self) -> bool:
        return self._spec.writes_wear

    @property
    def wear_is_tighter(self) -> bool:
        """Whether the most worn cell has fewer writes left than the board as a whole."""
        return self._writes_until_worn() < self._max_writes - self.writes

    def _writes_until_worn(self) -> float:
        """If the most worn cell goes on taking the same share of the writes."""
        worst = int(self.cell_writes.max())
        return (self._max_cell_writes - worst) * (self.writes / worst if worst else 1)

    def count_unseen_writes(self, writes: int) -> None:
        """Count writes that did not pass through here, each as one of every cell."""
        self.writes += writes
        self.cell_writes += writes

    def affords(self, patterns: int) -> bool:
        return self.reads + patterns * self._spec.samples <= self._max_reads

    def left(self) -> tuple[float, float, float]:
        """The patterns, writes and seconds that remain."""
        return (
            (self._max_reads - self.reads) / self._spec.samples,
            min(self._max_writes - self.writes, self._writes_until_worn()),
            self._deadline - time.monotonic(),
        )

    def reserve(self, patterns: int, writes: int = 0) -> Callable[[], None]:
        """Hold back part of the budget. Returns the function that releases it."""
        reads = patterns * self._spec.samples
        self._max_reads -= reads
        self._max_writes -= writes
        self._max_cell_writes -= writes

        def release() -> None:
            self._max_reads += reads
            self._max_writes += writes
            self._max_cell_writes += writes

        return release

    @contextmanager
    def overtime(self, seconds: float) -> Iterator[None]:
        """Let a closing measurement run that far past the time limit."""
        deadline = self._deadline
        self._end_at(max(deadline, time.monotonic()) + seconds)
        try:
            yield
        finally:
            self._end_at(deadline)

    @contextmanager
    def stage(self, name: str, rows: int, exact: bool = True) -> Iterator[None]:
        """Name the readings of the block for a display, unless they are part of a larger one."""
        outer, self._stage = self._stage, self._stage or Stage(name, rows, exact)
        try:
            yield
        finally:
            self._stage = outer

    def _end_at(self, deadline: float) -> None:
        self._deadline = self._watchdog.deadline = deadline

    def read(self, codes: Ints | None, inputs: Floats) -> Floats:
        """The board's outputs under `codes`; with None, under whatever it holds."""
        # A batch far below the size of a piece is not worth timing.
        if not self._paced or len(inputs) < SMALLEST_PIECE or 50 * len(inputs) < self._piece:
            return self._read_valid(codes, inputs)
        if not self.affords(len(inputs)):
            raise BudgetSpent("reads")
        pieces = []
        with self.stage("reading", len(inputs)):
            while len(inputs):
                piece, inputs = inputs[: self._piece], inputs[self._piece :]
                began = time.monotonic()
                pieces.append(self._read_valid(codes, piece))
                seconds = time.monotonic() - began + 1e-6
                self._piece = max(SMALLEST_PIECE, int(len(piece) * PIECE_SECONDS / seconds))
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def _read_valid(self, codes: Ints | None, inputs: Floats) -> Floats:
        outputs, fault = self._attempt(codes, inputs)
        # NaN and infinity both fail this one comparison.
        if fault is None and np.vdot(outputs, outputs) < OVERLOAD**2:
            return outputs
        for _ in range(self.attempts - 1):
            bad = ~(np.abs(outputs) < OVERLOAD).all(axis=1)
            if not bad.any():
                return outputs
            self.bad_readings += int(bad.sum())
            bad |= self._whole
            earlier = outputs.copy()
            try:
                outputs[bad], fault = self._attempt(None, inputs[bad])
            except BudgetSpent:
                if self.bad_readings * self._spec.samples >= self.reads:
                    break  # never one good reading: the board's fault
                raise
            self._saturate(outputs, earlier)
        invalid = outputs[~(np.abs(outputs) < OVERLOAD)]
        if not invalid.size:
            return outputs
        if fault:
            raise BoardError(f"the board kept returning {fault}: check the driver's read_outputs")
        failure = NoReading(
            f"the board kept returning an invalid reading ({invalid[0]:g}): "
            "check for an overload, an open input or a fault in the driver"
        )
        failure.pattern = (
            inputs if self._whole else inputs[~(np.abs(outputs) < OVERLOAD).all(axis=1)][0]
        )
        raise failure

    def _saturate(self, outputs: Floats, earlier: Floats) -> None:
        """Take an overload that repeats as the rail on its side."""
        overloads = (np.abs(outputs) >= OVERLOAD) & (outputs == earlier) & (outputs != NOT_A_NUMBER)
        # Some meters send a positive overload for either sign, so the sign must first be proved.
        self.signed_overloads |= bool((outputs[overloads] < 0).any())
        if self.signed_overloads:
            outputs[overloads] = np.sign(outputs[overloads])

    def _attempt(self, codes: Ints | None, inputs: Floats) -> tuple[Floats, str | None]:
        self._interrupts.check()
        reads = self.reads + len(inputs) * self._spec.samples
        if reads > self._max_reads:
            raise BudgetSpent("reads")
        if time.monotonic() > self._deadline:
            raise BudgetSpent("time")
        changed = 0
        if codes is not None:
            moved = codes != (-1 if self.codes is None else self.codes)
            changed = int(np.count_nonzero(moved))
        # The driver gets copies, which it may scale in place.
        if changed and codes is not None:
            worn = self.cell_writes + (self._spec.rewrites_all or moved)
            too_worn = self._max_cell_writes < math.inf and worn.max() > self._max_cell_writes
            if too_worn or self.writes >= self._max_writes:
                raise BudgetSpent("writes")
            self.cell_writes = worn
            self.reads, self.codes = reads, None
            self.writes += 1
            self.changed_weights += changed
            self.calls += self._calls_per_write
            if self._before_write:
                self._before_write()
            with self._watchdog.call(len(inputs)):
                answer = self._backend.measure(codes.copy(), inputs.astype(np.float64))
            self.codes = codes
        else:
            self.reads = reads
            self.calls += 1
            with self._watchdog.call(len(inputs)):
                answer = self._backend.read_outputs(inputs.astype(np.float64))
        outputs, fault = self._as_outputs(answer, len(inputs))
        if self._after_read and self.codes is not None:
            self._after_read(self.codes, inputs, outputs)
        if self._stage:
            self._stage.advance(len(inputs))
        return outputs[:, : self._width], fault

    def _as_outputs(self, answer: object, rows: int) -> tuple[Floats, str | None]:
        """The driver's answer as an array; or NaN, and what is wrong with the answer."""
        shape = (rows, self._spec.outputs)
        try:
            outputs = np.array(answer, np.float64)
        except (TypeError, ValueError):
            fault = f"{answer!r:.60}, which is not an array of numbers"
        else:
            if outputs.shape == shape:
                return outputs, None
            got = "None" if answer is None else f"shape {outputs.shape}"
            fault = f"{got} in place of shape (patterns, outputs) = {shape}"
        return np.full(shape, np.nan), fault
