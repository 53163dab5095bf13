"""`analogtrain reproduce`."""

import json
import textwrap
from typing import Annotated

from typer import Option

from analogtrain.cli.common import options as shared
from analogtrain.cli.common import study_options as study


def reproduce(
    quick: Annotated[
        bool, Option("--quick", help="Every experiment, with a few short runs: under a minute.")
    ] = False,
    workers: study.Workers = None,
    scheduler: study.Scheduler = None,
    out: study.Out = None,
    as_json: shared.AsJson = False,
) -> None:
    """Rerun the experiments of both papers."""
    from analogtrain.studies.papers import reproduce as library

    folder = study.study_folder(out, "reproduce-quick" if quick else "reproduce")
    engine = study.engine_for(folder, workers, scheduler)
    found = library.reproduce(folder, library.QUICK if quick else library.FULL, engine)
    if as_json:
        print(json.dumps(found.summary()))
        return
    for paper in found.papers:
        print(paper.title, paper.runs, "", sep="\n")
        for claim, ours in paper.claims:
            print(f"  paper: {claim}")
            print(textwrap.fill(ours, 100, initial_indent="  ours:  ", subsequent_indent=" " * 9))
        print()
    print(f"{found.caution} Tables and figures: {folder / library.REPORT}".strip())
