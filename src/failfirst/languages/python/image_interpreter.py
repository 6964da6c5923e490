"""Finding the Python in a container image, and the folder where the image has the project.

An image often has the project installed at a path such as /testbed. The code under test has to be
mounted at that same path, or the tests would import the image's copy.
"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from failfirst.errors import InputError, SetupError
from failfirst.languages.python.interpreter import OLDEST, Interpreter
from failfirst.workspace.checkout import Checkout
from failfirst.workspace.container import ELSEWHERE
from failfirst.workspace.engine import Image, ask, bind, complaint
from failfirst.workspace.environment import SYSTEM_PATH

_DESCRIBE = Path(__file__).with_name("describe_image.py")
# Arbitrary exit codes with which the launch script below reports these two problems.
_NO_PYTHON, _TOO_OLD = 86, 87
_EXIT_IF_TOO_OLD = f"import sys; sys.exit({_TOO_OLD} if sys.version_info < {OLDEST} else 0)"
# A shell script that finds the image's Python, checks its version, and runs it with the arguments.
_LAUNCH = f"""given=$1; shift
if [ -d "$given" ]; then given=$given/bin/python; fi
for python in "$given" /opt/*conda*/envs/testbed/bin/python python3 python; do
    if command -v "$python" >/dev/null; then
        "$python" -S -c '{_EXIT_IF_TOO_OLD}' && exec "$python" "$@"
        exit
    fi
    if [ -n "$given" ]; then break; fi
done
exit {_NO_PYTHON}
"""
_NEXT_STEP = "Give the path inside the image of the interpreter that runs the tests as --python."
# Names too common to show that a folder of the image holds this particular project.
_IN_ANY_PROJECT = {"setup", "conftest", "test", "tests", "docs", "noxfile", "tasks", "versioneer"}
# These variables are not taken from the image, where they name folders that are read-only.
_NOT_FROM_IMAGE = ("HOME", "TMPDIR")


@dataclass(frozen=True)
class ImageInterpreter(Interpreter):
    """An interpreter in an image. Every path is one inside the image.

    `names` lists what can be imported from each folder, since the host cannot look there.
    """

    names: Mapping[Path, Mapping[str, str]]

    def installed_copy(self, name: str) -> Path | None:
        holders = (f for f in (*self.sites, *self.editable) if name in self.names.get(f, ()))
        return next((folder / self.names[folder][name] for folder in holders), None)


class ImagePython(BaseModel):
    """The facts that describe_image.py prints. It satisfies `container.Guest`."""

    executable: Path
    version: tuple[int, ...]
    prefixes: tuple[Path, Path]
    is_conda: bool
    sites: tuple[Path, ...]
    user_site: Path | None
    editable: tuple[Path, ...]
    names: dict[Path, dict[str, str]]
    """What can be imported from each folder of interest."""
    owner: tuple[int, int]
    """The user and group whose files are the host user's own."""

    @classmethod
    def find(cls, image: Image, given: str | None, empty: Path) -> "ImagePython":
        """Run describe_image.py in the image, and return its facts.

        `given` is --python, and `empty` is an empty folder of the host to mount. Raises InputError
        or SetupError if the image has no Python that works.
        """
        script = ["-B", "-c", _DESCRIBE.read_text(), "/failfirst"]
        argv = ["/bin/sh", "-c", _LAUNCH, "sh", given or "", *script]
        done = ask(*image.command(argv, [bind(empty, Path("/failfirst"))]))
        if done.returncode == _NO_PYTHON:
            where = f"at {given}" if given else "on its PATH"
            raise InputError(f"{image.name} has no Python interpreter {where}.", _NEXT_STEP)
        if done.returncode == _TOO_OLD:
            raise InputError(
                f"The interpreter of {image.name} is older than Python 3.6.", _NEXT_STEP
            )
        try:
            return cls.model_validate_json(done.stdout.strip().rpartition(b"\n")[2])
        except ValidationError:
            raise SetupError(
                f"{image.engine.name} could not run Python in {image.name}: "
                f"{complaint(done.stderr) or f'exit {done.returncode}'}",
                f"Check that `{image.engine.name} run --rm {image.name} true` works, that the "
                f"image has /bin/sh, and that the engine can mount folders of {empty.parents[2]}.",
            ) from None

    def interpreter(self, checkout: Checkout, image: Image) -> ImageInterpreter:
        """Return the interpreter, with its variables and the path at which to mount the
        checkout."""
        # With some engines the user has no entry in the image's /etc/passwd.
        variables = {"USER": "failfirst"}
        if self.is_conda:
            variables["CONDA_PREFIX"] = str(self.prefixes[0])
        variables |= {
            name: value for name, value in image.variables.items() if name not in _NOT_FROM_IMAGE
        }
        path = variables.get("PATH", SYSTEM_PATH)
        variables["PATH"] = f"{self.executable.parent}:{path}"
        return ImageInterpreter(
            executable=self.executable,
            version=self.version,
            folders=(),
            editable=self.editable,
            user_site=self.user_site,
            sites=self.sites,
            checkout=max(self._mount_points(checkout), default=(0, ELSEWHERE))[1],
            image_variables=variables,
            names=self.names,
        )

    def _mount_points(self, checkout: Checkout) -> Iterator[tuple[int, Path]]:
        """Yield `(score, folder)` for each folder of the image that looks like a copy of the
        checkout. The score is how many packages it has in the same places."""
        for folder, names in self.names.items():
            entries = [entry for name, entry in names.items() if name not in _IN_ANY_PROJECT]
            for root in filter(self._can_mount_over, (folder, *folder.parents)):
                ours = checkout.root / folder.relative_to(root)
                if count := sum(os.path.exists(ours / entry) for entry in entries):
                    yield count, root

    def _can_mount_over(self, root: Path) -> bool:
        """Return True if mounting the project at `root` hides nothing that Python needs. A mount at
        /app would hide an interpreter in /app/.venv."""
        needed = (self.executable, *self.prefixes, *self.sites, Path("/usr/bin"))
        is_plain = root.is_absolute() and ".." not in root.parts and ":" not in str(root)
        is_free = not root.is_relative_to("/tmp") and not any(map(root.is_relative_to, self.sites))
        return is_plain and is_free and not any(path.is_relative_to(root) for path in needed)
