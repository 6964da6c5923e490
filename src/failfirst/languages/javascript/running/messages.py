"""Turning what the hooks report, one JSON object a line, into `Results`.

The hooks are failfirst's scripts in `hooks/`, which run inside vitest, jest or `node --test`. They
write an event such as "started" or "ended" for each test. A test that started and never ended has
`Status.DIED`. To find flaky tests, the files may run in several rounds, and each round after the
first is a repeat.
"""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, Literal
from urllib.parse import unquote

from pydantic import BaseModel, ValidationError

from failfirst.judge.outcomes import (
    Failure,
    FailureKind,
    Frame,
    LoadError,
    Outcome,
    Results,
    Status,
)
from failfirst.workspace.process import Finished

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FRAME = re.compile(r"^\s*at (?:async )?(?:(.*?) \()?(file://)?(/.*?):(\d+):\d+\)?$", re.MULTILINE)
_ERROR_LINE = re.compile(r"^\s*(\w*Error\b.*|.*\berror TS\d+.*)$", re.MULTILINE)
_COMPILE_ERROR = re.compile(
    r"\bTS\d{4,5}\b|SyntaxError|Transform failed|PARSE_ERROR|Parse (failure|error)|Failed to parse"
)
_TIME_LIMIT = re.compile(r"""(Test|Hook|test) timed out |(thrown: )?['"]?Exceeded timeout of""")
_EXIT_WITH_SUCCESS = re.compile(r'process\.exit (unexpectedly )?called with "(0|undefined)"')
# When a file runs twice, as under two vitest projects, the first of these is what counts.
_WORST_FIRST = (Status.DIED, Status.FAILED, Status.XPASSED, Status.NOT_RUN, Status.PASSED)


class _Error(BaseModel):
    type: str
    message: str
    stack: str


class _Message(BaseModel):
    event: Literal[
        "planned",
        "file_started",
        "collected",
        "started",
        "ended",
        "error",
        "file_ended",
        "exited_with_success",
        "finished",
    ]
    file: str = ""
    test: str = ""
    where: str = ""
    status: Status = Status.DIED
    phase: Literal["setup", "call", "teardown"] = "call"
    error: _Error | None = None
    seconds: float = 0
    skipped_subtests: int = 0
    files_in_a_round: int = 0


@dataclass
class _FileRun:
    """One run of one test file."""

    path: str
    is_repeat: bool
    collected: list[str] = field(default_factory=list)
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    errors: list[LoadError] = field(default_factory=list)
    has_ended: bool = False
    exited_with_success: bool = False
    """Known only under `node --test`, where each file has a process of its own."""


