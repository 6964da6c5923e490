"""Split a spec into clauses: single requirements, each with an id and a text.

A test lists under `cites` the ids of the clauses that it checks. The ids look like this:

    policy:ID
    node:ID           a node or a leaf of the decision tree
    branch:NODE#2     the node's second branch
    tool:NAME
    response:FIELD
    assumption:1      the first assumption
    limit:max_tool_calls_per_turn

A spec is the YAML file that says what an LLM agent must do. Policies and assumptions are its
statements in prose. The response is the agent's structured reply, and its `decision` field names
the outcome, such as REFUND. The overlay is the section that says what the agent asks or answers at
a node.
"""

import json
from dataclasses import dataclass
from typing import Any

from failfirst.prompt.spec.model import Node, Spec, Tool

CALL_LIMIT = "limit:max_tool_calls_per_turn"


@dataclass(frozen=True)
class SpecClause:
    """One requirement of a spec."""

    id: str
    text: str

    @property
    def kind(self) -> str:
        """The part of the id before the colon, such as `policy`."""
        return self.id.partition(":")[0]


def branch_id(node: str, index: int) -> str:
    """Return the clause id of a node's branch. `index` counts from 0, and the id from 1."""
    return f"branch:{node}#{index + 1}"


def list_clauses(spec: Spec) -> list[SpecClause]:
    """Return the spec's clauses, except its rules, which `rules/clauses.py` adds.

    Each text states the whole requirement, so comparing texts shows whether a requirement changed.
    """
    texts = {f"assumption:{number}": text for number, text in enumerate(spec.assumptions, 1)}
    if (limit := spec.defaults.limits.max_tool_calls_per_turn) is not None:
        texts[CALL_LIMIT] = f"At most {limit} tool calls in a turn, besides respond."
    texts |= {f"tool:{tool.name}": _tool_text(tool) for tool in spec.tools}
    texts |= {f"policy:{policy.id}": policy.text.strip() for policy in spec.policies}
    texts |= {f"response:{name}": _field_text(spec, name) for name in _response_fields(spec)}
    for node in spec.decision_tree:
        texts[f"node:{node.node_id}"] = _node_text(spec, node)
        for index, branch in enumerate(node.branches):
            when = branch.when if branch.when == "otherwise" else f"when {branch.when}"
            text = f"At {node.node_id}, {when}: go to {branch.next}. {branch.description}"
            texts[branch_id(node.node_id, index)] = text.strip()
    for leaf in spec.leaves:
        texts.setdefault(f"node:{leaf}", _node_text(spec, Node(node_id=leaf)))
    return [SpecClause(name, text) for name, text in texts.items()]


def spec_text(spec: Spec) -> str:
    """Join the parts of a spec that a system prompt made from it would state in words."""
    texts = [*spec.assumptions, *(policy.text for policy in spec.policies)]
    texts += [tool.description for tool in spec.tools]
    texts += [f"{rule.text} {rule.quote}" for rule in spec.rules]
    for node in spec.decision_tree:
        texts.append(node.description)
        texts += [f"{branch.when} {branch.description}" for branch in node.branches]
    return "\n".join(texts)


def _response_fields(spec: Spec) -> list[str]:
    """Return the names of the response fields that get a clause."""
    names = list(spec.response_contract.fields)
    if spec.decisions:
        names.append("decision")
    return names


def _field_text(spec: Spec, name: str) -> str:
    """Describe one field of the agent's response: whether it is required, and what it holds."""
    contract = spec.response_contract
    verb = "may" if name in contract.optional_json_fields else "must"
    parts = [f"The response {verb} have `{name}`."]
    if name == "decision" and spec.decisions:
        parts.append(f"It is one of {', '.join(spec.decisions)}.")
    if name in contract.field_semantics:
        parts.append(_as_json(contract.field_semantics[name]))
    return " ".join(parts)


def _tool_text(tool: Tool) -> str:
    """Describe a tool: its schemas, whether it is read-only, and how it fails and is retried."""
    parts = [tool.description.strip(), f"Takes {_as_json(tool.input_schema)}."]
    if tool.output_schema:
        parts.append(f"Returns {_as_json(tool.output_schema)}.")
    if tool.read_only:
        parts.append("It is read-only.")
    if tool.failure_modes:
        parts.append(f"Can fail with {', '.join(tool.failure_modes)}.")
    if (retry := tool.retry_policy).retries:
        parts.append(f"Retries on {', '.join(retry.on) or 'failure'}: {retry.retries}.")
    return " ".join(filter(None, parts))


def _node_text(spec: Spec, node: Node) -> str:
    """Describe a node: its requirements, and the question or answer that the overlay gives it."""
    parts = [node.description.strip()]
    for key, value in node.requirements.model_dump(exclude_defaults=True).items():
        parts.append(f"{key}: {_as_json(value)}.")
    if question := spec.overlay.questions.get(node.node_id):
        parts.append(f"Asks, with {_as_json(question.model_dump(exclude_defaults=True))}.")
    if ending := spec.overlay.leaves.get(node.node_id):
        parts.append(f"Ends with {_as_json(ending.model_dump(exclude_defaults=True))}.")
    return " ".join(filter(None, parts)) or ("Chooses a branch." if node.branches else "Ends.")


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
