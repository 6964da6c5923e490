"""Makes mutants: copies of a fix with one small mistake on an added line, such as `<=` for `<`.

A mutant that no test notices shows that the tests are weak. JavaScript, Go and Rust write their
operators alike, so one list of mutations serves all three.
"""

from collections.abc import Iterator

from tree_sitter import Node

from failfirst.judge.edits import Edit
from failfirst.languages.common.rules import LanguageRules, NodeTypes
from failfirst.languages.common.syntax import descendants, lines_of, replace_node, text_of
from failfirst.languages.hunks import shortened
from failfirst.protocols import Variant
from failfirst.runs.check_record import Change
from failfirst.workspace.files import File

_OTHER_OPERATOR = {
    "<": "<=",
    "<=": "<",
    ">": ">=",
    ">=": ">",
    "==": "!=",
    "!=": "==",
    "===": "!==",
    "!==": "===",
    "&&": "||",
    "||": "&&",
    "+": "-",
    "-": "+",
    "*": "/",
    "/": "*",
}
_OTHER_BOOLEAN = {"true": "false", "false": "true"}
_NUMBERS = ("number", "int_literal", "integer_literal")


def mutants(edit: Edit, rules: LanguageRules) -> Iterator[Variant]:
    """Yield copies of the edited file, each with one change to an added line."""
    root = rules.parse(edit.path, edit.new)
    if root is None or edit.new is None:
        return
    seen = {edit.new.data}
    for node in descendants(root, skip=rules.node_types.not_mutated):
        if edit.added.isdisjoint(lines_of(node)):
            continue
        for old, new in _mutations(node, rules.node_types):
            data = replace_node(edit.new.data, old, new)
            if lines_of(old).start not in edit.added or data in seen:
                continue
            seen.add(data)
            text = f"`{shortened(text_of(old))}` to `{shortened(new) or 'nothing'}`"
            change = Change(file=edit.path, line=lines_of(old).start, text=text)
            yield Variant(change, File(data, edit.new.mode))


def _mutations(node: Node, types: NodeTypes) -> Iterator[tuple[Node, str]]:
    """Yield pairs of a node, which is this one or a part of it, and the code to put there."""
    if node.type in types.conditionals:
        yield from _fixed_conditions(node)
    elif node.type in types.removable:
        yield node, ""
    elif node.type == "binary_expression":
        operator = text_of(node.child_by_field_name("operator"))
        left, right = node.child_by_field_name("left"), node.child_by_field_name("right")
        if operator in _OTHER_OPERATOR:
            yield node, f"{text_of(left)} {_OTHER_OPERATOR[operator]} {text_of(right)}"
    elif node.type == "unary_expression" and text_of(node).startswith(("!", "-")):
        yield node, text_of(node)[1:]
    elif node.type in _OTHER_BOOLEAN:
        yield node, _OTHER_BOOLEAN[node.type]
    elif node.type in _NUMBERS and text_of(node).isdecimal():
        yield node, str(int(text_of(node)) + 1)


def _fixed_conditions(conditional: Node) -> Iterator[tuple[Node, str]]:
    """Make a condition always true, and always false. The old condition stays in the code, because
    Go refuses to compile a variable that nothing uses."""
    condition = conditional.child_by_field_name("condition")
    if condition is None or condition.type.startswith("let_"):
        return
    if condition.type == "parenthesized_expression":
        condition = condition.named_children[0]
    yield condition, f"true || ({text_of(condition)})"
    yield condition, f"false && ({text_of(condition)})"
