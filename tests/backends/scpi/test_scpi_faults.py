"""Under any fault, a measurement is right or raises."""

import re
import socket
import sys
import time
from contextlib import suppress

import numpy as np
import pytest
import serial
from scpi_rig import (
    CODES,
    OTHER_CODES,
    ROWS,
    assert_ramped,
    assert_right,
    build,
    opened,
    serial_cable,
    table,
    weight_volts,
)

from analogtrain.backends.scpi.port import LinePort
from analogtrain.emulators.scpi_bench import FAULTS, VirtualBench
from analogtrain.errors import BoardError, InputError, LinkError

QUICK = {"timeout": 0.2}
TRANSIENT = sorted(FAULTS.keys() - {"slow"})
needs_pty = pytest.mark.skipif(sys.platform == "win32", reason="needs a pty")


def recoveries(board):
    return sum(board.link_counts().values()) - board.link_counts()["exchanges"]


@pytest.mark.parametrize("fault", TRANSIENT)
def test_one_fault_is_mended_and_counted(bench, fault):
    with opened(bench.address, instrument=QUICK, split=True) as board:
        board.write_weights(OTHER_CODES)
        bench.inject(fault, after=3)
        assert_right(bench, board.measure(CODES, ROWS))
        assert bench.injected[fault] == 1
        assert recoveries(board) >= 1


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("fault", ["duplicate", "reboot"])
def test_a_silent_fault_at_any_point_of_a_measurement(bench, fault, split):
    with opened(bench.address, split=split) as board:
        for after in range(16):
            board.write_weights(OTHER_CODES)
            bench.inject(fault, after)
            assert_right(bench, board.measure(CODES, ROWS[:3]), rows=ROWS[:3])
    assert bench.injected[fault] >= 10


def test_without_esr_reading_back_reveals_a_restart(bench):
    with opened(bench.address, instrument={"esr": False}) as board:
        board.write_weights(CODES)
        bench.inject("reboot", after=2)
        assert_right(bench, board.read_outputs(ROWS))
    assert "*ESR?" not in bench.messages


def test_after_a_restart_the_output_is_switched_on_only_at_safe_levels(bench):
    with opened(bench.address) as board:
        board.write_weights(OTHER_CODES)
        bench.mainframe.power_on()
        bench.messages.clear()
        board.write_weights(CODES)
    before = "".join(list(bench.messages)[: bench.messages.index("OUTP ON")])
    levels = dict(re.findall(r"SOUR(\d+):VOLT ([-.\d]+)", before))
    assert len(levels) == 25
    assert set(map(float, levels.values())) == {0}


@pytest.mark.parametrize("seed", [0, 1])
def test_a_storm_of_faults_gives_right_readings_or_errors(seed):
    rng, measured = np.random.default_rng(seed), 0
    with VirtualBench(seed=seed) as bench:
        bench.delay = 0.15
        with opened(bench.address, instrument={"timeout": 0.1}, split=bool(seed)) as board:
            bench.faults = dict.fromkeys(TRANSIENT, 0.002)
            for _ in range(8):
                codes = rng.integers(1000, 3096, 25)
                with suppress(BoardError):
                    assert_right(bench, board.measure(codes, ROWS), codes)
                    measured += 1
            bench.faults = {}
    assert measured >= 4
    assert bench.injected.total() >= 3
    assert max(abs(volts) for _, _, volts in bench.mainframe.history) <= 2


@pytest.mark.parametrize("fault", ["drop", "refuse", "duplicate"])
def test_a_fault_in_mid_ramp_causes_no_jump(bench, fault):
    slow = {"slew_rate": 100.0}
    with opened(bench.address, instrument=QUICK, weights=slow, inputs=slow) as board:
        bench.inject(fault, after=3)
        board.write_weights(CODES)
    assert bench.injected[fault] == 1
    assert_ramped(bench, np.zeros(29), largest_step=0.2, rate=np.inf)


def test_a_lasting_fault_raises_within_the_bound(bench):
    with opened(bench.address, retries=2) as board:
        bench.faults["refuse"] = 1
        with pytest.raises(BoardError, match=r"-222,.Data out of range.*attempt 3 of 3"):
            board.measure(CODES, ROWS)
        bench.faults.clear()


@pytest.mark.parametrize("fault", ["trickle", "flood", "disconnect"])
def test_an_endless_reply_or_a_closed_peer_ends_at_the_deadline(bench, fault):
    board = build(table(bench.address, instrument=QUICK | {"connect_timeout": 0.3}))
    bench.faults[fault], bench.delay = 1, 600
    began = time.monotonic()
    with pytest.raises(LinkError, match="cannot reach mainframe"):
        board.open()
    assert time.monotonic() - began < 30


