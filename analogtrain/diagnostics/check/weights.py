"""Diagnosing the weights of a perceptron, all of them at once.

Every write moves every weight, so the writes grow only with the square root of their number.
"""

import numpy as np

from analogtrain.arrays import Floats, Ints
from analogtrain.diagnostics.check.cells import GAIN, CellModel
from analogtrain.diagnostics.check.verdicts import FAULTS, Flags, Verdict, classify, hidden_neurons
from analogtrain.diagnostics.session import Session
from analogtrain.diagnostics.survey import Survey, operating_points, patterns
from analogtrain.models.perceptron import Perceptron
from analogtrain.network import for_each_layer
from analogtrain.training.measurement import BudgetSpent

ROUNDS = 8
PATIENCE = 3  # rounds in a row that may leave no fewer weights undecided
FEWEST_SHARE = 0.6  # of the first round's points, without which no verdict is given
CANDIDATES = 8  # operating points tried on the model for each one written
LEAST_NOISE = 0.004  # no model of a real board is better than this
SHAPES = ("tanh", "logistic", "diode", "relu")  # tried in place of the stated neurons

# The first round's operating points, and the patterns at each.
FEWEST_POINTS, POINTS_A_ROOT, WEIGHTS_A_POINT = 32, 8, 6  # the root is of the number of weights
FEWEST_ROWS, READINGS_A_WEIGHT = 6, 10
# Misfits, as multiples.
EXPECTED = 1.5  # of the noise
MISMATCH, MISMATCH_SHARE = 1.5, 0.2  # of the expected misfit, and of the outputs' spread
FITS, CONVERGED = 6, 0.1  # passes at most, and the change that ends them
AS_GOOD, CLEARLY_BETTER = 1.1, 0.85  # of the present model's
RESTARTED_WEIGHTS = 250  # at most
FAINT = 0.25  # of the median gain
CANDIDATE_WEIGHTS = 2000  # over all the candidates for one point
PUSHED_TO = [0, 0, 0.25, 0.75, 1, 1]  # shares of the top code, for the weights in doubt


class ModelMismatch(Exception):
    """The board does not behave as a network of its stated wiring."""


def diagnose(
    session: Session, perceptron: Perceptron, noise: float, programming_noise: float
) -> tuple[list[Verdict], bool]:
    """The verdicts, and whether the budget allowed all the readings that were wanted."""
    spec, noise = session.spec, max(noise, LEAST_NOISE)
    wanted = int(
        max(FEWEST_POINTS, POINTS_A_ROOT * spec.weights**0.5, spec.weights / WEIGHTS_A_POINT)
    )
    rows = max(FEWEST_ROWS, -(-READINGS_A_WEIGHT * spec.weights // (spec.outputs * wanted)))
    if not session.affords(FEWEST_SHARE * wanted, rows):
        raise BudgetSpent
    codes = operating_points(perceptron, session.rng, wanted)
    survey = session.survey(codes, patterns(spec, session.rng, wanted, rows))
    if len(survey.codes) < FEWEST_SHARE * wanted:
        raise BudgetSpent
    expected_misfit = EXPECTED * float(np.hypot(noise, programming_noise))
    stated = for_each_layer(spec.activation, perceptron.layers)
    model = _fitted(CellModel(perceptron, stated), survey, noise)
    if model.misfit > expected_misfit:  # the stated neuron is only a hint
        others = [tuple(own if own == "linear" else name for own in stated) for name in SHAPES]
        if others := [other for other in others if other != stated]:
            model = _best_of(model, others, survey, noise)
    complete, stalled_rounds, fewest = True, 0, spec.weights + 1
    for done in range(1, ROUNDS + 1):
        covariance = model.covariance(survey)
        verdicts, undecided = classify(spec, model.cells, covariance, model.activations)
        stalled_rounds = 0 if undecided.sum() < fewest else stalled_rounds + 1
        fewest = min(fewest, int(undecided.sum()))
        if (done > 1 and not undecided.any()) or done == ROUNDS or stalled_rounds == PATIENCE:
            break
        if not session.affords(1, rows):
            complete = False
            break
        # Weights that look faulty get one round of targeted readings too, as a confirmation.
        suspects = np.array([v.state in FAULTS and v.state != "silent" for v in verdicts])
        aim = undecided | (suspects & (done == 1))
        survey += session.survey(*_informative_points(session, model, aim, wanted // 2, rows))
        model = _fitted(model, survey, noise)
        # A restart may escape a local minimum, which large boards seldom have and pay dearly for.
        if model.misfit > expected_misfit and spec.weights <= RESTARTED_WEIGHTS:
            model = _best_of(model, [stated], survey, noise)
    spread = float(survey.outputs.std((0, 1)).mean())
    if model.misfit > max(MISMATCH * expected_misfit, MISMATCH_SHARE * spread):
        raise ModelMismatch(f"misses its readings by {model.misfit:.2g}")
    return verdicts, complete


def _fitted(model: CellModel, survey: Survey, noise: float) -> CellModel:
    for _ in range(FITS):
        before = model.misfit
        model.fit(survey, noise, passes=1)
        if abs(before - model.misfit) < CONVERGED * model.misfit:
            break
    # A neuron that does nothing has many dead weights before it, or a few after it.
    faint = np.abs(model.cells[GAIN]) < FAINT * np.median(np.abs(model.cells[GAIN]))
    idle = [neuron for neuron in hidden_neurons(model.spec) if faint[neuron[0]].mean() > 0.5]
    if not idle:
        return model
    alternative = model.with_dead_outgoing(idle)
    alternative.fit(survey, noise)
    return alternative if alternative.misfit < AS_GOOD * model.misfit else model


def _best_of(
    model: CellModel, activations: list[tuple[str, ...]], survey: Survey, noise: float
) -> CellModel:
    alternatives = (
        _fitted(CellModel(model.perceptron, each), survey, noise) for each in activations
    )
    alternative = min(alternatives, key=lambda alternative: alternative.misfit)
    return alternative if alternative.misfit < CLEARLY_BETTER * model.misfit else model


def _informative_points(
    session: Session, model: CellModel, aim: Flags, points: int, rows: int
) -> tuple[Ints, Floats]:
    """Greedy optimal design: the candidate points that tell most about the weights in `aim`."""
    spec, rng = session.spec, session.rng
    candidates = points * int(np.clip(CANDIDATE_WEIGHTS // spec.weights, 2, 2 * CANDIDATES))
    codes = operating_points(model.perceptron, rng, candidates)
    inputs = patterns(spec, rng, candidates, rows)
    pushed = aim & (rng.random(codes.shape) < min(0.5, sum(model.layers[1:]) / (2 * aim.sum() + 1)))
    tops = np.broadcast_to(spec.tops, codes.shape)
    codes[pushed] = np.rint(tops[pushed] * rng.choice(PUSHED_TO, pushed.sum()))
    place = codes[:, aim] * (2 / tops[:, aim]) - 1
    information = model.information(codes, inputs)[1][:, aim] * place**2
    gains = np.hstack([information * (place < 0), information * (place > 0)])
    so_far, chosen = gains.mean(0) + 1e-12, []
    for _ in range(points):
        chosen.append(best := int(np.log1p(gains / so_far).sum(1).argmax()))
        so_far += gains[best]
        gains[best] = -1e-13
    return codes[chosen], inputs[chosen]
