"""The commands on projects in Go, JavaScript and Rust, with scripted models and real toolchains."""

import re
from dataclasses import dataclass

import pytest
from chat_server import ChatServer, call, calls
from mcp_client import connected
from projects import SANDBOX, fingerprint, make_repo
from scripts import HAND_OFF, MARK, everything_sent, last_said
from verdicts import patch_of, record_of

import failfirst
from failfirst.cli.app import run
from failfirst.jobs.doctor import run_doctor
from failfirst.runs.record import Diagnosis

pytestmark = pytest.mark.languages

REPORT = "`double` adds two, so it gives 5 for 3. It should multiply by two."
QUOTE = "It should multiply by two."
BUG, MEND = "n + 2", "n * 2"
OPTIONS = {"sandbox": SANDBOX, "strength_time": 0}


@dataclass(frozen=True)
class Sample:
    """A project with the bug. A test is made by filling in `template`."""

    language: str
    files: dict
    source: str
    old_tests: str
    new_tests: str
    template: str
    name: str
    script: str
    """A shell command that runs the project's tests, with `{}` for the program."""

    def test(self, name, value, expected):
        text = self.template.replace("NAME", name).replace("VALUE", str(value))
        return text.replace("EXPECTED", str(expected))

    def repo(self, root, value=2, expected=4):
        old = self.test(self.name.replace("hree", "wo"), value, expected).replace(MARK, "got")
        return make_repo(root / "project", {**self.files, self.old_tests: old})

    def writes(self):
        contract = dict.fromkeys(("entrypoint", "trigger", "expected_output"), "x")
        content = self.test(self.name, 3, 6)
        node = f"{self.new_tests}::{self.name}"
        return [
            ("create_file", {"path": self.new_tests, "content": content}),
            ("run_tests", {"tests": [node]}),
            ("submit", {"test_nodes": [node], "issue_evidence": [QUOTE], **contract}),
        ]

    def edits(self, new=MEND):
        return [
            call("revert_file", path=self.source),
            call("edit_file", path=self.source, old=BUG, new=new),
            call("submit", summary="mended"),
        ]


GO = Sample(
    language="Go",
    files={
        "go.mod": "module example.invalid/twice\n\ngo 1.20\n",
        "twice.go": "package twice\n\nfunc Double(n int) int {\n\treturn n + 2\n}\n",
        "scripts/release.py": "print('a Go project can have a script')\n",
    },
    source="twice.go",
    old_tests="twice_test.go",
    new_tests="three_test.go",
    template='package twice\n\nimport "testing"\n\nfunc NAME(t *testing.T) {\n'
    f"\tif {MARK} := Double(VALUE); {MARK} != EXPECTED {{\n"
    f'\t\tt.Errorf("got %d", {MARK})\n\t}}\n}}\n',
    name="TestThree",
    script="{} list ./...",
)
NODE = Sample(
    language="JavaScript",
    files={
        "package.json": '{"type": "module", "scripts": {"test": "node --test"}}\n',
        "src/twice.js": "export function double(n) {\n  return n + 2;\n}\n",
    },
    source="src/twice.js",
    old_tests="test/twice.test.js",
    new_tests="test/three.test.js",
    template='import test from "node:test";\nimport assert from "node:assert/strict";\n'
    'import { double } from "../src/twice.js";\n\ntest("NAME", () => {\n'
    f"  const {MARK} = double(VALUE);\n  assert.equal({MARK}, EXPECTED);\n}});\n",
    name="doubles three",
    script="{} --test",
)
RUST = Sample(
    language="Rust",
    files={
        "Cargo.toml": '[package]\nname = "twice"\nversion = "0.1.0"\nedition = "2021"\n',
        ".gitignore": "target\nCargo.lock\n",
        "src/lib.rs": "pub fn double(n: i32) -> i32 {\n    n + 2\n}\n",
    },
    source="src/lib.rs",
    old_tests="tests/twice.rs",
    new_tests="tests/three.rs",
    template=f"#[test]\nfn NAME() {{\n    let {MARK} = twice::double(VALUE);\n"
    f"    assert_eq!({MARK}, EXPECTED);\n}}\n",
    name="doubles_three",
    script="{} test",
)
each_language = pytest.mark.parametrize("sample", [GO, NODE, RUST], ids=["go", "node", "rust"])


