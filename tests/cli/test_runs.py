"""`failfirst runs`: what it lists, what it prunes, and all that it must leave alone."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import pytest
from projects import fingerprint, opened, write_files

from failfirst.bench.project import prepare_project
from failfirst.bench.project_copies import store_project_copy
from failfirst.bench.task import Planted, Task
from failfirst.cli.app import run
from failfirst.languages.python.checkout import find_checkout
from failfirst.languages.python.usage.record import default_folder, record_files
from failfirst.runs.folder import RunFolder, read_run
from failfirst.runs.record import ProjectSummary
from failfirst.runs.train_record import Training
from failfirst.workspace.base import Base, Origin
from failfirst.workspace.files import File
from failfirst.workspace.scratch import scratch_folder

STORED = Path(__file__).parents[1] / "runs"
SOURCE = "stats/averages.py"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home/data"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home/cache"))
    return tmp_path / "home"


@pytest.fixture
def runs(capsys):
    def answer(*arguments):
        code = run(["runs", *map(str, arguments), "--json"])
        found = json.loads(capsys.readouterr().out)
        assert found["exit_code"] == code
        return found

    return answer


def finished(report="A report", out=None, repo=None):
    with RunFolder(out, "repro", report) as folder:
        folder.write("round-0.patch", b"")
        folder.record.status = "not_reproduced"
        if repo:
            unknown = dict.fromkeys(ProjectSummary.model_fields, "")
            known = {"root": str(repo), "base_tree": base_of(repo)[0]}
            folder.record.project = ProjectSummary(**unknown | known)
    return folder.path


def base_of(repo, tree=None):
    with scratch_folder() as scratch:
        base = Base(find_checkout(repo), scratch, Origin(tree=tree))
        found = base.tree, base.text(SOURCE)
        base.close()
    return found


def age(folder, days=40):
    then = time.time() - days * 24 * 3600
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (then, then), follow_symlinks=False)


def removed(answer, kind="run"):
    return [Path(each["path"]) for each in answer["removed"] if each["kind"] == kind]


def test_lists_runs_wherever_they_are_newest_first(runs, stats_repo, tmp_path, capsys):
    age(old := finished("# Old \x1b]0;title\x07\nMore."), 2)
    age(away := finished(out=tmp_path / "away", repo=stats_repo), 1)
    with RunFolder(None, "check", "") as live:
        rows = [(r["out"], r["status"], r["prunable"]) for r in runs()["runs"]]
    assert rows == [
        (str(live.path), "running", True),
        (str(away), "not_reproduced", False),
        (str(old), "not_reproduced", True),
    ]
    assert [row["out"] for row in runs("--repo", stats_repo)["runs"]] == [str(away)]
    assert (len(runs("--limit", 1)["runs"]), runs("--limit", 1)["total"]) == (1, 3)
    assert run(["runs"]) == 0
    text = capsys.readouterr().out
    assert ("Old" in text, "More" in text, "\x1b" in text) == (True, False, False)


def test_a_training_runs_rollouts_are_not_listed(runs, tmp_path):
    with RunFolder(tmp_path / "rl", "train rl", "") as training:
        training.record.train = Training()
        training.save()
        finished(out=training.path / "rollouts/1/0-task")
        training.record.status = "finished"
    later = finished(out=training.path / "tried later")
    assert {row["out"] for row in runs()["runs"]} == {str(training.path), str(later)}


def test_planted_tasks_outlive_any_pruning(runs, home, stats_repo):
    with RunFolder(None, "train tasks", "") as made, opened(stats_repo) as project:
        store_project_copy(project)
        made.write("train.jsonl", b"")
        made.record.train, made.record.status = Training(), "finished"
        bug = project.base.diff({SOURCE: File(b"BUG = 1\n")}).decode()
        planted = Planted(tree=project.base.tree, patch=bug, function="mean")
    age(home)
    answer = runs("prune", "--yes")
    assert (removed(answer), bool(removed(answer, "base"))) == ([], True)
    repo, _ = prepare_project(Task(instance_id="a", problem_statement="b", planted=planted), {})
    assert base_of(repo)[1] == "BUG = 1\n"


def test_a_record_is_pruned_once_it_is_no_longer_used(runs, home):
    write_files(default_folder(), {"0123.zip": "old"})
    age(home)
    write_files(default_folder(), {"4567.zip": "fresh"})
    runs("prune", "--yes")
    assert [file.name for file in record_files()] == ["4567.zip"]


def test_a_new_user_has_nothing_to_list_or_prune(runs, home):
    assert (runs()["runs"], runs("prune", "--yes")["removed"], home.exists()) == ([], [], False)


def test_nothing_goes_without_a_yes(runs, home, stats_repo, monkeypatch):
    old = finished(repo=stats_repo)
    age(home)
    before = fingerprint(home)
    assert "--yes" in runs("prune")["next_step"]
    assert runs("--repo", stats_repo, "prune", "--yes")["exit_code"] == 2
    plan = runs("prune", "--dry-run")
    assert (removed(plan), len(removed(plan, "base"))) == ([old], 2)
    for answer, code in ((b"\n", 1), (b"y\n", 0)):
        assert fingerprint(home) == before
        keyboard, terminal = os.openpty()
        with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:
            keys.write(answer)
            monkeypatch.setattr(sys, "stdin", stdin)
            assert run(["runs", "prune"]) == code
    assert [path for path in home.rglob("*") if not path.is_dir()] == []


def test_age_and_keep_both_spare_a_run(runs):
    folders = [finished() for _ in range(4)]
    for folder, days in zip(folders, (1, 10, 40, 50), strict=True):
        age(folder, days)
    assert removed(runs("prune", "--dry-run")) == folders[2:]
    assert removed(runs("prune", "--dry-run", "--older-than", 5)) == folders[1:]
    assert removed(runs("prune", "--yes", "--older-than", 0, "--keep", 3)) == folders[3:]
    assert [folder.exists() for folder in folders] == [True, True, True, False]


def test_only_what_is_failfirsts_own_and_idle_is_deleted(runs, home, tmp_path):
    parent = finished().parent
    write_files(annotated := finished(), {"notes.txt": "Mine."})
    write_files(newer := finished(), {"run.json": '{"format": 99}'})
    finished(out=parent / "named by me")
    away = shutil.copytree(STORED / "format-1", tmp_path / "away")
    (parent / "20200101-000000-abcdef").symlink_to(away)
    write_files(parent, {"20200101-000000-000000/mine": "", "mine.pruned/mine": "", "mine": ""})
    write_files(home / "data/failfirst/bases", {"mine/objects/mine": ""})
    write_files(home / "cache/failfirst", {"bytecode/mine": "", "spares/mine/mine": ""})
    with RunFolder(None, "fix", "") as live, scratch_folder():
        age(home)
        before = fingerprint(tmp_path)
        answer = runs("prune", "--yes")
        after = fingerprint(tmp_path)
    [gone] = answer["removed"]
    assert {p: f for p, f in before.items() if Path(gone["path"]).name not in p} == after
    assert {Path(each["path"]) for each in answer["spared"]} == {annotated, newer, live.path}


def test_what_kills_left_and_unused_caches_go(runs, home):
    left = {
        "data/failfirst/runs/20200101-000000-000000/.0a.partial": "",
        "data/failfirst/runs/20200101-000000-000001.pruned/run.json": "",
        "data/failfirst/bases/unfinished-x/git/HEAD": "",
        "cache/failfirst/scratch/tmpx/base/a.py": "",
        "cache/failfirst/bytecode/old.sqlite": "",
    }
    write_files(home, left)
    age(home)
    write_files(home, {"cache/failfirst/bytecode/new.sqlite": ""})
    assert len(runs("prune", "--yes")["removed"]) == len(left)
    assert [path.name for path in home.rglob("*") if path.is_file()] == ["new.sqlite"]


def test_a_base_stays_while_any_run_names_it(runs, home, stats_repo, tmp_path):
    trees = {}
    for name, out in (("pruned", None), ("elsewhere", tmp_path / "out"), ("kept", None)):
        write_files(stats_repo, {SOURCE: f"# {name}\n"})
        trees[name] = read_run(folder := finished(out=out, repo=stats_repo)).project.base_tree
        age(folder, 50 - len(trees))
    write_files(stats_repo, {SOURCE: "# today\n"})
    for folder in (home / "cache", home / "data/failfirst/bases"):
        age(folder)
    assert len(removed(runs("prune", "--yes", "--keep", 1))) == 1
    assert runs("prune", "--yes", "--keep", 1)["removed"] == []
    found = {name: base_of(stats_repo, tree)[1] for name, tree in trees.items()}
    assert found == {"pruned": "# today\n", "elsewhere": "# elsewhere\n", "kept": "# kept\n"}


def test_a_store_in_use_is_left_whole(runs, home, stats_repo):
    with scratch_folder() as scratch:
        base = Base(find_checkout(stats_repo), scratch)
        assert runs("prune", "--yes", "--older-than", 0)["removed"] == []
        assert b"deleted file" in base.diff({SOURCE: None})
        base.close()
    age(home)
    assert removed(runs("prune", "--yes"), "base")


def test_a_run_that_failfirst_has_lost_sight_of_still_opens(runs, tmp_path, capsys):
    moved = shutil.copytree(STORED / "format-1-fix", tmp_path / "moved")
    runs("prune", "--yes", "--older-than", 0)
    assert run(["show", str(moved)]) == 0
    assert "Proven" in capsys.readouterr().out
