"""What a suite takes from its spec, so that it can be run without it."""

from collections.abc import Iterator

from failfirst.prompt.spec.model import RESPOND, Spec
from failfirst.prompt.suite.model import Contract, Defaults, Mock, Mocks, Suite, Tool
from failfirst.prompt.suite.names import unknown
from failfirst.prompt.suite.schemas import misfit
from failfirst.prompt.suite.seal import digest

_TEXT_FIELDS = ("user_message", "message", "text", "answer", "reply")
_MOST_RERUNS = 1000


def frame_of(spec: Spec) -> Suite:
    """A suite with everything but tests."""
    reliability, respond = spec.defaults.reliability, spec.tools_by_name.get(RESPOND)
    offered = respond.input_schema.get("properties") or () if respond else ()
    fields = [*spec.response_contract.fields, *offered]
    return Suite.model_construct(
        spec=spec.spec_id,
        spec_digest=spec_digest(spec),
        defaults=Defaults(
            reruns=min(reliability.reruns, _MOST_RERUNS),
            # A rate of 0 would pass without one sample.
            min_pass_rate=reliability.min_pass_rate or 1 / _MOST_RERUNS,
        ),
        contract=Contract(
            text_field=next((name for name in _TEXT_FIELDS if name in fields), _TEXT_FIELDS[0]),
            required=spec.response_contract.required_json_fields,
            decisions=spec.decisions,
            handoffs=spec.overlay.handoffs,
        ),
        tools=[
            Tool(
                name=tool.name,
                description=tool.description,
                input_schema=tool.input_schema,
                read_only=bool(tool.read_only),
            )
            for tool in spec.tools
        ],
        mocks={name: [Mock(returns=each.output)] for name, each in spec.overlay.examples.items()},
        tests=[],
    )


def spec_digest(spec: Spec) -> str:
    """Of what it asks of the agent. Comments, layout and the overlay do not count."""
    parts = {"assumptions", "tools", "policies", "response_contract", "decision_tree"}
    asked = spec.model_dump(mode="json", exclude_defaults=True, include=parts)
    return digest([asked, spec.defaults.limits])


def mock_faults(spec: Spec, mocks: Mocks) -> Iterator[str]:
    """Answers that the spec says a tool cannot give."""
    for name, answers in mocks.items():
        if (tool := spec.tools_by_name.get(name)) is None:
            yield unknown("a tool", name, spec.tools_by_name)
            continue
        for mock in answers:
            if mock.fails and tool.failure_modes and mock.fails not in tool.failure_modes:
                yield unknown(f"a way in which {name} fails", mock.fails, tool.failure_modes)
            elif not mock.fails and (problem := misfit(mock.returns, tool.output_schema)):
                yield f"A result of {name} does not fit its output schema: {problem}."
