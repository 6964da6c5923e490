"""The object through which the judge reads Python, and how a patch is split into its parts.

The *judge* is the language-neutral part of failfirst that decides whether a patch is proven. It
runs the patch's tests without and with the patch's source. So `split` sorts each changed file into
source, tests, runner settings, or hidden code (such as a .pth file, which Python runs by itself).
The *base* is the project before the patch.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from failfirst.judge.edits import Edit, edits_of
from failfirst.languages.python.build import ExtensionBuilder
from failfirst.languages.python.configuration import is_hidden_code, kind_of
from failfirst.languages.python.definitions import find_function
from failfirst.languages.python.doctests import split_off_examples
from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.gate.rules import PythonGateRules
from failfirst.languages.python.layout import is_sample, looks_like_tests
from failfirst.languages.python.parser import Parser
from failfirst.languages.python.read_source import PythonSourceReader
from failfirst.languages.python.read_tests import PythonTestReader
from failfirst.languages.python.syntax import module_name
from failfirst.protocols import Kind, SplitPatch
from failfirst.workspace.files import Changes, File


@dataclass(frozen=True)
class Python:
    """Implements `protocols.Language`."""

    files: PythonFiles
    parser: Parser
    tests: PythonTestReader
    source: PythonSourceReader
    builder: ExtensionBuilder
    gate: PythonGateRules

    def kind_of(self, edit: Edit) -> Kind:
        """Say what an edit changes, going by the file's name and content alone."""
        return kind_of(self.files, self.parser.parsed(edit))

    def split(self, patch: Changes, collected: Collection[str] = ()) -> SplitPatch:
        """Sort a patch's files into its parts. `collected` has the ids of the tests that the runner
        found, which correct the guesses made from file names."""
        names_by_file: defaultdict[str, set[str]] = defaultdict(set)
        for test in collected:
            path, _, name = test.partition("::")
            if path in patch:
                names_by_file[path].add(name.partition("[")[0])
        edits = [self.parser.parsed(edit) for edit in edits_of(self.files.base, patch)]
        kinds = {edit.path: self._kind(edit, names_by_file[edit.path]) for edit in edits}
        kinds |= dict.fromkeys(self._data_for_tests(edits, kinds), Kind.SUPPORT)

        source: dict[str, File | None] = {}
        tests: dict[str, File | None] = {}
        settings: dict[str, File | None] = {}
        hidden_code: dict[str, File | None] = {}
        for edit in edits:
            path, kind = edit.path, kinds[edit.path]
            if kind is Kind.CONFIG and is_hidden_code(self.files, edit):
                hidden_code[path] = edit.new
            elif kind is Kind.CONFIG:
                settings[path] = edit.new
            elif kind is not Kind.SOURCE:
                tests[path] = edit.new
            elif names_by_file[path] and (versions := split_off_examples(edit)):
                source[path], tests[path] = versions
            else:
                source[path] = edit.new
        test_files = [path for path, kind in kinds.items() if kind is Kind.TEST and patch[path]]
        maybe_unused = [
            edit
            for edit in edits
            if kinds[edit.path] is not Kind.CONFIG and not names_by_file[edit.path]
        ]
        unused = self._unused(maybe_unused, patch)
        return SplitPatch(source, tests, settings, hidden_code, test_files, unused)

    def combine(self, source: Changes, tests: Changes) -> Changes:
        """Return one patch that has both the `source` changes and the `tests` changes.

        The two never share a file. Only a file with doctests could be in both, and `split` does not
        look for doctests in tests that the user supplied separately.
        """
        return {**source, **tests}

    def _kind(self, edit: ParsedEdit, collected_names: Collection[str]) -> Kind:
        """Correct the guess from the file's name by what the runner collects from the file."""
        layout, kind = self.files.layout, kind_of(self.files, edit)
        if kind is Kind.CONFIG or layout.is_forced_source(edit.path):
            return kind
        if collected_names and not edit.path.endswith(".py"):
            return Kind.TEST  # such as a text file of doctests
        trees = [tree for tree in (edit.old_tree, edit.new_tree) if tree]
        if any(find_function(name, tree) for name in collected_names for tree in trees):
            # Its name fits the project's own pattern, such as *_spec.py.
            return kind if layout.is_imported_by_source(edit.path) else Kind.TEST
        if kind is Kind.TEST and edit.old is None and not layout.is_in_tests_folder(edit.path):
            text = edit.new.data.decode(errors="replace") if edit.new else ""
            if not collected_names and not looks_like_tests(text):
                return Kind.SOURCE  # such as a statistics package's t_test.py
        return kind

    def _data_for_tests(self, edits: Sequence[ParsedEdit], kinds: Mapping[str, Kind]) -> list[str]:
        """Return the new data files that were classed as source, but that only tests mention.

        If such a file counted as source, a test that reads it would fail without the source merely
        because the file is missing, and so would seem to show a fix.
        """
        layout = self.files.layout
        texts = {edit.path: edit.new.data.decode(errors="replace") for edit in edits if edit.new}
        in_tests = " ".join(text for path, text in texts.items() if kinds[path] is not Kind.SOURCE)
        found = []
        for edit in edits:
            path = PurePosixPath(edit.path)
            is_new_source = edit.old is None and kinds[edit.path] is Kind.SOURCE
            if not is_new_source or path.suffix == ".py" or layout.is_forced_source(edit.path):
                continue
            # Django's tests name a fixture without its suffix.
            name = path.stem if is_sample(edit.path) else path.name
            mention = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
            if not mention.search(in_tests):
                continue
            mentioning_files = [other for other, text in texts.items() if mention.search(text)]
            mentioning_files += [
                other for other, _, _ in self.files.base.grep({}, ["-wF", f"-e{name}"], ["*.py"])
            ]
            mentioning_modules = (module for module in mentioning_files if module.endswith(".py"))
            if all(
                kinds.get(module, layout.kind(module)) is not Kind.SOURCE
                for module in mentioning_modules
            ):
                found.append(edit.path)
        return found

    def _unused(self, candidates: Sequence[ParsedEdit], patch: Changes) -> set[str]:
        """Return the new modules that are in no package, and that no other file names."""
        unused = {
            edit.path
            for edit in candidates
            if edit.old is None and edit.path.endswith(".py")
            if self.files.packages.module(edit.path) is None and not self._base_imports(edit.path)
        }
        while True:
            texts = [file.data for path, file in patch.items() if file and path not in unused]
            words = set(re.findall(r"\w+", b" ".join(texts).decode(errors="replace")))
            named = {path for path in unused if module_name(path) in words}
            if not named:
                return unused
            unused -= named

    def _base_imports(self, path: str) -> bool:
        """Return True if a file of the base imports a module with this file's name."""
        pattern = rf"-e^\s*(from|import) .*\b{re.escape(module_name(path))}\b"
        return bool(self.files.base.grep({}, ["-E", pattern], ["*.py"]))
