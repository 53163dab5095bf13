"""`analogtrain export` and `analogtrain report`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from analogtrain.cli.common import options as shared
from analogtrain.cli.common.flags import with_flags
from analogtrain.cli.common.trained import Force, open_run


def export(
    run: shared.RunFolder,
    kind: Annotated[
        str | None,
        Option(
            "--format",
            metavar="F",
            help="csv, json, npz, header, layers, safetensors or history; else all.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="PATH", help="A file, whose ending tells the format, or a folder."),
    ] = None,
    force: Force = False,
    as_json: shared.AsJson = False,
) -> None:
    """Write a run's codes as CSV, JSON, npz or a C header.

    Its weights can be written in layers too, for PyTorch, and its history as CSV.
    """
    from analogtrain.inference import export as library
    from analogtrain.inference.rewrite_chance import describe_rewrite

    saved, kind = open_run(run), library.choose_format(kind, out)
    chance = describe_rewrite(saved)
    snapshot = replace(saved.snapshot(), rewrite_note=chance and with_flags(chance))
    files = library.files(snapshot, run.resolve().name, kind, out)
    _hand_over(files, run, force, as_json)
    if snapshot.rewrite_note and kind != "history":
        shared.note(snapshot.rewrite_note)


def report(
    run: shared.RunFolder,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The page; RUN-report.html by default.")
    ] = None,
    plots: Annotated[
        str | None, Option(metavar="png|svg", help="Also write each plot beside the page.")
    ] = None,
    force: Force = False,
    as_json: shared.AsJson = False,
) -> None:
    """Write an HTML page about a run, finished or not."""
    from analogtrain.inference.calls import report_files
    from analogtrain.runs.folder import Run

    files = report_files(Run.open(run).snapshot(), run.resolve().name, out, plots)
    _hand_over(files, run, force, as_json)


def _hand_over(files: dict[Path, bytes], run: Path, force: bool, as_json: bool) -> None:
    from analogtrain.runs import output

    for path in files:
        output.check_writable(path, force=force, sources=[run])
    output.save(files)
    if as_json:
        print(json.dumps({"files": list(map(str, files))}))
    else:
        print(*(f"Wrote {path}" for path in files), sep="\n")
