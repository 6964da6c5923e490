"""Building the trees on which the judge runs tests.

A tree is the base with some files changed, such as "the base plus the new tests". Each tree is one
column of the outcome table. A "given" set of tests is one that came from outside the patch, with
--tests or from a sealed run.

The base is the code without the patch. The outcome table holds each test's results on each tree. A
sealed test is one that has passed the gate (gate.py). Hidden code is a file that runs in place of
the source or the runner, such as a compiled module.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from failfirst.judge.edits import edits_of, is_prose
from failfirst.judge.evidence import GivenTestSet, TestOrigin
from failfirst.judge.outcomes import file_of, without_case
from failfirst.judge.table.comparison import Definitions, TestSet
from failfirst.judge.table.runs import BASE, Tree
from failfirst.judge.table.table import OutcomeTable
from failfirst.protocols import Language, SplitPatch, TestDefinition, TestReader
from failfirst.runs.check_record import Tampering
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes, File


def without_source(
    given: GivenTestSet, base: Base, language: Language
) -> tuple[GivenTestSet, list[Tampering]]:
    """Return a given set with only its tests, and a finding for each source file that it edits."""
    if given.is_sealed:  # the gate has seen to it
        return given, []
    parts = language.split(given.changes)
    reason = "The test patch edits source. If this is test code, name it with --test-paths."
    tampering = [
        Tampering(file=edit.path, reason=reason)
        for edit in edits_of(base, {**parts.source, **parts.hidden_code})
        if not is_prose(edit.path) and not language.source.is_only_comments(edit)
    ]
    return replace(given, changes={**parts.tests, **parts.settings}), tampering


def added_to_suite(patch: Changes, given: Sequence[GivenTestSet]) -> Changes:
    """Return the given tests that can be applied on top of the patch, as `failfirst apply` would.

    A set that changes a file in another way than the patch does is run only on trees of its own.
    """
    added: dict[str, File | None] = {}
    for each in given:
        taken = {**added, **patch}
        if all(taken.get(path, file) == file for path, file in each.changes.items()):
            added.update(each.changes)
    return added


def given_test_set(given: GivenTestSet, source: Changes, language: Language) -> TestSet:
    """Return the two trees of a given set: without and with the patch's source. `source` includes
    whatever a build makes of it."""
    return TestSet(
        before=Tree.of(given.changes),
        after=Tree.of(language.combine(source, given.changes)),
        origin=given.origin,
        files=language.split(given.changes).test_files,
        named=given.named,
        oracle=given.oracle,
    )


def own_test_set(patch: Changes, parts: SplitPatch, added: Changes, products: Changes) -> TestSet:
    """Return the patch's own tests. They run under its settings, but never with hidden code."""
    visible = {path: file for path, file in patch.items() if path not in parts.hidden_code}
    return TestSet(
        before=Tree.of(added, parts.tests, parts.settings),
        after=Tree.of(added, visible, products),
        origin=TestOrigin.PATCH,
        files=parts.test_files,
    )


def read_definitions(
    tree: Tree, tests: Iterable[str], table: OutcomeTable, base: Base, reader: TestReader
) -> Definitions:
    """Return the code of the tests in the files that `tree` changes. `tests` are that tree's."""
    old = _definitions({path: base.read(path) for path in tree.changes}, table.suite(BASE), reader)
    # An old test that is no longer collected may still be there, and has then not been renamed.
    return Definitions(old, _definitions(tree.changes, [*tests, *old], reader))


def _definitions(
    files: Changes, tests: Iterable[str], reader: TestReader
) -> dict[str, TestDefinition]:
    """Return the code of those of the tests that are in `files`, by function id."""
    functions: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for test in tests:
        if file_of(test) in files:
            functions[file_of(test)][without_case(test)] = None
    definitions: dict[str, TestDefinition] = {}
    for path, names in functions.items():
        definitions.update(reader.definitions(path, files[path], names))
    return definitions
