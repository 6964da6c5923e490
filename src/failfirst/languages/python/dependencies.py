"""Reading which libraries a Python project and its tests need, for --install.

They are declared in pyproject.toml, setup.py, setup.cfg, requirements files and lock files. None of
these is executed.
"""

import re
import tomllib
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes, File

_LOCK_FILES = ("uv.lock", "poetry.lock")
_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_REQUIREMENTS = re.compile(r"(^|/)([\w-]*requirements[\w-]*|requirements/[\w-]+)\.txt$")
_FOR_TESTS = ("test", "tests", "testing")
_FOR_DEVELOPMENT = ("dev", "develop", "development")
_DEPENDENCY_KEYS = (
    "project.dependencies",
    "project.optional-dependencies",
    "dependency-groups",
    "tool.uv.dev-dependencies",
    "tool.uv.sources",
    "tool.poetry.dependencies",
    "tool.poetry.dev-dependencies",
    "tool.poetry.group",
)
# In setup.py or setup.cfg, such a key is followed by its list, on more deeply indented lines.
_SETUP_REQUIREMENTS = re.compile(rb"(?m)^([ \t]*)\S*(?:_requires?)\b.*(?:\n\1[ \t]+.*)*")


@dataclass(frozen=True)
class Declared:
    """What to install so that a project's tests can run. Paths are from the project's folder."""

    is_package: bool
    """Whether the project itself can be installed."""
    extras: list[str]
    groups: list[str]
    requirement_files: list[str]
    others: list[str]
    """Requirements that `uv pip install` would not find, such as those in Poetry's groups."""
    pins: list[str]
    """The versions in poetry.lock, as constraints."""


def is_dependency_file(path: str) -> bool:
    """Return True if the file can say what is to be installed."""
    name = PurePosixPath(path).name
    is_known = name in (*_LOCK_FILES, *_BUILD_FILES, "uv.toml", ".python-version")
    return is_known or _REQUIREMENTS.search(path) is not None


def is_dependency_change(base: Base, path: str, patch: Changes) -> bool:
    """Return True if the patch's version of this file asks for other libraries."""
    old, new, name = base.read(path), patch[path], PurePosixPath(path).name
    if name == "pyproject.toml":
        before, after = _toml(old), _toml(new)
        return any(_lookup(before, key) != _lookup(after, key) for key in _DEPENDENCY_KEYS)
    if name in _BUILD_FILES:
        return _setup_requirements(old) != _setup_requirements(new)
    return name in _LOCK_FILES or _REQUIREMENTS.search(path) is not None


def read_declared(files: dict[str, File], folder: str) -> Declared:
    """Work out what the tests of the project in `folder` need, from its dependency `files`.

    Of extras, groups and requirements files, those named for tests are taken, or else those named
    for development.
    """
    here = {
        str(PurePosixPath(path).relative_to(folder)): file
        for path, file in files.items()
        if PurePosixPath(path).is_relative_to(folder)
    }
    pyproject = _toml(here.get("pyproject.toml"))
    setup = b"".join(here[name].data for name in ("setup.py", "setup.cfg") if name in here)
    extras = list(_table(pyproject, "project.optional-dependencies"))
    after_extras = setup.partition(b"extras_require")[2].decode(errors="replace")
    extras += re.findall(r"""(\w+)["']?\s*[:=]""", after_extras)
    poetry_groups = _table(pyproject, "tool.poetry.group")
    requirement_files = [path for path in here if _is_for_whole_project(path)]

    names = {*extras, *_table(pyproject, "dependency-groups"), *poetry_groups}
    names.update(map(_purpose, requirement_files))
    wanted = _FOR_TESTS if names.intersection(_FOR_TESTS) else _FOR_DEVELOPMENT
    others = list(_table(pyproject, "tool.poetry.dev-dependencies"))
    for name in wanted:
        others += _table(pyproject, f"tool.poetry.group.{name}.dependencies")
    others += map(str, _array(pyproject, "tool.uv.dev-dependencies"))
    is_package = "setup.py" in here or bool({"project", "build-system"} & pyproject.keys())
    return Declared(
        is_package=is_package,
        extras=[name for name in wanted if name in extras],
        groups=[name for name in wanted if name in _table(pyproject, "dependency-groups")],
        requirement_files=sorted(p for p in requirement_files if _purpose(p) in ("", *wanted)),
        others=others,
        pins=_poetry_pins(here.get("poetry.lock")),
    )


def _is_for_whole_project(path: str) -> bool:
    """Return True for a requirements file at the top, or in the `requirements` or tests folder."""
    folder = str(PurePosixPath(path).parent)
    return _REQUIREMENTS.search(path) is not None and folder in (".", "requirements", *_FOR_TESTS)


def _purpose(requirements_file: str) -> str:
    """Return `dev` for requirements-dev.txt, and an empty string for requirements.txt."""
    words = re.findall(r"[^\W_]+", requirements_file.removesuffix(".txt"))
    return "-".join(word for word in words if word != "requirements")


def _poetry_pins(lock: File | None) -> list[str]:
    """Return `name==version` for each package in poetry.lock. One that is locked at several
    versions, or that has its own source, is left out."""
    packages = [each for each in _array(_toml(lock), "package") if isinstance(each, dict)]
    names = [each.get("name") for each in packages]
    return [
        f"{each['name']}=={each['version']}"
        for each in packages
        if names.count(each.get("name")) == 1 and {"name", "version"} <= each.keys()
        if "source" not in each
    ]


def _setup_requirements(file: File | None) -> list[bytes]:
    """Return the text of each `install_requires` or similar list in setup.py or setup.cfg."""
    return [found[0] for found in _SETUP_REQUIREMENTS.finditer(file.data)] if file else []


def _toml(file: File | None) -> dict[str, Any]:
    """Return a file's tables. One that does not parse has none, and uv will say what is wrong."""
    try:
        return tomllib.loads(file.data.decode("utf-8-sig")) if file else {}
    except (ValueError, RecursionError):
        return {}


def _lookup(tables: dict[str, Any], dotted_key: str) -> Any:
    """Return the value at a key such as `tool.uv.sources`, or None if there is none."""
    value: Any = tables
    for key in dotted_key.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _table(tables: dict[str, Any], dotted_key: str) -> dict[str, Any]:
    """Return the table at a dotted key, or an empty one."""
    value = _lookup(tables, dotted_key)
    return value if isinstance(value, dict) else {}


def _array(tables: dict[str, Any], dotted_key: str) -> list[Any]:
    """Return the array at a dotted key, or an empty one."""
    value = _lookup(tables, dotted_key)
    return value if isinstance(value, list) else []
