"""`Job`: a new or resumed run, from opening the board to closing it."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from analogtrain.arrays import Ints
from analogtrain.board import Backend, BoardSpec
from analogtrain.config.load import Config
from analogtrain.controls import checked_controls
from analogtrain.errors import InputError
from analogtrain.methods.base import EarlierReadings, Method
from analogtrain.models import Model, stated_model
from analogtrain.models.trial import unit_doubt
from analogtrain.runs.board_config import describe_config, remember
from analogtrain.runs.folder import Run
from analogtrain.runs.ranges import count_ranging, restore_ranges
from analogtrain.runs.reuse import Source, earlier_readings, load_reused, save_reused, why_unused
from analogtrain.runs.saving.checkpointer import Checkpointer
from analogtrain.runs.saving.create import creating, locked, require_unused, save_manifest
from analogtrain.runs.start import Start, start_codes
from analogtrain.runs.storage.files import save_json
from analogtrain.runs.storage.layout import FORMAT, MANIFEST, SUMMARY
from analogtrain.runs.storage.migrations import migrated
from analogtrain.tasks.dataset import Dataset
from analogtrain.tasks.task import Task
from analogtrain.training.measurement import BudgetSpent, NoReading
from analogtrain.training.prepare import prepare
from analogtrain.training.result import Result
from analogtrain.training.session import Interrupts, connected, stated_spec, untouched
from analogtrain.training.settings import TrainSettings
from analogtrain.training.trainer import Callback, Training


@dataclass(frozen=True)
class Job:
    dataset: Dataset
    plan: TrainSettings
    options: dict[str, Any] = field(default_factory=dict)
    start: Start | None = None
    config: Config | None = None  # the source of the backend, where it has one
    kind: type[Method] | None = None  # a method of the caller's own
    reuse: Source | None = None  # of readings from before a new run
    _starts: dict[BoardSpec, tuple[Ints | None, list[str]]] = field(default_factory=dict)

    def start_on(self, spec: BoardSpec) -> tuple[Ints | None, list[str]]:
        """The codes to begin from on this board, and notes on how they came about."""
        if spec not in self._starts:
            self._starts[spec] = start_codes(self.start, spec, self.dataset, self.plan)
        return self._starts[spec]

    def prepare(
        self, spec: BoardSpec, model: Model | None = None, reused: EarlierReadings | None = None
    ) -> tuple[Task, Method]:
        common = self.dataset.task, self.plan, self.options, self.start_on(spec)[0], self.kind
        return prepare(spec, *common, model, reused)

    def about(self, path: Path, spec: BoardSpec) -> dict[str, Any]:
        """This job's part of the manifest."""
        board, source = describe_config(path, self.config)
        settings = {"board": board, "train": self.plan.model_dump(), "method": self.options}
        codes = self.start_on(spec)[0]
        start = None if codes is None else [int(code) for code in codes]
        return {"settings": settings, "config": source, "start": start}

    def run(
        self,
        backend: Backend,
        callbacks: Sequence[Callback] = (),
        out: Path | None = None,
        earlier: Run | None = None,
    ) -> Result:
        """Train. With `out`, keep a new run folder; with `earlier`, continue that locked one."""
        if out:
            require_unused(out)
        spec = None if earlier else stated_spec(backend)
        model = stated_model(backend)
        prepared = self.prepare(spec, model) if spec else None  # refuses before opening the board
        checkpointer = result = None
        with ExitStack() as held:
            try:
                with connected(backend, max_time=self.plan.max_time) as interrupts:
                    with untouched():
                        if earlier:
                            earlier.require_same_board(backend)
                        if not prepared or (backend.spec, stated_model(backend)) != (spec, model):
                            reused = load_reused(earlier.path) if earlier else None
                            prepared = self.prepare(backend.spec, stated_model(backend), reused)
                        offered = self.reuse and earlier_readings(
                            self.reuse, backend.spec, prepared[0]
                        )
                        controls = checked_controls(backend.weight_controls(), backend.spec.weights)
                        identity = str(backend.identity())
                        training = self._training(backend, interrupts, prepared, earlier)
                        if stated_model(backend) and (doubt := unit_doubt(controls, backend.spec)):
                            training.notes.add(doubt)
                        if out:
                            checkpointer = self._create(out, backend, training, held)
                    if earlier:
                        checkpointer = self._reopen(earlier, backend, training)
                    if checkpointer:
                        checkpointer.open_log(held)
                    if offered:
                        self._reuse(offered, prepared[0], backend, training, checkpointer)
                    ended = training.run([checkpointer, *callbacks] if checkpointer else callbacks)
                    board_state = backend.get_state() if checkpointer else None
                    if self.config and self.config.ends_safe:
                        with interrupts.watchdog.call(going_safe=True):
                            backend.make_safe()
                        training.count_going_safe()
                        ended = replace(ended, **training.cost())
                    result = replace(
                        ended,
                        run=str(checkpointer.path) if checkpointer else None,
                        controls=controls,
                        identity=identity,
                        dataset=self.dataset,
                        backend=backend,
                    )
            except BaseException as failure:
                if checkpointer and result:  # only closing failed, or a signal came too late
                    checkpointer.finish(result, board_state)
                    failure.add_note(f"The run had ended, and is saved in {checkpointer.path}")
                elif checkpointer:
                    training.count_going_safe()
                    with suppress(InputError):  # the last checkpoint still stands
                        checkpointer.save_last()
                    failure.add_note(checkpointer.how_to_resume())
                raise
            if checkpointer:
                checkpointer.finish(result, board_state)
        return result

    def _training(
        self,
        backend: Backend,
        interrupts: Interrupts,
        prepared: tuple[Task, Method],
        earlier: Run | None,
    ) -> Training:
        seconds = earlier.checkpoint["cost"]["seconds"] if earlier else 0.0
        training = Training(
            backend,
            interrupts,
            *prepared,
            self.plan,
            verify_first=self.start is not None,
            seconds_spent=seconds,
        )
        for note in self.start_on(backend.spec)[1]:
            training.notes.add(note)
        if earlier:
            saved = earlier.checkpoint
            if saved["training"]:
                state = migrated(saved["training"], saved["format"], training)
                training.restore(state, saved["board"])
            # A tally of writes may be later than the checkpoint.
            training.measurer.reads = saved["cost"]["reads"]
            training.measurer.count_unseen_writes(
                saved["cost"]["writes"] - training.measurer.writes
            )
            if saved["damage"]:
                training.notes.add(saved["damage"])
            restore_ranges(earlier, backend)
        count_ranging(backend, training.measurer, self.plan.max_cell_writes)
        return training

    def _reuse(
        self,
        offered: EarlierReadings,
        task: Task,
        backend: Backend,
        training: Training,
        checkpointer: Checkpointer | None,
    ) -> None:
        """Give the method the earlier readings, if the board still agrees with them."""
        if why := why_unused(offered, task, training.method, training.measurer):
            training.notes.add(f"the earlier readings are not used, since {why}")
            return
        training.use(self.prepare(backend.spec, stated_model(backend), offered)[1])
        training.notes.add(f"the board agrees with {len(offered.inputs):,} earlier readings")
        if checkpointer:
            save_reused(checkpointer.path, offered)
            checkpointer.save()

    def _create(
        self, path: Path, backend: Backend, training: Training, held: ExitStack
    ) -> Checkpointer:
        with creating(path) as staging:
            Checkpointer(staging, backend, training).save()
            manifest = save_manifest(staging, backend, self.dataset, self.about(path, backend.spec))
        if self.config:
            remember(path, manifest, self.config)
        held.enter_context(locked(path))
        return Checkpointer(path, backend, training)

    def _reopen(self, run: Run, backend: Backend, training: Training) -> Checkpointer:
        about = self.about(run.path, run.spec)
        about["format"] = FORMAT
        if not about["config"]:  # a backend made in Python does not erase the run's own config
            about["config"], about["settings"]["board"] = (
                run.manifest["config"],
                run.settings["board"],
            )
        checkpointer = Checkpointer(run.path, backend, training, run)
        if backend.get_state() is None:
            _recognise(run, training)
        with untouched():
            if self.config:
                remember(run.path, run.manifest | about, self.config)
            save_json(run.path / MANIFEST, run.manifest | about)
        (run.path / SUMMARY).unlink(missing_ok=True)  # last, so that a failure above leaves it
        return checkpointer


def _recognise(run: Run, training: Training) -> None:
    """Refuse a second board of the same design, whose readings would be mixed with the first's."""
    reference, spec = run.reference, run.spec
    risky_writes = spec.writes_wear or run.noisy_writes
    # Where writes wear or are noisy, only a finished run's codes are written: resuming does anyway.
    if reference and (run.result or not risky_writes):
        with suppress(BudgetSpent, NoReading):
            for note in reference.recognise(
                training.measurer,
                spec,
                may_rewrite=not risky_writes,
                strict=True,
                run=run.path,
            ):
                training.notes.add(note)
