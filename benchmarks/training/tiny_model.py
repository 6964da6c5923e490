"""Makes a model small enough to train on one CPU core, in place of a downloaded one.

It starts from random weights and is pretrained on the guesser's conversations. So it can call the
tools and copy names and numbers, as a downloaded model can, but it has never been shown a right
answer as such. This is the experiment's "untrained" model.
"""

import json
import random
from collections import defaultdict
from importlib.resources import files

import scripted
import tokenizers
import torch
import toy
import transformers

STEPS, BATCH, RATE = 700, 12, 5e-3
SHAPE = {
    "hidden_size": 96,
    "intermediate_size": 192,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "head_dim": 24,
    "initializer_range": 0.06,
    "rope_parameters": {"rope_type": "default", "rope_theta": 500.0},
    "max_position_embeddings": 1024,
    "tie_word_embeddings": True,
}
_START, _END, _REPLY = "<|im_start|>", "<|im_end|>", "assistant\n"


def make(chat_files, out):
    """Pretrain a model and save it in `out`.

    `chat_files` has a chats.jsonl for each role. Only failfirst's own words are taken from them:
    the prompts, the tools, and the tools' results.
    """
    transformers.set_seed(0)
    chance = random.Random(0)
    roles = [_by_length(file) for file in chat_files]
    tokenizer = _trained_tokenizer(roles, chance)
    config = transformers.Qwen3Config(
        vocab_size=len(tokenizer), bos_token_id=None, eos_token_id=tokenizer.eos_token_id, **SHAPE
    )
    model = transformers.Qwen3ForCausalLM(config)
    optimizers = _optimizers(model)
    schedules = [transformers.get_linear_schedule_with_warmup(o, 30, STEPS) for o in optimizers]
    for step in range(STEPS):
        losses = []
        for lengths in roles:
            # Conversations of one length need little padding, and the shortest cost least.
            group = lengths[0] if step < STEPS / 2 else chance.choice(lengths)
            examples = chance.choices(group, k=BATCH)
            texts = [_guessed_conversation(tokenizer, each, chance) for each in examples]
            losses.append(model(**_batch(tokenizer, texts), use_cache=False).loss)
        sum(losses).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        for each in (*optimizers, *schedules):
            each.step()
        model.zero_grad()
        if step % 50 == 0:
            print(f"step {step}/{STEPS}, losses:", *(f"{x.item():.3f}" for x in losses), flush=True)
    tokenizer.save_pretrained(out)
    model.save_pretrained(out)


def _by_length(file):
    """Return the file's chats, grouped by their number of messages, shortest first."""
    groups = defaultdict(list)
    for chat in map(json.loads, file.read_text().splitlines()):
        groups[len(chat["messages"])].append(chat)
    return [groups[length] for length in sorted(groups)]


def _guessed_conversation(tokenizer, chat, chance):
    """Return a chat's text with a new bug in place of its own, and the guesser's replies."""
    bug, messages = toy.random_bug(chance), []
    lines = [f"{n}\t{line}" for n, line in enumerate(bug.buggy.source().splitlines(), 1)]
    for message in chat["messages"]:
        text = scripted.REPORT.sub(bug.report, message["content"])
        if text.startswith(f"{toy.SOURCE}, lines"):
            text = "\n".join([text.partition("\n")[0], *lines])
        message = message | {"content": text}
        if message["role"] == "assistant":
            calls = scripted.next_calls(messages, chance, is_guessing=True)
            message["tool_calls"] = [{"function": {"name": n, "arguments": a}} for n, a in calls]
        messages.append(message)
    return tokenizer.apply_chat_template(messages, tools=chat["tools"], tokenize=False)


def _trained_tokenizer(roles, chance):
    """Each name, number and operator is a token, and so is each fixed stretch of text between
    them. That keeps conversations short."""
    verbs = [*toy.VAGUE_VERBS, *(verb for verbs in toy.VERBS.values() for verb in verbs)]
    variables = [
        rf"(?:{'|'.join(verbs)})(?=_)",
        rf"_(?:{'|'.join(toy.NOUNS)})",
        r"\d+(?![\d\t])",
        r"(?<= n )(?:[-+*]|//) ",
        _REPLY,
    ]
    pieces = tokenizers.Tokenizer(tokenizers.models.BPE())
    to_bytes = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    apart = tokenizers.Regex("|".join([*variables, r"<\|im_\w+\|>"]))
    pieces.pre_tokenizer = tokenizers.pre_tokenizers.Sequence(
        [tokenizers.pre_tokenizers.Split(apart, "isolated"), to_bytes]
    )
    pieces.decoder = tokenizers.decoders.ByteLevel()
    untrained = _wrapped(pieces)
    chats = [chance.choice(chance.choice(lengths)) for lengths in roles for _ in range(1000)]
    trainer = tokenizers.trainers.BpeTrainer(
        special_tokens=[_START, _END], initial_alphabet=to_bytes.alphabet(), show_progress=False
    )
    pieces.train_from_iterator(
        [_guessed_conversation(untrained, chat, chance) for chat in chats], trainer
    )
    return _wrapped(pieces)


def _wrapped(pieces):
    template = files("failfirst.train").joinpath("learning/chatml.jinja").read_text()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=pieces, eos_token=_END, pad_token=_END, chat_template=template
    )


def _batch(tokenizer, texts):
    """Return the model's inputs, with labels for the replies only."""
    ids = torch.tensor(tokenizer(texts, padding=True)["input_ids"])
    (reply,) = tokenizer.encode(_REPLY)
    labels = torch.full_like(ids, -100)
    for row, tokens in enumerate(ids.tolist()):
        for start in (at + 1 for at, token in enumerate(tokens) if token == reply):
            end = tokens.index(tokenizer.eos_token_id, start) + 1
            labels[row, start:end] = ids[row, start:end]
    return {"input_ids": ids, "labels": labels}


def _optimizers(model):
    """Muon learns to copy in far fewer steps than Adam. It takes only the layers' matrices."""
    matrices = [p for p in model.model.layers.parameters() if p.ndim == 2]
    others = set(model.parameters()) - set(matrices)
    return [
        torch.optim.Muon(matrices, RATE, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([p for p in model.parameters() if p in others], RATE),
    ]
