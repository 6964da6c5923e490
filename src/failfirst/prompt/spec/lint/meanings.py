"""Whether the overlay fits the spec that it explains."""

from collections.abc import Iterable, Iterator

from failfirst.errors import InputError
from failfirst.prompt.document import Location
from failfirst.prompt.spec.conditions import Reference, is_number, same
from failfirst.prompt.spec.domains import MAX_COUNT, find_domains, keyed_values, listed_values
from failfirst.prompt.spec.lint import names
from failfirst.prompt.spec.lint.findings import Finding, listed, shown, suggestion
from failfirst.prompt.spec.model import Tool
from failfirst.prompt.spec.overlay import Value, Variable
from failfirst.prompt.spec.tree import Tree
from failfirst.prompt.suite.schemas import misfit, schema_fault


def check_overlay(tree: Tree) -> Iterator[Finding]:
    for name, variable in tree.spec.overlay.variables.items():
        yield from _variable(tree, name, variable, ("overlay", "variables", name))
    yield from _compared_values(tree)
    yield from _counts(tree)
    yield from _endings(tree)
    yield from _examples(tree)
    yield from _node_arguments(tree)
    for index, name in enumerate(tree.spec.overlay.handoffs):
        yield from names.unknown_tool(tree.spec, name, ("overlay", "handoffs", index))
    yield from _policies(tree)


def _variable(tree: Tree, name: str, variable: Variable, at: Location) -> Iterator[Finding]:
    spec = tree.spec
    if name not in tree.readers:
        advice = suggestion(name, tree.readers, "Remove it.")
        yield Finding("unused-variable", at, f"No condition reads `{name}`.", advice)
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
            yield Finding("unknown-field", (*at, "field"), message, advice)


def _compared_values(tree: Tree) -> Iterator[Finding]:
    for edge in tree.all_edges:
        for part in edge.comparisons:
            variable, value = tree.declared(part.variable), part.other
            if isinstance(value, Reference) or value is None:
                continue
            values = listed_values(variable)
            is_numeric = any(map(is_number, values)) if values else _can_be(variable, 0)
            if not (is_numeric if is_number(value) else _can_be(variable, value)):
                at = (*tree.location(edge), "when")
                yield _unknown_value(part.variable, variable, value, at, edge.source)


def _counts(tree: Tree) -> Iterator[Finding]:
    counters = [name for name in tree.readers if tree.declared(name).counts]
    domains = find_domains(tree) if counters else {}
    for name in (name for name in counters if not domains[name].is_complete):
        yield Finding(
            "schema",
            ("overlay", "variables", name),
            f"`{name}` is a count, and is compared with a number that may be over {MAX_COUNT}.",
            "Compare it with a smaller number, or with a variable that lists its `values`.",
            tree.readers[name][0],
        )


def _can_be(variable: Variable, value: Value) -> bool:
    if values := listed_values(variable):
        return any(same(value, each) for each in values)
    if variable.type == "string":
        return isinstance(value, str)
    return is_number(value) or value is None or not (variable.type or variable.counts)


def _unknown_value(
    name: str, variable: Variable, value: Value, at: Location, node: str | None
) -> Finding:
    values = listed_values(variable) or []
    advice = f"It is one of {listed([shown(each) for each in values])}."
    if not values:
        advice = f"Its type is {variable.type or 'integer'}."
    advice = suggestion(str(value), [each for each in values if isinstance(each, str)], advice)
    return Finding("unknown-value", at, f"`{name}` is never {shown(value)}.", advice, node)


def _unknown_node(name: str, kind: str, known: list[str], at: Location) -> Finding:
    advice = suggestion(name, known, f"Choose from {listed(known)}." if known else "Remove it.")
    return Finding("unknown-node", at, f"There is no {kind} named `{name}`.", advice)


def _endings(tree: Tree) -> Iterator[Finding]:
    spec = tree.spec
    inner = [name for name, edges in tree.edges.items() if edges]
    for key, kind, known in (
        ("leaves", "leaf", spec.leaves),
        ("questions", "node with branches", inner),
    ):
        is_known = set(known).__contains__
        for name, ending in getattr(spec.overlay, key).items():
            at = ("overlay", key, name)
            if not is_known(name):
                yield _unknown_node(name, kind, known, at)
            if ending.decision is not None:
                yield from names.unknown_decision(spec, ending.decision, (*at, "decision"), name)
            for field in ending.fields:
                if spec.response_fields and field.partition(".")[0] not in spec.response_fields:
                    advice = suggestion(field, spec.response_fields, "Add it to the contract.")
                    message = f"The response has no field named `{field}`."
                    yield Finding("unknown-field", (*at, "fields", field), message, advice, name)


def _examples(tree: Tree) -> Iterator[Finding]:
    for name, example in tree.spec.overlay.examples.items():
        at = ("overlay", "examples", name)
        yield from names.unknown_tool(tree.spec, name, at)
        if (tool := tree.spec.tools_by_name.get(name)) is None:
            continue
        yield from _unknown_arguments(tool, example.arguments, (*at, "arguments"))
        try:
            is_schema = not schema_fault(tool.output_schema)
            problem = is_schema and misfit(example.output, tool.output_schema)
        except InputError as error:
            problem = error.cause.rstrip(".")
        if problem:
            message = f"The example does not fit the output_schema of `{name}`: {problem}."
            yield Finding("schema", (*at, "output"), message, "Correct one of them.")


def _node_arguments(tree: Tree) -> Iterator[Finding]:
    for node, by_tool in tree.spec.overlay.arguments.items():
        at = ("overlay", "arguments", node)
        if node not in tree.nodes:
            yield _unknown_node(node, "node", list(tree.nodes), at)
            continue
        for name, arguments in by_tool.items():
            if name not in tree.tools(node):
                advice = suggestion(name, tree.tools(node), "Add it to the node's requirements.")
                message = f"{node} does not call `{name}`."
                yield Finding("unknown-tool", (*at, name), message, advice)
            elif tool := tree.spec.tools_by_name.get(name):
                yield from _unknown_arguments(tool, arguments, (*at, name))


def _unknown_arguments(tool: Tool, arguments: Iterable[str], at: Location) -> Iterator[Finding]:
    if isinstance(takes := tool.input_schema.get("properties"), dict):
        for argument in arguments:
            if argument.partition(".")[0] not in takes:
                advice = suggestion(argument, takes, "Add it to the tool's input_schema.")
                message = f"`{tool.name}` takes no argument named `{argument}`."
                yield Finding("unknown-field", (*at, argument), message, advice)


def _policies(tree: Tree) -> Iterator[Finding]:
    policies = [policy.id for policy in tree.spec.policies]
    places = dict.fromkeys([*tree.nodes, *(edge.name for edge in tree.all_edges)])
    for policy, tested_at in tree.spec.overlay.policies.items():
        at = ("overlay", "policies", policy)
        if policy not in policies:
            advice = suggestion(policy, policies, "Declare it under `policies`.")
            yield Finding("unknown-policy", at, f"There is no policy named `{policy}`.", advice)
        for index, place in enumerate(tested_at):
            if place not in places:
                yield _unknown_node(place, "node or branch", list(places), (*at, index))
