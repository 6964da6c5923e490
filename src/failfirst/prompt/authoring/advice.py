"""What a spec leaves unsaid that makes its derived tests too strict or too lax."""

from collections.abc import Iterator

from failfirst.prompt.spec.lint.findings import listed
from failfirst.prompt.spec.model import RESPOND, Spec
from failfirst.prompt.spec.tree import Tree


def overlay_advice(spec: Spec) -> Iterator[str]:
    """Yield notes for the user. The spec must have a tree."""
    tools = [tool for tool in spec.tools if tool.name != RESPOND]
    if tools and all(tool.read_only is None for tool in tools):
        yield (
            "No tool is marked `read_only: true`, so a test fails on any call that its path does "
            "not ask for, even a look-up."
        )
    if unchecked := _unchecked_arguments(Tree(spec)):
        yield (
            f"Derived tests accept any value for {listed(unchecked)}. To require one, give it "
            "under `overlay.examples` or `overlay.arguments`."
        )


def _unchecked_arguments(tree: Tree) -> list[str]:
    """List the required arguments, of calls that may change something, that have no set value."""
    unchecked = []
    for name, node in tree.nodes.items():
        for tool in (tree.spec.tools_by_name[each] for each in node.calls):
            checked = {path.partition(".")[0] for path in tree.arguments(name, tool.name)}
            required = [] if tool.read_only else tool.input_schema.get("required", [])
            unchecked += [f"{tool.name}.{each}" for each in required if each not in checked]
    return list(dict.fromkeys(unchecked))
