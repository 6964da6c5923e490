"""List what changed between two versions of a spec.

The specs are compared clause by clause. A clause is one requirement with an id, such as `policy:P1`
or `branch:N2#1`; see `clauses`.

A spec is the YAML file that says what an LLM agent must do. `branch:N2#1` is the first branch of
the node N2 in its decision tree. An `Edge` is such a branch. `prompt evolve` uses this to update a
prompt for a new spec.
"""

from dataclasses import dataclass
from typing import Literal

from failfirst.prompt.spec.clauses import list_clauses
from failfirst.prompt.spec.conditions import Condition
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec.tree import DecisionTree, Edge


@dataclass(frozen=True)
class ClauseChange:
    """One clause that was added, removed or reworded, with its text before and after."""

    clause: str
    """Its id in the new spec, or in the old one if it was removed."""
    kind: Literal["added", "removed", "changed"]
    before: str | None
    after: str | None

    def __str__(self) -> str:
        was = f" (was: {self.before})" if self.kind == "changed" else ""
        return f"{self.kind} {self.clause}: {self.after or self.before}{was}"


def list_changes(old: Spec, new: Spec) -> list[ClauseChange]:
    """Return the added and changed clauses, then the removed ones.

    A branch or an assumption that only moved has not changed. Nor does white space count.
    """
    old_texts = {clause.id: clause.text for clause in list_clauses(old)}
    new_texts = {clause.id: clause.text for clause in list_clauses(new)}
    old_id_of = {new_id: old_id for old_id, new_id in map_clause_ids(old, new).items()}
    changes = []
    for new_id, text in new_texts.items():
        if new_id not in old_id_of:
            changes.append(ClauseChange(new_id, "added", None, text))
            continue
        old_text = old_texts[old_id_of[new_id]]
        if old_text.split() != text.split():
            changes.append(ClauseChange(new_id, "changed", old_text, text))
    kept = set(old_id_of.values())
    for old_id, text in old_texts.items():
        if old_id not in kept:
            changes.append(ClauseChange(old_id, "removed", text, None))
    return changes


def map_clause_ids(old: Spec, new: Spec) -> dict[str, str]:
    """Map the id of each old clause that still exists, changed or not, to its id in the new spec.

    Branches and assumptions are numbered by position, so they are matched by content instead of by
    id.
    """
    new_ids = {clause.id for clause in list_clauses(new)}
    found = {
        clause.id: clause.id
        for clause in list_clauses(old)
        if clause.id in new_ids and clause.kind not in ("branch", "assumption")
    }
    for number, text in enumerate(old.assumptions, 1):
        if text in new.assumptions:
            found[f"assumption:{number}"] = f"assumption:{new.assumptions.index(text) + 1}"
    new_edges = DecisionTree(new).edges
    for node, edges in DecisionTree(old).edges.items():
        found |= _pair_branches(edges, new_edges.get(node, []))
    return found


def _pair_branches(old: list[Edge], new: list[Edge]) -> dict[str, str]:
    """Match one node's old branches with its new ones, and map old ids to new ids.

    Branches with the same condition and target are matched first. Of the rest, those with the
    same condition are matched, and then those with the same target.
    """

    def condition_and_target(edge: Edge) -> tuple[Condition | None, str]:
        return edge.condition, edge.target

    pairs: dict[Edge, Edge] = {}
    for key in (condition_and_target, lambda edge: edge.condition, lambda edge: edge.target):
        matched = set(pairs.values())
        unmatched = {key(edge): edge for edge in reversed(new) if edge not in matched}
        for edge in old:
            if edge not in pairs and key(edge) in unmatched:
                pairs[edge] = unmatched.pop(key(edge))
    return {old_edge.id: new_edge.id for old_edge, new_edge in pairs.items()}
