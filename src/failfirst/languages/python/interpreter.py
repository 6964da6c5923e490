"""Finding the Python that runs the project's tests, and the folders that it needs.

The sandbox hides most of the machine, so each folder that this interpreter reads has to be listed
and mounted. A *site folder* is one such as site-packages.
"""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from failfirst.errors import InputError
from failfirst.workspace.checkout import Checkout

OLDEST = (3, 6)
_DESCRIBE_SCRIPT = """import json, site, sys
venv = sys.argv[1:]
print(json.dumps([sys.executable, sys.version_info[:3], [sys.base_prefix, sys.base_exec_prefix],
    site.getsitepackages(venv + [sys.base_prefix]), site.getusersitepackages()]))
"""
_NEXT_STEP = "Give the interpreter that runs the project's tests as --python."


@dataclass(frozen=True)
class Interpreter:
    """One Python installation or virtual environment, as seen from outside the sandbox."""

    executable: Path
    version: tuple[int, ...]
    folders: tuple[Path, ...]
    """The installation and its packages."""
    editable: tuple[Path, ...]
    """The folders that editable installs import from."""
    user_site: Path | None
    sites: tuple[Path, ...]
    """The folders that ordinary installs import from."""
    checkout: Path
    """The checkout's root, as this interpreter knows it."""
    image_variables: Mapping[str, str] | None
    """The environment of its image, if it is in one."""

    @property
    def release(self) -> str:
        """The version as text, such as "3.12.1"."""
        return ".".join(map(str, self.version))

    @classmethod
    def find(cls, given: str | None, checkout: Checkout) -> "Interpreter":
        """Return the interpreter at `given`, or else that of the project's virtual environment,
        or else the one on PATH. Raises InputError if it does not work."""
        chosen = given or existing_environment(checkout) or _active_environment(checkout)
        named = _find_program(str(chosen or ("python3" if shutil.which("python3") else "python")))
        executable = Path(_describe(named, None)[0])  # sees through pyenv's and asdf's shims
        venv = executable.parent.parent
        config = venv / "pyvenv.cfg"
        _, version, prefixes, sites, user_site = _describe(
            executable, venv if config.exists() else None
        )
        if tuple(version) < OLDEST:
            raise InputError(f"{named} is older than Python 3.6.", _NEXT_STEP)
        if config.exists():
            prefixes.append(str(venv))
        if config.exists() and not re.search(r"(?i)site-packages *= *true", config.read_text()):
            sites, user = [site for site in sites if Path(site).is_relative_to(venv)], []
        else:
            user = [Path(user_site)] if Path(user_site).is_dir() else []
        folders = [
            part for prefix in prefixes for part in _folders_of_prefix(Path(prefix), checkout)
        ]
        folders += [*_links(executable), *user]
        searched = (*user, *map(Path, sites))
        folders += [path for site in searched for path in _linked_packages(site)]
        editable = [path for site in searched for path in _editable(site)]
        return cls(
            executable,
            tuple(version),
            tuple(dict.fromkeys(folders)),
            tuple(dict.fromkeys(editable)),
            user[0] if user else None,
            searched,
            checkout.root,
            None,
        )

    def module_of_binary(self, path: str) -> str | None:
        """Return `pkg/fast.py` for `pkg/fast.cpython-311-x86_64-linux-gnu.so`, or None if this
        interpreter would not import the file as an extension module."""
        if not path.endswith(".so"):
            return None
        tag = rf"\.cpython-{self.version[0]}{self.version[1]}[a-z]*-[\w-]+|\.pypy[\w-]+|\.abi3"
        # With no tag, libx.so is a plain library.
        found = re.fullmatch(rf"(.*/)?(\w+(?={tag})|(?!lib)\w+)({tag})?\.so", path)
        return f"{found[1] or ''}{found[2]}.py" if found else None

    def installed_copy(self, name: str) -> Path | None:
        """Return where the interpreter has a top-level package or module installed, or None."""
        for folder in (*self.sites, *self.editable):
            if os.path.isfile(folder / name / "__init__.py"):
                return folder / name
            if os.path.isfile(folder / f"{name}.py"):
                return folder / f"{name}.py"
        return None


