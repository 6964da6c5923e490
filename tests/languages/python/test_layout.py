import pytest

from failfirst.languages.python.layout import Layout
from failfirst.protocols import Kind

SOURCE, TEST, SUPPORT, CONFIG = Kind.SOURCE, Kind.TEST, Kind.SUPPORT, Kind.CONFIG
TEXTS = {
    "src/jinja2/defaults.py": "from .tests import TESTS\n",
    "testing/python/collect.py": "def test_collects(): ...\n",
}
PROJECTS = {
    "django": {
        "django/__init__.py": SOURCE,
        "django/test/__init__.py": SOURCE,
        "django/test/testcases.py": SOURCE,
        "django/core/management/commands/test.py": SOURCE,
        "tests/runtests.py": CONFIG,
        "tests/basic/tests.py": TEST,
        "tests/basic/models.py": SUPPORT,
        "tests/basic/fixtures/data.json": SUPPORT,
    },
    "sympy": {
        "sympy/__init__.py": SOURCE,
        "sympy/testing/__init__.py": SOURCE,
        "sympy/testing/runtests.py": SOURCE,
        "sympy/testing/tests/test_pytest.py": TEST,
        "sympy/core/tests/__init__.py": SUPPORT,
        "conftest.py": CONFIG,
    },
    "pytest": {
        "src/_pytest/unittest.py": SOURCE,
        "testing/test_mark.py": TEST,
        "testing/python/collect.py": TEST,
        "testing/example_scripts/data.txt": SUPPORT,
        "testing/conftest.py": CONFIG,
        "tox.ini": CONFIG,
    },
    "jinja2": {"src/jinja2/defaults.py": SOURCE, "src/jinja2/tests.py": SOURCE},
    "an app": {"runtests.py": CONFIG, "app/__init__.py": SOURCE},
    "a site": {"manage.py": CONFIG, "polls/models.py": SOURCE, "polls/tests.py": TEST},
    "tests in a package": {
        "lib/__init__.py": SOURCE,
        "lib/test/test_a.py": TEST,
        "lib/test/base.py": SUPPORT,
        "lib/contests/rules.py": SOURCE,
    },
}


def layout_of(paths, **overrides):
    return Layout(set(paths), lambda path: TEXTS.get(path, ""), **overrides)


@pytest.mark.parametrize("project", PROJECTS)
def test_each_path_has_its_kind(project):
    layout = layout_of(PROJECTS[project])
    assert {path: layout.kind(path) for path in PROJECTS[project]} == PROJECTS[project]


def test_new_files_are_told_by_place_and_content():
    layout = layout_of(PROJECTS["django"])
    assert layout.kind("tests/basic/more.py", "def test_a(): ...") is TEST
    assert layout.kind("tests/basic/more.py", "VALUE = 1") is SUPPORT
    assert layout.kind("django/test/more.py", "def test_a(): ...") is SOURCE
    assert layout.kind("tests/sitecustomize.py") is CONFIG


def test_overrides_win():
    layout = layout_of(PROJECTS["django"], source=["./tests/*/models.py"], tests=["django/test/"])
    assert layout.kind("tests/basic/models.py") is SOURCE
    assert layout.kind("django/test/testcases.py") is SUPPORT
    assert layout.modules(TEST) == ["tests/basic/tests.py"]


@pytest.mark.parametrize(
    ("files", "kind"),
    [
        ({"qa/test_orders.py": "from shop import order"}, Kind.SUPPORT),
        ({"qa/__init__.py": "", "qa/unit/test_orders.py": "import shop"}, Kind.SUPPORT),
        ({"qa/test_orders.py": "import json"}, Kind.SOURCE),
        ({"qa/test_tools.py": "import shop"}, Kind.SOURCE),
        ({"qa/test_qa.py": "import shop"}, Kind.SOURCE),
        ({"qa/tests.py": "import shop"}, Kind.SOURCE),
        ({"qa/test_orders.py": "import shop", "qa/more.py": ""}, Kind.SOURCE),
    ],
)
def test_a_folder_of_any_name_can_be_for_tests(files, kind):
    files = {"shop/__init__.py": "", "qa/tools.py": "", **files}
    layout = Layout(files, files.__getitem__)
    assert (layout.kind("qa/tools.py"), layout.kind("qa/data/new.json")) == (kind, kind)
