"""The test runner for JavaScript and TypeScript: vitest, jest or `node --test`.

It runs the commands of the project's test script (steps) in a workspace, a throwaway copy of the
project. The scripts in `hooks/` load into the runner, read from order.json which tests to run, and
write each result to channel.jsonl. `protocols.TestRunner` documents the methods.
"""

import json
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from failfirst.judge.outcomes import Results, file_of
from failfirst.judge.recording import Recording
from failfirst.judge.trace import Trace
from failfirst.languages.javascript.packages import NpmPackages, is_inside
from failfirst.languages.javascript.running.building import BuildRunner, restoring
from failfirst.languages.javascript.running.commands import for_a_person, with_hooks
from failfirst.languages.javascript.running.messages import MessageReader, summary_of
from failfirst.languages.javascript.running.scripts import ScriptStep
from failfirst.languages.javascript.running.steps import StepRunner
from failfirst.languages.javascript.running.suite import ScriptSuite, TestCommand
from failfirst.protocols import Watcher
from failfirst.workspace.process import Finished, StopReason
from failfirst.workspace.workspace import Workspace

_HOOKS = Path(__file__).with_name("hooks")
# Runners do not transform what is in a folder called node_modules.
_HANDED_OVER = "failfirst-hooks/node_modules/failfirst"
_ROUNDS_WHEN_REPEATING = 3
_STOPPED_EXIT_CODE = 124  # as `timeout` gives


@dataclass(frozen=True)
class _Selection:
    files: Sequence[str] | None
    """The test files to load. None means all."""
    only: Collection[str] | None
    skip: Collection[str]
    rounds: int

    @property
    def is_partial(self) -> bool:
        return self.files is not None or self.only is not None or bool(self.skip)

    @property
    def is_whole_suite(self) -> bool:
        """True also for one of the parts into which --jobs cuts the suite, which are lists of
        files. With --jobs, there may be no other run of the whole suite."""
        if self.files is not None or self.skip:
            return False
        return self.only is None or (bool(self.only) and not any("::" in t for t in self.only))


