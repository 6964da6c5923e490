"""Shows a run's progress on stderr: one live line on a terminal, and plain lines anywhere else."""

import time
from types import TracebackType
from typing import Any, Self

from rich.live import Live
from rich.spinner import Spinner

from failfirst.cli.summary import spending
from failfirst.cli.terminal import console, safe
from failfirst.runs.record import Spend

_SECONDS_BETWEEN_LINES = 15


class RunProgress:
    """Receives a run's events and prints them. Use it in a `with` block, as a job's `emit`."""

    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._stage, self._spent, self._started = "start", "", time.monotonic()
        self._calls = ""
        self._suite, self._suite_said_at = "", 0.0
        self._spinner = Spinner("dots")
        self._live = None
        if self._console.is_terminal and not self._console.is_dumb_terminal:
            self._live = Live(console=self._console, transient=True, get_renderable=self._line)

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if self._live:
            self._live.stop()

    def __call__(self, kind: str, /, **fields: Any) -> None:
        """Show one event. Kinds that would mean nothing to a user are ignored."""
        # With --candidates several conversations run at once, and `by` names the one that speaks.
        by = f"{fields['by']}, " if "by" in fields else ""
        if kind in ("stage", "phase") and by + fields["name"] != self._stage:
            self._stage, self._suite = by + fields["name"], ""
            if not self._live:
                self._say(f"{self._stage} ...", "dim")
        elif kind == "suite":
            self._show_suite(fields["done"], fields["total"], fields["seconds_left"])
        elif kind == "fail_to_pass" and fields["tests"]:
            first, *others = fields["tests"]
            more = f" (and {len(others)} more)" if others else ""
            self._say(f"Fails without the patch and passes with it: {first}{more}", "green")
        elif kind == "reply":
            self._calls = ", ".join(call["name"] for call in fields["calls"])[:80]
        elif kind == "spend":
            self._spent = spending(Spend.model_validate(fields))
            self._say(
                f"{fields.get('by', self._stage)}: {self._calls or 'no tool call'} ({self._spent})",
                "dim",
            )
            self._calls = ""
        elif kind == "note":
            self._say(f"note: {fields['text']}", "yellow")
        elif kind == "retry":
            self._say(f"trying again in {fields['wait']:g} s: {fields['cause']}", "yellow")
        elif kind == "end" and fields["status"] in ("error", "interrupted"):
            self._say(f"The run's log is in {fields['out']}", "dim")
        elif kind == "rejected":
            first_line = fields["reason"].partition("\n")[0]
            self._say(f"rejected the model's test: {first_line[:300]}", "yellow")

    def _show_suite(self, done: int, total: int, seconds_left: int) -> None:
        """Show how far the project's test suite has got. In a log, this is done now and then."""
        left = f"{seconds_left} s" if seconds_left < 100 else f"{round(seconds_left / 60)} min"
        self._suite = f"{done:,} of {total:,} tests, about {left} left"
        if not self._live and time.monotonic() - self._suite_said_at > _SECONDS_BETWEEN_LINES:
            self._suite_said_at = time.monotonic()
            self._say(self._suite, "dim")

    def _say(self, text: str, style: str) -> None:
        """Print a line that stays, above the live one."""
        self._console.print(safe(text, style))

    def _line(self) -> Spinner:
        """Return the live line, which rich asks for each time that it redraws."""
        parts = (self._stage, self._suite, self._spent, f"{time.monotonic() - self._started:.0f} s")
        self._spinner.update(text=safe(" · ".join(filter(None, parts))))
        return self._spinner
