"""Deciding whether a path is source, a test, support for tests, or runner configuration.

These are the four values of `Kind`. Every part of failfirst asks here, so they all agree. The
answer goes by names and folders, and by the file's text where those are unclear. The *base* is the
project before the patch.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import PurePosixPath

from failfirst.languages.paths import matches_any
from failfirst.protocols import Kind
from failfirst.workspace.files import folders_above

RUNNER_FILES = re.compile(
    r"conftest\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|manage\.py|\.coveragerc"
    r"|(site|user)customize(\..+)?|.*\.pth"
)
_TEST_NAME = re.compile(r"test_.*\.py|.*_test\.py|tests\.py")
# A looser pattern, for a new file that is inside a folder of tests.
_TEST_NAME_AMONG_TESTS = re.compile(r"(unit)?test.*\.py|.*_tests?\.py")
_TESTS_FOLDER = re.compile(r"(?i)(\w+[_-]|unit)?tests|tests?[_-]suite|tests[_-]\w+")
_MAYBE_TESTS_FOLDER = re.compile(r"(?i)test|testing|specs?|t|\w+[_-]test|test[_-]\w+|unittest")
_SAMPLES = re.compile(r"(^|/)(roots|fixtures|(\w+_)?data|examples?\w*|samples?|docs?|bench\w*)/")
_DEFINES_SOMETHING = re.compile(r"(?m)^(def|class) ")
_SIGN_OF_TESTS = re.compile(r"def test|class \w*Test|TestCase|\b(py|unit|doc)test\b")
_IMPORTED = re.compile(r"(?m)^\s*(?:from|import) (\w+)")
_DEFINES_TESTS = re.compile(r"(?m)^\s*(async\s+)?def test")


def is_sample(path: str) -> bool:
    """Whether the file is in a folder where projects keep sample projects, tests and all."""
    return _SAMPLES.search(path) is not None


def looks_like_tests(text: str) -> bool:
    """Return False for a module that defines things, none of which has to do with tests."""
    return not _DEFINES_SOMETHING.search(text) or _SIGN_OF_TESTS.search(text) is not None


def defines_tests(text: str) -> bool:
    """Return True if the text defines a function or method whose name starts with `test`."""
    return _DEFINES_TESTS.search(text) is not None


def is_runner_file(path: str) -> bool:
    """Return True for a file such as conftest.py or tox.ini, which configures how tests run."""
    return RUNNER_FILES.fullmatch(PurePosixPath(path).name) is not None


class Layout:
    """Knows the kind of each file of the base, and can classify a new file."""

    def __init__(
        self,
        paths: Collection[str],
        text: Callable[[str], str],
        *,
        source: Sequence[str] = (),
        tests: Sequence[str] = (),
        products: Collection[str] = (),
    ) -> None:
        """`paths` are the base's files, `text` reads one, and `products` are what a build made.

        `source` and `tests` are the patterns of --source-paths and --test-paths.
        """
        self._paths, self._text, self._source, self._tests = paths, text, source, tests
        self._products = products
        self._modules: defaultdict[str, list[str]] = defaultdict(list)
        # Every folder that has a test file somewhere below it.
        self._above_tests: set[str] = set()
        for path in paths:
            folder, _, name = path.rpartition("/")
            if name.endswith(".py"):
                self._modules[folder].append(name)
            if _TEST_NAME.fullmatch(name):
                self._above_tests.update(folders_above(path))
        self._kinds: dict[str, Kind] = {}
        self._tests_other_code = functools.cache(self._holds_tests_of_other_code)

    def kind(self, path: str, new_text: str = "") -> Kind:
        """Return the kind of a file. For one that the base lacks, pass its content as
        `new_text`."""
        if path not in self._paths:
            return self._classify(path, lambda: new_text)
        if path not in self._kinds:
            self._kinds[path] = self._classify(path, lambda: self._text(path))
        return self._kinds[path]

    def is_source(self, path: str) -> bool:
        """Whether the base has this file, and it is the project's own code."""
        exists = path in self._paths or path in self._products
        return exists and self.kind(path) is Kind.SOURCE

    def is_in_tests_folder(self, path: str) -> bool:
        """Return True if a folder above the file is for tests, or if --test-paths names the
        file."""
        return matches_any(path, self._tests) or any(map(self._is_test_folder, folders_above(path)))

    def is_forced_source(self, path: str) -> bool:
        """Whether the user's --source-paths names the file."""
        return matches_any(path, self._source)

    def modules(self, kind: Kind) -> list[str]:
        """Return the base's .py files of one kind, sorted."""
        return sorted(p for p in self._paths if p.endswith(".py") and self.kind(p) is kind)

    def _classify(self, path: str, text: Callable[[], str]) -> Kind:
        """Work out a file's kind. `text` is called only if the name and folder do not settle it."""
        folder, _, name = path.rpartition("/")
        if self.is_forced_source(path):
            return Kind.SOURCE
        is_script = "__init__.py" not in self._modules.get(folder, ())
        if is_runner_file(path) or (name == "runtests.py" and is_script):
            return Kind.CONFIG
        if self.is_in_tests_folder(path):
            if name == "runtests.py":
                return Kind.CONFIG
            named = path not in self._paths and _TEST_NAME_AMONG_TESTS.fullmatch(name)
            if named or _TEST_NAME.fullmatch(name):
                return Kind.TEST
            is_module = name.endswith(".py") and name != "__init__.py"
            return Kind.TEST if is_module and _DEFINES_TESTS.search(text()) else Kind.SUPPORT
        if not _TEST_NAME.fullmatch(name) or self.is_imported_by_source(path):
            return Kind.SOURCE
        return Kind.SOURCE if path in self._paths and not looks_like_tests(text()) else Kind.TEST

    def _is_test_folder(self, folder: str) -> bool:
        """Return True if a folder is for tests, going by its name and by what it holds."""
        parent, _, name = folder.rpartition("/")
        if _TESTS_FOLDER.fullmatch(name):
            return True
        if not _MAYBE_TESTS_FOLDER.fullmatch(name):
            return self._tests_other_code(folder)
        # Inside a package, `test` and `testing` are often tools that the project ships.
        if "__init__.py" in self._modules.get(parent, ()):
            return any(map(_TEST_NAME.fullmatch, self._modules.get(folder, ())))
        return folder in self._above_tests or name == "test"

    def _holds_tests_of_other_code(self, folder: str) -> bool:
        """Return True for a folder of tests with an unusual name, such as `qa`.

        It must not be mistaken for a package that has its tests beside its source. So it has to be
        mostly tests, none of them named after a module in it, and they must import code from
        elsewhere.
        """
        parent, _, folder_name = folder.rpartition("/")
        if folder not in self._above_tests or "__init__.py" in self._modules.get(parent, ()):
            return False
        inside = {other for other in self._modules if f"{other}/".startswith(f"{folder}/")}
        paths = [PurePosixPath(other, name) for other in inside for name in self._modules[other]]
        tests = {path for path in paths if _TEST_NAME.fullmatch(path.name)}
        others = [
            path.parent.name if path.name == "__init__.py" else path.stem
            for path in paths
            if path not in tests and not is_runner_file(path.name)
            if path.name != "__init__.py" or self._text(str(path)).strip()
        ]
        subjects = {path.stem.removeprefix("test_").removesuffix("_test") for path in tests}
        # A Django app has a tests.py, or a tests folder, beside its source.
        has_own_place = any(path.stem == "tests" or "tests" in path.parts for path in tests)
        if len(others) > len(tests) or has_own_place or subjects & {folder_name, *others}:
            return False
        imported = {name for path in tests for name in _IMPORTED.findall(self._text(str(path)))}
        elsewhere = {
            other.rpartition("/")[2] if name == "__init__.py" else name.removesuffix(".py")
            for other in self._modules.keys() - inside
            for name in self._modules[other]
            if name == "__init__.py" or other in ("", "src", parent)
        }
        return not imported.isdisjoint(elsewhere)

    def is_imported_by_source(self, path: str) -> bool:
        """Whether a source file next to it imports it, as jinja2 does with its `tests.py`."""
        folder, _, name = path.rpartition("/")
        stem, package = re.escape(name.removesuffix(".py")), re.escape(folder.rpartition("/")[2])
        imports = re.compile(
            rf"(?m)^\s*from (([\w.]*\b{package})?\.{stem} import"
            rf"|(\.|[\w.]*\b{package}) import .*\b{stem}\b)"
        )
        siblings = (
            str(PurePosixPath(folder, sibling))
            for sibling in self._modules.get(folder, ())
            if not _TEST_NAME.fullmatch(sibling) and not RUNNER_FILES.fullmatch(sibling)
        )
        return any(imports.search(self._text(sibling)) for sibling in siblings)
