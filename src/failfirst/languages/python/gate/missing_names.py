"""Telling whether a test fails because it uses a new name that the bug report asks for.

"Module has no attribute `median`" is normally a mistake in the test, and the gate (which accepts or
rejects a newly written test) rejects it. It is a fair failure if the report is a request to add
`median`.
"""

import builtins
import re

from failfirst.judge.outcomes import Failure
from failfirst.judge.quotes import ReportText
from failfirst.languages.python.files import PythonFiles
from failfirst.protocols import Kind

_OF_MODULE = (
    re.compile(r"module '(?P<owner>[\w.]+)' has no attribute '(?P<name>\w+)'"),
    re.compile(r"cannot import name '(?P<name>\w+)'(?: from '(?P<owner>[\w.]+)')?"),
)
_OF_OBJECT = re.compile(r"'(\w+)'(?: object)? has no attribute '(\w+)'")
_ARGUMENT = re.compile(r"unexpected keyword argument '(\w+)'")
_MODULE = re.compile(r"No module named '((\w+)\.[\w.]+)'")


def asks_for_missing_name(files: PythonFiles, report: ReportText, failure: Failure) -> bool:
    """Return True if the failure is about a missing function, attribute, module or keyword argument
    of the project, and the report names it."""
    message, packages = failure.message, files.packages.names
    if found := _OF_MODULE[0].search(message) or _OF_MODULE[1].search(message):
        owner, name = found["owner"], found["name"]  # Python 3.6 does not say which module
        if not report.has_word(name) or (owner and owner.partition(".")[0] not in packages):
            return False
        # Where the project has the name already, the test may just look in the wrong place.
        wanted_there = (f"{owner}.{name}", f"from {owner} import {name}")
        return any(map(report.has_word, wanted_there)) or not _defines(files, name)
    if found := _OF_OBJECT.search(message):
        is_plain = found[1] == "NoneType" or hasattr(builtins, found[1])
        return not is_plain and report.has_word(found[2])
    if found := _MODULE.search(message):
        return found[2] in packages and report.has_word(found[1])
    found = _ARGUMENT.search(message)
    return found is not None and report.has_word(found[1])


def _defines(files: PythonFiles, name: str) -> bool:
    """Return True if any source file has a top-level function or class of this name."""
    definition = re.compile(rf"(?m)^(async def|def|class) {name}\b")
    return any(definition.search(files.base.text(p)) for p in files.layout.modules(Kind.SOURCE))
