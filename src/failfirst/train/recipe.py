"""The settings for training a model to write tests or fixes.

They serve supervised fine-tuning (SFT) and reinforcement learning (GRPO). A flag wins over the file
of `--config`, which wins over the defaults.
"""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, JsonValue, NonNegativeInt, PositiveInt, ValidationError

from failfirst.errors import InputError
from failfirst.settings import Amount


class Recipe(BaseModel, frozen=True, extra="forbid"):
    """docs/training.md describes each field."""

    steps: PositiveInt | None = None
    epochs: Amount = 1
    learning_rate: Amount | None = None
    lora: NonNegativeInt = 0  # the rank of a LoRA adapter; 0 trains all the weights
    batch: PositiveInt = 8
    validation: Annotated[float, Field(ge=0, lt=1)] = 0
    tasks_per_step: PositiveInt = 16
    samples: Annotated[int, Field(ge=2)] = 8  # GRPO's tries at each task
    temperature: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 1
    reply_tokens: Annotated[int, Field(ge=16)] = 4096
    context_tokens: PositiveInt | None = None
    bf16: bool | None = None
    generate_together: PositiveInt = 32  # replies that are sampled in one batch
    save_every: PositiveInt = 10
    seed: NonNegativeInt = 0
    trl: dict[str, JsonValue] = {}  # passed on to the TRL library's own settings

    @classmethod
    def load(cls, config: Path | None, flags: Mapping[str, Any]) -> Self:
        """Read the TOML file, if there is one, and override it with the flags that were given."""
        try:
            values = tomllib.loads(config.read_text("utf-8-sig")) if config else {}
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"Cannot read {config}: {error}", "Give a TOML file.") from error
        values = {key.replace("-", "_"): value for key, value in values.items()}
        values |= {k: v for k, v in flags.items() if k in cls.model_fields and v is not None}
        try:
            return cls(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(
                f"Bad value {fault['input']!r} for `{fault['loc'][0]}`: {fault['msg']}.",
                f"The recipe's fields are: {', '.join(cls.model_fields)}.",
            ) from error
