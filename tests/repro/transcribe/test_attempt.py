"""The model-free pass on a real project. A test counts only if the right fix makes it pass."""

import subprocess
import sys
import textwrap

import pytest
from projects import as_changes, make_repo, opened

from failfirst.judge.gate import Gate
from failfirst.judge.outcomes import Status
from failfirst.repro.reading.report import Report
from failfirst.repro.transcribe.attempt import transcribe
from failfirst.runs.events import discard

BUGGY = """
    class RangeError(Exception):
        pass

    def mean(values):
        return sum(values) / len(values)

    def median(values):
        return sorted(values)[len(values) // 2]

    def clamp(value, low, high):
        return max(low, min(value, high))

    def root(value):
        if value == -1:
            raise ValueError("cannot take the root of a negative number")
        return abs(value) ** 0.5

    def label(count):
        return f"{count} items"

    class Tally:
        def __init__(self):
            self.seen = []

        def note(self, value):
            self.seen.append(value)
            return len(self.seen)

        def total(self):
            return 0
"""
FIXED = (
    BUGGY.replace("/ len(values)", "/ len(values) if values else 0")
    .replace(
        "sorted(values)[len(values) // 2]",
        "mean(sorted(values)[(len(values) - 1) // 2 : len(values) // 2 + 1])",
    )
    .replace("return max(", "if low > high: raise RangeError\n        return max(")
    .replace("value == -1", "value < 0")
    .replace('f"{count} items"', 'f"{count} item" + "s" * (count != 1)')
    .replace("return 0\n", "return sum(self.seen)\n")
)
PROJECT = {
    "pytest.ini": "",
    "stats/__init__.py": "from stats.averages import clamp, label, mean, median, root\n",
    "stats/averages.py": BUGGY,
    "stats/text.py": "WIDTH = 80\n",
    "tests/numbers/test_averages.py": "import stats\ndef test_mean(): assert stats.mean([2])\n",
    "tests/words/test_text.py": "import stats.text\ndef test_width(): assert stats.text.WIDTH\n",
}
TRACEBACK = """Traceback (most recent call last):
  File "<stdin>", line 1, in <module>
  File "/home/me/stats/averages.py", line 5, in mean
    return sum(values) / len(values)
ZeroDivisionError: division by zero"""
CRASH = "mean([])"
MEDIAN = "assert median([1, 2, 3, 4]) == 2.5"


def fenced(*lines):
    return "\n".join(["```", *lines, "```\n"])


