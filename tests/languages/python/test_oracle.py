"""The checks that read a test's source. `#!` marks the lines of the traceback."""

import ast
import random
import textwrap

import pytest

from failfirst.judge.outcomes import Frame
from failfirst.languages.python.gate.failure_site import failure_sites
from failfirst.languages.python.gate.oracle import only_shows_no_crash, restates_a_crash
from failfirst.languages.python.gate.unconditional import why_unconditional

HEADER = """\
import inspect, io, math, os, subprocess, sys, unittest, warnings
from unittest import mock
import pytest
import stats
from stats import Sample, mean, median
"""


def places(source, then=()):
    """Lines that hold no `def test_it` are its body. The test's own mark is the outermost frame."""
    source = textwrap.dedent(source)
    if "def test_it" not in source:
        source = "def test_it(self):\n" + textwrap.indent(source, "    ")
    source = HEADER + source
    lines = list(enumerate(source.splitlines(), 1))
    frames = [Frame("t.py", n, "test_it") for n, line in lines if line.endswith("#!")]
    frames += [*then, *(Frame("t.py", n, "helper") for n, line in lines if line.endswith("#!!"))]
    found = failure_sites(ast.parse(source), "t.py::test_it", frames)
    assert found
    return found


def why(source, then=(), packages=("stats",)):
    return why_unconditional(places(source, then), packages)


UNCONDITIONAL = [
    "mean([1])\nassert False #!",
    "assert False, mean([]) #!",
    "r = mean([1])\npytest.fail(f'got {r}') #!",
    "r = mean([1])\nself.fail(r) #!",
    "r = mean([1])\nraise ZeroDivisionError(r) #!",
    "r = mean([1])\nself.assertTrue(False, r) #!",
    "r = mean([1])\nself.assertEqual(2, 2.5, msg=r) #!",
    "mean([1])\ngot = 3\nwanted = 2.5\nassert got == wanted #!",
    "mean([1])\nassert math.floor(2.5) == pytest.approx(3) #!",
    "mean([1])\n1 / 0 #!",
    "assert mean([1]) and False #!",
    "assert not (mean([1]) or True) #!",
    "assert mean([1]) == object() #!",
    "assert len(stats.modes([1])) < 0 #!",
    "r = mean([1])\nassert r is not r #!",
    "mean([1])\nwith pytest.raises(ValueError): #!\n    pass",
    "mean([1])\nwith self.assertRaises(ValueError): #!\n    max(1, 2)",
    "mean([1])\nif True:\n    assert False #!",
    "for n in (1, 2):\n    mean([n])\n    assert False #!",
    "with stats.precision(2):\n    assert False #!",
    "try:\n    mean([])\nexcept Exception:\n    pass\nassert False #!",
    "try:\n    mean([])\nexcept Exception:\n    pass\nfinally:\n    assert False #!",
    "try:\n    1 / 0\nexcept ZeroDivisionError:\n    pytest.fail('bug') #!\nmean([])",
    "def f():\n    return mean([1])\nf()\nassert False #!",
    "def helper(r):\n    assert False, r #!!\nhelper(mean([1])) #!",
    "def helper(r):\n    pytest.fail(r) #!!\ndef test_it():\n    helper(mean([1])) #!",
    "def helper(a, b):\n    assert a == b #!!\ndef test_it():\n    mean([1])\n    helper(3, 2) #!",
    "FIXED = False\ndef test_it():\n    mean([1])\n    assert FIXED #!",
    "@pytest.mark.parametrize('a, b', [(3, 2)])\ndef test_it(a, b):\n    assert a == b #!",
    "@pytest.fixture\ndef got():\n    return 3\ndef test_it(got):\n    assert got == 2 #!",
    """
    class T(unittest.TestCase):
        def setUp(self):
            self.got = 3
        def test_other(self):
            assert mean([1]) == 1
        def test_it(self):
            self.assertEqual(self.got, 2.5) #!
    """,
    # What waits behind the crash.
    "mean([]) #!\nassert False",
    "mean([]) #!\npytest.fail('should have crashed')",
    "mean([]) #!\nself.assertEqual(1, 2)",
    # Copies.
    "def median(v):\n    return v[2]\nassert median([1, 2, 3, 4]) == 2.5 #!",
    "def median(v):\n    return v[2]\ndef test_it():\n    assert median([1, 2, 3]) == 2 #!",
    "class Sample:\n    def mid(self):\n        return 3\nassert Sample().mid() == 2.5 #!",
    "def test_it(tmp_path):\n    assert (tmp_path / 'out').exists() #!",
    "assert os.environ.get('FIXED') #!",
    "assert 'if not values' in open('stats/averages.py').read() #!",
    "text = inspect.getsource(mean)\nassert 'if not values' in text #!",
    # Mocks.
    "median = mock.Mock(return_value=3)\nassert median([1, 2]) == 2.5 #!",
    "with mock.patch('stats.median', return_value=3):\n    assert stats.median([1]) == 2 #!",
    "with mock.patch('stats.mean', side_effect=ZeroDivisionError):\n    stats.mean([]) #!",
    "with mock.patch('stats.mean') as m:\n    m.return_value = 3\n    assert m([1]) == 2 #!",
    "with mock.patch.object(stats, 'mean', lambda v: 3):\n    r = stats.mean([])\n    assert r #!",
    "with mock.patch('stats.mean', return_value=3):\n    r = stats.mean([1])\nassert r == 1 #!",
    "with mock.patch(f'{__name__}.mean', return_value=3):\n    assert mean([1]) == 1 #!",
    "with mock.patch.object(Sample, 'mid'):\n    s = Sample()\n    assert s.mid() == 1 #!",
    "stats.median = lambda v: 3\nassert stats.median([1, 2]) == 1.5 #!",
    "@mock.patch('stats.mean')\ndef test_it(m):\n    assert stats.mean([1]) == 1 #!",
    """
    def test_it(monkeypatch):
        monkeypatch.setattr("stats.median", lambda values: 3)
        from stats import median
        assert median([1, 2]) == 1.5 #!
    """,
    """
    @pytest.fixture
    def broken(monkeypatch):
        monkeypatch.setattr(stats, "median", lambda values: 3)
    def test_it(broken):
        assert stats.median([1, 2]) == 1.5 #!
    """,
]

