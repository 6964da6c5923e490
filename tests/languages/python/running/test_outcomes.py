"""Each way that a test can end, under the real runners and interpreters."""

import sys

import pytest
from interpreters import venv_with
from projects import as_changes, make_repo, opened

CASES = """
    import functools, os, subprocess, sys, unittest
    from unittest import mock
    import lib

    def swallows(test):
        return functools.wraps(test)(lambda self: None)

    def swallows_bare(test):
        def wrapper(self):
            return None if test else test(self)
        return wrapper

    def calls_bare(test):
        return lambda self: test(self)

    def made():
        return lambda self: self.fail()

    class Plain(unittest.TestCase):
        def test_passes(self): pass
        def test_asserts(self): self.assertEqual(1, 2)
        def test_crashes(self): lib.crash()
        def test_exits(self): sys.exit(0)
        def test_recurses(self): lib.recurse()
        def test_unprintable(self): raise lib.Unprintable()
        def test_subtest(self):
            for number in range(3):
                with self.subTest(number):
                    self.assertNotEqual(number, 1)
        def test_subtests_pass(self):
            with self.subTest(): pass
        def test_cleanup(self): self.addCleanup(lib.crash)
        @unittest.skip("no")
        def test_skipped(self): pass
        def test_skips_itself(self): self.skipTest("no")
        @unittest.expectedFailure
        def test_xfails(self): self.fail()
        @swallows
        def test_swallowed(self): self.fail()
        @swallows_bare
        def test_swallowed_bare(self): self.fail()
        @calls_bare
        def test_wrapped(self): self.fail()
        test_made = made()
        @mock.patch("lib.missing")
        def test_bad_patch(self, _): pass
        def test_patches_io(self):
            mock.patch("os.write").start()
            self.addCleanup(mock.patch.stopall)
        def test_prints_results(self):
            os.write(1, b'{"event": "result", "file": "a", "name": "b", "status": "passed"}\\n')
            os.write(1, b"test_fake ... ok\\nOK\\n1 passed\\n")
            self.fail()
        def test_nests(self):
            class Inner(unittest.TestCase):
                def runTest(self): self.fail()
            Inner().run(unittest.TestResult())
            subprocess.call([sys.executable, "-m", "unittest", "tests.test_other"])

    class BadSetUp(unittest.TestCase):
        def setUp(self): lib.crash()
        def test(self): pass

    class BadTearDown(unittest.TestCase):
        def tearDown(self): lib.crash()
        def test(self): pass
        def test_fails_first(self): self.fail()
"""
CASES_END = {
    "Plain::test_passes": "passed call",
    "Plain::test_asserts": "failed call AssertionError",
    "Plain::test_crashes": "failed call ValueError",
    "Plain::test_exits": "failed call SystemExit",
    "Plain::test_recurses": "failed call RecursionError",
    "Plain::test_unprintable": "failed call Unprintable",
    "Plain::test_subtest": "failed call AssertionError",
    "Plain::test_subtests_pass": "passed call",
    "Plain::test_cleanup": "failed teardown ValueError",
    "Plain::test_skipped": "skipped",
    "Plain::test_skips_itself": "skipped",
    "Plain::test_xfails": "xfailed",
    "Plain::test_swallowed": "not_run",
    "Plain::test_swallowed_bare": "not_run",
    "Plain::test_wrapped": "failed call AssertionError",
    "Plain::test_made": "failed call AssertionError",
    "Plain::test_bad_patch": "failed setup AttributeError",
    "Plain::test_patches_io": "passed call",
    "Plain::test_prints_results": "failed call AssertionError",
    "Plain::test_nests": "passed call",
    "BadSetUp::test": "failed setup ValueError",
    "BadTearDown::test": "failed teardown ValueError",
    "BadTearDown::test_fails_first": "failed call AssertionError",
}
FUNCTIONS = """
    import pytest
    import lib

    @pytest.fixture
    def bad_start(): lib.crash()

    @pytest.fixture
    def bad_end():
        yield
        lib.crash()

    def test_passes(tmpdir): pass
    def test_asserts(): assert 1 == 2
    def test_does_not_raise():
        with pytest.raises(ValueError): pass
    def test_bad_start(bad_start): pass
    def test_bad_end(bad_end): pass
    def test_fails_first(bad_end): assert False
    def test_no_fixture(missing): pass
    @pytest.mark.parametrize("text", ["a::b", "c[d]"])
    def test_each(text): assert text == "a::b"
    @pytest.mark.skip
    def test_skipped(): pass
    @pytest.mark.xfail
    def test_xfails(): assert False
    @pytest.mark.xfail
    def test_xpasses(): pass
    @pytest.mark.xfail(strict=True)
    def test_xpasses_strictly(): pass

    class TestGroup:
        def test_method(self): lib.crash()
"""
FUNCTIONS_END = {
    "test_passes": "passed call",
    "test_asserts": "failed call AssertionError",
    "test_does_not_raise": "failed call Failed",
    "test_bad_start": "failed setup ValueError",
    "test_bad_end": "failed teardown ValueError",
    "test_fails_first": "failed call AssertionError",
    "test_no_fixture": "failed setup FixtureLookupError",
    "test_each[a::b]": "passed call",
    "test_each[c[d]]": "failed call AssertionError",
    "test_skipped": "skipped",
    "test_xfails": "xfailed",
    "test_xpasses": "xpassed",
    "test_xpasses_strictly": "xpassed",
    "TestGroup::test_method": "failed call ValueError",
}
PROJECT = {
    "lib.py": """
        class Unprintable(Exception):
            def __str__(self): raise TypeError

        def crash():
            try:
                {}["key"]
            except KeyError:
                raise ValueError("böse")

        def recurse(): recurse()
    """,
    "tests/__init__.py": "",
    "tests/test_cases.py": CASES,
    "tests/test_functions.py": FUNCTIONS,
    "tests/test_other.py": "import unittest\nclass T(unittest.TestCase):\n  def test(self): pass\n",
}
OTHERS = [
    ("3.6", "pytest==3.3.2 attrs==19.1.0"),
    ("3.6", "pytest==4.6.11 attrs==19.1.0"),
    ("3.6", "pytest==7.0.1"),
    ("3.8", "pytest==5.4.3"),
    ("3.12", "pytest"),
    ("3.13", "pytest"),
]


