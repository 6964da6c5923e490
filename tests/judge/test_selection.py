"""With a record, `check` leaves out the tests that a patch cannot affect, and no others."""

import json
import sys
import zipfile
from unittest import mock

import pytest
from projects import SANDBOX, STATS, git, make_repo, opened
from verdicts import FIXED, PROJECTS, SOURCE, TESTS, checked, edit, with_even_test

from failfirst.cli.app import run
from failfirst.jobs.record import run_record
from failfirst.judge.running.cached_runner import CachedRunner
from failfirst.judge.running.head_start import HeadStart

pytestmark = pytest.mark.verdicts

FIX = {SOURCE: FIXED, TESTS: with_even_test()}
BYSTANDER = {
    "stats/text.py": "def shout(text):\n    return text.upper()\n",
    "tests/test_text.py": "import unittest\nfrom stats.text import shout\n"
    "class Text(unittest.TestCase):\n    def test_shout(self):\n        assert shout('a') == 'A'\n",
}
EXTRA, FIRST, LAST = "stats/extra.py", "tests/test_a.py", "tests/test_z.py"


@pytest.fixture
def recorded(tmp_path):
    """Return a function that makes a repository and records it, with a record folder of its own."""

    def make(files=None, project=STATS, **options):
        repo = make_repo(tmp_path / "repo", {**project, **BYSTANDER, **(files or {})})
        record(repo, **options)
        return repo

    return make


def record(repo, **options):
    given = {
        "python": sys.executable,
        "sandbox": SANDBOX,
        "record_dir": str(repo.parent / "records"),
    }
    return run_record(repo, given | options)


def check(repo, fix, **options):
    options = {"record_dir": str(repo.parent / "records"), "quick_suite_time": 0, **options}
    return checked(repo, fix, **options)


def counts(result):
    existing = result["check"]["existing"]
    return existing["ran"], existing["unaffected"]


def why_all_ran(result):
    return " ".join(note for note in result["notes"] if note.startswith("No test is left out"))


def one_test(*lines, arguments=""):
    body = "".join(f"    {line}\n" for line in lines)
    return f"import os, subprocess, sys\nfrom stats import extra\ndef test_it({arguments}):\n{body}"


@pytest.mark.parametrize("runner", PROJECTS)
def test_only_the_tests_that_the_patch_can_affect_run(recorded, runner):
    repo = recorded(project=PROJECTS[runner])
    result = check(repo, {SOURCE: FIXED, TESTS: with_even_test(runner)})
    assert (result["verdict"], result["complete"]) == ("proven", True), result["reason"]
    assert counts(result) == (2, 1), result["notes"]


def test_a_quick_suite_runs_whole_and_so_does_any_with_all_tests(recorded):
    repo = recorded()
    assert counts(check(repo, FIX, quick_suite_time=30)) == (3, 0)
    assert counts(check(repo, FIX, all_tests=True)) == (3, 0)


