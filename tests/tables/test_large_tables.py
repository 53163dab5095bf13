"""IDX files, a file's own test rows, and tables that are too large to copy freely."""

import gzip
import tracemalloc

import numpy as np
import pytest

import analogtrain as at
from analogtrain.runs.storage.saved_task import load_task, save_task
from analogtrain.tables import limits
from analogtrain.tables.formats import delimited, files
from analogtrain.tables.formats.files import open_table

RNG = np.random.default_rng(0)
IMAGES, LABELS = RNG.integers(0, 256, (70, 3, 4), np.uint8), np.arange(70, dtype=np.uint8) % 3


def idx(array, code=0x08):
    return (
        bytes([0, 0, code, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()
    )


@pytest.fixture
def folder(tmp_path):
    for part, rows in ("train", np.s_[:60]), ("t10k", np.s_[60:]):
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(IMAGES[rows])))
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(idx(LABELS[rows]))
    return tmp_path


def test_a_folder_of_idx_files_and_an_npz_keep_their_own_test_rows(folder):
    parts = {"x_test": IMAGES[60:], "x_train": IMAGES[:60]}
    np.savez(folder / "all.npz", y_train=LABELS[:60], y_test=LABELS[60:], **parts)
    pixels = IMAGES.reshape(70, -1) * 1.0
    scaled = 2 * (pixels - pixels[:60].min(axis=0)) / np.ptp(pixels[:60], axis=0) - 1
    for path in folder, folder / "all.npz":
        task = at.load_dataset(path).task
        assert np.allclose(task.inputs, scaled[:60])
        assert np.allclose(task.held_out.inputs, scaled[60:].clip(-1, 1))
        assert task.held_out.targets.argmax(axis=1).tolist() == LABELS[60:].tolist()
        assert at.load_dataset(path, test_fraction=0.5).task.rows == 35


def test_one_idx_file_finds_its_labels_and_may_hold_floats(folder):
    path = folder / "train-images-idx3-ubyte.gz"
    task = at.load_dataset(path).task
    assert (task.rows, task.held_out.rows, task.classes) == (48, 12, (0, 1, 2))
    path.write_bytes(idx(IMAGES[:60].astype(">f4"), 0x0D))
    assert np.array_equal(at.load_dataset(path).task.inputs, task.inputs)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("train-labels-idx1-ubyte", idx(LABELS[:60])[:-1], "states 68 bytes and has 67"),
        ("train-labels-idx1-ubyte", idx(LABELS[:59]), "same number of rows"),
        ("t10k-labels-idx1-ubyte", idx(LABELS[:9]), "same number of rows"),
        ("train-labels-idx1-ubyte", b"1,2\n", "not an IDX file"),
        ("t10k-images-idx3-ubyte.gz", gzip.compress(idx(IMAGES))[:-30], "cut short"),
        ("t10k-images-idx3-ubyte.gz", idx(IMAGES[60:, :2]), "for testing"),
        ("more-train-images-idx3-ubyte", idx(IMAGES), "name one file"),
    ],
    ids=range(7),
)
def test_a_bad_idx_file_is_named(folder, name, content, message):
    (folder / name).write_bytes(content)
    with pytest.raises(at.InputError, match=message):
        at.load_dataset(folder)


def test_images_need_labels_only_for_training(tmp_path):
    (path := tmp_path / "images.idx").write_bytes(idx(IMAGES))
    with pytest.raises(at.InputError, match="found no labels"):
        at.load_dataset(path)
    with open_table(path, verbatim=True) as table:
        assert len(table.names) == 12


def test_unzipping_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 100)
    assert len(files._unzipped(gzip.compress(bytes(2**23)))) < 2**21


def test_a_csv_reads_the_same_in_blocks(load, monkeypatch):
    rows = [f"{n * n},{n if n < 20 else n + 0.1},{-n * 2000},{'ab'[n % 2]}\n" for n in range(40)]
    text = "p,q,r,kind\n" + "".join(rows)
    whole = load(text).task
    monkeypatch.setattr(delimited, "_BLOCK_CELLS", 40)
    assert np.array_equal(load(gzip.compress(text.encode())).task.inputs, whole.inputs)
    with pytest.raises(at.InputError, match="row 37, column 'p': 'x' is not a number"):
        load(text.replace("1225,", "x,"))
    for row in 9, 10, 11:  # around the start of a block
        with pytest.raises(at.InputError, match=f"row {row + 2} has a cell in column 5"):
            load(text.replace(rows[row], rows[row][:-1] + ",7\n"))
    many = "p,q,r,kind\n" + "".join(rows * 10)
    with pytest.raises(at.InputError, match="row 302 has a cell in column 5"):
        load("p,q,r,kind\n" + "".join([*(rows * 10)[:300], "1,2,3,a,7\n", *rows]))
    assert load(many, test_fraction=0).task.rows == 400


def peak(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_large_table_loads_in_memory_near_its_own_size(tmp_path):
    images = RNG.integers(0, 256, (30_000, 100), np.uint8)
    np.savez(tmp_path / "large.npz", X=images, y=images[:, 0] % 2)
    data, most = peak(lambda: at.load_dataset(tmp_path / "large.npz", test_fraction=0))
    assert most < 8 * images.size
    assert data.task.inputs.dtype == np.float32
    assert np.allclose(data.task.inputs, images / 127.5 - 1, atol=1e-7)


def test_large_float32_inputs_are_never_copied(tmp_path):
    inputs = RNG.random((limits.FLOAT32_CELLS // 200 + 1, 200), np.float32)
    task = at.Task.classify(inputs, inputs[:, 0] > 0.5)
    assert task.for_board(200, 2).inputs is inputs
    entry = save_task(tmp_path, task)
    again, most = peak(lambda: load_task(tmp_path, entry))
    assert most < 1.5 * inputs.nbytes
    assert np.array_equal(again.inputs, inputs)
    inputs[0, 0] = 1 + 5e-7
    assert at.Task.classify(inputs, inputs[:, 0] > 0.5).inputs.max() == 1 < inputs.max()
    inputs[7, 3] = np.nan
    with pytest.raises(at.InputError, match=r"inputs\[7, 3\] is nan"):
        at.Task.classify(inputs, inputs[:, 0] > 0.5)
