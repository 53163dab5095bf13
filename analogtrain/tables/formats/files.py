"""Open a table of any supported kind. Its content tells the kind, not its name."""

import gzip
import io
import os
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from pandas.errors import DtypeWarning

from analogtrain.errors import InputError
from analogtrain.tables.formats.delimited import read_delimited
from analogtrain.tables.formats.frame import read_frame
from analogtrain.tables.formats.idx import image_files, is_idx, labels_file, read_idx
from analogtrain.tables.formats.npz import read_npz, table_of_arrays
from analogtrain.tables.formats.workbook import check_extents, read_workbook
from analogtrain.tables.limits import MAX_BYTES, check_bytes
from analogtrain.tables.table import Table

_ZIP, _OLD_EXCEL, _NPY = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x93NUMPY"
_GZIP = b"\x1f\x8b"
_MARKS = {None: None, ".": ".", ",": ",", "point": ".", "comma": ","}


@contextmanager
def open_table(
    path: "str | os.PathLike[str] | pd.DataFrame",
    expected: Sequence[str] = (),
    sheet: str | None = None,
    decimal: str | None = None,
    verbatim: bool = False,
) -> Iterator[Table]:
    """Read a table. Every `InputError` raised inside the block gets the file's name in front.

    `expected` are column names that help to find the header row. With `verbatim`, every cell of a
    text file stays as it was written until its number is asked for, and images need no labels.
    """
    if not isinstance(decimal, str | None) or decimal not in _MARKS:
        raise InputError(f"the decimal mark is '.' or ',', not {decimal!r}")
    is_file = isinstance(path, str | os.PathLike)
    if not (is_file or isinstance(path, pd.DataFrame)):
        raise InputError(f"expected a file's path or a DataFrame, not {path!r:.60}")
    try:
        if is_file:
            table = _read(Path(path).expanduser(), expected, sheet, _MARKS[decimal], verbatim)
        else:
            table = read_frame(path)
        table.decimal = _MARKS[decimal]
        yield table
    except InputError as error:
        raise InputError(f"{path if is_file else 'DataFrame'}: {error}") from None


def _content(path: Path) -> bytes:
    try:
        size = path.stat().st_size
        check_bytes(size)
        with path.open("rb") as file:
            data = file.read(size or MAX_BYTES + 1)  # a pipe states no size
        if data.startswith(_GZIP):
            data = _unzipped(data)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path.name} is damaged or cut short ({error})") from None
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
    check_bytes(len(data))
    if not data:
        raise InputError("the file is empty")
    return data


def _unzipped(data: bytes) -> bytes:
    """Up to just past the limit."""
    unzipped = io.BytesIO()
    with gzip.open(io.BytesIO(data)) as file:
        while unzipped.tell() <= MAX_BYTES and (block := file.read(2**20)):
            unzipped.write(block)
    return unzipped.getvalue()


def _read_images(files: dict[str, tuple[Path, bytes]], needs_labels: bool) -> Table:
    """`files` are the training images and any test images, each with its content."""
    arrays = {}
    for part, (path, data) in files.items():
        ending = f"_{part}" if len(files) > 1 else ""
        arrays[f"x{ending}"] = read_idx(data, path.name)
        if labels := labels_file(path):
            arrays[f"label{ending}"] = read_idx(_content(labels), labels.name)
        elif needs_labels:
            raise InputError(
                f"found no labels for {path.name}; name a file such as train-images-idx3-ubyte "
                "that has its train-labels-idx1-ubyte beside it"
            )
    return table_of_arrays(arrays, [])


def _read(
    path: Path, expected: Sequence[str], sheet: str | None, decimal: str | None, verbatim: bool
) -> Table:
    if path.is_dir():
        files = {part: (file, _content(file)) for part, file in image_files(path).items()}
        return _read_images(files, not verbatim)
    data = _content(path)
    if is_idx(data):
        return _read_images({"train": (path, data)}, not verbatim)
    if data.startswith(_NPY):
        raise InputError("this is one bare array; save it with numpy.savez(file, X=..., y=...)")
    if data.startswith(_OLD_EXCEL):
        return read_workbook(data, expected, sheet)
    if data.startswith(_ZIP):
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                check_bytes(sum(member.file_size for member in archive.infolist()))
                if all(name.endswith(".npy") for name in archive.namelist()):
                    return read_npz(data)
                check_extents(archive)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"the file is damaged or cut short ({error})") from None
        return read_workbook(data, expected, sheet)
    if sheet is not None:
        raise InputError("`sheet` is for spreadsheets, and this is a text file")
    # A column of numbers with one word in it is no cause for a warning: the word gets an error.
    with warnings.catch_warnings(action="ignore", category=DtypeWarning):
        return read_delimited(data, expected, decimal, verbatim)
