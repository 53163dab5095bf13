"""The tuned constants of trimming. An error is a mean square."""

# Following the cells.
TEST_DRAWS = 3  # writes of one cell that the test of the writes is worth
SHOWN, LARGEST_DRAW = 0.5, 3  # a write counts once that share of its variance is known; in stds
LASTING_STD, LASTING_GAIN = 0.5, 0.1  # of a cell about the model: in write errors; of a move
PROCESS_NOISE = 0.03  # in write errors, at each reading; it keeps the filter from growing too sure
KALMAN_ITERATIONS, INVERSE_STEPS = 3, 3
FIRST_READ_NOISE, LEAST_READ_NOISE, NOISE_MEMORY = 0.05, 0.003, 30  # the last is in readings

# Reading.
POOL_ROWS, FIRST_SOLVES = 256, 2  # the second, times weights / outputs, are read at the start
FEWEST_READS, MOST_READS, PRECISION = 6, 64, 0.6  # after a write; times read variance / tolerance
ROOM = 0.7  # the share of the goal's error that is aimed at
CONFIRMED_NOISE, MOST_REFUSALS = 0.2, 5  # the share of the read variance that counts; in a row

# Planning.
FIRST_STEPS, LATER_STEPS = 40, 4  # at the start of a sweep, and after each write
OTHER_STARTS, LEAP = 4, 0.6  # where a plan misses the goal; the share of its error that wins
TOLERANCE = 0.02  # the share of the planned error that a cell may add, and not be written again
SPARE = 2.0  # or so many of its shares of what the goal leaves, since most add less
LUCKY, LESS_LUCKY = 0.12, 1.12  # a miss, in write errors, that is always kept; its growth a try
FREE_MOVE = 6  # write errors by which a cell may move, to win the tolerance

# Ending.
SWEEP_GAIN, FLAT_SWEEPS = 0.85, (2, 6)  # so many above that share of the record; near the goal
NEAR_GOAL = 4.0  # times its error
