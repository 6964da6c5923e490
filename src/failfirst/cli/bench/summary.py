"""A benchmark's table, and two of them side by side."""

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.console import Console

from failfirst.bench.metrics import HARMED, HELPED, WRONGLY_PROVEN, metrics_of
from failfirst.bench.scoring.patches import deciders_of
from failfirst.cli.bench.patch_summary import patch_lists, patch_outcome, patch_table
from failfirst.cli.summary import print_row, spending
from failfirst.cli.terminal import safe, typed_path
from failfirst.runs.bench_record import Bench, Result
from failfirst.runs.record import RunRecord
from failfirst.runs.wording import amount, change, interval

if TYPE_CHECKING:
    from failfirst.bench.comparison import Comparison

_MAX_LISTED = 10


def print_bench(out: Console, record: RunRecord, *, whole: bool) -> None:
    """`whole` adds every task."""
    bench = record.bench
    assert bench is not None
    repeats = max(bench.repeats.values())
    heading = f"{record.command}: {len(bench.repeats)} task{'s' * (len(bench.repeats) > 1)}"
    out.print(safe(heading + f", {repeats} times each" * (repeats > 1) + "\n", "bold"))
    deciders = deciders_of(bench)
    for decider in deciders:
        _print_table(out, patch_table(bench, decider))
    rows = [
        (m.label, amount(found.mean, m.unit), interval(found, m.unit), str(found.tasks))
        for m in metrics_of(bench)
        if (found := bench.metrics.get(m.name)) and not m.name.startswith(tuple(deciders))
    ]
    _print_table(out, [("", "mean", "95% interval", "tasks"), *rows])
    for label, lines in patch_lists(bench):
        print_row(out, label, "\n".join(lines))
    for label, lines in _lists(bench, whole):
        more = [f"... and {len(lines) - _MAX_LISTED} more"] * (len(lines) > _MAX_LISTED)
        if lines:
            print_row(out, label, "\n".join(lines if whole else lines[:_MAX_LISTED] + more))
    if pending := sum(result.status == "pending" for result in bench.results):
        print_row(out, "To do", f"{pending} of {len(bench.results)}, counted as misses", "yellow")
    if record.reason:
        print_row(out, "Stopped", f"{record.reason}\n{record.next_step or ''}".strip(), "yellow")
    if record.model:
        print_row(out, "Model", f"{record.model} ({spending(record.spend)})")
    if whole:
        print_row(out, "Instances", bench.instances)
        print_row(out, "Settings", json.dumps(bench.settings))
        for note in dict.fromkeys(record.notes):
            print_row(out, "Note", note)
    print_row(out, "Run", typed_path(record.out))


def print_comparison(out: Console, comparison: "Comparison") -> None:
    rows = [
        (
            each.label,
            *(amount(value, each.unit) for value in (each.first, each.second)),
            change(each.change.mean, each.unit),
            interval(each.change, each.unit),
            *(str(len(each.higher)), str(len(each.lower)), f"{each.p:.3f}"),
        )
        for each in comparison.metrics.values()
    ]
    title = f"A is {comparison.first}, B is {comparison.second}. Paired tasks: {comparison.tasks}"
    out.print(safe(title + "\n", "bold"))
    _print_table(out, [("", "A", "B", "B - A", "95% interval", "up", "down", "p"), *rows])
    if comparison.unpaired:
        print_row(out, "Left out", f"{len(comparison.unpaired)}, which only one run has", "yellow")


def outcome(result: Result) -> str:
    if result.status != "scored":
        cause = (result.reason or "").partition("\n")[0][:200]
        return f"infrastructure failure: {cause}" if result.status == "failed" else "to do"
    if result.patches:
        return patch_outcome(result)
    parts: list[str | None] = []
    if test := result.test:
        parts += ["test succeeds" if test.success else "test wrong" if test.applies else "no test"]
    if fix := result.fix:
        parts += ["resolved" if fix.resolved else "not resolved" if fix.applies else "no fix"]
    return ", ".join(filter(None, [*parts, result.verdict])) or "no prediction"


def _lists(bench: Bench, whole: bool) -> Iterator[tuple[str, list[str]]]:
    has_repeats = max(bench.repeats.values()) > 1
    named = [(r.instance_id + f" #{r.repeat}" * has_repeats, r) for r in bench.results]
    if whole:
        yield "Tasks", [f"{name}: {outcome(r)}" for name, r in named if r.status == "scored"]
    for label, metric in (("Helped", HELPED), ("Harmed", HARMED), ("Wrong", WRONGLY_PROVEN)):
        yield label, [name for name, r in named if metric.name in bench.metrics and metric.value(r)]
    yield "Failed", [f"{name}: {r.reason}" for name, r in named if r.status == "failed"]


def _print_table(out: Console, rows: Sequence[Sequence[str]]) -> None:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for label, *cells in rows:
        rest = "".join(cell.rjust(width + 2) for cell, width in zip(cells, widths, strict=True))
        out.print(safe(label.ljust(first) + rest, "" if label else "dim"))
    out.print()
