"""Adam (Kingma and Ba, 2015): a gradient's running mean over its running root mean square."""

import numpy as np

from analogtrain.arrays import Floats
from analogtrain.state import Stateful


class Adam(Stateful):
    """`x -= rate * adam.uphill(gradient)`. Weights lie along the last axis of `shape`."""

    def __init__(
        self,
        shape: int | tuple[int, ...],
        momentum: float = 0.9,  # the paper's beta 1
        square_rate: float = 0.01,  # the paper's 1 - beta 2
        epsilon: float = 1e-12,
        pooling: float = 0.0,
        warm_up: bool = False,
    ) -> None:
        """`pooling` adds that share of all weights' mean square to each one's, which keeps weights
        that hardly matter from wandering. `warm_up` leaves out the correction of the mean's bias,
        so that the first steps are short.
        """
        self._momentum, self._square_rate, self._epsilon = momentum, square_rate, epsilon
        self._pooling, self._warm_up = pooling, warm_up
        self.mean: Floats = np.zeros(shape)
        self.square: Floats = np.zeros(shape)
        self.steps = 0

    def uphill(self, gradient: Floats) -> Floats:
        """Take in a gradient, and return the step up it, of about 1 for each weight."""
        self.steps += 1
        mean_rate, square_rate = 1 - self._momentum, self._square_rate
        if self._warm_up:
            square_rate = max(square_rate, 1 / self.steps)
        else:  # the paper's bias correction, folded into the rates
            mean_rate /= 1 - self._momentum**self.steps
            square_rate /= 1 - (1 - square_rate) ** self.steps
        squares = gradient**2
        if self._pooling:
            squares += self._pooling / squares.shape[-1] * np.vecdot(gradient, gradient)[..., None]
        self.mean += mean_rate * (gradient - self.mean)
        self.square += square_rate * (squares - self.square)
        step: Floats = self.mean / (np.sqrt(self.square) + self._epsilon)
        return step
