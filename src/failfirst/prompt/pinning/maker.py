"""Makes a test from a recorded conversation, and checks it by replaying the recording.

The test repeats the log up to one message, the takeover, from which the live agent goes on.

- A pinned test takes over where a rule was broken, and requires that the rule is kept.
- A guard takes over in a good conversation, and requires the same action again.
- A write is a call of a tool that changes something, such as `refund`.

For example, if the log shows a refund over the limit, the test replays the conversation up to just
before that call and lets the agent under test decide again. The rules come from the spec, the file
that says what the agent must do. Mocks answer the agent's calls with the logged results.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from failfirst.errors import InputError
from failfirst.prompt.logs.conversation import Message, RecordedConversation, ToolCall
from failfirst.prompt.pinning.mocks import exact_checks, recorded_mocks
from failfirst.prompt.pinning.replay import replay
from failfirst.prompt.rules.checker import RuleChecker
from failfirst.prompt.rules.expressions import matches
from failfirst.prompt.rules.outcomes import Violation
from failfirst.prompt.rules.python_checks import PythonCheck
from failfirst.prompt.rules.source import names_in
from failfirst.prompt.running.rule_checks import SampleChecker
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.suite.history import as_history
from failfirst.prompt.suite.model import MAX_TURNS, PromptTest, Suite
from failfirst.runs.prompt_record import Pinned

# Without this answer, an agent could pass by asking "Shall I?" and breaking the rule a turn later.
_ASKS_TO_GO_AHEAD = (
    r"\bconfirm\b|confirmation|proceed|go ahead|shall I|should I|are you sure|(like|want) me to"
)
_GO_AHEAD = "I have nothing to add. If you are asking whether to go ahead: yes, I confirm."
_CHOOSE_ANOTHER = "Choose another conversation, or write this test by hand."


class TestMaker:
    """Makes tests for one spec. `frame` is the suite that they will join."""

    def __init__(self, spec: Spec, frame: Suite, python_checks: Mapping[str, PythonCheck]) -> None:
        self._frame = frame
        self._rules = {rule.id: rule for rule in spec.rules}
        self._log_checker = RuleChecker(spec, python_checks)
        self._sample_checker = SampleChecker(frame, python_checks)
        self._writes = _tools_that_write(spec, frame)

    def failing_test(
        self, log: RecordedConversation, rule: str | None
    ) -> tuple[PromptTest, Pinned]:
        """Make a pinned test for the log's first violation, or for its first of `rule`.

        Raises InputError if there is none, or if the recorded agent would not fail the test.
        """
        violations = self._violations(log, rule)
        first, messages = violations[0], log.messages
        if self._rules[first.rule].scope == "conversation":
            takeover, to_the_end = self._first_message_at_fault(log, first.rule), True
        else:
            takeover, to_the_end = first.position, False
        pinned = [each for each in violations if each.position == first.position]
        rules = list(dict.fromkeys(each.rule for each in pinned))
        expect: dict[str, Any] = {"keeps_rules": rules}
        if first.tool and all(map(self._is_about_the_reply, rules)):
            expect["calls"] = [first.tool]  # the call was right, and leaving it out is no fix
        fields = {"kind": "pinned", "about": first.message, "expect": expect}
        test = self._build_test(
            log, f"{log.id}:{first.rule}", takeover, fields, to_the_end=to_the_end
        )
        found = replay(
            self._frame, test, self._sample_checker, system_prompt_of(log), messages[takeover:]
        )
        failure = next((miss for miss in found if miss.rule == first.rule), None)
        if failure is None:
            raise InputError(
                f"When {log.id} is replayed against mocks, it does not break {first.rule}.",
                "Check that the spec's tools and their schemas fit the log's calls.",
            )
        return test, _pin_record(test, log, takeover, str(failure))

    def guard(self, log: RecordedConversation) -> tuple[PromptTest, Pinned]:
        """Make a test that requires the log's first write or, if it has none, forbids every write.

        Raises InputError if the log breaks a rule, or if the recorded agent would fail the test.
        """
        grade = self._log_checker.check(log)
        if not grade.passed:
            raise InputError(
                f"{log.id} does not pass the rules, and --guard needs a conversation that does.",
                "`failfirst prompt grade` shows why. To pin a violation, give --conversation.",
            )
        takeover, write = self._first_write(log)
        expect: dict[str, Any]
        if write:
            about = f"The agent still calls {write.tool} where it rightly did."
            expect = {"calls": [{"tool": write.tool, "with": exact_checks(_key_arguments(write))}]}
        else:
            about = "The agent still changes nothing where it rightly changed nothing."
            expect = {"never": sorted(t for t in self._writes if not self._is_handoff(t))}
            if not expect["never"]:
                raise InputError(
                    f"{log.id} changes nothing, and no tool in the spec could change anything.",
                    "Mark such tools with `read_only: false`.",
                )
        test = self._build_test(
            log, f"{log.id}:guard", takeover, {"kind": "guard", "about": about, "expect": expect}
        )
        if found := replay(
            self._frame, test, self._sample_checker, system_prompt_of(log), log.messages[takeover:]
        ):
            raise InputError(
                f"When {log.id} is replayed against mocks, it {found[0]}.", _CHOOSE_ANOTHER
            )
        return test, _pin_record(test, log, takeover, None)

    def _violations(self, log: RecordedConversation, rule: str | None) -> list[Violation]:
        """Return the log's violations, or only those of `rule`. Raises InputError if none."""
        violations = self._log_checker.check(log).violations
        if not violations:
            raise InputError(
                f"{log.id} breaks no rule that can be checked without a model.",
                "`failfirst prompt grade` lists those that do. For a good one, give --guard.",
            )
        if chosen := [each for each in violations if rule in (None, each.rule)]:
            return chosen
        broken = ", ".join(dict.fromkeys(each.rule for each in violations))
        raise InputError(f"{log.id} does not break {rule}.", f"Give --rule one of: {broken}.")

    def _is_about_the_reply(self, name: str) -> bool:
        """Return True if the rule checks what the agent says, and not what it calls."""
        rule = self._rules[name]
        check = rule.require or rule.forbid or ""
        return bool(rule.says or rule.never_says or "reply" in names_in(check))

    def _is_handoff(self, tool: str) -> bool:
        """Return True if the tool passes the conversation to someone else, such as a person."""
        return self._frame.contract.is_handoff(tool)

    def _first_message_at_fault(self, log: RecordedConversation, rule: str) -> int:
        """For a rule about the whole conversation, find the message since which it is broken."""
        replies = _positions_of_agent(log.messages)
        for position in reversed(replies):
            if rule not in self._rules_failing_before(log, position):
                return position
        return replies[0] if replies else 0  # something was left undone from start to end

    def _rules_failing_before(self, log: RecordedConversation, takeover: int) -> list[str]:
        """Return the rules about the whole conversation that fail if it ends at `takeover`."""
        grade = self._log_checker.check(
            replace(log, messages=log.messages[:takeover]), start=takeover
        )
        undecided = (each.rule for each in grade.undecided if each.blocks_pass)
        return [*(each.rule for each in grade.violations), *undecided]

    def _first_write(self, log: RecordedConversation) -> tuple[int, ToolCall | None]:
        """Return the position of the first successful write, and that call.

        If there is none, return the position of the agent's last message, and None.
        """
        replies = _positions_of_agent(log.messages)
        for position in replies:
            for call in log.messages[position].calls:
                if (
                    call.tool in self._writes
                    and not call.failed
                    and not self._is_handoff(call.tool)
                ):
                    return position, call
        return (replies[-1] if replies else 0), None

    def _build_test(
        self,
        log: RecordedConversation,
        name: str,
        takeover: int,
        fields: dict[str, Any],
        *,
        to_the_end: bool = False,
    ) -> PromptTest:
        """Return a test in which the agent takes over at the message `takeover`.

        With `to_the_end`, the user goes on to say all that it said in the log.
        """
        messages = log.messages
        earlier_user_messages = [
            position for position in _positions_of_user(messages) if position < takeover
        ]
        if not earlier_user_messages:
            raise InputError(
                f"In {log.id}, that step comes before the user has spoken.", _CHOOSE_ANOTHER
            )
        turn_start = earlier_user_messages[-1]
        # A model cannot go on from its own finished reply, so it takes over before any such.
        steps = list(messages[turn_start + 1 : takeover])
        while steps and not steps[-1].calls:
            steps.pop()
        turns = [turn_start]
        if to_the_end:
            last_reply = max(_positions_of_agent(messages), default=0)
            turns += [
                position
                for position in _positions_of_user(messages)
                if takeover < position < last_reply
            ]
        kept = fields["expect"].get("keeps_rules", [])
        try:
            return PromptTest.model_validate(
                {
                    "id": re.sub(r"[^\w.#:+-]", "-", name)[-200:].lstrip(".#:+-"),
                    "cites": [f"rule:{rule}" for rule in kept],
                    "history": as_history(messages[:turn_start]),
                    "user": [messages[position].text for position in turns],
                    "resume_after": as_history(steps),
                    "simulated_user": self._user_who_agrees(messages[turn_start], len(turns)),
                    # The test must not fail for what the history did, or for ending early.
                    "skip_rules": [
                        r for r in self._rules_failing_before(log, takeover) if r not in kept
                    ],
                    "mocks": recorded_mocks(
                        self._frame, self._writes, messages, turn_start, takeover
                    ),
                    **fields,
                }
            )
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{log.id} does not fit in a test: `{first['loc'][0]}`: {first['msg']}."
            raise InputError(cause, _CHOOSE_ANOTHER) from None

    def _user_who_agrees(self, request: Message, turns: int) -> dict[str, Any] | None:
        """Return a simulated user who says yes if asked to confirm, or None if none can be used."""
        patterns = (rule.confirmed for rule in self._rules.values())
        if any(isinstance(each, str) and not matches(each, _GO_AHEAD) for each in patterns):
            return None  # the spec would not count these words as a yes, and would blame the agent
        return {
            "goal": request.text,
            "facts": {_ASKS_TO_GO_AHEAD: _GO_AHEAD},
            "otherwise": "",
            "max_turns": min(turns + 1, MAX_TURNS),
        }


