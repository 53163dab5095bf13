"""Showing the Python arguments and calls in the library's messages as flags and commands."""

import ast
import re
from contextlib import suppress

from analogtrain.text import quoted

# Each of these arguments has the flag of its own name.
_NAMESAKES = """address as_is board data decimal dry_run force goal ignore kind max_reads max_time
    max_cell_writes max_writes method out plots readout repeats reuse rewrite seed seeds sheet start
    target task vary workers"""
FLAGS = {name: "--" + name.replace("_", "-") for name in _NAMESAKES.split()}
FLAGS |= {"overrides": "--set", "load_dataset": "--data"}

_IN_BACKTICKS = re.compile(r"""`((?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^`'"])+)`""")
_COMMANDS = ("train", "resume", "evaluate")


def with_flags(message: str) -> str:
    """`kind='classify'` becomes --kind classify, and `resume('a')` becomes analogtrain resume a."""
    return _IN_BACKTICKS.sub(_as_typed, message)


def _as_typed(found: re.Match[str]) -> str:
    with suppress(SyntaxError, ValueError, KeyError):  # anything else stays as it is
        match ast.parse(found[1]).body:
            case [ast.Expr(ast.Name(name))]:
                return FLAGS[name]
            case [ast.Assign([ast.Name(name)], value)]:
                return _option(name, value)
            case [ast.Expr(ast.Call(ast.Name(name), arguments, keywords))] if name in _COMMANDS:
                words = [quoted(ast.literal_eval(argument)) for argument in arguments]
                words += [_option(str(keyword.arg), keyword.value) for keyword in keywords]
                return " ".join(["analogtrain", name, *words])
    return found[0]


def _option(name: str, node: ast.expr) -> str:
    flag, value = FLAGS[name], ast.literal_eval(node)
    if isinstance(value, dict):
        return " ".join(f"{flag} {quoted(f'{key}={each}')}" for key, each in value.items())
    return flag if value is True else f"{flag} {quoted(value)}"
