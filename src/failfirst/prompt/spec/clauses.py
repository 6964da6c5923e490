"""Stable names for the parts of a spec, which tests cite.

`policy:ID`, `node:ID` (leaves too), `branch:NODE#2` (from 1), `tool:NAME`, `response:FIELD`,
`assumption:1` and `limit:max_tool_calls_per_turn`.
"""

import json
from dataclasses import dataclass
from typing import Any

from failfirst.prompt.spec.model import Node, Spec, Tool

CALL_LIMIT = "limit:max_tool_calls_per_turn"


@dataclass(frozen=True)
class Clause:
    id: str
    text: str

    @property
    def kind(self) -> str:
        return self.id.partition(":")[0]


def branch_id(node: str, index: int) -> str:
    """The id of `branches[index]`."""
    return f"branch:{node}#{index + 1}"


def list_clauses(spec: Spec) -> list[Clause]:
    """Every clause, in words that hold all that it demands."""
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
    return [Clause(name, text) for name, text in texts.items()]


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
    return [*spec.response_contract.fields, *(["decision"] if spec.decisions else [])]


def _field_text(spec: Spec, name: str) -> str:
    contract = spec.response_contract
    verb = "may" if name in contract.optional_json_fields else "must"
    parts = [f"The response {verb} have `{name}`."]
    if name == "decision" and spec.decisions:
        parts.append(f"It is one of {', '.join(spec.decisions)}.")
    if name in contract.field_semantics:
        parts.append(_compact(contract.field_semantics[name]))
    return " ".join(parts)


def _tool_text(tool: Tool) -> str:
    parts = [tool.description.strip(), f"Takes {_compact(tool.input_schema)}."]
    if tool.output_schema:
        parts.append(f"Returns {_compact(tool.output_schema)}.")
    if tool.read_only:
        parts.append("It is read-only.")
    if tool.failure_modes:
        parts.append(f"Can fail with {', '.join(tool.failure_modes)}.")
    if (retry := tool.retry_policy).retries:
        parts.append(f"Retries on {', '.join(retry.on) or 'failure'}: {retry.retries}.")
    return " ".join(filter(None, parts))


def _node_text(spec: Spec, node: Node) -> str:
    parts = [node.description.strip()]
    for key, value in node.requirements.model_dump(exclude_defaults=True).items():
        parts.append(f"{key}: {_compact(value)}.")
    if question := spec.overlay.questions.get(node.node_id):
        parts.append(f"Asks, with {_compact(question.model_dump(exclude_defaults=True))}.")
    if ending := spec.overlay.leaves.get(node.node_id):
        parts.append(f"Ends with {_compact(ending.model_dump(exclude_defaults=True))}.")
    return " ".join(filter(None, parts)) or ("Chooses a branch." if node.branches else "Ends.")


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