REPRODUCED = {
    "fenced with a traceback": (f"Empty mean\n\n{fenced(CRASH)}\n{fenced(TRACEBACK)}", CRASH),
    "indented": (
        f"Empty mean\n\n    mean([])\n\ngives\n\n{textwrap.indent(TRACEBACK, '    ')}",
        CRASH,
    ),
    "trac": (f"Empty mean\n{{{{{{\n#!python\nmean([])\n}}}}}}\n{{{{{{\n{TRACEBACK}\n}}}}}}", CRASH),
    "bare text": (
        f"Empty mean\nI call it like this\nvalues = []\nmean(values)\n{TRACEBACK}",
        "mean(values)",
    ),
    "session": (f"Empty mean\n\n>>> mean([1])\n1.0\n>>> mean([])\n{TRACEBACK}", CRASH),
    "in a list, in two blocks": (
        "Empty mean\n\n1. Make data:\n   ```\n   data = []\n   ```\n2. Then:\n   ```\n"
        "   stats.mean(data)\n   ```\n3. It crashes with `ZeroDivisionError`.",
        "stats.mean(data)",
    ),
    "chinese with a traceback": (
        f"空列表崩溃\n\n运行\n{fenced(CRASH)}\n{fenced(TRACEBACK)}",
        CRASH,
    ),
    "ipython": (
        "Median\n\n```\nIn [1]: from stats import *\n\n"
        "In [2]: median([1, 2, 3, 4])\nOut[2]: 3\n```\n"
        "The result should be 2.5.",
        MEDIAN,
    ),
    "template with comments, crlf and a bom": (
        "\ufeffMedian\r\n<!-- e.g.\r\n```python\r\nassert mean([1]) == 7\r\n```\r\n-->\r\n"
        "### Steps\r\n```py\r\nprint(median([1, 2, 3, 4]))\r\n```\r\n### Actual\r\n3\r\n"
        "### Expected\r\n2.5\r\n",
        MEDIAN,
    ),
    "comment": (f"Median\n{fenced('median([1, 2, 3, 4])  # gives 3, should be 2.5')}", MEDIAN),
    "instead of": ("Median\n\n`median([1, 2, 3, 4])` returns `3` instead of `2.5`.", MEDIAN),
    "doctest output": (
        "Median\n\nFailed example:\n    median([1, 2, 3, 4])\nExpected:\n    2.5\nGot:\n    3\n",
        MEDIAN,
    ),
    "two sessions": (
        f"Median\n\nActual:\n{fenced('>>> median([1, 2, 3, 4])', '3')}"
        f"Expected:\n{fenced('>>> median([1, 2, 3, 4])', '2.5')}",
        MEDIAN,
    ),
    "german": (
        f"Falscher Wert\n{fenced('>>> median([1, 2, 3, 4])', '3')}Erwartet wird `2.5`.",
        MEDIAN,
    ),
    "japanese": (
        f"中央値\n{fenced('print(median([1, 2, 3, 4]))')}期待される結果:\n{fenced('2.5')}",
        MEDIAN,
    ),
    "a named variable": (
        f"Median\n{fenced('middle = median([1, 2, 3, 4])', 'other = mean([4])')}"
        "`middle` should be 2.5.",
        "assert middle == 2.5",
    ),
    "the last of several results": (
        f"Median\n{fenced('>>> sorted([2, 1])', '[1, 2]', '>>> median([2, 1])', '2')}Expected 1.5.",
        "assert median([2, 1]) == 1.5",
    ),
    "a value shown after the line that crashes": (
        f"Mean\n{fenced('m = mean([])', 'print(m + 7)')}Expected: 7\n\nActual: ZeroDivisionError",
        "m + 7",
    ),
    "a rounded number": (
        "Median\n\nmedian([1, 1.666]) returns 1.666, should be 1.33",
        "round(median(",
    ),
    "output from a loop": (
        f"Plural\n{fenced('for n in (1, 2):', '    print(label(n))')}"
        f"Actual:\n{fenced('1 items', '2 items')}Expected:\n{fenced('1 item', '2 items')}",
        "assert output.getvalue().strip()",
    ),
    "a printed string": (
        f"Plural\n{fenced('print(label(1))')}Output:\n{fenced('1 items')}"
        f"Expected output:\n{fenced('1 item')}",
        'assert label(1) == "1 item"',
    ),
    "a crash with a promised value": (
        f"Empty mean\n{fenced(CRASH)}raises ZeroDivisionError. It should return 0.",
        "assert mean([]) == 0",
    ),
    "own assertion, after one that pins the bug": (
        f"Median\n{fenced('assert median([1, 2]) == 2', MEDIAN)}",
        MEDIAN,
    ),
    "own test function": (
        f"Median\n{fenced('def test_even():', '  ' + MEDIAN)}",
        MEDIAN,
    ),
    "own test class, with a test that pins the bug": (
        "Median\n"
        + fenced(
            "class MedianTests(unittest.TestCase):\n    def test_now(self):\n"
            "        self.assertEqual(median([1, 2]), 2)\n    def test_wanted(self):\n"
            "        self.assertEqual(median([1, 2]), 1.5)\nunittest.main()"
        ),
        "self.assertEqual(median([1, 2]), 1.5)",
    ),
    "a wanted exception": (
        f"Reversed range\n{fenced('>>> clamp(5, 9, 1)', '9')}This should raise RangeError.",
        "with pytest.raises(RangeError):",
    ),
    "the call that gets through, not the one that raises": (
        "Negative roots\n"
        + fenced(
            ">>> root(-1)\nValueError: cannot take the root of a negative number\n"
            ">>> root(-4)  # should raise ValueError too\n2.0"
        ),
        "root(-4)",
    ),
    "set-up that changes nothing today": (
        "Total is lost\n"
        + fenced(
            ">>> t = Tally()\n>>> t.note(5)\n1\n>>> mean([2])\n2.0",
            ">>> t.total()  # expected 5\n0",
        ),
        "t.note(5)",
    ),
}

