"""Taking a `go test` command apart: its packages, and its flags for the build and for the tests."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from failfirst.errors import InputError

_BUILD_SWITCHES = ("race", "msan", "asan", "trimpath", "buildvcs", "modcacherw")
_BUILD_OPTIONS = ("tags", "mod", "modfile", "gcflags", "ldflags", "asmflags", "pgo", "p")
_TEST_SWITCHES = ("short", "benchmem", "fullpath")
_TEST_OPTIONS = ("run", "skip", "timeout", "parallel", "cpu", "shuffle")
# These change no test's outcome, or are failfirst's to choose.
_IGNORED_SWITCHES = ("v", "json", "x", "a", "cover", "failfast")
_IGNORED_OPTIONS = ("count", "covermode", "coverpkg", "coverprofile", "outputdir")
_OPTIONS = (*_BUILD_OPTIONS, *_TEST_OPTIONS, *_IGNORED_OPTIONS, "vet")


@dataclass(frozen=True)
class GoTestCommand:
    packages: Sequence[str] | None = None
    """None means every package of every module of the project."""
    build_flags: Sequence[str] = ()
    vet_flags: Sequence[str] = ()
    test_flags: dict[str, str] = field(default_factory=dict)
    """By name, such as {"short": "true"}."""
    arguments: Sequence[str] = ()
    """What follows `-args`."""

    def selects(self, name: str) -> bool:
        """Return False for a test function that the command's -run or -skip leaves out."""
        run, skip = self.test_flags.get("run", ""), self.test_flags.get("skip")
        # A pattern with a slash is about subtests, and the test binary applies it.
        is_skipped = skip and "/" not in skip and re.search(skip, name)
        return re.search(run, name) is not None and not is_skipped


def parse_command(command: str | None) -> GoTestCommand:
    """Read the user's --test-command. Raises InputError unless it is a usable `go test`."""
    if command is None:
        return GoTestCommand()
    words = shlex.split(command)
    if words[:2] != ["go", "test"]:
        raise InputError(
            f"For a Go project, --test-command must start with `go test`, and not `{words[0]}`.",
            "Give the `go test` command that it runs, with --env for any variables.",
        )
    own = list(takewhile(lambda word: word not in ("-args", "--args"), words[2:]))
    packages, build_flags, vet_flags, test_flags = [], [], [], {}
    for name, value in _flags_and_packages(own):
        if name is None:
            packages.append(value)
        elif name in (*_BUILD_SWITCHES, *_BUILD_OPTIONS):
            build_flags.append(f"-{name}={value}")
        elif name == "vet":
            vet_flags.append(f"-vet={value}")
        elif name in (*_TEST_SWITCHES, *_TEST_OPTIONS):
            test_flags[name] = value
        elif name not in (*_IGNORED_SWITCHES, *_IGNORED_OPTIONS):
            raise InputError(
                f"failfirst cannot use `-{name}` in --test-command.",
                "Leave it out. If the tests themselves define it, put it last, after `-args`.",
            )
    _check_patterns(test_flags)
    arguments = words[2 + len(own) + 1 :]
    return GoTestCommand(packages or ["."], build_flags, vet_flags, test_flags, arguments)


def _flags_and_packages(words: Sequence[str]) -> Iterator[tuple[str | None, str]]:
    """Yield each flag's name with its value, and None with each package."""
    remaining = iter(words)
    for word in remaining:
        if not word.startswith("-"):
            yield None, word
            continue
        name, has_value, value = word.lstrip("-").removeprefix("test.").partition("=")
        if not has_value:
            value = next(remaining, "") if name in _OPTIONS else "true"
        yield name, value


def _check_patterns(test_flags: dict[str, str]) -> None:
    if "/" in test_flags.get("run", ""):
        raise InputError(
            "failfirst cannot use a `-run` that names subtests in --test-command.",
            "Name whole test functions, or leave subtests out with `-skip`.",
        )
    for name in ("run", "skip"):
        try:
            re.compile(test_flags.get(name, ""))
        except re.error as error:
            raise InputError(
                f"The `-{name}` of --test-command cannot be read: {error}.", "Correct the pattern."
            ) from error


def pattern_for(name: str) -> str:
    """Return what -run or -skip needs in order to match just one test, such as `TestSum/empty`."""
    parts = (re.sub(r"([\\.+*?()|\[\]{}^$])", r"\\\1", part) for part in name.split("/"))
    return "/".join(f"^{part}$" for part in parts)
