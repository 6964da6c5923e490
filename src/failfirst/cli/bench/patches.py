"""`failfirst bench patches`, which measures how often a verdict on a patch is right.

Each task, or instance, is a real bug, and each patch is already known to be right or wrong. A patch
is decided twice: by the one test that failfirst writes for the bug (the sealed test), and by a
whole `failfirst check`. The command's docstring is the text of --help. Options that its body does
not mention, and those that `with_options` adds, are read from `context`.
"""

from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli import options
from failfirst.cli.bench import options as bench
from failfirst.cli.bench.running import run_plan, task_settings
from failfirst.cli.option_groups import SandboxLimitOptions, with_options

_PANEL = "Patches"
_Patches = Annotated[
    str, options.in_panel(_PANEL, "A file of patches, each labelled right or wrong.", "FILE")
]
_Tests = Annotated[
    Path | None,
    options.in_panel(
        _PANEL, "Reuse the tests in a benchmark's folder, or in runs named after each task.", "DIR"
    ),
]
_SealedOnly = Annotated[
    bool,
    options.flag(_PANEL, "--sealed-only", "Run only each bug's test, and give no full verdict."),
]
_AsSubmitted = Annotated[
    bool,
    options.flag(_PANEL, "--as-submitted", "Judge each row's `patch`, not its `source_patch`."),
]
_Challenge = Annotated[
    bool,
    options.flag("Verdict", "--challenge", "Have a model look for a test that each patch fails."),
]
_StrengthTime = Annotated[
    float | None,
    options.in_panel(
        "Verdict",
        "The time for measuring the tests' strength on each patch. Default: 0.",
        "SECONDS",
    ),
]
_CompareTime = Annotated[
    float | None,
    options.in_panel(
        "Verdict",
        "The time for comparing behaviour. Default: 0, or 60 with --challenge.",
        "SECONDS",
    ),
]


@with_options(bench.BenchModelOptions, bench.WorkerOptions, SandboxLimitOptions)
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
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Write one test for each bug, and measure how well it tells right patches from wrong ones.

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
