"""Where the overlay lets a test go, and why it can go no further."""

from collections.abc import Iterable
from functools import partial

from failfirst.prompt.spec.diagrams import NONE, States
from failfirst.prompt.spec.lint.findings import listed, shown
from failfirst.prompt.spec.reach import Reach
from failfirst.prompt.spec.solver import Solver
from failfirst.prompt.spec.tree import Edge
from failfirst.prompt.vetting.sources import can_show


class Obstacles:
    def __init__(self, solver: Solver) -> None:
        self._solver, self._tree = solver, solver.tree
        self._showable: dict[str, States] = {}
        self._sole: dict[Edge, States] = {}
        self._lacks = {name: self._lack(name) for name in self._tree.nodes}

    def guard(self, edge: Edge) -> States:
        """Where the branch is taken, on values that a test can show to the agent."""
        if self._lacks[edge.source] or self._lacks[edge.target]:
            return NONE
        solver, tree = self._solver, self._tree
        if edge.source not in self._showable:
            self._showable[edge.source] = solver.sets.common(
                solver.where(name, partial(can_show, tree.declared(name)))
                for name in reversed(tree.reads[edge.source])
            )
        return solver.sets.both(solver.guard(edge), self._showable[edge.source])

    def sole_guard(self, edge: Edge) -> States:
        """The same, less the states in which a later branch holds too, if that leaves any."""
        if edge not in self._sole:
            sets, later = self._solver.sets, NONE
            for each in reversed(self._tree.edges[edge.source]):
                guard = self.guard(each)
                self._sole[each] = guard and (sets.without(guard, later) or guard)
                if each.condition and not self._lacks[each.source]:
                    later = sets.either(later, self._solver.holds(each))
        return self._sole[edge]

    def causes(self, edges: Iterable[Edge]) -> dict[Edge, str]:
        """For branches that no path of a test takes."""
        causes = {edge: self._own_cause(edge) for edge in edges}
        if not causes:
            return {}
        self._solver.allow_search()
        taken = Reach(self._solver).taken
        first = next((edge for edge in causes if causes[edge] and edge in taken), None)
        elsewhere = "No path through it reaches a leaf with values that the overlay can show."
        if first:
            elsewhere = f"No path through it can be tested. See {first.name} first."
        never = "It is never taken. `failfirst prompt lint` says why."
        return {e: (cause or elsewhere) if e in taken else never for e, cause in causes.items()}

    def _own_cause(self, edge: Edge) -> str | None:
        if lack := self._lacks[edge.source] or self._lacks[edge.target]:
            return lack
        if self.guard(edge) or not self._solver.guard(edge):
            return None
        values = self._solver.pick(edge.source, self._solver.guard(edge))[0]
        unshown = [
            f"{name} = {shown(value)}"
            for name, value in values.items()
            if not can_show(self._tree.declared(name), value)
        ]
        return f"The overlay has no words or output for {listed(unshown)}. Add them."

    def _lack(self, node: str) -> str | None:
        tree, spec = self._tree, self._tree.spec
        if unparsed := next((edge for edge in tree.edges[node] if edge.fault), None):
            return f"The condition of {unparsed.name} does not parse. Rewrite it."
        if loose := [f"`{name}`" for name in tree.reads[node] if not tree.has_source(name)]:
            return f"{node} reads {listed(loose)}. Give a source under `overlay.variables`."
        ending = tree.ending(node)
        if spec.decisions and not tree.edges[node] and not (ending and ending.decision):
            return f"{node} has no decision. Give one under `overlay.leaves`."
        for tool in filter(None, map(spec.tools_by_name.get, tree.nodes[node].calls)):
            needed = tool.output_schema.get("required") or ()
            if tool.name not in spec.overlay.examples and not self._sets_all(tool.name, needed):
                return f"`{tool.name}` has no example. Give one under `overlay.examples`."
        return None

    def _sets_all(self, tool: str, fields: Iterable[str]) -> bool:
        variables = map(self._tree.declared, self._tree.results[tool])
        return {variable.field for variable in variables}.issuperset(fields)
