"""The tuned constants of fitting. Pairs are for a fit that is (block-wise, exact)."""

DENSE_PARAMETERS = 600  # the posterior is exact up to here; beyond, cost must grow linearly
CONJUGATE_STEPS, CONJUGATE_TOLERANCE = 25, 0.02

# The likelihood.
RAIL = 0.995  # from here to 1, a reading may be the ADC's limit and not the board's output
RAIL_REACH = 0.05  # a prediction this far beyond a railed reading gets half its information
HUBER_THRESHOLD = 4.0  # in standard deviations
WRITE_CORRELATION = 4  # scales the variance that readings of one write have in common
COOLING, LAST_TEMPERING = 0.3, 0.5  # its factor a step, and its end as a share of the read variance

# Levenberg-Marquardt.
DAMPING_DOWN, DAMPING_UP, DAMPING_ADDED = 0.2, 8.0, 2.0  # after a success, and after a failure
MOST_FAILURES = 6
LEAST_GAIN = 1.0  # in chi-squared, for another step

# Evidence maximisation. Noise is the std on an output, and on a weight.
FIRST_NOISE, LEAST_NOISE = (0.02, 0.01), (5e-4, 2e-4)
NOISE_PSEUDO_COUNT = 2.0  # readings that the first guess of the noise is worth
NOISE_ITERATIONS = 3
LEAST_FREE_SHARE = 0.15, 0.02  # of the degrees of freedom; blocks each claim the same readings
SCALE_PSEUDO_COUNT = 6.0  # well-measured parameters that a group's stated scale is worth
LEAST_SCALE, MOST_SCALE = (0.7, 0.02), 25  # of a group's variance
STUDENT_DEGREES = 4.0  # heavy tails let a few cells be dead or flipped

# Repeated readings bound the read variance by REPEAT_MARGIN * their variance + REPEAT_FLOOR**2.
FEWEST_REPEATS, KEPT_REPEATS, REPEAT_MARGIN, REPEAT_FLOOR = 3, 16, 3, 0.02
LARGEST_GROUP, GROUP_OVERHEAD = 256, 2  # in patterns; the second is the work on a group's weights

# `fit_model` stops when a round changes the residual by less than this share.
MOST_ROUNDS, ROUND_STEPS, CONVERGED = 12, 6, 0.01
