"""Collects the tests of a suite until it is sealed (stamped with a hash of its contents).

Every test, whether it is the user's, derived from the spec's decision tree or a model's, is first
checked for contradictions with the spec and with the tests that are already accepted.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from failfirst.prompt.spec.model import Spec
from failfirst.prompt.suite.from_spec import suite_setup, with_schemas
from failfirst.prompt.suite.model import Mock, Mocks, PromptTest, Suite, SuiteDefaults
from failfirst.prompt.suite.seal import sealed
from failfirst.prompt.vetting.coverage import ClauseCoverage, Coverage, measure_coverage
from failfirst.prompt.vetting.derive import derive_tests
from failfirst.prompt.vetting.validator import SuiteValidator
from failfirst.runs.prompt_record import Covered, Rejected, SuiteSummary

Source = Literal["yours", "derived", "model"]


class SuiteDraft:
    """The tests that were accepted so far, and the reason for each that was rejected.

    `frame` is the suite without its tests: the tools, the shared mocks and the defaults.
    """

    def __init__(self, spec: Spec, own: Sequence[Suite] = ()) -> None:
        """Start from the spec's tools and settings, and add the tests of the user's suites."""
        self.spec, self.frame = spec, suite_setup(spec)
        self._rejected: list[Rejected] = []
        for suite in own:
            self._take_settings(suite)
        self._vetter = SuiteValidator(spec, self.frame)
        self.tests = self._vetter.accepted
        for suite in own:
            for test in suite.tests:
                mocks = self._merge_shared_mocks(test.mocks, suite.mocks)
                self.admit(test.model_copy(update={"mocks": mocks}), "yours")

    def derive(self) -> dict[str, str]:
        """Add the tests that follow from the decision tree.

        Returns the branches that got no test, each with the reason.
        """
        if not self.spec.decision_tree:
            return {}
        derivation = derive_tests(self.spec)
        for test in derivation.tests:
            if test.id not in self.tests:  # the user's test with the same id wins
                self.admit(test, "derived")
        return derivation.skipped

    def admit(self, test: PromptTest, source: Source) -> str | None:
        """Add a test and return None, or reject it and return the reason."""
        if reasons := [rejection.reason for rejection in self._vetter.admit(test)]:
            return self.reject(test.id, source, " ".join(reasons[:3]))
        # If a model has now corrected this test, forget its earlier rejection.
        self._rejected = [r for r in self._rejected if (r.id, r.source) != (test.id, "model")]
        return None

    def reject(self, name: str, source: Source, reason: str) -> str:
        """Record that the test with the id `name` was rejected, and return `reason`."""
        rejected = Rejected(id=name, source=source, reason=reason)
        if rejected not in self._rejected:
            self._rejected.append(rejected)
        return reason

    def coverage(self) -> Coverage:
        """Return which of the spec's branches and policies the accepted tests cover."""
        return measure_coverage(self.spec, self.tests.values(), self.frame)

    def sealed(self) -> Suite:
        """Return the accepted tests as a sealed suite."""
        return sealed(self.frame.model_copy(update={"tests": list(self.tests.values())}))

    def summary(self) -> SuiteSummary:
        """Return the counts, the coverage and the rejections, for `run.json`."""
        coverage, tests = self.coverage(), self.tests.values()
        return SuiteSummary(
            visible=Counter(test.kind for test in tests if not test.hidden),
            hidden=Counter(test.kind for test in tests if test.hidden),
            branches=_covered(coverage.branches),
            policies=_covered(coverage.policies),
            rejected=self._rejected,
        )

    def _take_settings(self, suite: Suite) -> None:
        """Copy the defaults, the reply's text field and the tools' schemas from a user's suite."""
        frame = self.frame
        given = suite.defaults.model_dump(exclude_unset=True)
        text_field = suite.contract.model_dump(include={"text_field"}, exclude_unset=True)
        self.frame = frame.model_copy(
            update={
                "defaults": SuiteDefaults(**frame.defaults.model_dump() | given),
                "contract": frame.contract.model_copy(update=text_field),
                "tools": with_schemas(frame.tools, suite.tools),
            }
        )

    def _merge_shared_mocks(self, mocks: Mocks, shared: Mocks) -> Mocks:
        """Return a test's mocks, followed by those that its file shares among all its tests.

        They cannot stay shared, because the derived tests rely on the spec's shared mocks.
        """
        merged = dict(mocks)
        for tool, answers in shared.items():
            if answers != self.frame.mocks.get(tool) and tool in self.spec.tools_by_name:
                own = mocks.get(tool, [])
                merged[tool] = [*own, *(mock for mock in answers if not _is_shadowed(mock, own))]
        return merged


def _is_shadowed(mock: Mock, earlier: Sequence[Mock]) -> bool:
    """Return True if one of the earlier mocks would answer every call that `mock` fits."""
    return any(not each.after and each.when in ({}, mock.when) for each in earlier)


def _covered(share: ClauseCoverage) -> Covered:
    """List the names that some test covers, and those that none does."""
    return Covered(covered=[name for name, by in share.tests.items() if by], missing=share.missing)
