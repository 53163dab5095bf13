"""Opening a trained board and reading rows through it, for `evaluate` and `predict`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.board import BoardSpec
from analogtrain.errors import whole
from analogtrain.inference.setup import Setup
from analogtrain.runs.storage.user_state import note_programmed
from analogtrain.training.journal.resumable import ResumableBoard
from analogtrain.training.measurement import Measurer
from analogtrain.training.session import Refused, connected, make_safe_after, stated_spec, untouched

_ROWS_AT_ONCE = 256  # Ctrl-C is noticed between batches
_MOST_VALUES = 10**8  # held in memory


@dataclass(frozen=True)
class Reader:
    """An open board. The first reading programs it, unless `codes` is None."""

    measurer: Measurer
    spec: BoardSpec
    codes: Ints | None
    identity: str
    progress: Callable[[int, int], None]
    notes: list[str] = field(default_factory=list)

    def read(self, inputs: Floats, repeats: int, orders: Ints | None = None) -> Floats:
        """(repeats, rows, the board's outputs). `orders` lists each pass's rows in reading order.

        Spare inputs stay at zero.
        """
        outputs = np.empty((repeats, len(inputs), self.spec.outputs))
        with self.measurer.stage("reading", repeats * len(inputs)):
            for number, one_pass in enumerate(outputs):
                order = np.arange(len(inputs)) if orders is None else orders[number]
                for start in range(0, len(inputs), _ROWS_AT_ONCE):
                    rows = order[start : start + _ROWS_AT_ONCE]
                    padded = np.zeros((len(rows), self.spec.inputs))
                    padded[:, : inputs.shape[1]] = inputs[rows]
                    one_pass[rows] = self.measurer.read(self.codes, padded)
                    self.progress(self.measurer.reads, self.measurer.writes)
        return outputs

    def read_whole(self, inputs: Floats, repeats: int) -> Floats:
        """The same, with each pass in one batch and in order, as a device with memory needs."""
        self.measurer.keep_batches_whole()
        return np.array([self.measurer.read(self.codes, inputs) for _ in range(repeats)])


@contextmanager
def reading(setup: Setup) -> Iterator[Reader]:
    """Hold the board for the block. One that does not fit the weights is refused untouched."""
    backend = setup.backend
    if spec := stated_spec(backend):
        setup.require_fit(spec)
    notes: list[str] = []
    with connected(backend, safe_on_failure=False) as interrupts:
        spec, measurer = backend.spec, Measurer(backend, interrupts)
        journaled = backend if isinstance(backend, ResumableBoard) else None
        try:
            identity = str(backend.identity())
            with untouched():
                setup.require_fit(spec)
                setup.on_open(backend)
            # These readings must be fresh every time, so no journal may keep them.
            with journaled.together(keep=False) if journaled else nullcontext():
                codes = _program(setup, measurer, identity, notes)
            yield Reader(measurer, spec, codes, identity, setup.progress, notes)
            if setup.codes is not None and setup.end_safe:
                backend.make_safe()
                measurer.writes += spec.safe_codes is not None
        except BaseException as failure:
            interrupts.shield()
            _leave_after(failure, setup, spec, measurer)
            raise
        finally:
            setup.on_notes(notes)


def _program(setup: Setup, measurer: Measurer, identity: str, notes: list[str]) -> Ints | None:
    """The codes to read the board under, or None to read it as it is."""
    backend, spec = setup.backend, setup.backend.spec
    trained = setup.trained if setup.trained and setup.trained.identity == identity else None
    if setup.codes is None:
        notes += trained.drift_notes(measurer) if trained else []
        return None
    with untouched():
        if trained and trained.may_skip_write and trained.holds_weights(backend, measurer, notes):
            return None
        setup.require_writes(spec)
    if backend.get_state() is None:
        note_programmed(identity, setup.codes)
    if trained:
        notes += trained.recognise(measurer, spec, setup.max_writes, setup.strict)
    return setup.codes


def _leave_after(failure: BaseException, setup: Setup, spec: BoardSpec, measurer: Measurer) -> None:
    """Make the board safe or, where it is to keep its weights, only park its inputs."""
    if not _keeps_weights(failure, setup, spec, measurer.writes):
        make_safe_after(failure, setup.backend)
    elif measurer.reads or not isinstance(failure, Refused):
        with suppress(Exception):
            setup.backend.read_outputs(np.zeros((1, spec.inputs)))


def _keeps_weights(failure: BaseException, setup: Setup, spec: BoardSpec, writes: int) -> bool:
    if setup.codes is None or isinstance(failure, Refused):
        return True
    if writes:
        return False
    if spec.writes_wear and setup.max_writes is None:
        return True
    # A confirmed state that cannot be had again is given up for a fault, but not for a Ctrl-C.
    risky_writes = spec.writes_wear or bool(setup.trained and setup.trained.risky_writes)
    return risky_writes and not setup.end_safe and isinstance(failure, KeyboardInterrupt)


def check_repeats(repeats: int, rows: int, spec: BoardSpec) -> None:
    whole("`repeats`", repeats, 1, max(1, _MOST_VALUES // (rows * spec.outputs)))
