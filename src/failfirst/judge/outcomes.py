"""What one run of a test runner reports. It has the same form for every runner."""

import signal
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from failfirst.judge.recording import State, Usage
from failfirst.workspace.process import Finished

_FATAL_SIGNALS = {signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL}

FailureKind = Literal["assertion", "error", "time_limit", "exit", "fatal", "compile"]
"""`exit` is a request to end the process with success. `fatal` is a signal such as SIGSEGV.
`compile` is for a test that does not compile, and that was taken out so that the others could."""


class Status(StrEnum):
    """How a test ended. XFAILED and XPASSED are for tests that are marked as expected to fail."""

    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    XFAILED = "xfailed"
    XPASSED = "xpassed"
    NOT_RUN = "not_run"
    """The runner counted the test, but its body never began."""
    DIED = "died"
    """The process ended, or was stopped, during this test. Only a crash leaves a failure."""


@dataclass(frozen=True)
class Frame:
    """One entry of a stack trace."""

    file: str
    """From the checkout's root for the project's own files, otherwise absolute."""
    line: int
    function: str

    @property
    def place(self) -> str:
        """`file:line in function`, or only `file:line` in a function that has no name."""
        line = f"{self.file}:{self.line}"
        return f"{line} in {self.function}" if self.function else line

    @property
    def in_checkout(self) -> bool:
        """Whether the file is the project's, and not a library's."""
        return not self.file.startswith(("/", "<"))


@dataclass(frozen=True)
class Failure:
    """The exception, panic or failed check that ended a test."""

    types: tuple[str, ...]
    """The exception's class, then its bases."""
    message: str
    frames: tuple[Frame, ...]
    """Outermost first."""
    causes: tuple[str, ...] = ()
    """The classes, with their bases, of the exceptions that led to this one."""
    kind: FailureKind = "error"
    values: str = field(default="", compare=False)
    """A bare `assert` with the values that it saw, such as `assert 1 == 2`, if the runner does not
    put them in the message. Only some runs have it, so no verdict may rest on it."""
    is_compiled_alone: bool = False
    """For `compile`: the project's own command runs all other tests even so, as for a doctest."""

    @property
    def type(self) -> str:
        """The exception's own class."""
        return self.types[0]

    @property
    def is_assertion(self) -> bool:
        """Whether a check failed, as opposed to any other error."""
        return self.kind == "assertion"

    @property
    def is_fatal(self) -> bool:
        """Whether a signal killed the process."""
        return self.kind == "fatal"

    @property
    def is_compile_error(self) -> bool:
        """Whether the test never ran, because it does not compile."""
        return self.kind == "compile"

    @property
    def is_time_limit(self) -> bool:
        """Whether the runner stopped the test for taking too long."""
        return self.kind == "time_limit"

    @property
    def headline(self) -> str:
        """The exception's class and the first line of its message."""
        first = self.message.strip().partition("\n")[0]
        return f"{self.type}: {first[:300]}" if first else self.type


@dataclass(frozen=True, slots=True)
class Outcome:
    """How one test ended in one run."""

    id: str
    """`path::Class::name` under every runner, with the path from the checkout's root."""
    status: Status
    phase: Literal["setup", "call", "teardown"] = "call"
    failure: Failure | None = None
    seconds: float = field(default=0, compare=False)
    is_strict: bool = False
    """For XPASSED: the runner counts this unexpected pass as a failure."""
    skipped_subtests: int = 0
    skip_reason: str = field(default="", compare=False)

    @property
    def is_red(self) -> bool:
        """Whether this outcome makes the project's test command fail."""
        return self.status in (Status.FAILED, Status.DIED) or self.is_strict


@dataclass(frozen=True)
class LoadError:
    """An error that belongs to no single test, such as a file that does not import."""

    where: str
    """A folder, a file, or `file::Class`."""
    message: str
    summary: str
    """The one line of the message that names the error."""
    during: Literal["collection", "fixture"] = "collection"
    """A fixture is set-up or clean-up that the tests of a class or a file share."""
    is_compile_error: bool = False
    """Whether a compiler refused the code, so that none of it ran."""
    is_inconclusive: bool = False
    """Whether the tests may have run and passed for all that is known, as when a report is missing.
    Such an error counts against a patch, and never shows that a test fails without it."""


