"""Inside the test process: reporting the collected tests, and saying which of them are to run.

failfirst picks tests here, and not on the command line, because runners differ in what they accept
there, and because pytest runs nothing at all when it is given one test that it cannot find.
"""

import json
import os
from typing import Dict, Optional, Sequence, Set, Tuple

from . import channel

_TESTS_PER_MESSAGE = 1000
# languages/python/doctests.py runs one version of a docstring against another version of the code
# by putting it in the module's `__test__` under this prefix.
_MOVED_DOCTEST = ".__test__.failfirst:"

# The files and tests to run. None means all of them, and an empty set means only collect.
_only: Optional[Set[str]] = None
_skip: Set[str] = set()
_repeat = False
_collects_all = True
_names_by_file: Dict[str, Set[str]] = {}
"""The classes and functions that are asked for, in files whose other tests need not be found."""


def load() -> None:
    """Read failfirst's choice, before any of the project's code has run."""
    global _only, _skip, _repeat, _collects_all
    if channel.SELECTION_VARIABLE in os.environ:
        with open(os.environ[channel.SELECTION_VARIABLE], encoding="ascii") as file:
            choice = json.load(file)
        _only = None if choice["only"] is None else set(choice["only"])
        _skip = set(choice["skip"])
        _repeat = choice["repeat"]
        _collects_all = choice["collect_all"]
        if not _collects_all:
            for test in _only or ():
                path, _, name = test.partition("::")
                _names_by_file.setdefault(path, set()).update(name.partition("[")[0].split("::"))


def plain_name(name: str) -> str:
    """Return a test's name. A doctest that failfirst moved to `__test__` gets its old one back."""
    if _MOVED_DOCTEST not in name:
        return name
    return name.replace(_MOVED_DOCTEST, ".").rstrip(".")


def report(tests: Sequence[Tuple[str, str]], is_last: bool = True) -> None:
    """Send (file, name) pairs. `is_last` says that the runner will collect no more."""
    for start in range(0, len(tests), _TESTS_PER_MESSAGE):
        some = tests[start : start + _TESTS_PER_MESSAGE]
        absolute = [(channel.absolute(file), name) for file, name in some]
        channel.send("collected", tests=absolute, is_last=False)
    if is_last:
        channel.send("collected", tests=[], is_last=True)


def is_wanted(file: str, name: str) -> bool:
    """Return True if this test is to run."""
    file = channel.absolute(file)
    names = {file, f"{file}::{name}", f"{file}::{name.partition('[')[0]}"}
    if not names.isdisjoint(_skip):
        return False
    return _only is None or not names.isdisjoint(_only)


def need_not_be_collected(file: str, function: str) -> bool:
    """Return True if this run is for other functions of the file, and not for this one."""
    names = _names_by_file.get(channel.absolute(file))
    # A name that is no identifier stands for the whole file, or was made up by a plugin.
    if names is None or not all(name.isidentifier() for name in names):
        return False
    return function not in names


def take_request_to_repeat() -> bool:
    """Return True if failfirst asked to repeat the tests, but only the first time, so that a test
    which runs tests of its own does not repeat those."""
    global _repeat
    was_asked, _repeat = _repeat, False
    return was_asked


def runs_named_tests() -> bool:
    """Whether this run is of some files or tests, as opposed to the whole suite or nothing."""
    return not _collects_all and not wants_nothing()


def wants_nothing() -> bool:
    """Whether this run is only to collect."""
    return _only is not None and not _only
