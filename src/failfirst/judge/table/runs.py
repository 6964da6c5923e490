"""One run of the test runner: the tree that it ran on, what was asked for, and what came back.

A tree is the base (the project's code without the patch) with some files changed, so `BASE` is the
tree with no changes. A test's id is `path::function[case]`, and "red" means failing.
"""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from failfirst.judge.outcomes import LoadError, Results, Status, file_of, is_within, without_case
from failfirst.judge.recording import Recording
from failfirst.protocols import Canary
from failfirst.workspace.files import Changes

EVERYTHING = "."
"""Stands for the whole suite, where an error belongs to no single file."""


@dataclass(frozen=True)
class Tree:
    """The base with some changes. Trees with the same changes are equal, and share their runs."""

    digest: bytes
    changes: Changes = field(compare=False, repr=False)

    @classmethod
    def of(cls, *layers: Changes) -> "Tree":
        """Return the base with each layer applied in turn."""
        changes = {path: file for layer in layers for path, file in layer.items()}
        hashes = [
            (path, file and (file.mode, hashlib.sha256(file.data).digest()))
            for path, file in sorted(changes.items())
        ]
        return cls(hashlib.sha256(ascii(hashes).encode()).digest(), changes)


BASE = Tree.of()


class Purpose(Enum):
    """Why a run is made."""

    LIST_SUITE = auto()
    """Collect the project's suite. Only these runs say which tests belong to it."""
    LIST_FILES = auto()
    """Collect some files, whether or not they are in the suite."""
    ALONE = auto()
    """Run some tests without the others."""
    IN_ORDER = auto()
    """Run tests among the others, so that each sees whatever the earlier ones left behind."""


@dataclass(frozen=True)
class RunRequest:
    """What to run. Equal requests on equal trees give the same run."""

    purpose: Purpose
    files: tuple[str, ...] = ()
    """The test files to load. An empty tuple means the whole suite."""
    only: frozenset[str] | None = None
    """The functions or files to run. None means all that are collected."""
    skip: frozenset[str] = frozenset()
    """Tests that an earlier run has dealt with, before one of them ended its process."""
    seed: int = 0
    canary: Canary | None = None
    repeat: bool = False
    recording: Recording | None = None
    attempt: int = 0
    """Tells a run from an earlier one that is the same in every other way."""

    @property
    def is_first_try(self) -> bool:
        """Whether this is the run that CI would make, and no repeat of it."""
        return self.seed == 0 and self.attempt == 0

    @cached_property
    def _file_set(self) -> frozenset[str]:
        return frozenset(self.files)

    @property
    def only_collects(self) -> bool:
        """Whether the run lists tests without running any."""
        return self.purpose in (Purpose.LIST_SUITE, Purpose.LIST_FILES)

    def covers(self, test: str) -> bool:
        """Return True if the run was asked about this test."""
        file = file_of(test)
        if self.files and file not in self._file_set:
            return False
        if test in self.skip:
            return False
        return self.only is None or file in self.only or without_case(test) in self.only


@dataclass(frozen=True, eq=False)
class Run:
    """A request, the tree that it ran on, and the results."""

    tree: Tree
    request: RunRequest
    results: Results

    @cached_property
    def collected(self) -> frozenset[str]:
        """The ids of the tests that the runner found."""
        return frozenset(self.results.collected)

    @cached_property
    def cases(self) -> dict[str, list[str]]:
        """The ids of each function's cases, in order: those that were collected, or else its
        subtests if it ran them all."""
        cases = defaultdict(list)
        for test in self.results.collected:
            if test.endswith("]"):
                cases[without_case(test)].append(test)
        whole = {each: ids for each, ids in self.subtests.items() if self.ran_all_subtests(each)}
        return {**cases, **whole}

    @cached_property
    def subtests(self) -> dict[str, list[str]]:
        """The ids of each function's subtests: the cases that became known only as it ran."""
        subtests = defaultdict(list)
        for test in self.results.outcomes:
            if test not in self.collected and without_case(test) in self.collected:
                subtests[without_case(test)].append(test)
        return dict(subtests)

    def ran_all_subtests(self, function: str) -> bool:
        """Return True if a function passed, or failed through a subtest. One that failed by itself
        may have stopped before its last subtest."""
        outcomes = self.results.outcomes
        status = outcomes[function].status if function in outcomes else None
        has_red_subtest = any(outcomes[test].is_red for test in self.subtests.get(function, ()))
        return status is Status.PASSED or (status is Status.FAILED and has_red_subtest)

    @cached_property
    def errors(self) -> list[LoadError]:
        """The runner's errors, and one for everything if it did not get through collection."""
        results, process = self.results, self.results.process
        has_failed = process.exit_code != 0 and process.stopped != "request"
        if has_failed and not results.collection_ended and not results.outcomes:
            summary = results.trouble() if process.stopped else results.exit_summary
            return [*results.errors, LoadError(EVERYTHING, results.trouble(), summary)]
        return results.errors

    def is_canary(self, test: str) -> bool:
        """Return True for one of the always-failing tests that failfirst added to this run."""
        return self.request.canary is not None and file_of(test) == self.request.canary.path

    def error_for(self, test: str) -> LoadError | None:
        """Return the error, if any, of the test's class, file or folder."""
        return next((error for error in self.errors if is_within(test, error.where)), None)

    @property
    def fails_with_no_red_test(self) -> bool:
        """Whether tests ran, none of them failed, and the command failed even so."""
        results = self.results
        has_red = self.errors or any(outcome.is_red for outcome in results.outcomes.values())
        has_failed = results.process.exit_code != 0 and not results.process.stopped
        return has_failed and bool(results.outcomes) and not has_red

    @property
    def exited_early_with_success(self) -> bool:
        """Whether the process ended with code 0 before the runner had finished."""
        process = self.results.process
        # A process may end by itself just as it is told to stop, which is no early exit.
        return process.exit_code == 0 and not process.stopped and not self.results.ended_normally