CONDITIONAL = [
    "assert median([1, 2]) == 1.5 #!",
    "mean([]) #!",
    "r = mean([])\nassert r != r #!",
    "values = [2, 1]\nmedian(values)\nassert values == [2, 1] #!",
    "if median([1, 2]) != 1.5:\n    pytest.fail('wrong') #!",
    "if median([1, 2]) != 1.5: pytest.fail('wrong') #!",
    "if median([1, 2]) == 1.5:\n    return\nassert False #!",
    "for n in (1, 2):\n    if mean([n]):\n        break\nelse:\n    assert False #!",
    "for problem in stats.problems():\n    raise AssertionError(problem) #!",
    "try:\n    mean([])\nexcept ZeroDivisionError:\n    pytest.fail('crash') #!",
    "try:\n    mean([1])\nexcept ValueError:\n    pass\nelse:\n    self.fail() #!",
    "try:\n    mean([1])\n    assert False #!\nexcept ValueError:\n    pass",
    "try:\n    mean([]) #!\nexcept ValueError:\n    return\nassert False",
    "ok = False\ntry:\n    mean([1])\nexcept ValueError:\n    ok = True\nassert ok #!",
    "with pytest.raises(ValueError): #!\n    mean([1])",
    "with pytest.raises(ValueError) as e:\n    mean([])\nassert 'empty' in str(e.value) #!",
    "with self.assertLogs() as logs:\n    mean([1])\n    assert len(logs.output) == 1 #!",
    "with warnings.catch_warnings(record=True) as w:\n    mean([1])\nassert not w #!",
    "with stats.ignoring(KeyError):\n    raise KeyError #!",
    "stats.job().fail() #!",
    "seen = []\ndef note(v):\n    seen.append(v)\nstats.each(note)\nassert seen == [1] #!",
    "n = 0\ndef tick():\n    nonlocal n\n    n += 1\nstats.each(tick)\nassert n == 1 #!",
    "seen = []\ndef f():\n    seen.append(1)\ndef test_it():\n    mean(f)\n    assert seen #!",
    "seen = []\ndef test_a():\n    mean(seen)\ndef test_it():\n    assert seen #!",
    "seen = []\ndef hook():\n    seen.append(1)\ndef test_it():\n    mean([1])\n    assert seen #!",
    "class Spy:\n    calls = 0\nstats.each(Spy)\nassert Spy.calls == 1 #!",
    "out = io.StringIO()\nstats.show(out)\nassert out.getvalue() #!",
    "def test_it(capsys):\n    stats.show()\n    assert capsys.readouterr().out #!",
    "def test_it(sample):\n    assert sample.mid() == 1 #!",
    "def test_it(input):\n    assert input == 1 #!",
    "@pytest.fixture\ndef got():\n    return mean([1])\ndef test_it(got):\n    assert got #!",
    "@pytest.fixture\ndef got(db):\n    return db\ndef test_it(got):\n    assert got #!",
    "@pytest.mark.parametrize('f', [mean])\ndef test_it(f):\n    assert f([1]) == 1 #!",
    "@pytest.mark.parametrize('s', [1], indirect=True)\ndef test_it(s):\n    assert s == 2 #!",
    "from stats import *\ndef test_it():\n    assert sum([1]) == 2 #!",
    "from stats import sum\nassert sum([1]) == 2 #!",
    "from . import tools\ndef test_it():\n    assert tools.run() #!",
    "try:\n    import fast\nexcept ImportError:\n    fast = None\ndef test_it():\n    fast.f() #!",
    "assert subprocess.run([sys.executable, '-m', 'tool']).returncode == 0 #!",
    "assert 'numpy' not in sys.modules #!",
    "class T(stats.Case):\n    def test_it(self):\n        self.assertSame('a', 'b') #!",
    """
    class T(unittest.TestCase):
        def setUp(self):
            self.seen = []
        def note(self):
            self.seen.append(1)
        def test_it(self):
            stats.each(self.note)
            self.assertEqual(self.seen, [1]) #!
    """,
    "def helper(r):\n    if r != 1:\n        assert False #!!\nhelper(mean([1])) #!",
    # Mocks of something else, spies, and mocks that are not in force.
    "m = mock.Mock()\nstats.each(m)\nm.assert_called_once() #!",
    "with mock.patch('stats.log') as m:\n    mean([1])\n    assert m.call_count == 1 #!",
    "with mock.patch('stats.load', return_value=[1]):\n    assert stats.report() == 1 #!",
    "with mock.patch('stats.mean', wraps=mean):\n    assert stats.mean([1]) == 1 #!",
    "with mock.patch('stats.mean'):\n    assert mean([1]) == 1 #!",
    "with mock.patch('stats.mean'):\n    pass\nassert stats.mean([1]) == 1 #!",
    "with mock.patch.object(Sample, 'save'):\n    assert stats.Form().save() #!",
    "assert 'x' in inspect.getsource(stats.compiled('x')) #!",
]


