"""Setting a run up from a spec alone, so that bad input is refused before a board is opened."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from analogtrain.board import BoardSpec
from analogtrain.methods import method_class
from analogtrain.methods.base import EarlierReadings, Method, Problem
from analogtrain.methods.extrapolation import extrapolated
from analogtrain.models import Model
from analogtrain.tasks.task import Task
from analogtrain.tasks.unipolar import on_board
from analogtrain.training.settings import TrainSettings
from analogtrain.validation import validate


def prepare(
    spec: BoardSpec,
    task: Task,
    plan: TrainSettings,
    options: Mapping[str, Any],
    start: Any = None,
    kind: type[Method] | None = None,
    model: Model | None = None,
    earlier: EarlierReadings | None = None,
) -> tuple[Task, Method]:
    """The task as the board takes it, and the method; or why this run cannot be made."""
    task = on_board(task, spec, bool(plan.readout))
    kind = kind or method_class(plan.method)
    settings = validate(kind.Options, options, f"options of method {plan.method}")
    weights = None if start is None else spec.to_weights(spec.checked_codes(start))
    problem = Problem.of(spec, task, weights, model, earlier)
    method = kind(problem, np.random.default_rng(plan.seed), settings)
    method = extrapolated(method, problem, plan.method, plan.extrapolate)
    plan.require_room(spec, task, method)
    return task, method
