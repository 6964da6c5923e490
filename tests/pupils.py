"""A real but tiny model, quick enough to learn a few conversations by heart in a test."""

import json

from failfirst.runs.events import discard
from failfirst.train.chat import conversations
from failfirst.train.earlier_runs import Export
from failfirst.train.recipe import Recipe
from failfirst.train.request import TrainRequest


def chats_in(folder):
    """Every conversation below it, with even the refused replies to be learnt."""
    chats = []
    for log in sorted(folder.glob("*/rollouts/*/*/events.jsonl")):
        for _, talk in conversations(map(json.loads, log.read_text().splitlines())):
            for earlier, chat in zip([None, *talk.chats], talk.chats, strict=False):
                for message in chat.messages[len(earlier.messages) if earlier else 0 :]:
                    message |= {"weight": 1} if "weight" in message else {}
                chats.append(chat)
    return chats


def newborn(folder, chats):
    """Like SmolLM2, it has ChatML's tokens and no template for tools."""
    from tokenizers import ByteLevelBPETokenizer
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast, set_seed

    words, marks = ByteLevelBPETokenizer(), ["<|im_start|>", "<|im_end|>"]
    texts = [json.dumps(chat.messages) for chat in chats]
    words.train_from_iterator(texts, 900, 1, show_progress=False, special_tokens=marks)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words._tokenizer, eos_token=marks[1])
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=2, eos_token_id=1, **sizes)
    set_seed(0)
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def drilled(model, role, chats, out):
    """It goes the way of one of the conversations, each as likely as the others."""
    from failfirst.train.learning.sft import fine_tune

    recipe = Recipe(steps=150, batch=len(chats), learning_rate=1e-2, save_every=1000)
    request = TrainRequest(role, str(model), recipe, out)
    with request.open_run("train sft", [], discard) as run:
        fine_tune(run, request, Export(chats, ["one group"] * len(chats)))
    return out / "model"


def tensors(model):
    from safetensors.torch import load_file

    return load_file(model / "model.safetensors")


def distance(one, other):
    """The most that any weight differs."""
    before, after = tensors(one), tensors(other)
    assert before.keys() == after.keys()
    return max(float((before[name] - after[name]).abs().max()) for name in before)
