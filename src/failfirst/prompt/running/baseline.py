"""The baseline of `prompt run`: the earlier version that its results are compared with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from failfirst.errors import InputError
from failfirst.prompt.harness import Harness
from failfirst.prompt.inputs import checked_spec
from failfirst.prompt.roles import Choices
from failfirst.prompt.running.agent import Version
from failfirst.prompt.running.comparison import compare
from failfirst.prompt.running.git_ref import copy_from_ref
from failfirst.prompt.running.runner import Runner
from failfirst.prompt.running.trial import Trial, read_inputs, stored_results
from failfirst.prompt.running.versions import fitted, read_version
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.runs.prompt_record import Comparison, Result
from failfirst.runs.prompt_rows import listed


@dataclass(frozen=True)
class Baseline:
    """What the results are compared with: stored results, or tests that are still to be run."""

    stored: Sequence[Result] = ()
    suite: Suite | None = None
    tests: Sequence[PromptTest] = ()
    version: Version | None = None
    note: str | None = None


def read_baseline(
    trial: Trial, choices: Choices, suite: Suite, tests: list[PromptTest], version: Version
) -> Baseline | None:
    """Read the baseline that the options name, if they name one. Nothing is run yet."""
    if trial.against_run:
        stored = stored_results(trial.against_run)
        return Baseline(stored, note=_removed_note([result.id for result in stored], suite))
    if trial.against_ref:
        return _baseline_at_ref(trial, trial.against_ref, suite, tests)
    if trial.against_prompt:
        version = fitted(read_version(trial.against_prompt), suite.tools)
    elif not choices.against_model:
        return None
    return Baseline(suite=suite, tests=tests, version=version)


def _baseline_at_ref(trial: Trial, ref: str, suite: Suite, tests: list[PromptTest]) -> Baseline:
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
            file, version = read_inputs(old_trial)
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
    return f"Removed since the baseline: {listed(removed, whole=False)}." if removed else None


def compare_with_baseline(
    harness: Harness, runner: Runner, baseline: Baseline, name: str
) -> Comparison:
    """Run the baseline, unless its results are stored, and compare the harness's with them."""
    if baseline.note:
        harness.note(baseline.note)
    old_results = baseline.stored
    if baseline.suite is not None and baseline.version is not None:
        harness.emit("stage", name="run the baseline")
        tallies = runner.run(baseline.suite, baseline.tests, baseline.version)
        old_results = [tally.result() for tally in tallies]
    return compare(name, old_results, harness.record.results)


def baseline_name(trial: Trial, choices: Choices) -> str:
    """Return what the user called the baseline, such as "main" or "old.md on MODEL"."""
    names = (trial.against_run, trial.against_prompt, trial.against_ref, choices.against_model)
    return " on ".join(str(name) for name in names if name)


def check_baseline_options(trial: Trial, choices: Choices) -> None:
    """Raise InputError if the options name two baselines, or need one and name none."""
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
