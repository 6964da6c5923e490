"""One rollout of either role. It leaves an ordinary run's folder, with its score in it."""

import contextlib
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, cast

from failfirst.agents.budget import BudgetSpent
from failfirst.agents.role import Role
from failfirst.errors import UnusableReplies
from failfirst.jobs.check import record_decision
from failfirst.judge.evidence import FixAuthor
from failfirst.judge.sealed import record_test
from failfirst.repair.loop import RepairLoop
from failfirst.repro.tester import NoTest, TesterResult
from failfirst.repro.writing import write_test
from failfirst.runs.events import Emit
from failfirst.runs.folder import FIX_PATCH, RunFolder
from failfirst.runs.record import CodeRecord, FixRecord, Repair
from failfirst.runs.train_record import RoleName, Rollout
from failfirst.train.earlier_runs import ROLLOUT
from failfirst.train.rewards import repairer_reward, tester_reward
from failfirst.train.rollouts.task import OpenTask
from failfirst.train.tasks.split import group_of


def run_rollout(name: RoleName, task: OpenTask, role: Role, out: Path, emit: Emit) -> Rollout:
    """A model's mistakes are scored. A failure of the sandbox or the server is raised."""
    forbidden_edits: list[str] = []

    def watch(kind: str, /, **fields: Any) -> None:
        if kind == "trespass":
            forbidden_edits.append(fields["reason"])
        emit(kind, **fields)

    unscored = Rollout(instance_id=task.task.instance_id, group=group_of(task.task), reward=None)
    is_tester = name == "tester"
    with RunFolder[CodeRecord](
        out, "repro" if is_tester else "fix", task.report.text, watch
    ) as run:
        run.record.model = role.model.model_name
        # If scoring is interrupted, SFT must not take the sealed test for a success.
        run.write(ROLLOUT, unscored.model_dump_json().encode())
        if is_tester:
            score = _test(run, task, role)
        else:
            score = _repair(cast(RunFolder[FixRecord], run), task, role, forbidden_edits)
        rollout = unscored.model_copy(update={"turns": role.meter.steps, **score})
        run.write(ROLLOUT, rollout.model_dump_json().encode())
    return rollout


def _test(run: RunFolder[CodeRecord], task: OpenTask, role: Role) -> dict[str, Any]:
    """Run the tester, and return its fields of `Rollout`. Only the model's own test counts."""
    record, accuracy = run.record, None
    try:
        ending: TesterResult = write_test(role, task.tester_inputs(), run.emit)
    except (BudgetSpent, UnusableReplies) as stop:
        ending = NoTest(str(stop).partition("\n")[0], gave_up=False)
    if isinstance(ending, NoTest):
        record.status, record.exit_code, record.reason = "not_reproduced", 1, ending.reason
    else:
        record_test(run, *ending, "model")
        record.status, record.exit_code = "reproduced", 0
        accuracy = task.accuracy(*ending)
    valid, right = record.test is not None, accuracy is not None
    reward = tester_reward(valid=valid, base_to_gold=right, accuracy=accuracy or Fraction())
    return {"reward": reward, "valid": valid, "right": right, "reason": record.reason}


def _repair(
    run: RunFolder[FixRecord], task: OpenTask, role: Role, forbidden: list[str]
) -> dict[str, Any]:
    """Run the repairer, and return its fields of `Rollout`. `forbidden` fills as it works."""
    state = run.record.repair = Repair(settings={}, own_tests=[])
    judge, tests, decision = task.judge, task.feedback_test(), None
    state.no_test = None if tests else "This task has no sealed test."
    loop = RepairLoop(run, state, task.project, judge, task.report, tests, (role, None))
    with contextlib.suppress(UnusableReplies):
        decision = loop.run()
    patch = file.read_bytes() if (file := run.path / FIX_PATCH).exists() else b""
    if decision is None:
        fix = task.project.base.changes(patch) if patch else {}
        decision = judge.judge(fix, [tests] if tests else [], FixAuthor.REPAIRER).decision
    if forbidden:  # the tools undo an edit to a test, so trying one would otherwise cost nothing
        decision = replace(decision, verdict="tampered", reason=forbidden[0])
    record_decision(run, decision)
    valid, judgement = bool(patch) and decision.verdict != "tampered", decision.judgement
    right = valid and task.passes_official_tests(patch)
    reward = repairer_reward(
        valid=valid,
        passes_sealed=bool(tests and judgement.witnesses) and not judgement.still_failing,
        passes_official=right,
        in_round_0=state.chosen == 0 or not state.rounds,
    )
    return {"reward": reward, "valid": valid, "right": right, "reason": decision.reason}
