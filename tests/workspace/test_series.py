"""Patches of several commits. git's own history says what the right result is."""

import base64
import io
import os
import quopri
import random

import pytest
from projects import as_changes, git, make_repo, write_files
from verdicts import edit

from failfirst.errors import InputError
from failfirst.languages.python.checkout import find_checkout
from failfirst.workspace import files
from failfirst.workspace.base import Base
from failfirst.workspace.patches import Patch

SEEDS = int(os.environ.get("PATCH_SEEDS", "2"))
FILES = {"a.py": "x = 1\n", "dos.txt": b"one\r\ntwo\r\n"}
QUOTED_DIFF = "diff --git a/q.py b/q.py\nnew file mode 100644\n--- /dev/null\n+++ b/q.py\n"
QUOTED_DIFF += "@@ -0,0 +1 @@\n+quoted\n"
MESSAGES = [
    "Plain",
    "Café\n\n--- expected\n+++ actual\n-3\n+2",
    f"Quote a diff\n\n---\n{QUOTED_DIFF}",
    "Quote a part of one\n\n--- a/a.py\n+++ b/a.py\n@@ -1,9 +1,9 @@\n-x\n\nFrom here on, prose.",
]


class History:
    """A repository, and the base that it had before any further commit."""

    def __init__(self, folder, first_files):
        self.repo = make_repo(folder / "repo", first_files)
        git(self.repo, "tag", "start")
        self.base = self.base_now(folder / "scratch")

    def base_now(self, scratch):
        scratch.mkdir()
        return Base(find_checkout(self.repo), scratch)

    def commit(self, changed, message="Change"):
        edit(self.repo, changed)
        git(self.repo, "add", "-A")
        git(self.repo, "commit", "-q", "--allow-empty", "-m", message)

    def saved(self, command, *options):
        file = self.repo.parent / "saved.patch"
        git(self.repo, command, f"--output={file}", "--binary", *options)
        return file.read_bytes()

    def expected(self):
        listing = git(self.repo, "diff", "--name-only", "--no-renames", "-z", "start")
        return {path: files.load(self.repo, path) for path in listing.split("\0")[:-1]}


def read(data, base):
    return Patch.from_stream(io.BytesIO(data), "fix.patch").changes(base)


def random_history(folder, seed):
    chance = random.Random(seed)
    names = ["a.py", "d/b c.txt", "d/é.bin", "e/f", '"q"']
    pieces = [b"same\n", b"dos\r\n", b"\xff\n", b"++ b/a.py\r\n", b"-- \n", b"--\n", b"\n", b"end"]

    def lines(count):
        return b"".join(chance.choices(pieces, k=count))

    tree = {name: lines(20) for name in chance.sample(names, 3)}
    history = History(folder, tree)
    for _ in range(4):
        changed = {}
        for name in chance.sample(names, 2):
            data, other = tree.get(name), chance.choice(names)
            action = chance.choice(["edit", "edit", "delete", "rename", "copy", "binary"])
            if data is None:
                changed[name] = lines(chance.randrange(9))
            elif action == "edit":
                cut = chance.randrange(len(data) + 1)
                changed[name] = data[:cut] + lines(2) + data[cut + 5 :]
            elif action == "binary":
                changed[name] = b"\0" + data
            elif action == "delete":
                changed[name] = None
            else:
                changed[other] = data
                changed[name] = None if action == "rename" else data + b"more\n"
        tree |= changed
        history.commit(changed, chance.choice(MESSAGES))
    return history


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_history_gives_its_own_tree_or_is_refused(tmp_path, seed):
    history = random_history(tmp_path, seed)
    expected = history.expected()
    series = history.saved("format-patch", "-C", "--cover-letter", "start")
    assert read(series, history.base) == expected
    commits = git(history.repo, "rev-list", "--reverse", "start..").split()
    other_forms = [
        history.saved("log", "-p", "start.."),
        history.saved("log", "-p", "--oneline", "--reverse", "--no-prefix", "start.."),
        b"".join(history.saved("diff", f"{commit}~", commit) for commit in commits),
    ]
    for patch in other_forms:
        try:
            assert read(patch, history.base) == expected
        except InputError as error:
            if "the oldest or the newest" not in error.cause:
                raise


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    history = History(tmp_path_factory.mktemp("history"), FILES)
    history.commit({"helper.py": "h = 'é'\n", "a.py": "x = 2\n"}, MESSAGES[2])
    history.commit({}, "Nothing")
    history.commit({"helper.py": None, "dos.txt": b"one\r\n2\r\n"}, MESSAGES[1])
    history.commit({"a.py": None, "b.py": "x = 2\n", "c.bin": b"\0\xff"}, MESSAGES[3])
    history.commit({"a.py": "from b import x\n"})
    return history


@pytest.mark.parametrize(
    "command",
    [
        "format-patch start",
        "format-patch --always --cover-letter --interdiff=start~0 start",
        "format-patch --attach --no-prefix start",
        "log -p --stat start..",
    ],
)
def test_a_file_that_is_added_and_then_deleted_is_gone(history, command):
    assert read(history.saved(*command.split()), history.base) == history.expected()


def test_a_series_that_the_base_has_is_known(history, tmp_path):
    assert read(history.saved("format-patch", "start"), history.base_now(tmp_path / "s")) is None


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("name", "encode"),
    [(b"quoted-printable", quopri.encodestring), (b"base64", base64.encodebytes)],
)
def test_an_encoded_mail(history, name, encode, newline):
    body = b"Message\n---\n" + history.saved("diff", "start", "HEAD~4")
    mail = b"From: a <a@invalid>\nSubject: Fix\nContent-Transfer-Encoding: " + name + b"\n\n"
    mail = (mail + encode(body)).replace(b"\n", newline)
    assert read(mail, history.base) == as_changes({"helper.py": "h = 'é'\n", "a.py": "x = 2\n"})


def test_a_quoted_diff_that_cannot_be_told_from_the_real_one_is_refused(history):
    with pytest.raises(InputError, match="only a quotation"):
        read(history.saved("format-patch", "--no-stat", "start"), history.base)


def test_diffs_whose_order_matters_and_is_not_known_are_refused(tmp_path):
    history = History(tmp_path, {"a": "1\n"})
    one = b"--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n"
    copy = b"text\ndiff --git a/a b/c\nsimilarity index 100%\ncopy from a\ncopy to c\n"
    with pytest.raises(InputError, match="the oldest or the newest"):
        read(one + copy, history.base)


def test_a_diff_with_lf_keeps_the_crlf_of_its_file(history):
    patch = b"--- a/dos.txt\n+++ b/dos.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"
    assert read(patch, history.base) == as_changes({"dos.txt": b"one\r\n2\r\n"})


def test_a_series_may_start_from_a_project_in_a_monorepo(tmp_path):
    history = History(tmp_path, {"lib/pyproject.toml": "", "lib/a.py": "x = 1\n"})
    (tmp_path / "lib").mkdir()
    base = Base(find_checkout(history.repo / "lib"), tmp_path / "lib")
    history.commit({"lib/a.py": "x = 2\n"})
    write_files(history.repo, {"lib/b.py": "x = 2\n"})
    history.commit({"lib/a.py": None})
    assert (
        read(history.saved("format-patch", "--relative=lib", "start"), base) == history.expected()
    )
