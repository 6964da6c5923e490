"""Recognising a test that fails whatever the project does, such as `assert 1 == 2`.

No fix could make it pass, so the gate, which accepts or rejects a newly written test, rejects it.
`sites` are the statements that were running when the test failed: the test's own, and then those in
its helpers.
"""

import ast
from collections.abc import Iterator, Sequence

from failfirst.languages.python.gate.assertions import always_fails, condition
from failfirst.languages.python.gate.data_flow import DataFlow
from failfirst.languages.python.gate.failure_site import FailureSite
from failfirst.languages.python.names import body_nodes, own_nodes
from failfirst.languages.python.syntax import called_name, is_assertion, is_checking_call


def why_unconditional(sites: Sequence[FailureSite], packages: Sequence[str]) -> str | None:
    """Return why the test cannot depend on the project's behaviour, or None if it may.

    The text is the rest of a sentence that starts with the test's name.
    """
    if not sites:
        return None
    test, *helpers = sites
    flow = DataFlow(test, packages)
    checked = [condition(test.statement) or test.statement]
    if flow.is_constant(list(_controlling_code(test))):
        is_direct = not any(node for site in helpers for node in _controlling_code(site))
        if flow.is_constant(checked) or (is_direct and always_fails(sites[-1].statement)):
            return (
                f"fails at line {test.statement.lineno} whatever the project does. Check what the "
                "project's own code returns or raises, not a constant, a copy or a mock."
            )
    if later := next(filter(None, map(_later_certain_failure, sites)), None):
        return f"could never pass, because line {later.lineno} always fails. Remove that line."
    if not flow.uses_project():
        return "never uses the project's code. Import it and call it."
    if flow.reads_source(checked):
        return "checks the text of the project's code. Call that code, and check what it does."
    return None


def _controlling_code(site: FailureSite) -> Iterator[ast.AST]:
    """Yield the code that decides whether the failing statement runs, and whether its exception
    escapes: conditions, loops, `try` bodies and early returns."""
    line = site.statement.lineno
    for node in site.around:
        if isinstance(node, ast.If | ast.While):
            yield node.test
        elif isinstance(node, ast.For | ast.AsyncFor):
            yield node.iter
        elif isinstance(node, ast.Match):
            yield node
        elif isinstance(node, ast.Try | ast.TryStar):
            if node.handlers and not any(last.lineno <= line for last in node.finalbody):
                yield from (tried for tried in node.body if tried.lineno <= line)
        elif isinstance(node, ast.With | ast.AsyncWith) and _may_swallow(node, site.statement):
            yield node
    for node in site.function.body:
        if any(jump.lineno < line for jump in _jumps(node)):
            yield node


def _jumps(node: ast.stmt) -> Iterator[ast.stmt]:
    """Yield each `return`, `continue` and `break` in a statement."""
    return (n for n in own_nodes(node) if isinstance(n, ast.Return | ast.Continue | ast.Break))


def _may_swallow(node: ast.With | ast.AsyncWith, statement: ast.stmt) -> bool:
    """Return True if the `with` block may catch the exception that `statement` raises."""
    managers = [item.context_expr for item in node.items]
    if any(is_checking_call(m) or called_name(m) == "suppress" for m in managers):
        return True
    # Handling that very exception may be the job of the project's manager.
    return isinstance(statement, ast.Raise) and not is_assertion(statement)


def _later_certain_failure(site: FailureSite) -> ast.stmt | None:
    """Return a statement after the failing one that would fail too, even with the bug fixed."""
    returns = [node.lineno for node in body_nodes(site.function) if isinstance(node, ast.Return)]
    later = (node for node in site.function.body if node.lineno > site.statement.lineno)
    certain = (node for node in later if node.lineno < min(returns, default=node.lineno + 1))
    return next(filter(always_fails, certain), None)
