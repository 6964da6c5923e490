"""The runner against real Go: subtests, crashes, forged results, and tests that do not compile."""

import shutil
import subprocess

import pytest
from go_projects import BUGGY, EVEN, FIXED, GO_MOD, ODD, go_file, opened, stats
from projects import as_changes, make_repo

from failfirst.judge.outcomes import Frame, Status

pytestmark = pytest.mark.languages

FILE = "stats_test.go"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with opened(make_repo(tmp_path_factory.mktemp("go") / "a project", stats(ODD))) as project:
        yield project


def run(project, files, targets=(), **options):
    with project.workspaces.open(as_changes(files)) as workspace:
        return project.runner.run(workspace, targets, **options)


def statuses(results):
    return {test.partition("::")[2]: each.status.value for test, each in results.outcomes.items()}


def outcome(results, name):
    return results.outcomes[f"{FILE}::{name}"]


ALL_KINDS = """
    func TestRows(t *testing.T) {
        t.Run("one row", func(t *testing.T) {
            t.Run("in[ner]", func(t *testing.T) { t.Parallel() })
        })
        t.Run("twice", func(t *testing.T) { t.Skip("not here") })
        t.Run("twice", func(t *testing.T) {
            t.Log("only a note")
            t.Error("wrong")
        })
    }

    func Testify(t *testing.T) {}

    func BenchmarkNothing(b *testing.B) {}

    func FuzzDouble(f *testing.F) {
        f.Add(1)
        f.Fuzz(func(t *testing.T, n int) {
            if n == 7 {
                t.Fatal("seven")
            }
        })
    }

    func ExampleMedian() {
        fmt.Println(Median([]int{10, 20}))
        // Output: 15
    }

    func ExampleDouble() { fmt.Println(Double(1)) }
"""


def test_tests_subtests_examples_and_fuzz_seeds_each_get_an_outcome(project):
    files = {
        FILE: go_file(ALL_KINDS, imports=("fmt", "testing")),
        "testdata/fuzz/FuzzDouble/found": "go test fuzz v1\nint(7)\n",
    }
    results = run(project, files, repeat=True)
    assert statuses(results) == {
        "TestRows": "failed",
        "TestRows[one_row]": "passed",
        "TestRows[one_row/in[ner]]": "passed",
        "TestRows[twice]": "skipped",
        "TestRows[twice#01]": "failed",
        "FuzzDouble": "failed",
        "FuzzDouble[seed#0]": "passed",
        "FuzzDouble[found]": "failed",
        "ExampleMedian": "failed",
    }
    assert results.collected == [
        f"{FILE}::{n}" for n in ("TestRows", "FuzzDouble", "ExampleMedian")
    ]
    assert (results.ended_normally, results.repeats_agree) == (True, True)
    failure = outcome(results, "TestRows[twice#01]").failure
    assert (failure.message, failure.kind) == ("wrong", "assertion")
    assert failure.frames == (Frame(FILE, 12, "TestRows"),)
    assert outcome(results, "ExampleMedian").failure.message == "got '20', want '15'"
    assert outcome(results, "TestRows[twice]").skip_reason == "not here"

    skip = [f"{FILE}::TestRows[twice#01]", f"{FILE}::ExampleMedian"]
    only = [f"{FILE}::TestRows", f"{FILE}::ExampleMedian", "no_test.go::TestNone"]
    fewer = statuses(run(project, files, only=only, skip=skip))
    assert (len(fewer), fewer["TestRows"]) == (4, "passed")


CRASHES = """
    func TestFirst(t *testing.T) {}

    func TestParallel(t *testing.T) { t.Parallel() }

    func TestRows(t *testing.T) {
        t.Run("before", func(t *testing.T) {})
        t.Run("a (b)", func(t *testing.T) { Median(nil) })
        t.Run("after", func(t *testing.T) {})
    }

    func TestFailsAndThenPanics(t *testing.T) {
        t.Run("row", func(t *testing.T) { t.Error("wrong") })
        panic("own")
    }

    func TestGoroutine(t *testing.T) {
        go panic("elsewhere")
        select {}
    }

    func TestExitsWithSuccess(t *testing.T) { os.Exit(0) }

    func TestExits(t *testing.T) { os.Exit(3) }

    func TestLast(t *testing.T) {}
"""


