from types import SimpleNamespace

import pytest
from projects import as_changes

from failfirst.languages.python.dependencies import is_dependency_change, read_declared

POETRY = """
    [build-system]
    [tool.poetry.group.test.dependencies]
    pytest = "^8"
    [tool.poetry.group.docs.dependencies]
    sphinx = "*"
"""
LOCK = "".join(
    f'[[package]]\nname = "{name}"\nversion = "{version}"\n'
    for name, version in [("pytest", "8.1"), ("numpy", "1.26"), ("numpy", "2.0")]
)
SETUP = (
    'setup(\n    name="x",\n    install_requires=[\n        "six",\n    ],\n    version="1",\n)\n'
)


def declared(files, folder="."):
    return read_declared(as_changes(files), folder)


def test_what_is_for_tests_is_preferred_to_what_is_for_development():
    pyproject = "[project.optional-dependencies]\ndev = []\n[dependency-groups]\ndocs = []\n"
    assert declared({"pyproject.toml": pyproject}).extras == ["dev"]
    found = declared({"pyproject.toml": pyproject + "tests = []\n"})
    assert (found.extras, found.groups) == ([], ["tests"])


def test_requirements_files_are_chosen_by_name_and_place():
    names = ["requirements.txt", "requirements/test.txt", "tests/requirements.txt"]
    others = ["requirements-dev.txt", "docs/requirements.txt", "requirements/lint.txt"]
    found = declared({f"app/{name}": "" for name in names + others}, "app")
    assert (found.requirement_files, found.is_package) == (names, False)


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": 'setup(extras_require={"docs": ["a"], "test": ["b"]})'},
        {"setup.py": "setup(extras_require=dict(\n    test=['b'],\n))"},
        {"setup.py": "", "setup.cfg": "[options.extras_require]\ntest =\n    b\n"},
    ],
)
def test_extras_of_setuptools_are_found(files):
    assert declared(files).extras == ["test"]


def test_poetry_gives_its_test_group_and_its_pins():
    found = declared({"pyproject.toml": POETRY, "poetry.lock": LOCK})
    assert (found.others, found.pins) == (["pytest"], ["pytest==8.1"])


@pytest.mark.parametrize(
    "text", ["[[", "project = 1", "tool.uv.dev-dependencies = 1", "package = 1"]
)
def test_a_malformed_file_declares_nothing(text):
    found = declared({"pyproject.toml": text, "poetry.lock": text})
    assert found.extras == found.groups == found.others == found.pins == []


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("pyproject.toml", "[project]", '[project]\ndependencies = ["six"]', True),
        ("pyproject.toml", '[project]\nversion = "1"', '[project]\nversion = "2"', False),
        ("setup.py", SETUP, SETUP.replace("six", "idna"), True),
        ("setup.py", SETUP, SETUP.replace('"1"', '"2"'), False),
        ("requirements-dev.txt", "a", "b", True),
        ("notes.txt", "a", "b", False),
    ],
)
def test_only_a_change_of_libraries_is_a_dependency_change(path, old, new, expected):
    base = SimpleNamespace(read=as_changes({path: old}).get)
    assert is_dependency_change(base, path, as_changes({path: new})) is expected
