"""The tuned constants of methods on a function. Work is as in fitting/function/tuning.py."""

# The survey. A "value" is one output of one reading.
FIRST_VALUES = 6  # for each phase, before the first search
GROWTH = 0.06  # of the values so far, after each search that fails
ROUNDS_PER_PAIR, LEAST_ROUNDS, MOST_ROUNDS = 0.08, 8, 150  # the first is times the phases squared
MOST_READINGS = 2000
ROWS_PER_ROOT_COST, MOST_ROWS = 2.0, 12  # read under one write, over the root of the write cost
TEST_VALUES = 18  # that a search must foretell; the readings at a design test it further
FOUND = 0.8  # the correlation of a forecast with new readings at which the phases are known

# Design.
NOMINAL_NOISE, NOMINAL_STD = 0.01, 0.03  # of the swing, where nothing has been read
POOL_ROWS = 400  # of a longer task
SEARCH_WORK = 8_000_000
STEPS, TOLERANCE = 10, 0.02  # of Levenberg-Marquardt, at each softness
SOFTNESSES = 0.5, 0.15, 0.05  # of the step from a wrong row to a right one, in stds of the outputs
LEAST_ROWS, COVERED = 32, 0.98  # slopes are taken at the rows that hold this share of the cost
MOST_STARTS, FINALISTS = 12, 3
LEAST_STEPS = 1  # when the work has run out
RAIL_ROOM = 1.2  # nothing is gained beyond this output
LEAP = 0.8  # of a settled design's risk, below which a distant one is worth reading
