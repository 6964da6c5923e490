"""Comparing two versions of a module, one *part* (a function or a statement) at a time.

Test selection uses this to learn which functions and names a patch changes, and so which tests it
can affect.
"""

import ast
import difflib
from collections.abc import Iterator
from dataclasses import dataclass, field

from failfirst.languages.python.names import Import, bound, own_nodes
from failfirst.languages.python.syntax import Function, first_line, is_docstring


@dataclass(frozen=True)
class Part:
    """A function, a class's heading, or another statement of a module or of a class."""

    owner: str
    """The dotted name of the class that the part is in. Empty at a module's top level."""
    code: str
    """A dump of the part's syntax tree, so that comments and layout do not count."""
    node: ast.stmt = field(compare=False)

    @property
    def lines(self) -> range:
        """The part's line numbers, with any decorators. For a class, they stop at the `class`
        line."""
        node = self.node
        first = first_line(node)
        last = node.lineno if isinstance(node, ast.ClassDef) else node.end_lineno or node.lineno
        return range(first, last + 1)

    @property
    def names(self) -> set[str]:
        """The names that it defines."""
        return {name for name in bound(self.node) if not name.startswith(".")}

    @property
    def heading(self) -> str:
        """A text that stands for a function's decorators, signature and docstring, but not the rest
        of its body. For any other kind of part, this is the same as `code`."""
        node = self.node
        if not isinstance(node, Function):
            return self.code
        pieces = [*node.decorator_list, node.args, *([node.returns] if node.returns else [])]
        docstring = ast.get_docstring(node, clean=False)
        return f"{type(node).__name__} {node.name} {list(map(ast.dump, pieces))} {docstring!r}"

    @property
    def mentions(self) -> set[str]:
        """Every name, attribute and name-like string in it."""
        found = set()
        for node in _own_code(self.node):
            if isinstance(node, ast.Name):
                found.add(node.id)
            elif isinstance(node, ast.Attribute):
                found.add(node.attr)
            elif isinstance(node, ast.arg):  # it may ask for a fixture
                found.add(node.arg)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                found.update(filter(str.isidentifier, node.value.split(".")))
        return found

    @property
    def only_defines_names(self) -> bool:
        """False if it is there for its effect, as `register(Csv)` and `sys.path[0] = "x"` are."""
        if is_docstring(self.node):
            return True
        for node in own_nodes(self.node):
            is_store = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
            if isinstance(node, ast.Expr) and not is_docstring(node):
                return False
            if is_store and not isinstance(node, ast.Name | ast.Tuple | ast.List | ast.Starred):
                return False
        return True


@dataclass(frozen=True)
class ModuleDiff:
    """The parts of a module that an edit keeps, removes and adds."""

    kept: list[tuple[Part, Part]]
    """Each part that has not changed, as it was and as it is."""
    removed: list[Part]
    added: list[Part]
    """A part that was edited or moved is both removed and added."""

    def redefined(self) -> list[Part]:
        """Return the removed and added parts, less the functions whose body alone has changed."""
        before, after = (
            [(part.owner, part.heading) for part in side if isinstance(part.node, Function)]
            for side in (self.removed, self.added)
        )
        moved = {part.code for part in self.removed} & {part.code for part in self.added}
        same_heading = set(before) & set(after)
        return [
            part
            for part in (*self.removed, *self.added)
            if (part.owner, part.heading) not in same_heading or part.code in moved
        ]

    def is_new(self, part: Part, name: str) -> bool:
        """Return True if the old version did not define this name in the part's class or module."""
        old_parts = [*self.removed, *(old for old, _ in self.kept)]
        return not any(old.owner == part.owner and name in old.names for old in old_parts)


def compare_modules(old: ast.Module | None, new: ast.Module | None) -> ModuleDiff:
    """Return which parts differ. None stands for a module that does not exist."""
    before, after = (list(parts_of(tree)) if tree else [] for tree in (old, new))
    diff = ModuleDiff([], [], [])
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag == "equal":
            diff.kept.extend(zip(before[old_start:old_end], after[new_start:new_end], strict=True))
        else:
            diff.removed.extend(before[old_start:old_end])
            diff.added.extend(after[new_start:new_end])
    return diff


def parts_of(scope: ast.Module | ast.ClassDef, owner: str = "") -> Iterator[Part]:
    """Yield the parts of a module or class in order. A class's members follow its heading."""
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            heading = [ast.dump(each) for each in _class_heading(node)]
            yield Part(owner, f"class {node.name} {heading}", node)
            yield from parts_of(node, f"{owner}.{node.name}".removeprefix("."))
        elif isinstance(node, Import):
            # One part a name, so that adding a name to an import leaves the others unchanged.
            for alias in node.names:
                single = type(node)(**{**vars(node), "names": [alias]})
                yield Part(owner, ast.dump(single), single)
        else:
            yield Part(owner, ast.dump(node), node)


def _class_heading(node: ast.ClassDef) -> list[ast.AST]:
    """Return a class's decorators, bases, keywords and type parameters."""
    return [*node.decorator_list, *node.bases, *node.keywords, *getattr(node, "type_params", ())]


def _own_code(node: ast.stmt) -> Iterator[ast.AST]:
    """Yield a statement's nodes. Of a class, only those of its heading."""
    for piece in _class_heading(node) if isinstance(node, ast.ClassDef) else [node]:
        yield from ast.walk(piece)
