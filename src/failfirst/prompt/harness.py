"""What the `prompt` commands work with: a run's folder, a budget, an agent and an author."""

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
from failfirst.prompt.roles import Choices, choose_roles, user_endpoint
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
from failfirst.settings import Settings, load_settings

H = TypeVar("H")

SPEC_COPY = "spec.json"
# Sampled tests take far more requests than a bug does. --max-cost keeps its default.
_SEARCH = {"max_steps": 20_000, "max_tokens": 100_000_000, "max_time": 14_400}
LIMITS: dict[str, dict[str, int]] = {
    "tests": {},
    "run": {"max_steps": 5_000, "max_tokens": 30_000_000},
    "pin": {"max_steps": 5_000, "max_tokens": 30_000_000},
    "compile": _SEARCH,
    "mutate": _SEARCH,
    "evolve": _SEARCH,
}
CONCURRENCY = 4
REPLY_TOKENS = 4_000


class Harness:
    def __init__(
        self, run: RunFolder, settings: Settings, choices: Choices, roles: ModelRoles
    ) -> None:
        self.run, self.roles, self._choices = run, roles, choices
        self.emit = run.emit
        self.record = run.record.prompt = PromptRecord(
            agent=roles.agent.name if roles.agent else None,
            author=roles.author.name if roles.author else None,
        )
        models = (each for each in (roles.agent, roles.baseline, roles.author) if each)
        run.record.model = next((m.name for m in models if isinstance(m, NamedModel)), None)
        self.meter = Meter(Budget.of(settings))
        self._limiter = RateLimiter(choices.rate)
        self._settings = settings
        self._python_checks: dict[str, PythonCheck] = {}

    def runner(self, player: NamedModel | OwnCode | None = None) -> PromptTestRunner:
        """Return a runner for the agent under test, or for `player`. Call `take_inputs` first."""
        player, choices = player or self.roles.agent, self._choices
        assert player is not None
        agent: AgentUnderTest
        if isinstance(player, OwnCode):
            # The user's code may not be safe in threads.
            agent, usual = CallableAgent(player.name, player.function, self.meter), 1
        else:
            from failfirst.prompt.running.model_agent import ModelAgent

            terms = (choices.max_reply_tokens or REPLY_TOKENS, choices.temperature)
            agent, usual = ModelAgent(player.model, self.meter, self.emit, *terms), CONCURRENCY
        concurrency = choices.concurrency or usual
        return PromptTestRunner(
            agent,
            self.meter,
            self.emit,
            self._limiter,
            concurrency,
            choices.reruns,
            self._play_user,
            self._python_checks,
        )

    def _play_user(self, user: SimulatedUser, messages: Sequence[Message]) -> str | None:
        return self._user_model(user, messages)

    @cached_property
    def _user_model(self) -> UserModel:
        """Connected only when a test needs it, so that other suites need no key for it."""
        from failfirst.prompt.running.user_model import ModelUser

        endpoint = user_endpoint(self._choices, self._settings)
        self.record.user = endpoint.name
        self.run.record.model = self.run.record.model or endpoint.name
        return ModelUser(endpoint.model, self.meter)

    def load_python_checks(
        self, spec: CheckedSpec | None, file: SuiteFile
    ) -> dict[str, PythonCheck]:
        """Load the suite's Python checks from beside its spec or, with none, beside the suite."""
        folder = (spec.path if spec else file.path).parent
        return load_python_checks(file.suite.rules, folder, allowed=self._choices.allow_python)

    def ask_author(self, phase: Phase[H]) -> H | None:
        """In a fresh context, which holds nothing but the goal. None if it did not finish."""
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

    def expect(self, requests: int, basis: str) -> None:
        """Says what the command will take, before any of it is spent."""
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
        self.emit("note", text=text)

    def write(self, name: str, text: str) -> None:
        self.run.write(name, text.encode())

    def keep_copy(self, name: str, text: str) -> None:
        """A file of the user's stays as it is."""
        if not (self.run.path / name).exists():
            self.write(name, text)

    def keep_spec(self, spec: CheckedSpec) -> None:
        """With its overlay, so that the run's page can draw the tree."""
        self.keep_copy(
            SPEC_COPY, spec.spec.model_dump_json(by_alias=True, exclude_unset=True, indent=2)
        )

    def take_inputs(
        self, spec: CheckedSpec | None, file: SuiteFile, version: PromptVersion | None
    ) -> None:
        """Records what is tested. The run's folder can then be given as --tests and --prompt."""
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

    def report(self, sampled_tests: Sequence[SampledTest]) -> None:
        self.record.results = [sampled.result() for sampled in sampled_tests]
        self.record.visible = pass_rate(
            sampled for sampled in sampled_tests if not sampled.test.hidden
        )
        self.record.hidden = pass_rate(sampled for sampled in sampled_tests if sampled.test.hidden)

    def conclude(self, against: str | None, next_step: str | None = None) -> None:
        """The answer is yes if nothing stands against it."""
        record = self.run.record
        record.status, record.exit_code = ("failed", 1) if against else ("passed", 0)
        record.reason, record.next_step = against, next_step if against else None


@contextmanager
def open_harness(command: str, choices: Choices, outputs: Sequence[str] = ()) -> Iterator[Harness]:
    """Read every input first: an earlier run in `out` is set aside. A spent budget is a no."""
    limits = LIMITS[command].items()
    roomier = {key: v for key, v in limits if not os.environ.get(f"FAILFIRST_{key.upper()}")}
    settings, notes = load_settings(Path.cwd(), {**roomier, **choices.settings})
    if choices.out is not None:
        _spare_users_files(choices.out.expanduser(), outputs)
    with redirect_stdout(sys.stderr):  # what the user's own agent prints must stay out of --json
        roles = choose_roles(command, choices, settings)
        with RunFolder(choices.out, f"prompt {command}", "", choices.emit) as run:
            harness = Harness(run, settings, choices, roles)
            for note in notes:
                harness.note(note)
            try:
                yield harness
            except BudgetSpent as spent:
                harness.conclude(str(spent))


def _spare_users_files(out: Path, outputs: Sequence[str]) -> None:
    try:
        earlier = read_run(out).files
    except InputError:
        earlier = []
    for name in outputs:
        if (out / name).exists() and name not in earlier:
            raise InputError(
                f"This would overwrite {out / name}, which no run wrote.", "Give another --out."
            )
