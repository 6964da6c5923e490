"""`failfirst bench repro`, which measures how often a written test shows the real bug.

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
def repro(
    context: typer.Context,
    instances: bench.Instances,
    instance: bench.Instance = None,
    split: bench.Split = "test",
    repeats: bench.Repeats = 1,
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Write a test for each task, and score it against the real fix.

    Example: failfirst bench repro instances.jsonl --model openai:gpt-6.1-terra --out tests
    """
    run_agents("repro", context)
