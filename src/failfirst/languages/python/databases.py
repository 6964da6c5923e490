"""Finding out which database a Django project's tests run on.

It runs a small test of its own to find out, because only the test runner knows the final settings.
"""

from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from failfirst.workspace.files import File

if TYPE_CHECKING:
    from failfirst.languages.python.project import PythonProject

# The time limit for running the small test below.
_SECONDS = 60
_MAX_DATABASES = 5
_MAX_NAME_LENGTH = 40

# This test fails on purpose, because a failure's message is sent back to failfirst.
_TEST = b"""
import unittest


class DatabasesTest(unittest.TestCase):
    def test_databases(self):
        from django.db import connections

        raise LookupError(" ".join(each.vendor for each in connections.all()))
"""


def databases_in_tests(project: "PythonProject", beside: str) -> list[str]:
    """Return the kinds of database that the tests connect to, such as `["sqlite"]`.

    `beside` is the path of one of the project's test files. The list is empty if the tests do not
    use Django, or have no database.
    """
    if project.runner.name != "django" and "pytest_django" not in project.installed:
        return []
    path = str(PurePosixPath(beside).with_name("test_failfirst_databases.py"))
    with project.workspaces.open({path: File(_TEST)}) as workspace:
        results = project.runner.run(workspace, [path], seconds=_SECONDS)
    vendors: set[str] = set()
    for outcome in results.outcomes.values():
        if outcome.failure and outcome.failure.type == "LookupError":
            vendors.update(outcome.failure.message.split())
    vendors.discard("unknown")  # Django's name for its placeholder when none is configured
    return [vendor[:_MAX_NAME_LENGTH] for vendor in sorted(vendors)[:_MAX_DATABASES]]