REFUSED = {
    "no code": ("The mean is broken, please fix it.", "no Python example"),
    "only wrong output": (
        f"Median\n{fenced('>>> median([1, 2, 3, 4])', '3')}Wrong!",
        "exact result",
    ),
    "wrong output under 'should work'": (
        f"Median\n\nThis should work:\n{fenced('>>> median([1, 2, 3, 4])', '4')}",
        "exact result",
    ),
    "an unreported crash": (f"Mean is slow\n{fenced(CRASH)}", "ZeroDivisionError"),
    "another exception than the reported": (
        f"Mean\n{fenced(CRASH)}{fenced('TypeError: bad operand')}",
        "ZeroDivisionError",
    ),
    "an exception from the example itself": (
        f"Mean\n{fenced('mean([1]) / 0')}{fenced('ZeroDivisionError: float division by zero')}",
        "not raised by the project",
    ),
    "a wanted error that is raised": (
        f"Roots\n{fenced('root(-1)')}This should raise ValueError.",
        "seems to want an error",
    ),
    "an error that is called right": (
        "Roots\n\nThis is rejected correctly:\n"
        + fenced(">>> root(-1)\nValueError: cannot take the root of a negative number"),
        "seems to want an error",
    ),
    "a contrast in an unknown language": (
        "Juuri\n"
        + fenced(
            ">>> root(-1)",
            "ValueError: cannot take the root of a negative number",
            ">>> root(-4)",
            "2.0",
        ),
        "seems to want an error",
    ),
    "a wish for a better message": (
        f"Confusing error message\n{fenced(CRASH)}{fenced(TRACEBACK)}",
        "seems to want an error",
    ),
    "another exception named beside the crash": (
        f"Mean\n{fenced(CRASH)}{fenced(TRACEBACK)}The docs say that this raises `RangeError`.",
        "seems to want an error",
    ),
    "a wish that is taken back": (
        f"Median\n{fenced('median([1, 2])')}I get 2, expected 1. Edit: I meant one and a half.",
        "exact result",
    ),
    "an assertion that a wanted exception would cut off": (
        f"Clamp\n{fenced('low = clamp(5, 9, 1)', 'assert low < 9')}It should raise RangeError.",
        "which call should raise",
    ),
    "already fixed": (f"Mean\n{fenced('mean([1, 3])')}It should return 2.0.", "already gives"),
    "another wrong value than the reported": (
        f"Median\n{fenced('>>> median([1, 2, 3, 4])', '17')}It should be 2.5.",
        "could not be tied",
    ),
    "two candidates for one wish": (
        f"Median\n{fenced('median([1, 2])', 'median([3, 4, 5, 6])')}It should be 1.5.",
        "could not be tied",
    ),
    "a wish about something else": (
        f"Median\n{fenced('median([1, 2, 3, 4])')}The docstring's indent should be 4.",
        "exact result",
    ),
    "a question": (
        f"Median\n{fenced('>>> median([1, 2])', '2')}When should I expect 1?",
        "exact result",
    ),
    "undefined data": (f"Mean\n{fenced('mean(my_rows)')}{fenced(TRACEBACK)}", "`my_rows`"),
    "a missing library": (
        f"Mean\n{fenced('import nosuchlib', 'mean(nosuchlib.empty())')}{fenced(TRACEBACK)}",
        "`nosuchlib`",
    ),
    "set-up that did not run": (
        "Total\n" + fenced("t = Tally()\nt.note(my_price)\nt.total()  # expected 5"),
        "`my_price`",
    ),
    "a test that always fails": (
        f"Stats\n{fenced('def test_it():', '    mean([1])', '    assert False')}",
        "not in a way that shows a bug",
    ),
    "a test that passes": (
        f"Stats\n{fenced('def test_it():', '    assert mean([1]) == 1')}",
        "passes here",
    ),
    "code only in a template's comment": (
        f"Median\n<!--\n{fenced(MEDIAN)}-->\n",
        "no Python example",
    ),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with opened(make_repo(tmp_path_factory.mktemp("stats"), PROJECT)) as opened_project:
        yield opened_project


def attempt_on(project, text):
    report = Report.of(text)
    return transcribe(project, report, Gate(project, report.text), discard)


def written(attempt):
    assert attempt.sealed, attempt.lacks
    return attempt.sealed[0].patch.decode()


@pytest.mark.parametrize(("text", "line"), REPRODUCED.values(), ids=REPRODUCED)
def test_makes_a_test_that_the_fix_passes(project, text, line):
    attempt = attempt_on(project, text)
    assert line in written(attempt)
    bundle, test = attempt.sealed
    assert test.oracle == (
        "assertion"
        if "assert" in written(attempt) or "raises(" in written(attempt)
        else "crash_only"
    )
    fixed = {**project.base.changes(bundle.patch), **as_changes({"stats/averages.py": FIXED})}
    results = project.runner.run_fresh(fixed, test.files)
    assert {outcome.status for outcome in results.outcomes.values()} == {Status.PASSED}


@pytest.mark.parametrize(("text", "words"), REFUSED.values(), ids=REFUSED)
def test_refuses_and_says_what_is_lacking(project, text, words):
    attempt = attempt_on(project, text)
    assert attempt.sealed is None, written(attempt)
    assert words in attempt.lacks


def test_keeps_only_what_is_needed_beside_the_related_tests(project):
    code = (
        "import json, stats\nprint(stats.__name__)\nunused = mean([1, 2])\nvalues = [1]\n"
        "values.pop()\nprint(len(values))\nprint(stats.mean(values))\nprint('never')"
    )
    attempt = attempt_on(project, f"Mean of nothing\n{fenced(code)}{fenced(TRACEBACK)}")
    path = "tests/numbers/test_mean_nothing.py"
    assert attempt.sealed[1].files == [path]
    assert project.base.changes(attempt.sealed[0].patch)[path].data.decode() == textwrap.dedent("""\
        import stats


        def test_mean_nothing():
            # Mean of nothing
            values = [1]
            values.pop()
            stats.mean(values)
    """)


def test_a_quoted_fix_does_not_replace_the_projects_function(project):
    fix = "def median(values):\n    return 99"
    attempt = attempt_on(project, f"Median\n\nMaybe:\n{fenced(fix)}Then:\n{fenced(MEDIAN)}")
    assert "return 99" not in written(attempt)


def test_a_hostile_title_stays_a_comment(project):
    title = '../../x"""\x1b[2J\u2028import os; $(touch y) coding: utf-7'
    attempt = attempt_on(project, f"{title}\n{fenced(MEDIAN)}")
    (path,) = attempt.sealed[1].files
    assert path == "tests/numbers/test_x_os_touch_y_coding_utf.py"
    code = [line for line in written(attempt).splitlines() if "touch y" in line]
    assert [line.lstrip("+ ")[0] for line in code] == ["#"]
    assert "\x1b" not in written(attempt)


def test_each_snippet_for_the_model_gives_its_result_when_run_alone(project):
    code = (
        "import json\nfrom stats.averages import Tally\nvalues = json.loads('[1, 5]')\n"
        "tally = Tally()\na = 1\nb = 2\nc = 3\nd = 4\ntally.note(a)\ntally.note(b)\n"
        "values.append(6)\nmean(values)\nmean(values[:0])"
    )
    snippets = attempt_on(project, f"Mean\n{fenced(code)}").notes.runs
    results = []
    for snippet in snippets:
        *set_up, last, comment = snippet.splitlines()
        script = "\n".join([*set_up, f"print('# gave', repr({last}))"])
        run = subprocess.run(
            [sys.executable, "-Bc", script], cwd=project.base.folder, capture_output=True, text=True
        )
        assert comment == (run.stdout.strip() or f"# raised {run.stderr.splitlines()[-1]}")
        results.append(comment)
    assert {"# gave 2", "# gave 4.0", "# raised ZeroDivisionError: division by zero"} < {*results}


def test_a_snippet_too_long_to_show_whole_shows_no_code(project):
    code = f"values = {list(range(900))}\nvalues"
    (snippet,) = attempt_on(project, f"Mean\n{fenced(code)}").notes.runs
    assert snippet.startswith("# The report's code up to `values` is too long")
    assert snippet.endswith("[cut short]\n")
    assert len(snippet) < 500


def test_a_snippet_of_the_reporters_test_has_what_the_test_uses(project):
    code = "DATA = []\nOTHER = 1\ndef test_empty():\n    mean(DATA)"
    assert attempt_on(project, f"Mean\n{fenced(code)}").notes.runs == [
        "from stats import mean\nDATA = []\ndef test_empty():\n    mean(DATA)\n"
        "# failed with ZeroDivisionError: division by zero\n"
    ]
