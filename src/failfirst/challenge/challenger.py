"""The challenger: it sees the report and the patch, and looks for a test that the patch fails.

The challenger is a model, used by `check --challenge`. A test that it submits is first stripped of
its names and comments, which could give the patch away. The gate then runs the test on the base
(the code without the patch) and with the patch, to confirm the claim. Last, a second model, the
reviewer, decides without seeing the patch whether the bug report supports the test.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import Field

from failfirst.agents.phase import Phase, Refusal
from failfirst.agents.role import NonEmptyText, Role
from failfirst.agents.templates import renderer
from failfirst.agents.tools.reading import repo_path
from failfirst.agents.tools.shell import ShellTool
from failfirst.challenge.admission import AdmittedTest, FaultClaim, admit
from failfirst.challenge.challenged_patch import ChallengedPatch, corrected, describe_run
from failfirst.challenge.reviewer import REVIEW_STEPS, review_test
from failfirst.judge.bundle import Rejection
from failfirst.judge.gate import Gate
from failfirst.judge.outcomes import without_case
from failfirst.judge.quotes import ReportText
from failfirst.languages.project import PYTHON, Project
from failfirst.repro.tester import MAX_SUBMISSIONS, exploring_tools
from failfirst.runs.events import Emit
from failfirst.runs.record import Challenge, FaultKind
from failfirst.runs.review_wording import describe
from failfirst.workspace.files import Changes, File
from failfirst.workspace.workspace import Workspace

_CHALLENGER_STEPS = 60
# If more tests could be reviewed, a challenger could go on until a reviewer happened to agree.
_MAX_REVIEWS = 2
MOST_STEPS = _CHALLENGER_STEPS + _MAX_REVIEWS * REVIEW_STEPS
_MOST_DIFFERENCES = 10
_render = renderer("failfirst.challenge")
_Edit = Annotated[list[str], Field(min_length=3, max_length=3)]


@dataclass(frozen=True)
class ChallengeResult:
    """How a challenge ended. `record` is stored in the run."""

    record: Challenge
    fault: AdmittedTest | None = None
    """The test that counts against the patch, if there is one."""


@dataclass(frozen=True)
class _TriedTests:
    """What the challenger last gave to `try_tests`."""

    path: str
    code: str
    correction: Changes | None


def challenge(
    role: Role, project: Project, report: str, target: ChallengedPatch, emit: Emit
) -> ChallengeResult:
    """Have a model look for a fault in the patch. Raises BudgetSpent or ModelError."""
    steps = min(_CHALLENGER_STEPS, role.meter.budget.max_steps - role.meter.steps)
    goal = _goal(project, report, target, steps)
    with project.workspaces.open(target.whole_tree) as patched, project.workspaces.open() as base:
        challenger = _Challenger(role, project, report, target, base, emit)
        tools: list[Callable[..., str]] = [
            *exploring_tools(project, patched, role.meter),
            challenger.shell_before,
            challenger.try_tests,
        ]
        endings: list[Callable[..., ChallengeResult]] = [
            challenger.submit,
            challenger.no_fault,
            challenger.give_up,
        ]
        phase = Phase("challenge", goal, tools, endings, _CHALLENGER_STEPS)
        return role.converse(_render("system"), emit).run(phase)


def _goal(project: Project, report: str, target: ChallengedPatch, steps: int) -> str:
    """Return the prompt that sets the challenger its task."""

    def as_diff(changes: Changes) -> str:
        return project.base.diff(changes).decode(errors="replace") if changes else ""

    given_files = {path for each in target.given_tests for path in each.changes}
    facts, is_python = project.for_prompts, project.language_name == PYTHON
    return _render(
        "challenge",
        report=report,
        patch=as_diff(target.source),
        other_files=sorted(target.whole_tree.keys() - target.source_tree.keys() - given_files)[:20],
        given_tests=[as_diff(each.changes) or "\n".join(each.named) for each in target.given_tests],
        differences=[describe(each, whole=True) for each in target.differences[:_MOST_DIFFERENCES]],
        toolchain=f"Python {project.version}" if is_python else facts.summary,
        is_python=is_python,
        notes=facts.notes_for_test_writers,
        runner=project.runner.name,
        databases=facts.databases(report),
        related=facts.related_tests(report),
        steps=steps,
    )


def anonymous_paths(path: str) -> Iterator[str]:
    """Yield, without end, paths in the same folder that say nothing about the test, and that a
    runner would find as it finds `path`."""
    file = PurePosixPath(path)
    if ending := re.search(r"(_test|[.-]test|[._-]spec)\.\w+$", file.name):
        prefix, suffix = "", ending[0]
    else:
        prefix, suffix = "test-" if file.name.startswith("test-") else "test_", file.suffix
    for number in itertools.count(1):
        yield str(file.with_name(f"{prefix}behaviour_{number}{suffix}"))


class _Challenger:
    """The challenger's own tools and hand-offs, and what they remember between calls."""

    def __init__(
        self,
        role: Role,
        project: Project,
        report: str,
        target: ChallengedPatch,
        base: Workspace,
        emit: Emit,
    ) -> None:
        self._role, self._project, self._report = role, project, report
        self._target, self._base, self._emit = target, base, emit
        self._gate = Gate(project, report)
        self._draft: _TriedTests | None = None
        self._refusals = 0
        self._unsupported: list[Challenge] = []

    def shell_before(
        self, command: str, timeout: Annotated[float, Field(gt=0, description="Seconds.")] = 60
    ) -> str:
        """Like `shell`, but in a separate copy of the repository that does not have the patch."""
        return ShellTool(self._base, lambda: self._role.meter.seconds_left).shell(command, timeout)

    def try_tests(
        self,
        path: Annotated[str, Field(description="A new test file, in a folder of existing tests.")],
        content: Annotated[str, Field(description="The whole file. It may hold many tests.")],
        correction: Annotated[
            list[_Edit],
            Field(
                description="Edits to the patched source, each [path, old, new]; `old` is unique."
            ),
        ] = [],  # noqa: B006 (never changed, and the schema shows it as the default)
    ) -> str:
        """Run a file of tests without the patch, with it, and with your correction on top of it if
        you give one. Nothing is written to your copy. `submit` uses the last such file."""
        project, file = self._project, File(content.encode(errors="replace"))
        path = self._new_test_path(path, file)
        with_correction = corrected(project, self._target, correction) if correction else None
        self._draft = _TriedTests(path, content, with_correction)
        trees = {"Without the patch": {}, "With the patch": self._target.source_tree}
        if with_correction is not None:
            trees["With the patch and your correction"] = with_correction
        parts = []
        for title, tree in trees.items():
            seconds = self._role.meter.seconds_left
            parts.append(
                f"## {title}\n{describe_run(project, {**tree, path: file}, path, seconds)}"
            )
        return "\n\n".join(parts)

    def submit(
        self,
        test: Annotated[
            NonEmptyText, Field(description="One test of that file: `name` or `Class::name`.")
        ],
        kind: Annotated[
            FaultKind,
            Field(description="Without the patch it fails (not_fixed) or passes (regression)."),
        ],
        explanation: Annotated[
            NonEmptyText,
            Field(
                description="For whoever repairs the patch, who will not see your test: what kind "
                "of input goes wrong, how, and what should happen instead."
            ),
        ],
        quote: Annotated[
            str, Field(description="For not_fixed: the report's passage that demands it, exactly.")
        ] = "",
    ) -> ChallengeResult:
        """Say that the patch is wrong, on the evidence of one test from your last `try_tests`."""
        admitted = self._through_the_gate(test, kind, quote)
        if isinstance(admitted, ChallengeResult):
            return admitted
        claim = admitted.claim
        answer = review_test(
            self._role, self._project, self._report, admitted.test, claim.changes, self._emit
        )
        record = Challenge(
            outcome="fault_found" if answer.is_supported else "unsupported",
            reason=explanation[:2000],
            kind=kind,
            test=claim.node,
            code=claim.code,
            failures=admitted.failures,
            ruling=answer.reason,
        )
        if answer.is_supported:
            return ChallengeResult(record, admitted)
        self._unsupported.append(record)
        if len(self._unsupported) == _MAX_REVIEWS:
            return ChallengeResult(record)
        self._emit("stage", name="challenge")
        raise Refusal(_render("unsupported", reason=answer.reason))

    def no_fault(
        self,
        checked: Annotated[
            NonEmptyText, Field(description="What you tried, in a sentence or two.")
        ],
    ) -> ChallengeResult:
        """End here: you examined the patch, and found nothing that would make it wrong."""
        if self._unsupported:
            return ChallengeResult(self._unsupported[-1])
        return ChallengeResult(Challenge(outcome="nothing_found", reason=checked[:2000]))

    def give_up(
        self, reason: Annotated[NonEmptyText, Field(description="For the maintainer.")]
    ) -> ChallengeResult:
        """End here because you could not examine the patch, as when no test can be run."""
        why = f"The challenger gave up: {reason[:2000]}"
        return ChallengeResult(Challenge(outcome="unfinished", reason=why))

    def _through_the_gate(
        self, test: str, kind: FaultKind, quote: str
    ) -> AdmittedTest | ChallengeResult:
        """Make the named test anonymous, and check the claim by running it.

        If the gate rejects it, raises Refusal so that the challenger can try again. After too many
        rejections, returns the result that ends the challenge.
        """
        draft, claim = self._draft, None
        if draft is None:
            raise Refusal("Run the test with try_tests first.")
        self._emit("stage", name="gate")
        try:
            name = without_case(f"{draft.path}::{test.removeprefix(f'{draft.path}::')}")
            code, name = self._project.for_testers.anonymous_test(
                draft.path, draft.code, name.partition("::")[2], ReportText(self._report)
            )
            path = next(each for each in anonymous_paths(draft.path) if self._is_free(each))
            claim = FaultClaim(kind, path, code, f"{path}::{name}", [quote])
            return admit(self._project, self._gate, self._target, claim, draft.correction)
        except Rejection as rejection:
            self._emit("rejected", code=rejection.code, reason=rejection.reason)
            self._refusals += 1
            if left := MAX_SUBMISSIONS - self._refusals:
                self._emit("stage", name="challenge")
                text = _render("rejected", reason=rejection.reason, claim=claim, left=left)
                raise Refusal(text) from None
            why = f"The gate refused {MAX_SUBMISSIONS} tests. The last: {rejection.reason}"
            return ChallengeResult(Challenge(outcome="unfinished", reason=why))

    def _new_test_path(self, path: str, file: File) -> str:
        """Return the path from the checkout's root, or raise Refusal if no test may go there."""
        path = repo_path(self._base, path)
        if not self._is_free(path) or not self._project.symbols.is_code(path):
            language = self._project.language_name
            raise Refusal(f"{path} is not a new {language} file. Give a name that no file has.")
        # A new folder's name would reach the reviewer.
        folder = str(PurePosixPath(path).parent)
        if folder != "." and not (self._project.base.folder / folder).is_dir():
            raise Refusal(f"{folder} does not exist without the patch. Use a folder that does.")
        try:
            self._project.for_testers.check_write(path, file)
        except Rejection as rejection:
            raise Refusal(rejection.reason) from None
        return path

    def _is_free(self, path: str) -> bool:
        """Return True if the base, the patch and the given tests all lack this file."""
        target = self._target
        given = (each for tests in target.given_tests for each in tests.changes)
        return path not in {*self._project.base.paths, *target.whole_tree, *given}
