"""The verifier, on boards whose true outputs are known."""

import numpy as np
import pytest

import analogtrain as at
from analogtrain.training.measurement import Measurer
from analogtrain.training.notes import Notes
from analogtrain.training.session import Interrupts
from analogtrain.training.verification.verifier import Verifier


class Echo(at.Backend):
    """Its output is its input, plus noise."""

    spec = at.BoardSpec(inputs=1, outputs=1, weights=1)

    def __init__(self, noise, seed):
        self.noise, self.rng = noise, np.random.default_rng(seed)

    def write_weights(self, codes):
        pass

    def read_outputs(self, inputs):
        return inputs + self.rng.normal(0, self.noise, inputs.shape)


def attempts(task, noise, count, seed=0):
    measurer = Measurer(Echo(noise, seed), Interrupts())
    verifier = Verifier(measurer, task.for_board(1, 1), np.random.default_rng(seed), Notes())
    return any(verifier.verify(np.zeros(1, int)).solved for _ in range(count)), measurer.reads


def logic(worst):
    return at.Task.logic([worst, 0.9, -0.9, -0.9], [1, 1, -1, -1])


def classes(right, rows=200, narrowly=0.02):
    signs = np.resize([1, -1], rows)
    return at.Task.classify(np.where(np.arange(rows) < right, 0.6, -narrowly) * signs, signs, 0.97)


def regression(rmse):
    return at.Task.regress(np.resize([rmse, -rmse], 30), np.zeros(30), rmse=0.05)


@pytest.mark.parametrize("task", [logic(0.18), classes(191), regression(0.055)])
def test_a_near_miss_is_not_confirmed_however_often_it_is_tried(task):
    assert not any(attempts(task, 0.05, 50, seed)[0] for seed in range(4))


@pytest.mark.parametrize(
    "task", [logic(0.6), classes(196, narrowly=0.3), classes(4900, 5000, 0.3), regression(0.03)]
)
def test_a_clear_solution_usually_takes_at_most_three_passes(task):
    solved, reads = zip(*(attempts(task, 0.02, 1, seed) for seed in range(8)), strict=True)
    assert all(solved)
    assert np.median(reads) <= 3 * task.rows + 4 * task.goal.every_row  # a recheck of a pair


def test_two_rows_without_noise_are_not_taken_for_a_comparator():
    assert attempts(at.Task.logic([0.5, -0.5], [1, -1]), 0.0, 1) == (True, 11)


def test_a_noisy_board_is_confirmed_in_the_end():
    assert attempts(logic(0.5), 0.3, 30)[0]


def test_a_regression_is_confirmed_through_noise_that_exceeds_its_goal():
    assert all(attempts(regression(0.02), 0.08, 12, seed)[0] for seed in range(4))
    assert not any(attempts(regression(0.055), 0.08, 12, seed)[0] for seed in range(4))


@pytest.mark.parametrize(("least", "passes"), [(0.7, 1), (0.9, 2)], ids=["graded", "comparator"])
def test_every_row_is_repeated_only_where_outputs_do_not_show_which_are_close(least, passes):
    signs = np.resize([1, -1], 200)
    task = at.Task.classify(np.linspace(least, 0.9, 200) * signs, signs, 0.97)
    solved, reads = attempts(task, 0.005, 1)
    assert solved
    assert reads // task.rows == passes


def test_a_plain_miss_costs_little():
    solved, reads = attempts(classes(4000, 5000, 0.3), 0.02, 1)
    assert not solved
    assert reads < 200


def test_a_near_miss_is_refused_again_from_the_rows_that_were_wrong():
    task = classes(193, narrowly=0.3)
    assert attempts(task, 0.02, 11)[1] <= 2 * task.rows + 70
