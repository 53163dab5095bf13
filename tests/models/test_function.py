"""`at.Model`: what it takes, and what it refuses before the board is touched."""

import numpy as np
import pytest

import analogtrain as at

RAMP = np.linspace(-1, 1, 24)[:, None]
WAVE = at.Task.regress(RAMP, 0.5 * np.sin(2 * RAMP + 1) + 0.2 * np.cos(4 * RAMP), rmse=0.03)
UNKNOWNS = {"offset": at.Phase(4), "span": at.Normal(3, 0.3, 4), "gain": at.Normal(0.3, 0.03)}


def fringes(p, weights, inputs):
    angles = inputs * [2, 2, 4, 4] + p["span"] * weights + p["offset"]
    return p["gain"] * np.sin(angles).sum(axis=1, keepdims=True)


class Chip(at.Backend):
    spec = at.BoardSpec(inputs=1, outputs=1, weights=4, weight_range=1.5)
    model = at.Model(fringes, **UNKNOWNS)

    def __init__(self):
        self.rng, self.weights = np.random.default_rng(0), None

    def write_weights(self, codes):
        self.weights = self.spec.to_weights(codes)

    def truth(self, inputs):
        heat = self.weights + 0.02 * np.roll(self.weights, 1)  # crosstalk, which the model lacks
        p = {"offset": [2.5, -3, 1.4, -2], "span": np.array([3.3, 2.8, 3.1, 2.6]), "gain": 0.28}
        return fringes(p, heat, inputs)

    def read_outputs(self, inputs):
        return self.truth(inputs) + self.rng.normal(0, 0.005, (len(inputs), 1))


def test_the_function_gets_each_unknown_in_its_shape():
    model = at.Model(
        fringes, function=at.Phase((2, 3)), self=at.Normal([1, 2], 0.1), one=at.Normal(5, 1)
    )
    p = model.prior.parameters(np.zeros(model.prior.size))
    assert {name: np.shape(value) for name, value in p.items()} == {
        "function": (2, 3),
        "self": (2,),
        "one": (),
    }
    assert (
        p["self"].tolist() == [1, 2] and model.prior.circular.tolist() == [True] * 6 + [False] * 3
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: at.Model("mesh"), "takes a function"),
        (lambda: at.Model(fringes, span=(7, 1)), "span must be at.Phase"),
        (lambda: at.Model(fringes, span=at.Normal(7, 0)), "span needs .* positive spread"),
        (
            lambda: at.Model(fringes, a=at.Phase(300), b=at.Phase(201)),
            "up to 500 unknowns, not 501",
        ),
        (lambda: at.Phase((10**6, 10**6)), "up to 500 unknowns"),
        (lambda: at.Phase(2.5), "whole number"),
        (lambda: at.Normal([1, 2], 1, 3), "broadcast"),
    ],
)
def test_a_bad_statement_is_refused(make, message):
    with pytest.raises(at.InputError, match=message):
        make()


def scaling_in_place(p, weights, inputs):
    weights *= p["span"]
    return inputs


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda p, w, x: p["typo"], r"KeyError: 'typo' \(test_function.py, line \d+\)"),
        (lambda p, w: w, "TypeError"),
        (lambda p, w, x: x[:, 0], r"= \(7, 1\), not \(7,\)"),
        (lambda p, w, x: None, "not None"),
        (lambda p, w, x: np.sqrt(x - 2), "NaN"),
        (lambda p, w, x: 1j * x, "complex"),
        (scaling_in_place, "changes its argument weights"),
        (lambda p, w, x: x * w[0, 0], "rows must not mix"),
        (lambda p, w, x: np.random.default_rng().normal(x), "leave noise out"),
    ],
)
def test_a_broken_function_is_refused_before_the_board_is_touched(function, message):
    chip = Chip()
    chip.model = at.Model(function, **UNKNOWNS)
    with pytest.raises(at.InputError, match=message):
        at.train(chip, WAVE)
    assert chip.weights is None


def test_a_bare_function_is_not_passed_over_in_silence():
    chip = Chip()
    chip.model = fringes
    with pytest.raises(at.InputError, match=r"at.Model\(fringes"):
        at.train(chip, WAVE)


@pytest.mark.parametrize(("method", "reads"), [("auto", 200), ("backprop", 1000)])
def test_phases_anywhere_on_the_circle_are_found(method, reads):
    chip = Chip()
    result = at.train(chip, WAVE, method, max_reads=reads)
    assert result.solved and "race" not in result.used and WAVE.met(chip.truth(RAMP))


