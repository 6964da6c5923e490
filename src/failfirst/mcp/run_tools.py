"""The MCP tools that start a run (`reproduce`, `repair`, `check` and `review`), and what the client
is told when the run ends.

The client is a coding agent, and a run is one whole command, such as `failfirst fix`. A tool here
returns only when its run has ended. Meanwhile the client's further calls, such as reading and
editing files, are served by `driver.py`. A sealed test is one that was shown to fail, and stored
with a hash.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from failfirst.agents.budget import Meter
from failfirst.agents.phase import Phase, Refusal
from failfirst.errors import FailfirstError
from failfirst.jobs.check import CheckRequest, run_check, run_review
from failfirst.jobs.fix import resume_fix, run_fix
from failfirst.jobs.repro import run_repro
from failfirst.languages.opening import find_checkout
from failfirst.mcp.call_queue import CallQueue, ToolAnswer
from failfirst.mcp.driver import Abandoned, ClientRole, render
from failfirst.repro.reading.report import Report, is_url
from failfirst.runs.catalogue import is_default
from failfirst.runs.folder import read_run
from failfirst.runs.record import FixRecord, RunRecord, with_every_field

_Run = Annotated[str, Field(description="The folder of a run that has a sealed test.")]
_HOW_TO_START = (
    "No run is open. Start one with `reproduce` and a bug report, `repair` and a sealed run, "
    "`check` or `review`."
)


@dataclass(frozen=True)
class ServerOptions:
    """What the user chose when starting the server. No call can change it."""

    repo: Path
    given: Mapping[str, Any]
    """The settings that the user passed on the command line."""
    summary: Callable[[RunRecord], str]
    """Describes a run that has ended. For a verdict, it must not show the test's code."""


@dataclass(frozen=True)
class _McpClient:
    """Implements `participants.ExternalClient`."""

    name: str
    queue: CallQueue

    def role(self, meter: Meter, steps: int) -> ClientRole:
        return ClientRole(self.queue, meter, steps)


class RunTools:
    """The four public methods after `serve_one_run` are tools, and their docstrings are what the
    client reads."""

    def __init__(self, options: ServerOptions, queue: CallQueue) -> None:
        self._options, self._queue = options, queue
        self._starts = Phase(
            "start", "", [], [self.reproduce, self.repair, self.check, self.review]
        )
        self._client = _McpClient("mcp", queue)
        self._status_text = _HOW_TO_START

    def serve_one_run(self) -> None:
        """Wait for a call that starts a run, and see that run to its end."""
        call = self._queue.next_call(self._starts.signatures, self._status_text, _HOW_TO_START)
        self._client = _McpClient(call.client, self._queue)
        answer = self._outcome(call.name, call.arguments)
        text = answer.text.strip()
        if self._queue.ended:
            text += f"\nThe run's folder: {self._queue.ended}"
            self._status_text = f"{_HOW_TO_START} The last one ended so:\n\n{text}"
        self._queue.say(text, is_error=answer.is_error)

    def _outcome(self, name: str, arguments: Mapping[str, object]) -> ToolAnswer:
        """Call the tool that starts a run, and return what to tell the client when that run has
        ended."""
        try:
            step = self._starts.step(name, arguments)
        except Abandoned:
            return ToolAnswer(f"The run is stopped, and its work so far is kept. {_HOW_TO_START}")
        except FailfirstError as error:
            return ToolAnswer(render("error", error=error), is_error=True)
        except OSError as error:
            return ToolAnswer(f"{error}\nCheck free space and permissions.", is_error=True)
        except Exception as error:  # the next run may well work
            if os.environ.get("FAILFIRST_DEBUG"):
                raise
            return ToolAnswer(f"A fault in failfirst itself: {error!r}", is_error=True)
        if (record := step.value) is None:
            return ToolAnswer(step.result, is_error=True)
        return ToolAnswer(
            render(
                "end",
                record=with_every_field(dict(record)),
                summary=self._options.summary(record).strip(),
            )
        )

    def reproduce(
        self, report: Annotated[str, Field(description="The bug report's whole text, unchanged.")]
    ) -> RunRecord:
        """Start here, before you fix a bug: turn its report into a sealed test that fails. You
        explore, then write the test, and a gate runs it. The answer is your first task."""
        options, text = self._options, report.strip()
        is_address = is_url(text) and len(text.split()) == 1
        if is_address or os.path.isfile(options.repo / text):
            raise Refusal("That only names the report. Read it, and give its text.")
        return run_repro(
            Report.of(report),
            options.repo,
            options.given,
            None,
            self._queue.emit,
            client=self._client,
        )

    def repair(self, run: _Run) -> RunRecord:
        """Fix the bug of a sealed run in a private copy, with rounds of feedback from its test,
        and get the verdict. Given a repair that was stopped, go on with it."""
        options, emit, record = self._options, self._queue.emit, self._read(run)
        if self._may_resume(record):
            return resume_fix(Path(record.out), options.given, emit, client=self._client)
        report, tests = Report(record.report), [record.out]
        return run_fix(report, tests, options.repo, options.given, None, emit, client=self._client)

    def check(
        self,
        run: _Run = "",
        base: Annotated[str, Field(description="Judge the work since this commit.")] = "HEAD",
    ) -> RunRecord:
        """Judge a fix that is in the user's own checkout, such as one made with your own tools:
        by the sealed test of `run`, and by any tests that the fix brings."""
        options = self._options
        question = CheckRequest(
            base=base, tests=[self._read(run).out] if run else [], by_client=True
        )
        return run_check(question, options.repo, options.given, None, self._queue.emit)

    def review(
        self,
        base: Annotated[str, Field(description="Review the work since this commit.")] = "HEAD",
    ) -> RunRecord:
        """Call this after any edit of the user's own checkout, such as a refactoring. It runs the
        tests, then shows each call whose result has changed and each line that no test reaches."""
        options = self._options
        question = CheckRequest(base=base, by_client=True)
        return run_review(question, options.repo, options.given, None, self._queue.emit)

    def _read(self, run: str) -> RunRecord:
        """Return the record of the run whose folder the client named."""
        if "\0" in run:
            raise Refusal("That is not a run's folder.")
        return read_run(self._options.repo / os.path.expanduser(run))

    def _may_resume(self, record: RunRecord) -> bool:
        """Return True for an unfinished repair that failfirst itself stored for this checkout.

        Resuming runs the interpreter that the record names, so a record that came with the
        repository must not be resumed.
        """
        if not isinstance(record, FixRecord):
            return False
        root = str(find_checkout(self._options.repo).root)
        is_ours = is_default(Path(record.out)) and record.project and record.project.root == root
        return bool(is_ours and record.repair and record.verdict is None)
