"""An edit to a Python file, with the syntax trees of the file before and after it."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from failfirst.judge.edits import Edit
from failfirst.languages.python import syntax
from failfirst.workspace.files import File


@dataclass(frozen=True)
class ParsedEdit(Edit):
    """One file before and after a patch. Each version is parsed when it is first needed."""

    parse: Callable[[bytes], ast.Module | None] = syntax.parse

    @cached_property
    def old_tree(self) -> ast.Module | None:
        """None if the file is new, is not Python, or does not parse."""
        return self._tree(self.old)

    @cached_property
    def new_tree(self) -> ast.Module | None:
        """None if the file is deleted, is not Python, or does not parse."""
        return self._tree(self.new)

    def adds(self, node: ast.AST) -> bool:
        """Return True if any line of this node of the new tree is added or changed."""
        first, last = getattr(node, "lineno", 0), getattr(node, "end_lineno", 0)
        return not self.added.isdisjoint(range(first, last + 1))

    @cached_property
    def is_only_comments(self) -> bool:
        """Whether the edit changes nothing but comments and layout."""
        old, new = self.old_tree, self.new_tree
        if self.old is None and new is not None and not self.path.endswith("__init__.py"):
            return not new.body
        if not (old and new and self.old and self.new) or self.old.mode != self.new.mode:
            return False
        return ast.dump(old) == ast.dump(new)

    def _tree(self, file: File | None) -> ast.Module | None:
        """Return a version's syntax tree, or None if it is missing, is not Python or does not
        parse."""
        return self.parse(file.data) if file and self.path.endswith(".py") else None
