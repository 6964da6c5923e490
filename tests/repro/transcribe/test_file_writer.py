"""The same report gives a test in each project's own runner and layout."""

import pytest
from interpreters import venv_with
from projects import STATS, as_changes, make_repo, opened

from failfirst.judge.gate import Gate
from failfirst.judge.outcomes import Status
from failfirst.repro.reading.report import Report
from failfirst.repro.transcribe.attempt import transcribe
from failfirst.runs.events import discard

SOURCE = {path: text for path, text in STATS.items() if path.startswith("stats/")}
MEDIAN = "Even median\n\n`median([1, 2])` returns 2 instead of 1.5."
CASE = "import unittest\n\nclass T(unittest.TestCase):\n    def test_one(self):\n        pass\n"
SHOP = {
    "manage.py": """
        import os, sys
        from django.core.management import execute_from_command_line
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "site_settings")
        execute_from_command_line(sys.argv)
    """,
    "site_settings.py": """
        SECRET_KEY = "x"
        INSTALLED_APPS = ["shop"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
    """,
    "shop/__init__.py": "",
    "shop/models.py": """
        from django.db import models

        class Priced(models.Model):
            price = models.IntegerField()

            class Meta:
                abstract = True

        class Product(Priced):
            pass
    """,
    "shop/counting.py": "def total(rows):\n    return sum(row.price for row in rows[1:])\n",
    "shop/tests.py": "from django.test import TestCase\n"
    + CASE.partition("\n")[2].replace("unittest.", ""),
}
SHOP_FIX = {"shop/counting.py": "def total(rows):\n    return sum(row.price for row in rows)\n"}


def sealed(project, text):
    attempt = transcribe(project, Report.of(text), Gate(project, text), discard)
    assert attempt.sealed, attempt.lacks
    return attempt.sealed


@pytest.mark.parametrize(
    ("files", "paths", "line"),
    [
        (
            {"test/test_a.py": CASE},
            ["test/test_even_median.py"],
            "self.assertEqual(median([1, 2]), 1.5)",
        ),
        (
            {"spec/a_test.py": "def test_a(): pass\n"},
            ["spec/even_median_test.py"],
            "assert median(",
        ),
        ({}, ["tests/test_even_median.py"], "assert median("),
    ],
    ids=["unittest", "suffix naming", "no tests yet"],
)
def test_follows_the_projects_style(tmp_path, files, paths, line):
    with opened(make_repo(tmp_path, SOURCE | files)) as project:
        bundle, test = sealed(project, MEDIAN)
    assert test.files == paths
    assert line in bundle.patch.decode()


def test_a_method_that_needs_missing_set_up_is_refused(tmp_path):
    text = "Median\ndef test_pair(self):\n\tself.assertEqual(median(self.pair), 1.5)\n"
    with opened(make_repo(tmp_path, SOURCE | {"tests/test_a.py": CASE})) as project:
        attempt = transcribe(project, Report.of(text), Gate(project, text), discard)
    assert attempt.sealed is None
    assert "has no attribute 'pair'" in attempt.lacks


@pytest.mark.parametrize(
    "code",
    [
        "class Box(models.Model):\n\tpass\nclass Item(models.Model):\n"
        "\tbox = models.ForeignKey('store.Box', models.CASCADE)\n\tprice = models.IntegerField()\n"
        "box = Box.objects.create()\nitem = Item.objects.create(box=box, price=3)\n"
        "assert total(Box.objects.get(item__price=3).item_set.all()) == 3",
        "class Product(models.Model):\n\tprice = models.IntegerField()\n"
        "Product.objects.create(price=3)\nassert total(Product.objects.all()) == 3",
        "class Book(Priced):\n\tpass\n"
        "Book.objects.create(price=3)\nassert total(Book.objects.all()) == 3",
    ],
    ids=["the reporter's models", "the project's own model", "a child of its abstract model"],
)
def test_django_models_get_tables(tmp_path, code):
    with opened(make_repo(tmp_path, SHOP)) as project:
        bundle, _ = sealed(project, f"Total skips a row\n{code}\n")
        fixed = {**project.base.changes(bundle.patch), **as_changes(SHOP_FIX)}
        results = project.runner.run_fresh(fixed, [])
    assert [outcome.status for outcome in results.outcomes.values()] == [Status.PASSED] * 2


@pytest.mark.slow
@pytest.mark.parametrize(("version", "runner"), [("3.6", "pytest==4.6.11"), ("3.13", "pytest")])
def test_the_whole_pass_runs_on_the_oldest_and_a_new_python(tmp_path, version, runner):
    python = venv_with(tmp_path / "venv", version, runner)
    report = (
        "Empty mean\n```\nrows = []\nstats.mean(rows)\n```\nZeroDivisionError: division by zero"
    )
    with opened(make_repo(tmp_path / "repo", STATS), python=python) as project:
        assert sealed(project, MEDIAN)[1].oracle == "assertion"
        assert sealed(project, report)[1].oracle == "crash_only"


@pytest.mark.slow
@pytest.mark.parametrize("configured", [True, False])
@pytest.mark.usefixtures("installed_plugins")
def test_pytest_django_counts_only_where_it_has_settings(tmp_path, configured):
    python = venv_with(tmp_path / "venv", "3.11", "django pytest-django")
    ini = {"pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = site_settings\n"}
    model = "class Item(models.Model):\n\tprice = models.IntegerField()\n"
    session = (
        ">>> Item.objects.create(price=3).pk\n1\n>>> total(Item.objects.all())  # expected 3\n0"
    )
    files, report = (SHOP | ini, f"Total\n{model}{session}") if configured else (STATS, MEDIAN)
    with opened(make_repo(tmp_path / "repo", files), python=python) as project:
        bundle, test = sealed(project, report)
    assert test.command.startswith("python -m pytest")
    assert (b"TestCase" in bundle.patch) == configured
