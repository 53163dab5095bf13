"""What a run's verifications have learnt of the board's noise: its size, and its habits."""

import numpy as np

from analogtrain.arrays import Floats
from analogtrain.state import Stateful
from analogtrain.training.verification.tally import Tally
from analogtrain.training.verification.wander import Wander

UNEVEN = 100  # the worst row's variance over the median row's; Gaussian noise stays under this


class Noise(Stateful):
    def __init__(self, rows: int) -> None:
        self.scatter = self.freedom = 0.0  # squared deviations, and their degrees of freedom
        self.median_scatter = 0.0  # had every row scattered as the median row did
        self.worst = 0.0  # the largest variance that any row has shown
        self.seen_wrong = np.zeros(
            rows, bool
        )  # in over a third of its readings, in some verification
        self.wander = Wander()

    @property
    def variance(self) -> float:
        return self.scatter / self.freedom if self.freedom else 0.0

    def forget(self) -> None:
        """The scatter so far has another cause."""
        self.set_state(Noise(len(self.seen_wrong)).get_state())

    def learn(self, readings: Tally) -> None:
        """Add a finished verification."""
        deviations, freedom = readings.scatter()
        if freedom.any():
            self.wander = self.wander.including(readings.order, readings.sequence)
        self.seen_wrong |= 3 * readings.wrong > readings.counts
        self.median_scatter += _median_scatter(deviations, freedom)
        self.scatter += float(deviations.sum())
        self.freedom += float(freedom.sum())

    def rescale(self, factor: float) -> None:
        """Variances are that many times larger from now on, as under a read-out of more gain."""
        self.scatter *= factor
        self.median_scatter *= factor
        self.worst *= factor
        self.wander.scatters = self.wander.scatters * factor

    def note_variances(self, variances: Floats) -> None:
        self.worst = max(self.worst, float(variances.max(initial=0.0)))

    def note_levels(self, readings: Tally) -> None:
        """A comparator or a coarse ADC hides how near a reading is to the next level."""
        # Repeats can show more levels, but on a quiet board they show no more values.
        levels, values = np.unique(readings.sequence), readings.outputs.size
        if values > 2 and 1 < len(levels) <= max(2, values // 8):
            self.worst = max(self.worst, float(np.diff(levels).min()) ** 2 / 2)

    def jumps(self, deviations: Floats, freedom: Floats) -> bool:
        """Whether most readings are quiet and a few leap, as a comparator's do near its edge."""
        scatter = self.median_scatter + _median_scatter(deviations, freedom)
        return bool(self.worst > UNEVEN * scatter / (self.freedom + freedom.sum()) + 1e-12)


def _median_scatter(deviations: Floats, freedom: Floats) -> float:
    repeated = freedom > 0
    if not repeated.any():
        return 0.0
    return float(np.median(deviations[repeated] / freedom[repeated]) * freedom.sum())
