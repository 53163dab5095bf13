"""What the commands that use a trained run share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from analogtrain.cli.common import options as shared

if TYPE_CHECKING:
    from analogtrain.inference.setup import Setup
    from analogtrain.runs.folder import Run

AsIs = Annotated[
    bool, Option("--as-is", help="Write nothing: use the weights that the board holds now.")
]
Rewrite = Annotated[
    bool, Option("--rewrite", help="Write the weights, even if the board still holds them.")
]
Force = Annotated[bool, Option("--force", help="Replace an output file that exists.")]


def open_run(path: Path) -> "Run":
    from analogtrain.runs.folder import Run

    run = Run.open(path)
    if run.result is None:
        shared.note(*filter(None, [run.checkpoint["damage"]]))
        shared.note("the run is unfinished; these are its best weights so far")
    elif not run.result.solved:
        shared.note("the run did not meet its goal")
    return run


@contextmanager
def board_with_weights(
    run: "Run",
    board: str | None,
    settings: dict[str, Any],
    as_is: bool,
    max_writes: int | None,
    rewrite: bool = False,
) -> "Iterator[Setup]":
    from analogtrain.inference.setup import Setup
    from analogtrain.reporting.progress import showing_counts

    with shared.driver_prints_aside(), showing_counts() as progress:
        setup = Setup.of_run(
            run, board, settings, as_is=as_is, rewrite=rewrite, max_writes=max_writes
        )
        yield replace(setup, progress=progress, on_notes=lambda notes: shared.note(*notes))


def note_other_board(run: "Run", identity: str) -> None:
    if identity != run.identity:
        shared.note(f"the weights were trained on {run.identity!r}, and this board is {identity!r}")
