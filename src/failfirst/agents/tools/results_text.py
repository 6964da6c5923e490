"""Describing a test run to a model: the counts, the failures by cause, and the skips.

The model, also called the agent, is writing a test or a fix. Each failure is marked with how the
same test ends on the base (the project without the agent's changes), so that the agent can tell
which failures it caused.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from failfirst.agents.tools.base_outcomes import BaseOutcomes
from failfirst.judge.outcomes import Failure, Frame, Outcome, Results, Status, file_of
from failfirst.languages.project import Project
from failfirst.workspace.files import UnsafePath
from failfirst.workspace.workspace import Workspace

_MAX_GROUPS = 30
_MAX_TRACEBACKS = 5
_MAX_TESTS_IN_A_GROUP = 6
_MAX_FRAMES = 8
_PASSES_ON_BASE = "passes without your changes"
_ALSO_FAILS = "also fails without your changes"


@dataclass(frozen=True)
class ResultsText:
    """The description of one run. `on_base` says how its failed tests end without the agent's
    changes."""

    project: Project
    workspace: Workspace
    """Holds the code that ran, for the lines of a traceback."""
    results: Results
    on_base: BaseOutcomes

    def lines(self, named: Sequence[str]) -> list[str]:
        """Return the text. A test that passed is listed only if it is among the `named`."""
        outcomes = list(self.results.outcomes.values())
        failed = [outcome for outcome in outcomes if outcome.status is Status.FAILED]
        counts = Counter(outcome.status.value for outcome in outcomes)
        lines = [", ".join(f"{n} {status}" for status, n in counts.items()) or "No test ran."]
        if len(failed) > 1:
            notes = Counter(map(self._base_note, failed))
            tally = "; ".join(f"{note}: {count}" for note, count in notes.items())
            lines.append(f"Of the failures, {tally}.")
        lines += self._failure_lines(failed)
        lines += self._skip_lines()
        others = [
            outcome
            for outcome in outcomes
            if outcome.status not in (Status.FAILED, Status.SKIPPED)
            and (outcome.status not in (Status.PASSED, Status.XFAILED) or outcome.id in named)
        ]
        return lines + [_heading(outcome) for outcome in others[:_MAX_GROUPS]]

    def _failure_lines(self, failed: Sequence[Outcome]) -> list[str]:
        """Describe the failures, with one traceback for each of the first few causes."""
        groups: dict[Hashable, list[Outcome]] = defaultdict(list)
        # What the agent can act on comes first, in case the rest is cut.
        for outcome in sorted(failed, key=lambda each: self._base_note(each) == _ALSO_FAILS):
            groups[self._cause(outcome)].append(outcome)
        lines = []
        for number, (first, *rest) in enumerate(list(groups.values())[:_MAX_GROUPS]):
            lines.append(f"{_heading(first)} [{self._base_note(first)}]")
            if first.failure and number < _MAX_TRACEBACKS:
                lines += self._traceback(first.id, first.failure)
            elif first.failure:
                lines.append(f"  {_summary(first.failure)}")
            lines += self._same_cause_lines(first, rest)
        if len(groups) > _MAX_GROUPS:
            lines.append(f"... and failures with {len(groups) - _MAX_GROUPS} other causes")
        return lines

    def _same_cause_lines(self, first: Outcome, rest: Sequence[Outcome]) -> list[str]:
        """List the tests that fail for the same cause as `first`."""
        lines = [f"  {len(rest)} more with the same cause:"] if rest else []
        for outcome in rest[:_MAX_TESTS_IN_A_GROUP]:
            line = f"    {outcome.id} [{self._base_note(outcome)}]"
            if _summary(outcome.failure) != _summary(first.failure):
                line += f" ({_summary(outcome.failure)})"
            lines.append(line)
        if len(rest) > _MAX_TESTS_IN_A_GROUP:
            lines.append(f"    ... and {len(rest) - _MAX_TESTS_IN_A_GROUP} more")
        return lines

    def _cause(self, outcome: Outcome) -> Hashable:
        """Return a value that is equal for failures with one cause: the same exception from the
        same line of the project, the same failed check, or else the same message."""
        failure = outcome.failure
        if failure is None:
            return outcome.id
        if not self.project.for_testers.is_crash(failure):
            is_source = self.project.layout.is_source
            in_tests = [f for f in failure.frames if f.in_checkout and not is_source(f.file)]
            return failure.type, in_tests[-1] if in_tests else failure.headline
        in_project = self.project.for_testers.project_frames(failure)
        return failure.type, in_project[-1] if in_project else failure.headline

    def _base_note(self, outcome: Outcome) -> str:
        """Say how a failed test ends without the agent's changes."""
        if outcome.id not in self.on_base:
            return "no result without your changes"
        before = self.on_base[outcome.id]
        if before is None:
            return "new test"
        if before.status is Status.PASSED:
            return _PASSES_ON_BASE
        if not before.is_red:
            return f"{before.status} without your changes"
        if before.failure and outcome.failure and before.failure.type != outcome.failure.type:
            return f"{_ALSO_FAILS}, but with {before.failure.type}"
        return _ALSO_FAILS

    def _skip_lines(self) -> list[str]:
        """Return one line for each reason for which tests were skipped."""
        skipped: dict[str, list[str]] = defaultdict(list)
        for file, reason in self.results.skipped_files.items():
            skipped[reason].append(file)
        for outcome in self.results.outcomes.values():
            if outcome.status is Status.SKIPPED:
                skipped[outcome.skip_reason].append(outcome.id)
        lines = []
        for reason, tests in list(skipped.items())[:_MAX_GROUPS]:
            more = f" and {len(tests) - 1} more" if len(tests) > 1 else ""
            why = " ".join(reason.split())[:300] or "no reason given"
            lines.append(f"SKIPPED: {tests[0]}{more} ({why})")
        return lines

    def _traceback(self, test: str, failure: Failure) -> list[str]:
        """Return the frames from the test down that are in the checkout, and then the message."""
        first = next((n for n, f in enumerate(failure.frames) if f.file == file_of(test)), 0)
        frames = [frame for frame in failure.frames[first:] if frame.in_checkout]
        if failure.type == "Failed":  # the rest is the runner's own checking code
            frames = [frame for frame in frames if not self.project.layout.is_source(frame.file)]
        if len(frames) > _MAX_FRAMES:
            frames = [*frames[:2], *frames[2 - _MAX_FRAMES :]]
        message = failure.message or failure.values
        return [*map(self._frame_line, frames), f"  {failure.type}: {message[:1500]}"]

    def _frame_line(self, frame: Frame) -> str:
        """Return a frame's place, with its line of code."""
        try:
            file = self.workspace.read(frame.file)
        except UnsafePath:  # code can be compiled under any file name
            file = None
        code = b"".join(file.data.splitlines()[frame.line - 1 : frame.line]) if file else b""
        place = frame.place
        return f"  {place}: {code.strip()[:200].decode(errors='replace')}"


def _heading(outcome: Outcome) -> str:
    """Return a test's status and id, such as "FAILED in setup: tests/a.py::test_b"."""
    where = f" in {outcome.phase}" if outcome.phase != "call" else ""
    return f"{outcome.status.upper()}{where}: {outcome.id}"


def _summary(failure: Failure | None) -> str:
    """Return a failure in one line, with the values that it compared if those are known."""
    if failure is None:
        return ""
    return f"{failure.type}: {failure.values[:300]}" if failure.values else failure.headline