RATE = "def rate():\n    return 1\n"
RUNS_SCRIPT = "assert subprocess.check_output([sys.executable, '-c', script]{}) == b'1\\n'"
SCRIPT = "script = 'from stats import extra; print(extra.rate())'"
# The base's extra.py, in which the patch turns the first 1 into a 2, and its other files. In each
# case that breaks the last test and no other.
REACHES_THE_LAST_TEST = {
    "a function": (RATE, {LAST: one_test("assert extra.rate() == 1")}),
    "a constant": ("RATE = 1\n", {LAST: one_test("assert extra.RATE == 1")}),
    "a constant that is made from another": (
        "RATE = 1\nDOUBLE = [2 * RATE]\ndef rate():\n    return RATE\n",
        {FIRST: one_test("assert extra.rate()"), LAST: one_test("assert extra.DOUBLE == [2]")},
    ),
    "a constant under another name": (
        "RATE = 1\n",
        {
            FIRST: one_test("assert extra.RATE"),
            LAST: "from stats.extra import RATE as R\ndef test_it():\n    assert R == 1\n",
        },
    ),
    "a class attribute": (
        "class Tax:\n    rate = 1\n",
        {LAST: one_test("assert extra.Tax().rate == 1")},
    ),
    "a class attribute that only a library reads": (
        "import dataclasses\n@dataclasses.dataclass\nclass Tax:\n    rate: int = 1\n"
        "KINDS = [Tax]\n",
        {LAST: one_test("assert repr(extra.KINDS[0]()).endswith('=1)')")},
    ),
    "a function that fills a table on import": (
        RATE + "TABLE = {'tax': rate()}\n",
        {LAST: one_test("assert extra.TABLE['tax'] == 1")},
    ),
    "a function that gives a test its argument": (
        RATE,
        {
            LAST: "import pytest\nfrom stats import extra\n"
            "def pytest_generate_tests(metafunc):\n"
            "    metafunc.parametrize('rates', [[extra.rate()]])\n"
            "def test_it(rates):\n    assert rates == [1]\n"
        },
    ),
    "a value that lru_cache got from another test": (
        "import functools\n" + RATE + "@functools.lru_cache()\ndef tax():\n    return rate()\n",
        {FIRST: one_test("assert extra.tax()"), LAST: one_test("assert extra.tax() == 1")},
    ),
    "a value that another test left in a dict": (
        RATE + "_known = {}\ndef tax():\n    if not _known:\n        _known[0] = rate()\n"
        "    return _known[0]\n",
        {FIRST: one_test("assert extra.tax()"), LAST: one_test("assert extra.tax() == 1")},
    ),
    "a cached property that another test filled": (
        "import functools\n" + RATE + "class Shop:\n    @functools.cached_property\n"
        "    def tax(self):\n        return rate()\nshop = Shop()\n",
        {FIRST: one_test("assert extra.shop.tax"), LAST: one_test("assert extra.shop.tax == 1")},
    ),
    "a fixture that another test set up": (
        RATE,
        {
            "tests/conftest.py": "import pytest\nfrom stats import extra\n"
            "@pytest.fixture(scope='session')\ndef tax():\n    return extra.rate()\n",
            FIRST: one_test("assert tax", arguments="tax"),
            LAST: one_test("assert request.getfixturevalue('tax') == 1", arguments="request"),
        },
    ),
    "a fixture's value that another test changed": (
        RATE,
        {
            "tests/conftest.py": "import pytest\n"
            "@pytest.fixture(scope='session')\ndef rates():\n    return []\n",
            FIRST: one_test("rates.append(extra.rate())", arguments="rates"),
            LAST: one_test("assert rates == [1]", arguments="rates"),
        },
    ),
    "a file that another test wrote": (
        RATE,
        {
            FIRST: one_test("open(os.path.expanduser('~/rate'), 'w').write(str(extra.rate()))"),
            LAST: one_test("assert open(os.path.expanduser('~/rate')).read() == '1'"),
        },
    ),
    "a child process": (RATE, {LAST: one_test(SCRIPT, RUNS_SCRIPT.format(""))}),
    "a child process with variables of its own": (
        RATE,
        {LAST: one_test(SCRIPT, RUNS_SCRIPT.format(", env={'PYTHONPATH': os.getcwd()}"))},
    ),
    "a constant in a child process": (
        "RATE = 1\ndef rate():\n    return RATE\n",
        {FIRST: one_test("assert extra.rate()"), LAST: one_test(SCRIPT, RUNS_SCRIPT.format(""))},
    ),
    "a forked child": (
        RATE,
        {
            LAST: one_test(
                "import multiprocessing",
                "with multiprocessing.get_context('fork').Pool(1) as pool:",
                "    assert pool.apply(extra.rate) == 1",
            )
        },
    ),
    "a program in another language": (
        RATE,
        {LAST: one_test("assert os.system('grep -q 1 stats/ext*.py') == 0")},
    ),
    "a thread": (
        RATE,
        {
            LAST: one_test(
                "from concurrent.futures import ThreadPoolExecutor",
                "assert ThreadPoolExecutor().submit(extra.rate).result() == 1",
            )
        },
    ),
    "a test that reads the source": (
        "# Version 1\n",
        {LAST: one_test("assert '1' in open(extra.__file__).read()")},
    ),
}


