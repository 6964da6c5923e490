"""Which tests of one version of a spec still hold under the next. In doubt, a test is retired."""

from dataclasses import dataclass, field

from failfirst.prompt.rules.clauses import all_changes, all_successors
from failfirst.prompt.spec.domains import keyed_values
from failfirst.prompt.spec.lint.findings import listed
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec.tree import Tree
from failfirst.prompt.suite.frame import frame_of
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.vetting.contradictions import Vetter
from failfirst.prompt.vetting.sources import wordings
from failfirst.prompt.vetting.tracing import Route, trace_route


@dataclass(frozen=True)
class Carried:
    held: list[PromptTest] = field(default_factory=list)
    """Ready to run in the new frame: they cite the new spec, and bring the old shared mocks."""
    retired: dict[str, str] = field(default_factory=dict)
    """For each other test's id, why it may no longer hold."""


def carry_over(old: Spec, new: Spec, suite: Suite, frame: Suite | None = None) -> Carried:
    """`suite` is the old spec's. `frame` is the new one's tools and shared mocks."""
    carrier, carried = _Carrier(old, new, suite, frame or frame_of(new)), Carried()
    for test in suite.tests:
        moved, reason = carrier.carry(test)
        if reason:
            carried.retired[test.id] = reason
        else:
            carried.held.append(moved)
    return carried


class _Carrier:
    def __init__(self, old: Spec, new: Spec, suite: Suite, frame: Suite) -> None:
        self._suite, self._frame = suite, frame
        has_trees = old.decision_tree and new.decision_tree
        self._trees = (Tree(old), Tree(new)) if has_trees else None
        self._readers = self._trees[1].readers if self._trees else {}
        old_readers = self._trees[0].readers if self._trees else {}
        self._vetter = Vetter(new, frame)
        self._successors = all_successors(old, new)
        self._changed = {each.clause for each in all_changes(old, new) if each.kind == "changed"}
        derived = (test for test in suite.tests if test.kind in ("branch", "condition"))
        self._derived = {test.id: test.expectations for test in derived}
        # An old test never mentions a new variable, so it has the value that goes without saying.
        self._unsaid = {
            name: value
            for name, variable in new.overlay.variables.items()
            if name in self._readers and name not in old_readers
            for value in keyed_values(variable)
            if "" in wordings(variable, value)
        }

    def carry(self, test: PromptTest) -> tuple[PromptTest, str | None]:
        moved = self._moved(test)
        after, reason = Route([[]]), None
        if self._trees:
            old, new = self._trees
            before = trace_route(old, test, self._suite.mocks)
            after = trace_route(new, moved, self._frame.mocks)
            reason = self._rerouted(moved, before, after)
        if reason := reason or self._reworded(test, after):
            return moved, reason
        if after.end:
            possible = {edge.id for edge in after.possible}
            cites = [c for c in moved.cites if c in possible or not c.startswith("branch:")]
            moved = moved.model_copy(update={"cites": cites})
        rejections = self._vetter.admit(moved)
        return moved, rejections[0].reason if rejections else None

    def _moved(self, test: PromptTest) -> PromptTest:
        given = {name: value for name, value in test.given.items() if name in self._readers}
        cites = [self._successors[cite] for cite in test.cites if cite in self._successors]
        tools = {tool.name for tool in self._frame.tools}
        shared = {
            tool: mocks
            for tool, mocks in self._suite.mocks.items()
            if tool in tools and mocks != self._frame.mocks.get(tool)
        }
        update = {
            "given": {**self._unsaid, **given},
            "cites": [c for c in cites if not (c.startswith("branch:") and c in self._changed)],
            "mocks": shared | test.mocks,
            "varies": test.varies if test.varies in self._vetter.accepted else None,
        }
        return test.model_copy(update=update)

    def _rerouted(self, test: PromptTest, before: Route, after: Route) -> str | None:
        assert self._trees is not None
        old, new = self._trees
        if after.mismatches:
            return after.mismatches[0]
        if before.end and not after.end:
            unknown = f", on {listed(after.unsettled)}" if after.unsettled else ""
            return f"The test does not say which way {after.nodes[-1]} now goes{unknown}."
        if before.end and after.end:
            if before.end != after.end or len(before.turns) != len(after.turns):
                return f"Its scene ended at {before.end}, and now goes {listed(after.nodes, 12)}."
            for was, now in zip(before.turns, after.turns, strict=True):
                ending = old.ending(was[-1])
                if ending and ending != new.ending(now[-1]):
                    return f"The answer at {now[-1]} has changed."
        called = {tool for node in before.nodes for tool in old.nodes[node].calls}
        for node in after.nodes:
            for tool in new.nodes[node].calls:
                if tool not in (*called, *test.mocks, *self._frame.mocks):
                    return f"Its path now calls `{tool}`, which has no mock."
        return None

    def _reworded(self, test: PromptTest, after: Route) -> str | None:
        """A route that is settled has been checked whole. Prose can only be compared."""
        expectations = self._derived.get(test.varies or test.id)
        if after.end and test.expectations == expectations:
            return None  # it asks only what the tree and the overlay do
        for cite in test.cites:
            if cite.startswith("branch:") and after.end:
                continue
            if cite not in self._successors:
                return f"It cites {cite}, which is gone."
            if self._successors[cite] in self._changed and cite != "response:decision":
                return f"It cites {cite}, which has changed."
        return None
