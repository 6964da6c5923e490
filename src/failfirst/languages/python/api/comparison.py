"""Comparing one public name before and after a patch, to find changes that could break its users.

It reports a name that is removed or becomes another kind of thing, a signature that rejects old
calls, and a changed default or constant. The code is only read, with the griffe library: a `model`
is griffe's object for a definition.

Looking up a name gives a `Found`: a `Definition` in the project, the dotted name of a module or of
something outside the project, UNKNOWN if the source does not tell, or None if the name does not
exist.
"""

import ast
import enum
import re
from collections.abc import Iterator
from dataclasses import dataclass

import griffe

from failfirst.languages.python.api import reproductions, signatures
from failfirst.languages.python.api.modules import expression
from failfirst.languages.python.api.public import public_members
from failfirst.languages.python.api.signatures import Signature, wrappers
from failfirst.languages.python.api.tree import UNKNOWN, Definition, Found, ModuleTree, scope_of
from failfirst.languages.python.api.values import constant_value, value_of
from failfirst.languages.python.names import dotted
from failfirst.languages.python.public_api import REMOVED

# Decorators that hand a function to a framework. Users do not call it, so its signature may change.
_REGISTERS = re.compile(r"\b(command|group|fixture|route)\b")
# A class that uses one of these may have attributes that its source does not show.
_SETS_ANY_ATTRIBUTE = ("setattr", "__setattr__", "__dict__")


@dataclass(frozen=True)
class ApiFinding:
    """One way in which one dotted name differs."""

    name: str
    before: str
    after: str
    cause: str
    """Findings with the same cause are reported once. It is usually where the thing is defined."""
    path: str
    line: int
    """In the old file for a removed name, and otherwise in the patched file."""
    check: str = ""
    """The body of a test that fails because of this change. Empty if there is no simple test."""