class MessageReader:
    """Reads the reports of the commands that make up one run, while they are being written."""

    def __init__(self, root: Path) -> None:
        """`root` is the checkout as the tests see it."""
        self._root = f"{root}/"
        self._file_runs: list[_FileRun] = []
        self._latest: dict[str, _FileRun] = {}
        self._counts: Counter[str] = Counter()
        self._files_left_in_round: int | None = None
        self._errors: list[LoadError] = []
        self._partial_line = b""

    def read(self, channel: BinaryIO) -> None:
        """Take in whatever has been written since the last call."""
        *lines, self._partial_line = (self._partial_line + channel.read()).split(b"\n")
        for line in lines:
            try:
                self._take(_Message.model_validate_json(line))
            except ValidationError:
                self._counts["damaged"] += 1

    def end_command(self, process: Finished, folder: str) -> None:
        """Note that one command has ended. It ran in `folder`."""
        # vitest says that it has finished even if none of its workers could start.
        has_begun = bool(self._latest) or process.exit_code == 0
        has_finished = self._counts.pop("finished", 0) > 0 and has_begun
        self._counts["unfinished"] += not has_finished
        if not has_finished and not self._latest and folder != "." and not process.stopped:
            # The runner of one package did not start. Those of the others may.
            self._errors.append(load_error(folder, process.output))
        self._latest, self._files_left_in_round, self._partial_line = {}, None, b""

    def so_far(self) -> Results:
        """Return the results up to now. A test that is running is last, and counts as `DIED`."""
        return self._results(Finished(0, ""), self._file_runs[-1:])

    def finish(self, process: Finished) -> Results:
        if any(run.exited_with_success and _has_died(run) for run in self._file_runs):
            process = replace(process, exit_code=0)  # another file's failure must not hide that
        results = self._results(process, self._file_runs)
        cut_short = [run for run in self._file_runs if not run.has_ended]
        errors = list(results.errors)
        for run in cut_short:
            has_loaded = run.collected or run.errors or run.is_repeat
            if not has_loaded and process.stopped != "request":
                what = "hangs" if process.stopped else "ends the process"
                errors.append(load_error(run.path, f"It {what} as it loads."))
        has_finished = not (
            self._counts["unfinished"] or self._counts["damaged"] or process.stopped
        )
        return replace(
            results,
            errors=errors,
            collection_ended=has_finished,
            ended_normally=has_finished
            and all(run.errors and not run.collected for run in cut_short),
            repeats_agree=self._repeats_agree(results.outcomes),
            exit_summary=summary_of(process.output),
        )

    def _results(self, process: Finished, may_be_running: list[_FileRun]) -> Results:
        file_runs = [run for run in self._file_runs if not run.is_repeat]
        outcomes: dict[str, Outcome] = {}
        for run in file_runs:
            for test, outcome in run.outcomes.items():
                outcomes[test] = min(outcomes.get(test, outcome), outcome, key=_rank)
        for run in may_be_running:
            for test, outcome in run.outcomes.items():
                if outcome.status is Status.DIED and not run.is_repeat:
                    outcomes[test] = outcomes.pop(test)
        # When a test has killed its process, that is all that is wrong with its file.
        survived = [run for run in file_runs if not _has_died(run)]
        errors = [*self._errors, *(error for run in survived for error in run.errors)]
        collected = list(dict.fromkeys(test for run in file_runs for test in run.collected))
        return Results(process, outcomes, list({e.where: e for e in errors}.values()), collected)

    def _repeats_agree(self, outcomes: dict[str, Outcome]) -> bool | None:
        repeats = [run for run in self._file_runs if run.is_repeat]
        if not repeats:
            return None
        return all(
            test in outcomes and outcomes[test].status is outcome.status
            for run in repeats
            for test, outcome in run.outcomes.items()
        )

    def _take(self, message: _Message) -> None:
        if message.event == "finished":
            self._counts["finished"] += 1
        elif message.event == "planned":
            self._files_left_in_round = message.files_in_a_round
        elif message.event == "file_started":
            self._start_file(message.file)
        else:
            # node reports a file that fails even before the hooks are loaded.
            run = self._latest.get(message.file) or self._start_file(message.file)
            self._take_for_file(run, message)

    def _start_file(self, path: str) -> _FileRun:
        run = _FileRun(path, is_repeat=self._files_left_in_round == 0)
        if self._files_left_in_round:
            self._files_left_in_round -= 1
        self._file_runs.append(run)
        self._latest[path] = run
        return run

    def _take_for_file(self, run: _FileRun, message: _Message) -> None:
        if message.event == "collected":
            run.collected.append(message.test)
        elif message.event == "file_ended":
            run.has_ended = True
        elif message.event == "exited_with_success":
            run.exited_with_success = True
        elif message.event == "error" and message.error:
            error = load_error(message.where, self._text_of(message.error))
            if run.outcomes:
                error = replace(error, during="fixture", is_compile_error=False)
            run.errors.append(error)
        else:
            run.outcomes[message.test] = Outcome(
                message.test,
                message.status,
                message.phase,
                self._failure(message.error) if message.error else None,
                message.seconds,
                is_strict=message.status is Status.XPASSED,
                skipped_subtests=message.skipped_subtests,
            )

    def _text_of(self, error: _Error) -> str:
        message = self._plain(error.message)
        heading = message if _ERROR_LINE.search(message) else f"{error.type}: {message}"
        frames = [match[0] for match in _FRAME.finditer(error.stack)]
        own_frames = [self._plain(frame) for frame in frames if "/node_modules/" not in frame]
        return "\n".join([heading, *own_frames])

    def _failure(self, error: _Error) -> Failure:
        message = self._plain(error.message)
        kind: FailureKind = "error"
        if error.type == "AssertionError":
            kind = "assertion"
        elif _TIME_LIMIT.match(message):
            kind = "time_limit"
        elif _EXIT_WITH_SUCCESS.match(message):
            kind = "exit"
        frames = [self._frame(match) for match in _FRAME.finditer(_COLOUR.sub("", error.stack))]
        return Failure((error.type,), message, tuple(reversed(frames)), kind=kind)

    def _frame(self, match: re.Match[str]) -> Frame:
        function, is_url, path, line = match.groups()
        path = unquote(path) if is_url else path
        if "/node_modules/" not in path.removeprefix(self._root.rstrip("/")):
            path = path.removeprefix(self._root)
        return Frame(path, int(line), function or "")

    def _plain(self, text: str) -> str:
        """Remove colours, and the workspace's path, which differs from run to run."""
        return _COLOUR.sub("", text).replace(f"file://{self._root}", "").replace(self._root, "")


def load_error(where: str, message: str) -> LoadError:
    is_compile_error = _COMPILE_ERROR.search(message) is not None
    return LoadError(where, message, summary_of(message), is_compile_error=is_compile_error)


def summary_of(output: str) -> str:
    """Return the first line that names an error, or else the last line."""
    text = _COLOUR.sub("", output).strip()
    threshold = re.search(r"^.*(threshold|No tests? (files )?found).*$", text, re.MULTILINE)
    found = threshold or _ERROR_LINE.search(text)
    return (found[0] if found else text.rpartition("\n")[2]).strip()[:300]


def _rank(outcome: Outcome) -> int:
    status = outcome.status
    return _WORST_FIRST.index(status) if status in _WORST_FIRST else len(_WORST_FIRST)


def _has_died(run: _FileRun) -> bool:
    return any(outcome.status is Status.DIED for outcome in run.outcomes.values())
