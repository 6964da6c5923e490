"""Compare the tests that failfirst selects with a full run of plain pytest, over many changes.

    python benchmarks/selection_safety.py CLONE PYTHON [--commits N] [--edits N] [-- ARGUMENT ...]

CLONE is a throwaway clone, in which commits are checked out. PYTHON has its test dependencies, and
each ARGUMENT goes to pytest. The last N commits are tried in order, while the record follows them
from base to base. Then come N random edits to functions, constants, class attributes and data.
A miss is a test whose outcome changes and that was not selected. Any miss gives exit code 1.
"""

import argparse
import ast
import contextlib
import json
import random
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from failfirst.jobs.record import run_record
from failfirst.judge.outcomes import without_case
from failfirst.judge.running.cached_runner import CachedRunner
from failfirst.judge.running.selected import run_affected, run_changed_files
from failfirst.judge.running.table_filler import TableFiller
from failfirst.judge.table.runs import BASE, Purpose, Tree
from failfirst.languages.python.checkout import find_checkout
from failfirst.languages.python.project import PythonProject, open_project
from failfirst.protocols import CannotSelect, Kind
from failfirst.settings import Settings
from failfirst.workspace.files import Changes, File

SECONDS_FOR_A_RUN = 60
PLUGIN = """
import json, os
def pytest_runtest_logreport(report):
    with open(os.environ["OUTCOMES"], "a") as file:
        print(json.dumps([report.nodeid, report.when + " " + report.outcome]), file=file)
"""
OPPOSITES = {
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.Lt: ast.GtE,
    ast.GtE: ast.Lt,
    ast.Gt: ast.LtE,
    ast.LtE: ast.Gt,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}


class Oracle:
    """Plain pytest, in the clone itself and with no network."""

    def __init__(self, clone: Path, python: str, arguments: list[str], scratch: Path) -> None:
        self._clone, self._scratch = clone, scratch
        (scratch / "outcomes_plugin.py").write_text(PLUGIN)
        self._command = [
            "unshare",
            "-rn",
            python,
            "-B",
            "-m",
            "pytest",
            "-q",
            "--tb=no",
            *arguments,
        ]
        self._command += ["-p", "outcomes_plugin", "-p", "no:cacheprovider"]
        self._command += ["--continue-on-collection-errors"]

    def outcomes(self, changes: Changes) -> dict[str, Counter]:
        """Return, for each test function, how many of its cases ended in each way."""
        (log := self._scratch / "outcomes").write_text("")
        import_path = f"{self._scratch}:{self._clone}/src:{self._clone}"
        env = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": str(self._scratch)}
        env |= {"PYTHONPATH": import_path, "PYTHONHASHSEED": "0", "OUTCOMES": str(log)}
        with self._applied(changes), contextlib.suppress(subprocess.TimeoutExpired):
            options = {"capture_output": True, "stdin": subprocess.DEVNULL}
            subprocess.run(
                self._command, cwd=self._clone, env=env, timeout=SECONDS_FOR_A_RUN, **options
            )
        found: dict[str, Counter] = {}
        for test, outcome in map(json.loads, log.read_text().splitlines()):
            found.setdefault(without_case(test), Counter())[outcome] += 1
        return found

    def changed(self, before: dict[str, Counter], changes: Changes) -> set[str]:
        """Return the functions that end in another way with the changes, or that are new."""
        return {name for name, now in self.outcomes(changes).items() if before.get(name) != now}

    @contextlib.contextmanager
    def _applied(self, changes: Changes) -> Iterator[None]:
        for path, file in changes.items():
            (self._clone / path).parent.mkdir(parents=True, exist_ok=True)
            if file:
                (self._clone / path).write_bytes(file.data)
            else:
                (self._clone / path).unlink()
        try:
            yield
        finally:
            git(self._clone, "checkout", "-q", "--", ".")
            git(self._clone, "clean", "-fdq")


def git(clone: Path, *arguments: str) -> bytes:
    return subprocess.run(["git", "-C", clone, *arguments], capture_output=True, check=True).stdout


def selected(project: PythonProject, changes: Changes) -> set[str]:
    """Return the functions that `check` would run before it looked at any outcome."""
    if project.selector.is_unread(changes):
        return set()
    selection = project.selector.select(changes)
    assert selection is not None
    runner = CachedRunner(project.base, project.workspaces, project.runner)
    filler, patched = TableFiller(runner, project.settings.timeout), Tree.of(changes)
    runs = [run_affected(filler, selection, BASE, patched).after]
    for tree in (BASE, patched):
        filler.collect(tree, Purpose.LIST_SUITE)
    runs += run_changed_files(filler, selection, patched)
    suite = filler.table.suite(patched)
    return {without_case(test) for test in suite if any(run.request.covers(test) for run in runs)}


