"""Bringing the training state of an earlier checkpoint format up to the present one."""

from typing import Any

from analogtrain.state import Stateful, is_ours

State = dict[str, Any]

# Format 1 to 2. For each class of today: an old attribute, and its new path from the same object.
_RENAMED_SINCE_1 = {
    "Training": {"meter": "measurer", "watch": "monitor", "check_first": "verify_first"},
    "Monitor": {"best_error": "plateau.record", "improved_at": "plateau.since"},
    "RandomSearch": {"milestone": "plateau.record", "milestone_step": "plateau.since"},
    "Descent": {"milestone": "plateau.record", "milestone_age": "plateau.since"},
    "Backprop": {"square": "adam.square", "velocity": "adam.mean", "age": "adam.steps"},
    "Race": {
        "gauge": "reader",
        "blind_slopes": "blind_estimator",
        "stated_slopes": "stated_estimator",
        "course": "rule",
        "progress": "tracker",
    },
    "StepRule": {"shortfalls": "residuals", "slopes": "gradients", "urgency": "row_weights"},
    "Tracker": {
        "steady_x": "average_x",
        "level": "cost",
        "next_check": "next_verification",
        "record": "plateau.record",
    },
    "Twin": {
        "fit": "learner.fit",
        "readings": "learner.readings",
        "surprise": "learner.forecast_error",
        "x": "tried",
        "rounds": "schedule.rounds",
        "reads": "schedule.reads",
        "confirming_reads": "schedule.confirming_reads",
        "passed": "schedule.passed",
        "confirmed_at": "schedule.confirmed_at",
        "failed_searches": "planner.failed_searches",
        "rng": "writes.rng",
    },
    "WriteErrors": {"rng": "pulsed.rng"},
    "Fit": {"spreads": "prior_std"},
    "Readings": {"scatters": "repeat_variances"},
}


def migrated(state: State, version: int, fresh: Stateful) -> State:
    """`fresh` is the same run, newly made. It supplies what the earlier format did not have."""
    return _from_format_1(state, fresh) if version == 1 else state


def _from_format_1(old: State, fresh: Stateful) -> State:
    if not is_ours(fresh):
        return fresh.get_state() | old  # a user's own method
    old = dict(old)
    for kind in type(fresh).mro():
        for name, path in _RENAMED_SINCE_1.get(kind.__name__, {}).items():
            if name in old:
                *parents, last = path.split(".")
                parent = old.setdefault(parents[0], {}) if parents else old
                parent[last] = old[name]  # a copy: the old name stays wherever it is still in use
    new = fresh.get_state()
    for name in new.keys() & old.keys():
        part = getattr(fresh, name)
        new[name] = _from_format_1(old[name], part) if isinstance(part, Stateful) else old[name]
    if "cell_writes" in new:  # they were not counted, so assume the worst
        new["cell_writes"] += new["writes"]
    return new
