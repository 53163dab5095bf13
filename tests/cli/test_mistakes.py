"""The slips that people make at the command line, and what they are told."""

import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from plain_boards import cli

import analogtrain as at
from analogtrain.cli import COMMANDS
from analogtrain.config.load import load_config
from analogtrain.text import parse_count

SIM = '[board]\nkind = "simulated"\n'


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def driver_with(old, new):
    cli("init", "driver")
    driver = Path("my_board.py")
    assert old in driver.read_text()
    driver.write_text(driver.read_text().replace(old, new))


@pytest.mark.parametrize(
    "text", ["100000", "100,000", "100_000", "100 000", "100k", " 100 K", "0.1M", "1e5", "1.0E+05"]
)
def test_a_count_may_be_written_in_many_ways(text):
    assert parse_count(text) == 100_000
    assert load_config("sim", {"max_reads": text}).plan.max_reads == 100_000


@pytest.mark.parametrize("text", ["100.000", "1,5k", "1.5", "0", "0k", "-5", "", "lots", "1e999"])
def test_an_ambiguous_or_senseless_count_is_refused(text):
    ran = cli("train", f"--max-reads={text}")
    assert (ran.status, "is not a count" in ran.err) == (2, True)


def test_a_budget_with_a_suffix_is_kept_to():
    result = cli(*shlex.split("train --task parity5 --method ibro --max-reads 1.5k --json")).json
    assert 1000 < result["reads"] <= 1500


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (SIM + "max_reads = 1000", "[board]: 'max_reads' belongs under [train]"),
        (SIM + "[train]\nRead-Noise = 0.1", "belongs under [board], as 'read_noise'"),
        (SIM + '[train]\nmethod = "ibro"\nvertex = true', "'vertex' belongs under [method]"),
        (SIM + "[method]\nvertex = true", "option of ibro"),
        (SIM + '[train]\ntask = "iris"', "goes under [task]"),
        ('address = "COM3"\n' + SIM, "move it under [board]"),
        ("seed = 1\n" + SIM, "move it under [train]"),
        ('method = "ibro"\n' + SIM, "move it under [train]"),
        ('[board]\nkind = "serial"\nport = "COM3"', "did you mean 'address'"),
        ('[board]\nKind = "serial"', "kind, in lower case"),
        ('[Board]\nkind = "serial"', "did you mean 'board'"),
        ("", "no [board] table"),
        (SIM + "unipolar = True", "\n  unipolar = True\n"),
        (SIM + "bow\xa0= 0.1", "bow<U+00A0>= 0.1"),
        (SIM + 'hidden = "8,4"', "hidden = '8,4': it should be a whole number, or a list in"),
    ],
)
def test_a_slip_in_a_config_is_told_its_remedy(config, message):
    Path("mine.toml").write_text(config, "utf-8")
    ran = cli("train", "--board", "mine.toml")
    assert ran.status == 2
    assert message in ran.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--task parity", "one of parity3, parity4"),
        ("--task mine.csv", "use --data"),
        ("--data .", "is a folder"),
        ("--board .", "is a folder"),
        ("--goal 97%", "is a margin"),
        ("--task iris --goal 90", "did you mean 90%"),
        ("--task sine --goal 5%", "is an RMSE"),
        ("--set out=run", "give --out"),
        ("--board reference --address 127.0.0.1:5000", "socket://127.0.0.1:5000"),
    ],
)
def test_a_slip_in_the_options_is_told_its_remedy(arguments, message):
    ran = cli("train", *arguments.split())
    assert ran.status == 2
    assert message in ran.err


def test_a_config_is_found_without_its_ending():
    Path("mine.toml").write_text(SIM + "weight_bits = 5")
    assert at.load_board("mine").spec.levels == 32


def test_a_forgotten_config_is_pointed_out_and_not_used():
    cli("init", "reference")
    ran = cli("train", "--method", "ibro")
    assert "add --board board.toml" in ran.err
    assert "board       simulated" in ran.out
    assert "board.toml" not in cli("train", "--method", "ibro", "--board", "sim").err


def test_a_driver_file_serves_as_the_board_and_a_trim_stays_on_it():
    cli("init", "lab/board.toml", "--board", "driver")
    assert cli(*shlex.split("train --board lab/my_board.py --method ibro --out first")).status == 0
    assert cli("evaluate", "first").status == 0
    assert cli(*shlex.split("train --start first --out trimmed")).status == 0
    trimmed = at.Run.open("trimmed")
    assert trimmed.identity == at.Run.open("first").identity == "MyBoard"
    assert trimmed.result.method == "auto"


def test_resume_says_when_it_did_nothing():
    cli(*shlex.split("train --task parity3 --method ibro --max-reads 200 --out r"))
    assert "already ended" in cli("resume", "r").err
    assert "already ended" not in cli("resume", "r", "--max-reads", "400").err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def read_outputs", "def read_output", "class MyBoard must define read_outputs"),
        ("(at.Backend)", "", "class MyBoard(at.Backend)"),
        ("address=None, ", "", "takes no address"),
        ("layers=(4, 4, 1), weight_bits", "layer=(4, 4, 1), weight_bits", "my_board.py, line 11"),
    ],
)
def test_a_slip_in_a_driver_is_told_its_remedy(old, new, message):
    driver_with(old, new)
    ran = cli("train", "--board", "my_board.py", "--address", "unused")
    assert ran.status == 2
    assert message in ran.err


def test_check_names_a_drivers_first_error_though_going_safe_fails_too():
    driver_with("        self.weights = np.zeros(25)\n", "")
    driver = Path("my_board.py")
    text = driver.read_text().replace("to_weights(codes)", "to_weights(code)")
    driver.write_text(text.replace(", safe_codes=128", ""))
    ran = cli("check", "--board", "board.toml")
    assert ran.status == 3
    assert "NameError" in ran.err
    assert "could NOT be made safe" in ran.err


def test_a_wrong_port_is_named_for_what_it_is():
    Path("notes.txt").write_text("kept")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address, message in (
            ("notes.txt", "not a serial port"),
            (".", "not a serial port"),
            (f"socket://127.0.0.1:{closed.getsockname()[1]}", "was refused"),
        ):
            ran = cli("train", "--board", "reference", "--address", address)
            assert (ran.status, message in ran.err) == (3, True), ran.err
    assert Path("notes.txt").read_text() == "kept"


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_leaves_early_causes_no_complaint(unbuffered):
    reading, writing = os.pipe()
    os.close(reading)
    ran = subprocess.run(
        [sys.executable, "-m", "analogtrain", "boards"],
        stdout=writing,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        check=False,
    )
    os.close(writing)
    assert (ran.returncode, ran.stderr) == (141, b"")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_cuts_no_summary_short(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    (line,) = (line for line in cli("--help").out.splitlines() if line.startswith(f"  {command} "))
    assert not line.endswith("...")


def test_a_frozen_driver_whose_get_state_fails_is_a_board_fault():
    Path("frozen.py").write_text(
        "from dataclasses import dataclass\n"
        "import analogtrain as at\n"
        "@dataclass(frozen=True)\n"
        "class Frozen(at.Backend):\n"
        "    spec: at.BoardSpec = at.BoardSpec(layers=(2, 1))\n"
        "    def write_weights(self, codes): pass\n"
        "    def read_outputs(self, inputs): return inputs[:, :1]\n"
        "    def get_state(self): raise KeyError('lost')\n"
    )
    ran = cli("train", "--board", "frozen.py", "--method", "ibro")
    assert (ran.status, "KeyError: 'lost'" in ran.err) == (3, True)
