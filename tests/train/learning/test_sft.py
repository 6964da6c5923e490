import json

import pytest
from planted import train
from pupils import chats_in, distance

from failfirst.runs.events import discard
from failfirst.train.earlier_runs import Export
from failfirst.train.recipe import Recipe
from failfirst.train.request import TrainRequest
from failfirst.train.tasks.split import held_out_groups

pytestmark = pytest.mark.train


def sft(pupil, out, *options, code=0):
    common = "--role", pupil.role, "--model", pupil.untrained, "--learning-rate", 0.003
    return train("sft", pupil.runs, *common, *options, "--out", out, code=code)


@pytest.mark.parametrize("rank", [0, 4])
def test_weights_move_and_the_loss_falls(pupil, tmp_path, rank):
    training = sft(pupil, tmp_path, "--steps", 4, "--lora", rank)["train"]
    assert training["counts"]["trajectories"] == 1
    assert training["steps"][-1]["loss"] < training["steps"][0]["loss"]
    assert distance(pupil.untrained, tmp_path / "model") > 1e-4
    assert (tmp_path / "loss.png").read_bytes().startswith(b"\x89PNG")


def test_the_loss_is_on_the_models_replies_and_on_nothing_else(pupil, tmp_path, monkeypatch):
    from transformers import AutoTokenizer
    from trl import SFTTrainer

    batches, real = [], SFTTrainer.compute_loss

    def watched(self, model, inputs, *arguments, **options):
        batches.append((inputs["input_ids"][0], inputs["labels"][0] != -100))
        return real(self, model, inputs, *arguments, **options)

    monkeypatch.setattr(SFTTrainer, "compute_loss", watched)
    sft(pupil, tmp_path)
    decode = AutoTokenizer.from_pretrained(tmp_path / "model").decode
    learnt = "".join(decode(ids[own]) for ids, own in batches)
    masked = "".join(decode(ids[~own]) for ids, own in batches)
    messages = json.loads((tmp_path / "chats.jsonl").read_text().splitlines()[-1])["messages"]
    replies = [
        f"<tool_call>\n{json.dumps(each['tool_calls'][0]['function'])}\n</tool_call>"
        for each in messages
        if each["role"] == "assistant"
    ]
    assert sorted(learnt.split("<|im_end|>")) == sorted(["", *replies])
    assert f"tool\n{messages[3]['content']}" in masked


def test_a_run_is_not_replaced_or_resumed_with_another_recipe(pupil, tmp_path, capsys):
    sft(pupil, tmp_path)
    sft(pupil, tmp_path, code=2)
    assert "already has a run" in capsys.readouterr().err
    sft(pupil, tmp_path, "--resume", "--lora", 2, code=2)
    assert "another model, data or recipe" in capsys.readouterr().err


def test_validation_stops_training_and_keeps_the_best_weights(pupil, tmp_path):
    """The pupil learns one way by heart, which soon stops helping it to predict the other."""
    import torch

    from failfirst.train.learning.sft import fine_tune
    from failfirst.train.learning.tokens import Transcript
    from failfirst.train.learning.weights import Weights

    chats = [chats_in(pupil.runs)[0], chats_in(pupil.runs)[-1]]
    recipe = Recipe(steps=200, batch=1, learning_rate=1e-2, save_every=3, validation=0.5)
    request = TrainRequest(pupil.role, str(pupil.untrained), recipe, tmp_path)
    with request.open_run("train sft", [], discard) as run:
        fine_tune(run, request, Export(chats, ["a", "b"]))
    losses = [each.validation_loss for each in run.record.train.steps if each.validation_loss]
    assert run.record.train.steps[-1].number < 200
    assert min(losses) == losses[-4]

    saved = Weights.load(str(tmp_path / "model"))
    held_out = chats["ab".index(*held_out_groups("ab", 0.5, seed=0))]
    (segment,) = Transcript(saved.tokenizer).replay(held_out, saved.stop_tokens)
    ids = torch.tensor([segment.ids])
    loss = saved.model(ids, labels=ids.where(torch.tensor([segment.by_model]), -100)).loss
    assert loss.item() == pytest.approx(min(losses), rel=1e-3)
