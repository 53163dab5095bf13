"""The command line: parse, call the library, print.

Command modules import the library inside their functions, so that `--help` stays quick.
"""

import errno
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib import import_module
from typing import Any

import typer

from analogtrain import __version__
from analogtrain.cli.common.flags import with_flags
from analogtrain.errors import AnalogTrainError, BoardError

# Each command is the function of its name in that module.
COMMANDS = {
    "train": "train",
    "resume": "train",
    "serve": "serve",
    "runs": "runs",
    "boards": "boards",
    "ports": "boards",
    "init": "boards",
    "check": "check",
    "calibrate": "check",
    "evaluate": "evaluate",
    "predict": "predict",
    "export": "export",
    "report": "export",
    "emulate": "emulate",
    "firmware": "firmware",
    "bench": "bench",
    "sweep": "sweep",
    "reproduce": "reproduce",
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"analogtrain {__version__}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Train physical analog neural networks on the board itself.

    Exit status: 0 goal met, 1 budget spent, 2 bad input, 3 board or link fault, 130 interrupted.
    """


def _with_exit_statuses(command: Callable[..., None]) -> Callable[..., None]:
    """Users' mistakes, board faults and interruptions get a message in place of a traceback."""

    @wraps(command)
    def run(**options: Any) -> None:
        try:
            try:
                command(**options)
            finally:
                _flush_stdout()
        except KeyboardInterrupt as interruption:
            _leave(130, "Interrupted.", interruption)
        except (AnalogTrainError, OSError) as error:
            if _is_closed_pipe(error):  # as after `| head`: silence, and the status of SIGPIPE
                raise typer.Exit(141) from None
            _leave(3 if isinstance(error, BoardError) else 2, f"error: {error}", error)

    return run


def _is_closed_pipe(error: Exception) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError) and error.filename is None:
        return error.errno in (errno.EPIPE, errno.EINVAL)  # Windows mostly gives the second
    return isinstance(error, BrokenPipeError)


def _flush_stdout() -> None:
    """Fail now, not in Python's own last flush, which would print an exception."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _leave(status: int, message: str, cause: BaseException) -> None:
    lines = [message, *getattr(cause, "__notes__", ())]
    with suppress(OSError):  # after a hang-up there is no terminal
        print(*map(with_flags, lines), sep="\n", file=sys.stderr)
    raise typer.Exit(status)


def build_app(only: str | None = None) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in [only] if only in COMMANDS else COMMANDS:
        command = getattr(import_module(f"analogtrain.cli.{COMMANDS[name]}"), name)
        app.command(name)(_with_exit_statuses(command))
    return app


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe cannot encode every label
        sys.stdout.reconfigure(errors="backslashreplace")
    build_app(arguments[0] if arguments else None)(arguments, prog_name="analogtrain")
