"""Declares each option that several commands share, and reads what the user typed for them.

An option is an annotated type, which a command uses for a parameter: `repo: options.Repo = Path()`.
Options that commands take together are bundled in `option_groups.py`.
"""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from failfirst.errors import InputError

if TYPE_CHECKING:
    from failfirst.repro.reading.report import Report


class RunnerValue(StrEnum):
    """The values of --runner."""

    PYTEST = "pytest"
    UNITTEST = "unittest"
    DJANGO = "django"
    SYMPY = "sympy"
    VITEST = "vitest"
    JEST = "jest"
    NODE = "node"
    GO = "go"
    CARGO = "cargo"
    JUNIT = "junit"


class SandboxValue(StrEnum):
    """The values of --sandbox."""

    AUTO = "auto"
    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "landlock"
    CONTAINER = "container"
    NONE = "none"


class OutputFormat(StrEnum):
    """The values of --format."""

    TEXT = "text"
    MARKDOWN = "markdown"
    GITHUB = "github"


def in_panel(panel: str, text: str, metavar: str | None = None, *names: str, **limits: Any) -> Any:
    """Declare an option, which --help lists under the title `panel` with the help `text`.

    `metavar` stands for its value in --help, `names` spells the option out, and `limits` may give
    `min` and `max`.
    """
    return Option(
        *names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False, **limits
    )


def flag(panel: str, name: str, text: str) -> Any:
    """Declare an option that takes no value, such as --install."""
    return in_panel(panel, text, None, name)


# The titles of the panels in --help.
PROJECT, SANDBOX, MODEL, VERDICT = "Project", "Sandbox", "Model", "Verdict"

Repo = Annotated[
    Path, in_panel(PROJECT, "The project's folder. Default: the current folder.", "DIR")
]
Python = Annotated[
    str | None,
    in_panel(
        PROJECT, "The interpreter of a Python project. Default: the active venv, or .venv.", "EXE"
    ),
]
RunnerChoice = Annotated[
    RunnerValue | None,
    in_panel(
        PROJECT,
        "The test runner: pytest, unittest, django, sympy, vitest, jest, node, go, cargo or "
        "junit. Default: detected.",
        "NAME",
    ),
]
TestCommand = Annotated[
    str | None,
    in_panel(
        PROJECT,
        "The command that runs the project's tests. Default: the runner's usual one.",
        "COMMAND",
    ),
]
JunitReport = Annotated[
    str | None,
    in_panel(
        PROJECT, "For --runner junit: the file or folder of XML that --test-command writes.", "PATH"
    ),
]
Env = Annotated[
    list[str] | None,
    in_panel(
        PROJECT,
        "Set an environment variable for the tests. A name alone passes your own value on. May "
        "be repeated.",
        "NAME[=VALUE]",
    ),
]
Build = Annotated[
    str | None,
    in_panel(
        PROJECT, "A command that builds the project. It runs once, before the tests.", "COMMAND"
    ),
]
Install = Annotated[
    bool,
    flag(
        PROJECT,
        "--install",
        "Install the project's dependencies into failfirst's cache, and use them.",
    ),
]
InstallFromPatch = Annotated[
    bool,
    flag(
        PROJECT,
        "--install-from-patch",
        "Like --install, but with the dependencies that the patch asks for. Use it only if you "
        "trust the patch.",
    ),
]
SourcePaths = Annotated[
    list[str] | None,
    in_panel(PROJECT, "Treat the files that match as source code. May be repeated.", "GLOB"),
]
TestPaths = Annotated[
    list[str] | None,
    in_panel(PROJECT, "Treat the files that match as tests. May be repeated.", "GLOB"),
]
RecordDir = Annotated[
    str | None,
    in_panel(
        PROJECT,
        "The folder for the file that `failfirst record` writes. Default: your cache.",
        "DIR",
    ),
]

SandboxChoice = Annotated[
    SandboxValue | None,
    in_panel(
        SANDBOX,
        "How tests are kept away from your files: auto (the default), bubblewrap, landlock, "
        "container or none.",
        "NAME",
    ),
]
Image = Annotated[
    str | None,
    in_panel(SANDBOX, "Run the tests in this container image, with the tools that it has.", "NAME"),
]
AllowNetwork = Annotated[
    bool,
    flag(
        SANDBOX,
        "--allow-network",
        "Let the tests use the network, for example to reach a database.",
    ),
]
Timeout = Annotated[
    float | None,
    in_panel(SANDBOX, "The time limit for one command or one test. Default: 300.", "SECONDS"),
]
MaxMemory = Annotated[
    int | None, in_panel(SANDBOX, "The memory limit for one process. Default: 4096.", "MB")
]

