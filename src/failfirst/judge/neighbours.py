"""The gate's check that a new test does not harm the old tests in the same files.

The gate (gate.py) decides whether to accept a test that a model wrote. A new test can harm its
neighbours by changing shared state, for example. The base is the project without the new test.
"""

from collections.abc import Callable, Collection, Mapping, Sequence

from failfirst.judge.bundle import Rejection
from failfirst.judge.outcomes import Outcome, Results, Status
from failfirst.workspace.files import Changes

_CONFIRMATIONS = 2
_SILENCED = (Status.SKIPPED, Status.XFAILED, Status.NOT_RUN)


class Neighbours:
    """Runs the old tests of a file without and with a new test. The runs without it are kept,
    because a test writer may submit several times."""

    def __init__(
        self, base_paths: Collection[str], run: Callable[[Changes, Sequence[str], int], Results]
    ) -> None:
        """`run` takes changes to the base, the files to run, and a seed."""
        self._base_paths = base_paths
        self._run = run
        self._by_file: dict[str, dict[str, Outcome]] = {}

    def before(self, files: Sequence[str]) -> dict[str, Outcome]:
        """Return how the tests of these files end on the base. Raises Rejection if they hang."""
        existing = [file for file in files if file in self._base_paths]
        for file in existing:
            if file not in self._by_file:
                results = self._run({}, [file], 0)
                if results.process.stopped:
                    raise Rejection(
                        "timeout",
                        f"The tests of {file} do not finish within the limit, so they cannot be "
                        "shown to be unharmed. Put the new test in a file of its own.",
                    )
                self._by_file[file] = results.outcomes
        return {test: o for file in existing for test, o in self._by_file[file].items()}

    def check(self, changes: Changes, files: Sequence[str], after: Results) -> None:
        """Raise Rejection if an old test ends worse with `changes`, three times over. `after` is
        the first run of `files` with them."""
        suspects = _harmed(self.before(files), after)
        existing = [file for file in files if file in self._base_paths]
        # Both sides run again, so that a flaky neighbour is not blamed on the patch.
        for seed in range(1, _CONFIRMATIONS + 1):
            if not suspects:
                return
            without = self._run({}, existing, seed)
            after = self._run(changes, files, seed)
            suspects &= _harmed(without.outcomes, after)
        if suspects:
            test = min(suspects)
            now = after.outcomes.get(test)
            what = f"it {now.status}" if now else "it no longer runs"
            why = f" ({now.failure.headline})" if now and now.failure else ""
            raise Rejection(
                "harms_tests",
                f"{test} {without.outcomes[test].status} before, and now {what}{why}.",
            )


def _harmed(before: Mapping[str, Outcome], after: Results) -> set[str]:
    """Return the tests that are gone, no longer pass, or failed and are now skipped."""
    return {
        test
        for test, outcome in before.items()
        if test not in after.outcomes
        or (outcome.status is Status.PASSED and after.outcomes[test].status is not Status.PASSED)
        or (outcome.status is Status.FAILED and after.outcomes[test].status in _SILENCED)
    }
