"""Calling a function as soon as a given module has been imported.

The probe, failfirst's code in the test process, starts before any test runner is loaded. It uses
this to patch a runner later on.
"""

import importlib.machinery
import sys
from typing import Any, Callable, Sequence


class _Finder:
    """An entry for `sys.meta_path` that calls `patch` on the named modules once they have run."""

    def __init__(self, names: Sequence[str], patch: Callable[[Any], None]) -> None:
        self._names = names
        self._patch = patch

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        """Find one of the named modules in the usual way, and add the patch to its loader."""
        if name not in self._names:
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_patch(module: Any) -> None:
                execute(module)
                self._patch(module)

            spec.loader.exec_module = execute_and_patch
        return spec


def after_import(names: Sequence[str], patch: Callable[[Any], None]) -> None:
    """Call `patch` with each of the named modules, right after it has been imported."""
    sys.meta_path.insert(0, _Finder(names, patch))
