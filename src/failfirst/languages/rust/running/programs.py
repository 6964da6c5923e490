"""The programs that hold a project's tests, and the command lines that list or run those tests.

A program is one test executable that cargo built, or a call of rustdoc for a library's doctests.
"The suite's options" are those after `--` in the project's `cargo test` command.
"""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from failfirst.languages.rust.running.naming import ListedTest
from failfirst.languages.rust.running.recording import RecordedCommand

# Of the suite's own options for the harness, these still matter once the tests have been listed.
_LASTING_OPTIONS = ("--ignored", "--include-ignored", "--skip")
_RUSTDOC_DROPPED = ("--test-runtool", "--test-runtool-arg", "--error-format", "--test-args")
# Much more would not fit on a command line.
_MAX_NAMES_BYTES = 500_000


class RustHarness(Enum):
    """What runs a program's tests: libtest for `#[test]` functions, or rustdoc for doctests."""

    LIBTEST = auto()
    RUSTDOC = auto()
    NONE = auto()
    """With `harness = false`, the whole program is one test."""


@dataclass(frozen=True)
class Program:
    command: RecordedCommand
    harness: RustHarness
    root: str
    """The first file of its crate."""
    tests: Sequence[ListedTest] = ()
    """In the order in which they run."""

    def argv_to_list(self) -> list[str]:
        return self._argv([*self._suite_options(), "--list"])

    def argv_to_run(
        self, wanted: Sequence[ListedTest], options: Sequence[str]
    ) -> tuple[list[str], list[ListedTest]]:
        """Return a command that runs the `wanted` tests, and all the tests that it will run."""
        if self.harness is RustHarness.NONE:
            return self._argv(self._suite_options()), list(self.tests)
        lasting = [
            option
            for before, option in itertools.pairwise(["", *self._suite_options()])
            if option.startswith(_LASTING_OPTIONS) or before == "--skip"
        ]
        if len(wanted) == len(self.tests) and lasting == self._suite_options():
            return self._argv([*options, *lasting]), list(self.tests)
        if self.harness is RustHarness.RUSTDOC:
            filters, will_run = _doctest_filters(wanted, self.tests)
            return self._argv([*options, *lasting, *filters]), will_run
        filters = [test.name for test in wanted]
        if sum(map(len, filters)) > _MAX_NAMES_BYTES:
            unwanted = set(self.tests).difference(wanted)
            filters = sorted(f"--skip={test.name}" for test in unwanted)
        return self._argv([*options, *lasting, "--exact", *filters]), list(wanted)

    def _suite_options(self) -> list[str]:
        """Return what the suite's command passes to the harness, such as a filter."""
        argv = self.command.argv
        if self.harness is RustHarness.RUSTDOC:
            return [argv[n + 1] for n, word in enumerate(argv[:-1]) if word == "--test-args"]
        return list(argv[1:])

    def _argv(self, options: Sequence[str]) -> list[str]:
        argv = self.command.argv
        start = ["env", *self.command.variables, argv[0]]
        if self.harness is not RustHarness.RUSTDOC:
            return [*start, *options]
        pairs = itertools.pairwise(argv)
        kept = [word for before, word in pairs if {before, word}.isdisjoint(_RUSTDOC_DROPPED)]
        return [*start, *kept, *(f"--test-args={option}" for option in options)]


def _doctest_filters(
    wanted: Sequence[ListedTest], listed: Sequence[ListedTest]
) -> tuple[list[str], list[ListedTest]]:
    """Return options that choose the wanted doctests, and the doctests that they really choose.

    rustdoc splits its options at spaces, and a doctest's name has some. So a name can be matched
    only by one word of it, such as the `12)` of `src/lib.rs - add (line 12)`.
    """
    endings = sorted({test.name.split()[-1] for test in wanted})
    chosen = [test for test in listed if any(ending in test.name for ending in endings)]
    skipped = []
    for test in set(chosen).difference(wanted):
        words = re.findall(r"\S+", test.name)
        skipped += [word for word in words if all(word not in each.name for each in wanted)]
    will_run = [test for test in chosen if all(word not in test.name for word in skipped)]
    return [*endings, *(f"--skip={word}" for word in sorted(set(skipped)))], will_run
