"""Boards whose readings depend on what came before, and boards with slow noise."""

from contextlib import suppress
from itertools import pairwise, permutations

import numpy as np
import pytest
from scipy.signal import lfilter

import analogtrain as at
from analogtrain.inference.evaluate import evaluate
from analogtrain.inference.setup import Setup
from analogtrain.tasks.dataset import Dataset, Scaling
from analogtrain.training.measurement import Measurer
from analogtrain.training.notes import Notes
from analogtrain.training.session import Interrupts
from analogtrain.training.verification.carry_over import carry_over, walk
from analogtrain.training.verification.verifier import Verifier

XOR = at.Task.logic([[-1, -1], [-1, 1], [1, -1], [1, 1]], [-1, 1, 1, -1])
LATE = [0, 1], [1]


COLD = {"nominal": False}  # a run long enough to be screened


def settling(share):
    return [1 - share], [1, -share]


class Filtered(at.Backend):
    """The board `sim`, with its outputs passed through a filter."""

    def __init__(self, taps, seed=0):
        self.board = at.load_board("sim", XOR, chip_seed=seed, noise_seed=seed)
        self.spec, self.taps, self.past, self.reads = self.board.spec, taps, np.zeros((1, 1)), 0

    def write_weights(self, codes):
        self.board.write_weights(codes)

    def read_outputs(self, inputs):
        outputs, self.past = lfilter(*self.taps, self.board.read_outputs(inputs), 0, self.past)
        self.reads += len(inputs)
        return outputs


class Wire(at.Backend):
    """Its output is a function of its input and the input before, plus AR(1) noise."""

    spec = at.BoardSpec(inputs=1, outputs=1, weights=1)

    def __init__(self, seed, respond=lambda now, before: now, rms=0.005, memory=0.0):
        white = np.random.default_rng(seed).normal(0, rms * (1 - memory**2) ** 0.5, 20_000)
        self.noise = iter(lfilter([1], [1, -memory], white)[1000:])
        self.respond, self.before, self.order = respond, 0.0, []

    def write_weights(self, codes):
        pass

    def read_outputs(self, inputs):
        outputs = []
        for now in inputs[:, 0]:
            outputs.append([self.respond(now, self.before) + next(self.noise)])
            self.before = now
            self.order.append(now)
        return np.array(outputs)


def confirms(board, task, seed=0, attempts=1, notes=None):
    measurer, rng = Measurer(board, Interrupts()), np.random.default_rng(seed)
    verifier = Verifier(measurer, task.for_board(1, 1), rng, notes or Notes())
    return any(verifier.verify(np.zeros(1, int)).solved for _ in range(attempts))


def logic(worst):
    return at.Task.logic([worst, 0.9, -0.8, -0.9], [1, 1, -1, -1])


def test_rows_are_read_in_random_order():
    board, inputs = Wire(0), np.linspace(0.3, 1, 200)
    assert confirms(board, at.Task.logic(inputs, np.ones(200)))
    assert 0.4 < np.mean(np.diff(board.order) > 0) < 0.6


@pytest.mark.parametrize("method", ["auto", "race", "ibro", "spsa"])
@pytest.mark.parametrize(("taps", "remedy"), [(LATE, "are late"), (settling(0.5), "Wait longer")])
@pytest.mark.usefixtures("brief_searches")
def test_a_late_or_slow_board_is_named_early(method, taps, remedy):
    board = Filtered(taps)
    with pytest.raises(at.BoardError, match=f"previous (pattern|write).*{remedy}"):
        at.train(board, XOR, method)
    assert board.reads < 3000


def test_four_rows_are_confirmed_after_each_other_row_in_thirteen_reads():
    boards = [Wire(seed, rms=0.0005) for seed in range(10)]
    for seed, board in enumerate(boards):
        assert confirms(board, logic(0.7), seed)
        assert set(pairwise(board.order[:13])) == set(permutations(set(board.order), 2))
    assert np.median([len(board.order) for board in boards]) == 13


@pytest.mark.parametrize("rows", [2, 5, 8])
def test_a_walk_takes_each_pair_of_rows_once(rows):
    order = walk(rows, 64, np.random.default_rng(0))
    assert sorted(pairwise(order)) == list(permutations(range(rows), 2))


def test_a_suspect_pair_is_not_confirmed_for_want_of_reads_to_try_it():
    for max_reads, confirmed in ((45, False), (400, True)):
        measurer = Measurer(Wire(0), Interrupts(), max_reads)
        verifier = Verifier(measurer, logic(0.7).for_board(1, 1), np.random.default_rng(0), Notes())
        verifier.make_last()
        verifier.lag.pairs_suspected = True
        assert verifier.verify(np.zeros(1, int)).solved == confirmed


@pytest.mark.parametrize("method", ["race", "auto"])
@pytest.mark.usefixtures("brief_searches")
def test_a_short_run_from_a_good_design_is_seldom_fooled_by_slow_inputs(method):
    class SlowInputs(at.SimulatedBoard):
        past = np.zeros((1, 2))

        def read_outputs(self, inputs):
            inputs, self.past = lfilter([0.7], [1, -0.3], inputs, 0, self.past)
            return super().read_outputs(inputs)

    false = 0
    for seed in range(20):
        board = SlowInputs(at.BoardSpec(layers=(2, 2, 1)), read_noise=0.005, noise_seed=seed)
        with suppress(at.BoardError):
            result = at.train(board, XOR, method, seed=seed, max_reads=70)
            blends = (0.7 * XOR.inputs + 0.3 * before for before in XOR.inputs)
            holds = all(XOR.met(board.true_outputs(result.codes, each)) for each in blends)
            false += result.solved and not holds
    assert false <= 1