@dataclass(frozen=True)
class Results:
    """Everything that one run of the test runner reported."""

    process: Finished
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    """In the order that the tests ran."""
    errors: list[LoadError] = field(default_factory=list)
    collected: list[str] = field(default_factory=list)
    """Every test that the runner found, whether or not it was then run. A run for some functions
    of some files may leave out the other functions of those files."""
    collection_ended: bool = False
    """Whether `collected` is whole. It is not if the runner failed to start, or died early."""
    findings: list[Mapping[str, Any]] = field(default_factory=list)
    """What failfirst's own scripts in the process sent."""
    modules: dict[str, str] = field(default_factory=dict)
    """The file of each module that the process had loaded at its end."""
    ended_normally: bool = False
    """Whether the process went through its usual shutdown."""
    repeats_agree: bool | None = None
    """Whether every test ended the same way each time it was repeated. None if none was."""
    exit_summary: str = ""
    """The one line of the output that best says why the command failed. Only for display."""
    usage: Usage | None = None
    state: State = field(default_factory=State)
    """Both are filled only if the run was asked to record them."""
    skipped_files: dict[str, str] = field(default_factory=dict)
    """The reason for each file that skipped itself as it loaded. Its tests have no outcomes."""

    def named(self, node: str) -> list[Outcome]:
        """Return the outcomes of a file, a class, a parametrised function, or one test."""
        return [outcome for outcome in self.outcomes.values() if is_within(outcome.id, node)]

    @property
    def unfinished_test(self) -> Outcome | None:
        """The test that is running now, or that was running when the process ended."""
        last = next(reversed(self.outcomes.values()), None)
        return last if last and last.status is Status.DIED else None

    @property
    def has_compile_error(self) -> bool:
        """Whether a compiler refused a file or a test."""
        failures = (outcome.failure for outcome in self.outcomes.values() if outcome.failure)
        in_tests = any(failure.is_compile_error for failure in failures)
        return in_tests or any(error.is_compile_error for error in self.errors)

    @property
    def crashes_on_exit(self) -> bool:
        """Whether every test ended, and the process then died of a signal such as SIGSEGV."""
        code = self.process.exit_code
        # A sandbox passes a signal on as a shell does, by adding 128.
        is_fatal = -code in _FATAL_SIGNALS or code - 128 in _FATAL_SIGNALS
        tests_ended = bool(self.outcomes) and self.unfinished_test is None
        return is_fatal and tests_ended and not self.process.stopped

    def trouble(self) -> str:
        """Say why tests may be missing. The output is shown to people and models, never parsed."""
        if self.process.stopped:
            return f"The run was stopped at its {self.process.stopped} limit."
        if self.errors:
            return f"{self.errors[0].where}: {_last_lines(self.errors[0].message)}"
        return _last_lines(self.process.output)


def _last_lines(text: str) -> str:
    """Return the end of some output, short enough to show."""
    return "\n".join(line[:300] for line in text.strip().splitlines()[-12:])


def is_within(test: str, node: str) -> bool:
    """Return True if `node` is the test itself, or its function, class, file or folder."""
    return node in (test, ".") or test.startswith((f"{node}::", f"{node}[", f"{node}/"))


def file_of(node: str) -> str:
    """Return the path in a test's id."""
    return node.partition("::")[0]


def without_case(test: str) -> str:
    """Return the id of the function that a parametrised test is one case of."""
    file, separator, name = test.partition("::")
    return file + separator + name.partition("[")[0]


def case_of(test: str) -> str:
    """Return the rest of the id, with its brackets. Empty for a test that has no cases."""
    return test.removeprefix(without_case(test))


def function_name(test: str) -> str:
    """Return a test's own name, without its file, class or case."""
    return without_case(test).rpartition("::")[2]
