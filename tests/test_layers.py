"""What import-linter cannot see: a language's names written out in the layers that know none."""

import ast
import re
from pathlib import Path

import pytest

import failfirst

SOURCE = Path(failfirst.__file__).parent
PYTHON_NAMES = re.compile(
    r"(?i:pytest|unittest|conftest)|\.py[cix]?\b|__pycache__|PYTHON[A-Z]+|pyproject|pyvenv"
)
# failfirst's own programs, which are written in Python whatever the project's language is.
OWN_PROGRAMS = {"serve.py", "supervisor.py"}


def strings_in(file):
    """Each string literal with its line, but for docstrings, which no code can act on."""
    nodes = list(ast.walk(ast.parse(file.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.Constant) and node not in docstrings:
            if isinstance(node.value, str | bytes):
                yield node.lineno, str(node.value)


@pytest.mark.parametrize("layer", ["judge", "workspace"])
def test_no_string_names_a_python_projects_files_or_tools(layer):
    files = sorted((SOURCE / layer).rglob("*.py"))
    assert files
    offenders = [
        f"{file.relative_to(SOURCE)}:{line}: {text!r}"
        for file in files
        for line, text in strings_in(file)
        if PYTHON_NAMES.search(text) and text not in OWN_PROGRAMS
    ]
    assert offenders == []
