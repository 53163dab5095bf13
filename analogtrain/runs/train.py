"""`train` and `resume`, as Python callers and the command line use them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from analogtrain.arrays import Ints
from analogtrain.board import Backend
from analogtrain.config.load import Config, config_of
from analogtrain.errors import InputError, as_flag, as_path, literal, require_type
from analogtrain.methods.base import Method
from analogtrain.reporting.progress import showing_progress
from analogtrain.runs.board_config import require_same_ranges
from analogtrain.runs.folder import UNNAMED, Run, resume_own_loop
from analogtrain.runs.job import Job
from analogtrain.runs.ranges import restore_ranges
from analogtrain.runs.reuse import open_source
from analogtrain.runs.saving.create import locked
from analogtrain.runs.start import read_start
from analogtrain.tasks.dataset import Dataset, Scaling, task_of
from analogtrain.tasks.goals import RowGoal
from analogtrain.tasks.task import Task
from analogtrain.training.result import Result
from analogtrain.training.session import connected
from analogtrain.training.settings import TrainSettings
from analogtrain.training.trainer import Callback
from analogtrain.validation import validate

BUDGETS = ("max_reads", "max_writes", "max_cell_writes", "max_time", "patience")


def train(
    backend: Backend,
    task: Task | Dataset,
    method: str | type[Method] = "auto",
    *,
    seed: int = 0,
    max_reads: int | None = None,
    max_writes: int | None = None,
    max_cell_writes: int | None = None,
    max_time: float | str | None = None,
    patience: int | None = None,
    extrapolate: bool | None = None,
    readout: str | None = None,
    options: Mapping[str, Any] | None = None,
    start: Any = None,
    as_is: bool = False,
    reuse: Any = None,
    callbacks: Sequence[Callback] = (),
    progress: bool = False,
    out: str | os.PathLike[str] | None = None,
) -> Result:
    """Train the board until fresh readings meet the task's goal, or a budget is spent.

    `options` go to the method. `start` is codes, a `Result`, a run folder, a file of weights,
    layers as [(w1, b1), (w2, b2)], a PyTorch module or state dict, or a scikit-learn MLP.
    `as_is` begins from the weights that the board holds, where it can read them back.
    `reuse` is an earlier run or a calibration of this board, whose readings then need not be made.
    Each callback gets a `Progress` after every step, and may raise `Stop`. Nothing is shown unless
    `progress` is set, and nothing is stored unless `out` names a folder.
    `readout="linear"` trains a layer on the host with the board, from all the board's outputs to
    the task's. A backend from `load_board` brings its config's `[board]` table, and no other.
    """
    if isinstance(task, Backend):
        raise InputError("the board comes first: train(backend, task)")
    kind = _own_method(method)
    settings = {
        "method": kind.__name__ if kind else method,
        "seed": seed,
        "max_reads": max_reads,
        "max_writes": max_writes,
        "max_cell_writes": max_cell_writes,
        "max_time": max_time,
        "patience": patience,
        "extrapolate": extrapolate,
        "readout": readout,
    }
    plan = validate(TrainSettings, settings, "train")
    dataset = task if isinstance(task, Dataset) else _unscaled(task_of(task))
    config = config_of(backend, dataset.task)
    require_type("options", options, Mapping | None, "a dict of the method's options")
    source = None if reuse is None else open_source(reuse)
    as_is = as_flag("`as_is`", as_is)
    codes = _held_codes(backend, start) if as_is else read_start(start, backend)
    if isinstance(source, Run):
        restore_ranges(source, backend)
    job = Job(dataset, plan, dict(options or {}), codes, config, kind, source)
    with _reporting(callbacks, progress, dataset.task) as listed:
        return job.run(backend, listed, None if out is None else as_path("out", out))


def resume(
    run: str | os.PathLike[str],
    backend: Backend | None = None,
    *,
    task: Task | Dataset | None = None,
    method: type[Method] | None = None,
    max_reads: int | None = None,
    max_writes: int | None = None,
    max_cell_writes: int | None = None,
    max_time: float | str | None = None,
    patience: int | None = None,
    board: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    callbacks: Sequence[Callback] = (),
    progress: bool = False,
) -> Result:
    """Continue a run folder. Budgets are totals for the whole run.

    The board comes from the run's config as it is now, with `overrides`, or from the config
    `board`, or is `backend`. A finished run is returned as it is, unless it missed and a budget is
    raised. A run of your own `Method` subclass needs that class again, as `method`, and a
    run of your own `Task` subclass or loss needs that task again, as `task`.
    """
    kind = _own_method(method)
    with locked(Run.open(run).path):
        earlier = Run.open(run, task)  # again, now that nobody else can write it
        dataset, saved, result = earlier.dataset, earlier.settings, earlier.result
        is_own = backend is None and board is None and kind is None  # the config has the run's plan
        if backend is None and board is None and earlier.identity == UNNAMED:
            raise InputError(
                f"{earlier.path} was measured by your own loop; use {resume_own_loop(earlier.path)}"
            )
        if backend is None:
            config: Config | None = earlier.config(board, overrides, board_only=not is_own)
        else:
            config = config_of(backend, dataset.task)
        settings, options = saved["train"], saved["method"]
        if config:
            require_same_ranges(earlier.path, earlier.manifest, config)
            if is_own:
                settings, options = config.plan.model_dump(), config.options
        limits = max_reads, max_writes, max_cell_writes, max_time, patience
        given = dict(zip(BUDGETS, limits, strict=True))
        asked = given | {"method": kind.__name__ if kind else method}
        plan = validate(
            TrainSettings, settings | {k: v for k, v in asked.items() if v is not None}, "resume"
        )
        changed = {key for key, value in plan if value != saved["train"].get(key)}
        if changed - set(BUDGETS) or options != saved["method"]:
            raise InputError(
                "a resumed run keeps its method, seed and options; to change them, "
                f"begin a new run with `train(start={literal(earlier.path)})`"
            )
        if result and (result.reason == "goal" or not (changed or result.reason == "stopped")):
            return result
        if result and result.reason == "stalled" and "patience" not in changed:
            plan = plan.model_copy(
                update={"patience": plan.read_budget(earlier.spec, earlier.task)}
            )
        plan.require_more_than(earlier.cost, earlier.spec, earlier.task, changed)
        start = None if (first := earlier.manifest["start"]) is None else np.asarray(first)
        if not earlier.checkpoint["training"]:  # all are damaged: go on from the weights alone
            left = result.codes if result else earlier.checkpoint["codes"]
            start = start if left is None else left
        if backend is None:
            assert config is not None
            backend = config.build(dataset.task)
        job = Job(dataset, plan, options, start, config, kind)
        with _reporting(callbacks, progress, dataset.task) as listed:
            return job.run(backend, listed, earlier=earlier)


def _own_method(method: object) -> type[Method] | None:
    return method if isinstance(method, type) and issubclass(method, Method) else None


def listed_callbacks(callbacks: Iterable[Callback] | Callback | None) -> list[Callback]:
    listed = (
        list(callbacks) if isinstance(callbacks, Iterable) else [callbacks] if callbacks else []
    )
    if not all(map(callable, listed)):
        raise InputError(f"callbacks must be functions of a Progress, not {callbacks!r:.60}")
    return listed


@contextmanager
def _reporting(
    callbacks: Sequence[Callback], progress: bool, task: Task
) -> Iterator[list[Callback]]:
    listed = listed_callbacks(callbacks)
    with showing_progress(task) if as_flag("progress", progress) else nullcontext() as show:
        yield [*listed, show] if show else listed


def _held_codes(backend: Backend, start: Any) -> Ints:
    if start is not None:
        raise InputError("`as_is` and `start` both say where to begin; choose one")
    with connected(backend, safe_on_failure=False):
        return backend.spec.checked_codes(backend.read_weights())


def _unscaled(task: Task) -> Dataset:
    """A bare task is already in the board's units, so its scaling changes nothing."""
    inputs, outputs = task.inputs.shape[1], 1 if task.classes else task.targets.shape[1]
    names = tuple(f"x{n + 1}" for n in range(inputs))
    scaling = Scaling(names, (), (-1.0,) * inputs, (1.0,) * inputs).with_plain_targets(outputs)
    if isinstance(task.goal, RowGoal):  # labels have no range
        scaling = replace(scaling, target_low=(), target_high=())
    return Dataset(task, scaling)
