"""The setup that the `prompt` commands share.

A command calls `open_harness` and gets a `Harness`. Through it, the command runs tests on the
agent, asks the author (the model that writes tests and prompts), writes files into the run's output
folder, and records its result. All requests are charged to one budget.

A run is one use of a command, and its record is saved as `run.json` in that folder. The agent is
the LLM agent under test. The spec is the YAML file that says what the agent must do, and a suite is
a file of tests. Hidden tests are those that the author never sees while it revises a prompt.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from failfirst.agents.budget import Budget, BudgetSpent, Meter
from failfirst.agents.model_roles import ModelRoles, NamedModel, OwnCode
from failfirst.agents.phase import Phase
from failfirst.errors import InputError
from failfirst.prompt.inputs import CheckedSpec
from failfirst.prompt.logs.conversation import Message
from failfirst.prompt.roles import CommandOptions, choose_roles, user_endpoint
from failfirst.prompt.rules.python_checks import PythonCheck, load_python_checks
from failfirst.prompt.running.agent import AgentUnderTest
from failfirst.prompt.running.callable_agent import CallableAgent
from failfirst.prompt.running.rate_limit import RateLimiter
from failfirst.prompt.running.runner import PromptTestRunner
from failfirst.prompt.running.samples import SampledTest, pass_rate
from failfirst.prompt.running.user import UserModel
from failfirst.prompt.running.versions import PROMPT, TOOLS, PromptVersion
from failfirst.prompt.suite.model import SimulatedUser
from failfirst.prompt.suite.reading import TESTS, SuiteFile
from failfirst.prompt.templates import render
from failfirst.runs.folder import RunFolder, read_run
from failfirst.runs.prompt_record import PromptRecord
from failfirst.runs.prompt_rows import join_items
from failfirst.runs.record import PromptRunRecord
from failfirst.settings import Settings, load_settings

Result = TypeVar("Result")

SPEC_COPY = "spec.json"
"""The name of the copy of the spec in a run's folder."""
# The general default budget is meant for fixing one bug. Running each test several times takes far
# more requests, so these commands have higher defaults. --max-cost keeps its usual one.
_SEARCH_LIMITS = {"max_steps": 20_000, "max_tokens": 100_000_000, "max_time": 14_400}
# Each command's default limits: `max_steps` counts requests, and `max_time` is in seconds.
LIMITS: dict[str, dict[str, int]] = {
    "tests": {},
    "run": {"max_steps": 5_000, "max_tokens": 30_000_000},
    "pin": {"max_steps": 5_000, "max_tokens": 30_000_000},
    "compile": _SEARCH_LIMITS,
    "mutate": _SEARCH_LIMITS,
    "evolve": _SEARCH_LIMITS,
}
CONCURRENCY = 4
"""How many conversations run at once by default, if the agent is a model."""
REPLY_TOKENS = 4_000
"""The default limit on the length of one reply from the agent."""


