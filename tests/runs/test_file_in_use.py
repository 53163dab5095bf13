"""Windows cannot rename a file that some program is reading."""

import sys
from pathlib import Path

import analogtrain as at
from analogtrain.runs.saving import checkpointer
from analogtrain.runs.storage import files


def test_a_reader_of_the_checkpoint_does_not_end_the_run(tmp_path, monkeypatch):
    readers, replace = [], Path.replace

    def as_on_windows(source, target):
        if readers and source.name == "checkpoint.npz":
            raise PermissionError(13, "it is being used by another process")
        return replace(source, target)

    def read_the_checkpoint(progress):
        if not readers:
            readers.append((tmp_path / "run" / "checkpoint.npz").open("rb"))

    if sys.platform != "win32":
        monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr(checkpointer, "SAVE_EVERY", 0)
    monkeypatch.setattr(files, "RENAME_PAUSES", (0, 0))
    task = at.builtin_task("xor")
    board = at.load_board("sim", task)
    at.train(board, task, "ibro", out=tmp_path / "run", callbacks=[read_the_checkpoint])
    readers[0].close()
    assert at.Run.open(tmp_path / "run").result.solved
