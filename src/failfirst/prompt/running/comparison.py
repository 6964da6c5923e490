"""Compares a run of prompt tests with a baseline, which is an earlier run of the same tests."""

from collections.abc import Sequence

from failfirst.runs.prompt_record import BaselineComparison, StoredTestResult
from failfirst.runs.statistics import sign_test


def compare(
    name: str, baseline: Sequence[StoredTestResult], results: Sequence[StoredTestResult]
) -> BaselineComparison:
    """Pair each result with the baseline's result for the same test, and list what changed.

    `name` is what the user called the baseline. A test whose content was edited has no pair.
    """
    # A result's `digest` is a hash of the test's content, so an edited test finds no old status.
    old_statuses = {(old.id, old.digest): old.status for old in baseline}
    broke, fixed, not_compared = [], [], []
    for new in results:
        old_status = old_statuses.get((new.id, new.digest))
        if old_status is None or "unfinished" in (old_status, new.status):
            not_compared.append(new.id)
        elif old_status == "passed" and new.status == "failed":
            broke.append(new.id)
        elif old_status == "failed" and new.status == "passed":
            fixed.append(new.id)
    ids = {new.id for new in results}
    return BaselineComparison(
        baseline=name,
        results=[old for old in baseline if old.id in ids],
        broke=broke,
        fixed=fixed,
        not_compared=not_compared,
        # How likely so uneven a split between broken and fixed tests would be by chance alone.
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
