"""`prompt run` from end to end."""

import fnmatch
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from failfirst.errors import InputError
from failfirst.prompt.authoring.sealing import sealed_suite
from failfirst.prompt.cast import Choices, OwnCode
from failfirst.prompt.harness import Harness, open_harness
from failfirst.prompt.inputs import CheckedSpec, checked_spec
from failfirst.prompt.running.agent import Version
from failfirst.prompt.running.comparison import compare, new_failures
from failfirst.prompt.running.git_ref import copy_from_ref
from failfirst.prompt.running.junit import junit_xml
from failfirst.prompt.running.runner import Runner
from failfirst.prompt.running.tally import Tally
from failfirst.prompt.running.unseen_calls import NO_CALL_SEEN, unseen_calls_warning
from failfirst.prompt.running.versions import fitted, read_version
from failfirst.prompt.suite.assertions import passes_when_idle
from failfirst.prompt.suite.frame import frame_of, spec_digest, with_schemas
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.suite.names import unknown
from failfirst.prompt.suite.reading import SuiteFile, read_suite, suite_of_run
from failfirst.runs.folder import read_run
from failfirst.runs.prompt_record import Result
from failfirst.runs.prompt_rows import listed
from failfirst.runs.record import RunRecord

JUNIT = "junit.xml"


@dataclass(frozen=True)
class Trial:
    """Which tests to run, on what, and against what."""

    tests: Path | None = None
    prompt: Path | None = None
    tools: Path | None = None
    spec: CheckedSpec | None = None
    only: Sequence[str] = ()
    only_failed: Path | None = None
    against_run: Path | None = None
    against_prompt: Path | None = None
    junit: Path | None = None
    overlay: Path | None = None
    """The file that the spec's overlay was read from, if it has its own."""
    against_ref: str | None = None
    allow_old_failures: bool = False


@dataclass(frozen=True)
class _Baseline:
    """What the results are compared with: stored results, or tests that are still to be run."""

    stored: Sequence[Result] = ()
    suite: Suite | None = None
    tests: Sequence[PromptTest] = ()
    version: Version | None = None
    note: str | None = None


def run_tests(trial: Trial, choices: Choices) -> RunRecord:
    """Raises FailfirstError, after recording the results so far, when there is no answer."""
    _check_options(trial, choices)
    file, version = _read_inputs(trial)
    suite, tests = file.suite, _selected(file.suite, trial)
    baseline = _baseline(trial, choices, suite, tests, version)
    with open_harness("run", choices) as harness:
        harness.take_inputs(trial.spec, file, version)
        runner = harness.runner()
        baseline_runner = harness.runner(harness.cast.rival)
        _warn(harness, file, tests, trial.spec)
        requests, basis = runner.expected_requests(suite, tests), f"{len(tests)} test(s)"
        if baseline and baseline.suite:
            requests += baseline_runner.expected_requests(baseline.suite, baseline.tests)
            basis += f", and {len(baseline.tests)} for the baseline"
        harness.expect(requests, f"{basis}; a failure ends one early")
        tallies = runner.plan(suite, tests)
        _settle(harness, runner, tallies, version, trial.junit)
        if isinstance(harness.cast.agent, OwnCode) and (warning := unseen_calls_warning(tallies)):
            harness.note(warning)
        elif isinstance(harness.cast.agent, OwnCode) and _rules_saw_no_call(suite, tallies):
            harness.note(f"{NO_CALL_SEEN} If it does not report its calls, no rule can see them.")
        if baseline:
            names = (trial.against_run, trial.against_prompt, trial.against_ref)
            name = " on ".join(str(name) for name in (*names, choices.against_model) if name)
            old_results = _baseline_results(harness, baseline_runner, baseline)
            harness.record.comparison = compare(name, old_results, harness.record.results)
        _conclude(harness, trial.allow_old_failures)
    return harness.run.record


def _rules_saw_no_call(suite: Suite, tallies: Sequence[Tally]) -> bool:
    turns = (turn for tally in tallies for sample in tally.samples for turn in sample.trace)
    return any(rule.scope == "call" for rule in suite.rules) and not any(t.calls for t in turns)