class Harness:
    """The output folder, the record, the budget and the models of one running command."""

    def __init__(
        self,
        run: RunFolder[PromptRunRecord],
        settings: Settings,
        options: CommandOptions,
        roles: ModelRoles,
    ) -> None:
        self.run, self.roles, self._options = run, roles, options
        self.emit = run.emit
        self.record = run.record.prompt = PromptRecord(
            agent=roles.agent.name if roles.agent else None,
            author=roles.author.name if roles.author else None,
        )
        models = (each for each in (roles.agent, roles.baseline, roles.author) if each)
        run.record.model = next((m.name for m in models if isinstance(m, NamedModel)), None)
        self.meter = Meter(Budget.of(settings))
        self._limiter = RateLimiter(options.rate)
        self._settings = settings
        self._python_checks: dict[str, PythonCheck] = {}

    def runner(self, target: NamedModel | OwnCode | None = None) -> PromptTestRunner:
        """Return a test runner for the agent under test, or for `target` if one is given.

        Call `record_inputs` first, because it loads the Python checks that the runner uses.
        """
        target = target or self.roles.agent
        options = self._options
        assert target is not None
        agent: AgentUnderTest
        if isinstance(target, OwnCode):
            agent = CallableAgent(target.name, target.function, self.meter)
            default_concurrency = 1  # the user's code may not be thread-safe
        else:
            from failfirst.prompt.running.model_agent import ModelAgent

            max_tokens = options.max_reply_tokens or REPLY_TOKENS
            agent = ModelAgent(target.model, self.meter, self.emit, max_tokens, options.temperature)
            default_concurrency = CONCURRENCY
        concurrency = options.concurrency or default_concurrency
        return PromptTestRunner(
            agent,
            self.meter,
            self.emit,
            self._limiter,
            concurrency,
            options.reruns,
            self._play_user,
            self._python_checks,
        )

    def _play_user(self, user: SimulatedUser, messages: Sequence[Message]) -> str | None:
        """Ask the model that plays the user for its next message. None ends the conversation."""
        return self._user_model(user, messages)

    @cached_property
    def _user_model(self) -> UserModel:
        """The model that plays the user. It is built on first use, as most suites need none."""
        from failfirst.prompt.running.user_model import ModelUser

        endpoint = user_endpoint(self._options, self._settings)
        self.record.user = endpoint.name
        self.run.record.model = self.run.record.model or endpoint.name
        return ModelUser(endpoint.model, self.meter)

    def load_python_checks(
        self, spec: CheckedSpec | None, file: SuiteFile
    ) -> dict[str, PythonCheck]:
        """Load the functions that the suite's rules name, from the spec's folder.

        If there is no spec, they are loaded from the suite's folder.
        """
        folder = (spec.path if spec else file.path).parent
        return load_python_checks(file.suite.rules, folder, allowed=self._options.allow_python)

    def ask_author(self, phase: Phase[Result]) -> Result | None:
        """Give the author one task in a new conversation, and return its result.

        Returns None if the author used up the task's own limit on requests. Raises BudgetSpent if
        the whole command's budget ran out.
        """
        from failfirst.agents.conversation import Conversation

        assert self.roles.author is not None
        model = self.roles.author.model
        try:
            return Conversation(model, self.meter, render("system.md"), self.emit).run(phase)
        except BudgetSpent as spent:
            if spent.limit != "phase":
                raise
            self.note(f"The author did not finish `{phase.name}` in {phase.max_steps} requests.")
            return None

    def announce_estimate(self, requests: int, basis: str) -> None:
        """Tell the user how many requests to expect. `basis` says how that was worked out."""
        self.record.expected_requests, budget = requests, self.meter.budget
        text = f"Expect about {requests:,} requests: {basis}."
        if isinstance(self.roles.agent, OwnCode):
            text += " Each call of your agent counts as one, and only --max-time bounds those."
        if self.run.record.model:
            text += f" It stops at {budget.max_steps:,} requests or ${budget.max_cost:g}."
        self.emit("estimate", text=text)
        if isinstance(self.roles.agent, NamedModel) and requests > budget.max_steps:
            self.note("That is more than the budget. Raise --max-steps, or lower --reruns.")

    def note(self, text: str) -> None:
        """Show the user a remark while the command runs."""
        self.emit("note", text=text)

    def write(self, name: str, text: str) -> None:
        """Write a text file into the run's folder."""
        self.run.write(name, text.encode())

    def keep_copy(self, name: str, text: str) -> None:
        """Write a file into the run's folder, unless the user already has one of that name."""
        if not (self.run.path / name).exists():
            self.write(name, text)

    def keep_spec(self, spec: CheckedSpec) -> None:
        """Save the spec and its overlay in the run's folder. The HTML report draws its tree."""
        self.keep_copy(
            SPEC_COPY, spec.spec.model_dump_json(by_alias=True, exclude_unset=True, indent=2)
        )

    def record_inputs(
        self, spec: CheckedSpec | None, file: SuiteFile, version: PromptVersion | None
    ) -> None:
        """Record what is being tested, and get ready to run it.

        The tests, prompt, tools and spec are copied into the run's folder, so that the folder can
        later be given as --tests or --prompt. The suite's Python checks are loaded too.
        """
        record, suite = self.record, file.suite
        record.spec, record.seal, record.suite_size = suite.spec, file.seal, len(suite.tests)
        self.keep_copy(TESTS, file.text)
        if version is not None:
            self.keep_copy(PROMPT, version.prompt)
            self.keep_copy(TOOLS, version.tools_json())
        if spec:
            self.keep_spec(spec)
        if spec and spec.caution:
            self.note(spec.caution)
        self._python_checks = self.load_python_checks(spec, file)
        if rubrics := [rule.id for rule in suite.rules if rule.rubric]:
            self.note(
                f"Tests do not check rubrics, only `grade` does: {join_items(rubrics, False)}."
            )
        users = (test.simulated_user for test in suite.tests if test.simulated_user)
        if self.roles.agent and any(user.played_by == "model" for user in users):
            _ = self._user_model  # so that a missing model is reported before anything is spent

    def record_results(self, sampled_tests: Sequence[SampledTest]) -> None:
        """Store each test's result, and the pass rates of the visible and the hidden tests."""
        self.record.results = [sampled.result() for sampled in sampled_tests]
        self.record.visible = pass_rate(
            sampled for sampled in sampled_tests if not sampled.test.hidden
        )
        self.record.hidden = pass_rate(sampled for sampled in sampled_tests if sampled.test.hidden)

    def set_outcome(self, failure: str | None, next_step: str | None = None) -> None:
        """Mark the run as failed for the reason `failure`, or as passed if there is no reason."""
        record = self.run.record
        record.reason = failure
        if failure:
            record.status = "failed"
            record.exit_code = 1
            record.next_step = next_step
        else:
            record.status = "passed"
            record.exit_code = 0
            record.next_step = None


@contextmanager
def open_harness(
    command: str, options: CommandOptions, outputs: Sequence[str] = ()
) -> Iterator[Harness]:
    """Open the run's folder and yield the Harness for a command.

    `outputs` names the files that the command will write. Read all inputs before calling this: an
    earlier run in the --out folder is moved aside, and it may hold those inputs. If the budget runs
    out inside the `with` block, the run is recorded as failed and nothing is raised.
    """
    default_limits = {
        key: limit
        for key, limit in LIMITS[command].items()
        if not os.environ.get(f"FAILFIRST_{key.upper()}")  # the user's own limit wins
    }
    settings, notes = load_settings(Path.cwd(), {**default_limits, **options.settings})
    if options.out is not None:
        _refuse_to_overwrite(options.out.expanduser(), outputs)
    with redirect_stdout(sys.stderr):  # what the user's own agent prints must stay out of --json
        roles = choose_roles(command, options, settings)
        with RunFolder[PromptRunRecord](options.out, f"prompt {command}", "", options.emit) as run:
            harness = Harness(run, settings, options, roles)
            for note in notes:
                harness.note(note)
            try:
                yield harness
            except BudgetSpent as spent:
                harness.set_outcome(str(spent))


def _refuse_to_overwrite(out: Path, outputs: Sequence[str]) -> None:
    """Raise InputError if an output would overwrite a file that no earlier run wrote."""
    try:
        earlier = read_run(out).files
    except InputError:
        earlier = []
    for name in outputs:
        if (out / name).exists() and name not in earlier:
            raise InputError(
                f"This would overwrite {out / name}, which failfirst did not write.",
                "Give another --out.",
            )
