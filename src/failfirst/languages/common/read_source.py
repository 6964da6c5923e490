"""Reads the source files that a patch changes, in any language but Python.

The judge, which decides whether a patch is proven, calls this to look for cheats and to make
variants: copies of the fix that are wrong on purpose. `protocols.SourceReader` documents the
methods. An `Edit` is one file before (`old`) and after (`new`) the patch.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from failfirst.judge.edits import Edit
from failfirst.languages.common import mutants
from failfirst.languages.common.rules import LanguageRules
from failfirst.languages.common.syntax import descendants, lines_of, text_of
from failfirst.languages.hunks import undone_hunks
from failfirst.protocols import Statement, Variant
from failfirst.runs.check_record import Change, Tampering, Witness
from failfirst.workspace.files import Changes


@dataclass(frozen=True)
class CommonSourceReader:
    """Implements `protocols.SourceReader`."""

    rules: LanguageRules

    def is_code(self, path: str) -> bool:
        return self.rules.grammar(path) is not None

    def is_readable(self, edit: Edit) -> bool:
        """Return False if the edit brings a syntax error. A grammar can lag behind its language, so
        in a file that had errors already, only those on added lines count."""
        root = self.rules.parse(edit.path, edit.new)
        if root is None or not root.has_error:
            return True
        if self._breaks_the_syntax(edit):
            return False
        errors = (node for node in descendants(root) if node.is_error or node.is_missing)
        return all(edit.added.isdisjoint(lines_of(error)) for error in errors)

    def is_only_comments(self, edit: Edit) -> bool:
        old, new = self.rules.parse(edit.path, edit.old), self.rules.parse(edit.path, edit.new)
        if old is None or new is None:
            return False
        return self._meaning(old) == self._meaning(new)

    def _meaning(self, root: Node) -> tuple[list[str], list[str]]:
        """Return the tokens and the tree's shape: a line break alone can end a statement."""
        nodes = descendants(root, skip=("comment", "line_comment", "block_comment"))
        return self.rules.code_of(root), [node.type for node in nodes if node.is_named]

    def is_runner_code(self, edit: Edit) -> bool:
        return False

    def changed_names(self, edit: Edit) -> set[str]:
        root = self.rules.parse(edit.path, edit.old)
        changed_lines = edit.changed_old_lines
        return {
            text_of(node.child_by_field_name("name"))
            for node in (descendants(root) if root else ())
            if self.rules.is_definition(node)
            if not changed_lines.isdisjoint(lines_of(node))
        }

    def changed_statements(self, edit: Edit) -> list[Statement]:
        """These are used only to follow a trace, which no runner but Python's makes."""
        return []

    def tampering(self, edits: Sequence[Edit], patch: Changes) -> Iterable[Tampering]:
        # A syntax error garbles the tree around it, so that honest code can look like a cheat.
        # Such a patch is never proven anyway.
        return self.rules.tampering(list(filter(self.is_readable, edits)), patch)

    def can_skip_tests(self, edit: Edit) -> bool:
        return self.rules.can_skip_tests(edit)

    def undone_hunks(self, edit: Edit) -> Iterator[Variant]:
        for variant in self._with_the_same_tests(edit, undone_hunks(edit)):
            undoing = Edit(edit.path, old=edit.new, new=variant.file)
            if not self.is_only_comments(undoing) and not self._breaks_the_syntax(undoing):
                yield variant

    def mutants(self, edit: Edit) -> Iterator[Variant]:
        for variant in self._with_the_same_tests(edit, mutants.mutants(edit, self.rules)):
            if not self._breaks_the_syntax(Edit(edit.path, old=edit.new, new=variant.file)):
                yield variant

    def _with_the_same_tests(self, edit: Edit, variants: Iterable[Variant]) -> Iterator[Variant]:
        """Tests that sit inside a source file are no part of the fix, so no variant alters them."""
        for variant in variants:
            file = self.rules.mix(edit.path, code_from=variant.file, tests_from=edit.new)
            if file != edit.new:
                yield Variant(variant.change, file)

    def _breaks_the_syntax(self, edit: Edit) -> bool:
        old, new = self.rules.parse(edit.path, edit.old), self.rules.parse(edit.path, edit.new)
        return old is not None and new is not None and new.has_error and not old.has_error

    def shortcuts(
        self, edits: Sequence[Edit], witnesses: Sequence[Witness], files: Changes
    ) -> Iterable[Change]:
        return ()
