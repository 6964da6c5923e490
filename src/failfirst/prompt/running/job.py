"""`failfirst prompt run`: runs a suite of tests against an agent, and records the results.

It can also compare them with a baseline, which is an earlier version of the prompt or agent. The
harness holds the run's folder, its budget and its models.

The spec is the file that says what the agent must do. A sample is one run of a test. A sealed suite
stores a hash of its own contents, which shows whether it was edited.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from failfirst.agents.model_roles import OwnCode
from failfirst.errors import InputError
from failfirst.prompt.harness import Harness, open_harness
from failfirst.prompt.inputs import CheckedSpec
from failfirst.prompt.roles import CommandOptions
from failfirst.prompt.running.baseline import (
    baseline_name,
    check_baseline_options,
    compare_with_baseline,
    read_baseline,
)
from failfirst.prompt.running.comparison import new_failures
from failfirst.prompt.running.junit import junit_xml
from failfirst.prompt.running.request import PromptRunRequest, read_inputs, selected_tests
from failfirst.prompt.running.runner import PromptTestRunner
from failfirst.prompt.running.samples import SampledTest
from failfirst.prompt.running.unseen_calls import NO_CALL_SEEN, unseen_calls_warning
from failfirst.prompt.running.versions import PromptVersion
from failfirst.prompt.suite.assertions import passes_when_idle
from failfirst.prompt.suite.from_spec import spec_digest
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.suite.reading import SuiteFile
from failfirst.runs.prompt_rows import join_items
from failfirst.runs.record import PromptRunRecord

JUNIT = "junit.xml"


def run_tests(request: PromptRunRequest, choices: CommandOptions) -> PromptRunRecord:
    """Run the requested tests and any baseline, and return the run's record.

    If the run cannot finish, it records the results so far and raises FailfirstError.
    """
    _check_options(request, choices)
    file, version = read_inputs(request)
    suite, tests = file.suite, selected_tests(file.suite, request)
    baseline = read_baseline(request, choices, suite, tests, version)
    with open_harness("run", choices) as harness:
        harness.record_inputs(request.spec, file, version)
        runner = harness.runner()
        baseline_runner = harness.runner(harness.roles.baseline)
        _warn_about_tests(harness, file, tests, request.spec)
        requests, basis = runner.expected_requests(suite, tests), f"{len(tests)} test(s)"
        if baseline and baseline.suite:
            requests += baseline_runner.expected_requests(baseline.suite, baseline.tests)
            basis += f", and {len(baseline.tests)} for the baseline"
        harness.announce_estimate(requests, f"{basis}; fewer if some fail")
        sampled_tests = runner.plan(suite, tests)
        _run_and_record(harness, runner, sampled_tests, version, request.junit)
        if isinstance(harness.roles.agent, OwnCode) and (
            warning := unseen_calls_warning(sampled_tests)
        ):
            harness.note(warning)
        elif isinstance(harness.roles.agent, OwnCode) and _rules_saw_no_call(suite, sampled_tests):
            harness.note(f"{NO_CALL_SEEN} If it does not report its calls, no rule can see them.")
        if baseline:
            name = baseline_name(request, choices)
            comparison = compare_with_baseline(harness, baseline_runner, baseline, name)
            harness.record.comparison = comparison
        _conclude(harness, request.allow_old_failures)
    return harness.run.record


def _rules_saw_no_call(suite: Suite, sampled_tests: Sequence[SampledTest]) -> bool:
    """Return True if the suite has rules about tool calls, and no sample shows any call."""
    turns = (
        turn for sampled in sampled_tests for sample in sampled.samples for turn in sample.trace
    )
    return any(rule.scope == "call" for rule in suite.rules) and not any(t.calls for t in turns)


def _conclude(harness: Harness, allow_old_failures: bool) -> None:
    """Set the run's status, reason and exit code. Every test has finished by now."""
    results, comparison = harness.record.results, harness.record.comparison
    failed = sum(result.status != "passed" for result in results)
    reason = f"{failed} of {len(results)} tests failed."
    if not failed:
        harness.set_outcome(None)
    elif not allow_old_failures or comparison is None:
        harness.set_outcome(reason)
    elif new := new_failures(comparison, results):
        harness.set_outcome(f"{reason} New failures: {join_items(new)}.")
    else:
        # The status stays `failed`, because `passed` says that every test passed.
        harness.set_outcome(f"{reason} Each failed in the baseline too, so the exit code is 0.")
        harness.run.record.exit_code = 0


def _check_options(request: PromptRunRequest, choices: CommandOptions) -> None:
    """Raise InputError for options that cannot work, before anything is spent."""
    if request.prompt is None and choices.agent is None:
        raise InputError("There is no prompt to test.", "Give --prompt, or your code as --agent.")
    check_baseline_options(request, choices)
    if request.junit:
        with suppress(OSError):
            request.junit.parent.mkdir(parents=True, exist_ok=True)
        if request.junit.is_dir() or not request.junit.parent.is_dir():
            raise InputError(f"Cannot write {request.junit}.", "Give --junit a file in a folder.")


def _warn_about_tests(
    harness: Harness, file: SuiteFile, tests: list[PromptTest], checked: CheckedSpec | None
) -> None:
    """Tell the user about tests that are out of date, or that are too easy to pass."""
    if file.written.seal and not file.seal:
        harness.note(f"{file.path} was edited after it was sealed, so it counts as unsealed.")
    if checked and file.suite.spec_digest not in (None, spec_digest(checked.spec)):
        harness.note(f"{file.path} was made from another spec, or an earlier form of this one.")
        if file.written.seal and file.suite.rules != checked.spec.rules:
            harness.note("It is checked against the rules that it was sealed with, not the spec's.")
    if idle := [test.id for test in tests if passes_when_idle(test) and not test.is_recorded]:
        harness.note(
            f"These tests only forbid things, so doing nothing passes: {', '.join(idle[:10])}."
        )


def _run_and_record(
    harness: Harness,
    runner: PromptTestRunner,
    sampled_tests: list[SampledTest],
    version: PromptVersion,
    junit: Path | None,
) -> None:
    """Run the tests, and write their results and JUnit XML even if the run is cut short."""
    stopped_by = ""
    harness.emit("stage", name="run the tests")
    try:
        runner.sample_until_decided(sampled_tests, version, keep_going=True)
    except BaseException as error:
        stopped_by = str(error) or "Interrupted."
        raise
    finally:
        harness.record_results(sampled_tests)
        xml = junit_xml(harness.record.spec or "prompt", harness.record.results, stopped_by)
        harness.keep_copy(JUNIT, xml.decode())
        if junit:
            junit.write_bytes(xml)
