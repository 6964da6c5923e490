"""failfirst as a user would install it, far from this checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import instances
import pytest
from chat_server import ChatServer
from projects import SANDBOX, STATS, git, make_repo
from verdicts import FIXED, SOURCE, patch_of

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[2]
PINS = ROOT / "constraints.txt"
PROJECT = ["--python", sys.executable, "--sandbox", SANDBOX]
REPORT = "Even median\n\n`median([1, 2])` returns 2 instead of 1.5.\n"


def call(*command, code=0, variables=(), **options):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env |= dict(variables)
    done = subprocess.run(command, capture_output=True, text=True, env=env, check=False, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """What the next commit would hold."""
    listed = git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    files = {name: (ROOT / name).read_bytes() for name in listed.split("\0") if is_file(name)}
    return make_repo(tmp_path_factory.mktemp("clone"), files)


def is_file(name):
    return (ROOT / name).is_file()


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    """Built from the source distribution, so that is checked too."""
    folder = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "build", "--outdir", folder, clone)
    [file] = folder.glob("*.whl")
    return file


@pytest.fixture(scope="module")
def git_url(clone):
    return f"git+{clone.as_uri()}"


def with_pip(source, folder):
    call(sys.executable, "-m", "venv", folder)
    call(folder / "bin/pip", "install", "-c", PINS, source)


def with_uv(source, folder):
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    options = ["--python", sys.executable, "--compile-bytecode", "-c", PINS]
    call(sys.executable, "-m", "uv", "tool", "install", *options, source, variables=places)


@pytest.fixture(
    scope="module",
    params=[(how, source) for how in (with_pip, with_uv) for source in ("wheel", "git_url")],
    ids=lambda pair: f"{pair[1]} {pair[0].__name__}",
)
def failfirst(request, tmp_path_factory):
    install, source = request.param
    install(request.getfixturevalue(source), folder := tmp_path_factory.mktemp("installed"))
    return folder / "bin/failfirst"


def test_every_file_of_the_package_ships_and_nothing_else(wheel, clone):
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert shipped == set(git(clone / "src", "ls-files").splitlines())
    assert {"failfirst/py.typed", "failfirst/repro/prompts/system.md"} <= shipped


def test_it_reproduces_a_bug_and_proves_its_fix(failfirst, tmp_path):
    repo, out = make_repo(tmp_path / "repo", STATS), tmp_path / "run"
    (patch := tmp_path / "fix.patch").write_bytes(patch_of(repo, {SOURCE: FIXED}))
    call(failfirst, "repro", "-", "--out", out, *PROJECT, input=REPORT, cwd=repo)
    said = call(failfirst, "check", "--patch", patch, "--tests", out, *PROJECT, cwd=repo)
    assert said.startswith("Proven: an independent test fails")


def test_it_lints_its_own_example(failfirst, tmp_path):
    call(failfirst, "prompt", "init", cwd=tmp_path)
    said = call(failfirst, "prompt", "lint", "spec.yaml", "--strict", cwd=tmp_path)
    assert said == "spec.yaml: no findings.\n"


def test_it_talks_to_a_model(failfirst, tmp_path):
    """The client is imported only when a model is named, so nothing above would miss a part."""
    repo, report = make_repo(tmp_path, instances.FILES), instances.BUGS["stats__mean-1"].report
    with ChatServer(then=instances.model) as server:
        model = ["--model", "scripted", "--base-url", server.url]
        said = call(failfirst, "repro", "-", *model, *PROJECT, "--json", input=report, cwd=repo)
    assert json.loads(said)["method"] == "model"


@pytest.mark.parametrize(
    ("extra", "line"),
    [
        ("mcp", "mcp"),
        ("train", "train eval rows.jsonl --role tester --model ./weights --out run --json"),
        ("ray", "bench repro rows.jsonl --no-model --executor ray --out run --json"),
        ("datasets", "bench repro rows.parquet --no-model --out run --json"),
    ],
)
def test_what_needs_an_extra_names_it(failfirst, tmp_path, extra, line):
    instances.write_rows(tmp_path / "rows.jsonl", [instances.ROW])
    (tmp_path / "rows.parquet").touch()
    command = [failfirst, *line.split()]
    done = subprocess.run(command, cwd=tmp_path, input="", capture_output=True, text=True)
    assert (done.returncode, f"[{extra}]" in done.stderr) == (3, True), done.stderr
