"""`Trainer` over lines of JSON. docs/own-loop.md gives the protocol."""

import inspect
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from analogtrain.board import BoardSpec
from analogtrain.config.task import TaskSettings
from analogtrain.errors import AnalogTrainError, InputError, LinkError, unknown
from analogtrain.runs.own_loop.ask_tell import Trainer
from analogtrain.runs.own_loop.handover import Request
from analogtrain.runs.saving.create import fresh_path
from analogtrain.runs.train import resume, train
from analogtrain.tasks.dataset import Dataset
from analogtrain.tasks.task import Task
from analogtrain.training.notes import LOGGER
from analogtrain.training.result import Result
from analogtrain.validation import validate

TASK_KINDS: dict[str, Callable[..., Task]] = {
    "logic": Task.logic,
    "classify": Task.classify,
    "regress": Task.regress,
}
EXAMPLE_JOB = '{"spec": {"layers": [2, 2, 1]}, "task": "xor"}'
_NOT_IN_JSON = {"backend", "run", "board", "overrides", "callbacks"}


def serve(lines: Iterable[bytes], out: IO[str]) -> Result:
    """Take the job from the first line, and train. The last line sent is a result or an error."""
    client = _Client(lines, out)
    try:
        with _trainer(client.receive(), client.measure) as trainer:
            for request in trainer:
                reply = client.measure(request)
                if reply.get("stop"):
                    trainer.stop()
                trainer.tell(reply.get("outputs"))
    except (AnalogTrainError, KeyboardInterrupt) as error:
        message = "\n".join([str(error) or "interrupted", *getattr(error, "__notes__", ())])
        with suppress(LinkError):
            client.send(type="error", message=message)
        raise
    assert trainer.result is not None
    client.send(type="result", **trainer.result.summary())
    return trainer.result


class _Client:
    def __init__(self, lines: Iterable[bytes], out: IO[str]) -> None:
        self._lines: Iterator[bytes] = filter(bytes.strip, lines)
        self._out = out
        self._awaited = False  # whether an answer is still to come

    def send(self, **message: Any) -> None:
        try:
            print(json.dumps(message, separators=(",", ":")), file=self._out, flush=True)
        except OSError:
            raise LinkError("the client has stopped reading") from None

    def receive(self) -> dict[str, Any]:
        self._awaited = True
        line, self._awaited = next(self._lines, None), False
        if line is None:
            raise LinkError("the client's input has ended")
        with suppress(ValueError, RecursionError):
            if isinstance(message := json.loads(line), dict):
                return message
        raise InputError(f"each line must be one JSON object, not {line.strip()!r:.80}")

    def measure(self, request: Request) -> dict[str, Any]:
        self.send(
            type="safe" if request.safe else "measure",
            codes=request.codes.tolist(),
            inputs=request.inputs.tolist(),
            changed=request.changed,
        )
        if self._awaited:  # a late answer to a request that was cut off does not confirm this one
            self.receive()
        reply = self.receive()
        if "error" in reply:
            raise LinkError(f"the client failed: {reply['error']}")
        return reply


def _trainer(job: dict[str, Any], make_safe: Callable[[Request], object]) -> Trainer:
    if "resume" in job:
        _require_keys("job", job, ["resume", "identity", *_arguments(resume)])
        return Trainer.resume(job.pop("resume"), make_safe=make_safe, **job)
    _require_keys("job", job, ["spec", "identity", *_arguments(train)])
    if not (isinstance(spec := job.pop("spec", None), dict) and "task" in job):
        raise InputError(f"the first line must be a job, as {EXAMPLE_JOB}")
    _require_keys("spec", spec, _arguments(BoardSpec))
    if isinstance(frozen := spec.get("frozen"), dict):  # the keys of JSON are text
        spec["frozen"] = {int(k) if k.isdecimal() else k: code for k, code in frozen.items()}
    task = _task(job.pop("task"))
    name = task.task.name if isinstance(task, Dataset) else ""
    job = {"out": fresh_path(Path("runs"), name)} | job
    return Trainer(BoardSpec(**spec), task, make_safe=make_safe, **job)


def _task(table: Any) -> Task | Dataset:
    """A built-in task's name, a `[task]` table, or rows that are in the board's units."""
    if isinstance(table, dict) and "inputs" in table:
        if (kind := str(table.get("kind"))) not in TASK_KINDS:
            raise InputError(unknown("kind of task", kind, TASK_KINDS))
        _require_keys("task", table, ["kind", "inputs", "targets", "goal"])
        make = partial(TASK_KINDS[kind], table["inputs"], table.get("targets"))
        return make(table["goal"]) if "goal" in table else make()
    table = table if isinstance(table, dict) else {"name": table}
    dataset = validate(TaskSettings, table, "task").load()
    for note in dataset.notes:
        LOGGER.info("%s", note)
    return dataset


def _arguments(function: Callable[..., Any]) -> list[str]:
    return [name for name in inspect.signature(function).parameters if name not in _NOT_IN_JSON]


def _require_keys(what: str, given: Iterable[str], known: list[str]) -> None:
    for key in given:
        if key not in known:
            raise InputError(f"{what}: {unknown('key', key, known)}")