@pytest.mark.parametrize("way", REACHES_THE_LAST_TEST)
def test_a_test_is_selected_however_the_change_reaches_it(recorded, way):
    source, others = REACHES_THE_LAST_TEST[way]
    repo = recorded({EXTRA: source, **others})
    assert counts(check(repo, FIX))[1] > 0, "the suite is one in which tests can be left out"
    result = check(repo, FIX | {EXTRA: source.replace("1", "2", 1)})
    assert result["verdict"] == "regression"
    assert f"{LAST}::test_it" in why_all_ran(result)


def test_a_test_is_selected_for_the_data_file_that_it_reads(recorded):
    reads = one_test("assert open('stats/rates.csv').read() == '1'")
    repo = recorded({EXTRA: "", "stats/rates.csv": "1", LAST: reads})
    assert counts(check(repo, FIX | {"stats/rates.csv": "1"})) == (2, 2)
    result = check(repo, FIX | {"stats/rates.csv": "2"})
    assert result["verdict"] == "regression"
    assert LAST in why_all_ran(result)


def test_set_up_class_counts_for_every_test_of_the_class(recorded):
    tests = (
        "import unittest\nfrom stats import extra\nclass Tax(unittest.TestCase):\n"
        "    @classmethod\n    def setUpClass(cls):\n        cls.rate = extra.rate()\n"
        "    def test_a(self):\n        pass\n"
        "    def test_b(self):\n        assert self.rate == 1\n"
    )
    repo = recorded({EXTRA: RATE, LAST: tests}, PROJECTS["unittest"])
    fix = {SOURCE: FIXED, TESTS: with_even_test("unittest"), EXTRA: RATE.replace("1", "2")}
    result = check(repo, fix)
    assert result["verdict"] == "regression"
    assert "Tax::test_b" in why_all_ran(result)


SEEN = "SEEN = []\ndef note():\n    return True\ndef fill():\n    SEEN.append(1)\n"
NEEDS_NONE_SEEN = one_test("assert not extra.SEEN")
# The base's other files, and what the patch does besides its fix.
LEAVES_STATE_BEHIND = {
    "the source fills a list": (
        {FIRST: one_test("assert extra.note()"), LAST: NEEDS_NONE_SEEN},
        {EXTRA: SEEN.replace("return True", "return not fill()")},
    ),
    "the source sets a variable": (
        {FIRST: one_test("assert extra.note()"), LAST: one_test("assert 'ON' not in os.environ")},
        {
            EXTRA: "import os\n"
            + SEEN.replace("return True", "return os.environ.setdefault('ON', 'x')")
        },
    ),
    "the source leaves a file": (
        {FIRST: one_test("assert extra.note()"), LAST: one_test("assert not os.path.exists('x')")},
        {EXTRA: SEEN.replace("return True", "return open('x', 'w')")},
    ),
    "a new test fills a list": ({LAST: NEEDS_NONE_SEEN}, {FIRST: one_test("extra.fill()")}),
    "an old test fills a list that a new one needs empty": (
        {FIRST: one_test("extra.fill()")},
        {LAST: NEEDS_NONE_SEEN},
    ),
    "an old test fills a list that the source now reads": (
        {FIRST: one_test("extra.fill()"), LAST: one_test("assert extra.note()")},
        {EXTRA: SEEN.replace("return True", "return not SEEN")},
    ),
}


