import errno
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from plain_boards import IMPOSSIBLE, XOR, PlainBoard, cli

import analogtrain as at
from analogtrain.methods import METHODS
from analogtrain.runs.saving import checkpointer, create


@pytest.fixture
def save_each_step(monkeypatch):
    monkeypatch.setattr(checkpointer, "SAVE_EVERY", 0)
    monkeypatch.setattr(checkpointer, "SAVE_AT_LEAST_EVERY", 0)


def board():
    return at.load_board("sim-rough", IMPOSSIBLE, programming_noise=0.01, gain_drift=0.1)


def stop_after(steps):
    left = [steps]

    def callback(progress):
        left[0] -= 1
        if not left[0]:
            raise KeyboardInterrupt

    return callback


def stop_at(reads):
    def callback(progress):
        if progress.reads >= reads:
            raise KeyboardInterrupt

    return callback


def trainer(method):
    """`train` by that method; in few rounds, where they are slow."""
    options = {"growth": 0.4} if method in ("auto", "twin") else {}
    return partial(at.train, task=IMPOSSIBLE, method=method, options=options)


def same(a, b):
    return (a.codes.tolist(), a.reads, a.writes) == (b.codes.tolist(), b.reads, b.writes)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.usefixtures("brief_searches")
def test_a_resumed_run_ends_as_an_unbroken_one(method, tmp_path, save_each_step):
    run, unbroken = tmp_path / "run", trainer(method)(board(), max_reads=400)
    with pytest.raises(KeyboardInterrupt):
        trainer(method)(board(), max_reads=400, out=run, callbacks=[stop_at(200)])
    assert same(at.resume(run, board()), unbroken)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.usefixtures("brief_searches")
def test_a_raised_budget_ends_as_if_it_had_always_been_so(method, tmp_path, save_each_step):
    def board():  # where writes are noisy, a run heeds the end of its budget
        return at.load_board("sim-rough", IMPOSSIBLE, gain_drift=0.1)

    run, unbroken = tmp_path / "run", trainer(method)(board(), max_reads=700)
    with pytest.raises(KeyboardInterrupt):
        trainer(method)(board(), max_reads=400, out=run, callbacks=[stop_at(100)])
    assert at.resume(run, board()).reason == "reads"
    with pytest.raises(KeyboardInterrupt):
        at.resume(run, board(), max_reads=700, callbacks=[stop_at(450)])
    assert same(at.resume(run, board()), unbroken)


# Waits for a line on stdin between runs, so that one import serves twenty kills.
KILLABLE = """
import os, sys
from analogtrain.cli import main
from analogtrain.runs import job, train
from analogtrain.runs.saving import checkpointer
checkpointer.SAVE_EVERY = checkpointer.SAVE_AT_LEAST_EVERY = 0.005
for line in sys.stdin:
    if not (child := os.fork()):
        print(os.getpid(), flush=True)
        sys.stdout = sys.stderr
        try:
            main(line.split())
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    print("ended", flush=True)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
def test_twenty_kills_at_random_moments_all_resume_to_the_unbroken_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = "train --task parity4 --goal 0.999 --method ibro --max-reads 15000 --json"
    unbroken, rng, unfinished = cli(*command.split()).json, np.random.default_rng(0), 0
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", KILLABLE], text=True, **pipes) as server:
        for number in range(20):
            run = tmp_path / f"run{number}"
            print(f"{command} --out {run.name}", file=server.stdin, flush=True)
            child, deadline = int(server.stdout.readline()), time.monotonic() + 60
            while not run.exists() and time.monotonic() < deadline:
                time.sleep(0.001)
            time.sleep(rng.uniform(0, unbroken["seconds"] / 2))
            with suppress(ProcessLookupError):  # it may have finished
                os.kill(child, signal.SIGKILL)
            assert server.stdout.readline() == "ended\n"
            unfinished += not (run / "result.json").exists()
            resumed = cli("resume", run, "--json").json
            assert all(resumed[key] == unbroken[key] for key in ("codes", "reads", "writes"))
    assert unfinished >= 5


def test_a_real_board_keeps_its_whole_cost_and_is_measured_again(tmp_path):
    run, first = tmp_path / "run", PlainBoard(0.01, layers=(4, 4, 1), safe_codes=128)
    with pytest.raises(KeyboardInterrupt):
        at.train(first, IMPOSSIBLE, "ibro", max_reads=3000, out=run, callbacks=[stop_after(20)])
    best, second = at.Run.open(run).codes, PlainBoard(0.01, layers=(4, 4, 1), safe_codes=128)
    result = at.resume(run, second)
    assert best.tolist() in np.array(second.written[:2]).tolist()  # it is recognised first
    assert result.writes == len(first.written) + len(second.written)
    assert result.reads == first.reads + second.reads <= 3000


def test_a_full_disk_stops_safely_and_loses_no_run(tmp_path, save_each_step, monkeypatch):
    run, syncs = tmp_path / "run", []

    def fsync(descriptor):
        syncs.append(descriptor)
        if len(syncs) > 10:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as full, pytest.raises(at.InputError, match="No space left"):
        full.setattr(os, "fsync", fsync)
        at.train(board(), IMPOSSIBLE, "ibro", max_reads=1000, out=run)
    assert at.Run.open(run).cost["reads"] > 0
    assert same(at.resume(run, board()), at.train(board(), IMPOSSIBLE, "ibro", max_reads=1000))


@pytest.fixture
def spent(tmp_path):
    at.train(board(), IMPOSSIBLE, "ibro", max_reads=500, out=tmp_path / "run")
    return tmp_path / "run"


def test_a_run_is_never_overwritten_nor_put_among_other_files(spent):
    before = (spent / "result.json").read_bytes()
    for folder, message in ((spent, "already holds a run"), (spent.parent, "not an empty folder")):
        with pytest.raises(at.InputError, match=message):
            at.train(PlainBoard(), XOR, out=folder)
    assert (spent / "result.json").read_bytes() == before


def test_two_processes_cannot_write_one_run(spent):
    with create.locked(spent):
        command = [sys.executable, "-m", "analogtrain", "resume", spent]
        ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ran.returncode == 2
    assert "in use" in ran.stderr


def test_another_board_other_data_or_a_used_budget_is_refused(spent):
    with pytest.raises(at.InputError, match="but this one is"):
        at.resume(spent, at.load_board("sim-rough", IMPOSSIBLE, chip_seed=1), max_reads=900)
    with pytest.raises(at.InputError, match="too small"):
        at.resume(spent, board(), max_reads=300)
    assert at.Run.open(spent).result is not None
    at.train(PlainBoard(), XOR, "ibro", out=spent.parent / "other")
    (spent.parent / "other" / "task.npz").replace(spent / "task.npz")
    with pytest.raises(at.InputError, match="not the data"):
        at.resume(spent, board(), max_reads=900)


@pytest.mark.parametrize("name", ["run.json", "task.npz", "result.json"])
def test_a_damaged_file_is_named(spent, name):
    (spent / name).write_bytes((spent / name).read_bytes()[:100])
    with pytest.raises(at.InputError, match=f"{name} is damaged"):
        at.resume(spent, board(), max_reads=900)


def test_a_newer_format_is_refused(spent):
    manifest = json.loads((spent / "run.json").read_text())
    (spent / "run.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(at.InputError, match="upgrade"):
        at.Run.open(spent)
