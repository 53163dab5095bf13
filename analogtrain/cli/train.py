"""`analogtrain train` and `analogtrain resume`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from analogtrain.cli.common import options as shared
from analogtrain.cli.common import task_options as tasks
from analogtrain.cli.common.flags import with_flags

if TYPE_CHECKING:
    from analogtrain.training.result import Result

MaxTime = Annotated[str | None, Option(metavar="TIME", help="Budget of time, as 90s, 15m or 2h.")]


def train(
    board: shared.BoardOrSim = None,
    address: shared.Address = None,
    task: tasks.Name = None,
    data: tasks.Data = None,
    target: tasks.Targets = None,
    ignore: tasks.Ignored = None,
    kind: tasks.Kind = None,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    test_fraction: tasks.TestFraction = None,
    method: Annotated[
        str | None,
        Option(
            metavar="M",
            help="auto (default), twin, surrogate, race, ibro, bro, ro, spsa or backprop. "
            "auto uses crossbar on large perceptrons.",
        ),
    ] = None,
    goal: tasks.Goal = None,
    readout: Annotated[
        str | None, Option(metavar="linear", help="Train a layer on the host with the board.")
    ] = None,
    seed: shared.Seed = None,
    max_reads: shared.MaxReads = None,
    max_writes: shared.MaxWrites = None,
    max_cell_writes: shared.MaxCellWrites = None,
    max_time: MaxTime = None,
    start: Annotated[
        Path | None,
        Option(
            metavar="RUN|FILE",
            help="Begin from a run's weights, board and data, or a file's weights.",
        ),
    ] = None,
    as_is: Annotated[
        bool, Option("--as-is", help="Begin from the levels that a bench holds now.")
    ] = False,
    reuse: Annotated[
        Path | None,
        Option(metavar="RUN|FILE", help="Reuse the readings of an earlier run, or a calibration."),
    ] = None,
    overrides: shared.Overrides = None,
    out: Annotated[
        Path | None, Option(metavar="RUN", help="The run folder; under runs/ by default.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print an SCPI bench's commands, and open nothing.")
    ] = False,
    as_json: shared.AsJson = False,
) -> None:
    """Train a board on a built-in task or on your own table."""
    from analogtrain.config.load import load_config
    from analogtrain.runs import train as library
    from analogtrain.runs.board_config import own_config
    from analogtrain.runs.folder import Run
    from analogtrain.runs.saving.create import fresh_path
    from analogtrain.runs.start.files import weights_file

    settings = shared.settings(
        overrides,
        address,
        method=method,
        readout=readout,
        seed=seed,
        max_reads=max_reads,
        max_writes=max_writes,
        max_cell_writes=max_cell_writes,
        max_time=max_time,
    )
    earlier = Run.open(start) if start and not weights_file(start) else None
    if earlier and board is None:  # its board, but not its method or its budgets
        config = own_config(earlier.path, earlier.manifest, settings, board_only=True)
    else:
        config = load_config(shared.board_or_sim(board), settings)
    dataset = tasks.choose(
        task,
        data,
        config.plan.goal if goal is None else goal,
        test_fraction,
        earlier,
        config.task,
        target=target,
        ignore=ignore,
        kind=kind,
        sheet=sheet,
        decimal=decimal,
    )
    if dry_run:
        from analogtrain.runs.dry_run import print_commands

        print_commands(config, dataset.task)
        return

    with shared.driver_prints_aside():
        result = library.train(
            config.build(dataset.task),
            dataset,
            **config.plan.model_dump(),
            options=config.options,
            start=earlier or start,
            as_is=as_is,
            reuse=reuse,
            progress=True,
            out=out or fresh_path(Path("runs"), dataset.task.name),
        )
    _finish(result, as_json)


def resume(
    run: shared.RunFolder,
    board: shared.OtherBoard = None,
    address: shared.Address = None,
    max_reads: shared.MaxReads = None,
    max_writes: shared.MaxWrites = None,
    max_cell_writes: shared.MaxCellWrites = None,
    max_time: MaxTime = None,
    overrides: shared.Overrides = None,
    as_json: shared.AsJson = False,
) -> None:
    """Continue a run that was interrupted or ran out of budget.

    Budgets are totals for the whole run.
    """
    from analogtrain.runs import train as library
    from analogtrain.runs.folder import Run

    before = Run.open(run).result
    with shared.driver_prints_aside():
        result = library.resume(
            run,
            max_reads=max_reads,
            max_writes=max_writes,
            max_cell_writes=max_cell_writes,
            max_time=max_time,
            board=board,
            overrides=shared.settings(overrides, address),
            progress=True,
        )
    if before and before.summary() == result.summary():
        shared.note("the run had already ended, so the board was not touched; this was its result")
    _finish(result, as_json)


def _finish(result: "Result", as_json: bool) -> None:
    from analogtrain.reporting.summary import summarise
    from analogtrain.runs.folder import Run

    board = Run.open(str(result.run)).identity
    shared.show(with_flags(summarise(result, board)), result.summary(), as_json)
    raise Exit(0 if result.solved else 1)
