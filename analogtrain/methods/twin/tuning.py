"""The tuned constants of `twin`. Pairs are for a fit that is (block-wise, exact).

A "solve" is weights / outputs reads: as many as would just determine every weight.
"""

# Learning the model.
FITTED_FLOATS = 80_000_000  # bounds the store of readings on a very wide board
FIT_STEPS = 4, 8  # of Levenberg-Marquardt, in a round
POOR_FIT = 0.035  # a residual above which the fit may be in a local minimum
LOST_FIT = 0.5  # and one above which fresh fits take turns among the model's other starts
RESTART_PERIOD, RESTART_STEPS = (8, 2), (10, 6)  # rounds to a fresh fit; steps in its passes
ERROR_SMOOTHING, LARGEST_ERROR = 0.2, 2  # of the forecast error, a share of the outputs' variance
USELESS_ERROR = 0.3  # the forecast error at which a model is of no use
STALE_TRUST, LEAST_TRUST = 0.1, 1e-3  # the weight of readings from before a resume
STORE_SHARE, STORE_CANDIDATES = 0.25, 8  # the most that a round adds; rows weighed for each kept

# Readings from before the run.
EARLIER_SHARE, EARLIER_PASSES = 0.75, 4  # of the store, at most; and passes of their first fit
KNOWN_SOLVES = 4  # from so many on, the first likely design is confirmed with no wait
EARLIER_TEST_AFTER = 100  # learning reads before the writes may be tested

# Design.
VALIDATION_SIZE = 32  # posterior draws that judge designs, and take no part in the descent
TRAINING_ENSEMBLES, TRAINING_SIZE = 4, 6  # they take turns in a descent
DRAWS = VALIDATION_SIZE + TRAINING_ENSEMBLES * TRAINING_SIZE
LINEARISATION = 0.3  # members go this share of the way to a draw, and are extrapolated from there
FLAT_SPOT = 0.06  # added to the outputs' slopes; it frees one that is saturated on the wrong side
POOL_ROWS, BATCH_ROWS = 2048, 160  # of a longer task: in a design, and in a step of it
DESIGN_WORK = 20_000  # weights times rows in a step, shared among the candidates
ADAM = {"square_rate": 0.15, "epsilon": 1e-3, "pooling": 0.2}
FULL_RATE_GROUP = 6  # weights that act together; larger groups take smaller steps
FEATURE_STEPS = 4  # of a descent, that share one evaluation of the weight law
# The `Pace` of a search and of a robust descent, by the task. Softness blurs the loss's kink.
PACES = {
    "logic": ((120, 0.2, 0.8), (20, 0.045, 0.6)),
    "classify": ((80, 0.1, 0.8), (20, 0.045, 0.6)),
    "regress": ((160, 0.1, 0.9), (32, 0.03, 0.8)),  # and any other goal
    "long": ((200, 0.08, 0.9), (100, 0.02, 0.8)),
}
LONG_TASK = 640  # rows
POLISH = 24, 0.03, 0.8
SEARCH_SOFTNESS, ROBUST_SOFTNESS, POLISH_SOFTNESS = 0.2, 0.1, 0.05
SOFTNESS_JITTER = 0.7  # of the logarithm of a robust descent's
ROUNDED_FROM = 0.7  # the share of a descent after which it sees weights rounded to codes
ROOM_FOR_TWO = 12  # candidates in DESIGN_WORK, beyond which a design is refined twice
SEARCH_STARTS, FINALISTS = 16, 2  # the first for each unit of effort
SEARCH_PERIOD, EAGER_PERIOD, EAGER_FAILURES = 8, 2, 4  # in rounds; eager until that many failures
FAILURES_PER_EFFORT, MOST_EFFORT = 3, 4
HOLD_CHANCE = 0.9  # of meeting the goal, above which a design is left as it is
REGROWTH = 1.02  # of the limit on the weights' size, in each round that gives readings

# The output stage.
CRAMPED_READINGS, SMALL_SPAN = 6, 0.3  # so many readings within this span suggest a small swing
RAIL_READINGS, INSIDE_RAILS = 2, 0.97  # at each rail, and what the model makes of them
READOUT_STEPS, LEAST_READOUT_NOISE = 4, 0.02  # of its fit; a share of the outputs' spread

# Design on a model that is only a function. Softness is that of the step from wrong to right.
NOISE_SOFTNESS, STD_SOFTNESS = 1.5, 0.5  # times the read noise, and a forecast's std
SEARCH_STD = 0.25  # of the std of a distant forecast; readings there will remove the rest
REACHES, REFINE_WORK = (0.02, 0.2), 1_500_000  # see `Design.descend`
ROUND_WORK, SEARCH_SHARE = 12_000_000, 0.7  # see fitting/function/tuning.py; of what is left
FUNCTION_WAIT = 3  # reads at a likely design, before it is confirmed
# The least reads in a round, over the root of a write's cost above 1: of a perceptron, a function.
ROUND_PER_ROOT_COST = 3.0, 1.5

