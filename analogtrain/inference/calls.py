"""`evaluate`, `predict`, `export` and `report`: one call each, on a result or a run folder."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from analogtrain.arrays import Floats
from analogtrain.board import Backend
from analogtrain.errors import InputError, as_path, require_type, unknown
from analogtrain.inference import evaluate as evaluating
from analogtrain.inference import export as exporting
from analogtrain.inference.rewrite_chance import describe_rewrite
from analogtrain.inference.setup import Setup
from analogtrain.reporting.snapshot import Snapshot
from analogtrain.runs import output
from analogtrain.runs.folder import Run
from analogtrain.runs.saving.create import file_word
from analogtrain.runs.storage.layout import MANIFEST
from analogtrain.tasks.dataset import Dataset
from analogtrain.training.result import Result

if TYPE_CHECKING:
    from analogtrain.inference.predict import Prediction

Where = str | os.PathLike[str]
Trained = Result | Run | Where


def evaluate(
    setup: Trained | Setup,
    dataset: Dataset | Backend | None = None,
    repeats: int | None = None,
    earlier: Floats | None = None,
    **access: Any,
) -> evaluating.Evaluation:
    """Measure the weights of a result or a run folder afresh: `evaluate(result)`.

    `board` is another backend, preset or config. `overrides`, `as_is`, `rewrite` and `max_writes`
    are as in `Setup.of_run`. A `dataset` replaces the rows that were trained on.
    """
    if isinstance(dataset, Backend):
        dataset, access = None, access | {"board": dataset}
    require_type("dataset", dataset, Dataset | None, "a Dataset, as from load_dataset")
    if isinstance(setup, Setup) and dataset and not access:
        return evaluating.evaluate(setup, dataset, repeats, earlier)
    trained = _opened(setup)
    result = trained if isinstance(trained, Result) else trained.result
    if dataset is None:
        dataset = _dataset(trained, to_score=True)
        earlier = result.outputs if result and earlier is None else earlier
    return evaluating.evaluate(_setup(trained, access), dataset, repeats, earlier)


def predict(
    setup: Trained | Setup,
    dataset: Any = None,
    path: Any = None,
    *,
    repeats: int = 1,
    sheet: str | None = None,
    decimal: str | None = None,
    **access: Any,
) -> "Prediction":
    """Run new rows through the trained board: `predict(result, rows)`.

    The rows are a file, a DataFrame or an array, in the units of the table that was trained on.
    The other keywords are `evaluate`'s. A `Setup` is followed by its dataset, and then the rows.
    """
    from analogtrain.inference import predict as predicting  # this imports pandas

    if not (isinstance(setup, Setup) and isinstance(dataset, Dataset) and not access):
        trained = _opened(setup)
        if path is not None and dataset is not None:
            raise InputError("predict takes a result or a run, and then the rows; name a `board=`")
        path = dataset if path is None else path
        dataset, setup = _dataset(trained), _setup(trained, access)
    rows = predicting.as_table(path, dataset.scaling)
    return predicting.predict(setup, dataset, rows, repeats=repeats, sheet=sheet, decimal=decimal)


def export(
    trained: Trained, out: Where | None = None, format: str | None = None, *, force: bool = False
) -> list[Path]:
    """Write the weights of a result or a run folder, and return the files.

    `format` or the ending of `out` picks one file. With neither, all go into a folder.
    """
    require_type("format", format, str | None, "a name such as 'csv'")
    source, path = _stored(trained), None if out is None else as_path("out", out)
    kind, (run, name) = exporting.choose_format(format, path), _snapshot(source)
    if isinstance(source, Run):
        run = replace(run, rewrite_note=describe_rewrite(source))
    elif source.write_noise:
        run = replace(run, rewrite_note="Writes are noisy: a fresh programming may miss the goal.")
    return _save(exporting.files(run, name, kind, path), source, force)


def report(
    trained: Trained, out: Where | None = None, *, plots: str | None = None, force: bool = False
) -> Path:
    """Write an HTML page about a result or a run folder, and return its path.

    `plots="png"` or `"svg"` also writes each plot beside it.
    """
    require_type("plots", plots, str | None, "'png' or 'svg'")
    source, path = _stored(trained), None if out is None else as_path("out", out)
    return _save(report_files(*_snapshot(source), path, plots), source, force)[0]


def report_files(
    run: Snapshot, name: str, out: Path | None, plots: str | None
) -> dict[Path, bytes]:
    from analogtrain.reporting.plots.render import render  # this imports matplotlib
    from analogtrain.reporting.report import report_html

    page = f"{name}-report.html"
    out = out / page if out and out.is_dir() else out or output.unused_name(page)
    if out.suffix.lower() in (".png", ".svg", ".pdf"):
        raise InputError(
            "the report is an HTML page; for images add `plots='png'` or `plots='svg'`"
        )
    files = {out: report_html(run).encode()}
    if plots is not None:
        for plot, image in render(run, plots.lower()).items():
            files[out.with_name(f"{out.stem}-{plot}.{plots.lower()}")] = image
    return files


def _opened(trained: Any) -> Result | Run:
    require_type(
        "the first argument", trained, Result | Run | str | os.PathLike, "a Result or a run"
    )
    return trained if isinstance(trained, Result) else Run.open(trained)


def _stored(trained: Any) -> Result | Run:
    """A result's run folder, which knows more, unless it is gone or has been trained on since."""
    found = _opened(trained)
    if isinstance(found, Result) and found.run and Path(found.run, MANIFEST).is_file():
        run = Run.open(found.run)
        if run.result and np.array_equal(run.codes, found.codes):
            return run
    return found


def _snapshot(source: Result | Run) -> tuple[Snapshot, str]:
    """With the name that its files get by default."""
    if isinstance(source, Run):
        return source.snapshot(), source.path.resolve().name
    return Snapshot.of_result(source), file_word(source.task.name)


def _dataset(trained: Result | Run, to_score: bool = False) -> Dataset:
    if isinstance(trained, Result) and trained.dataset:
        return trained.dataset
    if not isinstance(run := _stored(trained), Run):
        raise InputError("this result holds no data, and its run folder is gone")
    return run.dataset if to_score else run.data


def _setup(trained: Result | Run, access: Mapping[str, Any]) -> Setup:
    known = ("board", "overrides", "as_is", "rewrite", "max_writes")
    for key in access.keys() - known:
        raise InputError(unknown("argument", key, known))
    is_configured = access.get("overrides") or not isinstance(access.get("board"), Backend | None)
    has_board = isinstance(trained, Result) and trained.backend and not is_configured
    source = trained if has_board else _stored(trained)
    if isinstance(source, Result) and isinstance(run := _stored(source), Run):
        return Setup.of_run(run, **{**access, "board": access.get("board") or source.backend})
    if isinstance(source, Run):
        return Setup.of_run(source, **access)
    return Setup.of_result(source, **access)


def _save(files: dict[Path, bytes], source: Result | Run, force: bool) -> list[Path]:
    for path in files:
        sources = [source.path] if isinstance(source, Run) else []
        output.check_writable(path, force=force, sources=sources)
    output.save(files)
    return list(files)