@pytest.mark.parametrize("way", LEAVES_STATE_BEHIND)
def test_a_break_through_shared_state_is_not_proven(recorded, way):
    others, harm = LEAVES_STATE_BEHIND[way]
    repo = recorded({EXTRA: SEEN, **others})
    with_all_tests = check(repo, FIX | harm, all_tests=True)["verdict"]
    assert with_all_tests != "proven"
    assert check(repo, FIX | harm)["verdict"] == with_all_tests


ROWS = """\
_ROWS = []
def _rows():
    return _ROWS
def count():
    return len(_rows())
def add():
    _rows().append(0)
    return count()
def banner():
    return 'Hello'
"""
ADDS_THE_FIRST_ROW = one_test("assert extra.add() == 1")
SHARED_FIXTURE = """\
import pytest
@pytest.fixture(scope='session')
def store():
    return []
@pytest.fixture
def client(store):
    return store
"""
PARSER = """\
import html.parser
class Text(html.parser.HTMLParser):
    text = ''
    def handle_data(self, data):
        self.text += data
"""
HANDLES_COMMENTS = "    def handle_comment(self, data):\n        self.text += data\n"
ON_IMPORT = "import logging, mimetypes\ndef start():\n    {}\nstart()\n"
FORKS = """\
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
RATE = 1
def rate():
    return RATE
def in_worker():
    with ProcessPoolExecutor(1, get_context('fork')) as pool:
        return pool.submit(rate).result()
"""
USES_RATE = one_test("assert extra.RATE")


def one_becomes_two(source, last_test, first_test=""):
    files = {EXTRA: source, FIRST: first_test, LAST: last_test}
    return files, {EXTRA: source.replace("1", "2", 1)}


# The base's files and a patch that breaks the last test, which neither runs nor names what changes.
BREAKS_FROM_AFAR = {
    "a new test reaches a list in two steps": (
        {EXTRA: ROWS, LAST: ADDS_THE_FIRST_ROW},
        {FIRST: one_test("extra.add()")},
    ),
    "the source reaches a list in two steps": (
        {EXTRA: ROWS, FIRST: ADDS_THE_FIRST_ROW, LAST: one_test("assert extra.banner()")},
        {EXTRA: ROWS.replace("'Hello'", "'' if count() else 'Hello'")},
    ),
    "a new test reaches a shared fixture through another": (
        {
            EXTRA: "",
            "tests/conftest.py": SHARED_FIXTURE,
            LAST: one_test("assert not client", "client.append(0)", arguments="client"),
        },
        {FIRST: one_test("client.append(0)", arguments="client")},
    ),
    "a base class calls a new method": (
        {
            EXTRA: PARSER,
            LAST: one_test("p = extra.Text()", "p.feed('<!--x-->')", "assert not p.text"),
        },
        {EXTRA: PARSER + HANDLES_COMMENTS, FIRST: one_test("extra.Text().handle_comment('')")},
    ),
    "a decorator names a removed function": (
        {
            EXTRA: RATE,
            LAST: "from unittest import mock\n@mock.patch('stats.extra.rate')\n"
            "def test_it(rate):\n    pass\n",
        },
        {EXTRA: RATE.replace("rate", "tax")},
    ),
    "a new subclass is discovered": (
        {
            EXTRA: "class Format:\n    pass\nKINDS = [Format]\n",
            LAST: one_test("assert not extra.KINDS[0].__subclasses__()"),
        },
        {EXTRA: "class Format:\n    pass\nKINDS = [Format]\nclass Csv(Format):\n    pass\n"},
    ),
    "a docstring is read": one_becomes_two(
        "def sync():\n    'Try 1 time.'\nCOMMANDS = [sync]\n",
        one_test("assert '1' in extra.COMMANDS[0].__doc__"),
    ),
    "the source is read a second time": one_becomes_two(
        RATE,
        one_test("import inspect", "assert '1' in inspect.getsource(extra)"),
        first_test=one_test("import inspect", "inspect.getsource(extra)"),
    ),
    "a template names a constant": one_becomes_two(
        "RATE = 1\n",
        one_test("assert 'Up to {e.RATE}'.format(e=extra) == 'Up to 1'"),
        first_test=USES_RATE,
    ),
    "a forked worker reads a constant": one_becomes_two(
        FORKS,
        "from stats.extra import in_worker\ndef test_it():\n    assert in_worker() == 1\n",
        first_test=USES_RATE,
    ),
    "a table of Python's own is filled on import": one_becomes_two(
        ON_IMPORT.format("mimetypes.add_type('text/v1', '.shop')"),
        one_test("assert extra.mimetypes.guess_type('a.shop')[0] == 'text/v1'"),
    ),
    "a log handler is made on import": one_becomes_two(
        ON_IMPORT.format("logging.getLogger('shop').addHandler(logging.Handler(1))"),
        one_test("assert extra.logging.getLogger('shop').handlers[0].level == 1"),
    ),
    "a page that a test looks for is deleted": (
        {EXTRA: "", "docs/guide.md": "Hi\n", LAST: one_test("os.stat('docs/guide.md')")},
        {"docs/guide.md": None},
    ),
}


