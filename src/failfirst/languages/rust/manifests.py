"""Reading Cargo.toml and cargo's other settings files."""

import posixpath
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from failfirst.workspace.base import Base
from failfirst.workspace.files import File

MANIFEST, LOCK_FILE = "Cargo.toml", "Cargo.lock"
CONFIG_FILES = (".cargo/config", ".cargo/config.toml")

_NOT_PROJECTS = {"examples", "fixtures", "fuzz", "target", "testdata", "tests", "third_party"}
_SIGN_OF_TESTS = re.compile(r"#\[[\w:]*test\b|cfg\(test\)|//[/!] *```")
_DEPENDENCY_TABLES = ("dependencies", "dev-dependencies", "build-dependencies", "patch", "replace")


def parse_toml(file: File | None) -> dict[str, Any]:
    """Return a file's tables. A file that is absent or is not TOML has none."""
    try:
        return tomllib.loads(file.data.decode("utf-8-sig")) if file else {}
    except (ValueError, RecursionError):
        return {}


def table(parent: Mapping[str, Any], key: str) -> dict[str, Any]:
    """Return the table under a key, or an empty one if the key holds anything else."""
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def tables(parent: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    """Return the one table of a key such as `[lib]`, or all those of a key such as `[[bin]]`."""
    value = parent.get(key)
    return [each for each in (value if isinstance(value, list) else [value]) if type(each) is dict]


def joined(*parts: str) -> str:
    """Join the parts of a path, and resolve each `.` and `..`."""
    return posixpath.normpath(posixpath.join(*parts))


def manifests_among(paths: Collection[str]) -> list[str]:
    return sorted(path for path in paths if posixpath.basename(path) == MANIFEST)


def is_config_file(path: str) -> bool:
    return f"/{path}".endswith(tuple(f"/{name}" for name in CONFIG_FILES))


def folders_down_to(folder: str) -> list[str]:
    """Return [".", "a", "a/b"] for "a/b"."""
    path = PurePosixPath(folder)
    return [str(each) for each in (*reversed(path.parents), path)]


def find_projects(base: Base) -> list[str]:
    """Return the folder of each cargo workspace, and of each package that is not inside one."""
    projects: list[str] = []
    workspaces: set[str] = set()
    for path in sorted(manifests_among(base.paths), key=lambda path: path.count("/")):
        folder, manifest = joined(path, ".."), parse_toml(base.read(path))
        parts = folder.split("/")
        is_vendored = joined(folder, ".cargo-checksum.json") in base.paths or "vendor" in parts
        if is_vendored or not _NOT_PROJECTS.isdisjoint(parts):
            continue
        is_nested = not set(projects).isdisjoint(folders_down_to(folder))
        if is_nested and not _has_tests(base, folder):
            continue  # a tool that lives beside the project, such as a fuzzer
        if "workspace" in manifest:
            workspaces.add(folder)
            projects.append(folder)
        elif workspaces.isdisjoint(folders_down_to(folder)):
            projects.append(folder)
    return projects


def shows_tests(path: str, text: str) -> bool:
    """Return True if a Rust file may hold tests or doc examples."""
    may_have_examples = "#![doc" in text or "#[doc" in text or ("/*" in text and "```" in text)
    return "/tests/" in f"/{path}" or may_have_examples or bool(_SIGN_OF_TESTS.search(text))


def _has_tests(base: Base, folder: str) -> bool:
    code = (path for path in base.paths if path.startswith(f"{folder}/") and path.endswith(".rs"))
    return any(_SIGN_OF_TESTS.search(base.text(path)) for path in code)


def libraries_asked_for(file: File | None) -> list[str]:
    """Return a description of each dependency in a manifest that has to be downloaded."""
    manifest = parse_toml(file)
    sections = [manifest, table(manifest, "workspace"), *table(manifest, "target").values()]
    libraries = []
    for section in sections:
        for key in _DEPENDENCY_TABLES if isinstance(section, dict) else ():
            for name, wanted in table(section, key).items():
                if not (isinstance(wanted, dict) and "path" in wanted):
                    libraries.append(f"{name} {wanted}")
    return sorted(libraries)


def libraries_locked(file: File | None) -> list[str]:
    """Return a description of each package in a lock file that has to be downloaded."""
    packages = [each for each in tables(parse_toml(file), "package") if "source" in each]
    return sorted(f"{each.get('name')} {each.get('version')} {each['source']}" for each in packages)


def test_settings(file: File | None) -> dict[str, object]:
    """Return the keys of a manifest that affect its tests, but not the crate's users."""
    return {key: value for key, value in _test_settings(parse_toml(file)) if value is not None}


def _test_settings(manifest: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    for key in ("dev-dependencies", "dev_dependencies", "test", "profile", "patch", "replace"):
        yield key, manifest.get(key)
    yield "autotests", table(manifest, "package").get("autotests")
    for key in ("default-members", "exclude"):
        yield key, table(manifest, "workspace").get(key)
    for platform in table(manifest, "target"):
        yield platform, table(manifest["target"], platform).get("dev-dependencies")
    for kind in ("lib", "bin", "example", "bench"):
        for target in tables(manifest, kind):
            for key in ("test", "doctest", "harness"):
                yield f"{kind} {target.get('name')} {key}", target.get(key)


def uses_harness(manifest: Mapping[str, Any], kind: str, name: str) -> bool:
    """Return False for a target with `harness = false`, whose own `main` is its only test."""
    if kind not in ("bin", "test", "example", "bench"):
        return table(manifest, "lib").get("harness") is not False
    named = (target for target in tables(manifest, kind) if target.get("name") == name)
    return all(target.get("harness") is not False for target in named)
