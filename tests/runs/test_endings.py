"""Awkward ends of a kept run, on boards that cannot be replayed, and resuming after them."""

import shutil
from contextlib import suppress

import numpy as np
import pytest
from plain_boards import IMPOSSIBLE, XOR, PlainBoard, cli

import analogtrain as at
from analogtrain.methods.ibro import IBRO
from analogtrain.runs.saving import create

WEARING = {"layers": (4, 4, 1), "safe_codes": 128, "writes_wear": True}


class Pulled(PlainBoard):
    """Its cable is pulled during write number `at_write`, and is back for going safe."""

    def __init__(self, at_write=None):
        super().__init__(0.01, **WEARING)
        self.at_write = at_write

    def measure(self, codes, inputs):
        outputs = super().measure(codes, inputs)
        if len(self.written) == self.at_write:
            raise at.LinkError("cable pulled")
        return outputs


def fail(*arguments):
    raise OSError("port closed")


@pytest.mark.parametrize("at_write", range(8, 12))
def test_faults_at_the_end_of_a_budget_never_overspend_it(at_write, tmp_path):
    boards = [Pulled(at_write), Pulled(1), Pulled(1), Pulled(1)]
    with pytest.raises(at.LinkError):
        at.train(boards[0], IMPOSSIBLE, "ibro", max_writes=12, out=tmp_path)
    for board in boards[1:-1]:
        with suppress(at.LinkError, at.InputError):
            at.resume(tmp_path, board)
    with pytest.raises(at.InputError, match="max_writes = 12 is too small"):
        at.resume(tmp_path, boards[-1])
    assert sum(len(board.written) for board in boards) <= 12

    boards.append(Pulled())
    result = at.resume(tmp_path, boards[-1], max_writes=30)
    assert result.writes == sum(len(board.written) for board in boards) <= 30
    assert result.reads == sum(board.reads for board in boards)
    assert np.array_equal(boards[-1].written[-1], result.codes)


def test_a_kill_leaves_no_write_of_a_wearing_board_uncounted(tmp_path):
    run, killed, first, second = tmp_path / "run", tmp_path / "killed", Pulled(), Pulled()

    def copy_as_a_kill_would_leave_it(progress):
        if progress.writes >= 20:
            shutil.copytree(run, killed, ignore=shutil.ignore_patterns(".lock"))
            first.at_kill = len(first.written)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        at.train(
            first,
            IMPOSSIBLE,
            "ibro",
            max_writes=40,
            out=run,
            callbacks=copy_as_a_kill_would_leave_it,
        )
    assert at.resume(killed, second).writes == first.at_kill + len(second.written) <= 40


def test_raising_another_budget_than_the_spent_one_keeps_the_result(tmp_path):
    at.train(PlainBoard(), IMPOSSIBLE, "ibro", max_reads=500, out=tmp_path)
    with pytest.raises(at.InputError, match="max_reads = 500 is too small"):
        at.resume(tmp_path, PlainBoard(), max_time="1h")
    assert at.Run.open(tmp_path).result.accuracy is not None


def test_a_failure_to_close_loses_no_result(tmp_path):
    board = PlainBoard()
    board.close = fail
    with pytest.raises(OSError, match="port closed"):
        at.train(board, XOR, "ibro", out=tmp_path)
    result = at.Run.open(tmp_path).result
    assert (result.solved, result.reads) == (True, board.reads)


def test_a_driver_that_knows_nothing_once_closed_is_saved_and_resumed(tmp_path):
    class Forgetful(PlainBoard):
        def open(self):
            self.spec, self.link_counts = at.BoardSpec(layers=(4, 4, 1)), dict

        def close(self):
            self.spec, self.link_counts = None, fail

        def identity(self):
            return 1234  # a serial number

    options = {"variance": np.float32(0.5)}
    at.train(Forgetful(), IMPOSSIBLE, "ibro", max_reads=500, options=options, out=tmp_path)
    assert at.resume(tmp_path, Forgetful(), max_reads=900).reads > 500


def test_a_full_disk_on_resuming_keeps_the_earlier_result(tmp_path, monkeypatch):
    at.train(PlainBoard(), IMPOSSIBLE, "ibro", max_reads=500, out=tmp_path)
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(at.InputError, match="could not write"):
        at.resume(tmp_path, PlainBoard(), max_reads=900)
    assert at.Run.open(tmp_path).result is not None


def test_a_start_that_fails_leaves_its_folder_fit_for_another(tmp_path, monkeypatch):
    with monkeypatch.context() as full, pytest.raises(OSError, match="port closed"):
        full.setattr(create, "save_json", fail)
        at.train(PlainBoard(), XOR, "ibro", out=tmp_path)
    assert at.train(PlainBoard(), XOR, "ibro", out=tmp_path).solved


def test_a_run_of_ones_own_method_resumes(tmp_path):
    class Mine(IBRO):
        pass

    at.train(PlainBoard(), IMPOSSIBLE, Mine, max_reads=500, out=tmp_path)
    assert at.resume(tmp_path, PlainBoard(), method=Mine, max_reads=900).reads > 500


def test_runs_begun_in_the_same_second_get_different_folders(tmp_path):
    assert len({create.fresh_path(tmp_path, "xor") for _ in range(5)}) == 5


DRIVER = """
from pathlib import Path
from plain_boards import PlainBoard

class Board(PlainBoard):
    def __init__(self):
        super().__init__(layers=(4, 4, 1), safe_codes=128)

    def close(self):
        Path(__file__).with_name("counts").write_text(f"{self.reads} {len(self.written)}")
"""
HARD = "train --board board.toml --task parity4 --goal 0.999 --method ibro --out run --json"


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "driver.py").write_text(DRIVER)
    (folder / "board.toml").write_text('[board]\ndriver = "driver.py"\n')
    monkeypatch.chdir(folder)
    return folder


def test_ending_safe_by_choice_is_counted(project):
    result = cli(*HARD.split(), "--max-reads", 500, "--set", "end_state=safe").json
    assert (project / "counts").read_text() == f"{result['reads']} {result['writes']}"


def test_a_copied_or_moved_project_resumes_with_its_own_driver(project, tmp_path, monkeypatch):
    cli(*HARD.split(), "--max-reads", 500)
    (project / "counts").unlink()
    copy = shutil.copytree(project, tmp_path / "copy")
    monkeypatch.chdir(tmp_path)
    assert cli("resume", "copy/run", "--max-reads", 1000).status == 1
    assert (copy / "counts").exists()
    assert not (project / "counts").exists()

    (copy / "run").rename(tmp_path / "alone")
    monkeypatch.chdir(project)
    assert cli("resume", "../alone", "--max-reads", 1500).status == 1
    assert not (project / "counts").exists()
