"""A disk that fills gives the right answer or none."""

import json
import random
import subprocess
import sys

import pytest
from ordeals import ANSWERS, FAILFIRST, RESUMED, ROUNDS, require_readable, require_the_right_answer
from projects import SANDBOX, STATS, fingerprint, git, make_repo
from verdicts import BUGGY, FIXED, SOURCE, TESTS, patch_of, with_even_test

pytestmark = pytest.mark.stress
PLACES = ("--out", "XDG_DATA_HOME", "XDG_CACHE_HOME", "TMPDIR")
EVERY_PAIR = [(name, place) for name in ANSWERS for place in PLACES]
USUAL_PAIRS = [
    *(("check", place) for place in PLACES),
    *(("repro", "XDG_CACHE_HOME"), ("fix", "--out"), ("bench", "--out"), ("prompt run", "--out")),
    *(("fix --agent", "XDG_CACHE_HOME"), ("train eval", "XDG_CACHE_HOME")),
]


def require_a_full_disk(ended):
    assert ended.returncode == 3, ended.stdout[:2000] + ended.stderr
    assert "Traceback" not in ended.stderr
    assert "is full" in ended.stdout or "No space left" in ended.stdout, ended.stdout[:3000]


@pytest.mark.parametrize("number", ROUNDS)
@pytest.mark.parametrize(("name", "place"), EVERY_PAIR if len(ROUNDS) > 1 else USUAL_PAIRS)
def test_a_disk_that_fills_is_never_an_answer(
    site, disk, tmp_path, name, place, number, record_property
):
    rng = random.Random(f"{name} {place} {number}")
    where = {"prefix": disk.prefix(site.folder), "variables": {place.strip("-"): disk.path}}
    started, out = site.under_way(name, rng, disk.path if place == "--out" else tmp_path, **where)
    disk.fill(but=rng.choice([0, 0, 4096, 3 * 4096]))
    ended = started.end()
    record_property("ending", ended.returncode)
    site.require_no_trace(besides=[disk.holder.pid])
    require_readable(name, disk.copy(out, tmp_path / "copy"))
    if ended.returncode == 0:
        require_the_right_answer(name, ended)
        return
    require_a_full_disk(ended)
    disk.clear()  # and nothing half written may spoil the next run
    resume = ["--resume"] * (name in RESUMED)
    require_the_right_answer(name, site.start(name, "--out", out, *resume, **where).end())


@pytest.mark.parametrize("place", PLACES[:3])
def test_a_disk_that_is_full_from_the_start(site, disk, tmp_path, place):
    disk.fill()
    out = (disk.path if place == "--out" else tmp_path) / "out"
    where = {"prefix": disk.prefix(site.folder), "variables": {place.strip("-"): disk.path}}
    ended = site.start("check", "--out", out, **where).end()
    require_a_full_disk(ended)
    assert str(disk.path) in json.loads(ended.stdout)["reason"]
    require_readable("check", disk.copy(out, tmp_path / "copy"))


def on(disk, folder, *command, **options):
    command = [*disk.prefix(folder), *command]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def test_a_test_that_runs_out_of_room_and_tidies_up_has_not_failed(disk, tmp_path):
    """Only the base needs so much room, so this would pass for a test that shows the fix."""
    hungry = "import tempfile\nwith tempfile.TemporaryFile() as f:\n    f.write(bytes(2**27))\n"
    test = "import stats.averages as a\n\n\ndef test_room():\n    exec(a.SCRIPT)\n"
    repo = make_repo(tmp_path / "repo", STATS | {SOURCE: f"{BUGGY}SCRIPT = {hungry!r}\n"})
    patch = patch_of(repo, {SOURCE: f"{BUGGY}SCRIPT = ''\n", "tests/test_room.py": test})
    check = [FAILFIRST, "check", "--patch=-", "--python", sys.executable, "--sandbox", SANDBOX]
    cache = f"XDG_CACHE_HOME={disk.path}"
    require_a_full_disk(on(disk, repo, cache, *check, "--json", input=patch.decode()))


def test_bytecode_that_did_not_fit_is_not_kept(disk):
    from failfirst.languages.python.running.bytecode import _COMPILE

    (disk.seen / "large.py").write_text(f"TEXT = {'x' * 20_000!r}\n")
    disk.fill(but=4096)
    done = on(disk, disk.path, sys.executable, "-c", _COMPILE, ".", input="large.py")
    assert (done.stdout, list(disk.seen.rglob("*.pyc"))) == ("", [])


def test_apply_loses_no_file_of_a_checkout_on_a_full_disk(disk, tmp_path):
    larger = {SOURCE: FIXED + "#\n" * 5000, TESTS: with_even_test()}
    patch = patch_of(repo := make_repo(tmp_path / "repo", STATS), larger)
    git(repo, "clone", "-q", repo, tmp_path / "clone")
    assert on(disk, tmp_path, "cp", "-r", "clone", disk.path).returncode == 0
    disk.fill()
    before = fingerprint(disk.seen / "clone")
    code = "import sys, pathlib; from failfirst.workspace import apply; "
    code += "from failfirst.languages.python import checkout; "
    code += "apply.apply_patch(checkout.find_checkout(pathlib.Path()), sys.stdin.buffer.read())"
    done = on(disk, disk.path / "clone", sys.executable, "-c", code, input=patch.decode())
    assert "DiskFull" in done.stderr
    assert fingerprint(disk.seen / "clone") == before


@pytest.mark.parametrize("form", ["", "--json"])
def test_an_answer_that_cannot_be_written_is_exit_3(site, disk, form):
    disk.fill()
    line = f'"$0" prompt lint v1.yaml {form} >"$1/answer" 2>&1'
    assert on(disk, site.folder, "sh", "-c", line, FAILFIRST, disk.path).returncode == 3
