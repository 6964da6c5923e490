"""Reading, writing and sealing a suite."""

import random

import pytest

from failfirst.errors import InputError
from failfirst.prompt.document import parse_document
from failfirst.prompt.suite.model import Suite
from failfirst.prompt.suite.reading import read_suite
from failfirst.prompt.suite.seal import is_intact, sealed
from failfirst.prompt.suite.writing import suite_yaml

PLAIN = """\
tests:
  - id: pays
    user: Pay 17.
    mocks:
      look: {returns: {on: no, zip: 01234}}
      pay: {returns: ok}
    expect: {calls: pay}
  - id: pays-reworded
    varies: pays
    user: Settle 17.
    mocks: {pay: {fails: timeout}}
"""
AWKWARD = [
    *("no", "on", "null", "True", "~", "007", "1e3", "1_000", "2031-01-01", "<<", "a: b", "a #b"),
    *(
        "- x",
        "*a",
        "&a",
        "!a",
        "{",
        "a, b",
        "a]",
        "a ",
        " a",
        "a:",
        "a\nb\n",
        "a\tb",
        "'",
        '"',
        "\\",
    ),
    *("é\U0001f600", "\x1b[31m", "\x85", "\u2028", "\ufeffa", "x" * 300, "a ? b", "inf", "e5"),
]


def read(tmp_path, text):
    (tmp_path / "tests.yaml").write_bytes(text.encode())
    return read_suite(tmp_path)


def test_a_variant_inherits_and_tools_come_from_mocks(tmp_path):
    suite = read(tmp_path, PLAIN).suite
    first, variant = suite.tests
    assert variant.expect == first.expect
    assert variant.mocks["look"][0].returns == {"on": "no", "zip": "01234"}
    assert variant.mocks["pay"][0].fails == "timeout"
    assert [tool.name for tool in suite.tools] == ["look", "pay"]


def test_a_file_saved_on_windows_is_the_same_suite(tmp_path):
    clean = read(tmp_path, PLAIN).suite
    assert read(tmp_path, "\ufeff" + PLAIN.replace("\n", "\r\n")).suite == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{calls: pay}", "{never: pya}", ":2: pays: `pya` is not a tool. Did you mean `pay`?"),
        ("{calls: pay}", "{call: pay}", ":7: tests[0].expect.call: there is no such key"),
        ("{calls: pay}", "{}", "expects nothing"),
        ("{calls: pay}", "{fields: {a: {matches: '('}}}", "not a regular expression"),
        ("{returns: ok}", "{ok: 1}", ":6:"),
        ("id: pays-reworded", "id: pays", "two are named `pays`"),
        ("varies: pays", "varies: pay\n    expect: {calls: pay}", "`pay` is not a test above"),
        ("tests:", "format: 2\ntests:", "a newer failfirst"),
        ("tests:", "decision_tree: []\ntests:", "is a spec"),
        ("tests:", "tools: [{name: pay, input_schema: {type: 3}}]\ntests:", "not a JSON Schema"),
    ],
)
def test_a_file_that_cannot_mean_what_it_says_is_refused(tmp_path, old, new, message):
    with pytest.raises(InputError) as caught:
        read(tmp_path, PLAIN.replace(old, new))
    assert message in caught.value.cause


def random_suite(chance):
    """Return a random suite full of strings and values that are awkward to write as YAML."""

    def word():
        return chance.choice([w for w in AWKWARD if w.strip()])

    def value(depth=0):
        scalars = [word(), chance.random() * 10 ** chance.randint(-8, 20), 1, 1.0, True, 0]
        if depth > 1:
            return chance.choice([*scalars, None])
        return chance.choice([*scalars, [value(depth + 1)], {word(): value(depth + 1)}, [], {}])

    def some(**parts):
        return {key: part for key, part in parts.items() if chance.random() < 0.6}

    def expect():
        checks = {word(): chance.choice([{"equals": value()}, None, {"one_of": [value()]}])}
        return some(calls={"tool": "a", "with": checks}, never="b", fields=checks, says=word())

    tests = []
    for number in range(3):
        mocks = some(a=[{"returns": value(), "when": {word(): 1}}, {"fails": word()}], b=[])
        tests.append(
            {"id": f"t{number}", "user": [{"say": word(), "expect": expect()}, word()]}
            | {"expect": expect() | {"decision": word()}, "mocks": mocks}
            | some(varies="t0" if number else None, cites=word(), given={word(): value()})
        )
    return Suite.model_validate({"tests": tests})


def test_any_suite_reads_back_as_written_with_its_seal():
    chance = random.Random(3)
    for _ in range(40):
        suite = sealed(random_suite(chance))
        again = parse_document(suite_yaml(suite)).validate(Suite)
        assert again == suite
        assert is_intact(again)


@pytest.mark.parametrize(
    ("old", "new", "holds"),
    [
        ("tests:", "# a comment\ntests:", True),
        ("\n", "\r\n", True),
        ("Settle 17", "Settle 18", False),
        ("varies: pays", "varies: pays\n  hidden: true", False),
        ("tests:", "defaults: {min_pass_rate: 0.5}\ntests:", False),
    ],
)
def test_the_seal_covers_meaning_and_not_layout(tmp_path, old, new, holds):
    text = suite_yaml(sealed(read(tmp_path, PLAIN).written))
    assert old in text
    assert bool(read(tmp_path, text.replace(old, new)).seal) is holds
