"""Turns the experiment's evaluations, in the current folder, into the tables of the docs."""

import json
from pathlib import Path

from failfirst.runs.statistics import estimate_share, estimate_share_difference

STAGES = {"untrained": "Untrained", "sft": "SFT", "grpo": "SFT and GRPO"}
# A repairer and a tester, where None is no test.
CELLS = [(repairer, tester) for tester in (None, "grpo", "untrained", "sft") for repairer in STAGES]
# Each is a description, and the cells before and after.
COMPARISONS = [
    ("SFT of the repairer, with no test", ("untrained", None), ("sft", None)),
    ("GRPO of the repairer, with no test", ("sft", None), ("grpo", None)),
    ("GRPO of both roles", ("sft", "sft"), ("grpo", "grpo")),
    ("An untrained tester, for the trained repairer", ("grpo", None), ("grpo", "untrained")),
    ("Both roles trained, over only the repairer", ("grpo", "untrained"), ("grpo", "grpo")),
    ("Both roles trained, over only the tester", ("untrained", "grpo"), ("grpo", "grpo")),
    ("The trained tester's feedback, over no test", ("grpo", None), ("grpo", "grpo")),
]


def tester_folder(stage):
    return f"scores/{stage}-tester"


def repairer_folder(repairer, tester):
    return f"scores/{repairer}-repairer-{tester or 'no'}-tester"


def as_markdown():
    testers = [["Tester", "Passes the gate", "Base-to-Gold", "Mean reward"]]
    for stage, name in STAGES.items():
        metrics = _results(tester_folder(stage))["metrics"]
        reward = "{mean:.2f} ({low:.2f} to {high:.2f})".format(**metrics["reward"])
        testers.append([name, _percent(**metrics["valid"]), _percent(**metrics["right"]), reward])

    repairers = [["Repairer", "No test", *(f"{name} tester" for name in STAGES.values())]]
    for stage, name in STAGES.items():
        cells = [_successes(repairer_folder(stage, tester)) for tester in (None, *STAGES)]
        repairers.append([name, *(_percent(**dict(estimate_share(each))) for each in cells)])

    gains = [["Change", "Points"]]
    gains.append(["GRPO of the tester", _gain(tester_folder("sft"), tester_folder("grpo"))])
    for name, before, after in COMPARISONS:
        gains.append([name, _gain(repairer_folder(*before), repairer_folder(*after))])
    return "\n\n".join(map(_table, (testers, repairers, gains)))


def _results(folder):
    return json.loads(Path(folder, "run.json").read_text())["train"]


def _successes(folder):
    """Return 1 or 0 for each task, in the order of their ids."""
    rollouts = sorted(_results(folder)["rollouts"], key=lambda each: each["instance_id"])
    return [float(each["right"]) for each in rollouts]


def _gain(before, after):
    changes = [new - old for old, new in zip(_successes(before), _successes(after), strict=True)]
    return _percent(**dict(estimate_share_difference(changes)), sign="+")


def _percent(mean, low, high, sign="", **_):
    return "{} ({} to {})".format(*(f"{100 * value:{sign}.0f}" for value in (mean, low, high)))


def _table(rows):
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])
