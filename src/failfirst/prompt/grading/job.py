"""Grade logs from end to end, one conversation at a time."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from failfirst.errors import InputError
from failfirst.prompt.grading.totals import Totals
from failfirst.prompt.inputs import CheckedSpec
from failfirst.prompt.logs.reading import Unreadable, read_logs
from failfirst.prompt.rules.checker import RuleChecker
from failfirst.prompt.rules.outcomes import Grade
from failfirst.prompt.rules.python_checks import load_python_checks
from failfirst.runs.events import Emit


class GradeListener(Protocol):
    """Takes each outcome as soon as it is known."""

    def add_grade(self, conversation_id: str, grade: Grade) -> None: ...

    def add_unreadable(self, unreadable: Unreadable) -> None: ...


def make_checker(
    checked: CheckedSpec, settings: Mapping[str, Any], emit: Emit, *, allow_python: bool
) -> RuleChecker:
    """Load a spec's Python checks, and connect to a model if one is named and a rule needs it."""
    rules = checked.spec.rules
    python_checks = load_python_checks(rules, checked.path.parent, allowed=allow_python)
    judge = None
    if any(rule.rubric for rule in rules):
        from failfirst.prompt.rules.model_session import open_session
        from failfirst.prompt.rules.rubric import ModelJudge

        if session := open_session(settings, emit):
            judge = ModelJudge(session.name, session)
    checker = RuleChecker(checked.spec, python_checks, judge)
    if not checker.rules:
        cause = f"Every rule in {checked.path} is a rubric, and no model is named to judge them."
        raise InputError(cause, "Give --model.")
    return checker


def grade_logs(
    logs: Sequence[Path], checker: RuleChecker, listeners: Sequence[GradeListener]
) -> Totals:
    """Give each conversation's grade to every report, and return the counts."""
    totals = Totals()
    for item in read_logs(logs):
        if isinstance(item, Unreadable):
            totals.unreadable += 1
            for listener in listeners:
                listener.add_unreadable(item)
        else:
            grade = checker.check(item)
            totals.add(grade)
            for listener in listeners:
                listener.add_grade(item.id, grade)
    return totals
