"""The tuned constants of fitting a function. Work is counted and never timed, so runs replay.

A call of the function is taken to cost (rows + CALL_ROWS) * (weights + CALL_WEIGHTS) of work.
"""

CALL_ROWS, CALL_WEIGHTS = 100, 6
DIFFERENCE_STEP = 3e-4  # as a share of a prior std or of the weight range; float32 resolves it

# Levenberg-Marquardt.
FIRST_DAMPING, DAMPING_DOWN, DAMPING_UP = 0.1, 0.2, 4.0  # the first is of the mean curvature
MOST_FAILURES = 7

# The search for phases.
SEARCH_WORK = 11_000_000  # in one call of `PhaseSearch.improve`
SEARCH_VALUES = 7, 30  # outputs that it looks at, for each phase: at least, and at most
LEAST_HOP = 3  # calls for each phase: a sweep, and one step down
REDRAWN_SHARES = 0.15, 0.4  # of the phases, in a hop
HOP_STEPS, HOP_TOLERANCE = 15, 0.07
CALLS_TO_SPARE = 10  # for each phase; with fewer, all go to hops
HOP_SLACK = 1.05  # a minimum this much worse is still taken, which lets the chain wander
ANGLES = 24  # tried for each phase in a sweep
RETURNS, SAME_MISFIT = 8, 0.01  # hops in a row that end this close to the best end the search
SPREAD_DISTANCE, SPREAD_ROWS = 0.4, 12  # between writes that count as unrelated; rows of each
CROWDED_WEIGHTS = 6  # with fewer, random writes lie close together too, and all are kept

# The fit.
FIT_WORK, FIT_STEPS, FIT_TOLERANCE, FIT_DAMPING = 5_000_000, 6, 2e-3, 1e-5
FITTED_VALUES = 720  # the cost is cubic in them
VALUES_PER_UNKNOWN = 1.5, 4  # if that is more: in a round, and in a thorough fit
LARGEST_GAIN = 100  # an output that would need more is taken for a constant
SPREAD_FACTOR = 3  # see `FunctionPosterior.spread`
RAILED_NOISE = 50  # times that of other readings
OUTLIER = 4.0  # in stds of a leave-one-out residual

# The discrepancy: the length of each term, where unrelated weights are 1 apart, and its first std.
ON_WEIGHTS = {1.0: 0.015, 0.15: 0.005, 0.0: 0.001}  # of the weights' span; 0 is one write's own
ON_OUTPUTS = {1.0: 0.05, 0.15: 0.03}  # of the outputs' swing
FIRST_NOISE = 0.02  # of the swing
PSEUDO_COUNT, EVIDENCE_STEPS = 0.5, 3  # readings that a first std is worth; updates in a fit
MOST_FEATURES, FEATURE_VALUES = 32, 320  # of the inputs: for one output, and for all together
FREQUENCIES = 0.7, 6.0  # of those features, over the root of the number of inputs
