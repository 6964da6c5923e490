"""The test runner for Python projects: pytest, unittest, Django's runner or sympy's.

This file starts the runner in a *workspace*, which is a throwaway copy of the project. The results
come from the *probe*, failfirst's code inside the test process, which is told what to do through
FAILFIRST_* variables and the JSON files that they name.
"""

import contextlib
import json
import shlex
import zlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from posixpath import relpath

from failfirst.judge.outcomes import Results, file_of, function_name
from failfirst.judge.recording import PROCESS, Recording
from failfirst.judge.trace import Trace
from failfirst.languages.python.binaries import Binaries
from failfirst.languages.python.layout import Layout
from failfirst.languages.python.running.bytecode import Bytecode
from failfirst.languages.python.running.commands import Invocation, RunnerCommand
from failfirst.languages.python.running.imports import Imports
from failfirst.languages.python.running.probe_channel import ProbeChannel
from failfirst.languages.python.usage.reader import read_usage
from failfirst.protocols import Kind, Watcher
from failfirst.settings import RunnerName
from failfirst.workspace.files import Changes
from failfirst.workspace.pool import WorkspacePool
from failfirst.workspace.workspace import Workspace


@dataclass(frozen=True)
class PythonRunner:
    """Implements `protocols.TestRunner`. Every run starts a new interpreter."""

    test_command: RunnerCommand
    folder: str
    workspaces: WorkspacePool
    channel: ProbeChannel
    layout: Layout
    imports: Imports
    binaries: Binaries
    bytecode: Bytecode
    shows_assert_values: bool = False
    """Whether a bare `assert` that fails reports its values, for a model to read. Under runners
    other than pytest, that costs a second compilation of each test file."""

    @property
    def name(self) -> RunnerName:
        return self.test_command.name

    @property
    def can_trace(self) -> bool:
        return True

    @property
    def protocol(self) -> str:
        """Which part of the probe listens to this runner: pytest, unittest or sympy."""
        return self.test_command.protocol

    def collect(
        self, workspace: Workspace, targets: Sequence[str], *, watch: Watcher | None = None
    ) -> Results:
        """List the tests in `targets`, and run none of them."""
        return self.run(workspace, targets, only=(), watch=watch)

    def run(
        self,
        workspace: Workspace,
        targets: Sequence[str],
        *,
        seed: int = 0,
        only: Collection[str] | None = None,
        skip: Collection[str] = (),
        repeat: bool = False,
        seconds: float | None = None,
        trace: Trace | None = None,
        recording: Recording | None = None,
        watch: Watcher | None = None,
        behaviour_task: Path | None = None,
    ) -> Results:
        """Run the files or tests in `targets`, or the whole suite if it is empty.

        `behaviour_task` is the file that tells `probe/behaviour/` what to do.
        `protocols.TestRunner` describes the other arguments.
        """
        invocation = self._invocation(workspace, targets)
        argv = [*invocation.argv, *invocation.probe_arguments]
        env = {"FAILFIRST_PROTOCOL": self.protocol, "PYTHONHASHSEED": str(seed)}
        if not targets and self.protocol != "pytest":
            self.bytecode.add_all()  # or each of the first runs would compile it all again
        if self.shows_assert_values:
            env["FAILFIRST_ASSERT_VALUES"] = "1"
        if self.name == "django":
            env["DJANGO_TEST_PROCESSES"] = "1"  # the probe cannot watch a test in a worker
        if only is None and targets and self.protocol == "sympy":
            only = targets  # sympy matches file names by substring, and takes no test names
        selection = {
            "only": None if only is None else _absolute(workspace.root, only),
            "skip": _absolute(workspace.root, skip),
            "collect_all": not targets or recording is not None,
            # Copies of a process must not share its connection to a database.
            "repeat": repeat and self.workspaces.can_overlap,
        }
        env["FAILFIRST_SELECTION"] = _hand_over(workspace, ".failfirst-selection", selection)
        if trace:
            settings = _trace_settings(trace, workspace.root, argv[-1])
            env["FAILFIRST_TRACE"] = _hand_over(workspace, ".failfirst-trace", settings)
        if behaviour_task:
            env["FAILFIRST_BEHAVIOUR"] = str(behaviour_task)
            # pytest would load plugins and doctests' modules itself, and without the hooks.
            if self.protocol == "pytest":
                argv.append("--assert=plain")
        with contextlib.ExitStack() as stack:
            if recording:
                host_path, sandbox_path = workspace.hand_over(".failfirst-usage", b"")
                # Opened first, so that the command cannot put another file in its place.
                usage_file = stack.enter_context(host_path.open("rb"))
                settings = _recording_settings(recording, workspace.root, sandbox_path)
                env["FAILFIRST_RECORDING"] = _hand_over(workspace, ".failfirst-recording", settings)
            results = self.channel.run(
                workspace,
                argv,
                cwd=self.folder,
                env=env,
                import_roots=invocation.import_roots,
                seconds=seconds,
                watch=watch,
            )
            if recording and recording.usage:
                usage = read_usage(usage_file, self.channel.path_shortener(workspace))
                results = replace(results, usage=usage)
        if results.state.is_whole:
            results.state.end[PROCESS].update(_files_left_behind(workspace))
        self.binaries.note_loaded(results.modules)
        self.bytecode.add(results.modules.values())
        self.imports.require_from_workspace(results.modules)
        return results

    def run_fresh(self, changes: Changes, targets: Sequence[str], *, seed: int = 0) -> Results:
        """Run tests in a new workspace that holds the base plus `changes`."""
        with self.workspaces.open(changes) as workspace:
            return self.run(workspace, targets, seed=seed)

    def command(self, targets: Sequence[str]) -> str:
        """Return the shell command with which a person can run these tests."""
        invocation = self.test_command.invocation(targets)
        needed = dict.fromkeys([*invocation.import_roots, *self.imports.uninstalled_roots()])
        roots = [relpath(f"/{root}", f"/{self.folder}") for root in needed if root != self.folder]
        command = shlex.join(invocation.argv)
        if roots:
            command = f"PYTHONPATH={shlex.quote(':'.join(roots))} {command}"
        if self.folder != ".":
            command = f"cd {shlex.quote(self.folder)} && {command}"
        return command

    def _invocation(self, workspace: Workspace, targets: Sequence[str]) -> Invocation:
        """Return the command for `targets`, or for the whole suite with any new test files."""
        if targets:
            return self.test_command.invocation(targets)
        if not self.test_command.suite_files:
            return self.test_command.whole_suite()
        added = [path for path in sorted(workspace.written) if self.layout.kind(path) is Kind.TEST]
        files = dict.fromkeys([*self.test_command.suite_files, *added])
        return self.test_command.invocation([path for path in files if workspace.read(path)])