def _find_program(given: str) -> Path:
    """Return the program that a path, a name on PATH or a virtual environment's folder means."""
    path = Path(given).expanduser()
    if path.is_dir():
        path = path / "bin/python"
    found = shutil.which(path if os.sep not in given else path.absolute())
    if found is None:
        raise InputError(f"There is no Python interpreter at {given}.", _NEXT_STEP)
    # Only the folder is resolved: the link in a venv's bin is what makes it that venv.
    return Path(found).parent.resolve() / Path(found).name


def existing_environment(checkout: Checkout) -> Path | None:
    """Return the virtual environment that the user has made for this project, if there is one.

    One that is active only because failfirst is installed in it does not count.
    """
    own = [top / name for top in (checkout.project, checkout.root) for name in (".venv", "venv")]
    active = os.environ.get("VIRTUAL_ENV")
    candidates = [Path(active), *own] if active and active != sys.prefix else own
    # A "venv" that came with the repository could be any program, and would run unsandboxed.
    return next(
        (v for v in candidates if (v / "bin/python").exists() and not checkout.tracks(v)), None
    )


def _active_environment(checkout: Checkout) -> Path | None:
    """Return the active virtual or conda environment, even if it is failfirst's own."""
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        folder = os.environ.get(variable)
        if folder and Path(folder, "bin/python").exists() and not checkout.tracks(Path(folder)):
            return Path(folder)
    return None


def _describe(
    executable: Path, venv: Path | None
) -> tuple[str, list[int], list[str], list[str], str]:
    """Run an interpreter, and return its path, version, prefixes, site folders and user site."""
    # -I and -S keep .pth files and sitecustomize, which may be the project's code, from running.
    command = [
        str(executable),
        "-I",
        "-S",
        "-B",
        "-c",
        _DESCRIBE_SCRIPT,
        *([str(venv)] if venv else []),
    ]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=True
        )
        real, version, prefixes, sites, user_site = json.loads(done.stdout)
    except (OSError, subprocess.SubprocessError, ValueError) as error:
        raise InputError(
            f"{executable} is not a working Python 3.6 or later.", _NEXT_STEP
        ) from error
    return real, version, prefixes, sites, user_site


def _folders_of_prefix(prefix: Path, checkout: Checkout) -> list[Path]:
    """Return the folders to mount for an installation prefix.

    That is the prefix itself. Of one such as ~/.local, which holds more than Python, it is only the
    programs and libraries.
    """
    shared = (Path.home() / ".local", checkout.root, checkout.project)
    if any(folder.is_relative_to(prefix) for folder in shared):
        return [
            p for name in ("bin", "lib", "lib64", "pyvenv.cfg") if (p := prefix / name).exists()
        ]
    return [prefix]


def _links(executable: Path) -> Iterator[Path]:
    """Yield each link's target on the way from a virtual environment's `python` to the real one."""
    while executable.is_symlink():
        executable = Path(os.path.normpath(executable.parent / executable.readlink()))
        installation = executable.parent.parent
        # uv reaches an installation through a link to its folder.
        yield installation if installation.is_symlink() else executable


def _linked_packages(site: Path) -> Iterator[Path]:
    """Yield the folders that a site folder's packages are links into, as they are into uv's cache
    after `uv sync --link-mode symlink`."""
    for metadata in sorted(site.glob("*.dist-info/METADATA")):
        if metadata.is_symlink():
            target = Path(os.path.normpath(metadata.parent / metadata.readlink()))
            if target.parent.name == metadata.parent.name:
                yield target.parent.parent


def _editable(site: Path) -> Iterator[Path]:
    """Yield the folders that a site folder's editable installs import from."""
    for file in sorted(site.glob("*.pth")):
        for entry in file.read_text("utf-8-sig", "replace").splitlines():
            if entry.strip() and not entry.startswith(("#", "import ", "import\t")):
                if os.path.isdir(site / entry.rstrip()):
                    yield (site / entry.rstrip()).resolve()
    for finder in sorted(site.glob("__editable__*finder.py")):
        if mapping := re.search(r"(?m)^MAPPING\b.*?= (\{.*\})$", finder.read_text("utf-8")):
            for name, path in ast.literal_eval(mapping[1]).items():
                yield Path(path).resolve().parents[name.count(".")]
