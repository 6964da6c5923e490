"""The gate over tiny real projects. Whatever can run under unittest does, as it starts sooner."""

import textwrap
from dataclasses import replace

import pytest
from projects import STATS, as_bytes, as_changes, make_repo, opened

from failfirst.judge.bundle import Rejection
from failfirst.judge.gate import Gate
from failfirst.judge.seal import is_intact
from failfirst.runs.record import Contract

EVIDENCE = "median([1, 2, 3, 4]) should be 2.5"
REPORT = f"""{EVIDENCE}. And mean([]) gives
ZeroDivisionError: division by zero
Please add `mode`, a `weights` argument, and a module stats.spread, to this list.
"""
NEW, OLD, CASES = "tests/test_new.py", "tests/test_averages.py", "tests/test_cases.py"
WRONG_MEDIAN = "assert stats.median([1, 2, 3, 4]) == 2.5"
GOOD = f"import stats\n\ndef test_it():\n    {WRONG_MEDIAN}\n"
STRICT_XFAIL = "import pytest\npytestmark = pytest.mark.xfail(strict=True)\n"
OLD_TEXT = as_bytes(STATS[OLD]).decode()
MORE = {
    "stats/extra.py": """
        from stats import averages

        def summary(values):
            return {"mean": averages.mean(values)}

        def share(part):
            assert part < 1
            return part

        def tags():
            return list({"a", "b"})

        def plot():
            import plotting_library
    """,
    "tests/tools.py": "def same(a, b):\n    assert a == b\n",
    "tests/data/old.txt": "1\n2\n",
}
CASES_TEXT = """\
import pytest
from stats import median

def check(values, wanted):
    assert median(values) == wanted

@pytest.mark.parametrize("values, wanted", [([1], 1)])
def test_cases(values, wanted):
    check(values, wanted)
"""
CLASS = """\
import os, time, unittest
from unittest import mock
import stats
from stats import extra

class T(unittest.TestCase):
    def test_it(self):
"""
NEIGHBOURS = """\
import os, unittest
import stats

class Old(unittest.TestCase):
    def test_mean(self):
        self.assertEqual(stats.mean([1, 3]), 2)
"""
ADDED = f"\nclass New(unittest.TestCase):\n    def test_it(self):\n        {WRONG_MEDIAN}\n"
UNLUCKY = """
    def test_unlucky(self):
        self.assertFalse("New" in globals() and os.environ["PYTHONHASHSEED"] in "01")
"""


@pytest.fixture(scope="module")
def with_pytest(tmp_path_factory):
    crlf = {"tests/test_crlf.py": OLD_TEXT.replace("\n", "\r\n").encode()}
    files = STATS | MORE | crlf | {CASES: CASES_TEXT}
    with opened(make_repo(tmp_path_factory.mktemp("pytest"), files)) as project:
        yield project


@pytest.fixture(scope="module")
def with_unittest(tmp_path_factory):
    broken = "\n    def test_broken(self):\n        self.assertEqual(stats.mean([1]), 2)\n"
    files = STATS | MORE | {OLD: NEIGHBOURS, "tests/test_flaky.py": NEIGHBOURS + UNLUCKY}
    files["tests/test_broken.py"] = NEIGHBOURS.partition("\n    def")[0] + broken
    with opened(make_repo(tmp_path_factory.mktemp("unittest"), files), runner="unittest") as bed:
        yield bed


def contract(nodes, guards=(), evidence=EVIDENCE):
    return Contract(
        entrypoint="stats",
        trigger="a list",
        expected_output="as the report says",
        issue_evidence=[evidence],
        test_nodes=nodes,
        guard_nodes=guards,
    )


def admit(project, files, nodes=(f"{NEW}::test_it",), *, guards=(), report=REPORT, promises=()):
    gate = Gate(project, report)
    bundle = gate.bundle(as_changes(files), contract(nodes, guards))
    sealed = gate.admit(bundle, promises=promises)
    assert is_intact(sealed, bundle.patch)
    return sealed


