"""Rearranging a reporter's tests, and finding the rest of the report that they use."""

import ast
import copy
import re
from collections.abc import Iterable, Sequence

from failfirst.languages.python.syntax import Function, called_name
from failfirst.repro.reading.pieces import Statement
from failfirst.repro.transcribe.scopes import bound, needed
from failfirst.repro.transcribe.script import is_test, rewritten

_APPLIES_TO_ALL = re.compile(r"pytestmark|def (setup|teardown|setUp|tearDown)|@.*autouse")


def support(tests: Sequence[Statement], steps: Sequence[Statement]) -> list[Statement]:
    """The steps that the tests use, fixtures included."""
    steps = [step for step in steps if not step.inline]
    own = {name for step in steps for name in bound(step.node)}
    first = tests[0]
    kept = {step for step in steps if _APPLIES_TO_ALL.match(step.source)}
    while True:
        wanted = _asked_for(step.node for step in (*tests, *kept)) & own
        more = {step for step in steps if bound(step.node) & wanted}
        # Such as `registry.add(Thing)`, between the definitions and the tests.
        above = (s for s in steps if s.block == first.block and s.start < first.start)
        more |= {step for step in above if not bound(step.node) and needed(step.node) & wanted}
        if more <= kept:
            return [step for step in steps if step in kept]
        kept |= more


def only(tests: Sequence[Statement], names: Iterable[str]) -> list[Statement]:
    """Without the tests that are not named. A name is `function` or `Class::method`."""
    parts = {part for name in names for part in name.split("::")}
    kept = []
    for test in (test for test in tests if bound(test.node) & parts):
        node = copy.deepcopy(test.node)
        if isinstance(node, ast.ClassDef):
            node.body = [inner for inner in node.body if not is_test(inner) or bound(inner) & parts]
        kept.append(_as_written_or(test, node))
    return kept


def as_method(test: Statement) -> str:
    assert isinstance(test.node, Function)
    return re.sub(rf"(def {test.node.name}\s*)\(\s*\)", r"\1(self)", test.source, count=1)


def _as_written_or(test: Statement, node: ast.stmt) -> Statement:
    """Writing a tree out loses the reporter's comments, so do that only after a change."""
    return test if ast.dump(node) == ast.dump(test.node) else rewritten(test, node)


def _asked_for(nodes: Iterable[ast.stmt]) -> set[str]:
    """pytest finds fixtures by parameter, and by the strings in `usefixtures`."""
    names = set()
    for node in nodes:
        names |= needed(node)
        for inner in ast.walk(node):
            if isinstance(inner, ast.arg) and inner.arg not in ("self", "cls"):
                names.add(inner.arg)
            elif called_name(inner) in ("usefixtures", "getfixturevalue"):
                names |= {str(n.value) for n in ast.walk(inner) if isinstance(n, ast.Constant)}
    return names
