"""`failfirst runs` and `failfirst runs prune`."""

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
_NOUNS = {
    "base": "stored bases",
    "bytecode": "bytecode",
    "environment": "environments that --install built",
    "record": "records of what tests use",
    "scratch": "what killed runs left",
}


@app.callback(invoke_without_command=True)
def runs(
    context: typer.Context,
    repo: Annotated[
        Path | None, typer.Option(help="Only this checkout's.", metavar="DIR", show_default=False)
    ] = None,
    limit: Annotated[int, typer.Option(help="The newest N; 0 for all.", metavar="N", min=0)] = 20,
    json: options.Json = False,
) -> None:
    """List your runs, newest first, or prune the old ones.

    Example: failfirst runs --repo . --limit 5
    """
    if command := context.invoked_subcommand:
        if repo is not None or limit != 20 or json:
            raise InputError(
                f"The options before `{command}` are for the list of runs.",
                f"Put options after it. `failfirst runs {command} --help` has them.",
            )
        return
    from failfirst.jobs.housekeeping import stored_runs
    from failfirst.languages.opening import find_checkout

    root = repo and str(find_checkout(repo).root)
    found = [run for run in stored_runs() if root in (None, run.root)]
    rows = [_facts(run) for run in found[: limit or None]]
    if json:
        print(dumps({"status": "listed", "exit_code": 0, "total": len(found), "runs": rows}))
    else:
        _print_runs(rows, len(found))


@app.command()
def prune(
    older_than: Annotated[
        int, typer.Option(help="Keep whatever was used since.", metavar="DAYS", min=0, max=36500)
    ] = 30,
    keep: Annotated[int, typer.Option(help="Keep the newest N runs too.", metavar="N", min=0)] = 0,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    json: options.Json = False,
) -> None:
    """Delete old runs, and the bases and caches that no run needs. Spares every --out.

    Example: failfirst runs prune --older-than 7 --dry-run
    """
    from failfirst.jobs import housekeeping

    before, agreed = time.time() - older_than * _DAY, None
    if not (dry_run or yes):
        if json or not (sys.stdin and sys.stdin.isatty()):
            raise InputError(
                "Nothing is deleted without your word, and there is no terminal to ask on.",
                "Add --dry-run to see what would go, or --yes.",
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
        removed = [{"kind": r.kind, "path": str(r.path), "bytes": r.size} for r in pruning.removed]
        spared = [{"path": str(path), "reason": why} for path, why in pruning.spared.items()]
        head = {"status": "dry_run" if dry_run else "pruned", "exit_code": 0}
        print(dumps({**head, "removed": removed, "spared": spared}))
    else:
        _print_pruning(pruning, "Would remove" if dry_run else "Removed", briefly=bool(agreed))


def _facts(run: "StoredRun") -> dict[str, Any]:
    from failfirst.runs.catalogue import is_default

    record = run.record
    return {
        "out": str(run.folder),
        "command": record and record.command,
        "status": record.status if record else "unreadable",
        "verdict": record and record.verdict,
        "accepted": bool(record and record.behaviour and record.behaviour.accepted),
        "started": record and record.started.isoformat(),
        "root": run.root,
        "title": record and record.report.strip().partition("\n")[0].lstrip("# ")[:200],
        "cost": record and record.spend.cost,
        "prunable": is_default(run.folder),
    }


def _print_runs(rows: list[dict[str, Any]], total: int) -> None:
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


def _print_pruning(pruning: "Pruning", verb: str, *, briefly: bool = False) -> None:
    from rich.filesize import decimal

    from failfirst.cli.terminal import console, safe, typed_path

    lines = [f"Keeping {typed_path(str(path))}. {why}" for path, why in pruning.spared.items()]
    old_runs = [removal for removal in pruning.removed if removal.kind == "run"]
    lines += [f"{decimal(run.size):>10}  {typed_path(str(run.path))}" for run in old_runs]
    for kind, noun in _NOUNS.items():
        if sizes := [removal.size for removal in pruning.removed if removal.kind == kind]:
            lines.append(f"{decimal(sum(sizes)):>10}  {noun}")
    size = decimal(sum(removal.size for removal in pruning.removed))
    last = f"{verb} {len(old_runs)} run{'s' * (len(old_runs) != 1)}, and {size} in all."
    lines = [*([] if briefly else lines), last if pruning.removed else "Nothing to remove."]
    console().print(safe("\n".join(lines)))