def _hand_over(workspace: Workspace, name: str, content: object) -> str:
    """Save `content` as JSON where the command can read it, and return that path."""
    _, path_inside = workspace.hand_over(name, json.dumps(content).encode())
    return str(path_inside)


def _absolute(root: Path, nodes: Iterable[str]) -> list[str]:
    """Give each file or test id the absolute path by which the probe knows it."""
    return [str(root / file_of(node)) + node.removeprefix(file_of(node)) for node in nodes]


def _recording_settings(recording: Recording, root: Path, output: Path) -> dict[str, object]:
    """Return the settings of `probe/recording.py`."""
    lines: dict[str, list[int]] = {}
    for path, line in recording.lines:
        lines.setdefault(str(root / path), []).append(line)
    return {
        "root": str(root),
        "output": str(output),
        "usage": recording.usage,
        "lines": lines,
        "state": recording.state,
        "ignored_methods": list(recording.ignored_methods),
    }


def _files_left_behind(workspace: Workspace) -> dict[str, int]:
    """Return a digest of each file that the tests changed in the checkout, as part of the state."""
    return {
        f"the file {path}": zlib.crc32(file.data) if file else -1
        for path, file in workspace.changes().items()
        if path not in workspace.written
    }


def _trace_settings(trace: Trace, root: Path, last_argument: str) -> dict[str, object]:
    """Return the settings of `probe/tracing.py`."""
    tests: dict[str, list[str]] = {}
    for test in trace.tests:
        tests.setdefault(str(root / file_of(test)), []).append(function_name(test))
    return {
        "lines": {str(root / path): list(lines) for path, lines in trace.lines.items()},
        "ordinary_files": [str(root / path) for path in trace.ordinary_files],
        "tests": tests,
        "disguised": trace.hide_runner,
        "last_argument": last_argument,
    }
