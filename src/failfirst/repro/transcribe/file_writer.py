"""Writing a new test file in the project's own style, and choosing its folder and name.

The style is a plain function for pytest, and a class for unittest or Django. A folder of None means
a new test app, which is how Django's own repository organises its tests.
"""

import ast
import os
import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from failfirst.languages.python.project import PythonProject
from failfirst.languages.python.related import RelatedTests
from failfirst.languages.python.running.commands import Django
from failfirst.repro.reading.code import indented
from failfirst.repro.reading.pieces import ReportStatement
from failfirst.repro.transcribe import django_models, scopes
from failfirst.repro.transcribe.name_index import format_imports
from failfirst.workspace.files import File

# Words of the report's title that are left out of the test's name.
_FILLER = {
    *("a", "an", "and", "are", "as", "bug", "by", "for", "from", "if", "in", "is", "issue", "it"),
    *("its", "of", "on", "or", "s", "the", "to", "using", "when", "with"),
}
_MAX_NAME = 32
_INDENT = "    "


@dataclass(frozen=True)
class Draft:
    """The code that goes into a test file. `definitions` stand at the top level, after `models`,
    which are Django models."""

    imports: Mapping[str, str] = field(default_factory=dict)
    """Import lines by name. Only those that the code needs are written."""
    models: Sequence[ReportStatement] = ()
    definitions: Sequence[str] = ()
    body: Sequence[str] = ()
    """One test's statements. Empty when `definitions` hold the reporter's own tests."""
    uses_self: bool = False
    is_async: bool = False
    """The body awaits, as code typed in a notebook or in `python -m asyncio` may."""
    keep: frozenset[str] = frozenset()
    """Names to import although the code does not mention them."""


@dataclass(frozen=True)
class WrittenTest:
    """A finished test: the files to add, and the path of the test file among them."""

    changes: dict[str, File | None]
    path: str
    node: str
    """The runner's id for the test made from the draft's body."""


