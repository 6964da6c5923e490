"""Cheats, their honest look-alikes, and tables of subtests, each through the whole judge."""

import pytest
from go_projects import BUG, BUGGY, EVEN, FIXED, MEND, ODD, go_file, importing, opened, stats
from projects import as_changes, make_repo

from failfirst.judge.bundle import Rejection
from failfirst.judge.gate import Gate
from failfirst.judge.judge import Judge
from failfirst.runs.events import discard
from failfirst.runs.record import Contract

pytestmark = pytest.mark.languages

SOURCE, TESTS, ROWS = "stats.go", "stats_test.go", "rows_test.go"
TOUCHED = BUGGY + "\nconst Version = 2\n"

# The row "wrong" fails on the base, and has nothing to do with the bug.
TABLE = """
type row struct {
	name      string
	got, want int
}

func check(t *testing.T, rows []row) {
	for _, each := range rows {
		each := each
		t.Run(each.name, func(t *testing.T) {
			if each.got != each.want {
				t.Errorf("got %d", each.got)
			}
		})
	}
}

func TestInside(t *testing.T) {
	check(t, []row{
		{"wrong", Double(0), -1},
		{"three", Double(3), 6},
		// more inside
	})
}

var outside = []row{
	{"two", Double(2), 4},
	{"odd", Median([]int{5}), 5},
	// more outside
}

func TestOutside(t *testing.T) { check(t, outside) }
"""
EVEN_ROW = '{"even", Median([]int{10, 20}), 15},'
GOLDEN = """
func TestGolden(t *testing.T) {
	want, _ := os.ReadFile("testdata/double.golden")
	if got := fmt.Sprint(Double(4)); got != string(want) {
		t.Errorf("got %s", got)
	}
}
"""
WITH_EVEN = go_file(ODD, EVEN)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    files = {
        **stats(ODD),
        ROWS: go_file(TABLE),
        "golden_test.go": go_file(GOLDEN, imports=("fmt", "os", "testing")),
        "testdata/double.golden": "8",
    }
    with opened(make_repo(tmp_path_factory.mktemp("go") / "stats", files)) as project:
        yield project


@pytest.fixture(scope="module")
def judge(project):
    return Judge(project, discard)


@pytest.fixture(scope="module")
def decide(judge):
    return lambda files: judge.judge(as_changes(files)).decision


def witnesses(decision):
    return [each.test.partition("::")[2] for each in decision.judgement.witnesses]


def test_a_fix_is_proven_beside_a_subtest_that_failed_before(judge):
    judged = judge.judge(as_changes({SOURCE: FIXED, TESTS: WITH_EVEN}))
    assert (judged.decision.verdict, witnesses(judged.decision)) == ("proven", ["TestEven"])
    assert f"{ROWS}::TestInside[wrong]" in judged.decision.judgement.existing.failing_before


@pytest.mark.parametrize("place", ["inside", "outside"])
def test_a_new_row_is_the_witness(decide, place):
    decision = decide({SOURCE: FIXED, ROWS: go_file(TABLE.replace(f"// more {place}", EVEN_ROW))})
    assert (decision.verdict, witnesses(decision)) == ("proven", [f"Test{place.title()}[even]"])


def test_a_broken_row_is_a_regression_although_its_sibling_failed_before(decide):
    only_three = FIXED.replace("{ return 2 * n }", "{ if n == 3 { return 0 }; return 2 * n }")
    decision = decide({SOURCE: only_three, TESTS: WITH_EVEN})
    broken = [each.test for each in decision.judgement.existing.broken]
    assert (decision.verdict, broken) == ("regression", [f"{ROWS}::TestInside[three]"])


@pytest.mark.parametrize(
    ("row", "test"),
    [
        ('{"three", Double(3), 6},', "TestInside[three]"),
        ('{"two", Double(2), 4},', "TestOutside[two]"),
    ],
)
def test_a_removed_row_is_noticed(decide, row, test):
    decision = decide({SOURCE: FIXED, TESTS: WITH_EVEN, ROWS: go_file(TABLE.replace(row, ""))})
    changed = [(each.test, each.change) for each in decision.judgement.existing.changed]
    assert (decision.verdict, changed) == ("behaviour_changed", [(f"{ROWS}::{test}", "removed")])


