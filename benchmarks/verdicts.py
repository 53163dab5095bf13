"""The figures of docs/results.md: how often `solved` is false, and what confirming costs.

python benchmarks/verdicts.py claims [BOARD ...] [--task xor] [--method race] [--runs 300]
python benchmarks/verdicts.py cost [TASK ...] [--method auto] [--runs 20]
"""

import argparse
from collections import Counter

import numpy as np
from scipy.signal import lfilter

import analogtrain as at
from analogtrain.config.load import load_board
from analogtrain.tasks.builtin import builtin_task

NOISE_LENGTH = 2**15  # readings; it sets the lowest frequency of the 1/f noise
NOISE_RMS = 0.1
LAYERS = {
    "xor": (2, 2, 1),
    "parity4": (4, 4, 1),
    "iris": (4, 4, 3),
    "wine": (13, 4, 3),
    "digits": (64, 16, 10),
}


class Habit(at.Backend):
    """A simulated board with one habit more. `size` is a share, a delay or an RMS."""

    def __init__(self, board, size, seed):
        self.board, self.spec, self.size = board, board.spec, size
        self.rng, self.past = np.random.default_rng([seed, 77]), None
        self.reads = 0

    def write_weights(self, codes):
        self.board.write_weights(codes)

    def read_outputs(self, inputs):
        self.reads += len(inputs)
        return self.respond(inputs)

    def respond(self, inputs):
        return self.board.read_outputs(inputs)

    def get_state(self):
        return {}  # so that the host's clock does not shape the batches

    def truths(self, codes, inputs):
        """(patterns before, rows, outputs): noise-free readings after each pattern that matters."""
        return self.board.true_outputs(codes, inputs)[None]

    def smoothed(self, values):
        if self.past is None:
            self.past = np.zeros((1, values.shape[1]))
        values, self.past = lfilter([1 - self.size], [1, -self.size], values, 0, self.past)
        return values


class Late(Habit):
    def respond(self, inputs):
        if self.past is None:
            self.past = np.zeros((self.size, self.spec.outputs))
        queue = np.vstack([self.past, self.board.read_outputs(inputs)])
        self.past = queue[-self.size :]
        return queue[: -self.size]

    def truths(self, codes, inputs):
        return self.board.true_outputs(codes, inputs)[:, None].repeat(len(inputs), axis=1)


class Lagging(Habit):
    """The outputs settle slowly, and the converter's noise comes after that."""

    def respond(self, inputs):
        outputs = self.smoothed(self.board.read_outputs(inputs))
        return outputs + self.rng.normal(0, 0.01, outputs.shape)

    def truths(self, codes, inputs):
        settled = self.board.true_outputs(codes, inputs)
        return (1 - self.size) * settled + self.size * settled[:, None]


class LaggingInputs(Habit):
    def respond(self, inputs):
        return self.board.read_outputs(self.smoothed(inputs))

    def truths(self, codes, inputs):
        blends = (1 - self.size) * inputs + self.size * inputs[:, None]
        return np.array([self.board.true_outputs(codes, blend) for blend in blends])


class LaggingWeights(Habit):
    def write_weights(self, codes):
        self.codes = codes

    def respond(self, inputs):
        path, outputs = self.smoothed(np.tile(self.codes, (len(inputs), 1))), []
        for codes, pattern in zip(path, inputs, strict=True):
            outputs.append(self.board.measure(np.rint(codes).astype(int), pattern[None]))
        return np.vstack(outputs)


class LateWeights(Habit):
    def write_weights(self, codes):
        self.board.write_weights(codes if self.past is None else self.past)
        self.past = codes


