"""Turns the experiment's evaluations, in the current folder, into the tables of the docs."""

import json
from pathlib import Path

from failfirst.runs.statistics import estimate_amount, estimate_share, estimate_share_difference

STAGES = {"untrained": "Untrained", "sft": "SFT", "grpo": "SFT and GRPO"}
# Each is a repairer and a tester, where None is no test: the paper's six, and two for SFT alone.
CELLS = [
    *((each, tester) for each in ("untrained", "grpo") for tester in (None, "untrained", "grpo")),
    ("sft", None),
    ("sft", "sft"),
]
# Each is a description, and the cells before and after.
COMPARISONS = [
    ("SFT of the repairer, with no test", ("untrained", None), ("sft", None)),
    ("GRPO of the repairer, with no test", ("sft", None), ("grpo", None)),
    ("GRPO of both roles", ("sft", "sft"), ("grpo", "grpo")),
    ("Trained repairer: untrained tester, over no test", ("grpo", None), ("grpo", "untrained")),
    ("Trained repairer: trained tester, over no test", ("grpo", None), ("grpo", "grpo")),
    ("Both trained, over only the repairer", ("grpo", "untrained"), ("grpo", "grpo")),
    ("Both trained, over only the tester", ("untrained", "grpo"), ("grpo", "grpo")),
]


def tester_name(stage):
    return f"{stage}-tester"


def cell_name(repairer, tester):
    return f"{repairer}-repairer-{tester or 'no'}-tester"


def as_markdown(parts):
    """Return the tables for the first `parts` parts of the test tasks."""

    def values(name, field="right"):
        """Return one field of each task's rollout in an evaluation, always in the same order."""
        files = [Path(f"scores/part-{part + 1}/{name}/run.json") for part in range(parts)]
        rollouts = [r for file in files for r in json.loads(file.read_text())["train"]["rollouts"]]
        return [float(r[field]) for r in sorted(rollouts, key=lambda r: r["instance_id"])]

    def share(name, field="right"):
        return _shown(estimate_share(values(name, field)), "{:.0%}")

    def gain(before, after):
        changes = [new - old for old, new in zip(values(before), values(after), strict=True)]
        return _shown(estimate_share_difference(changes), "{:+.0%}")

    testers = [["Tester", "Passes the gate", "Base-to-Gold", "Mean reward"]]
    repairers = [["Repairer", "No test", *(f"{label} tester" for label in STAGES.values())]]
    for stage, label in STAGES.items():
        name = tester_name(stage)
        reward = _shown(estimate_amount(values(name, "reward")), "{:.2f}")
        testers.append([label, share(name, "valid"), share(name), reward])
        row = [(stage, tester) for tester in (None, *STAGES)]
        repairers.append([label, *(share(cell_name(*c)) if c in CELLS else "" for c in row)])

    gains = [["Change", "Gain"]]
    gains.append(["SFT of the tester", gain(tester_name("untrained"), tester_name("sft"))])
    gains.append(["GRPO of the tester", gain(tester_name("sft"), tester_name("grpo"))])
    for label, before, after in COMPARISONS:
        gains.append([label, gain(cell_name(*before), cell_name(*after))])
    return "\n\n".join(map(_table, (testers, repairers, gains)))


def _shown(estimate, form):
    mean, low, high = map(form.format, (estimate.mean, estimate.low, estimate.high))
    return f"{mean} ({low.rstrip('%')} to {high.rstrip('%')})"


def _table(rows):
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])
