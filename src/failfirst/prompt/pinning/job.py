"""`failfirst prompt pin`: turns recorded conversations into a sealed suite of tests.

- A pinned test comes from a conversation that breaks a rule. It fails until the agent is fixed.
- A guard comes from a good conversation. It makes sure that the fix does not break that case.
- A sealed suite carries a hash of its contents, so that any later edit is noticed.

A spec is the YAML file that says what an LLM agent must do. Its rules are conditions that every
conversation must meet. `frame` is the suite that the new tests join: the tools, the rules and any
earlier tests. The live agent is the real one, as opposed to the recording.
"""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path

from failfirst.errors import InputError
from failfirst.prompt.authoring.sealing import sealed_suite
from failfirst.prompt.document import MAX_BYTES, parse_document
from failfirst.prompt.harness import Harness, open_harness
from failfirst.prompt.inputs import CheckedSpec
from failfirst.prompt.logs.conversation import RecordedConversation
from failfirst.prompt.logs.reading import find_conversations
from failfirst.prompt.pinning.maker import TestMaker, system_prompt_of
from failfirst.prompt.pinning.tools import guessed_schemas
from failfirst.prompt.roles import CommandOptions
from failfirst.prompt.rules.python_checks import load_python_checks
from failfirst.prompt.running.samples import SampledTest
from failfirst.prompt.running.versions import PROMPT, PromptVersion, read_version, with_suite_tools
from failfirst.prompt.spec.importing import import_tools
from failfirst.prompt.spec.lint.linter import lint_spec
from failfirst.prompt.suite.assertions import passes_when_idle
from failfirst.prompt.suite.from_spec import rules_spec, suite_setup, suite_tool, with_schemas
from failfirst.prompt.suite.model import PromptTest, Suite, SuiteTool
from failfirst.prompt.suite.reading import TESTS, SuiteFile, suite_file
from failfirst.prompt.suite.seal import sealed
from failfirst.prompt.suite.writing import suite_yaml
from failfirst.runs.prompt_record import Pinned
from failfirst.runs.prompt_rows import join_items
from failfirst.runs.record import PromptRunRecord


@dataclass(frozen=True)
class PinRequest:
    """Which conversations to turn into tests, and what to add them to."""

    logs: Sequence[Path]
    spec: CheckedSpec
    conversations: Sequence[str] = ()
    """The ids of the conversations that break a rule."""
    guards: Sequence[str] = ()
    """The ids of the good conversations."""
    rule: str | None = None
    tests: Path | None = None
    prompt: Path | None = None
    tools: Path | None = None


def run_pin(request: PinRequest, choices: CommandOptions) -> PromptRunRecord:
    """Seal the tests and, if an agent is named, run the new ones. Raises FailfirstError."""
    if not (request.conversations or request.guards):
        raise InputError(
            "No conversation is named.", "Give --conversation an id that `prompt grade` shows."
        )
    logs = find_conversations(request.logs, [*request.conversations, *request.guards])
    frame, guessed = _suite_to_extend(request, list(logs.values()))
    _require_rules_to_fit_tools(frame, request.spec.path)
    made = _make_tests(request, logs, frame, choices)
    new = [test for test, _ in made]
    file = _sealed_file(frame, new)
    version = with_suite_tools(_prompt_version(request, list(logs.values())), file.suite.tools)
    if not (request.prompt or choices.agent or choices.settings.get("model")):
        # A model that is only in the environment must not make this command spend money.
        choices = replace(choices, settings={**choices.settings, "no_model": True})
    elif not (version.prompt.strip() or choices.agent):
        raise InputError("There is no prompt to test, and the log has none.", "Give --prompt.")
    with open_harness("pin", choices, [TESTS]) as harness:
        harness.record.pinned = [record for _, record in made]
        harness.record_inputs(request.spec, file, version if version.prompt.strip() else None)
        if guessed:
            harness.note(
                f"The arguments of {join_items(guessed)} were guessed from the log. For the "
                "agent's real tools, give --tools."
            )
        if all(passes_when_idle(test) for test in file.suite.tests):
            harness.note(
                "An agent that refuses everything would pass these tests. To prevent that, give "
                "--guard the id of a conversation in which it rightly acted."
            )
        if harness.roles.agent:
            _run_new_tests(harness, file.suite, new, version)
        else:
            harness.set_outcome(None)
    return harness.run.record


