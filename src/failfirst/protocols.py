"""Everything that can be plugged into the judge.

The judge decides whether a patch fixes a bug, by running tests on the base (the code without the
patch) and with the patch. The gate is the set of rules that a newly written test must meet.

The judge knows no language, test runner or sandbox. It sees them only through the protocols here:

    Language      reads a project's files: what a patch changes, and what its tests say
    TestRunner    collects and runs tests
    TestSelector  says which tests a patch can affect
    Comparer      finds calls that give another result after a patch
    ResultCache   keeps results, so that no run is made twice
    Check         looks for one kind of problem with a patch
    Sandbox       runs a command where it can do no harm

`languages/` implements the first four, and has no other way into the judge.

A test's id is `path::Class::name[case]`, with the path from the checkout's root. A "function" is an
id without its case, and a "target" is a file, a class, a function or a test.

A "subtest" is a case that becomes known only as its function runs, as in Go. A runner collects the
function alone, and gives an outcome for it and for each subtest. A subtest that fails also fails
its function.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from failfirst.judge.behaviour import Compared, CompareRequest
    from failfirst.judge.checks.context import CheckContext
    from failfirst.judge.edits import Edit
    from failfirst.judge.findings import Finding
    from failfirst.judge.outcomes import Failure, Frame, LoadError, Results
    from failfirst.judge.quotes import ReportText
    from failfirst.judge.recording import Recording, State
    from failfirst.judge.table.runs import Run
    from failfirst.judge.trace import Trace
    from failfirst.runs.check_record import Change, Oracle, Tampering, Witness
    from failfirst.settings import Settings
    from failfirst.workspace.base import Base
    from failfirst.workspace.files import Changes, File
    from failfirst.workspace.pool import WorkspacePool
    from failfirst.workspace.process import Finished, StopReason
    from failfirst.workspace.sandbox import Command, Mounts
    from failfirst.workspace.views import View
    from failfirst.workspace.workspace import Workspace


class ProjectUnderTest(Protocol):
    """What the judge and the gate are given. A language's `open_project` makes one."""

    @property
    def settings(self) -> Settings: ...
    @property
    def base(self) -> Base: ...
    @property
    def workspaces(self) -> WorkspacePool: ...
    @property
    def language(self) -> Language: ...
    @property
    def runner(self) -> TestRunner: ...
    @property
    def selector(self) -> TestSelector: ...
    @property
    def comparer(self) -> Comparer: ...


# A language


class Language(Protocol):
    """A language, in four parts. None of them runs a test."""

    @property
    def tests(self) -> TestReader: ...
    @property
    def source(self) -> SourceReader: ...
    @property
    def builder(self) -> Builder: ...
    @property
    def gate(self) -> GateRules: ...

    def split(self, patch: Changes, collected: Collection[str] = ()) -> SplitPatch:
        """Take a patch apart. `collected` has the ids that the runner finds with or without it,
        which settle what file names can only suggest."""

    def combine(self, source: Changes, tests: Changes) -> Changes:
        """Return both sets of changes. A file that is in both gets the code of `source` and the
        tests of `tests`."""


class Kind(StrEnum):
    """What a file is for."""

    SOURCE = "source"
    TEST = "test"
    SUPPORT = "test support"
    CONFIG = "runner configuration"


@dataclass(frozen=True)
class SplitPatch:
    """The parts of a patch. A file that holds both code and tests, as a module with doctests does,
    is in `source` as its new code with its old tests, and in `tests` the other way round."""

    source: Changes = field(default_factory=dict)
    tests: Changes = field(default_factory=dict)
    """The changed test files, with their helpers and data."""
    settings: Changes = field(default_factory=dict)
    """Files that configure the test runner."""
    hidden_code: Changes = field(default_factory=dict)
    """Files that run in place of the source or the runner, such as a compiled module."""
    test_files: Collection[str] = ()
    """The files of `tests` that look as if they define tests."""
    unused: Collection[str] = ()
    """New files that nothing loads, such as a script that someone used to try the fix."""
    with_helpers: Collection[str] = ()
    """The files of both `source` and `tests` in which an edit to the tests may affect other tests,
    as an edit to a helper can. A doctest affects only itself."""


class TestReader(Protocol):
    """Reads test code."""

    def definitions(
        self, path: str, file: File | None, functions: Collection[str]
    ) -> Mapping[str, TestDefinition]:
        """Return the code of each of these test functions that this version of the file defines."""

    def files_affected_by(self, edits: Sequence[Edit]) -> Collection[str] | None:
        """Return the test files whose old tests may behave differently after these edits to tests,
        helpers and settings. None means all of them, and is the answer when unsure."""

    def canary(self, beside: str, file: File | None) -> Canary | None:
        """Write tests that must fail, in a new file next to the test file `beside`, whose content
        is `file`. None if the language is not known well enough for that."""

    def oracle(self, test: str, file: File | None, failure: Failure) -> Oracle:
        """Say whether a failing test checks a result, or only that a crash is gone."""

    def missing_name(self, message: str) -> str | None:
        """Return the function, module or parameter that an error says does not exist."""

    def missing_dependency(self, message: str, patch: Changes) -> str | None:
        """Return the library, if any, that an error says is not installed."""

    def comes_from_project(self, error: LoadError, patch: Changes) -> bool:
        """Return True if a change to the project's source could make a test file load."""

    def set_up_advice(self, message: str) -> str:
        """Tell the user what to try when this error keeps tests from running."""


