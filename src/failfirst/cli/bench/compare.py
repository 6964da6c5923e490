"""`failfirst bench compare`, which shows how two runs of a benchmark differ."""

from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli import options
from failfirst.cli.show import Html, print_page

_Run = Annotated[Path, typer.Argument(help="The folder of a benchmark's run.", show_default=False)]


def compare(first: _Run, second: _Run, json: options.Json = False, html: Html = False) -> None:
    """Compare two runs of a benchmark, task by task.

    Example: failfirst bench compare full without-divide
    """
    from failfirst.bench import comparison
    from failfirst.cli.bench.summary import print_comparison
    from failfirst.cli.terminal import console

    found = comparison.compare(first, second)
    if json:
        print(found.model_dump_json(indent=2))
    elif html:
        from failfirst.pages.page import comparison_page

        print_page(comparison_page(found))
    else:
        print_comparison(console(), found)
