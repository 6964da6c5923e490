"""The screen that a `prompt` command prints when it ends, and that `failfirst show` repeats.

A spec is a YAML file that says what an agent must do. A model that revises the prompt sees the
visible tests, and never the hidden ones. A survivor is a fault, planted by `prompt mutate`, that no
test caught.
"""

from collections.abc import Iterator, Sequence

from rich.console import Console

from failfirst.cli.summary import SAVED_IN, print_headline, spending
from failfirst.cli.terminal import safe, typed_path
from failfirst.runs import prompt_rows
from failfirst.runs.prompt_record import PromptRecord, StoredTestResult
from failfirst.runs.prompt_rows import Row, Rows
from failfirst.runs.record import PromptRunRecord
from failfirst.runs.wording import rate

_LABEL_WIDTH = 19
_FAILURES_SHOWN, _TRANSCRIPTS_SHOWN = 10, 3
_DIFF_LINES_SHOWN = 60
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}


def print_prompt_run(console: Console, record: PromptRunRecord, *, whole: bool) -> None:
    """Print the outcome and the next step, then the failed tests, the diff and the rows.

    With `whole`, as for `failfirst show`, it adds every test, every transcript and the notes.
    """
    prompt = record.prompt or PromptRecord()
    if record.status != "failed":  # a failed run's reason is its headline
        print_headline(console, record)
    if record.reason:
        console.print(safe(record.reason, "bold yellow" if record.status == "failed" else ""))
    if next_step := record.next_step or _usual_next_step(record, prompt):
        console.print(safe(next_step))
    console.print()
    _print_failures(console, prompt.results, whole)
    if prompt.compilation:
        _print_diff(console, record, whole)
    for label, text in _rows(record, prompt, whole):
        body = text.strip("\n").replace("\n", "\n" + " " * _LABEL_WIDTH)
        console.print(safe(label.ljust(_LABEL_WIDTH), "cyan") + safe(body))


def _usual_next_step(record: PromptRunRecord, prompt: PromptRecord) -> str | None:
    """Return what to do after a run whose record names no next step, or None."""
    folder = typed_path(record.out)
    has_failures = any(result.status == "failed" for result in prompt.results)
    has_survivors = prompt.mutation and any(m.status == "survived" for m in prompt.mutation.mutants)
    match record.status, record.command:
        case "passed", "prompt tests":
            return f"Next: failfirst prompt run --tests {folder} --prompt FILE --model NAME"
        case "passed", "prompt pin":
            return f"Next: test each new prompt with `failfirst prompt run --tests {folder}`."
        case "passed", "prompt compile" | "prompt evolve" if has_failures:
            return "Some hidden tests fail. Read them below before you use the new prompt.md."
        case "passed", "prompt compile" | "prompt evolve":
            return f"Next: review any changes below, and use the prompt.md in {folder}."
        case "failed", "prompt mutate" if has_survivors:
            return "Next: add a test for each fault below that was not caught."
        case "failed", "prompt run" if has_failures:
            return "Next: read the failures below, and correct the prompt, the agent or the test."
        case "failed", "prompt compile" | "prompt evolve" if has_failures:
            return "Next: check that the failing tests agree with the spec, or raise --rounds."
    return None


def _print_diff(console: Console, record: PromptRunRecord, whole: bool) -> None:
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
    """Print the failed tests, with the conversations of the first few, or with `whole` of all."""
    failed = [result for result in results if result.status == "failed"]
    for index, result in enumerate(failed if whole else failed[:_FAILURES_SHOWN]):
        name = f" {result.id} (hidden)" if result.hidden else f" {result.id}"
        console.print(
            safe("FAILED", "bold red") + safe(name, "bold") + safe(_describe_runs(result))
        )
        for failure in result.failures if whole else result.failures[:3]:
            console.print(safe(f"  - {' '.join(failure.split())}"))
        if whole or index < _TRANSCRIPTS_SHOWN:
            lines = (f"    {line}" for line in result.transcript.split("\n"))
            console.print(safe("\n".join(lines), "dim"))
    if not whole and len(failed) > _FAILURES_SHOWN:
        console.print(f"... `failfirst show` prints the other {len(failed) - _FAILURES_SHOWN}.")
    if failed:
        console.print()


def _describe_runs(result: StoredTestResult) -> str:
    """Say how many of a test's repeated runs passed, or return "" if it runs only once."""
    if result.samples is None or result.reruns == 1:
        return ""
    return f": {rate(result.samples, 'runs passed')}; {result.needed} of {result.reruns} must pass"


def _rows(record: PromptRunRecord, prompt: PromptRecord, whole: bool) -> Rows:
    """Yield the label and the text of each row below the failures."""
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
    if prompt.agent:
        yield "Agent tested", prompt.agent
    if prompt.author:
        yield "Writing model", prompt.author
    if prompt.user:
        yield "User played by", prompt.user
    if record.model:
        yield "Spent", spending(record.spend)
    if prompt.seal:
        yield "Hash of the tests", prompt.seal if whole else prompt.seal[:23]
    if whole:
        yield from (("Note", note) for note in record.notes)
        yield "Started", f"{record.started:%Y-%m-%d %H:%M} UTC, and took {record.seconds:g} s"
    files = f" ({', '.join(record.files)})" if record.files else ""
    yield SAVED_IN, typed_path(record.out) + files


def _result_rows(prompt: PromptRecord, whole: bool) -> Iterator[Row]:
    """Yield the rows that count the passed and the unfinished tests."""
    if whole:
        passed = [f"{r.id}{_describe_runs(r)}" for r in prompt.results if r.status == "passed"]
        if passed:
            yield "Passed", "\n".join(passed)
    has_hidden = any(result.hidden for result in prompt.results)
    if prompt.visible:
        yield "Visible tests" if has_hidden else "Tests", rate(prompt.visible, "pass")
    if prompt.hidden:
        yield "Hidden tests", rate(prompt.hidden, "pass")
    if unfinished := [result.id for result in prompt.results if result.status == "unfinished"]:
        yield (
            "Did not finish",
            f"{len(unfinished)}, not counted above: {prompt_rows.join_items(unfinished, whole)}",
        )