def test_a_refused_connection_is_a_link_error():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"TCPIP::127.0.0.1::{deaf.getsockname()[1]}::SOCKET"
        with pytest.raises(LinkError, match="refused"):
            build(table(address, instrument={"connect_timeout": 0.1})).open()


def test_an_instrument_that_is_still_booting_is_asked_again(bench):
    bench.inject("drop")
    bench.inject("junk")
    with opened(bench.address, instrument=QUICK) as board:
        assert board.identity() == "mainframe: analogtrain,virtual bench,0,1.0"


def test_the_wrong_instrument_gets_no_command(bench):
    bench.mainframe.identity = "Acme,Laser driver,7,1.0"
    with pytest.raises(BoardError, match=r"Laser driver.*config expects"):
        build(table(bench.address, instrument={"timeout": 0.5, "connect_timeout": 0})).open()
    assert set(bench.messages) == {"*IDN?"}


def test_another_unit_at_the_same_address_gets_no_command(bench):
    board = build(table(bench.address, instrument=QUICK))
    board.write_weights(CODES)
    bench.mainframe.identity = "analogtrain,virtual bench,99,1.0"
    bench.hang_up()
    bench.messages.clear()
    with pytest.raises(BoardError, match="came back as"):
        board.measure(CODES, ROWS)
    with pytest.raises(BoardError, match="may still be live"):
        board.make_safe()
    with suppress(BoardError):
        board.close()
    assert set(bench.messages) == {"*IDN?"}


def test_a_second_run_is_refused_until_the_first_has_closed(bench):
    with opened(bench.address), pytest.raises(BoardError, match="in use by another"):
        build(table(bench.address.replace("TCPIP", "TCPIP0"))).open()
    with opened(bench.address) as board:
        assert_right(bench, board.measure(CODES, ROWS))


def test_old_errors_are_drained_but_not_for_ever(bench):
    bench.mainframe.errors.extend(['-113,"Undefined header"'] * 5)
    with opened(bench.address) as board:
        assert recoveries(board) == 0
    bench.faults["errors"] = 1
    with pytest.raises(BoardError, match="never empties"):
        build(table(bench.address)).open()


def test_a_refused_setup_command_is_named_and_the_bench_left_safe(bench):
    bench.mainframe.volts[:] = 0.5
    with pytest.raises(BoardError, match=r"after SENS:TYPO 1, it reports .*Undefined header"):
        build(table(bench.address, instrument={"setup": ["OUTP ON", "SENS:TYPO 1"]})).open()
    assert not bench.mainframe.volts.any()
    assert not bench.mainframe.output_on


@pytest.mark.parametrize(
    ("sent", "reply"),
    [
        ("{:+.6E} V", "{value}"),
        ("{:+.6E}VDC", "{value}"),
        ("CH1 = {:.6f}", "CH1 = {value}"),
        ("12.5,{:.6f},9.91E37", "{},{value},{}"),
    ],
)
def test_the_config_picks_the_field(bench, sent, reply):
    bench.mainframe.reply_format = sent
    with opened(bench.address, outputs={"reply": reply}) as board:
        assert_right(bench, board.measure(CODES, ROWS))


@pytest.mark.parametrize("sent", ["CH1 {:.6f}", "0.5,{:.6f}", "{:.6f} mV", "{:.6f}A", "0.5E"])
def test_a_reply_of_another_shape_is_never_a_number(bench, sent):
    bench.mainframe.reply_format = sent
    with (
        opened(bench.address, retries=0) as board,
        pytest.raises(BoardError, match="does not fit"),
    ):
        board.measure(CODES, ROWS)


def test_one_query_may_answer_for_several_outputs(bench):
    bench.mainframe.reply_format = "0.25,{:.6f}"
    with opened(bench.address, outputs={"reply": "{value},{value}"}, layers=None) as board:
        outputs = board.measure(CODES, ROWS)
    assert outputs[:, 0].tolist() == [0.25] * 4
    assert_right(bench, outputs[:, 1:])


def test_weights_found_on_the_bench_are_restored_after_a_restart(bench):
    bench.mainframe.volts[:25] = weight_volts(CODES)
    with opened(bench.address) as board:
        bench.inject("reboot", after=4)
        assert_right(bench, board.read_outputs(ROWS))
        assert board.link_counts()["reboots"] == 1


def test_a_restart_found_while_closing_does_not_lose_the_weights(bench):
    with opened(bench.address, instrument=QUICK) as board:
        board.measure(CODES, ROWS)
        bench.mainframe.power_on()
        bench.hang_up()
    np.testing.assert_allclose(bench.mainframe.volts, [*weight_volts(CODES), 0, 0, 0, 0], atol=1e-5)
    assert bench.mainframe.output_on


