"""The driver of `failfirst bench`: it carries out a plan, or resumes one that was stopped.

Tasks run in parallel. At the end, their results are gathered into the run's record, and the patches
are written as the `predictions.jsonl` that SWE-bench's harness reads.

A task, or instance, is one bug, and may be tried several times (its repeats). The plan lists the
tasks and the settings. The executor starts the worker processes that do the work.
"""

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, cast

from failfirst.bench.dispatch import Dispatcher
from failfirst.bench.executor import Executor, LocalExecutor
from failfirst.bench.folder import TaskFolder
from failfirst.bench.instances import Instance
from failfirst.bench.patch_steps import PatchSteps
from failfirst.bench.plan import Plan
from failfirst.bench.predictions import as_predictions
from failfirst.bench.spending_cap import CapReached, SpendingCap
from failfirst.bench.steps import Steps
from failfirst.bench.submission import Submission
from failfirst.bench.summary import up_to_date
from failfirst.errors import InputError
from failfirst.runs.bench_record import Bench
from failfirst.runs.events import Emit, discard
from failfirst.runs.folder import RunFolder, latest_run, read_run, read_run_as
from failfirst.runs.record import BenchRecord, RunRecord
from failfirst.workspace.parallel import in_parallel

_MODEL_FAILURES_IN_A_ROW = 5


@dataclass(frozen=True)
class RunOptions:
    """How a plan is carried out. None of this changes a task's result."""

    out: Path | None = None
    resume: bool = False
    executor: Literal["local", "ray"] = "local"
    workers: int | None = None
    retries: int = 2
    max_cost: float | None = None
    """The most to spend, in dollars, on all tasks together, counting what resumed runs spent."""


def run_bench(plan: Plan, options: RunOptions, emit: Emit = discard) -> BenchRecord:
    """Run every task of the plan that has no score yet, and return the benchmark's record."""
    earlier = _earlier_run(plan, options)
    out = Path(earlier.out) if earlier else options.out
    with _executor(options) as executor:
        with RunFolder[BenchRecord](out, f"bench {plan.command}", "", emit, earlier) as run:
            run.record.model = plan.repairer or plan.tester
            run.record.bench = Bench(
                instances=plan.source,
                plan=plan.digest,
                subjects=list(plan.subjects),
                settings=plan.chosen,
                repeats=dict(plan.repeats),
                labels=list(plan.labels),
                sealed_only=plan.sealed_only,
                challenge=plan.challenge,
            )
            for note in plan.notes:
                run.emit("note", text=note)
            run.save()
            runner = _TaskRunner(plan, options, run, executor)
            try:
                runner.run_all()
            finally:
                up_to_date(run.record)
                _write_predictions(run, plan)
            _set_final_status(run.record, runner.stopped)
    return run.record


class _TaskRunner:
    """Works through the tasks that have no score yet."""

    def __init__(
        self, plan: Plan, options: RunOptions, run: RunFolder[BenchRecord], executor: Executor
    ) -> None:
        self._plan, self._run, self._cap = plan, run, options.max_cost
        cap = SpendingCap(options.max_cost, run.record.spend, run.emit)
        self._dispatcher = Dispatcher(
            executor, cap, plan.settings.max_cost, options.retries, run.emit
        )
        self._workers = options.workers or executor.processors
        self._lock, self._started = threading.Lock(), time.monotonic()
        self._done = self._left = self._model_failures = 0
        self.stopped: tuple[int, str, str] | None = None
        """Set when the run must stop early: the exit code, the reason and the next step."""

    def run_all(self) -> None:
        """Run the remaining tasks in parallel. Sets `stopped` if it has to give up early."""
        states = {each.id: self._statuses(each) for each in self._plan.instances}
        to_do = [each for each in self._plan.instances if states[each.id] != {"scored"}]
        # What failed before goes last, so that it cannot keep the rest from being tried.
        to_do.sort(key=lambda each: "failed" in states[each.id])
        self._left = len(to_do)
        self._run.emit("tasks", total=len(states), left=self._left, out=str(self._run.path))
        if self._plan.settings.sandbox == "none" and self._plan.command != "score":
            self._run.emit("note", text="With no sandbox, an agent can read the real fixes.")
        in_parallel([partial(self._run_task, each) for each in to_do], self._workers)
        spend = self._run.record.spend
        if self._cap is not None and spend.steps and spend.cost is None:
            self._run.emit("note", text="The model has no known price, so --max-cost did nothing.")

    def _statuses(self, instance: Instance) -> set[str]:
        """Return the statuses of a task's repeats: "pending", "scored" or "failed"."""
        results = TaskFolder(self._run.path, instance.id).results(self._plan.repeats[instance.id])
        return {result.status for result in results}

    def _run_task(self, instance: Instance) -> None:
        """Run one task, and report progress. Stops the run if the money is spent, or if the model
        keeps failing."""
        if self.stopped:
            return
        folder = TaskFolder(self._run.path, instance.id)
        steps: Steps | PatchSteps
        if self._plan.command == "patches":
            steps = PatchSteps(self._plan, instance.task, folder, self._dispatcher)
        else:
            steps = Steps(self._plan, instance, folder, self._dispatcher)
        try:
            results = steps.carry_out()
        except CapReached:
            reason = f"What is left of --max-cost {self._cap:g} does not pay for another task."
            self.stopped = 1, reason, "Raise it, and add --resume."
            return
        with self._lock:
            if steps.fault is not None and steps.fault.source == "model":
                self._model_failures += 1
            else:
                self._model_failures = 0
            if steps.fault and self._model_failures >= _MODEL_FAILURES_IN_A_ROW:
                reason = f"The model failed on {self._model_failures} tasks in a row."
                self.stopped = 3, f"{reason} {steps.fault.text}", "Then add --resume."
            self._done, self._left = self._done + 1, self._left - 1
            self._run.emit(
                "task",
                results=[result.model_dump(mode="json") for result in results],
                left=self._left,
                eta=round((time.monotonic() - self._started) / self._done * self._left),
            )


