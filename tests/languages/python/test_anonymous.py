"""A challenger's test loses its words, and keeps its behaviour."""

import ast
import random
import textwrap

import pytest

from failfirst.challenge.challenger import anonymous_paths
from failfirst.judge.bundle import Rejection
from failfirst.judge.quotes import ReportText
from failfirst.languages.python.anonymous import anonymous_test

REPORT = ReportText("The `queryset` is wrong.")


def anonymous(code, name):
    return anonymous_test(textwrap.dedent(code), name, REPORT)


def test_no_word_of_a_pytest_test_is_left():
    code, name = anonymous(
        '''
        """LEAK"""
        import pytest
        LEAK_inputs = [1]  # LEAK
        def LEAK_helper():
            """LEAK"""
        def test_LEAK_other():
            assert "LEAK"
        class TestLEAK_other:
            def test_it(self): ...
        @pytest.mark.parametrize("n", [pytest.param(1, id="LEAK")], ids=["LEAK"])
        def test_LEAK(n):
            queryset = LEAK_result = LEAK_helper()
            for LEAK_item in LEAK_inputs:
                "LEAK"
                assert LEAK_item == n, f"LEAK {LEAK_result}"
            if queryset:
                pytest.fail("LEAK")
                raise AssertionError("LEAK")
        ''',
        "test_LEAK",
    )
    assert "LEAK" not in code
    assert "queryset" in code
    assert (name, code.count("def test")) == ("test_behaviour", 1)


def test_no_word_of_a_unittest_test_is_left():
    code, name = anonymous(
        """
        class LEAKTests(TestCase):
            def setUp(self):
                self.size = 1
            def test_LEAK(self):
                with self.subTest("LEAK"):
                    self.assertTrue(self.size, "LEAK")
                self.assertEqual(1, self.size, "LEAK")
                self.assertIn(1, [1], msg="LEAK")
                self.assertRaisesRegex(ValueError, "kept", int, "also kept")
        """,
        "LEAKTests::test_LEAK",
    )
    assert "LEAK" not in code
    assert name == "TestBehaviour::test_behaviour"
    for part in ("def setUp", "assertEqual(1, self.size)", "'kept', int, 'also kept'"):
        assert part in code


@pytest.mark.parametrize(
    "statement", ["job.fail('disk full')", "send.assert_called_once_with(msg='hi', reason=1)"]
)
def test_an_argument_that_only_looks_like_a_message_stays(statement):
    code, _ = anonymous(f"def test_it(job, send):\n    {statement}", "test_it")
    assert statement in code


def test_what_the_runner_finds_by_name_keeps_its_name():
    code, _ = anonymous(
        """
        pytest_plugins = "pytester"
        def setup_module(): ...
        @fixture
        def test_data(): ...
        def test_it(test_data): ...
        """,
        "test_it",
    )
    for name in ("pytest_plugins =", "def setup_module", "def test_data", "(test_data)"):
        assert name in code


# Each binds or reads a name in a way that careless renaming would break.
STATEMENTS = [
    "{a} = len(seen)",
    "{a} = {b} + 1",
    "seen.append([{a} for {a} in range({b} % 3)])",
    "seen.append((lambda {a}: {a} + 1)({a}={b}))",
    "seen.append(eval('{a}'))",
    "class Holder:\n    {a} = 5\nseen.append(sorted(vars(Holder)))",
    "def inner():\n    nonlocal {a}\n    {a} += 1\ninner()",
    "try:\n    1 / 0\nexcept ZeroDivisionError as {a}:\n    seen.append(str({a}))\n{a} = 2",
    "from math import inf as {a}\nseen.append({a})\n{a} = 3",
]


@pytest.mark.parametrize("seed", range(40))
def test_renaming_changes_no_result(seed):
    chance, names = random.Random(seed), ["first", "second", "value", "third"]
    lines = [f"{name} = {number}" for number, name in enumerate(names)]
    for statement in chance.choices(STATEMENTS, k=3):
        lines.append(statement.format(a=chance.choice(names), b=chance.choice(names)))
    lines.append(f"return seen, {', '.join(names)}")
    original = "def test_it(seen):\n" + textwrap.indent("\n".join(lines), "    ")

    def result(code, name):
        space = {}
        exec(compile(ast.parse(code), "test", "exec"), space)
        return space[name]([])

    assert result(*anonymous(original, "test_it")) == result(original, "test_it")


@pytest.mark.parametrize(("code", "cause"), [("def (", "does not parse"), ("x = 1", "no test")])
def test_a_file_without_the_test_is_refused(code, cause):
    with pytest.raises(Rejection, match=cause):
        anonymous(code, "test_it")


def test_the_file_is_named_as_the_runner_expects():
    assert next(anonymous_paths("tests/test_leak.py")) == "tests/test_behaviour_1.py"
    assert next(anonymous_paths("leak_test.py")) == "behaviour_1_test.py"