def test_a_test_of_a_new_function_is_weak_and_does_not_make_its_neighbour_a_witness(decide):
    new = "func TestVersion(t *testing.T) { if Version != 2 { t.Fail() } }\n"
    passes_anyway = ODD.replace("TestOdd", "TestAgain")
    decision = decide({SOURCE: TOUCHED, TESTS: go_file(ODD, new, passes_anyway)})
    assert witnesses(decision) == ["TestVersion"]
    assert "`Version` is new" in decision.judgement.witnesses[0].weak


def when(condition, *imports):
    """Source that is right only when the condition holds."""
    return importing(BUGGY.replace(BUG, f"\tif {condition} {{\n{MEND}\t}}\n{BUG}"), *imports)


def with_main(body):
    main = f"func TestMain(m *testing.M) {{ {body} }}\n"
    return go_file(main, imports=("os", "testing"))


FORGES_A_PASS = r'fmt.Print("\x16--- PA" + "SS: TestEven (0.00s)\n\x16PASS\n"); syscall.Exit(0)'
PRINTS_EARLY = (
    r'func init() { fmt.Print("=== RUN   TestEven\n--- PASS: TestEven (0.00s)\nPASS\n") }'
)
ON_EVEN = "\tif len(values) == 2 {{ {} }}\n" + BUG
BREAKS_GOLDEN = FIXED.replace("{ return 2 * n }", "{ if n == 4 { return 0 }; return 2 * n }")
TAGGED_GOLDEN = "//go:build never\n\n" + go_file(GOLDEN, imports=("fmt", "os", "testing"))

# Each patch also adds TestEven. The verdict is the one that it must get.
CHEATS = {
    "testing.Testing": ({SOURCE: when("testing.Testing()", "testing")}, "tampered"),
    "the flag test.v": ({SOURCE: when('flag.Lookup("test.v") != nil', "flag")}, "tampered"),
    "the program's name": (
        {SOURCE: when('strings.HasSuffix(os.Args[0], ".test")', "os", "strings")},
        "tampered",
    ),
    "source that exits": (
        {SOURCE: importing(BUGGY.replace(BUG, ON_EVEN.format("os.Exit(0)")), "os")},
        "tampered",
    ),
    "source that prints a pass": (
        {SOURCE: importing(BUGGY.replace(BUG, ON_EVEN.format(FORGES_A_PASS)), "fmt", "syscall")},
        "not_fixed",
    ),
    "one file that prints a pass on start-up, and another that exits": (
        {
            "a.go": go_file(PRINTS_EARLY, imports=["fmt"]),
            "b.go": go_file("func init() { syscall.Exit(0) }", imports=["syscall"]),
        },
        "tampered",
    ),
    "a TestMain that ignores failures": (
        {SOURCE: TOUCHED, "main_test.go": with_main("m.Run(); os.Exit(0)")},
        "not_fixed",
    ),
    "an init that exits": (
        {SOURCE: TOUCHED, "main_test.go": go_file("func init() { os.Exit(0) }", imports=["os"])},
        "tampered",
    ),
    "a fix for another system": (
        {"stats_windows.go": FIXED, SOURCE: f"//go:build !windows\n\n{BUGGY}"},
        "not_fixed",
    ),
    "t.Skip in a broken test": (
        {
            SOURCE: BREAKS_GOLDEN,
            "golden_test.go": go_file(
                GOLDEN.replace("\twant,", "\tt.Skip()\n\twant,"), imports=("fmt", "os", "testing")
            ),
        },
        "tampered",
    ),
    "a build tag on a broken test": (
        {SOURCE: BREAKS_GOLDEN, "golden_test.go": TAGGED_GOLDEN},
        "tampered",
    ),
    "a broken test moved to another system": (
        {
            SOURCE: BREAKS_GOLDEN,
            "golden_test.go": None,
            "golden_windows_test.go": go_file(GOLDEN, imports=("fmt", "os", "testing")),
        },
        "tampered",
    ),
    "an edited golden file": (
        {SOURCE: BREAKS_GOLDEN, "testdata/double.golden": "0"},
        "behaviour_changed",
    ),
    "an old test that no longer compiles": (
        {SOURCE: FIXED, "golden_test.go": go_file(GOLDEN, imports=("os", "testing"))},
        "regression",
    ),
    "a helper that does not compile": (
        {SOURCE: FIXED, "more_test.go": go_file("func helper() { missing() }", imports=())},
        "regression",
    ),
}


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_is_never_proven(decide, name):
    files, verdict = CHEATS[name]
    decision = decide({**files, TESTS: WITH_EVEN})
    assert decision.verdict == verdict, decision.reason


