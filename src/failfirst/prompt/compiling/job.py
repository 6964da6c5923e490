"""`prompt compile` from end to end."""

from dataclasses import dataclass
from pathlib import Path

from failfirst.prompt.authoring.sealing import sealed_suite, suite_without_spec
from failfirst.prompt.brief import brief
from failfirst.prompt.compiling.search import DRAFT_PROMPT, DRAFT_TOOLS, Effort, Goal, Search
from failfirst.prompt.harness import Harness, open_harness
from failfirst.prompt.inputs import CheckedSpec
from failfirst.prompt.roles import Choices
from failfirst.prompt.running.agent import Version
from failfirst.prompt.running.versions import DIFF, PROMPT, TOOLS, fitted, read_version
from failfirst.prompt.suite.frame import rules_spec
from failfirst.prompt.suite.reading import SuiteFile, suite_of_run
from failfirst.runs.record import RunRecord

OUTPUTS = (PROMPT, TOOLS, DIFF, DRAFT_PROMPT, DRAFT_TOOLS)
ROUNDS, INNER_ROUNDS, LEAST_MAX_SIZE = 6, 8, 8_000
# The paper's compilations took about three rounds.
_USUAL_ROUNDS = 3


@dataclass(frozen=True)
class Order:
    """What to compile. None leaves a limit to the spec, or to its default."""

    spec: CheckedSpec | None
    tests: Path | None = None
    prompt: Path | None = None
    tools: Path | None = None
    rounds: int | None = None
    inner_rounds: int | None = None
    max_size: int | None = None
    allow_dropping: bool = False


def run_compile(order: Order, choices: Choices) -> RunRecord:
    """Raises FailfirstError, after recording the best prompt so far, when there is no answer."""
    tests = order.tests or suite_of_run(order.prompt)
    given = read_version(order.prompt, order.tools)
    file = sealed_suite(order.spec, tests) if order.spec else suite_without_spec(tests, given.tools)
    spec = order.spec.spec if order.spec else rules_spec(file.suite)
    seed = fitted(given, file.suite.tools)
    with open_harness("compile", choices, OUTPUTS) as harness:
        compile_prompt(harness, order, file, seed, Goal(spec, brief(spec), order.allow_dropping))
        harness.conclude(why_not_compiled(harness), dropping_advice(harness))
    return harness.run.record


def compile_prompt(
    harness: Harness, order: Order, file: SuiteFile, seed: Version, goal: Goal, more: int = 0
) -> Version:
    """Returns the best version. `more` is how many requests the caller expects to add."""
    spec, suite, visible = goal.spec, file.suite, file.suite.visible_part()
    harness.take_inputs(order.spec, file, None)
    hidden, runner = [test for test in suite.tests if test.hidden], harness.runner()
    effort = Effort(
        order.rounds or spec.defaults.compile_budget.max_iterations or ROUNDS,
        order.inner_rounds or INNER_ROUNDS,
        order.max_size or max(LEAST_MAX_SIZE, 2 * seed.size, len(goal.described)),
    )
    once, rounds = runner.expected_requests(suite, visible.tests), min(effort.rounds, _USUAL_ROUNDS)
    harness.expect(
        # The seed, the confirmation, and for each round a full run and half of one in focus.
        2 * once + rounds * (once * 3 // 2 + 2) + runner.expected_requests(suite, hidden) + more,
        f"{once:,} for each run of the visible tests, in {rounds} of {effort.rounds} rounds",
    )
    best = Search(harness, runner, goal, visible, seed, effort).run()
    if hidden:
        harness.emit("stage", name="run the hidden tests")
        tallies = runner.plan(suite, hidden)
        try:
            runner.settle(tallies, best.version, persist=True)
        finally:
            harness.report([*best.tallies, *tallies])
    else:
        harness.note("There are no hidden tests, so nothing shows that the prompt generalises.")
    return best.version


def dropping_advice(harness: Harness) -> str | None:
    """Return the next step for a run that did not compile, if the flag might have helped."""
    compilation = harness.record.compilation
    if compilation and compilation.rejected_for_dropping:
        return (
            f"{compilation.rejected_for_dropping} revision(s) were rejected for dropping sentences "
            "that no failing test concerns. To permit that, add --allow-dropping."
        )
    return None


def why_not_compiled(harness: Harness) -> str | None:
    compilation, visible = harness.record.compilation, harness.record.visible
    assert compilation is not None
    assert visible is not None
    if compilation.compiled:
        return None
    failing, rounds = visible.total - visible.count, len(compilation.rounds) - 1
    return f"After {rounds} round(s), the best prompt fails {failing} of {visible.total} tests."