def test_a_slight_lag_is_confirmed_with_a_note():
    result = at.train(Filtered(settling(0.05)), XOR)
    assert result.solved
    assert any("previous pattern" in note for note in result.notes)


@pytest.mark.parametrize(
    "respond",
    [
        lambda now, before: 0.9 * now + 0.1 * before,
        lambda now, before: 0.1 if now == 0.3 and before < 0 else now,
    ],
    ids=["linear", "in one row only"],
)
def test_a_row_that_is_right_only_on_average_ends_the_run(respond):
    for seed in range(5):
        with pytest.raises(at.BoardError, match="previous pattern"):
            confirms(Wire(seed, respond), logic(0.3), seed, attempts=100)


def test_a_regression_is_judged_after_the_most_harmful_pattern():
    def board():
        return Wire(0, lambda now, before: 0.95 * now + 0.05 * before)

    inputs = np.linspace(-0.8, 0.8, 30)  # the RMSE is 0.034 in random order, and 0.062 at worst
    assert confirms(board(), at.Task.regress(inputs, inputs, rmse=0.08))
    with pytest.raises(at.BoardError, match="enough to miss the goal"):
        confirms(board(), at.Task.regress(inputs, inputs, rmse=0.05), attempts=30)


@pytest.mark.parametrize(("worst", "met"), [(0.3, False), (0.6, True)])
def test_evaluate_names_a_lag_and_allows_for_it(worst, met):
    board = Wire(0, lambda now, before: 0.9 * now + 0.1 * before)
    dataset = Dataset(logic(worst), Scaling(("x",), ("y",), (-1,), (1,)))
    evaluation = evaluate(Setup(board, board.spec, np.array([0])), dataset)
    assert evaluation.goal_met == met
    assert any("previous pattern" in note for note in evaluation.notes)


@pytest.mark.usefixtures("brief_searches")
def test_writes_that_are_latched_late_are_named():
    class LateLatch(Filtered):
        held = None

        def write_weights(self, codes):
            self.board.write_weights(codes if self.held is None else self.held)
            self.held = codes

    named = 0
    for seed in (1, 4, 6, 9):
        board = LateLatch(settling(0.0))
        try:
            result = at.train(board, XOR, "race", seed=seed, max_reads=6000, options=COLD)
        except at.BoardError as error:
            named += "previous write" in str(error)
        else:
            assert not result.solved or XOR.met(board.board.true_outputs(result.codes, XOR.inputs))
    assert named >= 2


@pytest.mark.parametrize("memory", [0.8, 0.98])
def test_slow_noise_does_not_confirm_a_near_miss(memory):
    boards = (Wire(seed, rms=0.1, memory=memory) for seed in range(30))
    assert sum(confirms(board, logic(0.15), seed, 6) for seed, board in enumerate(boards)) <= 1


@pytest.mark.parametrize("memory", [0.0, 0.8, 0.98])
def test_slow_noise_confirms_room_to_spare_and_is_not_taken_for_lag(memory):
    notes = Notes()
    for seed in range(10):
        assert confirms(Wire(seed, rms=0.1, memory=memory), logic(0.7), seed, 20, notes)
    assert not notes.texts


def test_carry_over_measures_the_share_and_its_p_value_is_honest():
    rng, levels = np.random.default_rng(0), np.linspace(-1, 1, 5)[:, None]
    p_values = []
    for _ in range(300):
        rows, noise = rng.integers(5, size=100), lfilter([0.01], [1, -0.9], rng.normal(size=100))
        readings = levels[rows] + noise[:, None]
        p_values.append(carry_over(rows, readings, levels).p_value)
    assert 0.02 < np.mean(np.array(p_values) < 0.05) < 0.09
    seen = carry_over(rows, readings + 0.1 * levels[np.roll(rows, 1)], levels)
    assert seen.proven
    assert seen.share == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("seed", [5048, 5135, 5263])
def test_slow_inputs_that_harm_one_pair_of_patterns_are_not_confirmed(seed):
    class SlowInputs(at.Backend):
        def __init__(self):
            self.board = at.load_board("sim", XOR, chip_seed=seed, noise_seed=seed)
            self.spec, self.levels = self.board.spec, np.zeros(2)

        def write_weights(self, codes):
            self.board.write_weights(codes)

        def read_outputs(self, inputs):
            for pattern in inputs:
                self.levels = pattern[:] = 0.7 * pattern + 0.3 * self.levels
            return self.board.read_outputs(inputs)

    try:
        result = at.train(SlowInputs(), XOR, "race", seed=seed, max_reads=1500, options=COLD)
    except at.BoardError as error:
        assert "previous pattern" in str(error)
    else:
        assert not result.solved and any("previous pattern" in note for note in result.notes)
