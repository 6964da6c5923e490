"""`prompt evolve` from end to end."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from failfirst.prompt.authoring.sealing import sealed_suite
from failfirst.prompt.authoring.standards import user_words
from failfirst.prompt.brief import brief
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
from failfirst.prompt.roles import Choices
from failfirst.prompt.rules.clauses import all_changes
from failfirst.prompt.running.samples import SampledTest, pass_rate
from failfirst.prompt.running.versions import PromptVersion, read_version, with_suite_tools
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.suite.reading import SuiteFile, suite_of_run
from failfirst.prompt.suite.seal import digest
from failfirst.prompt.vetting.carry import carry_over
from failfirst.runs.prompt_record import Evolution
from failfirst.runs.record import RunRecord


def run_evolve(
    request: CompileRequest, old: CheckedSpec, old_tests: Path | None, choices: Choices
) -> RunRecord:
    """Compile the old prompt for `request.spec`, then run the old tests that still hold."""
    assert request.spec is not None
    old_tests = old_tests or suite_of_run(request.prompt)
    spec, file = request.spec.spec, sealed_suite(request.spec, request.tests)
    old_file = sealed_suite(old, old_tests, "--old-tests")
    before, suite = old_file.suite, file.suite
    old_version = with_suite_tools(read_version(request.prompt, request.tools), before.tools)
    changes = [str(change) for change in all_changes(old.spec, spec)]
    carried = carry_over(old.spec, spec, before, suite)
    shown = {_scene(test, suite) for test in suite.visible_part().tests}
    with open_harness("evolve", choices, OUTPUTS) as harness:
        evolution = harness.record.evolution = Evolution(
            changes=changes,
            kept=[test.id for test in carried.held],
            retired=carried.retired,
            also_visible=[test.id for test in carried.held if _scene(test, suite) in shown],
        )
        lines = [brief(spec), "\nSince the prompt was written:", *(changes or ["nothing"])]
        goal = CompileGoal(
            spec, "\n".join(lines), request.allow_dropping, _changed_topics(old.spec, spec)
        )
        more = harness.runner().expected_requests(suite, carried.held)
        version = compile_prompt(
            harness, request, file, _seed(old_version, before, suite), goal, more
        )
        runner = harness.runner()
        harness.emit("stage", name="run the old tests that still hold")
        sampled_tests = runner.plan(suite, carried.held)
        try:
            runner.sample_until_decided(sampled_tests, version, keep_going=True)
        finally:
            _score(evolution, sampled_tests)
        evolution.regressions = _regressions(harness, sampled_tests, old, old_file, old_version)
        if not sampled_tests:
            harness.note("No old test still holds, so there is no regression-safety score.")
        count = len(evolution.regressions)
        broken = f"{count} old test(s) that still hold now fail." if count else None
        reason = " ".join(filter(None, (why_not_compiled(harness), broken)))
        harness.conclude(reason or None, dropping_advice(harness))
    return harness.run.record


def _changed_topics(old: Spec, new: Spec) -> list[str]:
    """Return the old words of each clause that has changed or gone."""
    rules = {f"rule:{rule.id}": rule_topic(rule) for rule in old.rules}
    # A tool's own description follows the spec by itself, and its schema is not in the prompt.
    kept_tools = {f"tool:{name}" for name in new.tools_by_name}
    changes = [each for each in all_changes(old, new) if each.clause not in kept_tools]
    return [rules.get(change.clause, change.before) for change in changes if change.before]


def _seed(old: PromptVersion, before: Suite, suite: Suite) -> PromptVersion:
    """A tool keeps its compiled description, unless the spec's own has changed."""
    was, now = ({t.name: t.description for t in each.tools} for each in (before, suite))
    kept = [tool for tool in old.tools if was[tool.name] == now.get(tool.name)]
    return with_suite_tools(PromptVersion(old.prompt, kept), suite.tools)


def _scene(test: PromptTest, suite: Suite) -> str:
    return digest([user_words(test), suite.mocks | test.mocks])


def _score(evolution: Evolution, sampled_tests: Sequence[SampledTest]) -> None:
    evolution.results = [sampled.result() for sampled in sampled_tests]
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
    """A test that the old prompt fails too is no regression."""
    failed = {sampled.test.id for sampled in sampled_tests if sampled.failed}
    if not failed:
        return []
    harness.emit("stage", name="run those that failed on the old prompt")
    runner = replace(harness.runner(), python_checks=harness.load_python_checks(spec, file))
    controls = runner.run(file.suite, [t for t in file.suite.tests if t.id in failed], old)
    return [sampled.test.id for sampled in controls if sampled.passed]
