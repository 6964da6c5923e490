"""Listing the clauses that differ between two versions of a spec."""

from failfirst.prompt import example
from failfirst.prompt.spec.changes import list_changes, map_clause_ids
from failfirst.prompt.spec.loading import load_spec

V1, V2 = load_spec(example.SPEC), load_spec(example.SPEC_V2)


def test_changes_are_listed_by_clause():
    kinds = {change.clause: change.kind for change in list_changes(V1, V2)}
    assert {clause for clause, kind in kinds.items() if kind == "changed"} == {
        "tool:respond",
        "policy:LATE",
        "response:decision",
        "branch:CHECK#2",
    }
    assert {kinds[c] for c in ("tool:get_fee", "node:OFFER", "branch:CHECK#3")} == {"added"}
    assert {c.kind for c in list_changes(V2, V1) if c.clause == "policy:FEE"} == {"removed"}


def test_a_branch_that_only_moved_has_not_changed():
    assert map_clause_ids(V1, V2)["branch:CHECK#3"] == "branch:CHECK#4"
    assert list_changes(V1, V1) == []
