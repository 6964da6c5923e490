"""One rollout of either role. It leaves an ordinary run, and its score beside that."""

import contextlib
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from failfirst.agents.budget import BudgetSpent
from failfirst.agents.role import Role
from failfirst.errors import UnusableReplies
from failfirst.jobs.check import record_decision
from failfirst.judge.evidence import FixAuthor
from failfirst.judge.judge import Judge
from failfirst.judge.sealed import record_test
from failfirst.repair.loop import RepairLoop
from failfirst.repro.tester import Ending, NoTest
from failfirst.repro.writing import write_test
from failfirst.runs.events import Emit
from failfirst.runs.folder import FIX_PATCH, RunFolder
from failfirst.runs.record import Repair
from failfirst.runs.train_record import RoleName, Rollout
from failfirst.train.earlier import ROLLOUT
from failfirst.train.play.arena import Arena
from failfirst.train.rewards import repairer_reward, tester_reward
from failfirst.train.tasks.split import group_of


def play(name: RoleName, arena: Arena, role: Role, out: Path, emit: Emit) -> Rollout:
    """Raises what the infrastructure did wrong. What the model did wrong is scored."""
    trespasses: list[str] = []

    def watch(kind: str, /, **fields: Any) -> None:
        trespasses.extend([fields["reason"]] if kind == "trespass" else [])
        emit(kind, **fields)

    blank = Rollout(instance_id=arena.task.instance_id, group=group_of(arena.task), reward=None)
    with RunFolder(out, "repro" if name == "tester" else "fix", arena.report.text, watch) as run:
        run.record.model = role.model.model_name
        # If scoring is cut short, a sealed test must not be exported as a success.
        run.write(ROLLOUT, blank.model_dump_json().encode())
        score = (
            _test(run, arena, role) if name == "tester" else _repair(run, arena, role, trespasses)
        )
        rollout = blank.model_copy(update={"turns": role.meter.steps, **score})
        run.write(ROLLOUT, rollout.model_dump_json().encode())
    return rollout


def _test(run: RunFolder, arena: Arena, role: Role) -> dict[str, Any]:
    """Unlike `repro`, this never falls back on the test that needs no model."""
    record = run.record
    try:
        ending: Ending = write_test(role, arena.brief(), run.emit)
    except (BudgetSpent, UnusableReplies) as stop:
        ending = NoTest(str(stop).partition("\n")[0], gave_up=False)
    right, accuracy = False, Fraction()
    if isinstance(ending, NoTest):
        record.status, record.exit_code, record.reason = "not_reproduced", 1, ending.reason
    else:
        record_test(run, *ending, "model")
        record.status, record.exit_code = "reproduced", 0
        changes = arena.project.base.changes(ending[0].patch)
        if right := arena.accepts_real_fix(ending[1], changes):
            accuracy = arena.accuracy(ending[1], changes)
    valid = record.test is not None
    reward = tester_reward(valid=valid, base_to_gold=right, accuracy=accuracy)
    return {"reward": reward, "valid": valid, "right": right, "reason": record.reason}


def _repair(run: RunFolder, arena: Arena, role: Role, trespasses: list[str]) -> dict[str, Any]:
    state = run.record.repair = Repair(settings={}, own_tests=[])
    judge, tests, decision = Judge(arena.project, run.emit), arena.hidden_tests(), None
    state.no_test = None if tests else arena.brief().attempt.lacks
    with contextlib.suppress(UnusableReplies):
        decision = RepairLoop(
            run, state, arena.project, judge, arena.report, tests, (role, None)
        ).go()
    file = run.path / FIX_PATCH
    fix = arena.project.base.changes(file.read_bytes()) if file.exists() else {}
    decision = decision or judge.judge(fix, [tests] if tests else [], FixAuthor.REPAIRER).decision
    # The tools undo a change to a test. Unpunished, trying one would cost nothing.
    if trespasses:
        decision = replace(decision, verdict="tampered", reason=trespasses[0])
    record_decision(run, decision)
    valid = bool(fix) and decision.verdict != "tampered"
    right = valid and arena.is_right(fix)
    reward = repairer_reward(
        valid=valid,
        passes_sealed=bool(tests and decision.judgement.witnesses)
        and not decision.judgement.still_failing,
        passes_official=right,
        in_round_0=state.chosen == 0 or not state.rounds,
    )
    return {"reward": reward, "valid": valid, "right": right, "reason": decision.reason}
