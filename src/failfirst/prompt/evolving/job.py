"""`failfirst prompt evolve`: revises a prompt for a new spec, and checks for regressions.

The old prompt is compiled (revised by a model) until the new spec's tests pass. Then the old tests
that the new spec still agrees with are run. The model was not shown those, so they tell whether it
broke behaviour that was meant to stay.

A spec is the YAML file that says what an LLM agent must do. A clause is one of its requirements. An
old test is held (kept) if it still applies under the new spec, and otherwise retired. The harness
holds the command's output folder, its budget and its models.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from failfirst.prompt.authoring.sealing import sealed_suite
from failfirst.prompt.authoring.standards import user_words
from failfirst.prompt.compiling.editable import rule_topic
from failfirst.prompt.compiling.job import (
    OUTPUTS,
    CompileRequest,
    compile_prompt,
    dropping_advice,
    why_not_compiled,
)
from failfirst.prompt.compiling.search import CompileGoal
from failfirst.prompt.harness import Harness, open_harness
from failfirst.prompt.inputs import CheckedSpec
from failfirst.prompt.roles import CommandOptions
from failfirst.prompt.rules.clauses import all_changes
from failfirst.prompt.running.samples import SampledTest, pass_rate
from failfirst.prompt.running.versions import PromptVersion, read_version, with_suite_tools
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec_description import describe_spec
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.suite.reading import SuiteFile, suite_of_run
from failfirst.prompt.suite.seal import digest
from failfirst.prompt.vetting.carry import carry_over
from failfirst.runs.prompt_record import Evolution
from failfirst.runs.record import PromptRunRecord


def run_evolve(
    request: CompileRequest, old: CheckedSpec, old_tests: Path | None, choices: CommandOptions
) -> PromptRunRecord:
    """Revise the prompt from the spec `old` to `request.spec`, and return the run's record."""
    assert request.spec is not None
    old_tests = old_tests or suite_of_run(request.prompt)
    spec, file = request.spec.spec, sealed_suite(request.spec, request.tests)
    old_file = sealed_suite(old, old_tests, "--old-tests")
    old_suite, suite = old_file.suite, file.suite
    old_version = with_suite_tools(read_version(request.prompt, request.tools), old_suite.tools)
    changes = [str(change) for change in all_changes(old.spec, spec)]
    carried = carry_over(old.spec, spec, old_suite, suite)
    visible_scenarios = {_scenario_digest(test, suite) for test in suite.visible_part().tests}
    with open_harness("evolve", choices, OUTPUTS) as harness:
        evolution = harness.record.evolution = Evolution(
            changes=changes,
            kept=[test.id for test in carried.held],
            retired=carried.retired,
            also_visible=[
                test.id
                for test in carried.held
                if _scenario_digest(test, suite) in visible_scenarios
            ],
        )
        lines = [describe_spec(spec), "\nSince the prompt was written:", *(changes or ["nothing"])]
        goal = CompileGoal(
            spec, "\n".join(lines), request.allow_dropping, _changed_topics(old.spec, spec)
        )
        extra_requests = harness.runner().expected_requests(suite, carried.held)
        version = compile_prompt(
            harness,
            request,
            file,
            _starting_version(old_version, old_suite, suite),
            goal,
            extra_requests,
        )
        runner = harness.runner()
        harness.emit("stage", name="run the old tests that still apply")
        sampled_tests = runner.plan(suite, carried.held)
        try:
            runner.sample_until_decided(sampled_tests, version, keep_going=True)
        finally:
            _record_old_tests(evolution, sampled_tests)
        evolution.regressions = _regressions(harness, sampled_tests, old, old_file, old_version)
        if not sampled_tests:
            harness.note("No old test still applies, so regressions could not be checked.")
        count = len(evolution.regressions)
        broken = f"{count} old test(s) passed with the old prompt, and now fail." if count else None
        reason = " ".join(filter(None, (why_not_compiled(harness), broken)))
        harness.set_outcome(reason or None, dropping_advice(harness))
    return harness.run.record


def _changed_topics(old: Spec, new: Spec) -> list[str]:
    """Return the old words of each clause that has changed or gone."""
    rules = {f"rule:{rule.id}": rule_topic(rule) for rule in old.rules}
    # A tool's own description follows the spec by itself, and its schema is not in the prompt.
    kept_tools = {f"tool:{name}" for name in new.tools_by_name}
    changes = [each for each in all_changes(old, new) if each.clause not in kept_tools]
    return [rules.get(change.clause, change.before) for change in changes if change.before]


def _starting_version(old: PromptVersion, old_suite: Suite, suite: Suite) -> PromptVersion:
    """Return the old prompt with the new suite's tools.

    A tool keeps the description that the old prompt came with, unless the spec's has changed.
    """
    old_descriptions, new_descriptions = (
        {t.name: t.description for t in each.tools} for each in (old_suite, suite)
    )
    kept = [
        tool for tool in old.tools if old_descriptions[tool.name] == new_descriptions.get(tool.name)
    ]
    return with_suite_tools(PromptVersion(old.prompt, kept), suite.tools)


def _scenario_digest(test: PromptTest, suite: Suite) -> str:
    """Hash a test's user messages and mocks, to find the same scenario in another suite."""
    return digest([user_words(test), suite.mocks | test.mocks])


def _record_old_tests(evolution: Evolution, sampled_tests: Sequence[SampledTest]) -> None:
    """Store the old tests' pass rate, both with and without those that the new suite repeats."""
    evolution.results = [sampled.result() for sampled in sampled_tests]
    # `safety` is the share of the kept old tests that pass. `unseen_safety` leaves out those that
    # the model saw anyway, as visible tests of the new suite.
    evolution.safety = pass_rate(sampled_tests)
    unseen = (sampled for sampled in sampled_tests if sampled.test.id not in evolution.also_visible)
    evolution.unseen_safety = pass_rate(unseen)


def _regressions(
    harness: Harness,
    sampled_tests: Sequence[SampledTest],
    spec: CheckedSpec,
    file: SuiteFile,
    old: PromptVersion,
) -> list[str]:
    """Return the ids of the old tests that fail with the new prompt and pass with the old one."""
    failed = {sampled.test.id for sampled in sampled_tests if sampled.failed}
    if not failed:
        return []
    harness.emit("stage", name="rerun the failed tests with the old prompt")
    runner = replace(harness.runner(), python_checks=harness.load_python_checks(spec, file))
    on_old_prompt = runner.run(file.suite, [t for t in file.suite.tests if t.id in failed], old)
    return [sampled.test.id for sampled in on_old_prompt if sampled.passed]
