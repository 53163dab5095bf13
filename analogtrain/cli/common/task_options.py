"""The options that choose a task, which train, check, calibrate and sweep share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from analogtrain.cli.common.options import note

if TYPE_CHECKING:
    from analogtrain.config.task import TaskSettings
    from analogtrain.runs.folder import Run
    from analogtrain.tasks.dataset import Dataset


def _task_names() -> list[str]:
    from analogtrain.tasks.builtin import TASK_NAMES

    return list(TASK_NAMES)


Name = Annotated[
    str | None,
    Option(
        "--task",
        metavar="NAME",
        help="A built-in task, as xor, parity4 or iris.",
        autocompletion=_task_names,
    ),
]
Data = Annotated[Path | None, Option(metavar="FILE", help="A CSV, TSV, xlsx, npz or IDX table.")]
Targets = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Column to learn; the last by default. Repeatable."),
]
Ignored = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Column to leave out. Repeatable.")
]
Kind = Annotated[
    str | None, Option(metavar="classify|regress", help="How to read a numeric target.")
]
TestFraction = Annotated[
    float | None, Option(metavar="F", help="Share of rows held out; 0.2, or none of a truth table.")
]
Goal = Annotated[
    str | None, Option(metavar="G", help="Accuracy (0.97 or 97%), logic margin, RMSE, or best.")
]


def choose(
    task: str | None,
    data: Path | None,
    goal: str | None = None,
    test_fraction: float | None = None,
    earlier: "Run | None" = None,
    table: "TaskSettings | None" = None,
    **reading: Any,
) -> "Dataset":
    """The flags override a config's `table`. `reading` is for a file of data."""
    from analogtrain.config.task import TaskSettings

    flags = {"name": task, "data": data and str(data), "goal": goal, "test_fraction": test_fraction}
    settings = (table or TaskSettings()).overridden(flags | reading)
    dataset = settings.load(earlier.dataset_with_goal if earlier else None)
    note(*dataset.notes)
    return dataset
