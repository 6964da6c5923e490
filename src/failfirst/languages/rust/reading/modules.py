"""Which files make up each crate, found by following its `mod` declarations."""

import functools
import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from failfirst.languages.rust import manifests
from failfirst.languages.rust.manifests import joined
from failfirst.languages.rust.reading.items import (
    Item,
    all_items,
    compact,
    is_test_only_scope,
    parse_rust,
)
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes, File

Reader = Callable[[str], File | None]
"""Returns a file by its path from the checkout's root."""

_PATH_ATTRIBUTE = re.compile(r'#\[(?:cfg_attr\(.*,)?path="([^"]+)"')
_MODULE_IN_MACRO = re.compile(r"mod(\w+);")
_USUAL_ROOT = re.compile(r"build\.rs|src/(lib|main)\.rs|src/bin/[^/]+(\.rs|/main\.rs)")


@dataclass(frozen=True)
class Module:
    """A module that has a file of its own."""

    file: str
    path: tuple[str, ...]
    """From the crate's root, whose own path is empty."""
    is_test_only: bool


@dataclass(frozen=True)
class _Declaration:
    """One `mod name;`."""

    path: tuple[str, ...]
    """The inline modules around it, and then its name."""
    given_files: tuple[str, ...]
    """From `#[path = "..."]`."""
    is_test_only: bool


@dataclass(frozen=True)
class ProjectFiles:
    """The files of the libraries, programs and build scripts in one version of a checkout."""

    source: frozenset[str]
    test_only: frozenset[str]
    """Those that are reached only through `#[cfg(test)]`."""


def reader_of(base: Base, changes: Changes) -> Reader:
    return lambda path: changes[path] if path in changes else base.read(path)


def project_files(base: Base, changes: Changes) -> ProjectFiles:
    """Sort the files of every package, as they are with `changes`."""
    read = reader_of(base, changes)
    roots = _crate_roots(base.paths.union(changes), read)
    modules = [module for root in roots for module in modules_of(root, read)]
    source = frozenset(module.file for module in modules if not module.is_test_only)
    return ProjectFiles(source, frozenset(module.file for module in modules) - source)


def _crate_roots(paths: Collection[str], read: Reader) -> Iterator[str]:
    candidates = [path for path in paths if path.endswith(".rs")]
    for path in manifests.manifests_among(paths):
        prefix, manifest = path.removesuffix(manifests.MANIFEST), manifests.parse_toml(read(path))
        inside = (each for each in candidates if each.startswith(prefix))
        yield from (each for each in inside if _USUAL_ROOT.fullmatch(each, len(prefix)))
        targets = [*manifests.tables(manifest, "lib"), *manifests.tables(manifest, "bin")]
        given = [target.get("path") for target in targets]
        given.append(manifests.table(manifest, "package").get("build"))
        yield from (joined(prefix, each) for each in given if isinstance(each, str))


def modules_of(root: str, read: Reader) -> list[Module]:
    """Return the modules of the crate whose root file is `root`, whatever features they need."""
    modules = []
    waiting = [(Module(root, (), is_test_only=False), posixpath.dirname(root), frozenset([root]))]
    while waiting:
        module, folder, files_above = waiting.pop(0)
        file = read(module.file)
        if file is None:
            continue
        has_own_mark, declarations = _declarations(file.data)
        is_test_only = module.is_test_only or has_own_mark
        modules.append(Module(module.file, module.path, is_test_only))
        for declaration in declarations:
            path = (*module.path, *declaration.path)
            for child, child_folder in _places(declaration, module.file, folder):
                if child not in files_above:
                    found = Module(child, path, is_test_only or declaration.is_test_only)
                    waiting.append((found, child_folder, files_above | {child}))
    return modules


def _places(declaration: _Declaration, parent: str, folder: str) -> Iterator[tuple[str, str]]:
    """Yield each file that may hold a module, with the folder that then holds its children."""
    *inline, _ = declaration.path
    for given in declaration.given_files:
        file = joined(folder, *inline, given) if inline else joined(parent, "..", given)
        yield file, posixpath.dirname(file)
    if not declaration.given_files:
        own_folder = joined(folder, *(name.removeprefix("r#") for name in declaration.path))
        yield f"{own_folder}.rs", own_folder
        yield f"{own_folder}/mod.rs", own_folder


@functools.lru_cache(maxsize=4096)
def _declarations(data: bytes) -> tuple[bool, tuple[_Declaration, ...]]:
    """Return whether a file has `#![cfg(test)]`, and the modules that it declares."""
    root = parse_rust(data)
    declarations = []
    for nested in all_items(root):
        *around, item = nested
        given = (_PATH_ATTRIBUTE.match(compact(attribute)) for attribute in item.attributes)
        given_files = tuple(match[1] for match in given if match)
        for name in _declared_names(item):
            path = (*(each.name for each in around), name)
            is_test_only = any(each.is_test_only for each in nested)
            declarations.append(_Declaration(path, given_files, is_test_only))
    return is_test_only_scope(root), tuple(declarations)


def _declared_names(item: Item) -> list[str]:
    if item.node.type == "macro_invocation":  # such as `cfg_if! { ... mod unix; ... }`
        return _MODULE_IN_MACRO.findall(compact(item.node))
    return [item.name] if item.node.type == "mod_item" and item.body is None else []
