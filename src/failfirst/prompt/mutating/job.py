"""`failfirst prompt mutate`: measures how many planted faults a prompt's tests catch.

The faults come from a mutation pack (mutations.yaml). A mutant is the prompt with one of them
planted. It is killed if a visible test fails with it, and otherwise it survives.

A fault is a wrong behaviour, such as "refunds without checking the user's identity". Its probe is a
short conversation in which that behaviour should show. Visible tests are the suite's tests that are
not marked `hidden`. The harness holds the command's output folder, budget and models.
"""

from collections.abc import Sequence
from pathlib import Path

from failfirst.errors import InputError
from failfirst.prompt.authoring.sealing import sealed_suite
from failfirst.prompt.harness import open_harness
from failfirst.prompt.inputs import CheckedSpec
from failfirst.prompt.mutating.mutant_tester import MutantTester
from failfirst.prompt.mutating.pack import MutationPack, PlannedFault
from failfirst.prompt.mutating.probe import SAMPLES
from failfirst.prompt.roles import CommandOptions
from failfirst.prompt.running.versions import PromptVersion, with_suite_tools
from failfirst.prompt.suite.names import unknown_name_message
from failfirst.prompt.suite.writing import tests_yaml
from failfirst.runs.prompt_record import Mutation
from failfirst.runs.record import PromptRunRecord
from failfirst.runs.statistics import exact_proportion

MISSING = "missing-tests.yaml"
# For the estimate of requests. It is a guess, since a probe does not say what will be called.
_CALLS_PER_TURN = 2


def run_mutate(
    spec: CheckedSpec,
    tests: Path | None,
    given: PromptVersion,
    pack: MutationPack,
    only: Sequence[str],
    choices: CommandOptions,
) -> PromptRunRecord:
    """Try each fault of the pack on the prompt `given`, and return the run's record.

    `only` limits it to the faults with those ids. Tests that would catch the survivors are written
    to missing-tests.yaml.
    """
    file, faults = sealed_suite(spec, tests), _selected_faults(pack, only)
    suite = file.suite.visible_part()
    version = with_suite_tools(given, suite.tools)
    with open_harness("mutate", choices, [MISSING]) as harness:
        harness.record_inputs(spec, file, version)
        runner = harness.runner()
        one_run = runner.expected_requests(suite, suite.tests)
        turns = sum(len(fault.activation_probe.user_turns) for fault in faults)
        harness.announce_estimate(
            one_run
            # For each fault: half the tests, two reruns of the one that fails, and two to plant it.
            + len(faults) * (one_run // 2 + 2 * one_run // max(len(suite.tests), 1) + 2)
            + 2 * SAMPLES * runner.agent.requests(turns, _CALLS_PER_TURN * turns),
            f"{len(faults)} faults, and up to {one_run:,} for each run of the visible tests",
        )
        harness.emit("stage", name="test the original prompt")
        baseline = runner.run(suite, suite.tests, version)
        harness.record_results(baseline)
        passing_tests = [sampled.test for sampled in baseline if sampled.passed]
        if not passing_tests:
            harness.set_outcome(
                "The prompt passes no visible test, so no test could catch a planted fault.",
                "Fix the prompt first, for example with `failfirst prompt compile`.",
            )
            return harness.run.record
        if failing := len(baseline) - len(passing_tests):
            harness.note(f"Leaving out {failing} test(s) that fail even with no planted fault.")
        mutation = harness.record.mutation = Mutation()
        tester = MutantTester(
            harness, runner, spec.spec, suite, version, pack.generator, passing_tests
        )
        for fault in faults:
            mutation.mutants.append(tester.try_fault(fault))
            statuses = [mutant.status for mutant in mutation.mutants]
            killed = statuses.count("killed")
            mutation.score = exact_proportion(killed, killed + statuses.count("survived"))
            if tester.suggested_tests:
                harness.write(MISSING, tests_yaml(tester.suggested_tests))
            harness.emit("mutant", id=fault.id, status=statuses[-1])
        harness.set_outcome(_why_not_passed(mutation))
    return harness.run.record


def _selected_faults(pack: MutationPack, only: Sequence[str]) -> list[PlannedFault]:
    """Return the faults that --only names, or all. Raises InputError for an unknown id."""
    ids = [fault.id for fault in pack.mutations]
    for name in only:
        if name not in ids:
            raise InputError(
                unknown_name_message("in the pack", name, ids), "Give --only a mutation's id."
            )
    return [fault for fault in pack.mutations if not only or fault.id in only]


def _why_not_passed(mutation: Mutation) -> str | None:
    """Return why the command fails, or None if there was a mutant and every one was killed."""
    if mutation.score is None:
        return "No planted fault changed what the agent did, so the tests could not be scored."
    survivors = mutation.score.total - mutation.score.count
    if survivors:
        return f"The tests missed {survivors} of {mutation.score.total} planted faults."
    return None
