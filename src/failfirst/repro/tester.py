"""The two phases in which a model (the *tester*) writes a test for a bug report, with their tools.

First it explores: it can search and run commands, and ends with a diagnosis. Then it writes: it can
edit and run tests, and ends by submitting them to the *gate*, the rules that a new test must meet.
`writing.py` runs the two.

A *hand-off* is a tool that ends a phase, and a *step* is one reply of the model. The *workspace* is
a throwaway copy of the project. An accepted test is returned as a `Bundle` (its patch, command and
claims) and a `SealedTest`.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from failfirst.agents.budget import Meter
from failfirst.agents.phase import Phase, Refusal
from failfirst.agents.phase_driver import ModelOrClient, PhaseDriver
from failfirst.agents.role import NonEmptyText
from failfirst.agents.templates import renderer
from failfirst.agents.tools.editing import EditTools
from failfirst.agents.tools.reading import ReadTools
from failfirst.agents.tools.search import SearchTools
from failfirst.agents.tools.shell import ShellTool, worded_for
from failfirst.agents.tools.testing import Nodes, RunTestsTool, node_id
from failfirst.agents.tools.trial_fix import TryFixTool
from failfirst.judge.bundle import Bundle, Rejection
from failfirst.judge.gate import Gate
from failfirst.languages.project import PYTHON, Project
from failfirst.repro.transcribe.attempt import Attempt
from failfirst.runs.events import Emit
from failfirst.runs.record import Contract, Diagnosis, SealedTest
from failfirst.workspace.files import File
from failfirst.workspace.workspace import Workspace

MAX_SUBMISSIONS = 5
# The share of the model's steps that it may spend on exploring.
_EXPLORING_SHARE = 0.6


@dataclass(frozen=True)
class NoTest:
    """Why there is no test. `gave_up` is True if the model chose to stop, and `ran_out` is True if
    the budget was used up."""

    reason: str
    gave_up: bool
    ran_out: bool = False


TesterResult = tuple[Bundle, SealedTest] | NoTest


render = renderer("failfirst.repro")


def exploring_tools(
    project: Project, workspace: Workspace, meter: Meter
) -> list[Callable[..., str]]:
    """Return the tools that search, read and run commands."""
    reading, search = ReadTools(workspace), SearchTools(workspace, project)
    return [
        search.find_definition,
        search.find_references,
        search.search_text,
        reading.list_files,
        reading.read_file,
        worded_for(project.language_name, ShellTool(workspace, lambda: meter.seconds_left).shell),
    ]


def explore_phase(
    project: Project,
    workspace: Workspace,
    report: str,
    attempt: Attempt | None,
    role: ModelOrClient,
    conversation: PhaseDriver,
) -> Phase[Diagnosis]:
    """Return the first phase. `attempt` is what running the report's own code found, if the tester
    is to be told. The tools are refused once this phase has had its share of the steps."""
    steps, sealed = role.steps, attempt and attempt.sealed
    allowance = max(1, int(steps * _EXPLORING_SHARE))
    facts = project.for_prompts
    goal = render(
        "explore",
        report=report,
        summary=facts.summary,
        runner=project.runner.name,
        example_command=project.runner.command([facts.example_test_file(report)]),
        databases=facts.databases(report),
        network=project.settings.allow_network or not project.workspaces.sandbox.confines,
        related=facts.related_tests(report),
        observations="\n".join(attempt.notes.runs[:20] if attempt else ()),
        found=sealed[0].patch.decode(errors="replace") if sealed else "",
        steps=steps,
        explore_steps=allowance,
    )

    def within_allowance(tool: Callable[..., str]) -> Callable[..., str]:
        @functools.wraps(tool)
        def call(**arguments: object) -> str:
            if conversation.steps > allowance:
                raise Refusal("The remaining replies are for writing the test. Call hand_off now.")
            return tool(**arguments)

        return call

    tools = [within_allowance(tool) for tool in exploring_tools(project, workspace, role.meter)]
    return Phase("explore", goal, tools, [hand_off], role.steps_left(conversation))


def hand_off(
    bug_location: Annotated[NonEmptyText, Field(description="The file and function at fault.")],
    root_cause: Annotated[NonEmptyText, Field(description="Why it goes wrong there.")],
    expected_vs_actual: Annotated[
        NonEmptyText, Field(description="What should happen, and what does.")
    ],
    reproduction: Annotated[NonEmptyText, Field(description="The smallest code that triggers it.")],
    related_tests: Annotated[NonEmptyText, Field(description="The existing tests nearest to it.")],
    test_plan: Annotated[
        NonEmptyText,
        Field(description="Where the tests go, and which example, siblings and guards they cover."),
    ],
) -> Diagnosis:
    """End exploring with your diagnosis."""
    return Diagnosis(
        bug_location=bug_location,
        root_cause=root_cause,
        expected_vs_actual=expected_vs_actual,
        reproduction=reproduction,
        related_tests=related_tests,
        test_plan=test_plan,
    )


class WritePhase:
    """The second phase. `submit` and `give_up` are its hand-offs.

    `promises` are the report's passages that state an expected result, which the gate holds the
    test to.
    """

    def __init__(
        self,
        project: Project,
        workspace: Workspace,
        gate: Gate,
        promises: list[str],
        emit: Emit,
    ) -> None:
        self._project, self._workspace, self._gate = project, workspace, gate
        self._promises, self._emit = promises, emit
        self._submissions = 0

    def phase(
        self, meter: Meter, on_change: Callable[[bytes], None], preface: str, steps: int | None
    ) -> Phase[TesterResult]:
        """Return the phase, with `preface` before its goal. `on_change` is given the draft's patch
        after every edit."""
        workspace = self._workspace
        editing = EditTools(workspace, self._only_tests, lambda: on_change(workspace.diff()))
        tools: list[Callable[..., str]] = [
            ReadTools(workspace).read_file,
            editing.create_file,
            editing.edit_file,
            editing.append_to_file,
            editing.revert_file,
            RunTestsTool(self._project, workspace, lambda: meter.seconds_left).run_tests,
            TryFixTool(self._project, workspace, lambda: meter.seconds_left).try_fix,
        ]
        task = render(
            "write",
            submissions=MAX_SUBMISSIONS,
            is_python=self._project.language_name == PYTHON,
            notes=self._project.for_prompts.notes_for_test_writers,
        )
        goal = f"{preface}\n\n{task}".strip()
        return Phase("write", goal, tools, [self.submit, self.give_up], steps)

    def submit(
        self,
        test_nodes: Annotated[
            Nodes, Field(description="The new failing tests. A bare name covers all its cases.")
        ],
        entrypoint: Annotated[NonEmptyText, Field(description="The public interface under test.")],
        trigger: Annotated[
            NonEmptyText, Field(description="The input or state that sets the bug off.")
        ],
        expected_output: Annotated[
            NonEmptyText, Field(description="What a correct fix must give.")
        ],
        issue_evidence: Annotated[
            list[str],
            Field(description="Passages of the report that justify the test, word for word."),
        ],
        alternative_hypotheses: Annotated[
            list[str], Field(description="Other readings of the report, and why you reject them.")
        ] = [],  # noqa: B006 (never changed, and the schema shows it as the default)
        non_assertions: Annotated[
            list[str], Field(description="What the test leaves open, because the report does.")
        ] = [],  # noqa: B006
        guard_nodes: Annotated[
            list[str], Field(description="New tests that pass now and must keep passing.")
        ] = [],  # noqa: B006
    ) -> TesterResult:
        """Put your changes to the gate, with the contract that says what the test claims."""
        contract = Contract(
            entrypoint=entrypoint,
            trigger=trigger,
            expected_output=expected_output,
            issue_evidence=issue_evidence,
            alternative_hypotheses=alternative_hypotheses,
            non_assertions=non_assertions,
            test_nodes=[node_id(self._workspace, node) for node in test_nodes],
            guard_nodes=[node_id(self._workspace, node) for node in guard_nodes],
        )
        self._submissions += 1
        self._emit("stage", name="gate")
        bundle = self._gate.bundle(self._workspace.changes(), contract)
        try:
            return bundle, self._gate.admit(bundle, promises=self._promises)
        except Rejection as rejection:
            self._emit("rejected", code=rejection.code, reason=rejection.reason)
            if left := MAX_SUBMISSIONS - self._submissions:
                self._emit("stage", name="write")
                raise Refusal(f"Rejected: {rejection.reason}\nSubmissions left: {left}.") from None
            reason = f"The gate refused all {MAX_SUBMISSIONS} submissions. Last: {rejection.reason}"
            return NoTest(reason, gave_up=False)

    def give_up(
        self, reason: Annotated[NonEmptyText, Field(description="For the maintainer.")]
    ) -> TesterResult:
        """End without a test, because no honest one can be written."""
        return NoTest(f"The model wrote no test: {reason[:2000]}", gave_up=True)

    def _only_tests(self, path: str, file: File) -> None:
        """Raise Refusal for a file that a test writer may not write."""
        try:
            self._project.for_testers.check_write(path, file)
        except Rejection as rejection:
            raise Refusal(rejection.reason) from None
