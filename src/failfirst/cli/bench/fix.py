"""`failfirst bench fix`, which measures how often a bug is really fixed.

Each task, or instance, is a real bug with its real fix and tests. `run_agents` does the work. The
command's docstring is the text of --help. Options that its body does not mention, and those that
`with_options` adds, are read from `context`.
"""

import typer

from failfirst.cli import options
from failfirst.cli.bench import options as bench
from failfirst.cli.bench.running import run_agents
from failfirst.cli.option_groups import ModelPerRoleOptions, SandboxLimitOptions, with_options


@with_options(
    bench.BenchModelOptions, ModelPerRoleOptions, bench.WorkerOptions, SandboxLimitOptions
)
def fix(
    context: typer.Context,
    instances: bench.Instances,
    instance: bench.Instance = None,
    split: bench.Split = "test",
    repeats: bench.Repeats = 1,
    rounds: options.Rounds = None,
    regression_time: options.RegressionTime = None,
    strength_time: options.StrengthTime = None,
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Write a test and then a fix for each task, and score the fix by the real tests.

    Example: failfirst bench fix instances.jsonl --model openai:NAME --repeats 3 --max-cost 200
    """
    run_agents("fix", context)
