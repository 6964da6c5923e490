"""Sorting a bug report's statements into imports, Django models, test functions and steps.

A step is any other statement that is worth running.

A statement is *inline* if it stands inside a sentence, and not in an example. The resulting
`Script` is what `trial.py` runs, and what tests are cut from.
"""

import ast
import copy
import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from failfirst.languages.python.syntax import Function
from failfirst.repro.reading.claims import Reading
from failfirst.repro.reading.pieces import ReportStatement
from failfirst.repro.reading.scanner import MAX_STATEMENTS
from failfirst.repro.transcribe.name_index import NameIndex
from failfirst.repro.transcribe.scopes import Definition, names_defined, names_read

_MODEL_BASES = {"Model", "AbstractUser", "AbstractBaseUser", "User", "Group"}
_FIELD = re.compile(r"models\.(\w+Field|ForeignKey)\(")
# The test runner has done these, or they would end or stall the test.
_CALLS_TO_SKIP = re.compile(
    r"(django\.setup|[\w.]*settings\.configure|(unittest|pytest)\.main|(sys\.)?exit|quit|input"
    r"|breakpoint|help|i?pdb\.set_trace|sys\.path\.\w+|os\.environ\.setdefault\(.DJANGO\w+.,)\W"
)


@dataclass
class Script:
    """A report's code, ready to run. `stars` names the modules of its `from x import *` lines."""

    steps: list[ReportStatement] = field(default_factory=list)
    imports: dict[str, list[str]] = field(default_factory=dict)
    """For each name, the report's own lines that import it."""
    stars: list[str] = field(default_factory=list)
    models: list[ReportStatement] = field(default_factory=list)
    """Django models, with the definitions that they need."""
    tests: list[ReportStatement] = field(default_factory=list)

    @property
    def statements(self) -> list[ReportStatement]:
        """Everything but the imports."""
        return [*self.models, *self.steps, *self.tests]


def assemble(reading: Reading, name_index: NameIndex, *, django: bool) -> Script:
    """Sort the report's statements into a script. Models are set apart only if `django` is True."""
    script = Script()
    for statement in _without_main_guard(reading.statements[:MAX_STATEMENTS], reading):
        node = statement.node
        if isinstance(node, ast.Import | ast.ImportFrom):
            _add_import(script, node)
        elif is_test(node):
            if not any(names_defined(node) == names_defined(other.node) for other in script.tests):
                script.tests.append(statement)
        elif _is_worth_running(statement, name_index):
            script.steps.append(statement)
    script.steps = _in_running_order(script.steps)
    if django:
        _separate_models(script, name_index)
    defined = (s.node for s in script.statements if isinstance(s.node, Definition))
    for name in (node.name for node in defined):
        script.imports.pop(name, None)  # `from myapp.models import Book`, with Book shown above
    return script


def is_test(node: ast.stmt) -> bool:
    """Return True for a test function, or a test class that has one."""
    if isinstance(node, ast.ClassDef):
        is_suite = node.name.startswith("Test") or "Test" in "".join(map(ast.unparse, node.bases))
        return is_suite and any(map(is_test, node.body))
    return isinstance(node, Function) and re.match(r"test($|_|[A-Z\d])", node.name) is not None


def rewritten(statement: ReportStatement, node: ast.stmt) -> ReportStatement:
    """Return a copy of the statement with `node` as its code."""
    source = ast.unparse(ast.fix_missing_locations(node))
    return replace(statement, source=source, node=ast.parse(source).body[0])


def _without_main_guard(
    statements: list[ReportStatement], reading: Reading
) -> Iterator[ReportStatement]:
    """Yield the statements, with `if __name__ == "__main__":` replaced by its body."""
    for statement in statements:
        node = statement.node
        if isinstance(node, ast.If) and "__main__" in ast.unparse(node.test):
            for inner in node.body:
                opened = rewritten(statement, inner)
                reading.stances[opened] = reading.stance_toward(statement)
                yield opened
        else:
            yield statement


def _add_import(script: Script, node: ast.Import | ast.ImportFrom) -> None:
    """Record one import line for each name. Relative and `__future__` imports are dropped."""
    if isinstance(node, ast.ImportFrom) and (node.level or node.module == "__future__"):
        return
    for alias in node.names:
        if alias.name == "*" and isinstance(node, ast.ImportFrom):
            script.stars.append(str(node.module))
            continue
        single = copy.copy(node)
        single.names = [alias]
        lines = script.imports.setdefault(names_defined(alias).pop(), [])
        if ast.unparse(single) not in lines:
            lines.append(ast.unparse(single))


