"""What counts as a change to the public API, and above all what does not."""

import re
import subprocess
import sys
from types import ModuleType, SimpleNamespace

import pytest
from projects import STATS, as_changes, make_repo, opened

from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.layout import Layout
from failfirst.languages.python.packages import PythonPackages
from failfirst.languages.python.public_api import api_differences
from failfirst.workspace.files import LINK, File


def files_of(texts):
    """A project in memory, whose package is `lib`."""
    stored = as_changes({"lib/__init__.py": "", **texts})

    def text(path):
        return stored[path].data.decode()

    def grep(_changes, options, _paths):
        pattern = re.compile(options[-1].removeprefix("-e"), re.MULTILINE)
        return [(path, 1, "") for path in stored if pattern.search(text(path))]

    base = SimpleNamespace(paths=frozenset(stored), read=stored.get, text=text, grep=grep)
    packages = PythonPackages((".",), {"lib": ".", "release": "."})
    return PythonFiles(base, ".", Layout(base.paths, text), packages)


def compare(old, new):
    """Each side is the text of `lib/a.py`, or texts by path."""
    old, new = ({"lib/a.py": side} if isinstance(side, str) else side for side in (old, new))
    return api_differences(files_of(old), as_changes(new))


def summary(old, new):
    return [f"{found.call}: {found.before} -> {found.after}" for found in compare(old, new)]


def in_class(*lines):
    return "class C:\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a, b", "a, c"),
        ("a, b", "b, a"),
        ("a, b=1", "a"),
        ("a", "a, b"),
        ("a=1", "a"),
        ("a, b=1", "a, *, b=1"),
        ("a", "a, /"),
        ("a, **options", "a"),
        ("a, *rest, **options", "b, *rest, **options"),
        ("a=1", "a=2"),
        ("a=1", "a=None"),
        ("a=None", "a='x'"),
        ("key=min", "key=max"),
    ],
)
def test_a_signature_that_breaks_calls(old, new):
    found = summary(f"def f({old}): ...", f"def f({new}): ...")
    assert found == [f"lib.a.f: f({old}) -> f({new})"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a", "a, b=1"),
        ("a", "a: int"),
        ("a='x'", 'a="x"'),
        ("a=3600", "a=60 * 60"),
        ("a=[]", "a=None"),
        ("a=None", "a=object()"),
        ("a=IOError", "a=OSError"),
        ("a, /", "b, /"),
        ("a, /", "b"),
        ("__a", "b, /"),
        ("*args, **kw", "*rest, **options"),
        ("*args, **kw", "a, b=1"),
        ("a, *, b=1", "a, b=1"),
        ("*, a, b", "*, b, a"),
        ("a, _cache={}", "a"),
        ("a, len=len, cache_len=LRUCache.__len__", "a"),
        ("a, *, b=1", "a, **options"),
    ],
)
def test_a_signature_that_breaks_none(old, new):
    assert summary(f"def f({old}): ...", f"def f({new}): ...") == []


