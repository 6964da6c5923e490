import ast
import random

from projects import as_bytes

from failfirst.languages.python.syntax import test_functions as functions_in
from failfirst.train.tasks.hiding import without_tests
from failfirst.workspace.files import File

TESTS = as_bytes("""
    import pytest

    # secret of a
    @pytest.mark.parametrize("n", ["secret of a"])
    def test_a(n):
        assert n


    class TestOne:
        def test_b(self):
            assert "secret of b"

        async def test_c(self):
            assert '''
    secret of c'''

    def test_d(): assert "secret of d"
""")
NAMES = "test_a", "TestOne::test_b", "TestOne::test_c", "test_d"


def test_only_the_named_tests_go_and_nothing_of_them_stays():
    chance = random.Random(0)
    for _ in range(60):
        hidden = chance.sample(NAMES, chance.randint(1, 4))
        data = TESTS.replace(b"\n", chance.choice([b"\n", b"\r\n"]))
        left = without_tests(File(data.strip() if chance.random() < 0.5 else data), hidden).data
        assert set(functions_in(ast.parse(left))) == set(NAMES) - set(hidden)
        for name in NAMES:
            assert (f"secret of {name[-1]}".encode() in left) == (name not in hidden)


def test_an_inherited_test_cannot_be_hidden():
    assert without_tests(File(TESTS), ["TestTwo::test_b"]) is None
