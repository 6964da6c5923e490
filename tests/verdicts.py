"""One small bug under each runner, and a way to put a change to it before `check`."""

import importlib.util
import json
import shutil
import sys
import tempfile
from pathlib import Path

from projects import SANDBOX, STATS, as_bytes, git, make_repo, write_files

import failfirst

SOURCE, TESTS = "stats/averages.py", "tests/test_averages.py"
BUG = "    return sorted(values)[len(values) // 2]\n"
MEND = """\
    ordered, middle = sorted(values), len(values) // 2
    if len(values) % 2 == 0:
        return (ordered[middle - 1] + ordered[middle]) / 2
    return ordered[middle]
"""
BUGGY = as_bytes(STATS[SOURCE]).decode()
FIXED = BUGGY.replace(BUG, MEND)
OLD_TESTS = as_bytes(STATS[TESTS]).decode()
EVEN = "\n\ndef test_even():\n    assert median([10, 20]) == 15\n"

_CASE = """\
from {module} import TestCase

from stats import mean, median


class Averages(TestCase):
    def test_mean(self):
        self.assertEqual(mean([1, 3]), 2)

    def test_median(self):
        self.assertEqual(median([3, 1, 2]), 2)
"""
_EVEN_METHOD = "\n    def test_even(self):\n        self.assertEqual(median([10, 20]), 15)\n"
_LIBRARY = {path: STATS[path] for path in ("stats/__init__.py", SOURCE)}
MANAGE = """\
import os
from django.core.management import execute_from_command_line
os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
execute_from_command_line()
"""
SETTINGS = """\
SECRET_KEY = "x"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
"""
PROJECTS = {
    "pytest": STATS,
    "unittest": {**_LIBRARY, "tests/__init__.py": "", TESTS: _CASE.format(module="unittest")},
    "django": {
        **_LIBRARY,
        "manage.py": MANAGE,
        "settings.py": SETTINGS,
        "tests/__init__.py": "",
        TESTS: _CASE.format(module="django.test"),
    },
}


def with_even_test(runner="pytest"):
    """The old tests, and one that shows the bug."""
    old = as_bytes(PROJECTS[runner][TESTS]).decode()
    return old + (EVEN if runner == "pytest" else _EVEN_METHOD)


def in_median(*lines):
    """The buggy source, with these lines at the top of `median`."""
    return BUGGY.replace(BUG, "".join(f"    {line}\n" for line in lines) + BUG)


def sympy_with_the_bug(root):
    [installed] = importlib.util.find_spec("sympy").submodule_search_locations
    unneeded = shutil.ignore_patterns("__pycache__", "tests", "benchmarks", "physics")
    shutil.copytree(installed, root / "sympy", ignore=unneeded)
    tests = OLD_TESTS.replace("from stats", "from sympy.averages")
    return make_repo(root, {"sympy/averages.py": BUGGY, "sympy/core/tests/test_averages.py": tests})


def edit(repo, files):
    """None deletes."""
    write_files(repo, {path: text for path, text in files.items() if text is not None})
    for path in (path for path, text in files.items() if text is None):
        (repo / path).unlink()


def patch_of(repo, files):
    """As its author would make it, with renames found. The repository is left as it was."""
    edit(repo, files)
    git(repo, "add", "-A", "-f")
    with tempfile.NamedTemporaryFile() as file:
        git(repo, "diff", "--cached", "--binary", "-M", f"--output={file.name}")
        git(repo, "reset", "-q", "--hard")
        return Path(file.name).read_bytes()


def checked(repo, fix=None, tests=None, project=None, **options):
    """The run's record. `fix` and `tests` are files to make patches of, or `check`'s arguments."""
    options = {"python": sys.executable, "sandbox": SANDBOX, "strength_time": 0, **options}
    if isinstance(tests, dict):
        (repo.parent / "tests.patch").write_bytes(patch_of(repo, tests))
        tests = repo.parent / "tests.patch"
    patch = patch_of(repo, fix) if isinstance(fix, dict) else fix
    return record_of(failfirst.check(patch, tests=tests or (), repo=project or repo, **options))


def record_of(answer):
    return json.loads((answer.out / "run.json").read_text())
