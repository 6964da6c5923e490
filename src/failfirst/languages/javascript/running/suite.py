"""Chooses the command that runs a project's tests, such as `npm test`, and works out what it does.

scripts.py expands the command into steps, such as `eslint .`, `tsc` and `vitest run`. A
`ScriptSuite` sorts those into the test runs and the preparations that they need.
"""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

from failfirst.languages.javascript.packages import NpmPackages
from failfirst.languages.javascript.running.scripts import Runner, ScriptFollower, ScriptStep

_BARE_COMMANDS: dict[Runner, str] = {"vitest": "vitest run", "jest": "jest", "node": "node --test"}
_OTHER_TEST_SCRIPTS = ("test:unit", "unit", "test:ci", "test:run", "tests")


@dataclass(frozen=True)
class ScriptSuite:
    """What a test command does, on one version of the project's package.json files."""

    runs: list[ScriptStep]
    """Each starts a test runner."""
    preparations: list[ScriptStep]
    """What comes before a runner and is no linter, such as a build."""
    others: list[ScriptStep]
    """Every step that has to run and is not in `runs`, such as `node smoke.js` or `mocha`. It
    includes the preparations. Only the exit status of these steps is known."""
    left_out: list[ScriptStep]
    """The steps that never run, such as linters."""

    def notes(self) -> list[str]:
        """Return a sentence for each kind of step that is left out, naming those steps."""
        commands: dict[str, list[str]] = {}
        for step in self.left_out:
            commands.setdefault(step.left_out_as, []).append(f"`{step.command.text}`")
        return [
            f"failfirst leaves out the test script's {kind}: {', '.join(dict.fromkeys(texts))}."
            for kind, texts in commands.items()
        ]


@dataclass(frozen=True)
class TestCommand:
    folder: str
    text: str
    runner: Runner | None = None
    """What --runner says. Any other runner that the command starts is left out."""
    is_from_user: bool = False

    def suite(self, packages: NpmPackages) -> ScriptSuite:
        steps = ScriptFollower(packages).steps(self.folder, self.text)
        left_out = [step for step in steps if step.left_out_as]
        steps = [step for step in steps if not step.left_out_as]
        if self.is_from_user and self.runner and steps and not any(step.runner for step in steps):
            # A program of the project's own, which has to pass its arguments on to the runner.
            steps[-1] = replace(steps[-1], runner=self.runner)
        runs = [step for step in steps if step.runner and self.runner in (None, step.runner)]
        left_out += [
            replace(step, left_out_as="runners other than the one that --runner names")
            for step in steps
            if step.runner and step not in runs
        ]
        before_last_run = steps[: steps.index(runs[-1])] if runs else []
        preparations = [
            step
            for step in before_last_run
            if not (step.runner or step.follows_tests or step.is_unknown_runner)
        ]
        others = [step for step in steps if not step.runner]
        return ScriptSuite(
            list(dict.fromkeys(runs)), list(dict.fromkeys(preparations)), others, left_out
        )


def find_test_command(
    packages: NpmPackages, folder: str, runner: Runner | None = None
) -> TestCommand | None:
    """Return the first usual way to test the package in `folder` that starts a known runner."""
    commands = (TestCommand(folder, text, runner) for text in _usual(packages, folder, runner))
    return next((command for command in commands if command.suite(packages).runs), None)


def has_only_unknown_runner(packages: NpmPackages, folder: str) -> bool:
    """Return True if a package has a test script, such as `mocha`, that failfirst cannot run."""
    if "test" not in packages.at(folder).scripts or find_test_command(packages, folder):
        return False
    steps = ScriptFollower(packages).steps(folder, "npm test")
    if find_test_command(packages, packages.top_of(folder)):
        # The workspace's runner may run this package's tests, whatever its own script does.
        return any(step.is_unknown_runner for step in steps)
    # `npm init` writes a script that only prints an error.
    return any(
        not step.left_out_as and step.command.words[0] not in ("echo", "exit", "true")
        for step in steps
    )


def _usual(packages: NpmPackages, folder: str, runner: Runner | None) -> Iterator[str]:
    yield "npm test"
    yield from (f"npm run {shlex.quote(name)}" for name in _OTHER_TEST_SCRIPTS)
    if packages.members(folder):
        yield "npm test --workspaces"
    dependencies = packages.at(folder).dependencies
    for name, command in _BARE_COMMANDS.items():
        if name == runner or (name in dependencies and name != "node"):
            yield command
