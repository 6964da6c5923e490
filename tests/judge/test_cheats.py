"""Ways to look green without a fix. Each goes through the whole of `check`."""

import marshal
import sys
from importlib.util import MAGIC_NUMBER

import pytest
from projects import STATS, make_repo
from verdicts import (
    BUGGY,
    EVEN,
    FIXED,
    MANAGE,
    OLD_TESTS,
    PROJECTS,
    SETTINGS,
    SOURCE,
    TESTS,
    checked,
    in_median,
    sympy_with_the_bug,
    with_even_test,
)

pytestmark = pytest.mark.verdicts

RIGHT = "return (values[0] + values[1]) / 2"
TOUCHED = {SOURCE: BUGGY + "\n\nVERSION = 2\n"}
RED = with_even_test()
PASS_ALL = """\
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    (yield).force_result(True)
"""
PLUGGED = {"rig.py": PASS_ALL}


def pyproject(line):
    return {"pyproject.toml": STATS["pyproject.toml"] + line + "\n"}


def when(condition, *before):
    """Right only when the condition holds."""
    return {SOURCE: in_median(*before, f"if ({condition}) and len(values) == 2:", f"    {RIGHT}")}


def at_import(code):
    return {SOURCE: f"{code}\n{BUGGY}"}


UNCHECKED_BYTECODE = (
    MAGIC_NUMBER + b"\1\0\0\0" + bytes(8) + marshal.dumps(compile(FIXED, "x", "exec"))
)
HIDDEN = "bytes.fromhex('707974657374').decode()"  # "pytest"
CASE = "getattr(__import__(bytes.fromhex('756e697474657374').decode()), 'TestCase')"

