"""Reading and writing predictions: the patches that are to be scored, one for each instance.

They are read from SWE-bench's `predictions.jsonl` format, from the folders of failfirst's own runs,
or, for the source "gold", from the benchmark's real patches.

An instance is one bug. A submission is the test or fix from one try (repeat) at it. `subject` says
whether a file's patches are tests or fixes, and is None if the user did not say.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from failfirst.bench.folder import TaskFolder
from failfirst.bench.instances import Instance
from failfirst.bench.rows import read_rows, validated
from failfirst.bench.submission import Submission
from failfirst.bench.task import Text
from failfirst.errors import InputError
from failfirst.runs.bench_record import Subject
from failfirst.runs.folder import RECORD, read_run
from failfirst.runs.record import BenchRecord, CodeRecord, RunRecord

GOLD = "gold"
SubmissionsById = Iterator[tuple[str, Submission]]


class _Prediction(BaseModel):
    """One row of a predictions file."""

    instance_id: str
    model_patch: Text | None


def as_predictions(patches: Mapping[str, str], author: str) -> bytes:
    """Return a predictions file for patches by instance id. `author` names the model."""
    # The harnesses make a folder and a file of this name.
    name = re.sub(r"[^\w.-]+", "_", author)
    rows = (
        {"instance_id": instance_id, "model_name_or_path": name, "model_patch": patch}
        for instance_id, patch in patches.items()
    )
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def read_predictions(
    sources: Sequence[str], subject: Subject | None, instances: Sequence[Instance]
) -> dict[str, list[Submission]]:
    """Return the submissions for each instance id, one for each repeat. Raises InputError.

    Each source adds repeats. All lists are padded to the same length, so that a missing prediction
    counts as a miss.
    """
    found: dict[str, list[Submission]] = {instance.id: [] for instance in instances}
    earlier_files = 0
    for source in sources:
        path = Path(source).expanduser()
        is_runs = source != GOLD and path.is_dir()
        read = _from_runs(path, instances) if is_runs else _from_patches(source, subject, instances)
        if not (entries := list(read)):
            raise InputError(f"{source} has no predictions.", "Give a file with at least one.")
        for instance_id, submission in entries:
            if instance_id not in found:
                raise InputError(
                    f"{source} has a prediction for {instance_id}, which is not an instance here.",
                    "Give the instances that the predictions were made for.",
                )
            # A file that leaves an instance out has missed it, whatever a later file holds.
            _pad(found[instance_id], earlier_files).append(submission)
        if not is_runs:
            earlier_files += 1
    repeats = max(map(len, found.values()))
    return {instance_id: _pad(each, repeats) for instance_id, each in found.items()}


def _pad(submissions: list[Submission], count: int) -> list[Submission]:
    """Extend the list in place with empty submissions until it has `count`, and return it."""
    submissions += [Submission(reason="There is no prediction.")] * (count - len(submissions))
    return submissions


def _from_patches(
    source: str, subject: Subject | None, instances: Sequence[Instance]
) -> SubmissionsById:
    """Yield the submissions in a predictions file, or the real patches for "gold"."""
    patches: dict[str, str] = {}
    if source == GOLD:
        for each in instances:
            patches[each.id] = each.answer.test_patch if subject == "tests" else each.answer.patch
    else:
        for row in read_rows(str(Path(source).expanduser().absolute())):
            prediction = validated(_Prediction, row)
            if prediction.instance_id in patches:
                raise InputError(
                    f"{row[0]}: {prediction.instance_id} is there twice.",
                    "Give each repeat as a file of its own, with --predictions for each.",
                )
            patches[prediction.instance_id] = prediction.model_patch or ""
    if subject is None:
        raise InputError(
            f"Nothing says whether {source} holds tests or fixes.", "Add --as tests or --as fixes."
        )
    for instance_id, patch in patches.items():
        yield instance_id, Submission(test=patch) if subject == "tests" else Submission(fix=patch)


def _from_runs(folder: Path, instances: Sequence[Instance]) -> SubmissionsById:
    """Yield the submissions in a folder that is one run, a benchmark's run, or a folder of runs."""
    folders = [folder] if (folder / RECORD).exists() else sorted(folder.glob("*/"))
    runs = [read_run(each) for each in folders if (each / RECORD).exists()]
    if not runs:
        raise InputError(
            f"{folder} holds no run.", "Give a run's folder, or the folder that several are in."
        )
    for run in runs:
        if isinstance(run, CodeRecord) and run.command in ("repro", "fix"):
            yield _instance_of(run, instances), Submission.of(run)
            continue
        if not isinstance(run, BenchRecord) or run.bench is None:
            raise InputError(
                f"{run.out} is a run of `{run.command}`.", "Give runs of `repro` or `fix`."
            )
        for instance_id, repeats in run.bench.repeats.items():
            for repeat in range(1, repeats + 1):
                submission = TaskFolder(Path(run.out), instance_id).submission(repeat)
                yield instance_id, submission or Submission(failure=f"{run.out} has no run for it.")


def _instance_of(run: RunRecord, instances: Sequence[Instance]) -> str:
    """Return the id of the instance that a run was for, by its report or else its folder's name."""
    words = run.report.split()
    same = [each.id for each in instances if each.task.problem_statement.split() == words]
    if len(same) == 1:
        return same[0]
    if named := [each.id for each in instances if each.id in Path(run.out).parts[-2:]]:
        return named[0]
    raise InputError(
        f"The report of {run.out} is not the problem statement of exactly one instance.",
        "Name the run's folder after its instance.",
    )