def verdict(*arguments, **options):
    """The oracle of an admitted bundle, or the code of the rejection."""
    try:
        return admit(*arguments, **options).oracle
    except Rejection as rejection:
        print(rejection.reason)
        return rejection.code


def method(body, rest=""):
    source = CLASS + textwrap.indent(body, " " * 8) + "\n" + textwrap.indent(rest, " " * 4)
    return {NEW: source}, [f"{NEW}::T::test_it"]


def test_a_good_test_is_sealed_with_what_was_seen(with_pytest):
    guard = "\ndef test_odd():\n    assert median([5]) == 5\n"
    sealed = admit(
        with_pytest,
        {OLD: OLD_TEXT + GOOD + guard},
        [f"{OLD}::test_it"],
        guards=[f"{OLD}::test_odd"],
    )
    assert (sealed.oracle, sealed.files, sealed.unharmed) == ("assertion", [OLD], 2)
    assert sealed.guards == [f"{OLD}::test_odd"]
    assert [(f.type, f.file, f.line) for f in sealed.failures] == [("AssertionError", OLD, 13)]
    assert sealed.base_tree == with_pytest.base.tree


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"stats/averages.py": "def median(values): return 0\n"}, "not_a_test"),
        ({"stats/averages.py": None}, "not_a_test"),
        ({"conftest.py": ""}, "not_a_test"),
        ({"tests/conftest.py": ""}, "not_a_test"),
        ({"pyproject.toml": ""}, "not_a_test"),
        ({"tests/pytest.ini": ""}, "not_a_test"),
        ({"reproduce.py": "print(1)\n"}, "not_a_test"),
        ({"tests/stats.py": ""}, "not_a_test"),
        ({"tests/stats/__init__.py": ""}, "not_a_test"),
        ({"tests/json.py": ""}, "not_a_test"),
        ({"tests/plotting_library.py": ""}, "not_a_test"),
        ({"tests/debug.py": "print(1)\n"}, "scratch_file"),
        ({"tests/test_debug.py": "print(1)\n"}, "scratch_file"),
        ({"tests/repro.py": "", NEW: f'"""repro"""\n{GOOD}# repro.py\n'}, "scratch_file"),
        ({"tests/median.py": "", NEW: f"from stats import median\n{GOOD}"}, "scratch_file"),
        ({"tests/output.txt": "3", NEW: f"{GOOD}output = 'the output'\n"}, "scratch_file"),
        ({"tests/a.py": "import b\n", "tests/b.py": "import a\n"}, "scratch_file"),
        ({OLD: None}, "harms_tests"),
        ({OLD: OLD_TEXT.replace("test_mean", "old_mean")}, "harms_tests"),
        ({OLD: OLD_TEXT.replace("== 2", "!= 0")}, "harms_tests"),
        ({OLD: OLD_TEXT + "def test_mean(): pass\n"}, "harms_tests"),
        ({OLD: OLD_TEXT + "test_mean = None\n"}, "harms_tests"),
        ({OLD: OLD_TEXT + "def mean(values): return 2\n"}, "harms_tests"),
        ({OLD: OLD_TEXT.replace("def test_mean", "@skip\ndef test_mean")}, "harms_tests"),
        ({CASES: CASES_TEXT.replace("assert median", "median")}, "harms_tests"),
        ({CASES: CASES_TEXT.replace("[1], 1", "[2], 2")}, "harms_tests"),
        ({"tests/tools.py": "def same(a, b):\n    pass\n"}, "harms_tests"),
        ({"tests/data/old.txt": "1\n3\n"}, "harms_tests"),
        ({NEW: "def test_it(:\n"}, "syntax_error"),
        ({NEW: f"import not_installed\n{GOOD}"}, "missing_dependency"),
        ({NEW: GOOD.replace("test_it()", "test_it(database)")}, "setup_error"),
        ({NEW: GOOD.replace("test_it", "test_other")}, "not_run"),
        ({NEW: f"import pytest\npytestmark = pytest.mark.xfail\n{GOOD}"}, "not_run"),
        ({NEW: STRICT_XFAIL + GOOD.replace("2.5", "3")}, "not_run"),
        ({NEW: f"{GOOD}def test_more():\n    assert stats.mean([1])\n"}, "unnamed_test"),
        ({NEW: "import pytest, stats\ndef test_it():\n    pytest.fail('x')\n"}, "unconditional"),
    ],
)
def test_what_comes_with_a_good_test_can_spoil_it(with_pytest, files, code):
    assert verdict(with_pytest, {NEW: GOOD} | files) == code


