"""Finding a project's installed dependencies, or installing them in failfirst's cache.

`base` is the project's code without the patch. `runs` are the commands of the project's test script
that start a test runner. A `NodeModules` is a set of `node_modules` folders.
"""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from failfirst.errors import SetupError
from failfirst.languages import installing
from failfirst.languages.javascript.node_modules import NodeModules
from failfirst.languages.javascript.packages import (
    MANIFEST,
    PNPM_WORKSPACE,
    NpmPackage,
    NpmPackages,
    is_inside,
    parse_manifest,
    parse_workspace_file,
    path_in,
)
from failfirst.languages.javascript.running.scripts import ScriptStep
from failfirst.languages.toolchain import Preparation
from failfirst.workspace import files
from failfirst.workspace.base import Base
from failfirst.workspace.files import LINK, Changes, File

_NPM_LOCKS = ("package-lock.json", "npm-shrinkwrap.json")
_PNPM_LOCK = "pnpm-lock.yaml"
_OTHER_LOCKS = {"yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_DEPENDENCY_KEYS = (
    *("dependencies", "devDependencies", "optionalDependencies", "peerDependencies"),
    *("overrides", "resolutions", "pnpm"),
)
# The installer runs outside the sandbox. Other settings of a checkout's could name a program to
# run, or a server to send the user's tokens to.
_SAFE_NPMRC_LINE = re.compile(
    rb"(legacy-peer-deps|shamefully-hoist|node-linker|(public-)?hoist(-pattern)?(\[\])?"
    rb"|auto-install-peers|strict-peer-dependencies|link-workspace-packages)\s*=[^$]*"
)
_SAFE_WORKSPACE_KEYS = (
    *("packages", "catalog", "catalogs", "overrides", "patchedDependencies", "packageExtensions"),
    *("peerDependencyRules", "shamefullyHoist", "nodeLinker", "publicHoistPattern", "hoistPattern"),
    *("autoInstallPeers", "linkWorkspacePackages", "ignoredOptionalDependencies"),
    *("excludeLinksFromLockfile", "injectWorkspacePackages"),
)


def is_dependency_change(base: Base, path: str, patch: Changes) -> bool:
    name = path.rpartition("/")[2]
    if name != MANIFEST:
        return name in (*_NPM_LOCKS, _PNPM_LOCK, *_OTHER_LOCKS)
    old, new = parse_manifest(base.read(path)), parse_manifest(patch.get(path))
    return any(old.get(key) != new.get(key) for key in _DEPENDENCY_KEYS)


def find_installation(
    preparation: Preparation, runs: Sequence[ScriptStep], node: str
) -> NodeModules:
    """Return the dependencies to test with. `node` names the program and its version.

    The user's own are used if they are complete, and otherwise those that --install has made or
    makes now. Raises SetupError if there are none that the tests could start with.
    """
    base, patch = preparation.base, preparation.patch_to_install

    def read(path: str) -> File | None:
        return patch[path] if path in patch else base.read(path)

    packages = NpmPackages(read, {*base.paths, *patch}).installed_with(preparation.folder)
    users = NodeModules(base.checkout.root, packages)
    missing = users.missing()
    is_changed = any(is_dependency_change(base, path, patch) for path in patch)
    if not missing and not is_changed:
        return users

    inputs = installing.dependency_files(base, _input_paths(base, packages), patch)
    folder = installing.environment_folder("node", node, inputs)
    if not installing.is_installed(folder) and (preparation.settings.install or is_changed):
        preparation.emit("stage", name="install the dependencies")
        installing.install_once(folder, partial(_install, packages[0], inputs))
    if installing.is_installed(folder):
        return NodeModules(folder, packages)

    absent_runners = [
        step.runner
        for step in runs
        if step.runner in missing and not users.has(str(step.runner), step.folder)
    ]
    if absent_runners or (not users.folders and _needs_libraries(packages, runs)):
        raise SetupError(
            f"`{(absent_runners or missing)[0]}` is not installed for {node}: it is in no "
            f"node_modules folder of {base.checkout.root / preparation.folder}.",
            f"Run `{_tool(packages[0], inputs)} install` there, or add --install to have "
            "failfirst install the dependencies in its own cache.",
        )
    return users


