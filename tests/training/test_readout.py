"""Training with a linear read-out on the host."""

import numpy as np
import pytest
from plain_boards import XOR, cli

import analogtrain as at

AND = at.Task.logic(XOR.inputs, [-1, -1, -1, 1])
FAINT = {"swing": 0.02, "level_spread": 0.3, "read_noise": 0.0005}


class Fixed(at.Backend):
    """Its weights barely matter: the rows of AND read at these levels, in units of the noise."""

    spec = at.BoardSpec(inputs=2, outputs=1, weights=2)
    NOISE = 1e-3

    def __init__(self, levels, seed=0):
        self.levels, self.rng, self.writes = np.array(levels), np.random.default_rng(seed), 0

    def write_weights(self, codes):
        self.writes += 1
        self.shift = 0.01 * codes[0]

    def read_outputs(self, inputs):
        levels = self.levels[(inputs > 0) @ [2, 1]] + self.rng.normal(size=len(inputs))
        return 0.4 + self.NOISE * (levels + 10 * self.shift)[:, None]


def true_gap(board, result, task):
    outputs = board.true_outputs(result.codes, task.inputs) * np.sign(result.readout.matrix)
    return outputs[task.targets > 0].min() - outputs[task.targets < 0].max()


@pytest.mark.parametrize("method", ["ibro", "race", "spsa"])
def test_a_faint_lump_learns_a_gate_with_a_gap_of_six_times_its_noise(method):
    board = at.load_board("lump", AND, **FAINT)
    result = at.train(board, AND, method, readout="linear", max_reads=5000)
    assert result.solved
    assert true_gap(board, result, AND) > 6 * FAINT["read_noise"]
    assert AND.met(result.readout(board.true_outputs(result.codes, AND.inputs)))


def test_nothing_more_is_written_where_the_readout_alone_meets_the_goal():
    board = Fixed([40, 30, 30, 0])
    assert at.train(board, AND, readout="linear").solved
    assert board.writes == 1


def test_a_gap_just_short_of_the_goal_is_not_claimed():
    for seed in range(4):
        board = Fixed([0, 0, 0, 5.5], seed)
        assert not at.train(board, AND, "ro", readout="linear", max_reads=500).solved


def test_a_miss_with_the_classes_apart_says_that_a_readout_would_help():
    apart, mixed = (at.train(Fixed(x), AND, "ro", max_reads=150) for x in ([0, 0, 0, 30], [0] * 4))
    assert "readout='linear'" in apart.notes[-1]
    assert not any("readout" in note for note in mixed.notes)


def test_one_output_tells_three_classes_and_the_run_folder_carries_it(tmp_path):
    rng, run = np.random.default_rng(0), tmp_path / "run"
    rows = [f"{n % 3 + rng.normal(0, 0.1):.3f},{'abc'[n % 3]}" for n in range(45)]
    (table := tmp_path / "rows.csv").write_text("\n".join(["size,kind", *rows]))
    common = "--data", table, "--set", "layers=[1,2,1]", "--method", "spsa", "--out", run
    refused = cli("train", *common)
    assert "--readout linear" in refused.err
    trained = cli("train", *common, "--readout", "linear", "--json")
    assert trained.status == 0
    result = at.Run.open(run).result
    assert result.readout.to_json() == trained.json["readout"]
    assert result.readout(result.outputs).shape == (36, 3)
    evaluated = cli("evaluate", run, "--json").json
    assert evaluated["goal_met"]
    assert evaluated["drift"]["rms"] < 0.2
    predicted = cli("predict", run, table, "--json", "--out", tmp_path / "out.csv").json
    assert predicted["predicted"]["kind"] == list("abc" * 15)
    assert "from 1 output to 3" in result._repr_html_()


def test_an_interrupted_run_resumes_to_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setattr("analogtrain.runs.saving.checkpointer.SAVE_EVERY", 0)
    monkeypatch.setattr("analogtrain.runs.saving.checkpointer.SAVE_AT_LEAST_EVERY", 0)
    task = at.builtin_task("iris", goal=1)

    def train(**more):
        board = at.load_board("lump", task, outputs=2, **FAINT)
        return at.train(board, task, "race", readout="linear", max_reads=1200, **more)

    def interrupt(progress):
        if progress.reads > 300:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(out=tmp_path / "run", callbacks=[interrupt])
    with pytest.raises(at.InputError, match="unfinished"):
        at.Setup.of_run(at.Run.open(tmp_path / "run"))
    resumed, unbroken = at.resume(tmp_path / "run"), train()
    assert np.array_equal(resumed.codes, unbroken.codes)
    assert resumed.readout.to_json() == unbroken.readout.to_json()


def test_twin_designs_the_weights_and_the_readout_together():
    board = at.load_board("sim", XOR)
    result = at.train(board, XOR, "twin", readout="linear", max_reads=200)
    assert result.solved
    assert XOR.met(result.readout(board.true_outputs(result.codes, XOR.inputs)))


def test_an_unknown_readout_is_refused():
    with pytest.raises(at.InputError, match="linear"):
        at.train(Fixed([0] * 4), AND, readout="mlp")
