"""A spec as the author reads it. The overlay's wordings stay out: hidden tests are made of them."""

from failfirst.prompt.rules.clauses import all_clauses
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.suite.writing import as_yaml


def brief(spec: Spec) -> str:
    policies = {f"policy:{policy.id}": policy for policy in spec.policies}
    guidance = {name: policy.test_guidance for name, policy in policies.items()}
    guidance |= {f"node:{node.node_id}": node.test_guidance for node in spec.decision_tree}
    lines = [f"{spec.title or spec.spec_id}."]
    if spec.decision_tree:
        lines[0] += f" The decision tree starts at {spec.decision_tree[0].node_id}."
    if spec.rules:
        lines.append("Every conversation must keep each rule. Their expressions are in CEL.")
    for clause in all_clauses(spec):
        policy = policies.get(clause.id)
        rank = f" (priority {policy.priority:g})" if policy and policy.priority else ""
        lines.append(f"{clause.id}{rank}: {clause.text}")
        if advice := guidance.get(clause.id):
            lines += [f"    {line}" for line in as_yaml({"guidance": advice}).splitlines()]
    for name, variable in spec.overlay.variables.items():
        if variable.fails:
            lines.append(f"`{name}`: {variable.tool} failed with {' or '.join(variable.fails)}.")
        elif variable.tool:
            lines.append(f"`{name}`: from the {variable.field or 'result'} of {variable.tool}.")
    return "\n".join(lines)
