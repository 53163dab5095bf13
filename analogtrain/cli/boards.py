"""`analogtrain boards`, `analogtrain ports` and `analogtrain init`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from analogtrain.cli.common.options import USUAL_CONFIG, AsJson, show
from analogtrain.errors import InputError


def boards() -> None:
    """List the built-in boards."""
    from analogtrain.config.presets import preset_description, preset_names

    width = max(map(len, preset_names()))
    for name in preset_names():
        print(f"{name:<{width}}  {preset_description(name)}")
    print("\nUse one with --board NAME, or copy it to edit with `analogtrain init --board NAME`.")


def ports(as_json: AsJson = False) -> None:
    """List this computer's serial ports, for --address. None is opened."""
    from analogtrain.backends.ports import serial_ports
    from analogtrain.reporting.text_tables import aligned

    found = serial_ports()
    rows = [[value or "-" for value in port.values()] for port in found]
    table = aligned([["port", "description", "USB id", "serial number"], *rows])
    none = "No serial ports. Is the board plugged in, with a cable that carries data?"
    show(table if found else none, {"ports": found}, as_json)


def init(
    file: Annotated[Path, Argument(metavar="[FILE]", help="The config to write.")] = USUAL_CONFIG,
    board: Annotated[
        str,
        Option(metavar="NAME", help="The built-in board to copy; `driver` for your own Python."),
    ] = "sim",
) -> None:
    """Write a commented config to edit."""
    from analogtrain.config.presets import copy_preset, preset_names
    from analogtrain.text import quoted

    if str(file).lower() in preset_names():  # `init reference` means the board, not a file
        if board != "sim":
            raise InputError(f"{file} is the name of a board; call the file {file}.toml")
        file, board = USUAL_CONFIG, str(file)
    elif file.is_dir():
        file /= USUAL_CONFIG
    elif file.suffix.lower() == ".py":
        raise InputError("init writes a TOML config; `--board driver` puts a Python file beside it")
    written = copy_preset(board, file)
    print(f"Wrote {' and '.join(map(str, written))}. After editing:")
    print(f"  analogtrain check --board {quoted(file)}\n  analogtrain train --board {quoted(file)}")
