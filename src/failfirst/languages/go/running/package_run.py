"""Running the tests of one package, and starting its binary again after each crash.

A test's pass counts only if the binary went on to the end of its tests. Otherwise code could print
a pass and exit before Go prints the failure. So the tests that passed before a crash run again.

To "settle" a test is to record its outcome. `Status.DIED` means that the process ended during the
test, and an outcome is "red" if it counts as a failure.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from failfirst.judge.outcomes import (
    Failure,
    LoadError,
    Outcome,
    Status,
    case_of,
    file_of,
    function_name,
    without_case,
)
from failfirst.languages.go.running.building import GoBuild
from failfirst.languages.go.running.command import GoTestCommand, pattern_for
from failfirst.languages.go.running.events import EventLog, is_subtest_of
from failfirst.languages.go.running.failures import GoFailureReader, compile_failure
from failfirst.languages.go.running.packages import GoPackage
from failfirst.languages.go.running.shell import Shell
from failfirst.workspace.process import MAX_OUTPUT_BYTES, Finished, StopReason

# After this many crashes in one function, its other subtests are left out.
_MAX_CRASHED_SUBTESTS = 20
# One argument of a command may have 128 kB.
_MAX_NAMES_AT_ONCE = 1000


def go_name(test: str) -> str:
    """Return Go's name for a test: `TestSum/empty` for `sum_test.go::TestSum[empty]`."""
    case = case_of(test)[1:-1]
    return f"{function_name(test)}/{case}" if case else function_name(test)


