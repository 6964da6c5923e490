"""Turns a mutation that the project's own tests catch into a task."""

import hashlib
import random
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

from failfirst.bench.instances import Instance
from failfirst.bench.task import Answer, Planted, Task
from failfirst.judge.edits import Edit
from failfirst.judge.outcomes import Failure, Results, Status, file_of, without_case
from failfirst.languages.python.project import PythonProject
from failfirst.languages.python.related import RelatedTests
from failfirst.languages.python.syntax import parse
from failfirst.train.tasks.hiding import without_tests
from failfirst.train.tasks.mutations import FunctionBody, bugs, is_utf8
from failfirst.train.tasks.reports import write_report
from failfirst.workspace import files
from failfirst.workspace.files import Changes
from failfirst.workspace.git import git

TEST_FILES = 3
_TRIES_FOR_A_TASK = 3
# A bug that breaks more tests than this is left out: too much of the suite would be hidden.
_MOST_HIDDEN = 10


@dataclass(frozen=True)
class _Baseline:
    """How a test file runs with no bug planted."""

    passing: frozenset[str]
    seconds: float


class Planter:
    """Tries bugs against a project's tests. Threads may share it."""

    def __init__(self, project: PythonProject, seed: int) -> None:
        self._project, self._seed = project, seed
        self._test_files = RelatedTests(project).files
        self._baseline = cache(self._run_unchanged)

    def plant(self, body: FunctionBody, count: int) -> list[Instance]:
        """Return up to `count` tasks, each with a different bug in this function."""
        file, chance = self._project.base.read(body.path), random.Random(f"{self._seed} {body.id}")
        assert file is not None
        tried = islice(bugs(body, file, chance), count * _TRIES_FOR_A_TASK)
        return list(islice(filter(None, (self._task(body, bug, chance) for bug in tried)), count))

    def _task(self, body: FunctionBody, bug: Edit, chance: random.Random) -> Instance | None:
        """Return a task, or None unless tests catch the bug twice and can be hidden cleanly."""
        base = self._project.base
        nearest = self._project.selector.rank(self._test_files, [bug])[:TEST_FILES]
        mutated = {bug.path: bug.new}
        caught = self._caught(mutated, nearest)
        hidden = self._without_tests(list(caught)) if caught else None
        if not hidden or not (report := self._shortest_report(caught, chance)):
            return None
        passing = {test for path in hidden for test in self._baseline(path).passing}
        functions = set(map(without_case, caught))
        left = self._run({**mutated, **hidden}, list(hidden), seed=1)
        others_pass = _passed(left) >= {t for t in passing if without_case(t) not in functions}
        again = self._run(mutated, sorted(functions), seed=2)
        if not others_pass or left.errors or _passed(again) & caught.keys():
            return None
        patch = base.diff({**mutated, **hidden})
        name = re.sub("[^A-Za-z0-9_.]", "-", body.name)[-100:]
        task = Task(
            instance_id=f"bug-{name}-{hashlib.sha256(patch).hexdigest()[:8]}",
            problem_statement=report,
            planted=Planted(tree=base.tree, function=body.id, patch=patch.decode()),
        )
        answer = Answer(
            patch=self._reverse_patch(mutated),
            test_patch=self._reverse_patch(hidden),
            fail_to_pass=sorted(caught),
            pass_to_pass=sorted(passing - caught.keys()),
        )
        return Instance(task, answer)

    def _caught(self, mutated: Changes, paths: Sequence[str]) -> dict[str, Failure]:
        """Return how the bug makes tests fail, or {} if one hangs or fails outside its body."""
        paths = [path for path in paths if self._baseline(path).passing]
        if not paths:
            return {}
        results, caught = self._run(mutated, paths, seed=0), {}
        for test in sorted(test for path in paths for test in self._baseline(path).passing):
            outcome = results.outcomes.get(test)
            if outcome is None or outcome.status is not Status.PASSED:
                if not (outcome and outcome.failure and outcome.phase == "call"):
                    return {}
                caught[test] = outcome.failure
        return caught

    def _without_tests(self, tests: Sequence[str]) -> Changes | None:
        """Return the changes that remove these tests, or None if that cannot be done."""
        names: dict[str, set[str]] = defaultdict(set)
        for test in tests:
            names[file_of(test)].add(without_case(test).partition("::")[2])
        if sum(map(len, names.values())) > _MOST_HIDDEN:
            return None
        hidden = {}
        for path in names:
            file = self._project.base.read(path)
            hidden[path] = without_tests(file, names[path]) if file and is_utf8(file) else None
        return hidden if all(hidden.values()) else None

    def _shortest_report(self, caught: Mapping[str, Failure], chance: random.Random) -> str | None:
        written = (
            write_report(module, test, failure, chance)
            for test, failure in caught.items()
            if (module := parse(self._project.base.text(file_of(test))))
        )
        return min(filter(None, written), key=len, default=None)

    def _run(self, changes: Changes, nodes: Sequence[str], seed: int) -> Results:
        """Run tests with a time limit based on their usual time, since a bug may hang them."""
        usual = sum(self._baseline(path).seconds for path in set(map(file_of, nodes)))
        with self._project.workspaces.open(changes) as workspace:
            return self._project.runner.run(workspace, nodes, seed=seed, seconds=5 + 3 * usual)

    def _run_unchanged(self, path: str) -> _Baseline:
        """Run a test file twice. A test counts as passing only if it passes both times."""
        started = time.monotonic()
        first, second = (
            _passed(self._project.runner.run_fresh({}, [path], seed=n)) for n in (0, 1)
        )
        return _Baseline(frozenset(first & second), (time.monotonic() - started) / 2)

    def _reverse_patch(self, changes: Changes) -> str:
        """Return the patch that leads from these changes back to the original project."""
        with tempfile.TemporaryDirectory() as scratch:
            for path, changed in changes.items():
                for side, file in (("a", changed), ("b", self._project.base.read(path))):
                    assert file is not None
                    files.save(Path(scratch), f"{side}/{path}", file)
            arguments = "diff", "--no-index", "--no-prefix", "a", "b"
            return git(Path(scratch), *arguments, accept=(1,)).decode()


def _passed(results: Results) -> set[str]:
    return {test for test, outcome in results.outcomes.items() if outcome.status is Status.PASSED}
