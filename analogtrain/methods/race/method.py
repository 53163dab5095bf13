"""`race`: find the rows that are wrong, measure their gradients, and step to put them right."""

import math
from dataclasses import replace

import numpy as np
from pydantic import Field

from analogtrain.arrays import Floats, Ints
from analogtrain.fitting import one_thread
from analogtrain.methods.base import RETREAT, ErrorProbe, Method, Problem
from analogtrain.methods.offline import fits_offline
from analogtrain.methods.race import tuning
from analogtrain.methods.race.gradients import GradientEstimator
from analogtrain.methods.race.residuals import ResidualReader
from analogtrain.methods.race.start import find_zero, scatter
from analogtrain.methods.race.step_rules import step_rule_for
from analogtrain.methods.race.tracker import Tracker
from analogtrain.methods.race.wiring import Layered, Wiring, weight_unit
from analogtrain.validation import Settings


class RaceOptions(Settings):
    wiring: bool = Field(True, description="aim perturbations by the spec's `layers`, if any")
    nominal: bool = Field(True, description="start from weights trained on the schematic, if any")
    restarts: bool = Field(True, description="start afresh when the error stops falling")
    response: float = Field(0.35, gt=0, description="how far a perturbation should move outputs")


class Race(Method):
    """`train(board, task, "race")`. A step is one round: perturb, move, read."""

    Options = RaceOptions

    def __init__(self, problem: Problem, rng: np.random.Generator, options: RaceOptions) -> None:
        whole = problem.goal.whole
        self._reads_a_row = problem.rows if whole else 1
        if whole:  # the pass is one row, whose gradient lies along no one signal
            problem = replace(problem, inputs=problem.inputs[:1])
        super().__init__(problem, rng, options)
        layers = problem.spec.layers if options.wiring and not whole else None
        self._options = options
        blind = Wiring(problem)
        stated = Layered(problem, layers) if layers else blind
        self._wirings = blind, stated
        self.reader = ResidualReader(problem)
        self.blind_estimator = GradientEstimator(problem, blind)
        self.stated_estimator = GradientEstimator(problem, stated)
        self.rule = step_rule_for(problem)
        self.tracker = Tracker(problem, self.rule)
        self.rounds = 0
        self.restart_from(problem.start)

    def restart_from(self, x: Floats | None, *, trust_wiring: bool = True) -> None:
        """Forget the search so far, and go on from `x`, or from random weights."""
        self.wired = trust_wiring
        self.attempts = 0
        self.zero = 0.0  # the stated weight that seems to be zero in truth
        self.seeking_zero = x is None
        self.designing = (
            x is None and trust_wiring and self._options.nominal and bool(self._problem.design)
        )
        self._begin(self._scatter() if x is None else x, careful=x is not None)
        self.tracker.forget(self.x)
        for estimator in (self.blind_estimator, self.stated_estimator):
            estimator.reset(trained=x is not None)

    def step(self, probe: ErrorProbe) -> None:
        rule, tracker = self.rule, self.tracker
        if self.seeking_zero:
            self.zero = find_zero(self._problem, probe, self.reader, self.rng, self.x, self._unit)
            self.seeking_zero = False
            self._begin(self.x + self.zero)
        if self.designing and not self.rounds:
            self._begin_from_design()
            if self._problem.readout:
                probe.confirm(self.x)  # which fits the read-out to these weights
        wrong = rule.wrong()
        rule.move(probe, self.reader, self._improve(probe, wrong) if len(wrong) else rule.x)
        self.x = rule.x
        tracker.update(self.reader.noise)
        tracker.verify_if_promising(probe)
        if tracker.stalled() and not rule.answer_stall() and self._options.restarts:
            self._restart()

    def _begin_from_design(self) -> None:
        problem = self._problem
        assert problem.design
        with one_thread():
            x = problem.design(self.rng, tuning.DESIGN_STEPS)
        self.designing = False
        # On a unipolar board, what `find_zero` gives is only a level to scatter about.
        # A design on earlier readings allows for the zero already.
        self._begin(x + self.zero * (not problem.spec.unipolar and not problem.earlier))
        for estimator in (self.blind_estimator, self.stated_estimator):
            estimator.reset(trained=True)

    def _improve(self, probe: ErrorProbe, wrong: Ints) -> Floats:
        """Measure the wrong rows' gradients, and return the weights to move to."""
        rule, reader, estimator = self.rule, self.reader, self._estimator
        rows, residuals = rule.rows[wrong], rule.residuals[wrong]
        response = self._options.response
        if not self._problem.loss.one_sided:
            share = (
                tuning.WHOLE_RESPONSE_SHARE if self._problem.goal.whole else tuning.RESPONSE_SHARE
            )
            response = min(response, share * math.sqrt(rule.error))
        response = math.sqrt(response**2 + reader.noise)
        count, known = rule.perturbations(estimator.unknowns()), rule.known_gradients(wrong)
        aimed = isinstance(self._wiring, Layered)
        shared = self._problem.spec.write_cost >= tuning.SLOW_WRITE[aimed]
        gradients = estimator.measure(
            probe,
            reader,
            self.rng,
            rule.x,
            self.zero,
            rows,
            residuals,
            count,
            response,
            known,
            shared,
        )
        wiring = self._wiring
        if self.rounds % tuning.REPEAT_EVERY == 0:
            reader.measure_noise(probe, rule.x, rows, residuals)
            self.wired = self.wired and not estimator.wiring_is_wrong()
        self.rounds += 1
        return rule.propose(wiring, wrong, gradients, self.zero)

    def _restart(self) -> None:
        self.attempts += 1
        x = self._scatter()
        if self.rng.random() < tuning.PARTIAL_RESTARTS:  # shrink all, and draw one neuron anew
            fresh = self._wiring.one_neuron(self.rng)
            kept = self.zero + tuning.RESTART_SHRINK * (self.x - self.zero)
            kept[fresh] = self.zero + x[fresh]
            x = kept
        else:
            self.seeking_zero = True
        self._begin(x)

    def _begin(self, x: Floats, careful: bool = False) -> None:
        # Until its zero is found, `x` is only a scatter about it, and may be out of range.
        self.x = x if self.seeking_zero else self._problem.clip(x)
        self.rule.begin(self.x, careful)
        self.tracker.begin()

    def _scatter(self) -> Floats:
        hidden, output = (self._unit * spread for spread in self.rule.tuned.spreads)
        return scatter(self._problem, self._wiring, self.rng, hidden, output)

    @property
    def _wiring(self) -> Wiring:
        return self._wirings[self.wired]

    @property
    def _estimator(self) -> GradientEstimator:
        return self.stated_estimator if self.wired else self.blind_estimator

    @property
    def _unit(self) -> float:
        """The scale of a start. Where the range suggests more than tanh's 1, starts alternate."""
        by_range = weight_unit(self._problem)
        return min(by_range, 1.0) if self.attempts % 2 == 0 else by_range

    def reuses(self) -> bool:
        return self.designing and fits_offline(self._problem.model)

    def best(self) -> Floats:
        return self._problem.clip(self.tracker.best_x)

    def board_changed(self) -> None:
        if self.tracker.has_better():  # its error is forgotten, so it must be read again
            self.seeking_zero = self.designing = False
            self._begin(self.best(), careful=True)
        self.rule.forget_readings()
        self.tracker.forget(self.best())

    def loss_changed(self) -> None:
        self.rule.forget_readings()

    def retreat(self) -> None:
        self._begin(RETREAT * self.x)

    def smallest_step(self) -> tuple[int, int]:
        rows = round(self.rule.batch)
        perturbations = rows * self.rule.perturbations(self._estimator.unknowns())
        perturbations *= 1 + self._problem.goal.whole
        return (perturbations + 2 * rows) * self._reads_a_row, perturbations + 2

    def patience(self) -> int:
        return self.rule.patience() * self._reads_a_row