class TestFileWriter:
    """Writes test files for one report. They are named after its `title`, and placed near the
    existing tests that are most related to its `code`."""

    def __init__(self, project: PythonProject, title: str, code: str) -> None:
        self._project, self._title, self._code = project, title, code
        self.related = RelatedTests(project)
        self.slug = (
            _slug(title) or _slug(" ".join(re.findall(r"(\w+)\(", code)[-1:])) or "reported_bug"
        )
        runner = project.runner.test_command
        self._apps_folder = runner.top if isinstance(runner, Django) and runner.finds_apps else None
        self.uses_django = runner.name == "django" or _has_pytest_django(project)
        self._django_base_class, self._folder_is_fixed = "TestCase", False
        self._folders: list[str | None] = [None] if self._apps_folder else self._usual_folders()

    @property
    def class_name(self) -> str:
        """The name for the test's class, by the runner's convention."""
        name = "".join(self.slug.title().split("_")[:2])
        return f"Test{name}" if self._project.runner.name == "pytest" else f"{name}Tests"

    def is_class_style(self, draft: Draft) -> bool:
        """Return True if the test must be a method, and not a plain function."""
        needs_a_class = draft.uses_self or draft.is_async
        return needs_a_class or self.uses_django or self._project.runner.name == "unittest"

    def try_elsewhere(self) -> bool:
        """After a trial test failed to start, switch to the next base class or folder. Return False
        if none is left."""
        if self.uses_django and self._django_base_class == "TestCase":
            self._django_base_class = "SimpleTestCase"  # the project may have no database
        elif len(self._folders) > 1:
            self._folders, self._django_base_class = self._folders[1:], "TestCase"
        else:
            return False
        return True

    def move_to_app_with(self, models: set[str]) -> bool:
        """From now on, write into the closest of Django's own test apps that defines all these
        models. Return False if none does."""
        for path in self.related.ranked(self._code) if self._apps_folder else ():
            app = PurePosixPath(path).parent
            defined = re.findall(r"(?m)^class (\w+)\(", self._project.base.text(f"{app}/models.py"))
            if str(app.parent) == self._apps_folder and models <= set(defined):
                self._folders, self._folder_is_fixed = [str(app)], True
                return True
        return False

    def trial(self, draft: Draft, call: str) -> tuple[dict[str, File | None], list[str]]:
        """Return the files and the id of a throwaway test: the draft, with `call` as its body."""
        draft = replace(draft, body=[call], keep=frozenset(draft.imports), is_async=False)
        written = self.write(draft, self._folders[0])
        return written.changes, [written.node]

    def folders(self, draft: Draft, sources: Sequence[str]) -> list[str | None]:
        """Return the folders in which to try the finished test, the best first. `sources` are the
        project's files that the test runs."""
        if self._folder_is_fixed or (self._apps_folder and draft.models):
            return self._folders[:1]
        best = self.related.ranked(self._code, sources)[:1]
        return list(
            dict.fromkeys([*(str(PurePosixPath(p).parent) for p in best), self._folders[0]])
        )

    def write(self, draft: Draft, folder: str | None) -> WrittenTest:
        """Return the files that put a draft into `folder`. Nothing is written to disk."""
        changes: dict[str, File | None] = {}
        imports, model_code, base = dict(draft.imports), [], self.base_class()
        if draft.is_async and not self.uses_django:  # this works under any runner, with no plugin
            base = "unittest.IsolatedAsyncioTestCase"
        if folder is None:
            folder = self._unused_path(f"{self._apps_folder}/{self.slug}", "")
            path = f"{folder}/tests.py"
            changes[f"{folder}/__init__.py"] = File(b"")
            if draft.models:
                sources = django_models.model_sources(draft.models, None)
                changes[f"{folder}/models.py"] = self._module(sources, imports)
                names = (
                    name for model in draft.models for name in scopes.names_defined(model.node)
                )
                imports |= {name: f"from .models import {name}" for name in names}
                if draft.keep:
                    draft = replace(draft, keep=frozenset(imports))
        else:
            path = self._new_file(folder)
            is_new = not (self._project.base.folder / folder).is_dir()
            if is_new and self._project.runner.protocol == "unittest":
                changes[f"{folder}/__init__.py"] = File(b"")
            if draft.models:
                model_code = django_models.model_sources(draft.models, PurePosixPath(path).stem)
                tables = ", ".join(django_models.with_tables(draft.models))
                model_code.append(django_models.TABLES.format(tables=tables))
                imports |= {line.split()[-1]: line for line in django_models.TABLES_IMPORTS}
                base = "ModelsTestCase"
        imports = self._testing_imports() | imports
        parts = [
            *model_code,
            *(
                _with_base_class(source, base) if model_code else source
                for source in draft.definitions
            ),
        ]
        node = f"{path}::test_{self.slug}"
        if draft.body and self.is_class_style(draft):
            parts.append(
                f"class {self.class_name}({base}):\n"
                + indented(self._test_function(draft, "self"), _INDENT)
            )
            node = f"{path}::{self.class_name}::test_{self.slug}"
        elif draft.body:
            parts.append(self._test_function(draft, ""))
        changes[path] = self._module(parts, imports, draft.keep)
        return WrittenTest(changes, path, node)

    def base_class(self) -> str:
        """Return the class from which a test class inherits."""
        return self._django_base_class if self.uses_django else "unittest.TestCase"

    def _testing_imports(self) -> dict[str, str]:
        """Return the import lines, by name, for the testing tools that generated code may use."""
        lines = {name: f"import {name}" for name in ("unittest", "pytest", "contextlib", "io")}
        for folder in ("testing", "utilities"):
            if f"sympy/{folder}/pytest.py" in self._project.base.paths:
                lines.setdefault("raises", f"from sympy.{folder}.pytest import raises")
        return lines | {
            self._django_base_class: f"from django.test import {self._django_base_class}"
        }

    def _test_function(self, draft: Draft, parameters: str) -> str:
        """Return the test function's source, with the report's title as a comment."""
        printable = "".join(c if c.isprintable() else " " for c in self._title[:300])
        comment = [
            f"# {line}" for line in textwrap.wrap(printable, 76, max_lines=2, placeholder="...")
        ]
        body = "\n".join([*comment, *draft.body])
        keyword = "async def" if draft.is_async else "def"
        return f"{keyword} test_{self.slug}({parameters}):\n{indented(body, _INDENT)}"

    def _module(
        self, parts: Sequence[str], imports: Mapping[str, str], keep: frozenset[str] = frozenset()
    ) -> File:
        """Join pieces of code into a file, below the imports that they use or that `keep` names."""
        names = scopes.names_undefined(ast.parse("\n".join(parts)).body) | keep
        lines = [
            line for name in sorted(names & imports.keys()) for line in imports[name].split("\n")
        ]
        header = "\n\n".join(format_imports(lines, list(self._project.packages.names)))
        return File(("\n\n\n".join(filter(None, [header, *parts])) + "\n").encode())

    def _usual_folders(self) -> list[str | None]:
        """Return the folder of the most related test file, then the one with the most such
        files."""
        folders = [str(PurePosixPath(path).parent) for path in self.related.ranked(self._code)]
        fullest = [folder for folder, _ in Counter(folders).most_common(1)]
        runner = self._project.runner.test_command
        top = runner.top if isinstance(runner, Django) else self._project.folder
        return list(dict.fromkeys([*folders[:1], *fullest])) or [str(PurePosixPath(top, "tests"))]

    def _new_file(self, folder: str) -> str:
        """Return a free path in `folder`, named like the test files beside it."""
        paths = [PurePosixPath(path) for path in self.related.files]
        siblings = [path.name for path in paths if str(path.parent) == folder]
        suffixed = sum(name.endswith("_test.py") for name in siblings) > len(siblings) / 2
        before, after = ("", "_test.py") if suffixed else ("test_", ".py")
        return self._unused_path(str(PurePosixPath(folder, before + self.slug)), after)

    def _unused_path(self, stem: str, suffix: str) -> str:
        """Return `stem + suffix`, with a number between them if that path exists."""
        path, number = f"{stem}{suffix}", 1
        while (self._project.base.folder / path).exists():
            number += 1
            path = f"{stem}_{number}{suffix}"
        return path


