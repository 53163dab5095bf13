"""`twin` on boards that differ from their schematic, and from the simulator."""

from dataclasses import replace

import numpy as np
import pytest
from plain_boards import IMPOSSIBLE, XOR, PlainBoard

import analogtrain as at
from analogtrain import network
from analogtrain.methods.base import Problem
from analogtrain.methods.twin import Twin
from analogtrain.methods.twin.acquisition import acquire
from analogtrain.methods.twin.design import Forecast

IRIS = at.builtin_task("iris", test_fraction=0)
PARITY3 = at.builtin_task("parity3")


class OtherBoard(at.Backend):
    """Physics that the simulator does not have. It states tanh neurons and linear weights."""

    def __init__(self, layers, neuron=np.tanh, law=lambda w: w, swing=1.0, level=0.0):
        self.spec = at.BoardSpec(layers=layers)
        self.neuron, self.law, self.swing, self.level = neuron, law, swing, level
        self.rng = np.random.default_rng(0)
        self.gains = self.rng.uniform(0.7, 1.3, self.spec.weights)

    def write_weights(self, codes):
        self.codes = codes

    def true_outputs(self, codes, inputs):
        matrices = network.split(self.gains * self.law(codes / 255 * 8 - 4), self.spec.layers)
        signals, _ = network.forward(matrices, inputs, lambda _, sums: self.neuron(sums))
        return self.swing * signals[-1] + self.level

    def read_outputs(self, inputs):
        outputs = self.true_outputs(self.codes, inputs)
        return outputs + self.rng.normal(0, 0.01, outputs.shape)


def solve(board, task, max_reads, **plan):
    result = at.train(board, task, "twin", max_reads=max_reads, **plan)
    task = task.for_board(board.spec.inputs, board.spec.outputs)
    assert result.solved
    assert task.met(board.true_outputs(result.codes, task.inputs)[:, : task.targets.shape[1]])
    return result


def recording(twins):
    class Recorded(Twin):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            twins.append(self)

    return Recorded


@pytest.mark.parametrize(
    ("name", "layers", "reads"),
    [
        ("xor", (2, 2, 1), 100),
        ("parity4", (4, 4, 1), 400),
        ("twos-complement", (3, 3, 3), 400),
        ("wine", (13, 4, 3), 1000),
        ("sine", (1, 6, 1), 800),
        ("parity3", (3, 4, 4, 4, 1), 300),
    ],
)
def test_a_rough_board_takes_few_reads_and_writes(name, layers, reads):
    task = at.builtin_task(name, test_fraction=0)
    assert solve(at.load_board("sim-rough", task, layers=layers), task, reads).writes < 70


@pytest.mark.parametrize(
    "physics",
    [
        {"swing": 0.4, "level": 0.1},
        {"neuron": lambda z: 2 * z / (1 + 2 * np.abs(z)), "law": lambda w: w * np.abs(w) / 4},
        {"neuron": lambda z: -np.tanh(3 * z), "swing": -1.0},
        {"law": lambda w: 1.25 * np.exp(w / 4 + 1) - 5.25},
    ],
    ids=["small swing", "softsign and square law", "steep and inverting", "exponential taper"],
)
def test_other_physics(physics):
    solve(OtherBoard((3, 4, 1), **physics), PARITY3, 400)


@pytest.mark.parametrize(
    "spec",
    [
        {"layers": (4, 4, 3)},
        {"layers": (2, 4, 1), "frozen": {0: 250, 5: 10, 12: 128}},
        {"layers": (2, 4, 1), "levels": 2, "weight_range": 1.5},
        {"layers": (2, 3, 1), "weight_bits": 32, "weight_range": 100.0},
        {"layers": (2, 3, 1), "activation": "logistic", "weight_range": 8.0},
        {"layers": (2, 4, 1), "activation": "relu", "samples": 4},
    ],
    ids=str,
)
def test_odd_specs(spec):
    solve(at.SimulatedBoard(at.BoardSpec(**spec), read_noise=0.01, synapse_gain=0.1), XOR, 600)


