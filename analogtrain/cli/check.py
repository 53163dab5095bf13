"""`analogtrain check` and `analogtrain calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from analogtrain.cli.common import options as shared
from analogtrain.cli.common import task_options as tasks
from analogtrain.cli.common.flags import with_flags

if TYPE_CHECKING:
    from analogtrain.config.load import Config
    from analogtrain.tasks.task import Task

BUDGETS = {"max_reads", "max_writes"}  # from the options, or else from the config's `[train]`
Seed = Annotated[int, Option(metavar="N", help="Seed of the weights and patterns that are tried.")]


def check(
    board: shared.BoardOrSim = None,
    address: shared.Address = None,
    task: tasks.Name = None,
    data: tasks.Data = None,
    target: tasks.Targets = None,
    ignore: tasks.Ignored = None,
    kind: tasks.Kind = None,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    goal: tasks.Goal = None,
    watch: Annotated[
        str | None, Option(metavar="TIME", help="How long to watch for drift; 2s by default.")
    ] = None,
    seed: Seed = 0,
    max_reads: shared.MaxReads = None,
    max_writes: shared.MaxWrites = None,
    overrides: shared.Overrides = None,
    as_json: shared.AsJson = False,
) -> None:
    """Test a board's driver, noise, speed and weights.

    It overwrites the weights. Exit status: 0 no fault, 1 budget spent first, 3 a fault found.
    """
    from analogtrain.diagnostics.check import run as study
    from analogtrain.reporting.progress import showing_counts

    board = shared.board_or_sim(board)
    config = _config(board, address, overrides, max_reads, max_writes)
    reading = {"target": target, "ignore": ignore, "kind": kind, "sheet": sheet, "decimal": decimal}
    chosen = _task(config, task, data, goal=goal, **reading)
    with shared.driver_prints_aside(), showing_counts() as progress:
        backend, budget = config.build(chosen), config.plan.model_dump(include=BUDGETS)
        checkup = study.check(backend, chosen, seed=seed, watch=watch, progress=progress, **budget)
    shared.show(with_flags(str(checkup)), checkup.summary(), as_json)
    raise Exit(3 if checkup.faulty else 0 if checkup.complete else 1)


def calibrate(
    board: shared.BoardOrSim = None,
    address: shared.Address = None,
    task: tasks.Name = None,
    data: tasks.Data = None,
    target: tasks.Targets = None,
    ignore: tasks.Ignored = None,
    kind: tasks.Kind = None,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    goal: tasks.Goal = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The config to write; calibrated.toml by default.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
    seed: Seed = 0,
    max_reads: shared.MaxReads = None,
    max_writes: shared.MaxWrites = None,
    overrides: shared.Overrides = None,
    as_json: shared.AsJson = False,
) -> None:
    """Fit a simulated copy of a board, to rehearse on.

    It overwrites the board's weights, and writes the copy as a config. For a board with a
    model of your own, it writes the model's fitted unknowns.
    """
    from analogtrain.diagnostics.calibrate import run as study
    from analogtrain.diagnostics.calibrate.function import ModelCalibration
    from analogtrain.reporting.progress import showing_counts
    from analogtrain.runs.output import check_writable, unused_name
    from analogtrain.text import quoted

    board = shared.board_or_sim(board)
    config = _config(board, address, overrides, max_reads, max_writes)
    reading = {"target": target, "ignore": ignore, "kind": kind, "sheet": sheet, "decimal": decimal}
    chosen = _task(config, task, data, goal=goal, **reading)
    path = out or unused_name("calibrated.toml")
    sources = [Path(board), Path(f"{board}.toml"), *([data] if data else [])]
    check_writable(path, force=force, sources=sources)
    with shared.driver_prints_aside(), showing_counts() as progress:
        backend, budget = config.build(chosen), config.plan.model_dump(include=BUDGETS)
        calibration = study.calibrate(backend, chosen, seed=seed, progress=progress, **budget)
    path = out or unused_name("calibrated.toml")  # the name may have been taken meanwhile
    calibration.save(path, force=force)
    advice = f"Wrote {path}. Rehearse with: analogtrain train --board {quoted(path)}"
    if isinstance(calibration, ModelCalibration):
        advice = f"Wrote {path}. Train from it with: --set calibration={quoted(path.resolve())}"
    shared.show(f"{calibration}\n{advice}", calibration.summary() | {"config": str(path)}, as_json)


def _task(config: "Config", name: str | None, data: Path | None, **reading: Any) -> "Task | None":
    if name or data or config.task.name or config.task.data or any(reading.values()):
        return tasks.choose(name, data, table=config.task, **reading).task
    return None


def _config(
    name: str,
    address: str | None,
    overrides: list[str] | None,
    max_reads: int | None,
    max_writes: int | None,
) -> "Config":
    from analogtrain.config.load import load_config

    settings = shared.settings(overrides, address, max_reads=max_reads, max_writes=max_writes)
    return load_config(name, settings)
