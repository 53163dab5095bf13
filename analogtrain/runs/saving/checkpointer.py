"""Saving a run's checkpoints and its result."""

import json
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from analogtrain.board import Backend
from analogtrain.errors import InputError, literal
from analogtrain.runs.folder import UNNAMED, Run, resume_own_loop
from analogtrain.runs.saving.recorder import Recorder
from analogtrain.runs.storage import layout
from analogtrain.runs.storage.files import FileInUse, save_json, save_tree
from analogtrain.runs.storage.user_state import note_programmed
from analogtrain.training.result import Progress, Result
from analogtrain.training.trainer import Training

SAVE_EVERY = 1.0  # seconds
SAVE_AT_LEAST_EVERY = 3.0  # where a checkpoint is slow to write


class Checkpointer:
    """A callback of the loop that saves between steps."""

    def __init__(
        self, path: Path, backend: Backend, training: Training, earlier: Run | None = None
    ) -> None:
        self.path, self._backend, self._training = path, backend, training
        self._replays = backend.get_state() is not None
        self._identity = str(backend.identity())
        # A damaged checkpoint must not take the place of the whole one before it.
        self._latest_is_whole = not (earlier and earlier.checkpoint["damage"])
        self._recorder = None
        if not self._replays:
            reference = earlier.reference if earlier else None
            self._recorder = Recorder(path / layout.LOG, backend.spec, training, reference)
        self._due = training.seconds + SAVE_EVERY
        if backend.spec.writes_wear and not self._replays:
            training.measurer.announce_writes(self._tally)

    def open_log(self, held: ExitStack) -> None:
        if self._recorder:
            self._recorder.open()
            held.callback(self._recorder.close)

    def _tally(self) -> None:
        """Save the count before each write, so that a kill leaves no write uncounted."""
        measurer = self._training.measurer
        counts = json.dumps({"reads": measurer.reads, "writes": measurer.writes}).ljust(63) + "\n"
        # In place, and of one length, so that it works on a full disk too.
        with suppress(OSError), (self.path / layout.TALLY).open("r+b") as file:
            file.write(counts.encode())

    def __call__(self, progress: Progress) -> None:
        if progress.seconds >= self._due:
            try:
                self.save()
            except FileInUse:  # the checkpoint before stands until the next try
                self._due = self._training.seconds + SAVE_AT_LEAST_EVERY

    def save(self) -> None:
        began, training, recorder = time.monotonic(), self._training, self._recorder
        ranging = self._backend.capabilities.ranging
        checkpoint = {
            "format": layout.FORMAT,
            "codes": training.best_codes(),
            "history": training.monitor.history,
            "cost": training.cost(),
            "training": training.get_state(),
            "board": self._backend.get_state() if self._replays else None,
            "ranges": ranging and ranging.found,
            "landmarks": recorder and recorder.reference and vars(recorder.reference),
            "log_size": recorder and recorder.sync(),
        }
        before = self.path / layout.EARLIER_CHECKPOINT if self._latest_is_whole else None
        save_tree(self.path / layout.CHECKPOINT, checkpoint, keep_as=before)
        self._latest_is_whole = True
        pause = min(max(SAVE_EVERY, 30 * (time.monotonic() - began)), SAVE_AT_LEAST_EVERY)
        self._due = training.seconds + pause

    def save_last(self) -> None:
        """Save when the run ends, which may be inside a step.

        A simulator keeps its checkpoint from between steps, and replays from there exactly. On a
        real board every read and write up to now has happened, and must stay counted.
        """
        if not self._replays:
            self.save()

    def finish(self, result: Result, board_state: dict[str, Any] | None) -> None:
        arrays = {key: getattr(result, key) for key in ("outputs", "test_outputs", "history")}
        try:
            with suppress(FileInUse):  # which must not cost the result
                self.save_last()
            save_tree(self.path / layout.READINGS, arrays | {"board": board_state})
            save_json(self.path / layout.SUMMARY, result.summary())  # last: it marks the end
        except InputError as failure:
            failure.add_note(self.how_to_resume())
            raise
        if not self._replays:
            note_programmed(self._identity, result.codes)

    def how_to_resume(self) -> str:
        if self._identity == UNNAMED:
            return f"The run is saved. To continue it: {resume_own_loop(self.path)}"
        return f"The run is saved. To continue it: `resume({literal(self.path)})`"
