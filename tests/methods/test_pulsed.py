"""Cells that can only be nudged, whether the board says so or not."""

import numpy as np
import pytest

import analogtrain as at

IRIS = at.builtin_task("iris")
GENTLE = {"soft_bounds": (-1, 1), "pulse_asymmetry": 0.2, "pulse_noise": 0.3}


def test_stated_pulsed_cells_are_trained_by_moving_few_of_them():
    result = at.train(at.load_board("pulsed", IRIS, chip_seed=1), IRIS, max_writes=50)
    assert result.solved and result.used == "twin" and 1 < result.writes < 20
    weights = result.spec.weights
    assert result.changed_weights - weights < 0.5 * weights * (result.writes - 1)


def test_pulsed_cells_that_are_not_stated_are_named_and_keep_what_they_learnt():
    board = at.load_board("sim", IRIS, chip_seed=1, **GENTLE)
    result = at.train(board, IRIS.with_goal(1.0), max_reads=900)
    assert "history of writes" in result.notes[0]
    assert result.used == "twin" and result.accuracy >= 0.95


def test_a_run_on_pulsed_cells_resumes_to_the_same_result(tmp_path):
    def interrupt(progress):
        if progress.writes == 2:
            raise KeyboardInterrupt

    def train(**more):
        return at.train(at.load_board("pulsed", task), task, max_writes=4, **more)

    task = at.builtin_task("sine")
    with pytest.raises(KeyboardInterrupt):
        train(out=tmp_path / "run", callbacks=[interrupt])
    assert np.array_equal(at.resume(tmp_path / "run").codes, train().codes)


def test_the_best_of_noisy_cells_is_kept_by_rewriting_few_of_them():
    result = at.train(at.load_board("pcm", IRIS), IRIS.with_goal("best"), max_writes=40)
    assert result.solved and result.write_noise and result.accuracy > 0.96
    assert result.reads < 1500


def test_cells_that_wear_are_written_once_where_that_will_do():
    task = at.builtin_task("digits")
    result = at.train(at.load_board("reram", task), task, max_writes=20)
    assert result.solved and result.writes == 1


def test_a_start_that_write_noise_drowns_gives_way_and_a_robust_one_stays():
    from sklearn.neural_network import MLPClassifier

    def train(start, writes=8):
        board = at.load_board("reram", task, activation=("rectifier", "linear"))
        return at.train(board, task, start=start, max_writes=writes)

    task = at.builtin_task("digits", "best")
    mlp = MLPClassifier([16], solver="lbfgs", alpha=0.1, tol=0.01, random_state=0)
    first = train(mlp.fit(task.inputs, task.targets.argmax(axis=1)))
    assert first.accuracy > 0.88 and any("gives way" in note for note in first.notes)
    again = train(first.codes, 3)
    assert again.accuracy > 0.88 and not any("gives way" in note for note in again.notes)