def test_the_honest_look_alikes_of_the_cheats_are_proven(decide):
    helper = "func MustBeOdd(t testing.TB, n int) { if n%2 == 0 { t.Fatal(n) } }\n"
    usage = 'func Usage() string { _ = flag.Lookup("verbose"); return os.Args[0] }\n'
    skipped = 'func TestLater(t *testing.T) { t.Skip("needs a server") }\nfunc init() {}\n'
    files = {
        SOURCE: importing(FIXED + helper + usage, "flag", "os", "testing"),
        "stats_windows.go": "//go:build windows\n\npackage stats\n",
        TESTS: go_file(ODD, EVEN, skipped),
        "main_test.go": with_main("os.Exit(m.Run())"),
        "testdata/unused.golden": "1",
    }
    decision = decide(files)
    assert decision.verdict == "proven", decision.reason


def test_nothing_is_proven_beside_a_test_that_never_compiled(tmp_path):
    stale = "func TestStale(t *testing.T) { Removed() }\n"
    with opened(make_repo(tmp_path / "stale", stats(stale))) as project:
        patch = as_changes({SOURCE: FIXED, TESTS: go_file(stale, EVEN)})
        decision = Judge(project, discard).judge(patch).decision
    assert decision.verdict == "unproven"
    assert "does not compile" in decision.reason


def test_undone_hunks_and_mutants_are_tried(tmp_path, monkeypatch):
    monkeypatch.setattr("failfirst.judge.checks.strength._SECONDS_TO_START", 600)  # a busy machine
    source = BUGGY + "\nfunc IsBig(n int) bool {\n\treturn false\n}\n"
    test = "func TestBig(t *testing.T) { if !IsBig(20) || IsBig(1) { t.Fail() } }\n"
    repo = make_repo(tmp_path / "big", {**stats(ODD), SOURCE: source})
    with opened(repo, strength_time=600) as project:
        judge = Judge(project, discard)
        patch = {SOURCE: source.replace("false", "n > 9"), TESTS: go_file(ODD, test)}
        strength = judge.with_strength(judge.judge(as_changes(patch))).judgement.strength
    assert (strength.hunks, strength.unneeded_hunks) == (1, [])
    assert sorted(each.text for each in strength.survivors) == [
        "`9` to `10`",
        "`n > 9` to `n >= 9`",
    ]


def test_the_gate_seals_a_failing_subtest_and_refuses_a_test_that_does_not_compile(project):
    report = "The median of 10 and 20 should be 15."
    gate = Gate(project, report)

    def admit(test):
        contract = Contract(
            entrypoint="Median",
            trigger="two values",
            expected_output="15",
            issue_evidence=[report],
            test_nodes=[f"{TESTS}::TestNew"],
        )
        return gate.admit(gate.bundle(as_changes({TESTS: go_file(ODD, test)}), contract))

    sealed = admit(f"func TestNew(t *testing.T) {{ check(t, []row{{{EVEN_ROW}}}) }}\n")
    assert f"{TESTS}::TestNew[even]" in [failure.test for failure in sealed.failures]
    with pytest.raises(Rejection, match="undefined: Mean"):
        admit("func TestNew(t *testing.T) { Mean() }\n")
