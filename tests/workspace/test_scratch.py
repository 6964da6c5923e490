import os

from failfirst.jobs.housekeeping import prune
from failfirst.workspace.scratch import scratch_folder, short_folder


def test_only_abandoned_folders_are_swept(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with scratch_folder() as in_use:
        abandoned = in_use.with_name("abandoned")
        (abandoned / "locked").mkdir(parents=True, mode=0)
        for folder in (in_use, abandoned):
            os.utime(folder, (0, 0))
        with scratch_folder() as new:
            assert set(new.parent.iterdir()) == {in_use, new}
    assert not any(in_use.parent.iterdir())


def test_pruning_removes_the_short_folders_of_a_killed_run(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with scratch_folder() as in_use:
        abandoned = in_use.with_name("abandoned")
        abandoned.mkdir()
        kept, left_behind = short_folder(in_use), short_folder(abandoned)
        prune(0, dry_run=False)
        assert (kept.exists(), left_behind.exists()) == (True, False)
    assert not kept.exists()


def test_a_folder_that_cannot_be_deleted_yet_is_left_for_the_next_run(tmp_path, monkeypatch):
    def still_changing(folder):
        raise FileNotFoundError(folder)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with monkeypatch.context() as patched, scratch_folder() as first:
        patched.setattr("failfirst.workspace.scratch.remove", still_changing)
    assert first.exists()
    with scratch_folder():
        assert not first.exists()
