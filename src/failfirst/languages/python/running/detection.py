"""Working out which test runner a project uses: pytest, unittest, Django's or sympy's.

--runner decides if it is given, and then --test-command. Otherwise the project's files and the
packages that its interpreter has do.

The *base* is the project without the patch. A `Layout` tells which of its files are tests.
"""

import os
import re
import shlex
from collections.abc import Collection
from itertools import takewhile
from pathlib import PurePosixPath

from failfirst.errors import InputError, SetupError
from failfirst.languages.python.layout import Layout, is_sample
from failfirst.languages.python.running.commands import (
    Django,
    Pytest,
    RunnerCommand,
    Sympy,
    Unittest,
)
from failfirst.protocols import Kind
from failfirst.settings import RunnerName, Settings
from failfirst.workspace.base import Base
from failfirst.workspace.files import folders_above

# Files that show pytest to be configured, each with the text that it must contain, if any.
_PYTEST_SECTIONS = {
    "pytest.ini": "",
    ".pytest.ini": "",
    "pytest.toml": "",
    "conftest.py": "",
    "tests/conftest.py": "",
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}
_COMMAND_WORDS: dict[RunnerName, str] = {
    "pytest": r"\bpy\.?test\b",
    "django": r"manage\.py|django",
    "unittest": r"\bunittest\b",
}
# Where a Django app, which has no manage.py, says how its tests are run.
_SCRIPTS = (
    "runtests.py",
    "tests/runtests.py",
    "tox.ini",
    "noxfile.py",
    "Makefile",
    "pyproject.toml",
)
_NAMES_SETTINGS = re.compile(r"""(?:DJANGO_SETTINGS_MODULE|--settings)[]"'=,: ]+([\w.]+)""")
_USUAL_SETTINGS = ("tests.settings", "tests.test_settings", "test_settings", "testapp.settings")
_SYMPY_CALL = (
    "import sys; from {} import test; sys.exit(not test(*sys.argv[1:], subprocess=False, seed=0))"
)


def detect_runner(
    base: Base, layout: Layout, settings: Settings, installed: Collection[str]
) -> RunnerCommand:
    """Return the command that runs the project's tests. Raises SetupError or InputError.

    `installed` names the packages that the project's interpreter can import.
    """
    project = _Project(base, layout, "DJANGO_SETTINGS_MODULE" in {*os.environ, *settings.env})
    name = settings.runner or _named_in(settings.test_command) or project.guess(installed)
    custom = _words(settings.test_command or "")
    if name == "django":
        return project.django(custom)
    if name == "sympy":
        return Sympy(project.folder, custom or project.sympy_command())
    if name == "unittest":
        return project.unittest(custom)
    if not custom and "pytest" not in installed:
        raise SetupError(
            "The project's tests need pytest, and its interpreter does not have it.",
            "Add --install to have failfirst install the project's dependencies. Or give the "
            "interpreter that runs the tests as --python, or choose another --runner.",
        )
    return Pytest(project.folder, custom or ["python", "-m", "pytest"])


def _needs_pytest(text: str) -> bool:
    """Return True if a test file has tests that unittest would not run."""
    if re.search(r"(?m)^((import|from) pytest|(async )?def test)", text):
        return True
    # Beside a TestCase, such a class is likely to be a mixin.
    return bool(re.search(r"(?m)^class Test\w*(\((object)?\))?:", text)) and "TestCase" not in text


def _words(command: str) -> list[str]:
    """Split a command into words. No shell runs it, so one that starts `A=1` is run by `env`."""
    words = shlex.split(command)
    if re.match(r"\s*\w+=", command):
        return ["env", *words]
    return words


def _named_in(command: str | None) -> RunnerName | None:
    """Return the runner that a --test-command mentions, or None."""
    for runner, pattern in _COMMAND_WORDS.items():
        if re.search(pattern, command or ""):
            return runner
    return None


