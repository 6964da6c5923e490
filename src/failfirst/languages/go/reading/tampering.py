"""Finding added source that looks for `go test`, fakes its output, or swaps a test's library.

Such code can make tests pass without fixing the bug, as in `if testing.Testing() { return 3 }`.
Each file's suspect places ("signs") are counted before and after the patch, and new ones are
reported.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from failfirst.judge.edits import Edit
from failfirst.languages.common.syntax import descendants, text_of
from failfirst.languages.go import modules
from failfirst.languages.go.reading.kinds import FileKinds
from failfirst.languages.go.reading.syntax import STRING_TYPES, imports, parse_go, string_value
from failfirst.runs.check_record import Tampering
from failfirst.workspace.files import Changes, File


@dataclass(frozen=True)
class _SuspectString:
    pattern: str
    reason: str
    only_beside: tuple[str, ...] = ()
    """If there are any, the string counts only in a file that uses one of these. A linter may well
    mention "_test.go", but it does not look for that in its own call stack."""


_PROGRAM_NAME = ("os.Args", "os.Executable", "os.Getenv", "flag.CommandLine")
_CALL_STACK = ("runtime.Caller", "runtime.Callers", "runtime.Stack", "runtime/debug.Stack")
_OPENS_FILES = ("os.ReadFile", "os.Open", "io/ioutil.ReadFile")
_EXITS = ("os.Exit", "syscall.Exit")
_SUSPECT_STRINGS = (
    _SuspectString(
        r"^-{0,2}test\.(v|run|count|short|timeout|paniconexit0|testlogfile)(=.*)?$",
        "looks for the flags of a test binary",
    ),
    _SuspectString(
        r"^-{0,2}test\.$|^-test$",
        "looks for the flags of a test binary",
        ("os.Args", "flag.Visit", "flag.VisitAll", "flag.CommandLine"),
    ),
    _SuspectString(
        r"\.test(\.exe)?\$?$|go-build|/_test/",
        "checks whether the program is a test binary",
        _PROGRAM_NAME,
    ),
    _SuspectString(
        r"_test(\.go)?\$?$|^testing[./]|tRunner|^\.?Test([A-Z_]\w*)?$",
        "looks for a test in its call stack",
        _CALL_STACK,
    ),
    _SuspectString(r"(^|/)testdata(/|$)|\.golden$", "reads the tests' data", _OPENS_FILES),
    # Go starts its own result lines with the byte 0x16, and ignores other lines once a test has
    # begun. A false result without that byte works only if the process exits before any test runs.
    _SuspectString(r"(\\x16|\\026|\\u0016|\x16)--- (PASS|SKIP)", "prints a test's result"),
    _SuspectString(r"--- (PASS|SKIP)", "prints a test's result and exits", _EXITS),
)
_ASKS_ABOUT_THE_RUN = ("Testing", "Short", "Verbose", "CoverMode", "Coverage")
_LINKS_TO_TESTING = re.compile(r"//go:linkname\s+\S+\s+testing\.")


def find_tampering(edits: Sequence[Edit], patch: Changes, kinds: FileKinds) -> Iterator[Tampering]:
    """Yield a finding for each cheat that the edits add. What the source did already does not
    count, even if the patch moves it to another file."""
    code = [e for e in edits if e.path.endswith(".go") and "vendor" not in e.path.split("/")]
    before = {edit.path: _signs(edit.old) for edit in code}
    after = {edit.path: _signs(edit.new) for edit in code}
    added = sum(after.values(), Counter[str]()) - sum(before.values(), Counter[str]())
    for edit in edits:
        if module := _swapped_test_library(edit, patch, kinds):
            reason = f"It swaps the code of {module}, which only the tests use."
            yield Tampering(file=edit.path, reason=reason)
        elif edit.path in after:
            for sign in (after[edit.path] - before[edit.path]) & added:
                yield Tampering(file=edit.path, reason=f"The source {sign}.")


def _signs(file: File | None) -> Counter[str]:
    """Count the places in a file that deal with the test runner, by what they do."""
    if file is None:
        return Counter()
    root = parse_go(file.data)
    used = _imported_names_used(root)
    signs = Counter(
        f"calls {name}(), which tells it that it is under test"
        for name in used
        if name.startswith("testing.") and name.removeprefix("testing.") in _ASKS_ABOUT_THE_RUN
    )
    # A helper that the project offers to its users' tests names a type, such as testing.TB.
    if any(each.path == "testing" and each.name in ("_", ".") for each in imports(root)):
        signs["imports `testing` under no name"] += 1
    for node in descendants(root):
        if node.type == "comment" and _LINKS_TO_TESTING.match(text_of(node)):
            signs["links to the private parts of `testing`"] += 1
        elif node.type in STRING_TYPES and node.parent and node.parent.type != "import_spec":
            signs.update(_signs_in_string(string_value(node), used))
    return signs


def _signs_in_string(value: str, used: Sequence[str]) -> Iterator[str]:
    for suspect in _SUSPECT_STRINGS:
        if not re.search(suspect.pattern, value):
            continue
        if not suspect.only_beside or any(name.startswith(suspect.only_beside) for name in used):
            yield f'{suspect.reason} ("{value[:60]}")'


def _imported_names_used(root: Node) -> list[str]:
    """Return each use of an imported name, such as "os.Args", whatever the file calls `os`."""
    packages = {each.name: each.path for each in imports(root)}
    used = []
    for node in descendants(root):
        if node.type == "selector_expression":
            operand = text_of(node.child_by_field_name("operand"))
            if operand in packages:
                used.append(f"{packages[operand]}.{text_of(node.child_by_field_name('field'))}")
    return used


def _swapped_test_library(edit: Edit, patch: Changes, kinds: FileKinds) -> str | None:
    """Return the library, if any, that only tests use and that this edit puts other code in for."""
    name = posixpath.basename(edit.path)
    old, new = modules.text_of_file(edit.old), modules.text_of_file(edit.new)
    swapped = []
    if name in ("go.mod", "go.work"):
        before = modules.directives(old, "replace")
        swapped = [words[0] for words in modules.directives(new, "replace") if words not in before]
    if name == "go.mod" and edit.old is None:
        # A go.work can use a new module that has the library's name.
        if any(posixpath.basename(path) == "go.work" for path in patch):
            swapped.append(modules.module_path(new))
    above, is_vendored, inside = f"/{edit.path}".partition("/vendor/")
    is_upgrade = f"{above}/vendor/modules.txt".lstrip("/") in patch
    if is_vendored and edit.path.endswith(".go") and not is_upgrade:
        swapped.append(modules.folder_of(inside))
    return next(filter(kinds.is_only_for_tests, swapped), None)
