"""Finding Go modules, and reading go.mod and go.work."""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePosixPath

from failfirst.workspace.files import File

MANIFESTS = ("go.mod", "go.sum", "go.work", "go.work.sum")
_NOT_PROJECTS = ("example", "examples", "fixtures", "node_modules", "third_party")
_WORD = re.compile(r'"[^"]*"|`[^`]*`|=>|[()]|[^\s()]+')


def text_of_file(file: File | None) -> str:
    return file.data.decode(errors="replace") if file else ""


def folder_of(path: str) -> str:
    """Return the folder that holds a file. The checkout's root is "."."""
    return posixpath.dirname(path) or "."


def joined(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def is_below(path: str, folder: str) -> bool:
    """Return True if `path` is the folder, or lies in it at any depth."""
    return folder in (".", path) or path.startswith(f"{folder}/")


def nearest(path: str, folders: Iterable[str]) -> str | None:
    """Return the innermost of the folders that holds `path`."""
    around = [folder for folder in folders if is_below(path, folder)]
    return max(around, key=lambda folder: len(PurePosixPath(folder).parts), default=None)


def folders_with(name: str, paths: Iterable[str]) -> list[str]:
    """Return the folders that have a file with this name, sorted."""
    return sorted(folder_of(path) for path in paths if posixpath.basename(path) == name)


def modules_with_tests(paths: Collection[str], top: str) -> list[str]:
    """Return the folder of each module at or below `top` that has tests. Examples, fixtures and
    vendored code are left out."""
    modules = folders_with("go.mod", paths)
    test_folders = {folder_of(path) for path in paths if path.endswith("_test.go")}
    tested = {nearest(folder, modules) for folder in test_folders if not _is_hidden(folder, top)}
    return [
        module
        for module in modules
        if module in tested and is_below(module, top)
        if set(_parts_below(module, top)).isdisjoint(_NOT_PROJECTS)
    ]


def _is_hidden(folder: str, top: str) -> bool:
    """Return True for a folder that `./...` does not look into."""
    parts = _parts_below(folder, top)
    return any(part in ("testdata", "vendor") or part.startswith(("_", ".")) for part in parts)


def _parts_below(folder: str, top: str) -> tuple[str, ...]:
    return PurePosixPath(folder).parts[len(PurePosixPath(top).parts) :]


def directives(manifest: str, verb: str) -> list[list[str]]:
    """Return the words after each use of a verb such as `require`, in a go.mod or go.work."""
    found = []
    block = None
    for line in manifest.splitlines():
        words = [word.strip('"`') for word in _WORD.findall(line.partition("//")[0])]
        if not words:
            continue
        if words[-1] in ("(", ")"):
            block = words[0] if words[-1] == "(" else None
        elif block == verb:
            found.append(words)
        elif block is None and words[0] == verb and words[1:]:
            found.append(words[1:])
    return found


def module_path(go_mod: str) -> str:
    """Return the import path that a go.mod gives to its module."""
    return next((words[0] for words in directives(go_mod, "module")), "")


def requirements(go_mod: str) -> dict[str, str]:
    """Return the version of each module that a go.mod requires."""
    return {words[0]: words[-1] for words in directives(go_mod, "require")}


def local_folders(manifest: str) -> list[str]:
    """Return the folders that `use` and `replace` name, as they are written."""
    used = [words[0] for words in directives(manifest, "use")]
    replacements = [words[-1] for words in directives(manifest, "replace")]
    return used + [path for path in replacements if path.startswith((".", "/"))]


def with_requirements_of(name: str, manifest: File, other: File) -> File:
    """Return a go.mod or go.sum, plus the modules that only another version of it has."""
    text, other_text = text_of_file(manifest), text_of_file(other)
    if name == "go.mod":
        known = requirements(text)
        wanted = requirements(other_text).items()
        added = [f"require {path} {version}" for path, version in wanted if path not in known]
    else:
        known_lines = set(text.splitlines())
        added = [line for line in other_text.splitlines() if line not in known_lines]
    if not added:
        return manifest
    return File("\n".join([*text.splitlines(), *added, ""]).encode(), manifest.mode)


def go_work_for(module: str, manifests: Mapping[str, File]) -> str | None:
    """Return the path of the go.work that uses a module, or None if the module stands alone."""
    folder = nearest(module, folders_with("go.work", manifests))
    if folder is None:
        return None
    path = joined(folder, "go.work")
    used = [joined(folder, words[0]) for words in directives(text_of_file(manifests[path]), "use")]
    return path if module in used else None
