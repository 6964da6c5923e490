"""Options that the `prompt` commands share."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from failfirst.cli.options import Sandbox as SandboxName
from failfirst.cli.options import given_settings
from failfirst.errors import InputError
from failfirst.runs.events import Emit

if TYPE_CHECKING:
    from failfirst.prompt.roles import CommandOptions

AGENT, _AUTHOR, _BUDGET, _EFFORT = "Agent under test", "Author", "Budget", "Effort"
_USER = "Simulated user"


def option(
    text: str, metavar: str | None, panel: str | None = None, *names: str, **bounds: Any
) -> Any:
    return Option(
        *names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False, **bounds
    )


Spec = Annotated[Path, Argument(help="The agent's spec, in YAML.")]
Overlay = Annotated[Path | None, option("The spec's overlay, if it has its own file.", "FILE")]
SealedTests = Annotated[
    Path | None,
    option("Sealed tests, or a run's folder. Default: --prompt's run's, or the overlay's.", "PATH"),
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
    option("Samples at once. Default: 4, or 1 with --agent.", "N", AGENT, min=1, max=256),
]
Rate = Annotated[float | None, option("At most so many requests a minute.", "N", AGENT, min=0.01)]
Reruns = Annotated[
    int | None, option("Samples a test. Default: what the tests ask.", "N", AGENT, min=1, max=1000)
]
Temperature = Annotated[float | None, option("Default: the provider's.", "T", AGENT, min=0)]
MaxReplyTokens = Annotated[int | None, option("Default: 4000.", "N", AGENT, min=1)]

AuthorModel = Annotated[str | None, option("It writes. Default: --model.", "NAME", _AUTHOR)]
AuthorBaseUrl = Annotated[str | None, option("The author's endpoint.", "URL", _AUTHOR)]

UserModel = Annotated[
    str | None, option("For tests with `played_by: model`. Default: --model.", "NAME", _USER)
]
UserBaseUrl = Annotated[str | None, option("That model's endpoint.", "URL", _USER)]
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
    int | None, option("On all tests. Default: the spec's, or 6.", "N", _EFFORT, min=1)
]
InnerRounds = Annotated[
    int | None, option("In each, on the failing tests. Default: 8.", "N", _EFFORT, min=1)
]
MaxSize = Annotated[
    int | None, option("Characters of prompt and descriptions.", "N", _EFFORT, min=1)
]

MaxSteps = Annotated[int | None, option("Model requests.", "N", _BUDGET)]
MaxTokens = Annotated[int | None, option("In and out.", "N", _BUDGET)]
MaxCost = Annotated[float | None, option("Default: 5.", "USD", _BUDGET)]
MaxTime = Annotated[float | None, option("For the whole command.", "SECONDS", _BUDGET)]
# Every command takes it. These run nothing that a model wrote, so they need none.
Sandbox = Annotated[SandboxName | None, Option(hidden=True)]


def choices_of(context: Context, emit: Emit) -> "CommandOptions":
    from dataclasses import fields

    from failfirst.prompt.roles import CommandOptions

    typed = {
        f.name: context.params[f.name] for f in fields(CommandOptions) if f.name in context.params
    }
    for name, value in typed.items():
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"--{name} is {value}.", "Give a number.")
    if typed.get("allow_python") and context.params.get("sandbox") not in (None, "auto", "none"):
        raise InputError("Python checks run in this process, unsandboxed.", "Leave out --sandbox.")
    if typed.get("out") is not None:
        typed["out"] = Path(typed["out"])
    return CommandOptions(given_settings(context), emit=emit, **typed)