@dataclass(frozen=True)
class JavaScriptRunner:
    """Implements `protocols.TestRunner`. Files run one at a time, so that a hang or a crash can be
    put down to one test."""

    test_command: TestCommand
    base_suite: ScriptSuite
    steps: StepRunner
    builds: BuildRunner

    @property
    def name(self) -> str:
        return str(self.base_suite.runs[0].runner)

    @property
    def can_trace(self) -> bool:
        return False

    def collect(
        self, workspace: Workspace, targets: Sequence[str], *, watch: Watcher | None = None
    ) -> Results:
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
    ) -> Results:
        """`seed` changes nothing, as JavaScript has no arbitrary order to vary."""
        paths = {*workspace.base.paths, *workspace.written}
        # The scripts are those of this tree, so that a patch which changes them shows its effect.
        suite = self.test_command.suite(NpmPackages(workspace.read, paths))
        files = _files_of(targets, paths) if targets else None
        can_repeat = repeat and all(step.runner == "jest" for step in suite.runs)
        rounds = _ROUNDS_WHEN_REPEATING if can_repeat else 1
        selection = _Selection(files, _in_both(targets, only), skip, rounds)
        with self.builds.built(workspace, suite.preparations) as build:
            if build.failure:
                return build.failure
            results = self._run_suite(workspace, suite.runs, selection, seconds, watch)
            if (
                selection.is_whole_suite
                and results.ended_normally
                and not results.process.exit_code
            ):
                results = self._run_other_steps(workspace, suite, results, seconds, watch)
        errors = [error for error in build.errors if files is None or error.where in files]
        return replace(results, errors=[*errors, *results.errors])

    def command(self, targets: Sequence[str]) -> str:
        files = list(dict.fromkeys(map(file_of, targets)))
        is_one_test = len(targets) == 1 and "::" in targets[0]
        title = targets[0].rpartition("::")[2] if is_one_test else None
        commands = []
        for step in self.base_suite.runs:
            own_files = [file for file in files if is_inside(file, step.folder)]
            if own_files or not files:
                commands.append(for_a_person(step, own_files, title))
        return " && ".join(commands)

    def _run_suite(
        self,
        workspace: Workspace,
        runs: Sequence[ScriptStep],
        selection: _Selection,
        seconds: float | None,
        watch: Watcher | None,
    ) -> Results:
        reader = MessageReader(workspace.root)
        started = time.monotonic()
        processes: list[Finished] = []
        for step in runs:
            files = selection.files and _files_for(step, runs, selection.files, workspace)
            if files is None or files:
                left = seconds and max(0.01, seconds - (time.monotonic() - started))
                narrowed = replace(selection, files=files)
                processes.append(self._run_step(workspace, step, narrowed, reader, left, watch))
                if processes[-1].stopped:
                    break
        return reader.finish(_as_one(processes))

    def _run_other_steps(
        self,
        workspace: Workspace,
        suite: ScriptSuite,
        results: Results,
        seconds: float | None,
        watch: Watcher | None,
    ) -> Results:
        """Run the steps of the test script that neither a runner nor the build has covered, such as
        `node smoke.js`. Returns the runners' `results`, with the exit status of a step that fails.
        """
        built = {(each.folder, each.command) for each in self.builds.steps_for(suite.preparations)}
        steps = [step for step in suite.others if (step.folder, step.command) not in built]
        if not steps:
            return results
        should_stop = partial(watch, results) if watch else None
        with restoring(workspace):
            for step in steps:
                process = self.steps.run(
                    workspace,
                    step.folder,
                    step.command.text,
                    seconds=seconds and max(0.01, seconds - results.process.seconds),
                    should_stop=should_stop,
                )
                summary = f"`{step.command.text}` fails: {summary_of(process.output)}"
                if process.stopped not in (None, "request"):
                    # No test is to blame, so a step that hangs has to count as one that fails.
                    summary = f"`{step.command.text}` was stopped at its {process.stopped} limit."
                    process = replace(process, exit_code=_STOPPED_EXIT_CODE, stopped=None)
                results = replace(results, process=_as_one([results.process, process]))
                if process.exit_code or process.stopped:
                    return replace(results, exit_summary=summary)
        return results

    def _run_step(
        self,
        workspace: Workspace,
        step: ScriptStep,
        selection: _Selection,
        reader: MessageReader,
        seconds: float | None,
        watch: Watcher | None,
    ) -> Finished:
        ours, theirs = workspace.hand_over(f"{_HANDED_OVER}/channel.jsonl", b"")
        for script in _HOOKS.iterdir():
            workspace.hand_over(f"{_HANDED_OVER}/{script.name}", script.read_bytes())
        order = {
            "root": str(workspace.root),
            "channel": str(theirs),
            "files": selection.files,
            "only": None if selection.only is None else list(selection.only),
            "skip": list(selection.skip),
            "rounds": selection.rounds,
            "is_partial": selection.is_partial,
        }
        workspace.hand_over(f"{_HANDED_OVER}/order.json", json.dumps(order).encode())
        command = with_hooks(step, theirs.parent, selection.files, is_partial=selection.is_partial)
        # Opened first, so that the command cannot put another file in its place.
        with ours.open("rb") as channel:

            def should_stop() -> StopReason | None:
                assert watch is not None
                reader.read(channel)
                return watch(reader.so_far())

            process = self.steps.run(
                workspace,
                step.folder,
                command,
                env={"FAILFIRST_REPORT": "1"} if step.runner == "node" else {},
                seconds=seconds,
                should_stop=should_stop if watch else None,
            )
            reader.read(channel)
        reader.end_command(process, step.folder)
        return process


def _files_of(targets: Sequence[str], paths: Collection[str]) -> list[str]:
    """Return the files that the targets name. A target may be a test, a file or a folder."""
    files: list[str] = []
    for named in dict.fromkeys(map(file_of, targets)):
        files += [named] if named in paths else sorted(p for p in paths if is_inside(p, named))
    return files


def _in_both(targets: Sequence[str], only: Collection[str] | None) -> Collection[str] | None:
    """Return the tests, groups and files that are within `targets` and also within `only`."""
    if not any("::" in target for target in targets):
        return only
    if only is None:
        return targets
    pairs = ((target, other) for target in targets for other in only)
    return {
        max(pair, key=len)
        for pair in pairs
        if f"{max(pair, key=len)}::".startswith(f"{min(pair, key=len)}::")
    }


def _files_for(
    step: ScriptStep, runs: Sequence[ScriptStep], files: Sequence[str], workspace: Workspace
) -> list[str]:
    """Return those of `files` that may belong to one step."""
    inside = [file for file in files if is_inside(file, step.folder)]
    if step.runner != "node":
        return inside  # vitest and jest take only the files that their settings match
    own = []
    for path in inside:
        file = workspace.read(path)
        others = [run for run in runs if run != step and is_inside(path, run.folder)]
        if file is None or any(len(other.folder) > len(step.folder) for other in others):
            continue
        if b"node:test" in file.data or all(other.runner == "node" for other in others):
            own.append(path)
    return own


def _as_one(processes: Sequence[Finished]) -> Finished:
    """Return how several commands ended, as if one script had run them all."""
    return Finished(
        exit_code=next((each.exit_code for each in processes if each.exit_code), 0),
        output="".join(each.output for each in processes),
        stopped=processes[-1].stopped if processes else None,
        seconds=sum(each.seconds for each in processes),
        refusal=next((each.refusal for each in processes if each.refusal), None),
    )
