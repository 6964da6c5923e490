"""Running some tests of one program, and following their results as they come.

A program is one test executable that cargo built, or rustdoc for the doctests. Results come from
the test harness's `--logfile`, never from what the tests print. A test that has no result yet
counts as `Status.DIED`. The workspace is the throwaway, sandboxed copy of the project.
"""

import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO

from failfirst.judge.outcomes import Outcome, Status
from failfirst.languages.rust.running.failures import RustFailureReader, crash
from failfirst.languages.rust.running.folders import WorkFolder, from_root
from failfirst.languages.rust.running.harness_log import Entry, HarnessLog
from failfirst.languages.rust.running.naming import ListedTest
from failfirst.languages.rust.running.packages import CargoPackages, reader_in
from failfirst.languages.rust.running.programs import Program, RustHarness
from failfirst.workspace.process import KEPT_BYTES, MAX_OUTPUT_BYTES, Finished, StopReason
from failfirst.workspace.workspace import Workspace

OutcomeWatcher = Callable[[Mapping[str, Outcome]], StopReason | None]

# How far back in a program's output a test's panic message is looked for.
_SEARCHED_BYTES = 4 * 2**20
# Panics get a backtrace. Errors that the project's code makes stay as they would be without.
_BACKTRACES = ("RUST_BACKTRACE=1", "RUST_LIB_BACKTRACE=0")
# The sandbox still sees the end of the output, in which it looks for what it has refused.
_WITH_OUTPUT_IN_A_FILE = f'"$@" >>"$0" 2>&1; code=$?; tail -c {KEPT_BYTES} "$0"; exit $code'
_LOGFILE_WARNING = "warning: `--logfile` is deprecated"


@dataclass(frozen=True)
class ProgramRun:
    process: Finished
    outcomes: dict[str, Outcome]
    ended_normally: bool


def run_program(
    workspace: Workspace,
    packages: CargoPackages,
    program: Program,
    wanted: Sequence[ListedTest],
    watch: OutcomeWatcher,
    *,
    with_backtraces: bool = True,
) -> ProgramRun:
    """Run the `wanted` tests in one process, one after another."""
    work = WorkFolder.of(workspace)
    options = ["--logfile", str(work.theirs / "log"), "--test-threads=1", "--nocapture"]
    (env, *argv), will_run = program.argv_to_run(wanted, options)
    argv = [env, *(_BACKTRACES if with_backtraces else ()), *argv]
    failures = RustFailureReader(
        from_compiler=partial(from_root, workspace, packages.folder),
        from_backtrace=partial(from_root, workspace, program.command.cwd),
        is_test_file=packages.is_test_file,
        read=reader_in(workspace),
    )
    # The log is a pipe, so an entry cannot be changed once it is written. Both files are opened
    # first, so that a test cannot put others in their place.
    log_path = work.cleared("log")
    os.mkfifo(log_path)
    with (
        open(os.open(log_path, os.O_RDWR | os.O_NONBLOCK), "rb", buffering=0) as log,
        work.cleared("output").open("w+b", buffering=0) as output,
    ):
        progress = _Progress(program, will_run, wanted, log, output, failures)

        def should_stop() -> StopReason | None:
            is_too_long = os.fstat(output.fileno()).st_size > MAX_OUTPUT_BYTES
            return "output" if is_too_long else watch(progress.outcomes_so_far())

        redirect = ["/bin/sh", "-c", _WITH_OUTPUT_IN_A_FILE, str(work.theirs / "output")]
        process = workspace.run(
            [*redirect, *argv], cwd=program.command.cwd, should_stop=should_stop
        )
        return progress.finish(process)


class _Progress:
    """Turns a running program's log and output into outcomes."""

    def __init__(
        self,
        program: Program,
        will_run: Sequence[ListedTest],
        wanted: Sequence[ListedTest],
        log: BinaryIO,
        output: BinaryIO,
        failures: RustFailureReader,
    ) -> None:
        self._harness = program.harness
        self._wanted = set(wanted)
        self._log_file = log
        self._log = HarnessLog(will_run)
        self._output = output
        self._failures = failures
        self._ended: dict[str, Outcome] = {}
        self._last_ending = time.monotonic()

    def outcomes_so_far(self) -> dict[str, Outcome]:
        self._take(self._log.read(self._log_file.read() or b""))
        running = self._log.running
        if running is None or running not in self._wanted:
            return dict(self._ended)
        seconds = time.monotonic() - self._last_ending
        return {**self._ended, running.id: Outcome(running.id, Status.DIED, seconds=seconds)}

    def finish(self, process: Finished) -> ProgramRun:
        output = self._end_of_output(KEPT_BYTES).replace(_LOGFILE_WARNING, "")
        if self._harness is RustHarness.NONE and not process.stopped:
            self._take(self._log.read(b"failed main\n" if process.exit_code else b"ok main\n"))
        outcomes = self.outcomes_so_far()
        running = self._log.running
        if running and running.id in outcomes and not process.stopped:
            failure = crash(process.exit_code, output)
            outcomes[running.id] = replace(outcomes[running.id], failure=failure)
        process = replace(process, output=output or process.output)
        return ProgramRun(process, outcomes, self._log.is_complete and not process.stopped)

    def _take(self, entries: Sequence[Entry]) -> None:
        if not entries:
            return
        now = time.monotonic()
        seconds = (now - self._last_ending) / len(entries)
        self._last_ending = now
        has_failure = any(entry.status is Status.FAILED for entry in entries)
        output = self._end_of_output(_SEARCHED_BYTES) if has_failure else ""
        for entry in entries:
            if entry.test in self._wanted:
                self._ended[entry.test.id] = replace(self._outcome(entry, output), seconds=seconds)

    def _outcome(self, entry: Entry, output: str) -> Outcome:
        test = entry.test
        if entry.status is Status.FAILED:
            is_doctest = self._harness is RustHarness.RUSTDOC
            own_output = output_of(test.name, output)
            failure = self._failures.failure(
                test.name, own_output, entry.note, is_doctest=is_doctest
            )
            if failure.is_compile_error:
                return Outcome(test.id, Status.FAILED, "setup", failure)
            return Outcome(test.id, Status.FAILED, "call", failure)
        if entry.status is Status.PASSED and test.is_only_compiled:
            return Outcome(test.id, Status.SKIPPED, skip_reason="no_run")
        return Outcome(test.id, entry.status, skip_reason=entry.note)

    def _end_of_output(self, size: int) -> str:
        descriptor = self._output.fileno()
        start = max(0, os.fstat(descriptor).st_size - size)
        return os.pread(descriptor, size, start).decode(errors="replace")


def output_of(name: str, output: str) -> str:
    """Return the part of a program's output that one test printed, or all if that is not clear."""
    heading = re.compile(rf"test {re.escape(name)}( - [a-z ]+)? \.\.\. ")
    start = heading.search(output)
    if start is None:
        return output
    return re.split(r"FAILED\n(?=test |\nfailures:)", output[start.end() :], maxsplit=1)[0]
