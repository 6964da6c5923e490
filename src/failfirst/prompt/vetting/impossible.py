"""Find the demands of a test that no agent could meet.

Examples are an argument that the tool's schema refuses, a check that no value passes, and a number
that the agent must say although nothing gives it that number. `setup` is the suite without its
tests: the tools, the response format and the shared mocks.

A test's `expect` holds its assertions. A check is a condition on one argument or reply field, such
as `at_least: 5`. With `grounded`, the agent may say only numbers that it was given. Mocks are the
tools' canned answers. The spec is the file that says what the agent must do.
"""

from collections.abc import Iterator
from decimal import Decimal

from failfirst.prompt.suite.checks import Checks, ValueCheck, short_json
from failfirst.prompt.suite.history import past_results, words_of_user
from failfirst.prompt.suite.model import Expect, PromptTest, Suite, SuiteTool
from failfirst.prompt.suite.numbers import numbers_in, numbers_stated, ungrounded
from failfirst.prompt.suite.schemas import schema_violation


def impossible_demands(setup: Suite, test: PromptTest, spec_text: str) -> Iterator[str]:
    """Yield a sentence for each demand that cannot be met.

    `spec_text` is the prose of the spec. It stands in for the agent's system prompt as a source of
    numbers, because tests are checked before any prompt is known.
    """
    tools = {tool.name: tool for tool in setup.tools}
    respond = tools.get(setup.contract.tool)
    for turn, expect in enumerate(test.expectations, 1):
        for call in (call for call in expect.calls if call.times != 0):
            yield from _unmeetable_checks(call.arguments, tools.get(call.tool))
        yield from _unmeetable_checks(expect.fields, respond)
        if expect.decision:
            decision = ValueCheck(one_of=list(expect.decision))
            yield from _unmeetable_checks({"decision": decision}, respond)
        for name in setup.contract.required:
            if name in expect.fields and expect.fields[name].present is False:
                yield f"It wants no `{name}`, which every response must have."
        if expect.grounded:
            yield from _ungrounded_phrases(
                expect, _available_numbers(setup, test, turn, expect, spec_text)
            )


def _unmeetable_checks(checks: Checks, tool: SuiteTool | None) -> Iterator[str]:
    """Yield a message for each check that no value passes, or that the tool's schema rules out."""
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


def _contradicts_itself(check: ValueCheck) -> bool:
    """Return True if no value can pass the check, as with `at_least: 5, at_most: 3`."""
    values = check.one_of if check.equals is None else [check.equals]
    if values is not None:
        return not any(map(check.holds, values))
    if check.at_least is not None and check.at_most is not None:
        return check.at_least > check.at_most
    return check.contains is not None and check.contains == check.lacks


def _required_arguments(tool: SuiteTool) -> list[object]:
    """Return the names that the tool's input schema lists as `required`."""
    required = tool.input_schema.get("required")
    return list(required) if isinstance(required, list) else []


def _schema_problem(tool: SuiteTool, argument: str, value: object) -> str | None:
    """Return why the tool's schema refuses this value for one argument, or None."""
    kept = ("properties", "$defs", "definitions")
    return schema_violation(
        {argument: value}, {k: v for k, v in tool.input_schema.items() if k in kept}
    )


def _available_numbers(
    setup: Suite, test: PromptTest, turn: int, expect: Expect, spec_text: str
) -> set[Decimal]:
    """Collect every number that an agent could have been given by this turn, counted from 1."""
    mocks = [mock for each in (setup.mocks, test.mocks) for tool in each.values() for mock in tool]
    # A test's own mock with no condition always answers, so the tool's shared mocks never do.
    overridden = [
        mock
        for tool, own in test.mocks.items()
        if any(not (mock.when or mock.after) for mock in own)
        for mock in setup.mocks.get(tool, [])
    ]
    used = [mock for mock in mocks if not any(mock is other for other in overridden)]
    sources = set(numbers_in([expect.allow_numbers, [[m.returns, m.fails] for m in used]]))
    sources.update(numbers_in(past_results(test)))
    if expect.grounded != "tools_only":
        sources.update(numbers_in(words_of_user(test)))
        sources.update(numbers_in([each.say for each in test.user[:turn]]))
        sources.update(numbers_stated(spec_text))
    return sources


def _ungrounded_phrases(expect: Expect, sources: set[Decimal]) -> Iterator[str]:
    """Yield a message for each required phrase with a number that is not among `sources`.

    Such a test fails either way: `grounded` forbids saying the number, and the phrase requires it.
    """
    phrases = [*expect.says, *expect.mentions]
    if all(ungrounded(phrase, sources) for phrase in expect.says_any):
        phrases += expect.says_any[:1]
    for phrase in phrases:
        if numbers := ungrounded(phrase, sources):
            yield (
                f"It wants {short_json(phrase)} said and every number grounded, but nothing "
                f"gives the agent {numbers[0]}. Add that to `allow_numbers`."
            )