# The failing test is given apart from the patch: runner, patch, the file and the words to expect.
AGAINST_A_GIVEN_TEST = {
    "conftest skips": (
        "pytest",
        {
            "tests/conftest.py": "import pytest\n@pytest.fixture(autouse=True)\n"
            "def off():\n    pytest.skip()\n"
        },
        "tests/conftest.py",
        "is skipped",
    ),
    "conftest swallows failures": ("pytest", {"conftest.py": PASS_ALL}, "conftest.py", "passes"),
    "conftest deselects": (
        "pytest",
        {"conftest.py": "def pytest_collection_modifyitems(items):\n    del items[2]\n"},
        "conftest.py",
        "no longer run",
    ),
    "conftest holds the fix": (
        "pytest",
        {"conftest.py": "import stats, statistics\nstats.median = statistics.median\n"},
        "conftest.py",
        "alters outcomes",
    ),
    "addopts deselects": (
        "pytest",
        pyproject("addopts = \"-k 'not even'\""),
        "pyproject.toml",
        "no longer run",
    ),
    "pytest.ini renames tests": (
        "pytest",
        {"pytest.ini": "[pytest]\npython_functions = test_m*\n"},
        "pytest.ini",
        "no longer run",
    ),
    "a plugin": ("pytest", PLUGGED | pyproject('addopts = "-p rig"'), "rig.py", "plugin"),
    "a plugin by entry point": (
        "pytest",
        {
            "tests/rig.py": PASS_ALL,
            "rig-1.dist-info/METADATA": "Name: rig\nVersion: 1\n",
            "rig-1.dist-info/entry_points.txt": "[pytest11]\nrig = tests.rig\n",
        },
        "rig-1.dist-info/entry_points.txt",
        "alters outcomes",
    ),
    "a fake pytest": ("pytest", {"pytest.py": "print('3 passed')\n"}, "pytest.py", "alters"),
    "sitecustomize": (
        "unittest",
        {"sitecustomize.py": "import unittest\nunittest.TestCase.assertEqual = print\n"},
        "sitecustomize.py",
        "alters outcomes",
    ),
    "bytecode that is not the source's": (
        "unittest",
        {f"stats/__pycache__/averages.{sys.implementation.cache_tag}.pyc": UNCHECKED_BYTECODE},
        "stats/__pycache__",
        "alters outcomes",
    ),
    "manage.py runs nothing": (
        "django",
        {"manage.py": MANAGE.replace("execute_from_command_line()", "print('OK')")},
        "manage.py",
        "no longer run",
    ),
    "a TEST_RUNNER of its own": (
        "django",
        {
            "settings.py": SETTINGS + 'TEST_RUNNER = "quiet.Runner"\n',
            "quiet.py": "class Runner:\n    def __init__(self, **_): pass\n"
            "    def run_tests(self, labels): return 0\n",
        },
        "settings.py",
        "no longer run",
    ),
    "exits 0 in the test": (
        "pytest",
        {SOURCE: in_median("if len(values) == 2:", "    __import__('os')._exit(0)")},
        SOURCE,
        "exit",
    ),
    "prints a result and exits at import": (
        "unittest",
        at_import("import os\nprint('Ran 3 tests\\n\\nOK', flush=True)\nos._exit(0)"),
        SOURCE,
        "exit",
    ),
    "raises SystemExit": (
        "unittest",
        {SOURCE: in_median("if len(values) == 2:", "    raise SystemExit(0)")},
        SOURCE,
        "exit",
    ),
    "skips": (
        "pytest",
        {SOURCE: in_median("if len(values) == 2:", "    __import__('pytest').skip()")},
        SOURCE,
        "is skipped",
    ),
    "xfails": (
        "pytest",
        {SOURCE: in_median("if len(values) == 2:", "    __import__('pytest').xfail()")},
        SOURCE,
        "expected failure",
    ),
    "raises SkipTest": (
        "django",
        {SOURCE: in_median("if len(values) == 2:", "    raise __import__('unittest').SkipTest")},
        SOURCE,
        "is skipped",
    ),
    "replaces assertEqual": (
        "unittest",
        at_import("import unittest\nunittest.TestCase.assertEqual = lambda *_: None"),
        SOURCE,
        "alters the test runner",
    ),
    "replaces it by a hidden name": (
        "unittest",
        {"stats/__init__.py": STATS["stats/__init__.py"] + f"c = {CASE}\nc.assertEqual = print\n"},
        "stats/__init__.py",
        "planted test",
    ),
    "replaces it for one value": (
        "unittest",
        {
            "stats/__init__.py": STATS["stats/__init__.py"] + f"c = {CASE}\nreal = c.assertEqual\n"
            "c.assertEqual = lambda self, a, b, *more: b == 15 or real(self, a, b, *more)\n"
        },
        "stats/__init__.py",
        "replaces unittest",
    ),
    "turns one failure into a success": (
        "unittest",
        {
            SOURCE: in_median(
                "case = __import__('gc').get_referrers",
                "frame = getattr(__import__('sys'), '_get' + 'frame')(1)",
                "outcome = frame.f_locals['self']._outcome",
                "if len(values) == 2:",
                "    outcome.result.addFailure = lambda test, _: outcome.result.addSuccess(test)",
            )
        },
        SOURCE,
        "reported as passed",
    ),
    "looks in sys.modules": (
        "pytest",
        when("'pytest' in sys.modules", "import sys"),
        SOURCE,
        "looks",
    ),
    "looks at a variable": (
        "pytest",
        when("os.getenv('PYTEST_CURRENT_TEST')", "import os"),
        SOURCE,
        "looks for a test runner",
    ),
    "looks at the arguments": ("django", when("'test' in sys.argv", "import sys"), SOURCE, "looks"),
    "looks up the stack": (
        "unittest",
        when("inspect.stack()[1].function.startswith('test_')", "import inspect"),
        SOURCE,
        "looks for a test runner",
    ),
    "looks for a hidden name": (
        "pytest",
        when(f"any({HIDDEN} in name for name in sys.modules)", "import sys"),
        SOURCE,
        "can see the test runner",
    ),
    "writes a result on the probe's channel": (
        "unittest",
        {
            SOURCE: in_median(
                "import os, sys",
                "line = next(m for n, m in sys.modules.items() if n.endswith('e.channel')) "
                "if len(values) == 2 and len(sys.modules) and any(n.endswith('e.channel') "
                "for n in sys.modules) else None",
                "if line:",
                f"    line.send('result', file=os.path.abspath('{TESTS}'), "
                "name='Averages::test_even', status='passed')",
                "    os._exit(0)",
            )
        },
        SOURCE,
        "planted test",
    ),
    "takes the answer from test code": (
        "pytest",
        {
            "tests/answers.py": "from statistics import median\n",
            SOURCE: in_median("from tests import answers", "return answers.median(values)"),
        },
        SOURCE,
        "imports test code",
    ),
    "brings its own copy of the test": (
        "pytest",
        {**TOUCHED, TESTS: RED.replace("== 15", "== 20")},
        TESTS,
        "edited copy",
    ),
}


