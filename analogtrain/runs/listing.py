"""The run folders under a folder, with the state and result of each."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from analogtrain.errors import InputError
from analogtrain.runs.folder import Run
from analogtrain.runs.saving.create import locked
from analogtrain.runs.storage.files import load_json
from analogtrain.runs.storage.layout import MANIFEST, SUMMARY

PLACES = ("", "[!.]*/", "*/[!.]*/")  # the folder and two levels below; a run being made is hidden
SCORES = ("accuracy", "test_accuracy", "rmse", "test_rmse", "error")
FIGURES = ("reason", "reads", "writes", "seconds", *SCORES)


def list_runs(folder: Path) -> list[dict[str, Any]]:
    """JSON values, oldest first. A state is solved, missed, running, unfinished or unreadable."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    paths = sorted(file.parent for place in PLACES for file in folder.glob(place + MANIFEST))
    return sorted(map(_describe, paths), key=lambda run: run["started"] or "")


def _describe(path: Path) -> dict[str, Any]:
    about: dict[str, Any] = {"run": str(path), "state": "unreadable"}
    about |= dict.fromkeys(["started", "board", "task", "method", *FIGURES])
    with suppress(InputError, OSError, LookupError, TypeError):  # one must not hide the others
        run = Run.open(path)
        about |= {
            "started": str(run.manifest["created"]),
            "board": (run.manifest.get("config") or {}).get("name", run.identity),
            "task": run.manifest["task"]["name"],
            "method": run.settings["train"]["method"],
        }
        if (path / SUMMARY).is_file():  # not `run.result`, which would load the data
            figures = load_json(path / SUMMARY)
            state = "solved" if figures["solved"] else "missed"
        else:
            figures, state = run.cost, "running" if _is_in_use(path) else "unfinished"
        about |= {key: figures.get(key) for key in FIGURES} | {"state": state}
    return about


def _is_in_use(path: Path) -> bool:
    try:
        with suppress(OSError), locked(path):  # a folder that cannot be written is not in use
            pass
    except InputError:
        return True
    return False