def test_faults_while_opening_and_closing_leave_found_weights_as_they_are(bench):
    bench.mainframe.volts[:25] = weight_volts(CODES)
    bench.faults = {"duplicate": 0.01, "junk": 0.01}
    for _ in range(2):
        with opened(bench.address, retries=20) as board:
            assert_right(bench, board.read_outputs(ROWS))
    assert bench.injected.total() >= 3
    np.testing.assert_allclose(bench.mainframe.volts[:25], weight_volts(CODES), atol=1e-5)


def test_sources_that_cannot_be_read_back_are_rewritten_after_a_restart(bench):
    blind = {"get": None, "slew_rate": "unlimited"}
    with opened(bench.address, instrument=QUICK, weights=blind, inputs=blind) as board:
        board.write_weights(CODES)
        bench.mainframe.power_on()
        bench.hang_up()
        assert_right(bench, board.read_outputs(ROWS))
    with opened(bench.address, instrument=QUICK, weights=blind, inputs=blind) as board:
        bench.hang_up()
        with pytest.raises(BoardError, match="weights may be lost"):
            board.read_outputs(ROWS)


def test_one_stuck_channel_does_not_keep_the_others_live(bench):
    with opened(bench.address) as board:
        board.measure(CODES, ROWS)
        bench.mainframe.volts[2] = 9.0
        with pytest.raises(BoardError, match=r"may still be live.*SOUR3:VOLT"):
            board.make_safe()
    assert np.flatnonzero(bench.mainframe.volts).tolist() == [2]
    assert not bench.mainframe.output_on


def test_a_dead_meter_does_not_keep_the_sources_live(bench):
    config = table(bench.address, split=True)
    with VirtualBench() as meter:
        config["instruments"]["meter"] |= QUICK | {"resource": meter.address, "connect_timeout": 1}
        board = build(config)
        board.measure(CODES, ROWS)
        meter.faults["drop"] = 1
        with pytest.raises(LinkError, match="meter"):
            board.measure(CODES, ROWS)
        board.make_safe()
        board.close()
    assert not bench.mainframe.volts.any()


def test_an_interrupt_between_a_command_and_its_reply(bench, monkeypatch):
    def interrupted(*_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    with opened(bench.address) as board:
        board.measure(CODES, ROWS)
        monkeypatch.setattr(LinePort, "read_line", interrupted)
        with pytest.raises(KeyboardInterrupt):
            board.measure(OTHER_CODES, ROWS)
        board.make_safe()
    assert not bench.mainframe.volts.any()


@needs_pty
@pytest.mark.parametrize("fault", ["late", "split", "duplicate", "junk", "trickle"])
def test_a_serial_line_resynchronises_on_the_identity(bench, tmp_path, fault):
    with (
        serial_cable(bench, tmp_path / "by-id") as address,
        opened(address, instrument=QUICK) as board,
    ):
        board.write_weights(CODES)
        bench.inject(fault, after=1)
        assert_right(bench, board.read_outputs(ROWS))
        assert recoveries(board) >= 1


@needs_pty
def test_usb_drops_and_returns_under_another_name(bench, tmp_path):
    link = tmp_path / "by-id"
    with serial_cable(bench, link) as address:
        board = build(table(address))
        board.write_weights(CODES)
        first_name = link.resolve()
    bench.mainframe.power_on()
    with serial_cable(bench, link):
        assert link.resolve() != first_name
        assert_right(bench, board.read_outputs(ROWS))
        board.close()


@needs_pty
def test_a_serial_port_that_another_program_holds_is_refused(bench, tmp_path):
    with (
        serial_cable(bench, tmp_path / "by-id") as address,
        serial.Serial(str(tmp_path / "by-id"), exclusive=True),
        pytest.raises(LinkError, match="another program has it open"),
    ):
        build(table(address, instrument={"connect_timeout": 0})).open()
    assert not bench.messages


@needs_pty
def test_only_junk_suggests_the_baud_rate(bench, tmp_path):
    bench.mainframe.identity = "\xf8\x80\xfe"
    with (
        serial_cable(bench, tmp_path / "by-id") as address,
        pytest.raises(LinkError, match="baud_rate"),
    ):
        build(table(address, instrument={"timeout": 0.5, "connect_timeout": 0})).open()


@pytest.mark.parametrize(("faults", "words"), [({"lat": 0.1}, "'late'"), ({"late": 2}, "0 to 1")])
def test_the_virtual_bench_refuses_unknown_faults(faults, words):
    with pytest.raises(InputError, match=words):
        VirtualBench(faults)


def test_no_lock_file_outlasts_a_run(bench, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with opened(bench.address):
        assert len(list(tmp_path.glob("*.lock"))) == 1
    assert not list(tmp_path.glob("*.lock"))
