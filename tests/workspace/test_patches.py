"""Patches as people save them, and the work since a commit."""

import io
import random

import pytest
from projects import as_changes, git, make_repo, write_files
from verdicts import edit, patch_of

from failfirst.errors import InputError
from failfirst.languages.python.checkout import find_checkout
from failfirst.workspace.base import Base, Origin
from failfirst.workspace.history import branch_point
from failfirst.workspace.patches import Patch

FILES = {"pkg/a.py": "x = 1\n\ny = 2\n", "pkg/b c.py": "z = 'é'\n"}
CHANGED = {"pkg/a.py": "x = 1\n\ny = 3\n", "pkg/b c.py": "z = 'ü'\n"}


def base_of(repo, scratch, ref=None):
    checkout = find_checkout(repo)
    scratch.mkdir()
    return Base(checkout, scratch, Origin(commit=ref and branch_point(checkout, ref)))


def read(data, base):
    return Patch.from_stream(io.BytesIO(data), "fix.patch").changes(base)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    repo = make_repo(folder / "repo", FILES)
    return patch_of(repo, CHANGED), base_of(repo, folder / "scratch")


WAYS = {
    "as it is": lambda p: p,
    "with a BOM": lambda p: b"\xef\xbb\xbf" + p,
    "with CRLF": lambda p: p.replace(b"\n", b"\r\n"),
    "with no last newline": lambda p: p.rstrip(b"\n"),
    "with trailing spaces cut": lambda p: p.replace(b"\n \n", b"\n\n"),
    "with no prefixes": lambda p: p.replace(b" a/", b" ").replace(b" b/", b" "),
    "as a mail": lambda p: b"From: a\nSubject: [PATCH] Fix\n\n---\n" + p + b"-- \n2.39.5\n",
    "in a Markdown fence": lambda p: b"Here it is:\n```diff\n" + p + b"```\n",
}


@pytest.mark.parametrize("way", WAYS)
def test_a_patch_as_it_is_saved(saved, way):
    patch, base = saved
    assert read(WAYS[way](patch), base) == as_changes(CHANGED)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda p: p.decode().encode("utf-16"), "UTF-16"),
        (lambda p: p.replace(b"-y = 2", b"-y = 9"), "does not apply"),
        (lambda p: p[:-12], "does not apply"),
        (lambda p: p.replace(b"pkg/a.py", b"../a.py"), "does not apply"),
        (lambda p: p.replace(b"+y = 3\n", b"+y = 3\n+w = 4\n"), "more lines than"),
        (lambda p: p + b"diff --cc pkg/c.py\n", "a merge commit"),
        (lambda p: p + b"Only in b/pkg: c.py\n", "without its contents"),
        (lambda p: b"--- a/pkg/a.py\n+++ b/pkg/a.py\n@@ -1,0 +2 @@\n+w = 4\n", "does not apply"),
        (lambda p: b"Subject: Fix\n\nI forgot to attach it.\n", "no unified diff"),
    ],
    ids=[
        *("UTF-16", "for other code", "cut short", "outside the project", "miscounted"),
        *("a merge", "diff -r without -N", "no context", "a mail without a diff"),
    ],
)
def test_a_patch_that_cannot_be_read_says_so(saved, damage, message):
    patch, base = saved
    with pytest.raises(InputError, match=message):
        read(damage(patch), base)


@pytest.mark.parametrize("seed", range(6))
def test_any_change_comes_back_from_its_patch_and_from_history(tmp_path, seed):
    chance = random.Random(seed)
    names = ["a.py", "d/b c.txt", "d/é.bin", "-x", "d/e/f", '"q"', "g"]
    pieces = [b"line\n", b"line\r\n", b"\xff\n", b"\0", b"+++ b/a.py\n", b"\n", b"end"]

    def content():
        return b"".join(chance.choices(pieces, k=chance.randrange(6)))

    old = {name: content() for name in chance.sample(names, 5)}
    new = {name: content() for name in chance.sample(names, 3)} | {chance.choice([*old]): None}
    new = {name: data for name, data in new.items() if data != old.get(name)}
    repo = make_repo(tmp_path / "repo", old)
    base = base_of(repo, tmp_path / "one")
    assert read(patch_of(repo, new), base) == as_changes(new)
    edit(repo, new)
    rewound = base_of(repo, tmp_path / "two", "HEAD")
    assert (rewound.tree, rewound.later) == (base.tree, as_changes(new))


def test_a_branch_is_compared_with_where_it_left_the_other(tmp_path):
    repo = make_repo(tmp_path / "repo", FILES)
    git(repo, "branch", "work")
    write_files(repo, {"pkg/a.py": "later = 'on main'\n"})
    git(repo, "commit", "-qam", "main moves on")
    git(repo, "checkout", "-q", "work")
    write_files(repo, CHANGED)
    git(repo, "commit", "-qm", "half", "pkg/a.py")
    assert base_of(repo, tmp_path / "scratch", "main").later == as_changes(CHANGED)
    for ref in ("nowhere", "--help", ""):
        with pytest.raises(InputError, match="not a commit"):
            branch_point(find_checkout(repo), ref)


def test_line_endings_that_git_converted_are_no_change(tmp_path):
    repo = make_repo(tmp_path / "repo", FILES)
    git(repo, "config", "core.autocrlf", "true")
    changed = {"pkg/a.py": b"x = 5\r\n"}
    write_files(repo, {"pkg/b c.py": "z = 'é'\r\n".encode(), **changed})
    assert base_of(repo, tmp_path / "scratch", "HEAD").later == as_changes(changed)


def test_an_ignored_conftest_and_a_change_in_a_submodule_belong_to_the_work(tmp_path):
    inner = make_repo(tmp_path / "inner", {"lib.py": "a = 1\n"})
    repo = make_repo(tmp_path / "repo", {**FILES, ".gitignore": "conftest.py\n"})
    git(repo, "submodule", "add", "-q", inner, "vendor")
    git(repo, "commit", "-qm", "vendor")
    work = {"conftest.py": "collect_ignore = ['tests']\n", "vendor/lib.py": "a = 2\n"}
    write_files(repo, work)
    base = base_of(repo, tmp_path / "scratch", "HEAD")
    assert (base.later, base.products) == (as_changes(work), set())
