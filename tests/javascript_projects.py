"""One small bug in JavaScript, under each runner."""

import contextlib
import fcntl
import json
import os
import subprocess
import tempfile
from pathlib import Path

from projects import SANDBOX, as_changes, make_repo
from verdicts import checked, patch_of

from failfirst.languages.opening import find_checkout, open_project
from failfirst.settings import Settings

RUNNERS = ("vitest", "jest", "node")
SOURCE, TESTS = "src/averages.js", "test/averages.test.js"
BUG = "  return sorted[middle];\n"
MEND = "  if (sorted.length % 2 === 0) return (sorted[middle - 1] + sorted[middle]) / 2;\n" + BUG

_PACKAGES = ("vitest@4", "jest@30", "pnpm@10", "typescript@5")
_SCRIPTS = {"vitest": "vitest", "jest": "jest", "node": "node --test"}
_MEDIAN = """\
function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  const middle = Math.floor(sorted.length / 2);
%s}
"""
_HEADERS = {
    "vitest": """\
import { afterEach, beforeAll, beforeEach, describe, expect, test } from "vitest";
import assert from "node:assert";
import { median } from "../src/averages.js";
""",
    "jest": """\
const assert = require("node:assert");
const { median } = require("../src/averages.js");
""",
    "node": """\
import test, { afterEach, before as beforeAll, beforeEach, describe } from "node:test";
import assert from "node:assert";
import { median } from "../src/averages.js";
""",
}


def installed_packages():
    """Return a node_modules folder with the runners, which is installed once on each machine.

    Set TEST_NODE_MODULES to such a folder to try other versions.
    """
    if given := os.environ.get("TEST_NODE_MODULES"):
        return Path(given)
    folder = Path(tempfile.gettempdir(), f"failfirst-tests-{os.getuid()}-{'-'.join(_PACKAGES)}")
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "node_modules/.package-lock.json").exists():
            (folder / "package.json").write_text("{}")
            npm(folder, "install", *_PACKAGES)
    return folder / "node_modules"


def npm(folder, *arguments):
    argv = ["npm", *arguments, "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run(argv, cwd=folder, check=True, capture_output=True)


def manifest(runner, **fields):
    content = {"name": "stats", "version": "1.0.0", "scripts": {"test": _SCRIPTS[runner]}}
    if runner != "jest":
        content["type"] = "module"
    if runner != "node":
        content["devDependencies"] = {runner: "*"}
    return json.dumps(content | fields, indent=2)


def source(runner, body=BUG, before=""):
    """Return the module, with `body` as the end of `median` and `before` above that function."""
    export = "module.exports = { median };" if runner == "jest" else "export { median };"
    return f"{before}\n{_MEDIAN % body}{export}\n"


def equal(runner, actual, expected):
    if runner == "node":
        return f"assert.strictEqual({actual}, {expected});"
    return f"expect({actual}).toBe({expected});"


def file_of_tests(runner, *declarations):
    return _HEADERS[runner] + "\n".join(declarations) + "\n"


def odd_test(runner, function="test"):
    return f'{function}("odd", () => {{ {equal(runner, "median([3, 1, 2])", 2)} }});'


def even_test(runner, function="test"):
    """Return the test that shows the bug."""
    return f'{function}("even", () => {{ {equal(runner, "median([10, 20])", 15)} }});'


def files_of_project(runner):
    return {
        ".gitignore": "node_modules\ndist\nlib\n",
        "package.json": manifest(runner),
        SOURCE: source(runner),
        TESTS: file_of_tests(runner, odd_test(runner)),
    }


def the_fix(runner):
    tests = file_of_tests(runner, odd_test(runner), even_test(runner))
    return {SOURCE: source(runner, MEND), TESTS: tests}


def make_project(root, runner, files=None):
    """Return a repository with the bug, and with its runner installed."""
    repo = make_repo(root, files_of_project(runner) | (files or {}))
    if runner != "node":
        (repo / "node_modules").symlink_to(installed_packages())
    return repo


def verdict_on(root, runner, patch, files=None, **options):
    """Return the record of `check`, for a patch to a new project. Both are dicts of files."""
    repo = make_repo(root / "repo", files_of_project(runner) | (files or {}))
    diff = patch_of(repo, patch)
    if runner != "node":
        (repo / "node_modules").symlink_to(installed_packages())
    return checked(repo, diff, **options)


@contextlib.contextmanager
def opened(repo, **settings):
    with open_project(find_checkout(repo), Settings(**{"sandbox": SANDBOX, **settings})) as project:
        yield project


def run_tests(project, files=None, targets=(), **options):
    """Run tests in a workspace that has the base and `files`."""
    with project.workspaces.open(as_changes(files or {})) as workspace:
        return project.runner.run(workspace, targets, **options)
