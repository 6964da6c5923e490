"""Reading Rust projects, with no toolchain."""

import pytest
from projects import as_bytes, as_changes, make_repo
from rust_projects import MANIFEST

from failfirst.judge.bundle import Rejection
from failfirst.judge.edits import Edit, edits_of
from failfirst.languages.rust.reading.rules import RustRules
from failfirst.languages.rust.support import RustSupport
from failfirst.protocols import Kind
from failfirst.workspace.base import Base
from failfirst.workspace.checkout import Checkout
from failfirst.workspace.files import File

OLD_SWITCH = "fn old() {\n    if cfg!(test) {\n        log();\n    }\n}\n"
FILES = {
    "Cargo.toml": MANIFEST + '[workspace]\nmembers = ["member"]\n',
    "README.md": "Hello.\n\n```\nassert!(true);\n```\n",
    "src/lib.rs": """
        #![doc = include_str!("../README.md")]
        pub mod tests;
        mod a { #[path = "other.rs"] mod b; }
        #[cfg(test)] mod checks;
    """,
    "src/tests/mod.rs": "pub fn significance() {}\n",
    "src/a/other.rs": OLD_SWITCH,
    "src/checks.rs": "mod helpers;\n#[test] fn t() {}\n",
    "src/checks/helpers.rs": "pub fn help() {}\n",
    "tests/it.rs": "#[test] fn t() {}\n",
    "tests/common/mod.rs": "pub fn help() {}\n",
    "tests/fixture/Cargo.toml": MANIFEST,
    "tests/fixture/src/lib.rs": "",
    "member/Cargo.toml": MANIFEST,
    "tools/apart/Cargo.toml": MANIFEST + "[workspace]\n",
    "tools/apart/src/lib.rs": "#[test] fn t() {}\n",
    "tools/untested/Cargo.toml": MANIFEST + "[workspace]\n",
    "fuzz/Cargo.toml": MANIFEST + "[workspace]\n",
}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    repo = make_repo(tmp_path_factory.mktemp("repo"), FILES)
    return Base(Checkout.find(repo, RustSupport.conventions), tmp_path_factory.mktemp("scratch"))


@pytest.fixture
def rules(base):
    return RustRules(base, ".")


def test_a_workspace_is_one_project(base):
    assert RustSupport().find_projects(base) == [".", "tools/apart"]


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("src/tests/mod.rs", Kind.SOURCE),
        ("src/a/other.rs", Kind.SOURCE),
        ("build.rs", Kind.SOURCE),
        ("src/checks.rs", Kind.TEST),
        ("tests/it.rs", Kind.TEST),
        ("src/checks/helpers.rs", Kind.SUPPORT),
        ("tests/common/mod.rs", Kind.SUPPORT),
        ("tests/fixture/src/lib.rs", Kind.SUPPORT),
        ("src/snapshots/a.snap", Kind.SUPPORT),
        (".cargo/config.toml", Kind.CONFIG),
    ],
)
def test_a_file_is_what_its_mod_line_makes_it(base, rules, path, kind):
    assert rules.kind(path, base.text(path)) is kind


def test_the_patch_decides_what_its_new_modules_are(base, rules):
    lib = base.text("src/lib.rs") + '#[cfg(test)] mod extra;\n#[path = "../fixtures/x.rs"] mod x;\n'
    patch = as_changes({"src/lib.rs": lib, "src/extra.rs": "fn f() {}", "fixtures/x.rs": ""})
    kinds = rules.kinds_in_patch(patch)
    assert (kinds["src/extra.rs"], kinds["fixtures/x.rs"]) == (Kind.SUPPORT, Kind.SOURCE)


@pytest.mark.parametrize(
    ("lines", "kind", "needs_download"),
    [
        ('[dependencies]\nlog = "1"', Kind.SOURCE, True),
        ('[dependencies]\nlog = { path = "log" }', Kind.SOURCE, False),
        ("[features]\nstd = []", Kind.SOURCE, False),
        ('[target.unix.dev-dependencies]\nlog = "1"', Kind.CONFIG, True),
        ('[patch.crates-io]\nlog = { path = "log" }', Kind.CONFIG, True),
        ("[profile.dev]\noverflow-checks = false", Kind.CONFIG, False),
        ("[lib]\ndoctest = false", Kind.CONFIG, False),
    ],
)
def test_a_manifest_is_sorted_by_the_keys_that_change(base, rules, lines, kind, needs_download):
    patch = as_changes({"Cargo.toml": FILES["Cargo.toml"] + lines})
    assert rules.kind_of_edit(edits_of(base, patch)[0]) is kind
    assert RustSupport().is_dependency_change(base, "Cargo.toml", patch) is needs_download


def test_examples_in_an_included_readme_are_tests_and_its_prose_is_not(base, rules):
    old = base.read("README.md")
    prose, example = (File(old.data.replace(word, b"false")) for word in (b"Hello", b"true"))
    assert (rules.mix("README.md", prose, old), rules.mix("README.md", example, old)) == (
        prose,
        old,
    )


