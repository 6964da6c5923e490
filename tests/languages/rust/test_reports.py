"""Reading what cargo and the test harness report, with no toolchain."""

import random

import pytest

from failfirst.errors import InputError
from failfirst.judge.outcomes import Status
from failfirst.languages.rust.running.compile_errors import repaired, take_out
from failfirst.languages.rust.running.harness_log import HarnessLog
from failfirst.languages.rust.running.naming import ListedTest, unique
from failfirst.languages.rust.running.programs import Program, RustHarness
from failfirst.languages.rust.running.recording import RecordedCommand, read_commands
from failfirst.languages.rust.running.suite_command import SuiteCommand

ENTRIES = [
    ("ok", Status.PASSED),
    ("failed", Status.FAILED),
    ("ignored", Status.SKIPPED),
    ("ignored: too slow", Status.SKIPPED),
    ('failed: panic did not contain expected string\n  panic message: "ok é"', Status.FAILED),
]


@pytest.mark.parametrize("seed", range(20))
def test_the_log_reads_the_same_however_it_is_cut(seed):
    chance = random.Random(seed)
    tests = [ListedTest(chance.choice([f"m::t{n}", f"a.rs - f (line {n})"]), "") for n in range(9)]
    entries = [chance.choice(ENTRIES) for _ in tests]
    data = "".join(f"{text} {t.name}\n" for (text, _), t in zip(entries, tests, strict=True))
    log, read, rest = HarnessLog(tests), [], data.encode()
    while rest:
        assert not log.is_complete
        size = chance.randint(1, 30)
        read += log.read(rest[:size])
        rest = rest[size:]
    assert [entry.status for entry in read] == [status for _, status in entries]
    assert log.is_complete


def test_an_entry_for_another_test_or_a_second_one_is_no_result():
    log = HarnessLog([ListedTest("a", "a")])
    assert log.read(b"ok other a\n") == []
    log = HarnessLog([ListedTest("a", "a")])
    log.read(b"ok a\nfailed a\n")
    assert not log.is_complete


def test_recorded_commands_keep_empty_words_and_line_breaks():
    data = b"/a b\x002\0prog\0\0A=1\n2\0RUSTDOC=x\0\0/c\x001\0other\0\0/cut\x005\0x\0"
    assert read_commands(data) == [
        RecordedCommand("/a b", ("prog", ""), ("A=1\n2",)),
        RecordedCommand("/c", ("other",), ()),
    ]


def test_a_second_test_with_one_id_gets_its_crate_as_its_case():
    assert unique("a.rs::t", "tests/b.rs", set()) == "a.rs::t"
    assert unique("a.rs::t", "tests/b.rs", {"a.rs::t"}) == "a.rs::t[tests/b.rs]"
    assert unique("a.rs::t[x]", "tests/b.rs", {"a.rs::t[x]"}) == "a.rs::t[x, tests/b.rs]"


def test_only_test_code_is_taken_out_and_lines_keep_their_numbers():
    data = b"fn code() { A }\n#[cfg(test)]\nmod m {\nuse x::{B, c};\n#[test]\nfn t() {\nC }\n}\n"
    assert take_out(data, data.index(b"A"), is_test_file=False) is None
    repairs = [take_out(data, data.index(mark), is_test_file=False) for mark in (b"B", b"C")]
    assert [repair.tests for repair in repairs] == [(), ("m::t",)]
    lines = [b" ".join(line.split()) for line in repaired(data, repairs).splitlines()]
    assert lines == [
        b"fn code() { A }",
        b"#[cfg(test)]",
        b"mod m {",
        b"use x::{ c};",
        b"",
        b"",
        b"",
        b"}",
    ]


def test_the_users_command_is_kept():
    command = SuiteCommand.parse("cargo +beta test --release --features 'a b' -- --skip slow")
    assert command.text == "cargo +beta test --release --features 'a b' -- --skip slow"
    assert (command.channel, command.profile_options) == ("beta", ["--release"])


@pytest.mark.parametrize("text", ["make test", "cargo nextest run", "cargo test --no-run", "cargo"])
def test_any_other_command_is_refused(text):
    with pytest.raises(InputError, match="--test-command"):
        SuiteCommand.parse(text)


def test_a_doctest_is_chosen_apart_from_others_whose_line_ends_the_same():
    names = ["src/a.rs - f (line 2)", "src/a.rs - g (line 12)", "src/b.rs - h (line 2)"]
    tests = [ListedTest(name, name) for name in names]
    argv = ("rustdoc", "--test-runtool", "record", "--test-args", "--skip", "--test-args", "slow")
    program = Program(RecordedCommand("/", argv, ()), RustHarness.RUSTDOC, "src/a.rs", tests)
    argv, will_run = program.argv_to_run(tests[:1], [])
    assert will_run == tests[:1]
    assert argv[:4] == ["env", "rustdoc", "--test-args=--skip", "--test-args=slow"]
