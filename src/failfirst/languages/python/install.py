"""--install for a Python project: a virtual environment that uv builds in failfirst's cache.

uv works on a copy of the base (the project before the patch), and installs the project itself as
editable, so that its metadata and entry points exist. The copy is then deleted, and the editable
install is pointed at the user's checkout. From there on the environment is like one that the user
made: the sandbox mounts the code under test at the checkout's path.
"""

import os
import re
import shutil
from pathlib import Path, PurePosixPath

import uv

from failfirst.languages import installing
from failfirst.languages.python.dependencies import Declared, is_dependency_file, read_declared
from failfirst.languages.toolchain import Preparation
from failfirst.workspace import files
from failfirst.workspace.base import Base
from failfirst.workspace.files import File

_VENV, _GENERATED = "venv", "generated"
# setuptools-scm and hatch-vcs write such a file into the package, which then imports it.
_VERSION_FILE = re.compile(r"_*(scm_)?version_*\.py")
_USES_PYTEST = re.compile(r"(?m)^((import|from) pytest|(async )?def test)")


class CachedEnvironment:
    """The environment for one checkout's dependency files. It may not have been built yet."""

    def __init__(self, preparation: Preparation) -> None:
        self._preparation = preparation
        base, patch = preparation.base, preparation.patch_to_install
        paths = filter(is_dependency_file, {*base.paths, *patch})
        self._inputs = installing.dependency_files(base, paths, patch)
        # The checkout's path is part of the key, because the editable install points at it.
        key = f"{base.checkout.project} {preparation.settings.python or ''}"
        self._folder = installing.environment_folder("uv", key, self._inputs)

    @property
    def is_built(self) -> bool:
        """Whether an earlier --install has finished building it."""
        return installing.is_installed(self._folder)

    def use(self) -> Path:
        """Build the environment unless that has been done, and return its folder.

        The version files that installing wrote are added to the base. Raises SetupError.
        """
        if not self.is_built:
            self._preparation.emit("stage", name="install the dependencies")
            installing.install_once(self._folder, self._build)
        base, generated = self._preparation.base, self._folder / _GENERATED
        for file in generated.rglob("*.py"):
            path = file.relative_to(generated).as_posix()
            if path not in base.paths and path not in base.products:
                base.add_product(path, File(file.read_bytes()))
        return self._folder / _VENV

    def _build(self, folder: Path) -> None:
        """Create the virtual environment in `folder`, and install the project's dependencies."""
        base, project = self._preparation.base, self._preparation.folder
        copy, venv = folder.resolve() / "source", folder / _VENV
        shutil.copytree(base.folder, copy, symlinks=True)
        for path, file in self._preparation.patch_to_install.items():
            if file is not None and is_dependency_file(path):
                files.save(copy, path, file)
            elif is_dependency_file(path):
                files.remove(files.clear_way(copy, path))
        for arguments in self._commands(read_declared(self._inputs, project), folder):
            _run_uv(arguments, copy / project, venv)
        if not any(venv.glob("lib/*/site-packages/pytest")) and _uses_pytest(base, project):
            # Projects often name it only in tox.ini, or in a CI workflow.
            _run_uv(["pip", "install", "--python", str(venv), "pytest"], copy / project, venv)
        _keep_version_files(base, copy, folder / _GENERATED)
        _point_at(base.checkout.root, venv, instead_of=copy)
        files.remove(copy)

    def _commands(self, declared: Declared, folder: Path) -> list[list[str]]:
        """Return the arguments of each uv command that builds the environment in `folder`."""
        given = self._preparation.settings.python
        # uv runs in another folder, where a relative path would mean something else.
        python = ["--python", _absolute_if_path(given)] if given else []
        groups = [f"--group={name}" for name in declared.groups]
        if self._has_uv_lock():
            extras = [f"--extra={name}" for name in declared.extras]
            return [["sync", "--frozen", *python, *extras, *groups]]

        venv = str(folder / _VENV)
        wanted = [*groups, *(f"--requirement={path}" for path in declared.requirement_files)]
        if declared.is_package:
            extras_suffix = f"[{','.join(declared.extras)}]" if declared.extras else ""
            wanted.append(f"--editable=.{extras_suffix}")
        if declared.pins:
            (folder / "pins.txt").write_text("\n".join(declared.pins))
            wanted.append(f"--constraint={folder / 'pins.txt'}")
        commands = [["venv", *python, venv]]
        if wanted or declared.others:
            commands.append(["pip", "install", "--python", venv, *wanted, "--", *declared.others])
        return commands

    def _has_uv_lock(self) -> bool:
        """Return True if the project has a uv.lock: its own, or a uv workspace's in a folder
        above."""
        project = PurePosixPath(self._preparation.folder)
        if str(project / "pyproject.toml") not in self._inputs:
            return False
        return any(
            str(folder / "uv.lock") in self._inputs
            and (folder == project or b"[manifest]" in self._inputs[str(folder / "uv.lock")].data)
            for folder in (project, *project.parents)
        )


def _run_uv(arguments: list[str], cwd: Path, venv: Path) -> None:
    """Run uv with `arguments` on the environment `venv`. Raises SetupError if it fails."""
    # With symbolic links, cleaning uv's own cache would break this environment.
    variables = {
        "UV_PROJECT_ENVIRONMENT": str(venv),
        "VIRTUAL_ENV": str(venv),
        "UV_LINK_MODE": "copy",
    }
    installing.run_installer([uv.find_uv_bin(), *arguments], cwd, variables)


def _absolute_if_path(python: str) -> str:
    """Leave a name or a version, such as `python3.12` or `3.12`, for uv to look up."""
    return os.path.abspath(os.path.expanduser(python)) if os.sep in python else python


def _uses_pytest(base: Base, project: str) -> bool:
    """Return True if a test file under `project` imports pytest or has plain test functions."""
    paths = (PurePosixPath(path) for path in base.paths if path.endswith(".py"))
    tests = (path for path in paths if "test" in path.name and path.is_relative_to(project))
    return any(_USES_PYTEST.search(base.text(str(path))) for path in tests)


def _keep_version_files(base: Base, copy: Path, kept: Path) -> None:
    """Copy to `kept` the version files that installing wrote in `copy`.

    No other product of the build is kept: it could be out of date for a later base.
    """
    folders = {os.path.dirname(path) for path in base.paths if path.endswith(".py")}
    for file in (each for folder in folders for each in (copy / folder).glob("*version*.py")):
        path = file.relative_to(copy).as_posix()
        if _VERSION_FILE.fullmatch(file.name) and path not in base.paths:
            files.save(kept, path, File(file.read_bytes()))


def _point_at(checkout: Path, venv: Path, *, instead_of: Path) -> None:
    """Make the editable installs in `venv` import from `checkout`, and not from `instead_of`."""
    for pattern in ("*.pth", "*editable*.py", "*.egg-link"):
        for file in venv.glob(f"lib/*/site-packages/{pattern}"):
            data = file.read_bytes()
            if os.fsencode(instead_of) in data:
                old, new = str(instead_of), str(checkout)
                if file.suffix == ".py":  # there the path is inside a string literal
                    new = new.replace("\\", "\\\\").replace("'", "\\'")
                file.write_bytes(data.replace(os.fsencode(old), os.fsencode(new)))
