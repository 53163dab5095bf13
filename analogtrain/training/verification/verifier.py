"""Deciding from fresh readings whether codes meet the goal, so that luck never counts."""

import math
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.state import Stateful
from analogtrain.tasks.task import Rows, Task
from analogtrain.training.measurement import BudgetSpent, Measurer
from analogtrain.training.notes import Notes
from analogtrain.training.readout import RunReadout, ThroughReadout
from analogtrain.training.verification import sampling
from analogtrain.training.verification.bounds import judge
from analogtrain.training.verification.carry_over import varied_order
from analogtrain.training.verification.lag import Lag
from analogtrain.training.verification.misses import count_wrong, noise_bound, plainly_missed
from analogtrain.training.verification.noise import Noise
from analogtrain.training.verification.pairs import SUSPECT_COST
from analogtrain.training.verification.passes import FEWEST_PASSES, judge_passes
from analogtrain.training.verification.readout_fit import RawReadings, ReadoutFit, reserved_readings
from analogtrain.training.verification.tally import Tally

RISK = 0.004  # attempt k may be fooled with chance RISK / k ** 1.5: about 1% over any run
FEWEST_REPEATS = 8  # readings that measure the noise
CLOSE_ROWS, MOST_REPEATS = 16, 256  # rows that are read a second time
SPARE = 16  # readings for rows that are too close to call, beyond one more pass
BRIEF_PASSES, MOST_PASSES = 0.1, 32
NEAR_MISS, SUSPECTS_SHARE = 3, 0.5  # times the misses allowed; of the rows of a whole check
SAMPLE_SPARE = 256  # further readings for a sample's doubtful rows
HOPE = 1.0  # standard errors by which a sample may trail what it needs, and still grow


@dataclass(frozen=True, eq=False)
class Verification:
    codes: Ints
    solved: bool
    rows: Ints  # those read, in order; all, unless a sample was enough to tell
    outputs: Floats  # the mean reading of each, as the task's outputs
    raw: Floats  # the same as the board's, which differ under a read-out
    error: float | None = None  # the mean over its passes, of an error that only a pass has


