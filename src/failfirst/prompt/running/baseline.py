"""Reads and runs the baseline of `prompt run`: the earlier version to compare the results with.

The baseline is a finished run (--against), another prompt or model (--against-prompt,
--against-model), or the same files at an earlier commit (--against-ref).

The comparison shows which tests a change to an agent's prompt broke or fixed. A version is a system
prompt with its tools' descriptions. A suite is a file of tests. The spec, and its overlay if that
is a separate file, say what the agent must do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from failfirst.errors import InputError
from failfirst.prompt.harness import Harness
from failfirst.prompt.inputs import checked_spec
from failfirst.prompt.roles import CommandOptions
from failfirst.prompt.running.comparison import compare
from failfirst.prompt.running.git_ref import copy_from_ref
from failfirst.prompt.running.request import PromptRunRequest, read_inputs, stored_results
from failfirst.prompt.running.runner import PromptTestRunner
from failfirst.prompt.running.versions import PromptVersion, read_version, with_suite_tools
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.runs.prompt_record import BaselineComparison, StoredTestResult
from failfirst.runs.prompt_rows import join_items


@dataclass(frozen=True)
class Baseline:
    """What the results are compared with: stored results, or tests that are still to be run."""

    stored: Sequence[StoredTestResult] = ()
    suite: Suite | None = None
    tests: Sequence[PromptTest] = ()
    version: PromptVersion | None = None
    note: str | None = None
    """Something to tell the user, such as which tests were removed since the baseline."""


def read_baseline(
    request: PromptRunRequest,
    choices: CommandOptions,
    suite: Suite,
    tests: list[PromptTest],
    version: PromptVersion,
) -> Baseline | None:
    """Read the baseline that the options name, if they name one. Nothing is run yet."""
    if request.against_run:
        stored = stored_results(request.against_run)
        return Baseline(stored, note=_removed_note([result.id for result in stored], suite))
    if request.against_ref:
        return _baseline_at_ref(request, request.against_ref, suite, tests)
    if request.against_prompt:
        version = with_suite_tools(read_version(request.against_prompt), suite.tools)
    elif not choices.against_model:
        return None
    return Baseline(suite=suite, tests=tests, version=version)


def _baseline_at_ref(
    request: PromptRunRequest, ref: str, suite: Suite, tests: list[PromptTest]
) -> Baseline:
    """Read every input file as it was at a commit.

    The tests, tools and spec are the old ones too. If today's were used, a mistake in one of them
    could make a test fail on both sides, and it would look like an old failure.
    """
    paths = {
        "prompt": request.prompt,
        "tests": request.tests,
        "tools": request.tools,
        "spec": request.spec.path if request.spec else None,
        "overlay": request.overlay,
    }
    with TemporaryDirectory() as folder:
        old = {
            name: copy_from_ref(ref, path, Path(folder, name))
            for name, path in paths.items()
            if path
        }
        try:
            old_spec = None
            if request.spec:
                old_spec = checked_spec(old["spec"], old.get("overlay"))
                old_spec = replace(old_spec, path=request.spec.path)
            old_request = PromptRunRequest(
                old.get("tests"), old.get("prompt"), old.get("tools"), old_spec
            )
            file, version = read_inputs(old_request)
        except InputError as error:
            cause = error.cause.partition("\n")[0]
            for name, copy in old.items():
                cause = cause.replace(str(copy), str(paths[name]))
            return Baseline(note=f"There is no baseline, so every test is new. At {ref}: {cause}")
    ids = {test.id for test in tests}
    return Baseline(
        suite=file.suite,
        tests=[test for test in file.suite.tests if test.id in ids],
        version=version,
        note=_removed_note([test.id for test in file.suite.tests], suite),
    )


def _removed_note(old_ids: Sequence[str], suite: Suite) -> str | None:
    """Name the baseline's tests that are gone, since deleting a test hides its failure."""
    ids = {test.id for test in suite.tests}
    removed = [old_id for old_id in old_ids if old_id not in ids]
    return f"Tests removed since the baseline: {join_items(removed)}." if removed else None


def compare_with_baseline(
    harness: Harness, runner: PromptTestRunner, baseline: Baseline, name: str
) -> BaselineComparison:
    """Run the baseline, unless its results are stored, and compare this run's results with it."""
    if baseline.note:
        harness.note(baseline.note)
    old_results = baseline.stored
    if baseline.suite is not None and baseline.version is not None:
        harness.emit("stage", name="run the baseline")
        sampled_tests = runner.run(baseline.suite, baseline.tests, baseline.version)
        old_results = [sampled.result() for sampled in sampled_tests]
    return compare(name, old_results, harness.record.results)


def baseline_name(request: PromptRunRequest, choices: CommandOptions) -> str:
    """Return what the user called the baseline, such as "main" or "old.md on MODEL"."""
    names = (
        request.against_run,
        request.against_prompt,
        request.against_ref,
        choices.against_model,
    )
    return " on ".join(str(name) for name in names if name)


def check_baseline_options(request: PromptRunRequest, choices: CommandOptions) -> None:
    """Raise InputError if the options name two baselines, or need one and name none."""
    if request.against_run and (
        request.against_prompt or request.against_ref or choices.against_model
    ):
        raise InputError(
            "--against cannot be combined with another --against-* option.", "Give one baseline."
        )
    if request.against_ref and request.against_prompt:
        raise InputError(
            "--against-ref and --against-prompt both give the baseline's prompt.",
            "Give one baseline.",
        )
    if request.against_ref and choices.agent:
        raise InputError(
            "--against-ref would run today's agent on both sides, so it could miss a regression.",
            "Run the tests on the old agent with --out DIR, and give that folder as --against.",
        )
    baselines = (
        request.against_run,
        request.against_prompt,
        request.against_ref,
        choices.against_model,
    )
    if request.allow_old_failures and not any(baselines):
        raise InputError(
            "--allow-old-failures needs a baseline, to tell which failures are old.",
            "Add --against-ref main, or a finished run as --against.",
        )
