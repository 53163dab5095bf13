"""Readings from before a run: from the log of an earlier run, or from a calibration."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.backends.calibrated import CalibratedBoard
from analogtrain.board import BoardSpec
from analogtrain.config.load import load_board
from analogtrain.errors import InputError
from analogtrain.methods.base import EarlierReadings, Method
from analogtrain.models.calibration import SavedUnknowns
from analogtrain.runs.folder import Run
from analogtrain.runs.storage.files import load_tree, save_tree
from analogtrain.runs.storage.layout import REUSED
from analogtrain.tasks.task import Task
from analogtrain.training.measurement import OVERLOAD, BudgetSpent, Measurer, NoReading
from analogtrain.training.result import Result

UNKNOWNS = "a calibration of your own model holds its unknowns, and has no readings to `reuse`"
MOST_READINGS, MOST_VALUES = 5000, 10_000_000  # the second is of codes and inputs together
COPY_WRITES, COPY_ROWS = 250, 4  # that are read from a calibration's copy of the board
SPOTS, SPOT_REPEATS = 4, 4  # read again, at most; and repeats of each, where noise may be to blame
SPOT_VALUES = 3  # unsaturated outputs that must agree; another board seldom gives so many by luck
SPOT_CHANGE = 0.1  # the RMS change allowed beyond read noise, as a share of the outputs' spread
NOISE_MARGIN = 2.0  # times the variance that read noise explains
UNSATURATED = 0.9  # of the largest output; beyond it, any two boards read alike
Source = Run | CalibratedBoard


def open_source(reuse: Any) -> Source:
    """`reuse` is a run folder, a `Run` or a `Result`; or a calibration or its file."""
    if isinstance(reuse, Result):
        if reuse.run is None:
            raise InputError("that result has no log to `reuse`; train with `out` to keep one")
        reuse = reuse.run
    if isinstance(reuse, str | os.PathLike):
        is_config = Path(reuse).suffix.lower() == ".toml"
        if is_config and _holds_unknowns(Path(reuse)):
            raise InputError(f"{UNKNOWNS}; name {reuse} as the key calibration of the board")
        reuse = load_board(Path(reuse)) if is_config else Run.open(reuse)
    elif isinstance(getattr(reuse, "saved", None), SavedUnknowns):
        raise InputError(f"{UNKNOWNS}; write board.model = calibration.model")
    elif callable(getattr(reuse, "board", None)):  # a `Calibration`, which is of a higher layer
        reuse = reuse.board()
    if not isinstance(reuse, Source):
        raise InputError(f"`reuse` takes a run folder or a calibration, not {reuse!r:.60}")
    return reuse


def _holds_unknowns(path: Path) -> bool:
    with suppress(InputError):
        return bool(SavedUnknowns.read(path))
    return False


def earlier_readings(source: Source, spec: BoardSpec, task: Task) -> EarlierReadings:
    """A sample of what `source` knows, or an error if it is of another design of board.

    Where only a whole pass has an error, they are whole passes over the task's rows.
    """
    for name in ("inputs", "outputs", "weights", "levels", "frozen"):
        if (then := getattr(source.spec, name)) != getattr(spec, name):
            raise InputError(
                f"`reuse` is from a board with {name} = {then}, "
                f"but this one has {getattr(spec, name)}"
            )
    most = max(min(MOST_READINGS, MOST_VALUES // (spec.weights + spec.inputs)), SPOTS)
    if isinstance(source, CalibratedBoard):
        return _from_copy(source, task, most)
    logged = source.readings[(np.abs(source.readings.outputs) < OVERLOAD).all(axis=1)]
    whole = task.goal.whole
    logged = logged[-most:] if whole else logged[_evenly_spaced(len(logged), most)]
    # What that run reused counts too, so that each run adds to what is known of the board.
    parts = [p for p in (load_reused(source.path), logged) if p]
    if not parts:
        raise InputError(
            f"{source.path} has no readings to `reuse`: those of a simulator are not logged, "
            "nor were any by analogtrain 0.1.0"
        )
    codes, inputs, outputs = (
        np.concatenate([getattr(p, n) for p in parts]) for n in ("codes", "inputs", "outputs")
    )
    kept = _passes(codes, inputs, task, most) if whole else _evenly_spaced(len(codes), most)
    return EarlierReadings(codes[kept], inputs[kept], outputs[kept])


def _passes(codes: Ints, inputs: Floats, task: Task, most: int) -> Ints:
    """The places of the latest readings that make up passes, each under one set of codes."""
    starts: list[int] = []
    for start in np.flatnonzero((inputs == task.inputs[0]).all(axis=1)).tolist():
        rows = slice(start, start + task.rows)
        is_pass = np.array_equal(inputs[rows], task.inputs) and (codes[rows] == codes[start]).all()
        if is_pass and (not starts or start >= starts[-1] + task.rows):
            starts.append(start)
    latest = np.array(starts[-max(most // task.rows, 1) :], np.int64)
    return (latest[:, None] + np.arange(task.rows)).ravel()


def _evenly_spaced(count: int, most: int) -> Any:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def _from_copy(copy: CalibratedBoard, task: Task, most: int) -> EarlierReadings:
    """The task's rows, under weights from small to as large as trained ones."""
    spec, rng = copy.spec, np.random.default_rng(0)
    count = task.rows if task.goal.whole else COPY_ROWS
    writes = max(min(COPY_WRITES, most // count), 1)
    middle, sizes = spec.tops / 2, np.geomspace(0.1, 1, writes)[:, None]
    shares = rng.permutation(sizes) * rng.uniform(-1, 1, (writes, spec.weights))
    codes = spec.to_codes(spec.to_weights(middle * (1 + shares)))
    rows = rng.integers(task.rows, size=(writes, count))
    if task.goal.whole:
        rows[:] = np.arange(count)
    inputs = task.inputs[rows].astype(np.float64)
    outputs = np.concatenate([copy.measure(*point) for point in zip(codes, inputs, strict=True)])
    return EarlierReadings(codes.repeat(count, 0), inputs.reshape(-1, spec.inputs), outputs)


def why_unused(
    earlier: EarlierReadings, task: Task, method: Method, measurer: Measurer
) -> str | None:
    """None if the readings are of use. Only then are a few of them read again."""
    if not method.reuses():
        return "this method learns nothing from them on this board"
    if not len(earlier.inputs):
        return "an error of your own is read in whole passes, and they hold none over these rows"
    if not still_hold(earlier, measurer, task.rows if task.goal.whole else 1):
        return (
            "the board no longer gives them: it is another board, it has drifted, "
            "or its writes are noisy"
        )
    return None


def still_hold(earlier: EarlierReadings, measurer: Measurer, rows: int) -> bool:
    """Whether the board gives a few batches of `rows` again. Another or a drifted board fails."""
    outputs = earlier.outputs[:, : measurer.width].reshape(-1, rows, measurer.width)
    inputs, codes = earlier.inputs.reshape(len(outputs), rows, -1), earlier.codes[::rows]
    telling = np.abs(outputs) <= max(UNSATURATED * np.abs(outputs).max(), np.abs(outputs).min())
    counts = np.minimum(telling.sum(axis=(1, 2)), SPOT_VALUES)
    best = np.flatnonzero(counts == counts.max())
    spots = best[_evenly_spaced(len(best), SPOTS)][::-1]

    def change(spot: int) -> Floats:
        again: Floats = measurer.read(codes[spot], inputs[spot]) - outputs[spot]
        return np.extract(telling[spot], again)

    allowed = SPOT_CHANGE**2 * outputs.var()
    with suppress(BudgetSpent, NoReading):
        first = [change(spot) for spot in spots[: -(-SPOT_VALUES // counts.max())]]
        if np.mean(np.concatenate(first) ** 2) <= allowed:
            return True
        again = np.hstack([[change(spot) for _ in range(SPOT_REPEATS)] for spot in spots])
        noise = again.var(axis=0, ddof=1).mean() * (1 + 1 / SPOT_REPEATS)
        return bool(np.mean(again.mean(axis=0) ** 2) <= allowed + NOISE_MARGIN * noise)
    return False


def save_reused(folder: Path, earlier: EarlierReadings) -> None:
    codes = earlier.codes.astype(np.min_scalar_type(earlier.codes.max()))
    save_tree(folder / REUSED, vars(earlier) | {"codes": codes})


def load_reused(folder: Path) -> EarlierReadings | None:
    """None where the run reused nothing, or the file is damaged: a run can go on without."""
    with suppress(FileNotFoundError, InputError):
        saved = load_tree(folder / REUSED)
        return EarlierReadings(saved["codes"].astype(np.int64), saved["inputs"], saved["outputs"])
    return None
