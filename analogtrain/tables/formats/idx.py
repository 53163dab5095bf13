"""IDX files, as MNIST comes in: one array a file, the images in one and their labels in another."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogtrain.errors import InputError

# The file starts with two zeros, one of these codes, and the number of dimensions.
_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_PARTS = {"train": "train", "test": "t10k|test"}


def is_idx(data: bytes) -> bool:
    return len(data) > 3 and data.startswith(b"\0\0") and data[2] in _TYPES and data[3] > 0


def read_idx(data: bytes, name: str) -> NDArray[Any]:
    if not is_idx(data):
        raise InputError(f"{name} is not an IDX file")
    kind, start = np.dtype(_TYPES[data[2]]), 4 + 4 * data[3]
    shape = [int.from_bytes(data[at : at + 4]) for at in range(4, start, 4)]
    size = start + math.prod(shape) * kind.itemsize
    if len(data) != size:
        raise InputError(f"{name} is damaged: it states {size:,} bytes and has {len(data):,}")
    values = np.frombuffer(data, kind, offset=start)
    return values.reshape(shape[0], math.prod(shape[1:]))


def labels_file(images: Path) -> Path | None:
    """As train-labels-idx1-ubyte lies beside train-images-idx3-ubyte. Either may be gzipped."""
    name = re.sub(r"idx\d", "idx1", images.name.replace("images", "labels")).removesuffix(".gz")
    beside = (images.with_name(name + ending) for ending in ("", ".gz"))
    return next(filter(Path.is_file, beside), None) if "images" in images.name else None


def image_files(folder: Path) -> dict[str, Path]:
    """The folder's training images and, if it has them, its test images."""
    files, found = {path.name.removesuffix(".gz"): path for path in folder.glob("*images*idx*")}, {}
    for part, word in _PARTS.items():
        names = sorted(name for name in files if re.search(word, name))
        if len(names) > 1:
            raise InputError(f"this folder has both {names[0]} and {names[1]}; name one file")
        if names:
            found[part] = files[names[0]]
    if "train" not in found:
        raise InputError(
            "this is a folder, with no IDX files such as train-images-idx3-ubyte in it; "
            "name one CSV, TSV, xlsx or npz file"
        )
    return found
