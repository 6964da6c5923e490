"""What a language other than Python gives to failfirst.

Each such language is one folder, and `registry.py` lists them. A folder supplies three things:

    LanguageRules   how to read its files: which are tests, and which lines are cheats
    TestRunner      how to collect and run its tests
    Environment     what its programs need inside a sandbox

From those, `common/` builds everything else that is needed to judge a patch. The base is the
project's code without the patch, and a workspace is a throwaway copy of it in which tests run.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from failfirst.languages.common.rules import LanguageRules
from failfirst.protocols import Sandbox, TestRunner
from failfirst.runs.events import Emit
from failfirst.settings import Settings
from failfirst.workspace.base import Base
from failfirst.workspace.conventions import Conventions
from failfirst.workspace.environment import Environment
from failfirst.workspace.files import Changes
from failfirst.workspace.pool import WorkspacePool


@dataclass(frozen=True)
class Preparation:
    """What a language is given in order to make one project ready for test runs."""

    base: Base
    folder: str
    """The project's top folder, from the checkout's root. "." outside a monorepo."""
    settings: Settings
    sandbox: Sandbox
    scratch: Path
    """A folder that no test can reach. It is deleted when the command ends."""
    emit: Emit
    patch_to_install: Changes = field(default_factory=dict)
    """The patch, if the user asked for its dependencies in place of the base's. Else empty."""


@dataclass(frozen=True)
class Toolchain:
    """The compiler or interpreter that was found for a project, and how to run tests with it."""

    program: str
    """Its path, such as /usr/bin/node."""
    version: str
    environment: Environment
    rules: LanguageRules
    make_runner: Callable[[WorkspacePool], TestRunner]
    """Called once, with workspaces that have `environment`. It may build the base first."""
    notes_for_test_writers: str
    """A few sentences for a model: where a new test goes, what it looks like, and its id."""


class LanguageSupport(Protocol):
    """The entry point of one language's folder. Importing it must be quick."""

    @property
    def name(self) -> str:
        """The language's name as people write it, such as "Go"."""

    @property
    def conventions(self) -> Conventions: ...

    @property
    def runners(self) -> tuple[str, ...]:
        """The values of --runner that belong to this language."""

    def find_projects(self, base: Base) -> list[str]:
        """Return the top folder of each project in this language that has a test suite.

        A workspace whose one command tests all its packages is one project. Examples, fixtures and
        vendored code are none.
        """

    def find_unsupported_projects(self, base: Base) -> list[str]:
        """Return the top folder of each project whose test runner failfirst does not know."""

    def shows_tests(self, path: str, text: str) -> bool:
        """Return True if this code file may hold tests. `path` is from the project's folder."""

    def starts_runner(self, base: Base, folder: str, command: str) -> bool:
        """Return True if a --test-command, run in `folder`, starts one of `runners`."""

    def is_dependency_change(self, base: Base, path: str, patch: Changes) -> bool:
        """Return True if the patch's version of this file asks for other libraries."""

    def prepare(self, preparation: Preparation) -> Toolchain:
        """Find the toolchain and the dependencies. Raises SetupError, naming --install if that
        would help, when something is missing."""
