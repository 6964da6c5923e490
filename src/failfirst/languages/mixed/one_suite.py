"""Wraps one project of a repository that has several, so that it can be judged by itself.

A judge runs one project's tests without and with a patch. It gets the whole patch, since another
project's files can change how the tests end. But a Python project cannot tell whether
`web/a.test.ts` is source or a test, so these wrappers ask the project that owns each file.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

from failfirst.judge.behaviour import Compared, CompareRequest
from failfirst.judge.edits import edits_of
from failfirst.languages.detection import DetectedProject
from failfirst.languages.project import Project
from failfirst.protocols import (
    Builder,
    Comparer,
    GateRules,
    Language,
    SourceReader,
    SplitPatch,
    TestReader,
    TestRunner,
    TestSelector,
)
from failfirst.settings import Settings
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes, File
from failfirst.workspace.pool import WorkspacePool

OtherOwner = Callable[[str], DetectedProject | None]
"""Returns the project that a file belongs to, unless that is this one or there is none."""


@dataclass(frozen=True)
class LanguageByOwner:
    """Implements `protocols.Language`. `split` and `combine` use the language of each file's owner.
    Everything else comes from `own`, this project's language."""

    base: Base
    own: Language
    other_owner: OtherOwner
    prepared: Callable[[DetectedProject], Project]

    @property
    def tests(self) -> TestReader:
        return self.own.tests

    @property
    def source(self) -> SourceReader:
        return self.own.source

    @property
    def builder(self) -> Builder:
        return self.own.builder

    @property
    def gate(self) -> GateRules:
        return self.own.gate

    def split(self, patch: Changes, collected: Collection[str] = ()) -> SplitPatch:
        """To this suite, another project's tests and runner settings are helpers."""
        groups = self._by_owner(patch)
        parts = self.own.split(_part_of(patch, groups.pop(None, [])), collected)
        for owner, paths in groups.items():
            language = self._language_of(owner)
            theirs = language.split(_part_of(patch, paths))
            edits = edits_of(self.base, theirs.source)
            only_comments = [edit.path for edit in edits if language.source.is_only_comments(edit)]
            parts = replace(
                parts,
                source={**parts.source, **theirs.source},
                tests={**parts.tests, **theirs.tests, **theirs.settings},
                hidden_code={**parts.hidden_code, **theirs.hidden_code},
                unused=[*parts.unused, *only_comments],
            )
        return parts

    def combine(self, source: Changes, tests: Changes) -> Changes:
        combined: dict[str, File | None] = {}
        for owner, paths in self._by_owner({*source, *tests}).items():
            language = self._language_of(owner)
            combined.update(language.combine(_part_of(source, paths), _part_of(tests, paths)))
        return combined

    def _by_owner(self, paths: Iterable[str]) -> dict[DetectedProject | None, list[str]]:
        groups = defaultdict(list)
        for path in sorted(paths):
            groups[self.other_owner(path)].append(path)
        return groups

    def _language_of(self, owner: DetectedProject | None) -> Language:
        return self.prepared(owner).language if owner else self.own


@dataclass(frozen=True)
class OwnFilesComparer:
    """Implements `protocols.Comparer`. Another project's files are left to its own comparer."""

    own: Comparer
    other_owner: OtherOwner

    def compare(self, request: CompareRequest) -> Compared:
        edits = [edit for edit in request.edits if self.other_owner(edit.path) is None]
        return self.own.compare(replace(request, edits=edits))


@dataclass(frozen=True)
class OneSuite:
    """Implements `protocols.ProjectUnderTest`."""

    settings: Settings
    base: Base
    workspaces: WorkspacePool
    language: LanguageByOwner
    runner: TestRunner
    selector: TestSelector
    comparer: OwnFilesComparer

    @classmethod
    def of(
        cls,
        project: Project,
        other_owner: OtherOwner,
        prepared: Callable[[DetectedProject], Project],
    ) -> "OneSuite":
        return cls(
            settings=project.settings,
            base=project.base,
            workspaces=project.workspaces,
            language=LanguageByOwner(project.base, project.language, other_owner, prepared),
            runner=project.runner,
            selector=project.selector,
            comparer=OwnFilesComparer(project.comparer, other_owner),
        )


def _part_of(changes: Changes, paths: Iterable[str]) -> Changes:
    return {path: changes[path] for path in paths if path in changes}
