"""What an earlier run left behind may save time, and must never change a base."""

import os
import random
import shutil

import pytest
from projects import STATS, make_repo, write_files

from failfirst.languages.python.checkout import find_checkout
from failfirst.workspace import files, snapshot
from failfirst.workspace.base import Base
from failfirst.workspace.store import Store

SOURCE = "stats/averages.py"


@pytest.fixture
def base_of(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(snapshot, "_SETTLED_NS", 0)
    return lambda repo: Base(find_checkout(repo), tmp_path_factory.mktemp("scratch"))


def contents(base):
    paths = (path for path, _ in files.walk(base.folder) if not path.startswith(".git"))
    return {path: file for path in paths if (file := files.load(base.folder, path))}


def test_only_a_changed_file_is_read_again_even_at_the_same_size_and_time(
    stats_repo, base_of, monkeypatch
):
    base_of(stats_repo)
    file, load, read = stats_repo / SOURCE, files.load, []
    before = file.stat()
    file.write_bytes(edited := file.read_bytes().replace(b"// 2", b"// 3"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    monkeypatch.setattr(files, "load", lambda root, path: read.append(path) or load(root, path))
    base = base_of(stats_repo)
    assert read == [SOURCE]
    assert base.read(SOURCE).data == edited


def test_a_new_file_is_not_trusted_to_show_its_next_change(stats_repo):
    assert snapshot._stamps(stats_repo, [SOURCE]) == {SOURCE: None}


def test_any_history_of_edits_gives_the_tree_that_a_first_run_would(tmp_path, base_of):
    repo, rng = make_repo(tmp_path / "repo", {"a/b": "1", "a/c/d": "2", "e": "3"}), random.Random(1)
    names = ["a", "a/b", "a/c", "a/c/d", "e", "e/f"]
    for number in range(15):
        path, deed = rng.choice(names), rng.choice(["write", "write", "link", "run", "delete"])
        modes = {"link": files.LINK, "run": files.EXECUTABLE}
        if deed == "delete":
            files.clear_way(repo, path)
        else:
            files.save(repo, path, files.File(b"%d" % number, modes.get(deed, files.REGULAR)))
        store = Store.create(tmp_path / f"first-{number}")
        now = ((name, files.load(repo, name)) for name in names)
        assert base_of(repo).tree == store.tree(store.commit(each for each in now if each[1]))


def test_a_folder_that_was_a_link_for_a_while_comes_back(stats_repo, base_of):
    first = base_of(stats_repo).tree
    (stats_repo / "stats").rename(stats_repo.parent / "away")
    (stats_repo / "stats").symlink_to(stats_repo.parent / "away")
    assert SOURCE not in base_of(stats_repo).paths
    (stats_repo / "stats").unlink()
    (stats_repo.parent / "away").rename(stats_repo / "stats")
    assert base_of(stats_repo).tree == first


@pytest.mark.parametrize("damage", ["none", "files", "history"])
def test_a_cached_folder_holds_the_base_and_nothing_else(tmp_path, base_of, monkeypatch, damage):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "failfirst").mkdir()
    repo = make_repo(tmp_path / "repo", {**STATS, ".gitignore": "local.py\n"})
    clean = contents(base_of(repo))
    write_files(repo, {"local.py": "PASSWORD = 1\n"})
    base_of(repo).close()
    (repo / "local.py").unlink()
    [cached] = (tmp_path / "failfirst/spares").iterdir()
    assert not (cached / "local.py").exists()
    if damage == "files":
        (cached / SOURCE).unlink()
        write_files(cached, {"stats/__init__.py": "", "conftest.py": ""})
    elif damage == "history":
        shutil.rmtree(cached / ".git/objects")
    assert contents(base_of(repo)) == clean
    assert not cached.exists()
