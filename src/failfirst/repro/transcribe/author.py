"""Writing a test file in the project's own style, and choosing where it goes."""

import ast
import os
import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import PurePosixPath

from failfirst.languages.python.project import PythonProject
from failfirst.languages.python.related import RelatedTests
from failfirst.languages.python.running.commands import Django
from failfirst.repro.reading.code import indented
from failfirst.repro.reading.pieces import Statement
from failfirst.repro.transcribe import django_models, scopes
from failfirst.repro.transcribe.catalogue import merged
from failfirst.workspace.files import File

_FILLER = {
    *("a", "an", "and", "are", "as", "bug", "by", "for", "from", "if", "in", "is", "issue", "it"),
    *("its", "of", "on", "or", "s", "the", "to", "using", "when", "with"),
}
_MAX_NAME = 32
_INDENT = "    "


@dataclass(frozen=True)
class Draft:
    imports: Mapping[str, str] = field(default_factory=dict)
    """Import lines by name. Only those that the code needs are written."""
    models: Sequence[Statement] = ()
    definitions: Sequence[str] = ()
    body: Sequence[str] = ()
    """One test's statements. Empty when `definitions` hold the reporter's own tests."""
    uses_self: bool = False
    is_async: bool = False
    """The body awaits, as code typed in a notebook or in `python -m asyncio` may."""
    keep: frozenset[str] = frozenset()
    """Names to import although the code does not mention them."""


@dataclass(frozen=True)
class Written:
    changes: dict[str, File | None]
    path: str
    node: str
    """Of the test made from the draft's body."""


