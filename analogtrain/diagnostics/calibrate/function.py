"""Calibrating a board that has a model of the user's own: its unknowns, and their uncertainty."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from analogtrain.arrays import Floats
from analogtrain.backends.simulated.devices.base import DevicePhysics, SimulatedDevice
from analogtrain.board import BoardSpec
from analogtrain.diagnostics.calibrate.result import Figures, toml_text
from analogtrain.diagnostics.survey import Survey, rms
from analogtrain.fitting import Readings, one_thread
from analogtrain.fitting.function import FunctionFit, PhaseSearch
from analogtrain.models import Model
from analogtrain.models.calibration import SavedUnknowns, Unknown
from analogtrain.reporting.text_tables import aligned

ROWS, LEAST_POINTS = 3, 40  # patterns under a write, and writes
VALUES_PER_UNKNOWN, VALUES_PER_PHASE = 8, 30  # outputs that are read: whichever is more
MOST_SEARCHES, FOUND_MISFIT, SEARCH_GAIN = 40, 0.2, 0.9  # it ends at a good fit that gains no more
FITS = 6
UNDETERMINED = 0.3  # a std above this share of the prior's
SHOWN = 60  # unknowns in the printed table


def survey_size(model: Model) -> tuple[int, int]:
    """Operating points, and patterns at each."""
    values = max(VALUES_PER_UNKNOWN * model.prior.size, VALUES_PER_PHASE * model.phases.size)
    return max(LEAST_POINTS, -(-values // (ROWS * model.spec.outputs))), ROWS


class ModelBoard(SimulatedDevice):
    """A board that reads as a model's schematic says."""

    def __init__(self, model: Model, read_noise: float) -> None:
        super().__init__(model.spec, DevicePhysics.model_validate({"read_noise": read_noise}))
        self.model = model

    @staticmethod
    def count_weights(inputs: int, outputs: int) -> int:
        raise NotImplementedError("it has the size of the board that it copies")

    def respond(self, settings: Floats, inputs: Floats) -> Floats:
        outputs: Floats = (
            self.model.schematic().run(settings * self.spec.weight_range, inputs).outputs
        )
        return outputs


@dataclass(frozen=True, repr=False)
class ModelCalibration(Figures):
    """`values` and `stds` are by name, in each unknown's shape. `model` starts from them."""

    model: Model
    values: dict[str, Floats]
    stds: dict[str, Floats]
    determined: dict[str, Any]  # whether the readings fix each one on its own
    saved: SavedUnknowns

    def board(self) -> ModelBoard:
        return ModelBoard(self.model, self.noise * self.model.spec.samples**0.5)

    def toml(self) -> str:
        return self.heading() + toml_text(self.saved.model_dump())

    def summary(self) -> dict[str, Any]:
        unknowns = {
            name: {"value": value.tolist(), "std": self.stds[name].tolist()}
            for name, value in self.values.items()
        }
        return super().summary() | {"unknowns": unknowns}

    def __repr__(self) -> str:
        rows = [
            [
                name + (str(list(place)) if place else ""),
                f"{value[place]:.4g}",
                f"{self.stds[name][place]:.2g}",
                "" if self.determined[name][place] else "not fixed on its own",
            ]
            for name, value in self.values.items()
            for place in np.ndindex(value.shape)
        ]
        table = aligned([["unknown", "value", "std", ""], *rows[:SHOWN]], 1, "  ")
        more = f"\n  and {len(rows) - SHOWN} more" if len(rows) > SHOWN else ""
        return f"{super().__repr__()}\n{table}{more}"


def fit_and_test(
    model: Model, fitted: Survey, test: Survey, identity: str, rng: np.random.Generator
) -> dict[str, Any]:
    spec = model.spec
    readings = Readings(spec, spec.outputs, fitted.outputs.size)
    for point in zip(fitted.codes, fitted.inputs, fitted.outputs, strict=True):
        readings.add(*point)
    fit = FunctionFit(model, spec.outputs, thorough=True)
    with one_thread():
        if model.phases.size:
            fit.restart(_phases(model, readings, rng), readings)
        posterior = [fit.improve(readings) for _ in range(FITS)][-1]
    prior, std, spread = fit.model.prior, posterior.std, posterior.spread
    values = np.where(prior.circular, (fit.values + np.pi) % (2 * np.pi) - np.pi, fit.values)
    found = prior.parameters(values)

    def shaped(flat: Any) -> dict[str, Any]:
        return {name: flat[part].reshape(found[name].shape) for name, part in prior.parts.items()}

    def listed(flat: Floats, digits: int) -> list[float]:
        return [float(f"{each:.{digits}g}") for each in flat.ravel()]

    unknowns = {
        name: Unknown(
            value=listed(found[name], 7), std=listed(std[part], 2), spread=listed(spread[part], 2)
        )
        for name, part in prior.parts.items()
    }
    saved = SavedUnknowns(format=1, calibrated_board=identity, unknowns=unknowns)
    known = saved.applied_to(model)  # the error is that of the file as it is written
    return {
        "model": known,
        "values": {name: np.asarray(value) for name, value in found.items()},
        "stds": shaped(std),
        "determined": shaped(std < UNDETERMINED * prior.std),
        "saved": saved,
        "error": _error(known, spec, test),
        "nominal_error": _error(model, spec, test),
    }


def _phases(model: Model, readings: Readings, rng: np.random.Generator) -> Floats:
    search = PhaseSearch(model)
    for _ in range(MOST_SEARCHES):
        before = search.misfit
        search.improve(readings, rng)
        if FOUND_MISFIT > search.misfit > SEARCH_GAIN * before:
            break
    return search.values


def _error(model: Model, spec: BoardSpec, test: Survey) -> float:
    predicted = model.schematic().run(spec.to_weights(test.codes), test.inputs).outputs
    return rms(predicted.clip(-1, 1) - test.outputs)
