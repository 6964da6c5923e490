"""The ways in which a project's interpreter can be installed, and can have the project."""

import shutil
import sys
import sysconfig
import venv

import pytest
from projects import (
    HAS_BUBBLEWRAP,
    SANDBOX,
    as_changes,
    fingerprint,
    git,
    make_repo,
    opened,
    write_files,
)

from failfirst.errors import InputError, SetupError
from failfirst.languages.python.checkout import find_checkout
from failfirst.languages.python.interpreter import Interpreter
from failfirst.languages.python.project import open_project
from failfirst.settings import Settings

TEST = """
    import unittest
    import lib

    class Test(unittest.TestCase):
        def test(self):
            self.fail(lib.VALUE)
"""
FLAT = {"setup.py": "", "lib/__init__.py": "VALUE = 'committed'\n", "tests/test_lib.py": TEST}
SRC = {"setup.py": "", "src/lib/__init__.py": "VALUE = 'committed'\n", "tests/test_lib.py": TEST}
# The parts of setuptools' editable finder that matter here.
FINDER = """
    import importlib.util, sys
    MAPPING: dict[str, str] = {{'lib': {folder!r}}}

    class Finder:
        def find_spec(name, path=None, target=None):
            if name in MAPPING:
                return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py")

    sys.meta_path.insert({place}, Finder)
"""
each_sandbox = pytest.mark.parametrize("sandbox", sorted({SANDBOX, "none"}))


def make_venv(folder, installed=None):
    venv.create(folder, symlinks=True)
    site = sysconfig.get_path("purelib", "venv", {"base": str(folder)})
    write_files(folder / site, installed or {})
    return str(folder / "bin/python")


def finder(folder, place=99):
    return {
        "__editable___lib_finder.py": FINDER.format(folder=str(folder), place=place),
        "__editable__.lib.pth": "import __editable___lib_finder\n",
    }


def value(project, module, test="tests/test_lib.py"):
    """What the test sees once the workspace's module is edited: 'edited', if all is well."""
    results = project.runner.run_fresh(as_changes({module: "VALUE = 'edited'\n"}), [test])
    assert results.outcomes, results.trouble()
    failure = results.outcomes[f"{test}::Test::test"].failure
    assert test in [frame.file for frame in failure.frames]
    return failure.message


def notes_of(repo, **settings):
    notes = []
    chosen = Settings(sandbox=SANDBOX, **settings)
    with open_project(find_checkout(repo), chosen, emit=lambda _, text: notes.append(text)):
        return notes


@each_sandbox
@pytest.mark.parametrize("name", ["a b,c:d", "prøjekt 日本 'q' $x [1]"])
def test_odd_paths_with_an_uninstalled_src_layout(tmp_path, sandbox, name):
    with opened(make_repo(tmp_path / name, SRC), sandbox=sandbox) as project:
        assert value(project, "src/lib/__init__.py") == "edited"
        assert project.packages.module("src/lib/__init__.py") == "lib"
        command = project.runner.command(["tests/test_lib.py"])
    assert command == "PYTHONPATH=tests:src python -m unittest test_lib"