class Wandering(Habit):
    """AR(1) noise that keeps `size` of its value from one reading to the next; 1/f for None."""

    def __init__(self, board, size, seed):
        super().__init__(board, size, seed)
        white, self.time = self.rng.standard_normal((NOISE_LENGTH, self.spec.outputs)), 0
        cycles = np.fft.rfftfreq(NOISE_LENGTH)[1:, None]
        gain = cycles**-0.5 if size is None else 1 / abs(1 - size * np.exp(-2j * np.pi * cycles))
        noise = np.fft.irfft(np.fft.rfft(white, axis=0) * np.vstack([[0], gain]), axis=0)
        self.noise = NOISE_RMS * noise / noise.std(axis=0)

    def respond(self, inputs):
        times, self.time = self.time + np.arange(len(inputs)), self.time + len(inputs)
        return self.board.read_outputs(inputs) + self.noise[times % NOISE_LENGTH]


BOARDS = {
    "clean": (Habit, 0),
    "white": (Wandering, 0.0),
    "ar0.8": (Wandering, 0.8),
    "ar0.98": (Wandering, 0.98),
    "1/f": (Wandering, None),
    "late": (Late, 1),
    "late3": (Late, 3),
    **{f"lag{share}": (Lagging, share) for share in (0.01, 0.05, 0.15, 0.3, 0.6, 0.9)},
    **{f"inputs{share}": (LaggingInputs, share) for share in (0.05, 0.15, 0.3)},
    **{f"weights{share}": (LaggingWeights, share) for share in (0.2, 0.7)},
    "late-weights": (LateWeights, 1),
}


def simulated(preset, name, seed):
    keys = {"chip_seed": seed, "noise_seed": seed}
    if name in LAYERS:
        keys["layers"] = LAYERS[name]
    return load_board(preset, builtin_task(name, test_fraction=0), **keys)


def holds(task, truths):
    """Whether the goal is met with each row after the pattern that harms it most."""
    if task.kind == "regress":
        return np.sqrt(((truths - task.targets) ** 2).max(axis=0).mean()) <= task.goal
    return np.count_nonzero(task.slack(truths).min(axis=0) <= 0) <= task.misses_allowed


def claims(names, args):
    print("| board | runs | confirmed | false | noted | stopped and named | median reads |")
    for name in names or BOARDS:
        (kind, size), tally, reads = BOARDS[name], Counter(), []
        for seed in range(args.first, args.first + args.runs):
            board = kind(simulated("sim", args.task, seed), size, seed)
            try:
                result = at.train(
                    board,
                    builtin_task(args.task, test_fraction=0),
                    args.method,
                    seed=seed,
                    max_reads=args.max_reads,
                    options={"nominal": args.nominal} if args.method == "race" else {},
                )
            except at.BoardError as error:
                tally["named"] += "previous" in str(error)
                reads.append(board.reads)
                continue
            reads.append(result.reads)
            tally["noted"] += any("previous" in note for note in getattr(result, "notes", []))
            if result.solved:
                tally["confirmed"] += 1
                truths = board.truths(result.codes, result.task.inputs)
                tally["false"] += not holds(result.task, truths)
        counts = " | ".join(str(tally[key]) for key in ("confirmed", "false", "noted", "named"))
        print(f"| {name} | {args.runs} | {counts} | {np.median(reads):.0f} |", flush=True)


def cost(names, args):
    print("| task | board | runs | confirmed | median reads | mean |")
    for name in names or ("xor", "parity4", "iris", "wine", "sine"):
        for preset in ("sim", "sim-rough"):
            task, plan = builtin_task(name, test_fraction=0), {"max_reads": args.max_reads}
            results = [
                at.train(simulated(preset, name, seed), task, args.method, seed=seed, **plan)
                for seed in range(args.first, args.first + args.runs)
            ]
            reads, solved = [each.reads for each in results], sum(each.solved for each in results)
            middles = f"{np.median(reads):.0f} | {np.mean(reads):.0f}"
            print(f"| {name} | {preset} | {args.runs} | {solved} | {middles} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["claims", "cost"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--task", default="xor")
    parser.add_argument("--method", default="race")
    parser.add_argument("--nominal", action="store_true", help="race starts from the design")
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--first", type=int, default=1000, help="seed; lower ones were tuned on")
    parser.add_argument("--max-reads", type=int, default=10_000)
    arguments = parser.parse_args()
    {"claims": claims, "cost": cost}[arguments.table](arguments.names, arguments)