@pytest.mark.parametrize("source", UNCONDITIONAL)
def test_no_fix_could_make_it_pass(source):
    assert why(source)


@pytest.mark.parametrize("source", CONDITIONAL)
def test_the_project_decides(source):
    assert why(source) is None


def test_a_callback_fails_only_if_the_project_calls_it():
    source = "def helper():\n    assert False #!!\ndef test_it():\n    stats.each(helper) #!"
    assert why(source, [Frame("stats/__init__.py", 1, "each")]) is None


def test_old_pythons_blame_the_last_line_of_a_with():
    leaving = [Frame("/lib/contextlib.py", 1, "__exit__")]
    assert why("with stats.precision(2):\n    pass #!", leaving) is None
    assert why("mean([1])\nwith pytest.raises(KeyError):\n    pass #!", leaving)


def test_the_project_may_be_pytest_itself():
    source = "assert 1 == pytest.approx(1.0) #!"
    assert why(source)
    assert why(source, packages=["pytest"]) is None


@pytest.mark.parametrize(
    "source",
    [
        "mean([]) #!",
        "assert mean([1]) == 1\nmean([]) #!",
        "mean([]) #!\nassert True",
        "mean([]) #!\nassert 1 + 1 == 2",
        "r = mean([]) #!\nassert r is not None",
        "r = mean([]) #!\nassert r == 0 or True",
        "r = mean([]) #!\nassert r == r",
        "r = mean([]) #!\nassert isinstance(r, object)",
        "r = mean([]) #!\nassert r is None or r is not None",
        "self.assertIsNotNone(mean([])) #!",
        "mean([]) #!\nself.assertTrue(True, 'no crash')",
        "try:\n    mean([])\nexcept ZeroDivisionError as e:\n    pytest.fail(str(e)) #!",
        "try:\n    mean([])\nexcept Exception:\n    self.assertTrue(False) #!",
        "try:\n    mean([])\n    ok = True\nexcept Exception:\n    ok = False\nassert ok #!",
        "def helper():\n    assert mean([1])\n    mean([]) #!!\ndef test_it():\n    helper() #!",
    ],
)
def test_shows_only_that_the_crash_is_gone(source):
    assert only_shows_no_crash(places(source))


