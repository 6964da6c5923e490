"""Decide which tests of an old version of a spec still hold for the new version.

`prompt evolve` keeps those tests, to check that the new prompt does not break old behaviour. The
others are retired. When in doubt a test is retired, because keeping a wrong one would demand
behaviour that the new spec no longer wants.

A test's route is its path through the decision tree; see `tracing`. A clause is one requirement of
the spec, which a test cites by its id.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. The overlay is
the section of the spec that says where each variable in those conditions gets its value, and what
the agent answers at each leaf. A test's `given` section states the values of the tree's variables
in that test, such as `days_late: 15`.
"""

from dataclasses import dataclass, field

from failfirst.prompt.rules.clauses import all_changes, all_successors
from failfirst.prompt.spec.domains import keyed_values
from failfirst.prompt.spec.lint.findings import join_names
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec.tree import DecisionTree
from failfirst.prompt.suite.from_spec import suite_setup
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.vetting.sources import wordings
from failfirst.prompt.vetting.tracing import Route, trace_route
from failfirst.prompt.vetting.validator import SuiteValidator


@dataclass(frozen=True)
class CarryOverResult:
    """The old tests, split into those that still hold and those that may not."""

    held: list[PromptTest] = field(default_factory=list)
    """Ready for the new suite: they cite the new clause ids, and include the old shared mocks."""
    retired: dict[str, str] = field(default_factory=dict)
    """For each other test's id, why it may no longer hold."""


def carry_over(old: Spec, new: Spec, suite: Suite, setup: Suite | None = None) -> CarryOverResult:
    """Sort the tests of `suite`, which was made for `old`, into those kept and those retired.

    `setup` gives the new suite's tools and shared mocks. By default it is built from `new`.
    """
    migrator, result = _TestMigrator(old, new, suite, setup or suite_setup(new)), CarryOverResult()
    for test in suite.tests:
        updated, reason = migrator.carry(test)
        if reason:
            result.retired[test.id] = reason
        else:
            result.held.append(updated)
    return result


class _TestMigrator:
    """Compares two specs once, and then judges the old tests one at a time."""

    def __init__(self, old: Spec, new: Spec, suite: Suite, setup: Suite) -> None:
        self._suite, self._setup = suite, setup
        has_trees = old.decision_tree and new.decision_tree
        self._trees = (DecisionTree(old), DecisionTree(new)) if has_trees else None
        self._readers = self._trees[1].readers if self._trees else {}
        old_readers = self._trees[0].readers if self._trees else {}
        self._validator = SuiteValidator(new, setup)
        self._new_ids = all_successors(old, new)
        self._changed = {each.clause for each in all_changes(old, new) if each.kind == "changed"}
        derived = (test for test in suite.tests if test.kind in ("branch", "condition"))
        self._derived = {test.id: test.expectations for test in derived}
        # The user in an old test never mentions a variable that is new. So give it the value whose
        # wording in the overlay is empty, which is the value that the user leaves unsaid.
        self._new_variable_values = {
            name: value
            for name, variable in new.overlay.variables.items()
            if name in self._readers and name not in old_readers
            for value in keyed_values(variable)
            if "" in wordings(variable, value)
        }

    def carry(self, test: PromptTest) -> tuple[PromptTest, str | None]:
        """Return the test updated for the new spec, and the reason to retire it, or None."""
        updated = self._updated(test)
        after, reason = Route([[]]), None
        if self._trees:
            old, new = self._trees
            before = trace_route(old, test, self._suite.mocks)
            after = trace_route(new, updated, self._setup.mocks)
            reason = self._route_change(updated, before, after)
        if reason := reason or self._cited_clause_change(test, after):
            return updated, reason
        if after.end:
            possible = {edge.id for edge in after.possible}
            cites = [c for c in updated.cites if c in possible or not c.startswith("branch:")]
            updated = updated.model_copy(update={"cites": cites})
        rejections = self._validator.admit(updated)
        return updated, rejections[0].reason if rejections else None

    def _updated(self, test: PromptTest) -> PromptTest:
        """Return the test with its variables, cited clauses and mocks updated for the new spec."""
        given = {name: value for name, value in test.given.items() if name in self._readers}
        cites = [self._new_ids[cite] for cite in test.cites if cite in self._new_ids]
        tools = {tool.name for tool in self._setup.tools}
        shared = {
            tool: mocks
            for tool, mocks in self._suite.mocks.items()
            if tool in tools and mocks != self._setup.mocks.get(tool)
        }
        update = {
            "given": {**self._new_variable_values, **given},
            "cites": [c for c in cites if not (c.startswith("branch:") and c in self._changed)],
            "mocks": shared | test.mocks,
            "varies": test.varies if test.varies in self._validator.accepted else None,
        }
        return test.model_copy(update=update)

    def _route_change(self, test: PromptTest, before: Route, after: Route) -> str | None:
        """Return a reason to retire the test if it ends differently in the new tree, or None."""
        assert self._trees is not None
        old, new = self._trees
        if after.mismatches:
            return after.mismatches[0]
        if before.end and not after.end:
            unknown = f", on {join_names(after.unsettled)}" if after.unsettled else ""
            return f"The test does not say which way {after.nodes[-1]} now goes{unknown}."
        if before.end and after.end:
            if before.end != after.end or len(before.turns) != len(after.turns):
                return (
                    f"Its path ended at {before.end}, and now goes {join_names(after.nodes, 12)}."
                )
            for was, now in zip(before.turns, after.turns, strict=True):
                ending = old.ending(was[-1])
                if ending and ending != new.ending(now[-1]):
                    return f"The answer at {now[-1]} has changed."
        called = {tool for node in before.nodes for tool in old.nodes[node].calls}
        for node in after.nodes:
            for tool in new.nodes[node].calls:
                if tool not in (*called, *test.mocks, *self._setup.mocks):
                    return f"Its path now calls `{tool}`, which has no mock."
        return None

    def _cited_clause_change(self, test: PromptTest, after: Route) -> str | None:
        """Return a reason to retire the test if a clause that it cites changed, or None.

        A derived test whose route is fully known is exempt, as `_route_change` has checked all that
        it expects. Any other test may depend on a clause's prose, which can only be compared as
        text.
        """
        expectations = self._derived.get(test.varies or test.id)
        if after.end and test.expectations == expectations:
            return None  # it asks only what the tree and the overlay do
        for cite in test.cites:
            if cite.startswith("branch:") and after.end:
                continue
            if cite not in self._new_ids:
                return f"It cites {cite}, which is gone."
            if self._new_ids[cite] in self._changed and cite != "response:decision":
                return f"It cites {cite}, which has changed."
        return None
