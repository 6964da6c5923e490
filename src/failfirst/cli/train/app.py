"""The `failfirst train` group."""

import typer

from failfirst.cli.train.evaluate import evaluate
from failfirst.cli.train.rl import rl
from failfirst.cli.train.sft import sft
from failfirst.cli.train.tasks import tasks

app = typer.Typer(
    no_args_is_help=True,
    help="Train a model to write tests, or to fix bugs.\n\n"
    "Example: failfirst train tasks --repo ../project --out tasks",
)
for command in (tasks, sft, rl):
    app.command()(command)
app.command("eval")(evaluate)
