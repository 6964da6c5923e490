"""Telling source, tests, their helpers and the runner's settings apart.

These are `Kind.SOURCE`, `Kind.TEST`, `Kind.SUPPORT` and `Kind.CONFIG`. failfirst runs a patch's
tests without its source changes, so it must know which file is which.
"""

import re
from collections.abc import Iterable, Iterator
from posixpath import dirname, splitext

from failfirst.languages.javascript.packages import path_in
from failfirst.protocols import Kind

CODE_SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")

_CODE = r"\.[cm]?[jt]sx?"
_TEST_NAME = re.compile(rf"(.*\.)?(test|spec)(-d)?{_CODE}")
# `ab-test.ts` and `openapi-spec.ts` are often source.
_POSSIBLE_TEST_NAME = re.compile(rf"(tests?[-_.].*|.*[-_.](tests?|spec)(\..*)?|tests){_CODE}")
_HELPER_NAME = re.compile(
    rf"(?i)(.*[-_.])?test[-_.]?(utils?|helpers?){_CODE}|.*\.(bench|mock|fixture)s?{_CODE}"
    r"|.*\.(snap|snapshot)"
)
_SETTINGS_NAME = re.compile(
    r"(vitest|jest)([-.].*)?\.(config|workspace|projects|setup|preset)(\..*)?\.\w+"
    r"|(vite|babel)\.config\.\w+|jest-(setup|preset)\.\w+|\.babelrc(\.\w+)?|\.swcrc|\.c8rc.*"
    rf"|[tj]sconfig(\..*)?\.json|setup-?[tT]ests{_CODE}|test-setup{_CODE}|\.env\.test.*"
)
_TEST_FOLDER = re.compile(r"tests?|__(tests?|snapshots|fixtures)__|test-(d|utils|helpers)|testdata")
_TEST_FOLDER_OUTSIDE_SOURCE = re.compile(r"specs?|fixtures?|e2e")
_SET_UP_SETTING = re.compile(
    r"""\b(?:setupFiles\w*|global(?:Setup|Teardown)|testEnvironment|snapshotSerializers)["']?\s*:"""
    r"""\s*(\[[^\]]*\]|[^\n]*)|(?:--import|--require|--loader|\s-r)[ =](\S+)"""
)
_PATH = re.compile(r"[\w@.][\w@./-]*")


def is_test_name(path: str) -> bool:
    return _TEST_NAME.fullmatch(path.rpartition("/")[2]) is not None


def is_called_test(path: str) -> bool:
    """Return True for a name such as `src/commands/test.js`, which may be a test or a command.
    `path` is from the package's folder."""
    is_bare_name = re.fullmatch(rf".*/test{_CODE}", path) is not None
    return is_bare_name and not is_in_test_folder(path) and "__mocks__" not in path


def kind_by_name(path: str) -> Kind | None:
    """Return what a file is for, given its path from its package's folder.

    Returns None for a file that is a test if it defines tests, and otherwise source.
    """
    *folders, name = path.split("/")
    if _SETTINGS_NAME.fullmatch(name) or "__mocks__" in folders:
        return Kind.CONFIG  # jest uses some of `__mocks__` without being asked to
    if _TEST_NAME.fullmatch(name) and (is_in_test_folder(path) or not name.startswith("spec.")):
        return Kind.TEST
    if _HELPER_NAME.fullmatch(name) or is_in_test_folder(path):
        return Kind.SUPPORT
    return (
        None if _POSSIBLE_TEST_NAME.fullmatch(name) or _TEST_NAME.fullmatch(name) else Kind.SOURCE
    )


def is_in_test_folder(path: str) -> bool:
    folders = path.split("/")[:-1]
    is_at_top = bool(folders) and _TEST_FOLDER_OUTSIDE_SOURCE.fullmatch(folders[0]) is not None
    return is_at_top or any(map(_TEST_FOLDER.fullmatch, folders))


def set_up_files(settings_path: str, text: str) -> set[str]:
    """Return the paths that a settings file may mean as files to load before the tests."""
    values = (one or other for one, other in _SET_UP_SETTING.findall(text))
    return set(files_named(settings_path, values))


def files_named(settings_path: str, texts: Iterable[str]) -> Iterator[str]:
    """Yield every path that a word in these parts of a settings file could stand for."""
    for text in texts:
        for word in _PATH.findall(text.replace("<rootDir>", ".")):
            if "/" in word or "." in word:
                yield from module_files(path_in(dirname(settings_path), word))


def module_files(module: str) -> list[str]:
    """Return the files that an import of this path could load, the likeliest first."""
    stems = [module, path_in(module, "index")]
    if module.endswith(CODE_SUFFIXES):
        stems = [splitext(module)[0]]  # TypeScript imports `a.ts` as `a.js`
    return [module, *(stem + suffix for stem in stems for suffix in CODE_SUFFIXES)]