class Verifier(Stateful):
    """Reads every row, repeats the closest to learn the noise, then settles the doubtful ones.

    A large table's accuracy is judged in the same way on a growing sample, by a stricter goal.
    It holds back enough budget for one last verification. One that needs it is the last.
    A read-out is fitted first, and then held fixed while other readings confirm it.
    """

    def __init__(
        self, measurer: Measurer, task: Task, rng: np.random.Generator, notes: Notes
    ) -> None:
        self.rng = rng
        self.attempts = 0  # that got past the first reading, or drew a sample
        self.reads = 0
        self.noise = Noise(task.rows)
        self.missed = np.zeros(task.rows, bool)  # in the latest verification that read them
        self.readout = RunReadout(task) if task.readout_from else None
        self.noise_gain = 1.0  # the read-out's squared gain, as of the sizes in `noise`
        self._mapped = measurer
        if self.readout:
            self._mapped = cast(Measurer, ThroughReadout(measurer, self.readout))
        self._raw = RawReadings(task.readout_from)  # of the present verification
        self._fit_passes = 0  # a gap that took many readings to bound is given as many to confirm
        self.lag = Lag(self._mapped, task, rng, self.noise, notes)
        self.latest_codes: Ints | None = None  # that a method read under
        self._measurer, self._task, self._notes = measurer, task, notes
        self._last = False
        self._release_budget = measurer.reserve(self.cost(task), writes=1)

    @staticmethod
    def cost(task: Task) -> int:
        """Patterns to set aside for the last verification."""
        if task.goal.whole:
            return FEWEST_PASSES * task.rows
        fit = reserved_readings(task) if task.readout_from else 0
        if sampling.confirms_by_sample(task) and sampling.closing_rows(task) < task.rows:
            return fit + sampling.CLOSING_ROWS + MOST_REPEATS + SAMPLE_SPARE
        return fit + task.rows + max(FEWEST_REPEATS, min(task.rows, MOST_REPEATS)) + SPARE

    @property
    def was_last(self) -> bool:
        return self._last

    def make_last(self) -> None:
        if not self._last:
            self._last = True
            self._release_budget()

    def observe(self, codes: Ints, rows: Rows, outputs: Floats) -> None:
        """After each reading that a method makes. Now and then it screens the board for lag."""
        if self._task.goal.whole:  # its rows keep their order, so a memory may be meant
            return
        measurer, earlier, self.latest_codes = self._measurer, self.latest_codes, codes
        if measurer.reads >= self.lag.next_reads:
            self._follow_gain()
            self.lag.screen_patterns(codes)
        if (
            measurer.writes >= self.lag.next_writes
            and not self.lag.rewrites_differ
            and earlier is not None
            and any(earlier != codes)
        ):
            self.lag.screen_writes(earlier, codes, self._task.inputs[rows][:1])

    def verify(self, codes: Ints, prompt: Floats | None = None) -> Verification:
        """`prompt` is the pass that led here. It shows noise, and proves nothing."""
        if self._task.goal.whole:
            return self._repeat_passes(codes)
        if (readout := self.readout) is None:
            return self._verify(codes, prompt)
        task, seen = self._task, RawReadings(self._task.readout_from)
        if prompt is not None:
            seen.add(np.arange(task.rows), prompt)
        if (fitted := self._fit_readout(codes, readout, seen)) or self._last:
            verification = self._verify(codes)
            # Only a finished fit has bounded the gain, by which a margin implies a gap.
            return (
                verification
                if fitted or not task.goal.every_row
                else replace(verification, solved=False)
            )
        rows, raw = seen.means()
        return Verification(codes, False, rows, readout.layer(raw), raw)

    def _repeat_passes(self, codes: Ints) -> Verification:
        task, rows, before = self._task, np.arange(self._task.rows), self._measurer.reads
        errors: list[float] = []
        total, verdict = np.zeros(task.targets.shape), None
        try:
            while verdict is None:
                outputs = self._measure(codes, rows)
                total += outputs
                errors.append(float(task.costs(outputs)[0]))
                self.attempts += len(errors) == 2
                risk = self._risk if self.attempts else 0.0
                verdict = judge_passes(np.array(errors), task.goal, risk, self.attempts)
        except BudgetSpent:
            if not self._last:
                raise
        self.reads += self._measurer.reads - before
        if not errors:
            return Verification(codes, False, rows[:0], total[:0], total[:0])
        means = total / len(errors)
        # Noise can flatter an error that is not convex, so the mean outputs must meet the goal too.
        solved = bool(verdict) and task.met(means)
        return Verification(codes, solved, rows, means, means, float(np.mean(errors)))

    def _fit_readout(self, codes: Ints, readout: RunReadout, seen: RawReadings) -> bool:
        task, measurer, before = self._task, self._measurer, self._measurer.reads

        def spare() -> float:
            return measurer.left()[0] - self._last * self.cost(task)

        fit = ReadoutFit(task, readout, seen, lambda rows: self._measure(codes, rows), self.rng)
        try:
            return fit.run(RISK, spare, self._last)
        except BudgetSpent:
            if not self._last:
                raise
            return False
        finally:
            self.reads += measurer.reads - before
            self._fit_passes = task.goal.every_row * len(seen.order) // (task.rows + SPARE)

    def _follow_gain(self) -> None:
        if self.readout and (gain := float(np.sum(self.readout.matrix**2))):
            self.noise.rescale(gain / self.noise_gain)
            self.noise_gain = gain

    def _verify(self, codes: Ints, prompt: Floats | None = None) -> Verification:
        readings, before, solved = Tally(self._task), self._measurer.reads, False
        self._raw = RawReadings(self._task.readout_from)
        self._follow_gain()
        try:
            hopeful = not self._misses_again(codes, readings)
            if hopeful and sampling.confirms_by_sample(self._task):
                self.attempts += 1
                readings = Tally(self._task)  # a sample must not favour the rows just read
                self._raw = RawReadings(self._task.readout_from)
                solved = self._sample(codes, readings)
            elif hopeful and self._first_pass(codes, readings):
                self.attempts += 1
                solved = self._settle(codes, readings, self.lag, self._risk)
        except BudgetSpent:
            if not self._last:
                raise
        self.reads += self._measurer.reads - before
        rows = np.flatnonzero(readings.counts)
        if self._task.misses_allowed:
            self.missed[rows] = readings.sums[rows, 0] <= 0
        self.noise.learn(readings.at_worst(self.lag.share))  # what a lag explains is no noise
        if prompt is not None and not self.lag.share:
            leaps = readings.values(rows, prompt[rows]) - readings.means()[rows]
            self.noise.note_variances(leaps**2 / 2)
        outputs = readings.mean_outputs(rows)
        raw = self._raw.means()[1] if self.readout else outputs
        return Verification(codes, solved, rows, outputs, raw)

    @property
    def _risk(self) -> float:
        return float(RISK / self.attempts**1.5)

    def _measure(self, codes: Ints, rows: Ints) -> Floats:
        if not self._measurer.affords(len(rows)):
            self.make_last()
        return self._measurer.read(codes, self._task.inputs[rows])

    def _read(self, codes: Ints, rows: Ints, readings: Tally) -> None:
        in_table = rows if isinstance(readings.source, slice) else readings.source[rows]
        outputs = self._measure(codes, in_table)
        if self.readout:
            self._raw.add(in_table, outputs)
            outputs = self.readout.layer(outputs)
        readings.add(rows, outputs)

    def _sample(self, codes: Ints, readings: Tally) -> bool:
        """Read more and more rows at random, until they confirm the goal or leave no hope of it."""
        task, order, done = self._task, self.rng.permutation(self._task.rows), 0
        risks = {size: share * self._risk for size, share in sampling.looks(task).items()}
        for size, risk in risks.items():
            self._read(codes, order[done:size], readings)
            done = size
            if self._owes_rows(size):
                continue
            grows = not risk or self._may_confirm(readings, size, risks)
            brief = grows and size != sampling.closing_rows(task)  # that look has the most risk
            if risk and self._confirms(codes, readings, risk, brief):
                return True
            if not grows or plainly_missed(readings, self.noise, order[:size]):
                break
        return False

    def _owes_rows(self, done: int) -> bool:
        """The last verification gives the result its score, so it reads on through a miss."""
        return self._last and done < sampling.closing_rows(self._task)

    def _may_confirm(self, readings: Tally, size: int, risks: dict[int, float]) -> bool:
        """Whether the sample so far is near what a later look in the budget would need."""
        free = self._measurer.left()[0] - MOST_REPEATS
        left = free + (0 if self._last else self.cost(self._task))
        later = [each for each in risks if size < each <= size + left]
        if not later:
            return False
        easiest = {later[-1], max(later, key=lambda each: risks[each])}
        needed = max(sampling.misses_allowed(self._task, n, risks[n]) / n for n in easiest)
        ends_run = not self._last and later[0] > size + free  # by taking the reserve
        allowance = 0 if ends_run else HOPE * math.sqrt(max(needed, 0) * (1 - needed) * size)
        return count_wrong(readings, self.noise) <= needed * size + allowance

    def _confirms(self, codes: Ints, readings: Tally, risk: float, brief: bool) -> bool:
        """Settle the rows read so far, if few enough of them are wrong."""
        rows = np.flatnonzero(readings.counts)
        allowed = sampling.misses_allowed(self._task, len(rows), risk)
        if count_wrong(readings, self.noise) > allowed:
            return False
        risk = sampling.row_risk(allowed, risk)
        if len(rows) == self._task.rows:
            return self._settle(codes, readings, self.lag, risk)
        sample, before = readings.of_sample(allowed), len(readings.order)
        # A `Lag` picks its patterns by row, so the sample has its own, and shares the findings.
        lag = Lag(self._mapped, sample.task, self.rng, self.noise, self._notes)
        lag.set_state(self.lag.get_state())
        try:
            return self._settle(codes, sample, lag, risk, brief)
        finally:
            self.lag.set_state(lag.get_state())
            readings.add(rows[sample.order[before:]], sample.sequence[before:])

    def _misses_again(self, codes: Ints, readings: Tally) -> bool:
        """After a near miss, the rows that were wrong are the quickest way to another no."""
        suspects, allowed = np.flatnonzero(self.missed), self._task.misses_allowed
        long = len(suspects) > SUSPECTS_SHARE * sampling.closing_rows(self._task)
        if self._last or long or not allowed < len(suspects) <= NEAR_MISS * (allowed + 1):
            return False
        self._read(codes, self.rng.permutation(suspects), readings)
        return count_wrong(readings, self.noise) > allowed and not self._last

    def _first_pass(self, codes: Ints, readings: Tally) -> bool:
        """Read each row once, in growing batches, and stop early at a plain miss."""
        order, done = self.rng.permutation(np.flatnonzero(readings.counts == 0)), 0
        while done < len(order):
            stop = max(32, done * 3 // 2, sampling.closing_rows(self._task) * self._last)
            self._read(codes, order[done:stop], readings)
            done = min(stop, len(order))
            missed = plainly_missed(readings, self.noise, order[:done])
            if missed and not readings.by_rows and not noise_bound(readings, self.noise):
                # Noise may be all of that error, and none has been measured yet.
                self._read(codes, np.resize(order[:done], FEWEST_REPEATS), readings)
                missed = plainly_missed(readings, self.noise, order[:done])
            if missed and not (self._owes_rows(done) and done < len(order)):
                return False
        return True

    def _repeat(self, codes: Ints, rows: Ints, readings: Tally) -> None:
        targets = readings.task.targets
        self._read(codes, varied_order(rows, readings.order, targets, self.rng), readings)

    def _measure_noise(self, codes: Ints, readings: Tally) -> None:
        """Read some rows again: those nearest the boundary, where there is one."""
        task = readings.task
        if readings.by_rows:
            rows = np.argsort(np.abs(readings.means()[:, 0]), kind="stable")[:MOST_REPEATS]
        else:
            rows = self.rng.permutation(task.rows)[:MOST_REPEATS]
        rows = np.tile(rows, math.ceil(FEWEST_REPEATS / task.rows))
        if task.goal.every_row and task.rows < FEWEST_REPEATS:
            rows = np.append(rows, readings.order[0])  # four rows then make all their 12 pairs
        first = CLOSE_ROWS if task.misses_allowed else len(rows)
        self._repeat(codes, rows[:first], readings)
        if len(rows) > first and not readings.graded:  # a comparator hides which rows are close
            self._repeat(codes, rows[first:], readings)

    def _settle(
        self, codes: Ints, readings: Tally, lag: Lag, risk: float, brief: bool = False
    ) -> bool:
        """If `brief`, a larger sample can follow, and will say more than many repeats."""
        task, noise = readings.task, self.noise
        self._measure_noise(codes, readings)
        measured = len(readings.order)
        while True:
            noise.note_levels(readings)
            worst = readings.at_worst(lag.share_in(codes, readings))
            met, again, more = judge(worst, noise, risk)
            if met:
                return lag.clears(codes, readings)
            # The allowance grows, so that a very noisy board is confirmed in the end.
            passes = min(self.attempts + more + self._fit_passes, MOST_PASSES)
            allowance = (task.rows + SPARE) * (BRIEF_PASSES if brief else passes)
            if not 0 < len(again) <= measured + allowance - len(readings.order):
                break
            self._repeat(codes, again, readings)
        if brief:
            return False
        if not self._last and self._measurer.affords(SUSPECT_COST):
            lag.follow_shortfall(codes, readings)
        usual, harmed = readings.mean_outputs(), worst.mean_outputs()
        if not task.met(harmed) and (task.met(usual) or task.met(2 * usual - harmed)):
            lag.note_spoilt_verification()
        return False
