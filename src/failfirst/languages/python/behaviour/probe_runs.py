"""Running tests for the behaviour comparison: giving the probe its task, and reading its output.

The *probe* is failfirst's code inside the test process. It reports each *mark* (a place in the
changed code) that is reached, and each *step* (a statement of a test, or a call of a watched
function). A *tree* is the set of changes to apply to the project for the run.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from failfirst.judge.outcomes import file_of
from failfirst.judge.running.watchers import stop_at
from failfirst.languages.python.behaviour.changed_code import Mark
from failfirst.languages.python.behaviour.functions import SourceFunction
from failfirst.languages.python.behaviour.messages import MESSAGE, Message, place_of
from failfirst.languages.python.running.runner import PythonRunner
from failfirst.workspace.files import Changes

_MAX_MESSAGE_BYTES = 4 * 2**20
# A trial counts as hanging after this long, plus ten times its expected duration.
_SECONDS_TO_HANG = 0.4
_MAX_BYTES = 64 * 2**20


@dataclass(frozen=True)
class BehaviourTrial:
    """A test with some of its inputs changed. With no changes, the test as it is."""

    test: str
    changes: tuple[tuple[str, str], ...] = ()
    """The key of each input with the source of its new value, in the order that they are met."""


@dataclass(frozen=True)
class ProbeTask:
    """What the probe is to do in one run."""

    tests: Collection[str]
    marks: Sequence[Mark] = ()
    watched: Sequence[SourceFunction] = ()
    changed_files: Collection[str] = ()
    only_reach: bool = False
    reports_unchanged: bool = False
    """Whether each test's own steps are reported, besides those of its trials."""
    trials: Sequence[tuple[BehaviourTrial, float]] = ()
    """Best first, each with the seconds that it should take. A trial's number is its position."""
    seconds_for_trials: float | None = None
    """If they take longer, the last ones are left out."""
    seed: int = 0


@dataclass(frozen=True)
class ProbeOutput:
    """What the probe wrote in one run. `root` is the project's folder in that run."""

    lines: Sequence[bytes]
    """Kept unread, because the messages of thousands of trials take much more memory."""
    root: Path
    was_stopped: bool

    def messages(self) -> Iterator[tuple[bytes, Message]]:
        """Yield each valid message, with the line that it was read from."""
        for line in self.lines:
            try:
                yield line, MESSAGE.validate_json(line)
            except ValidationError:
                continue  # the run was stopped in the middle of it

    def relative(self, path: str) -> str:
        """Turn a path that the probe reported into one from the project's root."""
        return path.removeprefix(f"{self.root}/")


def run_task(
    runner: PythonRunner, packages: Collection[str], tree: Changes, task: ProbeTask, deadline: float
) -> ProbeOutput:
    """Run the task's tests on a tree, until `deadline` at the latest."""
    with runner.workspaces.open(tree) as workspace:
        output, output_inside = workspace.hand_over(".failfirst-steps", b"")
        settings = _probe_settings(task, workspace.root)
        settings["output"], settings["packages"] = str(output_inside), sorted(packages)
        settings["folders"] = [(f"{workspace.root}/", ""), (f"{output_inside.parent}/", "/tmp/")]
        _, task_inside = workspace.hand_over(".failfirst-task", json.dumps(settings).encode())
        # Opened first, so that the command cannot put another file in its place.
        with output.open("rb") as file:
            results = runner.run(
                workspace,
                sorted(set(map(file_of, task.tests))),
                only=task.tests,
                seed=task.seed,
                watch=stop_at(deadline),
                behaviour_task=task_inside,
            )
            return ProbeOutput(_read_lines(file), workspace.root, bool(results.process.stopped))


def _read_lines(file: BinaryIO) -> list[bytes]:
    """Return the file's lines, up to a limit on their size."""
    lines = []
    while file.tell() < _MAX_BYTES and (line := file.readline(_MAX_MESSAGE_BYTES)):
        lines.append(line)
    return lines


def _probe_settings(task: ProbeTask, root: Path) -> dict[str, object]:
    """Return the settings of `probe/behaviour/`, which knows files by their absolute paths."""
    files: defaultdict[str, dict[str, dict[object, int]]] = defaultdict(
        lambda: {"marks": {}, "entries": {}, "watched": {}}
    )
    data_files = {}
    for number, mark in enumerate(task.marks):
        path = str(root / mark.file)
        if mark.place == "file":
            data_files[path] = number
        elif mark.place == "entry":
            files[path]["entries"][mark.function] = number
        else:
            files[path]["marks"][f"{mark.line}:{mark.place_in_line}"] = number
    for number, function in enumerate(task.watched):
        files[str(root / function.file)]["watched"][function.name] = number

    trials: defaultdict[str, list[Mapping[str, object]]] = defaultdict(list)
    planned, planned_before = sum(seconds for _, seconds in task.trials), 0.0
    for number, (trial, seconds) in enumerate(task.trials):
        place = place_of(trial.changes[0][0])
        entry = {"id": number, "place": place, "changes": dict(trial.changes)}
        times = {"estimate": seconds, "limit": _SECONDS_TO_HANG + 10 * seconds}
        rank = planned_before / planned
        trials[f"{root}/{trial.test}"].append(entry | times | {"rank": rank})
        planned_before += seconds
    return {
        "mode": "reach" if task.only_reach else "compare",
        "files": files,
        "data_files": data_files,
        "changed_files": [str(root / path) for path in task.changed_files],
        "reports_unchanged": task.reports_unchanged,
        "trials": trials,
        "seconds_for_trials": task.seconds_for_trials,
        "seed": task.seed,
    }
