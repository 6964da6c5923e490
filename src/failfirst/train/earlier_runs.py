"""Reads the earlier runs that training is given, and picks the conversations that succeeded."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from failfirst.errors import InputError
from failfirst.judge.sealed import judged_fix, sealed_patch
from failfirst.runs.bench_record import TaskResult
from failfirst.runs.folder import EVENTS, RECORD, read_run
from failfirst.runs.record import CodeRecord, FixRecord
from failfirst.runs.train_record import RoleName, Rollout
from failfirst.train.chat import Chat, Recorder, conversations

ROLLOUT = "rollout.json"
_FIRST_PHASES = {"tester": ("explore", "write"), "repairer": ("repair",)}


@dataclass
class Export:
    """The conversations that SFT learns from."""

    chats: list[Chat] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    """For each chat, its task's group. For a run that had no task, a digest of its report."""
    counts: Counter[str] = field(default_factory=Counter)


def find_runs(folders: Sequence[Path]) -> Iterator[CodeRecord]:
    """Yield the runs of `repro` and `fix` at any depth below these folders."""
    for folder in folders:
        if not any(folder.rglob(RECORD)):
            raise InputError(f"There is no run in {folder}.", "Give an earlier command's --out.")
    for file in sorted({file.resolve() for folder in folders for file in folder.rglob(RECORD)}):
        record = read_run(file.parent)
        if isinstance(record, CodeRecord) and record.command in ("repro", "fix"):
            yield record


def export(role: RoleName, folders: Sequence[Path]) -> Export:
    """Return the distinct conversations in which a model succeeded in this role."""
    found, seen = Export(), set()
    for record in find_runs(folders):
        found.counts["runs"] += 1
        file = Path(record.out, ROLLOUT)
        rollout = Rollout.model_validate_json(file.read_bytes()) if file.is_file() else None
        is_wrong = not rollout.right if rollout else _failed_its_benchmark(role, record)
        talk = None if is_wrong else _successful_conversation(role, record)
        if talk is None or not all(chat.tools for chat in talk.chats):
            continue
        # Each of a benchmark's repairs begins with a copy of the same tester's log.
        if (key := json.dumps(talk.chats[-1].messages)) not in seen:
            seen.add(key)
            found.counts["trajectories"] += 1
            group = rollout.group if rollout else hashlib.sha256(record.report.encode()).hexdigest()
            for chat in talk.chats:
                if any(message.get("weight") for message in chat.messages):
                    found.chats.append(chat)
                    found.groups.append(group)
    return found


def _successful_conversation(role: RoleName, record: CodeRecord) -> Recorder | None:
    """Return the conversation that led to the run's sealed test or proven fix, if it has one."""
    author, log = None, Path(record.out, EVENTS)
    if role == "tester":
        dispute = record.repair.dispute if isinstance(record, FixRecord) and record.repair else None
        is_overturned = dispute is not None and dispute.outcome != "upheld"
        if record.method != "model" or is_overturned or not sealed_patch(record):
            return None
        if record.selection and record.selection.chosen is not None:
            author = f"candidate {record.selection.chosen + 1}"
    elif not isinstance(record, FixRecord) or record.verdict != "proven" or not judged_fix(record):
        return None
    try:
        talks = [
            talk
            for by, talk in conversations(map(json.loads, log.read_bytes().split(b"\n")[:-1]))
            if by == author and talk.phases[0].startswith(_FIRST_PHASES[role])
        ]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{log} is damaged.", "Move that run elsewhere.") from error
    return talks[-1] if talks else None  # a resumed run has several, and the last one finished


def _failed_its_benchmark(role: RoleName, record: CodeRecord) -> bool:
    """Return True if the run is part of a benchmark, which scored its test or fix as wrong."""
    folder = Path(record.out)
    if not (file := folder.with_name("results.json")).is_file():
        return False
    return not any(
        (r.test and r.test.base_to_gold) if role == "tester" else (r.fix and r.fix.resolved)
        for r in TypeAdapter(list[TaskResult]).validate_json(file.read_bytes())
        if folder.name in (str(r.repeat), "test")
    )
