"""Deciding which of a patch's files can change what the project does for its users.

Only those matter when behaviour is compared without and with the patch.
"""

import re
from pathlib import PurePosixPath

from failfirst.judge.edits import is_prose
from failfirst.languages.python.files import PythonFiles

# For building, testing and documenting the project. None of it is shipped as behaviour.
_TOOLING = re.compile(
    r"(\.[^/]+|docs?|ci|requirements|changelog[^/]*|changes|news)/.*"
    r"|(.*/)?(\.[^/]+|py\.typed|[^/]*\.pyi|[^/]*(requirements|constraints)[^/]*\.(txt|in))"
    r"|(.*/)?(setup\.py|noxfile\.py|tasks\.py|Makefile|justfile|Pipfile|CODEOWNERS|CITATION\.cff)"
    r"|(.*/)?(pyproject\.toml|setup\.cfg|tox\.ini|MANIFEST\.in|[^/]*\.lock)"
)
_SETTINGS_SUFFIXES = {".toml", ".cfg", ".ini", ".yml", ".yaml", ".json"}


def is_shipped(path: str, files: PythonFiles) -> bool:
    """Return False for documentation and for the settings of tools. Returns True when unsure."""
    file = PurePosixPath(path)
    if file.suffix == ".pyi" or file.name == "py.typed":
        return False
    if files.packages.module(str(file.parent / "__init__.py")) and file.parent.name:
        return not is_prose(file.name) or _source_names(file.name, files)
    if is_prose(path) or _TOOLING.fullmatch(path):
        return False
    if str(file.parent) in (".", files.folder) and file.suffix in _SETTINGS_SUFFIXES:
        return _source_names(file.name, files)
    return True


def _source_names(name: str, files: PythonFiles) -> bool:
    """Return True if the project's source mentions a file of this name, and so may read it."""
    found = files.base.grep({}, ["-F", f"-e{name}"], ["*.py"])
    return any(files.packages.module(path) and files.layout.is_source(path) for path, _, _ in found)
