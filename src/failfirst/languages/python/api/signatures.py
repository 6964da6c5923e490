"""Deciding whether a function's new signature still accepts every old call, with the same meaning.

The griffe library has the rules for what breaks a call. It compares names and defaults as they are
written, so each signature is first stripped of what no caller can see, such as the name of `self`
or of `*args`.
"""

import ast
import builtins
import dataclasses
from dataclasses import dataclass

import griffe
from griffe import ParameterKind

from failfirst.languages.python.api.modules import expression
from failfirst.languages.python.api.tree import (
    Definition,
    DottedName,
    ModuleTree,
    scope_of,
    standard_object,
)
from failfirst.languages.python.api.values import Literal, value_of
from failfirst.languages.python.names import dotted
from failfirst.languages.python.syntax import called_name, names_in

_VARIADIC = {ParameterKind.var_positional: "*", ParameterKind.var_keyword: "**"}
_POSITIONAL = (ParameterKind.positional_only, ParameterKind.positional_or_keyword)
# Decorators that are known to leave a function's parameters as they are.
_KEEP_THE_SIGNATURE = {
    *("abstractmethod", "cache", "classmethod", "final", "lru_cache", "no_type_check"),
    *("override", "staticmethod"),
}


@dataclass(frozen=True)
class DeclaredParameter:
    """A parameter as the source declares it. `default` is source text, or None if it has none."""

    name: str
    kind: ParameterKind
    default: str | None


@dataclass(frozen=True)
class Signature:
    """The parameters that a caller fills in, and the definition that they were read from."""

    parameters: list[DeclaredParameter]
    definition: Definition
    scope: Definition
    """The module or class in which the defaults are evaluated."""

    def text(self, name: str, tree: ModuleTree) -> str:
        """Return something like `clamp(value, *, low=0)`, with the values of named constants."""
        parts = []
        kinds = [parameter.kind for parameter in self.parameters]
        for index, parameter in enumerate(self.parameters):
            is_first_keyword = ParameterKind.keyword_only not in kinds[:index]
            if parameter.kind is ParameterKind.keyword_only and is_first_keyword:
                if ParameterKind.var_positional not in kinds:
                    parts.append("*")
            part = _VARIADIC.get(parameter.kind, "") + parameter.name
            if parameter.default is not None:
                literal = value_of(tree, expression(parameter.default), self.scope)
                part += f"={literal.value!r}" if literal else f"={parameter.default}"
            parts.append(part)
        if count := kinds.count(ParameterKind.positional_only):
            parts.insert(count, "/")
        return f"{name}({', '.join(parts)})"


def signature_of(function: Definition) -> Signature:
    """Return a function's signature, without `self` or `cls`."""
    model, scope = function.model, scope_of(function)
    assert isinstance(model, griffe.Function)
    parameters = []
    for parameter in model.parameters:
        kind = parameter.kind or ParameterKind.positional_or_keyword
        has_default = parameter.default is not None and kind not in _VARIADIC
        default = str(parameter.default) if has_default else None
        parameters.append(DeclaredParameter(parameter.name, kind, default))
    is_bound = scope.model.is_class and "staticmethod" not in model.labels
    if is_bound and parameters and parameters[0].kind in _POSITIONAL:
        del parameters[0]
    return Signature(parameters, function, scope)


def signature_of_fields(owner: Definition) -> Signature | None:
    """Return the constructor of a plain dataclass or NamedTuple, or None for any other class."""
    node = owner.source.node_of(owner.model)
    assert isinstance(node, ast.ClassDef)
    header = ", ".join(map(ast.unparse, [*node.decorator_list, *node.bases]))
    is_dataclass = "dataclass" in owner.model.labels and len(node.decorator_list) == 1
    is_plain = (is_dataclass and not node.bases) or header.endswith("NamedTuple")
    if not is_plain or "kw_only" in ast.unparse(node).lower() or "init=" in header:
        return None
    parameters = []
    for field in node.body:
        if not isinstance(field, ast.AnnAssign) or "ClassVar" in ast.unparse(field.annotation):
            continue
        default = ast.unparse(field.value) if field.value else None
        if isinstance(field.value, ast.Call) and called_name(field.value) == "field":
            options = {option.arg: ast.unparse(option.value) for option in field.value.keywords}
            if "init" in options:
                return None
            factory = options.get("default_factory")
            default = f"({factory})()" if factory else options.get("default")
        kind = ParameterKind.positional_or_keyword
        parameters.append(DeclaredParameter(dotted(field.target), kind, default))
    return Signature(parameters, owner, owner)


def wrappers(definition: Definition) -> list[str]:
    """Return the decorators that could change how a function or class is called."""
    decorators = getattr(definition.model, "decorators", [])
    return [
        str(decorator.value)
        for decorator in decorators
        if decorator.callable_path.rpartition(".")[2] not in _KEEP_THE_SIGNATURE
    ]


def first_breakage(old: Signature, new: Signature) -> griffe.Breakage | None:
    """Find a parameter that was removed, renamed or moved, or that changed how it is passed."""
    if old.parameters == new.parameters:
        return None
    before, after = _visible(old.parameters), _visible(new.parameters)
    # No caller knows the name of a positional-only parameter.
    for index, (was, now) in enumerate(zip(before, after, strict=False)):
        if was.kind is ParameterKind.positional_only and now.kind in _POSITIONAL:
            before[index] = dataclasses.replace(was, name=now.name)
    old_names = {parameter.name for parameter in before}
    lost_names = old_names - {parameter.name for parameter in after} - {"*", "**"}
    # `f(*args, **kwargs)` that now spells out what it used to pass on.
    takes_anything = any(parameter.kind in _VARIADIC for parameter in before)
    has_new_names = any(now.name not in old_names for now in after)
    is_spelled_out = takes_anything and has_new_names and not lost_names
    for breakage in griffe.find_breaking_changes(_module_with(before), _module_with(after)):
        was_variadic = getattr(breakage.old_value, "kind", None) in _VARIADIC
        is_added = breakage.kind is griffe.BreakageKind.PARAMETER_ADDED_REQUIRED
        if not (is_spelled_out and (was_variadic or is_added)):
            return breakage
    return None


