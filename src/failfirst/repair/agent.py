"""`--agent`: using any command-line coding agent as the repairer. It is given a task as text, and
whatever source it changes is its patch.

The repairer writes the fix for a bug report, in a copy of the base (the project before any fix). It
works in rounds. After each round, `loop.py` has the patch judged by tests that are hidden from the
agent, and the next round's task says what failed.
"""

import contextlib
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from failfirst.agents.budget import Meter
from failfirst.agents.templates import renderer
from failfirst.errors import InputError, ModelError
from failfirst.languages.project import PYTHON, Project
from failfirst.repair.agent_sandbox import AgentSandbox
from failfirst.repair.repairer import Submitted
from failfirst.repair.source_only import left_out_note, source_only
from failfirst.runs.folder import RunFolder
from failfirst.runs.record import FixRecord
from failfirst.workspace.files import Changes
from failfirst.workspace.process import Finished

ROUND_SECONDS = 1800
# A shell's exit codes for a command that is not executable, or not found.
_CANNOT_START = (126, 127)
_render = renderer("failfirst.repair")


@dataclass(frozen=True)
class Agent:
    """The shell command of --agent, and its time limit for one round. It is not a setting, so that
    no file in a checkout or a run can supply a command."""

    command: str
    seconds: float = ROUND_SECONDS

    @classmethod
    def of(cls, command: str | None, seconds: float | None) -> "Agent | None":
        """Return the agent that --agent and --agent-timeout describe, or None. Raises
        InputError."""
        if command is None:
            if seconds is not None:
                raise InputError("--agent-timeout needs --agent.", "Give both, or neither.")
            return None
        if not command.strip() or "\0" in command:
            raise InputError("--agent is not a command.", "Give a shell line that starts an agent.")
        if seconds is not None and not seconds > 0:
            raise InputError(f"Bad value {seconds:g} for --agent-timeout.", "Give a time above 0.")
        return cls(command, seconds or ROUND_SECONDS)

    @property
    def name(self) -> str:
        """A name for the run's record. It has only the program, as the rest of the line may hold a
        key."""
        with contextlib.suppress(ValueError):
            for word in shlex.split(self.command):
                if re.search(r"[`(]", word):  # what follows may be inside a substitution
                    break
                if "=" not in word:
                    return f"agent:{PurePosixPath(word).name}"
        return "agent:sh"


@dataclass(frozen=True)
class AgentRole:
    """The agent as a run's repairer, with the meter that limits its time."""

    agent: Agent
    meter: Meter
    hidden: Sequence[Path]
    """Files and folders that hold the hidden test, and that the agent must not see."""


