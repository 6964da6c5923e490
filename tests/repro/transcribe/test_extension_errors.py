"""An extension module raises without a frame of the project's."""

import pytest
from extensions import CALC, build_in, needs_a_compiler
from projects import make_repo, opened

from failfirst.judge.gate import Gate
from failfirst.repro.reading.report import Report
from failfirst.repro.transcribe.attempt import transcribe
from failfirst.runs.events import discard

pytestmark = [pytest.mark.verdicts, needs_a_compiler]

REFUSAL = """if (PyLong_AsLong(n) < 0)
                return PyErr_Format(PyExc_ValueError, "twice() takes no negative "
                                                      "number, such as %R", n);
            return PyLong_FromLong"""
REPORT = "Twice fails\n```\n>>> {}\nTraceback (most recent call last):\n{}\n```\nI expected `-2`."


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    source = CALC["calc/native.c"].replace("return PyLong_FromLong", REFUSAL)
    files = {**CALC, ".gitignore": "*.so\n", "calc/native.c": source}
    repo = make_repo(tmp_path_factory.mktemp("calc"), files)
    build_in(repo)
    with opened(repo) as opened_project:
        yield opened_project


def attempt(project, call, error):
    report = Report.of(REPORT.format(call, error))
    return transcribe(project, report, Gate(project, report.text), discard)


def test_an_error_in_the_extensions_own_words_is_the_projects(project):
    error = "ValueError: twice() takes no negative number, such as -1"
    bundle, _ = attempt(project, "twice(-1)", error).sealed
    assert "assert twice(-1) == -2" in bundle.patch.decode()


def test_an_error_in_pythons_words_is_the_examples_slip(project):
    error = "ValueError: invalid literal for int() with base 10: 'x'"
    assert "not raised by the project's code" in attempt(project, "twice(int('x'))", error).lacks
