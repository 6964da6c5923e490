import json
from pathlib import Path

import pytest
from gallery import shown
from verdicts import checked, patch_of

from failfirst.errors import InputError
from failfirst.judge.sealed import sealed_patch
from failfirst.runs.folder import RunFolder, as_json, read_run


def less_new_fields(now, stored):
    """A format may gain a field at any depth, but may not lose or change one."""
    if isinstance(stored, dict):
        return {key: less_new_fields(now[key], value) for key, value in stored.items()}
    if isinstance(stored, list):
        return [less_new_fields(*pair) for pair in zip(now, stored, strict=True)]
    return now


@pytest.mark.parametrize("name", ["format-1", "format-1-fix"])
def test_a_format_1_run_opens_whole_with_its_seal_intact(name):
    record = read_run(folder := Path(__file__).with_name(name))
    assert sealed_patch(record) == (folder / "test.patch").read_bytes()
    stored, now = json.loads((folder / "run.json").read_text()), json.loads(as_json(record))
    for moved in ("out", "test_patch", "fix_patch"):
        stored.pop(moved, None)
    assert less_new_fields(now, stored) == stored


@pytest.mark.parametrize(
    ("command", "own_field"),
    [
        ("repro", "test"),
        ("pin", "test"),
        ("check", "differences"),
        ("review", "differences"),
        ("fix", "repair"),
        ("prompt run", "prompt"),
        ("bench fix", "bench"),
        ("train rl", "train"),
    ],
)
def test_a_record_has_only_its_own_fields_but_run_json_has_them_all(tmp_path, command, own_field):
    with RunFolder(tmp_path, command, "") as run:
        pass
    fields = set(type(read_run(tmp_path)).model_fields)
    assert type(read_run(tmp_path)) is type(run.record)
    assert own_field in fields
    assert fields & {"differences", "repair", "prompt", "bench", "train"} <= {own_field}

    stored = json.loads((tmp_path / "run.json").read_text())
    old = json.loads(Path(__file__).with_name("format-1-check").joinpath("run.json").read_text())
    assert [name for name in stored if name in old] == list(old)
    assert {name for name in stored.keys() - fields if stored[name] is not None} <= {"differences"}
    assert stored["differences"] == []


def test_a_format_1_check_opens_whole_and_claims_no_complete_run():
    folder = Path(__file__).with_name("format-1-check")
    stored, now = json.loads((folder / "run.json").read_text()), read_run(folder)
    del stored["out"]
    assert less_new_fields(json.loads(as_json(now)), stored) == stored
    assert now.complete is None
    for form in ([], ["--format", "markdown"]):
        code, screen = shown("show", folder, *form)
        assert (code, "test_pinned is rewritten" in screen) == (0, True)


def test_a_live_run_is_readable_and_keeps_its_folder_to_itself(tmp_path):
    with RunFolder(tmp_path, "repro", "a report") as run:
        run.emit("spend", steps=2, input_tokens=10, output_tokens=5, cost=None)
        live = read_run(tmp_path)
        assert (live.status, live.spend.steps) == ("running", 2)
        with pytest.raises(InputError, match="Another run"):
            RunFolder(tmp_path, "repro", "another")
    kinds = [
        json.loads(line)["kind"]
        for line in (tmp_path / "events.jsonl").read_text().split("\n")[:-1]
    ]
    assert kinds == ["spend", "end"]


@pytest.mark.parametrize(
    ("text", "words"),
    [('{"format": 2}', "newer"), ("{", "damaged"), ("[]", "damaged"), ('{"format": 1}', "damaged")],
)
def test_an_unreadable_record_is_explained(tmp_path, text, words):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(InputError, match=words):
        read_run(tmp_path)


@pytest.mark.parametrize(
    "name", ["fix.patch", "checked.patch", "round-0.patch", "candidate-1.patch", "test.patch"]
)
@pytest.mark.parametrize("action", ["write", "remove"])
def test_a_file_of_the_users_is_moved_and_a_note_says_where(tmp_path, name, action):
    (tmp_path / name).write_text("mine")
    (tmp_path / "notes.txt").write_text("mine too")
    with RunFolder(tmp_path, "fix", "") as run:
        if action == "write":
            run.write(name, b"first")
            run.write(name, b"second")
        run.remove(name)
    assert [path.name for path in tmp_path.glob("earlier-*/*")] == [name]
    assert (tmp_path / "earlier-1" / name).read_text() == "mine"
    assert (tmp_path / "notes.txt").exists()
    assert not (tmp_path / name).exists()
    (note,) = read_run(tmp_path).notes
    assert name in note
    assert str(tmp_path / "earlier-1") in note


def test_a_record_a_link_and_a_folder_of_the_users_are_kept(tmp_path):
    (tmp_path / "run.json").write_text("mine")
    (tmp_path / "fix.patch").symlink_to("nowhere")
    (tmp_path / "round-0.patch").mkdir()
    with RunFolder(tmp_path, "fix", "") as run:
        run.write("fix.patch", b"ours")
        run.write("round-0.patch", b"ours")
    assert (tmp_path / "earlier-1/run.json").read_text() == "mine"
    assert (tmp_path / "earlier-2/fix.patch").is_symlink()
    assert (tmp_path / "earlier-3/round-0.patch").is_dir()
    assert len(run.record.notes) == 3


def test_a_resumed_run_replaces_only_what_it_wrote(tmp_path):
    with RunFolder(tmp_path, "fix", "") as run:
        run.write("fix.patch", b"ours")
        run.write("fix-draft.patch", b"ours")
    users = {"fix.patch": "edited", "round-1.patch": "added", "test.patch": "added too"}
    for name, text in users.items():
        (tmp_path / name).write_text(text)
    with RunFolder(tmp_path, "fix", "", resumed=read_run(tmp_path)) as run:
        assert "fix.patch has changed" in run.record.notes[0]
        for name in ("fix.patch", "fix-draft.patch", "round-1.patch"):
            run.write(name, b"newer")
    assert {path.name: path.read_text() for path in tmp_path.glob("earlier-*/*")} == users


@pytest.mark.verdicts
def test_the_patch_that_is_checked_may_lie_in_out(stats_repo, tmp_path):
    (out := tmp_path / "out").mkdir()
    patch = b"My own words.\n" + patch_of(stats_repo, {"notes.txt": "new\n"})
    (out / "checked.patch").write_bytes(patch)
    record = checked(stats_repo, out / "checked.patch", out=out)
    assert (out / "earlier-1/checked.patch").read_bytes() == patch
    assert any("earlier-1/checked.patch" in note for note in record["notes"])
