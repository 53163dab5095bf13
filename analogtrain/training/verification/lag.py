"""Testing a board for readings that depend on the pattern, or the weights, that came before."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.errors import BoardError
from analogtrain.state import Stateful
from analogtrain.tasks.goals import RMSE
from analogtrain.tasks.task import Task
from analogtrain.training.measurement import Measurer
from analogtrain.training.notes import Notes
from analogtrain.training.verification.carry_over import CarryOver, carry_over, varied_order
from analogtrain.training.verification.noise import Noise
from analogtrain.training.verification.pairs import Pairs
from analogtrain.training.verification.tally import Tally
from analogtrain.training.verification.worst_case import holds_after_any_pattern

SCREEN_TURNS, TRIAL_TURNS = 16, 64  # a short screen decides whether a trial is worth its reads
SUSPICION = 0.03  # the p-value that leads to a trial
FIRST_SCREEN = 256  # reads, and writes
SOONEST, SOON, LATER = 1.2, 2.0, 8.0  # how much a run grows before the next screen
CLEAR = 5.0  # the two choices read this many standard deviations apart
LONGEST_HOLD = 8  # after an unclear screen each pattern is held longer, which shows slower lags
MOST_SHARE = 0.25  # above this no goal is safe
MOST_WRITE_SHARE = 1.0  # above this a reading says more of the old weights than of the new
SMALLEST_SWING = 0.2  # two rows that read alike would make any slight effect a large share
STALE = 4.0  # the previous pattern counts this many times more than the reading's own
MOST_SPOILT_CHECKS = 10
PAIRS_SHARE = 0.15  # of the reads so far, for trying a truth table's rows after other patterns
LATCH_TEST_FROM, LATCH_TEST_ROWS = 16, 4  # writes, so that one more is a small part of the cost
LATCH_CHANGE = 0.05  # of an output, beyond `CLEAR` standard deviations of its noise
REMEDY = (
    "Wait longer before each reading (`settle`, or a pause in the driver), and check for a filter, "
    "a running average or a stale buffer"
)
STALE_REMEDY = (
    "The readings are late: check for a stale buffer, or a conversion that starts before the "
    "inputs are set, and discard that reading or wait longer (`settle`)"
)
OR_STALE = "Or else the readings are late: check for a stale buffer"
WRITE_REMEDY = (
    "Wait longer after a write, and check that the write is latched before the board is read"
)


@dataclass(frozen=True)
class _Effect:
    """How far a reading moves with the choice before its own, and with its own."""

    previous: float
    own: float

    @property
    def share(self) -> float:
        return self.previous / max(self.own, SMALLEST_SWING)

    def describe(self, what: str) -> str:
        return (
            f"the board's readings depend on the previous {what}: changing the previous {what} "
            f"moved a reading by {abs(self.previous):.2g}, and changing its own by {self.own:.2g}"
        )


class Lag(Stateful):
    """A trial switches at random between two patterns, or two sets of weights.

    Only a trial can accuse a board, and it takes fresh readings.
    """

    def __init__(
        self, measurer: Measurer, task: Task, rng: np.random.Generator, noise: Noise, notes: Notes
    ) -> None:
        self.share = 0.0  # of each reading that the next one keeps, once proven
        self.finding = ""
        self.measured = False  # on two rows that read far enough apart
        self.acquittals = self.spoilt_checks = 0
        self.next_reads: float = FIRST_SCREEN
        self.next_writes: float = FIRST_SCREEN
        self.hold = 1
        self.rewrites_differ = self.latch_suspected = self.pairs_suspected = False
        self._measurer, self._task, self._rng = measurer, task, rng
        self._noise, self._notes = noise, notes

    def screen_patterns(self, codes: Ints) -> None:
        """Test under the weights that the board holds."""
        task = self._task
        rows = self._rng.choice(task.rows, min(task.rows, 32), replace=False)
        pair = _with_its_opposite(rows, 0, task.targets[rows])
        clear = self._test_pair(codes, pair, self.hold)
        self.hold = 1 if clear else min(2 * self.hold, LONGEST_HOLD)
        growth = LATER if clear else SOON
        if self.share and not self.measured:  # lag is proven, and its size is still to be found
            growth, self.hold = SOONEST, 1
        self.next_reads = growth * self._measurer.reads

    def screen_writes(self, earlier: Ints, codes: Ints, inputs: Floats) -> None:
        """Switch between the last two sets of weights, so that no other cell is rewritten."""
        measurer = self._measurer

        def read(turns: Ints) -> Floats:
            outputs = []
            for turn in turns:
                measurer.codes = None  # a write that is latched late shows only if none is skipped
                outputs.append(measurer.read((earlier, codes)[turn], inputs))
            return np.vstack(outputs)

        suspect, clear = self._screen(read)
        self.next_writes = (LATER if clear else SOON) * measurer.writes
        if suspect and (effect := self._trial(read)):
            if abs(effect.share) > MOST_WRITE_SHARE:
                # With one reading a write, readings that are one pattern late look just the same.
                raise BoardError(f"{effect.describe('write')}. {WRITE_REMEDY}. {OR_STALE}")
            self._notes.add(f"{effect.describe('write')}. {WRITE_REMEDY}")
            self.next_writes = math.inf  # once is enough

    def share_in(self, codes: Ints, readings: Tally) -> float:
        """The share to allow for in a verification. Its own readings are the screen."""
        if self.share:
            return self.share
        means = readings.mean_outputs()
        seen = carry_over(readings.order, readings.sequence, means)
        if seen.p_value >= SUSPICION / (1 + self.acquittals):
            return 0.0
        if not self._measurer.affords(SCREEN_TURNS + TRIAL_TURNS):
            return seen.share
        deviations, freedom = readings.scatter()
        shakiest = int(np.argmax(deviations / np.maximum(freedom, 1)))
        pair = _with_its_opposite(np.arange(len(means)), shakiest, means)
        self._test_pair(codes, pair)
        self.acquittals += not self.share
        return self.share

    def clears(self, codes: Ints, readings: Tally) -> bool:
        """The last test of a claim, for carry-over that only some pairs of patterns show."""
        if not self._is_latched(codes, readings):
            return False
        untried = self._task.goal.every_row and not self.share
        self.follow_shortfall(codes, readings)
        if untried and self._a_pair_fails(Pairs(self._measurer, codes, readings)):
            return False
        if not self.share or holds_after_any_pattern(self._measurer, codes, readings, self._rng):
            return True
        self.note_spoilt_verification()
        return False

    def follow_shortfall(self, codes: Ints, readings: Tally) -> None:
        """Test the pair of patterns that read worst in a verification, unless that was noise."""
        if self.share or not readings.by_rows:
            return
        if (pair := Pairs(self._measurer, codes, readings).suspect()) is not None:
            self.pairs_suspected = True
            if self._measurer.affords(SCREEN_TURNS + TRIAL_TURNS):
                self._test_pair(codes, pair)

    def _a_pair_fails(self, pairs: Pairs) -> bool:
        """One harmful pair of patterns breaks a truth table, and a verification reads few pairs."""
        patterns = min(PAIRS_SHARE * self._measurer.reads, self._measurer.left()[0])
        if self.pairs_suspected or self.finding:
            patterns = math.inf  # no claim stands untried, even if the budget ends first
        if not (harm := pairs.harm(patterns, self._rng)):
            return False
        self.finding = (
            "the board's readings depend on the previous pattern: one row read "
            f"{harm:.2g} worse after another than after itself"
        )
        self._notes.add(f"{self.finding}. {REMEDY}")
        return True

    def _is_latched(self, codes: Ints, readings: Tally) -> bool:
        """Write the codes again: a board that latches one write late was showing older ones."""
        measurer, (patterns, writes, _) = self._measurer, self._measurer.left()
        harmless = not (measurer.writes_wear or self.rewrites_differ or self.share)
        if not harmless or measurer.writes < LATCH_TEST_FROM:
            return True
        if writes < 2 or patterns < 2 * LATCH_TEST_ROWS:
            return True
        read = np.flatnonzero(readings.counts)
        rows = read[np.argsort(np.abs(readings.mean_outputs(read)).min(axis=1))[:LATCH_TEST_ROWS]]
        deviations, freedom = readings.scatter()
        variance = max(deviations.sum() / freedom.sum(), self._noise.variance, self._noise.worst)
        allowed = LATCH_CHANGE + CLEAR * math.sqrt(2 * variance)

        def rewrite() -> Floats:
            measurer.codes = None
            return measurer.read(codes, self._task.inputs[rows])

        first = rewrite()
        if (change := np.abs(first - readings.mean_outputs(rows)).max()) <= allowed:
            return True
        if np.abs(rewrite() - first).max() > change / STALE:
            self.rewrites_differ = True  # the writes are noisy, and each test would lose a state
        elif self.latch_suspected:  # once may be a glitch
            raise BoardError(
                "the board's readings depend on the previous write: writing the same codes again "
                f"moved a reading by {change:.2g}, once. {WRITE_REMEDY}"
            )
        self.latch_suspected = True
        return False

    def note_spoilt_verification(self) -> None:
        """Whether the goal was met hung on the patterns that came before."""
        self.spoilt_checks += bool(self.share)
        if self.spoilt_checks >= MOST_SPOILT_CHECKS:
            raise BoardError(f"{self.finding}, which is enough to miss the goal. {REMEDY}")

    def _test_pair(self, codes: Ints, pair: Ints, hold: int = 1) -> bool:
        """Screen two rows, and try them if need be. Returns whether they read clearly apart."""

        def read(turns: Ints) -> Floats:
            rows = pair[np.repeat(turns, hold)]
            outputs = self._measurer.read(codes, self._task.inputs[rows])
            if not self.share:
                self._noise.wander = self._noise.wander.including(rows, outputs)
            return outputs[::hold]

        suspect, clear = self._screen(read)
        if suspect and (effect := self._trial(read)):
            self._answer(effect)
            self.measured |= effect.own >= SMALLEST_SWING
        return clear

    def _answer(self, effect: _Effect) -> None:
        task, share, finding = self._task, abs(effect.share), effect.describe("pattern")
        blur = share * float(np.sqrt(task.targets.var(axis=0).mean()))
        fatal = isinstance(task.goal, RMSE) and not task.goal.best and blur > task.goal
        if share > MOST_SHARE or fatal:
            stale = abs(effect.previous) > STALE * effect.own
            raise BoardError(f"{finding}. {STALE_REMEDY if stale else REMEDY}")
        if not self.share:
            self._noise.forget()
            self._notes.add(f"{finding}, so the goal must hold whatever came before. {REMEDY}")
        if share > abs(self.share):
            self.share, self.finding = effect.share, finding

    def _screen(self, read: Callable[[Ints], Floats]) -> tuple[bool, bool]:
        """Whether there seems to be carry-over, and whether the choices read clearly apart."""
        turns = self._turns(SCREEN_TURNS)
        outputs = read(turns)
        one, other = outputs[turns == 0], outputs[turns == 1]
        swing = np.abs(one.mean(axis=0) - other.mean(axis=0))
        clear = np.any(swing > CLEAR * np.sqrt((one.var(axis=0) + other.var(axis=0)) / 2))
        return _strongest(turns, outputs).p_value < SUSPICION, bool(clear)

    def _trial(self, read: Callable[[Ints], Floats]) -> _Effect | None:
        turns = self._turns(TRIAL_TURNS)
        outputs = read(turns)
        seen = _strongest(turns, outputs)
        if not seen.proven:
            return None
        rest = outputs[1:] - turns[:-1, None] * seen.slopes
        own = rest[turns[1:] == 1].mean(axis=0) - rest[turns[1:] == 0].mean(axis=0)
        previous = np.copysign(np.linalg.norm(seen.slopes), seen.slopes @ own)
        return _Effect(float(previous), float(np.linalg.norm(own)))

    def _turns(self, count: int) -> Ints:
        """As many 0s as 1s, in random order. The last is 1."""
        turns = np.arange(count - 1) % 2
        return np.append(varied_order(turns, turns[:0], np.eye(2), self._rng), 1)


def _strongest(turns: Ints, outputs: Floats) -> CarryOver:
    """The carry-over into both choices or, as a network is not linear, into either one."""
    levels = np.outer([0.0, 1.0], np.ones(outputs.shape[1]))
    tests = [carry_over(turns, outputs, levels, only) for only in (None, 0, 1)]
    best = min(tests, key=lambda test: test.p_value)
    return replace(best, p_value=len(tests) * best.p_value)


def _with_its_opposite(rows: Ints, index: int, levels: Floats) -> Ints:
    distances = np.abs(levels - levels[index]).sum(axis=1)
    distances[index] = -1
    return rows[[index, int(np.argmax(distances))]]
