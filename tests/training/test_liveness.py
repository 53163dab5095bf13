"""The test of a board's response writes unrelated weights, which costs some cells their state."""

import numpy as np
import pytest

import analogtrain as at
from analogtrain.training.liveness import Liveness


@pytest.mark.parametrize("wears", [True, False])
def test_cells_that_wear_prove_their_response_only_once(wears, monkeypatch):
    tests, require = [], Liveness._require_response
    monkeypatch.setattr(Liveness, "_require_response", lambda self: tests.append(require(self)))
    rng = np.random.default_rng(0)
    unlearnable = at.Task.regress(rng.uniform(-1, 1, (60, 2)), rng.uniform(-0.8, 0.8, 60), 0.01)
    board = at.SimulatedBoard(at.BoardSpec(layers=(2, 1), writes_wear=wears))
    at.train(board, unlearnable, "spsa", max_reads=4000, max_writes=100_000)
    assert len(tests) == 1 if wears else len(tests) > 1
