"""Splitting a source file into its code and its tests."""

import random

import pytest

from failfirst.languages.rust.reading.items import parse_rust
from failfirst.languages.rust.reading.mixing import mix

NAMES = "abcde"
TEST_ITEMS = (
    "#[cfg(test)]\nmod tests_{name} {{\n    #[test]\n    fn t() {{ {mark}(); }}\n}}",
    '/// Helps.\n#[cfg(all(unix, test))]\nfn helper_{name}() {{ {mark}("}}"); }}',
    "#[test]\n#[should_panic]\nfn test_{name}() {{ {mark}() }}",
    "#[cfg(test)]\nuse things_{name}::{mark};",
    "#[cfg(test)] cases_{name}!({mark});",
    "mod inner_{name} {{ #![cfg(test)] fn f() {{ {mark}() }} }}",
)


def random_file(shape, code, tests, newline):
    """Return a file whose code depends only on the seed `code`, and whose tests on `tests`.

    Each piece of code holds a word that begins with CODE, and each test one that begins with TEST.
    """
    shapes, codes, checks = random.Random(shape), random.Random(code), random.Random(tests)

    def docs(marker="///"):
        prose = f"{marker} Prose é.\n" if shapes.random() < 0.5 else ""
        lines = ["```", f"TEST{checks.randrange(10**9)}();", "```"]
        return prose + ("".join(f"{marker} {n}\n" for n in lines) if checks.random() < 0.3 else "")

    def scope(depth):
        parts = [docs("//!")]
        for name in NAMES:
            mark, kind = f"CODE{codes.randrange(10**9)}", shapes.random()
            if kind < 0.2 and depth < 2:
                parts.append(f"pub mod {name} {{\n{scope(depth + 1)}}}")
            elif kind < 0.4:
                helper = f"#[cfg(test)]\nfn h() {{ TEST{checks.randrange(10**9)}() }}\n"
                helper = helper if checks.random() < 0.5 else ""
                parts.append(f"impl {name} {{\n{docs()}fn m() {{ {mark}() }}\n{helper}}}")
            else:
                parts.append(f"{docs()}#[inline]\npub fn {name}() {{ {mark}() }}")
            if codes.random() < 0.3:
                parts.append(
                    f"// A remark.\nconst {name.upper()}: u8 = CODE{codes.randrange(10**9)};"
                )
            if checks.random() < 0.4:
                item = checks.choice(TEST_ITEMS)
                parts.append(item.format(name=name, mark=f"TEST{checks.randrange(10**9)}"))
        return "\n\n".join(parts) + "\n"

    return scope(0).replace("\n", newline).encode()


def marks(data, prefix):
    return sorted(part[:9] for part in data.split(prefix)[1:])


@pytest.mark.parametrize("seed", range(40))
def test_a_mix_has_the_code_of_one_version_and_the_tests_of_the_other(seed):
    newline = "\r\n" if seed % 4 == 0 else "\n"
    old, new_code, new_tests, new = (
        random_file(seed, f"{seed}{code}", f"{seed}{tests}", newline)
        for code, tests in ("ac", "bc", "ad", "bd")
    )
    assert mix(old, old) == old
    assert (mix(old, new_code), mix(new_code, old)) == (old, new_code)
    for code, tests in ((old, new), (new, old), (old, new_tests), (new, b"")):
        mixed = mix(code, tests)
        assert not parse_rust(mixed).has_error
        assert marks(mixed, b"CODE") == marks(code, b"CODE")
        if tests:
            assert marks(mixed, b"TEST") == marks(tests, b"TEST")
        else:
            assert b"test)" not in mixed
    again = mix(mix(new, old), mix(old, new))
    assert (marks(again, b"CODE"), marks(again, b"TEST")) == (
        marks(new, b"CODE"),
        marks(new, b"TEST"),
    )


@pytest.mark.parametrize(
    "added",
    [
        b"\n// Tests.\n#[cfg(test)]\nmod tests {}\n",
        b"\n#[test]\nfn one() {}\n\n#[test]\nfn two() {}\n",
    ],
)
def test_adding_only_tests_leaves_no_change_to_the_code(added):
    old = b"fn f() {}\n"
    assert (mix(old + added, old), mix(old, old + added)) == (old, old + added)


def test_adding_only_an_example_leaves_no_change_to_the_code():
    old = b"impl A {\n    /// Adds.\n    #[inline]\n    fn f() {}\n}\n"
    new = old.replace(b"Adds.\n", b"Adds.\n    ///\n    /// ```\n    /// f();\n    /// ```\n")
    assert (mix(new, old), mix(old, new)) == (old, new)


@pytest.mark.parametrize(
    "code",
    [
        b"#[cfg(not(test))]\nfn f() {}\n",
        b'#[cfg(any(test, feature = "std"))]\nfn f() {}\n',
        b'#[cfg(feature = "test")]\nfn f() {}\n',
        b"impl Iterator for A {\n    #[cfg(test)]\n    fn count(self) {}\n}\n",
        b"/// ```text\n/// prose\n/// ```\nfn f() {}\n",
    ],
)
def test_what_users_may_compile_or_what_replaces_code_is_no_test(code):
    assert mix(code, b"impl Iterator for A {}\nfn f() {}\n") == code


def test_a_new_test_macro_stays_above_the_module_that_uses_it():
    macro = b"#[cfg(test)]\nmacro_rules! m { () => {} }\n"
    mixed = mix(b"#![no_std]\nmod a;\n", b"#![no_std]\n" + macro + b"mod a;\n")
    assert mixed == b"#![no_std]\n" + macro + b"mod a;\n"


@pytest.mark.parametrize(
    "template",
    [
        "struct A {\n    /// ```\n    /// TEST\n    /// ```\n    field: CODE,\n}\n",
        "enum A {\n    /// ```\n    /// TEST\n    /// ```\n    One(CODE),\n}\n",
        "cfg_if! { if #[cfg(unix)] { fn f() { CODE } #[test] fn t() { TEST } } }\n",
        "macro_rules! m { () => {\n/// ```\n/// TEST\n/// ```\nfn f() { CODE }\n} }\n",
        "macro_rules! m { ($n:ident, $e:expr) => { #[test] fn $n() { $e } } }\n"
        "m!(one, TEST);\nfn f() { CODE }\n",
    ],
)
def test_an_edit_to_a_test_in_an_unusual_place_is_not_taken_for_code(template):
    def version(code, test):
        return template.replace("CODE", code).replace("TEST", test).encode()

    assert mix(version("Old", "old"), version("New", "new")) == version("Old", "new")
