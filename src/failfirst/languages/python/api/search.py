"""Finding all changes that a patch makes to the public API, and reporting each cause once.

Only the edited modules are compared in full. If something in one of them differs, the search goes
on to the modules that re-export it or inherit from it, because those may be what makes it public.
Each affected name gives a *finding*. Findings with the same cause become one `Difference`.

The *base* is the project before the patch, and `source` holds the files that the patch changes.
Modules are read with the griffe library: a `model` is its object for a module, and an `Alias` is an
imported name.
"""

import contextlib
import difflib
import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

import griffe

from failfirst.languages.python.api.comparison import ApiComparison, ApiFinding
from failfirst.languages.python.api.modules import ModuleSource, read_module
from failfirst.languages.python.api.public import declared_names, is_offered, is_public_module
from failfirst.languages.python.api.reproductions import module_exists, reproduction
from failfirst.languages.python.api.tree import ModuleTree, packages_above
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.public_api import REMOVED
from failfirst.runs.review_record import Difference
from failfirst.workspace.files import LINK, Changes

_COMPILED_SUFFIXES = (".pyx", ".pyi", ".c", ".cpp", ".rs")
_LONGEST_TEXT = 2000


def find_differences(files: PythonFiles, source: Changes, edited: list[str]) -> list[Difference]:
    """Return the API differences. `edited` lists the base's modules that `source` changes."""
    before, after = _trees(files, source)
    search = _Search(files, ApiComparison(before, after))
    findings: list[ApiFinding] = []
    for module, path in before.paths.items():
        if path in edited:
            # Generated code can nest deeper than Python's stack allows.
            with contextlib.suppress(RecursionError):
                findings += search.from_module(module)

    removed_modules = [finding.name for finding in findings if finding.before == "a module"]
    by_cause: defaultdict[str, list[ApiFinding]] = defaultdict(list)
    for finding in dict.fromkeys(findings):
        holders = [name for name in packages_above(finding.cause) if name in removed_modules]
        is_gone_with_module = holders and finding.after == REMOVED
        by_cause[holders[0] if is_gone_with_module else finding.cause].append(finding)
    differences = [_difference(group, files, source, before) for group in by_cause.values()]
    return sorted(differences, key=lambda found: (found.after != REMOVED, found.file, found.line))


def _trees(files: PythonFiles, source: Changes) -> tuple[ModuleTree, ModuleTree]:
    """Return the project before and after the patch. They share the modules that are unchanged."""

    @functools.cache
    def read(name: str, path: str, patched: bool) -> ModuleSource | None:
        file = source[path] if patched else files.base.read(path)
        if file is None or file.mode == LINK or not path.endswith(".py"):
            return None
        return read_module(name, path, file.data)

    def modules(paths: Collection[str]) -> dict[str, str]:
        """A package wins over a module of its name, and either over a compiled module."""
        found = {}
        for path in sorted(paths, key=lambda path: (path.endswith(".py"), path)):
            if name := names[path]:
                found[name] = path
        return found

    suffixes = (".py", *_COMPILED_SUFFIXES)
    names = {
        path: files.packages.module(str(PurePosixPath(path).with_suffix(".py")))
        for path in {*files.base.paths, *source}
        if path.endswith(suffixes) and PurePosixPath(path).suffix
    }
    old_paths = [path for path in names if path in files.base.paths]
    new_paths = [path for path in names if path not in source or source[path] is not None]
    before = ModuleTree(modules(old_paths), lambda name, path: read(name, path, False))
    after = ModuleTree(modules(new_paths), lambda name, path: read(name, path, path in source))
    return before, after