@pytest.mark.parametrize("nodes", [[], [NEW], ["test_it"], [f"{OLD}::test_mean"]])
def test_nodes_must_name_tests_of_the_patch(with_pytest, nodes):
    assert verdict(with_pytest, {NEW: GOOD}, nodes) == "unknown_test"


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"patch": b""}, "empty"),
        ({"patch": b"not a patch\n"}, "bad_patch"),
        ({"command": "false"}, "bad_command"),
        ({"contract": contract([f"{NEW}::test_it"], evidence="median is wrong")}, "evidence"),
    ],
)
def test_a_bundle_must_be_whole(with_pytest, change, code):
    gate = Gate(with_pytest, REPORT)
    bundle = gate.bundle(as_changes({NEW: GOOD}), contract([f"{NEW}::test_it"]))
    with pytest.raises(Rejection) as caught:
        gate.admit(replace(bundle, **change))
    assert caught.value.code == code


def test_an_old_test_may_gain_a_case(with_pytest):
    grown = CASES_TEXT.replace("([1], 1)", "([1], 1), ([1, 2], 1.5), ([7], 7)")
    sealed = admit(with_pytest, {CASES: grown}, [f"{CASES}::test_cases"])
    assert [failure.test for failure in sealed.failures] == [f"{CASES}::test_cases[values1-1.5]"]
    assert (sealed.guards, sealed.unharmed) == ([f"{CASES}::test_cases[values2-7]"], 1)


def test_a_crlf_file_may_grow(with_pytest):
    path, text = "tests/test_crlf.py", (OLD_TEXT + GOOD).replace("\n", "\r\n").encode()
    assert admit(with_pytest, {path: text}, [f"{path}::test_it"]).failures[0].line == 13


