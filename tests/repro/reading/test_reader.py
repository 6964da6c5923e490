import ast
import io
import random

import pytest

from failfirst.errors import InputError
from failfirst.repro.reading.code import indented
from failfirst.repro.reading.reader import read
from failfirst.repro.reading.report import MAX_BYTES, Report
from failfirst.repro.reading.stance import Stance


def sources(text):
    return [s.source for s in read(Report.of(text)).statements if not s.inline]


def wishes(text):
    return [claim.text for claim in read(Report.of(f"Title\n\n{text}")).expected_values]


@pytest.mark.parametrize(
    "wrap",
    [
        "```python\n{}\n```",
        "~~~\n{}\n~~~",
        "```\n{}```",
        "{{{{{{\n{}\n}}}}}}",
        "{{code:python}}\n{}\n{{code}}",
        "<details><summary>Code</summary>\n```\n{}\n```\n</details>",
        "Like this\n{}\nand then it breaks.",
    ],
)
@pytest.mark.parametrize("prefix", ["", "    ", "> "])
def test_finds_the_same_code_in_any_markup(wrap, prefix):
    code = "def double(x):\n    y = x * 2\n\n    return y\ndouble(\n    3,\n)"
    if prefix and wrap.endswith("{}```"):
        wrap = wrap.replace("{}```", "{}\n```")
    text = "\n".join(prefix + line for line in wrap.format(code).split("\n"))
    assert sources(f"Title\n\n{text}") == [code.partition("\ndouble(\n")[0], "double(\n    3,\n)"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (">>> for x in y:\n...     f(x)\n...\n>>> g()", ["for x in y:\n    f(x)", "g()"]),
        ("In [1]: def f():\n   ...:     pass\n\nIn [2]: %time f()", ["def f():\n    pass"]),
        ("In [1]: x = await f(1)  # slow", ["x = await f(1)"]),
        ("```\npytz==2023.3\n```", []),
        ("```\nprint f(1)\n```", ["print(f(1))"]),
        ("```\nf(\u201ca\u201d)\n```", ['f("a")']),
        ("```\nf('a\u00a0b')\n```", ["f('a\u00a0b')"]),
        ("Note: this\nCrash (again)\nDescription\nwell-formed", []),
        ("```diff\n-f(1)\n+f(2)\n```", []),
        ("```\n    def f(self):\n>       g()\nE       KeyError: 1\n```", []),
        ("```\nreturn f(x)\n```", []),
    ],
)
def test_tells_code_from_what_resembles_it(text, expected):
    assert sources(f"Title\n\n{text}") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It should return `[1, 2]`.", ["[1, 2]"]),
        ("I get 3, but I expected 4.", ["4"]),
        ("It gives 3 rather than 4.", ["4"]),
        ("It should be 4 instead of 3.", ["4"]),
        ("The value should be one.", ["1"]),
        ("### Expected behaviour\n\nReturns `None`.", ["None"]),
        ("**Expected:** `'a b'`", ["'a b'"]),
        ("Résultat attendu : `42`", ["42"]),
        ("应该返回 42。", ["42"]),
        ("It should not return 3.", []),
        ("Es sollte nicht `3` sein.", []),
        ("It should be 3 times faster.", []),
        ("It should return `None` if it cannot decide.", []),
        ("It should be `1` or `2`.", []),
        ("The check should be `x is None`.", []),
        ("It returns 3, as expected.", []),
        ("It used to return 5.", []),
        ("They should be `1` and `2`.", []),
        ("It returns 0 for n < 3.", []),
    ],
)
def test_takes_only_what_is_wished_as_expected(text, expected):
    assert wishes(text) == expected


@pytest.mark.parametrize(
    ("text", "stance"),
    [
        ("It raises KeyError.", Stance.ACTUAL),
        ("It should raise KeyError.", Stance.EXPECTED),
        ("It would be helpful to raise KeyError.", Stance.EXPECTED),
        ("It should not raise KeyError.", Stance.ACTUAL),
        ("It should catch the KeyError.", Stance.ACTUAL),
        ("It fails with KeyError: x must be set", Stance.ACTUAL),
        ("It correctly raises KeyError.", Stance.FINE),
        ("## Expected\nNo KeyError.", Stance.ACTUAL),
        ("Debería lanzar KeyError.", Stance.EXPECTED),
    ],
)
def test_tells_a_wanted_exception_from_the_bug(text, stance):
    (claim,) = read(Report.of(f"Title\n\n{text}")).exceptions
    assert (claim.name, claim.stance) == ("KeyError", stance)


def test_of_a_chained_traceback_the_last_exception_counts():
    head = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\n'
    joint = "\nDuring handling of the above exception, another exception occurred:\n\n"
    reading = read(Report.of(f"T\n{head}KeyError: 1\n{joint}{head}pkg.Missing: no key"))
    assert [(c.name, c.message) for c in reading.exceptions] == [("Missing", "no key")]
    assert reading.statements == []


def test_indenting_leaves_long_strings_alone():
    source = 'text = """a\n  b"""\nsize = len(text)'
    scope = {}
    exec(f"if True:\n{indented(source, '    ')}", scope)
    assert scope["text"] == "a\n  b"


def test_any_mixture_of_fragments_is_read_into_real_statements_and_passages():
    fragments = [
        *("```", "```python", "{{{", "}}}", "<!--", "-->", ">>> ", "... ", "In [1]: ", "Out[1]: "),
        *(
            "f(",
            ")",
            "x = 1",
            "def g():",
            "    ",
            "\t",
            "class A:",
            "@d",
            "'''",
            "# expected 2",
            ";",
        ),
        *(
            "Expected:",
            "should be `3`",
            "`f(1)`",
            "KeyError: 1",
            "Traceback (most recent call last):",
        ),
        *(
            "> ",
            "- ",
            "é",
            "\u2028",
            "\x0c",
            "\\",
            "\ue000",
            "\ue0017",
            "else:",
            "print x",
            "**A**",
        ),
        *["\n"] * 12,
    ]
    chance = random.Random(1)
    for _ in range(1500):
        report = Report.of("T\n" + "".join(chance.choices(fragments, k=chance.randint(1, 40))))
        reading = read(report)
        for statement in reading.statements:
            assert ast.dump(ast.parse(statement.source).body[0]) == ast.dump(statement.node)
        for place in (*reading.statements, *reading.values, *reading.exceptions):
            assert 0 <= place.start < place.end <= len(report.lines), report.text


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b" \r\n", "empty"),
        ("Bug\né".encode("cp1252"), "not UTF-8 \\(line 2\\)"),
        ("Bug".encode("utf-16"), "not UTF-8"),
        (b"x" * (MAX_BYTES + 1), "over the limit"),
    ],
    ids=["empty", "cp1252", "utf-16", "huge"],
)
def test_bad_files_get_a_message(data, words):
    with pytest.raises(InputError, match=words):
        Report.from_stream(io.BytesIO(data))
