"""`failfirst apply`, the one command that edits the user's checkout.

Other commands work on copies, and save their tests and fixes as patches in a folder, called a run.
`sealed_patch` and `judged_fix` read those patches, and refuse one that no longer matches the hash
in the run's record.
"""

from contextlib import closing
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from failfirst.cli import options
from failfirst.cli.show import find_run
from failfirst.errors import InputError

if TYPE_CHECKING:
    from failfirst.runs.record import CodeRecord, RunRecord


def apply(
    run: options.Run = None,
    repo: Annotated[
        Path | None,
        typer.Option(
            help="The checkout to change. Default: the one that the run was for.", metavar="DIR"
        ),
    ] = None,
    json: options.Json = False,
) -> None:
    """Put a run's test and fix into your checkout. Nothing is staged or committed.

    Example: failfirst apply
    """
    from failfirst.cli.terminal import console, safe
    from failfirst.judge.sealed import judged_fix, sealed_patch
    from failfirst.languages.opening import find_checkout
    from failfirst.runs.record import CodeRecord, VerdictRecord
    from failfirst.workspace.apply import apply_patch, touched_by
    from failfirst.workspace.archive import Archive

    record = find_run(run, repo or Path(), _may_have_written_a_patch)
    if not (isinstance(record, CodeRecord) and record.project and _has_patch(record)):
        raise InputError(
            f"The run in {record.out} has no test to apply.", "`failfirst show` says why."
        )
    checkout = find_checkout(repo or Path(record.project.root))
    test = b""
    if record.test:
        test = sealed_patch(record)
    elif record.test_patch:  # the user's own tests, which have no seal
        test = Path(record.test_patch).read_bytes()
    fix = judged_fix(record)
    with closing(Archive(Path(record.project.root))) as archive:
        changed = apply_patch(checkout, test, fix, bases=archive.store)
    files = touched_by(checkout, test + fix)
    command = record.test.command if record.test else None
    verdict = record.verdict if isinstance(record, VerdictRecord) else None
    if json:
        status = "applied" if changed else "already_applied"
        facts = {"root": str(checkout.root), "files": files, "command": command}
        print(dumps({"status": status, "exit_code": 0, **facts, "verdict": verdict}))
        return
    done = "Applied to" if changed else "Already applied to"
    lines = [f"{done} {checkout.root}: {', '.join(files)}"]
    if fix and verdict != "proven":
        lines.append(f"This fix is not proven. Its verdict: {verdict or 'none yet'}.")
    if command:
        purpose = "To run the test" if verdict else "To see the test fail"
        lines.append(f"{purpose}, run this in that folder: {command}")
    console().print(safe("\n".join(lines)))


def _may_have_written_a_patch(record: "RunRecord") -> bool:
    """Return False for a run that only read the project, so that it is not taken as the latest."""
    from failfirst.runs.record import CheckRecord, CodeRecord

    if isinstance(record, CheckRecord):
        return record.test is not None
    return isinstance(record, CodeRecord)


def _has_patch(record: "CodeRecord") -> bool:
    """Return True if a run has a test or a fix to apply."""
    from failfirst.runs.record import FixRecord

    return bool(record.test_patch or (isinstance(record, FixRecord) and record.fix_patch))
