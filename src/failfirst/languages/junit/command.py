"""Running the user's test command once, and reading the report that this very run wrote.

The command runs in a workspace: a throwaway, sandboxed copy of the project, with or without the
patch. A patch must not be able to pass off a prepared report as the result of a run.
"""

import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from failfirst.languages.junit.report import ReportedTest, UnusableReport, read_report
from failfirst.languages.paths import matches_any, patterns_from
from failfirst.workspace import files
from failfirst.workspace.process import Finished, ShouldStop
from failfirst.workspace.workspace import Workspace

PLACEHOLDER = "{junit}"
MAX_REPORT_BYTES = 64 * 2**20
_REPORT_FOLDER = "failfirst-junit"


@dataclass(frozen=True)
class ReportingCommand:
    """A shell command that writes JUnit XML, either at `{junit}` or where `report` says."""

    line: str
    folder: str
    """Where it runs, from the checkout's root."""
    report: str | None
    """The value of --junit-report: a file, a folder or a shell pattern."""

    def run(
        self, workspace: Workspace, seconds: float | None, should_stop: ShouldStop | None
    ) -> tuple[Finished, dict[str, Path]]:
        """Return how the command ended, and each report that it wrote, by a name to show.

        Reports that the workspace had beforehand are deleted, since they may be old or committed.
        """
        for path in self._old_reports(workspace):
            workspace.write(path, None)
        marker, marker_inside = workspace.hand_over(f"{_REPORT_FOLDER}/.keep", b"")
        target = marker_inside.with_name("report.xml")
        line = self.line.replace(PLACEHOLDER, shlex.quote(str(target)))
        finished = workspace.run(
            ["/bin/sh", "-c", line], cwd=self.folder, seconds=seconds, should_stop=should_stop
        )
        reports = {
            path: file for path, file in workspace.touched_files().items() if self._is_report(path)
        }
        # The walk starts above the folder, which the command could have replaced with a link.
        for path, entry in files.walk(marker.parent.parent):
            is_ours = path.startswith(f"{_REPORT_FOLDER}/") and path.endswith(".xml")
            if is_ours and entry.is_file(follow_symlinks=False):
                reports[path.removeprefix(f"{_REPORT_FOLDER}/")] = Path(entry)
        return finished, reports

    def _old_reports(self, workspace: Workspace) -> list[str]:
        """The folder that the user names may hold other XML too, such as a pom.xml."""
        base = workspace.base
        paths = filter(self._is_report, {*base.paths, *base.products, *workspace.written})
        return [
            path for path in paths if (file := workspace.read(path)) and b"<testsuite" in file.data
        ]

    def _is_report(self, path: str) -> bool:
        if self.report is None or not path.endswith(".xml"):
            return False
        # A pattern's `*` matches slashes too, so `**/` has only to be tried as no folder at all.
        spellings = [self.report, self.report.replace("**/", "")]
        patterns = patterns_from(self.folder, spellings)
        return "." in patterns or matches_any(path, patterns)


def read_reports(reports: dict[str, Path], patch_files: Iterable[bytes]) -> list[ReportedTest]:
    """Return the tests of all the reports of one run. Raises UnusableReport.

    `patch_files` has the content of each file that the patch brings, which no report may equal.
    """
    if not reports:
        raise UnusableReport("The test command wrote no JUnit report.")
    if not all(os.access(file, os.R_OK) for file in reports.values()):
        raise UnusableReport("The JUnit report cannot be read.")
    if sum(file.stat().st_size for file in reports.values()) > MAX_REPORT_BYTES:
        raise UnusableReport(f"The JUnit report is over {MAX_REPORT_BYTES >> 20} MB.")
    brought = set(patch_files)
    tests = []
    for name, file in sorted(reports.items()):
        data = file.read_bytes()
        tests += read_report(name, data)
        if data in brought:
            raise UnusableReport(f"{name} is a copy of a file in the patch.")
    if not tests:
        raise UnusableReport("The JUnit report lists no test.")
    return tests
