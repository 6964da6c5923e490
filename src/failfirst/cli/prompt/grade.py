"""`failfirst prompt grade`: checks an agent's recorded conversations against a spec's rules.

Each grade goes both to the screen and to a JSON report. The work is done in `prompt/grading/`.

A spec is a YAML file that says what an agent must do. Its rules are conditions that every
conversation must meet. A rubric is a rule in plain words, which a model has to judge.
"""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli.option_groups import with_options
from failfirst.cli.options import Json, given_settings
from failfirst.cli.prompt import options
from failfirst.cli.prompt.options import option

_RUBRICS = "Rubrics"


@with_options(options.BudgetOptions)
def grade(
    context: typer.Context,
    logs: Annotated[
        list[Path], typer.Argument(help="JSON or JSON Lines files, folders of them, or -.")
    ],
    spec: Annotated[Path, option("The spec that has the rules.", "FILE")],
    allow_python: Annotated[
        bool, option("Run the spec's Python checks, unsandboxed.", None, None, "--allow-python")
    ] = False,
    model: Annotated[
        str | None, option("Judges rules that have a `rubric`. Default: none.", "NAME", _RUBRICS)
    ] = None,
    base_url: Annotated[
        str | None, option("An OpenAI-compatible endpoint.", "URL", _RUBRICS)
    ] = None,
    no_model: Annotated[
        bool, option("Ignore FAILFIRST_MODEL.", None, _RUBRICS, "--no-model")
    ] = False,
    sandbox: options.Sandbox = None,
    out: Annotated[Path | None, option("Also keep the JSON here, as grades.json.", "DIR")] = None,
    json: Json = False,
) -> None:
    """Check recorded conversations against a spec's rules. No model is needed.

    Example: failfirst prompt grade logs.jsonl --spec spec.yaml
    """
    from tempfile import TemporaryFile

    from failfirst.cli.prompt.grade_screen import GradeScreen, print_note
    from failfirst.errors import InputError
    from failfirst.prompt.grading.job import grade_logs, make_checker
    from failfirst.prompt.grading.json_report import JsonReport
    from failfirst.prompt.inputs import checked_rules

    if allow_python and sandbox not in (None, "auto", "none"):
        raise InputError("Python checks run in this process, unsandboxed.", "Leave out --sandbox.")
    if out and out.is_file():
        raise InputError(f"{out} is a file.", "Give --out a folder, which will hold grades.json.")
    checked = checked_rules(spec)
    if checked.caution:
        print_note("note", text=checked.caution)
    screen = GradeScreen(None if json else sys.stdout)
    with TemporaryFile("w+") as conversations, TemporaryFile("w+") as unreadable:
        report = JsonReport(conversations, unreadable)
        with redirect_stdout(sys.stderr):  # what a Python check prints must stay out of --json
            settings = given_settings(context)
            checker = make_checker(checked, settings, print_note, allow_python=allow_python)
            totals = grade_logs(logs, checker, [screen, report])
        if out:
            out.mkdir(parents=True, exist_ok=True)
            with (out / "grades.json").open("w") as file:
                report.write(file, totals, checker)
        if json:
            report.write(sys.stdout, totals, checker)
    screen.print_summary(totals, checker)
    exit_code, _, _ = totals.answer()
    raise typer.Exit(exit_code)