def test_unipolar_weights_in_one_layer():
    task = at.Task.logic([[-1, -1], [-1, 1], [1, -1], [1, 1]], [-1, 1, 1, 1])
    solve(at.SimulatedBoard(at.BoardSpec(layers=(2, 1), unipolar=True)), task, 200)


def test_a_tenth_of_the_signs_flipped():
    task = at.builtin_task("wine", test_fraction=0)
    solve(at.load_board("sim-rough", task, layers=(13, 4, 3), flipped=0.1), task, 3000)


def test_a_board_too_large_for_dense_algebra():
    rng, twins = np.random.default_rng(0), []
    labels = rng.integers(4, size=120)
    inputs = rng.uniform(-0.5, 0.5, (4, 48))[labels] + rng.uniform(-0.5, 0.5, (120, 48))
    task = at.Task.classify(inputs, labels)
    board = at.load_board("sim-rough", task, layers=(48, 6, 4), synapse_gain=0.8)
    result = at.train(board, task, recording(twins), max_reads=1500)
    assert result.solved and result.writes > 1 and not twins[0].learner.fit.exact


def test_given_weights_are_repaired_not_replaced():
    board = at.load_board("sim-rough", IRIS, layers=(4, 4, 3))
    start = solve(board, IRIS, 2000).codes
    start[20:25] = 32, 32, 32, 32, 44  # one output ignores its inputs, and stays high
    again = solve(board, IRIS, 2000, start=start)
    assert again.writes > 1
    assert np.corrcoef(start[:20], again.codes[:20])[0, 1] > 0.7


@pytest.mark.usefixtures("brief_searches")
def test_an_impossible_goal_stalls_with_a_bounded_store_and_good_weights():
    twins = []
    result = at.train(
        PlainBoard(0.01), IMPOSSIBLE, recording(twins), patience=150, options={"memory": 64}
    )
    assert result.reason == "stalled" and result.accuracy > 0.75
    assert twins[0].status().reads > len(twins[0].learner.readings) == 64


def test_unknown_wiring_is_refused():
    board = PlainBoard()
    board.spec = replace(board.spec, layers=None)
    with pytest.raises(at.InputError, match="twin needs the board's wiring"):
        at.train(board, XOR, "twin")


def test_acquisition_reads_uncertain_rows_and_not_their_copies():
    rng = np.random.default_rng(0)
    task = at.Task.logic(np.zeros((4, 1)), np.ones(4))
    first, second = rng.normal(0, 0.3, (2, 32))
    outputs = np.stack([0.2 + first, 0.2 + first, 0.9 + 0 * first, 0.2 + second / 2], axis=1)
    asked = acquire(task, np.arange(4), outputs[..., None], 0.01, 2, rng)
    assert asked[0] in (0, 1) and asked[1] == 3


def test_slow_writes_are_made_less_often():
    task = at.builtin_task("parity4")
    quick, slow = (
        at.train(at.load_board("sim-rough", task, write_cost=cost), task, "twin")
        for cost in (1, 20)
    )
    assert slow.solved and slow.reads + 20 * slow.writes < 0.7 * (quick.reads + 20 * quick.writes)


@pytest.mark.parametrize(("name", "write_cost"), [("xor", 1), ("xor", 20), ("wine", 100)])
def test_a_board_that_is_as_its_schematic_is_written_once(name, write_cost):
    task = at.builtin_task(name, test_fraction=0)
    spec = at.BoardSpec(layers=(task.inputs.shape[1], 4, task.targets.shape[1]))
    board = at.SimulatedBoard(replace(spec, write_cost=write_cost), read_noise=0.01)
    assert solve(board, task, 1000).writes == 1


def test_no_wait_earns_a_confirmation_that_the_posterior_expects_to_fail():
    problem = Problem.of(at.BoardSpec(layers=(4, 4, 3)), IRIS)
    schedule = Twin(problem, np.random.default_rng(0), Twin.Options()).schedule
    schedule.reads, unused = 100_000, np.zeros(0)
    marginal = Forecast(unused, unused, unused, 0.02, 0.03, chance=0.1, plausible=True)
    assert schedule.worth_confirming(marginal, False, False)
    assert not schedule.worth_confirming(replace(marginal, hopeful=False), False, False)
