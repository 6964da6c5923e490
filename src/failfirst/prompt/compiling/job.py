"""`prompt compile` from end to end."""

from dataclasses import dataclass
from pathlib import Path

from failfirst.prompt.authoring.sealing import sealed_suite, suite_without_spec
from failfirst.prompt.brief import brief
from failfirst.prompt.compiling.search import (
    DRAFT_PROMPT,
    DRAFT_TOOLS,
    CompileGoal,
    PromptSearch,
    SearchLimits,
)
from failfirst.prompt.harness import Harness, open_harness
from failfirst.prompt.inputs import CheckedSpec
from failfirst.prompt.roles import Choices
from failfirst.prompt.running.versions import (
    DIFF,
    PROMPT,
    TOOLS,
    PromptVersion,
    read_version,
    with_suite_tools,
)
from failfirst.prompt.suite.frame import rules_spec
from failfirst.prompt.suite.reading import SuiteFile, suite_of_run
from failfirst.runs.record import RunRecord

OUTPUTS = (PROMPT, TOOLS, DIFF, DRAFT_PROMPT, DRAFT_TOOLS)
ROUNDS, INNER_ROUNDS, LEAST_MAX_SIZE = 6, 8, 8_000
# The paper's compilations took about three rounds.
_USUAL_ROUNDS = 3


@dataclass(frozen=True)
class CompileRequest:
    """What to compile. None leaves a limit to the spec, or to its default."""

    spec: CheckedSpec | None
    tests: Path | None = None
    prompt: Path | None = None
    tools: Path | None = None
    rounds: int | None = None
    inner_rounds: int | None = None
    max_size: int | None = None
    allow_dropping: bool = False


def run_compile(request: CompileRequest, choices: Choices) -> RunRecord:
    """Raises FailfirstError, after recording the best prompt so far, when there is no answer."""
    tests = request.tests or suite_of_run(request.prompt)
    given = read_version(request.prompt, request.tools)
    file = (
        sealed_suite(request.spec, tests)
        if request.spec
        else suite_without_spec(tests, given.tools)
    )
    spec = request.spec.spec if request.spec else rules_spec(file.suite)
    seed = with_suite_tools(given, file.suite.tools)
    with open_harness("compile", choices, OUTPUTS) as harness:
        compile_prompt(
            harness, request, file, seed, CompileGoal(spec, brief(spec), request.allow_dropping)
        )
        harness.conclude(why_not_compiled(harness), dropping_advice(harness))
    return harness.run.record


def compile_prompt(
    harness: Harness,
    request: CompileRequest,
    file: SuiteFile,
    seed: PromptVersion,
    goal: CompileGoal,
    more: int = 0,
) -> PromptVersion:
    """Returns the best version. `more` is how many requests the caller expects to add."""
    spec, suite, visible = goal.spec, file.suite, file.suite.visible_part()
    harness.take_inputs(request.spec, file, None)
    hidden, runner = [test for test in suite.tests if test.hidden], harness.runner()
    limits = SearchLimits(
        request.rounds or spec.defaults.compile_budget.max_iterations or ROUNDS,
        request.inner_rounds or INNER_ROUNDS,
        request.max_size or max(LEAST_MAX_SIZE, 2 * seed.size, len(goal.spec_text)),
    )
    once, rounds = runner.expected_requests(suite, visible.tests), min(limits.rounds, _USUAL_ROUNDS)
    harness.expect(
        # The seed, the confirmation, and for each round a full run and half of one in focus.
        2 * once + rounds * (once * 3 // 2 + 2) + runner.expected_requests(suite, hidden) + more,
        f"{once:,} for each run of the visible tests, in {rounds} of {limits.rounds} rounds",
    )
    best = PromptSearch(harness, runner, goal, visible, seed, limits).run()
    if hidden:
        harness.emit("stage", name="run the hidden tests")
        sampled_tests = runner.plan(suite, hidden)
        try:
            runner.sample_until_decided(sampled_tests, best.version, keep_going=True)
        finally:
            harness.report([*best.sampled_tests, *sampled_tests])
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
