"""Reports of a crash of the interpreter, and of asynchronous code."""

import pytest
from projects import as_changes, make_repo, opened

from failfirst.judge.gate import Gate
from failfirst.judge.outcomes import Status
from failfirst.repro.reading.report import Report
from failfirst.repro.transcribe.attempt import transcribe
from failfirst.runs.events import discard

BUGGY = """
    import ctypes, os

    class Box:
        def first(self):
            ctypes.string_at(0)

        def last(self):
            ctypes.string_at(1)

        def find(self, key):
            return None

        def close(self):
            os._exit(1)

    async def double(number):
        return number + 2

    def half(number):
        return 1 // number
"""
FIXED = (
    BUGGY.replace("ctypes.string_at(0)", "pass")
    .replace("ctypes.string_at(1)", "raise IndexError")
    .replace("+ 2", "* 2")
    .replace("1 // number", "number // 2")
)
PROJECT = {
    "box/__init__.py": BUGGY,
    "tests/test_box.py": "import box, unittest\nclass T(unittest.TestCase):\n  def test(_): pass\n",
}
SESSION = "Box\n```\n>>> b = Box()\n>>> b.{}\n```\nIt should return `None`."
FINDS = 'Find\n```\nb = Box()\nb.rows = {"drink": "tea"}\nprint(b.find("drink"))\n```\n'
MAIN = "Half\n```\n{}\nmain()\n```\nThis raises ZeroDivisionError. It should give 0."
REPRODUCED = {
    "a crash and a value": (
        SESSION.format("first()\nSegmentation fault (core dumped)"),
        "assertIsNone(b.first())",
    ),
    "only a crash": ("`Box().first()` segfaults\n```\nBox().first()\n```", "Box().first()"),
    "a crash that the fix turns into an error": (
        "Segfault\n```\nBox().last()\n```",
        "Box().last()",
    ),
    "await at a prompt": (
        "Double\n```\n>>> await double(5)\n7\n```\nIt should be 10.",
        "assertEqual(await double(5), 10)",
    ),
    "outputs as comments": (
        "Half\n```\nn = 8\nprint(n)  # 8\nprint([half(n)])  # [0]\n```\nIt should print `[4]`.",
        "assertEqual([half(n)], [4])",
    ),
}
REFUSED = {
    "a crash that is not reported": SESSION.format("first()"),
    "an exit": SESSION.format("close()"),
    "a word that only names the value": FINDS + "This prints `None`. It should print `drink`.",
    "a main that prints a label too": MAIN.format("def main():\n    print('half:', half(0))"),
    "a main that prints through a helper": MAIN.format(
        "def show(n):\n    print(f'<{n}>')\ndef main():\n    show(half(0))"
    ),
    "a wish for the line that did not run": (
        "Half\n```\n>>> half(2)\n0\n>>> half(mine)\n```\nIt should be 4."
    ),
    "a wish for the first line": (
        "Half\n```\nn = half(8)\nprint(n)  # 0\nprint(half(6))  # 0\n```\n"
        "The first line should print `4`."
    ),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with opened(make_repo(tmp_path_factory.mktemp("box"), PROJECT)) as opened_project:
        yield opened_project


def sealed(project, text):
    report = Report.of(text)
    attempt = transcribe(project, report, Gate(project, report.text), discard)
    return attempt.sealed or attempt.lacks


@pytest.mark.verdicts
@pytest.mark.parametrize(("text", "line"), REPRODUCED.values(), ids=REPRODUCED)
def test_makes_a_test_that_the_fix_passes(project, text, line):
    answer = sealed(project, text)
    assert not isinstance(answer, str), answer
    bundle, test = answer
    assert line in bundle.patch.decode()
    fixed = {**project.base.changes(bundle.patch), **as_changes({"box/__init__.py": FIXED})}
    results = project.runner.run_fresh(fixed, test.files)
    assert {outcome.status for outcome in results.outcomes.values()} == {Status.PASSED}


@pytest.mark.parametrize("text", REFUSED.values(), ids=REFUSED)
def test_refuses(project, text):
    assert "Please" in sealed(project, text)


@pytest.mark.verdicts
@pytest.mark.parametrize("line", ["ctypes.string_at(0)", "os.abort()"])
def test_the_examples_own_crash_is_not_the_projects(project, line):
    text = f"Segfault in Box\n```\nimport ctypes, os\nb = Box()\nb.find(1)\n{line}\n```"
    assert "Please" in sealed(project, text)
