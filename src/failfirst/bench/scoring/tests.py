"""SWT-Bench's success and ExecCritic's Base-to-Gold, for a test patch."""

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
    tests = reference.applied(patch)
    both = tests and _with_real_fix(reference, tests)
    if not tests or not both:
        return TestScore(applies=False)
    files = reference.test_files(tests)
    existing = [file for file in files if file in reference.project.base.paths]
    old = transitions(reference.run({}, existing), reference.run(reference.fix, existing))
    now = transitions(reference.run(tests, files), reference.run(both, files))
    if files and not any(kind.endswith("pass") for kind in (*old.values(), *now.values())):
        _require_a_working_runner(reference)
    new = {test: kind for test, kind in now.items() if old.get(test) != kind}
    edited = _edited_functions(reference, tests, existing)
    own = {
        test: kind
        for test, kind in now.items()
        if test not in old or without_case(test) in edited or new.get(test) == "fail_to_pass"
    }
    return TestScore(
        applies=True,
        success=_shows_the_bug(new),
        base_to_gold=_shows_the_bug(own),
        coverage=change_coverage(reference, tests, both, [test for test in own if "::" in test]),
        **{kind: sorted(t for t in new if new[t] == kind) for kind in _TRANSITIONS.values()},
    )


def transitions(
    before: Mapping[str, Results], after: Mapping[str, Results]
) -> dict[str, Transition]:
    """A test that neither passes nor fails on either side, as a skipped one, is left out."""
    found: dict[str, Transition] = {}
    for file in before:
        sides = before[file], after[file]
        for test in sides[0].outcomes | sides[1].outcomes:
            first, second = (_passes(side, test) for side in sides)
            if (first, second) != (None, None):
                found[test] = _TRANSITIONS[bool(first), bool(second)]
        # Tests that never load have no names, so their file answers for them.
        if _is_broken(sides[1]):
            found[file] = _TRANSITIONS[not _is_broken(sides[0]), False]
    return found


def _passes(results: Results, test: str) -> bool | None:
    status = outcome.status if (outcome := results.outcomes.get(test)) else None
    return True if status is Status.PASSED else False if status in _FAILURES else None


def _is_broken(results: Results) -> bool:
    process = results.process
    is_silent = not results.outcomes and process.exit_code not in (0, 5)  # 5: it has no tests
    return bool(results.errors or process.stopped or is_silent)


def _shows_the_bug(found: Mapping[str, Transition]) -> bool:
    kinds = set(found.values())
    return "fail_to_pass" in kinds and not kinds & {"fail_to_fail", "pass_to_fail"}


def _with_real_fix(reference: Reference, tests: Changes) -> Changes | None:
    if tests.keys().isdisjoint(reference.fix):
        return {**tests, **reference.fix}
    own = reference.project.base.diff(tests).decode(errors="replace")
    return reference.applied(own + reference.answer.patch)


def _edited_functions(reference: Reference, tests: Changes, files: Sequence[str]) -> set[str]:
    def functions(changes: Changes, file: str) -> set[tuple[str, str]]:
        module = parse(reference.source(changes, file))
        found = test_functions(module) if module else {}
        return {(f"{file}::{name}", ast.dump(node)) for name, node in found.items()}

    return {name for file in files for name, _ in functions(tests, file) - functions({}, file)}


def _require_a_working_runner(reference: Reference) -> None:
    """When nothing passes, the real tests tell a bad patch from a bad environment."""
    runs = reference.run(
        {**reference.fix, **reference.tests}, reference.test_files(reference.tests)
    )
    if runs and not any(_passes(run, test) for run in runs.values() for test in run.outcomes):
        raise SetupError(
            f"No real test passes here, even with the real fix: {runs.popitem()[1].trouble()}",
            "Check the row's environment, --timeout and --max-memory.",
        )
