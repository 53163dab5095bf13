"""The tuned constants for pulsed cells. Sizes of weights are shares of half the weights' span."""

# The opening.
USUAL_WRITE_NOISE, USUAL_MISMATCH = 0.045, 0.1  # of cells that wear; the second, of each weight
START_ROWS, CLEARLY_WORSE = 64, 2.0  # read under a start; standard errors by which it must lose

# Following the cells.
FIRST_STD = 0.15  # of a weight before any reading, whose history is unknown
MOVE_ERRORS = 0.3, 0.05  # the std of a move, as a share of it: of a pulsed cell, of a settable one
LASTING = 0.2  # the share of a settable cell's error that outlasts a rewrite
FIRST_NOISE, NOISES = 0.1, (0.01, 0.15, 6)  # added by any move: a guess, and a geometric grid
NOISE_SMOOTHING, SIMULATED_BOARDS = 0.3, 4  # of its estimate; at each point of that grid
LEAST_ROOM = 0.1  # that a cell is taken to have to its bound
KEPT_WRITES, FORGET = 5, 0.8  # whose readings are fitted; what is left of the std of an older one
UNKNOWN = 0.5  # the share of the errors that the fit leaves
FIT_STEPS, FIT_RATE, FIT_FLAT_SPOT = 120, 0.15, 0.005
OUTPUT_ERROR = 0.2  # of a reading: large, since the schematic is not the board

# Reading. Pairs are for (pulsed, settable) cells.
ROUND_SOLVES, FEWEST_ROWS, MOST_ROWS = 3, 24, 400  # times weights / outputs, and its limits
SAME_SHARE, WORST_SHARE = 0.25, 0.4  # of a round: read in each, and forecast to fare worst
POOL_ROWS = 2048  # among which those are sought
SPARE = 0.5  # standard errors by which a sample must meet the goal, to be confirmed
GAIN, FLAT_ROUNDS = 0.95, (2, 3)  # under "best": so many rounds above this share of the record
RISK_FLOORS = 0.05, 0.005  # added to a classifier's risk, so that its last few rows are not chased
PATIENCE_ROUNDS = 16

# Design. Pairs are for (the first design, a mend).
STEPS, RATES, FLAT_SPOTS = (1500, 400), (0.03, 0.015), (0.15, 0.04)
INJECTED = 1.0, 0.3  # the share of the errors; a mend that goes wrong can be mended again
PULLS = 0.0, 0.1  # of a cell towards staying where it is, as a share of a full step
BATCH, STEP_WORK, MOST_DRAWS = 128, 100_000, 8  # weights times rows in a step, shared among draws
SOFTNESS = 0.15  # of the loss's kink
# The weight of a class output's own error, which keeps two from sharing a rail.
OWN_SIGNS = 2.0, 0.4  # on pulsed cells, and on settable ones
