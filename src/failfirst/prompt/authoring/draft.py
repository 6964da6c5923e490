"""A suite while it is being made. Every test, whoever wrote it, is vetted on the way in."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from failfirst.prompt.spec.model import Spec
from failfirst.prompt.suite.frame import frame_of, with_schemas
from failfirst.prompt.suite.model import Defaults, Mock, Mocks, PromptTest, Suite
from failfirst.prompt.suite.seal import sealed
from failfirst.prompt.vetting.contradictions import Vetter
from failfirst.prompt.vetting.coverage import Coverage, Share, measure_coverage
from failfirst.prompt.vetting.derive import derive_tests
from failfirst.runs.prompt_record import Covered, Rejected, SuiteSummary

Source = Literal["yours", "derived", "model"]


class SuiteDraft:
    def __init__(self, spec: Spec, own: Sequence[Suite] = ()) -> None:
        """The tools and the contract are the spec's. `own` may set the rest."""
        self.spec, self.frame = spec, frame_of(spec)
        self._rejected: list[Rejected] = []
        for suite in own:
            self._take_settings(suite)
        self._vetter = Vetter(spec, self.frame)
        self.tests = self._vetter.accepted
        for suite in own:
            for test in suite.tests:
                mocks = self._with_shared(test.mocks, suite.mocks)
                self.admit(test.model_copy(update={"mocks": mocks}), "yours")

    def derive(self) -> dict[str, str]:
        """Returns the branches that got no test, each with the reason."""
        if not self.spec.decision_tree:
            return {}
        derivation = derive_tests(self.spec)
        for test in derivation.tests:
            if test.id not in self.tests:  # the user's own takes its place
                self.admit(test, "derived")
        return derivation.skipped

    def admit(self, test: PromptTest, source: Source) -> str | None:
        """Returns why not, if it is rejected."""
        if reasons := [rejection.reason for rejection in self._vetter.admit(test)]:
            return self.reject(test.id, source, " ".join(reasons[:3]))
        # A writer that mends its test has nothing left to report.
        self._rejected = [r for r in self._rejected if (r.id, r.source) != (test.id, "model")]
        return None

    def reject(self, name: str, source: Source, reason: str) -> str:
        rejected = Rejected(id=name, source=source, reason=reason)
        if rejected not in self._rejected:
            self._rejected.append(rejected)
        return reason

    def coverage(self) -> Coverage:
        return measure_coverage(self.spec, self.tests.values(), self.frame)

    def sealed(self) -> Suite:
        return sealed(self.frame.model_copy(update={"tests": list(self.tests.values())}))

    def summary(self) -> SuiteSummary:
        coverage, tests = self.coverage(), self.tests.values()
        return SuiteSummary(
            visible=Counter(test.kind for test in tests if not test.hidden),
            hidden=Counter(test.kind for test in tests if test.hidden),
            branches=_covered(coverage.branches),
            policies=_covered(coverage.policies),
            rejected=self._rejected,
        )

    def _take_settings(self, suite: Suite) -> None:
        frame = self.frame
        given = suite.defaults.model_dump(exclude_unset=True)
        text_field = suite.contract.model_dump(include={"text_field"}, exclude_unset=True)
        self.frame = frame.model_copy(
            update={
                "defaults": Defaults(**frame.defaults.model_dump() | given),
                "contract": frame.contract.model_copy(update=text_field),
                "tools": with_schemas(frame.tools, suite.tools),
            }
        )

    def _with_shared(self, mocks: Mocks, shared: Mocks) -> Mocks:
        """A file's shared mocks move into its tests, since derived tests rely on the spec's."""
        whole = dict(mocks)
        for tool, answers in shared.items():
            if answers != self.frame.mocks.get(tool) and tool in self.spec.tools_by_name:
                own = mocks.get(tool, [])
                whole[tool] = [*own, *(mock for mock in answers if not _is_shadowed(mock, own))]
        return whole


def _is_shadowed(mock: Mock, earlier: Sequence[Mock]) -> bool:
    return any(not each.after and each.when in ({}, mock.when) for each in earlier)


def _covered(share: Share) -> Covered:
    return Covered(covered=[name for name, by in share.tests.items() if by], missing=share.missing)
