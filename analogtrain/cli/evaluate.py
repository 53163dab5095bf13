"""`analogtrain evaluate`."""

from typing import Annotated

from typer import Exit, Option

from analogtrain.cli.common import options as shared
from analogtrain.cli.common.flags import with_flags
from analogtrain.cli.common.trained import (
    AsIs,
    Rewrite,
    board_with_weights,
    note_other_board,
    open_run,
)
from analogtrain.text import quoted


def evaluate(
    run: shared.RunFolder,
    as_is: AsIs = False,
    rewrite: Rewrite = False,
    repeats: Annotated[
        int | None, Option(metavar="N", help="Passes over the rows; about 400 readings by default.")
    ] = None,
    board: shared.OtherBoard = None,
    address: shared.Address = None,
    max_writes: shared.MaxWrites = None,
    overrides: shared.Overrides = None,
    as_json: shared.AsJson = False,
) -> None:
    """Measure a run's weights afresh, writing them if need be.

    Exit status 1 if they miss the goal.
    """
    from analogtrain.inference import evaluate as library

    saved = open_run(run)
    with board_with_weights(
        saved, board, shared.settings(overrides, address), as_is, max_writes, rewrite
    ) as setup:
        earlier = saved.result.outputs if saved.result else None
        evaluation = library.evaluate(setup, saved.dataset, repeats, earlier)
    note_other_board(saved, evaluation.identity)
    summary = evaluation.summary() | {"as_is": as_is, "run": str(run)}
    summary["notes"] = list(map(with_flags, evaluation.notes))
    shared.show(evaluation.describe(), summary, as_json)
    if not evaluation.goal_met and saved.result and saved.result.solved:
        trim = f"to trim the weights, train on this board with --start {quoted(run)}"
        shared.note(trim if evaluation.writes else f"--rewrite writes the weights again; {trim}")
    raise Exit(0 if evaluation.goal_met else 1)
