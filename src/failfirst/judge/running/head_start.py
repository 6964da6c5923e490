"""Starting the suite's run early, so that it goes on while the new tests are tried.

A runner lists (collects) its tests before it runs them, so the same run can also answer a request
for that list. A `Watcher` is a function that sees the results so far and may stop the run.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from failfirst.judge.outcomes import Results
from failfirst.protocols import Watcher
from failfirst.workspace.parallel import check_cancelled, in_background
from failfirst.workspace.process import POLL_SECONDS, Finished, StopReason


class HeadStart:
    """A run that has begun before anyone asked for it."""

    def __init__(self, run: Callable[[Watcher], Results], watch: Watcher) -> None:
        """`watch` looks after the run until `finish` is called."""
        self._run = run
        self._watch = watch
        self._started = time.monotonic()
        self._listing: Results | None = None
        self._listing_is_settled = threading.Event()
        self._wait_for_results: Callable[[], Results] | None = None

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Start the run. Leaving the block stops it."""
        with in_background(self._run_to_end) as self._wait_for_results:
            yield

    def listing(self) -> Results | None:
        """Wait for the runner to collect, and return what collecting alone would have given.

        Returns None if the collection never ends, or if tests start before it has.
        """
        while not self._listing_is_settled.wait(POLL_SECONDS):
            check_cancelled()
        return self._listing

    def finish(self, watch: Watcher) -> Results:
        """Let `watch` take over, and wait for the run to end."""
        assert self._wait_for_results is not None
        self._watch = watch
        return self._wait_for_results()

    def _run_to_end(self) -> Results:
        """Make the run. This is what the background thread does."""
        try:
            results = self._run(self._look)
            self._take_listing(results)
            return results
        finally:
            self._listing_is_settled.set()

    def _look(self, results: Results) -> StopReason | None:
        """Note the list of tests once it is whole, and let the present watcher see the results."""
        self._take_listing(results)
        return self._watch(results)

    def _take_listing(self, results: Results) -> None:
        """Keep the list of tests for `listing`, the first time that the results settle it."""
        if self._listing_is_settled.is_set():
            return
        if results.collection_ended:
            self._listing = Results(
                Finished(0, "", seconds=time.monotonic() - self._started),
                errors=[error for error in results.errors if error.during == "collection"],
                collected=list(results.collected),
                collection_ended=True,
                ended_normally=True,
            )
        if results.collection_ended or results.outcomes:
            self._listing_is_settled.set()
