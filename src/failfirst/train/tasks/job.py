"""`train tasks`: plants bugs or takes a benchmark's rows, and writes the two sides of a split."""

import json
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from failfirst.bench.instances import Instance
from failfirst.bench.project_copies import store_project_copy
from failfirst.jobs.project import prepared_python
from failfirst.languages.opening import PythonOnly, find_checkout
from failfirst.languages.python.project import PythonProject
from failfirst.runs.events import Emit
from failfirst.runs.folder import RunFolder
from failfirst.runs.record import TrainRecord
from failfirst.runs.train_record import Training
from failfirst.settings import load_settings
from failfirst.train.tasks.mutations import function_bodies
from failfirst.train.tasks.planting import Planter
from failfirst.train.tasks.split import group_of, split
from failfirst.workspace.base import AS_IT_STANDS
from failfirst.workspace.parallel import in_parallel

TRAIN, TEST = "train.jsonl", "test.jsonl"


@dataclass(frozen=True)
class TaskOptions:
    """The flags of `train tasks`."""

    count: int
    per_function: int
    held_out: float
    seed: int


def plant_tasks(
    repo: Path, given: Mapping[str, Any], options: TaskOptions, out: Path | None, emit: Emit
) -> TrainRecord:
    """Make tasks from a project, and store the copy of it that they will run in."""
    checkout = find_checkout(repo)
    settings, notes = load_settings(checkout.project, given)
    with RunFolder[TrainRecord](out, "train tasks", "", emit) as run:
        command = PythonOnly("train tasks", "Give a Python project as --repo.")
        with prepared_python(run, checkout, settings, AS_IT_STANDS, notes, command) as project:
            project.for_testers.require_working("")
            store_project_copy(project)
            _warn_of_an_installed_copy(run, project)
            planted = _plant(run, project, options)
        run.record.status, run.record.exit_code = "finished", 0
        if not planted:
            run.record.status, run.record.exit_code = "failed", 1
            run.record.reason = "No task was made: the project's tests caught no planted bug."
            run.record.next_step = "Check that the tests pass here, with `failfirst doctor`."
    return run.record


def split_tasks(
    instances: Sequence[Instance], options: TaskOptions, out: Path | None, emit: Emit
) -> TrainRecord:
    """Divide a benchmark's tasks between train.jsonl and test.jsonl."""
    with RunFolder[TrainRecord](out, "train tasks", "", emit) as run:
        _write_split(run, instances, options)
        run.record.status, run.record.exit_code = "finished", 0
    return run.record


def _plant(run: RunFolder[TrainRecord], project: PythonProject, options: TaskOptions) -> int:
    """Plant bugs in functions in random order, write the tasks, and return their number."""
    planter, bodies = Planter(project, options.seed), list(function_bodies(project))
    random.Random(options.seed).shuffle(bodies)
    # Two bugs with one report could end on both sides of the split.
    by_report: dict[str, Instance] = {}
    try:
        for start in range(0, len(bodies), project.workspaces.workers):
            run.emit("progress", name="plant bugs", done=len(by_report), total=options.count)
            batch = bodies[start : start + project.workspaces.workers]
            work = [partial(planter.plant, body, options.per_function) for body in batch]
            for each in chain(*in_parallel(work, project.workspaces.workers)):
                by_report.setdefault(each.task.problem_statement.rpartition("```")[0], each)
            if len(by_report) >= options.count:
                break
    finally:  # Ctrl-C keeps what has been planted
        _write_split(run, list(by_report.values())[: options.count], options)
    return len(by_report)


def _write_split(
    run: RunFolder[TrainRecord], instances: Sequence[Instance], options: TaskOptions
) -> None:
    training, held_out = split(instances, options.held_out, options.seed)
    for name, side in ((TRAIN, training), (TEST, held_out)):
        run.write(name, "".join(json.dumps(_benchmark_row(each)) + "\n" for each in side).encode())
    groups = len({group_of(each.task) for each in instances})
    if groups == 1 and options.held_out:
        run.emit("note", text="test.jsonl is empty: all tasks are of one function or repository.")
    run.record.train = Training(
        recipe={"seed": options.seed, "held_out": options.held_out},
        counts={TRAIN: len(training), TEST: len(held_out), "groups": groups},
    )


def _benchmark_row(instance: Instance) -> dict[str, Any]:
    answer = instance.answer
    return instance.task.model_dump(mode="json", exclude_none=True) | {
        "patch": answer.patch,
        "test_patch": answer.test_patch,
        "FAIL_TO_PASS": answer.fail_to_pass,
        "PASS_TO_PASS": answer.pass_to_pass,
    }


def _warn_of_an_installed_copy(run: RunFolder[TrainRecord], project: PythonProject) -> None:
    copy = project.interpreter.installed_copy(next(iter(project.packages.names)))
    if copy and any(map(copy.is_relative_to, project.interpreter.sites)):
        text = f"A model's shell can read the code without its bug in {copy}. Uninstall that copy."
        run.emit("note", text=text)
