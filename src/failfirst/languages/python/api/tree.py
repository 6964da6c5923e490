"""Looking up what a name refers to in one version of a project, without running any code.

Lookups follow imports, plain assignments and base classes. The answer is a `Found`: the definition,
a dotted name, UNKNOWN, or None. Modules are read on first use, with the griffe library, and a
`model` is griffe's object for a definition.
"""

import abc
import ast
import builtins
import collections
import collections.abc
import enum
import functools
import io
import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import griffe

from failfirst.languages.python.api.modules import ModuleSource, expression
from failfirst.languages.python.names import dotted

# The members of a base class from one of these are looked up in failfirst's own copy of it.
_KNOWN_MODULES = {
    module.__name__: module
    for module in (abc, builtins, collections, collections.abc, enum, io, typing)
}


@dataclass(frozen=True)
class Definition:
    """A class, function or attribute, with the module that defines it."""

    source: ModuleSource
    model: griffe.Object


@dataclass(frozen=True)
class DottedName:
    """The name of one of the project's modules, or of anything outside it, as `builtins.int`."""

    name: str


@dataclass(frozen=True)
class Unknown:
    """The name may well exist, but the source does not say for sure what it stands for."""


UNKNOWN = Unknown()
Found = Definition | DottedName | Unknown | None
"""None means that the name certainly does not exist."""


class ModuleTree:
    """The project's modules, either before or after the patch."""

    def __init__(
        self, paths: Mapping[str, str], read: Callable[[str, str], ModuleSource | None]
    ) -> None:
        """`paths` has the file of each dotted name. `read` takes a name and its file."""
        self.paths = paths
        self._read = read
        self._looking_up: set[tuple[str, str]] = set()
        self.search_order = functools.cache(self._search_order)
        """Return a class and its base classes, in the order in which Python searches them."""

    @functools.cached_property
    def _packages(self) -> set[str]:
        """The dotted name of every package, including folders that have no `__init__.py`."""
        return {package for name in self.paths for package in packages_above(name)}

    def has_module(self, name: str) -> bool:
        """Return True if the project has a module or package of this dotted name."""
        return name in self.paths or name in self._packages

    def module(self, name: str) -> ModuleSource | None:
        """Read the module with this dotted name. None if it is not the project's, or does not
        parse."""
        return self._read(name, self.paths[name]) if name in self.paths else None

    def in_module(self, module: str, name: str) -> Found:
        """Return what `from module import name` gives, following imports and `a = b`."""
        submodule = DottedName(f"{module}.{name}")
        if not self.has_module(module):
            return submodule
        found: Found = None
        if (module, name) in self._looking_up:  # a circle of imports
            found = UNKNOWN
        elif source := self.module(module):
            self._looking_up.add((module, name))
            found = self._global(source, name)
            self._looking_up.remove((module, name))
        elif module in self.paths:
            found = UNKNOWN
        if found in (None, UNKNOWN) and self.has_module(submodule.name):
            return submodule
        return found

    def in_class(self, owner: Definition, name: str) -> Found:
        """Return the attribute of a class or its instances, whether inherited or not."""
        if name in owner.model.members:  # spares reading the modules of the base classes
            return self._member(owner, name)
        for base in self.search_order(owner):
            if isinstance(base, Definition) and name in base.model.members:
                return self._member(base, name)
            if _may_provide(base, name):
                return UNKNOWN
        return None

    def resolve(self, node: ast.expr | None, scope: Definition) -> Found:
        """Return what `a.b.c` stands for in the body of a module or class."""
        if node is None or not dotted(node):
            return UNKNOWN
        first, *rest = dotted(node).split(".")
        found: Found
        if scope.model.is_class and first in scope.model.members:
            found = self._member(scope, first)
        else:
            found = self.in_module(scope.source.model.path, first)
        is_builtin = hasattr(builtins, first) and first not in scope.source.bindings.counts
        if found in (None, UNKNOWN) and is_builtin:
            found = DottedName(f"builtins.{first}")
        return self._attribute(found, rest)

    def by_path(self, path: str) -> Found:
        """Return what a full dotted name stands for."""
        module, *rest = path.split(".")
        while len(rest) > 1 and self.has_module(f"{module}.{rest[0]}"):
            module = f"{module}.{rest.pop(0)}"
        return self._attribute(DottedName(module), rest)

    def _attribute(self, found: Found, names: list[str]) -> Found:
        """Starting from `found`, look up each of `names` as an attribute of the one before."""
        for name in names:
            if isinstance(found, DottedName):
                found = self.in_module(found.name, name)
            elif isinstance(found, Definition) and found.model.is_class:
                found = self.in_class(found, name)
            else:
                return UNKNOWN
        return found

    def _global(self, source: ModuleSource, name: str) -> Found:
        """Look up a name at a module's top level, including those that `import *` brings in."""
        member = source.model.members.get(name)
        if member is not None and source.bindings.is_certain(name):
            return self._follow(Definition(source, source.model), member)
        if member is not None or name in source.bindings.counts:
            return UNKNOWN
        for module in reversed(source.star_imports):
            other = self.module(module)
            if other is None:
                return UNKNOWN
            is_left_out = other.lists_every_name and name not in (other.listed_names or ())
            if not is_left_out and (found := self.in_module(module, name)):
                return found
        return UNKNOWN if name in source.global_names or source.may_have_any_name else None

    def _member(self, owner: Definition, name: str) -> Found:
        """Look up a member that the class itself defines. UNKNOWN if it may have several values."""
        member = owner.model.members[name]
        bindings = owner.source.bindings_of(owner.source.node_of(owner.model))
        if isinstance(member, griffe.Attribute) and name not in bindings.counts:
            return Definition(owner.source, member)  # `self.name = ...`, or a bare annotation
        if not bindings.is_certain(name) or (owner.model.path, name) in self._looking_up:
            return UNKNOWN
        self._looking_up.add((owner.model.path, name))
        found = self._follow(owner, member)
        self._looking_up.remove((owner.model.path, name))
        return found

    def _follow(self, scope: Definition, member: griffe.Object | griffe.Alias) -> Found:
        """Return the definition that an import or a plain `a = b` leads to."""
        if isinstance(member, griffe.Alias):
            return self.by_path(member.target_path) or UNKNOWN
        if isinstance(member, griffe.Attribute) and "property" not in member.labels:
            value = expression(member.value)
            is_set_in_init = scope.model.is_class and member.name in stored_attributes(scope)
            if value is not None and dotted(value) and not is_set_in_init:
                return self.resolve(value, scope) or UNKNOWN
        return Definition(scope.source, member)

    def _search_order(self, owner: Definition) -> list[Definition | type | Unknown]:
        """Return a class and its base classes, in the order in which Python searches them."""
        key = (owner.model.path, "<bases>")
        if key in self._looking_up:
            return [UNKNOWN]
        self._looking_up.add(key)
        order: list[Definition | type | Unknown] = [owner]
        for base in self._bases(owner):
            order += self.search_order(base) if isinstance(base, Definition) else [base]
        order.append(object)
        self._looking_up.remove(key)
        # A class that is reached twice comes after all of its subclasses, as in Python.
        return [base for index, base in enumerate(order) if base not in order[index + 1 :]]

    def _bases(self, owner: Definition) -> Iterator[Definition | type | Unknown]:
        """Yield each direct base class: the project's, a standard one, or UNKNOWN."""
        for base in getattr(owner.source.node_of(owner.model), "bases", []):
            without_arguments = base.value if isinstance(base, ast.Subscript) else base
            found = self.resolve(without_arguments, scope_of(owner))
            if isinstance(found, Definition) and found.model.is_class:
                yield found
            elif isinstance(known := standard_object(found), type):
                yield known
            else:
                yield UNKNOWN


