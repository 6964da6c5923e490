"""Lint a spec's overlay: check that the names and values in it agree with the rest of the spec.

The overlay is the section that says where the decision tree's variables come from, what the agent
answers at each leaf, and what a typical call of each tool looks like. In this module, `at` is the
location in the spec that a finding points to.

A spec is the YAML file that says what an LLM agent must do. The branches (edges) of its tree have
conditions on variables, such as `days_late > 14`. A counter is a variable that counts the visits to
a node.
"""

from collections.abc import Iterable, Iterator

from failfirst.errors import InputError
from failfirst.prompt.document import Location
from failfirst.prompt.spec.conditions import VariableRef, is_number, values_equal
from failfirst.prompt.spec.domains import MAX_COUNT, find_domains, keyed_values, listed_values
from failfirst.prompt.spec.lint import names
from failfirst.prompt.spec.lint.findings import LintFinding, format_value, join_names, suggestion
from failfirst.prompt.spec.model import Tool
from failfirst.prompt.spec.overlay import Value, Variable
from failfirst.prompt.spec.tree import DecisionTree
from failfirst.prompt.suite.schemas import schema_error_message, schema_violation


def check_overlay(tree: DecisionTree) -> Iterator[LintFinding]:
    """Yield every finding about the overlay of the tree's spec."""
    for name, variable in tree.spec.overlay.variables.items():
        yield from _check_variable(tree, name, variable, ("overlay", "variables", name))
    yield from _check_compared_values(tree)
    yield from _check_counters(tree)
    yield from _check_endings(tree)
    yield from _check_examples(tree)
    yield from _check_node_arguments(tree)
    for index, name in enumerate(tree.spec.overlay.handoffs):
        yield from names.unknown_tool(tree.spec, name, ("overlay", "handoffs", index))
    yield from _check_policies(tree)


def _check_variable(
    tree: DecisionTree, name: str, variable: Variable, at: Location
) -> Iterator[LintFinding]:
    """Check that a declared variable is read, and that the names and values in its entry exist."""
    spec = tree.spec
    if name not in tree.readers:
        advice = suggestion(name, tree.readers, "Remove it.")
        yield LintFinding("unused-variable", at, f"No condition reads `{name}`.", advice)
    if variable.counts and variable.counts not in tree.nodes:
        yield _unknown_node(variable.counts, "node", list(tree.nodes), (*at, "counts"))
    for value in keyed_values(variable):
        if not _can_be(variable, value):
            yield _unknown_value(name, variable, value, at, None)
    if variable.tool is None:
        return
    yield from names.unknown_tool(spec, variable.tool, (*at, "tool"))
    if tool := spec.tools_by_name.get(variable.tool):
        yield from names.unknown_failures(spec, tool.name, variable.fails or [], (*at, "fails"))
        fields = tool.output_schema.get("properties")
        first = (variable.field or "").partition(".")[0]
        if first and isinstance(fields, dict) and fields and first not in fields:
            advice = suggestion(first, fields, "Add it to the tool's output_schema.")
            message = f"`{tool.name}` returns no field named `{first}`."
            yield LintFinding("unknown-field", (*at, "field"), message, advice)


def _check_compared_values(tree: DecisionTree) -> Iterator[LintFinding]:
    """Report conditions that compare a variable with a value that it can never have."""
    for edge in tree.all_edges:
        for part in edge.comparisons:
            variable, value = tree.declaration(part.variable), part.other
            if isinstance(value, VariableRef) or value is None:
                continue
            values = listed_values(variable)
            is_numeric = any(map(is_number, values)) if values else _can_be(variable, 0)
            if not (is_numeric if is_number(value) else _can_be(variable, value)):
                at = (*tree.location(edge), "when")
                yield _unknown_value(part.variable, variable, value, at, edge.source)


def _check_counters(tree: DecisionTree) -> Iterator[LintFinding]:
    """Report counters that are compared with a number too high for the solver to count to."""
    counters = [name for name in tree.readers if tree.declaration(name).counts]
    domains = find_domains(tree) if counters else {}
    for name in (name for name in counters if not domains[name].is_complete):
        yield LintFinding(
            "schema",
            ("overlay", "variables", name),
            f"`{name}` is a count, and is compared with a number that may be over {MAX_COUNT}.",
            "Compare it with a smaller number, or with a variable that lists its `values`.",
            tree.readers[name][0],
        )


def _can_be(variable: Variable, value: Value) -> bool:
    """Return True if the variable's listed values, or else its type, allow this value."""
    if values := listed_values(variable):
        return any(values_equal(value, each) for each in values)
    if variable.type == "string":
        return isinstance(value, str)
    return is_number(value) or value is None or not (variable.type or variable.counts)


