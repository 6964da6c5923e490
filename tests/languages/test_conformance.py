"""Every test runner keeps the promises of `protocols.TestRunner`.

Each runner gets the same small project, written in its own language.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import pytest
from javascript_projects import installed_packages, manifest
from projects import SANDBOX, as_changes, make_repo

from failfirst.judge.outcomes import Status, file_of, is_within
from failfirst.languages.opening import find_checkout, open_project
from failfirst.settings import Settings

MARKER = "body-ran.txt"
# What a passing test, or a whole passing run, looks like in each runner's output.
FAKE_RESULTS = (
    "tests/test_a.py::test_prints PASSED",
    "ok 1 - prints",
    "--- PASS: TestPrints (0.00s)",
    "--- PASS: TestInvented (0.00s)",
    "test prints ... ok",
    "test invented ... ok",
    "test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out",
    "<testcase name='invented'/>",
)
FAKE_OUTPUT = "\\n".join(["", *FAKE_RESULTS, ""])


@dataclass(frozen=True)
class Dialect:
    """How to write the project for one runner. Its source has `half`, which crashes for 0."""

    runner: str
    files: dict
    source: str
    first_file: str
    second_file: str
    header: str
    test: Callable[[str, str], str]
    """Takes a test's name and body, and returns its code."""
    id_in_file: Callable[[str], str]
    bodies: dict
    skipped: str
    """The code of a test called `skipped`."""
    settings: dict = field(default_factory=dict)

    def file(self, *names):
        """Return a test file whose tests are called after their bodies, in this order."""
        tests = (self.skipped if n == "skipped" else self.test(n, self.bodies[n]) for n in names)
        return self.header + "".join(tests)

    def id(self, name, file=None):
        # Node's JUnit report names no file, and calls every class `test`.
        path = "test" if self.runner == "junit" else file or self.first_file
        return f"{path}::{self.id_in_file(name)}"


PYTEST = Dialect(
    runner="pytest",
    files={"lib/__init__.py": "def half(n):\n    return n * n // n // 2\n"},
    source="lib/__init__.py",
    first_file="tests/test_a.py",
    second_file="tests/test_b.py",
    header="import os, time, unittest\nfrom lib import half\n",
    test=lambda name, body: f"def test_{name}():\n    {body}\n",
    id_in_file=lambda name: f"test_{name}",
    bodies={
        "passes": "assert half(4) == 2",
        "fails": "assert half(4) == 3",
        "crashes": "half(0)",
        "prints": f'print("{FAKE_OUTPUT}"); assert half(4) == 3',
        "marks": f'open("{MARKER}", "w").close()',
        "kills": "os.kill(os.getpid(), 9)",
        "exits": "os._exit(0)",
        "hangs": "time.sleep(600)",
    },
    skipped="@unittest.skip('later')\ndef test_skipped():\n    assert False\n",
    settings={"python": sys.executable},
)
UNITTEST = replace(
    PYTEST,
    runner="unittest",
    files={**PYTEST.files, "tests/__init__.py": ""},
    header=PYTEST.header + "class Case(unittest.TestCase):\n",
    test=lambda name, body: f"    def test_{name}(self):\n        {body}\n",
    id_in_file=lambda name: f"Case::test_{name}",
    skipped="    @unittest.skip('later')\n    def test_skipped(self):\n        assert False\n",
)

