"""Which runs make the published figures. `tune_peers.py` and `reads.py` both follow it.

To add a suite, add it to SUITES, and its name to a marker in docs/benchmark.md. A method
named as in `auto@20` is told, or is tuned for, a write that costs 20 reads.
"""

from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count, islice

import numpy as np
from outside_devices import NeuropticaMesh

import analogtrain as at
from analogtrain.studies.benchmark.suite import ROUGH, SUITE, solvable_chips, suite_task

FIRST_CHIP = 1050  # neither analogtrain's methods nor the peers were tuned on chips from here

RANDOM_SEARCH, ROOM = 5000, 0.03  # a lump is used if so many draws meet the goal with that to spare
OURS, BLIND_PEERS = ("auto", "auto@20"), ("spsa", "cma", "dfols", "spsa@20", "cma@20")
CALIBRATE = ("calibrate", "calibrate@20")


def parts(method):
    """The method's own name, and the cost of a write that it is run for."""
    name, _, cost = method.partition("@")
    return name, int(cost or 1)


@cache
def task_named(name):
    if name != "matrix":
        return suite_task(name)
    # The powers that another mesh gives for each input alone, and for none.
    inputs, other = np.eye(5, 4), at.load_board("mesh", inputs=4, outputs=3, chip_seed=999)
    wanted = other.true_outputs(np.zeros(other.spec.weights, int), 0.5 * inputs)
    return at.Task.regress(0.5 * inputs, wanted, rmse=0.02)


@cache
def lump_can_do(name, chip):
    task, rng = task_named(name), np.random.default_rng(0)
    board = at.load_board("lump", task, chip_seed=chip)
    draws = rng.integers(board.spec.levels, size=(RANDOM_SEARCH, board.spec.weights))
    return any(task.slack(board.true_outputs(codes, task.inputs)).min() > ROOM for codes in draws)


@dataclass(frozen=True)
class Suite:
    """Methods that are told the same about a board. `OURS` are the ones compared."""

    board: str
    tasks: dict  # task -> (chips, reads a run)
    ours: tuple
    peers: tuple
    settings: dict = field(default_factory=dict)  # config keys
    # (method, task) -> reads a run, where the usual would take too much computing; 0 is no run.
    budgets: dict = field(default_factory=dict)

    def chips(self, task, wanted, first):
        """Seeds of chips that can do the task."""
        if self.board == ROUGH:
            return solvable_chips(task, wanted, first)
        able = (chip for chip in count(first) if self.board != "lump" or lump_can_do(task, chip))
        return list(islice(able, wanted))

    def build(self, task, chip, write_cost):
        if self.board == "neuroptica":
            return NeuropticaMesh(task_named(task), chip, write_cost=write_cost)
        keys = {"chip_seed": chip, "noise_seed": chip} | self.settings
        if self.board in (ROUGH, "spice"):
            keys["layers"] = SUITE[task].layers
        board = at.load_board(self.board, task_named(task), **keys)
        board.spec = replace(board.spec, write_cost=write_cost)
        return board

    def cells(self, methods):
        """The method, task, chips and reads a run of each cell that is run."""
        for task, (chips, usual) in self.tasks.items():
            for method in methods:
                if reads := self.budgets.get((method, task), usual):
                    yield method, task, chips, reads


SUITES = {
    "wired": Suite(
        ROUGH,
        {
            "xor": (12, 2000),
            "twos-complement": (10, 10_000),
            "parity4": (10, 10_000),
            "iris": (12, 5000),
            "wine": (12, 5000),
            "digits": (4, 20_000),
        },
        ours=OURS,
        peers=("download", *CALIBRATE, "host-backprop", "host-spsa", "host-cma"),
        budgets={
            ("download", "xor"): 500,
            ("download", "twos-complement"): 1000,
            ("download", "parity4"): 2000,
            ("download", "digits"): 4500,
            **{
                (peer, task): 1500
                for peer in CALIBRATE
                for task in ("twos-complement", "parity4", "iris", "wine")
            },
            ("host-cma", "digits"): 0,
        },
    ),
    "blind": Suite(
        ROUGH,
        {
            "xor": (12, 8000),
            "twos-complement": (4, 50_000),
            "parity4": (4, 50_000),
            "iris": (8, 25_000),
            "wine": (8, 30_000),
        },
        ours=(*OURS, "race", "ibro"),
        peers=BLIND_PEERS,
        settings={"show_wiring": False},
        budgets={
            (peer, task): 0 for peer in BLIND_PEERS[2:] for task in ("twos-complement", "parity4")
        },
    ),
    "spice": Suite(
        "spice",
        dict.fromkeys(("xor", "twos-complement", "parity4", "iris", "wine"), (6, 1500)),
        ours=OURS,
        peers=("download", "calibrate", "host-backprop"),
    ),
    "lump": Suite("lump", {"xor": (12, 8000)}, OURS, BLIND_PEERS),
    "resistors": Suite("resistors", {"iris": (8, 30_000)}, OURS, BLIND_PEERS),
    "mesh": Suite("mesh", {"iris": (8, 40_000), "matrix": (8, 20_000)}, OURS, BLIND_PEERS),
    "neuroptica": Suite("neuroptica", {"iris": (6, 40_000)}, OURS, BLIND_PEERS),
}