@dataclass(frozen=True)
class ApiComparison:
    """Compares names between two versions of the project's modules."""

    before: ModuleTree
    after: ModuleTree

    def of_global(self, module: str, name: str, inherited: bool = False) -> list[ApiFinding]:
        """Return how `module.name` differs. With `inherited`, a class's inherited members count
        too."""
        source = self.before.module(module)
        old, new = self.before.in_module(module, name), self.after.in_module(module, name)
        if source is None or old is None:
            return []
        if new is not None:
            return list(self._compare(f"{module}.{name}", old, new, inherited))
        member = source.model.members.get(name)
        if member is None and not isinstance(old, Definition):
            return []
        line = member.alias_lineno if isinstance(member, griffe.Alias) else None
        line = line or getattr(member, "lineno", 1)
        full_name = f"{module}.{name}"
        cause = old.model.path if isinstance(old, Definition) else full_name
        before, check = self._describe(old, name), reproductions.name_exists(full_name)
        return [ApiFinding(full_name, before, REMOVED, cause, source.path, line, check)]

    def _compare(self, name: str, old: Found, new: Found, inherited: bool) -> Iterator[ApiFinding]:
        """Yield how a name that exists in both versions differs. Nothing if either is unknown."""
        if not isinstance(old, Definition) or not isinstance(new, Definition):
            return
        was, now = _kind(old), _kind(new)
        if old.model.is_class and new.model.is_class:
            yield from self._classes(name, old, new, inherited)
        elif (was, now) in _INCOMPATIBLE_KINDS:
            yield _changed(name, was, now, old.model.path, new)
        elif old.model.is_function and new.model.is_function:
            if _is_called_alike(old, new):
                pair = signatures.signature_of(old), signatures.signature_of(new)
                yield from self._signatures(name, *pair)
        elif old.model.is_attribute and new.model.is_attribute:
            first, second = constant_value(self.before, old), constant_value(self.after, new)
            if first and second and not first.same_as(second):
                scope = scope_of(old)
                bases = self.before.search_order(scope) if scope.model.is_class else []
                is_enum = any(isinstance(base, enum.EnumMeta) for base in bases)
                check = reproductions.has_value(f"{name}.value" if is_enum else name, first.value)
                before, after = repr(first.value), repr(second.value)
                yield _changed(name, before, after, old.model.path, new, check)

    def _signatures(self, name: str, old: Signature, new: Signature) -> Iterator[ApiFinding]:
        """Yield a finding if the new signature rejects an old call, or changes a default."""
        cause = old.definition.model.path
        if breakage := signatures.first_breakage(old, new):
            check = reproductions.accepts_old_calls(name, old, breakage)
        else:
            changed = signatures.changed_defaults(old, new, self.before, self.after)
            if not changed:
                return
            cause = self._cause_of_default(changed[0], old, new)
            default = next(each.default for each in old.parameters if each.name == changed[0])
            literal = value_of(self.before, expression(default), old.scope)
            check = reproductions.has_default(name, changed[0], literal.value) if literal else ""
        short_name = name.rpartition(".")[2]
        before, after = old.text(short_name, self.before), new.text(short_name, self.after)
        yield _changed(name, before, after, cause, new.definition, check)

    def _cause_of_default(self, parameter: str, old: Signature, new: Signature) -> str:
        """Return the constant or field that was edited, if the function itself was not."""
        function = old.definition.model
        defaults = {p.default for p in (*old.parameters, *new.parameters) if p.name == parameter}
        if len(defaults) == 1:
            constant = self.before.resolve(expression(defaults.pop()), old.scope)
            if isinstance(constant, Definition):
                return constant.model.path
        return f"{function.path}.{parameter}" if function.is_class else function.path

    def _classes(
        self, name: str, old: Definition, new: Definition, inherited: bool
    ) -> Iterator[ApiFinding]:
        """Yield how a class's constructor and its public members differ."""
        inherited = inherited or _base_names(old) != _base_names(new)
        owners = self.before.search_order(old) if inherited else [old]
        if inherited or _declares_constructor(old) or _declares_constructor(new):
            first, second = _constructor(self.before, old), _constructor(self.after, new)
            if first and second and _is_called_alike(first.definition, second.definition):
                yield from self._signatures(name, first, second)
        seen = set()
        for owner in owners:
            if not isinstance(owner, Definition):
                continue
            for member in public_members(self.before, owner):
                if member not in seen:
                    seen.add(member)
                    yield from self._member(f"{name}.{member}", owner, old, new)

    def _member(
        self, name: str, owner: Definition, old: Definition, new: Definition
    ) -> Iterator[ApiFinding]:
        """Compare one member, which `old` has from `owner`: itself or a base class."""
        member = name.rpartition(".")[2]
        was, now = self.before.in_class(old, member), self.after.in_class(new, member)
        if now is not None:
            is_operator = member.startswith("__") and member != "__call__"
            if isinstance(was, Definition) and was.model.is_class:
                # Only a nested class: another is compared under its own name.
                if was.model.parent is owner.model:
                    yield from self._compare(name, was, now, inherited=False)
            elif not is_operator:
                yield from self._compare(name, was, now, inherited=False)
            return
        if self._may_be_generated(was, old, new):
            return
        before = self._describe(was, member)
        path = f"{owner.model.path}.{member}"
        # Only an instance has an attribute that `__init__` sets, and making one is not simple.
        on_class = owner.source.bindings_of(owner.source.node_of(owner.model)).always
        check = reproductions.name_exists(name) if member in on_class else ""
        if owner != old and self.after.by_path(path) not in (None, UNKNOWN):
            cause = f"{old.model.path}({owner.model.path})"  # it lost that base class
            line = old.model.lineno or 1
            yield ApiFinding(name, before, REMOVED, cause, old.source.path, line, check)
        else:
            line = owner.model.members[member].lineno or 1
            yield ApiFinding(name, before, REMOVED, path, owner.source.path, line, check)

    def _may_be_generated(self, member: Found, old: Definition, new: Definition) -> bool:
        """Whether a new decorator, a new metaclass or `setattr` could supply a missing member."""
        if not _class_hooks(self.after, new) <= _class_hooks(self.before, old):
            return True
        is_method = isinstance(member, Definition) and member.model.is_function
        for base in self.after.search_order(new):
            if not isinstance(base, Definition):
                continue
            if base.source.sets_attributes_of(base.model.name):
                return True
            names = map(dotted, ast.walk(base.source.node_of(base.model)))
            if not is_method and any(name.endswith(_SETS_ANY_ATTRIBUTE) for name in names):
                return True
        return False

    def _describe(self, found: Found, name: str) -> str:
        """Say what a removed name was."""
        if not isinstance(found, Definition):
            return "exists"
        if found.model.is_function:
            return signatures.signature_of(found).text(name, self.before)
        return _kind(found) or "exists"