DATACLASS = "from dataclasses import dataclass\n@dataclass\n"
METHOD = in_class("def m(self): ...")
FUNCTION = "def f(x): ..."
DIFFERENT = {
    "function": (FUNCTION, "", "lib.a.f: f(x) -> removed"),
    "class": (METHOD, "", "lib.a.C: a class -> removed"),
    "method": (METHOD, in_class("pass"), "lib.a.C.m: m() -> removed"),
    "method beside an unrelated setattr": (
        METHOD,
        in_class("pass") + "def _fill(obj): setattr(obj, 'x', 1)",
        "lib.a.C.m: m() -> removed",
    ),
    "operator": (
        in_class("def __len__(self): ..."),
        in_class("pass"),
        "lib.a.C.__len__: __len__() -> removed",
    ),
    "instance attribute": (
        in_class("def __init__(self): self.x = 1"),
        in_class("def __init__(self): self._x = 1"),
        "lib.a.C.x: an attribute -> removed",
    ),
    "method to property": (
        METHOD,
        in_class("@property", "def m(self): ..."),
        "lib.a.C.m: a method -> a property",
    ),
    "async": (FUNCTION, f"async {FUNCTION}", "lib.a.f: a function -> an async function"),
    "constructor": (
        in_class("def __init__(self, a): ..."),
        in_class("def __init__(self, b): ..."),
        "lib.a.C: C(a) -> C(b)",
    ),
    "fields": (
        DATACLASS + in_class("a: int", "b: int"),
        DATACLASS + in_class("b: int", "a: int"),
        "lib.a.C: C(a, b) -> C(b, a)",
    ),
    "class constant": (in_class("N = 1"), in_class("N = 2"), "lib.a.C.N: 1 -> 2"),
    "constant that is a default": (
        "N = 1\ndef f(x=N): ...",
        "N = 2\ndef f(x=N): ...",
        "lib.a.N: 1 -> 2",
    ),
    "private constant that is a default": (
        "_N = 1\ndef f(x=_N): ...",
        "_N = 2\ndef f(x=_N): ...",
        "lib.a.f: f(x=1) -> f(x=2)",
    ),
    "lost base": (
        "class B:\n def m(self): ...\n def n(self): ...\nclass C(B): ...",
        "class B:\n def m(self): ...\n def n(self): ...\nclass C: ...",
        "lib.a.C.m: m() -> removed",
    ),
    "package": (
        {"lib/p/__init__.py": "from .b import f", "lib/p/b.py": FUNCTION},
        {"lib/p/__init__.py": None, "lib/p/b.py": None},
        "lib.p: a module -> removed",
    ),
    "re-export": (
        {"lib/__init__.py": "from .a import f", "lib/a.py": FUNCTION},
        {"lib/__init__.py": ""},
        "lib.f: f(x) -> removed",
    ),
    "listed import": (
        {"lib/b.py": "from .a import f\n__all__ = ['f']", "lib/a.py": FUNCTION},
        {"lib/b.py": ""},
        "lib.b.f: f(x) -> removed",
    ),
    "one cause under two names": (
        {"lib/__init__.py": "from .a import f", "lib/a.py": FUNCTION},
        "def f(y): ...",
        "lib.f: f(x) -> f(y)",
    ),
    "through private modules": (
        {
            "lib/a.py": "from ._b import f as g\n__all__ = ['g']",
            "lib/_b/__init__.py": "from .c import *",
            "lib/_b/c.py": FUNCTION,
        },
        {"lib/_b/c.py": "def f(): ..."},
        "lib.a.g: g(x) -> g()",
    ),
    "left out of a star import": (
        {"lib/__init__.py": "from .a import *", "lib/a.py": f"__all__ = ['f']\n{FUNCTION}"},
        f"__all__ = []\n{FUNCTION}",
        "lib.f: f(x) -> removed",
    ),
    "private base": (
        {"lib/a.py": "from . import _b\nclass D(_b.C): ...", "lib/_b.py": METHOD},
        {"lib/_b.py": in_class("pass")},
        "lib.a.D.m: m() -> removed",
    ),
}


@pytest.mark.parametrize("case", DIFFERENT)
def test_a_difference_is_reported_once(case):
    old, new, expected = DIFFERENT[case]
    assert summary(old, new) == [expected]


SAME = {
    "moved and imported": (FUNCTION, {"lib/a.py": "from .b import f", "lib/b.py": FUNCTION}),
    "moved and starred": (FUNCTION, {"lib/a.py": "from .b import *", "lib/b.py": FUNCTION}),
    "renamed with an alias": (FUNCTION, "def g(x): ...\nf = g"),
    "module to package": (FUNCTION, {"lib/a.py": None, "lib/a/__init__.py": FUNCTION}),
    "module to extension": (FUNCTION, {"lib/a.py": None, "lib/a.pyx": FUNCTION}),
    "inherited": (METHOD, "class _B:\n def m(this): ...\nclass C(_B): ..."),
    "inherited from dict": ("class C(dict):\n def get(self): ...", "class C(dict): ..."),
    "foreign base": (METHOD, "import other\nclass C(other.B): ..."),
    "object as a base": ("class C(object): ...", "class C: ..."),
    "Python 2 method": (in_class("def __unicode__(self): ..."), in_class("pass")),
    "operator that raised": (in_class("def __len__(self): raise TypeError"), in_class("pass")),
    "generated method": (METHOD, in_class("pass") + "for n in 'mn': setattr(C, n, len)"),
    "static all along": (in_class(FUNCTION), in_class("@staticmethod", FUNCTION)),
    "static now": (METHOD, in_class("@staticmethod", "def m(): ...")),
    "unused import": ("import os\nfrom lib.b import f", ""),
    "import for own use": (
        {"lib/__init__.py": "import os\nfrom .a import f\nf(1)", "lib/a.py": FUNCTION},
        {"lib/__init__.py": ""},
    ),
    "typing": ("import typing as t\nT = t.TypeVar('T')\nA = t.List[T]\nB = int | str\nS = str", ""),
    "type checking": (f"from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n {FUNCTION}", ""),
    "overloads": (
        FUNCTION,
        f"from typing import overload\n@overload\ndef f(y: int): ...\n{FUNCTION}",
    ),
    "dropped branch": (f"if NEW:\n {FUNCTION}\nelse:\n def f(y): ...", FUNCTION),
    "renamed private default": ("_A = 1\ndef f(x=_A): ...", "_B = 1\ndef f(x=_B): ..."),
    "renamed sentinel": ("_A = object()\ndef f(x=_A): ...", "_B = object()\ndef f(x=_B): ..."),
    "default moved into the body": ("def f(x=1): ...", "def f(x=None):\n if x is None: x = 1"),
    "decorator keeps the old name": (FUNCTION, "@renamed(x='y')\ndef f(y): ..."),
    "attribute to property": (in_class("x = 1"), in_class("@property", "def x(self): ...")),
    "attribute into init": (in_class("x = 1"), in_class("def __init__(self): self.x = 1")),
    "attribute set elsewhere": (
        in_class("def __init__(self): self.x = 1"),
        in_class("def __init__(self): self._reset()", "def _reset(self): self.x, self.y = 1, 2"),
    ),
    "now a dataclass": (
        in_class("def __init__(self, a): self.a = a"),
        DATACLASS + in_class("a: int"),
    ),
    "unpacked": ("A = 1\nB = 2", "A, B = 1, 2"),
    "deleted helper": ("n = 1\ndel n", ""),
    "filled later": ("T = {'a': 1}", "T = {}\nT['a'] = 1"),
    "list to tuple": ("T = [1]", "T = (1,)"),
    "version": ("__version__ = '1'\nVERSION = (1,)", "__version__ = '2'\nVERSION = (2,)"),
    "module __getattr__": (FUNCTION, "def __getattr__(name): ..."),
    "globals": (FUNCTION, "globals().update(f=len)"),
    "not in __all__": (f"__all__ = []\n{FUNCTION}", "__all__ = []"),
    "private": ("def _f(): ...\nclass _C:\n x = 1", ""),
    "private module": ({"lib/_a.py": FUNCTION}, {"lib/_a.py": None}),
    "tests": ({"lib/tests/util.py": FUNCTION}, {"lib/tests/util.py": ""}),
    "script": ({"release.py": FUNCTION}, {"release.py": ""}),
    "does not parse": (FUNCTION, "def f(:"),
    "did not parse": ("def f(:", ""),
    "circles": (FUNCTION, "f = g\ng = f\nfrom .a import *\nclass C(C): ..."),
    "huge value": ("N = 1", "N = 'a' * 1000000000000"),
}