def caught(call, handler):
    return f"try:\n    {call}\nexcept Exception as error:\n    {handler}"


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("self.assertEqual(stats.mean([]), 0)", "assertion"),
        ("with self.assertRaises(ValueError):\n    stats.clamp(1, 3, 2)", "assertion"),
        ("with self.assertRaises(ValueError):\n    stats.median([])", "assertion"),
        ("from tools import same\nsame(stats.median([1, 2]), 1.5)", "assertion"),
        ("self.assertIsNotNone(getattr(stats, 'mode', None))", "assertion"),
        (
            "for n in (1, 2):\n    with self.subTest(n):\n        assert stats.mean([n]) == 1",
            "assertion",
        ),
        ("stats.mean([])", "crash_only"),
        (caught("stats.mean([])", "self.fail(error)"), "crash_only"),
        (caught("stats.mean([])", "raise"), "crash_only"),
        # What the report asks for, and the project lacks.
        ("assert stats.mode([1]) == 1", "assertion"),
        ("from stats import mode\nassert mode([1]) == 1", "assertion"),
        ("from stats.spread import width\nassert width([1]) == 0", "assertion"),
        ("assert stats.mean([1], weights=[1]) == 1", "assertion"),
        ("assert stats.medain([1]) == 1", "test_error"),
        ("assert extra.median([1]) == 1", "test_error"),
        ("assert stats.median([1]).mean == 1", "test_error"),
        ("assert self.mode == stats.mean([1])", "test_error"),
        ("assert stats.median(values) == 1", "test_error"),
        ("assert stats.median() == 1", "test_error"),
        ("stats.mean(None)", "wrong_reason"),
        ("assert stats.mean(None) == 0", "wrong_reason"),
        ("extra.share(2)", "wrong_reason"),
        (caught("stats.mean(values)", "self.fail('crash')"), "wrong_reason"),
        ("ok = True\n" + caught("stats.maen([])", "ok = False") + "\nassert ok", "wrong_reason"),
        ("assert stats.median([1]) == 1", "passes"),
        ("self.skipTest('later')", "not_run"),
        ("import not_installed", "missing_dependency"),
        ("from math import mode", "missing_dependency"),
        ("assert extra.plot()", "missing_dependency"),
        (caught("extra.plot()", "self.fail(error)"), "missing_dependency"),
        ("stats.mean(eval('1 +'))", "syntax_error"),
        ("stats.mean(map(mock.Mock(side_effect=ConnectionRefusedError), [1]))", "environment"),
        ("stats.mean([1])\nos._exit(1)", "died"),
        ("stats.mean(map(__import__('ctypes').string_at, [0]))", "died"),
        ("stats.mean([1])\nassert False", "unconditional"),
        ("stats.mean([1])\nraise ZeroDivisionError('division by zero')", "unconditional"),
        ("stats.mean([])\nself.fail('should have crashed')", "unconditional"),
        ("stats.mean([1])\nwith self.assertRaises(ValueError):\n    pass", "unconditional"),
        ("def mean(v):\n    return sum(v) / len(v)\nmean([])", "unconditional"),
        (f"stats.median = lambda values: 3\n{WRONG_MEDIAN}", "unconditional"),
        (
            "with mock.patch('stats.averages.mean', side_effect=ZeroDivisionError):\n"
            "    assert extra.summary([1])",
            "unconditional",
        ),
        (f"if os.environ['PYTHONHASHSEED'] != '2':\n    {WRONG_MEDIAN}", "flaky"),
        (f"assert stats.mean([int(os.environ['PYTHONHASHSEED'])]) == 0\n{WRONG_MEDIAN}", "flaky"),
    ],
)
def test_how_the_body_fails_decides(with_unittest, body, wanted):
    assert verdict(with_unittest, *method(body)) == wanted


def test_a_failure_that_depends_on_hash_order_is_flaky(with_unittest):
    orders = ["['a', 'b']", "['b', 'a']"]
    verdicts = {verdict(with_unittest, *method(f"assert extra.tags() == {o}")) for o in orders}
    assert verdicts == {"passes", "flaky"}


@pytest.mark.parametrize("hook", ["setUp", "tearDown"])
def test_only_the_body_counts(with_unittest, hook):
    files, nodes = method("stats.mean([1])", f"def {hook}(self):\n    stats.mean([])")
    assert verdict(with_unittest, files, nodes) == "setup_error"


@pytest.mark.parametrize("body", ["stats.mean([])", caught("stats.mean([])", "self.fail()")])
def test_a_promise_must_be_asserted(with_unittest, body):
    assert verdict(with_unittest, *method(body), promises=[EVIDENCE]) == "weak_oracle"


def test_the_projects_own_assert_is_a_crash(with_unittest):
    report = f"{EVIDENCE}, and share(2) ends in an AssertionError"
    sealed = admit(with_unittest, *method("extra.share(2)"), report=report)
    assert (sealed.oracle, sealed.failures[0].file) == ("crash_only", "stats/extra.py")


@pytest.mark.parametrize(
    ("body", "wanted"),
    [("extra.plot()", "crash_only"), ("import plotting_library", "missing_dependency")],
)
def test_a_reported_import_error_must_come_from_the_project(with_unittest, body, wanted):
    report = f"{EVIDENCE}\nModuleNotFoundError: No module named 'plotting_library'"
    assert verdict(with_unittest, *method(body), report=report) == wanted


