"""A task's real fix and real tests, and the test runs that its scores are computed from."""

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
    def __init__(self, project: PythonProject, answer: Answer) -> None:
        self.project, self.answer = project, answer
        self._runs: dict[tuple[str, frozenset[tuple[str, File | None]]], Results] = {}

    @cached_property
    def fix(self) -> Changes:
        return self._real(self.answer.patch, "The row's `patch`")

    @cached_property
    def tests(self) -> Changes:
        return self._real(self.answer.test_patch, "The row's `test_patch`")

    def applied(self, patch: str) -> Changes | None:
        """None if it is empty, or does not apply."""
        try:
            return Patch(patch.encode(), "The patch").changes(self.project.base) or None
        except InputError:
            return None

    def test_files(self, changes: Changes) -> list[str]:
        kind = self.project.layout.kind
        return sorted(
            path
            for path, file in changes.items()
            if file and kind(path, file.data.decode(errors="replace")) is Kind.TEST
        )

    def run(self, changes: Changes, files: Sequence[str]) -> dict[str, Results]:
        """Each file in a process of its own, so that one which dies hides no other."""
        state = frozenset(changes.items())
        for file in files:
            if (file, state) not in self._runs:
                self._runs[file, state] = self.project.runner.run_fresh(changes, [file])
        return {file: self._runs[file, state] for file in files}

    def source(self, changes: Changes, path: str) -> bytes:
        file = changes[path] if path in changes else self.project.base.read(path)
        return file.data if file else b""

    def _real(self, patch: str, name: str) -> Changes:
        if changes := Patch(patch.encode(), name).changes(self.project.base):
            return changes
        raise InputError(f"{name} changes nothing in the project.", "Correct the row.")
