"""Keeping a real board's readings: all in the log, and a few to recognise the board by."""

import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.board import BoardSpec
from analogtrain.errors import InputError
from analogtrain.runs.reference_readings import ROWS, ReferenceReadings
from analogtrain.training.journal.run_log import RunLog
from analogtrain.training.measurement import OVERLOAD
from analogtrain.training.trainer import Training

MAX_LOG_BYTES = 500_000_000
REFERENCE_GROWTH = 2  # of the reads, after which a smaller batch may take the reference's place


class Recorder:
    """It only listens, so a run takes the same path with a folder as without one.

    Trouble with the log never stops the run: it is noted, and nothing more is logged.
    """

    def __init__(
        self, path: Path, spec: BoardSpec, training: Training, reference: ReferenceReadings | None
    ) -> None:
        self.reference = reference
        self._path, self._spec, self._training = path, spec, training
        self._log: RunLog | None = None
        self._waiting: list[tuple[Ints, Floats, Floats, float]] | None = []  # until `open`
        self._reference_stale = REFERENCE_GROWTH * training.measurer.reads
        training.measurer.announce_readings(self._take)

    def open(self) -> None:
        """Begin to write. Until now, the run could be refused with its folder untouched."""
        waiting, self._waiting = self._waiting or [], None
        try:
            self._log = RunLog(self._path, self._spec, self._training.probe.task)
        except (OSError, InputError) as error:
            self._give_up(str(error))
        for batch in waiting:
            self._append(*batch)

    def _take(self, codes: Ints, inputs: Floats, outputs: Floats) -> None:
        if self._waiting is None:
            self._append(codes, inputs, outputs, time.time())
            self._consider_as_reference(codes, inputs, outputs)
        else:
            self._waiting.append((codes, inputs, outputs.copy(), time.time()))

    def _append(self, codes: Ints, inputs: Floats, outputs: Floats, when: float) -> None:
        if self._log and self._log.size >= MAX_LOG_BYTES:
            self._give_up(f"the log has reached its cap of {MAX_LOG_BYTES / 1e6:g} MB")
        if self._log:
            try:
                self._log.append(codes, inputs, outputs, when)
            except OSError as error:
                self._give_up(str(error))

    def _consider_as_reference(self, codes: Ints, inputs: Floats, outputs: Floats) -> None:
        """The reference is from the latest of the large batches."""
        measurer, count = self._training.measurer, len(inputs)
        is_recent = measurer.reads < self._reference_stale
        if self.reference and is_recent and count < len(self.reference.inputs):
            return
        rows = slice(max(count - ROWS, 0), None)  # a verification reads its hardest rows first
        outputs = outputs[rows, : measurer.width]
        if np.vdot(outputs, outputs) < OVERLOAD**2:
            self.reference = ReferenceReadings(codes, inputs[rows].copy(), outputs.copy())
            self._reference_stale = REFERENCE_GROWTH * measurer.reads

    def _give_up(self, why: str) -> None:
        self.close()
        self._training.notes.add(f"no more readings are logged: {why}")

    def sync(self) -> int | None:
        """Put the log on the disk, and return its size if it is still being written."""
        if not self._log:
            return None if self._waiting is None else 0  # a new run's first checkpoint comes first
        with suppress(OSError):  # the checkpoint that follows will meet the same trouble
            self._log.sync()
        return self._log.size

    def close(self) -> None:
        if log := self._log:
            self._log = None
            with suppress(OSError):
                log.close()
