"""Prints the result of a `train` command."""

from rich.console import Console

from failfirst.cli.summary import SAVED_IN, print_row
from failfirst.cli.terminal import safe, typed_path
from failfirst.runs.record import TrainRecord
from failfirst.runs.train_wording import training_rows


def print_training(out: Console, record: TrainRecord, *, whole: bool) -> None:
    out.print(safe(f"{record.command}: {record.status}\n", "bold"))
    if record.reason:
        print_row(out, "Stopped", f"{record.reason}\n{record.next_step or ''}".strip(), "yellow")
    for label, text in training_rows(record, typed_path(record.out), whole=whole):
        print_row(out, label, text)
    for note in dict.fromkeys(record.notes):
        print_row(out, "Note", note, "yellow")
    print_row(out, SAVED_IN, typed_path(record.out))