class PackageRun:
    """Tests have Go's names here, and get their ids only in `outcomes`."""

    def __init__(
        self,
        shell: Shell,
        command: GoTestCommand,
        package: GoPackage,
        build: GoBuild,
        tests: Sequence[str],
        skip: Collection[str],
        seed: int,
    ) -> None:
        """`tests` are the ids of the functions to run, and `skip` may name subtests of them."""
        self.errors: list[LoadError] = []
        self.processes: list[Finished] = []
        self.ended_normally = True
        self._shell, self._command, self._seed = shell, command, seed
        self._package, self._build = package, build
        self._failures = GoFailureReader(package.test_files, shell.relative)
        # A package and its `_test` package may each have a test of one name. Both get the worse
        # of the two results, because Go does not say which is which.
        self._ids: defaultdict[str, list[str]] = defaultdict(list)
        for test in tests:
            self._ids[function_name(test)].append(test)
        self._skipped = [go_name(test) for test in skip if without_case(test) in tests]
        self._settled: dict[str, Outcome] = {}
        self._waiting: list[list[str]] = []
        self._log: EventLog | None = None

    def run(self, deadline: float | None = None) -> None:
        """Run the tests, until all have ended or the run is stopped."""
        names = list(self._ids)
        starts = range(0, len(names), _MAX_NAMES_AT_ONCE)
        self._waiting = [names[start : start + _MAX_NAMES_AT_ONCE] for start in starts]
        if len(names) == len(set(map(function_name, self._package.tests))):
            self._waiting = [names]  # they need not be named
        while self._waiting and not (self.processes and self.processes[-1].stopped):
            self._start_binary(self._waiting.pop(0), deadline)

    def outcomes(self) -> Iterator[Outcome]:
        """Yield the outcomes so far. A test that is running counts as dead, and comes last."""
        log, outcomes = self._log, dict(self._settled)
        if log:
            for name, ending in log.ended.items():
                outcomes.setdefault(name, Outcome(name, ending.status, seconds=ending.seconds))
        # A function whose other subtests have yet to run has not ended.
        for name in (name for names in self._waiting for name in names):
            outcomes.pop(name, None)
        for name in log.running if log else ():
            outcomes.pop(name, None)
            outcomes[name] = Outcome(name, Status.DIED)
        for name, outcome in outcomes.items():
            function, _, case = name.partition("/")
            for test in self._ids.get(function, ()):
                yield replace(outcome, id=f"{test}[{case}]" if case else test)

    def _start_binary(self, functions: Sequence[str], deadline: float | None) -> None:
        shell, binary = self._shell, self._build.binary
        assert binary is not None
        code = binary.read_bytes()
        may_build = b"os/exec.Command" in code  # some tests start `go` themselves
        our_copy, program = shell.hand_over(f"run/{binary.name}", code)
        our_copy.chmod(0o755)
        our_events, events = shell.hand_over("run/events.json")
        # Go writes a profile once the last test has ended, which no printed line can imitate.
        our_profile, profile = shell.hand_over("run/profile")
        argv = [str(shell.cache.test2json), "-t", str(program), *self._flags(functions)]
        argv += [f"-test.memprofile={profile}", *self._command.arguments]
        # Both are opened first, so that a test cannot put other files in their place.
        with our_events.open("rb") as stream, our_profile.open("rb") as written_at_the_end:
            log = self._log = EventLog(stream, functions)

            def poll() -> StopReason | None:
                log.read()
                if deadline and time.monotonic() > deadline:
                    return "time"
                return "output" if log.bytes_read > MAX_OUTPUT_BYTES else None

            folder, module = self._package.folder, self._package.module
            process = shell.run(
                argv, cwd=folder, module=module, may_build=may_build, output=events, poll=poll
            )
            log.read()
            reached_the_end = bool(written_at_the_end.read(1)) and not log.running
        self._log = None
        process = replace(process, output="".join(log.last_lines) + process.output)
        self.processes.append(process)
        if reached_the_end:
            self._settle_all(functions, log, process)
        elif process.stopped:
            self._settle_stopped(log, process)
        elif log.began:
            self._settle_crash(functions, log, process)
        else:
            self._settle_unstarted(functions, log, process)

    def _flags(self, functions: Sequence[str]) -> list[str]:
        flags = {**self._command.test_flags, "v": "test2json", "fullpath": "true"}
        flags.setdefault("timeout", "10m")  # as `go test` has it
        flags["paniconexit0"] = "true"
        if flags.get("shuffle") == "on":
            flags["shuffle"] = str(self._seed)
        if len(functions) < len(set(map(function_name, self._package.tests))):
            flags["run"] = f"^({'|'.join(functions)})$"
        skipped = [flags.get("skip", ""), *map(pattern_for, self._skipped)]
        flags["skip"] = "|".join(filter(None, skipped))
        return [f"-test.{name}={value}" for name, value in flags.items()]

    def _settle_all(self, functions: Sequence[str], log: EventLog, process: Finished) -> None:
        """Take every result of a binary that reached the end of its tests."""
        self._settle_ended(log, log.ended)
        for name in functions:
            self._settled.setdefault(name, Outcome(name, Status.NOT_RUN))
        self.ended_normally &= not process.stopped
        has_failed_test = any(each.status is Status.FAILED for each in log.ended.values())
        if process.exit_code != 0 and not has_failed_test and process.stopped != "request":
            # Such as a TestMain that looks for leaked goroutines.
            lines = [line for line in process.output.splitlines() if line not in ("", "PASS")]
            summary = lines[0][:300] if lines else "a failing exit code"
            where = file_of(self._package.tests[0])
            self.errors.append(LoadError(where, process.output, summary, during="fixture"))

    def _settle_stopped(self, log: EventLog, process: Finished) -> None:
        self.ended_normally = False
        self._settle_ended(log, log.ended)
        running = list(log.running)
        if process.stopped != "request":
            running = running or list(log.began)[-1:]
        for name in running:
            self._settled.pop(name, None)
            self._settled[name] = Outcome(name, Status.DIED)

    def _settle_unstarted(self, functions: Sequence[str], log: EventLog, process: Finished) -> None:
        """Deal with a binary that ended in `init` or TestMain, before its first test."""
        self.ended_normally = False
        failure = self._failures.crash("".join(log.crash)) if log.crash else None
        failure = failure or Failure(("exit",), process.output.strip()[-1000:], ())
        for name in functions:
            failed = Outcome(name, Status.FAILED, "setup", self._explained(failure))
            not_run = Outcome(name, Status.NOT_RUN)
            self._settled.setdefault(name, failed if process.exit_code else not_run)

    def _settle_crash(self, functions: Sequence[str], log: EventLog, process: Finished) -> None:
        """Blame the tests that were running, and queue the others to run without them."""
        self.ended_normally = False
        failure = self._explained(self._failures.crash("".join(log.crash))) if log.crash else None
        culprits = _culprits(log)
        status = Status.FAILED if failure else Status.DIED
        not_passing = [name for name, each in log.ended.items() if each.status is not Status.PASSED]
        blamed = [
            name
            for name in log.began
            if any(name == each or is_subtest_of(each, name) for each in culprits)
        ]
        self._settle_ended(log, [name for name in not_passing if name not in blamed])
        for name in blamed:
            if name not in self._settled or not self._settled[name].is_red:
                self._settled[name] = Outcome(name, status, failure=failure)
        self._skipped += [name for name in culprits if "/" in name]

        def is_done(function: str) -> bool:
            crashes = sum(is_subtest_of(name, function) for name in self._skipped)
            return function in culprits or crashes >= _MAX_CRASHED_SUBTESTS

        left = [function for function in functions if not is_done(function)]
        with_a_pass = {name.partition("/")[0] for name in log.ended.keys() - not_passing}
        ended = {name for name in left if name in log.ended and name not in blamed}
        passed_before = [name for name in left if name in ended and name in with_a_pass]
        rest = [name for name in left if name not in ended]
        self._waiting[:0] = [names for names in (passed_before, rest) if names]

    def _settle_ended(self, log: EventLog, names: Collection[str]) -> None:
        """Record how some tests ended. A test that has failed before stays failed."""
        for name in names:
            ending = log.ended[name]
            if name in self._settled and self._settled[name].is_red:
                continue
            failure = self._failure_of(name, log) if ending.status is Status.FAILED else None
            reason = log.output_of(name) if ending.status is Status.SKIPPED else ""
            self._settled[name] = Outcome(
                name,
                ending.status,
                "setup" if failure and failure.is_compile_error else "call",
                failure,
                ending.seconds,
                skip_reason=reason.strip().partition(": ")[2],
            )

    def _failure_of(self, name: str, log: EventLog) -> Failure:
        """A test that failed through a subtest gets that subtest's failure."""
        for other, outcome in self._settled.items():
            if outcome.failure and is_subtest_of(other, name):
                return outcome.failure
        return self._explained(self._failures.failed_check(name, log.output_of(name)))

    def _explained(self, failure: Failure) -> Failure:
        """If set-up was taken out of the build, a failure shows only that it does not compile."""
        error = self._build.set_up_error
        return compile_failure(error) if error else failure


def _culprits(log: EventLog) -> list[str]:
    """Return the innermost tests that may have ended the process."""
    if panicking := _panicking_test(log):
        return [panicking]
    running = list(log.running) or list(log.began)[-1:]
    return [name for name in running if not any(is_subtest_of(other, name) for other in running)]


def _panicking_test(log: EventLog) -> str | None:
    """When a test's own goroutine panics, Go reports it as failed, and then each of its parents."""
    crash = "".join(log.crash)
    stack = crash.partition("\n\ngoroutine ")[2].partition("\n\n")[0]
    if "testing.tRunner.func1" not in stack and "processRunResult" not in stack:
        return None
    is_top_level = "in goroutine 1\n" in f"{stack}\n"
    innermost = None
    for name, ending in reversed(log.ended.items()):
        if ending.status is not Status.FAILED or (innermost and not is_subtest_of(name, innermost)):
            break
        innermost = name
        if is_top_level:
            break
    return innermost
