"""`prompt evolve` from end to end."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from failfirst.prompt.authoring.sealing import sealed_suite
from failfirst.prompt.authoring.standards import words_of
from failfirst.prompt.brief import brief
from failfirst.prompt.compiling.concerns import rule_topic
from failfirst.prompt.compiling.job import (
    OUTPUTS,
    Order,
    compile_prompt,
    dropping_advice,
    why_not_compiled,
)
from failfirst.prompt.compiling.search import Goal
from failfirst.prompt.harness import Harness, open_harness
from failfirst.prompt.inputs import CheckedSpec
from failfirst.prompt.roles import Choices
from failfirst.prompt.rules.clauses import all_changes
from failfirst.prompt.running.agent import Version
from failfirst.prompt.running.tally import Tally, pass_rate
from failfirst.prompt.running.versions import fitted, read_version
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.suite.reading import SuiteFile, suite_of_run
from failfirst.prompt.suite.seal import digest
from failfirst.prompt.vetting.carry import carry_over
from failfirst.runs.prompt_record import Evolution
from failfirst.runs.record import RunRecord


def run_evolve(
    order: Order, old: CheckedSpec, old_tests: Path | None, choices: Choices
) -> RunRecord:
    """Compile the old prompt for `order.spec`, then run the old tests that still hold."""
    assert order.spec is not None
    old_tests = old_tests or suite_of_run(order.prompt)
    spec, file = order.spec.spec, sealed_suite(order.spec, order.tests)
    old_file = sealed_suite(old, old_tests, "--old-tests")
    before, suite = old_file.suite, file.suite
    old_version = fitted(read_version(order.prompt, order.tools), before.tools)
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
        goal = Goal(spec, "\n".join(lines), order.allow_dropping, _changed_topics(old.spec, spec))
        more = harness.runner().expected_requests(suite, carried.held)
        version = compile_prompt(
            harness, order, file, _seed(old_version, before, suite), goal, more
        )
        runner = harness.runner()
        harness.emit("stage", name="run the old tests that still hold")
        tallies = runner.plan(suite, carried.held)
        try:
            runner.settle(tallies, version, persist=True)
        finally:
            _score(evolution, tallies)
        evolution.regressions = _regressions(harness, tallies, old, old_file, old_version)
        if not tallies:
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


def _seed(old: Version, before: Suite, suite: Suite) -> Version:
    """A tool keeps its compiled description, unless the spec's own has changed."""
    was, now = ({t.name: t.description for t in each.tools} for each in (before, suite))
    kept = [tool for tool in old.tools if was[tool.name] == now.get(tool.name)]
    return fitted(Version(old.prompt, kept), suite.tools)


def _scene(test: PromptTest, suite: Suite) -> str:
    return digest([words_of(test), suite.mocks | test.mocks])


def _score(evolution: Evolution, tallies: Sequence[Tally]) -> None:
    evolution.results = [tally.result() for tally in tallies]
    evolution.safety = pass_rate(tallies)
    unseen = (tally for tally in tallies if tally.test.id not in evolution.also_visible)
    evolution.unseen_safety = pass_rate(unseen)


def _regressions(
    harness: Harness, tallies: Sequence[Tally], spec: CheckedSpec, file: SuiteFile, old: Version
) -> list[str]:
    """A test that the old prompt fails too is no regression."""
    failed = {tally.test.id for tally in tallies if tally.failed}
    if not failed:
        return []
    harness.emit("stage", name="run those that failed on the old prompt")
    runner = replace(harness.runner(), python_checks=harness.load_python_checks(spec, file))
    controls = runner.run(file.suite, [t for t in file.suite.tests if t.id in failed], old)
    return [tally.test.id for tally in controls if tally.passed]
