"""Chooses the terminal screen for a run, by the type of its record.

A run is one use of a command, and its record is the stored result. A screen is all that is printed
about it, when the command ends or by `failfirst show`.
"""

from rich.console import Console

from failfirst.cli.summary import print_summary
from failfirst.cli.verdict import print_verdict
from failfirst.runs.record import (
    BenchRecord,
    PromptRunRecord,
    RunRecord,
    TrainRecord,
    VerdictRecord,
)


def print_screen(out: Console, record: RunRecord, test: bytes, fix: bytes, *, whole: bool) -> None:
    """Print a run. `test` and `fix` are its patches, and `whole` leaves nothing out."""
    # The screens of the larger features are imported only when needed, because that takes time.
    if isinstance(record, BenchRecord) and record.bench:
        from failfirst.cli.bench.summary import print_bench

        print_bench(out, record, whole=whole)
    elif isinstance(record, TrainRecord):
        from failfirst.cli.train.summary import print_training

        print_training(out, record, whole=whole)
    elif isinstance(record, PromptRunRecord) and record.prompt:
        from failfirst.cli.prompt.summary import print_prompt_run

        print_prompt_run(out, record, whole=whole)
    elif isinstance(record, VerdictRecord):
        print_verdict(out, record, test, fix, whole=whole)
    else:
        print_summary(out, record, test, whole=whole)