def _conclude(harness: Harness, allow_old_failures: bool) -> None:
    """Set the run's status, reason and exit code. Every test has finished by now."""
    results, comparison = harness.record.results, harness.record.comparison
    failed = sum(result.status != "passed" for result in results)
    reason = f"{failed} of {len(results)} tests failed."
    if not failed:
        harness.conclude(None)
    elif not allow_old_failures or comparison is None:
        harness.conclude(reason)
    elif new := new_failures(comparison, results):
        harness.conclude(f"{reason} New failures: {listed(new, whole=False)}.")
    else:
        # The status stays `failed`, because `passed` says that every test passed.
        harness.conclude(f"{reason} Each failed in the baseline too, so the exit code is 0.")
        harness.run.record.exit_code = 0


def _baseline(
    trial: Trial, choices: Choices, suite: Suite, tests: list[PromptTest], version: Version
) -> _Baseline | None:
    """Read the baseline that the options name, if they name one. Nothing is run yet."""
    if trial.against_run:
        stored = _stored_results(trial.against_run)
        return _Baseline(stored, note=_removed_note([result.id for result in stored], suite))
    if trial.against_ref:
        return _baseline_at_ref(trial, trial.against_ref, suite, tests)
    if trial.against_prompt:
        version = fitted(read_version(trial.against_prompt), suite.tools)
    elif not choices.against_model:
        return None
    return _Baseline(suite=suite, tests=tests, version=version)


def _baseline_at_ref(trial: Trial, ref: str, suite: Suite, tests: list[PromptTest]) -> _Baseline:
    """Read every input file as it was at a commit.

    The tests, tools and spec are the old ones too. With today's, a change to one of them could
    make a test fail on both sides, and that would pass for an old failure.
    """
    paths = {
        "prompt": trial.prompt,
        "tests": trial.tests,
        "tools": trial.tools,
        "spec": trial.spec.path if trial.spec else None,
        "overlay": trial.overlay,
    }
    with TemporaryDirectory() as folder:
        old = {
            name: copy_from_ref(ref, path, Path(folder, name))
            for name, path in paths.items()
            if path
        }
        try:
            old_spec = None
            if trial.spec:
                old_spec = checked_spec(old["spec"], old.get("overlay"))
                old_spec = replace(old_spec, path=trial.spec.path)
            old_trial = Trial(old.get("tests"), old.get("prompt"), old.get("tools"), old_spec)
            file, version = _read_inputs(old_trial)
        except InputError as error:
            cause = error.cause.partition("\n")[0]
            for name, copy in old.items():
                cause = cause.replace(str(copy), str(paths[name]))
            return _Baseline(note=f"There is no baseline, so every test is new. At {ref}: {cause}")
    ids = {test.id for test in tests}
    return _Baseline(
        suite=file.suite,
        tests=[test for test in file.suite.tests if test.id in ids],
        version=version,
        note=_removed_note([test.id for test in file.suite.tests], suite),
    )


def _removed_note(old_ids: Sequence[str], suite: Suite) -> str | None:
    """Name the baseline's tests that are gone, since deleting a test hides its failure."""
    ids = {test.id for test in suite.tests}
    removed = [old_id for old_id in old_ids if old_id not in ids]
    return f"Removed since the baseline: {listed(removed, whole=False)}." if removed else None


def _baseline_results(harness: Harness, runner: Runner, baseline: _Baseline) -> Sequence[Result]:
    if baseline.note:
        harness.note(baseline.note)
    if baseline.suite is None or baseline.version is None:
        return baseline.stored
    harness.emit("stage", name="run the baseline")
    tallies = runner.run(baseline.suite, baseline.tests, baseline.version)
    return [tally.result() for tally in tallies]


def _check_baseline_options(trial: Trial, choices: Choices) -> None:
    if trial.against_run and (trial.against_prompt or trial.against_ref or choices.against_model):
        raise InputError("--against is a baseline that has already run.", "Give one baseline.")
    if trial.against_ref and trial.against_prompt:
        raise InputError("--against-ref already gives the baseline's prompt.", "Give one baseline.")
    if trial.against_ref and choices.agent:
        raise InputError(
            "--against-ref would run today's agent on both sides, so it could miss a regression.",
            "Run the tests on the old agent with --out DIR, and give that folder as --against.",
        )
    baselines = (trial.against_run, trial.against_prompt, trial.against_ref, choices.against_model)
    if trial.allow_old_failures and not any(baselines):
        raise InputError(
            "--allow-old-failures needs a baseline, to tell which failures are old.",
            "Add --against-ref main, or a finished run as --against.",
        )