@pytest.mark.parametrize("case", SAME)
def test_no_false_alarm(case):
    assert summary(*SAME[case]) == []


def test_lines_are_those_of_the_patched_file():
    old = "def f(): ...\ndef g(): ...\ndef h(x): ...\n"
    new = "import os\nimport re\ndef f(): ...\ndef h(y): ...\n"
    places = [(found.kind, found.file, found.line) for found in compare(old, new)]
    assert places == [("api", "lib/a.py", 4)] * 2


def test_no_code_is_run_and_no_link_is_followed(tmp_path):
    marker, outside = tmp_path / "ran", tmp_path / "outside.py"
    outside.write_text("")
    code = f"open({str(marker)!r}, 'w')\n"
    assert compare(code + FUNCTION, code)
    link = {"lib/a.py": File(bytes(outside), LINK)}
    assert api_differences(files_of({"lib/a.py": FUNCTION}), link) == []
    assert not marker.exists()


def test_griffe_is_not_imported_until_a_module_changes():
    code = "import sys, failfirst.languages.python.public_api as api\n"
    code += "assert api.api_differences(None, {}) == [] and 'griffe' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_real_project(tmp_path):
    private = {"stats/_round.py": FUNCTION, "stats/b.py": "from ._round import f\n__all__ = ['f']"}
    with opened(make_repo(tmp_path, STATS | private)) as project:
        found = api_differences(project, as_changes({"stats/_round.py": "def f(): ..."}))
    assert [(one.call, one.file) for one in found] == [("stats.b.f", "stats/_round.py")]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (FUNCTION, ""),
        (FUNCTION, "def f(y): ..."),
        (FUNCTION, "def f(x, y): ..."),
        (FUNCTION, "def f(*, x): ..."),
        ("def f(x=1): ...", FUNCTION),
        ("def f(x=1): ...", "def f(x=2): ..."),
        (METHOD, in_class("pass")),
        (in_class("def m(self, a, b): ..."), in_class("def m(self, b, a): ...")),
        (in_class("def __init__(self, a, b): ..."), in_class("def __init__(self, b, a): ...")),
        ("N = 1", "N = 2"),
        ("import enum\nclass E(enum.Enum): A = 1", "import enum\nclass E(enum.Enum): A = 2"),
    ],
)
def test_a_reproduction_passes_before_and_fails_after(old, new, monkeypatch):
    (found,) = compare(old, new)

    def run_on(source):
        package, module = ModuleType("lib"), ModuleType("lib.a")
        package.a = module
        exec(source, vars(module))
        monkeypatch.setitem(sys.modules, "lib", package)
        monkeypatch.setitem(sys.modules, "lib.a", module)
        exec(f"{found.reproduction.code}\n{found.reproduction.name}()", {})

    run_on(old)
    with pytest.raises(AssertionError):
        run_on(new)
