"""`analogtrain runs`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from analogtrain.cli.common import options as shared

HEADER = ("run", "started", "board", "task", "method", "state", "result", "reads")


def runs(
    folder: Annotated[Path, Argument(metavar="[FOLDER]", help="Where to look.")] = Path(),
    as_json: shared.AsJson = False,
) -> None:
    """List run folders with their state and result.

    It looks in the folder, and two levels below.
    """
    from analogtrain.reporting.text_tables import aligned
    from analogtrain.runs.listing import list_runs

    found = list_runs(folder)
    table = aligned([HEADER, *map(_row, found)])
    shared.show(table if found else f"No runs under {folder.resolve()}", {"runs": found}, as_json)


def _row(run: dict[str, Any]) -> list[str]:
    scores = [
        form.format(run[prefix + name]) + " held out" * bool(prefix)
        for name, form in (
            ("accuracy", "{:.1%}"),
            ("rmse", "RMSE {:.3g}"),
            ("error", "error {:.3g}"),
        )
        for prefix in ("", "test_")
        if run.get(prefix + name) is not None
    ]
    shown = run | {
        "started": (run["started"] or "")[:16].replace("T", " "),
        "state": run["state"] + f" ({run['reason']})" * (run["state"] == "missed"),
        "result": ", ".join(scores),
        "reads": run["reads"] is not None and f"{run['reads']:,}",
    }
    # A name from someone else's folder must not steer the terminal.
    return ["".join(filter(str.isprintable, str(shown[key] or ""))) for key in HEADER]
