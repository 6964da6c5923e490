"""What the shared code has to know about JavaScript and TypeScript files.

`common/rules.py` documents the methods. The base is the project's code without the patch.
`Kind.SUPPORT` is a test's helper or data, and `Kind.CONFIG` is a setting of the test runner.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from posixpath import basename, dirname

from tree_sitter import Language, Node

from failfirst.judge.bundle import Rejection
from failfirst.judge.edits import Edit
from failfirst.languages.common.data_files import DataFiles, Mention
from failfirst.languages.common.rules import LanguageRules, NodeTypes
from failfirst.languages.common.syntax import descendants, lines_of
from failfirst.languages.javascript.built_output import library_of
from failfirst.languages.javascript.packages import MANIFEST, NpmPackage, is_inside, path_in
from failfirst.languages.javascript.reading import (
    files,
    find_tests,
    mentions,
    mixed_files,
    tampering,
)
from failfirst.languages.javascript.reading.canary import write_canary
from failfirst.languages.javascript.reading.syntax import (
    FUNCTIONS,
    grammar_of,
    imports_in,
    name_chain,
)
from failfirst.languages.javascript.running.scripts import ScriptStep
from failfirst.protocols import Canary, Kind
from failfirst.runs.check_record import Tampering
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes, File

_MISSING_NAME = re.compile(
    r"""does not provide an export named ['"]([\w$]+)|Named export '([\w$]+)' not found"""
    r"""|has no exported member (?:named )?'([\w$]+)|Property '([\w$]+)' does not exist"""
    r"""|([\w$]+)\)? is not (?:a function|a constructor|defined)"""
    r"""|(?:Cannot find module|Failed to (?:load url|resolve import)) ['"]?"""
    r"""(?:\.{0,2}/|[\w-]+/(?=\S*\.\w+['"]))(?:[^\s'"]*/)?([\w-]+)"""
)
_MISSING_LIBRARY = re.compile(
    r"""(?:Cannot find (?:module|package|dependency)|Failed to (?:load url|resolve import))"""
    r""" ['"]?((?:@[\w.-]+/)?\w[^\s'"]*)"""
)
_DIRECTIVE = re.compile(r"@(ts-|jsx|vitest-environment|jest-environment)|(c8|v8|istanbul) ignore")
_TOOL_SETTINGS = re.compile(r"\..*rc\.|.*\.config\.")
_TOOL_FOLDERS = ("scripts", "tools", "bench", "benchmark", "benchmarks", "examples", "docs")