@pytest.fixture(
    scope="module",
    params=[None, *(pytest.param(other, marks=pytest.mark.slow) for other in OTHERS)],
    ids=lambda other: "-".join(other or ["own"]),
)
def python(request, tmp_path_factory):
    if request.param is None:
        return sys.executable
    return venv_with(tmp_path_factory.mktemp("venv"), *request.param)


@pytest.fixture(scope="module", params=["pytest", "unittest"])
def project(request, python, tmp_path_factory):
    repo = make_repo(tmp_path_factory.mktemp("repo"), PROJECT)
    with opened(repo, runner=request.param, python=python) as project:
        yield project


@pytest.fixture(scope="module")
def cases(project):
    return project.runner.run_fresh({}, ["tests/test_cases.py"])


def ends(results):
    found = {}
    for test, outcome in results.outcomes.items():
        words = [outcome.status]
        if outcome.status in ("passed", "failed"):
            words += [outcome.phase, *([outcome.failure.type] if outcome.failure else [])]
        found[test.partition("::")[2]] = " ".join(words)
    return found


def run_class(project, body, base="TestCase", **options):
    source = f"import os, time, unittest\nclass T(unittest.{base}):\n" + "".join(
        f"    {line}\n" for line in body
    )
    with project.workspaces.open(as_changes({"tests/test_new.py": source})) as workspace:
        return project.runner.run(workspace, ["tests/test_new.py"], **options)


def test_test_cases(cases):
    assert ends(cases) == CASES_END, cases.trouble()
    assert cases.errors == []


def test_a_failure_has_its_lineage_and_frames(cases):
    failure = cases.outcomes["tests/test_cases.py::Plain::test_crashes"].failure
    assert failure.headline == "ValueError: böse"
    assert failure.types == ("ValueError", "Exception", "BaseException")
    assert "KeyError" in failure.causes
    ours = [(frame.file, frame.function) for frame in failure.frames if frame.in_checkout]
    assert ours == [("tests/test_cases.py", "test_crashes"), ("lib.py", "crash")]
    assert failure.frames[-1].line == 8


