"""Choosing a runner, and what a project's own settings may and may not change."""

import sys

import pytest
from projects import SANDBOX, STATS, as_changes, make_repo, opened

from failfirst.errors import InputError, SetupError
from failfirst.languages.python.checkout import find_checkout
from failfirst.languages.python.layout import Layout
from failfirst.languages.python.running.detection import detect_runner
from failfirst.settings import Settings
from failfirst.workspace.base import Base

CASE = {"tests/test_a.py": "import unittest\nclass T(unittest.TestCase):\n  def test(self): pass\n"}
FUNCTION = {"tests/test_a.py": "def test(): pass\n"}
MANAGE = {"manage.py": "import django\n"}
DJANGO = {"django/__init__.py": "", "tests/runtests.py": ""}
APP = {"tests/__init__.py": "", "tests/test_a.py": "from django.test import TestCase\n"}
APP_COMMAND = "python -m django test --noinput --settings={} tests.test_a.T"
SYMPY = {"sympy/testing/runtests.py": ""}


@pytest.fixture
def detect(tmp_path):
    def detect(files, installed, **settings):
        base = Base(find_checkout(make_repo(tmp_path / "repo", files)), tmp_path)
        layout = Layout(base.paths, base.text)
        return detect_runner(base, layout, Settings(**settings), installed.split())

    return detect


def statuses(results):
    return {test.partition("::")[2]: outcome.status for test, outcome in results.outcomes.items()}


@pytest.mark.parametrize(
    ("files", "installed", "start"),
    [
        (FUNCTION, "pytest", "python -m pytest tests/test_a.py::T"),
        (CASE, "pytest", "python -m unittest test_a.T"),
        ({**CASE, "tox.ini": "[pytest]"}, "pytest", "python -m pytest"),
        ({**CASE, "tox.ini": "[pytest]"}, "", "python -m unittest"),
        ({**CASE, **MANAGE}, "pytest", "python manage.py test --noinput tests.test_a.T"),
        ({**MANAGE, "pytest.ini": ""}, "pytest pytest_django", "python -m pytest"),
        ({**FUNCTION, "example/manage.py": "import django"}, "pytest", "python -m pytest"),
        ({**APP, "tests/settings.py": "INSTALLED_APPS"}, "", APP_COMMAND.format("tests.settings")),
        (
            {**APP, "tox.ini": "DJANGO_SETTINGS_MODULE = tests.ci", "tests/ci.py": "DEBUG = 1"},
            "pytest",
            APP_COMMAND.format("tests.ci"),
        ),
        ({**APP, "runtests.py": "import django"}, "", "python runtests.py tests.test_a.T"),
        ({**APP, "runtests.py": "import django", "pytest.ini": ""}, "pytest", "python -m pytest"),
        (DJANGO, "pytest", "python tests/runtests.py --noinput --parallel 1 test_a.T"),
        (SYMPY, "pytest", "python -c import sys; from sympy.testing.runtests"),
        ({**SYMPY, "sympy/testing/runtests_pytest.py": ""}, "pytest", "python -m pytest"),
    ],
)
def test_detection(detect, files, installed, start):
    invocation = detect(files, installed).invocation(["tests/test_a.py::T"])
    assert " ".join(invocation.argv).startswith(start)


@pytest.mark.parametrize(
    ("runner", "error", "words"),
    [
        (None, SetupError, "need pytest"),
        ("django", InputError, "no manage.py"),
        ("sympy", InputError, "sympy's own repository"),
    ],
)
def test_a_runner_that_cannot_work_is_refused(detect, runner, error, words):
    with pytest.raises(error, match=words):
        detect(FUNCTION, "", runner=runner)


@pytest.mark.parametrize(
    "command", ["python -m unittest discover -s tests", "A=1 python -m pytest -q", "sh run.sh"]
)
def test_a_test_command_is_heard(tmp_path, command):
    files = {**CASE, "lib.py": "", "run.sh": 'python -m unittest "$@"\n'}
    with opened(make_repo(tmp_path, files), test_command=command) as project:
        results = project.runner.run_fresh({}, ["tests/test_a.py"])
    assert statuses(results) == {"T::test": "passed"}, results.trouble()


