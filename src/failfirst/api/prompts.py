"""`run_prompt_tests`: runs tests of a prompt or an agent from Python, for example in pytest.

Each test is a conversation with the agent, in which tools are mocked. A spec is a YAML file that
says what the agent must do. A baseline is an earlier run or commit to compare the results with.
"""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypedDict, Unpack

from failfirst.errors import InputError
from failfirst.prompt.inputs import checked_spec
from failfirst.prompt.roles import CommandOptions
from failfirst.prompt.running.comparison import new_failures
from failfirst.prompt.running.job import run_tests
from failfirst.prompt.running.request import PromptRunRequest
from failfirst.prompt.running.unseen_calls import NO_CALL_SEEN
from failfirst.runs.record import PromptRunRecord
from failfirst.runs.wording import plain_lines

StrPath = str | os.PathLike[str]

_FAILURES_SHOWN = 10


class ModelOptions(TypedDict, total=False):
    """Keyword arguments that choose the model and its budget, as on the command line.

    One that is None comes from `FAILFIRST_*`, from `[tool.failfirst]`, or from its default.
    """

    model: str | None
    base_url: str | None
    max_steps: int | None
    max_tokens: int | None
    max_cost: float | None
    max_time: float | None


def check_model_options(options: Mapping[str, object]) -> None:
    """Raise InputError for a keyword argument that does not exist, so that none is ignored."""
    for name in options:
        if name not in ModelOptions.__annotations__:
            raise InputError(f"There is no option `{name}`.", "docs/agents.md lists the options.")


@dataclass(frozen=True, kw_only=True)
class PromptTestResult:
    """How one test did."""

    id: str
    status: Literal["passed", "failed", "unfinished"]
    failures: tuple[str, ...]
    transcript: str
    """The conversation of the first run of this test that failed. Empty if none did."""
    failed_before: bool
    """Whether this failed test also failed, unchanged, in the baseline."""

    def __str__(self) -> str:
        """Return the status and the id, followed by the failures and the transcript."""
        lines = [f"{self.status.upper()} {self.id}"]
        if self.failed_before:
            lines[0] += " (in the baseline too)"
        lines += [f"  - {failure}" for failure in self.failures]
        if self.transcript:
            lines += [f"    {line}" for line in self.transcript.split("\n")]
        return plain_lines(lines)


@dataclass(frozen=True, kw_only=True)
class PromptResults:
    """What `run_prompt_tests` returns. It is truthy if the command would exit with 0."""

    passed: bool
    reason: str | None
    """None if every test passed."""
    tests: tuple[PromptTestResult, ...] = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    out: Path
    """The run's folder."""

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        """Return the outcome and the first few failed tests, with new failures first."""
        failed = [test for test in self.tests if test.status == "failed"]
        failed.sort(key=lambda test: test.failed_before)
        parts = [self.reason or "Every test passed.", *map(str, failed[:_FAILURES_SHOWN])]
        parts += [plain_lines([f"Note: {note}"]) for note in self.notes]
        return "\n".join([*parts, f"The whole run: failfirst show {self.out}"])

    def assert_passed(self) -> None:
        """Raise an AssertionError that shows the failed tests and their conversations."""
        __tracebackhide__ = True  # pytest then points at the caller's line
        if not self.passed:
            raise AssertionError(str(self))


def run_prompt_tests(
    tests: StrPath | None = None,
    *,
    prompt: StrPath | None = None,
    agent: str | Callable[..., object] | None = None,
    spec: StrPath | None = None,
    tools: StrPath | None = None,
    only: str | Sequence[str] = (),
    reruns: int | None = None,
    concurrency: int | None = None,
    temperature: float | None = None,
    user_model: str | None = None,
    user_base_url: str | None = None,
    allow_python: bool = False,
    against: StrPath | None = None,
    against_ref: str | None = None,
    allow_old_failures: bool = False,
    out: StrPath | None = None,
    **options: Unpack[ModelOptions],
) -> PromptResults:
    """Run a file of tests against a prompt or an agent, as `failfirst prompt run` does.

    `prompt` is the path of a system prompt, which `model` is given. `agent` is a function, or what
    `--agent` takes. The other arguments are the command's options of the same names.

    Raises InputError, SetupError or ModelError when there is no answer. So a provider's or an
    agent's error is never a failed test.
    """
    check_model_options(options)
    for name, count, most in (("reruns", reruns, 1000), ("concurrency", concurrency, 256)):
        if count is not None and not (isinstance(count, int) and 1 <= count <= most):
            raise InputError(f"`{name}` is {count!r}.", f"Give a whole number from 1 to {most}.")
    request = PromptRunRequest(
        tests=_path(tests),
        prompt=_path(prompt),
        tools=_path(tools),
        spec=checked_spec(Path(spec)) if spec else None,
        only=[only] if isinstance(only, str) else only,
        against_run=_path(against),
        against_ref=against_ref,
        allow_old_failures=allow_old_failures,
    )
    choices = CommandOptions(
        settings={name: value for name, value in options.items() if value is not None},
        agent=agent,
        reruns=reruns,
        concurrency=concurrency,
        temperature=temperature,
        user_model=user_model,
        user_base_url=user_base_url,
        allow_python=allow_python,
        out=_path(out),
    )
    results = _results(run_tests(request, choices))
    for note in results.notes:
        if note.startswith(NO_CALL_SEEN):  # nobody reads the notes of a test that passes
            warnings.warn(note, stacklevel=2)
    return results


def _results(record: PromptRunRecord) -> PromptResults:
    """Convert a finished run's record into the public result."""
    assert record.prompt is not None
    results, comparison = record.prompt.results, record.prompt.comparison
    old_failures: set[str] = set()
    if comparison:
        failed = {result.id for result in results if result.status == "failed"}
        old_failures = failed.difference(new_failures(comparison, results))
    tests = tuple(
        PromptTestResult(
            id=result.id,
            status=result.status,
            failures=tuple(result.failures),
            transcript=result.transcript,
            failed_before=result.id in old_failures,
        )
        for result in results
    )
    return PromptResults(
        passed=record.exit_code == 0,
        reason=record.reason,
        tests=tests,
        notes=tuple(record.notes),
        out=Path(record.out),
    )


def _path(path: StrPath | None) -> Path | None:
    """Convert an optional argument to a Path."""
    return None if path is None else Path(path)