class JavaScriptRules(LanguageRules):
    name = "JavaScript"
    node_types = NodeTypes(
        definitions=(
            *("function_declaration", "generator_function_declaration", "method_definition"),
            *("class_declaration", "abstract_class_declaration", "enum_declaration"),
            *("interface_declaration", "type_alias_declaration"),
        ),
        functions=FUNCTIONS,
        calls=("call_expression", "new_expression"),
        conditionals=("if_statement", "ternary_expression"),
        removable=(
            *("expression_statement", "return_statement", "throw_statement"),
            *("break_statement", "continue_statement"),
        ),
        not_mutated=(
            *("import_statement", "type_annotation", "type_alias_declaration", "type_arguments"),
            *("interface_declaration", "ambient_declaration", "comment"),
        ),
    )
    built_in_calls = frozenset(
        """test it describe each skip only todo expect assert ok equal notEqual strictEqual
        deepEqual deepStrictEqual throws rejects fail toBe toEqual toStrictEqual toThrow
        toThrowError toBeTruthy toBeFalsy toBeNull toBeUndefined toBeDefined toContain toMatch
        toMatchObject toHaveLength toBeCloseTo toBeGreaterThan toBeLessThan toBeInstanceOf
        toMatchSnapshot toMatchInlineSnapshot Error log""".split()  # noqa: SIM905
    )

    def __init__(
        self, base: Base, packages: Sequence[NpmPackage], runs: Sequence[ScriptStep]
    ) -> None:
        """`packages` are those of the project's workspace, and `runs` start its test runners."""
        self._base = base
        self._packages = packages
        self._runs = runs
        self._data = DataFiles(base, mentions.can_name_files, self._find_mentions)

    def name_for(self, source: Sequence[str]) -> str:
        """A JavaScript project may well have `.d.ts` files, so those do not count."""
        code = [path for path in source if not (".d." in basename(path) or self._is_tool(path))]
        typed = [path for path in code if path.endswith((".ts", ".tsx", ".mts", ".cts"))]
        return "TypeScript" if 2 * len(typed) > len(code) else self.name

    def grammar(self, path: str) -> Language | None:
        return grammar_of(path)

    def kind(self, path: str, text: str) -> Kind:
        kind = self._kind_by_name_and_code(path, text)
        if kind is Kind.SOURCE and self._data.is_only_for_tests(path):
            return Kind.SUPPORT
        if self._is_test_only_by_name(path, text) and path in self._imported_files_called_test:
            return Kind.SOURCE
        return kind

    def _kind_by_name_and_code(self, path: str, text: str) -> Kind:
        kind = files.kind_by_name(self._within_package(path))
        if kind is not Kind.TEST and path in self._set_up_files:
            return Kind.CONFIG
        if kind in (None, Kind.SUPPORT) and self.find_tests(path, text.encode()):
            return Kind.TEST
        return kind or Kind.SOURCE

    def kind_of_edit(self, edit: Edit) -> Kind | None:
        if basename(edit.path) == MANIFEST and mixed_files.changes_only_settings(edit):
            return Kind.CONFIG
        return None

    def kinds_in_patch(self, patch: Changes) -> Mapping[str, Kind]:
        """The patch's own files may be the first to name a data file, a set-up file, or a module
        that is merely called test.js."""
        source = [path for path in patch if self._kind_by_name_and_code(path, "") is Kind.SOURCE]
        kinds = self._data.kinds_in_patch(patch, source)
        for importer in source:
            for path in self._files_imported_by_source(importer, patch[importer]):
                file = None if path in self._base.paths else patch.get(path)
                if file and self._is_test_only_by_name(path, file.data.decode(errors="replace")):
                    kinds[path] = Kind.SOURCE
        return kinds | self._settings_in_patch(patch)

    def _settings_in_patch(self, patch: Changes) -> dict[str, Kind]:
        """A set-up file can have any name, and an alias can put a new file in a module's place."""
        loaded: set[str] = set()
        for path, file in patch.items():
            if file and self._may_hold_settings(path):
                text = file.data.decode(errors="replace")
                loaded |= files.set_up_files(path, text)
                if basename(path) == MANIFEST:
                    text = str(NpmPackage.read(dirname(path), patch.get).manifest.get("jest", ""))
                loaded |= set(files.files_named(path, [text])) - self._base.paths
        return {path: Kind.CONFIG for path in loaded & patch.keys() if not files.is_test_name(path)}

    def is_definition(self, node: Node) -> bool:
        """`const parse = () => {}` is one too, at the top of a module."""
        if node.type == "variable_declarator":
            holder = node.parent.parent if node.parent else None
            is_at_top = holder is not None and holder.type in ("program", "export_statement")
            return is_at_top and not any(imports_in(node))
        return super().is_definition(node)

    def find_tests(self, path: str, data: bytes) -> Mapping[str, Sequence[Node]]:
        root = self.parse(path, File(data))
        return find_tests.find_tests(root) if root else {}

    def find_test(self, name: str, tests: Mapping[str, Sequence[Node]]) -> Sequence[Node] | None:
        return find_tests.find_test(name, tests)

    def has_assertions(self, test: Node) -> bool:
        return find_tests.has_assertions(test)

    def mix(self, path: str, code_from: File | None, tests_from: File | None) -> File | None:
        if code_from is None or tests_from is None:
            return code_from
        if basename(path) == MANIFEST:
            return mixed_files.mix_manifests(code_from, tests_from)
        return mixed_files.mix_modules(path, code_from, tests_from)

    def tampering(self, edits: Sequence[Edit], patch: Changes) -> Iterator[Tampering]:
        imported = {path for e in edits for path in self._files_imported_by_source(e.path, e.new)}
        parsed = []
        for edit in edits:
            if "node_modules" in edit.path.split("/") and edit.old is None:
                reason = "The patch adds a file to node_modules, in place of an installed package."
                yield Tampering(file=edit.path, reason=reason)
            elif not self._is_tool(edit.path) or edit.path in imported:
                package = self._package_of(edit.path)
                libraries = package.table("dependencies") | package.table("peerDependencies")
                file = tampering.SourceFile(libraries, partial(self._test_code, edit.path, patch))
                old, new = self.parse(edit.path, edit.old), self.parse(edit.path, edit.new)
                parsed.append(tampering.ParsedScriptEdit(edit, old, new, file))
        yield from tampering.find_tampering(parsed)

    def can_skip_tests(self, edit: Edit) -> bool:
        return tampering.can_skip_tests(edit)

    def check_new_tests(self, edit: Edit) -> None:
        root = self.parse(edit.path, edit.new)
        for node in descendants(root) if root else ():
            if node.type == "call_expression" and lines_of(node).start in edit.added:
                chain = name_chain(node)
                is_declaration = chain[:1] in (["test"], ["it"], ["describe"], ["suite"])
                if chain[:1] in (["fit"], ["fdescribe"]) or (is_declaration and "only" in chain):
                    raise Rejection(
                        "harms_tests",
                        f"`{'.'.join(chain)}` in {edit.path} keeps the file's other tests from "
                        "running. Use a plain `test`.",
                    )

    def canary(self, beside: str, file: File | None) -> Canary | None:
        root = self.parse(beside, file)
        if root is None or re.search(r"\.(test|spec)-d\.", beside):  # only the compiler runs those
            return None
        runners = [step.runner for step in self._runs if is_inside(beside, step.folder)]
        return write_canary(beside, root, str(runners[-1]) if runners else "")

    def missing_name(self, message: str) -> str | None:
        found = _MISSING_NAME.search(message)
        return found[found.lastindex] if found and found.lastindex else None

    def missing_library(self, message: str) -> str | None:
        found = _MISSING_LIBRARY.search(message)
        if found is None:
            return None
        # A message has the project's own files by their path from the checkout's root.
        library = library_of(found[1])
        is_own = any(library == package.name for package in self._packages)
        is_path = library in self._top_names or library in ("dist", "build", "lib", "out")
        return None if is_own or is_path or library.endswith(files.CODE_SUFFIXES[4:]) else library

    def set_up_advice(self, message: str) -> str | None:
        if re.search(r"\b(dist|build|lib|out)/|resolve entry for package", message):
            return (
                "failfirst leaves out built files that git ignores, as they would not have the "
                'patch. If the tests need a build, give its command: --build "npm run build".'
            )
        return None

    def is_directive(self, comment: str) -> bool:
        return _DIRECTIVE.search(comment) is not None

    def _package_of(self, path: str) -> NpmPackage:
        around = (package for package in self._packages if is_inside(path, package.folder))
        return max(around, key=lambda package: len(package.folder), default=NpmPackage(".", {}))

    def _within_package(self, path: str) -> str:
        return path.removeprefix(f"{self._package_of(path).folder}/")

    def _is_tool(self, path: str) -> bool:
        """Return True for a script or a tool's settings, which may well deal with the tests."""
        top, _, rest = self._within_package(path).partition("/")
        return top in _TOOL_FOLDERS if rest else bool(_TOOL_SETTINGS.match(top))

    def _files_imported_by_source(self, path: str, file: File | None) -> Iterator[str]:
        """Yield the paths that a file's imports could load, unless the file is a tool."""
        root = None if self._is_tool(path) else self.parse(path, file)
        for each in imports_in(root) if root else ():
            yield from files.module_files(path_in(dirname(path), each.module))

    def _test_code(self, importer: str, patch: Changes, module: str) -> str | None:
        """Return the test or test helper that an import from source loads, if it loads one."""
        if not module.startswith("."):
            return None
        candidates = files.module_files(path_in(dirname(importer), module))
        path = next((p for p in candidates if p in patch or p in self._base.paths), None)
        if path is None:
            return None
        file = self._base.read(path) or patch[path]
        text = file.data.decode(errors="replace") if file else ""
        if self._is_test_only_by_name(path, text):
            # Edits to a test are not searched for cheats, so source must not load an edited one.
            is_edited = path in patch and path in self._base.paths
            return path if is_edited and self.kind(path, text) is Kind.TEST else None
        is_test = self._kind_by_name_and_code(path, text) in (Kind.TEST, Kind.SUPPORT)
        return path if is_test or "__mocks__" in path else None

    def _is_test_only_by_name(self, path: str, text: str) -> bool:
        """Return True for a file such as `src/commands/test.js` that defines no tests."""
        is_called_test = files.is_called_test(self._within_package(path))
        return is_called_test and not self.find_tests(path, text.encode())

    @cached_property
    def _imported_files_called_test(self) -> set[str]:
        """The paths that the base's source may load with an import that ends in `/test`."""
        imported: set[str] = set()
        for path in filter(self.grammar, self._base.paths):
            text = self._base.text(path)
            if "/test" in text and self._kind_by_name_and_code(path, text) is Kind.SOURCE:
                imported.update(self._files_imported_by_source(path, self._base.read(path)))
        return set(filter(files.is_called_test, imported))

    def _find_mentions(self, path: str, text: str) -> Iterator[Mention]:
        kind = (
            self.kind(path, text) if self.grammar(path) else self._kind_by_name_and_code(path, "")
        )
        is_test = kind in (Kind.TEST, Kind.SUPPORT) or path in self._set_up_files
        is_settings = basename(path) == MANIFEST or _TOOL_SETTINGS.match(basename(path))
        for mention in mentions.find_mentions(path, text, self._base.paths, is_test=is_test):
            # A linter's settings have patterns such as "**/*.json", which load nothing.
            if not (is_settings and mention.text.startswith("*")):
                yield mention

    def _may_hold_settings(self, path: str) -> bool:
        is_settings = files.kind_by_name(basename(path)) is Kind.CONFIG
        return (is_settings and ".config." in path) or basename(path) == MANIFEST

    @cached_property
    def _set_up_files(self) -> set[str]:
        settings = filter(self._may_hold_settings, self._base.paths)
        named = (files.set_up_files(path, self._base.text(path)) for path in settings)
        return set().union(*named)

    @cached_property
    def _top_names(self) -> set[str]:
        return {path.partition("/")[0] for path in self._base.paths}
