import pytest

from failfirst.bench.scoring.names import SweBenchNames

FILE = "tests/app/tests.py"
SOURCE = b'class Case:\n    def test_a(self):\n        """Says so.\n\n        More."""\n'
NAMES = SweBenchNames({FILE}, lambda _: SOURCE)


@pytest.mark.parametrize(
    ("test", "listed"),
    [
        (f"{FILE}::Case::test_a", "test_a (app.tests.Case)"),
        (f"{FILE}::Case::test_a", "test_a (app.tests.Case.test_a)"),
        (f"{FILE}::Case::test_a", "Says so."),
        (f"{FILE}::test_b", "test_b"),
        (f"{FILE}::test_b[a b]", f"{FILE}::test_b[a"),
        (f"{FILE}::test_b[/tmp/x/y]", f"{FILE}::test_b[/y]"),
    ],
)
def test_knows_the_names_that_the_official_parsers_give(test, listed):
    assert listed in NAMES.of(test)
    assert listed not in NAMES.of(f"{FILE}::Case::test_other")


def test_finds_a_listed_tests_file():
    assert NAMES.file_named("test_a (app.tests.Case)") == NAMES.file_named(f"{FILE}::a") == FILE
    assert NAMES.file_named("test_a (gone.tests.Case)") is None