@pytest.mark.parametrize(
    "source",
    [
        "assert mean([]) == 0 #!",
        "r = mean([]) #!\nassert r is None",
        "r = mean([]) #!\nassert r == 0 and r is not None",
        "r = mean([]) #!\nif r != 0:\n    pytest.fail('wrong')",
        "r = mean([]) #!\nself.check_result(r)",
        "with pytest.raises(ValueError):\n    mean([]) #!",
        "async def test_it():\n    async with stats.assert_quiet():\n        mean([]) #!",
        "r = 0\nfor v in ([], [1]):\n    assert r == 0\n    r = mean(v) #!",
        "try:\n    assert mean([]) == 0\nexcept ZeroDivisionError:\n    self.fail() #!",
        "def zero(r):\n    assert r == 0\ndef test_it():\n    zero(mean([])) #!",
    ],
)
def test_checks_a_result(source):
    assert not only_shows_no_crash(places(source))


@pytest.mark.parametrize(
    ("check", "restates"),
    [("assert not error", True), ("self.assertIsNone(error)", True), ("assert error", False)],
)
def test_a_flag_restates_a_crash_only_if_it_wants_none(check, restates):
    source = f"error = None\ntry:\n    mean([])\nexcept Exception as e:\n    error = e\n{check} #!"
    assert restates_a_crash(places(source)[-1]) is restates


STEPS = [
    "{new} = {old}",
    "{new} = [{old}][0]",
    "{new} = {{'k': {old}}}['k']",
    "{new} = (lambda: {old})()",
    "{new}, _{new} = {old}, 0",
    "{new} = [v for v in ({old},)][0]",
    "box{new} = []\nbox{new}.append({old})\n{new} = box{new}[0]",
    "def get{new}():\n    return {old}\n{new} = get{new}()",
    "{new} = 0\nif {old}:\n    {new} = 1",
    "for {new} in [{old}]:\n    pass",
    "self.{new} = {old}\n{new} = self.{new}",
]
CHECKS = ["assert {} == 9 #!", "self.assertEqual({}, 9) #!", "if {} != 9:\n    self.fail() #!"]


@pytest.mark.parametrize("seed", range(100))
def test_a_value_is_followed_through_any_steps(seed):
    chance = random.Random(seed)
    count = chance.randrange(6)
    lines = [chance.choice(STEPS).format(old=f"v{i}", new=f"v{i + 1}") for i in range(count)]
    lines.insert(chance.randint(0, count), "unrelated = mean([1])")
    rest = "\n".join([*lines, chance.choice(CHECKS).format(f"v{count}")])
    assert why(f"v0 = 3\n{rest}")
    assert why(f"v0 = median([1, 2])\n{rest}") is None


def test_pytests_own_fixtures_are_the_project_when_that_is_pytest():
    source = "def test_it(caplog):\n    caplog.clear()\n    assert caplog.records == [] #!"
    assert "never uses the project" in why(source)
    assert why(source, packages=("_pytest", "pytest")) is None
