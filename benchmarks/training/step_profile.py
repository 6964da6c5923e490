"""Runs `failfirst train rl`, and prints where a step's CPU time goes.

Usage: python benchmarks/training/step_profile.py TASKS --role ROLE --model DIR --steps N ...
"""

import os
import sys
import time
from collections import Counter

import transformers
import trl
from accelerate import Accelerator

from failfirst.cli.app import run

seconds = Counter()


def count_as_model_time(owner, name):
    """Only the calling thread's time is counted, so run this with OMP_NUM_THREADS=1."""
    method = getattr(owner, name)

    def timed(*arguments, **options):
        start = time.thread_time()
        try:
            return method(*arguments, **options)
        finally:
            seconds["model"] += time.thread_time() - start

    setattr(owner, name, timed)


def timed_training(trainer, **options):
    """Time the steps alone, without loading and saving the model."""
    before = os.times()
    transformers.Trainer.train(trainer, **options)
    user, system, children_user, children_system, _ = (
        end - start for start, end in zip(before, os.times(), strict=True)
    )
    seconds["tests and git"] = children_user + children_system
    seconds["the rest"] = user + system - seconds["model"]
    for name, total in seconds.items():
        print(f"{name}: {total / trainer.state.global_step:.1f} CPU seconds a step")


count_as_model_time(transformers.GenerationMixin, "generate")
count_as_model_time(trl.GRPOTrainer, "compute_loss")
count_as_model_time(Accelerator, "backward")
trl.GRPOTrainer.train = timed_training
sys.exit(run(["train", "rl", *sys.argv[1:]]))
