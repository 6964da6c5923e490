"""What a complete verdict costs on real fixes, beside the project's test command and testmon."""

import json
import os
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from workshop import Pair, Watched, Workshop, timed

NO_NETWORK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
TESTMON = "pytest-testmon==2.1.3"
EMPTY_STARTS = 8
# packaging imports this in tests that it deselects, so without it the suite does not load whole.
ALSO_NEEDED = {"pypa/packaging": ["hypothesis"]}


def pairs(shop: Workshop) -> Iterator[Pair]:
    if not (shop.history or shop.bugs):
        print("`verdicts` needs --history with --clones, or --bugs.", file=sys.stderr)
    rows = _rows(shop.history) if shop.history else []
    for row in rows:
        if row["kind"] == "fix+test":
            yield from _commit(shop, row, row["commit"], with_record=False)
        elif row["repo"] == "pypa/packaging":
            yield from _commit(shop, row, row["fixed_by"], with_record=True)
    if shop.bugs:
        yield from _django(shop)


def _rows(file: Path) -> list[dict]:
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def _needs(row: dict) -> list[str]:
    return [*row["needs"].split(), *ALSO_NEEDED.get(row["repo"], ())]


def _check(shop: Workshop, repo: Path, python: Path, patch: Path, **env: str) -> Watched:
    arguments = ["check", "--patch", patch, "--accept-changed"]
    arguments += ["--strength-time", "0", "--compare-time", "0"]
    run = shop.failfirst(repo, *arguments, python=python, env=os.environ | env)
    assert run.record["complete"], run.record
    return run


def _commit(shop: Workshop, row: dict, commit: str, *, with_record: bool) -> Iterator[Pair]:
    """Judge one commit of a pytest project, with failfirst's caches empty."""
    name = row["repo"].partition("/")[2]
    repo, patch = shop.folder / f"{name}-history", shop.folder / "fix.patch"
    shutil.rmtree(repo, ignore_errors=True)
    timed(["git", "clone", "-q", shop.clones / name, repo])
    timed(["git", "-C", repo, "checkout", "-q", f"{commit}^"])
    patch.write_bytes(timed(["git", "-C", repo, "diff", "--binary", "HEAD", commit]).output)
    python = shop.venv(f"{name}-venv", [*_needs(row), "-e", repo]) / "python"

    with tempfile.TemporaryDirectory(dir=shop.folder) as scratch:
        folders = {"XDG_CACHE_HOME": f"{scratch}/cache", "XDG_DATA_HOME": f"{scratch}/data"}
        cold = _check(shop, repo, python, patch, **folders)
        copy = shutil.copytree(repo, Path(scratch, "copy"), symlinks=True)
        timed(["git", "-C", copy, "apply", patch])
        suite = _pytest(copy, python)
        (copy / "tests/test_nothing.py").touch()
        empty = median(_pytest(copy, python, "tests/test_nothing.py") for _ in range(3))
        work = f"Cold caches, {name} {commit[:8]} ({cold.megabytes:.0f} MB)"
        beside = f"its suite ({suite:.3g} s) times 1.1, plus {EMPTY_STARTS} empty starts"
        yield Pair(work, cold.timed.seconds, 1.1 * suite + EMPTY_STARTS * empty, beside, 1)
        if not with_record:
            return

        built = shop.failfirst(repo, "record", python=python, env=os.environ | folders)
        work = f"Building the record, {name} ({built.megabytes:.0f} MB)"
        yield Pair(work, built.timed.seconds, suite, "its suite", 1.5)
        warm = _check(shop, repo, python, patch, **folders, FAILFIRST_QUICK_SUITE_TIME="0")
        testmon = _testmon(shop, row, shutil.copytree(repo, Path(scratch, "testmon")), patch)
        work = f"With the record, {name}: {_how_many(warm)} ({warm.megabytes:.0f} MB)"
        yield Pair(work, warm.timed.seconds, testmon, "testmon", 1)


def _pytest(repo: Path, python: Path, *arguments: str) -> float:
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": f"{repo}/src", "LANG": "C.UTF-8"}
    command = [*NO_NETWORK, python, "-m", "pytest", "-q", *arguments]
    return timed(command, cwd=repo, env=env, accept=(0, 1, 5)).seconds


def _testmon(shop: Workshop, row: dict, repo: Path, patch: Path) -> float:
    """Return how long testmon takes on the patch, once it has seen the base."""
    python = shop.venv("testmon-venv", [*_needs(row), TESTMON]) / "python"
    # Without this option, a -m in the project's settings turns testmon's selection off.
    _pytest(repo, python, "--testmon-forceselect")
    timed(["git", "-C", repo, "apply", patch])
    return _pytest(repo, python, "--testmon-forceselect")


def _how_many(run: Watched) -> str:
    existing = run.record["check"]["existing"]
    return f"{existing['ran']:,} of {existing['total']:,} tests"


def _django(shop: Workshop) -> Iterator[Pair]:
    """Judge Django's real fixes. Those for one release share a checkout and its record."""
    by_release = defaultdict(list)
    for row in _rows(shop.bugs / "instances.jsonl"):
        if row["repo"] == "django/django":
            by_release[row["release"]["version"]].append(row)
    shares = []
    for release in shop.releases or by_release:
        rows, folder = by_release[release], shop.folder / f"django-{release}"
        if not folder.exists():
            instances, first = shop.bugs / "instances.jsonl", rows[0]["instance_id"]
            timed([sys.executable, shop.bugs / "checkout.py", instances, first, folder])
        repo, python = folder / "repo", folder / "venv/bin/python"
        # Each takes minutes, and needs one core.
        with ThreadPoolExecutor() as pool:
            plain = pool.submit(_django_suite, folder, rows[0]["release"])
            built = shop.failfirst(repo, "record", "--rebuild", python=python)
        suite = plain.result()
        work = f"Building the record, Django {release} ({built.megabytes:.0f} MB)"
        yield Pair(work, built.timed.seconds, suite, "its suite", 1.5)
        for row in rows:
            (patch := folder / "fix.patch").write_text(row["patch"] + row["test_patch"])
            run = _check(shop, repo, python, patch)
            shares.append(run.timed.seconds / suite)
            work = f"With the record, {row['instance_id']}: {_how_many(run)}"
            yield Pair(
                f"{work} ({run.megabytes:.0f} MB)", run.timed.seconds, suite, "its suite", 0.15
            )
            print(*run.record["notes"], file=sys.stderr)
    yield Pair(
        f"The median of these {len(shares)} fixes", median(shares), 1, "the suite", 0.15, "runs"
    )


def _django_suite(folder: Path, release: dict) -> float:
    shutil.rmtree(copy := folder / "copy", ignore_errors=True)
    shutil.copytree(folder / "repo", copy, symlinks=True)
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(copy), **release["env"]}
    command = [*NO_NETWORK, folder / "venv/bin/python", *release["test_command"]]
    return timed(command, cwd=copy, env=env, accept=(0, 1)).seconds