@pytest.mark.parametrize("way", BREAKS_FROM_AFAR)
def test_a_break_in_a_test_that_seems_unrelated_is_found(recorded, way):
    files, harm = BREAKS_FROM_AFAR[way]
    result = check(recorded(files), FIX | harm)
    assert result["verdict"] in ("regression", "not_fixed")
    assert LAST in result["reason"]
    # The whole suite must not have run for some unrelated difference in the process's state.
    assert "which all tests share" not in why_all_ran(result) or "on import" in way


DIFFERS_IN_EVERY_RUN = """\
import os, secrets, uuid
from unittest import mock
VALUES = [uuid.uuid4(), secrets.token_hex(), os.urandom(8), mock.patch.dict(os.environ), 1]
"""


def test_a_random_value_selects_no_test_and_hides_no_change(recorded):
    repo = recorded({EXTRA: DIFFERS_IN_EVERY_RUN, LAST: one_test("assert extra.VALUES[-1] == 1")})
    assert counts(check(repo, FIX)) == (2, 2)
    harm = {EXTRA: DIFFERS_IN_EVERY_RUN.replace("1]", "2]")}
    assert check(repo, FIX | harm)["verdict"] == "regression"


def test_forked_workers_draw_random_values_of_their_own(recorded):
    draws = one_test(
        "import multiprocessing, stats",
        "stats.median([1])",
        "with multiprocessing.get_context('fork').Pool(1) as pool:",
        "    assert pool.apply(os.urandom, [8]) != os.urandom(8)",
    )
    result = check(recorded({EXTRA: "", LAST: draws}), FIX)
    assert (result["verdict"], counts(result)) == ("proven", (3, 1)), result["notes"]


def test_a_class_inside_an_old_test_does_not_tie_it_to_new_code_with_that_name(recorded):
    repo = recorded({EXTRA: "", LAST: one_test("class note:", "    pass", "extra.SEEN = 1")})
    result = check(repo, FIX | {FIRST: one_test("note = 1", "assert note")})
    assert (result["verdict"], counts(result)) == ("proven", (2, 2)), result["notes"]


FILLS_A_TABLE = """\
from django.db import migrations
from stats import extra
def fill(apps, editor):
    editor.execute(f"INSERT INTO rates VALUES ({extra.rate()})")
class Migration(migrations.Migration):
    operations = [
        migrations.RunSQL("CREATE TABLE rates (rate integer)"),
        migrations.RunPython(fill),
    ]
"""
READS_THE_TABLE = """\
from django.db import connection
from django.test import TestCase
class Rates(TestCase):
    def test_it(self):
        assert connection.cursor().execute("SELECT rate FROM rates").fetchall() == [(1,)]
"""


