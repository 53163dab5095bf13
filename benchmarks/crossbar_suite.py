"""Crossbars: python benchmarks/crossbar_suite.py [--boards B...] [--tasks T...] [--chips N]

`auto`, with the goal "best", against weights trained on the host and against backpropagation in
the loop. Runs are kept in crossbar_suite.csv, and those not made again stay as they are; with
`--chips 0` it only prints the table. It needs the `benchmarks` extra and Debian's
`dataset-fashion-mnist`.

The peers get a data sheet for nothing: the mean weight of each code, and the scatter about it.
An oracle picks their best settings, and the best moment to stop, on the very chip that is scored.
"""

import argparse
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas
from crossbars import DATA, fashion

import analogtrain as at
from analogtrain.methods.adam import Adam
from analogtrain.methods.crossbar.chip import Chip
from analogtrain.methods.crossbar.design import Design
from analogtrain.methods.offline import nominal_gradient
from analogtrain.models.perceptron import Perceptron
from analogtrain.reporting.text_tables import markdown
from analogtrain.studies.benchmark.host import HostOptions, train_on_host
from analogtrain.studies.benchmark.suite import FIRST_PUBLISHED_CHIP, SUITE, suite_task
from analogtrain.studies.benchmark.summary import WRITE_COSTS
from analogtrain.training.journal.wrapper import BackendWrapper

RUNS = Path(__file__).with_suffix(".csv")
BOARDS = ["sim", "sim-rough", "pcm", "reram", "pulsed", "synaptogen"]
LAYERS = {"iris": SUITE["iris"].layers, "digits": SUITE["digits"].layers, "fashion": (784, 64, 10)}
BATCHES = {"iris": 16, "digits": 32, "fashion": 64}
STEPS, RATES, FLAT_SPOT = 250, (0.002, 0.01, 0.05), 0.1  # of backpropagation in the loop
HOST_NOISES = 0.03, 0.1, 0.3
LOOK_GROWTH = 1.5  # of a peer's steps, between two scores
MAX_WRITES = 1000


@cache
def tasks(name):
    """The rows to train on, and those to score: the same, except for Fashion-MNIST."""
    if name == "fashion":
        return fashion(DATA, "train"), fashion(DATA, "t10k")
    return suite_task(name), suite_task(name)


def make_board(name, layers, chip):
    if name == "synaptogen":
        from synaptogen_board import SynaptogenBoard

        return SynaptogenBoard(layers, chip)
    return at.load_board(name, layers=layers, chip_seed=chip, noise_seed=chip)


class Scored(BackendWrapper):
    """Counts reads and writes. `score` reads all the scored rows, and is not counted."""

    def __init__(self, board, test):
        super().__init__(board)
        self.spec, self._test = board.spec, test
        self.reads = self.writes = self.seconds = 0
        self.scores = []  # accuracy, reads, writes

    def measure(self, codes, inputs):
        self.write_weights(codes)
        self.score()
        return self.read_outputs(inputs)

    def write_weights(self, codes):
        self.writes += 1
        self._timed(self.board.write_weights, codes)

    def read_outputs(self, inputs):
        self.reads += len(inputs)
        return self._timed(self.board.read_outputs, inputs)

    def score(self):
        outputs = self._timed(self.board.read_outputs, self._test.inputs)
        self.scores.append((self._test.accuracy(outputs), self.reads, self.writes))

    def _timed(self, call, argument):
        self.seconds -= time.process_time()
        answer = call(argument)
        self.seconds += time.process_time()
        return answer


class DataSheet(Chip):
    """The mean weight law and the scatter of a kind of board, from the truth of another chip."""

    def __init__(self, name, spec):
        super().__init__(spec)
        sample = make_board(name, (1000, 200), 0)
        codes = np.random.default_rng(0).integers(spec.levels, size=sample.spec.weights)
        sample.write_weights(codes)
        nominal, true = spec.to_weights(codes), sample.true_weights(codes)
        self._law = np.polynomial.Polynomial.fit(nominal, true, 5)
        mean = self._law(nominal)
        floor, growth = np.polynomial.polynomial.polyfit(mean**2, (true - mean) ** 2, 1).clip(1e-4)
        self.write_noise, self.mismatch = floor**0.5 / spec.weight_range, growth**0.5

    def bent(self, place):
        reach = self._spec.weight_range
        return (self._law(reach * place) / reach).astype(np.float32)


@cache
def host_designs(board, name):
    """The data sheet, true weights trained with noise injection, and the seconds for each."""
    began, task, rng = time.process_time(), tasks(name)[0], np.random.default_rng(0)
    spec = make_board(board, LAYERS[name], 0).spec
    sheet = DataSheet(board, spec)
    design = Design(spec, sheet, task.inputs)  # large weights, as `crossbar` itself trains them
    design.begin(rng)
    while not design.done:
        design.advance(task, rng)
    found = [design.weights]
    for noise in HOST_NOISES if name != "fashion" else ():
        options = HostOptions(host_steps=1000, host_loss="hinge", host_noise=noise, host_size=2)
        found.append(train_on_host(Perceptron(spec).schematic(), task, options, 0)[0])
    return sheet, found, (time.process_time() - began) / len(found)


