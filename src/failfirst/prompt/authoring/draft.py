"""Collects the tests for an LLM agent, while `failfirst prompt tests` builds a suite of them.

The spec is the YAML file that says what the agent must do. It may have policies (requirements in
prose) and a decision tree, whose branches say what to do in each situation. A test is a scripted
conversation. Its mocks are the canned answers that stand in for the agent's tools.

A new test is accepted only if it contradicts neither the spec nor the tests accepted before it. The
finished suite is sealed: it stores a hash of its contents, so that a later edit is noticed.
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

# Where a test came from: the user's own file, the spec's decision tree, or a model that wrote it.
Source = Literal["yours", "derived", "model"]


class SuiteDraft:
    """The tests that were accepted so far, and the reason for each that was rejected.

    `frame` is the suite without its tests: the tools, the default settings, and the shared mocks,
    which answer any call that a test's own mocks do not.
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
        """Add tests that are made without a model, by following the paths of the decision tree.

        Returns a mapping from the id of each branch that got no test to the reason why.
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
        """Return the counts, the coverage and the rejections, for the command's `run.json`.

        Hidden tests are counted separately. They are those that are kept from the model that later
        revises the agent's prompt.
        """
        coverage, tests = self.coverage(), self.tests.values()
        return SuiteSummary(
            visible=Counter(test.kind for test in tests if not test.hidden),
            hidden=Counter(test.kind for test in tests if test.hidden),
            branches=_covered(coverage.branches),
            policies=_covered(coverage.policies),
            rejected=self._rejected,
        )

    def _take_settings(self, suite: Suite) -> None:
        """Copy three things from a user's suite into `frame`: the default settings, the name of the
        field that holds the text of the agent's reply, and the tools' argument schemas."""
        frame = self.frame
        user_defaults = suite.defaults.model_dump(exclude_unset=True)
        text_field = suite.contract.model_dump(include={"text_field"}, exclude_unset=True)
        self.frame = frame.model_copy(
            update={
                "defaults": SuiteDefaults(**frame.defaults.model_dump() | user_defaults),
                "contract": frame.contract.model_copy(update=text_field),
                "tools": with_schemas(frame.tools, suite.tools),
            }
        )

    def _merge_shared_mocks(self, mocks: Mocks, shared: Mocks) -> Mocks:
        """Return a user's test's own `mocks`, followed by the `shared` mocks of the user's file.

        The new suite has only one set of shared mocks. That set comes from the spec, because the
        derived tests rely on it. So the user's shared mocks are copied into each of the user's
        tests instead.
        """
        merged = dict(mocks)
        for tool, answers in shared.items():
            if answers != self.frame.mocks.get(tool) and tool in self.spec.tools_by_name:
                own = mocks.get(tool, [])
                merged[tool] = [*own, *(mock for mock in answers if not _is_shadowed(mock, own))]
        return merged


def _is_shadowed(mock: Mock, earlier: Sequence[Mock]) -> bool:
    """Return True if `mock` is hidden by an earlier mock that answers all the same calls.

    A mock's `when` limits it to calls with certain arguments, and is empty for any call. A mock
    with `after` answers only once some other call has been made, so it hides nothing.
    """
    return any(not each.after and each.when in ({}, mock.when) for each in earlier)


def _covered(share: ClauseCoverage) -> Covered:
    """Split the ids of branches or policies into those that a test covers and the rest."""
    return Covered(covered=[name for name, by in share.tests.items() if by], missing=share.missing)
