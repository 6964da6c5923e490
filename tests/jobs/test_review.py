"""`review` from end to end. Plain pytest is the oracle for the tests that it writes."""

import subprocess
import sys
import textwrap

import pytest
from interpreters import venv_with
from projects import HAS_BUBBLEWRAP, SANDBOX, STATS, git, make_repo
from verdicts import BUGGY, FIXED, PROJECTS, SOURCE, TESTS, edit, record_of, with_even_test

import failfirst
from failfirst.languages.python.behaviour.comparer import PythonComparer

pytestmark = pytest.mark.skipif(not HAS_BUBBLEWRAP, reason="nothing is varied without a sandbox")
slow = pytest.mark.verdicts

MEAN = "    return sum(values) / len(values)\n"
SORTED = "sorted(values)[len(values) // 2]"


def reviewed(repo, files, command=failfirst.review, **options):
    """Make the edits in the checkout, and return the run's record."""
    edit(repo, files)
    # Far more time than it needs, so that a busy machine makes every trial all the same.
    usual = {"python": sys.executable, "sandbox": SANDBOX, "strength_time": 0, "compare_time": 600}
    return record_of(command(repo=repo, **usual | options))


def review_of(tmp_path, old, new, tests, **options):
    """Review a change to the one module of a project."""
    files = {"pyproject.toml": "", "lib.py": old, "tests/test_lib.py": tests}
    repo = make_repo(tmp_path / "project", files)
    return repo, reviewed(repo, {"lib.py": textwrap.dedent(new).lstrip("\n")}, **options)


def assert_its_test_tells_the_trees_apart(repo, difference):
    path, *classes, _ = difference["reproduction"]["beside"].split("::")
    code = textwrap.indent(difference["reproduction"]["code"], "    " * len(classes))
    with_test = (repo / path).read_text() + "\n" + code

    def exit_code():
        (repo / path).write_text(with_test)
        command = [sys.executable, "-B", "-m", "pytest", "-k", difference["reproduction"]["name"]]
        return subprocess.run(command, cwd=repo, capture_output=True, check=False).returncode

    assert exit_code() == 1, with_test
    git(repo, "checkout", ".")
    assert exit_code() == 0, with_test


def test_a_change_that_the_suite_does_not_notice_differs(stats_repo):
    in_place = "    values.sort()\n    return values[len(values) // 2]"
    record = reviewed(stats_repo, {SOURCE: BUGGY.replace(f"    return {SORTED}", in_place)})

    assert (record["verdict"], record["exit_code"]) == ("differs", 1)
    first = record["differences"][0]
    assert (first["kind"], first["file"], first["line"]) == ("raises", SOURCE, 6)
    assert first["after"] == "raises AttributeError: 'tuple' object has no attribute 'sort'"
    assert "argument" in [each["kind"] for each in record["differences"]]
    assert_its_test_tells_the_trees_apart(stats_repo, first)


@slow
@pytest.mark.parametrize("runner", PROJECTS)
def test_every_runner_finds_an_input_that_no_test_has(tmp_path, runner):
    repo = make_repo(tmp_path / "project", PROJECTS[runner])
    source = BUGGY.replace("sum(values)", "sum(map(abs, values))")
    options = {"runner": "unittest"} if runner == "unittest" else {}
    [difference] = reviewed(repo, {SOURCE: source}, **options)["differences"][:1]

    assert (difference["kind"], difference["line"]) == ("value", 2)
    assert "-" in difference["call"]
    assert ("self.assertEqual" in difference["reproduction"]["code"]) == (runner != "pytest")


@pytest.mark.slow
@pytest.mark.parametrize(("version", "runner"), [("3.6", "pytest==4.6.11"), ("3.13", "pytest")])
def test_calls_are_compared_on_the_oldest_and_a_new_python(tmp_path, stats_repo, version, runner):
    python = venv_with(tmp_path / "venv", version, runner)
    source = BUGGY.replace("sum(values)", "sum(map(abs, values))")
    record = reviewed(stats_repo, {SOURCE: source}, python=python)
    assert (record["verdict"], record["differences"][0]["line"]) == ("differs", 2)


