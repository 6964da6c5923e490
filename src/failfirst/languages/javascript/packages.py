"""Reading package.json files, and finding the packages of an npm or pnpm workspace."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from posixpath import dirname, join, normpath, relpath
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from failfirst.workspace.files import File

MANIFEST = "package.json"
PNPM_WORKSPACE = "pnpm-workspace.yaml"

ReadFile = Callable[[str], File | None]
"""Returns a file of one version of the project, by its path from the repository's root."""


def path_in(folder: str, path: str) -> str:
    """Join two paths. The result is "." for the checkout's root, and otherwise has no "./"."""
    return normpath(join(folder, path))


def is_inside(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(f"{folder}/")


def folders_up_from(folder: str) -> list[str]:
    """Return ["a/b", "a", "."] for "a/b"."""
    return [folder] if folder == "." else [folder, *folders_up_from(dirname(folder) or ".")]


def parse_manifest(file: File | None) -> dict[str, Any]:
    """Return a package.json's content, or nothing if it is absent or not a JSON object."""
    try:
        content = json.loads(file.data.decode("utf-8-sig")) if file else {}
    except (ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def parse_workspace_file(file: File) -> dict[str, Any]:
    """Return a pnpm-workspace.yaml's content, or nothing if it is not a YAML mapping."""
    try:
        content = YAML(typ="safe").load(file.data)
    except (YAMLError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


@dataclass(frozen=True)
class NpmPackage:
    folder: str
    manifest: Mapping[str, Any]

    @classmethod
    def read(cls, folder: str, read: ReadFile) -> "NpmPackage":
        return cls(folder, parse_manifest(read(path_in(folder, MANIFEST))))

    @property
    def name(self) -> str:
        return str(self.manifest.get("name", ""))

    @property
    def scripts(self) -> dict[str, str]:
        return self.table("scripts")

    @property
    def dependencies(self) -> dict[str, str]:
        """What has to be installed for development, with the version that is asked for."""
        return self.table("dependencies") | self.table("devDependencies")

    def table(self, key: str) -> dict[str, str]:
        """Return a part of the manifest that maps names to strings."""
        table = self.manifest.get(key)
        items = table.items() if isinstance(table, dict) else ()
        return {name: value for name, value in items if isinstance(value, str)}


@dataclass(frozen=True)
class NpmPackages:
    """The packages of one version of a checkout."""

    read: ReadFile
    paths: Iterable[str]
    """The checkout's files. Only the manifests among them matter."""

    @cached_property
    def all(self) -> list[NpmPackage]:
        manifests = [path for path in self.paths if f"/{path}".endswith(f"/{MANIFEST}")]
        folders = {dirname(path) or "." for path in manifests if self.read(path)}
        own = (folder for folder in folders if "node_modules" not in folder.split("/"))
        return [self.at(folder) for folder in sorted(own)]

    def at(self, folder: str) -> NpmPackage:
        return NpmPackage.read(folder, self.read)

    def members(self, top: str) -> list[NpmPackage]:
        """Return the packages of the workspace whose top folder is `top`, without that one."""
        patterns = self._member_patterns(top)
        wanted = [_glob(pattern) for pattern in patterns if not pattern.startswith("!")]
        unwanted = [_glob(pattern[1:]) for pattern in patterns if pattern.startswith("!")]
        members = []
        for package in self.all if patterns else ():
            if package.folder != top and is_inside(package.folder, top):
                path = relpath(f"/{package.folder}", f"/{top}") + "/"
                is_wanted = any(pattern.fullmatch(path) for pattern in wanted)
                if is_wanted and not any(pattern.fullmatch(path) for pattern in unwanted):
                    members.append(package)
        return members

    def top_of(self, folder: str) -> str:
        """Return the top folder of the workspace that a package is in, or else its own folder."""
        for above in folders_up_from(folder)[1:]:
            if any(member.folder == folder for member in self.members(above)):
                return above
        return folder

    def installed_with(self, folder: str) -> list[NpmPackage]:
        """Return the packages that one `npm install` covers. The first is the top one."""
        top = self.top_of(folder)
        return [self.at(top), *self.members(top)]

    def _member_patterns(self, top: str) -> list[str]:
        listed = self.at(top).manifest.get("workspaces")
        if pnpm_file := self.read(path_in(top, PNPM_WORKSPACE)):
            listed = parse_workspace_file(pnpm_file)
        if isinstance(listed, dict):
            listed = listed.get("packages")
        return [str(pattern) for pattern in listed] if isinstance(listed, list) else []


def _glob(pattern: str) -> re.Pattern[str]:
    """Return an expression for the folders, each with a final slash, that a pattern matches."""
    parts = (
        "(?:[^/]+/)*" if part == "**" else re.escape(part).replace(r"\*", "[^/]*") + "/"
        for part in normpath(pattern).split("/")
    )
    return re.compile("".join(parts))
