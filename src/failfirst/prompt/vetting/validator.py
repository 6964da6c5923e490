"""Decide whether a new test may join a suite.

A test is rejected if it names something that does not exist, if an agent that does nothing passes
it, or if no agent could pass it. It is also rejected if it contradicts the spec's decision tree or
a test that was accepted earlier. Both a model's tests and derived tests go through this.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. A derived test
is made from that tree without a model, and a test's route is its path through the tree. A clause is
one requirement of the spec, which a test cites by its id. A test's `given` section states the
values of the tree's variables in that test, such as `days_late: 15`.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from failfirst.prompt.rules.clauses import all_clauses
from failfirst.prompt.spec.clauses import spec_text
from failfirst.prompt.spec.lint.findings import suggestion
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec.tree import DecisionTree
from failfirst.prompt.suite.assertions import passes_when_idle
from failfirst.prompt.suite.from_spec import mock_problems, suite_setup
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.suite.names import unknown_in_test
from failfirst.prompt.vetting.against_tree import tree_objections
from failfirst.prompt.vetting.clashes import clashes, plain_words, response_clashes
from failfirst.prompt.vetting.impossible import impossible_demands
from failfirst.prompt.vetting.tracing import Route, trace_route


@dataclass(frozen=True)
class RejectionReason:
    """One reason why the test with the id `test` was not accepted."""

    test: str
    reason: str
    """The explanation. It may quote the test `other`, so take care if that one is hidden."""
    clause: str | None = None
    """The spec's clause that it goes against."""
    other: str | None = None
    """The accepted test that it goes against."""


class SuiteValidator:
    """Checks tests one at a time and keeps the good ones. Of two that clash, the first stays."""

    def __init__(self, spec: Spec, setup: Suite | None = None) -> None:
        """`setup` gives the suite's tools and shared mocks. By default it is built from `spec`."""
        self._spec, self._setup = spec, setup or suite_setup(spec)
        self._tree = DecisionTree(spec) if spec.decision_tree else None
        self._clauses = dict.fromkeys(clause.id for clause in all_clauses(spec))
        self._spec_text = spec_text(spec)
        self.accepted: dict[str, PromptTest] = {}
        self._by_first_message: dict[str, list[PromptTest]] = defaultdict(list)
        self._by_situation: dict[str, list[PromptTest]] = defaultdict(list)

    def admit(self, test: PromptTest) -> list[RejectionReason]:
        """Review the test, and accept it if nothing is wrong. Returns the reasons to reject it."""
        rejections = self.review(test)
        if not rejections:
            self.accept(test)
        return rejections

    def review(self, test: PromptTest) -> list[RejectionReason]:
        """Return every reason not to accept the test."""
        found = [RejectionReason(test.id, reason) for reason in self._own_problems(test)]
        if not found and test.is_fixed_script:
            route = self._route(test)
            objections = tree_objections(self._tree, test, route) if self._tree else ()
            found = [RejectionReason(test.id, reason, clause) for reason, clause in objections]
            found += self._against_others(test, route)
        return list(dict.fromkeys(found))

    def accept(self, test: PromptTest) -> None:
        """Add a test that `review` found nothing against."""
        self.accepted[test.id] = test
        if test.is_fixed_script:
            self._by_first_message[plain_words(test.user[0].say)].append(test)
            self._by_situation[_situation_key(test, self._route(test))].append(test)

    def _route(self, test: PromptTest) -> Route:
        """Return the test's path through the decision tree. It is empty if the spec has no tree."""
        return trace_route(self._tree, test, self._setup.mocks) if self._tree else Route([[]])

    def _own_problems(self, test: PromptTest) -> Iterator[str]:
        """Yield what is wrong with the test in itself, apart from the tree and other tests."""
        if test.id in self.accepted:
            yield f"There is already a test named `{test.id}`."
        if test.varies and test.varies not in self.accepted:
            yield f"It varies `{test.varies}`, which is not an accepted test."
        yield from unknown_in_test(self._setup, test)
        if not test.is_recorded:  # what a real tool answered needs no permission from the spec
            yield from mock_problems(self._spec, test.mocks)
        for cite in (cite for cite in test.cites if cite not in self._clauses):
            advice = suggestion(cite, self._clauses, "Write one as `policy:ID` or `branch:NODE#1`.")
            yield f"It cites `{cite}`, which is not a clause of the spec. {advice}"
        # An agent that answers in prose is tested on its calls, and the right number may be none.
        is_about_calls = any(expect.no_other_calls for expect in test.expectations)
        may_be_idle = test.expect.keeps_rules or (is_about_calls and not self._spec.decisions)
        if passes_when_idle(test) and not may_be_idle:
            yield "An agent that does nothing passes it. Expect a call, a decision or some text."
        yield from impossible_demands(self._setup, test, self._spec_text)
        for clash in clashes(test, test, self._setup):
            yield f"It contradicts itself: {clash}."

    def _against_others(self, test: PromptTest, route: Route) -> Iterator[RejectionReason]:
        """Yield a rejection for each accepted test that this one contradicts.

        It is compared with tests that open with the same words, with tests that have the same
        values and route, and with the test that it is a variant of.
        """

        def rejected(
            other: PromptTest, relation: str, found: Iterable[str]
        ) -> list[RejectionReason]:
            clash = next(iter(found), None)
            reason = f"It contradicts `{other.id}`, {relation}: {clash}."
            return [RejectionReason(test.id, reason, other=other.id)] if clash else []

        for other in self._by_first_message[plain_words(test.user[0].say)]:
            yield from rejected(other, "on the same words", clashes(test, other, self._setup))
        if route.end and test.given:
            for other in self._by_situation[_situation_key(test, route)]:
                yield from rejected(other, "on the same path", _decision_clashes(test, other))
        base = self.accepted.get(test.varies or "")
        if base and test.kind in ("inv", "paraphrase"):
            yield from rejected(base, "which it only rewords", _decision_clashes(test, base))
        if base and test.kind == "dir" and test.expectations == base.expectations:
            reason = f"A `dir` test must expect something other than `{base.id}` does."
            yield RejectionReason(test.id, reason, other=base.id)


def _situation_key(test: PromptTest, route: Route) -> str:
    """Return a key that is equal for two tests which the spec treats as the same situation."""
    policies = sorted(cite for cite in test.cites if cite.startswith("policy:"))
    return json.dumps([test.given, route.turns, len(test.user), policies], sort_keys=True)


def _decision_clashes(one: PromptTest, other: PromptTest) -> Iterator[str]:
    """Yield a clash if the two tests expect different decisions.

    Other response fields are ignored, since they may rightly differ with the wording or the mocks.
    """
    decisions = (test.expect.model_copy(update={"fields": {}}) for test in (one, other))
    return response_clashes(*decisions)
