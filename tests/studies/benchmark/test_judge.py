import runpy
from pathlib import Path

import numpy as np
import pytest
from plain_boards import XOR, PlainBoard

import analogtrain as at
from analogtrain.methods.base import Method
from analogtrain.methods.offline import train_offline
from analogtrain.models.perceptron import Perceptron
from analogtrain.studies.benchmark.judge import Truth, judge, judged_run
from analogtrain.studies.benchmark.peers import NEED_WIRING, PEERS, installed
from analogtrain.studies.benchmark.suite import (
    SUITE,
    shipped,
    solvable_chips,
    suite_task,
    tuned_options,
)

SCRIPT = Path(__file__).parents[3] / "benchmarks" / "solvable.py"
find_solution = runpy.run_path(str(SCRIPT))["find_solution"]


def rough(name, chip, **settings):
    layers = SUITE[name].layers
    return at.load_board("sim-rough", suite_task(name), layers=layers, chip_seed=chip, **settings)


@pytest.mark.parametrize("name", ["parity6", "iris"])
def test_trying_likely_misses_first_changes_no_verdict(name):
    board, task, rng = (
        rough(name, solvable_chips(name, 1)[0]),
        suite_task(name),
        np.random.default_rng(0),
    )
    solution, truth, verdicts = find_solution(board, task), Truth(board, task), set()
    for _ in range(200):
        codes = (
            solution + rng.integers(-1, 2, len(solution)) * (rng.random(len(solution)) < 0.1)
        ).clip(0, 63)
        verdicts.add(met := task.met(board.true_outputs(codes, task.inputs)))
        assert truth.met(codes) == met
    assert verdicts == {True, False}


@pytest.mark.parametrize("run_on", [False, True])
def test_the_first_true_write_ends_the_count_and_costs_one_reading(run_on):
    board = rough("xor", 0, samples=3)
    right = board.spec.to_weights(find_solution(board, XOR))

    class Script(Method):
        x = right

        def step(self, probe):
            probe.error(np.zeros(9))
            probe.error(np.zeros(9), np.array([1, 2]))
            probe.error(right)
            probe.confirm(right)

    outcome = judge(board, XOR, Script, run_on=run_on)
    assert (outcome.solved, outcome.reads, outcome.writes) == (True, 21, 2)
    assert (outcome.final_reads is not None) == run_on


def test_a_failed_run_is_charged_all_that_train_counts():
    result = at.train(rough("parity4", 0), suite_task("parity4"), "ibro", max_reads=2000)
    outcome = judged_run("ibro", None, "parity4", chip=0, max_reads=2000)
    assert not (outcome.solved or outcome.claimed or outcome.final_met)
    assert (outcome.reads, outcome.writes) == (result.reads, result.writes)
    assert (outcome.final_reads, outcome.final_writes) == (result.reads, result.writes)


def test_a_board_with_no_truth_is_refused():
    with pytest.raises(at.InputError, match="true_outputs"):
        judge(PlainBoard(), XOR, "ibro")


@pytest.mark.parametrize("name", SUITE)
def test_the_recorded_chips_are_still_solvable(name):
    task = suite_task(name)
    assert task.held_out is None
    for chip in solvable_chips(name, 1) + solvable_chips(name, 2, first=1000):
        board = rough(name, chip)
        assert task.met(board.true_outputs(find_solution(board, task), task.inputs))


def test_the_search_finds_nothing_on_a_dead_chip():
    assert find_solution(rough("xor", 0, dead=1.0), XOR, rounds=1, steps=50) is None


def test_downloaded_weights_solve_at_most_a_quarter_of_rough_chips():
    solved = []
    for name in [name for name in SUITE if name != "digits"]:
        task, spec = suite_task(name), rough(name, 0).spec
        codes = spec.to_codes(train_offline(Perceptron(spec), task, np.random.default_rng(0), 300))
        solved += [Truth(rough(name, chip), task).met(codes) for chip in range(12)]
    assert np.mean(solved) <= 0.25


@pytest.mark.parametrize("name", PEERS)
def test_each_peer_solves_xor_and_repeats_itself(name):
    if not installed(name):
        pytest.skip("needs the `peers` extra")
    options = {} if name in NEED_WIRING else {"restart_every": 1200, "rate": 1}
    first, again = (judged_run(name, options, "xor", "sim", layers=(2, 4, 1)) for _ in range(2))
    assert first.solved
    assert first == again or name == "ngopt"  # whose runs vary from call to call


def test_a_peer_that_mends_the_common_offset_solves_digits_sooner():
    options = tuned_options("host-backprop", "digits")
    mended, plain = (
        judged_run("host-backprop", options | change, "digits", max_reads=12_000, run_on=True)
        for change in ({}, {"zero": 0})
    )
    assert mended.claimed and mended.final_met
    assert not plain.solved or mended.reads < plain.reads


def test_a_peer_that_asks_more_often_returns_sooner():
    often, seldom = (
        judged_run("host-spsa", {"ask_every": reads}, "wine", "sim", run_on=True)
        for reads in (10, 2000)
    )
    assert often.claimed and seldom.claimed
    assert often.final_reads < 2000 < seldom.final_reads


def test_every_tuned_setting_is_a_valid_option():
    assert len(shipped("tuned")) > len(SUITE)
    for cell, options in shipped("tuned").items():
        PEERS[cell.split()[-1].partition("@")[0]].Options(**options)  # @ gives a write's cost


def test_a_ratio_that_rests_on_few_runs_is_a_bound_outside_the_mean(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPT.parent)
    comparison = runpy.run_path(str(SCRIPT.with_name("reads.py")))["comparison"]
    same = {"suite": "wired", "board": "b", "tuned": False, "host_seconds": 0, "final_writes": 0}
    runs = [
        same
        | {"task": task, "method": method, "reads": reads, "final_reads": reads}
        | dict.fromkeys(("solved", "claimed", "final_met"), run < solved)
        for task, method, reads, solved in [
            ("xor", "auto", 10, 4),
            ("xor", "auto@20", 10, 4),
            ("xor", "download", 15, 2),
            ("xor", "host-cma", 5, 0),
            ("iris", "auto", 10, 4),
            ("iris", "auto@20", 10, 4),
            ("iris", "download", 100, 1),
        ]
        for run in range(4)
    ]
    lines = comparison("wired", runs).splitlines()[2:]
    assert [line.split("|")[4].strip() for line in lines] == ["3", "> 20", "**3**"]
