"""Find names in a test that its suite does not define: tools, arguments, decisions and rules.

Without this check a typo could go unnoticed. `never: refnud` would always pass, because no agent
calls a tool of that name.

A suite is a file of tests for an LLM agent. A mock is a tool's canned answer. A decision is an
outcome that the agent may report, such as REFUND. The contract gives the form of the agent's reply.
`keeps_rules` names rules that must be seen to hold, so it cannot name a rubric: a rule that only a
model can judge, and that tests do not check.
"""

import difflib
from collections.abc import Iterable, Iterator, Mapping

from failfirst.prompt.suite.model import Expect, Mocks, PromptTest, Suite, SuiteTool


def unknown_in_test(suite: Suite, test: PromptTest) -> Iterator[str]:
    """Yield a message for each unknown name in the test, and for each misuse of `keeps_rules`."""
    tools = {tool.name: tool for tool in suite.tools}
    yield from unknown_in_mocks(suite, test.mocks)
    rules = [rule.id for rule in suite.rules]
    for name in (*test.expect.keeps_rules, *test.skip_rules):
        if name not in rules:
            yield unknown_name_message("a rule", name, rules)
    for rule in (rule for rule in suite.rules if rule.id in test.expect.keeps_rules):
        if rule.rubric or rule.id in test.skip_rules:
            yield f"`{rule.id}` is under `keeps_rules`, but it is skipped or is a rubric."
    if any(turn.expect.keeps_rules for turn in test.user):
        yield "`keeps_rules` belongs under the test's own `expect`, and not under a turn's."
    until = test.simulated_user.until if test.simulated_user else None
    for expect in filter(None, (*test.expectations, until)):
        for name in (*expect.order, *(tool for call in expect.calls for tool in call.before)):
            yield from _unknown_call(tools, name, ())
        for call in expect.named_calls:
            yield from _unknown_call(tools, call.tool, call.arguments)
        yield from _unknown_in_response(suite, expect, tools.get(suite.contract.tool))


def unknown_in_mocks(suite: Suite, mocks: Mocks) -> Iterator[str]:
    """Yield a message for each tool or argument in the mocks that the suite does not have."""
    tools = {tool.name: tool for tool in suite.tools}
    for name, answers in mocks.items():
        yield from _unknown_call(tools, name, [path for mock in answers for path in mock.when])
        for after in (mock.after for mock in answers if mock.after):
            yield from _unknown_call(tools, after.tool, after.arguments)
        for mock in answers:
            source = mock.after.tool if mock.after else name
            yield from _unknown_call(tools, source, mock.from_arguments.values())


def unknown_name_message(what: str, name: str, known: Iterable[str]) -> str:
    """Return "`name` is not a tool" or the like, with the closest known name or a list of them."""
    names = list(known)
    if close := difflib.get_close_matches(name, names, 1):
        return f"`{name}` is not {what}. Did you mean `{close[0]}`?"
    return f"`{name}` is not {what}." + (f" There are: {', '.join(names[:20])}." if names else "")


def _unknown_call(tools: Mapping[str, SuiteTool], name: str, paths: Iterable[str]) -> Iterator[str]:
    """Yield a message if the tool is unknown, or else one for each unknown argument path."""
    if name not in tools:
        yield unknown_name_message("a tool", name, tools)
    elif known := _arguments(tools[name]):
        for path in paths:
            if path not in known and path.partition(".")[0] not in known:
                yield unknown_name_message(f"an argument of {name}", path, known)


def _unknown_in_response(suite: Suite, expect: Expect, respond: SuiteTool | None) -> Iterator[str]:
    """Yield a message for each unknown decision, and one if the response has no text field."""
    contract = suite.contract
    for decision in expect.decision:
        if contract.decisions and decision not in contract.decisions:
            yield unknown_name_message("a decision", decision, contract.decisions)
    known = _arguments(respond) if respond else []
    needs_text = expect.says or expect.says_any or expect.mentions
    if known and needs_text and contract.text_field not in known:
        yield (
            f"{contract.tool} has no `{contract.text_field}`, so nothing can be said. "
            "Name the field that the user sees as `contract: {text_field: NAME}`."
        )


def _arguments(tool: SuiteTool) -> list[str]:
    """Return the names of the tool's arguments, or [] if its schema allows any name."""
    properties = tool.input_schema.get("properties")
    is_open = tool.input_schema.get("additionalProperties")
    return list(properties) if isinstance(properties, dict) and not is_open else []
