"""Writing a test that fails because of a change to the public API, for `failfirst pin` to add.

Most functions here return a *check*: the body of such a test as text, in which things have their
full dotted names. `reproduction` wraps a check in a function.
"""

import re

import griffe

from failfirst.languages.python.api.signatures import Signature
from failfirst.languages.python.api.tree import ModuleTree, packages_above
from failfirst.runs.review_record import DifferenceTest


def reproduction(name: str, check: str, before: ModuleTree) -> DifferenceTest:
    """Return a test function that imports what it needs, and so fits in any file."""
    modules = [module for module in packages_above(name) if before.has_module(module)]
    uses = {"importlib": "importlib.import_module(", "inspect": "inspect.signature("}
    imports = [f"import {module}" for module, use in uses.items() if use in check]
    imports += [f"import {module}" for module in modules[-1:]]
    subject = name.removeprefix(f"{modules[-1]}.") if modules else name
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+", subject)
    function = f"test_{'_'.join(words).lower()}_as_before"
    body = "".join(f"    {line}\n" if line else "\n" for line in [*imports, "", *check.split("\n")])
    return DifferenceTest(beside="", name=function, code=f"def {function}():\n{body}")


def module_exists(name: str) -> str:
    """Return a check that the module can be imported."""
    return f'assert importlib.import_module("{name}")'


def name_exists(name: str) -> str:
    """Return a check that a module or class still has the last part of `name`."""
    owner, _, last = name.rpartition(".")
    return f'assert hasattr({owner}, "{last}")'


def has_value(name: str, value: object) -> str:
    """Return a check that a constant equals `value`."""
    return f"assert {name} == {value!r}"


def has_default(name: str, parameter: str, value: object) -> str:
    """Return a check that a function's parameter has `value` as its default."""
    return _about_parameters(name, f'parameters["{parameter}"].default == {value!r}')


def accepts_old_calls(name: str, old: Signature, breakage: griffe.Breakage) -> str:
    """Return a check of the one thing that griffe found broken, or "" if there is no simple one."""
    parameter = breakage.old_value or breakage.new_value
    names = [each.name for each in old.parameters]
    if breakage.kind is griffe.BreakageKind.PARAMETER_ADDED_REQUIRED:
        is_absent = f'"{parameter.name}" not in parameters'
        return _about_parameters(name, f"{is_absent} or {_is_optional(parameter.name)}")
    if parameter.name not in names:  # `*args`, or a positional-only parameter with a new name
        return ""
    if breakage.kind is griffe.BreakageKind.PARAMETER_REMOVED:
        return _about_parameters(name, f'"{parameter.name}" in parameters')
    if breakage.kind is griffe.BreakageKind.PARAMETER_CHANGED_REQUIRED:
        return _about_parameters(name, _is_optional(parameter.name))
    if breakage.kind is griffe.BreakageKind.PARAMETER_MOVED:
        index = names.index(parameter.name) + int(_shows_self(old))
        return _about_parameters(name, f'list(parameters).index("{parameter.name}") == {index}')
    kind = f"inspect.Parameter.{parameter.kind.name.upper()}"
    return _about_parameters(name, f'parameters["{parameter.name}"].kind is {kind}')


def _about_parameters(name: str, condition: str) -> str:
    """Return a check of `condition`, in which `parameters` are those of the function `name`."""
    return f"parameters = inspect.signature({name}).parameters\nassert {condition}"


def _is_optional(parameter: str) -> str:
    """Return the text of a condition which says that a parameter has a default."""
    return f'parameters["{parameter}"].default is not inspect.Parameter.empty'


def _shows_self(signature: Signature) -> bool:
    """Whether `inspect.signature` lists `self`, as it does for a method read from its class."""
    model = signature.definition.model
    if not model.is_function or model.name in ("__init__", "__new__"):
        return False
    return signature.scope.model.is_class and not {"classmethod", "staticmethod"} & model.labels
