"""Writing the code that shows a change in behaviour: the call that differs, and its set-up.

A *mismatch* is one way in which a step differed without and with the patch. If the step is a call
of a watched function, the code is written from the arguments that the probe (failfirst's code in
the test process) saw. If it is a statement of a test, the code is cut from that test, with the
changed inputs of the *trial* that found it.
"""

import ast
import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from failfirst.languages.python import syntax
from failfirst.languages.python.behaviour.functions import SourceFunction
from failfirst.languages.python.behaviour.messages import ReportedStep, number_of, parameter_of
from failfirst.languages.python.behaviour.mismatches import ComparedTrial, Mismatch
from failfirst.languages.python.behaviour.numbered_code import NumberedCode
from failfirst.languages.python.behaviour.rewriting import is_check, seen_expressions
from failfirst.languages.python.running.probe.behaviour.literals import VALUE
from failfirst.languages.python.syntax import Function, called_name, is_checking_call, names_in

# A variable in the call is replaced by its value if that takes at most this many characters.
_MAX_INLINED = 200


@dataclass(frozen=True)
class CallScript:
    """Code that ends in the call which differs."""

    set_up: Sequence[ast.stmt]
    blocks: Sequence[ast.With]
    """The `with` blocks that the call is in, outermost first. Each body holds what comes before."""
    call: ast.expr | ast.stmt
    is_from_test: bool
    """Whether it is a part of the test, and needs that test's fixtures."""
    varied: Sequence[ast.stmt] = ()
    """The statements before the call in which the trial has changed something."""


def expression(source: str) -> ast.expr:
    """Parse text from the probe. What is not an expression becomes a string, and so stays text."""
    tree = syntax.parse(source)
    if tree and len(tree.body) == 1 and isinstance(tree.body[0], ast.Expr):
        return tree.body[0].value
    return ast.Constant(source)


def applied_to(source: str, value: ast.expr) -> ast.expr:
    """Parse an expression such as `len(__value__)`, and put `value` in place of `__value__`."""
    filled: ast.expr = _Inliner({VALUE: value}).visit(expression(source))
    return filled


