"""Whether a board that is not learning responds to its weights, and swings both ways."""

import math

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.board import BoardSpec
from analogtrain.errors import BoardError
from analogtrain.state import Stateful
from analogtrain.tasks.chance import beats_a_constant
from analogtrain.training.measurement import Measurer, NoReading
from analogtrain.training.notes import Notes
from analogtrain.training.probe import Probe

FIRST_TEST, LEAST_WRITES = 200, 6  # reads and writes before a board can be suspected
FALLING = 0.8  # of the error at the last test
ROUNDS = 24  # weight sets in a test
# Some boards answer only to large weights, and others saturate under them.
REACHES = (1.0, 0.3, 1.0, 0.05)
# The last test of a noisy board. Noise alone passes the ratio about once in 1,000 times.
AVERAGED_ROUNDS, REPEATS, AVERAGED_RATIO = 12, 40, 2.2
NO_NOISE = 1e-9
ONE_SIDED = 0.1  # of the swing on one side of zero: the most that counts as none on the other
WIDE = 0.25  # a one-sided span from which the scaling is at fault, and not the device's level
FLAT, FLAT_SHARE = 0.002, 0.95  # readings are flat if this share lies so near their median


class Liveness(Stateful):
    """Writes unrelated weights, but only when nothing else shows that the board works."""

    def __init__(
        self,
        measurer: Measurer,
        probe: Probe,
        spec: BoardSpec,
        rng: np.random.Generator,
        notes: Notes,
    ) -> None:
        self.rng, self._notes = rng, notes
        self.next_test, self.error_at_test = FIRST_TEST * spec.samples, math.nan
        self.small_and_one_sided = self.has_responded = False
        self._measurer, self._probe, self._spec = measurer, probe, spec

    def review(self, error: float, writes_repeat: bool) -> None:
        measurer = self._measurer
        if math.isnan(self.error_at_test):
            self.error_at_test = error
        elif measurer.reads >= self.next_test and measurer.writes >= LEAST_WRITES:
            falling = error < FALLING * self.error_at_test
            self.next_test, self.error_at_test = measurer.reads * 3 // 2, error
            # The test destroys what noisy or pulsed cells hold, so they prove themselves once.
            if self._learnt_something():
                self.has_responded = True
            elif not falling and (writes_repeat or not self.has_responded):
                self._require_response()
                self._require_both_signs()
                self.has_responded = True

    def _learnt_something(self) -> bool:
        latest = self._probe.latest
        rows = np.flatnonzero(~np.isnan(latest[:, 0]))
        return beats_a_constant(self._probe.task, latest[rows], rows)

    def _require_response(self) -> None:
        rows = self._probe.task.rows
        whole = np.arange(rows) if self._probe.task.goal.whole else None
        if whole is None and self._unmoved(self.rng.choice(rows, 3)) is None:
            return
        # Those three rows may be ones that say little, so a wider try decides.
        wider = np.resize(self.rng.permutation(rows), 8) if whole is None else whole
        if (pairs := self._unmoved(wider)) is None:
            return
        noise = math.sqrt(pairs.var(axis=1, ddof=1).mean())
        if noise > NO_NOISE and whole is None and self._moves_on_average():
            return
        raise BoardError(
            f"{no_response('weights', noise)}. {2 * ROUNDS} unrelated weight sets all read about "
            f"{pairs.mean():+.3g}: check the power supply, the leads, the units of the outputs' "
            "range, and that the driver really writes the weights"
        )

    def _moves_on_average(self) -> bool:
        """Whether many readings of each weight set show a response that the noise hid in two."""
        rows, readings = self.rng.permutation(self._probe.task.rows)[:2], []
        for number in range(AVERAGED_ROUNDS):
            if (outputs := self._read_at_random(number, np.tile(rows, REPEATS))) is None:
                return True
            readings.append(outputs.reshape(REPEATS, -1))
        return _differ(np.array(readings), AVERAGED_RATIO)

    def _require_both_signs(self) -> None:
        """A driver that returns 0..1 can never meet a goal that needs negative outputs."""
        task, latest = self._probe.task, self._probe.latest
        if task.readout_from or self.small_and_one_sided:
            return
        low, high = float(np.nanmin(latest)), float(np.nanmax(latest))
        if task.by_argmax or task.targets.min() >= 0 or self._spec.unipolar:
            return
        for number in range(2 * ROUNDS):
            if low < -ONE_SIDED * high:
                return
            outputs = self._read_at_random(number, self.rng.choice(task.rows, 4))
            if outputs is not None:
                low, high = min(low, float(outputs.min())), max(high, float(outputs.max()))
        if low < -ONE_SIDED * high:
            return
        finding = (
            f"the outputs stay between {low:.2g} and {high:.2g} whatever the weights, and the "
            "goal needs negative ones"
        )
        if high - low >= WIDE:
            raise BoardError(
                f"{finding}: have the driver or the config scale them to -1..1, "
                "or use `readout='linear'`"
            )
        self.small_and_one_sided = True
        self._notes.add(f"{finding}: `readout='linear'` would learn their level on the host")

    def _unmoved(self, rows: Ints) -> Floats | None:
        """Write unrelated weights until the outputs differ by more than repeated readings do.

        If they never do, return the readings.
        """
        readings = []
        for rounds in range(1, ROUNDS + 1):
            if (outputs := self._read_at_random(rounds, rows, 2)) is None:
                return None  # a reading that depends on the weights is a response too
            readings.append(outputs.reshape(2, -1))
            pairs = np.array(readings)
            if rounds > 1 and _differ(pairs, 1.2 + 20 / (rounds - 1)):
                return None
        from scipy.stats import rankdata

        # One glitch, or one noisy row, can hide the response from variances but not from ranks.
        ranks = rankdata(np.concatenate(pairs), axis=0)
        return None if _differ(ranks.reshape(pairs.shape), 1.7) else pairs

    def _read_at_random(self, number: int, rows: Ints, passes: int = 1) -> Floats | None:
        spec = self._spec
        reach = spec.highs * REACHES[number % len(REACHES)]
        weights = self.rng.uniform(np.maximum(spec.lows, -reach), reach, spec.weights)
        task, codes = self._probe.task, spec.to_codes(weights)
        try:
            if task.goal.whole:  # each pass is a batch of its own
                return np.vstack([self._measurer.read(codes, task.inputs) for _ in range(passes)])
            return self._measurer.read(codes, task.inputs[np.tile(rows, passes)])
        except NoReading:
            return None


def flat_readings(outputs: Floats) -> str | None:
    """A note where nearly all readings are alike, as under a range that is in the wrong unit."""
    read = outputs[np.isfinite(outputs)]
    if read.size < 2 or np.mean(np.abs(read - np.median(read)) < FLAT) < FLAT_SHARE:
        return None
    return (
        f"nearly every closing reading is about {np.median(read):+.2f} on the scale of -1..1: "
        "check that each output's range is in the unit that its meter returns"
    )


def no_response(to: str, noise: float) -> str:
    """Noise can hide a weak response, so only a quiet board is said to have none."""
    if noise <= NO_NOISE:
        return f"the outputs ignore the {to}"
    return (
        f"no response to the {to} stands out from the read noise of {noise:.2g} "
        "(if the board is merely weak, narrow its output range or average more samples)"
    )


def _differ(pairs: Floats, ratio: float) -> bool:
    """Whether (weight sets, repeats, values) varies so much more between sets than within."""
    within = pairs.var(axis=1, ddof=1).mean()
    between = pairs.shape[1] * pairs.mean(axis=1).var(axis=0, ddof=1).mean()
    return bool(between > ratio * within + 1e-20)
