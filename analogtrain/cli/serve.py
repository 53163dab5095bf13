"""`analogtrain serve`."""

import sys
from typing import Annotated

from typer import Exit, Option

from analogtrain.cli.common import options as shared

EXAMPLE = "train_board.m"


def serve(
    example: Annotated[
        bool, Option("--example", help=f"Print {EXAMPLE}, a client for MATLAB and Octave.")
    ] = False,
) -> None:
    """Train a board that another program measures.

    It speaks lines of JSON. The first on stdin is the job, as {"spec": {"layers": [2, 2, 1]},
    "task": "xor"} or {"resume": "FOLDER"}. Answer each request with {"outputs": [[...], ...]}.
    """
    if example:
        from analogtrain.config.presets import PRESET_FOLDER

        print((PRESET_FOLDER / EXAMPLE).read_text("utf-8"), end="")
        return

    from analogtrain.runs.own_loop.serve import serve

    lines, out = sys.stdin.buffer, sys.stdout
    with shared.driver_prints_aside():
        result = serve(lines, out)
    raise Exit(0 if result.solved else 1)
