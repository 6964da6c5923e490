"""Telling a fix from the tests, settings and scratch files that its author left around it.

`fix` uses this on the work of --agent and on the patch of --from. Source means the files that are
not tests, their helpers or the test runner's settings. The base is the project before the fix.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

from failfirst.judge.edits import edits_of
from failfirst.languages.project import Project
from failfirst.workspace.files import Changes

_MOST_NAMED = 10
_IMPORTS = re.compile(r"import|\b(require|mod)\b")


def source_only(project: Project, changes: Changes, wanted: Collection[str] = ()) -> Changes:
    """Return the changes to source.

    Agents leave scripts and logs about, so a new file is kept only if it is a module of one of the
    project's packages, if the rest of the fix refers to it, or if it is among `wanted`.
    """
    source = {
        path: file
        for path, file in project.language.split(changes).source.items()
        if project.for_repairers.can_change(path)
    }
    fix = {
        path: file
        for path, file in source.items()
        if path in project.base.paths or path in wanted or project.for_repairers.is_module(path)
    }
    while used := set(_referred_to(project, fix, source.keys() - fix.keys())):
        fix |= {path: source[path] for path in used}
    return dict(sorted(fix.items()))


def left_out_note(paths: Sequence[str]) -> str:
    """Return the note that tells the user which files `source_only` did not keep."""
    names = ", ".join(paths[:_MOST_NAMED])
    if len(paths) > _MOST_NAMED:
        names += f", and {len(paths) - _MOST_NAMED} more"
    return f"Left out of the patch, as tests, settings or scratch: {names}."


def _referred_to(project: Project, fix: Changes, paths: set[str]) -> Iterator[str]:
    """Yield the paths that the fix's new lines import, or name as files."""
    lines = [edit.line(n) for edit in edits_of(project.base, fix) for n in edit.added]
    words = {word for line in lines for word in re.findall(r"[\w.-]+", line)}
    imported = {
        word for line in lines if _IMPORTS.search(line) for word in re.findall(r"\w+", line)
    }
    for path in paths:
        pure = PurePosixPath(path)
        is_in_package = project.for_repairers.is_in_package(path)
        module = {pure.stem, pure.parent.name} if project.symbols.is_code(path) else set()
        if pure.name in words or module & imported or (is_in_package and pure.stem in words):
            yield path
