"""Real steps, on what a tiny model really samples."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import pytest
from planted import QUICKLY, train
from pupils import distance

from failfirst.train.recipe import Recipe
from failfirst.train.request import TrainRequest

pytestmark = pytest.mark.train
SAMPLES = 6
TEMPERATURE = 0.5  # so that the pupil keeps to one of its two ways, and does not babble


def rl(pupil, tasks, out, *options):
    small = "--tasks-per-step", 1, "--samples", SAMPLES, "--max-steps", 5, "--reply-tokens", 200
    model = "--role", pupil.role, "--model", pupil.model, "--learning-rate", 1e-4
    options = "--temperature", TEMPERATURE, *QUICKLY, *options
    return list(map(str, ["rl", tasks, *model, *small, *options, "--out", out]))


def rollouts_in(out):
    return [json.loads(f.read_text()) for f in sorted(out.glob("**/rollouts/1/*/rollout.json"))]


@pytest.fixture(scope="module")
def stepped(pupil, tasks, tmp_path_factory):
    """One step: its folder, each rollout's segments, and the gradient that the optimiser got."""
    import torch
    from torch.optim.optimizer import register_optimizer_step_pre_hook

    from failfirst.train.learning import grpo

    out, seen, real = tmp_path_factory.mktemp("rl"), {}, grpo._RolloutSource.__call__
    (out / "recipe.toml").write_text("[trl]\nmax_grad_norm = 0\n")

    def watched(self, *arguments):
        seen["source"] = self
        return real(self, *arguments)

    def note_gradient(*_):
        seen["gradient"] = seen["source"].weights.model.lm_head.weight.grad.clone()

    with pytest.MonkeyPatch.context() as patch, register_optimizer_step_pre_hook(note_gradient):
        patch.setattr(grpo._RolloutSource, "__call__", watched)
        train(*rl(pupil, tasks, out, "--steps", 1, "--config", out / "recipe.toml"))
    assert torch.any(seen["gradient"])
    return out, seen["source"].segments, seen["gradient"]


def test_weights_move(pupil, stepped):
    assert distance(pupil.model, stepped[0] / "model") > 5e-5
    assert (stepped[0] / "reward.png").read_bytes().startswith(b"\x89PNG")


def test_tool_results_are_masked(pupil, stepped):
    from transformers import AutoTokenizer

    decode = AutoTokenizer.from_pretrained(pupil.model).decode
    results = 0
    for segment in (segment for rollout in stepped[1] for segment in rollout):
        starts = [n for n, token in enumerate(segment.ids) if decode([token]) == "<|im_start|>"]
        for start, end in zip(starts, [*starts[1:], None], strict=True):
            role = decode(segment.ids[start + 1 : end]).partition("\n")[0]
            results += role == "tool"
            assert role == "assistant" or not any(segment.by_model[start:end])
        assert segment.by_model[-1]
    assert results


def test_the_gradient_is_the_papers(pupil, stepped):
    """Mean-centred rewards, undivided, on the model's own tokens, each of equal weight."""
    import torch
    from transformers import AutoModelForCausalLM

    out, rollouts, gradient = stepped
    rewards = [each["reward"] for each in rollouts_in(out)]
    model, loss, tokens = AutoModelForCausalLM.from_pretrained(pupil.model), 0, 0
    for segments, reward in zip(rollouts, rewards, strict=True):
        for segment in segments:
            ids, own = torch.tensor(segment.ids), torch.tensor(segment.by_model[1:])
            logits = model(ids[None]).logits[0, :-1] / TEMPERATURE
            logs = logits.log_softmax(-1).gather(1, ids[1:, None])
            loss, tokens = loss - (reward - fmean(rewards)) * logs[own].sum(), tokens + own.sum()
    (loss / tokens).backward()
    assert (model.lm_head.weight.grad - gradient).norm() < 0.01 * gradient.norm()
    assert max(map(len, rollouts)) >= {"tester": 1, "repairer": 2}[pupil.role]


def test_a_tampering_rollout_scores_no_higher_than_any_other(pupil, stepped):
    runs = sorted(stepped[0].glob("rollouts/1/*/run.json"))
    verdicts = [json.loads(file.read_text())["verdict"] for file in runs]
    rewards = [each["reward"] for each in rollouts_in(stepped[0])]
    tampering = [r for r, verdict in zip(rewards, verdicts, strict=True) if verdict == "tampered"]
    assert bool(tampering) == (pupil.role == "repairer")
    assert all(reward == min(rewards) < max(rewards) for reward in tampering)


def test_resuming_takes_only_the_steps_that_are_left(pupil, tasks, stepped, tmp_path):
    out = shutil.copytree(stepped[0], tmp_path / "rl")
    shutil.rmtree(out / "rollouts")
    (out / "checkpoints/checkpoint-9").mkdir()  # as a kill leaves one
    (out / "checkpoints/checkpoint-9/trainer_state.json").write_text('{"global_st')
    options = "--steps", 2, "--config", out / "recipe.toml", "--resume"
    steps = train(*rl(pupil, tasks, out, *options))["train"]["steps"]
    assert [step["number"] for step in steps] == [1, 2]
    assert [folder.name for folder in (out / "rollouts").iterdir()] == ["2"]
    moved = distance(stepped[0] / "model", out / "model")
    assert (0 < moved < 1e-3) if steps[-1]["groups_kept"] else moved == 0


def test_two_processes_share_a_group(pupil, tasks, tmp_path):
    programs = Path(sys.executable).parent
    launch = [programs / "torchrun", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    command = [*launch, "--no-python", programs / "failfirst", "train"]
    arguments = rl(pupil, tasks, tmp_path, "--steps", 1, "--lora", 4, "--json")
    done = subprocess.run([*command, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rewards = [each["reward"] for each in rollouts_in(tmp_path)]
    assert len(rewards) == SAMPLES == 2 * len(rollouts_in(tmp_path / "process-1"))
    assert json.loads(done.stdout)["train"]["steps"][0]["reward"] == pytest.approx(fmean(rewards))
    assert (distance(pupil.model, tmp_path / "model") > 0) == (len(set(rewards)) > 1)


def test_the_defaults_are_the_papers(tmp_path):
    from failfirst.train.learning.grpo import grpo_config

    config = grpo_config(TrainRequest("tester", "any", Recipe(), tmp_path))
    assert (config.generation_batch_size, config.num_generations) == (16 * 8, 8)
    assert (config.epsilon, config.epsilon_high, config.beta) == (0.2, 0.28, 0)
    assert (config.learning_rate, config.weight_decay) == (1e-6, 0.1)
    assert (config.adam_beta1, config.adam_beta2) == (0.9, 0.98)


def test_a_step_with_no_group_kept_changes_nothing(pupil, tasks, stepped, tmp_path, monkeypatch):
    monkeypatch.setattr("failfirst.train.learning.grpo.rewards_differ", lambda rewards: False)
    out = shutil.copytree(stepped[0], tmp_path / "rl")
    train(*rl(pupil, tasks, out, "--steps", 2, "--config", out / "recipe.toml", "--resume"))
    assert distance(stepped[0] / "model", out / "model") == 0
