"""Progress as a live bar on a terminal or in a notebook, or an occasional plain line in a pipe."""

import html
import logging
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from analogtrain.reporting.time_left import TimeLeft, describe_stage
from analogtrain.tasks.task import Task
from analogtrain.text import counted, duration
from analogtrain.training.result import Progress
from analogtrain.training.stage import LISTENER, Stage

TERMINAL_SECONDS, PIPE_SECONDS = 0.2, 10.0  # between updates


@dataclass
class Display:
    _draw: Callable[[str, float | None], None]
    _interval: float
    _last: float = field(default_factory=time.monotonic)  # when it was last updated
    _first: tuple[float, float] | None = None  # the time and the share done at the start

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._last + self._interval

    def start_at(self, done: float) -> None:
        """The pace is measured from the first call, since resumed work does not start at 0."""
        self._first = self._first or (time.monotonic(), done)

    def show(self, line: str, done: float | None = None) -> None:
        """After `start_at`, the line also tells the time left, from the share that is `done`."""
        self._last = time.monotonic()
        if done is not None and self._first:
            began, done_then = self._first
            if done_then < done < 1:
                left = (self._last - began) * (1 - done) / (done - done_then)
                line += f", about {duration(left)} left"
        with suppress(OSError):  # a closed terminal or pipe must not end the work
            self._draw(line, done)

    def follow(self, stage: Stage) -> None:
        if self.due and stage.done:
            self.show(describe_stage(stage), min(stage.done / stage.rows, 1))


@contextmanager
def progress_display(*, notes: bool = True) -> Iterator[Display]:
    """With `notes`, stages are shown, and INFO records of the logger "analogtrain" are printed."""
    with ExitStack() as teardown:
        if sys.stderr.isatty():
            display = Display(teardown.enter_context(_bar()), TERMINAL_SECONDS)
        elif hasattr(sys.modules.get("IPython") and sys.modules["IPython"].get_ipython(), "kernel"):
            display = Display(teardown.enter_context(_html_bar()), TERMINAL_SECONDS)
        else:
            display = Display(lambda line, done: _print(line), PIPE_SECONDS)
        if notes:
            logger, handler = logging.getLogger("analogtrain"), _NotePrinter(logging.INFO)
            teardown.callback(logger.setLevel, logger.level)
            teardown.callback(logger.removeHandler, handler)
            logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
            logger.addHandler(handler)
            teardown.callback(LISTENER.reset, LISTENER.set(display.follow))
        yield display


@contextmanager
def showing_progress(task: Task) -> Iterator[Callable[[Progress], None]]:
    """A callback for training. Its bar is the share of the budget that is spent."""
    with progress_display() as display:
        time_left = TimeLeft(task)

        def report(now: Progress) -> None:
            time_left.add(now)
            if display.due:
                error = "" if math.isnan(now.error) else f", error {now.error:.3g}"
                accuracy = "" if now.accuracy is None else f", accuracy {now.accuracy:.1%}"
                line = counted(now.reads, "read") + error + accuracy
                display.show(line + time_left.describe(now), now.spent)

        yield report


@contextmanager
def showing_counts() -> Iterator[Callable[[int, int], None]]:
    """For work of unknown length, which reports its reads and writes."""
    with progress_display() as display:

        def report(reads: int, writes: int) -> None:
            if display.due:
                display.show(f"{counted(reads, 'read')} and {counted(writes, 'write')} so far")

        yield report


def _print(line: str) -> None:
    with suppress(OSError):
        print(line, file=sys.stderr, flush=True)


class _NotePrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _print(f"note: {record.getMessage()}")


@contextmanager
def _html_bar() -> Iterator[Callable[[str, float | None], None]]:
    """Rich's bar would need ipywidgets in a notebook."""
    display = sys.modules["IPython.display"]
    handle = display.display(display.HTML("<progress></progress> starting"), display_id=True)

    def draw(line: str, done: float | None) -> None:
        value = "" if done is None else f' value="{done:.4f}"'
        handle.update(display.HTML(f"<progress{value}></progress> {html.escape(line)}"))

    try:
        yield draw
    finally:
        handle.update(display.HTML(""))


@contextmanager
def _bar() -> Iterator[Callable[[str, float | None], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, TextColumn
    from rich.progress import Progress as Bars

    columns = BarColumn(bar_width=12), TextColumn("{task.description}", markup=False)
    bar = Bars(*columns, console=Console(stderr=True), transient=True, auto_refresh=False)
    task = bar.add_task("starting", total=None)
    bar.start()
    try:
        yield lambda line, done: bar.update(
            task, description=line, completed=done, total=None if done is None else 1, refresh=True
        )
    finally:
        with suppress(OSError):
            bar.stop()
