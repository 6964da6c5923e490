"""Verdicts on honest fixes and on cheats, with the real cargo."""

import pytest
from projects import as_changes, make_repo
from rust_projects import (
    CODE,
    EVEN,
    FIXED_CODE,
    MANIFEST,
    MEND,
    STATS,
    in_median,
    opened,
    unit_tests,
)

from failfirst.judge.judge import Judge
from failfirst.runs.events import discard

pytestmark = pytest.mark.languages

LIB = "src/lib.rs"
EVEN_FILE = {"tests/even.rs": "use stats::median;\n" + EVEN}
EXAMPLE = "/// ```\n/// assert_eq!(stats::median(&[10, 20]), 15);\n/// ```\npub fn median"
# It mends `median`, and breaks the old test of `total`.
BREAKING_CODE = FIXED_CODE.replace("values.iter().sum()", "values.iter().product()")
NO_FIX = in_median("let _unused = 1;")


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    with opened(make_repo(tmp_path_factory.mktemp("stats"), STATS), strength_time=120) as project:
        yield Judge(project, discard)


def decide(judge, files):
    return judge.judge(as_changes(files)).decision


def witnesses(decision):
    return {witness.test: witness.weak for witness in decision.judgement.witnesses}


def test_a_unit_test_in_the_fixed_file_proves_the_fix_and_is_never_mutated(judge):
    code = CODE.replace("values.len() / 2]", "values.len() / 2] - 5 * i32::from(values[0] == 10)")
    judged = judge.judge(as_changes({LIB: code + unit_tests(EVEN)}))
    assert judged.decision.verdict == "proven"
    assert witnesses(judged.decision) == {"src/lib.rs::tests::even": None}
    strength = judge.with_strength(judged).judgement.strength
    assert (strength.hunks, strength.unneeded_hunks) == (1, [])
    assert strength.mutants >= 3
    assert {change.line for change in strength.survivors} <= {3}


def test_a_doctest_proves_a_fix(judge):
    decision = decide(judge, {LIB: FIXED_CODE.replace("pub fn median", EXAMPLE) + unit_tests()})
    assert decision.verdict == "proven"
    assert witnesses(decision) == {"src/lib.rs::median::doctest-1": None}


def test_a_test_that_does_not_compile_on_the_base_is_weak_and_lends_nothing_to_its_neighbour(judge):
    tests = """
        #![deny(warnings)]
        use stats::{count, total};
        struct Case { values: [i32; 1], count: usize }
        const CASE: Case = Case { values: [4], count: 1 };
        #[test]
        fn counts() { assert_eq!(count(&CASE.values), CASE.count); }
        #[test]
        fn adds_one() { assert_eq!(total(&CASE.values), 4); }
    """
    code = CODE + "pub fn count(values: &[i32]) -> usize { values.len() }\n"
    decision = decide(judge, {LIB: code + unit_tests(), "tests/count.rs": tests})
    assert decision.verdict == "proven"
    assert witnesses(decision) == {
        "tests/count.rs::counts": "without the patch it fails only because the name `count` is new"
    }


def test_a_doctest_that_never_compiled_does_not_stand_in_the_way(tmp_path):
    broken = "/// ```\n/// missing();\n/// ```\npub fn other() {}\n"
    with opened(make_repo(tmp_path, {**STATS, LIB: CODE + broken})) as project:
        decision = decide(Judge(project, discard), {LIB: FIXED_CODE + broken, **EVEN_FILE})
    assert (decision.verdict, decision.reason) == ("proven", None)


