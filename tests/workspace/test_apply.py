import pytest
from projects import STATS, fingerprint, make_repo, write_files

from failfirst.errors import InputError
from failfirst.languages.python.checkout import find_checkout
from failfirst.workspace.apply import apply_patch

NEW = b"--- /dev/null\n+++ b/n.py\n@@ -0,0 +1 @@\n+1\n"
UNFIT = b"diff --git a/gone b/gone\n--- a/gone\n+++ b/gone\n@@ -1 +1 @@\n-1\n+2\n"


def test_a_patch_goes_in_once(stats_repo):
    checkout = find_checkout(stats_repo)
    assert [apply_patch(checkout, NEW), apply_patch(checkout, NEW)] == [True, False]
    assert (stats_repo / "n.py").read_text() == "1\n"


def test_a_patch_that_does_not_fit_changes_nothing(stats_repo):
    before = fingerprint(stats_repo)
    with pytest.raises(InputError, match="no longer fits"):
        apply_patch(find_checkout(stats_repo), NEW + UNFIT)
    assert fingerprint(stats_repo) == before


def test_a_folder_that_an_outer_repository_ignores_is_patched(tmp_path):
    project = make_repo(tmp_path, {".gitignore": "work/\n"}) / "work/stats"
    write_files(project, STATS)
    assert apply_patch(find_checkout(project), NEW)
    assert (project / "n.py").read_text() == "1\n"