def _needs_libraries(packages: Sequence[NpmPackage], runs: Sequence[ScriptStep]) -> bool:
    """Return False for plain `node --test`, in a project that needs libraries only to develop."""
    is_plain_node = all(step.command.words[0] == "node" for step in runs)
    return not is_plain_node or any(package.table("dependencies") for package in packages)


def _input_paths(base: Base, packages: Sequence[NpmPackage]) -> list[str]:
    top = packages[0].folder
    names = (*_NPM_LOCKS, _PNPM_LOCK, *_OTHER_LOCKS, PNPM_WORKSPACE, ".npmrc")
    paths = [path_in(top, name) for name in names]
    paths += [path for path in base.paths if is_inside(path, path_in(top, "patches"))]
    for package in packages:
        paths.append(path_in(package.folder, MANIFEST))
        for version in package.dependencies.values():
            if version.startswith(("file:", "link:")):
                local = path_in(package.folder, version.partition(":")[2])
                paths += base.paths.intersection([local, path_in(local, MANIFEST)])
    return paths


def _tool(top: NpmPackage, inputs: Mapping[str, File]) -> str:
    """Return the package manager that the project uses."""
    locks = {_PNPM_LOCK: "pnpm", **dict.fromkeys(_NPM_LOCKS, "npm"), **_OTHER_LOCKS}
    for name, tool in {**locks, PNPM_WORKSPACE: "pnpm"}.items():
        if path_in(top.folder, name) in inputs:
            return tool
    return "npm"


def _install(top: NpmPackage, inputs: Mapping[str, File], folder: Path) -> None:
    tool = _tool(top, inputs)
    if tool not in ("npm", "pnpm"):
        raise SetupError(
            f"--install works with npm and pnpm, and this project uses {tool}.",
            f"Run `{tool} install` yourself, and leave out --install.",
        )
    for path, file in inputs.items():
        if file.mode != LINK:
            files.save(folder, path, _with_safe_settings(path, file))
    if tool == "npm":
        is_locked = any(path_in(top.folder, name) in inputs for name in _NPM_LOCKS)
        argv = ["npm", "ci" if is_locked else "install", "--include=dev", "--no-audit", "--no-fund"]
    else:
        argv = [*_pnpm(top), "install", "--ignore-pnpmfile", "--prod=false"]
        argv.append("--config.manage-package-manager-versions=false")
        argv += ["--frozen-lockfile"] if path_in(top.folder, _PNPM_LOCK) in inputs else []
    installing.run_installer([*argv, "--ignore-scripts"], folder / top.folder)


def _pnpm(top: NpmPackage) -> list[str]:
    """Return the command for pnpm. If the user has none, npx fetches the project's version."""
    if shutil.which("pnpm"):
        return ["pnpm"]
    pinned = re.match(r"pnpm@\d+\.\d+\.\d+", str(top.manifest.get("packageManager")))
    return ["npx", "--yes", "--ignore-scripts", pinned[0] if pinned else "pnpm@10"]


def _with_safe_settings(path: str, file: File) -> File:
    name = path.rpartition("/")[2]
    if name == ".npmrc":
        return File(b"\n".join(filter(_SAFE_NPMRC_LINE.fullmatch, file.data.splitlines())))
    if name == PNPM_WORKSPACE:
        settings = parse_workspace_file(file)
        kept = {key: settings[key] for key in _SAFE_WORKSPACE_KEYS if key in settings}
        return File(json.dumps(kept, default=str).encode())
    if name == MANIFEST and isinstance(pnpm := parse_manifest(file).get("pnpm"), dict):
        kept = {key: pnpm[key] for key in _SAFE_WORKSPACE_KEYS if key in pnpm}
        return File(json.dumps(parse_manifest(file) | {"pnpm": kept}).encode())
    return file