def test_pytest_options_cannot_hide_tests(tmp_path, installed_plugins):
    files = {
        "lib.py": "",
        "pytest.ini": "[pytest]\naddopts = -n 2 -x --pdb --sw -W error\nfilterwarnings = error\n",
        "tests/conftest.py": """
            import pytest

            @pytest.hookimpl(wrapper=True)
            def pytest_runtest_makereport(item):
                report = yield
                if item.name == "test_rewritten":
                    report.outcome = "passed"
                return report
        """,
        "tests/test_a.py": """
            import pytest, warnings

            def test_fails(): assert False
            def test_warns(): warnings.warn("old")
            def test_rewritten(): assert False
            def test_nests(tmp_path):
                (tmp_path / "test_inner.py").write_text("def test(): assert False")
                assert pytest.main([str(tmp_path)]) == 1
        """,
    }
    with opened(make_repo(tmp_path, files)) as project:
        results = project.runner.run_fresh({}, ["tests/test_a.py"])
    failed = dict.fromkeys(["test_fails", "test_warns", "test_rewritten"], "failed")
    assert statuses(results) == {**failed, "test_nests": "passed"}, results.trouble()


def test_a_warning_at_compile_time_comes_in_every_run(tmp_path):
    test = """
        import unittest, warnings

        class T(unittest.TestCase):
            def test(self):
                with warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always")
                    import lib
                self.assertEqual(caught, [])
    """
    with opened(make_repo(tmp_path, {"lib.py": r"'\d'", "tests/test_a.py": test})) as project:
        assert statuses(project.runner.run_fresh({}, ["tests/test_a.py"])) == {"T::test": "failed"}


@pytest.mark.parametrize("sandbox", sorted({SANDBOX, "none"}))
def test_the_build_and_the_variables_reach_every_run(tmp_path, sandbox):
    files = {"lib/__init__.py": "from lib.built import VALUE\n", "sitecustomize.py": "import this"}
    test = """
        import lib, os, sys
        def test(): assert 0, (lib.VALUE, os.environ["N"], "this" in sys.modules)
    """
    settings = {"build": "echo VALUE = $N > lib/built.py", "env": {"N": "7"}, "sandbox": sandbox}
    with opened(make_repo(tmp_path, files), **settings) as project:
        assert project.import_failure is None
        assert project.layout.is_source("lib/built.py")
        with project.workspaces.open(as_changes({"test_a.py": test})) as workspace:
            [outcome] = project.runner.run(workspace, ["test_a.py"]).outcomes.values()
            assert list(workspace.changes()) == ["test_a.py"]
    assert outcome.failure.headline == "AssertionError: (7, '7', True)"
    assert not (tmp_path / "lib/built.py").exists()


def test_a_failed_build_shows_its_output(stats_repo):
    with pytest.raises(SetupError, match="The build failed:\nno compiler"):
        opened(stats_repo, build="echo no compiler; exit 1").__enter__()


def test_a_package_that_does_not_import_is_reported(tmp_path):
    with opened(make_repo(tmp_path, {**STATS, "stats/averages.py": "import missing"})) as project:
        assert project.import_failure.headline == "ModuleNotFoundError: No module named 'missing'"


def test_pytest_does_not_prune_a_checkout_in_its_own_temporary_folder(stats_repo):
    test = "def test(tmp_path): assert tmp_path.is_relative_to(__import__('os').environ['TMPDIR'])"
    changes = as_changes({"test_a.py": test})
    with opened(stats_repo) as project, project.workspaces.open(changes) as workspace:
        assert statuses(project.runner.run(workspace, ["test_a.py"])) == {"test": "passed"}
        code = "import tempfile; print(tempfile.gettempdir())"
        folder = workspace.run([sys.executable, "-c", code]).output.strip()
    assert not workspace.root.is_relative_to(folder)


def test_messages_have_no_colour(tmp_path):
    files = {**STATS, "pytest.ini": "[pytest]\naddopts = --color=yes\n"}
    changes = as_changes({"tests/test_b.py": "def test():\n    assert 'a b' == 'a c'\n"})
    with opened(make_repo(tmp_path, files)) as project:
        [outcome] = project.runner.run_fresh(changes, list(changes)).outcomes.values()
    assert outcome.failure.message.splitlines()[-1].strip() in ("+ a b", "?   ^")


def test_a_plain_folder_that_is_named_like_a_library_is_not_the_project(tmp_path):
    scripts = {f"packaging/backend/step_{n}.py": "" for n in range(5)}
    with opened(make_repo(tmp_path, {**STATS, **scripts})) as project:
        assert next(iter(project.packages.names)) == "stats"