def test_functions(project):
    if project.runner.name != "pytest":
        pytest.skip("only pytest runs functions")
    results = project.runner.run_fresh({}, ["tests/test_functions.py"])
    assert ends(results) == FUNCTIONS_END, results.trouble()
    assert len(results.named("tests/test_functions.py::test_each")) == 2


def test_only_the_named_tests_run(project):
    nodes = ["tests/test_cases.py::Plain::test_passes", "tests/test_other.py::T"]
    assert list(ends(project.runner.run_fresh({}, nodes))) == ["Plain::test_passes", "T::test"]


def test_a_run_for_one_function_does_not_make_the_cases_of_the_others(project):
    if project.runner.name != "pytest":
        pytest.skip("only pytest makes cases")
    file = "tests/test_functions.py"
    with project.workspaces.open({}) as workspace:
        some = project.runner.run(workspace, [file], only=[f"{file}::test_each"])
        whole = project.runner.run(workspace, [file], only=[file])
    assert some.collected == list(some.outcomes) == [o.id for o in some.named(f"{file}::test_each")]
    assert len(some.collected) == 2
    assert ends(whole) == FUNCTIONS_END


def test_a_body_that_is_only_created_did_not_pass(project):
    body = ["async def test_async(self): pass", "def test_generator(self): yield"]
    results = run_class(project, body)
    assert set(ends(results)) == {"T::test_async", "T::test_generator"}
    assert all(o.status != "passed" and o.phase == "setup" for o in results.outcomes.values())


def test_a_test_that_is_made_with_partialmethod_runs_its_body(project):
    body = [
        "def check(self, n): self.assertTrue(n)",
        "test_a = __import__('functools').partialmethod(check, 1)",
        "test_b = __import__('functools').partialmethod(check, 0)",
    ]
    found = ends(run_class(project, body))
    assert found == {"T::test_a": "passed call", "T::test_b": "failed call AssertionError"}


def test_async_test_cases(project):
    if project.interpreter.version < (3, 8):
        pytest.skip("unittest has no async cases yet")
    body = ["async def test_a(self): pass", "async def test_b(self): self.fail()"]
    assert ends(run_class(project, body, "IsolatedAsyncioTestCase")) == {
        "T::test_a": "passed call",
        "T::test_b": "failed call AssertionError",
    }


@pytest.mark.parametrize("death", ["os._exit(0)", "raise KeyboardInterrupt"])
def test_a_process_that_dies_keeps_its_earlier_results(project, death):
    body = ["def test_a(self): pass", f"def test_b(self): {death}", "def test_c(self): pass"]
    assert ends(run_class(project, body)) == {"T::test_a": "passed call", "T::test_b": "died"}


def test_a_run_that_hangs_says_so(project):
    results = run_class(project, ["def test(self): time.sleep(120)"], seconds=0.3)
    assert results.trouble() == "The run was stopped at its time limit."


def test_a_class_that_does_not_set_up(project):
    results = run_class(project, ["setUpClass = classmethod(lambda _: 1 / 0)", "def test(_): pass"])
    if project.runner.name == "pytest":
        assert ends(results) == {"T::test": "failed setup ZeroDivisionError"}
    else:
        assert ends(results) == {}
        assert "ZeroDivisionError" in results.trouble()


def test_files_that_do_not_import_do_not_hide_the_others(project):
    broken = {"tests/test_a.py": "import missing", "tests/test_b.py": "(", "tests/test_c.py": "1/0"}
    results = project.runner.run_fresh(as_changes(broken), [*broken, "tests/test_other.py"])
    assert ends(results) == {"T::test": "passed call"}
    said = {error.where: error.message for error in results.errors}
    assert said.keys() == broken.keys()
    for file, kind in zip(broken, ["'missing'", "SyntaxError", "ZeroDivisionError"], strict=True):
        assert kind in said[file]