def test_code_that_fills_the_database_is_selected_for_only_if_it_fills_it_the_same(recorded):
    django = PROJECTS["django"]
    files = {
        "settings.py": django["settings.py"] + "INSTALLED_APPS = ['stats']\n",
        "stats/migrations/__init__.py": "",
        "stats/migrations/0001_rates.py": FILLS_A_TABLE,
        EXTRA: RATE,
        FIRST: "from django.test import TestCase\nfrom stats import extra\n"
        "class Rate(TestCase):\n    def test_it(self):\n        assert extra.rate()\n",
        LAST: READS_THE_TABLE,
    }
    repo = recorded(files, project=django)
    fix = {SOURCE: FIXED, TESTS: with_even_test("django")}
    same_rows = check(repo, fix | {EXTRA: RATE.replace("1", "3 - 2")})
    assert (same_rows["verdict"], counts(same_rows)[1]) == ("proven", 1), same_rows["notes"]
    other_rows = check(repo, fix | {EXTRA: RATE.replace("1", "2")})
    assert other_rows["verdict"] == "regression"
    assert "set-up uses `rate`" in why_all_ran(other_rows)


def test_with_a_slow_set_up_what_changes_on_import_is_found_first(recorded, monkeypatch):
    monkeypatch.setattr("failfirst.languages.python.usage.selection._SLOW_SET_UP_SECONDS", 0)
    source, others = REACHES_THE_LAST_TEST["a function that fills a table on import"]
    repo = recorded({EXTRA: source, **others})
    assert counts(check(repo, FIX)) == (2, 2)
    result = check(repo, FIX | {EXTRA: source.replace("1", "2", 1)})
    assert f"{LAST}::test_it" in why_all_ran(result)


@pytest.mark.parametrize("slow_set_up_seconds", [0, 60])
def test_no_early_run_is_left_going_when_more_tests_turn_out_to_be_affected(
    recorded, monkeypatch, slow_set_up_seconds
):
    monkeypatch.setattr(
        "failfirst.languages.python.usage.selection._SLOW_SET_UP_SECONDS", slow_set_up_seconds
    )
    monkeypatch.setattr(CachedRunner, "workers", 2)
    source, others = REACHES_THE_LAST_TEST["a function that fills a table on import"]
    repo = recorded({EXTRA: source, **others})
    count_starts = mock.patch.object(
        HeadStart, "running", autospec=True, side_effect=HeadStart.running
    )
    count_finishes = mock.patch.object(
        HeadStart, "finish", autospec=True, side_effect=HeadStart.finish
    )
    with count_starts as started, count_finishes as finished:
        result = check(repo, FIX | {EXTRA: source.replace("1", "2", 1)})
    assert (result["verdict"], started.call_count, finished.call_count) == ("regression", 2, 2)


def test_files_in_a_new_test_folder_select_the_tests_that_list_it(recorded):
    lists = one_test("assert not any(name.startswith('bro') for name in os.listdir('tests'))")
    repo = recorded({EXTRA: "", LAST: lists})
    harmless = check(repo, FIX | {"tests/samples/one.json": "1"})
    assert (harmless["verdict"], counts(harmless)[1]) == ("proven", 1), harmless["notes"]
    assert check(repo, FIX | {"tests/broken/one.json": "1"})["verdict"] == "regression"


def test_a_program_that_python_runs_to_learn_about_the_machine_selects_nothing(recorded):
    asks = one_test("import ctypes.util", "ctypes.util.find_library('m')")
    assert counts(check(recorded({EXTRA: "", LAST: asks}), FIX))[1] == 2


def test_agents_are_shown_the_tests_that_run_the_code(recorded):
    repo = recorded(
        {
            EXTRA: "def net_price():\n    return 1\ndef bill():\n    return net_price()\n",
            LAST: one_test("assert extra.bill()"),
            "tests/settings.py": "net_price = 2\n",
        }
    )
    with opened(repo, record_dir=str(repo.parent / "records")) as project:
        shown = project.for_prompts.related_tests("`net_price()` is wrong.")
    assert shown == f"Tests that run functions which the report names: {LAST}."


