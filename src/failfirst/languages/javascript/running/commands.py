"""Adding failfirst's hooks to the command that starts a test runner.

The hooks are the scripts in `hooks/`. They load into vitest, jest or `node --test`, and report each
test's result. A `ScriptStep` is one command from the project's test script.
"""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from posixpath import relpath

from failfirst.languages.javascript.running.scripts import ScriptStep, runner_position
from failfirst.languages.javascript.running.shell import ShellCommand, without_flags

# These would write snapshots, wait for changes, leave tests out, or run files at the same time.
_VITEST_FLAGS = ("-u", "--update", "-w", "--watch", "--run", "--no-watch", "--ui", "--changed")
_VITEST_FLAGS_WE_SET = ("--fileParallelism", "--file-parallelism", "--no-file-parallelism")
_JEST_FLAGS = ("-u", "--updateSnapshot", "--watch", "--watchAll", "-o", "--onlyChanged")
_JEST_FLAGS_WE_SET = ("--ci", "-i", "--runInBand", "--passWithNoTests", "--no-watchman")
# These are removed too, as are `_NODE_VALUED`, each with the value that follows it.
_JEST_VALUED = ("-w", "--maxWorkers", "--max-workers", "--testRunner", "--testSequencer")
_NODE_FLAGS = ("--watch", "--test-update-snapshots")
_NODE_VALUED = (
    *("--test-reporter", "--test-reporter-destination", "--test-concurrency"),
    *("--test-isolation", "--experimental-test-isolation"),
)
_NODE_TAKES_A_VALUE = re.compile(
    r"-r|-C|--(require|import|(experimental-)?loader|conditions|env-file.*|tsconfig|disable-warning"
    r"|test-(.*-pattern|timeout|shard|coverage-.*|global-setup))"
)
_COVERAGE = re.compile(r"--(no-)?(coverage|collectCoverage|collect-coverage)(\.enabled)?(=.*)?")
_REDIRECTION = re.compile(r"\d?[<>].*", re.DOTALL)


def with_hooks(
    step: ScriptStep, hooks: Path, files: Sequence[str] | None, *, is_partial: bool
) -> str:
    """Return the shell command for a step that starts a runner.

    `hooks` is the folder of failfirst's scripts. `files` are the test files to load, or None for
    all. `is_partial` says that some tests will not run, so that coverage would mean nothing.
    """
    words = [word for word in step.command.words if not _REDIRECTION.fullmatch(word)]
    found = runner_position(words)
    start = found[1] + 1 if found else len(words)
    program, arguments = words[:start], words[start:]
    if is_partial:
        arguments = [word for word in arguments if not _COVERAGE.fullmatch(word)]
    if step.runner == "vitest":
        arguments = _for_vitest(arguments, hooks, is_partial=is_partial)
    elif step.runner == "jest":
        arguments = _for_jest(arguments, hooks, has_files=files is not None, is_partial=is_partial)
    else:
        paths = files and [relpath(f"/{file}", f"/{step.folder}") for file in files]
        arguments = _for_node(arguments, hooks, paths)
    return ShellCommand(step.command.assignments, (*program, *arguments)).text


def for_a_person(step: ScriptStep, files: Sequence[str], title: str | None) -> str:
    """Return what to type at the checkout's root to run these files, or one test of them."""
    words = list(step.command.words)
    paths = [shlex.quote(relpath(f"/{file}", f"/{step.folder}")) for file in files]
    if step.runner == "node" and paths and (found := runner_position(words)):
        words[found[1] + 1 :] = _node_options(words[found[1] + 1 :])
    if step.runner == "vitest" and not {"run", "--run"}.intersection(words):
        words.append("--run")
    if paths:
        words = [word for word in words if not _COVERAGE.fullmatch(word)]
    if title:
        # An id does not tell which brackets, colons and spaces its title had.
        pattern = re.sub(r"[^\w ,-]", ".", re.sub(r" #\d+$", "", title))
        flag = "--test-name-pattern" if step.runner == "node" else "--testNamePattern"
        words.append(shlex.quote(f"{flag}={pattern}"))
    launcher = [] if words[0] == "node" else ["npx"]
    command = ShellCommand(step.command.assignments, (*launcher, *words, *paths)).text
    return command if step.folder == "." else f"(cd {shlex.quote(step.folder)} && {command})"


def _for_vitest(arguments: Sequence[str], hooks: Path, *, is_partial: bool) -> list[str]:
    kept = without_flags(arguments, (*_VITEST_FLAGS, *_VITEST_FLAGS_WE_SET), ())
    if kept[:1] in (["run"], ["watch"], ["dev"]):
        kept = kept[1:]
    ours = ["--no-file-parallelism", "--reporter=dot", f"--reporter={hooks}/vitest-reporter.mjs"]
    if is_partial:
        ours.append("--coverage.enabled=false")
    return ["run", *kept, *map(shlex.quote, ours)]


def _for_jest(
    arguments: Sequence[str], hooks: Path, *, has_files: bool, is_partial: bool
) -> list[str]:
    kept = without_flags(arguments, (*_JEST_FLAGS, *_JEST_FLAGS_WE_SET), _JEST_VALUED)
    kept = [word for word in kept if not re.fullmatch(r"(-b|--bail)(=.*)?", word)]
    ours = ["--ci", "--runInBand", "--no-watchman", "--bail=0"]
    ours += ["--reporters=default", f"--reporters={hooks}/jest-reporter.cjs"]
    ours.append(f"--testRunner={hooks}/jest-runner.cjs")
    if has_files:
        ours.append(f"--testSequencer={hooks}/jest-sequencer.cjs")
    if has_files or "--passWithNoTests" in arguments:
        ours.append("--passWithNoTests")
    if is_partial:
        ours.append("--coverage=false")
    return [*kept, *map(shlex.quote, ours)]


def _for_node(arguments: Sequence[str], hooks: Path, paths: Sequence[str] | None) -> list[str]:
    kept = without_flags(arguments, _NODE_FLAGS, _NODE_VALUED)
    if paths:
        kept = [*_node_options(kept), *(shlex.quote(f"./{path}") for path in paths)]
    ours = [f"--require={hooks}/node-preload.cjs", "--test-concurrency=1"]
    ours += ["--test-reporter=dot", "--test-reporter-destination=stdout"]
    ours += [f"--test-reporter={hooks}/node-reporter.cjs", "--test-reporter-destination=stderr"]
    return [*map(shlex.quote, ours), *kept]


def _node_options(arguments: Sequence[str]) -> list[str]:
    """Return the arguments of `node --test` without the files that they name."""
    return [
        word
        for previous, word in zip(["", *arguments], arguments, strict=False)
        if word.startswith("-") or _NODE_TAKES_A_VALUE.fullmatch(previous)
    ]