def changed_defaults(
    old: Signature, new: Signature, before: ModuleTree, after: ModuleTree
) -> list[str]:
    """Return the public parameters whose default certainly is another value now."""
    new_defaults = {parameter.name: parameter.default for parameter in new.parameters}
    changed = []
    for parameter in old.parameters:
        was, now = expression(parameter.default), expression(new_defaults.get(parameter.name))
        if was is None or now is None or parameter.name.startswith("_"):
            continue
        if parameter.default == new_defaults[parameter.name] and not names_in([was]):
            continue
        old_value, new_value = value_of(before, was, old.scope), value_of(after, now, new.scope)
        if old_value and new_value:
            is_same = old_value.same_as(new_value)
            if new_value.value is None:
                # An unknown fallback, such as a new setting, is probably the old default.
                fallbacks = _fallbacks(parameter.name, new, after)
                is_same |= None in fallbacks or old_value in fallbacks or _is_empty(old_value)
            elif old_value.value is None:
                fallbacks = _fallbacks(parameter.name, old, before)
                is_same |= new_value in fallbacks or _is_empty(new_value)
        else:
            is_same = not _name_other_things(was, now, old, new, before, after)
        if not is_same:
            changed.append(parameter.name)
    return changed


def _is_empty(literal: Literal) -> bool:
    """Whether it is a default like `[]`, which linters ask to replace with None."""
    return literal.value in ([], (), {}, set())


def _fallbacks(parameter: str, signature: Signature, tree: ModuleTree) -> list[Literal | None]:
    """Return what a function uses in place of None, as in `if size is None: size = 10`."""
    choices: list[ast.expr] = []
    for node in ast.walk(signature.definition.source.node_of(signature.definition.model)):
        test = ast.unparse(node.test) if isinstance(node, ast.If | ast.IfExp) else ""
        if isinstance(node, ast.If) and test == f"{parameter} is None":
            choices += [step.value for step in node.body if isinstance(step, ast.Assign)]
        elif isinstance(node, ast.IfExp) and test == f"{parameter} is None":
            choices.append(node.body)
        elif isinstance(node, ast.IfExp) and test == f"{parameter} is not None":
            choices.append(node.orelse)
        elif isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or):
            if dotted(node.values[0]) == parameter:
                choices.append(node.values[1])
    return [value_of(tree, choice, signature.scope) for choice in choices]


def _name_other_things(
    was: ast.expr,
    now: ast.expr,
    old: Signature,
    new: Signature,
    before: ModuleTree,
    after: ModuleTree,
) -> bool:
    """Whether two defaults name different things, as `min` and `max` do. A rename does not."""
    first, second = before.resolve(was, old.scope), after.resolve(now, new.scope)
    if isinstance(first, DottedName) and isinstance(second, DottedName):
        if standard_object(first) is not None:
            return standard_object(second) not in (None, standard_object(first))
        same_module = first.name.rpartition(".")[0] == second.name.rpartition(".")[0]
        return same_module and first != second
    if not isinstance(first, Definition) or not isinstance(second, Definition):
        return False
    paths = [first.model.path, second.model.path]
    for tree in (before, after):
        one, other = map(tree.by_path, paths)
        if not isinstance(one, Definition) or not isinstance(other, Definition) or one == other:
            return False
    return not any(path.rpartition(".")[2].startswith("_") for path in paths)


def _is_private(parameter: DeclaredParameter) -> bool:
    """Return True for a parameter that callers are not meant to pass: `_name`, or one such as
    `len=len` or `cache_get=Cache.get`, which only makes a lookup faster."""
    name, default = parameter.name, parameter.default or ""
    binds_a_builtin = name == default and hasattr(builtins, name)
    owner, _, method = default.rpartition(".")
    binds_a_method = owner[:1].isupper() and name.endswith(f"_{method.strip('_')}")
    return name.startswith("_") or binds_a_builtin or binds_a_method


def _visible(parameters: list[DeclaredParameter]) -> list[DeclaredParameter]:
    """Return the parameters as a caller sees them: without private options, and with `*args` and
    `**kwargs` renamed to `*` and `**`."""
    visible = []
    for parameter in parameters:
        is_private = _is_private(parameter)
        if parameter.kind in _VARIADIC:
            visible.append(dataclasses.replace(parameter, name=_VARIADIC[parameter.kind]))
        elif is_private and parameter.kind in _POSITIONAL:
            visible.append(dataclasses.replace(parameter, kind=ParameterKind.positional_only))
        elif not is_private:
            visible.append(parameter)
    positional = [parameter for parameter in visible if parameter.kind in _POSITIONAL]
    for parameter in reversed(positional):
        if not _is_private(parameter) or parameter.default is None:
            break
        visible.remove(parameter)
    return visible


def _module_with(parameters: list[DeclaredParameter]) -> griffe.Module:
    """Return a module with one function that has these parameters, and all defaults alike."""
    models = []
    for parameter in parameters:
        is_optional = parameter.default is not None or parameter.kind in _VARIADIC
        default = "..." if is_optional else None
        models.append(griffe.Parameter(parameter.name, kind=parameter.kind, default=default))
    module = griffe.Module("module")
    module.set_member("f", griffe.Function("f", parameters=griffe.Parameters(*models)))
    return module
