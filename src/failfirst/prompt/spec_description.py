"""Describe a spec in text for the author, the model that writes tests and prompts.

The spec's overlay also holds sample sentences for the user. They are left out here, because hidden
tests are built from them, and the author must not see those.

A spec is the YAML file that says what an LLM agent must do. Its overlay is the section that says
where the variables of its decision tree get their values. Hidden tests are kept from the author, to
show whether a prompt works on cases that it was not tuned on.
"""

from failfirst.prompt.rules.clauses import all_clauses
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.suite.writing import as_yaml


def describe_spec(spec: Spec) -> str:
    """Return the spec as text: its title, each requirement with its id, and its variables."""
    lines = [f"{spec.title or spec.spec_id}."]
    if spec.decision_tree:
        lines[0] += f" The decision tree starts at {spec.decision_tree[0].node_id}."
    if spec.rules:
        lines.append("Every conversation must keep each rule. Their expressions are in CEL.")
    return "\n".join([*lines, *_clause_lines(spec), *_variable_lines(spec)])


def _clause_lines(spec: Spec) -> list[str]:
    """Return a line for each clause (one requirement), followed by its advice to test writers."""
    policies = {f"policy:{policy.id}": policy for policy in spec.policies}
    guidance = {name: policy.test_guidance for name, policy in policies.items()}
    guidance |= {f"node:{node.node_id}": node.test_guidance for node in spec.decision_tree}
    lines = []
    for clause in all_clauses(spec):
        policy = policies.get(clause.id)
        priority = f" (priority {policy.priority:g})" if policy and policy.priority else ""
        lines.append(f"{clause.id}{priority}: {clause.text}")
        if advice := guidance.get(clause.id):
            lines += [f"    {line}" for line in as_yaml({"guidance": advice}).splitlines()]
    return lines


def _variable_lines(spec: Spec) -> list[str]:
    """Return a line for each variable that gets its value from a tool call."""
    lines = []
    for name, variable in spec.overlay.variables.items():
        if variable.fails:
            lines.append(f"`{name}`: {variable.tool} failed with {' or '.join(variable.fails)}.")
        elif variable.tool:
            lines.append(f"`{name}`: from the {variable.field or 'result'} of {variable.tool}.")
    return lines
