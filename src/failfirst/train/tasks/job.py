"""`train tasks` from end to end."""

import json
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from failfirst.bench.instances import Instance
from failfirst.bench.project_copies import store_project_copy
from failfirst.jobs.project import check_imports, prepared
from failfirst.languages.python.checkout import find_checkout
from failfirst.languages.python.project import PythonProject
from failfirst.runs.events import Emit
from failfirst.runs.folder import RunFolder
from failfirst.runs.record import RunRecord
from failfirst.runs.train_record import Training
from failfirst.settings import load_settings
from failfirst.train.tasks.mutations import sites
from failfirst.train.tasks.planting import Planter
from failfirst.train.tasks.split import group_of, split
from failfirst.workspace.base import AS_IT_STANDS
from failfirst.workspace.parallel import in_parallel

TRAIN, TEST = "train.jsonl", "test.jsonl"


@dataclass(frozen=True)
class Wanted:
    count: int
    per_function: int
    held_out: float
    seed: int


def plant_tasks(
    repo: Path, given: Mapping[str, Any], wanted: Wanted, out: Path | None, emit: Emit
) -> RunRecord:
    checkout = find_checkout(repo)
    settings, notes = load_settings(checkout.project, given)
    with RunFolder(out, "train tasks", "", emit) as run:
        with prepared(run, checkout, settings, AS_IT_STANDS, notes) as project:
            check_imports(project)
            store_project_copy(project)
            _warn_of_an_installed_copy(run, project)
            planted = _plant(run, project, wanted)
        run.record.status, run.record.exit_code = "finished", 0
        if not planted:
            run.record.status, run.record.exit_code = "failed", 1
            run.record.reason = "No passing test caught a planted bug in its own body."
            run.record.next_step = "Check that the tests pass here, with `failfirst doctor`."
    return run.record


def split_tasks(
    instances: Sequence[Instance], wanted: Wanted, out: Path | None, emit: Emit
) -> RunRecord:
    with RunFolder(out, "train tasks", "", emit) as run:
        _write(run, instances, wanted)
        run.record.status, run.record.exit_code = "finished", 0
    return run.record


def _plant(run: RunFolder, project: PythonProject, wanted: Wanted) -> int:
    planter, places = Planter(project, wanted.seed), list(sites(project))
    random.Random(wanted.seed).shuffle(places)
    # Two bugs with one report could end on both sides of the split.
    by_report: dict[str, Instance] = {}
    try:
        for start in range(0, len(places), project.workspaces.workers):
            run.emit("progress", name="plant bugs", done=len(by_report), total=wanted.count)
            batch = places[start : start + project.workspaces.workers]
            work = [partial(planter.plant, site, wanted.per_function) for site in batch]
            for each in (
                each for made in in_parallel(work, project.workspaces.workers) for each in made
            ):
                by_report.setdefault(each.task.problem_statement.rpartition("```")[0], each)
            if len(by_report) >= wanted.count:
                break
    finally:  # Ctrl-C keeps what has been planted
        _write(run, list(by_report.values())[: wanted.count], wanted)
    return len(by_report)


def _write(run: RunFolder, instances: Sequence[Instance], wanted: Wanted) -> None:
    training, held_out = split(instances, wanted.held_out, wanted.seed)
    for name, side in ((TRAIN, training), (TEST, held_out)):
        run.write(name, "".join(json.dumps(_row(each)) + "\n" for each in side).encode())
    groups = len({group_of(each.task) for each in instances})
    if groups == 1 and wanted.held_out:
        run.emit("note", text="Nothing is held out: all are of one function or one repository.")
    run.record.train = Training(
        recipe={"seed": wanted.seed, "held_out": wanted.held_out},
        counts={TRAIN: len(training), TEST: len(held_out), "groups": groups},
    )


def _row(instance: Instance) -> dict[str, Any]:
    answer = instance.answer
    return instance.task.model_dump(mode="json", exclude_none=True) | {
        "patch": answer.patch,
        "test_patch": answer.test_patch,
        "FAIL_TO_PASS": answer.fail_to_pass,
        "PASS_TO_PASS": answer.pass_to_pass,
    }


def _warn_of_an_installed_copy(run: RunFolder, project: PythonProject) -> None:
    copy = project.interpreter.installed_copy(next(iter(project.packages.names)))
    if copy and any(map(copy.is_relative_to, project.interpreter.sites)):
        text = f"A model's shell can read the code without its bug in {copy}. Uninstall that copy."
        run.emit("note", text=text)