def in_the_loop(board, sheet, x, name, rate, steps):
    """Download `x`, then Adam on the board's own errors, at a rate that falls to zero."""
    task, spec, rng = tasks(name)[0], board.spec, np.random.default_rng(0)
    schematic, adam, look = Perceptron(spec).schematic(), Adam(spec.weights), 0
    low, high = sheet.true(np.array([spec.lowest, spec.weight_range]))
    for step in range(steps + 1):
        board.write_weights(spec.to_codes(sheet.nominal(x)))
        if step >= look or step == steps:
            board.score()
            look = max(look + 2, LOOK_GROWTH * look)
        if step < steps:
            rows = rng.integers(task.rows, size=BATCHES[name])
            outputs = board.read_outputs(task.inputs[rows].astype(np.float64))
            gradient = nominal_gradient(schematic, task, x, rows, "hinge", outputs, FLAT_SPOT)
            x = (x - rate * (1 - step / steps) * adam.uphill(gradient)).clip(low, high)


def run_cell(kind, name, chip):
    sheet, designs, design_seconds = host_designs(kind, name)

    def scored(train):
        board, began = (
            Scored(make_board(kind, LAYERS[name], chip), tasks(name)[1]),
            time.process_time(),
        )
        train(board)
        return board, time.process_time() - began - board.seconds

    def peer(x, rate=0, steps=0):
        board, seconds = scored(lambda board: in_the_loop(board, sheet, x, name, rate, steps))
        accuracy, reads, writes = max(board.scores, key=lambda score: (score[0], -score[1]))
        return accuracy, reads, writes, design_seconds + seconds, x

    download = max(map(peer, designs), key=lambda run: run[0])
    loops = (peer(download[-1], rate, STEPS) for rate in RATES)
    loop = max([download, *loops], key=lambda run: (run[0], -run[1]))
    task = tasks(name)[0].with_goal("best")
    board, seconds = scored(lambda board: at.train(board, task, seed=chip, max_writes=MAX_WRITES))
    board.score()
    runs = {
        "download": download[:4],
        "loop": loop[:4],
        "auto": (*board.scores[-1], seconds),
        "level": (*next((s for s in board.scores if s[0] >= loop[0]), [np.nan] * 3), np.nan),
    }
    keys = "board", "task", "chip", "method", "accuracy", "reads", "writes", "seconds"
    return [dict(zip(keys, (kind, name, chip, m, *run), strict=True)) for m, run in runs.items()]


def table(runs):
    def costs(run):
        return " / ".join(f"{run.reads + cost * run.writes:,.0f}" for cost in WRITE_COSTS)

    rows = [
        ["task", "board", "download", "in the loop", "cost", "`auto`", "cost", "level", "cheap"]
    ]
    for name in LAYERS:
        for kind in BOARDS:
            cell = runs[(runs.task == name) & (runs.board == kind)]
            if len(cell):
                each = [cell[cell.method == m].set_index("chip") for m in cell.method.unique()]
                download, loop, auto = (run.mean(numeric_only=True) for run in each[:3])
                peer, level = (run.reads + run.writes for run in (each[1], each[3]))
                rows.append(
                    [
                        *(name, f"`{kind}`", f"{download.accuracy:.1%}"),
                        *(f"{loop.accuracy:.1%}", costs(loop), f"{auto.accuracy:.1%}", costs(auto)),
                        ", ".join("never" if np.isnan(cost) else f"{cost:,.0f}" for cost in level),
                        f"{(level <= peer / 10).sum()} of {(peer > 1).sum()}",
                    ]
                )
    return markdown(rows[0], rows[1:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boards", nargs="+", default=BOARDS, choices=BOARDS)
    parser.add_argument("--tasks", nargs="+", default=list(LAYERS), choices=LAYERS)
    parser.add_argument("--chips", type=int, default=3)
    parser.add_argument("--first-chip", type=int, default=FIRST_PUBLISHED_CHIP)
    args = parser.parse_args()
    for name in args.tasks:
        for kind in args.boards:
            for chip in range(args.first_chip, args.first_chip + args.chips):
                runs = pandas.DataFrame(run_cell(kind, name, chip)).round(4)
                print(runs.to_string(header=False, index=False), flush=True)
                runs = pandas.concat([pandas.read_csv(RUNS), runs]) if RUNS.exists() else runs
                runs = runs.drop_duplicates(["board", "task", "chip", "method"], keep="last")
                runs.to_csv(RUNS, index=False)
    print(table(pandas.read_csv(RUNS)))
