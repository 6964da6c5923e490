"""`failfirst bench patches`."""

from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli import options
from failfirst.cli.bench import options as bench
from failfirst.cli.bench.running import run_plan, task_settings

_PANEL = "Patches"
_Patches = Annotated[str, options.in_panel(_PANEL, "Rows labelled right or wrong.", "FILE")]
_Tests = Annotated[
    Path | None,
    options.in_panel(_PANEL, "Reuse the tests of a benchmark, or of runs named by id.", "DIR"),
]
_SealedOnly = Annotated[
    bool, options.in_panel(_PANEL, "Run only the sealed tests: no verdict.", None, "--sealed-only")
]
_AsSubmitted = Annotated[
    bool, options.in_panel(_PANEL, "Use `patch`, not `source_patch`.", None, "--as-submitted")
]
_Challenge = Annotated[
    bool, options.in_panel("Verdict", "Have a model challenge each patch.", None, "--challenge")
]
_StrengthTime = Annotated[
    float | None, options.in_panel("Verdict", "For mutating each patch. Default: 0.", "SECONDS")
]
_CompareTime = Annotated[
    float | None,
    options.in_panel(
        "Verdict", "For comparing behaviour. Default: 0, or 60 to challenge.", "SECONDS"
    ),
]


def patches(
    context: typer.Context,
    instances: bench.Instances,
    patches: _Patches,
    tests: _Tests = None,
    sealed_only: _SealedOnly = False,
    as_submitted: _AsSubmitted = False,
    instance: bench.Instance = None,
    split: bench.Split = "test",
    challenge: _Challenge = False,
    accept_changed: options.AcceptChanged = False,
    regression_time: options.RegressionTime = None,
    strength_time: _StrengthTime = None,
    compare_time: _CompareTime = None,
    model: options.Model = None,
    no_model: options.NoModel = False,
    base_url: options.BaseUrl = None,
    candidates: options.Candidates = None,
    surrogates: options.Surrogates = None,
    without: bench.Without = None,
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
    """Write one sealed test for each bug, and measure how it tells right patches from wrong ones.

    Example: failfirst bench patches instances.jsonl --patches patches.jsonl --no-model
    """
    from failfirst.bench.instances import chosen, read_instances
    from failfirst.bench.labelled_patches import read_labelled_patches
    from failfirst.bench.plan import plan_patches

    given = task_settings(context)
    rows = chosen(read_instances(instances, split), instance or ())
    labelled = read_labelled_patches(patches, {row.id for row in rows}, as_submitted=as_submitted)
    plan = plan_patches(
        instances, rows, given, labelled, tests, sealed_only=sealed_only, challenge=challenge
    )
    run_plan(plan, context.params)
