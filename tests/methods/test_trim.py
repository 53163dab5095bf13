"""Regressions on cells whose writes are noisy, and the measure of that noise."""

import numpy as np
import pytest

import analogtrain as at
from analogtrain.methods.base import Findings, Method

INPUTS = np.random.default_rng(0).uniform(-1, 1, (30, 6))
TASK = at.Task.regress(INPUTS, np.tanh(INPUTS @ np.linspace(-0.6, 0.6, 6)), rmse=0.06)


def noisy(seed):
    physics = {"programming_noise": 0.05, "read_noise": 0.005, "noise_seed": seed}
    return at.SimulatedBoard(at.BoardSpec(layers=(6, 1)), **physics)


@pytest.mark.parametrize("seed", range(2))
def test_noisy_cells_are_trimmed_and_their_noise_is_measured(seed):
    board = noisy(seed)
    result = at.train(board, TASK, seed=seed, max_reads=6000, options={"growth": 0.5})
    assert result.solved and TASK.met(board.true_outputs(result.codes, TASK.inputs))
    assert result.write_noise == pytest.approx(0.05, rel=0.5)


def test_a_sine_is_trimmed_on_cells_whose_readings_scatter_by_as_much_as_the_goal():
    task = at.builtin_task("sine", 0.08)
    board = at.load_board("pcm", task)
    result = at.train(board, task, max_writes=2000, options={"growth": 0.5})
    assert result.solved and task.met(board.true_outputs(result.codes, task.inputs))


@pytest.mark.parametrize(("writes", "reason"), [(12, "writes"), (30, "stalled")])
def test_a_state_is_not_given_up_with_too_little_left_to_win_it_back(writes, reason):
    class Gambler(Method):
        """It holds a good state, then needs ten writes to come back to it."""

        steps = 0

        def step(self, probe):
            self.steps += 1
            self.x = np.full(7, 0.0 if self.steps % 10 == 5 else 1 + self.steps / 10)
            probe.error(self.x, np.arange(2))

        def stake(self):
            return (20, 10) if self.steps == 5 else (0, 0)

        def exhausted(self):
            return self.steps == 15

        def findings(self):
            return Findings(writes_repeat=False)

    result = at.train(noisy(0), TASK, Gambler, max_writes=writes)
    assert result.reason == reason and np.abs(result.weights).max() < 0.1


def test_write_noise_is_measured_behind_outputs_at_their_rails():
    task, sizes = at.builtin_task("wine", "best"), []
    for seed in range(3):
        board = at.load_board("pcm", task, chip_seed=seed, noise_seed=seed, neuron_offset=1.5)
        sizes.append(at.train(board, task.with_goal("best"), max_writes=20).write_noise)
    assert all(0.012 < size < 0.11 for size in sizes if size) and any(sizes)