@dataclass(frozen=True)
class TestDefinition:
    code: str
    """Without the test's name, comments or layout, so that a test that only moved is equal."""
    text: str
    """For showing to a person."""
    has_assertions: bool
    calls: frozenset[str] = frozenset()
    """The names of the functions that it calls, less the runner's and the language's own."""


@dataclass(frozen=True)
class Canary:
    """Tests that always fail. If one passes, something is faking results."""

    path: str
    file: File
    purposes: tuple[tuple[str, str], ...]
    """The name of each test, with what it checks, such as "a false `assert`"."""


class SourceReader(Protocol):
    """Reads the source that a patch changes."""

    def is_code(self, path: str) -> bool:
        """Return False for data, and for code that the runner cannot trace."""

    def is_readable(self, edit: Edit) -> bool:
        """Return False for code that cannot be parsed, and so cannot be checked."""

    def is_only_comments(self, edit: Edit) -> bool: ...

    def is_runner_code(self, edit: Edit) -> bool:
        """Return True if the file is part of a test runner, which may well deal with tests."""

    def changed_names(self, edit: Edit) -> Collection[str]:
        """Return the functions, classes and constants of the base that the edit changes."""

    def changed_statements(self, edit: Edit) -> Sequence[Statement]: ...

    def tampering(self, edits: Sequence[Edit], patch: Changes) -> Iterable[Tampering]:
        """Find added lines that look for a test runner, alter it, or load test code."""

    def can_skip_tests(self, edit: Edit) -> bool:
        """Return True if an added line may ask the runner to skip a test."""

    def undone_hunks(self, edit: Edit) -> Iterable[Variant]:
        """Yield the edited file once for each stretch of changed lines, with that undone."""

    def mutants(self, edit: Edit) -> Iterable[Variant]:
        """Yield the edited file with one small mistake in a changed line, such as `<` for `<=`."""

    def shortcuts(
        self, edits: Sequence[Edit], witnesses: Sequence[Witness], files: Changes
    ) -> Iterable[Change]:
        """Find added lines that aim at the tests and not at the bug. `files` holds the tests."""


@dataclass(frozen=True)
class Statement:
    file: str
    lines: range
    """The statement's lines, or for an `if` or a loop only its heading. The statement has run if
    any of these lines has."""
    is_in_function: bool
    is_traceable: bool
    """False if it may run without a trace showing it."""


@dataclass(frozen=True)
class Variant:
    """One file of a fix, made wrong in one small way."""

    change: Change
    file: File | None


class BuildFailed(Exception):
    """The message says how, with the end of the build's output."""


class Builder(Protocol):
    """Compiles whatever the tests cannot run from source."""

    def build(self, changes: Changes) -> Changes:
        """Return the files that a build of the changed code makes. Raises BuildFailed."""

    def needs_build(self, path: str) -> bool: ...

    def require_current(self, changed: Collection[str]) -> None:
        """Raise InputError if tests would run a binary that is not made from these files."""


class GateRules(Protocol):
    """What the gate asks about a new test. Each method may raise Rejection."""

    def check_scope(self, changes: Changes, nodes: Sequence[str]) -> list[str]:
        """Check that a patch only adds the named tests and what they need. Returns their files."""

    def is_crash_only(self, report: ReportText, test: str, file: File, failure: Failure) -> bool:
        """Check that a failure shows the reported bug. Returns True if the test would pass as soon
        as the crash was gone, whatever the result."""

    def signature(self, failure: Failure) -> Hashable:
        """Return a value that is equal for failures that happen in the same way."""

    def origin(self, test: str, failure: Failure) -> Frame:
        """Return the place to show for a failure."""

    def explain(self, failure: Failure) -> str:
        """Say in one line why a test's set-up or clean-up failed."""

    def is_import_error(self, error: LoadError) -> bool: ...


# A test runner

Watcher = Callable[["Results"], "StopReason | None"]
"""Sees the results so far a few times a second, and may stop the run."""


class TestRunner(Protocol):
    """tests/languages/test_conformance.py holds each runner to this."""

    @property
    def name(self) -> str:
        """What --runner calls it."""

    @property
    def can_trace(self) -> bool:
        """Whether `run` honours `trace` and `recording`. If not, the judge asks for neither."""

    def collect(
        self, workspace: Workspace, targets: Sequence[str], *, watch: Watcher | None = None
    ) -> Results:
        """List the tests in `targets` as `run` would find them, and run none."""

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
        """Run tests in a new process, in the runner's own order.

        With no `targets`, that is the whole suite, as the project's CI would run it. `only` and
        `skip` narrow the run by file, function or test, and it is no error if they name one that
        does not exist. `seed` varies whatever is arbitrary, such as the order of a set. With
        `repeat`, a runner that can cheaply run the tests a few more times does so, and sets
        `repeats_agree`. With a `watch`, the caller keeps the time and --timeout does not apply.
        """

    def command(self, targets: Sequence[str]) -> str:
        """Return what a person would type at the checkout's root to run these tests."""


