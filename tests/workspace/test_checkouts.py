"""The shapes that a checkout comes in."""

import pytest
from projects import (
    as_changes,
    fingerprint,
    git,
    make_repo,
    write_files,
)

from failfirst.errors import InputError
from failfirst.languages.python.checkout import find_checkout
from failfirst.workspace.base import Base, Origin

FLAT = {"setup.py": "", "lib/__init__.py": "VALUE = 1\n", "tests/test_lib.py": ""}


@pytest.fixture
def base_of(tmp_path_factory):
    return lambda folder, **options: Base(
        find_checkout(folder), tmp_path_factory.mktemp("scratch"), Origin(**options)
    )


def test_the_base_is_the_checkout_as_it_stands(tmp_path, base_of):
    repo = make_repo(tmp_path, FLAT)
    write_files(repo, {"lib/staged.py": "1\n"})
    git(repo, "add", "-A")
    new = {"lib/staged.py": "2\n", "lib/credentials/__init__.py": "", ".env": "KEY=1", "out/a": ""}
    write_files(repo, new)
    (repo / "setup.py").unlink()
    before = fingerprint(repo)
    base = base_of(repo, skip=[repo / "out"])
    assert fingerprint(repo) == before
    assert base.paths == {*FLAT, *new} - {"setup.py", ".env", "out/a"}
    assert base_of(repo, skip=[repo / "out"]).tree == base.tree
    write_files(repo, {"lib/staged.py": "3\n"})
    assert base.text("lib/staged.py") == "2\n"


def test_a_clean_checkout_has_the_tree_of_its_commit(stats_repo, base_of):
    assert base_of(stats_repo).tree == git(stats_repo, "rev-parse", "HEAD^{tree}").strip()


@pytest.mark.parametrize("has_git", [True, False], ids=["no commit", "no repository"])
def test_a_folder_with_no_history(tmp_path, base_of, has_git):
    write_files(tmp_path, {**FLAT, ".gitignore": "*.so\n", "lib/fast.so": ""})
    if has_git:
        git(tmp_path, "init", "-q")
    base = base_of(tmp_path)
    assert (base.checkout.is_repository, base.checkout.head()) == (has_git, None)
    assert (base.paths, base.products) == ({*FLAT, ".gitignore"}, {"lib/fast.so"})


def test_a_submodule_is_part_of_the_base(tmp_path, base_of):
    inner = make_repo(tmp_path / "inner", {"a.py": "A = 1\n", ".gitignore": "*.so\n"})
    repo = make_repo(tmp_path / "outer", FLAT)
    git(repo, "submodule", "add", "-q", inner, "vendor/inner")
    write_files(repo, {"vendor/inner/new.py": "", "vendor/inner/a.so": ""})
    base = base_of(repo)
    assert {"vendor/inner/a.py", "vendor/inner/new.py"} < base.paths
    assert base.products == {"vendor/inner/a.so"}
    git(repo, "apply", stdin=base.diff(as_changes({"vendor/inner/a.py": "A = 2\n"})))
    assert (repo / "vendor/inner/a.py").read_text() == "A = 2\n"


@pytest.mark.parametrize("ignored", ["", "trees/\n"])
def test_a_worktree_inside_the_checkout_is_left_out(tmp_path, base_of, ignored):
    repo = make_repo(tmp_path, {**FLAT, ".gitignore": ignored})
    git(repo, "worktree", "add", "-q", "trees/fix")
    base = base_of(repo)
    assert (base.paths, base.products) == ({*FLAT, ".gitignore"}, set())


def test_the_home_folder_is_never_the_checkout(tmp_path, base_of, monkeypatch):
    monkeypatch.setenv("HOME", str(make_repo(tmp_path, {".profile": "", "diary.txt": ""})))
    write_files(tmp_path / "project", FLAT)
    assert base_of(tmp_path / "project").paths == FLAT.keys()
    with pytest.raises(InputError, match="no project"):
        find_checkout(tmp_path)