@slow
def test_a_refactoring_is_preserved(stats_repo):
    source = BUGGY.replace(MEAN, "    total = _add(values)\n    return total / len(values)\n")
    record = reviewed(
        stats_repo, {SOURCE: source + "\n\ndef _add(items):\n    return sum(items)\n"}
    )

    assert (record["verdict"], record["exit_code"], record["differences"]) == ("preserved", 0, [])
    assert record["behaviour"]["calls"] > 20
    assert str(record["behaviour"]["calls"]) in record["reason"]


@slow
@pytest.mark.parametrize(
    ("files", "verdict"),
    [
        ({"README.md": "Hello.\n"}, "no_source_change"),
        ({"requirements-dev.txt": "pytest\n", ".github/ci.yml": "on: push\n"}, "no_source_change"),
        ({SOURCE: "# Averages.\n" + BUGGY}, "no_source_change"),
        ({SOURCE: BUGGY.replace("(value, low, high)", "(value: int, low, high)")}, "preserved"),
        ({SOURCE: BUGGY.replace("max(low, min(value, high))", "min(value, high)")}, "untested"),
        ({"stats/words.json": "[]\n"}, "untested"),
        ({SOURCE: BUGGY.replace("(value, low, high)", "(value, high, low)")}, "differs"),
        ({SOURCE: BUGGY.replace("sum(values)", "max(values)")}, "regression"),
    ],
)
def test_each_kind_of_change_gets_its_verdict(stats_repo, files, verdict):
    record = reviewed(stats_repo, files)
    assert record["verdict"] == verdict
    assert record["exit_code"] == (0 if verdict in ("no_source_change", "preserved") else 1)


@slow
def test_untested_lines_are_listed_and_can_be_accepted(stats_repo):
    source = BUGGY.replace("max(low, min(value, high))", "min(value, high)")
    record = reviewed(stats_repo, {SOURCE: source}, accept_changed=True)

    assert (record["verdict"], record["exit_code"]) == ("untested", 0)
    assert record["behaviour"]["accepted"]
    assert record["behaviour"]["untested"] == [
        {"file": SOURCE, "line": 10, "text": "return min(value, high)"}
    ]


@slow
def test_a_proven_fix_shows_only_what_its_test_does_not_explain(stats_repo):
    source = FIXED.replace("sum(values)", "sum(map(abs, values))")
    record = reviewed(stats_repo, {SOURCE: source, TESTS: with_even_test()}, failfirst.check)

    assert (record["verdict"], record["exit_code"]) == ("proven", 0)
    assert {each["line"] for each in record["differences"] if each["kind"] == "value"} == {2}


@slow
def test_check_keeps_its_verdict(stats_repo):
    source = BUGGY.replace("sum(values)", "sum(map(abs, values))")
    record = reviewed(stats_repo, {SOURCE: source}, failfirst.check)
    assert (record["verdict"], bool(record["differences"])) == ("unproven", True)


@slow
def test_clocks_addresses_chance_set_order_and_private_names_are_no_difference(tmp_path):
    old = """
        import random, secrets, time, uuid

        class Ticket:
            def __init__(self, names):
                self._names = set(names)
                self.made = time.time()
                self.coin = secrets.choice("ab")
                self.order = list(self._names)

        def issue(names):
            return Ticket(names), uuid.uuid4(), random.random(), repr(object()), _count(names)

        def _count(names):
            return len(names)
    """
    new = old.replace("_names", "_kept").replace("_count(names)\n", "_count(names) - 1\n")
    new = new.replace("len(names)", "len(names) + 1")
    tests = """
        from lib import issue

        def test_issue():
            ticket = issue(["ann", "bob", "cy"])[0]
            assert len(ticket.order) == 3
    """
    _, record = review_of(tmp_path, old, new, tests)
    assert (record["verdict"], record["differences"]) == ("preserved", [])


