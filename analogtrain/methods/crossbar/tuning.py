"""The tuned constants of `crossbar`. Sizes of weights are shares of `weight_range`."""

LARGE = 5000  # weights from which `auto` chooses it
MOST_WEIGHTS = 250_000

# The survey.
SURVEY_ROWS, REPEATED_ROWS = 56, 16  # read under each write; read twice, for the read noise
COMB_SPREAD, ZERO_REACH, ZERO_GRID = 0.35, 0.25, 51  # the zero is sought within that reach
FIRST_SPREADS = 0.05, 0.5  # of the first layer's neurons, so that the whole weight law shows
LATER_SUMS = 2.5  # the std of a later neuron's sum: above the write noise's, and seldom at a rail
LAW_PRIOR, SHAPE_PRIOR = (
    (0.05, 0.05, 0.02),
    (0.2, 0.2, 0.05),
)  # standard deviations about the schematic
FITS, FIT_EVALUATIONS = 2, 8  # they alternate with sizing the errors; the most steps of each
MISFIT = 0.5  # of an output, made large since the rows' errors are far from independent
DIFFERENCE = 0.01  # its finite differences, in those standard deviations
WRITE_NOISES, MISMATCHES = (0.001, 0.3, 12), (0.05, 0.4, 8)  # geometric grids
SIMULATED_BOARDS = 4  # at each point of a grid
ABOVE_READ_NOISE, LEAST_CHANGE = 2.0, 0.003  # of noisy writes: times its variance, and in outputs

# The errors that a design resists, beside those measured.
CELL_ERROR, ZERO_ERROR = 0.01, 0.002  # of each cell, and of all cells together
USUAL_MISMATCH = 0.2  # of each cell's gain, before it is measured
TYPICAL_WEIGHT = 0.4  # whose mismatch counts towards a layer's width; not a share of the range

# Descent on the host.
BATCH, EPOCHS, MOST_STEPS = 256, 25, 6000
LEAST_WORK, FEWEST_STEPS = 2_400_000, (600, 2000)  # in weights times steps, and its limits in steps
REFERENCE_SHARE = 0.4  # of those steps, for the schematic in floats
STEP_WORK = 10_000_000  # weights times steps between two checkpoints
WIDTH, WIDEST_OUTPUT = 2.0, 2.8  # of a neuron's slope, in stds of the error of its sum
LINEAR_SCALE = 0.3  # of those widths, for linear outputs: the ADC cuts them off where tanh bends
UNBOUNDED_SIZE = 3.0  # of the signal of a neuron that never saturates, in its widths
RAILED_OUTPUT = 10.0  # the outputs' width beyond which only their signs are used
SIGNS_ERROR, LEAST_CHANCE = 0.06, 0.02  # that such a design resists; that it gives any row
RATE, START_SPREAD = 0.07, 0.5  # times the width, over the root of the fan-in
DAMPED, DAMPING_ROWS = 24, 2048  # the inputs' strongest directions, found on that many rows
OWN_SIGN = 0.7  # the loss's share that keeps outputs off the rails; the rest is softmax

# Mending.
RANDOM_ROWS, CLOSE_ROWS, POOL_ROWS = 192, 256, 4096  # read under each design; close ones' pool
ERROR_STEPS, ERROR_RATE, OUTPUT_ERROR = 200, 0.07, 0.15  # of the fit of the cells' errors
BLUR = 0.8  # the width of a slope in that fit, as a share of its width in the design
OUTPUT_BLUR = 1.5  # and of an output's slope
NEURON_OFFSET, NEURON_GAIN = 0.5, 0.35  # their priors
MEND_SHARE, MEND_RATE = 0.15, 0.4  # of a design's steps and rate
UNKNOWN_SHARE = 0.4  # of the hidden sums' errors, which the fit leaves
RELUCTANCE = 0.1  # the pull of a noisy cell towards what it holds, as a share of a full step
PLAUSIBLE = 2.0  # standard errors short of the goal at which weights are still confirmed
NEAR = 0.02  # of accuracy: a start so near the floats' is kept; a board may beat its design so
MOST_MENDS = 4
WORTH_A_MEND = 0.015  # of accuracy, that the last one promised; about a point of it is optimism
NOISY_MEND = 0.05  # the share of the wrong rows that a mend of noisy cells must promise to win
CLEAR_LOSS = 1.0  # standard errors by which new weights must lose, to be undone
BROKEN = 0.6  # of the accuracy in floats, below which the wiring is in doubt
REFERENCE_ROWS = 20_000  # at most, on which the schematic in floats is scored
