"""Guessing the imports that a bug report's code leaves out, and formatting import lines.

A report may call `slugify("a")` and never import `slugify`. This file lists import lines that could
provide the name, from what the project defines and how its own files import it. `trial.py` then
tries each line.
"""

import ast
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cached_property

from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.syntax import parse
from failfirst.protocols import Kind
from failfirst.repro.transcribe.scopes import Definition

_FROM = re.compile(r"(?m)^[ \t]*(?:>>> )?from ([A-Za-z_][\w.]*) import (\([^)]*\)|.*)")
_ALIAS = re.compile(r"(?m)^[ \t]*(?:>>> )?import ([\w.]+) as (\w+)")
_DEFINES = re.compile(r"(?m)^(?:async def|def|class) (\w+)")
_NAME = re.compile(r"(\w+)(?:\s+as\s+(\w+))?")
_USUAL_MODULES = (
    *("datetime", "decimal", "fractions", "pathlib", "collections", "functools", "dataclasses"),
    *("enum", "io", "typing", "copy", "uuid", "unittest", "unittest.mock", "pprint"),
)
_USUAL_ALIASES = {"np": "numpy", "pd": "pandas", "dt": "datetime"}
_DJANGO_MODULES = ("django.test", "django.db", "django.db.models", "django")
_MAX_GUESSES = 5


class NameIndex:
    """An index of where the project defines each top-level name, and how its files import it."""

    def __init__(self, files: PythonFiles, installed: Collection[str]) -> None:
        """`installed` names the packages that the project's interpreter finds."""
        self._files, self._installed = files, installed
        self.packages = list(files.packages.names)

    def guesses(self, name: str, attributes: list[str]) -> list[str]:
        """Return import lines that may provide `name`, the likeliest first. The caller tries them.
        `attributes` are those that the report uses on the name."""
        public = [package for package in self.packages if not package.startswith("_")][:2]
        lines = []
        if name in self.packages or name == "pytest":
            lines.append(f"import {name}")
        if name in sys.stdlib_module_names and set(attributes) - {"__call__"}:
            lines.append(f"import {name}")
        lines += [f"from {package} import {name}" for package in public]
        lines += [line for line, _ in self._import_counts[name].most_common(_MAX_GUESSES)]
        lines += [
            f"from {module} import {name}" for module in self._modules_defining(name)[:_MAX_GUESSES]
        ]
        if "django" in self._installed:
            lines += [f"from {module} import {name}" for module in _DJANGO_MODULES]
        lines += [f"from {module} import {name}" for module in _USUAL_MODULES]
        if set(attributes) - {"__call__"} and len(name) <= 4:
            # A short name may abbreviate the package, as `sp` does `sympy`.
            aliased = [p for p in public if re.match(".*".join(name), p)]
            lines += [f"import {module} as {name}" for module in aliased]
        if name in _USUAL_ALIASES:
            lines.insert(0, f"import {_USUAL_ALIASES[name]} as {name}")
        return list(dict.fromkeys(lines))

    def definitions(self, name: str) -> list[Definition]:
        """Return the project's top-level functions and classes with this name."""
        modules = (parse(self._files.base.text(p)) for p in self._files_defining(name)[:10])
        nodes = (node for module in modules if module for node in module.body)
        return [node for node in nodes if isinstance(node, Definition) and node.name == name]

    def _modules_defining(self, name: str) -> list[str]:
        """Return the dotted names of the modules that define `name`, the shortest first."""
        modules = map(self._files.packages.module, self._files_defining(name))
        return sorted(filter(None, modules), key=len)

    def _files_defining(self, name: str) -> list[str]:
        """Return the paths of the source files that define `name`."""
        word = f" {name} "
        return [path for path, names in self._defined_names.items() if word in names]

    @cached_property
    def _defined_names(self) -> dict[str, str]:
        """The names that each file defines, as one string. A million separate strings would take
        200 MB."""
        files = self._files
        modules = filter(files.packages.module, files.layout.modules(Kind.SOURCE))
        return {p: f" {' '.join(_DEFINES.findall(files.base.text(p)))} " for p in modules}

    @cached_property
    def _import_counts(self) -> defaultdict[str, Counter[str]]:
        """For each name, how often the project uses each line that imports it."""
        found: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for path in sorted(self._files.base.paths):
            text = self._files.base.text(path) if path.endswith(".py") else ""
            for module, alias in _ALIAS.findall(text):
                found[alias][f"import {module} as {alias}"] += 1
            for module, names in _FROM.findall(text):
                for name, alias in _NAME.findall(re.sub(r"#.*", "", names)):
                    line = f"from {module} import {name}" + (f" as {alias}" if alias else "")
                    found[alias or name][line] += 1
        return found


def format_imports(lines: list[str], packages: list[str]) -> list[str]:
    """Return import lines as sorted blocks: standard library, other libraries, the project's
    `packages`, and relative imports. Names from one module share a line."""
    groups: list[defaultdict[str, set[str]]] = [defaultdict(set) for _ in range(4)]
    standard, libraries, project, relative = groups
    for line in lines:
        node = ast.parse(line).body[0]
        head, _, name = line.partition(" import ") if line.startswith("from") else (line, "", "")
        top = head.split()[1].partition(".")[0]
        if getattr(node, "level", 0):
            relative[head].add(name)
        elif top in sys.stdlib_module_names:
            standard[head].add(name)
        elif top in packages:
            project[head].add(name)
        else:
            libraries[head].add(name)
    blocks = []
    for group in filter(None, groups):
        heads = sorted(group, key=lambda head: (head.startswith("from"), head))
        blocks.append("\n".join(_import_line(head, sorted(group[head])) for head in heads))
    return blocks


def _import_line(head: str, names: list[str]) -> str:
    """Format `import x` or `from x import a, b`. `head` is `import x` or `from x`."""
    line = f"{head} import {', '.join(names)}" if head.startswith("from") else head
    if len(line) <= 88 or len(names) == 1:
        return line
    return f"{head} import (\n" + "".join(f"    {name},\n" for name in names) + ")"