@slow
def test_refactorings_that_a_caller_cannot_notice_are_preserved(tmp_path):
    old = """
        import logging

        def doubled(items: list):
            for item in items:
                yield 2 * item

        class Base:
            def __init__(self, name: str):
                self.name = name

        class Stack(Base):
            def __init__(self, name: str):
                self.limit = 3
                super().__init__(name)
                self._items = {}

            def __repr__(self):
                return f"Stack({self.name}, {self.limit}, {0.6 * 3})"

            def size(self):
                return len(self._items)

            def push(self, item: str):
                if self.size() < 0 or self.size() > 100:
                    return
                self._items[item] = True
                logging.warning("pushed")
                return self.size()
    """
    new = old
    for before, after in [
        ("for item in items:\n                yield 2 * item", "return (2 * n for n in items)"),
        ("self.name = name", "self.name = (name,)[0]"),
        ("self.limit = 3\n                super().__init__(name)", "super().__init__(name)"),
        ("self._items = {}", "self.limit, self._items, self._spare = 3, set(), 0"),
        ("0.6 * 3", "1.8"),
        ("return len(self._items)", "return sum(1 for _ in self._items)"),
        ("self.size() < 0 or self.size() > 100", "not 0 <= self.size() <= 100"),
        ("self._items[item] = True", "\n                self._items.add(item)"),
    ]:
        assert before in new
        new = new.replace(before, after)
    tests = """
        import pickle
        from lib import Stack, doubled

        def test_doubled():
            assert list(doubled([1])) == [2]

        def test_push(caplog):
            stack = Stack("a")
            stack.push("x")
            assert repr(stack)
            inner = stack._items
            assert "x" in inner
            record = caplog.records[0]
            data = pickle.dumps(stack)
            assert pickle.loads(data).size() == 1
    """
    _, record = review_of(tmp_path, old, new, tests)
    assert (record["verdict"], record["differences"]) == ("preserved", [])


@slow
def test_differences_are_found_beside_noise_and_in_large_values(tmp_path):
    old = """
        import uuid

        def bill(price: int):
            return {"id": uuid.uuid4().hex, "total": price}

        def numbers():
            return list(range(1000))

        class Point:
            def __init__(self):
                self.x = 1

            def __repr__(self):
                return "Point()"
    """
    new = old.replace("price}", "abs(price)}").replace("range(1000))", "range(999)) + [0]")
    new = new[: new.index("            def __repr__")]
    tests = """
        from lib import Point, bill, numbers

        def test_all():
            assert bill(2)["id"]

        def test_numbers():
            assert numbers()[0] == 0

        def test_point():
            point = Point()
    """
    _, record = review_of(tmp_path, old, new, tests)
    calls = " ".join(each["call"] for each in record["differences"])
    assert all(part in calls for part in ("['total']", "numbers()", "repr(")), calls


@slow
def test_importing_a_constant_or_passing_a_condition_does_not_test_them(tmp_path):
    old = """
        import re
        _WORD = re.compile("[a-z]+")

        def words(text):
            return _WORD.findall(text)

        def same(value):
            if value is ...: return 0
            return value
    """
    new = old.replace("a-z", "0-9").replace("return 0", "return 1")
    _, record = review_of(tmp_path, old, new, "from lib import same\ndef test_it(): same(1)\n")
    assert [each["line"] for each in record["behaviour"]["untested"]] == [2, 8]


@slow
def test_code_that_pytest_loads_for_its_doctests_is_compared(tmp_path):
    source = 'def half(n):\n    """\n    >>> half(4)\n    2\n    """\n    return n // 2\n'
    settings = '[tool.pytest.ini_options]\naddopts = "--doctest-modules"\n'
    repo = make_repo(tmp_path / "project", {"pyproject.toml": settings, "lib.py": source})
    record = reviewed(repo, {"lib.py": source.replace("n // 2", "int(n / 2)")})
    assert record["verdict"] == "differs"


@slow
def test_a_fault_in_the_comparison_costs_check_no_verdict(stats_repo, monkeypatch):
    monkeypatch.setattr(PythonComparer, "compare", lambda *arguments: 1 / 0)
    record = reviewed(stats_repo, {SOURCE: FIXED, TESTS: with_even_test()}, failfirst.check)
    assert record["verdict"] == "proven"
    assert "Behaviour was not compared: ZeroDivisionError" in " ".join(record["notes"])


