"""The terminal screen of `repro` and `pin`, and the pieces that other screens share with it.

A screen is a headline, the next step, any patches, and then rows that each have a label and a text.
With `whole`, as `failfirst show` asks for, nothing is shortened or left out.

A sealed test is one that was shown to fail as the bug report says, and stored with a hash (its
seal). Its contract is what its writer claims about it, and its guards are tests that pass already
and must go on passing.
"""

import shutil
import textwrap

from rich.console import Console
from rich.text import Text

from failfirst.cli.terminal import safe, typed_path
from failfirst.runs.next_step import next_step
from failfirst.runs.record import (
    CandidateSelection,
    CodeRecord,
    Contract,
    Diagnosis,
    FixRecord,
    RunRecord,
    SealedTest,
    Spend,
)
from failfirst.runs.wording import explanation, headline

Row = tuple[str, str]
"""A label and its text, which may have several lines."""

LABEL_WIDTH = 17
SAVED_IN, TO_APPLY, TO_CONTINUE = "Saved in", "To apply it", "To continue"
"""The labels of the last rows of a screen, which name the run's folder."""

_MAX_PATCH_LINES = 60
_MAX_BRIEF_LINE = 160
_SHORT_SEAL = len("sha256:") + 16
_STYLES = {"good": "bold green", "warning": "bold yellow", "bad": "bold red", "plain": "bold"}


def print_summary(out: Console, record: RunRecord, patch: bytes, *, whole: bool = False) -> None:
    """Print the screen of `repro` or `pin`, or of any run that ended before it had results.

    `patch` is the sealed test, if there is one.
    """
    print_answer(out, record)
    test = record.test if isinstance(record, CodeRecord) else None
    folder = typed_path(record.out)
    rows = run_rows(record, whole)
    if test:
        out.print()
        print_patch(out, patch, whole)
        rows = [
            *quote_rows(test, whole),
            *_failure_rows(test, whole),
            *test_rows(test, whole),
            *rows,
        ]
        if record.command == "pin":
            rows.append(("To fix the bug", f"failfirst fix --tests {folder}"))
        rows.append((TO_APPLY, f"failfirst apply {folder}"))
    else:
        rows.append((SAVED_IN, folder))
    out.print()
    for label, text in rows:
        print_row(out, label, text)


def print_answer(out: Console, record: RunRecord) -> None:
    """Print the top of a screen: what was found, what to do next, and then the reason."""
    print_headline(out, record)
    if step := next_step(record):
        out.print(Text("Next: ", "bold") + safe(step))
    if reason := explanation(record):
        out.print()
        out.print(safe(_wrapped(reason) if out.is_terminal else reason))


def print_headline(out: Console, record: RunRecord) -> None:
    """Print what the run found, in the colour of good or bad news."""
    text, tone = headline(record)
    out.print(Text(text, _STYLES[tone]))


def print_row(out: Console, label: str, text: str, style: str = "") -> None:
    """Print a label, and beside it a text whose lines all start in the same column."""
    body = textwrap.indent(text, " " * LABEL_WIDTH).removeprefix(" " * LABEL_WIDTH)
    out.print(Text(label.ljust(LABEL_WIDTH), "cyan") + safe(body, style))


def print_patch(out: Console, patch: bytes, whole: bool) -> None:
    """Print each file's name and lines from a patch, in colour and without git's headers."""
    lines = []
    in_header = False
    for line in patch.decode(errors="replace").replace("\r\n", "\n").splitlines():
        if line.startswith("diff --git "):
            in_header = True
        elif in_header and line.startswith("+++ "):
            lines.append(safe(line[4:].strip().removeprefix("b/"), "bold"))
        elif line.startswith("@@"):
            in_header = False
        elif not in_header:
            style = {"+": "green", "-": "red"}.get(line[:1], "dim")
            lines.append(safe(f"{line[:1]} {line[1:]}".rstrip(), style))
    shown = lines if whole else lines[:_MAX_PATCH_LINES]
    for text in shown:
        out.print(text)
    if left_out := len(lines) - len(shown):
        out.print(f"... `failfirst show` prints the other {left_out} lines", style="dim")


def quote_rows(test: SealedTest, whole: bool) -> list[Row]:
    """Return the passages of the bug report that a test is based on."""
    quotes = test.contract.issue_evidence
    if not whole:
        quotes = [brief(quote) for quote in quotes[:1]]
    return [("Report says", quote) for quote in quotes]


def test_rows(test: SealedTest, whole: bool) -> list[Row]:
    """Return what a sealed test claims, how to run it, and its seal."""
    rows = []
    if test.oracle == "crash_only":
        rows.append(("Caution", "The test checks that the crash is gone, but not the result."))
    if test.guards:
        rows.append(("Must still pass", "\n".join(test.guards)))
    if whole:
        rows.append(("Test claims", _claims(test.contract)))
    rows.append(("Test command", test.command))
    # workspace/checkout.py recognises a saved screen by the label "Seal" and the hash after it.
    seal = test.seal if whole else test.seal[:_SHORT_SEAL]
    rows.append(("Seal", f"{seal} (a hash of the test, so that any edit is noticed)"))
    return rows


