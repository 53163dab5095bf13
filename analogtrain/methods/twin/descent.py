"""Projected Adam on a model, from several starts at once. Designs and searches share it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from analogtrain.arrays import Floats
from analogtrain.methods.adam import Adam
from analogtrain.methods.twin import tuning
from analogtrain.models import Model

Gradient = Callable[[int, Floats, Floats | None], Floats]
"""Given the step's number, (starts, 1, weights) and the model's features of those."""


class Pace(NamedTuple):
    steps: int
    rate: float  # a share of the useful weight; it falls over the second half of the steps
    momentum: float
    rounded_from: float = tuning.ROUNDED_FROM

    def longer(self, factor: int) -> "Pace":
        """With more steps, and finer ones."""
        return self._replace(steps=factor * self.steps, rate=self.rate / factor**0.5)


def descend(
    model: Model, x: Floats, pace: Pace, gradient: Gradient, size_limit: float = np.inf
) -> Floats:
    spec, groups = model.spec, model.weight_groups()
    shares = np.minimum(1, tuning.FULL_RATE_GROUP / np.bincount(groups)[groups])
    rates = pace.rate * model.useful_weight() * shares**0.5
    low, high = spec.weight_bounds()
    adam, x = Adam(x.shape, pace.momentum, warm_up=True, **tuning.ADAM), x.clip(low, high)
    for step in range(pace.steps):
        done = step / pace.steps
        seen = (spec.rounded(x) if done > pace.rounded_from else x)[:, None]
        if step % tuning.FEATURE_STEPS == 0:  # they change slowly, and have no gradient
            features = model.features(seen)
        uphill = adam.uphill(gradient(step, seen, features) * (low < high))
        x = x - rates * min(1, 2 * (1 - done)) * uphill
        x = limited(np.minimum(np.maximum(x, low), high), size_limit)
    return x


def limited(x: Floats, size_limit: float) -> Floats:
    """Scaled down, if need be, to that L1 norm."""
    if size_limit == np.inf:
        return x
    scaled: Floats = x * np.minimum(1, size_limit / (np.abs(x).sum(axis=-1, keepdims=True) + 1e-12))
    return scaled
