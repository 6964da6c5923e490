"""Runs a `prompt` command, showing its progress on stderr and then its result on stdout."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn

import typer

from failfirst.cli.progress import RunProgress
from failfirst.cli.prompt.options import choices_of
from failfirst.cli.prompt.summary import print_prompt_run
from failfirst.cli.summary import spending
from failfirst.cli.terminal import console
from failfirst.errors import FailfirstError
from failfirst.prompt.roles import CommandOptions
from failfirst.runs.folder import as_json, read_run_as
from failfirst.runs.prompt_rows import MUTANT_LABELS
from failfirst.runs.record import PromptRunRecord, Spend


class PromptProgress(RunProgress):
    """Prints the progress events that only the `prompt` commands emit."""

    def __call__(self, kind: str, /, **fields: Any) -> None:
        """Print one event. Kinds that every command shares are left to the base class."""
        if kind == "estimate":
            self._say(fields["text"], "bold")
        elif kind == "spend":
            self._spent = spending(Spend.model_validate(fields))
        elif kind == "settled":
            outcome = "passed" if fields["passed"] else "FAILED"
            counts = f"{fields['passes']} of {fields['samples']} runs passed"
            self._say(f"  {outcome} {fields['test']} ({counts})", "dim")
        elif kind == "round":
            self._say(f"round {fields['number']}: {fields['passed']} of {fields['total']} pass", "")
        elif kind == "mutant":
            self._say(f"{fields['id']}: {MUTANT_LABELS[fields['status']].lower()}", "")
        elif kind == "rejected":
            first_line = fields["reason"].partition("\n")[0]
            self._say(f"refused the model's revision: {first_line[:300]}", "yellow")
        else:
            super().__call__(kind, **fields)


def run_and_print(
    context: typer.Context, job: Callable[[CommandOptions], PromptRunRecord]
) -> NoReturn:
    """Run `job` with the command's options, print its summary or JSON, and exit with its code."""
    is_json = context.params["json"]
    try:
        with PromptProgress() as progress:
            record = job(choices_of(context, progress))
    except FailfirstError as error:
        # What was paid for before the error is still worth seeing.
        if error.out and not is_json:
            so_far = read_run_as(error.out, PromptRunRecord)
            so_far.reason = so_far.next_step = None
            print_prompt_run(console(), so_far, whole=False)
        raise
    if is_json:
        sys.stdout.write(as_json(record))
    else:
        print_prompt_run(console(), record, whole=False)
    raise typer.Exit(record.exit_code or 0)
