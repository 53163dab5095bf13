"""The host's time for each feature: python benchmarks/commands.py [features | scaling | long]...

`features` gives the CPU seconds of each call and of each whole command, at the usual size and with
ten times the rows, the weights or the logged readings. Run it on Linux.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import json
import resource
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

import analogtrain as at
from analogtrain.reporting.text_tables import markdown

SIZES = {  # rows, hidden neurons, and the readings of the run that the other features use
    "usual": (1000, 4, 10_000),
    "rows": (10_000, 4, 10_000),
    "weights": (1000, 42, 10_000),
    "readings": (1000, 4, 100_000),
}
COMMAND = [sys.executable, "-m", "analogtrain"]
ENDLESS = "--task parity4 --set hidden=1 --set patience=1e9 --max-reads 1e9"
# The child tells its own peak, since `ru_maxrss` would count this process's memory too.
MEASURED = """
import atexit
from analogtrain.cli import main
atexit.register(lambda: print(open("/proc/self/status").read()))
main()
"""


class Bench(at.Backend):
    """A simulated chip behind a plain driver, so that runs log their readings."""

    def __init__(self, hidden):
        chip = at.load_board("sim-rough", layers=(13, hidden, 3), chip_seed=1007)
        self.spec, self.chip = chip.spec, chip

    def write_weights(self, codes):
        self.chip.write_weights(codes)

    def read_outputs(self, inputs):
        return self.chip.read_outputs(inputs)


def clusters(rows, inputs=13, classes=3):
    rng = np.random.default_rng(1007)
    labels = np.arange(rows) % classes
    centres = rng.uniform(-0.5, 0.5, (classes, inputs))
    return (centres[labels] + rng.normal(0, 0.2, (rows, inputs))).clip(-1, 1), labels


def cpu_seconds(work, whose=resource.RUSAGE_SELF):
    before = sum(resource.getrusage(whose)[:2])
    work()
    return sum(resource.getrusage(whose)[:2]) - before


def command(arguments, start=COMMAND):
    child = subprocess.run([*start, *arguments.split()], capture_output=True, text=True)
    done = (0, 3) if arguments.startswith("check") else (0, 1)  # 3: it found faulty weights
    if child.returncode not in done or "Traceback" in child.stderr or "error:" in child.stderr:
        raise SystemExit(f"analogtrain {arguments} failed: {child.stderr}")
    return child.stdout


def own_loop(board, data):
    with at.Trainer(board.spec, data) as trainer:
        for request in trainer:
            trainer.tell(board.measure(request.codes, request.inputs))


def serve(board):
    job = {"spec": {"layers": board.spec.layers, "weight_bits": 6}, "task": {"data": "table.csv"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*COMMAND, "serve"], text=True, **pipes) as server:
        print(json.dumps(job), file=server.stdin, flush=True)
        while "codes" in (asked := json.loads(server.stdout.readline())) and "inputs" in asked:
            outputs = board.measure(np.array(asked["codes"]), np.array(asked["inputs"]))
            print(json.dumps({"outputs": outputs.tolist()}), file=server.stdin, flush=True)
    if asked["type"] != "result":
        raise SystemExit(f"analogtrain serve failed: {asked}")


def each_feature(rows, hidden, reads):
    """Its name, its call, and its command line or a function that runs that."""
    values, labels = clusters(rows)
    np.savetxt("table.csv", np.column_stack([values, labels]), "%.5g", ",")
    labels[::10] = 0  # so that the logged run lasts to its budget
    np.savetxt("noisy.csv", np.column_stack([values, labels]), "%.5g", ",")
    driver = json.dumps(f"{Path(__file__).resolve()}:Bench")
    Path("b.toml").write_text(f"[board]\ndriver = {driver}\narguments.hidden = {hidden}\n")
    board, table, more = at.load_board("b.toml"), "--board b.toml --data table.csv", 2 * reads
    data, noisy = at.load_dataset("table.csv"), at.load_dataset("noisy.csv", goal=0.99)
    logged = f"--data noisy.csv --goal 0.99 --method race --set patience={more} --max-reads {reads}"
    yield "`train`", lambda: at.train(board, data, out="a"), f"train {table}"
    yield (
        "`train`, logging",
        lambda: at.train(board, noisy, "race", max_reads=reads, patience=more, out="py"),
        f"train --board b.toml {logged} --out cli",
    )
    more = reads + 5000
    yield "`resume`", lambda: at.resume("py", max_reads=more), f"resume cli --max-reads {more}"
    yield "`reuse`", lambda: at.train(board, data, reuse="py"), f"train {table} --reuse cli"
    yield "`evaluate`", lambda: at.evaluate("py"), "evaluate cli"
    yield "`predict`", lambda: at.predict("py", "table.csv"), "predict cli table.csv"
    yield "`export`", lambda: at.export("py"), "export cli"
    yield "`report`", lambda: at.report("py"), "report cli"
    yield "`check`", lambda: at.check(board, data, watch=0), f"check {table} --watch 0"
    yield "`calibrate`", lambda: at.calibrate(board, data), f"calibrate {table}"
    yield "`Trainer`, `serve`", lambda: own_loop(board, data), lambda: serve(board)


def features():
    cells = {}
    for number, size in enumerate([SIZES["usual"], *SIZES.values()]):  # the first only imports
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for name, call, line in each_feature(*size):
                seconds = cpu_seconds(call)
                if number:
                    run = line if callable(line) else lambda line=line: command(line)
                    whole = cpu_seconds(run, resource.RUSAGE_CHILDREN)
                    cells.setdefault(name, []).append(f"{seconds:.2f} / {whole:.1f}")
    head = ["feature", "usual", *(f"10 times the {name}" for name in list(SIZES)[1:])]
    print(markdown(head, [[name, *row] for name, row in cells.items()], labels=1))


def scaling():
    print("| method | weights | rows | steps | ms a step |\n|---|---|---|---|---|")
    for method, steps in (("ibro", 50), ("race", 50), ("auto", 10)):
        for inputs, rows in ((64, 2000), (745, 2000), (64, 20_000)):
            patterns, labels = clusters(rows, inputs, 10)
            task = at.Task.classify(patterns, np.random.default_rng(0).permutation(labels))
            board, marks = at.load_board("sim-rough", task, hidden=16), []

            def mark(progress, marks=marks, steps=steps):
                marks.append(progress.seconds)
                if len(marks) > steps:
                    raise StopIteration

            try:
                at.train(board, task, method, callbacks=[mark])
            except StopIteration:
                cells = f"{board.spec.weights:,} | {rows:,} | {steps}"
                print(f"| `{method}` | {cells} | {1e3 * (marks[-1] - marks[0]) / steps:.1f} |")


def long():
    print("| method | evaluations | MB | run folder |\n|---|---|---|---|")
    for method in ("ibro", "auto"):
        for writes in (100_000, 1_000_000):
            out = Path(f"{method}{writes}")
            arguments = f"train {ENDLESS} --method {method} --max-writes {writes} --out {out}"
            status = command(arguments, [sys.executable, "-c", MEASURED])
            peak = int(status.rpartition("VmHWM:")[2].split()[0]) / 1024
            size = sum(file.stat().st_size for file in out.iterdir()) / 1024
            made = at.Run.open(out).cost["writes"]
            print(f"| `{method}` | {made:,} | {peak:.0f} | {size:.0f} kB |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (features, scaling, long)}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["ANALOGTRAIN_HOME"] = scratch
        for part in sys.argv[1:] or parts:
            parts[part]()
            print(flush=True)
