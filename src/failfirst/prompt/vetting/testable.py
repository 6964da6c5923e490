"""Work out which branches of a decision tree a derived test can take, and why not the others.

A test can send the agent down a branch only if the spec's overlay says how to express the values
needed: with words for the user to say, or with a result for a mocked tool to return. `States` is a
set of combinations of values; see `spec/solver.py`.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. A derived test
is made from that tree without a model. An edge is a branch.
"""

from collections.abc import Iterable
from functools import partial

from failfirst.prompt.spec.diagrams import NONE, States
from failfirst.prompt.spec.lint.findings import format_value, join_names
from failfirst.prompt.spec.reach import Reachability
from failfirst.prompt.spec.solver import Solver
from failfirst.prompt.spec.tree import Edge
from failfirst.prompt.vetting.sources import can_express


class BranchTestability:
    """Narrows the solver's guards (the states in which each branch is taken) to testable ones."""

    def __init__(self, solver: Solver) -> None:
        self._solver, self._tree = solver, solver.tree
        self._expressible: dict[str, States] = {}
        self._unambiguous: dict[Edge, States] = {}
        self._missing = {name: self._missing_at(name) for name in self._tree.nodes}

    def guard(self, edge: Edge) -> States:
        """Return the states in which the branch is taken, with values that a test can express."""
        if self._missing[edge.source] or self._missing[edge.target]:
            return NONE
        solver, tree = self._solver, self._tree
        if edge.source not in self._expressible:
            self._expressible[edge.source] = solver.sets.intersect_all(
                solver.where(name, partial(can_express, tree.declaration(name)))
                for name in reversed(tree.reads[edge.source])
            )
        return solver.sets.intersect(solver.guard(edge), self._expressible[edge.source])

    def unambiguous_guard(self, edge: Edge) -> States:
        """Return `guard` without the states in which a later branch is true as well.

        If that would leave no state, all of `guard` is returned.
        """
        if edge not in self._unambiguous:
            sets, later = self._solver.sets, NONE
            for each in reversed(self._tree.edges[edge.source]):
                guard = self.guard(each)
                unambiguous = sets.subtract(guard, later)
                self._unambiguous[each] = unambiguous or guard
                if each.condition and not self._missing[each.source]:
                    later = sets.unite(later, self._solver.condition_states(each))
        return self._unambiguous[edge]

    def skip_reasons(self, edges: Iterable[Edge]) -> dict[Edge, str]:
        """Return, for each of these untested branches, a message that says why it has no test."""
        causes = {edge: self._own_cause(edge) for edge in edges}
        if not causes:
            return {}
        self._solver.budget_for_search()
        taken = Reachability(self._solver).taken
        first = next((edge for edge in causes if causes[edge] and edge in taken), None)
        elsewhere = "No path through it reaches a leaf with values that the overlay can show."
        if first:
            elsewhere = f"No path through it can be tested. See {first.name} first."
        never = "It is never taken. `failfirst prompt lint` says why."
        return {e: (cause or elsewhere) if e in taken else never for e, cause in causes.items()}

    def _own_cause(self, edge: Edge) -> str | None:
        """Return what stops a test at this very branch, or None if the cause lies elsewhere."""
        if missing := self._missing[edge.source] or self._missing[edge.target]:
            return missing
        if self.guard(edge) or not self._solver.guard(edge):
            return None
        values = self._solver.pick_values(edge.source, self._solver.guard(edge))[0]
        inexpressible = [
            f"{name} = {format_value(value)}"
            for name, value in values.items()
            if not can_express(self._tree.declaration(name), value)
        ]
        return f"The overlay has no words or output for {join_names(inexpressible)}. Add them."

    def _missing_at(self, node: str) -> str | None:
        """Return what the spec must add before a test can go through this node, or None."""
        tree, spec = self._tree, self._tree.spec
        if unparsed := next((edge for edge in tree.edges[node] if edge.parse_error), None):
            return f"The condition of {unparsed.name} does not parse. Rewrite it."
        if without_source := [
            f"`{name}`" for name in tree.reads[node] if not tree.has_source(name)
        ]:
            names = join_names(without_source)
            return f"{node} reads {names}. Give a source under `overlay.variables`."
        ending = tree.ending(node)
        if spec.decisions and not tree.edges[node] and not (ending and ending.decision):
            return f"{node} has no decision. Give one under `overlay.leaves`."
        for tool in filter(None, map(spec.tools_by_name.get, tree.nodes[node].calls)):
            needed = tool.output_schema.get("required") or ()
            has_example = tool.name in spec.overlay.examples
            if not has_example and not self._variables_supply(tool.name, needed):
                return f"`{tool.name}` has no example. Give one under `overlay.examples`."
        return None

    def _variables_supply(self, tool: str, fields: Iterable[str]) -> bool:
        """Return True if variables supply all these fields of the tool's result."""
        variables = map(self._tree.declaration, self._tree.variables_from_tool[tool])
        return {variable.field for variable in variables}.issuperset(fields)