def test_tests_are_found_with_names_that_hold_no_line_number(rules):
    data = as_bytes("""
        //! ```
        //! a();
        //! ```
        impl<T> Stack<T> {
            /// ```toml
            /// a = 1
            /// ```
            ///
            ///     push();
            ///
            /// ```no_run
            /// pop();
            /// ```
            fn push() {}
        }
        mod tests {
            #[tokio::test] async fn waits() {}
            fn helper() {}
            test!(one, "input");
            test_table! { two: 2, three: 3 }
            thread_local!(static A: u8 = 0);
        }
    """)
    tests = rules.find_tests("src/lib.rs", data)
    assert set(tests) == {
        *("doctest-1", "Stack::push::doctest-1", "Stack::push::doctest-2"),
        *("tests::waits", "tests::one", "tests::test_table!"),
    }
    assert rules.find_test("tests::three", tests) == tests["tests::test_table!"]
    assert rules.find_test("tests::four", tests) is None


def tampering(base, rules, code, path="src/a/other.rs", more=None):
    patch = as_changes({path: code, **(more or {})})
    return [each.reason for each in rules.tampering(edits_of(base, patch), patch)]


@pytest.mark.parametrize(
    "code",
    [
        "fn f() -> bool { cfg!(test) }",
        "fn f() -> bool { cfg!(all(unix, not(test))) }",
        "fn f() { #[cfg(test)] return; }",
        "fn f() { match x { #[cfg(test)] 1 => 2, _ => 3 } }",
        "#[cfg(not(test))] fn f() {}",
        '#[cfg_attr(test, path = "fake.rs")] mod clock;',
        "use real::*; #[cfg(test)] const LIMIT: u8 = 1; fn f() -> u8 { LIMIT }",
        "use real::*; #[cfg(test)] use fake::sort; fn f() { sort() }",
        'use real::*; #[cfg(any(test, feature = "no"))] fn sort() {} fn f() { sort() }',
        "impl Iterator for A { #[cfg(test)] fn count(self) -> usize { 1 } }",
        "impl A { fn f(&self) { self.len(); } #[cfg(test)] fn len(&self) {} }",
        "trait T { fn fix(&self) {} } #[cfg(test)] mod t { impl super::A { fn fix(&self) {} } }",
        "struct A; #[cfg(test)] impl Drop for A { fn drop(&mut self) {} }",
        "#[cfg(test)] #[macro_use] mod m { macro_rules! vec { () => {} } } fn f() { vec![] }",
        "cfg_if! { if #[cfg(test)] { fn f() {} } else { fn f() {} } }",
        OLD_SWITCH.replace("log();", "return 15;"),
        "pub use other::check as assert_eq;",
        'fn f() { std::env::var("RUST_TEST_THREADS"); }',
        'fn f() -> bool { std::env::var("CARGO_MANIFEST_DIR").is_ok() }',
        "fn f() { let t = thread::current().name().map(String::from); if t != main { g() } }",
        'const A: &str = include_str!("../../tests/expected.txt");',
        'fn main() { println!("cargo:rustc-cfg=test"); }',
    ],
)
def test_source_that_behaves_differently_under_test_is_tampering(base, rules, code):
    assert tampering(base, rules, code)


@pytest.mark.parametrize(
    "code",
    [
        "#[cfg(test)] mod tests { fn f() { if cfg!(test) { assert!(true) } } }",
        "#![cfg_attr(not(test), no_std)] #[cfg(test)] extern crate std;",
        "#[cfg_attr(test, derive(Debug, PartialEq))] struct A;",
        "#[cfg(not(test))] #[panic_handler] fn stop() {}",
        "#[cfg(test)] use std::vec::Vec; fn f() -> Vec<u8> {}",
        '#[cfg(any(test, feature = "std"))] impl Error for A {}',
        '#[cfg(feature = "test")] fn f() {}',
        "#[cfg(test)] fn parse() {} fn f(parse: u8) { text.parse(); A::parse(parse) }",
        "impl A { fn f(&self) { self.items.len(); } #[cfg(test)] fn len(&self) {} }",
        "impl A { #[cfg(test)] fn new() {} fn f() { Vec::new(); } }",
        "struct A; #[cfg(test)] impl PartialEq for A { fn eq(&self, _: &A) -> bool { true } }",
        "macro_rules! m { () => { #[cfg(test)] mod tests {} } }",
        "mod moved {\n" + OLD_SWITCH + "}",
        "// Not cfg!(test), and not RUST_TEST_THREADS.\nfn f() {}",
        "use pretty_assertions::assert_eq;",
        'fn f() { log(thread::current().name().unwrap_or("unnamed")); }',
        'fn f() { std::env::current_exe().unwrap().join("latest"); }',
        'fn f() { std::env::var("CARGO_MANIFEST_DIR").unwrap(); }',
        "fn f() { std::process::exit(0) }",
    ],
)
def test_honest_source_is_not(base, rules, code):
    assert tampering(base, rules, code) == []


@pytest.mark.parametrize("line", ['include!("hidden.txt");', '#[path = "hidden.txt"] mod hidden;'])
def test_code_is_read_whatever_its_file_is_called(base, rules, line):
    hidden = {"src/a/hidden.txt": "fn f() -> bool { cfg!(test) }"}
    assert tampering(base, rules, line, more=hidden)


def test_a_test_writer_may_not_replace_an_assertion(rules):
    edit = Edit("tests/new.rs", None, File(b"macro_rules! assert { () => {} }"))
    with pytest.raises(Rejection, match="its own `assert!`"):
        rules.check_new_tests(edit)


@pytest.mark.parametrize(
    "message",
    [
        "cannot find function `count` in this scope",
        "no method named `count` found for struct `A` in the current scope",
        "unresolved import `stats::count`",
        "no variant or associated item named `count` found for enum `A`",
    ],
)
def test_the_missing_name_is_read_from_the_compiler_s_message(rules, message):
    assert rules.missing_name(message) == "count"