IN_DOUBT = {
    "is new": {"stats/plugin.py": "NAME = 'x'\n"},
    "does something when it is imported": {SOURCE: FIXED + "print('loaded')\n"},
    "configures the test runner": {"pyproject.toml": STATS["pyproject.toml"] + 'addopts = "-q"\n'},
    "no test is seen to read": {"requirements.txt": "attrs==2\n"},
    "may be a setting": {EXTRA: "DEBUG = False\n"},
    "can affect any test": {"tests/helpers.py": "def one():\n    return 2\n"},
}


def test_in_doubt_every_test_runs_and_a_note_says_why(recorded):
    helpers = "def one():\n    return 1\n"
    files = {EXTRA: "DEBUG = True\n", "requirements.txt": "attrs==1\n", "tests/helpers.py": helpers}
    repo = recorded(files)
    for reason, change in IN_DOUBT.items():
        result = check(repo, FIX | change)
        assert (result["verdict"], counts(result)) == ("proven", (3, 0))
        assert reason in why_all_ran(result)


def test_a_test_that_always_fails_is_listed_and_costs_no_whole_run(recorded):
    repo = recorded({EXTRA: "", LAST: one_test("assert False")})
    result = check(repo, FIX)
    assert (result["verdict"], counts(result)) == ("proven", (3, 1))
    assert result["check"]["existing"]["failing_before"] == [f"{LAST}::test_it"]


def test_a_test_that_needs_an_unselected_one_is_not_excused(recorded):
    """Among the selected tests it fails on both trees, as if it always had."""
    files = {
        EXTRA: RATE,
        FIRST: one_test("os.mkdir(os.path.expanduser('~/ready'))"),
        LAST: one_test("assert extra.rate() == 1 and os.path.isdir(os.path.expanduser('~/ready'))"),
    }
    result = check(recorded(files), FIX | {EXTRA: RATE.replace("1", "2")})
    assert result["verdict"] == "regression"


def commit(repo, files):
    edit(repo, files)
    git(repo, "add", "-A")
    git(repo, "commit", "-q", "-m", "next")


def test_the_record_follows_the_base_without_starting_over(recorded):
    source = "def tax():\n    return 1\n" + RATE
    repo = recorded({EXTRA: source, LAST: one_test("assert extra.tax() == 1")})
    # Now the last test uses `rate`, and every function of the bystander is a line lower.
    moved = {"stats/text.py": "\n" + BYSTANDER["stats/text.py"]}
    source = source.replace("return 1", "return rate()", 1)
    commit(repo, {EXTRA: source, **moved})
    update = record(repo)
    assert (update.tests, update.tests_run) == (4, 1)
    assert record(repo).tests_run == 0

    broken = check(repo, FIX | {EXTRA: source.replace("return 1", "return 2")})
    assert LAST in why_all_ran(broken)
    broken = check(repo, FIX | {"stats/text.py": "\ndef shout(text):\n    return text\n"})
    assert "test_shout" in why_all_ran(broken)


def test_check_brings_an_outdated_record_up_to_date_before_it_selects(recorded):
    repo = recorded(
        {EXTRA: "ON = False\n" + RATE, LAST: one_test("assert not extra.ON or extra.rate() == 1")}
    )
    commit(repo, {EXTRA: "ON = True\n" + RATE})
    result = check(repo, FIX | {EXTRA: "ON = True\n" + RATE.replace("1", "2")})
    assert result["verdict"] == "regression"
    assert LAST in why_all_ran(result)
    assert counts(check(repo, FIX)) == (2, 2)


def test_a_run_of_a_patch_never_changes_the_record(recorded):
    repo = recorded()
    [file] = (repo.parent / "records").iterdir()
    before = file.read_bytes()
    check(repo, FIX, strength_time=5)
    assert file.read_bytes() == before


