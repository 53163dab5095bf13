"""Making a run folder, and locking it."""

import os
import platform
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from analogtrain import __version__
from analogtrain.board import Backend
from analogtrain.controls import checked_controls
from analogtrain.errors import InputError, literal
from analogtrain.runs.storage import layout
from analogtrain.runs.storage.files import save_json
from analogtrain.runs.storage.saved_task import save_task
from analogtrain.tasks.dataset import Dataset


def file_word(name: str) -> str:
    """A task's name, as part of a file's."""
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:40] or "run"


def fresh_path(parent: Path, name: str) -> Path:
    """A task's name, the time, and a random tag for runs begun in the same second."""
    return parent / f"{file_word(name)}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def require_unused(path: Path) -> None:
    if (path / layout.MANIFEST).exists():
        raise InputError(
            f"{path} already holds a run; use `resume({literal(path)})`, or choose another folder"
        )
    if path.exists() and not (path.is_dir() and {p.name for p in path.iterdir()} <= {layout.LOCK}):
        raise InputError(f"{path} exists and is not an empty folder; choose another for the run")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The operating system frees this lock when its holder dies, so none is ever stale."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(path / layout.LOCK, timeout=0))
        except Timeout:
            raise InputError(f"{path} is in use by another analogtrain process") from None
        yield


@contextmanager
def creating(path: Path) -> Iterator[Path]:
    """Where to write a new run's first files. A new folder appears whole or not at all."""
    if path.exists():
        with locked(path):
            require_unused(path)
            try:
                yield path
            except BaseException:  # leave the folder empty, and so fit for another try
                for name in (layout.CHECKPOINT, layout.TASK, layout.TALLY, layout.MANIFEST):
                    (path / name).unlink(missing_ok=True)
                raise
        return
    staging = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        staging.mkdir(parents=True)
        yield staging
        staging.rename(path)
    except OSError as error:
        require_unused(path)
        raise InputError(f"could not make the run folder {path}: {error.strerror}") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def save_manifest(path: Path, backend: Backend, dataset: Dataset, about: dict[str, Any]) -> Any:
    """Write the task and then the manifest, which makes the folder a run. Returns the manifest."""
    task = save_task(path, dataset.task)
    if backend.spec.writes_wear:
        save_json(path / layout.TALLY, {})
    manifest = {
        "format": layout.FORMAT,
        "id": secrets.token_hex(16),
        "created": datetime.now().astimezone().isoformat(timespec="seconds"),
        "versions": {
            "analogtrain": __version__,
            "numpy": np.__version__,
            "python": platform.python_version(),
        },
        "identity": str(backend.identity()),
        "spec": asdict(backend.spec),
        "controls": checked_controls(backend.weight_controls(), backend.spec.weights),
        "task": task,
        "scaling": dataset.scaling.to_json(),
    }
    save_json(path / layout.MANIFEST, manifest | about)
    return manifest | about
