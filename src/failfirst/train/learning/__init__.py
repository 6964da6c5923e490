"""The code that needs torch and TRL, which the `train` extra installs."""

import os
from importlib.util import find_spec

from failfirst.errors import SetupError

if not all(map(find_spec, ("torch", "trl", "peft", "matplotlib"))):
    raise SetupError(
        "Training or loading a model needs torch and TRL, which are not installed.",
        "In your clone of failfirst, run: pip install '.[train]'",
    )

# TRL reports each trainer that it starts to its makers. These are read at import.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
