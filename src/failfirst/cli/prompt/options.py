"""The options that several `prompt` commands share, singly and in groups.

A spec is a YAML file that says what an agent must do. Its overlay ties the spec's decision tree to
what users say and what tools return. Sealed tests are stored with a hash, so that edits are
noticed. The author is the model that edits the prompt.
"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from failfirst.cli.options import SandboxValue, given_settings
from failfirst.errors import InputError
from failfirst.runs.events import Emit

if TYPE_CHECKING:
    from failfirst.prompt.roles import CommandOptions

# The titles of the panels in --help.
AGENT, _AUTHOR, _BUDGET, _EFFORT = "Agent under test", "Author", "Budget", "Effort"
_USER = "Simulated user"


def option(
    text: str, metavar: str | None, panel: str | None = None, *names: str, **bounds: Any
) -> Any:
    """Declare an option, with its help text, its value's name and its panel in --help.

    `names` spells the flag out, and `bounds` may give `min` and `max`.
    """
    return Option(
        *names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False, **bounds
    )


Spec = Annotated[Path, Argument(help="The agent's spec, in YAML.")]
Overlay = Annotated[Path | None, option("The spec's overlay, if it has its own file.", "FILE")]
SealedTests = Annotated[
    Path | None,
    option(
        "Sealed tests. Default: those in the --prompt folder, or derived from the spec.", "PATH"
    ),
]
Prompt = Annotated[Path, option("The system prompt: a file, or a run's folder.", "PATH")]
Tools = Annotated[Path | None, option("The agent's tools, for their descriptions.", "FILE")]

Model = Annotated[str | None, option("Such as anthropic:NAME or openai:NAME.", "NAME", AGENT)]
BaseUrl = Annotated[str | None, option("An OpenAI-compatible endpoint.", "URL", AGENT)]
Agent = Annotated[
    str | None, option("Your own agent: a function, or an HTTP endpoint.", "FILE.py:F|URL", AGENT)
]
Concurrency = Annotated[
    int | None,
    option("Conversations at once. Default: 4, or 1 with --agent.", "N", AGENT, min=1, max=256),
]
Rate = Annotated[float | None, option("The most requests to send a minute.", "N", AGENT, min=0.01)]
Reruns = Annotated[
    int | None,
    option("How often to run each test. Default: what the test says.", "N", AGENT, min=1, max=1000),
]
Temperature = Annotated[
    float | None, option("Sampling temperature. Default: the provider's.", "T", AGENT, min=0)
]
MaxReplyTokens = Annotated[
    int | None, option("The most tokens in one reply. Default: 4000.", "N", AGENT, min=1)
]

AuthorModel = Annotated[
    str | None, option("The model that edits the prompt. Default: --model.", "NAME", _AUTHOR)
]
AuthorBaseUrl = Annotated[
    str | None, option("The URL of the server that runs --author-model.", "URL", _AUTHOR)
]

UserModel = Annotated[
    str | None,
    option("Plays the user in tests with `played_by: model`. Default: --model.", "NAME", _USER),
]
UserBaseUrl = Annotated[
    str | None, option("The URL of the server that runs --user-model.", "URL", _USER)
]
AllowPython = Annotated[
    bool, option("Run the rules' Python checks, unsandboxed.", None, None, "--allow-python")
]
AllowDropping = Annotated[
    bool,
    option(
        "Let the author drop or reword any sentence of the prompt.",
        None,
        _AUTHOR,
        "--allow-dropping",
    ),
]

Rounds = Annotated[
    int | None,
    option(
        "The most rounds of revising and running all tests. Default: the spec's, or 6.",
        "N",
        _EFFORT,
        min=1,
    ),
]
InnerRounds = Annotated[
    int | None, option("The most revisions in one round. Default: 8.", "N", _EFFORT, min=1)
]
MaxSize = Annotated[
    int | None, option("The most characters of prompt and tool descriptions.", "N", _EFFORT, min=1)
]

MaxSteps = Annotated[int | None, option("The most model requests.", "N", _BUDGET)]
MaxTokens = Annotated[
    int | None, option("The most tokens, input and output together.", "N", _BUDGET)
]
MaxCost = Annotated[float | None, option("The most to spend. Default: 5.", "USD", _BUDGET)]
MaxTime = Annotated[
    float | None, option("The time limit for the whole command.", "SECONDS", _BUDGET)
]
# Accepted as by every other command, but hidden: these run no code that a model wrote.
Sandbox = Annotated[SandboxValue | None, Option(hidden=True)]


class AgentOptions:
    """Which agent is tested, and how its conversations are run."""

    model: Model = None
    base_url: BaseUrl = None
    agent: Agent = None
    concurrency: Concurrency = None
    rate: Rate = None
    reruns: Reruns = None
    temperature: Temperature = None
    max_reply_tokens: MaxReplyTokens = None
    allow_python: AllowPython = False


class UserOptions:
    """The model that plays the user."""

    user_model: UserModel = None
    user_base_url: UserBaseUrl = None


class AuthorOptions:
    """The model that edits the prompt."""

    author_model: AuthorModel = None
    author_base_url: AuthorBaseUrl = None


class BudgetOptions:
    """The limits on the use of models."""

    max_steps: MaxSteps = None
    max_tokens: MaxTokens = None
    max_cost: MaxCost = None
    max_time: MaxTime = None


class CommonOptions(BudgetOptions):
    """What every `prompt` command that stores a run accepts."""

    sandbox: Sandbox = None


def choices_of(context: Context, emit: Emit) -> "CommandOptions":
    """Collect the shared options from the parsed command line. Raises InputError for bad ones.

    `emit` will receive the run's progress events.
    """
    from dataclasses import fields

    from failfirst.prompt.roles import CommandOptions

    given = {
        f.name: context.params[f.name] for f in fields(CommandOptions) if f.name in context.params
    }
    for name, value in given.items():
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"--{name} is {value}.", "Give a number.")
    if given.get("allow_python") and context.params.get("sandbox") not in (None, "auto", "none"):
        raise InputError("Python checks run in this process, unsandboxed.", "Leave out --sandbox.")
    if given.get("out") is not None:
        given["out"] = Path(given["out"])
    return CommandOptions(given_settings(context), emit=emit, **given)