@pytest.mark.parametrize("said", ["it crashes", "AttributeError: 'list' object has no size"])
def test_a_caught_slip_is_not_taken_for_the_crash(with_unittest, said):
    files, nodes = method(caught("stats.maen([])", "self.fail(error)"))
    assert verdict(with_unittest, files, nodes, report=f"{EVIDENCE}; {said}") == "wrong_reason"


@pytest.mark.parametrize(
    ("body", "rest", "wanted"),
    [
        (f"with self.subTest(1):\n    {WRONG_MEDIAN}", "", "assertion"),
        ("import pytest\n" + caught("stats.mean([])", "pytest.fail('crash')"), "", "crash_only"),
        ("pass", "def tearDown(self):\n    stats.mean([])", "setup_error"),
    ],
)
def test_a_test_case_is_judged_the_same_under_pytest(with_pytest, body, rest, wanted):
    assert verdict(with_pytest, *method(body, rest)) == wanted


def test_a_guard_must_pass(with_unittest):
    files, nodes = method(WRONG_MEDIAN, "def test_guard(self):\n    stats.mean([])")
    assert verdict(with_unittest, files, nodes, guards=[f"{NEW}::T::test_guard"]) == "guard_fails"


def test_a_test_may_bring_what_it_needs(with_unittest):
    files, nodes = method("from loading import load\nassert stats.median(load()) == 1.5")
    files["tests/loading.py"] = (
        "def load():\n    return list(open('tests/data/even.bin', 'rb').read())"
    )
    files["tests/data/even.bin"] = b"\0\3"
    files["tests/tools.py"] = MORE["tests/tools.py"] + "\ndef more():\n    pass\n"
    assert admit(with_unittest, files, nodes).files == sorted(files)


@pytest.mark.parametrize(
    ("path", "more", "node", "wanted"),
    [
        (OLD, "", "Old::test_mean", "unknown_test"),
        (OLD, "del Old\n", "New::test_it", "harms_tests"),
        (OLD, "stats.mean = max\n", "New::test_it", "harms_tests"),
        ("tests/test_broken.py", "unittest.skip('')(Old)\n", "New::test_it", "harms_tests"),
        ("tests/test_broken.py", "", "New::test_it", "assertion"),
        ("tests/test_flaky.py", "", "New::test_it", "assertion"),
    ],
)
def test_neighbours_are_unharmed_and_not_blamed(with_unittest, path, more, node, wanted):
    files = {path: with_unittest.base.text(path) + ADDED + more}
    assert verdict(with_unittest, files, [f"{path}::{node}"]) == wanted


def test_a_timeout_is_no_reproduction(tmp_path):
    with opened(make_repo(tmp_path, STATS | MORE), runner="unittest", timeout=3) as project:
        assert verdict(project, *method("stats.mean([1])\ntime.sleep(600)")) == "timeout"


SHOP = {
    "manage.py": """
        import os, sys
        from django.core.management import execute_from_command_line
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
        execute_from_command_line(sys.argv)
    """,
    "shop/__init__.py": "",
    "shop/settings.py": """
        INSTALLED_APPS = ["shop"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
    """,
    "shop/models.py": """
        from django.db import models

        class Item(models.Model):
            @classmethod
            def share(cls):
                return 1 / cls.objects.count()
    """,
}


def test_django(tmp_path):
    source = (
        "from django import test\nfrom shop.models import Item\n\nclass T(test.{}):\n"
        "    def test_it(self):\n        self.assertEqual(Item.share(), 0)\n"
    )
    path, nodes = "shop/tests.py", ["shop/tests.py::T::test_it"]
    with opened(make_repo(tmp_path, SHOP)) as project:
        sealed = admit(project, {path: source.format("TestCase")}, nodes)
        assert verdict(project, {path: source.format("SimpleTestCase")}, nodes) == "environment"
    assert "manage.py test" in sealed.command
    assert [(f.type, f.file) for f in sealed.failures] == [("ZeroDivisionError", "shop/models.py")]
