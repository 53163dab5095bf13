"""The reads of `ibro` and `bro` on large tables and coarse weights.

python benchmarks/random_search.py [iris | wine | bits]
"""

import sys
from itertools import product
from statistics import median

import analogtrain as at

CHIPS = range(1030, 1054)  # none took part in tuning


def measure(board, name, method, options=None, **settings):
    task = at.builtin_task(name)
    boards = {chip: at.load_board(board, task, chip_seed=chip, **settings) for chip in CHIPS}
    runs = [at.train(boards[chip], task, method, seed=chip, options=options) for chip in CHIPS]
    reads, writes = median(run.reads for run in runs), median(run.writes for run in runs)
    return f"{reads:,.0f} reads, {writes:,.0f} writes, {sum(run.solved for run in runs)} solved"


wanted = sys.argv[1:] or ["iris", "wine", "bits"]
for name in sorted({"iris", "wine"}.intersection(wanted)):
    for cell in product(("sim", "sim-rough"), [name]):
        for method in "ibro", "bro":
            print(*cell, method, "on all rows:", measure(*cell, method, {"batch": "all"}))
            print(*cell, method, "on samples:", measure(*cell, method))
if "bits" in wanted:
    for bits in 3, 4:
        print(f"parity4, {bits} bits:", measure("sim", "parity4", "ibro", weight_bits=bits))