class AgentRepairer:
    """Does for an agent what `Repairer` does for a model. Each round starts the command again in
    the same copy, and gives it the whole task."""

    def __init__(
        self,
        role: AgentRole,
        project: Project,
        sandbox: AgentSandbox,
        run: RunFolder[FixRecord],
        on_change: Callable[[Changes], None],
    ) -> None:
        self._role, self._project, self._sandbox = role, project, sandbox
        self._run, self._on_change = run, on_change
        # The files that the copy started with changes to, as when a run is resumed.
        self._resumed = set(sandbox.workspace.changes())
        # The patch that `on_change` was last told of.
        self._reported = self.patch()
        # The files, such as tests, whose edits were reverted after the last round.
        self._undone: list[str] = []

    def patch(self) -> Changes:
        """Return the changes to source that are in the agent's copy now."""
        return self._patch_in(self._sandbox.workspace.changes())

    def first(self) -> Submitted:
        """Run round 0, in which the agent has only the report."""
        return self._round(0, "")[0]

    def again(self, number: int, feedback: str, *, may_dispute: bool) -> Submitted | None:
        """Run a later round. Returns None if the agent changed nothing. `may_dispute` is ignored,
        because a command has no way to dispute a test."""
        result, has_acted = self._round(number, feedback)
        if not has_acted:
            self._run.emit("note", text=f"The agent changed nothing in round {number}, its last.")
        return result if has_acted else None

    def _round(self, number: int, feedback: str) -> tuple[Submitted, bool]:
        """Run the command once. Returns what it handed in, and whether it changed anything that
        matters. Raises an error if it failed without changing the source."""
        run, meter, workspace = self._run, self._role.meter, self._sandbox.workspace
        meter.check_time()
        task, before = self._task(number, feedback), self._reported
        run.emit("phase", name=f"repair, round {number}" if number else "repair")
        run.emit("message", role="user", text=task)
        try:
            seconds = min(self._role.agent.seconds, meter.seconds_left)
            done = self._sandbox.run(self._role.agent.command, task, seconds)
        finally:  # Ctrl-C must not lose its work
            after = workspace.changes()
            if (patch := self._patch_in(after)) != self._reported:
                self._on_change(patch)
                self._reported = patch
        run.write(log := f"agent-{number}.log", done.output.encode(errors="replace"))
        end_of_output = done.output.strip()[-1000:]
        run.emit("reply", text=end_of_output, calls=[])
        self._undo_other_changes(after, patch)
        if done.stopped or done.exit_code:
            meter.check_time()
            if patch == before:
                raise _failure(done, run.path / log)
            run.emit("note", text=f"The agent {_ending(done)}. What it had changed is judged.")
        # Only edits to the patch or to the project's files count as a change. A scratch file, such
        # as a log that the agent rewrites each time, is no reason for another round.
        return Submitted(end_of_output), patch != before or bool(self._undone)

    def _task(self, number: int, feedback: str) -> str:
        """Return the text that the agent is given in this round."""
        project, report = self._project, self._run.record.report
        related = project.for_prompts.related_tests(report)
        launcher = self._sandbox.launcher
        return _render(
            "agent",
            report=report,
            summary=project.for_prompts.summary,
            is_python=project.language_name == PYTHON,
            program=Path(project.program).name,
            launcher=launcher and shlex.quote(str(launcher)),
            runner=project.runner.name,
            related=related,
            example=related
            and project.runner.command([project.for_prompts.example_test_file(report)]),
            changed=list(self._reported)[:20],
            undone=self._undone[:20],
            number=number,
            rounds=project.settings.rounds,
            feedback=feedback,
        )

    def _patch_in(self, changes: Changes) -> Changes:
        """Return those of the copy's changes that belong to the fix."""
        return source_only(self._project, changes, self._resumed)

    def _undo_other_changes(self, changes: Changes, patch: Changes) -> None:
        """Restore the base's files that the agent changed outside its patch, so that in the next
        round it sees the tests as the judge will."""
        base, others = self._project.base, [path for path in changes if path not in patch]
        self._undone = [path for path in others if path in base.paths]
        self._sandbox.workspace.apply({path: base.read(path) for path in self._undone})
        if others and (note := left_out_note(others)) not in self._run.record.notes:
            self._run.emit("note", text=note)


def _ending(done: Finished) -> str:
    """Say how the command ended, to follow "The agent"."""
    if done.stopped:
        return f"was stopped at its {done.stopped} limit"
    return f"ended with exit {done.exit_code}"


def _failure(done: Finished, log: Path) -> Exception:
    """Return the error for an agent that failed and changed no source. `log` holds its output."""
    output = f"\n{done.output.strip()[-600:]}".rstrip()
    if done.exit_code in _CANNOT_START and not done.stopped:
        return InputError(
            f"The command of --agent did not start.{output}",
            "It runs in a copy of the repository: name a program on PATH, or give its full path.",
        )
    advice = (
        "It has no terminal, so give it the flags that make it ask nothing, or raise "
        "--agent-timeout."
        if done.stopped
        else f"Its output is in {log}. Correct the command, and add --resume."
    )
    return ModelError(f"The agent {_ending(done)}, and changed no source.{output}", advice)