def compare(
    project: PythonProject, oracle: Oracle, before: dict[str, Counter], changes: Changes
) -> dict:
    """Return one row of results. If the whole suite runs, nothing can be missed."""
    try:
        chosen = selected(project, changes)
    except CannotSelect as reason:
        return {"all_run": str(reason)}
    changed = oracle.changed(before, changes)
    if missed := changed - chosen:
        # A flaky test changes by itself, so a miss has to show a second time.
        missed &= oracle.changed(oracle.outcomes({}), changes)
    share = len(chosen) / len(before)
    return {"share": round(share, 3), "changed": len(changed), "missed": sorted(missed)}


def changed_node(node: ast.AST) -> str | None:
    """Return other code to put in the place of a node, if it is of a kind that is edited."""
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        opposite = OPPOSITES[type(node.ops[0])]()
        return ast.unparse(ast.Compare(node.left, [opposite], node.comparators))
    if isinstance(node, ast.Return) and node.value:
        return "return None"
    if isinstance(node, ast.Constant) and node.value is not Ellipsis:
        if isinstance(node.value, str):
            return repr(node.value[:-1] or "x")
        if isinstance(node.value, bool | None):
            return repr(not node.value)
        return repr(node.value + 1) if isinstance(node.value, int | float) else None
    return None


def editable_nodes(node: ast.AST, kind: str) -> Iterator[tuple[str, ast.AST]]:
    for field, value in ast.iter_fields(node):
        children = value if isinstance(value, list) else [value]
        for child in children if field not in ("annotation", "returns") else ():
            is_docstring = isinstance(child, ast.Expr) and isinstance(child.value, ast.Constant)
            if not isinstance(child, ast.AST) or is_docstring or isinstance(child, ast.JoinedStr):
                continue
            if changed_node(child):
                yield kind, child
            if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
                yield from editable_nodes(child, "mutant")
            elif isinstance(child, ast.ClassDef) and kind != "mutant":
                yield from editable_nodes(child, "class attribute")
            else:
                yield from editable_nodes(child, kind)


def with_node_changed(source: bytes, node: ast.AST) -> bytes:
    lines = source.splitlines(keepends=True)
    start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
    end = sum(map(len, lines[: node.end_lineno - 1])) + node.end_col_offset
    return source[:start] + changed_node(node).encode() + source[end:]


def random_edits(
    project: PythonProject, count: int, seed: int
) -> Iterator[tuple[str, str, Changes]]:
    """Yield each edit's kind, place and changes. Half of them are mutants of functions."""
    chance, base = random.Random(seed), project.base
    places: dict[str, list] = {}
    for path in project.layout.modules(Kind.SOURCE):
        if project.packages.module(path) and path.startswith("src/"):
            for kind, node in editable_nodes(ast.parse(base.read(path).data), "constant"):
                places.setdefault(kind, []).append((path, node))
    for path in sorted(base.paths):
        if path.startswith(("src/", "tests/")) and not path.endswith((".py", ".pyi", ".typed")):
            places.setdefault("data file", []).append((path, None))
    others = sorted(places.keys() - {"mutant"})
    for number in range(count):
        kind = "mutant" if number % 2 else others[number // 2 % len(others)]
        path, node = chance.choice(places[kind])
        old = base.read(path)
        data = with_node_changed(old.data, node) if node else old.data[: len(old.data) // 2]
        yield kind, f"{path}:{node.lineno}" if node else path, {path: File(data, old.mode)}


def rows(arguments: argparse.Namespace, for_pytest: list[str], scratch: Path) -> Iterator[dict]:
    clone = arguments.clone.resolve()
    oracle = Oracle(clone, arguments.python, for_pytest, scratch)
    given = {"python": arguments.python, "record_dir": str(scratch), "quick_suite_time": 0}
    given |= {"test_command": shlex.join(["python", "-m", "pytest", *for_pytest]), "timeout": 30}
    history = git(clone, "rev-list", "--first-parent", f"-{arguments.commits + 1}", "HEAD")
    commits = history.decode().split()[::-1]
    for commit, following in zip(commits, [*commits[1:], None], strict=True):
        git(clone, "checkout", "-q", commit)
        recorded = run_record(clone, given)
        before = oracle.outcomes({})
        with open_project(find_checkout(clone), Settings(**given)) as project:
            if following:
                changes = project.base.changes(git(clone, "diff", "--binary", commit, following))
                row = {"kind": "commit", "place": following[:8], "recorded": recorded.tests_run}
                yield row | compare(project, oracle, before, changes)
                continue
            for kind, place, changes in random_edits(project, arguments.edits, arguments.seed):
                yield {"kind": kind, "place": place} | compare(project, oracle, before, changes)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clone", type=Path)
    parser.add_argument("python")
    parser.add_argument("--commits", type=int, default=10)
    parser.add_argument("--edits", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments = parser.parse_args(sys.argv[1:end])
    found = []
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows(arguments, sys.argv[end + 1 :], Path(scratch)):
            print(json.dumps(row), flush=True)
            found.append(row)
    with_selection = [row for row in found if "share" in row]
    misses = sum(bool(row["missed"]) for row in with_selection)
    with_effect = sum(bool(row["changed"]) for row in with_selection)
    print(
        f"{len(found)} changes. Tests were left out for {len(with_selection)}, of which "
        f"{with_effect} change an outcome. Misses: {misses}."
    )
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
