"""Training's progress on stderr: bars on a terminal, plain lines anywhere else."""

from types import TracebackType
from typing import Any, Self

from rich import progress

from failfirst.cli.terminal import console, safe


class Bars:
    """Takes a run's events, and shows those about its progress."""

    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._is_live = self._console.is_terminal and not self._console.is_dumb_terminal
        self._bars = progress.Progress(
            "{task.description}",
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            "{task.fields[text]}",
            console=self._console,
            transient=True,
            speed_estimate_period=3600,  # a step can take minutes
        )
        self._tasks: dict[str, progress.TaskID] = {}
        self._said = ""

    def __enter__(self) -> Self:
        if self._is_live:
            self._bars.start()
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if self._is_live:
            self._bars.stop()

    def __call__(self, kind: str, /, **fields: Any) -> None:
        if kind == "progress":
            self._advance(fields["name"], fields["done"], fields["total"], fields.get("text", ""))
        elif kind == "stage":
            self._say(f"{fields['name']} ...", "dim")
        elif kind == "note":
            self._say(f"note: {fields['text']}", "yellow")
        elif kind == "end" and fields["status"] in ("error", "interrupted"):
            self._say(f"The work so far is saved in {fields['out']}", "dim")

    def _advance(self, name: str, done: int, total: int, text: str) -> None:
        if name not in self._tasks:
            self._tasks[name] = self._bars.add_task(name, completed=done, text=text)
        self._bars.update(self._tasks[name], completed=done, total=total, text=text)
        if not self._is_live and name != "rollouts":
            self._say(f"{name}: {done}/{total} {text}".strip(), "dim")

    def _say(self, text: str, style: str) -> None:
        if text != self._said:
            self._said = text
            self._console.print(safe(text, style))
