"""Loads and runs rules whose check is a Python function (`python: FILE.py:FUNCTION`).

A spec may come from anyone, so this code runs only if the user gives --allow-python.

A spec is the YAML file that says what an LLM agent must do. The function gets a dict of the
variables that a rule can use, such as `args`, and returns True if the rule holds. MissingFact and
its subclass NotChecked both mean that the rule could not be decided.
"""

import copy
import runpy
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from failfirst.errors import InputError
from failfirst.prompt.rules.model import Rule
from failfirst.prompt.rules.moments import MissingFact, NotChecked

PythonCheck = Callable[[dict[str, Any]], object]


def load_python_checks(
    rules: Sequence[Rule], folder: Path, *, allowed: bool
) -> dict[str, PythonCheck]:
    """Run the files that the rules name, in this process, and return each function by its name.

    `folder` holds the spec. Raises InputError if there are such rules and they are not allowed.
    """
    names = list(dict.fromkeys(rule.python for rule in rules if rule.python))
    files = list(dict.fromkeys(name.rpartition(":")[0] for name in names))
    if files and not allowed:
        raise InputError(
            f"The spec's rules would run Python code from {', '.join(files)}, with no sandbox.",
            "Read that code. If you trust it, add --allow-python.",
        )
    modules = {file: _run_file(folder / file) for file in files}
    checks = {}
    for name in names:
        file, _, function = name.rpartition(":")
        if not callable(modules[file].get(function)):
            raise InputError(f"{folder / file} has no function `{function}`.", "Check the name.")
        checks[name] = modules[file][function]
    return checks


def run_python_check(check: PythonCheck, values: Mapping[str, Any]) -> bool:
    """Return the function's answer. Raises MissingFact if it raises, or gives no True or False."""
    try:
        answer = check(copy.deepcopy(dict(values)))  # other rules read the same values
    except (Exception, SystemExit) as error:
        raise NotChecked(f"the function raised {type(error).__name__}: {error}"[:300]) from None
    if answer is None:
        raise MissingFact("the function returned None")
    if not isinstance(answer, bool):
        raise NotChecked(f"the function returned {repr(answer)[:60]}, which is not True or False")
    return answer


def _run_file(path: Path) -> dict[str, Any]:
    """Run a Python file, and return its global names. Raises InputError if it fails."""
    try:
        return runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        cause = f"Cannot load {path}: {type(error).__name__}: {error}"
        raise InputError(cause, "Correct the file, or the rule's `python` key.") from None
