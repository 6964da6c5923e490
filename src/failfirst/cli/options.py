"""Options that several commands share."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from failfirst.errors import InputError

if TYPE_CHECKING:
    from failfirst.repro.reading.report import Report


class Runner(StrEnum):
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


class Sandbox(StrEnum):
    AUTO = "auto"
    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "landlock"
    CONTAINER = "container"
    NONE = "none"


class Form(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    GITHUB = "github"


def in_panel(panel: str, text: str, metavar: str | None = None, *names: str, **limits: Any) -> Any:
    return Option(
        *names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False, **limits
    )


_PROJECT, _SANDBOX, _MODEL = "Project", "Sandbox", "Model"
Repo = Annotated[Path, in_panel(_PROJECT, "The project's folder. Default: here.", "DIR")]
Python = Annotated[
    str | None, in_panel(_PROJECT, "Its interpreter. Default: the active venv, or .venv.", "EXE")
]
RunnerChoice = Annotated[
    Runner | None,
    in_panel(
        _PROJECT,
        "pytest, unittest, django, sympy, vitest, jest, node, go, cargo or junit. "
        "Default: detected.",
        "NAME",
    ),
]
TestCommand = Annotated[
    str | None, in_panel(_PROJECT, "Runs the tests whose ids are added to it.", "COMMAND")
]
JunitReport = Annotated[
    str | None,
    in_panel(_PROJECT, "For --runner junit: the file or folder that the command writes.", "PATH"),
]
Env = Annotated[
    list[str] | None,
    in_panel(_PROJECT, "Set a variable for tests, or pass yours on.", "NAME[=VALUE]"),
]
Build = Annotated[str | None, in_panel(_PROJECT, "Run once in the sandbox, first.", "COMMAND")]
Install = Annotated[
    bool,
    in_panel(_PROJECT, "Install its dependencies in failfirst's cache.", None, "--install"),
]
InstallFromPatch = Annotated[
    bool,
    in_panel(
        _PROJECT,
        "Like --install, with the dependencies that the patch asks for. Only if you trust it.",
        None,
        "--install-from-patch",
    ),
]
SourcePaths = Annotated[
    list[str] | None, in_panel(_PROJECT, "Count these paths as source.", "GLOB")
]
TestPaths = Annotated[list[str] | None, in_panel(_PROJECT, "Count these paths as tests.", "GLOB")]

SandboxChoice = Annotated[
    Sandbox | None,
    in_panel(_SANDBOX, "auto (the default), bubblewrap, landlock, container or none.", "NAME"),
]
Image = Annotated[
    str | None, in_panel(_SANDBOX, "Run tests in this container image, with its Python.", "NAME")
]
AllowNetwork = Annotated[
    bool,
    in_panel(_SANDBOX, "Let tests reach the network, as for a database.", None, "--allow-network"),
]
Timeout = Annotated[
    float | None, in_panel(_SANDBOX, "For one command, or one test. Default: 300.", "SECONDS")
]
MaxMemory = Annotated[int | None, in_panel(_SANDBOX, "For one process. Default: 4096.", "MB")]

Model = Annotated[str | None, in_panel(_MODEL, "Such as anthropic:NAME or openai:NAME.", "NAME")]
NoModel = Annotated[bool, in_panel(_MODEL, "Use only the report's own code.", None, "--no-model")]
BaseUrl = Annotated[str | None, in_panel(_MODEL, "An OpenAI-compatible endpoint.", "URL")]
Compact = Annotated[
    bool, in_panel(_MODEL, "Short prompts and few tools, for a small model.", None, "--compact")
]
MaxSteps = Annotated[
    int | None, in_panel(_MODEL, "Model requests. Default: 60 a test, 400 a fix.", "N")
]
MaxTokens = Annotated[int | None, in_panel(_MODEL, "In and out. Default: 3000000.", "N")]
MaxCost = Annotated[float | None, in_panel(_MODEL, "Default: 5.", "USD")]
MaxTime = Annotated[float | None, in_panel(_MODEL, "Default: 3600.", "SECONDS")]
TesterModel = Annotated[str | None, in_panel(_MODEL, "For tests, in place of --model.", "NAME")]
TesterBaseUrl = Annotated[str | None, in_panel(_MODEL, "That model's endpoint.", "URL")]
RepairerModel = Annotated[str | None, in_panel(_MODEL, "For fixes, in place of --model.", "NAME")]
RepairerBaseUrl = Annotated[str | None, in_panel(_MODEL, "That model's endpoint.", "URL")]
Candidates = Annotated[int | None, in_panel(_MODEL, "Write up to 6 tests, and choose one.", "N")]
Surrogates = Annotated[
    int | None, in_panel(_MODEL, "Throwaway fixes to choose it by. Default: 3.", "M")
]
Rounds = Annotated[
    int | None, in_panel(_MODEL, "Of feedback from tests, after the first fix. Default: 5.", "N")
]

_VERDICT = "Verdict"
AcceptChanged = Annotated[
    bool,
    in_panel(
        _VERDICT,
        "Let the patch change old tests' expectations. In review, also pass differs and untested.",
        None,
        "--accept-changed",
    ),
]
AllTests = Annotated[
    bool, in_panel(_VERDICT, "Run every test, whatever the record says.", None, "--all-tests")
]
Jobs = Annotated[
    int | None, in_panel(_VERDICT, "Run the suite as this many parts at once. Default: 1.", "N")
]
RecordDir = Annotated[
    str | None, in_panel(_PROJECT, "Where `record` keeps its file. Default: your cache.", "DIR")
]
RegressionTime = Annotated[
    float | None, in_panel(_VERDICT, "Limit the suite's run, nearest tests first.", "SECONDS")
]
StrengthTime = Annotated[
    float | None, in_panel(_VERDICT, "For undoing and mutating the fix. Default: 30.", "SECONDS")
]
CompareTime = Annotated[
    float | None,
    in_panel(_VERDICT, "The limit for comparing behaviour. Default: 60.", "SECONDS"),
]
MinStrength = Annotated[
    float | None, in_panel(_VERDICT, "Prove nothing weaker than this, from 0 to 1.", "SHARE")
]

Out = Annotated[
    Path | None,
    Option(
        help="The run's folder. Default: under your data folder.", metavar="DIR", show_default=False
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object on stdout.")]
Format = Annotated[
    Form,
    Option(
        "--format", help="text, markdown for a comment, or github for annotations.", metavar="NAME"
    ),
]
Run = Annotated[
    Path | None,
    Argument(help="A run's folder. Default: this checkout's latest.", show_default=False),
]


def given_settings(context: Context) -> dict[str, Any]:
    """The settings that were typed. One left out must not hide FAILFIRST_* or the project's."""
    from failfirst.settings import Settings

    typed = {name: value for name, value in context.params.items() if name in Settings.model_fields}
    given = {
        name: v
        for name, v in typed.items()
        if v is not None and v is not False and v not in ((), [])
    }
    if "env" in given:
        given["env"] = dict(map(_variable, given["env"]))
    return given


def read_report(argument: str) -> "Report":
    from failfirst.repro.reading.report import Report, is_url

    if is_url(argument):
        from failfirst.cli.progress import Progress
        from failfirst.repro.github.issue import fetch_report

        with Progress() as progress:
            return fetch_report(argument, progress)
    return (
        Report.from_stream(sys.stdin.buffer)
        if argument == "-"
        else Report.from_file(Path(argument))
    )


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals and name not in os.environ:
        raise InputError(f"--env {name}: you have no such variable.", f"Write --env {name}=VALUE.")
    return name, value if equals else os.environ[name]