def test_an_error_of_your_own_takes_a_few_passes():
    chip = Chip()
    task = at.Task.minimize(RAMP, lambda y: float(np.mean((y - WAVE.targets) ** 2)), goal=0.03**2)
    result = at.train(chip, task, max_reads=2000)
    assert result.solved and result.writes < 25 and WAVE.met(chip.truth(RAMP))


def test_a_model_needs_neither_unknowns_nor_the_right_scale():
    p = {"offset": [2.4, -2.9, 1.4, -2.1], "span": 3, "gain": 0.2}
    chip = Chip()
    chip.model = at.Model(lambda _, weights, inputs: fringes(p, weights, inputs) + 0.1)
    assert at.train(chip, WAVE, "twin", max_reads=300).solved


@pytest.mark.parametrize("failure", [lambda: 1 / 0, lambda: np.nan])
def test_a_model_that_fails_later_does_not_lose_the_run(failure):
    chip = Chip()

    def brittle(p, weights, inputs):
        return fringes(p, weights, inputs) * (1 if chip.weights is None else failure())

    chip.model = at.Model(brittle, **UNKNOWNS)
    result = at.train(chip, WAVE, max_reads=20_000)
    assert result.solved and "taken to predict zero" in result.notes[0]


def test_calibrate_finds_the_unknowns_and_a_later_run_starts_from_them(tmp_path):
    found = at.calibrate(Chip())
    assert found.error < found.nominal_error / 5 and "offset[3]" in repr(found)
    misses = np.angle(np.exp(1j * (found.values["offset"] - [2.5, -3, 1.4, -2])))
    assert np.all(np.abs(misses) < 4 * found.stds["offset"]) and found.stds["offset"].max() < 0.1
    assert not found.determined["gain"]  # it acts only with the output's own gain
    codes = np.array([10, 200, 90, 140])
    assert found.board().measure(codes, RAMP) == pytest.approx(
        Chip().measure(codes, RAMP), abs=0.15
    )

    found.save(tmp_path / "unknowns.toml")
    chip = Chip()
    chip.model = chip.model.calibrated(tmp_path / "unknowns.toml")
    result = at.train(chip, WAVE)
    assert result.solved and result.writes <= 4 < at.train(Chip(), WAVE).writes
    chip.model = at.Model(fringes, **UNKNOWNS, more=at.Phase()).calibrated(
        tmp_path / "unknowns.toml"
    )
    with pytest.raises(at.InputError, match="0 values of 'more'"):
        at.train(chip, WAVE)


def test_a_run_resumes_to_the_same_result_from_amid_the_survey(tmp_path):
    task = at.builtin_task("xor")

    def board():
        return at.load_board("mesh", task, model="mesh_model.py", write_cost=4)

    def interrupt(progress):
        raise KeyboardInterrupt

    whole = at.train(board(), task)
    with pytest.raises(KeyboardInterrupt):
        at.train(board(), task, out=tmp_path / "run", callbacks=interrupt)
    resumed = at.resume(tmp_path / "run")
    assert whole.solved and whole.used == "twin"
    assert (resumed.reads, resumed.codes.tolist()) == (whole.reads, whole.codes.tolist())


def test_a_useless_model_hands_its_readings_to_the_surrogate():
    chip = Chip()
    chip.model = at.Model(lambda p, w, x: np.sin(9 * x + p["a"] - 7 * w[:, :1]), a=at.Phase())
    result = at.train(chip, WAVE, max_reads=5000)
    assert result.solved and result.used == "twin, then surrogate"
    assert "no values were found" in result.notes[0]


def test_a_model_that_may_be_in_volts_is_told_what_it_gets():
    def notes(**spec):
        def source(top):
            return at.Source(lambda v: 0, limits=(0, top), safe=0, slew_rate="unlimited", unit="V")

        model = at.Model(lambda p, weights, inputs: p["gain"] * inputs, gain=at.Normal(1, 0.1))
        meter = at.Meter(lambda: 0.5, range=(0, 1))
        rig = at.Rig([source(5), source(5)], [source(1)], [meter], model=model, **spec)
        task = at.Task.regress([[0.0], [1.0]], [0.0, 0.0], rmse=0.1)
        return str(at.train(rig, task, max_reads=40).notes)

    assert "-4 to 4, while weight 0 goes from 0 to 5 V" in (told := notes())
    assert "weight_range=5 and unipolar" in told
    assert "given weights" not in notes(weight_range=5, unipolar=True)
