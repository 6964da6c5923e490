"""Checks a sample against the rules of its suite."""

import threading
from collections.abc import Mapping

from failfirst.prompt.logs.conversation import Message, RecordedConversation
from failfirst.prompt.rules.checker import RuleChecker
from failfirst.prompt.rules.python_checks import PythonCheck
from failfirst.prompt.running.environment import MockEnvironment
from failfirst.prompt.suite.assertions import Miss
from failfirst.prompt.suite.checks import shown
from failfirst.prompt.suite.frame import rules_spec
from failfirst.prompt.suite.model import PromptTest, Suite


class SampleChecker:
    """Holds one suite's compiled rules. Rubrics are left out, since an opinion decides no test."""

    def __init__(self, suite: Suite, python_checks: Mapping[str, PythonCheck]) -> None:
        self._checker = RuleChecker(rules_spec(suite), python_checks)
        # Samples run in threads, and neither CEL nor a Python check is known to be safe in them.
        self._lock = threading.Lock()

    def misses(self, test: PromptTest, environment: MockEnvironment, prompt: str) -> list[Miss]:
        """Return the rules that the agent broke or left undecided. The history is not judged."""
        messages = [Message("system", prompt), *environment.messages()]
        if messages[-1].calls:
            messages.append(Message("assistant"))  # it is over, so no later reply is missing
        with self._lock:
            grade = self._checker.check(
                RecordedConversation(test.id, messages), 1 + environment.given_messages
            )
        found = []
        for violation in grade.violations:
            values = "; ".join(f"{term} = {shown(v)}" for term, v in violation.values.items())
            detail = f"{violation.message} ({values})" if values else violation.message
            found.append(Miss(f"broke the rule {violation.rule}", detail, violation.rule))
        for each in grade.undecided:
            if each.blocks_pass or each.rule in test.expect.keeps_rules:
                found.append(Miss(f"left the rule {each.rule} undecided", each.reason, each.rule))
        return [miss for miss in dict.fromkeys(found) if miss.rule not in test.skip_rules]