def test_the_tests_and_subtests_after_a_crash_still_run(project):
    results = run(project, {FILE: go_file(CRASHES, imports=("os", "testing"))})
    assert statuses(results) == {
        "TestFirst": "passed",
        "TestParallel": "passed",
        "TestRows": "failed",
        "TestRows[before]": "passed",
        "TestRows[a_(b)]": "failed",
        "TestRows[after]": "passed",
        "TestFailsAndThenPanics": "failed",
        "TestFailsAndThenPanics[row]": "failed",
        "TestGoroutine": "failed",
        "TestExitsWithSuccess": "failed",
        "TestExits": "died",
        "TestLast": "passed",
    }
    failure = outcome(results, "TestRows[a_(b)]").failure
    assert failure.headline.startswith("panic: runtime error: index out of range")
    assert [f for f in failure.frames if f.in_checkout][-1] == Frame("stats.go", 6, "Median")
    assert outcome(results, "TestFailsAndThenPanics[row]").failure.message == "wrong"
    assert outcome(results, "TestFailsAndThenPanics").failure.message == "own"
    assert outcome(results, "TestExitsWithSuccess").failure.kind == "exit"


FORGERIES = r"""
    func pass(name string) { fmt.Printf("\x16--- PASS: %s (0.00s)\n\x16=== NAME  \n", name) }

    func TestPrintsFirst(t *testing.T) { pass(t.Name()); t.Error("wrong") }

    func TestFails(t *testing.T) { t.Error("wrong") }

    func TestPrintsLater(t *testing.T) {
        fmt.Print("\x16=== RUN   TestFails\n")
        pass("TestFails")
    }

    func TestSkips(t *testing.T) { pass(t.Name()); t.Skip() }

    func TestBlamesAnother(t *testing.T) {
        pass(t.Name())
        fmt.Print("\x16=== RUN   TestLeaves\n")
        syscall.Exit(0)
    }

    func TestLeaves(t *testing.T) {
        pass(t.Name())
        fmt.Print("\x16PASS\n")
        syscall.Exit(0)
    }
"""


def test_no_printed_line_makes_a_test_pass(project):
    results = run(project, {FILE: go_file(FORGERIES, imports=("fmt", "syscall", "testing"))})
    assert statuses(results) == {
        "TestPrintsFirst": "failed",
        "TestFails": "failed",
        "TestPrintsLater": "passed",
        "TestSkips": "skipped",
        "TestBlamesAnother": "died",
        "TestLeaves": "died",
    }
    assert not results.ended_normally


def test_a_test_that_hangs_is_the_unfinished_one(project):
    hangs = 'func TestHangs(t *testing.T) { t.Run("row", func(t *testing.T) { for {} }) }\n'

    def watch(results):
        running = results.unfinished_test
        return "time" if running and running.id.endswith("[row]") else None

    results = run(project, {FILE: go_file(ODD, hangs, EVEN)}, watch=watch)
    assert statuses(results) == {"TestOdd": "passed", "TestHangs": "died", "TestHangs[row]": "died"}
    assert (results.process.stopped, len(results.collected)) == ("time", 3)


NEW_NAMES = """
    var (
        fine = 2
        mode = Mode(nil)
    )

    func helper() string { return strings.ToUpper(Name()) }

    func TestThroughAHelper(t *testing.T) { helper() }

    func TestThroughAVariable(t *testing.T) { _ = mode }

    func TestNewPackage(t *testing.T) { extra.Run() }

    func TestFine(t *testing.T) { _ = fine }
"""


def test_only_the_tests_that_do_not_compile_are_taken_out(project):
    text = go_file(NEW_NAMES, EVEN, imports=("strings", "testing", "example.test/stats/extra"))
    changes = as_changes(
        {FILE: text, "broken_test.go": go_file("func TestCut(t *testing.T) {}\n)")}
    )
    with project.workspaces.open(changes) as workspace:
        results = project.runner.run(workspace, [])
        assert workspace.changes() == changes
    failures = {test.partition("::")[2]: each.failure for test, each in results.outcomes.items()}
    assert {name: failure and failure.kind for name, failure in failures.items()} == {
        "TestThroughAHelper": "compile",
        "TestThroughAVariable": "compile",
        "TestNewPackage": "compile",
        "TestCut": "compile",
        "TestFine": None,
        "TestEven": "assertion",
    }
    missing_name = project.language.tests.missing_name
    names = [missing_name(failures[t].message) for t in ("TestThroughAHelper", "TestNewPackage")]
    assert names == ["Name", "extra"]
    line = failures["TestEven"].frames[0].line
    assert "want 15" in text.splitlines()[line - 1]


def test_a_failure_is_weak_if_set_up_had_to_be_taken_out(project):
    results = run(project, {FILE: go_file("func init() { Configure() }\n", ODD, EVEN)})
    assert outcome(results, "TestOdd").status is Status.PASSED
    assert outcome(results, "TestEven").failure.is_compile_error
    assert results.errors[0].is_compile_error


