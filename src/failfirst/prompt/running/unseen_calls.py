"""Warns when the user's own agent may be calling tools without telling failfirst.

A test such as "never calls `refund`" would then pass whatever the agent did.
"""

from collections.abc import Sequence

from failfirst.prompt.running.samples import SampledTest
from failfirst.prompt.suite.model import PromptTest

NO_CALL_SEEN = "failfirst saw no tool call from this agent in any test."
_IDS_SHOWN = 5


def unseen_calls_warning(sampled_tests: Sequence[SampledTest]) -> str | None:
    """Return a warning if tests that forbid calls passed, and no sample shows any call at all."""
    samples = [sample for sampled in sampled_tests for sample in sampled.samples]
    if any(turn.calls for sample in samples for turn in sample.trace):
        return None
    ids = [
        sampled.test.id
        for sampled in sampled_tests
        if sampled.passed and _forbids_calls(sampled.test)
    ]
    if not ids:
        return None
    shown = ", ".join(ids[:_IDS_SHOWN]) + (", ..." if len(ids) > _IDS_SHOWN else "")
    return (
        f"{NO_CALL_SEEN} If it runs tools of its own and does not report them, a check that "
        f"forbids a call cannot fail. These tests have one: {shown}. "
        "docs/agents.md shows how to report calls."
    )


def _forbids_calls(test: PromptTest) -> bool:
    """Return True if any assertion of the test limits which tools may be called, or how often."""
    for expect in test.expectations:
        if expect.never or expect.no_other_calls or expect.max_calls is not None:
            return True
        if any(call.times == 0 for call in expect.calls):
            return True
    return False