def _unknown_value(
    name: str, variable: Variable, value: Value, at: Location, node: str | None
) -> LintFinding:
    """Build the finding for a value that the variable cannot have."""
    values = listed_values(variable) or []
    advice = f"It is one of {join_names([format_value(each) for each in values])}."
    if not values:
        advice = f"Its type is {variable.type or 'integer'}."
    advice = suggestion(str(value), [each for each in values if isinstance(each, str)], advice)
    return LintFinding(
        "unknown-value", at, f"`{name}` is never {format_value(value)}.", advice, node
    )


def _unknown_node(name: str, kind: str, known: list[str], at: Location) -> LintFinding:
    """Build the finding for a name that is not in `known`. `kind` says what it should name."""
    advice = suggestion(name, known, f"Choose from {join_names(known)}." if known else "Remove it.")
    return LintFinding("unknown-node", at, f"There is no {kind} named `{name}`.", advice)


def _check_endings(tree: DecisionTree) -> Iterator[LintFinding]:
    """Check the node names, decisions and response fields under `leaves` and `questions`."""
    spec = tree.spec
    inner = [name for name, edges in tree.edges.items() if edges]
    for key, kind, known in (
        ("leaves", "leaf", spec.leaves),
        ("questions", "node with branches", inner),
    ):
        known_names = set(known)
        for name, ending in getattr(spec.overlay, key).items():
            at = ("overlay", key, name)
            if name not in known_names:
                yield _unknown_node(name, kind, known, at)
            if ending.decision is not None:
                yield from names.unknown_decision(spec, ending.decision, (*at, "decision"), name)
            for field in ending.fields:
                if spec.response_fields and field.partition(".")[0] not in spec.response_fields:
                    advice = suggestion(field, spec.response_fields, "Add it to the contract.")
                    message = f"The response has no field named `{field}`."
                    yield LintFinding(
                        "unknown-field", (*at, "fields", field), message, advice, name
                    )


def _check_examples(tree: DecisionTree) -> Iterator[LintFinding]:
    """Check each example call against its tool's input and output schemas."""
    for name, example in tree.spec.overlay.examples.items():
        at = ("overlay", "examples", name)
        yield from names.unknown_tool(tree.spec, name, at)
        if (tool := tree.spec.tools_by_name.get(name)) is None:
            continue
        yield from _unknown_arguments(tool, example.arguments, (*at, "arguments"))
        try:
            is_schema = not schema_error_message(tool.output_schema)
            problem = is_schema and schema_violation(example.output, tool.output_schema)
        except InputError as error:
            problem = error.cause.rstrip(".")
        if problem:
            message = f"The example does not fit the output_schema of `{name}`: {problem}."
            yield LintFinding("schema", (*at, "output"), message, "Correct one of them.")


def _check_node_arguments(tree: DecisionTree) -> Iterator[LintFinding]:
    """Check that the nodes, tools and argument names under `arguments` exist."""
    for node, by_tool in tree.spec.overlay.arguments.items():
        at = ("overlay", "arguments", node)
        if node not in tree.nodes:
            yield _unknown_node(node, "node", list(tree.nodes), at)
            continue
        for name, arguments in by_tool.items():
            if name not in tree.allowed_tools(node):
                advice = suggestion(
                    name, tree.allowed_tools(node), "Add it to the node's requirements."
                )
                message = f"{node} does not call `{name}`."
                yield LintFinding("unknown-tool", (*at, name), message, advice)
            elif tool := tree.spec.tools_by_name.get(name):
                yield from _unknown_arguments(tool, arguments, (*at, name))


def _unknown_arguments(tool: Tool, arguments: Iterable[str], at: Location) -> Iterator[LintFinding]:
    """Report arguments that the tool's input schema does not list, if it lists any."""
    if isinstance(accepted := tool.input_schema.get("properties"), dict):
        for argument in arguments:
            if argument.partition(".")[0] not in accepted:
                advice = suggestion(argument, accepted, "Add it to the tool's input_schema.")
                message = f"`{tool.name}` takes no argument named `{argument}`."
                yield LintFinding("unknown-field", (*at, argument), message, advice)


def _check_policies(tree: DecisionTree) -> Iterator[LintFinding]:
    """Check that each entry under `policies` names a policy, and nodes or branches that exist."""
    policies = [policy.id for policy in tree.spec.policies]
    places = dict.fromkeys([*tree.nodes, *(edge.name for edge in tree.all_edges)])
    for policy, tested_at in tree.spec.overlay.policies.items():
        at = ("overlay", "policies", policy)
        if policy not in policies:
            advice = suggestion(policy, policies, "Declare it under `policies`.")
            yield LintFinding("unknown-policy", at, f"There is no policy named `{policy}`.", advice)
        for index, place in enumerate(tested_at):
            if place not in places:
                yield _unknown_node(place, "node or branch", list(places), (*at, index))
