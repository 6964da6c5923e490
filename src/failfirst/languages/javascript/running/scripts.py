"""Following a test script through package.json files, to the commands that it comes to.

`npm test` may lint, build, and then start a runner in each package of a workspace. failfirst runs
each step itself, so that it can add its hooks to the runners, and leaves the linters out.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from posixpath import basename
from typing import Literal

from failfirst.languages.javascript.packages import NpmPackage, NpmPackages, is_inside, path_in
from failfirst.languages.javascript.running.shell import (
    ShellCommand,
    is_plain_sequence,
    split_commands,
    split_parts,
    unquoted,
)

Runner = Literal["vitest", "jest", "node"]

_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_RUNS_IN_EVERY_PACKAGE = ("turbo", "lerna")
_RUNS_SEVERAL_SCRIPTS = ("run-s", "run-p", "npm-run-all")
_EVERY_PACKAGE_FLAGS = ("-r", "--recursive", "--workspaces", "-ws", "--ws", "recursive")
_FILTER_FLAGS = ("--filter", "-F", "--workspace", "--scope")
_FOLDER_FLAGS = ("--prefix", "-C", "--dir", "--cwd")
_VITEST = re.compile(r"(.*/)?vitest(\.mjs)?")
_JEST = re.compile(r"(.*/)?jest(\.js)?")
_UNKNOWN_RUNNER = re.compile(r"(.*/)?(_?mocha|ava|tape?|uvu|jasmine|karma|playwright|cypress|borp)")
_LINTER = re.compile(
    r"(.*/)?(eslint|oxlint|tslint|stylelint|prettier|biome|standard|semistandard|ts-standard|xo"
    r"|tsd|tstyche|attw|publint|knip|cspell|markdownlint.*|size-limit|oxfmt|dprint|flow)"
)
_LINTING_SCRIPT = re.compile(r"(?i)lint\b|\b(format|prettier|spell|type-?check|check.?types)\b")
_COVERAGE_UPLOAD = re.compile(
    r"(.*/)?(codecov|coveralls(\.js)?|codacy-coverage|(codeclimate|cc)-test-reporter)"
)
_LINTS = "linters and type checks"
_UPLOADS = "coverage uploads"
_MANAGES_PACKAGES = "commands of the package manager that name no script"
_JOINED = "commands that are joined to the test runner by more than `&&`"
_FILE_COMMANDS = ("echo", "rm", "rimraf", "mkdir", "cp")
_MAX_DEPTH = 10


@dataclass(frozen=True)
class ScriptStep:
    """One command that a script comes to."""

    folder: str
    command: ShellCommand
    runner: Runner | None = None
    """None for a command that starts no test runner, such as a build."""
    is_pretest: bool = False
    follows_tests: bool = False
    """True if it comes after the last runner of its script, so that no test can need it."""
    left_out_as: str = ""
    """For a command that never runs, what it is one of, such as "coverage uploads"."""

    @property
    def is_unknown_runner(self) -> bool:
        return self.runner is None and any(map(_UNKNOWN_RUNNER.fullmatch, self.command.words))


def runner_position(words: Sequence[str]) -> tuple[Runner, int] | None:
    """Return the test runner that a command starts, and the index of the word that names it."""
    plain = [unquoted(word) for word in words]
    if plain and (_LINTER.fullmatch(plain[0]) or plain[0] in _FILE_COMMANDS):
        return None
    for index, word in enumerate(plain):
        if _VITEST.fullmatch(word):
            return ("vitest", index) if plain[index + 1 : index + 2] != ["bench"] else None
        if _JEST.fullmatch(word):
            return "jest", index
        if word in ("react-scripts", "craco") and plain[index + 1 : index + 2] == ["test"]:
            return "jest", index + 1
        if basename(word) in ("node", "tsx") and "--test" in plain[index:]:
            return "node", index
    return None


@dataclass(frozen=True)
class ScriptFollower:
    packages: NpmPackages

    def steps(self, folder: str, script: str, depth: int = 0) -> list[ScriptStep]:
        """Return the commands that running the text `script` in `folder` comes to, in order."""
        if depth > _MAX_DEPTH:  # a script that calls itself
            return []
        steps: list[ScriptStep] = []
        exported: tuple[str, ...] = ()
        start = folder
        for part in split_parts(script):
            whole_part = ScriptStep(folder, ShellCommand(exported, (part,)))
            found: list[ScriptStep] = []
            for command in split_commands(part):
                if not command.words:
                    exported += command.assignments
                elif command.words[0] == "cd" and len(command.words) == 2:
                    folder = _folder_within(folder, command.words[1])
                else:
                    for step in self._follow(folder, command, depth):
                        found.append(_with_assignments(step, (*exported, *command.assignments)))
            steps += found if is_plain_sequence(part) else _joined_steps(whole_part, found)
        if any(step.runner for step in steps):
            last = max(index for index, step in enumerate(steps) if step.runner)
            return [*steps[: last + 1], *map(_after_tests, steps[last + 1 :])]
        if is_plain_sequence(script) or all(step.left_out_as for step in steps):
            return steps
        # A script with shell logic, such as `a || b`, and with no runner is run whole.
        return [ScriptStep(start, ShellCommand((), (script,)))]

    def _follow(self, folder: str, command: ShellCommand, depth: int) -> list[ScriptStep]:
        program, *arguments = command.words
        if program in (*_PACKAGE_MANAGERS, *_RUNS_IN_EVERY_PACKAGE):
            return list(self._follow_package_manager(folder, program, arguments, depth))
        package = self.packages.at(folder)
        if program == "node" and arguments[:1] == ["--run"] and arguments[1:]:
            return self._script_steps(package, unquoted(arguments[1]), arguments[3:], depth)
        if program in _RUNS_SEVERAL_SCRIPTS:
            patterns = [unquoted(word) for word in arguments if not word.startswith("-")]
            names = [n for each in patterns for n in package.scripts if fnmatchcase(n, each)]
            return [step for name in names for step in self._script_steps(package, name, (), depth)]
        found = runner_position(command.words)
        step = ScriptStep(folder, ShellCommand((), command.words), found[0] if found else None)
        if step.runner is None and (_LINTER.fullmatch(program) or "--noEmit" in arguments):
            return [replace(step, left_out_as=_LINTS)]
        if _COVERAGE_UPLOAD.fullmatch(program):
            return [replace(step, left_out_as=_UPLOADS)]
        return [step]

    def _follow_package_manager(
        self, folder: str, program: str, arguments: Sequence[str], depth: int
    ) -> Iterator[ScriptStep]:
        call = _read_call(program, arguments)
        folder = _folder_within(folder, call.folder)
        packages = [self.packages.at(folder)]
        if call.is_for_members or call.filters:
            packages = self._chosen_members(folder, call.filters)
        for package in packages:
            if call.script in package.scripts:
                yield from self._script_steps(package, call.script, call.arguments, depth)
            elif call.may_be_a_program and (len(packages) == 1 or call.is_exec):
                text = " ".join([call.script, *call.arguments])
                yield from self.steps(package.folder, text, depth + 1)
            elif not (call.is_for_members or call.filters):  # such as `npm audit`
                command = ShellCommand((), (program, *arguments))
                yield ScriptStep(folder, command, left_out_as=_MANAGES_PACKAGES)

    def _script_steps(
        self, package: NpmPackage, name: str, arguments: Sequence[str], depth: int
    ) -> list[ScriptStep]:
        """Return the steps of a named script, with those of its `pre` and `post` scripts."""
        scripts, folder = package.scripts, package.folder
        before = self.steps(folder, scripts.get(f"pre{name}", ""), depth + 1)
        own = self.steps(folder, " ".join([scripts.get(name, ""), *arguments]), depth + 1)
        after = self.steps(folder, scripts.get(f"post{name}", ""), depth + 1)
        if any(step.runner for step in own):
            before = [replace(step, is_pretest=True) for step in before]
            return [*before, *own, *map(_after_tests, after)]
        steps = [*before, *own, *after]
        if _LINTING_SCRIPT.search(name):
            return [step if step.runner else replace(step, left_out_as=_LINTS) for step in steps]
        return steps

    def _chosen_members(self, folder: str, filters: Sequence[str]) -> list[NpmPackage]:
        """Return the workspace's packages that pass the filters, each after those that it needs."""
        top, *members = self.packages.installed_with(folder)
        wanted = [each for each in filters if not each.startswith("!")]
        unwanted = [each[1:] for each in filters if each.startswith("!")]

        def matches(package: NpmPackage, pattern: str) -> bool:
            pattern = pattern.removeprefix("...").removesuffix("...").strip("{}^")
            as_folder = path_in(top.folder, pattern)
            names = (package.name, basename(package.name))
            is_named = any(fnmatchcase(name, pattern) for name in names)
            is_below = is_inside(package.folder, as_folder)
            return is_named or is_below or fnmatchcase(package.folder, as_folder)

        return [
            package
            for package in _dependencies_first(members)
            if not wanted or any(matches(package, pattern) for pattern in wanted)
            if not any(matches(package, pattern) for pattern in unwanted)
        ]


