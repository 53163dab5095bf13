"""Options that several commands share."""

import json
import sys
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from analogtrain.cli.common.flags import with_flags
from analogtrain.errors import InputError
from analogtrain.text import parse_count

USUAL_CONFIG = Path("board.toml")


def count(text: str | int) -> int:
    try:
        return parse_count(str(text))
    except InputError as error:
        raise BadParameter(str(error)) from None


def _board_names() -> list[str]:
    from analogtrain.config.presets import preset_names

    return [*preset_names(), *map(str, Path().glob("*.toml"))]


Board = Annotated[
    str, Option(metavar="NAME|FILE", help="A name from `analogtrain boards`, or a TOML config.")
]
BoardOrSim = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE",
        help="A name from `analogtrain boards`, a TOML config or a driver's .py; sim by default.",
        autocompletion=_board_names,
    ),
]
Address = Annotated[
    str | None, Option(metavar="PORT|RESOURCE", help="Serial port, socket:// URL or VISA resource.")
]
Seed = Annotated[int | None, Option(metavar="N", help="Seed of the method's random choices.")]
MaxReads = Annotated[
    int | None, Option(metavar="N", parser=count, help="Budget of board reads, as 100000 or 100k.")
]
MaxCellWrites = Annotated[
    int | None, Option(metavar="N", parser=count, help="Budget of writes for any one cell.")
]
MaxWrites = Annotated[
    int | None,
    Option(metavar="N", parser=count, help="Budget of writes; required if writes wear the board."),
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a config key; repeatable."),
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object on stdout.")]
OtherBoard = Annotated[
    str | None, Option(metavar="NAME|FILE", help="A config to use in place of the run's own.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")]
Decimal = Annotated[str | None, Option(metavar=".|,", help="The table's decimal mark.")]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]


def settings(
    overrides: list[str] | None, address: str | None = None, **plan: Any
) -> dict[str, Any]:
    """Config overrides from --set, --address and the options that set `[train]` keys."""
    from analogtrain.config.load import parse_overrides

    given = {f"train.{key}": value for key, value in plan.items()} | {"board.address": address}
    return parse_overrides(overrides) | {k: v for k, v in given.items() if v is not None}


def board_or_sim(board: str | None) -> str:
    """A config is never used unasked, since it may drive hardware; but it may be forgotten."""
    if board is None and USUAL_CONFIG.is_file():
        note(f"this uses the simulator `sim`; for your own config, add --board {USUAL_CONFIG}")
    return "sim" if board is None else board


def show(text: str, summary: dict[str, Any], as_json: bool) -> None:
    print(text, file=sys.stderr if as_json else sys.stdout)
    if as_json:
        print(json.dumps(summary))


def note(*notes: str) -> None:
    for text in notes:
        print(f"note: {with_flags(text)}", file=sys.stderr)


def driver_prints_aside() -> AbstractContextManager[Any]:
    """A driver's own prints go to stderr, so that they spoil no JSON or CSV."""
    return redirect_stdout(sys.stderr)