class _Project:
    """Looks through a project's files for signs of each runner."""

    def __init__(self, base: Base, layout: Layout, has_django_settings: bool) -> None:
        self._base, self._layout, self._has_django_settings = base, layout, has_django_settings
        self.folder = str(base.checkout.project.relative_to(base.checkout.root))

    def guess(self, installed: Collection[str]) -> RunnerName:
        """Return the runner that the project's files point to."""
        if self._sympy_runner() and not (
            self._has("sympy/testing/runtests_pytest.py") and "pytest" in installed
        ):
            return "sympy"
        if self._is_django_itself():
            return "django"
        configured = any(
            self._has(file) and section in self._base.text(self._path(file))
            for file, section in _PYTEST_SECTIONS.items()
        )
        if self._manage() and not (configured and "pytest_django" in installed):
            return "django"
        ours = (p for p in self._layout.modules(Kind.TEST) if self._is_ours(p))
        texts = [self._base.text(path) for path in ours]
        needs_pytest = any(map(_needs_pytest, texts))
        if "pytest" in installed and (configured or needs_pytest or not texts):
            return "pytest"
        uses_django = any(re.search(r"(?m)^(import|from) django\b", t) for t in texts)
        if uses_django and self._django_app_command():
            return "django"
        if "pytest" in installed:
            return "unittest"
        return "pytest" if needs_pytest and not any("TestCase" in t for t in texts) else "unittest"

    def unittest(self, custom: list[str]) -> Unittest:
        """Return the command for unittest. `custom` is the user's own, and may be empty."""
        inits = (PurePosixPath(path) for path in self._base.paths if path.endswith("/__init__.py"))
        packages = frozenset(str(init.parent) for init in inits)
        command = list(takewhile(lambda word: word != "discover", custom))
        discovery = custom[len(command) :]
        suite_files = [] if discovery else self._files_if_discovery_misses_some()
        command = command or ["python", "-m", "unittest"]
        return Unittest(self.folder, command, packages, suite_files, discovery)

    def _files_if_discovery_misses_some(self) -> list[str]:
        """Return every test file if a bare `python -m unittest` would overlook one, else none."""
        ours = sorted(path for path in self._base.paths if self._is_ours(path))
        discovered = [path for path in ours if self._is_discovered(path)]
        overlooked = [
            path
            for path in self._layout.modules(Kind.TEST)
            if self._is_ours(path) and not is_sample(path) and not self._is_discovered(path)
            if PurePosixPath(path).match("test*.py") or path.endswith("_test.py")
        ]
        return sorted([*discovered, *overlooked]) if overlooked else []

    def _is_discovered(self, path: str) -> bool:
        """Return True if unittest would find the file: a test*.py with only packages above it."""
        if not re.fullmatch(r"test\w*\.py", path.rpartition("/")[2]):
            return False
        file = str(PurePosixPath(path).relative_to(self.folder))
        return all(self._has(f"{folder}/__init__.py") for folder in folders_above(file))

    def django(self, custom: list[str]) -> Django:
        """Return the command for Django's runner. `custom` is the user's own, and may be empty."""
        if self._is_django_itself():
            own = ["python", "tests/runtests.py", "--noinput", "--parallel", "1"]
            return Django(custom or own, self._path("tests"), finds_apps=True)
        manage = self._manage()
        usual = ["python", manage, "test", "--noinput"] if manage else self._django_app_command()
        if not (usual or custom):
            raise InputError(
                "Found no manage.py, runtests.py or settings module to run Django's tests with.",
                "Give the command as --test-command, such as `python -m django test --settings=X`.",
            )
        top = self._path(str(PurePosixPath(manage or "manage.py").parent))
        suite_files = self._files_if_discovery_misses_some()
        return Django(custom or usual, top, finds_apps=False, suite_files=suite_files)

    def sympy_command(self) -> list[str]:
        """Return the command for sympy's runner. Raises InputError in any other project."""
        module = self._sympy_runner()
        if module is None:
            raise InputError(
                "--runner sympy is for sympy's own repository, and this is not it.",
                "Leave --runner out, or choose pytest, unittest or django.",
            )
        return ["python", "-c", _SYMPY_CALL.format(module)]

    def _sympy_runner(self) -> str | None:
        """Return the module of sympy's runner, or None if this project is not sympy."""
        modules = ("sympy.testing.runtests", "sympy.utilities.runtests")
        return next((m for m in modules if self._has(m.replace(".", "/") + ".py")), None)

    def _is_django_itself(self) -> bool:
        """Return True for Django's own repository."""
        return self._has("tests/runtests.py") and self._has("django/__init__.py")

    def _manage(self) -> str | None:
        """Return the path of manage.py, at the top or one folder down but not in a demo. Or
        None."""
        found = [
            str(PurePosixPath(path).relative_to(self.folder))
            for path in self._base.paths
            if PurePosixPath(path).name == "manage.py" and self._is_ours(path)
            if "django" in self._base.text(path).lower()
        ]
        near = [p for p in found if p.count("/") < 2 and not re.match("example|demo|doc|sample", p)]
        return min(near, key=lambda path: (path.count("/"), path), default=None)

    def _django_app_command(self) -> list[str]:
        """Return the test command of a Django app that has no manage.py. Empty if none is found."""
        command = ["python", "-m", "django", "test", "--noinput"]
        if self._has_django_settings:
            return command
        scripts = {name: self._base.text(self._path(name)) for name in _SCRIPTS}
        named = [module for text in scripts.values() for module in _NAMES_SETTINGS.findall(text)]
        for module in (*named, *_USUAL_SETTINGS):
            path = module.replace(".", "/")
            text = "".join(self._base.text(self._path(path + e)) for e in (".py", "/__init__.py"))
            if text and (module in named or "INSTALLED_APPS" in text):
                return [*command, f"--settings={module}"]
        return ["python", "runtests.py"] if "django" in scripts["runtests.py"] else []

    def _is_ours(self, path: str) -> bool:
        """Return True if a path is inside the project's folder."""
        return PurePosixPath(path).is_relative_to(self.folder)

    def _path(self, name: str) -> str:
        """Turn a path from the project's folder into one from the repository's root."""
        return str(PurePosixPath(self.folder, name))

    def _has(self, name: str) -> bool:
        """Return True if the project's folder has this file."""
        return self._path(name) in self._base.paths
