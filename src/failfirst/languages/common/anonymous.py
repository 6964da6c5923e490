"""Removes the comments and the name from a test, so that they give nothing away about a patch.

The challenger is a model that reads a patch and writes a test that the patch fails. A second model,
the reviewer, then decides whether that test is fair, and must learn nothing of the patch. Unlike
`python/anonymous.py`, this keeps every string and variable, because it cannot tell which of them
affect the result.
"""

import hashlib

from tree_sitter import Node

from failfirst.judge.bundle import Rejection
from failfirst.languages.common.rules import LanguageRules
from failfirst.languages.common.syntax import ancestors, is_comment, replace_node, text_of, tokens
from failfirst.workspace.files import File

_QUOTES = "\"'`"


def anonymous_test(rules: LanguageRules, path: str, code: str, name: str) -> tuple[str, str]:
    """Return `code` without comments and with its one test renamed, and that test's new name.

    Raises Rejection unless the test `name` is the file's only one. Other tests are not simply
    removed, since that could leave an import unused, which Go does not compile.
    """
    data = code.encode(errors="replace")
    root, tests = rules.parse(path, File(data)), rules.find_tests(path, data)
    if root is None or list(tests) != [name]:
        raise Rejection(
            "unknown_test",
            f"The file must define the test {name} and no other. Its tests: "
            f"{', '.join(tests) or 'none'}. Run that test alone with try_tests.",
        )
    replacements = {
        token: "\n" if "\n" in text_of(token) else " "
        for token in tokens(root)
        if is_comment(token) and not rules.is_directive(text_of(token))
    }
    # The number keeps the name apart from that of any other test in the same package.
    number = int.from_bytes(hashlib.sha256(data).digest()[:2])
    for part in name.split("::"):
        if token := _token_that_names(part, tests[name][-1]):
            new_name = (
                f"TestBehaviour{number}" if part.startswith("Test") else f"behaviour_{number}"
            )
            replacements[token] = text_of(token).replace(part, new_name)
    for token in sorted(replacements, key=lambda each: each.start_byte, reverse=True):
        data = replace_node(data, token, replacements[token])
    return data.decode(), next(iter(rules.find_tests(path, data)), name)


def _token_that_names(name: str, test: Node) -> Node | None:
    """Return the identifier or string that gives the test, or a group around it, this name."""
    for node in (test, *ancestors(test)):
        for token in tokens(node):
            if text_of(token).strip(_QUOTES) == name:
                return token
    return None
