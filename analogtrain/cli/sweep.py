"""`analogtrain sweep`."""

from typing import Annotated, Any

from typer import Option

from analogtrain.cli.common import options as shared
from analogtrain.cli.common import study_options as study
from analogtrain.cli.common import task_options as tasks
from analogtrain.errors import InputError

Names = list[str] | None
VARY_HELP = (
    "A config key, as weight_bits=3..8 or read_noise=0,0.02,0.1. Repeatable: put first the key "
    "that costs you most."
)


def sweep(
    vary: Annotated[Names, Option(metavar="KEY=VALUES", help=VARY_HELP)] = None,
    method: Annotated[
        Names, Option("--method", "--methods", metavar="M,M", help="The config's by default.")
    ] = None,
    board: shared.Board = "sim",
    task: tasks.Name = None,
    data: tasks.Data = None,
    target: tasks.Targets = None,
    ignore: tasks.Ignored = None,
    kind: tasks.Kind = None,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    test_fraction: tasks.TestFraction = None,
    goal: tasks.Goal = None,
    success: Annotated[
        str, Option(metavar="RATE", help="Share of runs that a setting must solve.")
    ] = "90%",
    seeds: Annotated[int, Option(metavar="N", help="Runs a setting, each on another chip.")] = 20,
    seed: Annotated[int, Option(metavar="N", help="The first of those seeds.")] = 0,
    max_reads: shared.MaxReads = None,
    max_writes: shared.MaxWrites = None,
    overrides: shared.Overrides = None,
    workers: study.Workers = None,
    scheduler: study.Scheduler = None,
    out: study.Out = None,
    as_json: shared.AsJson = False,
) -> None:
    """Find the cheapest board that still trains.

    It varies config keys over many simulated chips.
    """
    from analogtrain.config.task import fraction
    from analogtrain.studies.files import require_study_folder, write_files
    from analogtrain.studies.sweep import Sweep, report
    from analogtrain.studies.sweep.axes import parse_axes

    if not (vary or method):
        raise InputError("say what to vary, as in --vary weight_bits=3..8 --vary read_noise=0,0.05")
    table: dict[str, Any] = {"target": target, "ignore": ignore, "kind": kind, "sheet": sheet}
    dataset = tasks.choose(task, data, goal, test_fraction, decimal=decimal, **table)
    asked = Sweep(
        dataset,
        parse_axes(vary or ()),
        [name for names in method or () for name in names.replace(",", " ").split()],
        board,
        shared.settings(overrides, max_reads=max_reads, max_writes=max_writes),
        seeds,
        seed,
        fraction(success, "--success"),
    )
    folder = study.study_folder(out, asked.folder_name())
    require_study_folder(folder, report.FILES)
    results = asked.run(study.engine_for(folder, workers, scheduler))
    write_files(folder, report.files(results))
    text = f"{report.text(results)}\n\n{', '.join(report.FILES)} are in {folder}"
    shared.show(text, results.summary() | {"folder": str(folder)}, as_json)