# The (before, after) changes of kind that break callers. A function that becomes a class is not
# listed, because the class is called in the same way.
_INCOMPATIBLE_KINDS = {
    ("a class", "a function"),
    ("a function", "an async function"),
    ("an async function", "a function"),
    ("a method", "an async method"),
    ("an async method", "a method"),
    ("a method", "a property"),
    ("a property", "a method"),
    ("a class method", "a method"),
    ("a static method", "a method"),
}


def _kind(definition: Definition) -> str:
    """Say what a definition is. The answer is empty if a decorator could make it anything."""
    model = definition.model
    if model.is_class:
        return "a class"
    if not model.is_function:
        return "a property" if "property" in model.labels else "an attribute"
    if wrappers(definition):
        return ""
    if "classmethod" in model.labels:
        return "a class method"
    if "staticmethod" in model.labels:
        return "a static method"
    noun = "method" if scope_of(definition).model.is_class else "function"
    return f"an async {noun}" if "async" in model.labels else f"a {noun}"


def _changed(
    name: str, before: str, after: str, cause: str, new: Definition, check: str = ""
) -> ApiFinding:
    """Return a finding that is located at the new definition."""
    return ApiFinding(name, before, after, cause, new.source.path, new.model.lineno or 1, check)


def _is_called_alike(old: Definition, new: Definition) -> bool:
    """Whether the two signatures can be compared. A new decorator may keep an old name working."""
    if old.model.is_class or new.model.is_class:  # the fields of a dataclass
        return not any(wrappers(side) for side in (old, new) if side.model.is_function)
    if scope_of(old).model.is_class != scope_of(new).model.is_class:
        return False
    if "staticmethod" in new.model.labels - old.model.labels:
        # A method with no `self` was called on its class all along.
        names = [parameter.name for parameter in getattr(old.model, "parameters", [])]
        if names[:1] not in (["self"], ["cls"]):
            return False
    return wrappers(old) == wrappers(new) and not _REGISTERS.search(" ".join(wrappers(old)))


def _base_names(owner: Definition) -> list[str]:
    """Return the full names of the classes that a class inherits from directly."""
    bases = getattr(owner.model, "bases", [])
    return [getattr(base, "canonical_path", str(base)) for base in bases]


def _class_hooks(tree: ModuleTree, owner: Definition) -> set[str]:
    """Return the decorators, metaclasses and `__init_subclass__` methods that act on a class."""
    hooks = set()
    for base in tree.search_order(owner):
        if isinstance(base, Definition):
            hooks.update(wrappers(base))
            hooks.update(map(str, getattr(base.model, "keywords", {}).values()))
            hooks.update({"__init_subclass__"} & base.model.members.keys())
    return hooks


def _declares_constructor(owner: Definition) -> bool:
    """Return True if the class itself has `__init__`, `__new__` or dataclass fields."""
    has_method = not {"__init__", "__new__"}.isdisjoint(owner.model.members)
    return has_method or signatures.signature_of_fields(owner) is not None


def _constructor(tree: ModuleTree, owner: Definition) -> Signature | None:
    """Return the signature of calling a class, or None if the source does not show it."""
    for base in tree.search_order(owner):
        if not isinstance(base, Definition):
            return None
        for name in ("__init__", "__new__"):
            if name in base.model.members:
                method = tree.in_class(base, name)
                is_function = isinstance(method, Definition) and method.model.is_function
                if isinstance(method, Definition) and is_function:
                    return signatures.signature_of(method)
                return None
        if fields := signatures.signature_of_fields(base):
            return fields
        if wrappers(base):  # such as attrs, which writes an `__init__`
            return None
    return None
