import os
import shlex

import pytest
import typer

from analogtrain.cli import build_app
from analogtrain.cli.common.flags import FLAGS, with_flags
from analogtrain.errors import literal


def test_every_flag_exists():
    commands = typer.main.get_command(build_app()).commands.values()
    assert set(FLAGS.values()) <= {flag for c in commands for p in c.params for flag in p.opts}


@pytest.mark.parametrize(
    ("python", "typed"),
    [
        ("raise `max_writes`, or use `as_is=True`", "raise --max-writes, or use --as-is"),
        ("the run's `kind='classify'` isn't `goal`", "the run's --kind classify isn't --goal"),
        ("`overrides={'board.volts': 2}`", "--set board.volts=2"),
        ("`resume('a', max_reads=1500)`", "analogtrain resume a --max-reads 1500"),
        *((text, text) for text in ("`spec`", "`analogtrain init`", "`kind=f()`", "`a\0`")),
    ],
)
def test_arguments_are_shown_as_flags(python, typed):
    assert with_flags(python) == typed


@pytest.mark.skipif(os.name == "nt", reason="a POSIX shell's quoting")
def test_any_path_stays_one_word_of_the_command():
    path = 'it\'s "a" `goal` \\ $run'
    shown = with_flags(f"`resume({literal(path)})`")
    assert shlex.split(shown) == ["analogtrain", "resume", path]