def _is_worth_running(statement: ReportStatement, name_index: NameIndex) -> bool:
    """Return False for a statement that would disturb the test, or that only quotes code."""
    node = statement.node
    if _CALLS_TO_SKIP.match(statement.source) or "__file__" in names_read(node):
        return False
    if isinstance(node, Function) and node.args.args and node.args.args[0].arg in ("self", "cls"):
        return False  # a method, quoted without its class
    return not (isinstance(node, Definition) and _quotes_the_project(node, name_index))


def _quotes_the_project(node: Definition, name_index: NameIndex) -> bool:
    """Return True if the definition is a copy of the project's code, or a proposed fix to it.
    Running it would hide the real code."""
    report_lines = ast.unparse(node).splitlines()
    for real_definition in name_index.definitions(node.name):
        if isinstance(node, Function) and isinstance(real_definition, Function):
            names = [
                [arg.arg for arg in function.args.args] for function in (node, real_definition)
            ]
            if names[0] == names[1] and len(node.name) > 2:
                return True
        matcher = difflib.SequenceMatcher(
            None, report_lines, ast.unparse(real_definition).splitlines()
        )
        if sum(block.size for block in matcher.get_matching_blocks()) > max(
            1, len(report_lines) / 2
        ):
            return True
    return False


def _in_running_order(steps: list[ReportStatement]) -> list[ReportStatement]:
    """Return the steps with each definition before its first use, since people often show the call
    first. Code mentioned in prose goes last, where it cannot disturb the examples."""
    blocks = [step for step in steps if not step.inline]
    taken = {name for step in blocks for name in names_defined(step.node)}
    mentions = [step for step in steps if step.inline and not names_defined(step.node) & taken]
    ordered: list[ReportStatement] = []
    pending = [*blocks, *mentions]

    def place(step: ReportStatement) -> None:
        pending.remove(step)
        defined = {name for earlier in ordered for name in names_defined(earlier.node)}
        for name in sorted(names_read(step.node) - defined - names_defined(step.node)):
            later = (s for s in pending if name in names_defined(s.node) and s.block != step.block)
            definition = next(later, None)
            if definition and (isinstance(definition.node, Definition) or definition.inline):
                place(definition)
        ordered.append(step)

    while pending:
        place(pending[0])
    return ordered


def _separate_models(script: Script, name_index: NameIndex) -> None:
    """Move the Django models, and the steps that they need, into `script.models`."""
    models: dict[str, ReportStatement] = {}
    for step in list(script.steps):
        node = step.node
        if isinstance(node, ast.ClassDef) and _is_model(node, set(models), name_index):
            step.is_model = True
            script.steps.remove(step)
            # The first of two versions counts, and an app's real model counts over the report's.
            if "django" in name_index.packages or not name_index.definitions(node.name):
                models.setdefault(node.name, step)
    wanted = {name for step in models.values() for name in names_read(step.node)}
    last = max((step.start for step in models.values()), default=0)
    taken = list(models.values())
    for step in reversed(script.steps):
        if names_defined(step.node) & wanted and (
            step.start < last or isinstance(step.node, Definition)
        ):
            wanted |= names_read(step.node)
            taken.append(step)
    script.steps = [step for step in script.steps if step not in taken]
    script.models = _in_running_order(sorted(taken, key=lambda step: step.start))


def _is_model(node: ast.ClassDef, known: set[str], name_index: NameIndex) -> bool:
    """Return True if the class has model fields, or descends from a Django or a `known` model."""
    values = (line.value for line in node.body if isinstance(line, ast.Assign))
    if node.bases and any(_FIELD.match(ast.unparse(value)) for value in values):
        return True
    ancestors, pending = set[str](), [node]
    while pending:
        names = {ast.unparse(base).rpartition(".")[2] for base in pending.pop().bases} - ancestors
        if names & (_MODEL_BASES | known):
            return True
        ancestors |= names
        parents = (found for name in names for found in name_index.definitions(name))
        pending += [parent for parent in parents if isinstance(parent, ast.ClassDef)]
    return False
