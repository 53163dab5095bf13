"""What a log of readings saves on a second task, and what keeping it costs.

python benchmarks/reuse.py saving [FIRST_SEED [SEEDS]]    learning reads, with and without `reuse`
python benchmarks/reuse.py race [FIRST_SEED [SEEDS]]      the same, with `race` on the second task
python benchmarks/reuse.py wrong [FIRST_SEED [SEEDS]]     the same, from another or a drifted board
python benchmarks/reuse.py cost                           the log's share of a run's time
"""

import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

import analogtrain as at
from analogtrain.emulators.serial_board import VirtualBoard
from analogtrain.reporting.text_tables import markdown
from analogtrain.runs.saving.recorder import Recorder
from analogtrain.training.verification.verifier import Verifier

# The board's layers, what it learnt before, and the second task.
PAIRS = [
    ((4, 4, 1), "parity3", "parity4"),
    ((4, 6, 3), "iris", "twos-complement"),
    ((4, 6, 3), "twos-complement", "iris"),
    ((13, 4, 3), "wine", "iris"),
    ((4, 6, 3), "calibrate", "iris"),
    ((4, 4, 1), "calibrate", "parity4"),
]
BUDGETS = {"auto": 1000, "race": 10_000}
WRONG = {
    "another board": lambda seed: {"chip_seed": seed + 500},
    "drift of 2%": lambda seed: {"gain_drift": 0.02, "offset_drift": 0.02, "age": 3600},
}


class Logged(at.Backend):
    """A simulated board that passes for a real one, so that its readings are logged."""

    def __init__(self, layers, seed, **physics):
        self.chip = at.load_board("sim-rough", layers=layers, **{"chip_seed": seed} | physics)
        self.spec, self.reads = self.chip.spec, 0

    def write_weights(self, codes):
        self.chip.write_weights(codes)

    def read_outputs(self, inputs):
        self.reads += len(inputs)
        return self.chip.read_outputs(inputs)


def second_task(layers, name, seed, reuse=None, method="auto", **physics):
    """The reads before the verification that ends the run, all reads, and whether it is solved."""
    board, task = Logged(layers, seed, noise_seed=1, **physics), at.builtin_task(name)
    before, verify = [], Verifier.verify

    def counted(*arguments):
        before.append(board.reads)
        return verify(*arguments)

    with patch.object(Verifier, "verify", counted):
        result = at.train(board, task, method, seed=seed, max_reads=BUDGETS[method], reuse=reuse)
    return before[-1], result.reads, result.solved


def first_task(layers, name, seed, folder):
    if name == "calibrate":
        return at.calibrate(Logged(layers, seed), seed=seed)
    out = Path(tempfile.mkdtemp(dir=folder))
    return at.train(Logged(layers, seed), at.builtin_task(name), seed=seed, out=out)


def compare(label, layers, first, second, seeds, method, changes=lambda seed: {}):
    with tempfile.TemporaryDirectory() as folder:
        alone, reusing = np.array(
            [
                [
                    second_task(layers, second, seed, reuse, method, **changes(seed))
                    for reuse in (None, first_task(layers, first, seed, folder))
                ]
                for seed in seeds
            ]
        ).transpose(1, 0, 2)
    (learning, reads, _), (less, fewer, _) = np.median(alone, 0), np.median(reusing, 0)
    solved = f"{alone[:, 2].sum()} and {reusing[:, 2].sum()} of {len(seeds)}"
    ratios = f"{less / learning:.2f}", f"{reusing[:, 0].sum() / alone[:, 0].sum():.2f}"
    figures = f"{learning:g}", f"{less:g}", *ratios, f"{reads:g} and {fewer:g}"
    print(label, *figures, solved, sep="; ", file=sys.stderr)  # the whole table takes minutes
    return [label, "-".join(map(str, layers)), *figures, solved]


def cost():
    """CPU time in the recorder against that of the whole run, with the emulator's and no wire's."""
    spent, rows = [0.0], []

    def timed(method):
        def call(*arguments):
            began = time.thread_time()
            try:
                return method(*arguments)
            finally:
                spent[0] += time.thread_time() - began

        return call

    for name in ("open", "_take", "sync"):
        setattr(Recorder, name, timed(getattr(Recorder, name)))
    for method, goal in (("auto", None), ("race", 0.999), ("ibro", 0.999)):
        with VirtualBoard() as virtual, tempfile.TemporaryDirectory() as out:
            board = at.load_board("reference", address=virtual.address)
            task, spent[0], began = at.builtin_task("parity4", goal), 0.0, time.process_time()
            result = at.train(board, task, method, max_reads=10_000, out=out)
            share = spent[0] / (time.process_time() - began - spent[0])
            size = Path(out, "readings.bin").stat().st_size / result.reads
            rows.append([method, f"{result.reads:,}", f"{share:.1%}", f"{size:.0f}"])
    print(markdown(["method", "reads", "time added", "bytes a reading"], rows, 1))


def main(what, first_seed=1000, count=16):
    seeds = range(int(first_seed), int(first_seed) + int(count))
    if what == "wrong":
        rows = [compare(name, *PAIRS[2], seeds, "auto", how) for name, how in WRONG.items()]
    else:
        method, pairs = ("race", PAIRS[2:4]) if what == "race" else ("auto", PAIRS)
        rows = [compare(f"{pair[1]}, {pair[2]}", *pair, seeds, method) for pair in pairs]
    header = ["first, second", "board", "alone", "reusing", "ratio", "of means", "all reads"]
    print(markdown([*header, "solved"], rows, 2))


if __name__ == "__main__":
    cost() if sys.argv[1:] == ["cost"] else main(*sys.argv[1:])
