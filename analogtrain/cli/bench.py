"""`analogtrain bench`."""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from analogtrain.cli.common import options as shared
from analogtrain.cli.common import study_options as study
from analogtrain.errors import InputError

Names = list[str] | None
BOARDS = "A board or config; sim-rough by default. Repeatable."
TASKS = "A built-in task, or `suite`. Repeat it, or use commas."
METHODS = "A method, or a peer such as host-backprop or cma. Repeat it, or use commas."
READS = "Budget of each run; the suite's, or 20,000 without --task."
WRITES = "Of a board, over all its runs; required where writes wear it."
KEYS = "A config key, or a method's: spsa.batch=1. Repeatable."


def bench(
    board: Annotated[Names, Option(metavar="NAME|FILE", help=BOARDS)] = None,
    address: shared.Address = None,
    task: Annotated[Names, Option("--task", "--tasks", metavar="NAME", help=TASKS)] = None,
    method: Annotated[Names, Option("--method", "--methods", metavar="M", help=METHODS)] = None,
    seeds: Annotated[
        int, Option(metavar="N", help="Runs of each; on a simulated board, each on its own chip.")
    ] = 5,
    max_reads: Annotated[int | None, Option(metavar="N", parser=shared.count, help=READS)] = None,
    max_writes: Annotated[int | None, Option(metavar="N", parser=shared.count, help=WRITES)] = None,
    overrides: Annotated[Names, Option("--set", metavar="KEY=VALUE", help=KEYS)] = None,
    out: study.Out = None,
    workers: study.Workers = None,
    scheduler: study.Scheduler = None,
    as_json: shared.AsJson = False,
) -> None:
    """Compare methods by the reads and writes that they need."""
    from analogtrain.studies.benchmark import files, summary
    from analogtrain.studies.benchmark.jobs import Benchmark, make_run, needs_hardware
    from analogtrain.studies.benchmark.suite import ROUGH, SUITE
    from analogtrain.studies.files import require_study_folder

    settings = shared.settings(overrides, address, max_reads=max_reads, max_writes=max_writes)
    tasks = [each for name in _split(task) for each in (SUITE if name == "suite" else [name])]
    with shared.driver_prints_aside():
        jobs = [
            job
            for name in dict.fromkeys(board or [ROUGH])
            for job in Benchmark(name, _split(method), tasks, seeds, settings).jobs()
        ]
        hardware = any(map(needs_hardware, jobs))
        if hardware and (scheduler or workers not in (None, 1)):
            raise InputError("a real board takes one run at a time: drop --workers and --scheduler")
        parent = study.study_folder(None, "")
        folder = study.study_folder(out, files.usual_folder_name(jobs, parent))
        require_study_folder(folder, (files.CSV, files.PLOT))
        engine = study.engine_for(folder, 1 if hardware else workers, scheduler)
        runs = engine.run(make_run, jobs, "bench")
    files.save_results(folder, runs)

    rows = summary.summarise(runs)
    boards = dict.fromkeys(row.board for row in rows)
    tables = [f"{b}\n\n{summary.table(r for r in rows if r.board == b)}\n" for b in boards]
    notes = [
        "Cost is reads + write cost x writes until `train` returns, of all runs over those solved.",
        "> marks a total with none solved." * any(not row.solved for row in rows),
        "On a real board a run is solved once `train` has confirmed it." * hardware,
        "* has tuned or stated options; the others run on defaults." * any(r.tuned for r in rows),
        f"Runs: {folder / files.CSV}   Plot: {folder / files.PLOT}",
    ]
    found = {"table": list(map(asdict, rows)), "runs": runs, "folder": str(folder)}
    shared.show("\n".join(filter(None, [*tables, *notes])), found, as_json)


def _split(lists: Names) -> list[str]:
    return [
        name.strip().lower() for text in lists or () for name in text.split(",") if name.strip()
    ]