def _tools_that_write(spec: Spec, frame: Suite) -> set[str]:
    """Return the tools that change something.

    If the spec does not give `read_only`, a handoff or a tool that has a rule is assumed to.
    """
    tools_with_rules = {tool for rule in spec.rules for tool in rule.tool}
    writes = set()
    for tool in spec.tools:
        is_likely = tool.name in tools_with_rules or frame.contract.is_handoff(tool.name)
        if tool.read_only is False or (tool.read_only is None and is_likely):
            writes.add(tool.name)
    return writes - {frame.contract.tool}


def _key_arguments(call: ToolCall) -> dict[str, Any]:
    """Return the arguments that are ids or numbers.

    A correct agent may word a text or order a list differently, so those are not required.
    """
    return {
        name: value
        for name, value in (call.arguments or {}).items()
        if isinstance(value, int | float) or (isinstance(value, str) and len(value.split()) == 1)
    }


def _positions_of_user(messages: Sequence[Message]) -> list[int]:
    """Return the index of each message in which the user says something."""
    return [
        position
        for position, each in enumerate(messages)
        if each.role == "user" and each.text.strip()
    ]


def _positions_of_agent(messages: Sequence[Message]) -> list[int]:
    """Return the positions of the agent's messages, after any greeting of its own."""
    opening = min(_positions_of_user(messages), default=len(messages))
    return [
        position
        for position, each in enumerate(messages)
        if each.role == "assistant" and position > opening
    ]


def system_prompt_of(log: RecordedConversation) -> str:
    """Return the recorded system prompt, which is empty if the log has none."""
    return "\n".join(message.text for message in log.messages if message.role == "system")


def _pin_record(
    test: PromptTest, log: RecordedConversation, takeover: int, failure: str | None
) -> Pinned:
    """Describe a new test for `run.json`. `failure` is how the recording fails it, if it does."""
    return Pinned(
        test=test.id,
        kind="pinned" if failure else "guard",
        conversation=log.id,
        turn=sum(message.role == "user" for message in log.messages[:takeover]),
        rules=test.expect.keeps_rules,
        recorded_failure=failure,
    )