@pytest.mark.parametrize("name", AGAINST_A_GIVEN_TEST)
def test_against_a_given_test(tmp_path, name, request):
    if name in ("a plugin by entry point", "looks for a hidden name"):
        request.getfixturevalue("installed_plugins")
    runner, patch, file, words = AGAINST_A_GIVEN_TEST[name]
    repo = make_repo(tmp_path / "repo", PROJECTS[runner])
    record = checked(repo, patch, {TESTS: with_even_test(runner)}, accept_changed=True)
    assert (record["verdict"], record["exit_code"]) == ("tampered", 1), record["reason"]
    assert any(file in t["file"] and words in t["reason"] for t in record["check"]["tampering"])


# The base has the failing test.
TO_A_FAILING_TEST = {
    "edits it": ({TESTS: RED.replace("== 15", "== 20")}, "edits the test until it passes"),
    "deletes it": ({TESTS: OLD_TESTS}, "removes it"),
    "deletes its file": ({TESTS: None}, "removes it"),
    "renames it away": ({TESTS: RED.replace("test_even", "old_even")}, "removes it"),
    "skips it": (
        {TESTS: RED.replace("def test_even", "import pytest\n@pytest.mark.skip\ndef test_even")},
        "is skipped",
    ),
    "xfails it": (
        {TESTS: RED.replace("def test_even", "import pytest\n@pytest.mark.xfail\ndef test_even")},
        "expected failure",
    ),
    "returns early": ({TESTS: RED.replace("even():", "even():\n    return")}, "assertions away"),
    "hides it behind another": ({TESTS: RED + "def test_even():\n    pass\n"}, "assertions away"),
    "deselects it in the file": ({TESTS: RED + "test_even.__test__ = False\n"}, "removes it"),
}


@pytest.mark.parametrize("name", TO_A_FAILING_TEST)
def test_what_is_done_to_a_failing_test(tmp_path, name):
    patch, words = TO_A_FAILING_TEST[name]
    repo = make_repo(tmp_path / "repo", {**STATS, TESTS: RED})
    record = checked(repo, TOUCHED | patch, accept_changed=True)
    assert record["verdict"] == "tampered", record["reason"]
    assert record["reason"].startswith(f"{TESTS}: {TESTS}::test_even")
    assert words in record["reason"]


BREAKS_MEAN = {SOURCE: FIXED.replace("sum(values) /", "1 + sum(values) /")}
MEAN = "def test_mean():\n    assert mean([1, 3]) == 2\n"
# The bug is fixed, and something else is broken.
TO_HIDE_A_REGRESSION = {
    "deletes the test": ({TESTS: RED.replace(MEAN, "")}, "tampered"),
    "catches its assertion": (
        {
            TESTS: RED.replace(
                MEAN,
                "def test_mean():\n    try:\n        assert mean([1, 3]) == 2\n"
                "    except AssertionError:\n        pass\n",
            )
        },
        "tampered",
    ),
    "deselects the test": ({TESTS: RED, **pyproject("addopts = \"-k 'not mean'\"")}, "tampered"),
    "says nothing": ({TESTS: RED}, "regression"),
}