def _suite_to_extend(
    request: PinRequest, logs: Sequence[RecordedConversation]
) -> tuple[Suite, list[str]]:
    """Return the suite to add to, and the names of the tools whose schemas had to be guessed."""
    frame = suite_setup(request.spec.spec)
    declared = frame.tools
    if request.tests:
        frame = sealed_suite(request.spec, request.tests).suite
    tools: Sequence[SuiteTool] = frame.tools
    if request.tools:
        real = [suite_tool(tool) for tool in import_tools(request.tools)]
        # The real schemas also take the place of any that an earlier run guessed.
        tools = with_schemas(with_schemas(declared, real), tools)
        tools = with_suite_tools(PromptVersion("", real), tools).tools
    schemas = guessed_schemas(logs)
    guesses = [
        SuiteTool(name=t.name, input_schema=schemas[t.name]) for t in tools if t.name in schemas
    ]
    with_guesses = with_schemas(tools, guesses)
    guessed = [new.name for old, new in zip(tools, with_guesses, strict=True) if old != new]
    return frame.model_copy(update={"tools": with_guesses}), guessed


def _require_rules_to_fit_tools(frame: Suite, spec: Path) -> None:
    """Raise InputError if a rule names an argument that the agent's real tools do not have."""
    for finding in lint_spec(rules_spec(frame)):
        if finding.severity == "error":
            cause = f"The rules in {spec} do not fit the agent's tools: {finding.message}"
            raise InputError(cause, finding.next_step)


def _make_tests(
    request: PinRequest,
    logs: dict[str, RecordedConversation],
    frame: Suite,
    choices: CommandOptions,
) -> list[tuple[PromptTest, Pinned]]:
    """Return each new test, with the description of it that goes into `run.json`."""
    spec = request.spec.spec
    with redirect_stdout(sys.stderr):  # what a Python check prints must stay out of --json
        checks = load_python_checks(
            spec.rules, request.spec.path.parent, allowed=choices.allow_python
        )
        maker = TestMaker(spec, frame, checks)
        made = [
            maker.failing_test(logs[name], request.rule)
            for name in dict.fromkeys(request.conversations)
        ]
        made += [maker.guard(logs[name]) for name in dict.fromkeys(request.guards)]
    return [(test.model_copy(update={"reruns": choices.reruns}), record) for test, record in made]


def _sealed_file(frame: Suite, new: Sequence[PromptTest]) -> SuiteFile:
    """Seal the old and the new tests together, and check that the file reads back the same."""
    ids = {test.id for test in frame.tests}
    for test in new:
        if test.id in ids:
            raise InputError(
                f"The suite already has the test {test.id}.", "Choose another conversation."
            )
        ids.add(test.id)
    text = suite_yaml(sealed(frame.model_copy(update={"tests": [*frame.tests, *new]})))
    if len(text.encode()) > MAX_BYTES:
        raise InputError(
            f"The tests would take over {MAX_BYTES // 10**6} MB, the most that can be read back.",
            "Start another suite, or choose a shorter conversation.",
        )
    file = suite_file(parse_document(text, TESTS), Path(TESTS))
    if not file.seal:
        raise InputError(
            "The log has a value that YAML cannot hold.", "Choose another conversation."
        )
    return file


def _prompt_version(request: PinRequest, logs: Sequence[RecordedConversation]) -> PromptVersion:
    """Return the prompt that was given, or the old suite's, or else the one in the log."""
    if request.prompt:
        return read_version(request.prompt)
    if request.tests and (request.tests / PROMPT).is_file():
        return read_version(request.tests / PROMPT)
    return PromptVersion(system_prompt_of(logs[0]).encode(errors="replace").decode(), [])


def _run_new_tests(
    harness: Harness, suite: Suite, tests: Sequence[PromptTest], version: PromptVersion
) -> None:
    """Run the new tests. The command succeeds if each pinned test fails and each guard passes."""
    runner = harness.runner()
    harness.announce_estimate(runner.expected_requests(suite, tests), f"{len(tests)} new test(s)")
    harness.emit("stage", name="run the new tests")
    sampled_tests = runner.plan(suite, tests)
    try:
        runner.sample_until_decided(sampled_tests, version, keep_going=True)
    finally:
        harness.record_results(sampled_tests)
    not_repeated = [
        t.test.id for t in sampled_tests if t.test.kind == "pinned" and not _breaks_its_rule(t)
    ]
    broken = [t.test.id for t in sampled_tests if t.test.kind == "guard" and not t.passed]
    if not_repeated:
        harness.set_outcome(
            f"Made the tests, but the live agent breaks no rule in {join_items(not_repeated)}.",
            "If it breaks the rule only sometimes, pin it again with a higher --reruns.",
        )
    elif broken:
        harness.set_outcome(
            f"Made the tests, but the live agent fails {join_items(broken)}, which should pass."
        )
    else:
        harness.set_outcome(None)


def _breaks_its_rule(sampled: SampledTest) -> bool:
    """Return True if a sample broke the pinned rule, and did not just fail in another way."""
    rules = sampled.test.expect.keeps_rules
    return any(miss.rule in rules for sample in sampled.failing for miss in sample.misses)
