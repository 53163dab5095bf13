"""Measure the published figures again: python benchmarks/figures.py [SECTION]... [--out FOLDER]

Each command runs with its published arguments, and its output is kept in FOLDER/SECTION.txt.
`reads.py` rewrites its own tables, in docs/benchmark.md and README.md.
"""

import argparse
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
SECTIONS = {  # those of docs/results.md, between the two that have pages of their own
    "benchmark": ["reads.py", "reads.py --methods peers"],
    "crossbars": [
        "crossbars.py sim pcm reram --chips 2",
        "crossbars.py sim-rough",
        'crossbars.py pcm --chips 1 --set activation=["rectifier","linear"]',
        "crossbars.py pcm --hidden 256 --chips 1",
        "crossbar_suite.py --tasks iris digits",
        "crossbar_suite.py --tasks fashion --chips 1",
    ],
    "models": ["models.py"],
    "claims": [
        "verdicts.py claims --first 9000 --max-reads 5000",
        "verdicts.py claims clean ar0.8 ar0.98 1/f late lag0.3 lag0.15 --first 9000 --method auto"
        " --max-reads 1000",
        "verdicts.py claims inputs0.3 --first 9000 --method auto --max-reads 200",
        "sampling.py",
        "readout.py claims --method race --runs 100",
        "readout.py gates --runs 20",
    ],
    "diagnosis": ["diagnosis.py check", "diagnosis.py large", "diagnosis.py calibrate"],
    "options": ["random_search.py", "reuse.py saving", "readout.py race"],
    "speed": ["link.py", "tables.py", "commands.py features"],
    "papers": ["analogtrain reproduce"],
}


def run(line, folder, kept):
    """Whether the command succeeded. Its output goes to the screen and to `kept`."""
    name, *arguments = line.split()
    program = [str(HERE / name)] if name.endswith(".py") else ["-m", name]
    command = [sys.executable, "-u", *program, *arguments]

    def show(text):
        for stream in (sys.stdout, kept):
            print(text, end="", file=stream, flush=True)

    show(f"$ {line}\n")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=folder, text=True, **pipes) as child:
        for text in child.stdout:
            show(text)
    return not child.returncode


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--out", type=Path, default=Path("studies/figures"))
    parser.add_argument("--list", action="store_true", help="print the commands, and run none")
    asked = parser.parse_args(arguments)
    if unknown := [name for name in asked.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}; choose from {', '.join(SECTIONS)}")
    failed = []
    for name in asked.sections or SECTIONS:
        if asked.list:
            print(f"{name}:", *SECTIONS[name], sep="\n  ")
            continue
        asked.out.mkdir(parents=True, exist_ok=True)
        with (asked.out / f"{name}.txt").open("w", encoding="utf-8") as kept:
            failed += [line for line in SECTIONS[name] if not run(line, asked.out, kept)]
    if failed:  # only now, so that one missing extra does not cost the other hours
        raise SystemExit(f"failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
