"""Why a compilation stalled, from what every version that was tried passed and failed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from failfirst.prompt.compiling.compiler import ConflictClaim
from failfirst.prompt.running.samples import SampledTest
from failfirst.prompt.running.versions import PromptVersion
from failfirst.prompt.suite.model import PromptTest
from failfirst.runs.prompt_record import Conflict

_CLAUSES_SHOWN = 6


class ResultHistory:
    def __init__(self, tests: Sequence[PromptTest], clauses: Mapping[str, str]) -> None:
        self._tests, self._clauses = {test.id: test for test in tests}, clauses
        self._passed: defaultdict[str, set[str]] = defaultdict(set)
        self._failed: defaultdict[str, set[str]] = defaultdict(set)
        self.claims: list[ConflictClaim] = []

    @property
    def claimed(self) -> set[str]:
        return {test for claim in self.claims for test in claim.tests}

    def add(self, version: PromptVersion, sampled_tests: Iterable[SampledTest]) -> None:
        for sampled in sampled_tests:
            (self._passed if sampled.passed else self._failed)[sampled.test.id].add(version.text)

    def conflicts(self, best: Sequence[SampledTest]) -> list[Conflict]:
        """One for each test that the best version fails, or for each group of them."""
        found = [self._conflict("claimed", c.tests, c.reason) for c in self.claims]
        hopeless: defaultdict[str, list[str]] = defaultdict(list)
        for sampled in (sampled for sampled in best if sampled.failed):
            name, miss = sampled.test.id, sampled.failing[0].misses[0]
            if not self._passed[name]:
                if name not in self.claimed:
                    hopeless[miss.symptom].append(name)
            elif rivals := self._rivals(name):
                detail = f"Each version that passed {name} failed {', '.join(rivals)}."
                found.append(self._conflict("never_together", [name, *rivals], detail))
            else:
                detail = f"It passed at times, but not with the best version, which {miss}."
                found.append(self._conflict("unsteady", [name], detail))
        for symptom, names in hopeless.items():
            detail = f"No version passed. With the best, the agent {symptom}."
            found.append(self._conflict("never_passed", names, detail))
        return found

    def _rivals(self, name: str) -> list[str]:
        """Tests that can pass, were seen to fail where this passed, and never passed with it."""
        ours = self._passed[name]
        return [
            other
            for other in self._tests
            if self._passed[other] and not ours & self._passed[other] and ours & self._failed[other]
        ]

    def _conflict(self, kind: str, names: list[str], detail: str) -> Conflict:
        cited = dict.fromkeys(c for name in names for c in self._tests[name].cites)
        suspects = [clause for clause in cited if clause in self._clauses]
        # A clause that many other tests cite is the least likely to be at fault.
        others = [test for name, test in self._tests.items() if name not in names]
        suspects.sort(key=lambda clause: sum(clause in test.cites for test in others))
        clauses = {clause: self._clauses[clause] for clause in suspects[:_CLAUSES_SHOWN]}
        fields = {"kind": kind, "tests": names, "clauses": clauses, "detail": detail}
        return Conflict.model_validate(fields)