def as_tester(sample):
    return [HAND_OFF, calls(*(call(name, **arguments) for name, arguments in sample.writes()))]


def fix(repo, tester_says, repairer_says, **options):
    with ChatServer(tester_says) as tester, ChatServer(repairer_says) as repairer:
        models = {"tester_model": "tester", "tester_base_url": tester.url}
        if "agent" not in options:
            models |= {"repairer_model": "repairer", "repairer_base_url": repairer.url}
        answer = failfirst.fix(REPORT, repo=repo, **OPTIONS, **models, **options)
    return answer, tester, repairer


def tool_results(server):
    messages = server.requests[-1]["messages"]
    return [message["content"] for message in messages if message["role"] == "tool"]


def assert_says_nothing_of_python(text):
    """`pytest-` is only in the paths of temporary folders."""
    assert not re.findall(r"(?i).{0,40}(?:python|pytest(?!-)|conftest).{0,40}", text)


@each_language
def test_fix_goes_from_a_report_to_an_applied_patch(sample, tmp_path, capsys):
    repo = sample.repo(tmp_path)
    before = fingerprint(repo)
    name = "Double" if sample is GO else "double"
    program = {"Go": "go", "JavaScript": "node", "Rust": "cargo"}[sample.language]
    looks = calls(
        call("find_definition", symbol=name),
        call("find_references", symbol=name),
        call("shell", command=sample.script.format(program)),
        call("edit_file", path=sample.old_tests, old="got", new="other"),
    )
    rounds = [looks, calls(*sample.edits("n * n")), calls(*sample.edits())]
    answer, tester, repairer = fix(repo, as_tester(sample), rounds)

    assert (answer.verdict, answer.evidence) == ("proven", "independent")
    record = record_of(answer)
    assert [each["verdict"] for each in record["repair"]["rounds"]] == ["not_fixed", "proven"]
    assert (record["project"]["language"], record["project"]["python"]) == (sample.language, "")
    assert record["project"]["toolchain"].endswith(program)
    definition, references, shell, refused, *_ = tool_results(repairer)
    assert BUG in definition
    assert sample.old_tests in references
    assert shell.endswith("[exit 0]")
    assert "you can change only source" in refused
    assert f"Hidden test {sample.new_tests}::{sample.name}" in last_said(repairer.requests[-1])
    assert MARK not in everything_sent(repairer)
    assert_says_nothing_of_python(everything_sent(tester) + everything_sent(repairer))
    assert fingerprint(repo) == before

    assert run(["show", str(answer.out)]) == 0
    assert sample.language in capsys.readouterr().out
    assert run(["apply", str(answer.out), "--repo", str(repo)]) == 0
    assert MEND in (repo / sample.source).read_text()
    assert (repo / sample.new_tests).exists()


@each_language
def test_an_outside_agent_can_use_the_toolchain_and_leaves_no_scratch(sample, tmp_path):
    program = "$(sed -n 's/^- In place of .*, run `\\(.*\\)`\\. .*/\\1/p' \"$FAILFIRST_TASK\")"
    mend = f"sed -i 's/n + 2/n * 2/' {sample.source} && echo x > notes.txt"
    agent = f'{sample.script.format(program)} && ! grep -i python "$FAILFIRST_TASK" && {mend}'
    answer, _, _ = fix(sample.repo(tmp_path), as_tester(sample), [], agent=agent)
    assert answer.verdict == "proven"
    changed = re.findall(r"(?m)^\+\+\+ b/(.*)", (answer.out / "fix.patch").read_text())
    assert changed == [sample.source]


def test_a_tester_updates_an_old_test_that_asserts_the_bug(tmp_path):
    repo, old = NODE.repo(tmp_path, value=5, expected=7), f"{NODE.old_tests}::doubles two"
    submit = call("submit", updated=[old], quote=QUOTE, reason="It expects a sum.")
    loosens = call("edit_file", path=NODE.old_tests, old="assert/strict", new="assert")
    restores = call("edit_file", path=NODE.old_tests, old='assert"', new='assert/strict"')
    updates = call("edit_file", path=NODE.old_tests, old="7", new="10")
    script = [*as_tester(NODE), calls(updates, loosens, submit), calls(restores, submit)]
    answer, tester, _ = fix(repo, script, [calls(*NODE.edits())])
    assert "Edit only those tests" in last_said(tester.requests[-1])
    assert answer.verdict == "behaviour_changed"