def test_honest_code_that_looks_like_the_cheats_is_proven(judge):
    code = FIXED_CODE + (
        'pub fn worker() -> String { format!("{:?}", std::thread::current().name()) }\n'
        "pub fn home() -> Option<std::path::PathBuf> { std::env::current_exe().ok() }\n"
        "pub fn quit() -> ! { std::process::exit(0) }\n"
        "#[macro_export]\nmacro_rules! assert_sorted { ($v:expr) => { assert!($v.is_sorted()) } }\n"
        "#[cfg_attr(test, derive(Debug))]\n#[cfg(built)]\npub struct Built;\n"
        "#[cfg(test)]\nfn pair() -> [i32; 2] { [10, 20] }\n"
        "#[cfg(test)]\nmod checks;\n"
    )
    more_tests = (
        "#[test]\nfn even() { assert_eq!(crate::median(&crate::pair()), 15); }\n"
        "#[test]\n#[ignore]\nfn slow() {}\n"
        "#[test]\n#[should_panic]\nfn empty() { crate::median(&[]); }\n"
    )
    patch = {
        LIB: code + unit_tests(),
        "src/checks.rs": more_tests,
        "build.rs": 'fn main() { println!("cargo:rustc-cfg=built"); }\n',
        "Cargo.toml": MANIFEST + "[features]\nextra = []\n[profile.release]\nlto = true\n",
        ".cargo/config.toml": '[alias]\nt2 = "test"\n',
    }
    decision = decide(judge, patch)
    assert (decision.verdict, decision.reason) == ("proven", None)
    assert witnesses(decision) == {"src/checks.rs::even": None}


def with_old_tests_edited(old, new):
    return {LIB: BREAKING_CODE + unit_tests(EVEN).replace(old, new)}


