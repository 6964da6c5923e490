"""Lint the names in a spec: report those that are unknown, declared twice or misspelt.

Each tool's schemas are also checked to be valid JSON Schema. In this module, `at` is the location
in the spec that a finding points to.

A spec is the YAML file that says what an LLM agent must do. Its policies are requirements in prose,
and its nodes are the steps of its decision tree. A decision is an outcome that the agent may
report, such as REFUND. The agent reports it by calling the tool `respond`, in the form that the
response contract gives.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from failfirst.prompt.document import Location
from failfirst.prompt.spec.lint.findings import LintFinding, closest_name, join_names, suggestion
from failfirst.prompt.spec.model import LEAF_PREFIX, RESPOND, Node, Requirements, Spec, SpecSection
from failfirst.prompt.suite.schemas import schema_error


def check_names(spec: Spec) -> Iterator[LintFinding]:
    """Yield the findings about the spec's tools, policies, decisions, nodes and keys."""
    yield from _check_duplicates("tools", [tool.name for tool in spec.tools])
    yield from _check_duplicates("policies", [policy.id for policy in spec.policies])
    yield from _check_duplicates("decision_tree", [node.node_id for node in spec.decision_tree])
    yield from _check_tools(spec)
    yield from _check_decisions(spec)
    for index, node in enumerate(spec.decision_tree):
        yield from _check_targets(spec, node, ("decision_tree", index))
        yield from _check_requirements(spec, node, ("decision_tree", index, "requirements"))
    yield from _misspelt_keys(spec, (), None)


def unknown_tool(
    spec: Spec, name: str, at: Location, node: str | None = None
) -> Iterator[LintFinding]:
    """Yield one finding if the spec has no tool of this name."""
    if name not in spec.tools_by_name:
        advice = suggestion(name, spec.tools_by_name, "Declare it under `tools`.")
        yield LintFinding("unknown-tool", at, f"There is no tool named `{name}`.", advice, node)


def unknown_decision(
    spec: Spec, name: str, at: Location, node: str | None
) -> Iterator[LintFinding]:
    """Yield one finding if this is not a decision that the agent's response may have."""
    if name not in spec.decisions:
        advice = suggestion(name, spec.decisions, "Add it to `response_contract.decision_enum`.")
        yield LintFinding(
            "unknown-decision", at, f"There is no decision named `{name}`.", advice, node
        )


def unknown_failures(
    spec: Spec, tool: str, modes: list[str], at: Location
) -> Iterator[LintFinding]:
    """Yield a finding for each of `modes` that is not among the tool's `failure_modes`."""
    known = spec.tools_by_name[tool].failure_modes
    for index, mode in enumerate(modes):
        if mode not in known:
            advice = suggestion(mode, known, "Add it to the tool's `failure_modes`.")
            message = f"`{tool}` has no failure mode named `{mode}`."
            yield LintFinding("unknown-failure", (*at, index), message, advice)


def _check_duplicates(section: str, names: Sequence[str]) -> Iterator[LintFinding]:
    """Yield a finding for each name that was already used in this section of the spec."""
    seen = set()
    for index, name in enumerate(names):
        if name in seen:
            message = f"`{name}` is declared twice under `{section}`."
            node = name if section == "decision_tree" else None
            yield LintFinding("duplicate-name", (section, index), message, "Rename one.", node)
        seen.add(name)


def _check_tools(spec: Spec) -> Iterator[LintFinding]:
    """Check each tool's two schemas, and the failure modes that its retry policy names."""
    for index, tool in enumerate(spec.tools):
        for key in ("input_schema", "output_schema"):
            if error := schema_error(getattr(tool, key)):
                cause = error.context[0].message if error.context else error.message
                message = f"The {key} of `{tool.name}` is not a JSON Schema: {cause[:200]}."
                at = ("tools", index, key, *error.absolute_path)
                yield LintFinding(
                    "schema", at, message, "Correct it. Providers refuse such a tool."
                )
        at = ("tools", index, "retry_policy", "on")
        yield from unknown_failures(spec, tool.name, tool.retry_policy.on, at)


def _check_decisions(spec: Spec) -> Iterator[LintFinding]:
    """Check that the response contract and the `respond` tool list the same decisions."""
    accepted = spec.respond_decisions
    for index, tool in enumerate(spec.tools):
        if tool.name == RESPOND:
            at = ("tools", index, "input_schema", "properties", "decision", "enum")
            for position, name in enumerate(accepted):
                yield from unknown_decision(spec, name, (*at, position), None)
    for index, name in enumerate(spec.response_contract.decision_enum):
        if accepted and name not in accepted:
            message = (
                f"`{RESPOND}` does not accept the decision `{name}`, only {join_names(accepted)}."
            )
            advice = f"Add it to the `enum` of `decision` in the input_schema of `{RESPOND}`."
            yield LintFinding(
                "unknown-decision", ("response_contract", "decision_enum", index), message, advice
            )


def _check_targets(spec: Spec, node: Node, at: Location) -> Iterator[LintFinding]:
    """Check that each of the node's branches leads to a declared node or to an END_ leaf."""
    for index, branch in enumerate(node.branches):
        if branch.next not in spec.nodes and not branch.next.startswith(LEAF_PREFIX):
            advice = f"Declare it, or if it is a leaf, start its name with {LEAF_PREFIX}."
            yield LintFinding(
                "unknown-node",
                (*at, "branches", index, "next"),
                f"There is no node named `{branch.next}`.",
                suggestion(branch.next, spec.nodes, advice),
                node.node_id,
            )


def _check_requirements(spec: Spec, node: Node, at: Location) -> Iterator[LintFinding]:
    """Check the names of tools and decisions in a node and in its requirements.

    Specs add keys of their own here, such as `on_missing_id_decision`. So the end of a key's name
    decides whether its values are taken as tools or as decisions.
    """
    parts: list[tuple[Location, str, Any]] = [((*at, k), k, v) for k, v in node.requirements]
    parts += [((*at[:-1], k), k, v) for k, v in (node.model_extra or {}).items()]
    for place, key, value in parts:
        for index, name in enumerate(value if isinstance(value, list) else [value]):
            is_prose = key not in Requirements.model_fields and " " in str(name)
            if not isinstance(name, str) or is_prose:
                continue
            if key.endswith(("_tools", "_tools_in_order")):
                yield from unknown_tool(spec, name, (*place, index), node.node_id)
            elif key.rpartition("_")[2] in ("decision", "decisions"):
                yield from unknown_decision(spec, name, (*place, index), node.node_id)


def _misspelt_keys(part: object, at: Location, node: str | None) -> Iterator[LintFinding]:
    """Report unknown keys that look like a known one, in this part and the parts inside it."""
    if isinstance(part, list):
        for index, item in enumerate(part):
            yield from _misspelt_keys(item, (*at, index), node)
    if not isinstance(part, SpecSection):
        return
    node = part.node_id if isinstance(part, Node) else node
    unused = [key for key in type(part).model_fields if key not in part.model_fields_set]
    for key in part.model_extra or ():
        message = f"`{key}` means nothing to failfirst, so it is ignored."
        if isinstance(part, Spec) and key in ("if_unknown", "skip_failed_calls"):
            # A file of tests has these at its top, so they get copied to the same place.
            yield LintFinding("misspelt-key", (*at, key), message, "Move it under `defaults`.")
        elif near := closest_name(key, unused, cutoff=0.82):
            yield LintFinding("misspelt-key", (*at, key), message, f"Did you mean `{near}`?", node)
    for key in type(part).model_fields:
        yield from _misspelt_keys(getattr(part, key), (*at, key), node)
