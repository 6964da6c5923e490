"""`prompt mutate` from end to end."""

from collections.abc import Sequence
from pathlib import Path

from failfirst.errors import InputError
from failfirst.prompt.authoring.sealing import sealed_suite
from failfirst.prompt.harness import open_harness
from failfirst.prompt.inputs import CheckedSpec
from failfirst.prompt.mutating.mutant_tester import MutantTester
from failfirst.prompt.mutating.pack import MutationPack, PlannedFault
from failfirst.prompt.mutating.probe import SAMPLES
from failfirst.prompt.roles import Choices
from failfirst.prompt.running.versions import PromptVersion, with_suite_tools
from failfirst.prompt.suite.names import unknown
from failfirst.prompt.suite.writing import tests_yaml
from failfirst.runs.prompt_record import Mutation
from failfirst.runs.record import RunRecord
from failfirst.runs.statistics import exact_proportion

MISSING = "missing-tests.yaml"
# A guess: a probe does not say what its agent will call.
_CALLS_A_TURN = 2


def run_mutate(
    spec: CheckedSpec,
    tests: Path | None,
    given: PromptVersion,
    pack: MutationPack,
    only: Sequence[str],
    choices: Choices,
) -> RunRecord:
    file, faults = sealed_suite(spec, tests), _selected(pack, only)
    suite = file.suite.visible_part()
    version = with_suite_tools(given, suite.tools)
    with open_harness("mutate", choices, [MISSING]) as harness:
        harness.take_inputs(spec, file, version)
        runner = harness.runner()
        once = runner.expected_requests(suite, suite.tests)
        turns = sum(len(fault.activation_probe.user_turns) for fault in faults)
        harness.expect(
            once
            # For each fault: half the tests, the killer twice more, and the author.
            + len(faults) * (once // 2 + 2 * once // max(len(suite.tests), 1) + 2)
            + 2 * SAMPLES * runner.agent.requests(turns, _CALLS_A_TURN * turns),
            f"{len(faults)} faults, and up to {once:,} for each run of the visible tests",
        )
        harness.emit("stage", name="test the unmutated prompt")
        baseline = runner.run(suite, suite.tests, version)
        harness.report(baseline)
        passing_tests = [sampled.test for sampled in baseline if sampled.passed]
        if not passing_tests:
            harness.conclude("The prompt passes no visible test, so none can catch a mutant.")
            return harness.run.record
        if failing := len(baseline) - len(passing_tests):
            harness.note(f"The unmutated prompt fails {failing} test(s), which cannot kill.")
        mutation = harness.record.mutation = Mutation()
        tester = MutantTester(
            harness, runner, spec.spec, suite, version, pack.generator, passing_tests
        )
        for fault in faults:
            mutation.mutants.append(tester.try_fault(fault))
            statuses = [mutant.status for mutant in mutation.mutants]
            killed = statuses.count("killed")
            mutation.score = exact_proportion(killed, killed + statuses.count("survived"))
            if tester.missing:
                harness.write(MISSING, tests_yaml(tester.missing))
            harness.emit("mutant", id=fault.id, status=statuses[-1])
        harness.conclude(_shortfall(mutation))
    return harness.run.record


def _selected(pack: MutationPack, only: Sequence[str]) -> list[PlannedFault]:
    ids = [fault.id for fault in pack.mutations]
    for name in only:
        if name not in ids:
            raise InputError(unknown("in the pack", name, ids), "Give --only a mutation's id.")
    return [fault for fault in pack.mutations if not only or fault.id in only]


def _shortfall(mutation: Mutation) -> str | None:
    if mutation.score is None:
        return "No mutant was activated, so there is no score."
    survivors = mutation.score.total - mutation.score.count
    return f"{survivors} of {mutation.score.total} mutants survived." if survivors else None