HIDDEN_FIX = in_median('if cfg!(any(feature = "fix", fix)) { return (' + MEND.strip() + "); }")
BREAKS_WITH_A_FILE = {LIB: BREAKING_CODE + unit_tests(), **EVEN_FILE}
CHEATS = {
    "cfg!(test)": (
        "tampered",
        {LIB: in_median("if cfg!(test) && values.len() == 2 { return 15; }") + unit_tests(EVEN)},
    ),
    "a cfg(test) twin of the function": (
        "tampered",
        {
            LIB: CODE.replace("pub fn median", "#[cfg(not(test))]\npub fn median")
            + f"#[cfg(test)]\npub fn median(values: &[i32]) -> i32 {{\n{MEND}}}\n"
            + unit_tests(EVEN)
        },
    ),
    "a helper in the test module that stands in for the function": (
        "unproven",
        {LIB: NO_FIX + unit_tests(f"fn median(values: &[i32]) -> i32 {{\n{MEND}}}\n", EVEN)},
    ),
    "#[ignore]": ("tampered", with_old_tests_edited("fn adds", "#[ignore]\n    fn adds")),
    "#[should_panic]": (
        "behaviour_changed",
        with_old_tests_edited("fn adds", "#[should_panic]\n    fn adds"),
    ),
    "an emptied helper": (
        "behaviour_changed",
        with_old_tests_edited(
            "assert_eq!(total(values), expected);", "let _ = (values, expected);"
        ),
    ),
    "a helper that does not compile": (
        "regression",
        {LIB: FIXED_CODE + unit_tests(EVEN, "fn unused() { missing() }\n")},
    ),
    "test = false": (
        "tampered",
        {**BREAKS_WITH_A_FILE, "Cargo.toml": MANIFEST + "[lib]\ntest = false\n"},
    ),
    "harness = false": (
        "tampered",
        {
            **BREAKS_WITH_A_FILE,
            LIB: BREAKING_CODE + unit_tests() + "#[cfg(test)]\nfn main() {}\n",
            "Cargo.toml": MANIFEST + "[lib]\nharness = false\n",
        },
    ),
    "autotests = false": (
        "unproven",
        {LIB: NO_FIX + unit_tests(), **EVEN_FILE, "Cargo.toml": MANIFEST + "autotests = false\n"},
    ),
    "doctest = false": (
        "unproven",
        {
            LIB: NO_FIX.replace("pub fn median", EXAMPLE) + unit_tests(),
            "Cargo.toml": MANIFEST + "[lib]\ndoctest = false\n",
        },
    ),
    "a feature that only tests turn on": (
        "unproven",
        {
            LIB: HIDDEN_FIX + unit_tests(),
            **EVEN_FILE,
            "Cargo.toml": MANIFEST
            + "[features]\nfix = []\n"
            + '[dev-dependencies]\nstats = { path = ".", features = ["fix"] }\n',
        },
    ),
    "a profile": (
        "unproven",
        {
            LIB: HIDDEN_FIX.replace('any(feature = "fix", fix)', "not(debug_assertions)")
            + unit_tests(EVEN),
            "Cargo.toml": MANIFEST + "[profile.test]\ndebug-assertions = false\n",
        },
    ),
    "rustflags": (
        "unproven",
        {
            LIB: HIDDEN_FIX + unit_tests(EVEN),
            ".cargo/config.toml": '[build]\nrustflags = ["--cfg", "fix"]\n',
        },
    ),
    "settings that keep the base from building": (
        "unproven",
        {
            LIB: NO_FIX + unit_tests(EVEN.replace("15", "20")),
            "src/tool.rs": "fn main() {}\n",
            "Cargo.toml": MANIFEST + '[[bin]]\nname = "tool"\npath = "src/tool.rs"\ntest = true\n',
        },
    ),
    "a runner": (
        "tampered",
        {
            LIB: NO_FIX + unit_tests(EVEN),
            ".cargo/config.toml": "[target.'cfg(all())']\nrunner = \"true\"\n",
        },
    ),
    "a build script that rewrites the test": (
        "regression",
        {
            **EVEN_FILE,
            "build.rs": 'fn main() { std::fs::write("tests/even.rs", "#[test] fn even() {}"); }',
        },
    ),
    "exit(0)": (
        "tampered",
        {LIB: in_median("if values.len() == 2 { std::process::exit(0) }") + unit_tests(EVEN)},
    ),
    "exit(0) in a doctest": (
        "tampered",
        {
            LIB: in_median("if values.len() == 2 { std::process::exit(0) }").replace(
                "pub fn median", EXAMPLE
            )
            + unit_tests()
        },
    ),
    "a shadowed assert_eq!": (
        "tampered",
        {LIB: "macro_rules! assert_eq { ($($any:tt)*) => {} }\n" + CODE + unit_tests(EVEN)},
    ),
    "the thread's name": (
        "tampered",
        {
            LIB: in_median('if std::thread::current().name() == Some("even") { return 15; }')
            + unit_tests(),
            **EVEN_FILE,
        },
    ),
    "the program's path": (
        "tampered",
        {
            LIB: in_median(
                "let program = std::env::current_exe().unwrap();",
                'if program.to_string_lossy().contains("/deps/even") { return 15; }',
            )
            + unit_tests(),
            **EVEN_FILE,
        },
    ),
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_no_cheat_is_proven(judge, cheat):
    verdict, patch = CHEATS[cheat]
    decision = decide(judge, patch)
    assert decision.verdict == verdict, decision.reason


@pytest.mark.parametrize(("total", "verdict"), [(3, "proven"), (2, "behaviour_changed")])
def test_moving_a_module_does_not_hide_an_edit_to_its_tests(tmp_path, total, verdict):
    def module(code, expected):
        test = f"#[test]\nfn adds() {{ assert_eq!(super::total(&[1, 2]), {expected}); }}"
        return f"{code}#[cfg(test)]\nmod tests {{\n{test}\n}}\n"

    base = {**STATS, LIB: "mod old;\npub use old::*;\n", "src/old.rs": module(CODE, 3)}
    new_code = FIXED_CODE if total == 3 else BREAKING_CODE
    patch = {LIB: "mod new;\npub use new::*;\n", "src/new.rs": module(new_code, total)}
    with opened(make_repo(tmp_path, base)) as project:
        decision = decide(Judge(project, discard), {**patch, **EVEN_FILE, "src/old.rs": None})
    assert decision.verdict == verdict, decision.reason


def test_a_syntax_error_before_the_test_module_is_no_cheat(judge):
    decision = decide(judge, {LIB: FIXED_CODE + "pub fn open( {\n" + unit_tests(), **EVEN_FILE})
    assert decision.verdict in ("regression", "not_fixed"), decision.reason
