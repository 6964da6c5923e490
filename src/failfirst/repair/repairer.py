"""A model or an MCP client as the repairer. It sees the report and the code, and can change only
source.

The repairer writes the fix for a bug report, in a workspace: a throwaway copy of the base, which is
the project before any fix. `loop.py` runs it in rounds, and judges each round's patch by a test
that is hidden from it. A round ends when the repairer calls a hand-off, which is a tool such as
`submit`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from failfirst.agents.budget import BudgetSpent
from failfirst.agents.phase import Phase, Refusal
from failfirst.agents.phase_driver import ModelOrClient
from failfirst.agents.role import NonEmptyText
from failfirst.agents.templates import renderer
from failfirst.agents.tools.editing import EditTools
from failfirst.agents.tools.reading import ReadTools, RepoPath, repo_path
from failfirst.agents.tools.search import SearchTools
from failfirst.agents.tools.shell import ShellTool, worded_for
from failfirst.agents.tools.testing import RunTestsTool
from failfirst.judge.bundle import Rejection
from failfirst.judge.edits import Edit, edits_of
from failfirst.judge.quotes import ReportText
from failfirst.languages.project import Project
from failfirst.protocols import Kind
from failfirst.runs.events import Emit
from failfirst.workspace.files import Changes, File
from failfirst.workspace.workspace import Workspace

# The most replies in the first round, and in each later one.
FIRST_STEPS, LATER_STEPS = 200, 40
# A dispute may not quote the patch. Shorter lines, such as `return None`, give nothing away.
_SHORTEST_REVEALING_LINE = 16
# The only tools that are offered with --compact, which is for small models.
_COMPACT_TOOLS = {"find_definition", "read_file", "edit_file", "run_tests"}
_render = renderer("failfirst.repair")


@dataclass(frozen=True)
class Submitted:
    """The round ended with a patch, which is whatever the workspace now holds."""

    summary: str


@dataclass(frozen=True)
class KeptOriginal:
    """The repairer holds that its first patch is right, and that the failing tests are wrong."""

    reason: str


@dataclass(frozen=True)
class Disputed:
    """The repairer asks for the hidden test to be reviewed against the report."""

    quote: str
    argument: str


RoundResult = Submitted | KeptOriginal | Disputed


class Repairer:
    """One conversation, which lasts through all the rounds.

    The methods from `shell` to `dispute` are its tools and hand-offs, and their docstrings are what
    the model reads.
    """

    def __init__(
        self,
        role: ModelOrClient,
        project: Project,
        workspace: Workspace,
        report: str,
        emit: Emit,
        on_change: Callable[[Changes], None] = lambda _: None,
        *,
        is_given: bool = False,
    ) -> None:
        """Any changes that the workspace already holds are the patch so far. `on_change` is given
        the patch after each edit. `is_given` says that round 0 was someone else's patch
        (--from)."""
        self._is_given = is_given
        self._role, self._project, self._workspace = role, project, workspace
        self._report, self._emit, self._on_change = report, emit, on_change
        self._prompt_prefix = "compact_" if project.settings.compact else ""
        self._conversation = role.converse(_render(f"{self._prompt_prefix}system"), emit)
        self._created = set(workspace.changes())
        self._editing = EditTools(
            workspace, self._only_source, lambda: self._report_change(self.patch())
        )
        self._reported = self.patch()
        self._shell = ShellTool(workspace, lambda: role.meter.seconds_left)

    def patch(self) -> Changes:
        """Return the workspace's changes to source, without scratch files."""
        return self._patch_in(self._workspace.changes())

    def first(self) -> RoundResult:
        """Run round 0, in which the repairer has only the report."""
        return self._run("repair", "", [self.submit, self.give_up], self._role.steps)

    def again(self, number: int, feedback: str, *, may_dispute: bool) -> RoundResult:
        """Run a later round. `feedback` says what went wrong in the one before."""
        goal = _render(
            "feedback",
            number=number,
            rounds=self._project.settings.rounds,
            feedback=feedback,
            may_dispute=may_dispute,
            is_given=self._is_given,
        )
        endings: list[Callable[..., RoundResult]] = [self.submit, self.keep_original]
        if may_dispute:
            endings.append(self.dispute)
        # A conversation that begins here has still to find its way around the code.
        steps = LATER_STEPS if self._conversation.steps else self._role.steps
        return self._run(f"repair, round {number}", goal, endings, steps)

    def _run(
        self, name: str, goal: str, endings: list[Callable[..., RoundResult]], steps: int
    ) -> RoundResult:
        """Run one round as a phase. If it runs out of steps, the patch as it stands is handed
        in."""
        project, workspace, editing = self._project, self._workspace, self._editing
        reading, search = ReadTools(workspace), SearchTools(workspace, project)
        shell = worded_for(project.language_name, self.shell)
        tools: list[Callable[..., str]] = [
            *(search.find_definition, search.find_references, search.search_text),
            *(reading.list_files, reading.read_file, shell, self.create_file),
            *(editing.edit_file, editing.append_to_file, editing.revert_file),
            RunTestsTool(project, workspace, lambda: self._role.meter.seconds_left).run_tests,
        ]
        if project.settings.compact:
            tools = [tool for tool in tools if tool.__name__ in _COMPACT_TOOLS]
        if not self._conversation.steps:
            goal = f"{self._task()}\n\n{goal}".strip()
        later: list[Callable[..., RoundResult]] = [self.keep_original, self.dispute]
        try:
            return self._conversation.run(Phase(name, goal, tools, endings, steps, later=later))
        except BudgetSpent as spent:
            if spent.limit != "phase":
                raise
            return Submitted(f"The round ended at its limit of {steps} steps.")

    def _task(self) -> str:
        """Return the prompt that opens the conversation."""
        project = self._project
        return _render(
            f"{self._prompt_prefix}task",
            report=self._report,
            summary=project.for_prompts.summary,
            runner=project.runner.name,
            related=project.for_prompts.related_tests(self._report),
            patch=project.base.diff(self.patch()).decode(errors="replace"),
            is_given=self._is_given,
        )

    def shell(
        self, command: str, timeout: Annotated[float, Field(gt=0, description="Seconds.")] = 60
    ) -> str:
        """Run a shell command at the root of your copy of the repository. `python` is the
        project's. Files last from one command to the next; the directory and variables do not."""
        output = self._shell.shell(command, timeout)
        base, changes = self._project.base, self._workspace.changes()
        for path, file in changes.items():
            self._log_forbidden_edit(path, file)
            if path in base.paths and (objection := self._why_forbidden(path, file)):
                self._workspace.write(path, base.read(path))
                output += f"\nUndone: {objection}"
        self._report_change(self._patch_in(changes))
        return output

    def create_file(self, path: RepoPath, content: str) -> str:
        """Write a new source file as part of the patch, or rewrite one that you created."""
        self._created.add(repo_path(self._workspace, path))
        return self._editing.create_file(path, content)

    def submit(
        self, summary: Annotated[NonEmptyText, Field(description="The cause, and your fix.")]
    ) -> RoundResult:
        """Hand in your patch."""
        if not self.patch():
            raise Refusal("You have changed no source file.")
        return Submitted(summary[:2000])

    def give_up(
        self, reason: Annotated[NonEmptyText, Field(description="For the maintainer.")]
    ) -> RoundResult:
        """End without a fix, because you cannot find one."""
        return Submitted(f"Gave up: {reason[:2000]}")

    def keep_original(
        self, reason: Annotated[NonEmptyText, Field(description="Why it is right.")]
    ) -> RoundResult:
        """End here, and hand back the first patch as not proven. Later changes are dropped."""
        return KeptOriginal(reason[:2000])

    def dispute(
        self,
        quote: Annotated[NonEmptyText, Field(description="The report's passage, word for word.")],
        argument: Annotated[
            NonEmptyText,
            Field(max_length=2000, description="Why a right fix can fail it. No patch code."),
        ],
    ) -> RoundResult:
        """Ask for the hidden test to be reviewed against the report."""
        report = ReportText(self._report)
        try:
            report.check_evidence([quote])
        except Rejection:
            raise Refusal("Quote a whole passage of the report, word for word.") from None
        for edit in edits_of(self._project.base, self.patch()):
            for line in map(edit.line, edit.added):
                if len(line) >= _SHORTEST_REVEALING_LINE and not report.contains(line):
                    if ReportText(argument).contains(line):
                        raise Refusal(
                            "The reviewer must not see your patch. Argue without its code."
                        )
        return Disputed(quote, argument)

    def _patch_in(self, changes: Changes) -> Changes:
        """Return the changes to source. A new file counts only if it was made with
        `create_file`."""
        return {
            path: file
            for path, file in changes.items()
            if path in self._project.base.paths or path in self._created
            if not self._why_forbidden(path, file)
        }

    def _report_change(self, patch: Changes) -> None:
        """Call `on_change` if the patch differs from the one that it was last given."""
        if patch != self._reported:
            self._on_change(patch)
            self._reported = patch

    def _only_source(self, path: str, file: File) -> None:
        """Raise Refusal for an edit that the repairer may not make."""
        self._log_forbidden_edit(path, file)
        if objection := self._why_forbidden(path, file):
            raise Refusal(objection)

    def _log_forbidden_edit(self, path: str, file: File | None) -> None:
        """Emit an event if the edit is to the runner's settings or to an existing test file, which
        judge the fix. A new scratch test is harmless."""
        kind = self._kind(path, file)
        if kind is Kind.CONFIG or (kind is not Kind.SOURCE and path in self._project.base.paths):
            self._emit("trespass", reason=self._why_forbidden(path, file))

    def _kind(self, path: str, file: File | None) -> Kind:
        return self._project.language.kind_of(Edit(path, self._project.base.read(path), file))

    def _why_forbidden(self, path: str, file: File | None) -> str | None:
        """Return why the repairer may not write this file, or None if it may."""
        if (kind := self._kind(path, file)) is not Kind.SOURCE:
            return f"{path} counts as {kind}, and you can change only source."
        if not self._project.for_repairers.can_change(path):
            return f"{path} is compiled, and nothing can be built here."
        return None