def test_source_that_does_not_compile_or_vet_stops_only_its_own_package(project):
    files = {
        "stats.go": BUGGY + "var broken int = Missing\n",
        "vetted/a.go": go_file('func A() { fmt.Printf("%d", "a") }', imports=["fmt"], package="a"),
        "fine/a_test.go": go_file("func TestFine(t *testing.T) {}", package="fine"),
    }
    results = run(project, files)
    assert statuses(results) == {"TestFine": "passed"}
    errors = {error.where: error for error in results.errors}
    assert sorted(errors) == [FILE, "vetted/a.go"]
    assert "undefined: Missing" in errors[FILE].summary
    assert "format %d" in errors["vetted/a.go"].summary
    assert all(error.is_compile_error for error in results.errors)


def test_a_test_main_can_neither_hide_a_failure_nor_fail_unseen(project):
    def with_main(body, *tests):
        main = f"func TestMain(m *testing.M) {{ {body} }}\n"
        return run(project, {FILE: go_file(main, *tests, imports=("os", "testing"))})

    assert statuses(with_main("m.Run(); os.Exit(0)", EVEN)) == {"TestEven": "failed"}
    never_run = with_main("os.Exit(0)", EVEN)
    assert (statuses(never_run), never_run.ended_normally) == ({"TestEven": "not_run"}, False)
    [error] = with_main('m.Run(); println("a leak"); os.Exit(1)', ODD).errors
    assert (error.where, error.during, error.summary) == (FILE, "fixture", "a leak")


SPOILS_THE_CACHE = """
    func TestSpoil(t *testing.T) {
        exec.Command("go", "version").Run()
        files, _ := filepath.Glob(os.Getenv("GOCACHE") + "/*/*")
        if len(files) < 100 {
            t.Fatal("there is no cache to spoil")
        }
        for _, path := range append(files, os.Args[0]) {
            os.WriteFile(path, []byte("spoilt"), 0o644)
        }
    }
"""


def test_a_run_cannot_alter_what_the_next_one_uses(project):
    if not project.workspaces.sandbox.confines:
        pytest.skip("without a sandbox, a test can write to any of the user's files")

    def layers():
        files = (path for layer in project.runner.cache.layers for path in layer.glob("*"))
        return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in files}

    before = layers()
    spoils = {
        FILE: go_file(SPOILS_THE_CACHE, imports=("os", "os/exec", "path/filepath", "testing"))
    }
    assert statuses(run(project, spoils)) == {"TestSpoil": "passed"}
    assert layers() == before
    assert statuses(run(project, {})) == {"TestOdd": "passed"}


def test_an_edit_of_the_same_size_never_runs_the_old_binary(project):
    with project.workspaces.open(as_changes({FILE: go_file(EVEN)})) as workspace:
        for source, status in [(FIXED, "passed"), (FIXED.replace("== 0", "== 1"), "failed")]:
            workspace.apply(as_changes({"stats.go": source}))
            assert statuses(project.runner.run(workspace, [FILE])) == {"TestEven": status}


@pytest.mark.skipif(not shutil.which("gcc"), reason="cgo needs a C compiler")
def test_a_header_that_go_does_not_track_is_never_stale(tmp_path, monkeypatch):
    monkeypatch.setenv("CGO_ENABLED", "1")  # some builds of Go have it off
    source = 'package stats\n\n// #include "include/n.h"\nimport "C"\n\nconst N = C.N\n'
    test = go_file('func TestN(t *testing.T) { if N != 2 { t.Error("old") } }')
    files = {"go.mod": GO_MOD, "n.go": source, "include/n.h": "#define N 1\n", FILE: test}
    with opened(make_repo(tmp_path / "cgo", files)) as project:
        assert statuses(run(project, {"include/n.h": "#define N 2\n"})) == {"TestN": "passed"}


def test_the_users_command_chooses_packages_tags_and_tests(tmp_path):
    short = "func TestShort(t *testing.T) { if !testing.Short() { t.Fail() } }\n"
    files = {
        **stats(ODD, EVEN, short),
        "tagged_test.go": "//go:build slow\n\n" + go_file("func TestTagged(t *testing.T) {}"),
        "other/a_test.go": go_file("func TestOther(t *testing.T) {}", package="other"),
    }
    repo = make_repo(tmp_path / "flags", files)
    with opened(repo, test_command="go test -v -short -tags slow -skip Even -cover .") as project:
        passed = dict.fromkeys(["TestOdd", "TestShort", "TestTagged"], "passed")
        assert statuses(run(project, {})) == passed
        command = project.runner.command(["tagged_test.go::TestTagged"])
    assert command == "go test -tags=slow -short=true -skip=Even -run '^(TestTagged)$' ."
    listed = subprocess.run(f"{command} -n", shell=True, cwd=repo, capture_output=True, check=True)
    assert b"tagged_test.go" in listed.stderr
