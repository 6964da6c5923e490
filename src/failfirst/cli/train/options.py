"""Options that the `train` commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from failfirst.cli.options import in_panel


class RoleName(StrEnum):
    TESTER = "tester"
    REPAIRER = "repairer"


Role = Annotated[RoleName, Option(help="tester or repairer.", metavar="NAME", show_default=False)]
Model = Annotated[
    str, Option(help="A Hugging Face model's name or folder.", metavar="NAME", show_default=False)
]
Tasks = Annotated[
    str, Argument(help="A file from `train tasks`, or a benchmark.", show_default=False)
]
TrainingSplit = Annotated[
    str, in_panel("Tasks", "Which split of a dataset. Default: train.", "NAME")
]
Out = Annotated[Path, Option(help="Where to save the results.", metavar="DIR", show_default=False)]
Resume = Annotated[bool, Option("--resume", help="Continue where this same command stopped.")]
Runs = Annotated[
    list[Path] | None,
    Option(
        help="Earlier runs of these tasks. Their sealed tests give a repairer feedback, and their "
        "patches score a tester.",
        metavar="DIR",
    ),
]
NoFallback = Annotated[
    bool, Option("--no-fallback", help="Give a repairer no feedback where --runs has no test.")
]
Patches = Annotated[
    str | None, Option(help="Patches labelled right or wrong, to score a tester.", metavar="FILE")
]

_RECIPE = "Recipe"
Config = Annotated[
    Path | None, in_panel(_RECIPE, "A TOML file with any of these settings.", "FILE")
]
Steps = Annotated[int | None, in_panel(_RECIPE, "How many updates. Overrides --epochs.", "N")]
Epochs = Annotated[float | None, in_panel(_RECIPE, "Passes over the data. Default: 1.", "N")]
Lora = Annotated[int | None, in_panel(_RECIPE, "Train only an adapter, to save memory.", "RANK")]
SaveEvery = Annotated[int | None, in_panel(_RECIPE, "Steps between checkpoints. Default: 10.", "N")]
Seed = Annotated[int | None, in_panel(_RECIPE, "Default: 0.", "N")]
Temperature = Annotated[float | None, in_panel(_RECIPE, "Default: 1.", "T")]
ReplyTokens = Annotated[int | None, in_panel(_RECIPE, "The longest reply. Default: 4096.", "N")]
ContextTokens = Annotated[int | None, in_panel(_RECIPE, "Default: the model's own.", "N")]
Rate = Annotated[
    float | None,
    in_panel(_RECIPE, "Default: 1e-6 for rl; 2e-5 for sft, or 3e-4 with --lora.", "RATE"),
]
Batch = Annotated[int | None, in_panel(_RECIPE, "Examples in each step. Default: 8.", "N")]
Validation = Annotated[
    float | None,
    in_panel(_RECIPE, "Hold out this share, and stop when its loss stops falling.", "SHARE"),
]
TasksPerStep = Annotated[int | None, in_panel(_RECIPE, "Default: 16.", "N")]
Samples = Annotated[int | None, in_panel(_RECIPE, "Attempts at each task. Default: 8.", "N")]
