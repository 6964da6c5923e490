"""`failfirst prompt compile`: has a model revise a prompt until the visible tests pass.

The seed is the prompt that it starts from. Hidden tests are never shown to the model, and are run
once at the end. `prompt evolve` uses `compile_prompt` too.

A spec is the YAML file that says what an LLM agent must do. In a round, the model revises the
prompt several times against the failing tests (the inner rounds), and then all the visible tests
are run. Dropping means removing a sentence of the seed that no failing test is about. The harness
holds the command's output folder, its budget and its models.
"""

from dataclasses import dataclass
from pathlib import Path

from failfirst.prompt.authoring.sealing import sealed_suite, suite_without_spec
from failfirst.prompt.compiling.search import (
    DRAFT_PROMPT,
    DRAFT_TOOLS,
    CompileGoal,
    PromptSearch,
    SearchLimits,
)
from failfirst.prompt.harness import Harness, open_harness
from failfirst.prompt.inputs import CheckedSpec
from failfirst.prompt.roles import CommandOptions
from failfirst.prompt.running.versions import (
    DIFF,
    PROMPT,
    TOOLS,
    PromptVersion,
    read_version,
    with_suite_tools,
)
from failfirst.prompt.spec_description import describe_spec
from failfirst.prompt.suite.from_spec import rules_spec
from failfirst.prompt.suite.reading import SuiteFile, suite_of_run
from failfirst.runs.record import PromptRunRecord

OUTPUTS = (PROMPT, TOOLS, DIFF, DRAFT_PROMPT, DRAFT_TOOLS)
ROUNDS = 6
INNER_ROUNDS = 8
LEAST_MAX_SIZE = 8_000
"""By default, a prompt may always grow to at least this many characters."""
# For the estimate of requests. In the TDAD paper, a compilation took about three rounds.
_USUAL_ROUNDS = 3


@dataclass(frozen=True)
class CompileRequest:
    """The command's options. A limit that is None comes from the spec, or from the default."""

    spec: CheckedSpec | None
    tests: Path | None = None
    prompt: Path | None = None
    tools: Path | None = None
    rounds: int | None = None
    inner_rounds: int | None = None
    max_size: int | None = None
    allow_dropping: bool = False


def run_compile(request: CompileRequest, choices: CommandOptions) -> PromptRunRecord:
    """Compile the prompt into a run's folder, and return the run's record.

    If the run cannot finish, it stores the best prompt so far and raises FailfirstError.
    """
    tests = request.tests or suite_of_run(request.prompt)
    users_version = read_version(request.prompt, request.tools)
    file = (
        sealed_suite(request.spec, tests)
        if request.spec
        else suite_without_spec(tests, users_version.tools)
    )
    spec = request.spec.spec if request.spec else rules_spec(file.suite)
    seed = with_suite_tools(users_version, file.suite.tools)
    with open_harness("compile", choices, OUTPUTS) as harness:
        compile_prompt(
            harness,
            request,
            file,
            seed,
            CompileGoal(spec, describe_spec(spec), request.allow_dropping),
        )
        harness.set_outcome(why_not_compiled(harness), dropping_advice(harness))
    return harness.run.record


def compile_prompt(
    harness: Harness,
    request: CompileRequest,
    file: SuiteFile,
    seed: PromptVersion,
    goal: CompileGoal,
    extra_requests: int = 0,
) -> PromptVersion:
    """Search for the best version of the prompt, run the hidden tests on it, and return it.

    `extra_requests` is what the caller will spend afterwards. It is added to the estimate.
    """
    spec, suite, visible = goal.spec, file.suite, file.suite.visible_part()
    harness.record_inputs(request.spec, file, None)
    hidden, runner = [test for test in suite.tests if test.hidden], harness.runner()
    limits = SearchLimits(
        request.rounds or spec.defaults.compile_budget.max_iterations or ROUNDS,
        request.inner_rounds or INNER_ROUNDS,
        request.max_size or max(LEAST_MAX_SIZE, 2 * seed.size, len(goal.spec_text)),
    )
    one_run, rounds = (
        runner.expected_requests(suite, visible.tests),
        min(limits.rounds, _USUAL_ROUNDS),
    )
    harness.announce_estimate(
        # One run for the seed, one to confirm the result, and about one and a half a round.
        2 * one_run
        + rounds * (one_run * 3 // 2 + 2)
        + runner.expected_requests(suite, hidden)
        + extra_requests,
        f"{one_run:,} for each run of the visible tests, in {rounds} of {limits.rounds} rounds",
    )
    best = PromptSearch(harness, runner, goal, visible, seed, limits).run()
    if hidden:
        harness.emit("stage", name="run the hidden tests")
        sampled_tests = runner.plan(suite, hidden)
        try:
            runner.sample_until_decided(sampled_tests, best.version, keep_going=True)
        finally:
            harness.record_results([*best.sampled_tests, *sampled_tests])
    else:
        harness.note("There are no hidden tests, so the prompt was not tried on any unseen case.")
    return best.version


def dropping_advice(harness: Harness) -> str | None:
    """Suggest --allow-dropping if revisions were rejected for want of it. Otherwise return None."""
    compilation = harness.record.compilation
    if compilation and compilation.rejected_for_dropping:
        return (
            f"{compilation.rejected_for_dropping} revision(s) were refused for removing sentences "
            "that no failing test is about. To permit that, add --allow-dropping."
        )
    return None


def why_not_compiled(harness: Harness) -> str | None:
    """Say how many visible tests still fail, or return None if all of them pass."""
    compilation, visible = harness.record.compilation, harness.record.visible
    assert compilation is not None
    assert visible is not None
    if compilation.compiled:
        return None
    failing, rounds = visible.total - visible.count, len(compilation.rounds) - 1
    return f"After {rounds} round(s), the best prompt fails {failing} of {visible.total} tests."
