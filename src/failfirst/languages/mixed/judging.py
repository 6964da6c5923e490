"""One verdict for a repository with several test suites.

A `Judge` runs one project's tests without and with a patch, and reports findings such as a broken
test. Each suite that the patch can affect gets a judge of its own. Their findings are then put
together, and the gravest decides the verdict.

`main` is the project that the command is mostly about. `given` are sets of tests that come from
outside the patch. A witness is a test that fails without the fix and passes with it.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from failfirst.errors import InputError, SetupError
from failfirst.judge.behaviour import Compared
from failfirst.judge.checks.strength import measure_strength
from failfirst.judge.evidence import FixAuthor, GivenTestSet
from failfirst.judge.judge import Judge, JudgedPatch
from failfirst.judge.outcomes import file_of
from failfirst.judge.trees import added_to_suite
from failfirst.judge.verdict import Decision, decide
from failfirst.languages.detection import DetectedProject
from failfirst.languages.mixed import merging
from failfirst.languages.mixed.one_suite import OneSuite
from failfirst.languages.mixed.repository import Repository
from failfirst.runs.check_record import SuiteRecord
from failfirst.runs.events import Emit
from failfirst.runs.review_record import Behaviour
from failfirst.workspace.files import Changes

_NOT_AFFECTED = "the patch changes none of its files, and none that it refers to"


def judge_for(repository: Repository, main: DetectedProject, emit: Emit) -> Judge:
    """Return the judge for patches to a repository. `main` is from `Repository.choose_main`."""
    projects = repository.projects
    if len(projects.included) == 1 and not (projects.excluded or projects.without_suite):
        return Judge(repository.prepared(main), emit)
    return MixedJudge(repository, main, emit)


@dataclass(frozen=True)
class _JudgedBySuites(JudgedPatch):
    """Its `context` is that of the main project's suite, if that ran."""

    by_suite: Mapping[DetectedProject, JudgedPatch]
    without_suite: Mapping[DetectedProject, str]
    """The projects whose code changed although they have no suite to run, each with one file."""


