"""A set of instruments kept in a known state: connected, set up, and restored after a fault."""

import hashlib
import math
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from analogtrain.backends.rig.ramps import Wait, approach, ramp
from analogtrain.backends.scpi.channels import ScpiSource
from analogtrain.backends.scpi.instrument import Instrument
from analogtrain.backends.scpi.left_levels import LeftLevels
from analogtrain.backends.scpi.port import Fault
from analogtrain.backends.scpi.switching import erases, jumps, separated
from analogtrain.backends.scpi.templates import Reply
from analogtrain.errors import BoardError, InputError, LinkError
from analogtrain.home import home

T = TypeVar("T")
_REGISTER = Reply("{value}")
_POWER_ON = 128  # bit 7 of IEEE 488.2's standard event status register


class Bench:
    """The instruments of one board, and what is known of the state of each."""

    def __init__(
        self,
        instruments: Sequence[Instrument],
        sources: Sequence[ScpiSource],
        wait: Wait,
        retries: int,
    ) -> None:
        self.sources: Mapping[Instrument, list[ScpiSource]] = {
            instrument: [source for source in sources if source.instrument is instrument]
            for instrument in instruments
        }
        self.faults: Counter[str] = Counter()
        self.needs_setup = set(instruments)
        self.touched: set[Instrument] = set()  # those that have had more than queries
        self.unread: set[Instrument] = set()  # those whose levels must be read before any move
        self._in_use: set[Instrument] = set()
        self._irreplaceable: list[ScpiSource] = []
        self._partly_set_up: set[Instrument] = set()
        self._wait, self._retries = wait, retries
        self._locks = ExitStack()

    def lock(self) -> None:
        """Most instruments take several connections at once, so they cannot refuse a second run."""
        from filelock import FileLock, Timeout

        if unplaced := [instrument.name for instrument in self.sources if not instrument.address]:
            raise InputError(
                f"instrument {unplaced[0]!r} has no resource: state one, or give `address`"
            )
        for address in (instrument.address for instrument in self.sources):
            path = Path(tempfile.gettempdir(), f"analogtrain-{_lock_key(address)}.lock")
            try:
                self._locks.enter_context(FileLock(path, timeout=0, mode=0o666, thread_local=False))
            except Timeout:
                raise BoardError(f"{address} is in use by another analogtrain run") from None
            self._locks.callback(_remove, path)  # while it is still held

    def recall_levels(self) -> None:
        """Take the sources that cannot be read back to stand where the last run left them."""
        for instrument, sources in self.sources.items():
            if tracked := [source for source in sources if source.tracked]:
                left = LeftLevels(home() / "levels" / f"{_lock_key(instrument.address)}.json")
                for source in tracked:
                    source.left_levels = left
                    source.held = left.level(source.set_command.name, source.stated_start)
                    source.sent = math.nan  # that last step may not have arrived

    def release(self) -> None:
        for instrument in self.sources:
            instrument.disconnect()
        self._locks.close()
        self.needs_setup, self.touched, self._in_use = set(self.sources), set(), set()

    def attempt(self, work: Callable[[], T], on: Iterable[Instrument], set_up: bool = True) -> T:
        """Do `work` with those instruments ready, and again after a fault, within the bound."""
        instruments = list(on)

        def once() -> T:
            for instrument in instruments:
                if not instrument.ready or instrument in self.unread:
                    self._catch_up(instrument)
                if set_up and instrument in self.needs_setup:
                    self._set_up(instrument)
            return work()

        result = self._retrying(once)
        for instrument in instruments:
            instrument.stale_errors.clear()
        return result

    def _retrying(self, work: Callable[[], T]) -> T:
        tries = 0
        while True:
            tries += 1
            try:
                return work()
            except Fault as fault:
                if tries > self._retries:
                    error = LinkError if fault.kind in ("timeouts", "disconnects") else BoardError
                    raise error(f"{fault} (attempt {tries} of {tries})") from None
                self.faults[fault.kind] += 1

    def _read_levels(self, instrument: Instrument) -> bool:
        """Learn where its sources stand. True if that proves it has not restarted."""

        def read(source: ScpiSource) -> float:
            if not instrument.ready:
                instrument.connect()
            return source.read_back()

        self.unread.add(instrument)
        # Each query has its own retries: on a poor link, dozens in a row would never all succeed.
        found = {s: self._retrying(partial(read, s)) for s in self.sources[instrument]}
        known = {source: value for source, value in found.items() if source.readable}
        as_left = all(s.near(value, s.held) or s.near(value, s.sent) for s, value in known.items())
        for source, value in found.items():
            source.found_at(value)
        self.unread.discard(instrument)
        return as_left and any(not source.near(value, 0.0) for source, value in known.items())

    def _catch_up(self, instrument: Instrument) -> None:
        if not instrument.ready:
            instrument.connect()
        # Set-up may hold a *RST, so it is repeated only where a restart cannot be ruled out.
        if not self._read_levels(instrument):
            self.needs_setup.add(instrument)
        self._has_restarted(instrument)

    def _set_up(self, instrument: Instrument) -> None:
        sources = self.sources[instrument]
        for source in sources:
            source.refuse_if_astray()  # before set-up switches such a level on
        self.touched.add(instrument)
        if setup := instrument.settings.setup:
            if instrument in self._in_use:
                ramp({source: source.safe for source in sources if source.knowable}, self._wait)
            kept = [source for source in sources if source in self._irreplaceable]
            lines = [line for line in setup if not any(erases(line, source) for source in kept)]
            if len(lines) < len(setup):
                self._partly_set_up.add(instrument)
            self._send_without_jumps(instrument, lines)
            self._read_levels(instrument)
        self._in_use.add(instrument)
        self.needs_setup.discard(instrument)

    def protect(self, sources: Iterable[ScpiSource]) -> None:
        """Hold back the set-up commands that would erase these levels, until the next call."""
        self._irreplaceable = list(sources)
        self.needs_setup |= self._partly_set_up
        self._partly_set_up.clear()

    def shut_down(self, instrument: Instrument) -> None:
        sources = self.sources[instrument]
        at_rest = {s: s.safe for s in sources if s.near(s.held, s.safe)}
        moved = self._send_without_jumps(instrument, instrument.settings.shutdown)
        if back := {s: safe for s, safe in at_rest.items() if s in moved and safe}:
            self._read_levels(instrument)
            ramp(back, self._wait)  # the commands may not have switched anything off

    def _send_without_jumps(self, instrument: Instrument, lines: Iterable[str]) -> set[ScpiSource]:
        """Before each command, ramp to where it may make a source jump. Returns those ramped."""
        sources, moved = self.sources[instrument], set[ScpiSource]()
        for command in separated(lines, sources):
            if levels := jumps(command, sources):
                if instrument in self.unread:
                    self._read_levels(instrument)
                moved |= approach(levels, self._wait)
                self.unread.add(instrument)
            instrument.send([command], join=False)
        return moved

    def _has_restarted(self, instrument: Instrument) -> bool:
        if not instrument.settings.esr:
            return False
        was_set_up = instrument not in self.needs_setup
        self.needs_setup.add(instrument)  # asking clears the bit, so a lost answer counts as a yes
        (status,) = instrument.ask("*ESR?", _REGISTER, [0])
        if status not in range(256):
            raise instrument.fault("bad_replies", f"*ESR? gave {status:g}")
        restarted = bool(int(status) & _POWER_ON)
        for source in self.sources[instrument]:
            if restarted and source.tracked:
                # Before a run, `starts_at` tells what the user has done since switching on.
                source.restarted_at(0.0 if instrument in self.touched else source.stated_start)
        if was_set_up and not restarted:
            self.needs_setup.discard(instrument)
        return restarted

    def check_for_restarts(self) -> None:
        """Raise a `Fault` unless each instrument still holds what it was given."""
        for instrument, sources in self.sources.items():
            if self._has_restarted(instrument):
                raise instrument.fault("reboots", "it has restarted")
            # A restart or a reset zeroes every channel. The one set longest ago is sure to show it.
            telling = [s for s in sources if s.readable and abs(s.held) > s.tolerance]
            if telling:
                witness = min(telling, key=lambda source: source.moved_at)
                if not witness.near(found := witness.read_back(), witness.held):
                    raise instrument.fault(
                        "reboots", f"{witness.query} gave {found:g}, but {witness.held:g} was set"
                    )
            elif sources and not instrument.settings.esr:
                instrument.send(())  # shows at least that the link is still up


def _remove(lock: Path) -> None:
    with suppress(OSError):  # it may be another user's; and on Windows, releasing it removes it
        lock.unlink()


def _lock_key(address: str) -> str:
    from pyvisa import rname

    try:
        address = rname.to_canonical_name(address)
    except rname.InvalidResourceName:  # a vendor library's alias, or a mistake that opening reports
        address = address.lower()
    return hashlib.sha256(address.encode()).hexdigest()[:16]
