"""Stall detection: how long an error has gone without a real fall."""

import math

from analogtrain.state import Stateful


class Plateau(Stateful):
    """The record error, and when it was set. Time is in the caller's unit: steps or reads."""

    def __init__(self, gain: float) -> None:
        """An error is a new record if it is below `gain` times the last."""
        self._gain = gain
        self.reset()

    def reset(self, now: int = 0) -> None:
        self.record, self.since = math.inf, now

    def improved(self, error: float, now: int) -> bool:
        """Take in an error, and say whether it is a new record."""
        if better := bool(error < self._gain * self.record):
            self.record, self.since = error, now
        return better

    def wait_again(self, now: int) -> None:
        """Keep the record, but count the plateau's length from `now`."""
        self.since = now

    def length(self, now: int) -> int:
        return now - self.since

    def settles(self, error: float, now: int, wait: int) -> bool:
        """Take in an error, and say whether to stop at it: after that wait, and near the record.

        It suits states that cannot be had again. "Near" widens with each further unit of time.
        """
        self.improved(error, now)
        overdue = self.length(now) - wait
        return overdue >= 0 and error * self._gain**overdue <= self.record
