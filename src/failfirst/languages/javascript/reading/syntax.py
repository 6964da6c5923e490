"""The grammars of JavaScript and TypeScript, and what a file imports."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import tree_sitter_javascript
import tree_sitter_typescript
from tree_sitter import Language, Node

from failfirst.languages.common.syntax import descendants, text_of

FUNCTIONS = (
    *("arrow_function", "function_expression", "function_declaration", "method_definition"),
    *("generator_function", "generator_function_declaration"),
)


def grammar_of(path: str) -> Language | None:
    return _grammar(path.rpartition(".")[2])


@functools.cache
def _grammar(suffix: str) -> Language | None:
    if suffix in ("js", "jsx", "mjs", "cjs"):
        return Language(tree_sitter_javascript.language())
    if suffix in ("ts", "mts", "cts"):
        return Language(tree_sitter_typescript.language_typescript())
    return Language(tree_sitter_typescript.language_tsx()) if suffix == "tsx" else None


def arguments_of(call: Node) -> list[Node]:
    arguments = call.child_by_field_name("arguments")
    if arguments is None or arguments.type != "arguments":  # a tagged template
        return []
    return [node for node in arguments.named_children if node.type != "comment"]


def name_chain(node: Node | None) -> list[str]:
    """Return ["test", "skip", "each"] for `test.skip.each([1])`. Empty if no name starts it."""
    if node is None:
        return []
    if node.type in ("identifier", "meta_property", "this"):
        return [text_of(node)]
    if node.type == "call_expression":
        return name_chain(node.child_by_field_name("function"))
    if node.type in ("parenthesized_expression", "as_expression", "non_null_expression"):
        return name_chain(node.named_children[0])
    if node.type in ("member_expression", "subscript_expression"):
        start = name_chain(node.child_by_field_name("object"))
        part = node.child_by_field_name("property") or node.child_by_field_name("index")
        return [*start, text_of(part).strip("\"'`")] if start else []
    return []


@dataclass(frozen=True)
class ModuleImport:
    module: str
    node: Node
    """An `import` or `export` statement, or a call of `require` or `import`."""

    @property
    def is_require(self) -> bool:
        return text_of(self.node).startswith("require")

    @property
    def is_only_types(self) -> bool:
        return any(child.type == "type" for child in self.node.children)

    @property
    def names(self) -> set[str]:
        """The variables that it defines."""
        holder: Node | None = self.node
        if self.node.type == "call_expression":
            while holder and holder.type not in ("variable_declarator", *FUNCTIONS):
                holder = holder.parent
            holder = holder.child_by_field_name("name") if holder else None
        nodes = descendants(holder) if holder else ()
        return {text_of(node) for node in nodes if "identifier" in node.type}


def imports_in(root: Node) -> Iterator[ModuleImport]:
    for node in descendants(root):
        source = None
        if node.type in ("import_statement", "export_statement"):
            source = node.child_by_field_name("source")
        elif node.type == "call_expression":
            if text_of(node.child_by_field_name("function")) in ("require", "import"):
                source = next(iter(arguments_of(node)), None)
        if source is not None and source.type in ("string", "template_string"):
            yield ModuleImport(text_of(source)[1:-1], node)