class Author:
    def __init__(self, project: PythonProject, title: str, code: str) -> None:
        self._project, self._title, self._code = project, title, code
        self.related = RelatedTests(project)
        self.slug = (
            _slug(title) or _slug(" ".join(re.findall(r"(\w+)\(", code)[-1:])) or "reported_bug"
        )
        runner = project.runner.test_command
        self._apps_folder = runner.top if isinstance(runner, Django) and runner.finds_apps else None
        self.uses_django = runner.name == "django" or _has_pytest_django(project)
        self._case, self._is_placed = "TestCase", False
        self._folders: list[str | None] = [None] if self._apps_folder else self._usual_folders()

    @property
    def class_name(self) -> str:
        name = "".join(self.slug.title().split("_")[:2])
        return f"Test{name}" if self._project.runner.name == "pytest" else f"{name}Tests"

    def is_class_style(self, draft: Draft) -> bool:
        needs_a_class = draft.uses_self or draft.is_async
        return needs_a_class or self.uses_django or self._project.runner.name == "unittest"

    def try_elsewhere(self) -> bool:
        """After a trial that did not start. False when there is nothing left to try."""
        if self.uses_django and self._case == "TestCase":
            self._case = "SimpleTestCase"  # the project may have no database
        elif len(self._folders) > 1:
            self._folders, self._case = self._folders[1:], "TestCase"
        else:
            return False
        return True

    def move_to_app_with(self, models: set[str]) -> bool:
        """Write into the closest of Django's own test apps that defines all these models."""
        for path in self.related.ranked(self._code) if self._apps_folder else ():
            app = PurePosixPath(path).parent
            defined = re.findall(r"(?m)^class (\w+)\(", self._project.base.text(f"{app}/models.py"))
            if str(app.parent) == self._apps_folder and models <= set(defined):
                self._folders, self._is_placed = [str(app)], True
                return True
        return False

    def trial(self, draft: Draft, call: str) -> tuple[dict[str, File | None], list[str]]:
        draft = replace(draft, body=[call], keep=frozenset(draft.imports), is_async=False)
        written = self.write(draft, self._folders[0])
        return written.changes, [written.node]

    def folders(self, draft: Draft, sources: Sequence[str]) -> list[str | None]:
        """Where to try the finished test, the best first. None is a new Django test app."""
        if self._is_placed or (self._apps_folder and draft.models):
            return self._folders[:1]
        best = self.related.ranked(self._code, sources)[:1]
        return list(
            dict.fromkeys([*(str(PurePosixPath(p).parent) for p in best), self._folders[0]])
        )

    def write(self, draft: Draft, folder: str | None) -> Written:
        changes: dict[str, File | None] = {}
        imports, head, base = dict(draft.imports), [], self.base_class()
        if draft.is_async and not self.uses_django:  # it needs no plugin, and suits any
            base = "unittest.IsolatedAsyncioTestCase"
        if folder is None:
            folder = self._unused(f"{self._apps_folder}/{self.slug}", "")
            path = f"{folder}/tests.py"
            changes[f"{folder}/__init__.py"] = File(b"")
            if draft.models:
                sources = django_models.model_sources(draft.models, None)
                changes[f"{folder}/models.py"] = self._module(sources, imports)
                names = (name for model in draft.models for name in scopes.bound(model.node))
                imports |= {name: f"from .models import {name}" for name in names}
                if draft.keep:
                    draft = replace(draft, keep=frozenset(imports))
        else:
            path = self._new_file(folder)
            is_new = not (self._project.base.folder / folder).is_dir()
            if is_new and self._project.runner.protocol == "unittest":
                changes[f"{folder}/__init__.py"] = File(b"")
            if draft.models:
                head = django_models.model_sources(draft.models, PurePosixPath(path).stem)
                tables = ", ".join(django_models.with_tables(draft.models))
                head.append(django_models.TABLES.format(tables=tables))
                imports |= {line.split()[-1]: line for line in django_models.TABLES_IMPORTS}
                base = "ModelsTestCase"
        imports = self._own_imports() | imports
        parts = [
            *head,
            *(_rebased(source, base) if head else source for source in draft.definitions),
        ]
        node = f"{path}::test_{self.slug}"
        if draft.body and self.is_class_style(draft):
            parts.append(
                f"class {self.class_name}({base}):\n" + indented(self._test(draft, "self"), _INDENT)
            )
            node = f"{path}::{self.class_name}::test_{self.slug}"
        elif draft.body:
            parts.append(self._test(draft, ""))
        changes[path] = self._module(parts, imports, draft.keep)
        return Written(changes, path, node)

    def base_class(self) -> str:
        return self._case if self.uses_django else "unittest.TestCase"

    def _own_imports(self) -> dict[str, str]:
        lines = {name: f"import {name}" for name in ("unittest", "pytest", "contextlib", "io")}
        for folder in ("testing", "utilities"):
            if f"sympy/{folder}/pytest.py" in self._project.base.paths:
                lines.setdefault("raises", f"from sympy.{folder}.pytest import raises")
        return lines | {self._case: f"from django.test import {self._case}"}

    def _test(self, draft: Draft, parameters: str) -> str:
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
        names = scopes.free(ast.parse("\n".join(parts)).body) | keep
        lines = [
            line for name in sorted(names & imports.keys()) for line in imports[name].split("\n")
        ]
        header = "\n\n".join(merged(lines, list(self._project.packages.names)))
        return File(("\n\n\n".join(filter(None, [header, *parts])) + "\n").encode())

    def _usual_folders(self) -> list[str | None]:
        folders = [str(PurePosixPath(path).parent) for path in self.related.ranked(self._code)]
        fullest = [folder for folder, _ in Counter(folders).most_common(1)]
        runner = self._project.runner.test_command
        top = runner.top if isinstance(runner, Django) else self._project.folder
        return list(dict.fromkeys([*folders[:1], *fullest])) or [str(PurePosixPath(top, "tests"))]

    def _new_file(self, folder: str) -> str:
        paths = [PurePosixPath(path) for path in self.related.files]
        siblings = [path.name for path in paths if str(path.parent) == folder]
        suffixed = sum(name.endswith("_test.py") for name in siblings) > len(siblings) / 2
        before, after = ("", "_test.py") if suffixed else ("test_", ".py")
        return self._unused(str(PurePosixPath(folder, before + self.slug)), after)

    def _unused(self, stem: str, suffix: str) -> str:
        names = (f"{stem}{f'_{n}' if n > 1 else ''}{suffix}" for n in count(1))
        return next(name for name in names if not (self._project.base.folder / name).exists())


def _has_pytest_django(project: PythonProject) -> bool:
    """Installed is not enough: without settings, it skips every Django test."""
    if project.runner.name != "pytest" or "pytest_django" not in project.installed:
        return False
    is_given = "DJANGO_SETTINGS_MODULE" in {*os.environ, *project.settings.env}
    signs = r"DJANGO_SETTINGS_MODULE|settings\.configure|--ds"
    in_files = project.base.grep({}, ["-E", "-e", signs])
    return is_given or bool(in_files) or "--ds" in (project.settings.test_command or "")


def _rebased(source: str, base: str) -> str:
    """A reporter's TestCase needs the tables too."""
    return re.sub(r"(?m)^(class \w+\()(?:[\w.]+\.)?TestCase\)", rf"\1{base})", source)


def _slug(title: str) -> str:
    plain = unicodedata.normalize("NFKD", title[:300]).encode("ascii", "ignore").decode()
    plain = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", plain.replace("'", "")).lower()
    slug = ""
    for word in (
        word for word in re.findall(r"(?<![0-9a-z])[a-z][a-z0-9]*", plain) if word not in _FILLER
    ):
        if len(slug) + len(word) > _MAX_NAME:
            break
        slug = f"{slug}_{word}" if slug else word
    # A one-word Django app could take the name of a module.
    return slug if "_" in slug or not slug else f"{slug}_bug"