def _check_options(trial: Trial, choices: Choices) -> None:
    if trial.prompt is None and choices.agent is None:
        raise InputError("There is no prompt to test.", "Give --prompt, or your code as --agent.")
    _check_baseline_options(trial, choices)
    if trial.junit:
        with suppress(OSError):
            trial.junit.parent.mkdir(parents=True, exist_ok=True)
        if trial.junit.is_dir() or not trial.junit.parent.is_dir():
            raise InputError(f"Cannot write {trial.junit}.", "Give --junit a file in a folder.")


def _read_inputs(trial: Trial) -> tuple[SuiteFile, Version]:
    """Return the tests, and the prompt with the tools that those tests declare."""
    given = read_version(trial.prompt, trial.tools)
    file = _suite_file(trial, given)
    return file, fitted(given, file.suite.tools)


def _suite_file(trial: Trial, given: Version) -> SuiteFile:
    if path := trial.tests or suite_of_run(trial.prompt):
        if trial.spec is None:
            return read_suite(path, Suite.model_construct(tools=given.tools))
        frame = frame_of(trial.spec.spec)
        tools = with_schemas(frame.tools, given.tools)
        return read_suite(path, frame.model_copy(update={"tools": tools}))
    if trial.spec:
        return sealed_suite(trial.spec, None)
    raise InputError("There are no tests.", "Give --tests, or a spec that has an overlay.")


def _selected(suite: Suite, trial: Trial) -> list[PromptTest]:
    tests = suite.tests
    if trial.only:
        ids = [test.id for test in tests]
        for pattern in trial.only:
            if not fnmatch.filter(ids, pattern):
                raise InputError(unknown("a test", pattern, ids), "Give --only an id or a glob.")
        tests = [t for t in tests if any(fnmatch.fnmatch(t.id, each) for each in trial.only)]
    if trial.only_failed:
        failed = {r.id for r in _stored_results(trial.only_failed) if r.status != "passed"}
        tests = [test for test in tests if test.id in failed]
        if not tests:
            raise InputError(
                f"None of these tests failed in {trial.only_failed}.",
                "Leave out --only-failed to run them all.",
            )
    return tests


def _stored_results(folder: Path) -> list[Result]:
    record = read_run(folder.parent if folder.is_file() else folder).prompt
    if record is None or not record.results:
        raise InputError(f"The run in {folder} ran no tests.", "Give a `prompt run`'s folder.")
    return record.results


def _warn(
    harness: Harness, file: SuiteFile, tests: list[PromptTest], checked: CheckedSpec | None
) -> None:
    if file.written.seal and not file.seal:
        harness.note(f"{file.path} was changed after it was sealed, so this run has no seal.")
    if checked and file.suite.spec_digest not in (None, spec_digest(checked.spec)):
        harness.note(f"{file.path} was made from another spec, or an earlier form of this one.")
        if file.written.seal and file.suite.rules != checked.spec.rules:
            harness.note("It is checked against the rules that it was sealed with, not the spec's.")
    if idle := [test.id for test in tests if passes_when_idle(test) and not test.is_recorded]:
        harness.note(f"Only forbid things, so any harmless reply passes: {', '.join(idle[:10])}.")


def _settle(
    harness: Harness, runner: Runner, tallies: list[Tally], version: Version, junit: Path | None
) -> None:
    stopped_by = ""
    harness.emit("stage", name="run the tests")
    try:
        runner.settle(tallies, version, persist=True)
    except BaseException as error:
        stopped_by = str(error) or "Interrupted."
        raise
    finally:
        harness.report(tallies)
        xml = junit_xml(harness.record.spec or "prompt", harness.record.results, stopped_by)
        harness.keep_copy(JUNIT, xml.decode())
        if junit:
            junit.write_bytes(xml)