@each_sandbox
@pytest.mark.parametrize("install", ["pth", "finder"])
def test_an_editable_install_in_a_venv_inside_the_checkout(tmp_path, sandbox, install, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    files = {path.replace("src/", "code/"): text for path, text in SRC.items()}
    repo = make_repo(tmp_path / "my repo", files)
    pth = {"lib.pth": f"{repo}/code\n"}
    python = make_venv(repo / ".venv", pth if install == "pth" else finder(repo / "code/lib"))
    before = fingerprint(repo)
    with opened(repo, sandbox=sandbox, python=None) as project:
        assert str(project.interpreter.executable) == python
        assert project.base.paths == files.keys()
        assert value(project, "code/lib/__init__.py") == "edited"
        with project.workspaces.open() as workspace:
            assert workspace.run(["python", "-c", "import lib"]).exit_code == 0
            assert workspace.changes() == {}
    assert fingerprint(repo) == before
    assert notes_of(repo) == []


@each_sandbox
def test_a_worktree_whose_venv_points_at_the_main_checkout(tmp_path, sandbox):
    main = make_repo(tmp_path / "main", SRC)
    python = make_venv(main / ".venv", {"lib.pth": f"{main}/src\n"})
    git(main, "worktree", "add", "-q", tmp_path / "tree")
    before = fingerprint(tmp_path)
    with opened(tmp_path / "tree", sandbox=sandbox, python=python) as project:
        assert value(project, "src/lib/__init__.py") == "edited"
        with project.workspaces.open() as workspace:
            sees_main = workspace.run(["test", "-e", f"{main}/src/lib"]).exit_code == 0
    assert sees_main == (sandbox == "none")
    assert fingerprint(tmp_path) == before
    [note] = notes_of(tmp_path / "tree", python=python)
    assert f"another copy of `lib`, at {main}/src/lib" in note


def test_an_installed_release_is_passed_over_and_noted(tmp_path):
    repo = make_repo(tmp_path / "repo", SRC)
    python = make_venv(tmp_path / "venv", {"lib/__init__.py": "VALUE = 'released'\n"})
    with opened(repo, python=python) as project:
        assert value(project, "src/lib/__init__.py") == "edited"
    [note] = notes_of(repo, python=python)
    assert "site-packages/lib" in note


def test_a_copy_that_cannot_be_passed_over_is_refused(tmp_path):
    write_files(tmp_path / "venv/other", {"lib/__init__.py": ""})
    python = make_venv(tmp_path / "venv", finder(tmp_path / "venv/other/lib", place=0))
    with pytest.raises(SetupError, match=r"`lib` is imported from .*/other/lib"):
        notes_of(make_repo(tmp_path / "repo", FLAT), python=python)


def test_an_install_that_renames_a_folder_needs_the_sandbox(tmp_path):
    repo = make_repo(tmp_path / "repo", {p.replace("lib/", "impl/"): t for p, t in FLAT.items()})
    python = make_venv(tmp_path / "venv", finder(repo / "impl"))
    refused = pytest.raises(SetupError, match="not from the workspace")
    with opened(repo, python=python, sandbox="none") as project, refused:
        value(project, "impl/__init__.py")
    if HAS_BUBBLEWRAP:
        with opened(repo, python=python) as project:
            assert value(project, "impl/__init__.py") == "edited"


@each_sandbox
def test_a_package_in_a_monorepo(tmp_path, sandbox):
    files = {
        **{f"packages/one/{path}": text for path, text in SRC.items()},
        "packages/one/src/lib/__init__.py": "from sibling import VALUE\nimport neighbour\n",
        "packages/one/pyproject.toml": '[tool.failfirst]\ntest-paths = ["checks"]\n',
        "packages/one/checks/data.py": "",
        "packages/two/sibling/__init__.py": "VALUE = 'committed'\n",
    }
    repo = make_repo(tmp_path / "repo", files)
    write_files(tmp_path, {"elsewhere/neighbour/__init__.py": ""})
    pth = {"all.pth": f"{repo}/packages/one/src\n{repo}/packages/two\n{tmp_path}/elsewhere\n"}
    python = make_venv(tmp_path / "venv", pth)
    test = "packages/one/tests/test_lib.py"
    with opened(repo / "packages/one/src", python=python, sandbox=sandbox) as project:
        assert value(project, "packages/two/sibling/__init__.py", test) == "edited"
        assert list(project.packages.names) == ["lib", "sibling"]
        assert not project.layout.is_source("packages/one/checks/data.py")
        command = project.runner.command([test])
    assert command == "cd packages/one && PYTHONPATH=tests python -m unittest test_lib"


def test_a_venv_that_came_with_the_repository_is_not_run(tmp_path, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    repo = make_repo(tmp_path, {**FLAT, ".venv/bin/python": "#!/bin/sh\nexit 1\n"})
    (repo / ".venv/bin/python").chmod(0o755)
    assert not Interpreter.find(None, find_checkout(repo)).executable.is_relative_to(repo)


def test_bad_input_is_explained(tmp_path):
    with pytest.raises(InputError, match="is not a folder"):
        find_checkout(tmp_path / "missing")
    with pytest.raises(InputError, match="no Python package"):
        notes_of(tmp_path, python=sys.executable)
    with pytest.raises(InputError, match="no Python interpreter"):
        notes_of(tmp_path, python="./missing")
    with pytest.raises(InputError, match="not a working Python"):
        notes_of(tmp_path, python=shutil.which("true"))
