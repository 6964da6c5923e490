"""A benchmark's progress on stderr: a line for each task, with the time that is left."""

from datetime import timedelta
from typing import Any

from failfirst.cli.bench.summary import outcome
from failfirst.cli.terminal import console, safe
from failfirst.runs.bench_record import TaskResult


class BenchProgress:
    """Receives a benchmark's events and prints them. It is passed to the job as `emit`."""

    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._total, self._spent = 0, ""

    def __call__(self, kind: str, /, **fields: Any) -> None:
        """Show one event. Kinds that would mean nothing to a user are ignored."""
        if kind == "tasks":
            self._total = fields["total"]
            self._say(f"{fields['left']} of {self._total} tasks to do, in {fields['out']}", "dim")
        elif kind == "spend":
            tokens, cost = fields["input_tokens"] + fields["output_tokens"], fields["cost"]
            self._spent = f"{tokens:,} tokens" if cost is None else f"${cost:.2f}"
        elif kind == "task":
            results = [TaskResult.model_validate(each) for each in fields["results"]]
            eta = f"ETA {timedelta(seconds=fields['eta'])}" if fields["left"] else ""
            state = ", ".join(filter(None, (self._spent, eta)))
            line = f"[{self._total - fields['left']}/{self._total}] {results[0].instance_id}: "
            line += " | ".join(outcome(result) for result in results)
            self._say(f"{line} ({state})" if state else line, "")
        elif kind == "retry":
            self._say(f"trying again: {fields['cause']}", "yellow")
        elif kind == "note":
            self._say(f"note: {fields['text']}", "yellow")
        elif kind == "end" and fields["status"] in ("error", "interrupted"):
            self._say(
                f"To continue, add --resume. The results so far are in {fields['out']}", "dim"
            )

    def _say(self, text: str, style: str) -> None:
        self._console.print(safe(text, style))
