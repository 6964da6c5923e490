"""Scoring a test patch: do its tests fail on the buggy code, and pass with the real fix?

A transition is how one test ends without and with that fix, such as "fail_to_pass". A set of tests
shows the bug if one goes from fail to pass, and none fails with the fix. SWT-Bench's "success" asks
that of the transitions that the patch adds or changes. ExecCritic's "Base-to-Gold" asks it of the
tests that the patch adds or edits.
"""

import ast
from collections.abc import Mapping, Sequence
from typing import Literal

from failfirst.bench.scoring.coverage import change_coverage
from failfirst.bench.scoring.reference import Reference
from failfirst.errors import SetupError
from failfirst.judge.outcomes import Results, Status, without_case
from failfirst.languages.python.syntax import parse, test_functions
from failfirst.runs.bench_record import TestScore
from failfirst.workspace.files import Changes

Transition = Literal["fail_to_pass", "fail_to_fail", "pass_to_fail", "pass_to_pass"]
_TRANSITIONS: dict[tuple[bool, bool], Transition] = {
    (False, True): "fail_to_pass",
    (False, False): "fail_to_fail",
    (True, False): "pass_to_fail",
    (True, True): "pass_to_pass",
}
_FAILURES = (Status.FAILED, Status.DIED)


def score_tests(reference: Reference, patch: str) -> TestScore:
    """Return a test patch's scores. Raises SetupError if no test can pass in this environment."""
    tests = reference.applied(patch)
    tests_and_fix = tests and _with_real_fix(reference, tests)
    if not tests or not tests_and_fix:
        return TestScore(applies=False)
    files = reference.test_files(tests)
    existing = [file for file in files if file in reference.project.base.paths]
    without_patch = transitions(reference.run({}, existing), reference.run(reference.fix, existing))
    with_patch = transitions(reference.run(tests, files), reference.run(tests_and_fix, files))
    if files and not any(
        kind.endswith("pass") for kind in (*without_patch.values(), *with_patch.values())
    ):
        _require_a_working_runner(reference)
    changed = {test: kind for test, kind in with_patch.items() if without_patch.get(test) != kind}
    edited = _edited_functions(reference, tests, existing)
    own = {
        test: kind
        for test, kind in with_patch.items()
        if test not in without_patch
        or without_case(test) in edited
        or changed.get(test) == "fail_to_pass"
    }
    return TestScore(
        applies=True,
        success=_shows_the_bug(changed),
        base_to_gold=_shows_the_bug(own),
        coverage=change_coverage(
            reference, tests, tests_and_fix, [test for test in own if "::" in test]
        ),
        **{
            kind: sorted(t for t in changed if changed[t] == kind) for kind in _TRANSITIONS.values()
        },
    )


def transitions(
    before: Mapping[str, Results], after: Mapping[str, Results]
) -> dict[str, Transition]:
    """Return each test's transition, from each file's results before and after the fix. A test that
    neither passes nor fails on either side, such as a skipped one, is left out."""
    found: dict[str, Transition] = {}
    for file in before:
        sides = before[file], after[file]
        for test in sides[0].outcomes | sides[1].outcomes:
            first, second = (_passes(side, test) for side in sides)
            if (first, second) != (None, None):
                found[test] = _TRANSITIONS[bool(first), bool(second)]
        # Tests that never load have no names, so the failure is recorded under their file's.
        if _is_broken(sides[1]):
            found[file] = _TRANSITIONS[not _is_broken(sides[0]), False]
    return found


def _passes(results: Results, test: str) -> bool | None:
    """Return True if the test passed, False if it failed, and None if it did neither."""
    outcome = results.outcomes.get(test)
    if outcome is None:
        return None
    if outcome.status is Status.PASSED:
        return True
    return False if outcome.status in _FAILURES else None


def _is_broken(results: Results) -> bool:
    """Return True if the test file did not load, or its process was stopped or crashed."""
    process = results.process
    is_silent = not results.outcomes and process.exit_code not in (0, 5)  # 5: it has no tests
    return bool(results.errors or process.stopped or is_silent)


def _shows_the_bug(found: Mapping[str, Transition]) -> bool:
    """Return True if some test goes from failing to passing, and none fails with the fix."""
    kinds = set(found.values())
    return "fail_to_pass" in kinds and not kinds & {"fail_to_fail", "pass_to_fail"}


def _with_real_fix(reference: Reference, tests: Changes) -> Changes | None:
    """Return the changes of the test patch and the real fix together. None if they conflict."""
    if tests.keys().isdisjoint(reference.fix):
        return {**tests, **reference.fix}
    own = reference.project.base.diff(tests).decode(errors="replace")
    return reference.applied(own + reference.answer.patch)


def _edited_functions(reference: Reference, tests: Changes, files: Sequence[str]) -> set[str]:
    """Return the ids of the test functions in `files` that the patch adds or changes."""

    def functions(changes: Changes, file: str) -> set[tuple[str, str]]:
        module = parse(reference.source(changes, file))
        found = test_functions(module) if module else {}
        return {(f"{file}::{name}", ast.dump(node)) for name, node in found.items()}

    return {name for file in files for name, _ in functions(tests, file) - functions({}, file)}


def _require_a_working_runner(reference: Reference) -> None:
    """Raise SetupError if none of the real tests passes with the real fix. The environment is then
    at fault, and not the patch."""
    runs = reference.run(
        {**reference.fix, **reference.tests}, reference.test_files(reference.tests)
    )
    if runs and not any(_passes(run, test) for run in runs.values() for test in run.outcomes):
        raise SetupError(
            f"No real test passes here, even with the real fix: {runs.popitem()[1].trouble()}",
            "Check the row's environment, --timeout and --max-memory.",
        )
