"""Making a JavaScript project ready for test runs: Node.js, its test command and its packages.

`base` is failfirst's copy of the code without the patch, and the checkout is the user's own folder.
A `ScriptStep` is one command of the test script, and `suite.runs` are the steps that start a test
runner.
"""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import cast, get_args

from failfirst.errors import SetupError
from failfirst.languages.javascript.built_output import may_use_a_build, remove_stale_builds
from failfirst.languages.javascript.dependencies import find_installation
from failfirst.languages.javascript.node_modules import Linker, NodeModules
from failfirst.languages.javascript.packages import MANIFEST, NpmPackages, path_in
from failfirst.languages.javascript.reading.rules import JavaScriptRules
from failfirst.languages.javascript.running.building import BuildRunner
from failfirst.languages.javascript.running.runner import JavaScriptRunner
from failfirst.languages.javascript.running.scripts import Runner, ScriptFollower, ScriptStep
from failfirst.languages.javascript.running.steps import StepRunner
from failfirst.languages.javascript.running.suite import TestCommand, find_test_command
from failfirst.languages.toolchain import Preparation, Toolchain
from failfirst.workspace.environment import SYSTEM_PATH, Environment
from failfirst.workspace.process import ProcessLimits

_OLDEST_NODE = (20, 10)  # the first with --test-concurrency
_IMPORTS = {
    "vitest": 'Import `test` and `expect` from "vitest".',
    "jest": "`test` and `expect` are globals of jest.",
    "node": 'Import `test` from "node:test" and `assert` from "node:assert/strict".',
}


def prepare(preparation: Preparation) -> Toolchain:
    base, settings, folder = preparation.base, preparation.settings, preparation.folder
    if settings.image or preparation.sandbox.name == "container":
        raise SetupError(
            "failfirst cannot yet run JavaScript tests in an --image.",
            "Leave out --image, or run failfirst itself inside the container.",
        )
    packages = NpmPackages(base.read, base.paths)
    command = _test_command(preparation, packages)
    suite = command.suite(packages)
    for text in suite.notes():
        preparation.emit("note", text=text)
    node, version = _find_node(base.checkout.root / folder, suite.runs)
    installation = find_installation(preparation, suite.runs, f"Node.js {version} ({node})")
    remove_stale_builds(base, installation.packages)
    search_path = f"{node.parent}{os.pathsep}{SYSTEM_PATH}"
    environment = Environment(
        checkout=base.checkout.root,
        limits=ProcessLimits(settings.timeout, settings.max_memory),
        readable=[_node_files(node), *_link(preparation, installation)],
        # With CI set, no runner writes a snapshot or waits for changes.
        defaults={"PATH": search_path, "CI": "true", "NO_COLOR": "1"},
        overrides=settings.env,
    )
    rules = JavaScriptRules(base, installation.packages, suite.runs)
    steps = StepRunner(search_path)
    has_build = any(not step.is_pretest for step in suite.preparations)
    users_build = ScriptFollower(packages).steps(folder, settings.build or "")
    builds = BuildRunner(
        steps,
        rules,
        [step for step in users_build if not step.left_out_as],
        tests_need_build=not has_build or may_use_a_build(base, installation.packages, suite.runs),
    )
    runner = JavaScriptRunner(command, suite, steps, builds)
    return Toolchain(str(node), version, environment, rules, lambda _: runner, _notes(runner.name))


def _test_command(preparation: Preparation, packages: NpmPackages) -> TestCommand:
    settings, folder = preparation.settings, preparation.folder
    runner = cast("Runner", settings.runner) if settings.runner in get_args(Runner) else None
    if settings.test_command:
        command = TestCommand(folder, settings.test_command, runner, is_from_user=True)
        if command.suite(packages).runs:
            return command
        cause = f"`{settings.test_command}` does not start {runner or 'a known test runner'}."
    elif found := find_test_command(packages, folder, runner):
        return found
    else:
        cause = f"No script in {path_in(folder, MANIFEST)} starts vitest, jest or `node --test`."
    raise SetupError(
        cause,
        "Give --test-command with --runner vitest, jest or node. For another runner, give "
        "--runner junit and a --test-command that writes JUnit XML.",
    )


def _find_node(project: Path, runs: Sequence[ScriptStep]) -> tuple[Path, str]:
    """Return the real program and its version. `node` may be a version manager's stand-in, which
    chooses by the folder that it runs in."""
    found = shutil.which("node")
    if found is None:
        raise SetupError("`node` is not on PATH.", "Install Node.js 20 or later.")
    argv = [found, "-p", r"process.execPath + '\n' + process.versions.node"]
    done = subprocess.run(argv, cwd=project, capture_output=True, text=True, check=False)
    lines = done.stdout.splitlines()
    if done.returncode or len(lines) < 2:
        raise SetupError(
            f"{found} does not run: {done.stderr.strip()[-300:]}", "Reinstall Node.js."
        )
    path, version = lines[-2:]
    is_old = tuple(map(int, version.split(".")[:2])) < _OLDEST_NODE
    if is_old and any(step.runner == "node" for step in runs):
        raise SetupError(
            f"{path} is Node.js {version}, and failfirst needs 20.10 or later for `node --test`.",
            "Put a later Node.js first on PATH.",
        )
    return Path(path), version


def _node_files(node: Path) -> Path:
    """Return the folder that Node.js was unpacked in, or the program alone if it shares one."""
    prefix = node.parent.parent
    is_shared = Path.home().is_relative_to(prefix) or prefix == Path.home() / ".local"
    return prefix if (prefix / "include/node").is_dir() and not is_shared else node


def _link(preparation: Preparation, installation: NodeModules) -> list[Path]:
    """Put the installed packages in the base. Returns the folders that commands have to read."""
    base = preparation.base
    linker = Linker(base, installation, base.folder.with_name("installed"))
    can_reach_checkout = not preparation.sandbox.confines
    if can_reach_checkout and installation.root == base.checkout.root:
        if pair := linker.needs_own_packages():
            raise SetupError(
                f"The installed `{pair[0]}` imports this project's `{pair[1]}`. With --sandbox "
                "none, it would get the one in your checkout, which does not have the patch.",
                "Use another --sandbox.",
            )
    return linker.link()


def _notes(runner: str) -> str:
    return (
        "Add the test to an existing test file, or to a new file that is named and placed like the "
        f"existing ones, and import the project's code as they do. {_IMPORTS[runner]} Give the "
        "test a fixed title with no brackets or colons. Use no snapshot, `.only`, `.skip` or "
        "`.each`. Its id is `path::title`, or `path::group title::title` inside a `describe`."
    )
