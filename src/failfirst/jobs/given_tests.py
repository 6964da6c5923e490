"""What `--tests` can name: a sealed run, a patch, or tests that the checkout has."""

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
    """The values of --tests, sorted by what they are. `nodes` are the ids of tests and test
    files."""

    sealed: list[tuple[CodeRecord, Patch]] = field(default_factory=list)
    patches: list[Patch] = field(default_factory=list)
    nodes: list[str] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    """Where the patches are. They are left out of the base, even if they lie in the checkout."""

    @classmethod
    def read(cls, arguments: Sequence[str]) -> "GivenTests":
        """Sort the values of --tests, and read the runs and patches among them. Raises
        InputError."""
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
        """The report that a sealed run's test was written from, so that it need not be given
        again."""
        return next((Report.of(record.report) for record, _ in self.sealed if record.report), None)

    def files(self, base: Base) -> set[str]:
        """Return the files that the tests are in, as far as the base alone can tell."""
        files = {path for record, _ in self.sealed if record.test for path in record.test.files}
        files.update(path for given in self.patches for path in given.changes(base) or {})
        for node in self.nodes:
            folders = (base.checkout.root, base.checkout.project, Path.cwd())
            paths = [os.path.relpath(each / file_of(node), base.checkout.root) for each in folders]
            files.add(next((path for path in paths if path in base.paths), paths[0]))
        return files

    def resolve(self, project: Project, patch: Changes) -> list[GivenTestSet]:
        """Return the tests as the judge takes them. An id may name a test that `patch` adds."""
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
        """Add a run's sealed test. `path` is what the user typed, which may be the run's
        test.patch."""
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
    """Return a test's id with its path from the checkout's root. The user may have written it from
    there, from the project's folder, or from the current one."""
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
    """Return True if the base has this test. It then runs as the base has it, whatever the patch
    does to it."""
    path = file_of(node)
    if path not in patch:
        return True
    if project.language_name != PYTHON:
        return bool(project.for_testers.code_of_test(without_case(node), project.base.read(path)))
    # The id may be that of a class, or of a method that a class inherits.
    module = parse(project.base.text(path))
    names = {part for name in test_functions(module) for part in name.split("::")} if module else ()
    return function_name(node) in names
