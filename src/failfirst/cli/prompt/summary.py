"""One screen about a `prompt` run."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from failfirst.cli.summary import print_headline, spending
from failfirst.cli.terminal import safe, typed_path
from failfirst.runs import prompt_rows
from failfirst.runs.prompt_record import PromptRecord, StoredTestResult
from failfirst.runs.prompt_rows import Row, Rows
from failfirst.runs.record import RunRecord
from failfirst.runs.wording import rate

_LABEL_WIDTH = 12
_FAILURES_SHOWN, _TRANSCRIPTS_SHOWN = 10, 3
_DIFF_LINES_SHOWN = 60
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}


def print_prompt_run(console: Console, record: RunRecord, *, whole: bool) -> None:
    """`whole` adds every test, every transcript and the notes."""
    prompt = record.prompt or PromptRecord()
    _print_failures(console, prompt.results, whole)
    if prompt.compilation:
        _print_diff(console, record, whole)
    if record.status != "failed":  # then the reason says it all
        print_headline(console, record)
    if record.reason:
        console.print(safe(record.reason, "bold yellow" if record.status == "failed" else ""))
    if record.next_step:
        console.print(safe(record.next_step))
    console.print()
    for label, text in _rows(record, prompt, whole):
        body = text.strip("\n").replace("\n", "\n" + " " * _LABEL_WIDTH)
        console.print(safe(label.ljust(_LABEL_WIDTH), "cyan") + safe(body))


def _print_diff(console: Console, record: RunRecord, whole: bool) -> None:
    """Print what changed in the prompt and the tools' descriptions, without the lines around it."""
    from failfirst.pages.stored import stored_bytes

    diff = stored_bytes(record, "prompt.diff").decode(errors="replace")
    lines = [line for line in diff.split("\n") if line.startswith(tuple(_DIFF_STYLES))]
    shown = lines if whole else lines[:_DIFF_LINES_SHOWN]
    for line in shown:
        console.print(safe(line, _DIFF_STYLES[line[0]]))
    if len(shown) < len(lines):
        console.print(f"... `failfirst show` prints the other {len(lines) - len(shown)} lines.")
    if lines:
        console.print()


def _print_failures(console: Console, results: Sequence[StoredTestResult], whole: bool) -> None:
    failed = [result for result in results if result.status == "failed"]
    for index, result in enumerate(failed if whole else failed[:_FAILURES_SHOWN]):
        name = f" {result.id}{' (hidden)' * result.hidden}"
        console.print(safe("FAILED", "bold red") + safe(name, "bold") + safe(_samples(result)))
        for failure in result.failures if whole else result.failures[:3]:
            console.print(safe(f"  - {' '.join(failure.split())}"))
        if whole or index < _TRANSCRIPTS_SHOWN:
            lines = (f"    {line}" for line in result.transcript.split("\n"))
            console.print(safe("\n".join(lines), "dim"))
    if not whole and len(failed) > _FAILURES_SHOWN:
        console.print(f"... `failfirst show` prints the other {len(failed) - _FAILURES_SHOWN}.")
    if failed:
        console.print()


def _samples(result: StoredTestResult) -> str:
    if result.samples is None or result.reruns == 1:
        return ""
    return f": samples {rate(result.samples)}; {result.needed} of {result.reruns} must pass"


def _rows(record: RunRecord, prompt: PromptRecord, whole: bool) -> Rows:
    if prompt.suite:
        yield from prompt_rows.suite_rows(prompt.suite, whole)
    yield from prompt_rows.pinned_rows(prompt.pinned, whole)
    yield from _result_rows(prompt, whole)
    if prompt.comparison:
        yield from prompt_rows.comparison_rows(prompt.comparison, whole)
    if prompt.compilation:
        yield from prompt_rows.compilation_rows(prompt.compilation, whole)
    if prompt.mutation:
        yield from prompt_rows.mutation_rows(prompt.mutation)
    if prompt.evolution:
        yield from prompt_rows.evolution_rows(prompt.evolution, whole)
    for label, name in (("Agent", prompt.agent), ("Author", prompt.author), ("User", prompt.user)):
        yield from [(label, name)] if name else []
    if record.model:
        yield "Spent", spending(record.spend)
    if prompt.seal:
        yield "Seal", prompt.seal if whole else prompt.seal[:23]
    if whole:
        yield from (("Note", note) for note in record.notes)
        yield "Started", f"{record.started:%Y-%m-%d %H:%M} UTC, and took {record.seconds:g} s"
    files = f" ({', '.join(record.files)})" if record.files else ""
    yield "Run", typed_path(record.out) + files


def _result_rows(prompt: PromptRecord, whole: bool) -> Iterator[Row]:
    if whole:
        passed = [f"{r.id}{_samples(r)}" for r in prompt.results if r.status == "passed"]
        yield from [("Passed", "\n".join(passed))] if passed else []
    has_hidden = any(result.hidden for result in prompt.results)
    if prompt.visible:
        yield "Visible" if has_hidden else "Tests", rate(prompt.visible, "pass")
    if prompt.hidden:
        yield "Hidden", rate(prompt.hidden, "pass")
    if unfinished := [result.id for result in prompt.results if result.status == "unfinished"]:
        yield (
            "Unfinished",
            f"{len(unfinished)}, in no score: {prompt_rows.join_items(unfinished, whole)}",
        )
