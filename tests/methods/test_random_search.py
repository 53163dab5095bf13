"""RO, BRO and IBRO against the paper's tables, and the aids around them."""

from itertools import accumulate
from types import SimpleNamespace

import numpy as np
import pytest
from plain_boards import XOR

import analogtrain as at
from analogtrain.methods import method_class
from analogtrain.methods.base import Problem
from analogtrain.methods.row_sample import RowSample
from analogtrain.methods.step_shape import StepShape


class Scripted:
    """Answers with the given errors in turn, and remembers where it was asked."""

    def __init__(self, *errors):
        self.errors, self.asked = list(errors), []

    def error(self, x, rows, loss):
        self.asked.append(x)
        return self.errors.pop(0) if len(self.errors) > 1 else self.errors[0]


def make(name, bits=8, **options):
    kind, problem = (
        method_class(name),
        Problem.of(at.BoardSpec(layers=(2, 1), weight_bits=bits), XOR),
    )
    return kind(problem, np.random.default_rng(0), kind.Options(**options))


# a0, a-1, a1 and a-alpha; then the move in units of xi, and the new bias in units of b and xi.
@pytest.mark.parametrize(
    ("name", "options", "errors", "move", "bias"),
    [
        ("bro", {}, (2, 1, 3), -1, (1, -0.4)),
        ("bro", {}, (2, 1.5, 1), 1, (0.2, 0.4)),
        ("bro", {}, (2, 3, 3), 0, (0.5, 0)),
        ("bro", {}, (2, 2, 2), 0, (0.5, 0)),
        ("ibro", {}, (2, 1, 1.5), -1, (1, -0.4)),
        ("ibro", {}, (2, 3, 1), 1, (0.2, 0.4)),
        ("ibro", {}, (2, 5, 3, 1), 0.5, (0.1, 0.4)),
        ("ibro", {}, (2, 3, 5, 1), -0.5, (-0.5, -0.4)),
        ("ibro", {}, (2, 3, 3, 1), 0, (0.5, 0)),
        ("ibro", {}, (2, 5, 3, 2), 0, (0.5, 0)),
        ("ibro", {}, (2, 2, 2), 0, (0.5, 0)),
        ("ibro", {"vertex": True}, (2, 5, 3, 1), 0.25, (0.05, 0.4)),
    ],
)
def test_each_branch_of_the_tables(name, options, errors, move, bias):
    method, probe = make(name, bare=True, variance=0.01, **options), Scripted(*errors)
    method.bias = b = np.array([0.1, -0.2, 0.3])
    x = method.x
    method.step(probe)
    xi = probe.asked[2] - x
    assert len(probe.asked) == len(errors)
    assert probe.asked[1] == pytest.approx(x - xi)
    assert method.x == pytest.approx(x + move * xi)
    assert method.bias == pytest.approx(bias[0] * b + bias[1] * xi)


@pytest.mark.parametrize(("trial", "kept"), [(1, 1), (2, 0), (3, 0)])
def test_ro_moves_only_on_a_gain(trial, kept):
    method, probe = make("ro", bare=True), Scripted(2, trial)
    method.step(probe)
    assert np.array_equal(method.x, probe.asked[kept])


@pytest.mark.parametrize("aided", [True, False])
@pytest.mark.parametrize("aid", ["min_step", "remeasure", "restarts"])
def test_each_aid_works_and_switches_off(aid, aided):
    others_off = dict.fromkeys(["min_step", "remeasure", "restarts"], False)
    method, probe = make("bro", bits=3, **others_off | {aid: aided}), Scripted(0.1, 1)
    first = method.x
    for _ in range(100):
        method.step(probe)
    assert (
        aided
        == {
            "min_step": method.sigma > 1,
            "remeasure": method.error == 1,
            "restarts": not np.array_equal(method.x, first),
        }[aid]
    )


