"""The experiment of docs/training.md: train both roles on toy tasks, and print the paper's table.

Each stage has a folder in DIR. Run the same command again to continue where it stopped.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import scripted
import tables
import toy

from failfirst.cli.app import run

TASKS, HELD_OUT = 340, 0.3
# The test tasks are scored a part at a time, so a slow machine can stop with a complete table.
PARTS = 6
ROLES = ("tester", "repairer")
RECIPES = Path(__file__).resolve().with_name("recipes")
# A conversation's limits. A downloaded model gets spare turns, to recover from a refused call.
LIMITS = {
    "tiny": {
        "tester": "--max-steps 1 --reply-tokens 32",
        "repairer": "--max-steps 4 --reply-tokens 40",
    },
    "downloaded": {
        "tester": "--max-steps 4 --reply-tokens 400",
        "repairer": "--max-steps 10 --reply-tokens 400",
    },
}


def train(out, command):
    """Run `failfirst train COMMAND --out OUT`, unless it has finished before."""
    record = Path(out, "run.json")
    if record.exists() and json.loads(record.read_text())["status"] == "finished":
        return
    print(f"\n$ failfirst train {command} --out {out}", flush=True)
    resume = [] if command.startswith("tasks") else ["--resume"]
    if code := run(["train", *shlex.split(command), "--out", out, *resume]):
        sys.exit(code)


def rollout_options(role, size):
    own = "--patches wrong-fixes.jsonl" if role == "tester" else "--rounds 2 --no-fallback"
    return f"--role {role} --compact {own} {LIMITS[size][role]}"


def make_tasks(python):
    """Write tasks/train.jsonl, tasks/test.jsonl and wrong-fixes.jsonl."""
    for path, text in toy.EMPTY_PROJECT.items():
        Path("project", path).parent.mkdir(parents=True, exist_ok=True)
        Path("project", path).write_text(text)
    subprocess.run(["git", "init", "-q", "project"], check=True)
    # Planting one bug makes failfirst store a copy of the project, which the toy tasks build on.
    train("stored", f"tasks --repo project --python {shlex.quote(python)} --count 1 --held-out 0")
    tree = json.loads(Path("stored/train.jsonl").read_text())["planted"]["tree"]
    tasks, wrong_fixes = toy.tasks_and_patches(TASKS, tree, seed=0)
    for name, rows in {"all.jsonl": tasks, "wrong-fixes.jsonl": wrong_fixes}.items():
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    train("tasks", f"tasks all.jsonl --held-out {HELD_OUT}")


def make_examples():
    """Have the teacher try every training task in both roles."""
    teacher = f"eval tasks/train.jsonl --model teacher --base-url {scripted.serve_teacher()}"
    train("teacher-tester", f"{teacher} {rollout_options('tester', 'downloaded')}")
    options = rollout_options("repairer", "downloaded")
    train("teacher-repairer", f"{teacher} {options} --runs teacher-tester")


def make_tiny_model():
    import tiny_model

    for role in ROLES:
        train(f"chats-{role}", f"sft teacher-{role} --role {role} --export-only")
    if not Path("tiny/model.safetensors").exists():
        tiny_model.make([Path(f"chats-{role}/chats.jsonl") for role in ROLES], "tiny")


def train_role(role, model, size, *, only_sft):
    """Train by SFT until the validation loss stops falling, and then by GRPO on the same tasks."""
    sft, grpo = (shlex.quote(str(RECIPES / f"{size}-{each}.toml")) for each in ("sft", "grpo"))
    train(f"sft-{role}", f"sft teacher-{role} --role {role} --model {model} --config {sft}")
    if not only_sft:
        options = f"{rollout_options(role, size)} --model sft-{role}/model --config {grpo}"
        feedback = "--runs teacher-tester" if role == "repairer" else ""
        train(f"grpo-{role}", f"rl tasks/train.jsonl {options} {feedback}")


def evaluate(part, untrained, size):
    """Score the testers on one part of the test tasks, and the repairers with their tests."""
    folder = Path(f"scores/part-{part + 1}")
    folder.mkdir(parents=True, exist_ok=True)
    rows = Path("tasks/test.jsonl").read_text().splitlines(keepends=True)
    (folder / "tasks.jsonl").write_text("".join(rows[part::PARTS]))

    def score(name, role, stage, more=""):
        model = untrained if stage == "untrained" else f"{stage}-{role}/model"
        options = f"{rollout_options(role, size)} --model {model} --temperature 0 {more}"
        train(f"{folder}/{name}", f"eval {folder}/tasks.jsonl {options}")

    for stage in tables.STAGES:
        score(tables.tester_name(stage), "tester", stage)
    for repairer, tester in tables.CELLS:
        tests = f"--runs {folder}/{tables.tester_name(tester)}" if tester else ""
        score(tables.cell_name(repairer, tester), "repairer", repairer, tests)


def main():
    parser = argparse.ArgumentParser(prog="python benchmarks/training", description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--model", help="a Hugging Face name. Default: make a tiny model")
    parser.add_argument("--python", default=sys.executable, help="runs the toy tasks' tests")
    parser.add_argument("--stop-after", choices=["examples", "sft", "grpo"])
    parser.add_argument(
        "--parts", type=int, choices=range(1, PARTS + 1), default=PARTS, help="of the test tasks"
    )
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(options.folder)

    make_tasks(options.python)
    make_examples()
    if options.stop_after == "examples":
        return
    if options.model:
        model, size = shlex.quote(options.model), "downloaded"
    else:
        make_tiny_model()
        model, size = "tiny", "tiny"
    for role in ROLES:
        train_role(role, model, size, only_sft=options.stop_after == "sft")
    if not options.stop_after:
        for part in range(options.parts):
            evaluate(part, model, size)
        print(tables.as_markdown(options.parts))


main()