def _earlier_run(plan: Plan, options: RunOptions) -> BenchRecord | None:
    """Return the run to resume, or None to start a new one. Raises InputError if --resume and --out
    do not fit what is on disk."""

    def is_same(record: RunRecord) -> bool:
        bench = record.bench if isinstance(record, BenchRecord) else None
        return bench is not None and bench.plan == plan.digest

    if options.out is None:
        earlier = latest_run(is_same) if options.resume else None
        if options.resume and earlier is None:
            raise InputError(
                "Your data folder has no run of these instances with these settings.",
                "Give the run's folder as --out, or leave --resume out.",
            )
        return cast(BenchRecord | None, earlier)
    out = options.out.expanduser()
    if not out.is_dir() or (not any(out.glob("run.json")) and not any(out.glob("tasks"))):
        return None
    with contextlib.suppress(InputError):
        begun = read_run_as(out, BenchRecord)
        if begun.command == f"bench {plan.command}" and begun.bench is None:
            return None  # it was stopped before it had recorded its plan
    if not options.resume:
        raise InputError(f"{out} holds a run already.", "Add --resume, or give another --out.")
    if not is_same(earlier := read_run(out)):
        raise InputError(
            f"The run in {out} has other instances, predictions, repeats or settings.",
            "Type its command again with --resume added. `failfirst show` prints its settings.",
        )
    return cast(BenchRecord, earlier)


@contextlib.contextmanager
def _executor(options: RunOptions) -> Iterator[Executor]:
    """Yield the executor that the options ask for."""
    if options.executor == "local":
        yield LocalExecutor()
        return
    from failfirst.bench.cluster import connected

    with connected() as cluster:
        yield cluster


def _write_predictions(run: RunFolder[BenchRecord], plan: Plan) -> None:
    """Write the patches of each repeat as predictions files. A task with no patch gets an empty
    one, so that a harness counts it as a miss."""
    for repeat in range(1, max(plan.repeats.values()) + 1):
        submissions: dict[str, Submission] = {}
        for each in plan.instances:
            given = plan.given[each.id][repeat - 1] if plan.given else None
            submissions[each.id] = (
                given or TaskFolder(run.path, each.id).submission(repeat) or Submission()
            )
        name = "predictions.jsonl" if repeat == 1 else f"predictions-{repeat}.jsonl"
        if "fixes" in plan.subjects:
            fixes = {instance_id: each.fix or "" for instance_id, each in submissions.items()}
            run.write(name, as_predictions(fixes, _model_name_for_predictions(plan, plan.repairer)))
            name = f"test-{name}"
        if "tests" in plan.subjects:
            tests = {instance_id: each.test or "" for instance_id, each in submissions.items()}
            run.write(name, as_predictions(tests, _model_name_for_predictions(plan, plan.tester)))


def _model_name_for_predictions(plan: Plan, model: str | None) -> str:
    """Return the `model_name_or_path` for a predictions file."""
    return "scored" if plan.command == "score" else f"failfirst__{model or 'no-model'}"


def _set_final_status(record: BenchRecord, stopped: tuple[int, str, str] | None) -> None:
    """Set the record's status, exit code and reason. `stopped` is as in `_TaskRunner`."""
    assert record.bench is not None
    results = record.bench.results
    failed = sum(result.status == "failed" for result in results)
    if failed and not stopped:
        reason = f"The infrastructure failed on {failed} of {len(results)}. Each counts as a miss."
        stopped = 3, reason, "Mend the cause, and add --resume to try only those again."
    record.status = "unfinished" if stopped else "finished"
    record.exit_code, record.reason, record.next_step = stopped or (0, None, None)
