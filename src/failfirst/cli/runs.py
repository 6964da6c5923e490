"""`failfirst runs` and `failfirst runs prune`. The work is done in `jobs/housekeeping.py`.

A run is the folder in which one command saved its results. Pruning deletes old runs and caches.
"""

import sys
import time
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from failfirst.cli import options
from failfirst.errors import InputError

if TYPE_CHECKING:
    from failfirst.jobs.housekeeping import Pruning, StoredRun

app = typer.Typer()
_DAY = 24 * 3600
_DEFAULT_LIMIT = 20
_DESCRIPTIONS_BY_KIND = {
    "base": "stored copies of projects",
    "bytecode": "cached Python bytecode",
    "environment": "environments that --install built",
    "record": "files of `failfirst record`",
    "scratch": "temporary files of runs that were killed",
}


@app.callback(invoke_without_command=True)
def runs(
    context: typer.Context,
    repo: Annotated[
        Path | None,
        typer.Option(
            help="List only the runs of this checkout.", metavar="DIR", show_default=False
        ),
    ] = None,
    limit: Annotated[
        int, typer.Option(help="List only the newest N runs. 0 lists all.", metavar="N", min=0)
    ] = _DEFAULT_LIMIT,
    json: options.Json = False,
) -> None:
    """List your runs, newest first, or delete the old ones.

    Example: failfirst runs --repo . --limit 5
    """
    if command := context.invoked_subcommand:
        if repo is not None or limit != _DEFAULT_LIMIT or json:
            raise InputError(
                f"The options before `{command}` are for the list of runs.",
                f"Put options after it. `failfirst runs {command} --help` has them.",
            )
        return
    from failfirst.jobs.housekeeping import stored_runs
    from failfirst.languages.opening import find_checkout

    root = repo and str(find_checkout(repo).root)
    found = [run for run in stored_runs() if root in (None, run.root)]
    rows = [_describe(run) for run in found[: limit or None]]
    if json:
        print(dumps({"status": "listed", "exit_code": 0, "total": len(found), "runs": rows}))
    else:
        _print_runs(rows, len(found))


@app.command()
def prune(
    older_than: Annotated[
        int,
        typer.Option(
            help="Delete only what was last used over this many days ago.",
            metavar="DAYS",
            min=0,
            max=36500,
        ),
    ] = 30,
    keep: Annotated[
        int, typer.Option(help="Keep the newest N runs, however old they are.", metavar="N", min=0)
    ] = 0,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would be deleted, and delete nothing.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Delete without asking first.")] = False,
    json: options.Json = False,
) -> None:
    """Delete old runs, and caches that no run needs. A folder given as --out is never deleted.

    Example: failfirst runs prune --older-than 7 --dry-run
    """
    from failfirst.jobs import housekeeping

    before = time.time() - older_than * _DAY
    agreed = None  # the paths that the user confirmed, if they were asked
    if not (dry_run or yes):
        if json or not (sys.stdin and sys.stdin.isatty()):
            raise InputError(
                "Deleting needs your confirmation, and there is no terminal to ask on.",
                "Add --yes to delete, or --dry-run to see what would be deleted.",
            )
        plan = housekeeping.prune(before, keep, dry_run=True)
        _print_pruning(plan, "Would remove")
        if not plan.removed:
            return
        if not typer.confirm("Remove them?", err=True):
            raise typer.Exit(1)
        agreed = {removal.path for removal in plan.removed}
    pruning = housekeeping.prune(before, keep, dry_run=dry_run, only=agreed)
    if json:
        removed = [
            {"kind": each.kind, "path": str(each.path), "bytes": each.size}
            for each in pruning.removed
        ]
        spared = [{"path": str(path), "reason": why} for path, why in pruning.spared.items()]
        head = {"status": "dry_run" if dry_run else "pruned", "exit_code": 0}
        print(dumps({**head, "removed": removed, "spared": spared}))
    else:
        _print_pruning(pruning, "Would remove" if dry_run else "Removed", only_total=bool(agreed))


def _describe(run: "StoredRun") -> dict[str, Any]:
    """Return one entry of the list, as --json prints it. A damaged run has few of its values."""
    from failfirst.runs.catalogue import is_default
    from failfirst.runs.record import CheckRecord, VerdictRecord

    record = run.record
    behaviour = record.behaviour if isinstance(record, CheckRecord) else None
    return {
        "out": str(run.folder),
        "command": record and record.command,
        "status": record.status if record else "unreadable",
        "verdict": record.verdict if isinstance(record, VerdictRecord) else None,
        "accepted": bool(behaviour and behaviour.accepted),
        "started": record and record.started.isoformat(),
        "root": run.root,
        "title": record and record.report.strip().partition("\n")[0].lstrip("# ")[:200],
        "cost": record and record.spend.cost,
        "prunable": is_default(run.folder),
    }


def _print_runs(rows: list[dict[str, Any]], total: int) -> None:
    """Print two lines for each entry, and say how many of `total` were left out."""
    from datetime import datetime

    from failfirst.cli.terminal import console, safe, typed_path

    out = console()
    for row in rows:
        started = row["started"] and datetime.fromisoformat(row["started"]).astimezone()
        when = f"{started:%Y-%m-%d %H:%M}" if started else ""
        answer = (row["verdict"] or row["status"]).replace("_", " ")
        if row["accepted"]:
            answer += ", accepted"
        about = ": ".join(filter(None, (Path(row["root"] or "").name, (row["title"] or "")[:60])))
        head = safe(f"{when:<18}{row['command'] or '':<16}") + safe(f"{answer:<17} ", "bold")
        out.print(head + safe(about), safe(f"  {typed_path(row['out'])}", "dim"), sep="\n")
    if total > len(rows):
        out.print(f"And {total - len(rows)} older. --limit 0 lists them all.")
    elif not rows:
        out.print("There are no runs.")


def _print_pruning(pruning: "Pruning", verb: str, *, only_total: bool = False) -> None:
    """Print what was or would be deleted, and the total. `verb` says which of the two it is."""
    from rich.filesize import decimal

    from failfirst.cli.terminal import console, safe, typed_path
    from failfirst.runs.wording import counted

    lines = [f"Keeping {typed_path(str(path))}. {why}" for path, why in pruning.spared.items()]
    old_runs = [removal for removal in pruning.removed if removal.kind == "run"]
    lines += [f"{decimal(run.size):>10}  {typed_path(str(run.path))}" for run in old_runs]
    for kind, noun in _DESCRIPTIONS_BY_KIND.items():
        if sizes := [removal.size for removal in pruning.removed if removal.kind == kind]:
            lines.append(f"{decimal(sum(sizes)):>10}  {noun}")
    size = decimal(sum(removal.size for removal in pruning.removed))
    total = "Nothing to remove."
    if pruning.removed:
        total = f"{verb} {counted(len(old_runs), 'run')}, and {size} in all."
    console().print(safe(total if only_total else "\n".join([*lines, total])))
