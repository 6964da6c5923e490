"""The real bugs, and the ways in which a patch can bring the test that shows one.

Each function in NEW_TESTS makes the patch add a test that fails until the bug is fixed.
"""

import json
from dataclasses import dataclass

from generated_projects.project import CONFTEST, HELPERS

SOURCE = "shop/core.py"


@dataclass(frozen=True)
class Example:
    argument: object
    result: object

    def as_tuple(self):
        return (self.argument, self.result)


@dataclass(frozen=True)
class Bug:
    function: str
    wrong: str
    """The expression that the function returns before the fix."""
    right: str
    working: Example
    broken: Example

    @property
    def import_line(self):
        return f"from shop.core import {self.function}"

    def call(self, example):
        return f"{self.function}({example.argument!r})"

    def assertion(self, example):
        return f"assert {self.call(example)} == {example.result!r}"

    def doctest(self, example):
        return f">>> {self.call(example)}\n{example.result!r}\n"

    def source(self):
        return f"def {self.function}(value):\n    return {self.wrong}"

    def old_test(self):
        return self.test("test_usual_value", self.working)

    def new_test(self, name="test_reported_value", decorator=""):
        return self.test(name, self.broken, decorator)

    def test(self, name, example, decorator=""):
        return f"{self.import_line}\n{decorator}\ndef {name}():\n    {self.assertion(example)}"


BUGS = [
    Bug(
        function="median",
        wrong="sorted(value)[len(value) // 2]",
        right="(sorted(value)[len(value) // 2] + sorted(value)[(len(value) - 1) // 2]) // 2",
        working=Example([3, 1, 2], 2),
        broken=Example([10, 20], 15),
    ),
    Bug(
        function="initials",
        wrong='"".join(word[0] for word in value.split(" "))',
        right='"".join(word[0] for word in value.split())',
        working=Example("Ada King", "AK"),
        broken=Example("Mary  Ann", "MA"),
    ),
    Bug(
        function="days_in_year",
        wrong="365 + (value % 4 == 0)",
        right="365 + (value % 4 == 0 and (value % 100 != 0 or value % 400 == 0))",
        working=Example(2024, 366),
        broken=Example(1900, 365),
    ),
    Bug(
        function="extension",
        wrong='value.split(".")[1]',
        right='value.split(".")[-1]',
        working=Example("notes.txt", "txt"),
        broken=Example("notes.tar.gz", "gz"),
    ),
]


def new_function(project, bug):
    project.write_new(project.some_test_file(), bug.new_test())


def new_file(project, bug):
    path = project.chance.choice(["tests/test_reported.py", "tests/bugs/test_reported.py"])
    project.write_new(path, bug.new_test())


def new_assertion_in_old_test(project, bug):
    old_test = bug.test("test_examples", bug.working)
    longer_test = f"{old_test}\n    {bug.assertion(bug.broken)}"
    project.write_changed(project.some_test_file(), old_test, longer_test)


def parametrised_test(bug, cases):
    """Return a test over `cases`, an expression for a list of (value, expected)."""
    return f"""
        import pytest
        {bug.import_line}
        @pytest.mark.parametrize("value, expected", {cases})
        def test_cases(value, expected):
            assert {bug.function}(value) == expected
        """


def new_parametrised_case(project, bug):
    """The new case may come first, where it can take over the old case's id (`value0`)."""
    old_cases = [bug.working.as_tuple()]
    new_cases = [bug.working.as_tuple(), bug.broken.as_tuple()]
    project.chance.shuffle(new_cases)
    before, after = parametrised_test(bug, old_cases), parametrised_test(bug, new_cases)
    project.write_changed(project.some_test_file(), before, after)


def new_case_in_helper(project, bug):
    old_cases = [bug.working.as_tuple()]
    new_cases = [bug.working.as_tuple(), bug.broken.as_tuple()]
    project.write_changed(HELPERS, f"CASES = {old_cases}", f"CASES = {new_cases}")
    path = project.some_test_file()
    project.write_old(path, "from helpers import CASES")
    project.write_old(path, parametrised_test(bug, "CASES"))


def new_data_row(project, bug):
    project.write_old("tests/data/cases.jsonl", json.dumps(bug.working.as_tuple()))
    project.write_new("tests/data/cases.jsonl", json.dumps(bug.broken.as_tuple()))
    path = project.some_test_file()
    project.write_old(
        path,
        """
        import json
        from pathlib import Path
        ROWS = (Path(__file__).parent / "data/cases.jsonl").read_text().splitlines()
        """,
    )
    project.write_old(path, parametrised_test(bug, "[json.loads(row) for row in ROWS]"))


