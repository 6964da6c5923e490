"""Runs the project's build, such as `tsc`, before its tests.

Tests run on several trees: versions of the project's files, such as with and without the fix. Each
tree needs its own build, or its tests would import another's code. A workspace is the throwaway
copy that holds a tree, and a `ScriptStep` is one command from a package.json script.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from posixpath import basename

from failfirst.judge.outcomes import LoadError, Results
from failfirst.judge.table.runs import EVERYTHING, Tree
from failfirst.languages.common.rules import LanguageRules
from failfirst.languages.javascript.running.messages import load_error, summary_of
from failfirst.languages.javascript.running.scripts import ScriptStep
from failfirst.languages.javascript.running.steps import StepRunner
from failfirst.protocols import Kind
from failfirst.workspace.files import Changes, File, folders_above
from failfirst.workspace.process import Finished
from failfirst.workspace.workspace import Workspace

_KEPT_BUILDS = 8


@dataclass(frozen=True)
class ScriptBuild:
    products: Changes = field(default_factory=dict)
    """What the build adds to its tree. A test file that had to be taken out is None here."""
    errors: Sequence[LoadError] = ()
    """One for each test file that was taken out because it does not compile."""
    failure: Results | None = None
    """What to report in place of a run, if the tree does not build."""


class BuildRunner:
    """Builds each tree once. The products are kept in memory, where no test can reach them."""

    def __init__(
        self,
        steps: StepRunner,
        rules: LanguageRules,
        users_build: Sequence[ScriptStep],
        *,
        tests_need_build: bool,
    ) -> None:
        """`users_build` is --build, which takes the place of the test script's own build. Unless
        `tests_need_build`, only a `pretest` script is run."""
        self._steps = steps
        self._rules = rules
        self._users_build = users_build
        self._tests_need_build = tests_need_build
        self._builds: dict[tuple[Path, Tree], ScriptBuild] = {}

    def steps_for(self, preparations: Sequence[ScriptStep]) -> Sequence[ScriptStep]:
        """Return the steps that `built` runs, given those that precede the script's runners."""
        needed = [step for step in preparations if step.is_pretest or self._tests_need_build]
        return self._users_build or needed

    @contextlib.contextmanager
    def built(
        self, workspace: Workspace, preparations: Sequence[ScriptStep]
    ) -> Iterator[ScriptBuild]:
        """Within the block, the workspace has its own build. An agent may be working in it, so the
        build is taken away afterwards."""
        steps = self.steps_for(preparations)
        if not steps:
            yield ScriptBuild()
            return
        before = workspace.changes(products=True)
        key = workspace.root, Tree.of(before)  # a build may hold its workspace's path
        build = self._builds.get(key) or self._build(workspace, steps, before)
        if not (build.failure and build.failure.process.stopped):
            recent = list(self._builds.items())[-_KEPT_BUILDS:]
            self._builds = dict([*recent, (key, build)])
        with _applied(workspace, build.products):
            yield build

    def _build(
        self, workspace: Workspace, steps: Sequence[ScriptStep], before: Changes
    ) -> ScriptBuild:
        build = self._try(workspace, steps)
        if build.failure is None:
            return build
        # tsc may compile the tests too. One that it refuses must not keep the others from running.
        lines = build.failure.process.output.splitlines()
        errors = []
        for path, file in before.items():
            complaints = "\n".join(line for line in lines if basename(path) in line)
            if file and complaints and self._rules.kind(path, "") is Kind.TEST:
                errors.append(replace(load_error(path, complaints), is_compile_error=True))
        if not errors:
            return build
        taken_out = dict.fromkeys(error.where for error in errors)
        with _applied(workspace, taken_out):
            build = self._try(workspace, steps)
        return build if build.failure else ScriptBuild({**build.products, **taken_out}, errors)

    def _try(self, workspace: Workspace, steps: Sequence[ScriptStep]) -> ScriptBuild:
        """Run the steps, and leave the workspace as it was."""
        base, before = workspace.base, workspace.changes(products=True)
        failure = None
        with restoring(workspace):
            for step in steps:
                process = self._steps.run(workspace, step.folder, step.command.text)
                if process.exit_code or process.stopped:
                    failure = _failed(step, process)
                    break
            after = workspace.changes(products=True)
            old = {path: before.get(path, base.read(path)) for path in {*before, *after}}
            new = {path: workspace.read(path) for path in old}
        made = {path: file for path, file in new.items() if file != old[path]}
        # A build script is source, and must not be a way to edit the tests.
        products = {
            path: file
            for path, file in made.items()
            if old[path] is None or self._rules.kind(path, "") is Kind.SOURCE
        }
        return ScriptBuild(failure=failure) if failure else ScriptBuild(products)


@contextlib.contextmanager
def restoring(workspace: Workspace) -> Iterator[None]:
    """Undo whatever the commands in the block write to the workspace."""
    base, before = workspace.base, workspace.changes(products=True)
    written = set(workspace.written)
    try:
        yield
    finally:
        # Ignored files of the base are not in `base.read`, so they cannot be put back.
        touched = {*before, *workspace.changes(products=True)} - base.products
        old = {path: before.get(path, base.read(path)) for path in touched}
        _put_back(workspace, {p: file for p, file in old.items() if file != workspace.read(p)})
        workspace.written = written


@contextlib.contextmanager
def _applied(workspace: Workspace, changes: Changes) -> Iterator[None]:
    originals = {path: workspace.read(path) for path in changes}
    written = set(workspace.written)
    workspace.apply(changes)
    try:
        yield
    finally:
        _put_back(workspace, originals)
        workspace.written = written


def _put_back(workspace: Workspace, originals: Changes) -> None:
    """Undo a build. The folders that it made go too, or a second `mkdir dist` would fail."""
    workspace.apply(originals)
    in_use = {up for path in workspace.changes(products=True) for up in folders_above(path)}
    emptied = {up for path in originals for up in folders_above(path)} - in_use
    for folder in sorted(emptied, reverse=True):
        if not (workspace.base.folder / folder).exists():
            workspace.write(folder, File(b""))  # only a file can be deleted
            workspace.write(folder, None)


def _failed(step: ScriptStep, process: Finished) -> Results:
    message = f"The build `{step.command.text}` failed:\n{process.output}"
    summary = f"`{step.command.text}` fails: {summary_of(process.output)}"
    error = LoadError(EVERYTHING, message, summary, is_compile_error=True)
    return Results(process, errors=[error], exit_summary=summary)
