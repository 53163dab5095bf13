"""Verdicts on large tables, on boards whose true outputs are known."""

import json

import numpy as np
import pytest
from scipy.stats import hypergeom

import analogtrain as at
from analogtrain.cli import main
from analogtrain.reporting.report import report_html
from analogtrain.reporting.summary import summarise
from analogtrain.training.measurement import Measurer
from analogtrain.training.notes import Notes
from analogtrain.training.session import Interrupts
from analogtrain.training.verification import sampling, verifier

CODES = np.zeros(1, int)


class Echo(at.Backend):
    """Its output is its input, plus noise and a share of the input before."""

    spec = at.BoardSpec(inputs=1, outputs=1, weights=1)

    def __init__(self, noise=0.02, seed=0, lag=0.0):
        self.noise, self.lag, self.rng = noise, lag, np.random.default_rng(seed)
        self.before = np.zeros((1, 1))

    def write_weights(self, codes):
        pass

    def read_outputs(self, inputs):
        before, self.before = np.concatenate([self.before, inputs[:-1]]), inputs[-1:]
        return inputs + self.lag * (before - inputs) + self.rng.normal(0, self.noise, inputs.shape)


def table(right, rows=60_000, wrong_at=-0.3):
    """The goal is 85%. The wrong rows all come last, as in a sorted table."""
    signs = np.resize([1, -1], rows)
    inputs = np.where(np.arange(rows) < round(right * rows), 0.6, wrong_at) * signs
    return at.Task.classify(inputs, signs, 0.85).for_board(1, 1)


def attempt(task, seed, max_reads=None, last=False, **board):
    measurer = Measurer(Echo(seed=seed, **board), Interrupts(), max_reads)
    judge = verifier.Verifier(measurer, task, np.random.default_rng(seed), Notes())
    if last:
        judge.make_last()
    return judge.verify(CODES).solved, measurer.reads


@pytest.mark.parametrize("rows", [501, 1797, 4000, 4001, 8000, 60_000])
def test_the_looks_together_stay_within_the_risk(rows):
    task = table(0.85, rows)
    looks = sampling.looks(task)
    assert (sum(looks.values()), max(looks)) == (pytest.approx(1), rows)
    for size, share in looks.items():
        if share and size < rows:
            allowed = sampling.misses_allowed(task, size, 0.004 * share)
            chances = hypergeom.cdf([allowed, allowed + 5], rows, task.misses_allowed + 1, size)
            assert (
                chances[0] + (allowed + 1) * sampling.row_risk(allowed, 0.004 * share)
                < 0.004 * share
                < chances[1]
            )


@pytest.mark.parametrize(
    ("right", "solved", "most"), [(0.95, 1, 600), (0.89, 1, 2500), (0.6, 0, 64)]
)
def test_a_plain_case_takes_few_reads(right, solved, most):
    verdicts, reads = zip(*(attempt(table(right), seed) for seed in range(8)), strict=True)
    assert set(verdicts) == {solved}
    assert np.median(reads) <= most


def test_a_table_of_middling_size_is_confirmed_on_a_sample_and_a_miss_is_scored_on_every_row():
    solved, reads = attempt(table(0.97, 1500), 0)
    assert solved
    assert reads < 600
    assert attempt(table(0.6, 1500), 0, last=True) == (False, 1500)


def test_the_repeats_of_one_look_do_not_use_up_those_of_the_next():
    signs = np.resize([1, -1], 3000)
    inputs = np.where(np.arange(3000) < 15, 0.0, 0.9) * signs  # as a comparator reads
    task = at.Task.classify(inputs, signs, 0.95).for_board(1, 1)
    reads = [attempt(task, seed, noise=0.001)[1] for seed in range(20)]
    assert max(reads) < task.rows / 2


def test_a_close_call_goes_on_to_every_row():
    verdicts, reads = zip(*(attempt(table(0.851, 6000), seed) for seed in range(6)), strict=True)
    assert any(verdicts)
    assert all(count >= 6000 for count, met in zip(reads, verdicts, strict=True) if met)


@pytest.mark.parametrize("wrong_at", [-0.3, -0.002])
@pytest.mark.parametrize(("rows", "last"), [(10_000, True), (600, False)])
def test_a_narrow_miss_is_claimed_no_more_often_than_the_risk(wrong_at, rows, last, monkeypatch):
    monkeypatch.setattr(verifier, "RISK", 0.1)  # large enough to count in a short test
    task = table(0.85 - 1 / rows, rows, wrong_at)
    assert sum(attempt(task, seed, 2600, last)[0] for seed in range(40)) <= 4


def test_a_miss_by_one_row_is_not_claimed_on_every_row():
    task = table(0.8498, 5000, wrong_at=-0.002)
    verdicts, reads = zip(*(attempt(task, seed, 9000, last=True) for seed in range(6)), strict=True)
    assert max(reads) > task.rows
    assert not any(verdicts)


def test_rows_that_only_lag_makes_right_do_not_count():
    task = at.Task.classify(np.resize([0.8] * 7 + [-0.02] * 2 + [-0.8], 9000), [*[1] * 9, 0] * 900)
    task = task.with_goal(0.85).for_board(1, 1)
    assert task.accuracy(Echo(0.005, lag=0.15).read_outputs(task.inputs)) > task.goal
    assert not any(attempt(task, seed, noise=0.005, lag=0.15)[0] for seed in range(4))


def test_an_rmse_is_confirmed_on_every_row_and_plainly_missed_on_a_sample():
    met, missed = (at.Task.regress(np.full(9000, off), np.zeros(9000), 0.05) for off in (0, 0.2))
    solved, reads = attempt(met, 0)
    assert solved
    assert reads > 9000
    assert attempt(missed, 0, last=True) == (False, sampling.CLOSING_ROWS + verifier.FEWEST_REPEATS)


@pytest.mark.parametrize("goal", [0.8, 0.99])
def test_a_large_run_fits_a_small_budget_and_its_folder_serves(goal, tmp_path, capsys):
    rng, folder = np.random.default_rng(0), tmp_path / "run"
    inputs = rng.uniform(-1, 1, (30_000, 2))
    np.savez(tmp_path / "rows.npz", X=inputs, y=inputs[:, 0] + rng.normal(0, 0.2, 30_000) > 0)
    data = at.load_dataset(tmp_path / "rows.npz", goal=goal)
    result = at.train(at.load_board("sim", data.task), data, "race", max_reads=5000, out=folder)
    assert result.solved == (goal == 0.8)
    assert result.reads <= 5000
    assert result.rows_read == np.isfinite(result.outputs[:, 0]).sum() <= sampling.CLOSING_ROWS
    assert result.test_rows_read == sampling.HELD_OUT_ROWS
    assert result.interval[0] < result.accuracy < result.interval[1]
    assert "on 1,000 of 6,000 rows" in summarise(result, "sim")

    run = at.Run.open(folder)
    assert run.result.summary() == result.summary()
    assert np.isfinite(run.reference.outputs).all()
    assert "on a sample of 1,000 rows" in report_html(run.snapshot())
    capsys.readouterr()
    with pytest.raises(SystemExit):
        main(["evaluate", str(folder), "--json"])
    whole = json.loads(capsys.readouterr().out)
    assert whole["drift"]["rms"] < 0.05
    assert whole["test_accuracy"] == pytest.approx(result.test_accuracy, abs=0.03)
