"""Makes one run of the test runner, or returns its results from a cache.

A run is made on a tree: the base (the code without the patch) with some files changed. The tree is
written into a workspace, a throwaway copy of the project. A watcher is a function that sees the
results so far and may stop the run. A canary is an extra file of tests that must fail.
"""

import contextlib
from collections.abc import Hashable, Iterator
from functools import partial

from failfirst.errors import SetupError
from failfirst.judge.outcomes import Results
from failfirst.judge.running.head_start import HeadStart
from failfirst.judge.table.runs import Purpose, Run, RunRequest, Tree
from failfirst.judge.trace import Trace
from failfirst.protocols import ResultCache, TestRunner, Watcher
from failfirst.workspace.base import Base
from failfirst.workspace.pool import WorkspacePool
from failfirst.workspace.process import Finished

_LIST_WHOLE_SUITE = RunRequest(Purpose.LIST_SUITE)


class CachedRunner:
    """Runs tests on a tree, and answers a repeated request from the cache. Threads may share it."""

    def __init__(
        self,
        base: Base,
        workspaces: WorkspacePool,
        runner: TestRunner,
        cache: ResultCache | None = None,
    ) -> None:
        self._base = base
        self._workspaces = workspaces
        self._runner = runner
        self._cache = cache
        self._head_starts: dict[Tree, tuple[RunRequest, HeadStart]] = {}

    @property
    def workers(self) -> int:
        """How many runs can be made at once."""
        return self._workspaces.workers

    @property
    def can_trace(self) -> bool:
        """Whether the test runner can report which lines ran."""
        return self._runner.can_trace

    def run(
        self, tree: Tree, request: RunRequest, watch: Watcher, trace: Trace | None = None
    ) -> Run:
        """Return the run that `request` asks for. `watch` may stop it early."""
        key = _key(tree, request, trace)
        results = self._cached(key)
        if results is None:
            results = None if trace else self._from_head_start(tree, request, watch)
            results = results or self._run(tree, request, watch, trace)
            # Another caller may be more patient than one whose run was stopped.
            if self._cache is not None and not results.process.stopped:
                self._cache[key] = results
        return Run(tree, request, results)

    @contextlib.contextmanager
    def starting_early(self, tree: Tree, request: RunRequest, watch: Watcher) -> Iterator[None]:
        """Start a run that collects the whole suite now, if other runs can go on beside it. Within
        the block, it answers both `request` and a request to collect the tree's suite."""
        if self.workers == 1 or self._cached(_key(tree, request, None)):
            yield
            return
        head_start = HeadStart(partial(self._run, tree, request), watch)
        with head_start.running():
            self._head_starts[tree] = request, head_start
            try:
                yield
            finally:
                self._head_starts.pop(tree, None)

    def _cached(self, key: Hashable) -> Results | None:
        return None if self._cache is None else self._cache.get(key)

    def _from_head_start(self, tree: Tree, request: RunRequest, watch: Watcher) -> Results | None:
        """Return results from a run that was started early, if one fits the request."""
        started, head_start = self._head_starts.get(tree, (None, None))
        if head_start and request == _LIST_WHOLE_SUITE:
            return head_start.listing()
        if head_start and request == started:
            del self._head_starts[tree]
            return head_start.finish(watch)
        return None

    def _run(
        self, tree: Tree, request: RunRequest, watch: Watcher, trace: Trace | None = None
    ) -> Results:
        """Run the tests in a fresh workspace that holds the tree, and any canary."""
        changes = dict(tree.changes)
        if request.canary:
            changes[request.canary.path] = request.canary.file
        files = [
            path
            for path in request.files
            if (changes[path] is not None if path in changes else path in self._base.paths)
        ]
        if request.files and not files:  # the runner would take that to mean the whole suite
            return Results(Finished(0, ""), collection_ended=True, ended_normally=True)
        with self._workspaces.open(changes) as workspace:
            if request.only_collects:
                results = self._runner.collect(workspace, files, watch=watch)
            else:
                # The user's --test-command may name files of its own, besides these.
                only = request.only if request.only is not None or not files else files
                results = self._runner.run(
                    workspace,
                    files,
                    seed=request.seed,
                    only=only,
                    skip=request.skip,
                    repeat=request.repeat,
                    trace=trace,
                    recording=request.recording,
                    watch=watch,
                )
        if results.process.refusal:
            raise SetupError(
                f"The tests cannot run in this sandbox. {results.process.refusal}",
                "Use --sandbox bubblewrap or an --image, or leave those tests out with "
                "--test-command.",
            )
        return results


def _key(tree: Tree, request: RunRequest, trace: Trace | None) -> Hashable:
    """Return the cache's key for a run."""
    return tree.digest, request, repr(trace)