@dataclass
class _Call:
    """What a command such as `pnpm -r run test -- --coverage` asks for."""

    filters: list[str]
    arguments: list[str]
    script: str = ""
    folder: str = "."
    is_for_members: bool = False
    is_exec: bool = False
    may_be_a_program: bool = False
    """`pnpm vitest` runs an installed program if there is no script of that name."""


def _read_call(program: str, words: Sequence[str]) -> _Call:
    call = _Call([], [], is_for_members=program in _RUNS_IN_EVERY_PACKAGE)
    call.may_be_a_program = program in ("pnpm", "yarn")
    passes_flags_on = program in ("pnpm", "yarn", "bun")
    remaining = iter(words)
    for word in remaining:
        flag, has_value, value = unquoted(word).partition("=")
        if word == "--":
            call.arguments += remaining
        elif call.script and (passes_flags_on or not word.startswith("-")):
            call.arguments.append(word)
        elif flag in _FILTER_FLAGS or (program, flag) in (("npm", "-w"), ("yarn", "workspace")):
            call.filters.append(value if has_value else unquoted(next(remaining, "")))
        elif flag in _FOLDER_FLAGS:
            call.folder = value if has_value else next(remaining, ".")
        elif flag in _EVERY_PACKAGE_FLAGS or (program, flag) == ("yarn", "workspaces"):
            call.is_for_members = True
        elif flag == "exec":
            call.is_exec = True
        elif flag in ("run", "run-script", "foreach"):
            call.may_be_a_program = program == "yarn"
        elif not flag.startswith("-"):
            call.script = "test" if flag == "t" else flag
    if call.script in ("install", "i", "ci", "audit"):
        call.may_be_a_program = False
    return call


