"""`failfirst apply`."""

from contextlib import closing
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli import options
from failfirst.cli.show import find_run
from failfirst.errors import InputError

_ONLY_READ = ("check", "review", "train tasks")


def apply(
    run: options.Run = None,
    repo: Annotated[
        Path | None,
        typer.Option(help="The checkout to change. Default: the run's own.", metavar="DIR"),
    ] = None,
    json: options.Json = False,
) -> None:
    """Put a run's test and fix into the checkout. Nothing is staged or committed.

    Example: failfirst apply
    """
    from failfirst.cli.terminal import console, safe
    from failfirst.judge.sealed import judged_fix, sealed_patch
    from failfirst.languages.opening import find_checkout
    from failfirst.workspace.apply import apply_patch, touched_by
    from failfirst.workspace.archive import Archive

    record = find_run(run, repo or Path(), lambda r: r.command not in _ONLY_READ or bool(r.test))
    if record.project is None or not (record.test_patch or record.fix_patch):
        raise InputError(
            f"The run in {record.out} has no test to apply.", "`failfirst show` says why."
        )
    checkout = find_checkout(repo or Path(record.project.root))
    own = Path(record.test_patch).read_bytes() if record.test_patch and not record.test else b""
    test, fix = sealed_patch(record) if record.test else own, judged_fix(record)
    with closing(Archive(Path(record.project.root))) as archive:
        changed = apply_patch(checkout, test, fix, bases=archive.store)
    files = touched_by(checkout, test + fix)
    command = record.test.command if record.test else None
    if json:
        status = "applied" if changed else "already_applied"
        facts = {"root": str(checkout.root), "files": files, "command": command}
        print(dumps({"status": status, "exit_code": 0, **facts, "verdict": record.verdict}))
        return
    head = f"Applied to {checkout.root}" if changed else f"Already in {checkout.root}"
    lines = [f"{head}: {', '.join(files)}"]
    if fix and record.verdict != "proven":
        lines.append(f"The fix is not proven. Its verdict: {record.verdict or 'none yet'}.")
    if command:
        lines.append(
            f"{'Run the test' if record.verdict else 'See it fail'}, from there: {command}"
        )
    console().print(safe("\n".join(lines)))
