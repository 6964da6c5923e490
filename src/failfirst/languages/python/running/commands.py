"""The command line that makes each supported test runner run given tests.

There is one class for each runner, and each implements `RunnerCommand`. A *node* is a test file's
path or a test's id, such as `tests/test_cart.py::TestCart::test_total`, from the repository's root.
`project` is the folder in which the command runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from posixpath import relpath
from typing import Literal, Protocol

from failfirst.judge.outcomes import file_of
from failfirst.settings import RunnerName


@dataclass(frozen=True)
class Invocation:
    """One command. `probe_arguments` are added only when failfirst runs it, and `import_roots` are
    extra folders for PYTHONPATH."""

    argv: Sequence[str]
    """As a person would type it in the project's folder. `python` is the project's."""
    probe_arguments: Sequence[str] = ()
    import_roots: Sequence[str] = ()


class RunnerCommand(Protocol):
    """The command line of one runner."""

    @property
    def name(self) -> RunnerName: ...

    @property
    def protocol(self) -> Literal["pytest", "unittest", "sympy"]:
        """Which adapter of the probe, failfirst's code in the test process, reports its results."""

    @property
    def suite_files(self) -> Sequence[str]:
        """The test files that make up the suite, if the runner cannot find them by itself."""

    def invocation(self, nodes: Sequence[str]) -> Invocation:
        """Return the command that runs these files or tests."""

    def whole_suite(self) -> Invocation:
        """Return the command that runs every test that the runner finds."""


@dataclass(frozen=True)
class Pytest:
    """pytest, which takes paths and test ids."""

    project: str
    command: Sequence[str]
    name: RunnerName = "pytest"
    protocol: Literal["pytest"] = "pytest"
    suite_files: Sequence[str] = ()

    def whole_suite(self) -> Invocation:
        return self.invocation([])

    def invocation(self, nodes: Sequence[str]) -> Invocation:
        targets = [_from(self.project, file_of(n)) + n[len(file_of(n)) :] for n in nodes]
        return Invocation([*self.command, *targets], ["-p", "failfirst_probe.for_pytest"])


@dataclass(frozen=True)
class Unittest:
    """`python -m unittest`, which takes dotted names."""

    project: str
    command: Sequence[str]
    packages: frozenset[str]
    """The project's folders that have an `__init__.py`."""
    suite_files: Sequence[str]
    discovery: Sequence[str]
    """`discover` and its options, if the user's command has them. It takes no test names."""
    name: RunnerName = "unittest"
    protocol: Literal["unittest"] = "unittest"

    def whole_suite(self) -> Invocation:
        return Invocation([*self.command, *self.discovery])

    def invocation(self, nodes: Sequence[str]) -> Invocation:
        tops = [self._top(file_of(node)) for node in nodes]
        labels = [_label(top, node) for top, node in zip(tops, nodes, strict=True)]
        elsewhere = [top for top in dict.fromkeys(tops) if top != self.project]
        return Invocation([*self.command, *labels], import_roots=elsewhere)

    def _top(self, file: str) -> str:
        """Return the nearest folder above the file that is not a package. unittest's discovery
        would start from there, so the tests' own imports work."""
        return next(str(p) for p in PurePosixPath(file).parents if str(p) not in self.packages)


@dataclass(frozen=True)
class Django:
    """Django's runner, as in `manage.py test`, which takes dotted names."""

    command: Sequence[str]
    top: str
    """The folder that test labels start from."""
    finds_apps: bool
    """Whether a new folder in `top` becomes an installed app, as in Django's own suite."""
    suite_files: Sequence[str] = ()
    name: RunnerName = "django"
    protocol: Literal["unittest"] = "unittest"

    def whole_suite(self) -> Invocation:
        return self.invocation([])

    def invocation(self, nodes: Sequence[str]) -> Invocation:
        serial = ["--parallel", "1"] if any("--parallel" in word for word in self.command) else []
        return Invocation([*self.command, *(_label(self.top, node) for node in nodes)], serial)


@dataclass(frozen=True)
class Sympy:
    """sympy's own runner, which takes only files."""

    project: str
    command: Sequence[str]
    name: RunnerName = "sympy"
    protocol: Literal["sympy"] = "sympy"
    suite_files: Sequence[str] = ()

    def whole_suite(self) -> Invocation:
        return self.invocation([])

    def invocation(self, nodes: Sequence[str]) -> Invocation:
        files = dict.fromkeys(_from(self.project, file_of(node)) for node in nodes)
        return Invocation([*self.command, *files])


def _from(folder: str, file: str) -> str:
    """Return a file's path from `folder`, written so that it cannot be taken for an option."""
    path = relpath(f"/{file}", f"/{folder}")
    return f"./{path}" if path.startswith(("-", "@")) else path  # never an option


def _label(top: str, node: str) -> str:
    """Return `tests.test_a.Case.test_b` for `tests/test_a.py::Case::test_b`, from `top`."""
    file, *names = node.split("::")
    module = relpath(f"/{file}", f"/{top}").removesuffix(".py").replace("/", ".")
    return ".".join([module, *names]).lstrip("-")
