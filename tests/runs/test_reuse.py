"""Starting from the readings of an earlier run, or from a calibration."""

import numpy as np
import pytest
from plain_boards import PlainBoard

import analogtrain as at
from analogtrain.methods.ibro import IBRO
from analogtrain.runs import reuse

PARITY = at.builtin_task("parity4")


class Real(at.Backend):
    def __init__(self, **physics):
        self.chip = at.load_board("sim-rough", layers=(4, 4, 1), **physics)
        self.spec = self.chip.spec

    def write_weights(self, codes):
        self.chip.write_weights(codes)

    def read_outputs(self, inputs):
        return self.chip.read_outputs(inputs)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A log of random weights, on a task that is not parity."""
    inputs = np.random.default_rng(0).uniform(-1, 1, (3, 4))
    task = at.Task.regress(inputs, [0.5, -0.5, 0.1], rmse=1e-6)
    out, options = tmp_path_factory.mktemp("first"), {"variance": 1.0}
    return at.train(Real(), task, "ro", options=options, max_reads=250, out=out).run


def learning_reads(board, **arguments):
    seen = [0]
    result = at.train(board, PARITY, callbacks=lambda now: seen.append(now.reads), **arguments)
    assert result.solved and PARITY.met(board.chip.true_outputs(result.codes, PARITY.inputs))
    return max(seen[-1], 4), str(result.notes)


def test_a_second_task_takes_few_learning_reads(first, tmp_path):
    at.calibrate(Real()).save(tmp_path / "copy.toml")
    for source in first, tmp_path / "copy.toml":
        reads, notes = learning_reads(Real(), reuse=source)
        assert reads <= 20 and "the board agrees" in notes  # with nothing to reuse, about 65


def test_the_readings_of_another_board_are_dropped(first):
    result = at.train(Real(chip_seed=1), PARITY, "race", reuse=first, max_reads=300)
    assert "no longer gives them" in str(result.notes)


def test_wrong_readings_that_pass_the_check_make_no_wrong_result(first, monkeypatch):
    monkeypatch.setattr(reuse, "still_hold", lambda *arguments: True)
    board = Real(chip_seed=1)
    result = at.train(board, PARITY, reuse=first, max_reads=120)
    assert not result.solved or PARITY.met(board.chip.true_outputs(result.codes, PARITY.inputs))
    assert result.writes > 1  # the first design, which they vouch for, was refused


def test_any_method_gets_them_after_a_resume_too_and_they_pass_on(first, tmp_path):
    seen = []

    class Mine(IBRO):
        def reuses(self):
            return True

        def step(self, probe):
            seen.append(len(self._problem.earlier.outputs))
            super().step(probe)

    hard, logged = PARITY.with_goal(0.999), len(at.Run.open(first).readings)
    second = at.train(Real(), hard, Mine, reuse=first, max_reads=150, out=tmp_path)
    second = at.resume(tmp_path, Real(), method=Mine, max_reads=250)
    assert set(seen) == {logged}
    at.train(Real(), hard, Mine, reuse=second, max_reads=150)
    assert seen[-1] == logged + second.reads


def test_what_cannot_be_reused_is_refused_before_the_board_is_written(first, cli):
    board = PlainBoard(layers=(4, 5, 1))
    with pytest.raises(at.InputError, match="weights = 25, but this one has 31"):
        at.train(board, PARITY, reuse=first)
    assert not board.written
    cli("train", "--method", "ibro", "--out", "simulated")
    assert "no readings to --reuse" in cli("train", "--reuse", "simulated", status=2).err


def test_race_starts_from_a_design_on_them(first):
    alone, reusing = (
        at.train(Real(), PARITY, "race", reuse=source, max_reads=1500) for source in (None, first)
    )
    assert reusing.solved and reusing.reads < alone.reads / 2


def test_a_method_that_cannot_use_them_says_so_and_reads_none_again(first):
    alone, offered = (
        at.train(Real(), PARITY, "ibro", reuse=source, max_reads=150) for source in (None, first)
    )
    assert "learns nothing from them" in str(offered.notes)
    assert np.array_equal(alone.codes, offered.codes)


def test_an_error_of_your_own_is_only_read_in_whole_passes(first, tmp_path):
    inputs, batches = PARITY.inputs[:3], []

    class Watched(Real):
        def read_outputs(self, rows):
            batches.append(np.array_equal(rows, inputs))
            return super().read_outputs(rows)

    def train(target, **arguments):
        task = at.Task.minimize(inputs, lambda out: np.mean((out - target) ** 2), goal=0.003)
        return at.train(Watched(), task, "surrogate", max_reads=90, **arguments)

    assert "hold none over these rows" in str(train(0.3, reuse=first, out=tmp_path).notes)
    assert "the board agrees" in str(train(-0.3, reuse=tmp_path).notes)
    assert all(batches)


def test_the_unknowns_of_a_model_are_pointed_to_where_they_go(tmp_path):
    board = at.load_board("resistors", at.builtin_task("xor"), model="resistors_model.py")
    (calibration := at.calibrate(board)).save(tmp_path / "unknowns.toml")
    for source, advice in (calibration, "board.model ="), (tmp_path / "unknowns.toml", "the key"):
        with pytest.raises(at.InputError, match=f"holds its unknowns.*{advice}"):
            at.train(board, at.builtin_task("xor"), reuse=source)