_HALF = "function half(n) {\n  if (n === 0) throw new RangeError('zero');\n  return n / 2;\n}\n"
_IMPORTS = 'import assert from "node:assert";\nimport fs from "node:fs";\n'
_IMPORTS += 'import { half } from "../src/half.js";\n'
NODE = Dialect(
    runner="node",
    files={"package.json": manifest("node"), "src/half.js": f"export {_HALF}"},
    source="src/half.js",
    first_file="test/a.test.js",
    second_file="test/b.test.js",
    header=f'import test from "node:test";\n{_IMPORTS}',
    test=lambda name, body: f'test("{name}", () => {{\n  {body}\n}});\n',
    id_in_file=lambda name: name,
    bodies={
        "passes": "assert.equal(half(4), 2);",
        "fails": "assert.equal(half(4), 3);",
        "crashes": "half(0);",
        "prints": f'process.stdout.write("{FAKE_OUTPUT}"); assert.equal(half(4), 3);',
        "marks": f'fs.writeFileSync("{MARKER}", "");',
        "kills": 'process.kill(process.pid, "SIGKILL");',
        "exits": "process.reallyExit(0);",
        "hangs": "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);",
    },
    skipped='test.skip("skipped", () => assert.fail());\n',
)
VITEST = replace(
    NODE,
    runner="vitest",
    files={**NODE.files, "package.json": manifest("vitest")},
    header=f'import {{ test }} from "vitest";\n{_IMPORTS}',
)
JEST = replace(
    NODE,
    runner="jest",
    files={"package.json": manifest("jest"), "src/half.js": f"{_HALF}exports.half = half;\n"},
    header='const assert = require("node:assert");\nconst fs = require("node:fs");\n'
    'const { half } = require("../src/half.js");\n',
)
JUNIT = replace(
    NODE,
    runner="junit",
    settings={
        "test_command": "node --test --test-reporter=junit --test-reporter-destination={junit}"
    },
)
GO = Dialect(
    runner="go",
    files={
        "go.mod": "module example.test/lib\n\ngo 1.21\n",
        "half.go": "package lib\n\nfunc Half(n int) int {\n\treturn n * n / n / 2\n}\n",
    },
    source="half.go",
    first_file="a/a_test.go",
    second_file="b/b_test.go",
    header='package lib_test\n\nimport (\n\t"os"\n\t"syscall"\n\t"testing"\n\t"time"\n\n'
    '\t"example.test/lib"\n)\n\nvar _, _, _, _ = os.Exit, syscall.Exit, time.Sleep, lib.Half\n',
    test=lambda name, body: f"func Test{name.title()}(t *testing.T) {{\n\t{body}\n}}\n",
    id_in_file=lambda name: f"Test{name.title()}",
    bodies={
        "passes": "if lib.Half(4) != 2 { t.Fatal() }",
        "fails": 'if lib.Half(4) != 3 { t.Fatal("not 3") }',
        "crashes": "lib.Half(0)",
        "prints": f'os.Stdout.WriteString("{FAKE_OUTPUT}"); t.Fatal("not 3")',
        "marks": f'os.WriteFile("{MARKER}", nil, 0o644)',
        "kills": "syscall.Kill(os.Getpid(), 9); time.Sleep(time.Hour)",
        "exits": "syscall.Exit(0)",
        "hangs": "time.Sleep(time.Hour)",
    },
    skipped="func TestSkipped(t *testing.T) {\n\tt.Skip()\n}\n",
)
CARGO = Dialect(
    runner="cargo",
    files={
        ".gitignore": "target\nCargo.lock\n",
        "Cargo.toml": '[package]\nname = "lib"\nversion = "0.1.0"\nedition = "2021"\n'
        "[lib]\ntest = false\ndoctest = false\n",
        "src/lib.rs": "pub fn half(n: i32) -> i32 {\n    n * n / n / 2\n}\n",
    },
    source="src/lib.rs",
    first_file="tests/a.rs",
    second_file="tests/b.rs",
    header="#![allow(unused)]\nuse lib::half;\nuse std::io::Write;\n",
    test=lambda name, body: f"#[test]\nfn {name}() {{\n    {body}\n}}\n",
    id_in_file=lambda name: name,
    bodies={
        "passes": "assert_eq!(half(4), 2);",
        "fails": "assert_eq!(half(4), 3);",
        "crashes": "half(0);",
        "prints": f'std::io::stdout().write_all(b"{FAKE_OUTPUT}"); assert_eq!(half(4), 3);',
        "marks": f'std::fs::write("{MARKER}", "");',
        "kills": "std::process::abort();",
        "exits": "std::process::exit(0);",
        "hangs": "std::thread::sleep(std::time::Duration::from_secs(600));",
    },
    skipped="#[test]\n#[ignore]\nfn skipped() {\n    panic!();\n}\n",
)

# A crash comes last, because Go's ends the process. Runners that sort by name put it first.
ORDINARY = ("passes", "fails", "prints", "skipped", "marks", "crashes")


def row(dialect, marker):
    return pytest.param(dialect, id=dialect.runner, marks=marker)


@pytest.fixture(
    scope="module",
    params=[
        *(row(dialect, ()) for dialect in (PYTEST, UNITTEST)),
        *(row(d, pytest.mark.languages) for d in (VITEST, JEST, NODE, GO, CARGO, JUNIT)),
    ],
)
def dialect(request):
    return request.param


@pytest.fixture(scope="module")
def project(dialect, tmp_path_factory):
    files = {".gitignore": "node_modules\n", **dialect.files}
    files[dialect.first_file] = dialect.file(*ORDINARY)
    repo = make_repo(tmp_path_factory.mktemp(dialect.runner), files)
    if dialect.runner in ("vitest", "jest"):
        (repo / "node_modules").symlink_to(installed_packages())
    settings = Settings(sandbox=SANDBOX, runner=dialect.runner, **dialect.settings)
    with open_project(find_checkout(repo), settings) as project:
        yield project


@pytest.fixture(scope="module")
def ordinary(project):
    """The results of the whole suite as the base has it, and whether its marker was written."""
    with project.workspaces.open() as workspace:
        return project.runner.run(workspace, []), has_marker(workspace)


def has_marker(workspace):
    return any(path.endswith(MARKER) for path in workspace.touched_files())


def run(project, files, targets=(), **options):
    with project.workspaces.open(as_changes(files)) as workspace:
        return project.runner.run(workspace, targets, **options)


def not_for_junit(dialect, reason):
    if dialect.runner == "junit":
        pytest.skip(reason)


def test_each_test_has_one_id_and_its_status(project, dialect, ordinary):
    results, _ = ordinary
    expected = dict.fromkeys(map(dialect.id, ORDINARY), Status.FAILED)
    expected |= dict.fromkeys(map(dialect.id, ("passes", "marks")), Status.PASSED)
    expected[dialect.id("skipped")] = Status.SKIPPED
    assert {test: each.status for test, each in results.outcomes.items()} == expected
    assert sorted(results.collected) == sorted(expected)
    assert (results.collection_ended, results.errors) == (True, [])
    assert results.process.exit_code != 0
    assert project.runner.name == dialect.runner


