"""A rough function's fit, its survey, and designs on it, on the simulated mesh."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

import analogtrain as at
from analogtrain.fitting import Readings
from analogtrain.fitting.function import FunctionFit
from analogtrain.methods.function.survey import Survey
from analogtrain.methods.twin.function import FunctionDesigner

IRIS = at.builtin_task("iris")


def mesh():
    board = at.load_board("mesh", IRIS, model="mesh_model.py")
    return board, board.model.for_board(board.spec), Readings(board.spec, 3, 500)


def read(board, readings, x, rng, count):
    codes, inputs = board.spec.to_codes(x), IRIS.inputs[rng.choice(IRIS.rows, count)]
    readings.add(codes, inputs, board.measure(codes, inputs))


def fitted(rng):
    board, model, readings = mesh()
    for x in model.random_weights(rng, 8):
        read(board, readings, x, rng, 7)
    fit = FunctionFit(model, 3)
    fit.restart(np.r_[board._cold, np.zeros(20)], readings)
    return board, readings, fit


def test_a_forecast_agrees_with_the_readings_just_made():
    board, readings, fit = fitted(rng := np.random.default_rng(0))
    for x in fit.model.random_weights(rng, 4):
        read(board, readings, x, rng, 13)
        forecast = fit.improve(readings).forecast(board.spec.rounded(x), readings.inputs[-13:])[0]
        assert np.mean((forecast.clip(-1, 1) - readings.outputs[-13:]) ** 2) < 0.007**2


def test_only_a_design_that_is_well_known_gives_way_to_a_distant_promise():
    _, readings, fit = fitted(rng := np.random.default_rng(0))
    posterior = fit.improve(readings)
    for spread, stays in (1, True), (0, False):
        designer = FunctionDesigner(IRIS, fit, posterior, rng, np.inf)
        held = designer.explore(np.zeros(20))
        members = held.outputs + spread * (held.members - held.outputs)
        held = replace(held, members=members, plausible=True, risk=0.08)
        assert (designer.search(held, 1) is held) == stays


def test_the_survey_drives_one_input_at_a_time():
    board, model, readings = mesh()

    def raw_at(x, inputs):
        return board.measure(board.spec.to_codes(x), inputs)

    probe = SimpleNamespace(task=IRIS, raw_at=raw_at)
    Survey(model).step(probe, readings, np.random.default_rng(0))
    assert np.count_nonzero(readings.inputs, axis=1).max() == 1
    assert np.abs(readings.inputs).max(axis=0).tolist() == [1] * 4
