"""Forecasts are judged on recorded runs and on given times, never on the clock."""

import json
from pathlib import Path

import numpy as np
import pytest
from plain_boards import PlainBoard

import analogtrain as at
from analogtrain.reporting import progress
from analogtrain.reporting.time_left import TimeLeft, describe_stage
from analogtrain.training.result import Progress
from analogtrain.training.stage import LISTENER, Stage

# Histories of `ibro` and `spsa` on `sim-rough`. Two of them never met the goal.
RECORDED = Path(__file__).with_name("recorded_runs.jsonl").read_text().splitlines()
CURVE = at.Task.regress(np.linspace(-1, 1, 9), np.linspace(-1, 1, 9), rmse=0.1)


def replay(task, reads, errors, budget):
    """The last line of a run on a board that reads once a second."""
    time_left = TimeLeft(task)
    for count, error in zip(reads, errors, strict=True):
        time_left.add(now := Progress(count, 1, count, error, None, count / budget))
    return time_left.describe(now)


def test_most_forecasts_of_recorded_runs_are_within_a_factor_of_three():
    ratios = []
    for run in map(json.loads, RECORDED):
        time_left = TimeLeft(at.builtin_task(run["task"], test_fraction=0))
        for reads, accuracy in zip(run["reads"], run["accuracy"], strict=True):
            time_left.add(Progress(reads, 1, reads, np.nan, accuracy, 0.0))
            if np.isfinite(forecast := time_left.reads_to_goal(reads)):
                ratios.append((run["end"] - reads) / forecast if run["solved"] else np.inf)
    assert len(ratios) > 50 and 0.5 < np.median(ratios) < 2
    assert np.mean(np.abs(np.log(ratios)) < np.log(3)) > 0.6


@pytest.mark.parametrize(
    ("power", "budget", "line"),
    [
        (-1, 4000, ", goal in roughly 10 min, at most 60 min left in the budget"),
        (-1, 700, ", at most 5 min left in the budget"),  # the budget ends before the goal is met
        (0, 4000, ", at most 60 min left in the budget"),
    ],
)
def test_a_trend_is_a_forecast_and_the_budget_a_bound(power, budget, line):
    reads = np.arange(100, 401)  # as after a resume
    assert replay(CURVE, reads, 10.0 * reads ** float(power), budget) == line


def test_a_stage_tells_the_time_for_its_other_rows():
    assert describe_stage(Stage("surveying", 1000, True, 250, 60.0)) == (
        "surveying: 250 of 1,000 rows, about 3 min for the rest"
    )
    assert "of up to 1,000 rows, at most" in describe_stage(Stage("x", 1000, False, 250, 60.0))
    assert describe_stage(Stage("confirming", 8, True, 20, 1.0)) == "confirming: 20 readings"


def test_confirming_and_surveying_are_stages_of_the_stated_length(capsys, monkeypatch):
    monkeypatch.setattr(progress, "PIPE_SECONDS", 0)
    task = at.builtin_task("iris", test_fraction=0)
    assert at.train(at.load_board("sim", task), task, progress=True).solved
    assert "of 150 rows, about" in capsys.readouterr().err and LISTENER.get() is None

    stages = []
    token = LISTENER.set(stages.append)
    at.calibrate(PlainBoard(0.01))
    LISTENER.reset(token)
    assert "surveying" in {stage.name for stage in stages}
    assert all(stage.done == stage.rows for stage in stages)
