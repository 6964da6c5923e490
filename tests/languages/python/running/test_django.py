import pytest
from projects import make_repo, opened

from failfirst.languages.python.databases import databases_in_tests

SITE = {
    "manage.py": """
        import os
        from django.core.management import execute_from_command_line
        os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
        execute_from_command_line()
    """,
    "settings.py": """
        SECRET_KEY = "x"
        INSTALLED_APPS = ["polls"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
    """,
    "polls/__init__.py": "",
    "polls/models.py": """
        from django.db import models

        class Poll(models.Model):
            votes = models.IntegerField()

            def share(self):
                return 1 / self.votes
    """,
    "polls/tests.py": """
        from django.test import SimpleTestCase, TestCase, override_settings
        from polls.models import Poll

        class Polls(TestCase):
            def test_saves(self): Poll.objects.create(votes=1)
            @override_settings(DEBUG=True)
            def test_crashes(self): Poll(votes=0).share()
            async def test_async(self): self.assertEqual(await Poll.objects.acount(), 1)

        class BadEnd(SimpleTestCase):
            def _post_teardown(self): raise ValueError
            def test(self): pass
    """,
}


@pytest.mark.parametrize(
    ("folder", "command"),
    [("", None), ("site/", None), ("", "python manage.py test --parallel 2")],
    ids=["plain", "one folder down", "parallel"],
)
def test_a_site_runs_through_manage_py(tmp_path, folder, command):
    repo = make_repo(tmp_path, {folder + path: text for path, text in SITE.items()})
    with opened(repo, test_command=command) as project:
        results = project.runner.run_fresh({}, [f"{folder}polls/tests.py"])
        assert project.packages.module(f"{folder}polls/models.py") == "polls.models"
    prefix = f"{folder}polls/tests.py::"
    ends = {test.removeprefix(prefix): (o.status, o.phase) for test, o in results.outcomes.items()}
    assert ends == {
        "Polls::test_saves": ("passed", "call"),
        "Polls::test_crashes": ("failed", "call"),
        "Polls::test_async": ("failed", "call"),
        "BadEnd::test": ("failed", "teardown"),
    }, results.trouble()
    crash = results.outcomes[f"{prefix}Polls::test_crashes"].failure
    assert (crash.type, crash.frames[-1].file) == ("ZeroDivisionError", f"{folder}polls/models.py")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [(SITE["settings.py"], ["sqlite"]), ('SECRET_KEY = "x"\n', [])],
    ids=["sqlite", "no database"],
)
def test_the_database_is_named_as_the_tests_see_it(tmp_path, settings, expected):
    repo = make_repo(tmp_path, SITE | {"settings.py": settings})
    with opened(repo) as project:
        assert databases_in_tests(project, beside="polls/tests.py") == expected
