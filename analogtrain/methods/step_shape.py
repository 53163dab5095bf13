"""The covariance of a random search's steps on samples, learnt from the changes that they make."""

import numpy as np

from analogtrain.arrays import Floats
from analogtrain.state import Stateful

# Tuned constants.
MOST_WEIGHTS = 256  # learning takes their square in steps, so more keep a round step
RATE = 0.18  # over the number of weights
RETURN = 0.2  # towards a round step, so that a weight with no effect is not thrown about
MOST_RESPONSE, RESPONSE_STEPS = 3, 50  # times the usual one; the steps that it is the mean of


class StepShape(Stateful):
    """Steps shrink along directions that change the error much, and grow along the others.

    A table's rows pull along much the same few directions, whose noise would drown the rest.
    """

    def __init__(self, weights: int) -> None:
        self.root: Floats = np.eye(weights if weights <= MOST_WEIGHTS else 0)  # of the covariance
        self.normals: Floats | None = None  # of the latest step, until its first try is read
        self.response = 0.0  # the usual change of score
        self.steps = 0

    def shaped(self, normals: Floats) -> Floats:
        self.normals = normals
        return self.root @ normals if self.root.size else normals

    def learn(self, change: float) -> None:
        normals, self.normals = self.normals, None
        if normals is None:
            return
        self.steps += 1
        self.response += (abs(change) - self.response) / min(self.steps, RESPONSE_STEPS)
        if self.root.size and self.response:
            root, excess = self.root, min(abs(change) / self.response, MOST_RESPONSE) - 1
            along = np.outer(root @ normals, normals) - root
            self.root = root - RATE / len(root) * (
                excess * along + RETURN * (root - np.eye(len(root)))
            )
