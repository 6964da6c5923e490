"""An empty test runs almost anywhere, so `doctor` tries some of the project's own too."""

import sys

import pytest
from projects import SANDBOX, make_repo

from failfirst.jobs.doctor import run_doctor

CASE = "from {} import TestCase\nclass T(TestCase):\n    def test(self): pass\n"
SKIPS = "import pytest\n@pytest.mark.skip\ndef test(): pass\n"


def checks_of(tmp_path, files):
    repo = make_repo(tmp_path, {"app/__init__.py": "", **files})
    checks = run_doctor(repo, {"python": sys.executable, "sandbox": SANDBOX}).checks
    return {check.name: check for check in checks}


@pytest.mark.parametrize(
    ("test", "exit_code", "words"),
    [
        (CASE.format("unittest"), 0, "1 of 1 pass"),
        (CASE.format("django.test"), 3, "--env DJANGO_SETTINGS_MODULE"),
        (CASE.format("absent"), 3, "test requirements"),
        (SKIPS, 0, "0 of 1 pass in tests/test_app.py; 1 skipped"),
        ("import pytest\ndef test(): {}[1]\n", 0, "1 fail, the first with KeyError: 1"),
    ],
    ids=["ready", "no settings", "no library", "skipped", "failing"],
)
def test_the_projects_own_tests_must_start(tmp_path, test, exit_code, words):
    check = checks_of(tmp_path, {"tests/test_app.py": test})["tests"]
    assert check.exit_code == exit_code
    assert words in (check.next_step or check.detail)


def test_a_plain_folder_is_not_said_to_be_imported(tmp_path):
    files = {"app/core.py": "", "packaging/backend.py": ""}
    assert checks_of(tmp_path, files)["imports"].detail.startswith("app, from")
