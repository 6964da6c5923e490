"""Explains why `compile` could not make every test pass.

It remembers which tests each version of the prompt passed and failed. From that it reports, for
example, two tests that never passed together, and the clauses of the spec that they cite.

A clause is one requirement of the spec, the file that says what the agent must do. A conflict has
one of four kinds:

- claimed: the model that revises the prompt said that these tests cannot all pass.
- never_passed: no version of the prompt passed these tests.
- never_together: the test passed with some versions, but never along with certain other tests.
- unsteady: the test passed with some versions, and no other test seems to be the cause.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from failfirst.prompt.compiling.compiler import ConflictClaim
from failfirst.prompt.running.samples import SampledTest
from failfirst.prompt.running.versions import PromptVersion
from failfirst.prompt.suite.model import PromptTest
from failfirst.runs.prompt_record import Conflict

_CLAUSES_SHOWN = 6


class ResultHistory:
    """Every test's result with every version. `clauses` has the spec's clauses' texts by id."""

    def __init__(self, tests: Sequence[PromptTest], clauses: Mapping[str, str]) -> None:
        self._tests, self._clauses = {test.id: test for test in tests}, clauses
        # For each test's id, the text of every version that passed it, or that failed it.
        self._passed: defaultdict[str, set[str]] = defaultdict(set)
        self._failed: defaultdict[str, set[str]] = defaultdict(set)
        self.claims: list[ConflictClaim] = []

    @property
    def claimed(self) -> set[str]:
        """The ids of the tests that the revising model has said cannot all pass."""
        return {test for claim in self.claims for test in claim.tests}

    def add(self, version: PromptVersion, sampled_tests: Iterable[SampledTest]) -> None:
        """Record how one version of the prompt did on some tests."""
        for sampled in sampled_tests:
            versions_by_test = self._passed if sampled.passed else self._failed
            versions_by_test[sampled.test.id].add(version.text)

    def conflicts(self, best: Sequence[SampledTest]) -> list[Conflict]:
        """Return an explanation for each test, or group of tests, that the best version fails."""
        found = [self._conflict("claimed", c.tests, c.reason) for c in self.claims]
        never_passed: defaultdict[str, list[str]] = defaultdict(list)
        for sampled in (sampled for sampled in best if sampled.failed):
            name, miss = sampled.test.id, sampled.failing[0].misses[0]
            if not self._passed[name]:
                if name not in self.claimed:
                    never_passed[miss.symptom].append(name)
            elif rivals := self._never_passed_together(name):
                detail = f"Each version that passed {name} failed {', '.join(rivals)}."
                found.append(self._conflict("never_together", [name, *rivals], detail))
            else:
                detail = f"It passed with some versions, but with the best one the agent {miss}."
                found.append(self._conflict("unsteady", [name], detail))
        for symptom, names in never_passed.items():
            detail = f"No version of the prompt passed. With the best, the agent {symptom}."
            found.append(self._conflict("never_passed", names, detail))
        return found

    def _never_passed_together(self, name: str) -> list[str]:
        """Return the ids of the tests that seem to be at odds with the test `name`.

        Another test is returned if it passed with some version of the prompt, but never with a
        version that passed `name`. It must also have failed with at least one version that passed
        `name`, which shows that the two were really tried together.
        """
        passing_versions = self._passed[name]
        found = []
        for other in self._tests:
            passed_together = passing_versions & self._passed[other]
            failed_instead = passing_versions & self._failed[other]
            if self._passed[other] and failed_instead and not passed_together:
                found.append(other)
        return found

    def _conflict(self, kind: str, names: list[str], detail: str) -> Conflict:
        """Make a Conflict for these tests, with the clauses that are most likely to be at fault."""
        cited = dict.fromkeys(c for name in names for c in self._tests[name].cites)
        suspects = [clause for clause in cited if clause in self._clauses]
        # A clause that many other tests cite is the least likely to be at fault.
        others = [test for name, test in self._tests.items() if name not in names]
        suspects.sort(key=lambda clause: sum(clause in test.cites for test in others))
        clauses = {clause: self._clauses[clause] for clause in suspects[:_CLAUSES_SHOWN]}
        fields = {"kind": kind, "tests": names, "clauses": clauses, "detail": detail}
        return Conflict.model_validate(fields)
