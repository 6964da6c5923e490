"""Finding the strings with which a JavaScript project's files may name a data file."""

import re
from collections.abc import Collection, Iterator
from posixpath import basename, dirname

from failfirst.languages.common.data_files import Mention
from failfirst.languages.common.syntax import descendants, parse, text_of
from failfirst.languages.javascript.packages import MANIFEST, path_in
from failfirst.languages.javascript.reading.files import CODE_SUFFIXES, module_files
from failfirst.languages.javascript.reading.mixed_files import is_in_source_test_block
from failfirst.languages.javascript.reading.syntax import grammar_of, imports_in

_PAGE_SUFFIXES = (".vue", ".svelte", ".astro", ".html", ".css", ".scss", ".less")
_QUOTED = re.compile(r"""(?<=["'`(])[^"'`()\s]+(?=["'`)])""")
_COMPUTED = re.compile(r"\$\{[^}]*\}")


def can_name_files(path: str) -> bool:
    """Return True for code, a page or a style sheet, and a package.json, which can export data."""
    return path.endswith((*CODE_SUFFIXES, *_PAGE_SUFFIXES)) or basename(path) == MANIFEST


def find_mentions(
    path: str, text: str, known_paths: Collection[str], *, is_test: bool
) -> Iterator[Mention]:
    """Yield a file's strings. `is_test` says that the whole file belongs to the tests."""
    grammar = grammar_of(path)
    if grammar is None:
        yield from (Mention(found, is_test) for found in _QUOTED.findall(text))
        return
    for statement in parse(grammar, text.encode()).children:
        is_in_test = is_test or is_in_source_test_block(statement)
        for node in descendants(statement):
            if node.type in ("string", "template_string"):
                # A bundler takes options after the name, as in "./page.html?raw".
                value = _COMPUTED.sub("*", text_of(node)[1:-1]).partition("?")[0]
                is_continued = value.endswith("/") and text_of(node.next_sibling) == "+"
                yield Mention(f"{value}*" if is_continued else value, is_in_test)
        for each in imports_in(statement):
            # `require("./table")` loads table.json if there is no table.js.
            candidates = module_files(path_in(dirname(path), each.module))
            if each.module.startswith(".") and not any(file in known_paths for file in candidates):
                yield Mention(f"{each.module}.json", is_in_test)
