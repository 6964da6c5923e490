"""`failfirst bench fix`."""

import typer

from failfirst.cli import options
from failfirst.cli.bench import options as bench
from failfirst.cli.bench.running import run_agents


def fix(
    context: typer.Context,
    instances: bench.Instances,
    instance: bench.Instance = None,
    split: bench.Split = "test",
    repeats: bench.Repeats = 1,
    model: options.Model = None,
    no_model: options.NoModel = False,
    base_url: options.BaseUrl = None,
    tester_model: options.TesterModel = None,
    tester_base_url: options.TesterBaseUrl = None,
    repairer_model: options.RepairerModel = None,
    repairer_base_url: options.RepairerBaseUrl = None,
    candidates: options.Candidates = None,
    surrogates: options.Surrogates = None,
    without: bench.Without = None,
    rounds: options.Rounds = None,
    regression_time: options.RegressionTime = None,
    strength_time: options.StrengthTime = None,
    compact: options.Compact = False,
    max_steps: options.MaxSteps = None,
    max_tokens: options.MaxTokens = None,
    max_time: options.MaxTime = None,
    max_task_cost: bench.MaxTaskCost = None,
    max_cost: bench.MaxCost = None,
    executor: bench.ExecutorChoice = bench.Executor.LOCAL,
    workers: bench.Workers = None,
    retries: bench.Retries = 2,
    resume: bench.Resume = False,
    sandbox: options.SandboxChoice = None,
    timeout: options.Timeout = None,
    max_memory: options.MaxMemory = None,
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Write one test for each instance, repair against it, and score by the real tests.

    Example: failfirst bench fix instances.jsonl --model openai:NAME --repeats 3 --max-cost 200
    """
    run_agents("fix", context)
