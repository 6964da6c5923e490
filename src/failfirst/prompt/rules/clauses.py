"""Lists a spec's clauses, rules included, and compares them between two versions of the spec.

A clause is a part of a spec that a test can cite by id, such as `policy:refunds`. The functions in
`prompt/spec` cover policies, tools and the decision tree. These add `rule:ID` and
`definition:NAME`.

A spec is the YAML file that says what an LLM agent must do. A definition is a named expression that
its rules can share. `prompt evolve` uses the comparison to decide which old tests still apply.
"""

import json

from failfirst.prompt.rules.sentences import single_spaced
from failfirst.prompt.spec.changes import ClauseChange, list_changes, map_clause_ids
from failfirst.prompt.spec.clauses import SpecClause, list_clauses
from failfirst.prompt.spec.model import Node, Spec


def all_clauses(spec: Spec) -> list[SpecClause]:
    """Return every clause that a test may cite."""
    return [
        *list_clauses(spec),
        *(SpecClause(name, text) for name, text in _rule_texts(spec).items()),
    ]


def all_changes(old: Spec, new: Spec) -> list[ClauseChange]:
    """Return each clause that was added, changed or removed."""
    changes = list_changes(*_with_trees(old, new))
    before, after = _rule_texts(old), _rule_texts(new)
    for name, text in after.items():
        if name not in before:
            changes.append(ClauseChange(name, "added", None, text))
        elif before[name] != text:
            changes.append(ClauseChange(name, "changed", before[name], text))
    removed = (name for name in before if name not in after)
    return changes + [ClauseChange(name, "removed", before[name], None) for name in removed]


def all_successors(old: Spec, new: Spec) -> dict[str, str]:
    """For each clause of the old spec that is still there, changed or not, return its new id."""
    kept = _rule_texts(old).keys() & _rule_texts(new).keys()
    return map_clause_ids(*_with_trees(old, new)) | {name: name for name in kept}


def _rule_texts(spec: Spec) -> dict[str, str]:
    """Return the text of each rule and definition, by its clause id."""
    texts = {f"definition:{name}": source for name, source in spec.definitions.items()}
    for rule in spec.rules:
        check = rule.model_dump(exclude_defaults=True, exclude={"id", "text", "quote"})
        texts[f"rule:{rule.id}"] = (
            f"{rule.text} {rule.quote} {json.dumps(check, ensure_ascii=False)}"
        )
    return {name: single_spaced(text) for name, text in texts.items()}


def _with_trees(old: Spec, new: Spec) -> tuple[Spec, Spec]:
    """Return both specs. One that has no decision tree gets an empty one, to be comparable."""
    empty = {"decision_tree": [Node(node_id="START")]}
    old, new = (
        spec if spec.decision_tree else Spec.model_validate({**dict(spec), **empty})
        for spec in (old, new)
    )
    return old, new
