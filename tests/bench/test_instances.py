"""Rows in every form, and what a wrong one is told."""

import json
from pathlib import Path

import pytest
from instances import ROW, write_rows

import failfirst
from failfirst.bench.instances import chosen, read_instances
from failfirst.bench.messages import WriteFix, WriteTest
from failfirst.bench.project import official_image
from failfirst.bench.task import Task
from failfirst.cli.app import run
from failfirst.errors import InputError

ROWS = [ROW, ROW | {"instance_id": "a__b-2"}]
AS_STRINGS = [
    row | {k: json.dumps(row[k]) for k in ("FAIL_TO_PASS", "PASS_TO_PASS")} for row in ROWS
]
FORMS = {
    "lines": lambda rows: "\r\n\n".join(map(json.dumps, rows)),
    "list": lambda rows: "\ufeff" + json.dumps(rows, indent=2),
    "by id": lambda rows: json.dumps({row["instance_id"]: row for row in rows}),
}


def holds_the_rows(found):
    lists = [(each.id, each.answer.fail_to_pass, each.answer.pass_to_pass) for each in found]
    return lists == [(r["instance_id"], r["FAIL_TO_PASS"], r["PASS_TO_PASS"]) for r in ROWS]


@pytest.mark.parametrize("rows", [ROWS, AS_STRINGS], ids=["lists", "strings"])
class TestEitherKindOfTestList:
    @pytest.mark.parametrize("form", FORMS)
    def test_in_json(self, rows, form, tmp_path):
        (tmp_path / "rows.json").write_text(FORMS[form](rows), "utf-8")
        assert holds_the_rows(read_instances(str(tmp_path / "rows.json")))

    @pytest.mark.bench
    def test_in_parquet(self, rows, tmp_path):
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "rows.parquet")
        assert holds_the_rows(read_instances(str(tmp_path / "rows.parquet")))


@pytest.mark.bench
def test_a_name_that_is_no_file_is_a_dataset(monkeypatch, tmp_path):
    import datasets

    splits = {("some/bench", "dev"): datasets.Dataset.from_list(AS_STRINGS)}
    monkeypatch.setattr(datasets, "load_dataset", lambda name, split: splits[name, split])
    assert holds_the_rows(read_instances("some/bench", "dev"))
    with pytest.raises(InputError, match="no such dataset"):
        read_instances("some/bench")
    (tmp_path / "rows.parquet").write_text("{}")
    with pytest.raises(InputError, match="not a Parquet file"):
        read_instances(str(tmp_path / "rows.parquet"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no instances"),
        (b"{}\n{", "line 2"),
        (b"\xff", "not UTF-8"),
        (b"[" * 10**5, "not JSON that can be read"),
        (b"[3]", "row 1 is not an object"),
        ([{"instance_id": "a"}], "`problem_statement` is missing"),
        ([ROW | {"instance_id": "../up"}], "`instance_id` is wrong"),
        ([ROW | {"FAIL_TO_PASS": "not a list"}], "`FAIL_TO_PASS` is wrong"),
        ([ROW | {"FAIL_TO_PASS": []}], "`FAIL_TO_PASS` is wrong"),
        ([ROW | {"problem_statement": "\ud800"}], "`problem_statement` is wrong"),
        ([ROW | {"release": {"package": "--index-url=x"}}], "`release.package` is wrong"),
        ([ROW | {"patch": "<patch>\ndiff\n</patch>"}], "dataset of prompts"),
        ([ROW, ROW | {"instance_id": ROW["instance_id"].upper()}], "is there twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_row_is_named(content, cause, tmp_path):
    file = tmp_path / "rows.jsonl"
    file.write_bytes(content) if isinstance(content, bytes) else write_rows(file, content)
    with pytest.raises(InputError, match=cause):
        read_instances(str(file))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("repro ROWS --instance nothing", "No instance matches"),
        ("repro missing.jsonl", "Cannot read missing.jsonl"),
        ("repro ROWS --max-cost 0", "above 0"),
        ("repro ROWS --max-task-cost -1", "--max-task-cost"),
        ("repro ROWS --no-model --without divide", "--without needs a model"),
        ("repro ROWS --resume", "no run of these instances"),
        ("fix ROWS", "needs a model"),
        ("score ROWS --predictions gold", "--as tests"),
    ],
)
def test_a_wrong_command_starts_nothing(arguments, cause, tmp_path, capsys):
    rows = str(write_rows(tmp_path / "rows.jsonl", ROWS))
    assert run(["bench", *(rows if w == "ROWS" else w for w in arguments.split()), "--json"]) == 2
    said = json.loads(capsys.readouterr().out)
    assert cause in f"{said['reason']} {said['next_step']}"


def test_patterns_choose_in_the_files_order(tmp_path):
    found = read_instances(str(write_rows(tmp_path / "rows.jsonl", ROWS)))
    assert chosen(found, ["*-2"]) == found[1:]
    assert chosen(found, ["*-2", "a__b-1"]) == chosen(found, []) == found


def test_the_agents_requests_have_no_place_for_the_answer(tmp_path):
    where = {"repo", "release", "image", "planted"}
    assert set(Task.model_fields) == {"instance_id", "problem_statement", *where}
    assert set(WriteTest.model_fields) == {"kind", "task", "settings"}
    assert set(WriteFix.model_fields) == {"kind", "task", "settings", "test_run"}
    row = ROW | {"hints_text": "a real hint", "test_targets": ["the real targets"]}
    [instance] = read_instances(str(write_rows(tmp_path / "rows.jsonl", [row])))
    assert "real" in instance.answer.model_dump_json()
    assert "real" not in WriteTest(task=instance.task, settings={}).model_dump_json()


def test_a_row_with_no_release_uses_the_official_image():
    name = official_image("PyCQA__flake8-1")
    assert name == "docker.io/swebench/sweb.eval.x86_64.pycqa_1776_flake8-1"


def test_a_planted_bug_is_read_only_to_make_its_checkout_and_to_split():
    source = Path(failfirst.__file__).parent
    readers = {file for file in source.rglob("*.py") if ".planted" in file.read_text()}
    assert readers == {source / "bench/project.py", source / "train/tasks/split.py"}