def _has_pytest_django(project: PythonProject) -> bool:
    """Return True if pytest-django is installed and has settings. Without them it skips every
    Django test."""
    if project.runner.name != "pytest" or "pytest_django" not in project.installed:
        return False
    is_given = "DJANGO_SETTINGS_MODULE" in {*os.environ, *project.settings.env}
    signs = r"DJANGO_SETTINGS_MODULE|settings\.configure|--ds"
    in_files = project.base.grep({}, ["-E", "-e", signs])
    return is_given or bool(in_files) or "--ds" in (project.settings.test_command or "")


def _with_base_class(source: str, base: str) -> str:
    """Make the reporter's TestCase classes inherit from `base`, which creates the models'
    tables."""
    return re.sub(r"(?m)^(class \w+\()(?:[\w.]+\.)?TestCase\)", rf"\1{base})", source)


def _slug(title: str) -> str:
    """Turn a title into a short snake_case name. Empty if it has no usable word."""
    plain = unicodedata.normalize("NFKD", title[:300]).encode("ascii", "ignore").decode()
    plain = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", plain.replace("'", "")).lower()
    slug = ""
    for word in re.findall(r"(?<![0-9a-z])[a-z][a-z0-9]*", plain):
        if word in _FILLER:
            continue
        if len(slug) + len(word) > _MAX_NAME:
            break
        slug = f"{slug}_{word}" if slug else word
    # A one-word Django app could take the name of a module.
    return slug if "_" in slug or not slug else f"{slug}_bug"
