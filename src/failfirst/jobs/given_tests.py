"""Reading the values of `--tests`, with which a user gives `check`, `review` or `fix` the tests to
judge a patch by.

A value is one of three things. `repro-out` is the folder of an earlier run, which holds a sealed
test: one that was shown to fail, and stored with a hash so that edits are noticed.
`new-tests.patch` is a patch file that adds tests. `tests/test_a.py::test_b` is a test id, also
called a node.

Callers use `GivenTests.read` at once, and `resolve` when the project is open. The base is the
project without the patch that is being judged.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from failfirst.errors import InputError
from failfirst.jobs.left_out import require_no_left_out_file
from failfirst.judge.evidence import GivenTestSet, TestOrigin
from failfirst.judge.outcomes import file_of, function_name, without_case
from failfirst.judge.sealed import sealed_patch
from failfirst.languages.opening import source_suffixes
from failfirst.languages.project import PYTHON, Project
from failfirst.languages.python.syntax import parse, test_functions
from failfirst.repro.reading.report import Report
from failfirst.runs.folder import RECORD, TEST_PATCH, read_run
from failfirst.runs.record import CodeRecord, RunRecord
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes
from failfirst.workspace.patches import Patch


@dataclass
class GivenTests:
    """The values of --tests, grouped by kind."""

    sealed: list[tuple[CodeRecord, Patch]] = field(default_factory=list)
    """For each earlier run: its record, and the patch that adds its sealed test."""
    patches: list[Patch] = field(default_factory=list)
    nodes: list[str] = field(default_factory=list)
    """Test ids and paths of test files, as they were typed."""
    paths: list[Path] = field(default_factory=list)
    """The files that `patches` were read from. They are left out of the base, even if they lie in
    the checkout."""

    @classmethod
    def read(cls, arguments: Sequence[str]) -> "GivenTests":
        """Group the values of --tests by kind, and read the runs and patch files among them. Raises
        InputError if one cannot be read."""
        given = cls()
        for argument in arguments:
            path = Path(argument).expanduser()
            folder = path.parent if path.name in (RECORD, TEST_PATCH) else path
            if "::" in argument or argument.endswith(source_suffixes()):
                given.nodes.append(argument)
            elif os.path.isdir(path) or os.path.isfile(folder / RECORD):
                given._add_run(read_run(folder), path)
            else:
                given._add_patch(path)
        return given

    @property
    def report(self) -> Report | None:
        """The bug report that the first sealed test was written from, or None. With it, the user
        need not pass the report again."""
        return next((Report.of(record.report) for record, _ in self.sealed if record.report), None)

    def files(self, base: Base) -> set[str]:
        """Return the paths, from the checkout's root, of the files that hold these tests.

        In a repository with several projects, the paths help to choose which project to open. For a
        test id whose file the base lacks, the path is taken to start at the root.
        """
        files = {path for record, _ in self.sealed if record.test for path in record.test.files}
        files.update(path for given in self.patches for path in given.changes(base) or {})
        for node in self.nodes:
            folders = (base.checkout.root, base.checkout.project, Path.cwd())
            paths = [os.path.relpath(each / file_of(node), base.checkout.root) for each in folders]
            files.add(next((path for path in paths if path in base.paths), paths[0]))
        return files

    def resolve(self, project: Project, patch: Changes) -> list[GivenTestSet]:
        """Return the tests as sets that can be run on the base and on the patched code.

        Each set has the file changes that add its tests, and an origin. The origin decides whether
        the tests count as independent of the fix: tests that the base already has do, and those of
        UNKNOWN origin may be by the fix's author. `patch` is the patch being judged, and a test id
        may name a test that it adds.
        """
        base = project.base
        found = [
            GivenTestSet.sealed(record.test, stored.changes(base) or {})
            for record, stored in self.sealed
            if record.test
        ]
        for given in self.patches:
            if not (changes := given.changes(base)):
                raise InputError(
                    f"{given.name} is empty, or the project has its changes already.",
                    "Name tests that the project already has by their ids: --tests path::name.",
                )
            require_no_left_out_file(base, {**patch, **changes})
            found.append(GivenTestSet(changes, TestOrigin.UNKNOWN))
        nodes = [_from_root(base, patch, node) for node in self.nodes]
        if old := [node for node in nodes if _is_on_base(project, patch, node)]:
            found.append(GivenTestSet({}, TestOrigin.BASE, old))
        if new := [node for node in nodes if node not in old]:
            parts = project.language.split(patch)
            found.append(GivenTestSet({**parts.tests, **parts.settings}, TestOrigin.UNKNOWN, new))
        return found

    def _add_run(self, record: RunRecord, path: Path) -> None:
        """Add the sealed test of an earlier run. `path` is what the user typed.

        If the run has no sealed test but `path` is its test.patch, that file is added as an
        ordinary patch. Otherwise a run with no sealed test raises InputError.
        """
        if isinstance(record, CodeRecord) and record.test:
            self.sealed.append((record, Patch(sealed_patch(record), f"The test of {record.out}")))
        elif path.name == TEST_PATCH:
            self._add_patch(path)
        else:
            raise InputError(
                f"The run in {record.out} has no sealed test.", "`failfirst show` says why."
            )

    def _add_patch(self, path: Path) -> None:
        self.patches.append(Patch.from_file(path))
        self.paths.append(path.resolve())


def _from_root(base: Base, patch: Changes, node: str) -> str:
    """Rewrite a test id so that its path starts at the checkout's root.

    The user may have typed the path from the root, from the project's folder or from the current
    folder. Raises InputError if neither the base nor `patch` has the file.
    """
    checkout, file = base.checkout, file_of(node)
    for folder in (checkout.root, checkout.project, Path.cwd()):
        path = os.path.relpath(folder / file, checkout.root)
        if path in base.paths or patch.get(path):
            return path + node[len(file) :]
    raise InputError(
        f"The project has no test file {file}.",
        "Name a test as path::name or path::Class::name, from the checkout's root.",
    )


def _is_on_base(project: Project, patch: Changes, node: str) -> bool:
    """Return True if the test exists without the patch. The base's version of such a test is the
    one that runs, even if `patch` edits it."""
    path = file_of(node)
    if path not in patch:
        return True
    if project.language_name != PYTHON:
        return bool(project.for_testers.code_of_test(without_case(node), project.base.read(path)))
    # The id may be that of a class, or of a method that a class inherits.
    module = parse(project.base.text(path))
    names = {part for name in test_functions(module) for part in name.split("::")} if module else ()
    return function_name(node) in names
