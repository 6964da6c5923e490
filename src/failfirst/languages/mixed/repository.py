"""The projects of one repository, such as Python at the top and JavaScript in `web/`.

Preparing a project (finding its toolchain and dependencies) is slow and can fail, so that is done
only when a command first needs the project. The base is the repository's code without the patch.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from failfirst.judge.edits import is_prose
from failfirst.languages.common.project import prepare_project
from failfirst.languages.detection import DetectedProject, Projects
from failfirst.languages.mixed.affected import AffectedSuites
from failfirst.languages.mixed.commands import flag_of, projects_for_commands
from failfirst.languages.mixed.owners import Owners, is_code_of
from failfirst.languages.project import Project
from failfirst.languages.python.project import prepare_python_project
from failfirst.languages.related import code_words, rank_by_words
from failfirst.languages.toolchain import Preparation
from failfirst.runs import record
from failfirst.settings import Settings, load_settings
from failfirst.workspace.base import Base


@dataclass(frozen=True)
class Subject:
    """What a command is about. It decides in which project a model writes its test or fix."""

    report: str = ""
    read_test_files: Callable[[Base], Collection[str]] = lambda _: ()
    """Returns the files of the tests that the user gave."""
    resumed: record.ProjectSummary | None = None
    """The project of the run that is being resumed."""


class Repository:
    """Holds the projects that `detection.find_projects` found."""

    def __init__(self, projects: Projects, preparation: Preparation) -> None:
        """`preparation` is for the folder that the user gave."""
        self.projects = projects
        self.base = preparation.base
        self.settings = preparation.settings
        self._preparation = preparation
        self._prepared: dict[DetectedProject, Project] = {}

    @cached_property
    def owners(self) -> Owners:
        return Owners([*self.projects.included, *self.projects.excluded], self.base.paths)

    @cached_property
    def affected(self) -> AffectedSuites:
        projects = [*self.projects.included, *self.projects.excluded]
        return AffectedSuites(self.base, projects, self.owners)

    def changed_without_suite(self, changed: Collection[str]) -> dict[DetectedProject, str]:
        """Return each project that has changed code and no suite to run, with one such file."""
        projects = self.projects
        everyone = [*projects.without_suite, *projects.included, *projects.excluded]
        owners = Owners(everyone, paths=())  # code is owned by its language, whatever is near it
        found: dict[DetectedProject, str] = {}
        for path in sorted(changed):
            owner = owners.of(path)
            if owner and owner in projects.without_suite and is_code_of(owner, path):
                found.setdefault(owner, path)
        return found

    def notes_on_commands(self) -> list[str]:
        """Return a sentence for each command of the user's, if it is not for every project.
        Raises InputError if there is no telling which project one is for."""
        return [
            f"{flag_of(key)} is used only for the {' and the '.join(p.label for p in takers)}."
            for key, takers in self._projects_for_commands.items()
            if len(takers) < len(self.projects.included)
        ]

    @cached_property
    def _projects_for_commands(self) -> dict[str, list[DetectedProject]]:
        return projects_for_commands(self.projects.included, self._preparation)

    def choose_main(self, subject: Subject, changed: Collection[str]) -> DetectedProject:
        """Return the project that has the given tests, or else the changed files, or else the code
        that the report is closest to."""
        included = self.projects.included
        if len(included) == 1:
            return included[0]
        if earlier := subject.resumed:
            for project in included:
                if (project.folder, project.language_name) == (earlier.folder, earlier.language):
                    return project
        code = [path for path in changed if not is_prose(path)]
        for paths in (subject.read_test_files(self.base), code):
            owners = set(map(self.owners.of, paths))
            for project in included:
                if project in owners:
                    return project
        return self._closest_to(subject.report) if subject.report else included[0]

    def prepared(self, project: DetectedProject) -> Project:
        """Return a project, ready for test runs. Raises SetupError or InputError."""
        if project not in self._prepared:
            preparation = self._preparation_for(project)
            if project.support is None:
                self._prepared[project] = prepare_python_project(preparation)
            else:
                self._prepared[project] = prepare_project(project.support, preparation)
        return self._prepared[project]

    def _closest_to(self, report: str) -> DetectedProject:
        """A file that the report names, as a stack trace does, counts for most."""
        owner_of_code = {
            path: owner
            for path in sorted(self.base.paths)
            if (owner := self.owners.of(path)) in self.projects.included
            if owner and is_code_of(owner, path)
        }
        words = " ".join(code_words(report)) or report
        ranked = rank_by_words(
            self.base, list(owner_of_code), words, lambda path: PurePosixPath(path).name in report
        )
        return owner_of_code[ranked[0]] if ranked else self.projects.included[0]

    def _preparation_for(self, project: DetectedProject) -> Preparation:
        preparation = replace(self._preparation, folder=project.folder)
        if self._prepared:
            scratch = preparation.scratch / f"project-{len(self._prepared)}"
            scratch.mkdir(exist_ok=True)
            preparation = replace(preparation, scratch=scratch)
        here = self._preparation.folder
        if project.folder != here and project.support is None:
            preparation = replace(preparation, base=self.base.seen_from(project.folder))
        if len(self.projects.included) == 1:
            return preparation
        return replace(preparation, settings=self._settings_for(project))

    def _settings_for(self, project: DetectedProject) -> Settings:
        """Return the settings for one of several projects, without the commands that are meant for
        another. One below the user's folder may have its own, in the base's pyproject.toml."""
        given = self.settings.model_dump(exclude_unset=True)
        commands = self._projects_for_commands
        for_others = [key for key, takers in commands.items() if project not in takers]
        settings = self.settings.model_copy(update=dict.fromkeys(for_others))
        pyproject = self.base.read(f"{project.folder}/pyproject.toml")
        if pyproject is None or project.holds(self._preparation.folder):
            return settings
        for key in for_others:
            given.pop(key, None)
        folder = self.base.checkout.root / project.folder
        own = load_settings(folder, given, pyproject.data)[0]
        return own.model_copy(update={"install": settings.install})