@slow
def test_an_argument_that_cannot_be_copied_is_varied_through_its_test(tmp_path):
    old = """
        def add(database, name):
            database.execute("insert into people values (?)", [name])

        def count(database):
            return len(database.execute("select name from people").fetchall())
    """
    tests = """
        import sqlite3
        import pytest
        from lib import add, count

        @pytest.fixture
        def database():
            connection = sqlite3.connect(":memory:")
            connection.execute("create table people (name text)")
            return connection

        def test_count(database):
            add(database, "ann")
            assert count(database) == 1
    """
    new = old.replace("from people", "from people where name != ''")
    repo, record = review_of(tmp_path, old, new, tests)

    [difference] = record["differences"]
    assert [difference[key] for key in ("call", "before", "after")] == ["count(database)", "1", "0"]
    assert difference["set_up"] == ["add(database, '')"]
    assert_its_test_tells_the_trees_apart(repo, difference)


@slow
@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("warning", "if n < 0: warnings.warn('negative')"),
        ("output", "if n < 0: print('negative')"),
        ("exception", "if n == 0: raise KeyError(n)"),
        ("accepts", "if n == 0: return 0"),
        ("hangs", "while n < 0: pass"),
    ],
)
def test_each_kind_of_difference_is_seen(tmp_path, kind, line):
    old = """
        import warnings

        def invert(n: int):
            pass
            if n == 0:
                raise ValueError("zero")
            return 1 / n
    """
    tests = """
        import pytest
        from lib import invert

        @pytest.mark.parametrize("n, expected", [(2, 0.5)])
        def test_invert(n, expected):
            assert invert(n) == expected
    """
    repo, record = review_of(tmp_path, old, old.replace("pass", line), tests)

    [difference] = record["differences"]
    assert (record["verdict"], difference["kind"]) == ("differs", kind)
    if kind != "hangs":
        assert_its_test_tells_the_trees_apart(repo, difference)


@slow
def test_an_input_on_which_the_old_code_crashed_decides_nothing(tmp_path):
    old = "def is_empty(items):\n    return len(items) == 0\n"
    new = "def is_empty(items):\n    return len(items or ()) == 0\n"
    tests = "from lib import is_empty\n\ndef test_it():\n    assert not is_empty([1])\n"
    _, record = review_of(tmp_path, old, new, tests)

    assert record["verdict"] == "preserved"
    assert record["behaviour"]["minor_differences"][0]["call"] == "is_empty(None)"


@slow
def test_nothing_is_varied_without_a_sandbox(tmp_path):
    log = tmp_path / "calls.txt"
    old = f"def note(text):\n    open({str(log)!r}, 'a').write(repr(text) + '\\n')\n"
    tests = "from lib import note\n\ndef test_it():\n    note('kept')\n"
    _, record = review_of(tmp_path, old, old.replace("repr", "ascii"), tests, sandbox="none")

    assert set(log.read_text().split()) == {"'kept'"}
    assert "without a sandbox" in record["behaviour"]["limits"][0]


@slow
def test_with_no_time_nothing_is_called_preserved(stats_repo):
    source = BUGGY.replace("sum(values)", "sum(list(values))")
    record = reviewed(stats_repo, {SOURCE: source}, compare_time=0.01)
    assert (record["verdict"], record["behaviour"]["ran_out_of_time"]) == ("untested", True)


def test_a_review_needs_time_to_compare(tmp_path):
    with pytest.raises(failfirst.InputError, match="--compare-time 0"):
        reviewed(make_repo(tmp_path / "project", STATS), {"README.md": "Hi"}, compare_time=0)


@slow
def test_a_parameter_whose_type_is_asked_about_is_given_other_types(tmp_path):
    old = """
        def shout(words, end="!"):
            if isinstance(words, str):
                return words.upper() + end
            return [shout(word, end) for word in words]
    """
    tests = "from lib import shout\n\ndef test():\n    assert shout('a', '?') == 'A?'\n"
    _, record = review_of(tmp_path, old, old.replace("shout(word, end)", "shout(word)"), tests)

    assert record["verdict"] == "differs"
    assert ("['A?']", "['A!']") in [(d["before"], d["after"]) for d in record["differences"]]
