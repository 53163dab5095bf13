"""The log of every reading."""

import shutil

import numpy as np
import pytest
from plain_boards import IMPOSSIBLE, XOR, PlainBoard

import analogtrain as at
from analogtrain.runs.saving import recorder
from analogtrain.training.journal import run_log
from analogtrain.training.journal.run_log import LoggedReadings, RunLog


class Witness(PlainBoard):
    """It keeps its own row for each reading: the codes, the inputs and the output."""

    def __init__(self):
        super().__init__(0.01)
        self.rows = []

    def read_outputs(self, inputs):
        outputs = super().read_outputs(inputs)
        self.rows += [np.r_[self.written[-1], *pair] for pair in zip(inputs, outputs, strict=True)]
        return outputs


def rows_of(readings):
    return np.hstack([readings.codes, readings.inputs, readings.outputs])


def test_the_log_holds_what_the_board_read_and_changes_no_result(tmp_path):
    board = Witness()
    result = at.train(board, IMPOSSIBLE, "race", max_reads=1500, out=tmp_path)
    readings = at.Run.open(tmp_path).readings
    assert len(readings) == result.reads
    np.testing.assert_array_equal(rows_of(readings), board.rows)
    np.testing.assert_array_equal(rows_of(readings[::-7]), board.rows[::-7])
    assert (np.diff(readings.times) >= 0).all()
    frame = readings.to_dataframe()
    assert list(frame)[:2] == ["time", "code_0"] and list(frame)[-2:] == ["input_3", "output_0"]
    np.testing.assert_array_equal(frame.to_numpy()[:, 1:], board.rows)
    unkept = at.train(Witness(), IMPOSSIBLE, "race", max_reads=1500)
    assert (unkept.codes.tolist(), unkept.reads) == (result.codes.tolist(), result.reads)


def test_a_simulator_logs_nothing(tmp_path):
    at.train(at.load_board("sim", XOR), XOR, "ibro", out=tmp_path)
    assert at.Run.open(tmp_path).readings.codes.shape == (0, 9)


def test_after_a_kill_and_a_resume_the_log_and_the_cost_hold_every_whole_batch(tmp_path):
    run, killed, first, second = tmp_path / "run", tmp_path / "killed", Witness(), Witness()

    def copy_as_a_kill_would_leave_it(progress):
        if progress.reads >= 300:
            shutil.copytree(run, killed, ignore=shutil.ignore_patterns(".lock"))
            first.at_kill = len(first.rows)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        at.train(first, IMPOSSIBLE, "ibro", out=run, callbacks=copy_as_a_kill_would_leave_it)
    with (killed / "readings.bin").open("ab") as log:
        log.write(b"\x40\0\0\0half a record")
    result = at.resume(killed, second, max_reads=900)
    expected = first.rows[: first.at_kill] + second.rows
    np.testing.assert_array_equal(rows_of(at.Run.open(killed).readings), expected)
    assert result.reads == len(expected)


def test_the_log_ends_at_its_cap_and_the_run_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_LOG_BYTES", 2000)
    result = at.train(Witness(), IMPOSSIBLE, "ibro", max_reads=900, out=tmp_path)
    assert 0 < len(at.Run.open(tmp_path).readings) < 200 < result.reads
    assert "cap of 0.002 MB" in str(result.notes)


def test_a_large_board_is_logged_compactly_and_read_in_parts(tmp_path, monkeypatch):
    rng, spec = np.random.default_rng(0), at.BoardSpec(layers=(784, 63, 10), levels=300)
    task = at.Task.classify(rng.uniform(-1, 1, (50, 784)), np.arange(50) % 10)
    log, codes = RunLog(tmp_path / "log", spec, task), rng.integers(300, size=spec.weights)
    for _ in range(20):
        codes[rng.integers(spec.weights, size=50)] = rng.integers(300, size=50)
        log.append(codes, task.inputs, rng.random((50, 10)), 0.0)
    log.append(codes, task.inputs[:1] / 2, np.full((1, 10), np.nan), 0.0)
    log.close()
    assert log.size < 2 * spec.weights + 1000 * 120  # the first codes, and 120 bytes a reading
    readings = LoggedReadings(tmp_path / "log", spec, task)
    np.testing.assert_array_equal(readings[-2:].codes, [codes, codes])
    np.testing.assert_array_equal(readings[-2:].inputs, [task.inputs[-1], task.inputs[0] / 2])
    monkeypatch.setattr(run_log, "MAX_VALUES", 1_000_000)
    with pytest.raises(at.InputError, match=r"readings\[-19:\].codes"):
        readings.to_dataframe()
