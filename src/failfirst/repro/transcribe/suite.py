"""Helpers for test functions that a reporter wrote: pick some, and find the code that they use."""

import ast
import copy
import re
from collections.abc import Iterable, Sequence

from failfirst.languages.python.syntax import Function, called_name
from failfirst.repro.reading.pieces import ReportStatement
from failfirst.repro.transcribe.scopes import names_defined, names_read
from failfirst.repro.transcribe.script import is_test, rewritten

_APPLIES_TO_ALL = re.compile(r"pytestmark|def (setup|teardown|setUp|tearDown)|@.*autouse")


def support(
    tests: Sequence[ReportStatement], steps: Sequence[ReportStatement]
) -> list[ReportStatement]:
    """Return the steps (the report's other statements) that the tests use, fixtures included."""
    steps = [step for step in steps if not step.inline]
    own = {name for step in steps for name in names_defined(step.node)}
    first = tests[0]
    kept = {step for step in steps if _APPLIES_TO_ALL.match(step.source)}
    while True:
        wanted = _names_and_fixtures_used(step.node for step in (*tests, *kept)) & own
        more = {step for step in steps if names_defined(step.node) & wanted}
        # Such as `registry.add(Thing)`, between the definitions and the tests.
        above = (s for s in steps if s.block == first.block and s.start < first.start)
        more |= {
            step
            for step in above
            if not names_defined(step.node) and names_read(step.node) & wanted
        }
        if more <= kept:
            return [step for step in steps if step in kept]
        kept |= more


def only(tests: Sequence[ReportStatement], names: Iterable[str]) -> list[ReportStatement]:
    """Return just the named tests. A name is `function` or `Class::method`."""
    parts = {part for name in names for part in name.split("::")}
    kept = []
    for test in (test for test in tests if names_defined(test.node) & parts):
        node = copy.deepcopy(test.node)
        if isinstance(node, ast.ClassDef):
            node.body = [
                inner for inner in node.body if not is_test(inner) or names_defined(inner) & parts
            ]
        kept.append(_rewritten_if_changed(test, node))
    return kept


def as_method(test: ReportStatement) -> str:
    """Return a test function's source, with `self` added if it has no parameters."""
    assert isinstance(test.node, Function)
    return re.sub(rf"(def {test.node.name}\s*)\(\s*\)", r"\1(self)", test.source, count=1)


def _rewritten_if_changed(test: ReportStatement, node: ast.stmt) -> ReportStatement:
    """Return the test with `node` as its code. Rewriting loses comments, so an unchanged test is
    returned as it is."""
    return test if ast.dump(node) == ast.dump(test.node) else rewritten(test, node)


def _names_and_fixtures_used(nodes: Iterable[ast.stmt]) -> set[str]:
    """Return the names that the code reads, and the pytest fixtures that it asks for."""
    names = set()
    for node in nodes:
        names |= names_read(node)
        for inner in ast.walk(node):
            if isinstance(inner, ast.arg) and inner.arg not in ("self", "cls"):
                names.add(inner.arg)
            elif called_name(inner) in ("usefixtures", "getfixturevalue"):
                names |= {str(n.value) for n in ast.walk(inner) if isinstance(n, ast.Constant)}
    return names
