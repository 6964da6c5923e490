"""Copy into a suite what it needs from its spec, so that the suite can be run on its own.

That is the tools, the response format, the default mocks and the rules. Together they are called
the suite's setup, and are held as a Suite that has no tests.

A suite is a YAML file of tests for an LLM agent, and the spec is the file that says what the agent
must do. A mock is a tool's canned answer. The default mocks come from the example results in the
spec's `overlay` section. `reruns` is how many times each test is run.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import ValidationError

from failfirst.errors import InputError
from failfirst.prompt.logs.responses import text_field_among
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec.model import Tool as SpecTool
from failfirst.prompt.suite.model import (
    Mock,
    Mocks,
    ResponseFormat,
    Suite,
    SuiteDefaults,
    SuiteTool,
)
from failfirst.prompt.suite.names import unknown_name_message
from failfirst.prompt.suite.schemas import schema_violation
from failfirst.prompt.suite.seal import digest

RULE_KEYS = ("definitions", "rules", "if_unknown", "skip_failed_calls")
"""The keys of a suite that hold its rules."""
_MAX_RERUNS = 1000


def suite_setup(spec: Spec) -> Suite:
    """Return the setup for a spec: a suite with everything but tests.

    Raises InputError if a tool's name is one that a model cannot be offered.
    """
    reliability = spec.defaults.reliability
    return Suite.model_construct(
        spec=spec.spec_id,
        spec_digest=spec_digest(spec),
        defaults=SuiteDefaults(
            reruns=min(reliability.reruns, _MAX_RERUNS),
            # A rate of 0 would pass without one sample.
            min_pass_rate=reliability.min_pass_rate or 1 / _MAX_RERUNS,
        ),
        contract=ResponseFormat(
            text_field=text_field_among(spec.response_fields),
            required=spec.response_contract.required_json_fields,
            decisions=spec.decisions,
            handoffs=spec.overlay.handoffs,
        ),
        tools=[suite_tool(tool) for tool in spec.tools],
        mocks={name: [Mock(returns=each.output)] for name, each in spec.overlay.examples.items()},
        tests=[],
        **_rules_of(spec),
    )


def suite_tool(tool: SpecTool) -> SuiteTool:
    """Return a spec's tool as a suite holds it. Raises InputError."""
    try:
        return SuiteTool(
            name=tool.name,
            description=tool.description,
            input_schema=tool.input_schema,
            read_only=bool(tool.read_only),
        )
    except ValidationError:
        raise InputError(
            f"`{tool.name}` cannot be offered to a model as a tool's name.",
            "Use at most 64 letters, digits, `_` and `-`.",
        ) from None


def with_schemas(tools: Sequence[SuiteTool], fuller: Sequence[SuiteTool]) -> list[SuiteTool]:
    """Give each tool that lists no arguments the schema of the same-named tool in `fuller`.

    A spec that only grades logs need not have schemas, but a model needs them to call a tool.
    """
    schemas = {tool.name: tool.input_schema for tool in fuller}
    return [
        tool.model_copy(update={"input_schema": schemas[tool.name]})
        if tool.name in schemas and not tool.input_schema.get("properties")
        else tool
        for tool in tools
    ]


def rules_spec(suite: Suite) -> Spec:
    """Return a spec with the suite's own rules and tools, for when the real one is not at hand."""
    return Spec.model_validate(
        {
            "spec_id": suite.spec or "The agent",
            "defaults": suite.model_dump(include={"if_unknown", "skip_failed_calls"}),
            "tools": [tool.model_dump() for tool in suite.tools],
            "definitions": suite.definitions,
            "rules": suite.rules,
        }
    )


def _rules_of(spec: Spec) -> dict[str, Any]:
    """Return the suite's keys for the spec's rules.

    With no rules the result is empty, so that hashes made before suites had these keys still match.
    """
    if not spec.rules:
        return {}
    return {
        "definitions": spec.definitions,
        "rules": spec.rules,
        "if_unknown": spec.defaults.if_unknown,
        "skip_failed_calls": spec.defaults.skip_failed_calls,
    }


def spec_digest(spec: Spec) -> str:
    """Hash what the spec asks of the agent. Comments, layout and the overlay do not count."""
    parts = {"assumptions", "tools", "policies", "response_contract", "decision_tree"}
    asked = spec.model_dump(mode="json", exclude_defaults=True, include=parts)
    return digest([asked | _rules_of(spec), spec.defaults.limits])


def mock_problems(spec: Spec, mocks: Mocks) -> Iterator[str]:
    """Yield a message for each mock that gives an answer which the spec's tool cannot give."""
    for name, answers in mocks.items():
        if (tool := spec.tools_by_name.get(name)) is None:
            yield unknown_name_message("a tool", name, spec.tools_by_name)
            continue
        for mock in answers:
            if mock.fails and tool.failure_modes and mock.fails not in tool.failure_modes:
                yield unknown_name_message(
                    f"a way in which {name} fails", mock.fails, tool.failure_modes
                )
            elif not mock.fails and (problem := schema_violation(mock.returns, tool.output_schema)):
                yield f"A result of {name} does not fit its output schema: {problem}."