Model = Annotated[
    str | None,
    in_panel(MODEL, "The language model to use, such as anthropic:NAME or openai:NAME.", "NAME"),
]
NoModel = Annotated[
    bool,
    flag(
        MODEL,
        "--no-model",
        "Use no model, even if one is configured. A test can then only be made from code in the "
        "report.",
    ),
]
BaseUrl = Annotated[
    str | None, in_panel(MODEL, "The URL of an OpenAI-compatible server that runs --model.", "URL")
]
Compact = Annotated[
    bool,
    flag(
        MODEL, "--compact", "Give the model short prompts and few tools. This suits a small model."
    ),
]
MaxSteps = Annotated[
    int | None,
    in_panel(MODEL, "The most requests to the model. Default: 60 for a test, 400 for a fix.", "N"),
]
MaxTokens = Annotated[
    int | None,
    in_panel(MODEL, "The most tokens, input and output together. Default: 3000000.", "N"),
]
MaxCost = Annotated[
    float | None, in_panel(MODEL, "The most to spend on the model. Default: 5.", "USD")
]
MaxTime = Annotated[
    float | None,
    in_panel(
        MODEL, "The time limit, from the first request to the model. Default: 3600.", "SECONDS"
    ),
]
TesterModel = Annotated[
    str | None, in_panel(MODEL, "The model that writes tests. Default: --model.", "NAME")
]
TesterBaseUrl = Annotated[
    str | None, in_panel(MODEL, "The URL of the server that runs --tester-model.", "URL")
]
RepairerModel = Annotated[
    str | None, in_panel(MODEL, "The model that writes fixes. Default: --model.", "NAME")
]
RepairerBaseUrl = Annotated[
    str | None, in_panel(MODEL, "The URL of the server that runs --repairer-model.", "URL")
]
Candidates = Annotated[
    int | None,
    in_panel(MODEL, "Write this many tests, up to 6, and keep the best. Default: 1.", "N"),
]
Surrogates = Annotated[
    int | None,
    in_panel(
        MODEL, "How many throwaway fixes to write, to compare the --candidates by. Default: 3.", "M"
    ),
]
Rounds = Annotated[
    int | None,
    in_panel(MODEL, "How often a fix that fails its tests may be revised. Default: 5.", "N"),
]

AcceptChanged = Annotated[
    bool,
    flag(
        VERDICT,
        "--accept-changed",
        "Allow the patch to change what existing tests expect. In `review`, also exit with 0 if "
        "behaviour differs or is untested.",
    ),
]
AllTests = Annotated[
    bool,
    flag(
        VERDICT,
        "--all-tests",
        "Run every test, even those that `failfirst record` shows the patch cannot affect.",
    ),
]
Jobs = Annotated[
    int | None,
    in_panel(
        VERDICT, "Split the test suite into this many parts that run at once. Default: 1.", "N"
    ),
]
RegressionTime = Annotated[
    float | None,
    in_panel(
        VERDICT,
        "The time limit for the existing tests. Those closest to the patch run first. Default: "
        "none.",
        "SECONDS",
    ),
]
StrengthTime = Annotated[
    float | None,
    in_panel(
        VERDICT,
        "The time for breaking the fix on purpose, to see if the tests notice. Default: 30.",
        "SECONDS",
    ),
]
CompareTime = Annotated[
    float | None,
    in_panel(
        VERDICT,
        "The time for comparing the results of calls with and without the patch. Default: 60.",
        "SECONDS",
    ),
]
MinStrength = Annotated[
    float | None,
    in_panel(
        VERDICT,
        "Call a fix proven only if the tests catch this share, from 0 to 1, of the mistakes "
        "that are put into it on purpose.",
        "SHARE",
    ),
]

Out = Annotated[
    Path | None,
    Option(
        help="The folder to save the run in. Default: a new one in your data folder.",
        metavar="DIR",
        show_default=False,
    ),
]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Format = Annotated[
    OutputFormat,
    Option(
        "--format",
        help="How to print the result: text, markdown (for a comment) or github (annotations).",
        metavar="NAME",
    ),
]
Run = Annotated[
    Path | None,
    Argument(help="A run's folder. Default: this checkout's latest run.", show_default=False),
]


def given_settings(context: Context) -> dict[str, Any]:
    """Return the fields of `Settings` that were typed on the command line.

    An option that was left out is omitted, so that FAILFIRST_* or the project's file can set it.
    """
    from failfirst.settings import Settings

    given = {}
    for name, value in context.params.items():
        # `is` tells False from 0, which is a value that was typed.
        is_left_out = value is None or value is False or value in ((), [])
        if name in Settings.model_fields and not is_left_out:
            given[name] = value
    if "env" in given:
        given["env"] = dict(_parse_variable(text) for text in given["env"])
    return given


def read_report(argument: str) -> "Report":
    """Read a bug report from an issue's URL, from a file, or from standard input for "-"."""
    from failfirst.repro.reading.report import Report, is_url

    if is_url(argument):
        from failfirst.cli.progress import RunProgress
        from failfirst.repro.github.issue import fetch_report

        with RunProgress() as progress:
            return fetch_report(argument, progress)
    if argument == "-":
        return Report.from_stream(sys.stdin.buffer)
    return Report.from_file(Path(argument))


def _parse_variable(text: str) -> tuple[str, str]:
    """Return the name and the value that one --env stands for."""
    name, equals, value = text.partition("=")
    if equals:
        return name, value
    if name not in os.environ:
        raise InputError(
            f"--env {name} has no value, and your environment has no such variable.",
            f"Write --env {name}=VALUE.",
        )
    return name, os.environ[name]
