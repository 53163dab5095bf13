"""Stretches of reading whose length is known beforehand, such as a survey, for a display to follow.

A display listens here, as it does to the logger for notes, so no caller has to pass it along.
"""

import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Stage:
    name: str
    rows: int
    exact: bool = True  # otherwise it may end before all those rows are read
    done: int = 0
    seconds: float = 0.0
    _began: float = field(default_factory=time.monotonic)

    def advance(self, rows: int) -> None:
        if listener := LISTENER.get():
            self.done, self.seconds = self.done + rows, time.monotonic() - self._began
            listener(self)


LISTENER: ContextVar[Callable[[Stage], None] | None] = ContextVar("stages", default=None)
