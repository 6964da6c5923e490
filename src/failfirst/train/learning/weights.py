"""Loads a model, samples from it, and saves it in a form that a standard server can load."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig
from transformers.utils.logging import disable_progress_bar

from failfirst.errors import InputError
from failfirst.train.recipe import Recipe
from failfirst.workspace.files import remove

_TRAINED_ON = "failfirst-trained-on.json"


@dataclass(frozen=True)
class Weights:
    """A Hugging Face model and its tokenizer."""

    name: str
    model: Any
    tokenizer: Any
    trained_on: frozenset[str]
    """The groups of tasks that failfirst has trained it on."""

    @classmethod
    def load(cls, name: str) -> Self:
        """Load a Hub name or a folder. A ChatML model gets a template with tools if it has none."""
        disable_progress_bar()
        try:
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            model = _load_model(name)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot load the model {name}: {str(error).partition(chr(10))[0][:400]}",
                "Give a Hugging Face model's name or folder. A training run's is OUT/model.",
            ) from error
        if not _template_shows_tools(tokenizer):
            if "<|im_start|>" not in tokenizer.get_vocab():
                raise InputError(
                    f"{name} cannot call tools: its chat template leaves them out.",
                    "Choose a model that calls tools, or put a chat_template.jinja in its folder.",
                )
            tokenizer.chat_template = files(__package__).joinpath("chatml.jinja").read_text()
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        groups = (
            json.loads(file.read_bytes()) if (file := Path(name, _TRAINED_ON)).is_file() else ()
        )
        return cls(name, model, tokenizer, frozenset(groups))

    @property
    def stop_tokens(self) -> list[int]:
        own = self.model.generation_config.eos_token_id
        ids = {self.tokenizer.eos_token_id, *(own if isinstance(own, list) else [own])}
        return sorted(ids - {None})

    def context_length(self, recipe: Recipe) -> int:
        config = self.model.config.get_text_config()
        return recipe.context_tokens or int(config.max_position_embeddings)

    def sample(self, prompts: list[list[int]], limit: int, recipe: Recipe) -> list[list[int]]:
        """Return a reply to each prompt. It ends with a stop token, or after `limit` tokens."""
        batch = self.tokenizer.pad({"input_ids": prompts}, padding_side="left", return_tensors="pt")
        # The loss assumes that no token is ruled out, so the model's own filters are turned off.
        unfiltered = {"temperature": recipe.temperature, "top_k": 0, "top_p": 1.0, "min_p": 0.0}
        stops, device = self.stop_tokens, self.model.device
        config = GenerationConfig(
            max_new_tokens=limit,
            do_sample=recipe.temperature > 0,
            repetition_penalty=1.0,
            eos_token_id=stops,
            pad_token_id=self.tokenizer.pad_token_id,
            use_cache=True,
            **(unfiltered if recipe.temperature else {}),
        )
        with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, uses_bf16(recipe)):
            output = self.model.generate(**batch.to(device), generation_config=config)
        padded = output[:, batch["input_ids"].shape[1] :].tolist()
        ends = (next((n + 1 for n, t in enumerate(ids) if t in stops), None) for ids in padded)
        return [ids[:end] for ids, end in zip(padded, ends, strict=True)]

    def save(self, trainer: Any, folder: Path, groups: Collection[str]) -> None:
        """Every process calls this. An adapter is merged, since not every server takes one."""
        partial = folder.with_name(f".{folder.name}.partial")
        trainer.save_model(str(partial))
        if not trainer.is_world_process_zero():
            return
        if isinstance(trainer.model, PeftModel):
            merged = PeftModel.from_pretrained(_load_model(self.name), partial).merge_and_unload()
            remove(partial)
            merged.save_pretrained(partial)
        self.tokenizer.save_pretrained(partial)
        (partial / _TRAINED_ON).write_text(json.dumps(sorted({*self.trained_on, *groups})))
        (partial / "training_args.bin").unlink(missing_ok=True)  # a pickle, which no server needs
        remove(folder)
        partial.rename(folder)


def uses_bf16(recipe: Recipe) -> bool:
    """By default only a GPU computes in bfloat16. Most CPUs emulate it, which is far slower."""
    by_default = torch.cuda.is_available() and torch.cuda.is_bf16_supported(False)
    return by_default if recipe.bf16 is None else recipe.bf16


def _load_model(name: str) -> Any:
    """Weights are kept in 32 bits, because 16 would round away an update of 1e-6."""
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, trust_remote_code=False)


def _template_shows_tools(tokenizer: Any) -> bool:
    tool = {"name": "a_tool", "description": "", "parameters": {"type": "object", "properties": {}}}
    messages, tools = [{"role": "user", "content": "?"}], [{"type": "function", "function": tool}]
    if not tokenizer.chat_template:
        return False
    return "a_tool" in tokenizer.apply_chat_template(messages, tools=tools, tokenize=False)
