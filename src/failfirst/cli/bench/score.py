"""`failfirst bench score`, which scores tests or fixes that were written elsewhere.

Each task, or instance, is a real bug with its real (gold) fix and tests. A prediction is someone's
patch for one task. The command's docstring is the text of --help. Options that its body does not
mention, and those that `with_options` adds, are read from `context`.
"""

from typing import Annotated

import typer

from failfirst.cli import options
from failfirst.cli.bench import options as bench
from failfirst.cli.bench.running import run_plan
from failfirst.cli.option_groups import SandboxLimitOptions, with_options


@with_options(bench.WorkerOptions, SandboxLimitOptions)
def score(
    context: typer.Context,
    instances: bench.Instances,
    predictions: Annotated[
        list[str],
        typer.Option(
            help="What to score: a predictions file, a folder of runs, or `gold` for the real "
            "patches. Give several to score them as repeats.",
            metavar="SOURCE",
            show_default=False,
        ),
    ],
    subject: Annotated[
        bench.PatchKindValue | None,
        typer.Option(
            "--as", help="What the patches in a file are: tests or fixes.", metavar="KIND"
        ),
    ] = None,
    instance: bench.Instance = None,
    split: bench.Split = "test",
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Score anyone's tests against the real fixes, or their fixes against the real tests.

    Example: failfirst bench score instances.jsonl --predictions gold --as tests
    """
    from failfirst.bench.instances import read_instances
    from failfirst.bench.plan import plan_scoring

    rows, given = read_instances(instances, split), options.given_settings(context)
    sources = predictions, context.params["subject"]
    run_plan(plan_scoring(instances, rows, instance or (), given, sources), context.params)
