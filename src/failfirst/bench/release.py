"""Building a benchmark task's checkout and virtual environment from a release on PyPI.

None of the downloaded code runs outside the sandbox.

A task is one bug. Its row in the benchmark's file can name a release that has the bug, so that no
container image is needed.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from failfirst.bench.index import Index, unpack
from failfirst.bench.task import Release
from failfirst.errors import SetupError
from failfirst.languages.python.checkout import CONVENTIONS
from failfirst.languages.python.project import open_project
from failfirst.settings import SandboxName, Settings
from failfirst.workspace import files
from failfirst.workspace.checkout import Checkout
from failfirst.workspace.git import git

_INSTALL = ("-m", "pip", "install", "--no-index", "--no-deps", "--disable-pip-version-check")
# The folder, inside the sandbox's copy of a requirement, that pip installs that requirement into.
_BUILT = "failfirst-built/"


def build_release(release: Release, repo: Path, venv: Path, sandbox: SandboxName) -> None:
    """Unpack the release into `repo` as a git repository, and install its requirements into a new
    `venv`. Raises SetupError."""
    _run(_find_python(release.python), "-I", "-m", "venv", venv)
    python, site = venv / "bin/python", venv / f"lib/python{release.python}/site-packages"
    with tempfile.TemporaryDirectory(dir=repo.parent) as folder:
        scratch = Path(folder)
        index = Index(python, scratch / "downloads")
        unpack(index.source(release), scratch / "project").rename(repo)
        needed = [index.requirement(pin) for pin in release.requirements]
        # All at once: a wheel's .pth file runs whenever this interpreter next starts.
        if wheels := [file for file in needed if file.suffix == ".whl"]:
            _run(python, "-I", *_INSTALL, "--isolated", *wheels)
        for number, archive in enumerate(file for file in needed if file not in wheels):
            _install_source(unpack(archive, scratch / str(number)), python, site, sandbox)
    imported_from = repo / "src" if (repo / "src").is_dir() else repo
    (site / "failfirst-project.pth").write_text(f"{imported_from}\n")
    # Tracked, so that no generated or ignored file of the release is left out of the base.
    git(repo, "init", "-q", "--template=")
    git(repo, "-c", "core.compression=0", "add", "--all", "--force")


def _install_source(source: Path, python: Path, site: Path, sandbox: SandboxName) -> None:
    """Build a requirement that has no wheel in the sandbox, and copy the result into `site`."""
    settings = Settings(
        python=str(python), runner="unittest", sandbox=sandbox, allow_network=False, image=None
    )
    command = [str(python), *_INSTALL, "--no-build-isolation", "--no-compile", "-t", _BUILT, "."]
    checkout = Checkout(source, source, is_repository=False, conventions=CONVENTIONS)
    with open_project(checkout, settings) as project:
        with project.workspaces.open() as workspace:
            done = workspace.run(command)
            made = workspace.changes(products=True)
    if done.exit_code:
        raise SetupError(
            f"{source.name} has no wheel, and does not build: {done.output.strip()[-1000:]}",
            "Add what its build needs to the row's requirements, or pin a version with a wheel.",
        )
    for path, file in made.items():
        if file and file.mode != files.LINK and path.startswith(_BUILT):
            files.save(site, path.removeprefix(_BUILT), file)


def _find_python(version: str) -> Path:
    """Return an interpreter for a version such as "3.9": this one, pyenv's, uv's or one on PATH."""
    if version == "{}.{}".format(*sys.version_info):
        return Path(sys.executable)
    name = f"python{version}"
    homes = (
        (os.environ.get("PYENV_ROOT", "~/.pyenv"), f"versions/{version}.*"),
        (os.environ.get("UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python"), f"*-{version}.*"),
    )
    managed = [p for top, glob in homes for p in Path(top).expanduser().glob(f"{glob}/bin/{name}")]
    # These come first, since what PATH has may be only a version manager's shim.
    if found := max(managed, default=None) or shutil.which(name):
        return Path(found)
    raise SetupError(
        f"This release needs Python {version}, which is not on PATH, in pyenv or in uv.",
        f"Install it, as with `uv python install {version}`.",
    )


def _run(*argv: str | Path) -> None:
    """Run a command that sets up the virtual environment. Raises SetupError if it fails."""
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        output = (done.stdout + done.stderr).decode(errors="replace").strip()[-1000:]
        raise SetupError(
            f"The release's venv could not be made: {output}",
            f"Check that {argv[0]} has venv and pip, and that the row's pins suit it.",
        )
