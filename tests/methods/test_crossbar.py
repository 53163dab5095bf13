"""`crossbar` at a reduced size: `digits` on 64-70-10, which is just large enough for `auto`."""

import numpy as np
import pytest

import analogtrain as at
from analogtrain.methods.auto import Auto
from analogtrain.methods.base import Problem
from analogtrain.methods.crossbar import Crossbar

DIGITS = at.builtin_task("digits")
LAYERS = (64, 70, 10)


def board(name, layers=LAYERS, **physics):
    return at.load_board(name, DIGITS, layers=layers, chip_seed=7, **physics)


def mislabelled(share=0.3):
    """Each row twice, some with another label, so that no network can meet the goal."""
    rng = np.random.default_rng(0)
    labels = DIGITS.targets.argmax(axis=1)
    others = np.where(rng.random(len(labels)) < share, (labels + 1) % 10, labels)
    return at.Task.classify(np.tile(DIGITS.inputs, (2, 1)), np.r_[labels, others], 0.99)


def auto_for(spec, task):
    return Auto(Problem.of(spec, task), np.random.default_rng(0), Auto.Options())


@pytest.mark.parametrize(
    ("name", "layers", "noise"),
    [
        ("sim", LAYERS, None),
        ("reram", LAYERS, pytest.approx(0.051, rel=0.35)),
        ("sim-rough", (64, 48, 40, 12), None),
    ],
)
def test_auto_trains_a_large_board_in_a_few_writes(name, layers, noise):
    result = at.train(board(name, layers), DIGITS, max_writes=20)
    assert result.solved and result.used == "crossbar" and "using crossbar" in result.notes[0]
    assert result.test_accuracy > 0.92 and result.writes < 10
    assert result.write_noise == noise


def test_rectifiers_on_noisy_cells_are_trained_by_the_signs_of_their_outputs():
    chip = board("pcm", activation=("rectifier", "linear"))
    result = at.train(chip, DIGITS.with_goal("best"), max_writes=20)
    assert result.write_noise == pytest.approx(0.038, rel=0.5)
    assert any("only their signs" in note for note in result.notes) and result.accuracy > 0.97


@pytest.mark.parametrize("bow", [-0.15, 0.15])
def test_a_shifted_zero_is_found(bow):
    result = at.train(board("sim", bow=bow), DIGITS)
    assert result.solved and result.test_accuracy > 0.94


def test_only_large_classifiers_with_signed_weights_go_to_crossbar():
    regression = at.Task.regress(DIGITS.inputs, DIGITS.targets)
    for spec, task, used in [
        (at.BoardSpec(layers=LAYERS), DIGITS, "crossbar"),
        (at.BoardSpec(layers=(64, 16, 10)), DIGITS, "twin"),
        (at.BoardSpec(layers=LAYERS, unipolar=True), DIGITS, "twin"),
        (at.BoardSpec(layers=LAYERS), regression, "twin"),
    ]:
        assert auto_for(spec, task).used() == used


def test_a_run_that_twin_began_stays_with_twin():
    auto = auto_for(at.BoardSpec(layers=LAYERS), DIGITS)
    auto.twin.schedule.reads = 10
    assert auto.used() == "twin"


def test_a_goal_out_of_reach_ends_the_run_and_spares_noisy_cells():
    chip = board("pcm")
    written, write = [], chip.write_weights
    chip.write_weights = lambda codes: (written.append(codes), write(codes))
    result = at.train(chip, mislabelled(), max_writes=1000)
    assert (result.solved, result.reason, result.used) == (False, "stalled", "crossbar")
    assert "out of reach" in result.notes[-1] and "asks too much" in result.notes[-1]
    assert result.accuracy > 0.78 and result.writes < 10
    design = written[5]
    assert all(np.mean(codes != design) < 0.05 for codes in written[5:])


def test_a_mend_makes_up_for_large_offsets():
    designs = []

    class Watched(Crossbar):
        def _review(self, probe):
            designs.append(self._problem.spec.to_codes(self.x))
            super()._review(probe)

    chip = board("sim", (64, 12, 10), neuron_offset=2.5)
    result = at.train(chip, DIGITS.with_goal(1.0), Watched)
    before, after = (
        DIGITS.accuracy(chip.true_outputs(codes, DIGITS.inputs))
        for codes in (designs[0], result.codes)
    )
    assert 1 - after < 0.9 * (1 - before)


def test_wrong_wiring_is_named():
    chip = board("sim", flipped=0.5)
    result = at.train(chip, DIGITS)
    assert not result.solved and "check the stated wiring" in result.notes[-1]


def test_frozen_cells_and_one_output():
    task = at.Task.classify(DIGITS.inputs, DIGITS.targets.argmax(axis=1) % 2, 0.95)
    spec = at.BoardSpec(layers=(64, 80, 1), frozen={5: 255, 5280: 128}, activation="logistic")
    result = at.train(at.SimulatedBoard(spec, read_noise=0.01), task)
    assert result.solved and result.used == "crossbar" and result.codes[5] == 255


def test_a_poor_start_is_replaced_and_a_good_one_is_kept():
    task = mislabelled()
    first = at.train(board("sim"), task, start=np.full(5260, 128))
    assert first.accuracy > 0.8
    again = at.train(board("sim"), task, start=first.codes)
    assert again.accuracy > first.accuracy - 0.01


@pytest.fixture(scope="module")
def whole():
    return at.train(board("pcm"), mislabelled(), max_writes=20)


def test_a_run_rebuilt_at_every_step_ends_as_an_unbroken_one(whole):
    class Rebuilt(Auto):
        def step(self, probe):
            other = Auto(self._problem, np.random.default_rng(99), Auto.Options())
            other.set_state(self.get_state())
            try:
                other.step(probe)
            finally:
                self.set_state(other.get_state())

    broken = at.train(board("pcm"), mislabelled(), Rebuilt, max_writes=20)
    assert (whole.reads, whole.writes) == (broken.reads, broken.writes)
    assert np.array_equal(whole.codes, broken.codes)


def test_a_saved_run_resumes(whole, tmp_path):
    def interrupt(progress):
        if progress.writes == 6:
            raise KeyboardInterrupt

    task = mislabelled()
    with pytest.raises(KeyboardInterrupt):
        at.train(board("pcm"), task, max_writes=20, out=tmp_path / "run", callbacks=[interrupt])
    assert np.array_equal(at.resume(tmp_path / "run", board("pcm")).codes, whole.codes)


def test_the_smallest_write_budget_still_leaves_the_design():
    assert at.train(board("reram"), DIGITS, max_writes=6).test_accuracy > 0.92
    with pytest.raises(at.InputError, match="max_writes = 5 is too small"):
        at.train(board("reram"), DIGITS, max_writes=5)


def test_a_start_on_cells_that_wear_is_kept_if_the_writes_could_not_replace_it(whole):
    result = at.train(
        board("pcm"), mislabelled().with_goal(0.8), start=whole.codes // 2, max_writes=7
    )
    assert (result.reason, result.writes) == ("writes", 1)


def test_a_driver_that_rewrites_every_noisy_cell_gets_no_mend():
    result = at.train(board("pcm", rewrites_all=True), mislabelled(), max_writes=20)
    assert result.writes == result.cell_writes == 6 and result.accuracy > 0.78
