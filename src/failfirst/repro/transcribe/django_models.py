"""Adapting the Django models in a bug report for a test, where they need an app and tables.

TABLES is the source of a base class for the generated test, which creates and drops the tables.
"""

import ast
import copy
from collections.abc import Sequence

from failfirst.repro.reading.pieces import ReportStatement

_RELATIONS = ("ForeignKey", "OneToOneField", "ManyToManyField", "GenericRelation")

TABLES = '''@modify_settings(INSTALLED_APPS={{"append": __name__}})
class ModelsTestCase(TestCase):
    """Installs this module as an app, and gives its models tables."""

    tables = [{tables}]

    @classmethod
    def setUpClass(cls):
        # SQLite cannot change its schema inside the transaction that TestCase opens.
        with connection.schema_editor() as editor:
            for model in cls.tables:
                editor.create_model(model)
        super().setUpClass()

    @classmethod
    def tearDownClass(cls):
        super().tearDownClass()
        with connection.schema_editor() as editor:
            for model in reversed(cls.tables):
                editor.delete_model(model)'''
TABLES_IMPORTS = (
    "from django.db import connection",
    "from django.test import TestCase",
    "from django.test import modify_settings",
)


def model_sources(statements: Sequence[ReportStatement], app_label: str | None) -> list[str]:
    """Return each statement's source, with all models moved into the one app `app_label`. If that
    is None, Django infers the app from the file's folder."""
    names = _model_names(statements)
    sources = []
    for statement in statements:
        node = copy.deepcopy(statement.node)
        if isinstance(node, ast.ClassDef) and node.name in names:
            _point_relations_here(node, names)
            _set_app_label(node, app_label)
        is_same = ast.dump(node) == ast.dump(statement.node)
        sources.append(statement.source if is_same else ast.unparse(node))
    return sources


def with_tables(statements: Sequence[ReportStatement]) -> list[str]:
    """Return the names of the models that need a table: those neither abstract nor proxies."""
    names = _model_names(statements)
    classes = (s.node for s in statements if isinstance(s.node, ast.ClassDef))
    return [
        node.name
        for node in classes
        if node.name in names
        if not any(f"{option} = True" in ast.unparse(node) for option in ("abstract", "proxy"))
    ]


def _model_names(statements: Sequence[ReportStatement]) -> set[str]:
    return {s.node.name for s in statements if s.is_model and isinstance(s.node, ast.ClassDef)}


def _point_relations_here(model: ast.ClassDef, names: set[str]) -> None:
    """Rewrite references like `ForeignKey("shop.Book")` to `"Book"`, for the models in `names`."""
    by_lower = {name.lower(): name for name in names}
    for call in ast.walk(model):
        if isinstance(call, ast.Call) and ast.unparse(call.func).endswith(_RELATIONS):
            named = [keyword.value for keyword in call.keywords if keyword.arg in ("to", "through")]
            for target in (*call.args[:1], *named):
                if isinstance(target, ast.Constant) and "." in str(target.value):
                    name = str(target.value).rpartition(".")[2].lower()
                    target.value = by_lower.get(name, target.value)


def _set_app_label(model: ast.ClassDef, label: str | None) -> None:
    """Set `Meta.app_label` in place, or remove it if `label` is None."""
    metas = [n for n in model.body if isinstance(n, ast.ClassDef) and n.name == "Meta"]
    if not metas and label:
        model.body = [node for node in model.body if not isinstance(node, ast.Pass)]
        model.body += ast.parse(f"class Meta:\n    app_label = {label!r}").body
    for meta in metas:
        rest = [node for node in meta.body if not ast.unparse(node).startswith("app_label =")]
        ours = ast.parse(f"app_label = {label!r}").body if label else []
        meta.body = [*rest, *ours] or [ast.Pass()]
