"""Checks a conversation against the rules of a spec, and returns its grade.

Each rule is checked at moments: at each tool call, at each reply, or once at the end. There it
holds, is broken (a violation), or is undecided because the log lacks a fact that it needs.

A spec is the YAML file that says what an LLM agent must do. A rule looks like `{tool: refund,
require: args.amount <= 100}`; `model.py` describes its keys. A rubric is a rule in plain words,
which a model (the judge) decides. A response is a reply that the agent gives by calling the tool
`respond`.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Protocol

from failfirst.prompt.logs.conversation import RecordedConversation
from failfirst.prompt.logs.responses import text_field_among, with_response_as_text
from failfirst.prompt.rules.confirmation import is_confirmed
from failfirst.prompt.rules.expressions import Evaluator, Expressions, matches
from failfirst.prompt.rules.functions import called
from failfirst.prompt.rules.model import Rule
from failfirst.prompt.rules.moments import MissingFact, Moment, NotChecked, moments_of
from failfirst.prompt.rules.outcomes import Grade, Undecided, Violation
from failfirst.prompt.rules.python_checks import PythonCheck, run_python_check
from failfirst.prompt.rules.source import terms_in
from failfirst.prompt.spec.model import RESPOND, Spec

_MAX_VALUE_CHARS = 300
_MAX_VALUES = 12
_MAX_DEPTH = 3


class RubricJudge(Protocol):
    """A model that judges rules written in plain words."""

    @property
    def name(self) -> str:
        """The model's name, which is shown beside each of its opinions."""

    def judge(self, rubric: str, moment: Moment) -> tuple[bool, str]:
        """Return whether the rubric is met, and why.

        Raises MissingFact if the model cannot tell from the log.
        """


@dataclass(frozen=True)
class _CheckAnswer:
    """Whether a rule's check holds, and the values to show the user if it does not."""

    holds: bool
    values: dict[str, Any] = field(default_factory=dict)


class RuleChecker:
    """Holds a spec's compiled rules. Make one, and use it for many conversations.

    The spec must have passed lint. `python_checks` comes from `load_python_checks`, and a Python
    rule with no function there is undecided. With no `judge`, rubric rules are left out.
    """

    def __init__(
        self,
        spec: Spec,
        python_checks: Mapping[str, PythonCheck] | None = None,
        judge: RubricJudge | None = None,
    ) -> None:
        self.rules = [rule for rule in spec.rules if judge or not rule.rubric]
        self.not_run = [rule.id for rule in spec.rules if rule.rubric and not judge]
        """The ids of the rules that need a model. Tell the user that they were not checked."""
        self._if_unknown = spec.defaults.if_unknown
        self._skips_failed_calls = spec.defaults.skip_failed_calls
        self._expressions = Expressions(spec.definitions)
        self._python_checks = python_checks or {}
        self._judge = judge
        self._tools = set(spec.tools_by_name)
        has_respond = RESPOND in spec.tools_by_name
        self._text_field = text_field_among(spec.response_fields) if has_respond else None

    def check(self, conversation: RecordedConversation, start: int = 0) -> Grade:
        """Return the violations, and the places where a rule could not be decided.

        The messages before the index `start` are known to the rules, and are not judged.
        """
        if text_field := self._text_field:
            messages = [
                with_response_as_text(m, RESPOND, text_field) for m in conversation.messages
            ]
            conversation = replace(conversation, messages=messages)
        try:
            moments = [each for each in moments_of(conversation) if each.position >= start]
        except MissingFact as unknown:
            return Grade(
                undecided=[Undecided(r.id, 0, None, str(unknown), True) for r in self.rules]
            )
        grade = Grade()
        for moment in moments:
            call = moment.call
            if call and self._tools and call.tool not in self._tools:
                grade.unlisted_tools.add(call.tool)
            if self._skips_failed_calls and call and call.failed and not call.unmocked:
                continue
            evaluator = Evaluator(self._expressions, moment)
            for rule in self.rules:
                if _is_checked_at(rule, moment):
                    self._check_rule(rule, moment, evaluator, grade)
        return grade

    def _check_rule(self, rule: Rule, moment: Moment, evaluator: Evaluator, grade: Grade) -> None:
        """Add the outcome of one rule at one moment to `grade`."""
        unsure_if_it_applies = None
        try:
            if rule.when and not evaluator.is_true(rule.when):
                return
        except MissingFact as unknown:
            unsure_if_it_applies = unknown  # this matters only if the check fails
        if rule.id not in grade.applied:
            grade.applied.append(rule.id)
        try:
            answer = self._run_check(rule, moment, evaluator)
        except MissingFact as unknown:
            self._add_missing_fact(rule, moment, unknown, grade)
            return
        if answer.holds:
            return
        if unsure_if_it_applies:
            self._add_missing_fact(rule, moment, unsure_if_it_applies, grade)
        else:
            values = answer.values | _values_in(rule, evaluator)
            grade.violations.append(self._violation(rule, moment, values))

    def _run_check(self, rule: Rule, moment: Moment, evaluator: Evaluator) -> _CheckAnswer:
        """Run the rule's one check. Raises MissingFact."""
        if rule.require:
            return _CheckAnswer(evaluator.is_true(rule.require))
        if rule.forbid:
            return _CheckAnswer(not evaluator.is_true(rule.forbid))
        if rule.after:
            missing = [tool for tool in rule.after if not called(moment, tool)]
            return _CheckAnswer(not missing, {"not called before": missing})
        if rule.confirmed:
            pattern = rule.confirmed if isinstance(rule.confirmed, str) else None
            values = {"user_message": moment.value("user_message")}
            return _CheckAnswer(is_confirmed(moment, pattern), values)
        if pattern := rule.says or rule.never_says:
            reply = moment.value("reply")
            holds = matches(pattern, reply) == bool(rule.says)
            return _CheckAnswer(holds, {"pattern": pattern, "reply": reply})
        if rule.python:
            if rule.python not in self._python_checks:
                raise NotChecked("Python checks run only with --allow-python")
            function = self._python_checks[rule.python]
            return _CheckAnswer(run_python_check(function, evaluator.known_values()))
        assert rule.rubric is not None
        assert self._judge is not None
        holds, reason = self._judge.judge(rule.rubric, moment)
        return _CheckAnswer(holds, {"the model's reason": reason})

    def _add_missing_fact(
        self, rule: Rule, moment: Moment, unknown: MissingFact, grade: Grade
    ) -> None:
        """Record a rule that could not be decided, in the way that its `if_unknown` asks for."""
        reason = str(unknown)
        choice = "fail" if isinstance(unknown, NotChecked) else rule.if_unknown or self._if_unknown
        if choice == "violation":
            grade.violations.append(self._violation(rule, moment, {"unknown": reason}))
        else:
            blocks_pass = choice == "fail"
            tool = _tool_at(moment)
            grade.undecided.append(Undecided(rule.id, moment.turn, tool, reason, blocks_pass))

    def _violation(self, rule: Rule, moment: Moment, values: dict[str, Any]) -> Violation:
        """Describe a broken rule, with shortened copies of the values that show it."""
        if moment.call and not any("args" in term for term in values):
            values = values | {"args": moment.call.arguments}
        return Violation(
            rule=rule.id,
            turn=moment.turn,
            tool=_tool_at(moment),
            message=" ".join((rule.text or rule.quote or _describe_rule(rule)).split()),
            values={term: _shortened(value) for term, value in values.items()},
            position=moment.position,
            opinion_of=self._judge.name if rule.rubric and self._judge else None,
        )


