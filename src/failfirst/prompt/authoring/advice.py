"""Warns about gaps in a spec that make the tests derived from it too strict or too lax.

Derived tests are made without a model, by following each path of the spec's decision tree. They
take their example values from the spec's `overlay` section.

The overlay says where each variable of the tree gets its value, and gives an example call of each
tool. A spec is the YAML file that says what an LLM agent must do. `failfirst prompt tests` prints
these warnings.
"""

from collections.abc import Iterator

from failfirst.prompt.spec.lint.findings import join_names
from failfirst.prompt.spec.model import RESPOND, Spec
from failfirst.prompt.spec.tree import DecisionTree


def overlay_advice(spec: Spec) -> Iterator[str]:
    """Yield a note for each gap, saying what it does to the tests. The spec must have a tree."""
    tools = [tool for tool in spec.tools if tool.name != RESPOND]
    if tools and all(tool.read_only is None for tool in tools):
        yield (
            "No tool is marked `read_only: true`, so a test fails on any call that its path does "
            "not ask for, even a look-up."
        )
    if unchecked := _unchecked_arguments(DecisionTree(spec)):
        yield (
            f"Derived tests accept any value for {join_names(unchecked)}. To require one, give it "
            "under `overlay.examples` or `overlay.arguments`."
        )


def _unchecked_arguments(tree: DecisionTree) -> list[str]:
    """List, as "tool.argument", the required arguments for which derived tests accept any value.

    Read-only tools are left out, since a wrong argument to one does no harm.
    """
    unchecked = []
    for name, node in tree.nodes.items():
        for tool in (tree.spec.tools_by_name[each] for each in node.calls):
            checked = {path.partition(".")[0] for path in tree.arguments(name, tool.name)}
            required = [] if tool.read_only else tool.input_schema.get("required", [])
            unchecked += [f"{tool.name}.{each}" for each in required if each not in checked]
    return list(dict.fromkeys(unchecked))
