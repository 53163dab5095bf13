"""Damaged checkpoints cost as little as they can."""

import numpy as np
import pytest
from plain_boards import IMPOSSIBLE, PlainBoard, cli

import analogtrain as at
from analogtrain.runs.saving import checkpointer


def interrupt(progress):
    if progress.reads > 600:
        raise KeyboardInterrupt


def stopped(board, run):
    with pytest.raises(KeyboardInterrupt):
        at.train(board, IMPOSSIBLE, "ibro", max_reads=1200, out=run, callbacks=interrupt)
    return at.Run.open(run)


@pytest.fixture(autouse=True)
def save_each_step(monkeypatch):
    monkeypatch.setattr(checkpointer, "SAVE_EVERY", 0)
    monkeypatch.setattr(checkpointer, "SAVE_AT_LEAST_EVERY", 0)


DAMAGE = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-1000]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "flipped": lambda path: path.write_bytes(path.read_bytes().replace(b'"cost"', b'"cast"')),
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_one_damaged_checkpoint_changes_nothing_in_the_end(damage, tmp_path):
    stopped(at.load_board("sim", IMPOSSIBLE), tmp_path)
    DAMAGE[damage](tmp_path / "checkpoint.npz")
    assert "damaged" in cli("export", tmp_path, "--out", tmp_path / "codes.csv").err
    resumed = at.resume(tmp_path, at.load_board("sim", IMPOSSIBLE))
    unbroken = at.train(at.load_board("sim", IMPOSSIBLE), IMPOSSIBLE, "ibro", max_reads=1200)
    assert (resumed.codes.tolist(), resumed.reads) == (unbroken.codes.tolist(), unbroken.reads)
    assert "the one before it" in str(resumed.notes)


def test_the_weights_and_the_cost_outlive_damage_to_both(tmp_path):
    run = stopped(PlainBoard(), tmp_path)
    codes, reads = run.codes, run.cost["reads"]
    for path in tmp_path.glob("checkpoint*"):
        DAMAGE["cut"](path)
    assert np.array_equal(at.Run.open(tmp_path).codes, codes)
    result = at.resume(tmp_path, board := PlainBoard())
    assert np.array_equal(board.written[0], codes)
    assert result.reads == reads + board.reads <= 1200


def test_with_nothing_left_the_run_begins_again_and_wear_stays_counted(tmp_path):
    first, second = (PlainBoard(layers=(4, 4, 1), writes_wear=True) for _ in range(2))
    with pytest.raises(KeyboardInterrupt):
        at.train(first, IMPOSSIBLE, "ibro", max_writes=90, out=tmp_path, callbacks=interrupt)
    for path in tmp_path.glob("checkpoint*"):
        DAMAGE["zeroed"](path)
    assert "begins the run again" in cli("export", tmp_path).err
    assert at.resume(tmp_path, second).writes == len(first.written) + len(second.written) <= 90