def _is_checked_at(rule: Rule, moment: Moment) -> bool:
    """Return True if the rule's `tool` or `each` selects this moment."""
    if rule.scope != moment.scope:
        return False
    # A response is a reply, so it is a call only to a rule that names its tool.
    return _tool_at(moment) in rule.tool if rule.tool else not moment.is_response


def _tool_at(moment: Moment) -> str | None:
    """Return the name of the tool that is called at this moment, or None if it is no call."""
    return moment.call.tool if moment.call else None


def _values_in(rule: Rule, evaluator: Evaluator) -> dict[str, Any]:
    """Return the value of each term in the rule's expressions, the check's first."""
    values: dict[str, Any] = {}
    for source in reversed(rule.expressions.values()):
        for term in terms_in(source):
            # A term that uses a loop variable does not compile by itself.
            with suppress(MissingFact):
                if len(values) < _MAX_VALUES:
                    values[term] = evaluator.evaluate(term)
    return values


def _describe_rule(rule: Rule) -> str:
    """Describe a rule that has no `text`, by listing its keys as they were written."""
    keys = rule.model_dump(exclude_defaults=True, exclude={"id", "tool", "each", "if_unknown"})
    return "; ".join(f"{key}: {value}" for key, value in keys.items())


def _shortened(value: Any, depth: int = 0) -> Any:
    """Return JSON data of a bounded size. Dates become text, and so does infinity."""
    if isinstance(value, dict | list) and depth == _MAX_DEPTH:
        return "..."
    if isinstance(value, dict):
        kept = islice(value.items(), _MAX_VALUES)
        more = {"...": f"{len(value) - _MAX_VALUES} more"} if len(value) > _MAX_VALUES else {}
        return {_shortened(str(key)): _shortened(item, depth + 1) for key, item in kept} | more
    if isinstance(value, list):
        rest = [f"... {len(value) - _MAX_VALUES} more"] if len(value) > _MAX_VALUES else []
        return [_shortened(item, depth + 1) for item in value[:_MAX_VALUES]] + rest
    if value is None or (isinstance(value, int | float) and math.isfinite(value)):
        return value
    text = str(value)
    return text if len(text) <= _MAX_VALUE_CHARS else f"{text[:_MAX_VALUE_CHARS]}..."
