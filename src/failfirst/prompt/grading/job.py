"""`failfirst prompt grade`: reads logs, and checks each conversation against a spec's rules.

Conversations are handled one at a time, so the logs may be larger than memory.

The logs are recorded conversations of an LLM agent. The spec is the YAML file that says what the
agent must do, with rules such as "a refund is at most the order's total". A conversation's grade
lists the rules that it broke, and those that could not be decided from the log.
"""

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
    """Receives each outcome as soon as it is known, to print it or to store it."""

    def add_grade(self, conversation_id: str, grade: Grade) -> None:
        """Take the grade of one conversation."""

    def add_unreadable(self, unreadable: Unreadable) -> None:
        """Take a part of the logs that could not be read."""


def make_checker(
    checked: CheckedSpec, settings: Mapping[str, Any], emit: Emit, *, allow_python: bool
) -> RuleChecker:
    """Return the checker for a spec's rules. Raises InputError if it could check none.

    It loads any Python checks. It connects to a model only if one is named and the spec has a
    rubric, which is a rule in plain words for a model to judge.
    """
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
    """Grade each conversation, pass the grade to every listener, and return the totals."""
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
