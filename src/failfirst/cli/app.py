"""The `failfirst` program: registers its commands, and turns errors into messages and codes."""

import gc
import io
import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from failfirst.cli.apply import apply
from failfirst.cli.bench.app import app as bench
from failfirst.cli.check import check, review
from failfirst.cli.doctor import doctor
from failfirst.cli.fix import fix
from failfirst.cli.interrupts import unwind_on_signals, was_asked_to_stop
from failfirst.cli.mcp import mcp
from failfirst.cli.pin import pin
from failfirst.cli.prompt.app import app as prompt
from failfirst.cli.record import record
from failfirst.cli.repro import repro
from failfirst.cli.runs import app as runs
from failfirst.cli.show import show
from failfirst.cli.train.app import app as train
from failfirst.errors import FailfirstError

# The exit codes that a shell gives for Ctrl-C, and for a pipe whose reader has gone.
_INTERRUPTED, _BROKEN_PIPE = 130, 141
_INTERRUPTED_MESSAGE = ("Interrupted.", "The checkout is unchanged.")


class _TopCommand(TyperGroup):
    """The `failfirst` command itself, which holds all the others."""

    def format_help(self, *arguments: Any) -> None:
        """Print the list of commands as plain text. Importing rich would double the time."""
        self.rich_markup_mode = None
        super().format_help(*arguments)

    def invoke(self, context: Any) -> Any:
        """Run a command, and end quietly if the reader of its output, such as `head`, has gone."""
        try:
            try:
                return super().invoke(context)
            finally:
                sys.stdout.flush()  # so that an answer which cannot be written is an error
        except BrokenPipeError:  # Typer would exit with 1, which a script would read as "no"
            from failfirst.cli.terminal import silence

            silence(sys.stdout)
            raise typer.Exit(_BROKEN_PIPE) from None


app = typer.Typer(
    cls=_TopCommand,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (repro, check, review, pin, fix, record, show, apply, doctor, mcp):
    app.command()(command)
app.add_typer(runs, name="runs")
app.add_typer(prompt, name="prompt")
app.add_typer(bench, name="bench")
app.add_typer(train, name="train")


def _print_version(context: typer.Context, wanted: bool) -> None:
    """Handle --version."""
    if wanted and not context.resilient_parsing:  # as it is when a shell asks for completions
        from importlib.metadata import version

        print(f"failfirst {version('failfirst')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Reproduce a bug with a failing test, and run tests to prove whether a patch fixes it.

    Exit codes: 0 yes, 1 no, 2 bad input, 3 the environment or the model failed.

    Example: failfirst check --base main
    """


def main() -> int:
    """Set the process up, run the command line in `sys.argv`, and return its exit code."""
    gc.set_threshold(100_000)  # importing a model's client makes many objects, and no garbage
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    unwind_on_signals()
    return run(sys.argv[1:])


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit code. An error is printed, and never raised."""
    as_json = "--json" in arguments
    try:
        command = typer.main.get_command(app)
        _hide_type_of_flags(command)
        code = command.main(arguments or ["--help"], "failfirst", standalone_mode=False)
        if code == _INTERRUPTED:  # Typer's own answer to Ctrl-C
            raise KeyboardInterrupt
        return int(code or 0)
    except FailfirstError as error:
        return _fail(error.cause, error.next_step, error.exit_code, as_json, error.out)
    except (KeyboardInterrupt, typer.Abort):
        return _fail(*_INTERRUPTED_MESSAGE, _INTERRUPTED, as_json)
    except typer.TyperException as error:
        if not error.format_message():  # a group with no command, which has printed its help
            return 2
        return _fail(error.format_message(), "Add --help to see the options.", 2, as_json)
    except OSError as error:
        return _fail(str(error), "Check free space and permissions, then run again.", 3, as_json)
    except Exception as error:  # Python would exit with 1, which a script would read as "no"
        if os.environ.get("FAILFIRST_DEBUG"):
            raise
        advice = "Please report it, with the traceback that FAILFIRST_DEBUG=1 shows."
        return _fail(f"This is a bug in failfirst: {error!r}", advice, 3, as_json)


def _hide_type_of_flags(command: Any, parent: Any = None) -> None:
    """Keep --help from printing `<bool>` after options that take no value, in every command."""
    context = command.context_class(command, parent, **command.context_settings)
    for parameter in command.get_params(context):  # unlike `params`, these include --help
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _hide_type_of_flags(subcommand, context)


def _fail(
    cause: str, next_step: str, exit_code: int, as_json: bool, out: Path | None = None
) -> int:
    """Print an error on stderr, and also as JSON on stdout if asked. Returns the exit code.

    `out` is the folder of the run that failed, if it got as far as having one.
    """
    from failfirst.cli.terminal import console, safe, silence

    if was_asked_to_stop():
        (cause, next_step), exit_code = _INTERRUPTED_MESSAGE, _INTERRUPTED
    status = "interrupted" if exit_code == _INTERRUPTED else "error"
    fields = {"status": status, "exit_code": exit_code, "reason": cause, "next_step": next_step}
    # Either stream may be what failed. The exit code must get through even so.
    try:
        console(stderr=True).print(safe("error: ", "bold red") + safe(f"{cause}\n{next_step}"))
    except OSError:
        silence(sys.stderr)
    try:
        if as_json:
            print(json.dumps({**fields, "out": out and str(out)}))
        sys.stdout.flush()
    except OSError:
        silence(sys.stdout)
    return exit_code
