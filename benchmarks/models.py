"""Board time with a rough model of the device, against peers that have the same model.

    python benchmarks/models.py            # the table of docs/results.md
    python benchmarks/models.py tune       # the peers' settings, into benchmarks/models.json
    python benchmarks/models.py --chips 3  # a quick look

A model with unknown phases is of no use to a peer until they are found. So each peer is given the
model as `auto`'s own survey fitted it on that chip, with that survey's readings, and is charged
for them.
"""

import argparse
import json
import time
from copy import deepcopy
from itertools import count, product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from outside_devices import NeuropticaMesh

import analogtrain as at
from analogtrain.methods.auto import Auto
from analogtrain.methods.function.design import nominal_designs
from analogtrain.reporting.text_tables import markdown
from analogtrain.studies.benchmark import host
from analogtrain.studies.benchmark.judge import Judge, judge
from analogtrain.studies.benchmark.peers import PEERS
from analogtrain.studies.benchmark.suite import FIRST_PUBLISHED_CHIP, suite_task

TASK, DEVICES, WRITE_COSTS = suite_task("iris"), ("mesh", "neuroptica", "resistors"), (1, 20)
BUDGET, TUNING_CHIPS = 2000, range(3)
FIRST_CHIP = FIRST_PUBLISHED_CHIP + 10  # the ten before it served to find a fault
TUNED = Path(__file__).with_suffix(".json")
TUNED_ON = {"mesh": "mesh", "neuroptica": "mesh", "resistors": "resistors"}  # as `auto` was
DESIGNS = {}


def grid(**axes):
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


DESCENT = {"ask_every": [150], "ask_first": [True], "memory": [8], "batch": [16]}
GRIDS = {  # the others start from the designs that did best for `download`
    "download": grid(host_noise=[0.05, 0.1, 0.2, 0.4]),
    "calibrate": grid(points=[1, 3], rows=[4, 10], spread=[0.003], shrink=[1]),
    "host-backprop": grid(**DESCENT, rate=[0.0005, 0.002, 0.006, 0.02]),
    "host-spsa": grid(**DESCENT, rate=[0.0004, 0.0015], perturbation=[0.004, 0.015]),
    "host-cma": grid(**DESCENT, rate=[0.002, 0.008, 0.03]),
}


def board_for(device, chip, write_cost):
    if device == "neuroptica":
        return NeuropticaMesh(TASK, chip, write_cost=write_cost, with_model=True)
    keys = {"chip_seed": chip, "noise_seed": chip, "write_cost": write_cost}
    return at.load_board(device, TASK, model=f"{device}_model.py", **keys)


def run_auto(device, chip, write_cost):
    """Its (solved, reads, writes), its longest round in seconds, and its survey's result."""
    board = Judge(board_for(device, chip, write_cost), TASK, stop=False)
    seen = {"longest": 0.0, "surveyed": 0, "survey": (None, None, 0, 0)}

    class Watched(Auto):
        def step(self, probe):
            began = time.process_time()
            super().step(probe)
            seen["longest"] = max(seen["longest"], time.process_time() - began)
            learner, surveyed = self.twin.learner, self.twin.schedule.surveyed
            if surveyed != seen["surveyed"]:  # the last survey is the one that counts
                fit, counts = deepcopy(learner.fit), board.counts()
                model = fit.model.known_as(fit.values, fit.improve(learner.readings).spread)
                seen["survey"] = model, self.twin.readings(), counts.reads, counts.writes
                seen["surveyed"] = surveyed

    result = at.train(board, TASK, Watched, seed=chip, max_reads=BUDGET)
    solved = result.solved and board.truth.met(result.codes)
    return (solved, result.reads, result.writes), seen["longest"], seen["survey"]


def run_peer(name, options, device, chip, survey):
    board, (model, readings, reads, writes) = board_for(device, chip, 1), survey
    board.model, searches = model or board.model, count()

    def shared_designs(fitted, task, rng, doubt):
        """All peers get the same designs, which pairs their runs and saves most of the time."""
        if (key := (model or device, chip, doubt, next(searches))) not in DESIGNS:
            DESIGNS[key] = nominal_designs(
                fitted, task, np.random.default_rng([chip, key[-1]]), doubt
            )
        return DESIGNS[key]

    class Informed(PEERS[name]):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            if readings and name == "calibrate":  # the one peer that fits readings
                self._readings.append((readings.codes, readings.inputs, readings.outputs))

    plan = {"seed": chip, "options": options, "max_reads": BUDGET - reads}
    with patch.object(host, "nominal_designs", shared_designs):
        end = judge(board, TASK, Informed, run_on=True, **plan)
    return end.claimed and end.final_met, reads + end.final_reads, writes + end.final_writes


def expected_cost(runs, write_cost):
    solved, reads, writes = np.sum(runs, axis=0)
    return (reads + write_cost * writes) / solved if solved else np.inf


def tune():
    tuned = {}
    for device in sorted(set(TUNED_ON.values())):
        surveys = {chip: run_auto(device, chip, 1)[2] for chip in TUNING_CHIPS}
        for name, axes in GRIDS.items():
            settings = [tuned.get(f"{device} 1 download", {}) | each for each in axes]
            runs = [
                [run_peer(name, s, device, *each) for each in surveys.items()] for s in settings
            ]
            for write_cost in WRITE_COSTS:
                costs = [expected_cost(each, write_cost) for each in runs]
                tuned[f"{device} {write_cost} {name}"] = settings[int(np.argmin(costs))]
                print(device, write_cost, name, np.round(costs), flush=True)
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in tuned.items())
    TUNED.write_text(f"{{\n{lines}\n}}\n")


def table(chips):
    tuned, rows, longest = json.loads(TUNED.read_text()), [], 0.0
    for device, write_cost in product(DEVICES, WRITE_COSTS):
        runs = {name: [] for name in ("auto", *GRIDS)}
        for chip in range(FIRST_CHIP, FIRST_CHIP + chips):
            run, seconds, survey = run_auto(device, chip, write_cost)
            runs["auto"].append(run)
            longest = max(longest, seconds)
            for name in GRIDS:
                options = tuned[f"{TUNED_ON[device]} {write_cost} {name}"]
                runs[name].append(run_peer(name, options, device, chip, survey))
        costs = {name: expected_cost(each, write_cost) for name, each in runs.items()}
        cells = [f"{costs[name]:,.0f} ({sum(run[0] for run in runs[name])})" for name in runs]
        ratio = min(costs[name] for name in GRIDS) / costs["auto"]
        rows.append([device, str(write_cost), *cells, f"{ratio:.1f}"])
        print(*rows[-1], runs["auto"], flush=True)
    print(markdown(["device", "write cost", "auto", *GRIDS, "best peer / auto"], rows, 1))
    print(f"The longest round took {longest:.2f} s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", nargs="?", choices=["table", "tune"], default="table")
    parser.add_argument("--chips", type=int, default=10)
    arguments = parser.parse_args()
    tune() if arguments.what == "tune" else table(arguments.chips)