@each_language
def test_a_challenger_finds_a_fault_and_its_reviewer_hears_none_of_its_words(sample, tmp_path):
    repo, name = sample.repo(tmp_path), sample.name + "SECRET"
    special_case = sample.files[sample.source].replace(BUG, "n + 2 + n / 3 * (n % 2)")
    patch = patch_of(repo, {sample.source: special_case})
    correction = [[sample.source, "n + 2 + n / 3 * (n % 2)", MEND]]
    content = "// SECRET\n" + sample.test(name, 8, 16)
    path = sample.new_tests.replace("three", "SECRET")
    script = [
        *as_tester(sample),
        calls(
            call("try_tests", path=path, content=content, correction=correction),
            call("submit", test=name, kind="not_fixed", explanation="SECRET", quote=QUOTE),
        ),
        calls(call("accept", reason="It is the same bug.", quote=QUOTE)),
    ]
    with ChatServer(script) as server:
        model = {"model": "m", "base_url": server.url}
        answer = failfirst.check(
            patch, report=REPORT, challenge=True, repo=repo, **OPTIONS, **model
        )
    assert record_of(answer)["challenge"]["outcome"] == "fault_found"
    assert answer.verdict == "not_fixed"
    assert "SECRET" not in str(server.requests[-1])
    assert_says_nothing_of_python(everything_sent(server))


def test_an_mcp_client_reproduces_and_repairs(tmp_path):
    with connected(NODE.repo(tmp_path)) as client:
        client("reproduce", report=REPORT)
        client("hand_off", **dict.fromkeys(Diagnosis.model_fields, "x"))
        for name, arguments in NODE.writes():
            sealed = client(name.replace("submit", "submit_test"), **arguments)
        client("repair", run=sealed.run)
        client("edit_file", path=NODE.source, old=BUG, new=MEND)
        assert client("submit_fix", summary="mended").record.verdict == "proven"
        descriptions = " ".join(tool.description for tool in client.tools().values())
    assert_says_nothing_of_python(descriptions + client.heard)


@each_language
def test_doctor_names_the_language_and_runs_its_tests(sample, tmp_path):
    report = run_doctor(sample.repo(tmp_path), {"sandbox": SANDBOX})
    assert [check for check in report.checks if check.exit_code] == []
    details = {check.name: check.detail for check in report.checks}
    assert details["language"].startswith(sample.language)
    assert details["tests"] == f"1 of 1 pass in {sample.old_tests}"


def test_what_only_python_has_is_said_with_the_next_step(tmp_path, capsys):
    repo = NODE.repo(tmp_path)
    assert "name a model with --model" in failfirst.reproduce(REPORT, repo=repo, **OPTIONS).reason
    assert run(["record", "--repo", str(repo), "--sandbox", SANDBOX]) == 2
    assert "works only in Python" in capsys.readouterr().err

    patch = patch_of(repo, {NODE.source: NODE.files[NODE.source].replace(BUG, "2 + n")})
    reviewed = failfirst.review(patch, repo=repo, compare_time=60, **OPTIONS)
    assert reviewed.verdict == "untested"
    assert run(["pin", str(reviewed.out), "1"]) == 2
    assert "works only in Python" in capsys.readouterr().err


def test_tests_can_be_given_by_file_and_a_change_of_dependencies_is_noted(tmp_path):
    repo = NODE.repo(tmp_path, value=3, expected=6)
    manifest = NODE.files["package.json"].replace("{", '{"optionalDependencies": {"x": "1"}, ', 1)
    fixed = NODE.files[NODE.source].replace(BUG, MEND)
    patch = patch_of(repo, {NODE.source: fixed, "package.json": manifest})
    answer = failfirst.check(patch, tests=NODE.old_tests, repo=repo, **OPTIONS)
    assert answer.verdict == "proven"
    assert "--install-from-patch" in " ".join(record_of(answer)["notes"])