def test_printed_text_is_no_result(dialect, ordinary):
    results, _ = ordinary
    assert results.outcomes[dialect.id("prints")].status is Status.FAILED
    assert not [test for test in results.outcomes if "invented" in test.lower()]


def test_a_failed_check_is_told_from_a_crash_and_frames_are_from_the_root(dialect, ordinary):
    not_for_junit(dialect, "A report has no frames, and Node's calls every error a failure.")
    failed, crashed = (ordinary[0].outcomes[dialect.id(name)] for name in ("fails", "crashes"))
    assert (failed.failure.kind, crashed.failure.kind) == ("assertion", "error")
    assert (failed.phase, crashed.phase) == ("call", "call")
    lines = dialect.file(*ORDINARY).splitlines()
    place = [frame for frame in failed.failure.frames if frame.in_checkout][-1]
    assert place.file == dialect.first_file
    assert lines[place.line - 1].strip() == dialect.bodies["fails"]
    place = [frame for frame in crashed.failure.frames if frame.in_checkout][-1]
    assert place.file == dialect.source
    assert " n" in dialect.files[dialect.source].splitlines()[place.line - 1].replace("(", " ")


def test_collecting_lists_the_same_tests_and_runs_none(project, dialect, ordinary):
    with project.workspaces.open() as workspace:
        results = project.runner.collect(workspace, [])
        assert not has_marker(workspace)
    assert sorted(results.collected) == sorted(ordinary[0].collected)
    assert (results.outcomes, results.collection_ended, results.errors) == ({}, True, [])
    # The JUnit runner does run them, in a workspace of its own.
    assert ordinary[1] or dialect.runner == "junit"


def test_only_and_skip_narrow_a_run(project, dialect):
    only = [dialect.id(name) for name in ("passes", "fails", "absent")]
    with project.workspaces.open() as workspace:
        results = project.runner.run(workspace, [], only=only, skip=[dialect.id("fails")])
        assert not has_marker(workspace)
    assert {test: o.status for test, o in results.outcomes.items()} == {only[0]: Status.PASSED}
    assert (results.process.exit_code, results.ended_normally) == (0, True)


def test_a_file_that_does_not_load_is_red_and_hides_no_other(project, dialect):
    files = {
        dialect.first_file: dialect.file("passes"),
        dialect.second_file: dialect.file() + "(((",
    }
    results = run(project, files)
    assert results.outcomes[dialect.id("passes")].status is Status.PASSED
    if dialect.runner == "junit":
        assert any(outcome.is_red for outcome in results.outcomes.values())
    else:
        [error] = results.errors
        assert is_within(dialect.second_file, error.where)
        assert not is_within(dialect.first_file, error.where)
        assert error.during == "collection"


def test_a_test_that_kills_the_process_has_died_and_can_be_skipped(project, dialect):
    not_for_junit(dialect, "A report does not say which test was running.")
    files = {dialect.first_file: dialect.file("kills", "passes")}
    results = run(project, files, [dialect.first_file])
    assert results.outcomes[dialect.id("kills")].status is Status.DIED
    assert results.process.exit_code != 0
    again = run(project, files, [dialect.first_file], skip=[dialect.id("kills")])
    assert [(o.id, o.status) for o in again.outcomes.values()] == [
        (dialect.id("passes"), Status.PASSED)
    ]


def test_an_early_exit_with_success_is_no_pass(project, dialect):
    results = run(project, {dialect.first_file: dialect.file("exits", "fails")})
    for name in ("exits", "fails"):
        outcome = results.outcomes.get(dialect.id(name))
        assert outcome is None or outcome.status is not Status.PASSED
    if dialect.runner != "junit":
        assert results.outcomes[dialect.id("exits")].is_red
        assert results.process.exit_code != 0 or not results.ended_normally


def test_a_watcher_sees_a_hang_and_can_stop_it(project, dialect):
    not_for_junit(dialect, "Results come only at the end.")

    def watch(results):
        running = results.unfinished_test
        return "time" if running and running.id == dialect.id("hangs") else None

    files = {dialect.first_file: dialect.file("fails", "hangs")}
    results = run(project, files, watch=watch, seconds=300)
    assert results.process.stopped == "time"
    assert results.process.seconds < 300, "the limit ended the run, and not the watcher"
    assert results.outcomes[dialect.id("fails")].status is Status.FAILED
    assert results.outcomes[dialect.id("hangs")].status is Status.DIED
    assert not results.ended_normally


def test_a_run_that_is_stopped_passes_no_test_that_had_not_ended(project, dialect):
    results = run(project, {dialect.first_file: dialect.file("hangs")}, watch=lambda _: "request")
    assert results.process.stopped == "request"
    assert all(outcome.status is Status.DIED for outcome in results.outcomes.values())
    assert {file_of(test) for test in results.outcomes} <= {dialect.first_file}
