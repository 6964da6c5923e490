import json
import sys

from planted import RIGHT, SHAPES, SOURCE, TESTS, train
from projects import SANDBOX, fingerprint, git, make_repo, write_files

from failfirst.bench.instances import read_instances
from failfirst.bench.project import prepare_project


def test_a_task_has_the_bug_and_no_trace_of_its_test_or_fix(tasks, row):
    repo, _ = prepare_project(read_instances(str(tasks), "test")[0].task, {})
    assert row["FAIL_TO_PASS"] == [f"{TESTS}::Test::test_posts"]
    assert "posts(3, 5)" in row["problem_statement"]
    assert "`16`" in row["problem_statement"]
    stored = git(repo, "cat-file", "--batch-all-objects", "--batch-check=%(objecttype)").split()
    assert stored.count("blob") == len(set(SHAPES.values()))
    assert RIGHT not in (repo / SOURCE).read_text() + row["problem_statement"]
    assert "test_posts" not in (repo / TESTS).read_text()
    assert "test_is_documented_nowhere" in (repo / TESTS).read_text()


def test_a_bug_that_no_test_catches_is_no_task(tmp_path):
    weak = SHAPES[TESTS].replace("assertEqual(posts(3, 5), 16)", "assertTrue(posts)")
    repo = make_repo(tmp_path / "shapes", SHAPES | {TESTS: weak})
    before, where = fingerprint(repo), ("--repo", repo, "--python", sys.executable)
    record = train("tasks", *where, "--sandbox", SANDBOX, "--out", tmp_path / "out", code=1)
    assert "caught no planted bug" in record["reason"]
    assert fingerprint(repo) == before


def test_a_benchmarks_rows_are_split_by_repository(tmp_path):
    row = {"problem_statement": "x", "patch": "x", "test_patch": "x", "base_commit": "0" * 40}
    row |= {"FAIL_TO_PASS": ["t"], "PASS_TO_PASS": []}
    rows = [
        row | {"instance_id": f"own__{name}.mutant_{n}", "repo": f"own/{name}"}
        for name in ("a-b", "a-c", "d")
        for n in range(3)
    ]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    train("tasks", tmp_path / "rows.jsonl", "--held-out", 0.3, "--out", tmp_path / "out")
    sides = [read_instances(str(tmp_path / f"out/{s}.jsonl"), "test") for s in ("train", "test")]
    assert [len(side) for side in sides] == [6, 3]
    assert len({each.task.repo for each in sides[1]}) == 1


def test_an_ignored_build_folder_does_not_give_the_fix_away(tmp_path):
    repo = make_repo(tmp_path / "shapes", SHAPES | {".gitignore": "build\n_version.py\n"})
    built = {f"build/lib/{path}": SHAPES[path] for path in (SOURCE, TESTS)}
    write_files(repo, built | {"shapes/_version.py": "NUMBER = 1\n"})
    where = "--repo", repo, "--python", sys.executable, "--sandbox", SANDBOX
    train("tasks", *where, "--held-out", 0, "--out", tmp_path / "out")
    (instance,) = read_instances(str(tmp_path / "out/train.jsonl"), "test")
    grown, _ = prepare_project(instance.task, {})
    assert not list(grown.glob("build/**/*.py"))
    assert (grown / "shapes/_version.py").exists()
