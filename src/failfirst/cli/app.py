"""The `failfirst` command, and what every way out of it prints and returns."""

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
from failfirst.cli.check import check
from failfirst.cli.doctor import doctor
from failfirst.cli.fix import fix
from failfirst.cli.interrupts import unwind_on_signals, was_asked_to_stop
from failfirst.cli.mcp import mcp
from failfirst.cli.pin import pin
from failfirst.cli.prompt.app import app as prompt
from failfirst.cli.record import record
from failfirst.cli.repro import repro
from failfirst.cli.review import review
from failfirst.cli.runs import app as runs
from failfirst.cli.show import show
from failfirst.cli.train.app import app as train
from failfirst.errors import FailfirstError

_INTERRUPTED, _READER_LEFT = 130, 141  # as a shell says them
_STOPPED = "Interrupted.", "The checkout is unchanged."


class _Root(TyperGroup):
    def format_help(self, *arguments: Any) -> None:
        """Drawing the list of commands with rich would double the time that it takes."""
        self.rich_markup_mode = None
        super().format_help(*arguments)

    def invoke(self, context: Any) -> Any:
        try:
            try:
                return super().invoke(context)
            finally:
                sys.stdout.flush()  # so that an answer which cannot be written is an error
        except BrokenPipeError:  # Typer would exit with 1, which is an answer
            from failfirst.cli.terminal import silence

            silence(sys.stdout)
            raise typer.Exit(_READER_LEFT) from None


app = typer.Typer(
    cls=_Root,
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
    """Write the failing test first, seal it, and decide by execution whether a fix is proven.

    Exit codes: 0 yes, 1 no, 2 bad input, 3 the environment or the model failed.

    Example: failfirst check --base main
    """


def main() -> int:
    gc.set_threshold(100_000)  # importing a model's client makes many objects, and no garbage
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    unwind_on_signals()
    return run(sys.argv[1:])


def run(arguments: list[str]) -> int:
    as_json = "--json" in arguments
    try:
        code = typer.main.get_command(app).main(
            arguments or ["--help"], "failfirst", standalone_mode=False
        )
        if code == _INTERRUPTED:  # Typer's own answer to Ctrl-C
            raise KeyboardInterrupt
        return int(code or 0)
    except FailfirstError as error:
        return _fail(error.cause, error.next_step, error.exit_code, as_json, error.out)
    except (KeyboardInterrupt, typer.Abort):
        return _fail(*_STOPPED, _INTERRUPTED, as_json)
    except typer.TyperException as error:
        if not error.format_message():  # a group with no command, which has printed its help
            return 2
        return _fail(error.format_message(), "Add --help to see the options.", 2, as_json)
    except OSError as error:
        return _fail(str(error), "Check free space and permissions, then run again.", 3, as_json)
    except Exception as error:  # exit code 1 would pass for an answer
        if os.environ.get("FAILFIRST_DEBUG"):
            raise
        advice = "Please report it, with the traceback that FAILFIRST_DEBUG=1 shows."
        return _fail(f"A fault in failfirst itself: {error!r}", advice, 3, as_json)


def _fail(
    cause: str, next_step: str, exit_code: int, as_json: bool, out: Path | None = None
) -> int:
    from failfirst.cli.terminal import console, safe, silence

    if was_asked_to_stop():
        (cause, next_step), exit_code = _STOPPED, _INTERRUPTED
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
