"""Telling the changes in behaviour that a patch intends from those that it does not.

A fix is meant to change the results of its own tests (those that fail without it and pass with it),
and of similar inputs. So a difference is *explained*, and not reported, if it involves only changed
lines that the fix's tests also run, and resembles a difference that those tests show.

A *mark* is a numbered place in the changed code. A *trial* is a test, possibly with some inputs
changed, that is run on both *trees*: the project without the patch (the base) and with it. A *step*
is one statement of a test or one call of the source. A *mismatch* is one way in which a step
differs between the two trees.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from failfirst.languages.python.behaviour.mismatches import ComparedTrial, Mismatch
from failfirst.languages.python.behaviour.numbered_code import NumberedCode
from failfirst.languages.python.behaviour.reach import ReachedMarks

# A new exception or a hang counts as intended only if the fix's own tests show one like it.
_NEVER_ASSUMED_INTENDED = ("raises", "hangs")


@dataclass(frozen=True)
class Intent:
    """What the patch's own tests show that it is meant to change."""

    tests: Collection[str]
    """The tests that fail without the patch and pass with it."""
    marks: Collection[int]
    """The marks that those tests reach."""
    shown: Sequence[Mismatch]
    """How the steps of those tests differ without and with the patch."""
    is_vague: bool
    """Whether one of those tests fails without showing which value differs, as happens when the
    assertion is inside a helper function."""

    def explains(self, compared: ComparedTrial, numbered: NumberedCode) -> bool:
        """Return True if the way in which this run of a test differs is intended."""
        if compared.trial.test in self.tests and not compared.trial.changes:
            return True
        answers = {
            each: self._explains(compared, each, numbered) for each in compared.first_mismatches
        }
        # A statement's mismatch follows from that of the call inside it, so it is enough that one
        # of the two is explained. A new exception or hang must be explained in its own right.
        return any(answers.values()) and all(
            is_explained
            for each, is_explained in answers.items()
            if each.kind in _NEVER_ASSUMED_INTENDED
        )

    def _explains(
        self, compared: ComparedTrial, mismatch: Mismatch, numbered: NumberedCode
    ) -> bool:
        """Return True if the mismatch involves only changed code that the fix's tests run, and
        resembles one of their mismatches."""
        others = (number for number in compared.marks(mismatch.step) if number not in self.marks)
        if not self.tests or any(mark.is_change for mark in numbered.marks(others)):
            return False
        if self.is_vague and mismatch.kind not in _NEVER_ASSUMED_INTENDED:
            return True
        alike = [each for each in self.shown if each.shape == mismatch.shape]
        return bool(alike) and mismatch.edits <= {edit for each in alike for edit in each.edits}


def read_intent(
    fail_to_pass: Collection[str], reach: ReachedMarks, unchanged_runs: Sequence[ComparedTrial]
) -> Intent:
    """Work out which differences the tests that show the fix (`fail_to_pass`) ask for.

    `unchanged_runs` are tests as they ran on both trees. A new test that the base cannot even load
    is not among them: it tests something new, so it explains no change to existing behaviour.
    """
    runs_of_fix_tests = [each for each in unchanged_runs if each.trial.test in fail_to_pass]
    return Intent(
        fail_to_pass,
        marks={mark for test in fail_to_pass for mark in reach.by_test.get(test, ())},
        shown=[
            mismatch for each in runs_of_fix_tests for mismatch in _informative_mismatches(each)
        ],
        is_vague=any(not list(_informative_mismatches(each)) for each in runs_of_fix_tests),
    )


def _informative_mismatches(compared: ComparedTrial) -> Iterator[Mismatch]:
    """Yield the mismatches that say what differs, and not only that an assertion fails."""
    for mismatch in compared.mismatches:
        if mismatch.label != "check" and not mismatch.before.startswith("raises AssertionError"):
            yield mismatch