# Reading.
EXPLORE_AFTER, EXPLORE_SHARE = 3, 0.5  # rounds, and the share of those with no working design
EXPLORE_KEPT, EXPLORE_RANDOM = 0.6, 0.7  # the mix of the design and of random weights
SHORTLIST, MEMBERS_PER_CHOICE = 128, 4  # rows that acquisition weighs, and its rank limit
ROUNDS_PER_SOLVE = 20  # at most; it sets the smallest round
REPEAT_FROM = 8  # reads in a round from which one is a repeat, to measure the read noise
LIKELY = 0.8  # a chance of meeting the goal at which confirming is worth its reads
EVEN_CHANCE, CHANCE_TRUST = 0.5, 0.8  # the least for a short table; how far a chance is believed
MARGIN_WORTH = 0.05  # of a pass: what the wider margins of a new design may save in confirming
PROOF_A_ROOT_ROW = 0.5  # reads at that chance before a confirmation, beyond LEAST_WAIT
LEAST_WAIT, ROWS_PER_WAIT, MOST_WAIT = 3, 8, 256  # the reads in a "wait"
# A long table is confirmed on a sample, which is the smaller the better the design is.
SAMPLED_WAITS = 0.7  # so a design without ample room first learns that long
OPTIMISM = 1.6  # such a design's true risk, over that forecast on the rows that it was made for
FAIR_CHANCE, FAIR_WAITS, POOR_WAITS = 0.3, 12, 36  # waits before a less likely design is confirmed

# Budgets, in reads: a floor, and so many solves or waits.
PATIENCE, PATIENCE_PASSES, MOST_PATIENCE = 2000, 3, 10_000  # the last bounds the passes
PATIENCE_SOLVES = 40  # without gain, before a run has stalled
TURN, TURN_SOLVES, TURN_WAITS = 600, 30, 15  # of `auto`'s turn for a model that forecasts well
WAITING_TURNS = 5  # at most, while a review may yet end the run
FAILING_TURN, FAILING_TURN_SOLVES = 40, 6  # and for one that does not
WRITE_TEST_SOLVES, LATEST_WRITE_TEST = 5, 300  # before poor forecasts are blamed on the writes

# The search for what is in reach.
FIRST_REVIEW = 0.5, 0.125  # of twin's turn: under a stated goal, and under "best"
GOOD_ERROR = 0.05  # the forecast error up to which the model is trusted to say what is in reach
REACH, REACH_STARTS, REACH_FINALISTS = (300, 0.15, 0.8, 1.0), 96, 3  # the first is a `Pace`
REACH_WORK = 60_000, 300_000  # as DESIGN_WORK: on data, and on a truth table
FEWEST_LOGIC_STARTS = 32
POLISH_WORK = 2_000_000  # rows times weights squared, up to which single codes are searched
POLISH_DIFFERENCE, LEAST_SQUARES_STEPS, ROUNDING_DAMPING = 1e-3, 40, 1e-4
STEP_DAMPINGS = 3e-3, 1e-4
LEAP = 0.7  # of the design's risk, below which a regression moves to the optimum that was found
LEAST_GAIN, UNSEEN_RISK = 0.15, 0.002  # that a doubling must buy: a share of the risk, and more
CLEAR_RMSE, CLEAR_MISSES, CLEAR_SLACK = 1.5, 1.25, 0.05  # times the goal's; short of a margin
WIDENING, MOST_WIDENED = 4, 5000  # times the hidden neurons, of boards up to that many weights

# The test of the writes.
PLAIN_WEIGHT_NOISE = 0.04  # a fit seldom ascribes this much to cells whose writes repeat
NOISE_MARGIN = 2.0  # times the measured write noise: the most that the fit may assume
TEST_ROWS, NEAR_RAILS = 8, 0.5  # beyond that mean output, others are sought
OFF_RAILS = 0.1  # times the last layer
LONG_WAY_CODES, LONG_WAY_SHARE = 10, 0.04  # whichever is more, of all the codes
ABOVE_READ_NOISE, LEAST_CHANGE = 7.0, 0.01  # times its variance, and in outputs
LONG_TABLE = 100  # rows from which writes are tested before exploring; shorter ones relearn cheaply
PULSED_RATIO = 4.0  # of the variances after the long way and the short way
CLEAR_RATIOS, MOST_TRIALS = (2.0, 16.0), 4  # between these ratios the test is made again
NOISE_LEVELS, SIMULATED_BOARDS = (0.001, 0.3, 12), 12  # a geometric grid, in weight ranges

# Trimming.
TRIM_WEIGHTS, TRIM_NOISE = 120, 0.02  # the most weights (its cost is cubic), and the least noise
FIRST_TRIM, FIRST_TRIM_SOLVES = 100, 5  # reads before it
NEAR_SCHEMATIC = 4  # times the squared misses that write noise explains: the fit is then not used
TRIM_PATIENCE = 10  # times the usual, since it ends by itself and reads poorly within a sweep
