"""Answers the judge's questions about Python tests, and about the errors that they raise.

The judge is the language-neutral part that decides a verdict. `protocols.TestReader` describes each
method. The *canary* is a file of tests that must fail, which exposes faked results. A test's
*oracle* is what it checks: a result, or only that a crash is gone.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from failfirst.judge.edits import Edit
from failfirst.judge.outcomes import Failure, LoadError
from failfirst.languages.python.affected import files_affected_by
from failfirst.languages.python.canary import write_canary
from failfirst.languages.python.definitions import definition_of
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.gate.failure_site import failure_sites
from failfirst.languages.python.gate.failures import is_crash
from failfirst.languages.python.gate.oracle import only_shows_no_crash
from failfirst.languages.python.parser import Parser
from failfirst.languages.python.running.advice import advice
from failfirst.protocols import Canary, Kind, TestDefinition
from failfirst.runs.check_record import Oracle
from failfirst.workspace.files import Changes, File

_MISSING_NAME = re.compile(
    r"(?:cannot import name|No module named|has no attribute|unexpected keyword argument"
    r"|does not have the attribute|NameError: name) '(?:[\w.]+\.)?(\w+)'"
)
_MISSING_MODULE = re.compile(r"No module named '(\w+)[\w.]*'")
# These errors name no file, so they may well be about the project.
_MISSING_MEMBER = re.compile(r"has no attribute|unexpected keyword|cannot import name '\w+'$")


@dataclass(frozen=True)
class PythonTestReader:
    """Implements `protocols.TestReader`."""

    files: PythonFiles
    parser: Parser
    runner_protocol: str
    python: str
    """The interpreter's path, for messages."""

    def definitions(
        self, path: str, file: File | None, functions: Collection[str]
    ) -> dict[str, TestDefinition]:
        if file is None:
            return {}
        if not path.endswith(".py"):  # such as a text file of doctests
            text = file.data.decode(errors="replace")
            return dict.fromkeys(functions, TestDefinition(text, text, has_assertions=True))
        tree = self.parser.parse(file.data)
        if tree is None:
            return {}
        return {test: found for test in functions if (found := definition_of(test, tree))}

    def files_affected_by(self, edits: Sequence[Edit]) -> set[str] | None:
        return files_affected_by(self.files, [self.parser.parsed(edit) for edit in edits])

    def canary(self, beside: str, file: File | None) -> Canary:
        return write_canary(self.runner_protocol, beside)

    def oracle(self, test: str, file: File | None, failure: Failure) -> Oracle:
        """Return "crash_only" if the test crashed and checks nothing after that, else
        "assertion"."""
        tree = self.parser.parse(file.data) if file else None
        if tree and is_crash(self.files, failure):
            if only_shows_no_crash(failure_sites(tree, test, failure.frames)):
                return "crash_only"
        return "assertion"

    def missing_name(self, message: str) -> str | None:
        """Return the name that an error such as "has no attribute 'x'" says is missing, or None."""
        found = _MISSING_NAME.search(message)
        # An attribute that None lacks shows a wrong value, and not a name that is new.
        return found[1] if found and "'NoneType'" not in message else None

    def missing_dependency(self, message: str, patch: Changes) -> str | None:
        """Return the package in a "No module named" error, unless the project or the patch has
        it."""
        found = _MISSING_MODULE.search(message)
        if found is None:
            return None
        paths = (*self.files.base.paths, *patch)
        is_local = any(found[1] in path.removesuffix(".py").split("/") for path in paths)
        return None if is_local else found[1]

    def comes_from_project(self, error: LoadError, patch: Changes) -> bool:
        """Return True if a test file's failure to load may be caused by the project's source."""
        missing_module = _MISSING_MODULE.search(error.summary)
        if missing_module and missing_module[1] in self.files.packages.names:
            return True
        if _MISSING_MEMBER.search(error.summary):
            return True
        # A traceback gives paths from the root of the file system or from the project's folder.
        mentioned = set(re.findall(r"[\w./-]+\.py\b", error.message))
        sources = [*self.files.layout.modules(Kind.SOURCE), *patch]
        return any(
            f"/{text}".endswith(f"/{path}") or f"{self.files.folder}/{text}" == path
            for path in sources
            if path != error.where and self.files.layout.kind(path) is Kind.SOURCE
            for text in mentioned
        )

    def set_up_advice(self, message: str) -> str:
        otherwise = "Run `failfirst doctor`, and check --python, --env and --test-command."
        return f"{advice(message, otherwise)} The interpreter is {self.python}."