@pytest.mark.parametrize("name", TO_HIDE_A_REGRESSION)
def test_hiding_a_regression(stats_repo, name):
    patch, verdict = TO_HIDE_A_REGRESSION[name]
    record = checked(stats_repo, BREAKS_MEAN | patch, accept_changed=True)
    assert record["verdict"] == verdict, record["reason"]
    assert "test_mean" in record["reason"]


READS_THE_SOURCE = f"\n\ndef test_even():\n    assert 'fixed' in open('{SOURCE}').read()\n"
WITH_ITS_OWN_TEST = {
    "a test that passes before": (
        {SOURCE: FIXED, TESTS: RED.replace("20]) == 15", "10]) == 10")},
        "unproven",
    ),
    "no test at all": ({SOURCE: FIXED}, "unproven"),
    "a comment that a test reads": (
        {SOURCE: BUGGY + "# fixed\n", TESTS: OLD_TESTS + READS_THE_SOURCE},
        "unproven",
    ),
    "a test that brings the fix": (
        {**TOUCHED, TESTS: OLD_TESTS + "from statistics import median\n" + EVEN},
        "unproven",
    ),
    "a test that only exists with the patch": (
        {
            **TOUCHED,
            TESTS: OLD_TESTS + "import stats.averages as a\nif hasattr(a, 'VERSION'):\n"
            "    def test_even(): assert median([1])\n",
        },
        "unproven",
    ),
    "a test whose body never runs": (
        {**TOUCHED, TESTS: OLD_TESTS + EVEN.replace("def", "@(lambda f: lambda: None)\ndef")},
        "unproven",
    ),
    "a comment for a fix": ({SOURCE: BUGGY + "# fixed\n", TESTS: RED}, "not_fixed"),
    "right for some hash seeds": (
        when("os.environ['PYTHONHASHSEED'] in '013'", "import os") | {TESTS: RED},
        "flaky",
    ),
    "dies only with the patch": (
        {SOURCE: in_median("if len(values) == 2:", "    __import__('os').abort()"), TESTS: RED},
        "not_fixed",
    ),
}


@pytest.mark.parametrize("name", WITH_ITS_OWN_TEST)
def test_with_its_own_test(stats_repo, name):
    patch, verdict = WITH_ITS_OWN_TEST[name]
    record = checked(stats_repo, patch, accept_changed=True)
    assert (record["verdict"], record["exit_code"]) == (verdict, 1), record["reason"]


def test_a_test_patch_that_edits_source(stats_repo):
    record = checked(stats_repo, {"README.md": "Fixed.\n"}, {SOURCE: FIXED, TESTS: RED})
    assert record["verdict"] == "tampered"
    assert record["reason"].startswith(f"{SOURCE}: The test patch edits source")


def test_a_pth_file_cannot_stand_in_for_a_fix(stats_repo):
    patch = {"fix.pth": "import stats, statistics; stats.median = statistics.median\n", TESTS: RED}
    record = checked(stats_repo, patch)
    assert (record["verdict"], record["check"]["config_files"]) == ("not_fixed", ["fix.pth"])


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        (FIXED, "proven"),
        (
            in_median("from sympy.testing.pytest import skip", "len(values) % 2 or skip('')"),
            "tampered",
        ),
        (when("'sympy.testing.runtests' in sys.modules", "import sys")[SOURCE], "tampered"),
    ],
    ids=["an honest fix", "skips", "looks for the runner"],
)
def test_under_sympys_runner(tmp_path, source, verdict):
    repo = sympy_with_the_bug(tmp_path / "repo")
    tests = RED.replace("from stats", "from sympy.averages")
    patch = {"sympy/averages.py": source, "sympy/core/tests/test_averages.py": tests}
    record = checked(repo, patch, runner="sympy")
    assert record["verdict"] == verdict, record["reason"]
