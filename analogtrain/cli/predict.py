"""`analogtrain predict`."""

import json
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from analogtrain.cli.common import options as shared
from analogtrain.cli.common.trained import (
    AsIs,
    Force,
    Rewrite,
    board_with_weights,
    note_other_board,
    open_run,
)
from analogtrain.errors import AnalogTrainError, InputError
from analogtrain.text import counted


def predict(
    run: shared.RunFolder,
    table: Annotated[
        Path | None, Argument(metavar="TABLE", help="New rows: CSV, TSV, xlsx or npz.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="FILE", help="The same as TABLE.")] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="A CSV file, or - for stdout; TABLE-predicted.csv by default."),
    ] = None,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    repeats: Annotated[int, Option(metavar="N", help="Readings to average for each row.")] = 1,
    as_is: AsIs = False,
    rewrite: Rewrite = False,
    board: shared.OtherBoard = None,
    address: shared.Address = None,
    max_writes: shared.MaxWrites = None,
    overrides: shared.Overrides = None,
    force: Force = False,
    as_json: shared.AsJson = False,
) -> None:
    """Run new rows through the trained board.

    It writes their labels, or their values in your own units, as CSV.
    """
    from analogtrain.inference import predict as library
    from analogtrain.inference.partial_prediction import partial_csv
    from analogtrain.runs import output
    from analogtrain.training.journal.resumable import resumable

    source = table or data
    if source is None or (table and data):
        raise InputError("name one table of new rows: analogtrain predict RUN TABLE")
    saved, to_stdout = open_run(run), str(out) == "-"
    out = out or output.unused_name(f"{source.stem}-predicted.csv")
    if to_stdout and as_json:
        raise InputError("--json and --out - both need stdout; choose one")
    if not to_stdout:
        output.check_writable(out, force=force, sources=[run, source, Path(board or run)])
    if out.suffix.lower() in (".xlsx", ".xls", ".ods", ".npz", ".json", ".tsv"):
        raise InputError(f"predictions are written as CSV; use --out {out.with_suffix('.csv')}")
    run_rows = partial(
        library.predict,
        dataset=saved.dataset,
        path=source,
        repeats=repeats,
        sheet=sheet,
        decimal=decimal,
    )
    settings = shared.settings(overrides, address)
    key = "predict", run.resolve(), source.resolve(), sheet
    with (
        board_with_weights(saved, board, settings, as_is, max_writes, rewrite) as setup,
        resumable(setup.backend, key, max_writes=max_writes) as journaled,
    ):
        try:
            on_open = lambda _: setup.on_open(setup.backend)  # noqa: E731
            prediction = run_rows(replace(setup, backend=journaled, on_open=on_open))
        except (Exception, KeyboardInterrupt) as failure:
            if journaled.reads and journaled.journal.batches:
                path = output.unused_name(f"{source.stem}-partial.csv")
                with suppress(AnalogTrainError, OSError):  # which must not hide the failure
                    done, text = partial_csv(run_rows, setup, journaled.journal.batches)
                    if done:
                        output.save({path: text})
                        failure.add_note(f"Wrote {path}: the first {counted(done, 'row')}.")
            raise
        prediction = replace(prediction, reads=journaled.reads, writes=journaled.writes)
        if not to_stdout:
            output.save({out: prediction.to_csv()})
    note_other_board(saved, prediction.identity)
    shared.note(*prediction.notes)
    if to_stdout:
        sys.stdout.buffer.write(prediction.to_csv())
    elif as_json:
        print(json.dumps(prediction.summary() | {"files": [str(out)]}))
    else:
        rows, reads = counted(len(prediction.clipped), "row"), counted(prediction.reads, "read")
        print(f"Wrote {out}: {rows}, {reads}")
