"""The terminal screens of `failfirst bench`: one run's scores, and two runs compared.

A task is one bug, and may be repeated. A fix is resolved if the bug's real tests pass with it.
Feedback helped if the first fix was wrong and the revised one is right, and it harmed in the
opposite case.
"""

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.console import Console

from failfirst.bench.metrics import HARMED, HELPED, WRONGLY_PROVEN, metrics_of
from failfirst.bench.scoring.patches import deciders_of
from failfirst.cli.bench.patch_summary import patch_lists, patch_outcome, patch_table
from failfirst.cli.summary import SAVED_IN, print_row, spending
from failfirst.cli.terminal import safe, typed_path
from failfirst.runs.bench_record import Bench, TaskResult
from failfirst.runs.record import BenchRecord
from failfirst.runs.wording import amount, change, counted, interval

if TYPE_CHECKING:
    from failfirst.bench.comparison import RunComparison

_MAX_LISTED = 10
_LISTED_METRICS = [
    ("Feedback helped", HELPED),
    ("Feedback harmed", HARMED),
    ("Wrongly proven", WRONGLY_PROVEN),
]


def print_bench(out: Console, record: BenchRecord, *, whole: bool) -> None:
    """Print a benchmark's scores, and the tasks that stand out. `whole` lists every task."""
    bench = record.bench
    assert bench is not None
    heading = f"{record.command}: {counted(len(bench.repeats), 'task')}"
    if (repeats := max(bench.repeats.values())) > 1:
        heading += f", {repeats} times each"
    out.print(safe(f"{heading}\n", "bold"))
    for decider in deciders_of(bench):
        _print_table(out, patch_table(bench, decider))
    _print_table(out, _score_table(bench))
    for label, lines in patch_lists(bench):
        print_row(out, label, "\n".join(lines))
    for label, lines in _task_lists(bench, whole):
        if not whole and len(lines) > _MAX_LISTED:
            lines = [*lines[:_MAX_LISTED], f"... and {len(lines) - _MAX_LISTED} more"]
        if lines:
            print_row(out, label, "\n".join(lines))
    if pending := sum(result.status == "pending" for result in bench.results):
        print_row(
            out, "Not done yet", f"{pending} of {len(bench.results)}, scored as failures", "yellow"
        )
    if record.reason:
        print_row(out, "Stopped", f"{record.reason}\n{record.next_step or ''}".strip(), "yellow")
    if record.model:
        print_row(out, "Model", f"{record.model} ({spending(record.spend)})")
    if whole:
        print_row(out, "Tasks from", bench.instances)
        print_row(out, "Settings", json.dumps(bench.settings))
        for note in dict.fromkeys(record.notes):
            print_row(out, "Note", note)
    print_row(out, SAVED_IN, typed_path(record.out))


def print_comparison(out: Console, comparison: "RunComparison") -> None:
    """Print how each score changed from one run of a benchmark to another."""
    rows = [("", "A", "B", "B - A", "95% interval", "tasks up", "tasks down", "p-value")]
    for metric in comparison.metrics.values():
        rows.append(
            (
                metric.label,
                amount(metric.first, metric.unit),
                amount(metric.second, metric.unit),
                change(metric.change.mean, metric.unit),
                interval(metric.change, metric.unit),
                str(len(metric.higher)),
                str(len(metric.lower)),
                f"{metric.p:.3f}",
            )
        )
    shared = counted(comparison.tasks, "task")
    title = f"A is {comparison.first}, and B is {comparison.second}. They have {shared} in common."
    out.print(safe(f"{title}\n", "bold"))
    _print_table(out, rows)
    if comparison.unpaired:
        unpaired = counted(len(comparison.unpaired), "task")
        print_row(out, "Left out", f"{unpaired} that only one of the runs has", "yellow")


def outcome(result: TaskResult) -> str:
    """Say in a few words how one task went."""
    if result.status == "pending":
        return "to do"
    if result.status == "failed":
        cause = (result.reason or "").partition("\n")[0][:200]
        return f"infrastructure failure: {cause}"
    if result.patches:
        return patch_outcome(result)
    parts = []
    if test := result.test:
        if test.success:
            parts.append("test succeeds")
        else:
            parts.append("test wrong" if test.applies else "no test")
    if fix := result.fix:
        if fix.resolved:
            parts.append("resolved")
        else:
            parts.append("not resolved" if fix.applies else "no fix")
    if result.verdict:
        parts.append(result.verdict)
    return ", ".join(parts) or "no prediction"


def _score_table(bench: Bench) -> list[tuple[str, ...]]:
    """Return the headings, and a row for each score that `patch_table` does not give."""
    rows: list[tuple[str, ...]] = [("", "mean", "95% interval", "tasks")]
    patch_prefixes = tuple(deciders_of(bench))
    for metric in metrics_of(bench):
        estimate = bench.metrics.get(metric.name)
        if estimate and not metric.name.startswith(patch_prefixes):
            mean = amount(estimate.mean, metric.unit)
            rows.append((metric.label, mean, interval(estimate, metric.unit), str(estimate.tasks)))
    return rows


def _task_lists(bench: Bench, whole: bool) -> Iterator[tuple[str, list[str]]]:
    """Yield a label and its lines for each kind of task that is worth naming."""
    has_repeats = max(bench.repeats.values()) > 1

    def name(result: TaskResult) -> str:
        return f"{result.instance_id} #{result.repeat}" if has_repeats else result.instance_id

    if whole:
        scored = [each for each in bench.results if each.status == "scored"]
        yield "Tasks", [f"{name(each)}: {outcome(each)}" for each in scored]
    for label, metric in _LISTED_METRICS:
        if metric.name in bench.metrics:
            yield label, [name(each) for each in bench.results if metric.value(each)]
    failed = [each for each in bench.results if each.status == "failed"]
    yield "Could not run", [f"{name(each)}: {each.reason}" for each in failed]


def _print_table(out: Console, rows: Sequence[Sequence[str]]) -> None:
    """Print rows in columns. The first column is aligned left, and the others right."""
    label_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for label, *cells in rows:
        rest = "".join(cell.rjust(width + 2) for cell, width in zip(cells, widths, strict=True))
        out.print(safe(label.ljust(label_width) + rest, "" if label else "dim"))
    out.print()
