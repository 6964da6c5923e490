"""A hunk belongs to one function, even when another has the same lines."""

import io
import os
import random
import re

import pytest
from projects import as_changes, git, make_repo, write_files
from verdicts import patch_of

from failfirst.errors import InputError
from failfirst.languages.python.checkout import find_checkout
from failfirst.workspace.apply import apply_patch
from failfirst.workspace.archive import Archive
from failfirst.workspace.base import Base
from failfirst.workspace.patches import Patch

SEEDS = int(os.environ.get("PATCH_SEEDS", "4"))
BUG, FIX, OTHER = "xs[1:]", "xs", "list(xs)"


def module(bodies, *, above=0, methods=False):
    """Functions that differ only in their names, and in the expression given for each."""
    text = "".join(f"# line {number}\n" for number in range(above)) + "class Sums:\n" * methods
    for name, items in bodies.items():
        lines = [f"def {name}(xs):", " a = 1", " b = 2", " c = 3", f" d = sum({items})"]
        lines += [" e = 5", " f = 6", " return d"]
        text += "".join(f"{' ' * methods}{line}\n" for line in lines)
    return text


def without_hashes(patch):
    return re.sub(rb"(?m)^index .*\n", b"", patch)


def changes(patch, repo, scratch):
    scratch.mkdir()
    return Patch.from_stream(io.BytesIO(patch), "p").changes(Base(find_checkout(repo), scratch))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_only_the_function_that_a_patch_is_about_counts(tmp_path, seed):
    chance = random.Random(seed)
    methods = chance.random() < 0.5
    bodies = {name: chance.choice([BUG, FIX]) for name in "pqrs"}
    fixes = dict.fromkeys(chance.sample([*bodies], chance.choice([1, 2])), FIX)
    bodies |= dict.fromkeys(fixes, BUG)
    repo = make_repo(tmp_path / "repo", {"m.py": module(bodies, methods=methods)})
    patch = patch_of(repo, {"m.py": module(bodies | fixes, methods=methods)})
    # Eight lines put each function just where the next one was.
    shape = {"above": chance.choice([0, 3, 8, 16]), "methods": methods}
    write_files(repo, {"m.py": module(bodies, **shape)})
    fixed = module(bodies | fixes, **shape)

    assert changes(patch, repo, tmp_path / "before") == as_changes({"m.py": fixed})
    checkout = find_checkout(repo)
    assert [apply_patch(checkout, patch), apply_patch(checkout, patch)] == [True, False]
    assert (repo / "m.py").read_text() == fixed
    assert changes(patch, repo, tmp_path / "after") is None


@pytest.mark.parametrize("twin", [BUG, FIX])
@pytest.mark.parametrize("saved", [bytes, without_hashes])
def test_a_twin_does_not_stand_in_for_a_function_that_was_rewritten(tmp_path, twin, saved):
    repo = make_repo(tmp_path / "repo", {"m.py": module({"p": BUG, "q": twin})})
    patch = saved(patch_of(repo, {"m.py": module({"p": FIX, "q": twin})}))
    write_files(repo, {"m.py": module({"p": OTHER, "q": twin})})
    with pytest.raises(InputError, match="only looks the same"):
        apply_patch(find_checkout(repo), patch)
    with pytest.raises(InputError, match="only looks the same"):
        changes(patch, repo, tmp_path / "scratch")


def test_a_hunk_has_moved_as_far_as_the_one_before_it(tmp_path):
    before, after = {"p": OTHER, "q": BUG, "r": BUG}, {"p": FIX, "q": BUG, "r": FIX}
    repo = make_repo(tmp_path, {"m.py": module(before, methods=True)})
    patch = without_hashes(patch_of(repo, {"m.py": module(after, methods=True)}))
    write_files(repo, {"m.py": module(before, methods=True, above=3)})
    assert apply_patch(find_checkout(repo), patch)
    assert (repo / "m.py").read_text() == module(after, methods=True, above=3)


def test_functions_that_swapped_places(tmp_path):
    repo = make_repo(tmp_path, {"m.py": module({"p": BUG, "q": FIX}, methods=True)})
    patch = patch_of(repo, {"m.py": module({"p": FIX, "q": FIX}, methods=True)})
    write_files(repo, {"m.py": module({"q": FIX, "p": BUG}, methods=True)})
    assert apply_patch(find_checkout(repo), patch)
    assert (repo / "m.py").read_text() == module({"q": FIX, "p": FIX}, methods=True)


def test_moved_methods_are_told_apart_by_a_base_that_was_never_committed(tmp_path):
    repo = make_repo(tmp_path / "repo", {"other.py": ""})
    write_files(repo, {"m.py": module({"p": BUG, "q": FIX}, methods=True)})
    (tmp_path / "scratch").mkdir()
    checkout = find_checkout(repo)
    base = Base(checkout, tmp_path / "scratch")
    patch = base.diff(as_changes({"m.py": module({"p": FIX, "q": FIX}, methods=True)}))
    write_files(repo, {"m.py": module({"p": BUG, "q": FIX}, methods=True, above=3)})
    with pytest.raises(InputError, match="only looks the same"):
        apply_patch(checkout, patch)
    assert apply_patch(checkout, patch, bases=Archive(repo).store)
    assert BUG not in (repo / "m.py").read_text()


def test_a_function_that_ends_like_the_last_one_is_appended_once(tmp_path):
    repo = make_repo(tmp_path, {"m.py": module({"p": FIX})})
    patch = patch_of(repo, {"m.py": module({"p": FIX, "q": FIX})})
    write_files(repo, {"m.py": module({"p": FIX}, above=2)})
    checkout = find_checkout(repo)
    assert [apply_patch(checkout, patch), apply_patch(checkout, patch)] == [True, False]
    assert (repo / "m.py").read_text() == module({"p": FIX, "q": FIX}, above=2)


def test_a_change_of_mode_goes_in_once(tmp_path):
    repo = make_repo(tmp_path, {"run": "true\n"})
    patch = b"diff --git a/run b/run\nold mode 100644\nnew mode 100755\n"
    checkout = find_checkout(repo)
    assert [apply_patch(checkout, patch), apply_patch(checkout, patch)] == [True, False]
    assert "new mode 100755" in git(repo, "diff")
