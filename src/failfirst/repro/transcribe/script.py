"""The report's statements, sorted into imports, Django models, tests and steps to run."""

import ast
import copy
import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from failfirst.languages.python.syntax import Function
from failfirst.repro.reading.claims import Reading
from failfirst.repro.reading.pieces import Statement
from failfirst.repro.reading.scanner import MAX_STATEMENTS
from failfirst.repro.transcribe.catalogue import Catalogue
from failfirst.repro.transcribe.scopes import Definition, bound, needed

_MODEL_BASES = {"Model", "AbstractUser", "AbstractBaseUser", "User", "Group"}
_FIELD = re.compile(r"models\.(\w+Field|ForeignKey)\(")
# The test runner has done these, or they would end or stall the test.
_SESSION_CALLS = re.compile(
    r"(django\.setup|[\w.]*settings\.configure|(unittest|pytest)\.main|(sys\.)?exit|quit|input"
    r"|breakpoint|help|i?pdb\.set_trace|sys\.path\.\w+|os\.environ\.setdefault\(.DJANGO\w+.,)\W"
)


@dataclass
class Script:
    steps: list[Statement] = field(default_factory=list)
    imports: dict[str, list[str]] = field(default_factory=dict)
    """For each name, the report's own lines that import it."""
    stars: list[str] = field(default_factory=list)
    models: list[Statement] = field(default_factory=list)
    """Django models, with the definitions that they need."""
    tests: list[Statement] = field(default_factory=list)

    @property
    def statements(self) -> list[Statement]:
        return [*self.models, *self.steps, *self.tests]


def assemble(reading: Reading, catalogue: Catalogue, *, django: bool) -> Script:
    script = Script()
    for statement in _unwrapped(reading.statements[:MAX_STATEMENTS], reading):
        node = statement.node
        if isinstance(node, ast.Import | ast.ImportFrom):
            _take_import(script, node)
        elif is_test(node):
            if not any(bound(node) == bound(other.node) for other in script.tests):
                script.tests.append(statement)
        elif _belongs(statement, catalogue):
            script.steps.append(statement)
    script.steps = _in_running_order(script.steps)
    if django:
        _take_models(script, catalogue)
    defined = (s.node for s in script.statements if isinstance(s.node, Definition))
    for name in (node.name for node in defined):
        script.imports.pop(name, None)  # `from myapp.models import Book`, with Book shown above
    return script


def is_test(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        is_suite = node.name.startswith("Test") or "Test" in "".join(map(ast.unparse, node.bases))
        return is_suite and any(map(is_test, node.body))
    return isinstance(node, Function) and re.match(r"test($|_|[A-Z\d])", node.name) is not None


def rewritten(statement: Statement, node: ast.stmt) -> Statement:
    source = ast.unparse(ast.fix_missing_locations(node))
    return replace(statement, source=source, node=ast.parse(source).body[0])


def _unwrapped(statements: list[Statement], reading: Reading) -> Iterator[Statement]:
    """Open `if __name__ == "__main__":`."""
    for statement in statements:
        node = statement.node
        if isinstance(node, ast.If) and "__main__" in ast.unparse(node.test):
            for inner in node.body:
                opened = rewritten(statement, inner)
                reading.leads[opened] = reading.lead(statement)
                yield opened
        else:
            yield statement


def _take_import(script: Script, node: ast.Import | ast.ImportFrom) -> None:
    if isinstance(node, ast.ImportFrom) and (node.level or node.module == "__future__"):
        return
    for alias in node.names:
        if alias.name == "*" and isinstance(node, ast.ImportFrom):
            script.stars.append(str(node.module))
            continue
        single = copy.copy(node)
        single.names = [alias]
        lines = script.imports.setdefault(bound(alias).pop(), [])
        if ast.unparse(single) not in lines:
            lines.append(ast.unparse(single))


def _belongs(statement: Statement, catalogue: Catalogue) -> bool:
    node = statement.node
    if _SESSION_CALLS.match(statement.source) or "__file__" in needed(node):
        return False
    if isinstance(node, Function) and node.args.args and node.args.args[0].arg in ("self", "cls"):
        return False  # a method, quoted without its class
    return not (isinstance(node, Definition) and _quotes_the_project(node, catalogue))


def _quotes_the_project(node: Definition, catalogue: Catalogue) -> bool:
    """A copy of the project's code, or a proposed fix, must not stand in for the real thing."""
    ours = ast.unparse(node).splitlines()
    for theirs in catalogue.definitions(node.name):
        if isinstance(node, Function) and isinstance(theirs, Function):
            names = [[arg.arg for arg in function.args.args] for function in (node, theirs)]
            if names[0] == names[1] and len(node.name) > 2:
                return True
        matcher = difflib.SequenceMatcher(None, ours, ast.unparse(theirs).splitlines())
        if sum(block.size for block in matcher.get_matching_blocks()) > max(1, len(ours) / 2):
            return True
    return False


def _in_running_order(steps: list[Statement]) -> list[Statement]:
    """People often show the call first and the definition after. Mentions in prose go last, so
    that they cannot disturb the examples."""
    blocks = [step for step in steps if not step.inline]
    taken = {name for step in blocks for name in bound(step.node)}
    mentions = [step for step in steps if step.inline and not bound(step.node) & taken]
    ordered: list[Statement] = []
    pending = [*blocks, *mentions]

    def place(step: Statement) -> None:
        pending.remove(step)
        have = {name for earlier in ordered for name in bound(earlier.node)}
        for name in sorted(needed(step.node) - have - bound(step.node)):
            later = (s for s in pending if name in bound(s.node) and s.block != step.block)
            definition = next(later, None)
            if definition and (isinstance(definition.node, Definition) or definition.inline):
                place(definition)
        ordered.append(step)

    while pending:
        place(pending[0])
    return ordered


def _take_models(script: Script, catalogue: Catalogue) -> None:
    models: dict[str, Statement] = {}
    for step in list(script.steps):
        node = step.node
        if isinstance(node, ast.ClassDef) and _is_model(node, set(models), catalogue):
            step.is_model = True
            script.steps.remove(step)
            # The first of two versions counts, and an app's real model counts over the report's.
            if "django" in catalogue.packages or not catalogue.definitions(node.name):
                models.setdefault(node.name, step)
    wanted = {name for step in models.values() for name in needed(step.node)}
    last = max((step.start for step in models.values()), default=0)
    taken = list(models.values())
    for step in reversed(script.steps):
        if bound(step.node) & wanted and (step.start < last or isinstance(step.node, Definition)):
            wanted |= needed(step.node)
            taken.append(step)
    script.steps = [step for step in script.steps if step not in taken]
    script.models = _in_running_order(sorted(taken, key=lambda step: step.start))


def _is_model(node: ast.ClassDef, known: set[str], catalogue: Catalogue) -> bool:
    """By its ancestors, in the report and in the project, or for a library's, by its fields."""
    values = (line.value for line in node.body if isinstance(line, ast.Assign))
    if node.bases and any(_FIELD.match(ast.unparse(value)) for value in values):
        return True
    ancestors, pending = set[str](), [node]
    while pending:
        names = {ast.unparse(base).rpartition(".")[2] for base in pending.pop().bases} - ancestors
        if names & (_MODEL_BASES | known):
            return True
        ancestors |= names
        parents = (found for name in names for found in catalogue.definitions(name))
        pending += [parent for parent in parents if isinstance(parent, ast.ClassDef)]
    return False
