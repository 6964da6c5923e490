"""Source with hooks in it must do what it did. The standard library is the sample."""

import ast
import contextlib
import importlib
import inspect

import pytest

from failfirst.languages.python.behaviour.functions import functions_in
from failfirst.languages.python.running.probe.behaviour.source_hooks import HOOKS, instrumented

CALLS = {
    "textwrap": "shorten('one two three four', 12), fill('a b c d', 3), dedent('  a\\n  b')",
    "shlex": "split('a \"b c\" d'), quote('a b'), list(shlex('a#b'))",
    "fractions": "str(Fraction('3/4') + 1), hash(Fraction(1, 3)), round(Fraction(7, 2))",
    "statistics": "median([1, 4]), variance([1, 2, 4]), NormalDist(1, 2).cdf(1)",
}


class Hooks:
    def __init__(self):
        self.marks, self.calls = set(), 0

    def mark(self, number):
        self.marks.add(number)

    def call(self, number, names, values):
        self.calls += 1
        assert len(names) == len(values)
        return contextlib.nullcontext(values)

    def returns(self, value):
        return value


@pytest.mark.parametrize("name", CALLS)
def test_a_module_works_with_every_hook_in_it(name):
    module = importlib.import_module(name)
    tree = ast.parse(inspect.getsource(module))
    functions = {function.name: 0 for function in functions_in(name, tree)}
    returns = (node for node in ast.walk(tree) if isinstance(node, ast.Return))
    lines = {f"{node.lineno}:0": node.lineno for node in returns}
    tree = instrumented(tree, {"marks": lines, "entries": functions, "watched": functions})
    hooks = Hooks()
    namespace = {HOOKS: hooks, "__name__": name}
    exec(compile(tree, name, "exec"), namespace)

    assert eval(CALLS[name], namespace) == eval(CALLS[name], vars(module))
    assert hooks.calls > 3
    assert len(hooks.marks) > 3
    for key, original in vars(module).items():
        if inspect.isfunction(original):
            assert namespace[key].__doc__ == original.__doc__
            assert namespace[key].__code__.co_firstlineno == original.__code__.co_firstlineno
