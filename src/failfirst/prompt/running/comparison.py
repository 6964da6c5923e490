"""What broke, and what was fixed, between two runs of the same tests."""

from collections.abc import Sequence

from failfirst.runs.prompt_record import BaselineComparison, StoredTestResult
from failfirst.runs.statistics import sign_test


def compare(
    name: str, baseline: Sequence[StoredTestResult], results: Sequence[StoredTestResult]
) -> BaselineComparison:
    """Pair each result with the baseline's for the same test. An edited test has no pair."""
    before = {(old.id, old.digest): old.status for old in baseline}
    moves = {
        new.id: (before.get((new.id, new.digest), "unfinished"), new.status) for new in results
    }
    broke = [test for test, move in moves.items() if move == ("passed", "failed")]
    fixed = [test for test, move in moves.items() if move == ("failed", "passed")]
    return BaselineComparison(
        baseline=name,
        results=[old for old in baseline if old.id in moves],
        broke=broke,
        fixed=fixed,
        not_compared=[test for test, move in moves.items() if "unfinished" in move],
        p_value=round(sign_test(len(broke), len(fixed)), 4),
    )


def new_failures(comparison: BaselineComparison, results: Sequence[StoredTestResult]) -> list[str]:
    """Return the ids of the failed tests, except those that also failed in the baseline.

    A test that is new, was edited, or did not finish in the baseline is not known to have failed
    there, so its failure counts as new.
    """
    failed_before = {(old.id, old.digest) for old in comparison.results if old.status == "failed"}
    failed_now = [result for result in results if result.status == "failed"]
    return [new.id for new in failed_now if (new.id, new.digest) not in failed_before]