@pytest.mark.parametrize(
    ("board", "name", "runs", "needed", "budget"),
    [
        ("sim", "xor", 20, 19, None),
        ("sim-rough", "xor", 9, 8, 20_000),
        ("sim", "parity3", 5, 4, None),
    ],
)
def test_ibro_solves_with_its_defaults(board, name, runs, needed, budget):
    task = at.builtin_task(name)
    results = (
        at.train(
            at.load_board(board, task, chip_seed=seed), task, "ibro", seed=seed, max_reads=budget
        )
        for seed in range(runs)
    )
    assert needed in accumulate(result.solved for result in results)  # it stops when it has them


def train_on(name, method, seed=0, board=None, **settings):
    task = at.builtin_task(name)
    board = at.load_board("sim", task, chip_seed=seed, **board or {})
    return at.train(board, task, method, seed=seed, **settings)


@pytest.mark.parametrize("method", ["bro", "ibro"])
def test_samples_solve_a_table_within_a_budget_that_whole_passes_miss(method):
    assert train_on("iris", method, max_reads=20_000).solved
    assert not train_on("iris", method, max_reads=20_000, options={"batch": "all"}).solved


def test_ibro_makes_its_fifth_try_on_samples_too():
    problem = Problem.of(at.BoardSpec(layers=(4, 3)), at.builtin_task("iris"))
    kind, errors = method_class("ibro"), iter([2.0, 5.0, 3.0, 1.0])
    method = kind(problem, np.random.default_rng(0), kind.Options())
    method.step(SimpleNamespace(reads=0, errors=lambda *_: np.array([next(errors)])))
    assert not list(errors) and method.sample.moves.any()


def test_steps_shrink_along_the_direction_that_changes_the_error():
    shape, rng, steep = StepShape(10), np.random.default_rng(0), np.full(10, 10**-0.5)
    for _ in range(1000):
        shape.learn(steep @ shape.shaped(rng.standard_normal(10)))
    assert np.linalg.norm(steep @ shape.root) < 0.5 * np.linalg.norm(shape.root) / 10**0.5


@pytest.mark.parametrize(("errors", "asked"), [(4.0, [2]), (0.25, [2, 2])])
def test_a_try_that_trails_is_read_no_further(errors, asked):
    sample = RowSample(Problem.of(at.BoardSpec(layers=(4, 3)), at.builtin_task("iris")), 4, "hinge")
    sample.rows, sample.last_errors[:], counts = np.arange(4), 1.0, []

    def read(x, rows, loss):
        counts.append(len(rows))
        return np.full(len(rows), errors)

    assert sample.score(SimpleNamespace(errors=read), None) == pytest.approx(4 * errors**0.25)
    assert counts == asked


@pytest.mark.parametrize(("options", "sampled"), [({}, True), ({"bare": True}, False)])
def test_a_stalled_sample_grows_to_the_whole_table_which_bare_always_reads(options, sampled):
    kind = method_class("bro")
    problem = Problem.of(at.BoardSpec(layers=(4, 3)), at.builtin_task("iris"))
    method, sizes = kind(problem, np.random.default_rng(0), kind.Options(**options)), set()
    probe = SimpleNamespace(reads=0, error=lambda *_: 1, errors=lambda x, r, _: np.ones(len(r)))
    while method.sample.in_use:
        sizes.add(method.sample.size)
        method.step(probe)
    assert sizes == ({1, 2, 4, 8, 16, 32, 64} if sampled else set())


@pytest.mark.parametrize("bits", [3, 4])
def test_parity_is_solved_with_coarse_weights(bits):
    board = {"weight_bits": bits, "hidden": 8}
    assert train_on("parity4", "bro", board=board, max_reads=60_000).solved


def test_steps_uphill_never_lose_the_best_weights():
    method, probe = make("ro", bits=3), Scripted(1, 1.0001)
    first = method.x
    for _ in range(3):
        method.step(probe)
    assert not np.array_equal(method.x, first) and np.array_equal(method.best(), first)


def test_a_run_on_samples_resumes_to_the_same_codes(tmp_path):
    def interrupt(progress):
        if progress.reads > 700:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_on("iris", "bro", max_reads=2000, callbacks=[interrupt], out=tmp_path / "run")
    whole = train_on("iris", "bro", max_reads=2000)
    assert np.array_equal(at.resume(tmp_path / "run").codes, whole.codes)
