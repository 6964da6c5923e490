"""Decides whether a data file belongs to the tests or to the source, by which of them names it.

A file such as `src/sum.expected` may sit beside the source and be read only by tests. Editing it
changes what those tests expect, so it must not count as a fix.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from failfirst.judge.edits import is_prose
from failfirst.protocols import Kind
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes, folders_above

# A program is source even if only a test starts it, and a compiler reads some of these unasked.
_PROGRAM = re.compile(
    r".*\.([cm]?[jt]sx?|vue|svelte|astro|coffee|go|rs|py|rb|sh|c|cc|cpp|h|hpp|m|s|S|syso|wasm|node)"
)
_MANIFEST = re.compile(
    r"package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-.*\.yaml|.*\.lock|Cargo\.toml|go\.(mod|sum|work)"
)
_EXPECTED_OUTPUT = re.compile(r"expected|golden")
# A server hands these out whole, although they may hold code too.
_SERVED_FOLDERS = ("public", "static", "assets")
# The end of a name whose start is computed, as in "*.json", "{}.json", "%s.json" or ".json".
_ENDING = re.compile(r"(?:^|[*}]|%\w)((?:\.\w+)+)$")


@dataclass(frozen=True)
class Mention:
    """A string in the code, which may be a path. `*` stands for a part that is computed."""

    text: str
    is_in_test: bool


FindMentions = Callable[[str, str], Iterable[Mention]]
"""Takes a file's path and content, and returns its strings."""


class DataFiles:
    """Finds out whether tests or source name a data file, in the base and in a patch."""

    def __init__(
        self, base: Base, can_name_files: Callable[[str], bool], find_mentions: FindMentions
    ) -> None:
        """`can_name_files` says which files to search, such as the code and the manifests."""
        self._base = base
        self._can_name_files = can_name_files
        self._find_mentions = find_mentions
        self._mentions: dict[str, list[Mention]] = {}

    def is_only_for_tests(self, path: str) -> bool:
        """Return True for a data file that the base's tests name, and its source does not."""
        return self._is_data(path) and self._is_only_for_tests(path, self._mentions_in_base(path))

    def is_named_by_source(self, path: str) -> bool:
        """Return True if the base's source may open this file."""
        return self._is_named(path, self._mentions_in_base(path), by_tests=False)

    def kinds_in_patch(
        self, patch: Changes, paths: Iterable[str], find_mentions: FindMentions | None = None
    ) -> dict[str, Kind]:
        """Return the kind of each data file among `paths`, counting what the patch's code names.

        `find_mentions` reads the patch's files, if they have to be read otherwise than the base's.
        """
        data = [path for path in paths if self._is_data(path, patch)]
        if not data:
            return {}
        find_mentions = find_mentions or self._find_mentions
        in_patch = [
            (path, list(find_mentions(path, file.data.decode(errors="replace"))))
            for path, file in patch.items()
            if file and self._can_name_files(path)
        ]
        kinds = {}
        for path in data:
            # A patch cannot turn the tests' data into source by naming it in the source.
            was_for_tests = path in self._base.paths and self.is_only_for_tests(path)
            mentions = [*self._mentions_in_base(path), *in_patch]
            is_for_tests = was_for_tests or self._is_only_for_tests(path, mentions)
            kinds[path] = Kind.SUPPORT if is_for_tests else Kind.SOURCE
        return kinds

    def _is_data(self, path: str, patch: Changes | None = None) -> bool:
        name = PurePosixPath(path).name
        if _PROGRAM.fullmatch(name) or _MANIFEST.fullmatch(name):
            return False
        if is_prose(path) and not name.endswith(".txt"):
            return False
        file = self._base.read(path) or (patch or {}).get(path)
        return file is None or not file.data.startswith(b"#!")

    def _is_only_for_tests(self, path: str, mentions: list[tuple[str, list[Mention]]]) -> bool:
        is_named_by_tests = self._is_named(path, mentions, by_tests=True)
        return is_named_by_tests and not self._is_named(path, mentions, by_tests=False)

    def _is_named(
        self, path: str, mentions: list[tuple[str, list[Mention]]], *, by_tests: bool
    ) -> bool:
        """Return True if the tests, or else the source, name the file, a folder of data that holds
        it, or a pattern that fits it. `mentions` pairs each searched file with its strings."""
        data = PurePosixPath(path)
        # Source that loads "*.json" is unlikely to mean `a.expected.json`.
        needs_own_name = not by_tests and _EXPECTED_OUTPUT.search(data.name) is not None
        folders = self._folder_names(data, by_tests=by_tests)
        for file, in_file in mentions:
            texts = [each.text for each in in_file if each.is_in_test == by_tests]
            words = {word for text in texts for word in text.split("/")}
            if file == path or (needs_own_name and data.name not in words):
                continue
            if data.name in words or not words.isdisjoint(folders):
                return True
            folder = PurePosixPath(file).parent
            if "./*" in texts and folder == data.parent:
                return True
            is_near = data.is_relative_to(folder) or data.parent.name in words
            if any(_fits_pattern(data, text, is_near=is_near) for text in texts):
                return True
        return False

    def _folder_names(self, data: PurePosixPath, *, by_tests: bool) -> set[str]:
        """Return the folders between a file and the nearest code. Code names a folder such as `src`
        to import from it, and so says nothing about the data there."""
        stop_at = self._folders_above_code if by_tests else self._folders_with_code
        names = set() if by_tests else set(_SERVED_FOLDERS).intersection(data.parent.parts)
        for folder in data.parents:
            if str(folder) in stop_at or not folder.name:
                break
            names.add(folder.name)
        return names

    def _mentions_in_base(self, path: str) -> list[tuple[str, list[Mention]]]:
        """Return the strings of each file that may name `path`. Parsing is slow, so a search of the
        text comes first."""
        data = PurePosixPath(path)
        hints = {data.stem, data.suffix, *self._folder_names(data, by_tests=False)} - {""}
        found = []
        for file, text in self._texts.items():
            if PurePosixPath(file).parent == data.parent or any(hint in text for hint in hints):
                if file not in self._mentions:
                    self._mentions[file] = list(self._find_mentions(file, text))
                found.append((file, self._mentions[file]))
        return found

    @cached_property
    def _texts(self) -> Mapping[str, str]:
        return {
            path: self._base.text(path) for path in filter(self._can_name_files, self._base.paths)
        }

    @cached_property
    def _folders_with_code(self) -> set[str]:
        return {str(PurePosixPath(path).parent) for path in self._texts if _PROGRAM.fullmatch(path)}

    @cached_property
    def _folders_above_code(self) -> set[str]:
        code = filter(_PROGRAM.fullmatch, self._texts)
        return {folder for path in code for folder in folders_above(path)}


def _fits_pattern(data: PurePosixPath, text: str, *, is_near: bool) -> bool:
    """Return True if a string such as "locales/*.json" may stand for the file. A pattern that names
    no folder counts only if the code that has it `is_near` the file."""
    *folders, name = text.split("/")
    ending = _ENDING.search(name)
    if ending is None or not data.name.endswith(ending[1]):
        return False
    named = [folder for folder in folders if re.fullmatch(r"\w[\w.-]*", folder)]
    return named[-1] in data.parent.parts if named else is_near
