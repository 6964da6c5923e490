"""Adding up what several suites found, so that it reads as if there had been one suite.

judging.py calls these when a repository has several projects, each with its own test suite. A
witness is a test that fails without the fix and passes with it. Strength is how often the tests
notice a deliberately broken copy of the fix.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TypeVar

from failfirst.judge.behaviour import Compared
from failfirst.judge.checks.strength import score
from failfirst.judge.findings import Finding, Note, Topic
from failfirst.judge.judge import JudgedPatch
from failfirst.runs.check_record import Existing, Judgement, Strength
from failfirst.runs.review_record import Behaviour

_Item = TypeVar("_Item")


def merged_findings(each_suite: Sequence[JudgedPatch]) -> list[Finding]:
    """Return all suites' findings. If any suite sees a change to code, the note "no code changed"
    is dropped from the suites that have no witness, since the change is simply another
    project's."""
    sees_code = not all(any(map(_is_no_code_change, each.findings)) for each in each_suite)
    findings = []
    for judged in each_suite:
        is_bystander = sees_code and not judged.decision.judgement.witnesses
        findings += [f for f in judged.findings if not (is_bystander and _is_no_code_change(f))]
    return findings


def _is_no_code_change(finding: Finding) -> bool:
    return isinstance(finding, Note) and finding.topic is Topic.NO_CODE_CHANGE


def merged_judgement(judgements: Sequence[Judgement]) -> Judgement:
    """Return the files and the counts. `verdict.decide` fills in the rest from the findings."""
    existing = [judgement.existing for judgement in judgements]
    config_files = sorted({path for each in judgements for path in each.config_files})
    test_files = {path for each in judgements for path in each.test_files}
    return Judgement(
        source_files=sorted({path for each in judgements for path in each.source_files}),
        test_files=sorted(test_files.difference(config_files)),
        config_files=config_files,
        existing=Existing(
            ran=sum(each.ran for each in existing),
            total=sum(each.total or 0 for each in existing),
            unaffected=sum(each.unaffected for each in existing),
            files_run=sum(each.files_run for each in existing),
            files=sum(each.files for each in existing),
        ),
    )


def merged_strength(strengths: Sequence[Strength]) -> Strength:
    total = Strength(
        hunks=sum(each.hunks for each in strengths),
        mutants=sum(each.mutants for each in strengths),
        untried=sum(each.untried for each in strengths),
        nearest_tests_only=any(each.nearest_tests_only for each in strengths),
        unneeded_hunks=_joined(each.unneeded_hunks for each in strengths),
        survivors=_joined(each.survivors for each in strengths),
        never_ran=_joined(each.never_ran for each in strengths),
        shortcuts=_joined(each.shortcuts for each in strengths),
    )
    tried = total.hunks + total.mutants
    noticed = tried - len(total.unneeded_hunks) - len(total.survivors)
    total.score = score(noticed, tried, total.untried)
    return total


def merged_comparison(each_suite: Sequence[Compared]) -> Compared:
    """There is an answer only if every suite has one, so a change in a language that cannot be
    compared is never `preserved`."""
    # The reason that `review` gives for a missing answer is the last of the limits.
    behaviours = sorted((each.behaviour for each in each_suite), key=lambda b: not b.has_answer)
    return Compared(
        changes_source=any(each.changes_source for each in each_suite),
        differences=_joined(each.differences for each in each_suite),
        behaviour=Behaviour(
            calls=sum(each.calls for each in behaviours),
            tests=sum(each.tests for each in behaviours),
            seconds=sum(each.seconds for each in behaviours),
            ran_out_of_time=any(each.ran_out_of_time for each in behaviours),
            has_answer=all(each.has_answer for each in behaviours),
            untested=_joined(each.untested for each in behaviours),
            all_tests_watched=all(each.all_tests_watched for each in behaviours),
            limits=_joined(each.limits for each in behaviours),
            minor_differences=_joined(each.minor_differences for each in behaviours),
        ),
    )


def _joined(lists: Iterable[Sequence[_Item]]) -> list[_Item]:
    return list(chain.from_iterable(lists))