def _folder_within(folder: str, word: str) -> str:
    """Return the folder that `cd` would enter. A script cannot lead out of the checkout."""
    entered = path_in(folder, unquoted(word))
    return folder if entered.startswith(("/", "..")) or ".git" in entered.split("/") else entered


def _joined_steps(whole: ScriptStep, steps: Sequence[ScriptStep]) -> list[ScriptStep]:
    """Return what to run for a part of a script such as `a | b` or `a || b`. `steps` are the
    commands in it, which mean nothing one by one."""
    if any(step.runner for step in steps):
        return [
            step if step.runner else replace(step, left_out_as=step.left_out_as or _JOINED)
            for step in steps
        ]
    if any(step.left_out_as == _UPLOADS for step in steps):
        return [replace(whole, left_out_as=_UPLOADS)]
    return list(steps) if all(step.left_out_as for step in steps) else [whole]


def _after_tests(step: ScriptStep) -> ScriptStep:
    return step if step.runner else replace(step, follows_tests=True)


def _with_assignments(step: ScriptStep, assignments: Sequence[str]) -> ScriptStep:
    command = ShellCommand((*assignments, *step.command.assignments), step.command.words)
    return replace(step, command=command)


def _dependencies_first(packages: Sequence[NpmPackage]) -> list[NpmPackage]:
    by_name = {package.name: package for package in packages}
    ordered: list[NpmPackage] = []
    seen: set[str] = set()

    def visit(package: NpmPackage) -> None:
        if package.folder not in seen:
            seen.add(package.folder)
            for name in sorted(package.dependencies.keys() & by_name.keys()):
                visit(by_name[name])
            ordered.append(package)

    for package in packages:
        visit(package)
    return ordered