def run_rows(record: RunRecord, whole: bool) -> list[Row]:
    """Return how the run was done: with which tools and model, at what cost, and when."""
    rows = []
    if isinstance(record, CodeRecord):
        if record.selection:
            rows.append(("Tests compared", _selection_table(record.selection)))
        if whole and record.diagnosis:
            rows.append(("Diagnosis", _diagnosis(record.diagnosis)))
        if record.project:
            rows.append(("Ran with", record.project.ran_with))
        if record.project and record.project.rests_on:
            rows.append(("Results from", record.project.rests_on))
    if record.model:
        rows.append(("Model", _models(record, record.model)))
    if whole:
        rows += [("Note", note) for note in record.notes]
        started = f"{record.started:%Y-%m-%d %H:%M} UTC, and took {record.seconds:g} s"
        rows.append(("Started", started))
    return rows


def spending(spend: Spend) -> str:
    """Say what has been spent on a model, such as "step 4, 9,000 tokens, $0.030"."""
    cost = "price unknown" if spend.cost is None else f"${spend.cost:.3f}"
    return f"step {spend.steps}, {spend.input_tokens + spend.output_tokens:,} tokens, {cost}"


def brief(text: str, max_lines: int = 4) -> str:
    """Return the first lines of a text, shortened, without blank lines or Markdown fences."""
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("```")]
    kept = []
    for line in lines[:max_lines]:
        is_long = len(line) > _MAX_BRIEF_LINE
        kept.append(f"{line[: _MAX_BRIEF_LINE - 3]}..." if is_long else line)
    # A caller that asks for one line wants a title, which needs no mark that more follows.
    ending = " ..." if max_lines > 1 and len(lines) > max_lines else ""
    return "\n".join(kept) + ending


def _failure_rows(test: SealedTest, whole: bool) -> list[Row]:
    """Return the error with which a sealed test fails, and where."""
    rows = []
    for failure in test.failures if whole else test.failures[:1]:
        error = f"{failure.type}: {failure.message}".strip().removesuffix(":")
        if not whole:
            error = brief(error, 1)
        rows.append(("Test fails with", f"{error}\nat {failure.file}:{failure.line}"))
    return rows


def _claims(contract: Contract) -> str:
    """Return a line for each thing that the writer of a test stated about it."""
    claims = {
        "tests": "; ".join(contract.test_nodes),
        "calls": contract.entrypoint,
        "with": contract.trigger,
        "expects": contract.expected_output,
        "leaves open": "; ".join(contract.non_assertions),
        "other readings of the report": "; ".join(contract.alternative_hypotheses),
    }
    return "\n".join(f"{name}: {text}" for name, text in claims.items() if text)


def _diagnosis(diagnosis: Diagnosis) -> str:
    """Return a line for each part of the model's account of the bug."""
    return "\n".join(f"{name.replace('_', ' ')}: {text}" for name, text in diagnosis)


def _models(record: RunRecord, model: str) -> str:
    """Name the run's model, any other that wrote its tests, and what they cost."""
    text = model
    repair = record.repair if isinstance(record, FixRecord) else None
    if repair and repair.tester_model not in (None, model):
        text += f"; {repair.tester_model} for tests"
    if record.spend.steps:  # failfirst cannot count an outside agent's steps
        text += f" ({spending(record.spend)})"
    return text


def _selection_table(selection: CandidateSelection) -> str:
    """Return a table of how each candidate test did with each throwaway fix."""
    heading = "  " + "test, written from".ljust(26)
    for file in selection.surrogates:
        number = file.removesuffix(".patch").rpartition("-")[2]
        heading += f"fix {number:<3}"
    lines = ["Each test was run with throwaway fixes, and * marks the one that was chosen."]
    lines.append(heading + "coverage")
    for index, candidate in enumerate(selection.candidates):
        if candidate.patch:
            cells = "".join("pass   " if passes else "fail   " for passes in candidate.passes)
            cells += f"{candidate.coverage:.0%}" if any(candidate.passes) else "-"
        else:
            cells = f"no test: {brief(candidate.reason or '', 1)[:70]}"
        mark = "*" if index == selection.chosen else " "
        lines.append(f"{mark} {index + 1} {candidate.source:<24}{cells}")
    return "\n".join(lines)


def _wrapped(text: str) -> str:
    """Break long lines between words, so that they fit the terminal."""
    width = min(100, shutil.get_terminal_size().columns)
    return "\n".join(
        textwrap.fill(line, width, break_long_words=False) for line in text.split("\n")
    )
