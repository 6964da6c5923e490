"""Old tests that a fix breaks: a tester decides from the report whether they assert the bug.

The tester is given the tests' names, and nothing else that comes from the fix: neither its code
nor how the tests fail with it. Otherwise it could copy a wrong result into a test.

The tester is a model that writes tests. It may keep each old test, or edit it to agree with the bug
report. An edit must pass the gate, which checks that the edited test fails on the base (the code
before any fix). The hidden tests are those that judge the fix, and accepted edits join them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from failfirst.agents.budget import BudgetSpent
from failfirst.agents.phase import Phase, Refusal
from failfirst.agents.role import NonEmptyText, Role
from failfirst.agents.templates import renderer
from failfirst.agents.tools.editing import EditTools
from failfirst.agents.tools.testing import Nodes, RunTestsTool
from failfirst.agents.tools.trial_fix import TryFixTool
from failfirst.judge.bundle import Rejection
from failfirst.judge.gate import Gate
from failfirst.judge.outcomes import file_of, without_case
from failfirst.languages.project import PYTHON, Project
from failfirst.repro.tester import MAX_SUBMISSIONS, exploring_tools
from failfirst.runs.events import Emit
from failfirst.runs.record import OldTestRuling, SealedTest
from failfirst.workspace.files import Changes, File
from failfirst.workspace.workspace import Workspace

# The most requests to the model in one review.
_STEPS = 30
_render = renderer("failfirst.repair")
_Reason = Annotated[
    NonEmptyText, Field(description="What in the report decides it, for each test.")
]


@dataclass(frozen=True)
class Update:
    """New versions of old tests, which have passed the gate."""

    changes: Changes
    """The tests that judge the repair, with the updated old ones."""
    test: SealedTest
    """Names the updated tests, and says how they fail on the base."""


@dataclass(frozen=True)
class OldTestsReviewed:
    """The tester's decision on each test, with the update if it changed any."""

    rulings: list[OldTestRuling]
    update: Update | None = None


def review_old_tests(
    role: Role,
    project: Project,
    report: str,
    tests: Sequence[str],
    hidden: Changes,
    emit: Emit,
) -> OldTestsReviewed:
    """Get a ruling on each of these test functions, in a new conversation.

    `hidden` is what the tests that judge the repair change in the base. Raises BudgetSpent when the
    whole run's budget is spent, and ModelError.
    """
    with project.workspaces.open(hidden) as workspace:
        review = _Review(project, workspace, report, tests, hidden, emit)
        goal = _render(
            "old_tests",
            report=report,
            tests={test: review.code_before(test) for test in tests},
            steps=_STEPS,
            is_python=project.language_name == PYTHON,
        )

        def seconds_left() -> float:
            return role.meter.seconds_left

        tools: list[Callable[..., str]] = [
            *exploring_tools(project, workspace, role.meter),
            # The last argument is called after each edit. Nothing is saved until `submit`.
            EditTools(workspace, review.only_their_files, lambda: None).edit_file,
            RunTestsTool(project, workspace, seconds_left).run_tests,
            TryFixTool(project, workspace, seconds_left).try_fix,
        ]
        endings: list[Callable[..., OldTestsReviewed]] = [
            review.keep_all,
            review.submit,
            review.give_up,
        ]
        phase = Phase("review old tests", goal, tools, endings, _STEPS)
        try:
            return role.converse(_render("old_tests_system"), emit).run(phase)
        except BudgetSpent as spent:
            if spent.limit != "phase":
                raise
            return review.give_up("The review reached no decision.")


class _Review:
    """The hand-offs that end a tester's review of old tests, and the checks on its edits."""

    def __init__(
        self,
        project: Project,
        workspace: Workspace,
        report: str,
        tests: Sequence[str],
        hidden: Changes,
        emit: Emit,
    ) -> None:
        self._project, self._workspace, self._emit = project, workspace, emit
        self._tests, self._hidden = tests, hidden
        self._gate = Gate(project, report)
        self._refusals = 0

    def keep_all(self, reason: _Reason) -> OldTestsReviewed:
        """End here: the report gives no reason to change any of the tests."""
        return self._same_for_all("stands", reason)

    def give_up(self, reason: _Reason) -> OldTestsReviewed:
        """End here: a test does assert the bug, but you cannot update it. It stays as it is."""
        return self._same_for_all("undecided", reason)

    def submit(
        self,
        updated: Annotated[Nodes, Field(description="The tests that you edited, as listed.")],
        quote: Annotated[
            NonEmptyText,
            Field(description="The report's passage that contradicts them, word for word."),
        ],
        reason: _Reason,
    ) -> OldTestsReviewed:
        """Put your edits to the gate. Each test that you do not name stands as it is."""
        updated = list(dict.fromkeys(map(without_case, updated)))
        if unknown := [test for test in updated if test not in self._tests]:
            raise Refusal(f"{unknown[0]} is not under review. Name: {', '.join(self._tests)}.")
        self._emit("stage", name="gate")
        try:
            update = self._admitted(updated, quote)
        except Rejection as rejection:
            self._emit("rejected", code=rejection.code, reason=rejection.reason)
            self._refusals += 1
            if left := MAX_SUBMISSIONS - self._refusals:
                self._emit("stage", name="review old tests")
                raise Refusal(f"Rejected: {rejection.reason}\nSubmissions left: {left}.") from None
            return self.give_up(f"The gate refused every update. The last: {rejection.reason}")
        rulings = [
            OldTestRuling(
                test=test,
                outcome="updated",
                reason=reason[:2000],
                quote=quote,
                before=self.code_before(test),
                after=self._project.for_testers.code_of_test(test, update.changes[file_of(test)]),
            )
            for test in updated
        ]
        others = [each for each in self.keep_all(reason).rulings if each.test not in updated]
        return OldTestsReviewed(rulings + others, update)

    def code_before(self, test: str) -> str:
        """Return a test's code as it was before the review."""
        return self._project.for_testers.code_of_test(test, self._file_before(file_of(test)))

    def only_their_files(self, path: str, _: File) -> None:
        """Raise Refusal for an edit to a file that holds none of the tests under review."""
        if path not in map(file_of, self._tests):
            raise Refusal(f"{path} holds none of the tests under review.")

    def _admitted(self, updated: Sequence[str], quote: str) -> Update:
        """Put the edits to the gate, which may raise Rejection. Only the updated tests' files are
        taken, whatever the shell has done to others."""
        changes = dict(self._hidden)
        for path in dict.fromkeys(map(file_of, updated)):
            old, new = self._file_before(path), self._workspace.read(path)
            names = [test.partition("::")[2] for test in updated if file_of(test) == path]
            assert old is not None
            changes[path] = new = File(new.data if new else b"", old.mode)
            self._project.for_testers.check_only_updates(path, old, new, names)
        return Update(changes, self._gate.admit_update(self._hidden, changes, updated, quote))

    def _file_before(self, path: str) -> File | None:
        """Return a file as the hidden tests have it, or else as the base does."""
        return self._hidden.get(path) or self._project.base.read(path)

    def _same_for_all(
        self, outcome: Literal["stands", "undecided"], reason: str
    ) -> OldTestsReviewed:
        """Return a result that gives every test the same outcome, and changes none."""
        return OldTestsReviewed(
            [
                OldTestRuling(test=test, outcome=outcome, reason=reason[:2000])
                for test in self._tests
            ]
        )
