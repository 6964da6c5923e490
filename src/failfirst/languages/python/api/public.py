"""Which of a project's modules and names its users may rely on.

Only those are compared before and after a patch. The rules are the usual ones: `__all__`, leading
underscores, and re-exports in `__init__.py`. The modules are read with the griffe library, in which
an `Alias` is an imported name.
"""

import ast
import re

import griffe

from failfirst.languages.python.api.modules import ModuleSource, expression
from failfirst.languages.python.api.tree import Definition, ModuleTree, scope_of, standard_object
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.syntax import Function, called_name

_INTERNAL_MODULE = re.compile(
    r"_.*|\w*compat|compatibility|internals?|vendor(ed)?|tests|benchmarks|examples|migrations"
)
_ABOUT_THE_RELEASE = re.compile(r"(?i)version(_info|_tuple|_string)?|release|copyright|author")
_NOT_FOR_USERS = {"NewType", "ParamSpec", "TypeAliasType", "TypeVar", "TypeVarTuple", "getLogger"}
# The special methods without which some use of an object stops working. Python has a fallback for
# most others, such as `__ne__` and `__contains__`, and Python 3 ignores those like `__unicode__`.
_PROTOCOL_METHOD = re.compile(
    r"__(call|len|a?iter|a?next|[gs]etitem|delitem|a?enter|a?exit|await|int|float|index|fspath"
    r"|neg|pos|abs|invert|r?(add|sub|mul|matmul|truediv|floordiv|mod|pow|and|or|xor|[lr]shift))__"
)


def is_public_module(files: PythonFiles, module: str) -> bool:
    """Return True if the project's users are meant to import this module, going by the project's
    files before the patch (`files.base`)."""
    parts = module.split(".")
    if any(not part.isidentifier() or _INTERNAL_MODULE.fullmatch(part) for part in parts[1:]):
        return False
    if parts[0].startswith("_"):
        return False
    # Beside a real package, a loose module or folder at the top of the checkout holds scripts.
    roots = files.packages.names
    packages = [
        name
        for name, root in roots.items()
        if f"{root}/{name}/__init__.py".removeprefix("./") in files.base.paths
    ]
    return not packages or parts[0] in packages or roots[parts[0]] != files.folder


def declared_names(tree: ModuleTree, source: ModuleSource, seen: tuple[str, ...] = ()) -> list[str]:
    """Return the names that a module offers: its `__all__`, or else what it defines or re-exports.

    `seen` holds the modules whose `import *` led here.
    """
    names = sorted(source.listed_names or ())
    if source.lists_every_name:
        return [name for name in names if is_offered(tree, source, name)]
    if not names:
        names = [name for name in source.model.members if is_offered(tree, source, name)]
    if source.model.is_init_module and source.path not in seen:
        for other in filter(None, map(tree.module, source.star_imports)):
            names += declared_names(tree, other, (*seen, source.path))
    return list(dict.fromkeys(names))


def is_offered(tree: ModuleTree, source: ModuleSource, name: str) -> bool:
    """Whether a name that the module binds or lists is one for its users."""
    member = source.model.members.get(name)
    if name.startswith("_") or _ABOUT_THE_RELEASE.fullmatch(name):
        return False
    if member is not None and not member.runtime:
        return False
    if isinstance(member, griffe.Attribute) and _is_for_tools(tree, Definition(source, member)):
        return False
    if source.listed_names or source.lists_every_name:
        return name in (source.listed_names or ())
    if name not in source.bindings.always:  # it may exist on some platforms or Pythons only
        return False
    return not isinstance(member, griffe.Alias) or _is_reexport(source, member)


def public_members(tree: ModuleTree, owner: Definition) -> list[str]:
    """Return the public names that a class's own body or `__init__` defines."""
    bindings = owner.source.bindings_of(owner.source.node_of(owner.model))
    names = []
    for name, member in owner.model.members.items():
        if name.startswith("_") and not _PROTOCOL_METHOD.fullmatch(name):
            continue
        if isinstance(member, griffe.Alias):
            continue
        if name.startswith("__") and member.is_function:
            # Removing an operator method that only raises changes little: Python then raises
            # TypeError for that operator.
            if isinstance(getattr(owner.source.node_of(member), "body", [None])[0], ast.Raise):
                continue
        if isinstance(member, griffe.Attribute):
            if _is_for_tools(tree, Definition(owner.source, member)):
                continue
        is_set_in_init = name not in bindings.counts and getattr(member, "value", None) is not None
        if name in bindings.always or is_set_in_init:
            names.append(name)
    return names


def _is_reexport(source: ModuleSource, alias: griffe.Alias) -> bool:
    """Tell what a package's `__init__` imports for its users from what it imports for itself."""
    package = source.model.path
    if not source.model.is_init_module or alias.name in source.used_names:
        return False
    if alias.target_path.startswith(f"{package}."):
        return True
    has_code = any(isinstance(node, Function | ast.ClassDef) for node in source.tree.body)
    is_the_projects = alias.target_path.startswith(package.partition(".")[0] + ".")
    return is_the_projects and not has_code


def _is_for_tools(tree: ModuleTree, attribute: Definition) -> bool:
    """Whether an attribute is a type variable, a type alias or a logger."""
    model = attribute.model
    assert isinstance(model, griffe.Attribute)
    value = expression(model.value)
    if value is None:
        return False
    if called_name(value) in _NOT_FOR_USERS or "TypeAlias" in str(model.annotation):
        return True
    if not scope_of(attribute).model.is_module:
        return False
    while isinstance(value, ast.BinOp) and isinstance(value.op, ast.BitOr):
        if not model.name.isupper():  # `Number = int | float`, but not `ALL = READ | WRITE`
            return True
        value = value.left
    if isinstance(value, ast.Subscript):
        return True
    return isinstance(standard_object(tree.resolve(value, scope_of(attribute))), type)
