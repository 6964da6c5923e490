"""The gate's rules for Python tests, in the order in which they are applied.

The gate decides whether a newly written test really reproduces a bug report. It runs the test, and
then asks this class about the failure. A rule that is broken raises Rejection.
"""

import re
from collections.abc import Hashable, Sequence

from failfirst.judge.bundle import Rejection
from failfirst.judge.outcomes import Failure, Frame, LoadError, file_of
from failfirst.judge.quotes import ReportText
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.gate import failures
from failfirst.languages.python.gate.failure_site import failure_sites
from failfirst.languages.python.gate.mocks import Mocks
from failfirst.languages.python.gate.oracle import (
    expects_an_exception,
    only_shows_no_crash,
    restates_a_crash,
)
from failfirst.languages.python.gate.scope import check_scope
from failfirst.languages.python.gate.unconditional import why_unconditional
from failfirst.languages.python.syntax import parse_test_file
from failfirst.workspace.files import Changes, File

_IMPORT_ERROR = re.compile(r"\b(Import|ModuleNotFound)Error: (No module|cannot import)")


class PythonGateRules:
    """Implements `protocols.GateRules`."""

    def __init__(self, files: PythonFiles, *, allow_network: bool) -> None:
        self._files = files
        self._allow_network = allow_network

    def check_scope(self, changes: Changes, nodes: Sequence[str]) -> list[str]:
        return check_scope(self._files, changes, nodes)

    def is_crash_only(self, report: ReportText, test: str, file: File, failure: Failure) -> bool:
        """Raise Rejection unless the failure is a fair reproduction of the report.

        Returns True if the test shows only a crash, and checks no result.
        """
        files, packages = self._files, list(self._files.packages.names)
        sites = failure_sites(parse_test_file(file_of(test), file.data), test, failure.frames)
        is_restated = bool(sites) and restates_a_crash(sites[-1])
        if is_restated:
            failure = failures.caught_exception(failure)
        failures.check_environment(files, report, test, failure, self._allow_network)
        if why := why_unconditional(sites, packages):
            raise Rejection("unconditional", f"{test} {why}")
        if is_restated:
            failures.check_caught_is_reported(report, test, failure)
        else:
            failures.check_origin(files, report, test, failure)
            if failure.is_fatal and sites:
                failures.check_test_does_not_crash_itself(files, test, failure, sites[-1].statement)
            if not failures.is_crash(files, failure):
                return False
        if sites and Mocks(sites[0]).replace_part_of(packages):
            failures.check_not_raised_by_mock(files, test, failure)
        crash_only = only_shows_no_crash(sites)
        # Next to an assertion, an AssertionError may come from the project's own test tools.
        if crash_only or not (failure.is_assertion or expects_an_exception(sites)):
            failures.check_crash_is_reported(files, report, test, failure)
        return crash_only

    def signature(self, failure: Failure) -> Hashable:
        return failures.signature(self._files, failure)

    def origin(self, test: str, failure: Failure) -> Frame:
        """Show a crash where it is in the project, and a failed check where it is in the test."""
        if failures.is_crash(self._files, failure):
            if in_project := failures.project_frames(self._files, failure):
                return in_project[-1]
        in_test = [frame for frame in failure.frames if frame.file == file_of(test)]
        return (in_test or failure.frames)[-1]

    def explain(self, failure: Failure) -> str:
        """Return a few words on why a test failed."""
        if "FixtureLookupError" in failure.types:
            return "it asks for a fixture that does not exist"
        return failure.headline

    def is_import_error(self, error: LoadError) -> bool:
        return _IMPORT_ERROR.search(error.message) is not None
