"""A spec's clauses and their changes, with `rule:ID` and `definition:NAME` among them."""

import json

from failfirst.prompt.rules.sentences import single_spaced
from failfirst.prompt.spec.changes import Change, list_changes, successors
from failfirst.prompt.spec.clauses import Clause, list_clauses
from failfirst.prompt.spec.model import Node, Spec


def all_clauses(spec: Spec) -> list[Clause]:
    """Return every clause that a test may cite."""
    return [*list_clauses(spec), *(Clause(name, text) for name, text in _rule_texts(spec).items())]


def all_changes(old: Spec, new: Spec) -> list[Change]:
    """Return each clause that was added, changed or removed."""
    changes = list_changes(*_comparable(old, new))
    before, after = _rule_texts(old), _rule_texts(new)
    for name, text in after.items():
        if name not in before:
            changes.append(Change(name, "added", None, text))
        elif before[name] != text:
            changes.append(Change(name, "changed", before[name], text))
    removed = (name for name in before if name not in after)
    return changes + [Change(name, "removed", before[name], None) for name in removed]


def all_successors(old: Spec, new: Spec) -> dict[str, str]:
    """For each clause of the old spec that is still there, changed or not, return its new id."""
    kept = _rule_texts(old).keys() & _rule_texts(new).keys()
    return successors(*_comparable(old, new)) | {name: name for name in kept}


def _rule_texts(spec: Spec) -> dict[str, str]:
    texts = {f"definition:{name}": source for name, source in spec.definitions.items()}
    for rule in spec.rules:
        check = rule.model_dump(exclude_defaults=True, exclude={"id", "text", "quote"})
        texts[f"rule:{rule.id}"] = (
            f"{rule.text} {rule.quote} {json.dumps(check, ensure_ascii=False)}"
        )
    return {name: single_spaced(text) for name, text in texts.items()}


def _comparable(old: Spec, new: Spec) -> tuple[Spec, Spec]:
    """Comparing needs two trees, so a spec that has none gets a tree of one empty node."""
    empty = {"decision_tree": [Node(node_id="START")]}
    old, new = (
        spec if spec.decision_tree else Spec.model_validate({**dict(spec), **empty})
        for spec in (old, new)
    )
    return old, new
