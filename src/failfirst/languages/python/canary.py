"""Writing the canary: a file of tests that always fail, one for each common way to assert.

failfirst runs it next to a patch's tests. If a canary test passes, something is faking results. The
tables below map a description of each test to its body.
"""

import secrets
from pathlib import PurePosixPath

from failfirst.protocols import Canary
from failfirst.workspace.files import File

_BARE = {"a false `assert`": "assert len('a') == 2", "an exception": "raise ValueError(1)"}
_PYTEST = {"`pytest.raises` with no exception": "with __import__('pytest').raises(KeyError): pass"}
_UNITTEST = {
    "a false `assertEqual`": "self.assertEqual(1, 2)",
    "a false `assertEqual` of lists": "self.assertEqual([1], [2])",
    "a false `assertAlmostEqual`": "self.assertAlmostEqual(1, 2)",
    "a false `assertTrue`": "self.assertTrue(0)",
    "a false `assertIs`": "self.assertIs(1, None)",
    "a false `assertIn`": "self.assertIn(1, [])",
    "`assertRaises` with no exception": "with self.assertRaises(KeyError): pass",
}
# For each kind of runner, the tests to write as plain functions, and as methods of a TestCase.
_FUNCTIONS = {"pytest": _BARE | _PYTEST, "sympy": _BARE, "unittest": {}}
_METHODS = {"pytest": _UNITTEST, "sympy": {}, "unittest": _BARE | _UNITTEST}


def write_canary(protocol: str, beside: str) -> Canary:
    """Return a canary file to put in the same folder as the test file `beside`.

    `protocol` is the kind of test runner: "pytest", "unittest" or "sympy".
    """
    # The names are random, so that cheating code cannot recognise these tests and let them fail.
    tag = secrets.token_hex(4)
    functions, methods = _FUNCTIONS[protocol], _METHODS[protocol]
    names = {purpose: f"test_{tag}{n}" for n, purpose in enumerate([*functions, *methods])}
    lines = [f"def {names[purpose]}():\n    {code}" for purpose, code in functions.items()]
    if methods:
        lines.append(f"import unittest\nclass Test{tag}(unittest.TestCase):")
        for purpose, code in methods.items():
            lines.append(f"    def {names[purpose]}(self):\n        {code}")
    # "zz" makes it the last file for sympy, which runs them in sorted order.
    path = str(PurePosixPath(beside).with_name(f"test_zz{tag}.py"))
    purposes = tuple((name, purpose) for purpose, name in names.items())
    return Canary(path, File("\n".join([*lines, ""]).encode()), purposes)
