"""Which screen a run gets."""

from rich.console import Console

from failfirst.cli.summary import print_summary
from failfirst.cli.verdict import print_verdict
from failfirst.runs.record import RunRecord


def print_screen(out: Console, record: RunRecord, test: bytes, fix: bytes, *, whole: bool) -> None:
    if record.bench:
        from failfirst.cli.bench.summary import print_bench

        print_bench(out, record, whole=whole)
    elif record.command.startswith("train"):
        from failfirst.cli.train.summary import print_training

        print_training(out, record, whole=whole)
    elif record.prompt:
        from failfirst.cli.prompt.summary import print_prompt_run

        print_prompt_run(out, record, whole=whole)
    elif record.command in ("check", "review", "fix"):
        print_verdict(out, record, test, fix, whole=whole)
    else:
        print_summary(out, record, test, whole=whole)
