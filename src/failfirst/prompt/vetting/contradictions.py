"""Refuses a test that is empty, or that contradicts itself, an accepted test or the tree."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from failfirst.prompt.rules.clauses import all_clauses
from failfirst.prompt.spec.clauses import spec_text
from failfirst.prompt.spec.lint.findings import suggestion
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec.tree import Tree
from failfirst.prompt.suite.assertions import passes_when_idle
from failfirst.prompt.suite.frame import frame_of, mock_faults
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.suite.names import unknown_in_test
from failfirst.prompt.vetting.against_tree import against_tree
from failfirst.prompt.vetting.clashes import clashes, plain_words, response_clashes
from failfirst.prompt.vetting.impossible import impossible_demands
from failfirst.prompt.vetting.tracing import Route, trace_route


@dataclass(frozen=True)
class Rejection:
    test: str
    reason: str
    """Whole sentences. It may quote `other`, which may be hidden."""
    clause: str | None = None
    """The spec's clause that it goes against."""
    other: str | None = None
    """The accepted test that it goes against."""


class Vetter:
    """Takes tests one at a time. Of two that clash, the earlier stays."""

    def __init__(self, spec: Spec, frame: Suite | None = None) -> None:
        """`frame` gives the tools, the contract and the shared mocks. Default: the spec's own."""
        self._spec, self._frame = spec, frame or frame_of(spec)
        self._tree = Tree(spec) if spec.decision_tree else None
        self._clauses = dict.fromkeys(clause.id for clause in all_clauses(spec))
        self._spec_text = spec_text(spec)
        self.accepted: dict[str, PromptTest] = {}
        self._by_opening: dict[str, list[PromptTest]] = defaultdict(list)
        self._by_scene: dict[str, list[PromptTest]] = defaultdict(list)

    def admit(self, test: PromptTest) -> list[Rejection]:
        """Accepts the test and returns nothing, or returns every reason not to."""
        rejections = self.review(test)
        if not rejections:
            self.accept(test)
        return rejections

    def review(self, test: PromptTest) -> list[Rejection]:
        """Return every reason not to accept the test."""
        found = [Rejection(test.id, reason) for reason in self._faults(test)]
        if not found and test.is_fixed_script:
            route = self._route(test)
            objections = against_tree(self._tree, test, route) if self._tree else ()
            found = [Rejection(test.id, reason, clause) for reason, clause in objections]
            found += self._against_others(test, route)
        return list(dict.fromkeys(found))

    def accept(self, test: PromptTest) -> None:
        """Add a test that `review` found nothing against."""
        self.accepted[test.id] = test
        if test.is_fixed_script:
            self._by_opening[plain_words(test.user[0].say)].append(test)
            self._by_scene[_scene(test, self._route(test))].append(test)

    def _route(self, test: PromptTest) -> Route:
        return trace_route(self._tree, test, self._frame.mocks) if self._tree else Route([[]])

    def _faults(self, test: PromptTest) -> Iterator[str]:
        if test.id in self.accepted:
            yield f"There is already a test named `{test.id}`."
        if test.varies and test.varies not in self.accepted:
            yield f"It varies `{test.varies}`, which is not an accepted test."
        yield from unknown_in_test(self._frame, test)
        if not test.is_recorded:  # what a real tool answered needs no permission from the spec
            yield from mock_faults(self._spec, test.mocks)
        for cite in (cite for cite in test.cites if cite not in self._clauses):
            advice = suggestion(cite, self._clauses, "Write one as `policy:ID` or `branch:NODE#1`.")
            yield f"It cites `{cite}`, which is not a clause of the spec. {advice}"
        # An agent that answers in prose is tested on its calls, and the right number may be none.
        is_about_calls = any(expect.no_other_calls for expect in test.expectations)
        may_be_idle = test.expect.keeps_rules or (is_about_calls and not self._spec.decisions)
        if passes_when_idle(test) and not may_be_idle:
            yield "An agent that does nothing passes it. Expect a call, a decision or some text."
        yield from impossible_demands(self._frame, test, self._spec_text)
        for clash in clashes(test, test, self._frame):
            yield f"It contradicts itself: {clash}."

    def _against_others(self, test: PromptTest, route: Route) -> Iterator[Rejection]:
        def rejected(other: PromptTest, relation: str, found: Iterable[str]) -> list[Rejection]:
            clash = next(iter(found), None)
            reason = f"It contradicts `{other.id}`, {relation}: {clash}."
            return [Rejection(test.id, reason, other=other.id)] if clash else []

        for other in self._by_opening[plain_words(test.user[0].say)]:
            yield from rejected(other, "on the same words", clashes(test, other, self._frame))
        if route.end and test.given:
            for other in self._by_scene[_scene(test, route)]:
                yield from rejected(other, "on the same path", _decision_clashes(test, other))
        base = self.accepted.get(test.varies or "")
        if base and test.kind in ("inv", "paraphrase"):
            yield from rejected(base, "which it only rewords", _decision_clashes(test, base))
        if base and test.kind == "dir" and test.expectations == base.expectations:
            reason = f"A `dir` test must expect something other than `{base.id}` does."
            yield Rejection(test.id, reason, other=base.id)


def vet(
    spec: Spec, tests: Iterable[PromptTest], frame: Suite | None = None
) -> tuple[list[PromptTest], list[Rejection]]:
    """The tests that stand, in order, and every reason against each of the others."""
    vetter = Vetter(spec, frame)
    rejections = [rejection for test in tests for rejection in vetter.admit(test)]
    return list(vetter.accepted.values()), rejections


def _scene(test: PromptTest, route: Route) -> str:
    """The same for tests that the spec gives no ground to tell apart."""
    policies = sorted(cite for cite in test.cites if cite.startswith("policy:"))
    return json.dumps([test.given, route.turns, len(test.user), policies], sort_keys=True)


def _decision_clashes(one: PromptTest, other: PromptTest) -> Iterator[str]:
    """Other fields may follow the words or the mocks."""
    decisions = (test.expect.model_copy(update={"fields": {}}) for test in (one, other))
    return response_clashes(*decisions)
