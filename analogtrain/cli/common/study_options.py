"""Options that `bench`, `sweep` and `reproduce` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from analogtrain.studies.engine import Engine

Workers = Annotated[int | None, Option(metavar="N", help="Processes to run; all cores by default.")]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on this Dask cluster, as in tcp://127.0.0.1:8786."),
]
Out = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Where results are kept and resumed; under studies/ by default."),
]


def study_folder(out: Path | None, name: str) -> Path:
    return Path("studies", name) if out is None else out


def engine_for(folder: Path, workers: int | None, scheduler: str | None) -> "Engine":
    from analogtrain.studies.engine import Engine

    return Engine(workers, scheduler, folder, progress=True)
