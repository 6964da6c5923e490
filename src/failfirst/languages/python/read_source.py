"""Answers the judge's questions about the Python source that a patch changes.

The judge is the language-neutral part that decides a verdict. `protocols.SourceReader` describes
each method. Most of them parse the edit and hand it to the module that does the work. A *witness*
is a test that fails without the patch and passes with it.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from failfirst.judge.edits import Edit
from failfirst.judge.outcomes import file_of, without_case
from failfirst.languages.python import mutants, tampering
from failfirst.languages.python.definitions import find_function
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.parser import Parser
from failfirst.languages.python.shortcuts import shortcuts
from failfirst.languages.python.statements import changed_statements
from failfirst.languages.python.syntax import Function
from failfirst.protocols import Statement, Variant
from failfirst.runs.check_record import Change, Tampering, Witness
from failfirst.workspace.files import LINK, Changes

_SKIPS_A_TEST = re.compile(r"\b(skip|xfail|importorskip|skipTest)\(|SkipTest|Skipped|XFail")


@dataclass(frozen=True)
class PythonSourceReader:
    """Implements `protocols.SourceReader`."""

    files: PythonFiles
    parser: Parser
    runner_name: str

    def is_code(self, path: str) -> bool:
        return path.endswith(".py")

    def is_readable(self, edit: Edit) -> bool:
        """Return False only for a Python file whose new version does not parse."""
        if edit.new is None or edit.new.mode == LINK or not self.is_code(edit.path):
            return True
        return self.parser.parse(edit.new.data) is not None

    def is_only_comments(self, edit: Edit) -> bool:
        return self.parser.parsed(edit).is_only_comments

    def is_runner_code(self, edit: Edit) -> bool:
        return tampering.is_runner_code(self.files, self.parser.parsed(edit))

    def changed_names(self, edit: Edit) -> set[str]:
        """Return the functions, classes and top-level variables whose old lines the edit
        changes."""
        tree = self.parser.parsed(edit).old_tree
        names = set()
        for node in ast.walk(tree) if tree else ():
            lines = range(getattr(node, "lineno", 0), getattr(node, "end_lineno", 0) + 1)
            if edit.changed_old_lines.isdisjoint(lines):
                continue
            if isinstance(node, Function | ast.ClassDef) and not node.name.startswith("__"):
                names.add(node.name)
            elif isinstance(node, ast.Assign) and node.col_offset == 0:
                names.update(target.id for target in node.targets if isinstance(target, ast.Name))
        return names

    def changed_statements(self, edit: Edit) -> list[Statement]:
        return changed_statements(self.parser.parsed(edit))

    def tampering(self, edits: Sequence[Edit], patch: Changes) -> Iterator[Tampering]:
        parsed = [self.parser.parsed(edit) for edit in edits]
        return tampering.find_tampering(self.files, parsed, patch, self.runner_name)

    def can_skip_tests(self, edit: Edit) -> bool:
        """Return True if an added line calls `skip`, `xfail` or their like, unless the file is
        itself part of a test runner."""
        added = (edit.line(number) for number in edit.added)
        return any(map(_SKIPS_A_TEST.search, added)) and not self.is_runner_code(edit)

    def undone_hunks(self, edit: Edit) -> Iterator[Variant]:
        return mutants.undone_hunks(self.parser.parsed(edit))

    def mutants(self, edit: Edit) -> Iterator[Variant]:
        return mutants.mutants(self.parser.parsed(edit))

    def shortcuts(
        self, edits: Sequence[Edit], witnesses: Sequence[Witness], files: Changes
    ) -> Iterator[Change]:
        """Yield the added lines that look aimed at the witnesses' own values or exceptions."""
        tests = []
        for test in {without_case(witness.test) for witness in witnesses}:
            file = files.get(file_of(test))
            tree = self.parser.parse(file.data) if file else None
            if tree and (function := find_function(test.partition("::")[2], tree)):
                tests.append(function)
        return shortcuts([self.parser.parsed(edit) for edit in edits], tests, witnesses)