class MixedJudge(Judge):
    """Takes the place of a `Judge`."""

    def __init__(self, repository: Repository, main: DetectedProject, emit: Emit) -> None:
        super().__init__(repository.prepared(main), emit)
        self._repository = repository
        self._main = main
        self._judges: dict[DetectedProject, Judge] = {}

    def judge(
        self,
        patch: Changes,
        given: Sequence[GivenTestSet] = (),
        author: FixAuthor = FixAuthor.UNKNOWN,
    ) -> JudgedPatch:
        """Raises SetupError or InputError if a suite that the patch can affect cannot run."""
        projects = self._repository.projects
        without_suite = self._repository.changed_without_suite(patch)
        if len(projects.included) == 1 and not (projects.excluded or without_suite):
            return super().judge(patch, given, author)
        reasons = self._reasons_to_run(patch, given)
        to_run = [project for project in projects.included if project in reasons]
        # All are prepared first, so that a missing toolchain is reported before any test has run.
        for project in to_run:
            with self._naming(project, reasons[project]):
                self._repository.prepared(project)
        by_suite = {}
        for project in to_run:
            self._emit("stage", name=f"test the {project.label}")
            own = [part for each in given if (part := self._part_for(project, each))]
            others = [each for each in given if not self._part_for(project, each)]
            with self._naming(project, reasons[project]):
                whole_patch = {**added_to_suite(patch, others), **patch}
                by_suite[project] = self._judge_of(project).judge(whole_patch, own, author)

        each_suite = list(by_suite.values())
        so_far = merging.merged_judgement([each.decision.judgement for each in each_suite])
        so_far.suites = self._suites(reasons, without_suite)
        findings = merging.merged_findings(each_suite)
        leading = by_suite.get(self._main, each_suite[0])
        offered = leading.offered if given else [e for each in each_suite for e in each.offered]
        is_complete = all(each.decision.is_complete for each in each_suite)
        settings = self._repository.settings
        decision = decide(findings, so_far, settings, offered, is_complete=is_complete)
        return _JudgedBySuites(
            decision, findings, offered, leading.context, by_suite, without_suite
        )

    def with_strength(self, judged: JudgedPatch) -> Decision:
        """Return the decision with its strength: the share of deliberately broken copies of the fix
        that the tests notice.

        Each suite that has a witness is tried on broken copies of its own project's files. The
        first such suite also takes the files of the other projects.
        """
        if not isinstance(judged, _JudgedBySuites):
            return super().with_strength(judged)
        decision, settings = judged.decision, self._repository.settings
        vouching = [p for p, each in judged.by_suite.items() if each.decision.judgement.witnesses]
        if not vouching or decision.verdict not in ("proven", "behaviour_changed", "regression"):
            return decision

        def measured_by(path: str) -> DetectedProject:
            owner = self._repository.owners.of(path)
            return owner if owner and owner in vouching else vouching[0]

        self._emit("stage", name="measure the strength")
        strengths = []
        for project in vouching:
            context = judged.by_suite[project].context
            assert context is not None
            edits = [e for e in context.patch.source_edits if measured_by(e.path) == project]
            strengths.append(
                measure_strength(
                    replace(context, patch=replace(context.patch, source_edits=edits)),
                    judged.by_suite[project].decision.judgement.witnesses,
                    self._repository.prepared(project).selector,
                    settings.strength_time / len(vouching),
                )
            )
        strength = merging.merged_strength(strengths)
        so_far = decision.judgement.model_copy(update={"strength": strength})
        return decide(
            judged.findings, so_far, settings, judged.offered, is_complete=decision.is_complete
        )

    def compare_behaviour(self, judged: JudgedPatch, *, needs_reach: bool) -> Compared | None:
        if not isinstance(judged, _JudgedBySuites):
            return super().compare_behaviour(judged, needs_reach=needs_reach)
        if judged.decision.verdict in ("tampered", "not_fixed", "regression"):
            return None
        each_suite = []
        for project, own in judged.by_suite.items():
            compared = self._judge_of(project).compare_behaviour(own, needs_reach=needs_reach)
            if compared is None:
                return None
            each_suite.append(compared)
        for project, path in judged.without_suite.items():
            why = self._repository.projects.without_suite[project]
            limit = f"{path} changed, and no test of the {project.label} ran, because {why}."
            behaviour = Behaviour(has_answer=False, limits=[limit])
            each_suite.append(Compared(changes_source=True, differences=[], behaviour=behaviour))
        return merging.merged_comparison(each_suite)

    def _reasons_to_run(
        self, patch: Changes, given: Sequence[GivenTestSet]
    ) -> dict[DetectedProject, str]:
        """Return the projects that the patch can affect or the given tests are in, and why."""
        changed = {*patch, *(path for each in given for path in each.changes)}
        reasons = self._repository.affected.reasons(changed)
        included = self._repository.projects.included
        for project in included:
            if any(self._part_for(project, each) for each in given):
                reasons.setdefault(project, "it has the given tests")
        if not any(project in reasons for project in included):
            reasons[self._main] = "the patch affects no other suite here"
        return reasons

    def _part_for(self, project: DetectedProject, given: GivenTestSet) -> GivenTestSet | None:
        """Return a given set as one suite is to run it. None if it has none of the set's tests."""
        if given.named:
            named = [test for test in given.named if self._suite_of(file_of(test)) == project]
            return replace(given, named=named) if named else None
        with_tests = [
            each
            for each in self._repository.projects.included
            if (own := {p: file for p, file in given.changes.items() if self._suite_of(p) == each})
            if self._repository.prepared(each).language.split(own).test_files
        ]
        # Some suite has to take a set that holds no test, and say so.
        return given if project in (with_tests or [self._main]) else None

    def _suite_of(self, test_file: str) -> DetectedProject:
        return self._included_owner(test_file) or self._main

    def _judge_of(self, project: DetectedProject) -> Judge:
        """Each judge is kept, so that later patches can use its runs."""
        if project not in self._judges:

            def other_owner(path: str) -> DetectedProject | None:
                owner = self._included_owner(path)
                return None if owner == project else owner

            prepared = self._repository.prepared
            suite = OneSuite.of(prepared(project), other_owner, prepared)
            self._judges[project] = Judge(suite, self._emit)
        return self._judges[project]

    def _included_owner(self, path: str) -> DetectedProject | None:
        owner = self._repository.owners.of(path)
        return owner if owner in self._repository.projects.included else None

    def _suites(
        self, reasons: Mapping[DetectedProject, str], without_suite: Mapping[DetectedProject, str]
    ) -> list[SuiteRecord]:
        """List the suites for the record. One that the user ruled out is listed if it matters."""
        projects = self._repository.projects
        suites = [
            _suite(project, reasons.get(project, _NOT_AFFECTED), ran=project in reasons)
            for project in projects.included
        ]
        for project, why in projects.excluded.items():
            if project in reasons:
                reason = f"{why}, although the patch can affect it: {reasons[project]}"
                suites.append(_suite(project, reason, ran=False))
        for project, path in without_suite.items():
            reason = f"{projects.without_suite[project]}, although the patch changes {path}"
            suites.append(_suite(project, reason, ran=False))
        return suites if len(suites) > 1 else []

    @contextlib.contextmanager
    def _naming(self, project: DetectedProject, reason: str) -> Iterator[None]:
        """Add to an error which suite it is about, why that has to run, and how to leave it out."""
        try:
            yield
        except (SetupError, InputError) as error:
            if project == self._main:
                raise
            raise type(error)(
                f"The tests of the {project.label} have to run, because {reason}. {error.cause}",
                f"{error.next_step} To judge the patch by one suite alone, give its folder as "
                "--repo or its runner as --runner.",
            ) from error


def _suite(project: DetectedProject, reason: str, *, ran: bool) -> SuiteRecord:
    return SuiteRecord(
        folder=project.folder, language=project.language_name, ran=ran, reason=reason
    )
