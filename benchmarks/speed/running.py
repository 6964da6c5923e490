"""What running tests costs in failfirst, beside running them by hand."""

import ast
import difflib
import json
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from workshop import Pair, Workshop, timed

from failfirst.agents.tools.testing import RunTestsTool
from failfirst.languages.python.checkout import find_checkout
from failfirst.languages.python.project import open_project
from failfirst.settings import Settings
from failfirst.workspace.files import File

REPEATS, MUTANTS = 5, 20


@dataclass(frozen=True)
class Subject:
    """The base has `function` emptied and lacks the file of `test`. The patch puts both back."""

    name: str
    source: str
    function: str
    test: str


SUBJECTS = [
    Subject(
        "django",
        "django/utils/numberformat.py",
        "format",
        "tests/utils_tests/test_numberformat.py::TestNumberFormat::test_format_number",
    ),
    Subject(
        "sympy",
        "sympy/ntheory/digits.py",
        "digits",
        "sympy/ntheory/tests/test_digits.py::test_digits",
    ),
]


def pairs(shop: Workshop) -> Iterator[Pair]:
    for subject in SUBJECTS:
        yield from _pairs(shop, subject)


def _pairs(shop: Workshop, subject: Subject) -> Iterator[Pair]:
    repo, name = shop.project(subject.name), subject.name
    ours, command = _repeated(shop, repo, subject)
    copying, cold = (
        median(side)
        for side in zip(*(_cold(shop, repo, command) for _ in range(REPEATS)), strict=True)
    )
    yield Pair(f"A repeated test, {name}", ours, copying + cold, "a copy and a cold run", 0.25)

    broken, patch = _copy(repo, shop.folder / f"{name}-broken"), shop.folder / "fix.patch"
    patch.write_text(_break(broken, subject))
    check = ["check", "--patch", patch, "--regression-time", "10", "--strength-time", "30"]
    record = shop.failfirst(broken, *check, "--compare-time", "0").record
    events = map(json.loads, Path(record["out"], "events.jsonl").read_bytes().splitlines())
    began = next(e["seconds"] for e in events if e.get("name") == "measure the strength")
    strength = record["check"]["strength"]
    each = (record["seconds"] - began) / (strength["mutants"] + strength["hunks"])
    beside = f"{MUTANTS} cold runs"
    yield Pair(f"{MUTANTS} mutants, {name}", MUTANTS * each, MUTANTS * cold, beside, 0.4)


def _repeated(shop: Workshop, repo: Path, subject: Subject) -> tuple[float, str]:
    """The agent's own tool, with an edit to the source before each call."""
    settings, seconds = Settings(python=str(shop.python)), []
    with (
        open_project(find_checkout(repo), settings) as project,
        project.workspaces.open() as workspace,
    ):
        testing, source = RunTestsTool(project, workspace, lambda: 600), (repo / subject.source)
        for number in range(REPEATS + 1):
            workspace.write(subject.source, File(source.read_bytes() + b"EDIT = %d\n" % number))
            started = time.monotonic()
            said = testing.run_tests([subject.test])
            seconds.append(time.monotonic() - started)
            assert said.startswith("1 passed"), said
        return median(seconds[1:]), project.runner.command([subject.test])


def _cold(shop: Workshop, repo: Path, command: str) -> tuple[float, float]:
    shutil.rmtree(copy := shop.folder / "copy", ignore_errors=True)
    copying = timed(["cp", "-a", repo, copy]).seconds
    return copying, timed(command, shell=True, cwd=copy, env=_variables(shop, copy)).seconds


def _break(repo: Path, subject: Subject) -> str:
    """Returns the patch that mends it."""
    tests = subject.test.partition("::")[0]
    source, test = ((repo / path).read_text().splitlines(True) for path in (subject.source, tests))
    tree = ast.parse("".join(source))
    function = next(node for node in tree.body if getattr(node, "name", "") == subject.function)
    emptied = list(source)
    emptied[function.body[1].lineno - 1 : function.end_lineno] = ["    return ''\n"]
    (repo / subject.source).write_text("".join(emptied))
    (repo / tests).unlink()
    fix = difflib.unified_diff(emptied, source, f"a/{subject.source}", f"b/{subject.source}")
    return "".join([*fix, *difflib.unified_diff([], test, "/dev/null", f"b/{tests}")])


def _copy(repo: Path, to: Path) -> Path:
    shutil.rmtree(to, ignore_errors=True)
    return shutil.copytree(repo, to, symlinks=True)


def _variables(shop: Workshop, repo: Path) -> dict[str, str]:
    return {
        "PATH": f"{shop.python.parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(repo),
        "PYTHONHASHSEED": "0",  # or sympy's runner would start a second interpreter
        "DJANGO_TEST_PROCESSES": "1",
    }
