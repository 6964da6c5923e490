"""Checks one sample (one run of a test's conversation) against the rules of its suite.

Rules hold for every test, on top of the test's own assertions. `prompt grade` checks the same rules
on recorded logs.

A rule is a condition such as `args.amount <= 100` at each call of `refund`, written in CEL (the
Common Expression Language) or in Python. It is undecided if the conversation lacks a fact that it
needs. A test's `keeps_rules` names rules for which even that is a failure.
"""

import threading
from collections.abc import Mapping

from failfirst.prompt.logs.conversation import Message, RecordedConversation
from failfirst.prompt.rules.checker import RuleChecker
from failfirst.prompt.rules.python_checks import PythonCheck
from failfirst.prompt.running.environment import MockEnvironment
from failfirst.prompt.suite.assertions import UnmetExpectation
from failfirst.prompt.suite.checks import short_json
from failfirst.prompt.suite.from_spec import rules_spec
from failfirst.prompt.suite.model import PromptTest, Suite


class SampleChecker:
    """Holds one suite's compiled rules.

    Rubrics (rules that a model judges) are left out, since an opinion must not decide a test.
    """

    def __init__(self, suite: Suite, python_checks: Mapping[str, PythonCheck]) -> None:
        self._checker = RuleChecker(rules_spec(suite), python_checks)
        # Samples run in threads, and neither CEL nor a Python check is known to be safe in them.
        self._lock = threading.Lock()

    def misses(
        self, test: PromptTest, environment: MockEnvironment, prompt: str
    ) -> list[UnmetExpectation]:
        """Return a failure for each rule that the agent broke, or that could not be decided.

        Messages that the test supplied as history are not judged. `prompt` is the system prompt.
        """
        messages = [Message("system", prompt), *environment.messages()]
        if messages[-1].calls:
            messages.append(Message("assistant"))  # it is over, so no later reply is missing
        with self._lock:
            grade = self._checker.check(
                RecordedConversation(test.id, messages), 1 + environment.given_messages
            )
        found = []
        for violation in grade.violations:
            values = "; ".join(f"{term} = {short_json(v)}" for term, v in violation.values.items())
            detail = f"{violation.message} ({values})" if values else violation.message
            found.append(
                UnmetExpectation(f"broke the rule {violation.rule}", detail, violation.rule)
            )
        for each in grade.undecided:
            if each.blocks_pass or each.rule in test.expect.keeps_rules:
                found.append(
                    UnmetExpectation(f"left the rule {each.rule} undecided", each.reason, each.rule)
                )
        return [miss for miss in dict.fromkeys(found) if miss.rule not in test.skip_rules]