class _Search:
    """Follows the changes in an edited module to every public name that they affect."""

    def __init__(self, files: PythonFiles, comparison: ApiComparison) -> None:
        self._files = files
        self._comparison = comparison
        self._before, self._after = comparison.before, comparison.after

    def from_module(self, module: str) -> list[ApiFinding]:
        """Return what the edits to one module change under any public name."""
        old = self._before.module(module)
        if old is None:
            return []
        if not self._after.has_module(module):
            return self._removed_module(module, old)
        new = self._after.module(module)
        names = list(old.model.members)
        if new is None or old.star_imports != new.star_imports:
            names += declared_names(self._before, old)
        findings = []
        differing = set()
        for name in dict.fromkeys(names):
            if name.endswith("*") or (new and _is_same_import(old, new, name)):
                continue
            is_public = self._is_public(module, name)
            if isinstance(old.model.members.get(name), griffe.Alias) and not is_public:
                if not self._passes_on(module, old, name):
                    continue
            found = self._comparison.of_global(module, name)
            if found:
                differing.add(name)
            if is_public:
                findings += found
        if new is not None:
            differing |= (old.listed_names or set()) - (new.listed_names or set())
        return findings + list(self._elsewhere(module, differing, {module}))

    def _passes_on(self, module: str, source: ModuleSource, name: str) -> bool:
        """Return True if a private module imports a name so that other modules can get it there."""
        is_private = not is_public_module(self._files, module)
        return is_private and is_offered(self._before, source, name)

    def _removed_module(self, module: str, old: ModuleSource) -> list[ApiFinding]:
        """Return the findings for a deleted module, and for the names that others took from it."""
        findings = list(self._elsewhere(module, set(old.model.members), {module}))
        gone = next(n for n in [*packages_above(module), module] if not self._after.has_module(n))
        package, _, name = gone.rpartition(".")
        # The package may stand in for it, with `sys.modules` or `from . import new as old`.
        is_replaced = bool(package) and self._after.in_module(package, name) is not None
        if self._is_public_module(module) and declared_names(self._before, old) and not is_replaced:
            check = module_exists(gone)
            findings.insert(0, ApiFinding(gone, "a module", REMOVED, gone, old.path, 0, check))
        return findings

    def _elsewhere(self, module: str, names: set[str], seen: set[str]) -> Iterator[ApiFinding]:
        """Yield the findings in other places that get these names from `module`."""
        if not names:
            return
        private = {name for name in names if not self._is_public(module, name)}
        importers = [*reversed(packages_above(module)), *self._modules_that_use(module, private)]
        for importer in dict.fromkeys(importers):
            source = self._before.module(importer)
            if source is None or not self._after.has_module(importer):
                continue
            passed_on = set()
            for name, is_subclass in _uses(source, names, private):
                if f"{importer}.{name}" in seen or (importer == module and not is_subclass):
                    continue
                seen.add(f"{importer}.{name}")
                is_public = self._is_public(importer, name)
                is_import = not is_subclass and name in source.model.members
                if is_import and not is_public and not self._passes_on(importer, source, name):
                    continue
                found = self._comparison.of_global(importer, name, inherited=True)
                if is_public:
                    yield from found
                elif found:
                    passed_on.add(name)
            yield from self._elsewhere(importer, passed_on, seen)

    def _modules_that_use(self, module: str, names: set[str]) -> list[str]:
        """Return the modules whose text suggests that they import one of these from `module`."""
        if not names:
            return []
        last_part = re.escape(module.rpartition(".")[2])
        options = ["-E", rf"-e^\s*(from|import) .*\b{last_part}\b"]
        paths = {path for path, _, _ in self._files.base.grep({}, options, ["*.py"])}
        words = "|".join(map(re.escape, sorted(names)))
        mention = re.compile(rf"\b({words})\b|\b{last_part} import \*")
        found = [module]
        for importer, path in self._before.paths.items():
            if path in paths and self._files.layout.is_source(path):
                if mention.search(self._files.base.text(path)):
                    found.append(importer)
        return found

    def _is_public_module(self, module: str) -> bool:
        """Return True if the module was source that users may import, before the patch."""
        is_source = self._files.layout.is_source(self._before.paths[module])
        return is_source and is_public_module(self._files, module)

    def _is_public(self, module: str, name: str) -> bool:
        """Return True if users could rely on `module.name` before the patch."""
        source = self._before.module(module)
        if source is None or not self._is_public_module(module):
            return False
        if name in source.model.members:
            return is_offered(self._before, source, name)
        return name in declared_names(self._before, source)


def _is_same_import(old: ModuleSource, new: ModuleSource, name: str) -> bool:
    """Whether a name is imported as before. If its definition changed, that module will say so."""
    was, now = old.model.members.get(name), new.model.members.get(name)
    if not isinstance(was, griffe.Alias) or not isinstance(now, griffe.Alias):
        return False
    return was.target_path == now.target_path


def _uses(source: ModuleSource, names: set[str], private: set[str]) -> Iterator[tuple[str, bool]]:
    """Yield each name of a module that may be one of `names`, or a subclass of a private one.

    The second value says whether it is a subclass.
    """
    for name, member in source.model.members.items():
        if isinstance(member, griffe.Alias):
            if member.target_path.rpartition(".")[2] in names and not name.endswith("*"):
                yield name, False
        elif isinstance(member, griffe.Class):
            bases = (getattr(base, "canonical_path", "") for base in member.bases)
            if any(base.rpartition(".")[2] in private for base in bases):
                yield name, True
        elif isinstance(member, griffe.Attribute):
            if str(member.value).rpartition(".")[2] in names:
                yield name, False
    if source.star_imports:
        for name in sorted(names - source.model.members.keys()):
            yield name, False


def _difference(
    group: list[ApiFinding], files: PythonFiles, source: Changes, before: ModuleTree
) -> Difference:
    """Report one cause under its shortest name, at the place where the patch edits it."""
    group = sorted(group, key=lambda found: (found.before != "a module", found.name.count(".")))
    first = group[0]
    edited = [finding for finding in group if finding.path in source] or group
    place = next((finding for finding in edited if finding.name == finding.cause), edited[0])
    line = place.line
    if place.after == REMOVED and place.path in source:
        old, new = files.base.read(place.path), source[place.path]
        line = _line_after_patch(old.data, new.data, line) if old and new else 0
    return Difference(
        kind="api",
        file=place.path,
        line=line,
        call=first.name,
        before=first.before[:_LONGEST_TEXT],
        after=first.after[:_LONGEST_TEXT],
        similar=len({finding.name.rpartition(".")[2] for finding in group}) - 1,
        reproduction=reproduction(first.name, first.check, before) if first.check else None,
    )


def _line_after_patch(old: bytes, new: bytes, line: int) -> int:
    """Return the line of the new file that is where this line of the old file was."""
    new_lines = new.splitlines()
    matcher = difflib.SequenceMatcher(None, old.splitlines(), new_lines)
    for tag, old_start, old_end, new_start, _ in matcher.get_opcodes():
        if old_start < line <= old_end:
            offset = line - old_start if tag == "equal" else 1
            return max(1, min(new_start + offset, len(new_lines)))
    return 1
