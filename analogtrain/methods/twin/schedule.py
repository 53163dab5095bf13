"""`Schedule`: twin's counts of reads, the size of a round, and when a design is confirmed."""

import math

from analogtrain.methods.base import Problem
from analogtrain.methods.twin import tuning
from analogtrain.methods.twin.design import Forecast
from analogtrain.methods.twin.learner import Learner
from analogtrain.state import Stateful
from analogtrain.tasks.goals import SAMPLED_ROWS


class Schedule(Stateful):
    """It is made once the learner holds any readings from before the run."""

    def __init__(self, problem: Problem, learner: Learner, growth: float) -> None:
        assert problem.model
        self._problem, self._learner, self._growth = problem, learner, growth
        self._differenced = problem.model.differenced
        self._wait = min(tuning.LEAST_WAIT + problem.rows // tuning.ROWS_PER_WAIT, tuning.MOST_WAIT)
        proof = tuning.LEAST_WAIT + int(tuning.PROOF_A_ROOT_ROW * math.sqrt(problem.rows))
        # A function's discrepancy is learnt at the design itself, so its forecast needs less proof.
        self._proof = tuning.FUNCTION_WAIT if self._differenced else min(proof, self._wait)
        self._knows_board = len(learner.readings) >= tuning.KNOWN_SOLVES * self.solve
        self.rounds = self.reads = self.confirming_reads = 0
        self.passed = 0  # reads in a row that left success likely
        self.at_design = 0  # reads of the last round, if it read the design itself
        self.borne_out = False  # a whole proof's rows were as near the goal as was forecast
        self.confirmed_at = self.surveyed = 0  # in reads

    @property
    def solve(self) -> int:
        """The reads that would just determine every weight."""
        return -(-self._problem.spec.weights // self._problem.outputs)

    @property
    def turn(self) -> int:
        """The learning reads within which a sound model should succeed."""
        return max(tuning.TURN, tuning.TURN_SOLVES * self.solve, tuning.TURN_WAITS * self._wait)

    @property
    def learning_reads(self) -> int:
        return self.reads - self.confirming_reads

    @property
    def smallest_round(self) -> int:
        return max(1, self.solve // tuning.ROUNDS_PER_SOLVE)

    @property
    def patience(self) -> int:
        passes = min(tuning.PATIENCE_PASSES * self._problem.rows, tuning.MOST_PATIENCE)
        return max(tuning.PATIENCE, passes, tuning.PATIENCE_SOLVES * self.solve)

    def round_size(self, likely: bool) -> int:
        """The proof of a `likely` design is read at once: to design again would gain little."""
        spec, rows, learner = self._problem.spec, self._problem.rows, self._learner
        if self.rounds == 1 and self._problem.start is not None:
            return min(self.solve, rows, learner.readings.capacity)
        if self._problem.goal.whole:  # the rows are all read in any case
            return min(rows, learner.room)
        if likely and self._differenced and self.at_design:  # its errors are known near by
            return self._proof
        for_the_write = tuning.ROUND_PER_ROOT_COST[self._differenced] * math.sqrt(
            max(spec.write_cost / spec.samples - 1, 0)
        )
        least = max(min(round(for_the_write), rows), tuning.FUNCTION_WAIT * self._differenced)
        least = max(least, likely * (self._proof - self.passed))
        grown = int((self.learning_reads - self.surveyed) * self._growth)
        return max(1, min(max(grown, least, self.smallest_round), learner.room))

    def worth_confirming(self, trial: Forecast, noisy_writes: bool, can_trim: bool) -> bool:
        if noisy_writes and trial.plausible and not can_trim:
            return True  # each write is a new draw, which only readings can judge
        early = self.learning_reads < tuning.SAMPLED_WAITS * self._wait and not self._knows_board
        sampled = self._problem.rows > SAMPLED_ROWS
        if sampled and early and not self._problem.goal.is_ample(tuning.OPTIMISM * trial.risk):
            return False
        likely = trial.chance >= tuning.LIKELY and self.passed >= self._proof
        likely |= self._knows_board and trial.chance >= tuning.LIKELY and not self.confirmed_at
        # On a short table, a confirmation that may fail wastes fewer reads than a round would.
        trust = 1 if self._differenced and self.at_design else tuning.CHANCE_TRUST
        waste = (1 - trust * trial.chance) * self._problem.rows
        likely |= trial.chance >= tuning.EVEN_CHANCE and waste <= self.round_size(True)
        if likely and (noisy_writes or self.borne_out or not self._learner.forecasts_poorly):
            return True
        # The forecast may never grow sure of weights that only just meet the goal.
        waits = tuning.FAIR_WAITS if trial.chance > tuning.FAIR_CHANCE else tuning.POOR_WAITS
        overdue = self.reads - self.confirmed_at >= waits * self._wait
        return overdue and trial.plausible and (trial.hopeful or noisy_writes)

    def keeps(self, held: Forecast) -> bool:
        """Whether the design on the board is so likely that another would not repay its write."""
        problem = self._problem
        if held.chance >= tuning.LIKELY:  # the reads that made it so count towards its proof
            self.passed = max(self.passed, self.at_design)
        if held.chance <= tuning.HOLD_CHANCE or not self.passed:
            return False
        at_stake = (1 - held.chance + tuning.MARGIN_WORTH) * problem.rows * problem.spec.samples
        return problem.goal.is_ample(held.risk) or at_stake < problem.spec.write_cost

    def count_round(self, size: int, trial: Forecast, is_design: bool, as_forecast: bool) -> None:
        self.passed = self.passed + size if trial.chance >= tuning.LIKELY else 0
        self.at_design = size * is_design
        self.borne_out = as_forecast and (self.borne_out or self.passed >= self._proof)

    def count_confirmation(self, rows: int) -> None:
        self.confirming_reads += rows
        self.confirmed_at = self.reads + rows
        self.doubt()

    def doubt(self) -> None:
        """The proof must begin again."""
        self.passed, self.at_design, self.borne_out = 0, 0, False
