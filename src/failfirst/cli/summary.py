"""One screen about a run."""

import shutil
import textwrap

from rich.console import Console
from rich.text import Text

from failfirst.cli.terminal import safe, typed_path
from failfirst.runs.record import RunRecord, SealedTest, Selection, Spend
from failfirst.runs.wording import headline

LABEL_WIDTH = 10
_MAX_PATCH_LINES = 60
_STYLES = {"good": "bold green", "warning": "bold yellow", "bad": "bold red", "plain": "bold"}


def spending(spend: Spend) -> str:
    cost = "price unknown" if spend.cost is None else f"${spend.cost:.3f}"
    return f"step {spend.steps}, {spend.input_tokens + spend.output_tokens:,} tokens, {cost}"


def print_summary(out: Console, record: RunRecord, patch: bytes, *, whole: bool = False) -> None:
    """`whole` adds the diagnosis, the contract and every line of the patch."""
    print_headline(out, record)
    if record.status != "reproduced":
        for paragraph in filter(None, (record.reason, record.next_step)):
            out.print(Text("\n") + safe(_wrapped(paragraph) if out.is_terminal else paragraph))
    if record.test:
        out.print()
        print_patch(out, patch, whole)
    out.print()
    for label, text in _rows(record, whole):
        print_row(out, label, text)


def print_headline(out: Console, record: RunRecord) -> None:
    text, tone = headline(record)
    out.print(Text(text, _STYLES[tone]))


def print_row(out: Console, label: str, text: str, style: str = "") -> None:
    body = textwrap.indent(text, " " * LABEL_WIDTH).removeprefix(" " * LABEL_WIDTH)
    out.print(Text(label.ljust(LABEL_WIDTH), "cyan") + safe(body, style))


def _rows(record: RunRecord, whole: bool) -> list[tuple[str, str]]:
    rows = test_rows(record.test, whole) if record.test else []
    folder = typed_path(record.out)
    last = ("Apply", f"failfirst apply {folder}") if record.test else ("Run", folder)
    if record.test and record.command == "pin":
        rows_after = [("Repair", f"failfirst fix --tests {folder}"), last]
        return [*rows, *run_rows(record, whole), *rows_after]
    return [*rows, *run_rows(record, whole), last]


def run_rows(record: RunRecord, whole: bool) -> list[tuple[str, str]]:
    rows = [("Selection", _matrix(record.selection))] if record.selection else []
    if whole and record.diagnosis:
        rows += [("Diagnosis", "\n".join(f"{k}: {v}" for k, v in record.diagnosis))]
    if project := record.project:
        rows += [("Ran with", project.ran_with)]
    if record.model:
        tester = record.repair and record.repair.tester_model
        names = (
            record.model
            if tester in (None, record.model)
            else f"{record.model}; {tester} for tests"
        )
        # An outside agent's steps are not ours to count.
        rows += [("Model", f"{names} ({spending(record.spend)})" if record.spend.steps else names)]
    if whole:
        rows += [("Note", note) for note in record.notes]
        rows += [("Started", f"{record.started:%Y-%m-%d %H:%M} UTC, and took {record.seconds:g} s")]
    return rows


def _matrix(selection: Selection) -> str:
    numbers = (name.removesuffix(".patch").rpartition("-")[2] for name in selection.surrogates)
    lines = [
        "  " + "test, written from".ljust(26) + "".join(f"fix {n:<3}" for n in numbers) + "coverage"
    ]
    for index, row in enumerate(selection.candidates):
        cells = "".join("pass   " if passes else "fail   " for passes in row.passes)
        cells += f"{row.coverage:.0%}" if any(row.passes) else "-"
        cells = cells if row.patch else f"none: {brief(row.reason or '', 1)[:70]}"
        lines.append(
            f"{'*' if index == selection.chosen else ' '} {index + 1} {row.source:<24}{cells}"
        )
    return "\n".join(lines)


def test_rows(test: SealedTest, whole: bool) -> list[tuple[str, str]]:
    contract = test.contract
    quotes = contract.issue_evidence if whole else contract.issue_evidence[:1]
    rows = [("Report", quote if whole else brief(quote)) for quote in quotes]
    for failure in test.failures if whole else test.failures[:1]:
        error = f"{failure.type}: {failure.message}".strip().removesuffix(":")
        place = f"at {failure.file}:{failure.line}"
        rows.append(("Fails", f"{error if whole else brief(error, 1)}\n{place}"))
    if test.oracle == "crash_only":
        rows.append(
            ("Oracle", "crash_only: it shows that the crash is gone, not what comes instead")
        )
    rows += [("Guards", "\n".join(test.guards))] if test.guards else []
    if whole:
        claims = contract.model_dump(
            exclude={"issue_evidence", "guard_nodes"}, exclude_defaults=True
        )
        lines = (f"{k}: {v if isinstance(v, str) else '; '.join(v)}" for k, v in claims.items())
        rows.append(("Contract", "\n".join(lines)))
    seal = f"{test.seal} on tree {test.base_tree}" if whole else test.seal[:23]
    return [*rows, ("Command", test.command), ("Seal", seal)]


def print_patch(out: Console, patch: bytes, whole: bool) -> None:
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
    for text in lines if whole else lines[:_MAX_PATCH_LINES]:
        out.print(text)
    if not whole and len(lines) > _MAX_PATCH_LINES:
        out.print(
            f"... `failfirst show` prints the other {len(lines) - _MAX_PATCH_LINES} lines",
            style="dim",
        )


def brief(text: str, most: int = 4) -> str:
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("```")]
    kept = [line if len(line) <= 160 else f"{line[:157]}..." for line in lines[:most]]
    return "\n".join(kept) + (" ..." if len(lines) > most > 1 else "")


def _wrapped(text: str) -> str:
    width = min(100, shutil.get_terminal_size().columns)
    return "\n".join(
        textwrap.fill(line, width, break_long_words=False) for line in text.split("\n")
    )
