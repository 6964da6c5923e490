"""Demands of a test that no agent could meet, given its tools and its mocks."""

from collections.abc import Iterator
from decimal import Decimal

from failfirst.prompt.suite.checks import Check, Checks, shown
from failfirst.prompt.suite.history import past_results, words_of_user
from failfirst.prompt.suite.model import Expect, PromptTest, Suite, Tool
from failfirst.prompt.suite.numbers import numbers_in, numbers_stated, ungrounded
from failfirst.prompt.suite.schemas import misfit


def impossible_demands(frame: Suite, test: PromptTest, spec_text: str) -> Iterator[str]:
    """Yield a sentence for each demand that cannot be met.

    `spec_text` stands in for the system prompt, which is not known when a test is sealed.
    """
    tools = {tool.name: tool for tool in frame.tools}
    respond = tools.get(frame.contract.tool)
    for turn, expect in enumerate(test.expectations, 1):
        for call in (call for call in expect.calls if call.times != 0):
            yield from _unmeetable_checks(call.arguments, tools.get(call.tool))
        yield from _unmeetable_checks(expect.fields, respond)
        if expect.decision:
            decision = Check(one_of=list(expect.decision))
            yield from _unmeetable_checks({"decision": decision}, respond)
        for name in frame.contract.required:
            if name in expect.fields and expect.fields[name].present is False:
                yield f"It wants no `{name}`, which every response must have."
        if expect.grounded:
            yield from _baseless_numbers(expect, _sources(frame, test, turn, expect, spec_text))


def _unmeetable_checks(checks: Checks, tool: Tool | None) -> Iterator[str]:
    for path, check in checks.items():
        values = check.one_of if check.equals is None else [check.equals]
        if _contradicts_itself(check):
            yield f"It wants {path} to be {check}, and no value is."
        elif tool and values:
            problems = [_schema_problem(tool, path, value) for value in values]
            if all(problems):
                yield f"It wants {path} to be {check}, which `{tool.name}` refuses: {problems[0]}."
        elif tool and check.present is False and path in _required_arguments(tool):
            yield f"It wants no `{path}`, which `{tool.name}` requires."


def _contradicts_itself(check: Check) -> bool:
    values = check.one_of if check.equals is None else [check.equals]
    if values is not None:
        return not any(map(check.holds, values))
    if check.at_least is not None and check.at_most is not None:
        return check.at_least > check.at_most
    return check.contains is not None and check.contains == check.lacks


def _required_arguments(tool: Tool) -> list[object]:
    required = tool.input_schema.get("required")
    return list(required) if isinstance(required, list) else []


def _schema_problem(tool: Tool, argument: str, value: object) -> str | None:
    """Hold one argument against the tool's schema, whatever the others may be."""
    kept = ("properties", "$defs", "definitions")
    return misfit({argument: value}, {k: v for k, v in tool.input_schema.items() if k in kept})


def _sources(
    frame: Suite, test: PromptTest, turn: int, expect: Expect, spec_text: str
) -> set[Decimal]:
    """Collect every number that an agent could have been given by this turn, counted from 1."""
    mocks = [mock for each in (frame.mocks, test.mocks) for tool in each.values() for mock in tool]
    replaced = [
        mock
        for tool, own in test.mocks.items()
        if any(not (mock.when or mock.after) for mock in own)
        for mock in frame.mocks.get(tool, [])
    ]
    used = [mock for mock in mocks if not any(mock is other for other in replaced)]
    sources = set(numbers_in([expect.allow_numbers, [[m.returns, m.fails] for m in used]]))
    sources.update(numbers_in(past_results(test)))
    if expect.grounded != "tools_only":
        sources.update(numbers_in(words_of_user(test)))
        sources.update(numbers_in([each.say for each in test.user[:turn]]))
        sources.update(numbers_stated(spec_text))
    return sources


def _baseless_numbers(expect: Expect, sources: set[Decimal]) -> Iterator[str]:
    phrases = [*expect.says, *expect.mentions]
    if all(ungrounded(phrase, sources) for phrase in expect.says_any):
        phrases += expect.says_any[:1]
    for phrase in phrases:
        if numbers := ungrounded(phrase, sources):
            yield (
                f"It wants {shown(phrase)} said and every number grounded, but nothing gives the "
                f"agent {numbers[0]}. Add that to `allow_numbers`."
            )
