"""A task's real fix and real tests, and the test runs that its scores are computed from.

A task is one bug of a benchmark, read from a row of its file. The answer is the fix and the tests
that the project's maintainers wrote. `Changes` map paths to new contents, and are applied on top of
the base, which is the buggy code.
"""

from collections.abc import Sequence
from functools import cached_property

from failfirst.bench.task import Answer
from failfirst.errors import InputError
from failfirst.judge.outcomes import Results
from failfirst.languages.python.project import PythonProject
from failfirst.protocols import Kind
from failfirst.workspace.files import Changes, File
from failfirst.workspace.patches import Patch


class Reference:
    """A task's project and its answer. Test runs are cached, since scores share many of them."""

    def __init__(self, project: PythonProject, answer: Answer) -> None:
        self.project, self.answer = project, answer
        self._runs: dict[tuple[str, frozenset[tuple[str, File | None]]], Results] = {}

    @cached_property
    def fix(self) -> Changes:
        """The files that the real fix changes."""
        return self._apply_real_patch(self.answer.patch, "The row's `patch`")

    @cached_property
    def tests(self) -> Changes:
        """The files that the real test patch changes."""
        return self._apply_real_patch(self.answer.test_patch, "The row's `test_patch`")

    def applied(self, patch: str) -> Changes | None:
        """Return the files that a patch changes. None if it is empty, or does not apply."""
        try:
            return Patch(patch.encode(), "The patch").changes(self.project.base) or None
        except InputError:
            return None

    def test_files(self, changes: Changes) -> list[str]:
        """Return the paths of the test files among some changes."""
        kind = self.project.layout.kind
        return sorted(
            path
            for path, file in changes.items()
            if file and kind(path, file.data.decode(errors="replace")) is Kind.TEST
        )

    def run(self, changes: Changes, files: Sequence[str]) -> dict[str, Results]:
        """Return the results of each test file with `changes` applied. Each file runs in a process
        of its own, so that one which crashes hides no other."""
        state = frozenset(changes.items())
        for file in files:
            if (file, state) not in self._runs:
                self._runs[file, state] = self.project.runner.run_fresh(changes, [file])
        return {file: self._runs[file, state] for file in files}

    def source(self, changes: Changes, path: str) -> bytes:
        """Return a file's content with `changes` applied. Empty if there is no such file."""
        file = changes[path] if path in changes else self.project.base.read(path)
        return file.data if file else b""

    def _apply_real_patch(self, patch: str, name: str) -> Changes:
        """Like `applied`, but raises InputError, in which the patch is called `name`."""
        if changes := Patch(patch.encode(), name).changes(self.project.base):
            return changes
        raise InputError(f"{name} changes nothing in the project.", "Correct the row.")