def test_a_damaged_record_costs_time_and_changes_no_verdict(recorded):
    repo = recorded({EXTRA: RATE, LAST: one_test("assert extra.rate() == 1")})
    [file] = (repo.parent / "records").iterdir()
    whole = file.read_bytes()
    with zipfile.ZipFile(file.with_name("other"), "w") as archive:
        archive.writestr("record.json", "{}")
    flipped = whole[:200] + bytes([whole[200] ^ 1]) + whole[201:]
    for damaged in (b"", whole[: len(whole) // 2], flipped, file.with_name("other").read_bytes()):
        file.write_bytes(damaged)
        result = check(repo, FIX | {EXTRA: RATE.replace("1", "2")})
        assert result["verdict"] == "regression"
        assert "is damaged" in why_all_ran(result)
    assert record(repo).tests_run == 4


def test_a_record_of_another_environment_is_not_used(recorded):
    assert counts(check(recorded(), FIX, env={"MODE": "strict"})) == (3, 0)


def test_the_command_reports_what_it_recorded(tmp_path, capsys):
    repo = make_repo(tmp_path / "repo", STATS)
    arguments = ["record", "--repo", str(repo), "--python", sys.executable, "--sandbox", SANDBOX]
    arguments += ["--record-dir", str(tmp_path / "records")]
    assert run([*arguments, "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert (answer["status"], answer["tests"], answer["tests_run"]) == ("recorded", 2, 2)
    assert run(arguments) == 0
    assert "This suite is quick" in capsys.readouterr().out

    commit(repo, {LAST: "import os\ndef test_it():\n    os._exit(1)\n"})
    assert run([*arguments, "--json"]) == 3
    assert "test_it did not end" in json.loads(capsys.readouterr().out)["reason"]


def test_documentation_that_no_test_reads_runs_nothing(tmp_path):
    repo = make_repo(tmp_path / "repo", {**STATS, "README.md": "Old\n"})
    result = checked(repo, {"README.md": "New\n", "docs/guide.rst": "New\n"})
    assert (result["verdict"], counts(result)) == ("unproven", (0, 0))
    assert "no test ran" in result["reason"]


@pytest.mark.parametrize("path", ["'README.md'", "glob.glob('*.md')[0]"])
def test_documentation_that_a_test_reads_is_tested(tmp_path, path):
    reads = f"import glob\ndef test_it():\n    assert open({path}).read() == 'Old'\n"
    repo = make_repo(tmp_path / "repo", {**STATS, "README.md": "Old", LAST: reads})
    assert checked(repo, {"README.md": "New"})["verdict"] == "regression"


IN_ORDER = {
    EXTRA: SEEN + RATE,
    FIRST: one_test("extra.fill()"),
    "tests/test_m.py": one_test("assert extra.SEEN and extra.rate() == 1"),
    LAST: "import pytest\n@pytest.mark.parametrize('n', range(3))\ndef test_it(n):\n    pass\n",
}


def test_jobs_run_every_test(tmp_path):
    result = checked(make_repo(tmp_path / "repo", {**STATS, **BYSTANDER}), FIX, jobs=2)
    assert (result["verdict"], result["complete"], counts(result)) == ("proven", True, (3, 0))


def test_jobs_blame_a_patch_only_for_a_failure_in_the_suites_own_order(tmp_path):
    repo = make_repo(tmp_path / "repo", {**STATS, **IN_ORDER})
    result = checked(repo, FIX, jobs=4)
    assert (result["verdict"], result["complete"], counts(result)) == ("proven", True, (7, 0))
    assert result["check"]["existing"]["failing_before"] == []
    harm = {EXTRA: SEEN + RATE.replace("1", "2")}
    assert checked(repo, FIX | harm, jobs=4)["verdict"] == "regression"
