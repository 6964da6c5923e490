"""Finding where code defines and uses a name, for the search tools."""

from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from failfirst.languages.common.rules import LanguageRules
from failfirst.languages.common.syntax import ancestors, descendants, lines_of, text_of
from failfirst.languages.project import SymbolDefinition
from failfirst.workspace.files import File


@dataclass(frozen=True)
class CommonSymbolFinder:
    """Implements `project.SymbolFinder`."""

    rules: LanguageRules

    def is_code(self, path: str) -> bool:
        return self.rules.grammar(path) is not None

    def definition_pattern(self, name: str) -> str:
        return name.replace("$", r"\$")

    def definitions(self, path: str, file: File) -> Iterator[SymbolDefinition]:
        for node in self._nodes(path, file):
            if name := self._defined_name(node):
                dotted = ".".join(filter(None, [self._owner(node), text_of(name)]))
                yield SymbolDefinition(dotted, lines_of(node), lines_of(name).start)

    def references(self, path: str, file: File, name: str) -> Iterator[tuple[int, str]]:
        for node in self._nodes(path, file):
            if node.type.endswith("identifier") and text_of(node) == name:
                around = [found for each in ancestors(node) if (found := self._defined_name(each))]
                if node not in around:  # or else this is the definition itself
                    yield lines_of(node).start, ".".join(map(text_of, reversed(around)))

    def _nodes(self, path: str, file: File) -> Iterator[Node]:
        root = self.rules.parse(path, file)
        return iter(()) if root is None else descendants(root)

    def _defined_name(self, node: Node) -> Node | None:
        """Return the name that a node defines, or None if it is no definition."""
        return node.child_by_field_name("name") if self.rules.is_definition(node) else None

    def _owner(self, definition: Node) -> str:
        """Return the dotted names of the classes, types and modules that a definition is part of.

        A method's type may be its receiver, as in Go, or that of the block around it, as in Rust.
        """
        places = [definition.child_by_field_name("receiver")]
        places += [
            self._defined_name(node) or node.child_by_field_name("type")
            for node in ancestors(definition)
        ]
        names = []
        for place in filter(None, reversed(places)):
            types = (node for node in descendants(place) if node.type == "type_identifier")
            names.append(text_of(next(types, place)))
        return ".".join(names)
