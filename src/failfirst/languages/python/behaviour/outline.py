"""Reducing a module to an *outline*: the list of statements in each function and class.

Layout, docstrings and annotations are left out. So comparing the outlines of two versions finds
only changes to code that runs.
"""

import ast
import copy
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from failfirst.languages.python.running.probe.behaviour.source_hooks import function_name
from failfirst.languages.python.syntax import Function, is_docstring

_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")


@dataclass(frozen=True)
class OutlineEntry:
    """One statement. Of a compound statement, only its heading."""

    block: str
    """The blocks that lead to it from its scope, such as "body/orelse/"."""
    code: str
    """Equal for statements that do the same thing."""
    heading: ast.AST = field(compare=False)
    node: ast.AST = field(compare=False)

    @property
    def line(self) -> int:
        return getattr(self.node, "lineno", 1)

    @property
    def column(self) -> int:
        return getattr(self.node, "col_offset", 0)

    @property
    def is_plain_statement(self) -> bool:
        """Return False for a definition, an `except` or a `case`."""
        is_definition = isinstance(self.node, Function | ast.ClassDef)
        return isinstance(self.node, ast.stmt) and not is_definition

    @property
    def defined_names(self) -> set[str]:
        """The names that the statement defines, imports or assigns."""
        heading = self.heading
        if isinstance(heading, Function | ast.ClassDef):
            return {heading.name}
        if isinstance(heading, ast.Import | ast.ImportFrom):
            return {(alias.asname or alias.name).partition(".")[0] for alias in heading.names}
        targets = (each for each in ast.walk(heading) if isinstance(each, ast.Name))
        return {each.id for each in targets if isinstance(each.ctx, ast.Store)}

    @property
    def is_declaration(self) -> bool:
        """Return True if it hardly matters where in its block the statement stands."""
        return isinstance(self.node, Function | ast.ClassDef | ast.Import | ast.ImportFrom)


Outline = dict[str, list[OutlineEntry]]
"""The statements of each scope, by its name. The module's is "", and a function's begins with the
function's own heading."""


def outline(tree: ast.Module | None) -> Outline:
    """Return a module's outline. It is empty for None, which stands for a missing file."""
    scopes: Outline = defaultdict(list)
    if tree:
        _add_block(scopes, tree.body, (), "", "")
    return dict(scopes)


def _add_block(
    scopes: Outline, block: Sequence[ast.AST], path: tuple[str, ...], scope: str, at: str
) -> None:
    """Add a block's statements, and those nested in them, to `scopes`.

    `path` has the names of the classes and functions around the block. `scope` is the key to add
    under, and `at` names the blocks that lead from that scope to this one.
    """
    is_in_function = bool(scopes.get(scope)) and isinstance(scopes[scope][0].node, Function)
    for node in block:
        if _does_nothing(node, is_in_function):
            continue
        if _is_for_type_checkers(node):
            _add_block(scopes, getattr(node, "orelse", []), path, scope, at)
        elif isinstance(node, Function | ast.ClassDef):
            name = ".".join([*path, node.name])
            if isinstance(node, Function):
                name = function_name(list(path), node)
            entry = _entry(node, node, "")
            scopes[scope].append(entry)
            scopes[name].append(entry)
            _add_block(scopes, node.body, (*path, node.name), name, "")
        else:
            scopes[scope] += [_entry(each, node, at) for each in _forms(node, is_in_function)]
            for name in _BLOCKS:
                _add_block(scopes, getattr(node, name, []), path, scope, f"{at}{name}/")


def _does_nothing(node: ast.AST, is_in_function: bool) -> bool:
    """Return True for a statement with no effect, such as a docstring, `pass` or an overload."""
    if isinstance(node, ast.AnnAssign):
        return is_in_function and node.value is None
    if isinstance(node, Function):
        return any(ast.unparse(each).endswith("overload") for each in node.decorator_list)
    if isinstance(node, ast.ImportFrom):
        return node.module == "__future__"
    return is_docstring(node) or isinstance(node, ast.Pass)


def _is_for_type_checkers(node: ast.AST) -> bool:
    """Return True for `if TYPE_CHECKING:`."""
    if not isinstance(node, ast.If) or not isinstance(node.test, ast.Name | ast.Attribute):
        return False
    return ast.unparse(node.test).endswith("TYPE_CHECKING")


def _forms(node: ast.AST, is_in_function: bool) -> list[ast.AST]:
    """Return a statement in its simplest form. An import of several names becomes several."""
    if isinstance(node, ast.ImportFrom):
        return [ast.ImportFrom(node.module, [alias], node.level) for alias in node.names]
    if isinstance(node, ast.Import):
        return [ast.Import([alias]) for alias in node.names]
    # In a class an annotation can matter, as it does to a dataclass.
    if isinstance(node, ast.AnnAssign) and node.value and is_in_function:
        return [ast.Assign([node.target], node.value)]
    return [node]


def _entry(form: ast.AST, node: ast.AST, at: str) -> OutlineEntry:
    """Return the entry for `node`: its simplest `form`, without its body or annotations."""
    heading = copy.copy(form)
    for name in _BLOCKS:
        if hasattr(heading, name):
            setattr(heading, name, [])
    if isinstance(heading, Function):
        heading.returns, heading.args = None, copy.deepcopy(heading.args)
        for each in ast.walk(heading.args):
            if isinstance(each, ast.arg):
                each.annotation = None
    return OutlineEntry(at, ast.dump(heading).replace(", kind='u'", ""), heading, node)
