"""Groups of options that several commands take, and the decorator that adds them to a command.

A group is a class that lists options as a function lists parameters. A group includes those that it
inherits from. The command's function does not receive these options as arguments. It reads them
from its `typer.Context`, usually through `options.given_settings`:

    @with_options(ProjectOptions, SandboxOptions)
    def doctor(context: typer.Context) -> None:
        settings = options.given_settings(context)
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

from failfirst.cli import options

CommandFunction = Callable[..., None]


def with_options(*groups: type) -> Callable[[CommandFunction], CommandFunction]:
    """Return a decorator that makes a command accept the options of these groups.

    If the command has a parameter of the same name as one of them, its own is the one that counts.
    """

    def decorate(command: CommandFunction) -> CommandFunction:
        own = inspect.signature(command).parameters
        added = [each for group in groups for each in _parameters(group) if each.name not in own]

        @functools.wraps(command)
        def call_with_own_arguments(**arguments: Any) -> None:
            command(**{name: arguments[name] for name in own})

        # Typer makes a command's options from the signature of its function.
        signature = inspect.Signature([*own.values(), *added])
        call_with_own_arguments.__signature__ = signature  # type: ignore[attr-defined]
        return call_with_own_arguments

    return decorate


@functools.cache
def _parameters(group: type) -> list[inspect.Parameter]:
    """Return a group's options as the parameters of a function."""
    return [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=getattr(group, name), annotation=option
        )
        for name, option in get_type_hints(group, include_extras=True).items()
    ]


class ProjectOptions:
    """How to set a project up and run its tests."""

    python: options.Python = None
    runner: options.RunnerChoice = None
    test_command: options.TestCommand = None
    env: options.Env = None
    build: options.Build = None
    install: options.Install = False
    source_paths: options.SourcePaths = None
    test_paths: options.TestPaths = None


class SandboxLimitOptions:
    """Which sandbox tests run in, and how much time and memory they get."""

    sandbox: options.SandboxChoice = None
    timeout: options.Timeout = None
    max_memory: options.MaxMemory = None


class SandboxOptions(SandboxLimitOptions):
    """Also the container image and the network, which `bench` does not let a user choose."""

    image: options.Image = None
    allow_network: options.AllowNetwork = False


class ModelAndBudgetOptions:
    """Which model to use, and how much of it."""

    model: options.Model = None
    no_model: options.NoModel = False
    base_url: options.BaseUrl = None
    max_steps: options.MaxSteps = None
    max_tokens: options.MaxTokens = None
    max_cost: options.MaxCost = None
    max_time: options.MaxTime = None


class ModelPerRoleOptions:
    """Separate models for writing tests and for writing fixes."""

    tester_model: options.TesterModel = None
    tester_base_url: options.TesterBaseUrl = None
    repairer_model: options.RepairerModel = None
    repairer_base_url: options.RepairerBaseUrl = None


class WritingOptions:
    """How a model writes a test from a report."""

    candidates: options.Candidates = None
    surrogates: options.Surrogates = None
    compact: options.Compact = False


class VerdictOptions:
    """How thoroughly a patch is judged."""

    all_tests: options.AllTests = False
    jobs: options.Jobs = None
    record_dir: options.RecordDir = None
    regression_time: options.RegressionTime = None
    strength_time: options.StrengthTime = None
    min_strength: options.MinStrength = None