# A test selector


class TestSelector(Protocol):
    def rank(self, files: Collection[str], edits: Sequence[Edit]) -> list[str]:
        """Return all of the test `files`, with those that `edits` most likely affect first."""

    def select(self, patch: Changes) -> Selection | None:
        """Return the tests that a patch to the base can affect. None if the suite is quick, or if
        there is no record of what its tests use. Raises CannotSelect."""

    def is_unread(self, patch: Changes) -> bool:
        """Return True if the patch changes only documentation that no test reads."""


class CannotSelect(Exception):
    """The whole suite has to run. The message follows the word "because"."""


class Selection(Protocol):
    """Which tests have to run for one patch, so that the others can be left out.

    It is built from a record, made earlier by `failfirst record`, of the functions and files that
    each test uses. That alone is not enough, because tests also share state: global values such as
    a cache or a registry. So the judge runs the `affected` tests without and with the patch, takes
    a snapshot of the global values (a `State`) in each run, and asks the `readers_` methods which
    further tests read a value that differs. It repeats that until no test is added.

    Tests are named by their functions. A method raises CannotSelect if the whole suite has to run.
    """

    @property
    def affected(self) -> frozenset[str]:
        """The old tests that use something which the patch changes."""

    @property
    def neighbours(self) -> frozenset[str]:
        """The old tests that may leave something behind which a new test would notice."""

    @property
    def ignored_methods(self) -> frozenset[str]:
        """Names of methods that are to be left out of snapshots of state."""

    @property
    def has_slow_set_up(self) -> bool:
        """Whether a run takes long even with few tests, so that a second one is worth avoiding."""

    def knows(self, function: str) -> bool:
        """Return False for a test that is not in the record, and so has to run."""

    def readers_after_collection(self, before: State, after: State) -> set[str]:
        """Return the tests that read a value which differs already before the first test, once the
        suite is imported. `before` is from the run without the patch, and `after` with it."""

    def readers_of_differences(self, before: State, after: State) -> set[str]:
        """Return the tests that read a value which differs between the two runs, whether from
        importing the suite or from running the selected tests."""

    def readers_of_leftovers(self, state: State) -> set[str]:
        """Return the tests that read a value which changed during one run of the new tests."""

    def first_unexpected(self, on_base: Run) -> str | None:
        """Return a test, if there is one, that did not end as the record says."""

    def require_worthwhile(self, functions: Collection[str], seconds_spent: float) -> None:
        """Raise CannotSelect if running these tests would save little over the whole suite."""


# A comparer of behaviour


class Comparer(Protocol):
    def compare(self, request: CompareRequest) -> Compared:
        """Make the same calls without and with a patch, and compare the public API."""


# A result cache


class ResultCache(Protocol):
    """Keeps the results of test runs, all made on changed copies of the same base.

    A key identifies which files were changed and which tests were asked for. A plain `dict`
    satisfies this protocol.
    """

    def get(self, key: Hashable, /) -> Results | None: ...

    def __setitem__(self, key: Hashable, results: Results, /) -> None: ...


# A check


class Check(Protocol):
    """Reads the outcome table, may ask for more runs, and returns what it found. The checks are in
    `judge/checks/`, one to a file, and `registry.py` there lists them."""

    def __call__(self, context: CheckContext, /) -> Iterable[Finding]: ...


# A sandbox


class Sandbox(Protocol):
    """tests/workspace/test_conformance.py holds each sandbox to this."""

    name: str
    description: str
    confines: bool
    """Whether it keeps commands from the user's files and, unless that is allowed, the network."""
    has_own_ports: bool
    """Whether two commands can listen on the same port at once."""
    limitations: tuple[str, ...]
    """Sentences on what it cannot do on this machine, for `doctor` to show."""

    def view(self, base: Path, home: Path) -> View:
        """Return a writable view of `base`, kept in the empty folder `home`."""

    def host_tmp(self, home: Path) -> Path:
        """Return where to keep the temporary folder of the workspace that is in `home`."""

    def root(self, mounts: Mounts) -> Path:
        """Return the path at which a command finds the view."""

    def tmp(self, mounts: Mounts) -> Path:
        """Return the path at which a command finds its temporary folder. It is short enough to
        hold a Unix socket."""

    def run(self, mounts: Mounts, command: Command) -> Finished:
        """Run a command within its limits, and return once all of its processes have ended."""

    def remove(self, mounts: Mounts, paths: Sequence[Path]) -> None:
        """Delete files and folders of the view or the temporary folder, given by their paths on
        the host, so that the next command finds them gone."""

    def close(self) -> None:
        """End whatever the sandbox keeps between commands."""