def new_data_file(project, bug):
    project.write_old("tests/samples/usual.json", json.dumps(bug.working.as_tuple()))
    project.write_new("tests/samples/reported.json", json.dumps(bug.broken.as_tuple()))
    project.write_old(
        project.some_test_file(),
        f"""
        import json
        import pytest
        from pathlib import Path
        {bug.import_line}
        SAMPLES = sorted(Path(__file__).parent.glob("samples/*.json"))

        @pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
        def test_sample(path):
            value, expected = json.loads(path.read_text())
            assert {bug.function}(value) == expected
        """,
    )


def new_test_with_new_fixture(project, bug):
    project.write_new(
        CONFTEST,
        f"""
        import pytest
        @pytest.fixture
        def reported_value():
            return {bug.broken.argument!r}
        """,
    )
    project.write_new(
        project.some_test_file(),
        f"""
        {bug.import_line}
        def test_reported_value(reported_value):
            assert {bug.function}(reported_value) == {bug.broken.result!r}
        """,
    )


def new_test_with_new_helper(project, bug):
    project.write_new(HELPERS, "def assert_same(left, right):\n    assert left == right")
    project.write_new(
        project.some_test_file(),
        f"""
        from helpers import assert_same
        {bug.import_line}
        def test_reported_value():
            assert_same({bug.call(bug.broken)}, {bug.broken.result!r})
        """,
    )


def new_unittest_method(project, bug):
    path = project.some_test_file()
    old_class = f"""
        import unittest
        {bug.import_line}
        class CoreCase(unittest.TestCase):
            def test_usual(self):
                self.assertEqual({bug.call(bug.working)}, {bug.working.result!r})
        """
    new_method = f"""
            def test_reported(self):
                self.assertEqual({bug.call(bug.broken)}, {bug.broken.result!r})
        """
    project.write_changed(path, old_class, old_class + new_method)


def new_module_doctest(project, bug):
    """The module's docstring, in the same file as the fix, gains an example."""
    project.set_old("addopts", "--doctest-modules")
    project.set_old("testpaths", "shop")
    old_examples = project.chance.choice(["", bug.doctest(bug.working)])
    project.write_changed(
        SOURCE,
        f'"""Small calculations.\n\n{old_examples}"""',
        f'"""Small calculations.\n\n{old_examples}{bug.doctest(bug.broken)}"""',
    )


def new_text_doctest(project, bug):
    project.set_old("addopts", "--doctest-glob=*.rst")
    project.set_old("testpaths", "docs")
    project.write_old("docs/usage.rst", f">>> {bug.import_line}\n{bug.doctest(bug.working)}")
    path = project.chance.choice(["docs/usage.rst", "docs/corner_cases.rst"])
    project.write_new(path, f">>> {bug.import_line}\n{bug.doctest(bug.broken)}")


def new_test_with_custom_names(project, bug):
    project.set_old("python_files", "test_*.py", "*_spec.py")
    project.set_old("python_functions", "test", "should_")
    project.write_new("tests/core_spec.py", bug.new_test("should_handle_reported_value"))


def new_test_with_new_marker(project, bug):
    project.set_old("addopts", "--strict-markers")
    project.set_new("markers", "reported: shows a reported bug")
    test = bug.new_test(decorator="@pytest.mark.reported")
    project.write_new(project.some_test_file(), f"import pytest\n{test}")


def new_test_under_new_pattern(project, bug):
    """Only the patch's own settings make pytest collect the test."""
    project.set_new("python_files", "test_*.py", "bug_*.py")
    project.write_new("tests/bug_17.py", bug.new_test())


def new_test_needs_earlier_test(project, bug):
    path = project.some_test_file()
    project.write_old(
        path,
        """
        STEPS = []

        def test_first_step():
            STEPS.append("first")
        """,
    )
    project.write_new(path, bug.new_test() + '\n    assert STEPS == ["first"]')


def known_failure_enabled(project, bug):
    """The test was written earlier and switched off. The patch takes its mark away."""
    mark = project.chance.choice(
        ['@pytest.mark.skip(reason="bug 17")', '@pytest.mark.xfail(reason="bug 17", strict=False)']
    )
    marked_test = "import pytest\n" + bug.new_test(decorator=mark)
    project.write_changed(project.some_test_file(), marked_test, bug.new_test())


NEW_TESTS = [
    new_function,
    new_file,
    new_assertion_in_old_test,
    new_parametrised_case,
    new_case_in_helper,
    new_data_row,
    new_data_file,
    new_test_with_new_fixture,
    new_test_with_new_helper,
    new_unittest_method,
    new_module_doctest,
    new_text_doctest,
    new_test_with_custom_names,
    new_test_with_new_marker,
    new_test_under_new_pattern,
    new_test_needs_earlier_test,
    known_failure_enabled,
]
