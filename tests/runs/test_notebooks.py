"""What a notebook needs: DataFrames, stopping, progress, and errors in the user's terms."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from plain_boards import IMPOSSIBLE, XOR, PlainBoard

import analogtrain as at
from analogtrain.reporting import progress
from analogtrain.reporting.summary import summarise

ROWS = np.arange(40)
FRAME = pd.DataFrame(
    {
        "size": np.linspace(0, 9.75, 40),
        "count": pd.array(ROWS % 7, "Int64"),
        "lit": ROWS % 3 == 0,
        "colour": pd.Categorical(np.array(["red", "blue"])[ROWS % 2]),
        "code": np.array(["007", "012"])[ROWS % 4 // 2],
        "share": ROWS % 5 / 4,
    },
    index=ROWS[::-1],
)


@pytest.mark.parametrize("target", ["size", "count", "lit", "colour", "code", 6])
def test_a_dataframe_gives_what_its_csv_gives(target, tmp_path):
    FRAME.to_csv(tmp_path / "table.csv", index=False)
    frame, file = (at.load_dataset(each, target) for each in (FRAME, tmp_path / "table.csv"))
    assert (frame.scaling, frame.notes) == (file.scaling, file.notes)
    np.testing.assert_equal(
        *({**vars(each.task), "held_out": 0, "loss": 0} for each in (frame, file))
    )
    assert at.load_board("sim", frame).spec.inputs == frame.task.inputs.shape[1]


def test_a_dataframe_names_its_bad_cell():
    with pytest.raises(at.InputError, match="DataFrame: row 3, column 'count': the cell is empty"):
        at.load_dataset(FRAME.assign(count=FRAME["count"].mask(ROWS == 3)), "colour")


def test_a_callback_stops_a_run_by_raising_stop_and_not_by_what_it_returns(tmp_path):
    def stop(now):
        if now.reads > 300:
            raise at.Stop
        return True

    board = PlainBoard()
    result = at.train(board, IMPOSSIBLE, "ibro", max_reads=900, callbacks=[stop], out=tmp_path)
    assert (result.reason, 300 < result.reads < 500) == ("stopped", True)
    assert result.accuracy is not None and np.array_equal(board.written[-1], result.codes)
    assert "the run was stopped" in summarise(result, "")
    assert at.resume(tmp_path, board).reason == "reads"


def test_progress_is_shown_on_request_and_its_time_is_called_the_budgets(capsys, monkeypatch):
    monkeypatch.setattr(progress, "PIPE_SECONDS", 0)
    at.train(PlainBoard(), IMPOSSIBLE, "ibro", max_reads=200)
    assert capsys.readouterr().err == ""
    at.train(PlainBoard(), IMPOSSIBLE, "ibro", max_reads=200, progress=True)
    assert "left in the budget" in capsys.readouterr().err


def test_a_notebook_gets_a_bar_in_html(monkeypatch):
    shown = []
    handle, shell = SimpleNamespace(update=shown.append), SimpleNamespace(kernel=None)
    display = SimpleNamespace(HTML=str, display=lambda html, display_id: handle)
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    monkeypatch.setattr(progress, "TERMINAL_SECONDS", 0)
    at.train(PlainBoard(), IMPOSSIBLE, "ibro", max_reads=200, progress=True)
    assert any(bar.startswith('<progress value="0.') for bar in shown) and shown[-1] == ""
    assert "confirming" in shown[-2]


CALLS = [
    (at.train, {"backend": PlainBoard(), "task": XOR}, "task method start reuse options out"),
    (at.train, {"backend": PlainBoard(), "task": XOR}, "backend seed max_reads callbacks"),
    (at.resume, {}, "run"),
    (at.load_board, {}, "board task"),
    (at.load_dataset, {"path": FRAME}, "path target goal kind test_fraction decimal"),
    (at.builtin_task, {"name": "sine"}, "name goal test_fraction"),
    (at.Task.classify, {"inputs": XOR.inputs, "labels": [0, 1, 1, 0]}, "inputs labels accuracy"),
    (at.Task.logic, {"inputs": XOR.inputs, "targets": XOR.targets}, "targets margin"),
    (at.BoardSpec, {"layers": (2, 1)}, "layers inputs levels safe_codes frozen"),
    (at.SimulatedBoard, {}, "spec"),
    (at.check, {"board": PlainBoard()}, "board task"),
]


@pytest.mark.parametrize(
    "bad", [[[1, 2], [3]], np.zeros((2, 2, 2)), object()], ids=["ragged", "3-D", "object"]
)
def test_a_bad_argument_raises_input_error(bad):
    for function, arguments, names in CALLS:
        for name in names.split():
            with pytest.raises(at.InputError):
                function(**arguments | {name: bad})
