"""`grade_logs`: checks an agent's recorded conversations against a spec's rules, from Python.

A spec is a YAML file that says what the agent must do. A rule is a condition that every
conversation must meet, such as "a refund is at most the order's total". A rubric is a rule in plain
words, which a model has to judge.
"""

import json
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Unpack

from failfirst.api.prompts import ModelOptions, StrPath, check_model_options
from failfirst.errors import InputError
from failfirst.prompt.grading import job
from failfirst.prompt.inputs import checked_rules
from failfirst.prompt.logs.reading import Unreadable
from failfirst.prompt.rules.outcomes import Grade, Undecided, Violation
from failfirst.runs.events import discard
from failfirst.runs.wording import plain_lines

_SHOWN = 10


@dataclass(frozen=True, kw_only=True)
class GradedConversation:
    """How one conversation did. It is undecided if the log lacks a fact that a rule needs."""

    id: str
    status: Literal["passed", "failed", "undecided"]
    violations: tuple[Violation, ...] = field(hash=False)
    """Each has `rule`, `turn`, `tool`, `message`, `values`, `position` and `opinion_of`."""
    undecided: tuple[Undecided, ...]
    """Each has `rule`, `turn`, `tool`, `reason` and `blocks_pass`."""

    def __str__(self) -> str:
        """Return the status and the id, followed by each broken or undecided rule."""
        lines = [f"{self.status.upper()} {self.id}"]
        for violation in self.violations:
            opinion = f" (the opinion of {violation.opinion_of})" if violation.opinion_of else ""
            lines.append(f"  turn {violation.turn}: {violation.rule}{opinion}: {violation.message}")
            for term, value in violation.values.items():
                lines.append(f"      {term} = {json.dumps(value, ensure_ascii=False)}")
        for each in self.undecided:
            lines.append(f"  turn {each.turn}: {each.rule} is undecided: {each.reason}")
        return plain_lines(lines)


@dataclass(frozen=True, kw_only=True)
class LogGrades:
    """What `grade_logs` returns. It is truthy if the command would exit with 0."""

    passed: bool
    reason: str | None
    """None if every conversation passed."""
    conversations: tuple[GradedConversation, ...] = field(repr=False)
    unreadable: tuple[str, ...] = field(repr=False)
    """The place of each part of the logs that was not graded, with the reason."""

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        """Return the outcome and the first few problems, with failed conversations first."""
        not_passed = [each for each in self.conversations if each.status != "passed"]
        not_passed.sort(key=lambda each: each.status != "failed")
        problems = [*map(str, not_passed), *(plain_lines([each]) for each in self.unreadable)]
        lines = [self.reason or "Every conversation passed.", *problems[:_SHOWN]]
        if len(problems) > _SHOWN:
            lines.append(f"... and {len(problems) - _SHOWN:,} more.")
        return "\n".join(lines)

    def assert_passed(self) -> None:
        """Raise an AssertionError that shows each broken rule, with its turn and its values."""
        __tracebackhide__ = True  # pytest then points at the caller's line
        if not self.passed:
            raise AssertionError(str(self))


@dataclass
class _Collector:
    """A listener for the grading job that keeps every outcome in memory."""

    conversations: list[GradedConversation] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)

    def add_grade(self, conversation_id: str, grade: Grade) -> None:
        """Keep one conversation's grade."""
        graded = GradedConversation(
            id=conversation_id,
            status=grade.status,
            violations=tuple(grade.violations),
            undecided=tuple(grade.undecided),
        )
        self.conversations.append(graded)

    def add_unreadable(self, unreadable: Unreadable) -> None:
        """Keep the place of a part that could not be read, with the reason."""
        self.unreadable.append(f"{unreadable.place}: not graded: {unreadable.reason}.")


def grade_logs(
    logs: StrPath | Sequence[StrPath],
    *,
    spec: StrPath,
    allow_python: bool = False,
    **options: Unpack[ModelOptions],
) -> LogGrades:
    """Check recorded conversations against a spec's rules, as `failfirst prompt grade` does.

    `logs` names files or folders. Only rubrics need a `model`; without one they get a warning.

    Raises InputError if the spec is wrong or the logs are empty, and ModelError if the model fails.
    """
    check_model_options(options)
    paths = [logs] if isinstance(logs, str | os.PathLike) else logs
    checked = checked_rules(Path(spec))
    checker = job.make_checker(checked, options, discard, allow_python=allow_python)
    if checker.not_run:
        names = ", ".join(checker.not_run)
        warnings.warn(f"These rubrics need a model, and are not checked: {names}.", stacklevel=2)
    collector = _Collector()
    totals = job.grade_logs([Path(path) for path in paths], checker, [collector])
    exit_code, reason, next_step = totals.answer()
    if not totals.graded and not totals.unreadable:
        raise InputError(str(reason), str(next_step))
    if warning := totals.unlisted_tools_warning():
        warnings.warn(warning, stacklevel=2)
    return LogGrades(
        passed=exit_code == 0,
        reason=reason,
        conversations=tuple(collector.conversations),
        unreadable=tuple(collector.unreadable),
    )