def packages_above(module: str) -> list[str]:
    """Return `a` and `a.b` for `a.b.c`."""
    parts = module.split(".")
    return [".".join(parts[:length]) for length in range(1, len(parts))]


def scope_of(definition: Definition) -> Definition:
    """Return the class or module in whose body something is defined."""
    return Definition(definition.source, definition.model.parent or definition.source.model)


def standard_object(found: Found) -> object:
    """Return the real object for a name such as `builtins.dict`, or None."""
    if not isinstance(found, DottedName):
        return None
    module, _, name = found.name.rpartition(".")
    return getattr(_KNOWN_MODULES[module], name, None) if module in _KNOWN_MODULES else None


def stored_attributes(owner: Definition) -> set[str]:
    """Return each `x` of `something.x = ...` in a class, or in its module's other functions."""
    return owner.source.stored_attributes(owner.source.node_of(owner.model))


def _may_provide(base: Definition | type | Unknown, name: str) -> bool:
    """Whether a class could have this attribute, though griffe lists no such member."""
    if isinstance(base, Unknown):
        return True
    if isinstance(base, type):
        return hasattr(base, name)
    counts = base.source.bindings_of(base.source.node_of(base.model)).counts
    slots = str(getattr(base.model.members.get("__slots__"), "value", ""))
    if name in counts or name in stored_attributes(base) or repr(name) in slots:
        return True
    return "__getattr__" in counts and not name.startswith("__")