class _Inliner(ast.NodeTransformer):
    """Replaces variables with the given expressions."""

    def __init__(self, values: Mapping[str, ast.expr]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        """Return the expression that replaces a variable which is read, or else the variable."""
        return self._values.get(node.id, node) if isinstance(node.ctx, ast.Load) else node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        return node  # before Python 3.12, not every literal can stand in an f-string


# A call of a watched function


def call_text(function: SourceFunction, module: str, step: ReportedStep) -> str:
    """Write a call from the arguments that the probe saw. An object is shown by its `repr`."""
    texts = {parameter_of(each.key): each.text for each in step.inputs}
    name = f"{module}.{function.name}"
    if function.is_method and texts:
        receiver = texts.pop(next(iter(texts)))
        if function.node.name == "__init__":
            name = name.removesuffix(".__init__")
        else:
            name = _attribute_of(receiver, function.node.name).removesuffix(".__new__")
    has_extras = any(key.count("*") == 1 and text != "()" for key, text in texts.items())
    arguments = []
    for parameter, text in texts.items():
        default = function.default(parameter)
        if parameter.startswith("*"):
            stars = "*" * parameter.count("*")
            if text != default:
                arguments.append(stars + text)
            has_extras = False
        elif has_extras or (default is None and _is_positional(parameter, function)):
            arguments.append(text)
        elif text != default:
            arguments.append(f"{parameter}={text}")
    return f"{name}({', '.join(arguments)})"


def _attribute_of(receiver: str, name: str) -> str:
    """Write `receiver.name`, with brackets around a receiver such as `x + 1`."""
    module = syntax.parse(receiver)
    match module.body if module else None:
        case [ast.Expr(ast.BinOp() | ast.UnaryOp() | ast.BoolOp() | ast.Compare())]:
            return f"({receiver}).{name}"
    return f"{receiver}.{name}"


def _is_positional(parameter: str, function: SourceFunction) -> bool:
    """Return True unless the parameter is keyword-only."""
    return parameter not in [each.arg for each in function.node.args.kwonlyargs]


def direct_script(function: SourceFunction, module: str, step: ReportedStep) -> CallScript | None:
    """Return a script that makes the call by itself, or None if it needs an object."""
    is_constructor = function.node.name == "__init__"
    arguments = step.inputs[1:] if is_constructor else step.inputs
    if any(each.kind != "literal" for each in arguments):
        return None
    call = expression(call_text(function, module, step))
    return CallScript([ast.Import([ast.alias(module)])], [], call, is_from_test=False)


# A statement of a test


def script_from_test(
    compared: ComparedTrial, mismatch: Mismatch, test: Function, numbered: NumberedCode
) -> CallScript:
    """Return the test up to the statement that differs, with the trial's changes and with none of
    its assertions. Of a loop or a branch around that statement, only the way taken is kept."""
    statement = numbered.node(mismatch.step)
    assert isinstance(statement, ast.stmt)
    applier = _TrialApplier(compared, numbered)
    old, new = compared.pairs[mismatch.step]
    same = {name: text for name, text in new.names.items() if old.names.get(name) == text}

    set_up: list[ast.stmt] = []
    blocks: list[ast.With] = []
    varied: list[ast.stmt] = []
    body = set_up
    for node, earlier in _enclosing_statements(statement, test, numbered):
        for original in (each for part in earlier for each in _without_checks(part)):
            body.append(applier.changed(original))
            if ast.dump(body[-1]) != ast.dump(original):
                varied.append(body[-1])
        if node is statement:
            break
        if isinstance(node, ast.With) and not _is_checking_block(node):
            blocks.append(ast.With([applier.changed(item) for item in node.items], []))
            body = blocks[-1].body
        elif isinstance(node, ast.For):
            values = _loop_values(node, compared, mismatch.step)
            body += assignments(values) or [_first_turn(applier.changed(node))]

    seen = numbered.tests.nodes.get(int(mismatch.label)) if mismatch.label.isdecimal() else None
    call = applier.changed(seen or _acting_part(statement))
    inlined = {name: expression(text) for name, text in same.items() if len(text) <= _MAX_INLINED}
    return CallScript(
        set_up, blocks, _Inliner(inlined).visit(call), is_from_test=True, varied=varied
    )


def _acting_part(statement: ast.stmt) -> ast.AST:
    """Return the part of a statement that calls the project, for a mismatch that names no part."""
    seen = seen_expressions(statement)
    calls = [each for each in seen if any(isinstance(n, ast.Call) for n in ast.walk(each))]
    if calls and (len(seen) == 1 or is_check(statement)):
        return calls[0]
    if isinstance(statement, ast.Assert):
        return statement.test
    return statement.value if isinstance(statement, ast.Expr) else statement


def _enclosing_statements(
    statement: ast.AST, test: Function, numbered: NumberedCode
) -> list[tuple[ast.AST, list[ast.stmt]]]:
    """Return each statement that contains `statement`, outermost first and ending with itself. Each
    comes with the statements before it in its block."""
    way = []
    node = statement
    while node is not test and node in numbered.tests.parents:
        parent = numbered.tests.parents[node]
        for _, block in ast.iter_fields(parent):
            if isinstance(block, list) and isinstance(node, ast.stmt) and node in block:
                way.append((node, block[: block.index(node)]))
        node = parent
    return list(reversed(way))


def _is_checking_block(node: ast.With) -> bool:
    """Return True for a block such as `with pytest.raises(...)` or `with self.subTest(...)`."""
    calls = (item.context_expr for item in node.items)
    return any(is_checking_call(call) or called_name(call) == "subTest" for call in calls)


def _without_checks(statement: ast.stmt) -> Iterator[ast.stmt]:
    """Yield what a statement does besides checking. `assert stack.pop() == 1` still has to pop."""
    if is_check(statement):
        for each in seen_expressions(statement):
            if isinstance(each, ast.Call) and isinstance(each.func, ast.Attribute):
                yield ast.Expr(each)
    elif isinstance(statement, Function | ast.ClassDef):
        yield statement
    elif not syntax.is_docstring(statement):
        if not any(map(syntax.is_assertion, ast.walk(statement))):
            yield statement


def _loop_values(loop: ast.For, compared: ComparedTrial, step: str) -> dict[str, str]:
    """Return the literals that a loop's variables last had, up to a step."""
    values: dict[str, str] = {}
    for each in compared.after.steps:
        values.update(each.names)
        if each.key == step:
            break
    return {name: values[name] for name in sorted(names_in([loop.target])) if name in values}


def _first_turn(loop: ast.For) -> ast.stmt:
    """Return a statement that gives a loop's variables their first values."""
    return ast.Assign([loop.target], applied_to(f"next(iter({VALUE}))", loop.iter), lineno=0)


def assignments(values: Mapping[str, str]) -> list[ast.stmt]:
    """Return `name = value` for each name and the source of its value."""
    return [
        ast.Assign([ast.Name(name, ast.Store())], expression(text), lineno=0)
        for name, text in values.items()
        if name.isidentifier()
    ]


class _TrialApplier:
    """Copies parts of a test, with a trial's changes in them."""

    def __init__(self, compared: ComparedTrial, numbered: NumberedCode) -> None:
        self._numbers = numbered.tests.numbers
        self._changes = compared.trial.changes

    def changed(self, node: ast.AST) -> Any:
        """Return a copy of the node, with the trial's values in place of the test's own."""
        result: Any = copy.copy(node)
        for name, value in ast.iter_fields(node):
            if isinstance(value, ast.AST):
                setattr(result, name, self.changed(value))
            elif isinstance(value, list):
                items = [
                    self.changed(each) if isinstance(each, ast.AST) else each for each in value
                ]
                setattr(result, name, items)
        for key, source in self._changes:
            option = parameter_of(key)
            if option and isinstance(node, ast.Call) and isinstance(result, ast.Call):
                if number_of(key) == self._numbers.get(node.func):
                    result.keywords.append(ast.keyword(option, expression(source)))
            elif not option and number_of(key) == self._numbers.get(node):
                result = applied_to(source, result)
        return result


def shown_set_up(script: CallScript) -> list[str]:
    """Return the lines that a reader needs in order to understand the call."""
    needed = needed_set_up(script)
    lines = [ast.unparse(ast.fix_missing_locations(s)) for s in script.set_up if s in needed]
    for block in script.blocks:
        lines.append(f"with {', '.join(map(ast.unparse, block.items))}:")
        lines += [ast.unparse(ast.fix_missing_locations(s)) for s in block.body if s in needed]
    return lines


def needed_set_up(script: CallScript) -> list[ast.stmt]:
    """Return the statements of the set-up that make or change what the call uses."""
    needed = names_in([script.call, *(item for block in script.blocks for item in block.items)])
    kept = []
    statements = [*script.set_up, *(each for block in script.blocks for each in block.body)]
    for statement in reversed(statements):
        if statement in script.varied or _changed_names(statement) & needed:
            kept.append(statement)
            needed |= names_in([statement])
    return list(reversed(kept))


def _changed_names(statement: ast.stmt) -> set[str]:
    """Return the names that a statement binds, and those of the objects that it may change."""
    if isinstance(statement, Function | ast.ClassDef):
        return {statement.name}
    names = set()
    for node in ast.walk(statement):
        if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            names |= names_in([node])
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        call = statement.value
        names |= names_in(each for each in call.args if isinstance(each, ast.Name))
        if isinstance(call.func, ast.Attribute):
            names |= names_in([call.func])
    return names
