"""Carry-over: how much a reading depends on what was read before it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from analogtrain.arrays import Floats, Ints

PROOF = 1e-7  # a p-value at which a board is said to carry over
DUST = 1e-6  # scatter below this is rounding
ORDERS_TRIED, LONGEST_PICKED_ORDER = 16, 32


@dataclass(frozen=True)
class CarryOver:
    share: float  # of the previous pattern's level, found in the reading that follows it
    p_value: float  # the chance that noise alone shows as much
    slopes: Floats  # the share at each output

    @property
    def proven(self) -> bool:
        return self.p_value < PROOF


def carry_over(rows: Ints, readings: Floats, levels: Floats, only: int | None = None) -> CarryOver:
    """Regress each reading, less its row's mean, on the level of the row that was read before.

    `rows` are in the order read, which must be random; then slow noise cannot pass for carry-over.
    `levels` is (all rows, outputs): about what each row gives, such as its targets.
    With `only`, just the readings of that row count.
    """
    from scipy.special import stdtr

    times = 1 + np.flatnonzero((rows[1:] == only) | (only is None))
    before = _centred(rows[times], levels[rows[times - 1]])
    deviations = _centred(rows[times], readings[times])
    contrast, products = (before**2).sum(axis=0) + DUST**2, (before * deviations).sum(axis=0)
    slopes, freedom = products / contrast, len(times) - len(np.unique(rows[times])) - 1
    if freedom < 1:
        return CarryOver(0.0, 1.0, np.zeros_like(slopes))
    variances = ((deviations - slopes * before) ** 2).sum(axis=0) / freedom + DUST**2
    score = np.abs(slopes * np.sqrt(contrast / variances)).max()
    p_value = min(2 * len(slopes) * float(stdtr(freedom, -score)), 1.0)
    return CarryOver(float(products.sum() / contrast.sum()), p_value, slopes)


def varied_order(rows: Ints, earlier: Ints, levels: Floats, rng: np.random.Generator) -> Ints:
    """`rows` in random order, to be read after `earlier`.

    A short order may by chance put each row after the same kind of row as before, which would hide
    carry-over. So it is the most varied of several.
    """
    if len(earlier) + len(rows) > LONGEST_PICKED_ORDER:
        return rng.permutation(rows)

    def variety(order: Ints) -> tuple[int, int, float]:
        whole = np.concatenate([earlier, order])
        changes = {pair for pair in pairwise(whole.tolist()) if pair[0] != pair[1]}
        # A row that comes straight back finds half of its own effect still there.
        returns = int(np.count_nonzero(whole[2:] == whole[:-2]))
        return len(changes), -returns, float(np.sum(_centred(whole[1:], levels[whole[:-1]]) ** 2))

    orders: list[Ints] = [
        _by_new_pairs(rng.permutation(rows), earlier) for _ in range(ORDERS_TRIED)
    ]
    return max(orders, key=variety)


def walk(rows: int, steps: int, rng: np.random.Generator) -> Ints:
    """A random order in which no row follows the same row twice, as in an Euler trail."""
    if rows > LONGEST_PICKED_ORDER:  # chance alone seldom repeats a pair
        return np.cumsum(rng.integers(1, rows, steps + 1)) % rows
    left = [[int(row) for row in rng.permutation(rows) if row != last] for last in range(rows)]
    path, trail = [int(rng.integers(rows))], []
    while path:  # Hierholzer's algorithm
        if left[path[-1]]:
            path.append(left[path[-1]].pop())
        else:
            trail.append(path.pop())
    return np.array(trail[: steps + 1])


def _by_new_pairs(rows: Ints, earlier: Ints) -> Ints:
    """Go each time to the first of `rows` that has not yet followed the latest, and not back."""
    whole, left = earlier.tolist() or [-1], rows.tolist()
    pairs = set(pairwise(whole))
    while left:
        new = [row for row in left if row != whole[-1] and (whole[-1], row) not in pairs]
        row = min(new or left[:1], key=lambda row: row in whole[-2:-1])
        pairs.add((whole[-1], row))
        whole.append(row)
        left.remove(row)
    return np.array(whole[-len(rows) :])


def _centred(rows: Ints, values: Floats) -> Floats:
    """Each value less the mean of its row's values."""
    counts = np.bincount(rows)
    sums = np.zeros((len(counts), values.shape[1]))
    np.add.at(sums, rows, values)
    centred: Floats = values - sums[rows] / counts[rows, None]
    return centred
